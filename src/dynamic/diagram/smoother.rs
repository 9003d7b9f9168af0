//! Exponential smoothing with seasons and an autoregression, as a block diagram.
//!
//! With w the output or its difference, the prediction of w is drift + seasons + z, and z is
//! predicted from the level, the trend and its own lags. Seasons and the level are discounted means,
//! Σ discountʲ·valueⱼ / Σ discountʲ, so they need no starting values and suit any stretch of a series.

use serde::Serialize;

use super::builder::{Builder, plain, term};
use super::layout::{Layout, Tap, Term};
use super::system::System;

/// One seasonal pattern of a smoother.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Season {
    pub period: usize,
    /// A phase is averaged with this many on either side.
    pub neighbours: usize,
    /// For each cycle. One is a fixed pattern, and zero repeats the last cycle.
    pub discount: f64,
}

/// The parameters of one output's exponential smoothing.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Smoother {
    pub is_differenced: bool,
    /// The mean of w that the model assumes.
    pub drift: f64,
    /// The shortest first. Each is of what the one before leaves.
    pub seasons: Vec<Season>,
    /// Of a differenced output. Zero is a random walk.
    pub level_discount: f64,
    /// The share of each move of the level that goes into the trend, and the share of the trend
    /// that is left after a step.
    pub trend_gain: f64,
    pub damping: f64,
    /// Of z, from lag one on.
    pub autoregression: Vec<f64>,
}

fn lagged(coefficient: f64, variable: usize, lag: usize) -> Term {
    term(coefficient, Tap { variable, lag }, None)
}

/// The variables of one season.
struct Pattern {
    season: Season,
    total: usize,
    count: usize,
    value: usize,
    /// The mean value over the last cycle.
    centre: usize,
}

/// The variables of one output.
struct Wiring<'a> {
    smoother: &'a Smoother,
    /// An interval is one, and zero before the first sample.
    one: usize,
    output: usize,
    patterns: Vec<Pattern>,
    z: usize,
    level_count: usize,
    /// The level less the last seasonally adjusted output.
    level_gap: usize,
    trend: usize,
}

impl Smoother {
    fn order(&self) -> usize {
        usize::from(self.is_differenced)
    }

    /// Samples before the first prediction.
    pub fn history(&self) -> usize {
        let cycles = self
            .seasons
            .iter()
            .map(|season| season.period + season.neighbours)
            .sum::<usize>();
        (self.order() + cycles.max(self.autoregression.len())).max(1)
    }
}

impl<'a> Wiring<'a> {
    fn new(builder: &mut Builder, smoother: &'a Smoother, layout: Layout) -> Self {
        let mut variable = || builder.variables(1).start;
        let pattern = |&season: &Season| Pattern {
            season,
            total: variable(),
            count: variable(),
            value: variable(),
            centre: variable(),
        };
        Self {
            patterns: smoother.seasons.iter().map(pattern).collect(),
            smoother,
            one: layout.interval(),
            output: variable(),
            z: variable(),
            level_count: variable(),
            level_gap: variable(),
            trend: variable(),
        }
    }

    /// −y(t − 1), if the output is differenced.
    fn less_last(&self) -> Option<Term> {
        self.smoother
            .is_differenced
            .then(|| lagged(-1.0, self.output, 1))
    }

    /// The drift, the seasons and any last output: the prediction, but for z.
    fn base(&self) -> Vec<Term> {
        let mut terms = vec![lagged(self.smoother.drift, self.one, 0)];
        terms.extend(
            self.smoother
                .is_differenced
                .then(|| lagged(1.0, self.output, 1)),
        );
        for Pattern {
            season,
            value,
            centre,
            ..
        } in &self.patterns
        {
            let lags = season.period - season.neighbours..=season.period + season.neighbours;
            let share = 1.0 / (2 * season.neighbours + 1) as f64;
            terms.extend(lags.map(|lag| lagged(share, *value, lag)));
            terms.push(lagged(-1.0, *centre, 1));
        }
        terms
    }

