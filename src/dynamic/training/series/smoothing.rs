//! Fitting one output's smoother by its one-step errors.

use std::ops::Range;

use faer::Mat;

use crate::dynamic::diagram::layout::{Layout, Tap};
use crate::dynamic::diagram::ring::Ring;
use crate::dynamic::diagram::smoother::{Season, Smoother};
use crate::dynamic::diagram::system::{Block, System};
use crate::dynamic::statistics::{differences, mean, mean_square};
use crate::dynamic::training::linear::regress;
use crate::dynamic::training::tuned::smoothing::{
    DAMPING, DRIFT_SHARE, FINEST_STEP, FIRST_DAMPING, FIRST_LEVEL_DISCOUNT, FIRST_SEASON_DISCOUNT,
    FIRST_STEP, FIRST_TREND_GAIN, LONGEST_AUTOREGRESSION, MOST_TREND_GAIN, NEIGHBOURS_PER_PERIOD,
    STALLED, VALUES_PER_LAG, WHOLE_ROWS_PER_LAG,
};
use crate::error::Result;
use crate::parallel::Job;

/// What a smoother does with the seasonally adjusted series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// A smoothed level, and part of the past drift.
    Theta,
    DampedTrend,
    /// An autoregression of the differences, with all of the past drift.
    Integrated,
    /// An autoregression about a constant mean.
    Stationary,
}

/// Every form is tried on every series.
pub const FORMS: [Form; 4] = [
    Form::Theta,
    Form::DampedTrend,
    Form::Integrated,
    Form::Stationary,
];

/// One output in its unbroken runs, with NaN for what was not measured.
pub struct Output<'a> {
    /// With the missing values filled in.
    pub filled: &'a [f64],
    pub measured: &'a [f64],
    /// The measured values that the fit may be scored on.
    pub scored: Vec<f64>,
    pub runs: &'a [Range<usize>],
}

impl Output<'_> {
    /// One step ahead, and NaN where not scored.
    fn residuals(&self, smoother: &Smoother) -> Vec<f64> {
        let layout = Layout {
            inputs: 0,
            raw: 0,
            outputs: 1,
        };
        let system = System::smoothing(layout, std::slice::from_ref(smoother));
        let mut residuals = vec![f64::NAN; self.scored.len()];
        for run in self.runs {
            let mut ring = Ring::<f64>::new(&system, system.history);
            for row in run.clone() {
                let present = ring.present();
                present[layout.measured().start] = self.filled[row];
                present[layout.gates().start] = f64::from(!self.measured[row].is_nan());
                present[layout.interval()] = 1.0;
                for block in system.blocks(ring.time) {
                    match block {
                        Block::Sum { terms, to } => ring.sum(terms, *to),
                        Block::Mean { total, count, to } => ring.mean(*total, *count, *to),
                        _ => unreachable!("a smoother has only sums and means"),
                    }
                }
                if ring.time >= system.history {
                    residuals[row] = self.scored[row] - ring.at(Tap::now(system.predicted));
                }
                ring.time += 1;
            }
        }
        residuals
    }

    fn loss(&self, smoother: &Smoother) -> f64 {
        mean_square(self.residuals(smoother))
    }

    /// The mean change in a step, over whole cycles.
    fn drift(&self, period: usize) -> f64 {
        let changes = self
            .runs
            .iter()
            .flat_map(|run| differences(&self.scored[run.clone()], period));
        Some(mean(changes) / period as f64)
            .filter(|drift| drift.is_finite())
            .unwrap_or(0.0)
    }

    pub fn fit(&self, job: &Job, form: Form, periods: &[usize]) -> Result<Smoother> {
        let season = |&period: &usize| Season {
            period,
            neighbours: 0,
            discount: FIRST_SEASON_DISCOUNT,
        };
        let drift = self.drift(periods.first().copied().unwrap_or(1));
        let is_smoothed = matches!(form, Form::Theta | Form::DampedTrend);
        let mut smoother = Smoother {
            is_differenced: form != Form::Stationary,
            drift: match form {
                Form::Theta => DRIFT_SHARE * drift,
                Form::DampedTrend => 0.0,
                Form::Integrated => drift,
                Form::Stationary => Some(mean(self.scored.iter().copied()))
                    .filter(|y| y.is_finite())
                    .unwrap_or(0.0),
            },
            seasons: periods.iter().map(season).collect(),
            level_discount: if is_smoothed {
                FIRST_LEVEL_DISCOUNT
            } else {
                0.0
            },
            trend_gain: if form == Form::DampedTrend {
                FIRST_TREND_GAIN
            } else {
                0.0
            },
            damping: if form == Form::DampedTrend {
                FIRST_DAMPING
            } else {
                0.0
            },
            autoregression: Vec::new(),
        };
        for (index, period) in periods
            .iter()
            .enumerate()
            .filter(|&(_, &period)| period >= 2 * NEIGHBOURS_PER_PERIOD)
        {
            let mut averaged = smoother.clone();
            averaged.seasons[index].neighbours = period / NEIGHBOURS_PER_PERIOD;
            if self.loss(&averaged) < self.loss(&smoother) {
                smoother = averaged;
            }
        }
        self.search(job, &mut smoother, form)?;
        if !is_smoothed {
            smoother.autoregression = autoregression(job, &self.residuals(&smoother))?;
            // The seasons had been left to do the autoregression's work.
            self.search(job, &mut smoother, form)?;
        }
        Ok(smoother)
    }

    /// Moves one parameter at a time, for as long as that lowers the loss.
    fn search(&self, job: &Job, smoother: &mut Smoother, form: Form) -> Result<()> {
        let mut least = self.loss(smoother);
        let mut step = FIRST_STEP;
        while step >= FINEST_STEP {
            let before = least;
            for index in 0..parameters(smoother, form).len() {
                for direction in [step, -step] {
                    let mut trial = smoother.clone();
                    let Parameter { value, range } =
                        parameters(&mut trial, form).swap_remove(index);
                    let moved = (*value + direction * (range.end - range.start))
                        .clamp(range.start, range.end);
                    if std::mem::replace(value, moved) == moved {
                        continue;
                    }
                    let loss = self.loss(&trial);
                    if loss < least {
                        least = loss;
                        *smoother = trial;
                        break;
                    }
                }
                job.check()?;
            }
            if least
                .partial_cmp(&(STALLED * before))
                .is_none_or(|order| order.is_ge())
            {
                step /= 2.0;
            }
        }
        Ok(())
    }
}

