//! The operating envelope, or training region: the values that a model has seen, with a margin.
//!
//! A value's score is its distance from the middle of its limits, over half their width. So a score
//! above one is extrapolation.

use std::ops::Range;

use faer::{Mat, Side};
use serde::Serialize;

use super::diagram::equation::Unit;
use super::record::Record;
use super::scales::Scales;
use super::statistics::{correlation, crossings, quantile};
use super::training::tuned::envelope::{
    CROSSING_MARGIN, LEAST_MARGIN, LEAST_REACH, MOST_RELATED_INPUTS, MOST_ROWS, RELATION_VARIANCE,
    ROWS_PER_RELATED_INPUT, TAIL_MARGIN, TREND_MARGIN, TRENDING,
};
use crate::features::Form;
use crate::simd::slice::dot;

/// The networks' share in a committee falls from full at a score of one to zero at this score.
pub const NO_TRUST: f64 = 2.0;
/// A network is wholly reset once its output's score is this far above one and the linear model's.
pub const STRAYED: f64 = 0.25;
/// A stepper takes an input with this score for a fault of its sensor.
pub const ABSURD: f64 = 10.0;
/// A weighted sum of the inputs that hardly varied in training.
#[derive(Clone, Debug, Serialize)]
pub struct Relation {
    pub loadings: Vec<f64>,
    pub limits: Unit,
}

/// The limits of the training region, in standardised units. A variable that is not listed has
/// none.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Envelope {
    pub inputs: Vec<Option<Unit>>,
    pub relations: Vec<Relation>,
    /// An output that drifts or integrates has none, since it is expected to move on.
    pub outputs: Vec<Option<Unit>>,
}

/// The highest score of a sample, and what has it.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Excess {
    pub score: f64,
    pub cause: Cause,
}

/// The input, relation or output that is furthest outside the envelope.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Input(usize),
    Relation(usize),
    Output(usize),
}

impl Excess {
    pub const NONE: Self = Self {
        score: 0.0,
        cause: Cause::Output(0),
    };

    pub fn worse(self, other: Self) -> Self {
        if other.score > self.score {
            other
        } else {
            self
        }
    }

    /// The factor on the networks' share: one inside the envelope, and falling to zero outside it.
    pub fn trust(self) -> f64 {
        ((NO_TRUST - self.score) / (NO_TRUST - 1.0)).clamp(0.0, 1.0)
    }
}

#[inline]
fn score(limits: Option<&Option<Unit>>, value: f64) -> f64 {
    limits
        .copied()
        .flatten()
        .map_or(0.0, |limits| limits.standardise(value).abs())
}

fn trend(values: &[f64]) -> f64 {
    correlation(
        values
            .iter()
            .enumerate()
            .map(|(time, &value)| (time as f64, value)),
    )
}

fn limits_of(values: &[f64]) -> Unit {
    let [least, low_decile, high_decile, greatest] =
        [0.0, 0.1, 0.9, 1.0].map(|share| quantile(values.iter().copied(), share));
    let range = greatest - least;
    // A slow signal has shown less of its range than its number of samples suggests.
    let margin = range * (LEAST_MARGIN + CROSSING_MARGIN / crossings(values).max(1.0));
    let trend = trend(values);
    let tail = |length: f64, is_trending: bool| {
        if is_trending {
            TREND_MARGIN * range
        } else {
            (TAIL_MARGIN * length).min(range)
        }
    };
    let low = least - margin - tail(low_decile - least, trend < -TRENDING);
    let high = greatest + margin + tail(greatest - high_decile, trend > TRENDING);
    Unit {
        centre: 0.5 * (low + high),
        scale: (0.5 * (high - low)).max(LEAST_REACH),
    }
}

impl Envelope {
    pub fn learn(scales: &Scales, record: &Record, parts: &[Range<usize>]) -> Self {
        let rows: Vec<usize> = parts.iter().flat_map(Range::clone).collect();
        let signal =
            |variable: usize| Vec::from_iter(rows.iter().map(|&row| record.row(row)[variable]));
        let is_numeric = |&input: &usize| matches!(scales.inputs[input].form, Form::Value);
        let input_limits = |input: usize| is_numeric(&input).then(|| limits_of(&signal(input)));
        let output_limits = |output: usize| {
            let values = Vec::from_iter(rows.iter().map(|&row| record.output(row, output)));
            let has_trend = trend(&values).abs() > TRENDING;
            (!has_trend).then(|| limits_of(&values))
        };
        let numeric: Vec<usize> = (0..record.layout.inputs).filter(is_numeric).collect();
        Self {
            inputs: (0..record.layout.inputs).map(input_limits).collect(),
            relations: relations(record, &rows, &numeric),
            outputs: (0..record.layout.outputs).map(output_limits).collect(),
        }
    }

    #[inline]
    pub fn of_input(&self, input: usize, value: f64) -> Excess {
        Excess {
            score: score(self.inputs.get(input), value),
            cause: Cause::Input(input),
        }
    }

    #[inline]
    pub fn of_output(&self, output: usize, value: f64) -> Excess {
        Excess {
            score: score(self.outputs.get(output), value),
            cause: Cause::Output(output),
        }
    }

    /// Of the inputs in a row of a record.
    #[inline]
    pub fn of_inputs(&self, row: &[f64]) -> Excess {
        let alone = (0..self.inputs.len()).map(|input| self.of_input(input, row[input]));
        let together = self.relations.iter().enumerate().map(|(index, relation)| {
            let sum = relation
                .loadings
                .iter()
                .zip(row)
                .map(|(loading, value)| loading * value)
                .sum();
            Excess {
                score: relation.limits.standardise(sum).abs(),
                cause: Cause::Relation(index),
            }
        });
        alone.chain(together).fold(Excess::NONE, Excess::worse)
    }
}

fn relations(record: &Record, rows: &[usize], numeric: &[usize]) -> Vec<Relation> {
    if !(2..=MOST_RELATED_INPUTS.min(rows.len() / ROWS_PER_RELATED_INPUT)).contains(&numeric.len())
    {
        return Vec::new();
    }
    let stride = rows.len().div_ceil(MOST_ROWS);
    let values = Mat::from_fn(rows.len() / stride, numeric.len(), |row, at| {
        record.row(rows[row * stride])[numeric[at]]
    });
    let covariance = values.transpose() * &values / values.nrows() as f64;
    let Ok(axes) = covariance.self_adjoint_eigen(Side::Lower) else {
        return Vec::new();
    };
    let relation = |axis: usize| {
        let mut loadings = vec![0.0; record.layout.inputs];
        for (&input, &loading) in numeric.iter().zip(axes.U().col(axis).iter()) {
            loadings[input] = loading;
        }
        let sum = |&row: &usize| dot(&loadings, &record.row(row)[..loadings.len()]);
        Relation {
            limits: limits_of(&Vec::from_iter(rows.iter().map(sum))),
            loadings,
        }
    };
    (0..numeric.len())
        .filter(|&axis| axes.S()[axis] < RELATION_VARIANCE)
        .map(relation)
        .collect()
}