    fn expected_z(&self) -> Vec<Term> {
        let lags = (1..).zip(&self.smoother.autoregression);
        let smoothed = [
            lagged(1.0, self.level_gap, 1),
            lagged(self.smoother.damping, self.trend, 1),
        ];
        lags.map(|(lag, &coefficient)| lagged(coefficient, self.z, lag))
            .chain(smoothed)
            .collect()
    }

    /// Once the output is known.
    fn update_seasons(&self, builder: &mut Builder) {
        let mut left: Vec<Term> = [plain(self.output)]
            .into_iter()
            .chain(self.less_last())
            .collect();
        let mut start = self.smoother.order();
        for &Pattern {
            season: Season {
                period, discount, ..
            },
            total,
            count,
            value,
            centre,
        } in &self.patterns
        {
            let has_started = Tap {
                variable: self.one,
                lag: start,
            };
            let observed = builder.new_sum(left.clone());
            builder.sum(
                total,
                vec![
                    lagged(discount, total, period),
                    term(1.0, has_started, Some(observed)),
                ],
            );
            builder.sum(
                count,
                vec![
                    lagged(discount, count, period),
                    term(1.0, has_started, None),
                ],
            );
            builder.mean(total, count, value);
            let share = 1.0 / period as f64;
            builder.sum(
                centre,
                vec![
                    lagged(1.0, centre, 1),
                    lagged(share, value, 0),
                    lagged(-share, value, period),
                ],
            );
            left.push(lagged(-1.0, value, period));
            start += period;
        }
    }

    fn prime(&self, builder: &mut Builder, measured: usize) {
        builder.sum(self.output, vec![plain(measured)]);
        self.update_seasons(builder);
        // Until a season has been seen, nothing can be said of what it leaves.
        let deviation = [
            plain(self.output),
            lagged(-self.smoother.drift, self.one, 0),
        ];
        let deviation = deviation.into_iter().chain(self.less_last());
        builder.sum(
            self.z,
            deviation.filter(|_| self.patterns.is_empty()).collect(),
        );
        builder.sum(self.level_count, vec![plain(self.one)]);
    }

    fn correct(&self, builder: &mut Builder, predicted: usize, expected_z: usize, residual: usize) {
        let Smoother {
            level_discount,
            trend_gain,
            damping,
            ..
        } = *self.smoother;
        builder.sum(self.output, vec![plain(predicted), plain(residual)]);
        builder.sum(self.z, vec![plain(expected_z), plain(residual)]);
        self.update_seasons(builder);
        builder.sum(
            self.level_count,
            vec![lagged(level_discount, self.level_count, 1), plain(self.one)],
        );
        let level_move = builder.variables(1).start;
        builder.mean(residual, self.level_count, level_move);
        builder.sum(
            self.level_gap,
            vec![plain(level_move), lagged(-1.0, residual, 0)],
        );
        builder.sum(
            self.trend,
            vec![
                lagged(damping, self.trend, 1),
                lagged(trend_gain, level_move, 0),
            ],
        );
    }
}

impl System {
    /// With a smoother for each output, and no weights.
    pub fn smoothing(layout: Layout, smoothers: &[Smoother]) -> Self {
        let history = smoothers.iter().map(Smoother::history).max().unwrap_or(1);
        let mut builder = Builder::new(layout, Vec::new(), history, 0);
        let wirings: Vec<Wiring> = smoothers
            .iter()
            .map(|own| Wiring::new(&mut builder, own, layout))
            .collect();
        for (wiring, measured) in wirings.iter().zip(layout.measured()) {
            wiring.prime(&mut builder, measured);
        }
        builder.end_priming();
        let expected_z = builder
            .new_sums(layout.outputs, |k| wirings[k].expected_z())
            .start;
        let predicted = builder
            .new_sums(layout.outputs, |k| {
                [wirings[k].base(), vec![plain(expected_z + k)]].concat()
            })
            .start;
        let residuals = builder.variables(layout.outputs);
        builder.compare(predicted, residuals.clone());
        for (k, wiring) in wirings.iter().enumerate() {
            wiring.correct(
                &mut builder,
                predicted + k,
                expected_z + k,
                residuals.start + k,
            );
        }
        Self {
            is_anchored: true,
            ..builder.system
        }
    }
}
