//! Conformity scores: how far held-out responses were from their predictions. Their quantiles give
//! intervals and sets that cover as often as they say.

use serde::{Deserialize, Serialize};

/// See [`Scores::threshold`]. At a level of 0.95, a class needs two rows to be left out of any set.
const LEAST_TRUSTED_SHARE: f64 = 0.125;

/// One head's part of some rows that neither trained nor steered their predictions.
pub struct HeldOutRows {
    /// On the fitting scale, as the predictions are.
    pub targets: Vec<f64>,
    /// Row-major.
    pub predictions: Vec<f64>,
    pub weights: Vec<f64>,
    /// For a head with noise, the size of residual that was expected in each row.
    pub expected_sizes: Vec<f64>,
    /// The observations that the rows stand for.
    pub count: f64,
}

/// The distribution of the scores for one prediction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    /// Rising, each with the share of the weight up to and including it.
    pub(crate) sorted: Vec<(f32, f32)>,
    /// Independent rows behind them.
    pub(crate) count: f64,
    pub(crate) rms: f64,
}

impl Scores {
    /// From (score, weight) pairs.
    pub fn new(mut weighted: Vec<(f64, f64)>, count: f64) -> Self {
        weighted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let total = weighted.iter().map(|each| each.1).sum::<f64>();
        let mut upto = 0.0;
        let rms = (weighted
            .iter()
            .map(|(score, weight)| weight * score * score)
            .sum::<f64>()
            / total.max(f64::MIN_POSITIVE))
        .sqrt();
        let cumulate = |(score, weight): (f64, f64)| {
            upto += weight / total;
            ((score as f32).next_up(), upto as f32)
        };
        Self {
            sorted: weighted.into_iter().map(cumulate).collect(),
            count,
            rms,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    /// The conformal quantile; `None` if there are too few rows for this level.
    pub fn quantile(&self, level: f64) -> Option<f64> {
        let share = level * (self.count + 1.0) / self.count;
        let position = self
            .sorted
            .partition_point(|each| f64::from(each.1) < share - 1e-7);
        let score = self.sorted.get(position).or(self.sorted.last())?.0;
        (share <= 1.0 + 1e-9).then(|| score.into())
    }

    /// The least probability that puts this class in a set. With too few rows for the level, it is
    /// the lowest that was seen times (count + 1)(1 − level), as if lower ones were spread evenly
    /// down to zero. If that factor is very small, the class is always in the set.
    pub fn threshold(&self, level: f64) -> f64 {
        let lowest = self
            .sorted
            .last()
            .map_or(0.0, |last| 1.0 - f64::from(last.0));
        let share = (self.count + 1.0) * (1.0 - level);
        let below = if share > LEAST_TRUSTED_SHARE {
            share * lowest
        } else {
            0.0
        };
        self.quantile(level).map_or(below, |score| 1.0 - score)
    }
}