/// A parameter that the search may move within a range.
struct Parameter<'a> {
    value: &'a mut f64,
    range: Range<f64>,
}

/// The parameters that are free in this form.
fn parameters(smoother: &mut Smoother, form: Form) -> Vec<Parameter<'_>> {
    let Smoother {
        seasons,
        level_discount,
        trend_gain,
        damping,
        ..
    } = smoother;
    let discount = |value| Parameter {
        value,
        range: 0.0..1.0,
    };
    let mut free = Vec::from_iter(
        seasons
            .iter_mut()
            .map(|season| discount(&mut season.discount)),
    );
    if matches!(form, Form::Theta | Form::DampedTrend) {
        free.push(discount(level_discount));
    }
    if form == Form::DampedTrend {
        free.push(Parameter {
            value: trend_gain,
            range: 0.0..MOST_TREND_GAIN,
        });
        free.push(Parameter {
            value: damping,
            range: DAMPING,
        });
    }
    free
}

/// The coefficients of the stationary autoregression with the least BIC.
fn autoregression(job: &Job, z: &[f64]) -> Result<Vec<f64>> {
    let longest = LONGEST_AUTOREGRESSION
        .min(z.iter().filter(|value| !value.is_nan()).count() / VALUES_PER_LAG);
    let is_whole = |&row: &usize| z[row - longest..=row].iter().all(|value| !value.is_nan());
    let rows: Vec<usize> = (longest..z.len()).filter(is_whole).collect();
    let count = rows.len() as f64;
    let cost = |coefficients: &[f64]| {
        let expected = |row: usize| {
            (1..)
                .zip(coefficients)
                .map(|(lag, a)| a * z[row - lag])
                .sum::<f64>()
        };
        let loss = mean_square(rows.iter().map(|&row| z[row] - expected(row)));
        count * loss.ln() + coefficients.len() as f64 * count.ln()
    };
    let mut best = Vec::new();
    for order in (1..=longest).filter(|order| rows.len() > WHOLE_ROWS_PER_LAG * order) {
        let x = Mat::from_fn(rows.len(), order, |at, lag| z[rows[at] - lag - 1]);
        let map = regress(job, &x, &Mat::from_fn(rows.len(), 1, |at, _| z[rows[at]]))?;
        let coefficients = Vec::from_iter(map.col(0).iter().take(order).copied());
        if is_stationary(&coefficients) && cost(&coefficients) < cost(&best) {
            best = coefficients;
        }
    }
    Ok(best)
}

/// Whether every partial autocorrelation, from Levinson's recursion run backwards, is within ±1.
fn is_stationary(coefficients: &[f64]) -> bool {
    let Some((&last, rest)) = coefficients.split_last() else {
        return true;
    };
    let lower = rest
        .iter()
        .zip(rest.iter().rev())
        .map(|(a, mirror)| (a + last * mirror) / (1.0 - last * last));
    last.abs() < 1.0 && is_stationary(&lower.collect::<Vec<_>>())
}
