//! Measures of fit, from predictions in the user's units. All are weighted.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::data::View2;
use crate::encoding::Response;
use crate::error::Result;
use crate::objective::Loss;
use crate::parallel::Job;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measures {
    /// One for each response.
    Continuous(Vec<Continuous>),
    Categorical(Categorical),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuous {
    pub r2: f64,
    pub rmse: f64,
    pub mae: f64,
    pub sse: f64,
    /// Poisson under that loss; otherwise normal, with variance sse/n.
    pub log_likelihood: f64,
    pub n: f64,
    /// How many residuals are beyond six robust sds, and the row of the largest.
    pub outliers: (usize, u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Categorical {
    pub misclassification: f64,
    /// 1 − log loss/(that of the class shares).
    pub entropy_r2: f64,
    /// Nagelkerke's.
    pub generalized_r2: f64,
    pub log_loss: f64,
    /// For more than two classes, the mean of each against the rest.
    pub auc: f64,
    pub n: f64,
    /// Actual × predicted.
    pub confusion: Vec<Vec<f64>>,
}

/// Row-major predictions for `rows` of `y`.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub y: View2<'a, f64>,
    pub rows: &'a [u32],
    pub predictions: &'a [f64],
    pub weight: &'a (dyn Fn(usize) -> f64 + Sync),
}

impl Scored<'_> {
    /// (y, the row's predictions, weight).
    fn cases(&self, column: usize) -> impl Iterator<Item = (f64, &[f64], f64)> + Clone {
        let predictions = self.predictions.chunks_exact(self.predictions.len() / self.rows.len());
        let rows = self.rows.iter().map(|&row| row as usize);
        rows.zip(predictions)
            .map(move |(row, predicted)| (self.y[(row, column)], predicted, (self.weight)(row)))
    }

    pub fn measure(&self, job: &Job, response: &Response) -> Result<Measures> {
        if response.is_classes() {
            return self.categorical(job, response.width()).map(Measures::Categorical);
        }
        let is_count = response.criterion.loss == Loss::Poisson;
        job.map(response.n_outputs, |output| Ok(self.continuous(output, is_count)))
            .map(Measures::Continuous)
    }

    pub fn continuous(&self, output: usize, is_count: bool) -> Continuous {
        let cases = self.cases(output).map(|(y, predicted, weight)| (y, predicted[output], weight));
        // Sums about the first value, which a constant response then matches exactly.
        let origin = self.y[(self.rows[0] as usize, output)];
        let (mut n, mut sum, mut sse, mut absolute) = (0.0, 0.0, 0.0, 0.0);
        for (y, predicted, weight) in cases.clone() {
            n += weight;
            sum += weight * (y - origin);
            sse += weight * (y - predicted).powi(2);
            absolute += weight * (y - predicted).abs();
        }
        let total: f64 =
            cases.clone().map(|(y, _, weight)| weight * (y - origin - sum / n).powi(2)).sum();
        let log_likelihood = if is_count {
            let term = |y: f64, mean: f64| {
                y * mean.max(f64::MIN_POSITIVE).ln() - mean - libm::lgamma(y + 1.0)
            };
            cases.map(|(y, mean, weight)| weight * term(y, mean)).sum()
        } else {
            -0.5 * n * ((TAU * sse / n).ln() + 1.0)
        };
        let r2 = if total > 0.0 { 1.0 - sse / total } else { f64::NAN };
        Continuous {
            r2,
            rmse: (sse / n).sqrt(),
            mae: absolute / n,
            sse,
            log_likelihood,
            n,
            outliers: self.outliers(output, (total / n).sqrt()),
        }
    }

    fn outliers(&self, output: usize, spread: f64) -> (usize, u32) {
        let sizes = || self.cases(output).map(|(y, predicted, _)| (y - predicted[output]).abs());
        let mut sample: Vec<f64> = sizes().step_by(self.rows.len().div_ceil(2_000)).collect();
        let middle = sample.len() / 2;
        // However good the fit, a miss that is small beside the response's own spread is no
        // outlier.
        let limit =
            (6.0 * 1.4826 * *sample.select_nth_unstable_by(middle, f64::total_cmp).1).max(spread);
        let largest = sizes().zip(self.rows).max_by(|a, b| a.0.total_cmp(&b.0));
        (sizes().filter(|&size| size > limit).count(), largest.map_or(0, |largest| *largest.1))
    }

    fn categorical(&self, job: &Job, n_classes: usize) -> Result<Categorical> {
        let (mut confusion, mut log_loss) = (vec![vec![0.0; n_classes]; n_classes], 0.0);
        for (class, probabilities, weight) in self.cases(0) {
            let likeliest = (0..n_classes)
                .fold(0, |best, k| if probabilities[k] > probabilities[best] { k } else { best });
            confusion[class as usize][likeliest] += weight;
            log_loss -= weight * probabilities[class as usize].ln();
        }
        let totals: Vec<f64> = confusion.iter().map(|row| row.iter().sum()).collect();
        let n: f64 = totals.iter().sum();
        let log_loss = log_loss / n;
        let entropy: f64 = totals
            .iter()
            .filter(|&&total| total > 0.0)
            .map(|total| total / n * (n / total).ln())
            .sum();
        let entropy = if entropy > 0.0 { entropy } else { f64::NAN };
        let ranked: Vec<usize> =
            (usize::from(n_classes == 2)..n_classes).filter(|&k| totals[k] > 0.0).collect();
        let areas = job.map(ranked.len(), |index| self.area_under_roc(job, ranked[index]))?;
        Ok(Categorical {
            misclassification: 1.0 - (0..n_classes).map(|k| confusion[k][k]).sum::<f64>() / n,
            entropy_r2: 1.0 - log_loss / entropy,
            generalized_r2: (2.0 * (log_loss - entropy)).exp_m1() / (-2.0 * entropy).exp_m1(),
            log_loss,
            auc: areas.iter().sum::<f64>() / areas.len() as f64,
            n,
            confusion,
        })
    }

    /// The chance that a row of the class outranks a row of another, with ties counted as half.
    fn area_under_roc(&self, job: &Job, class: usize) -> Result<f64> {
        // Positive floats sort as their bits do. The weight's sign marks the class.
        let signed = |(y, p, weight): (f64, &[f64], f64)| {
            (p[class].to_bits(), if y == class as f64 { weight } else { -weight })
        };
        let mut ranked: Vec<(u64, f64)> = self.cases(0).map(signed).collect();
        job.uninterruptible(500 * ranked.len(), move || {
            ranked.sort_unstable_by_key(|case| case.0);
            let (mut members, mut others, mut area) = (0.0, 0.0, 0.0);
            for tied in ranked.chunk_by(|a, b| a.0 == b.0) {
                let (inside, outside) = tied.iter().fold((0.0, 0.0), |sum, case| {
                    (sum.0 + case.1.max(0.0), sum.1 - case.1.min(0.0))
                });
                area += inside * (others + 0.5 * outside);
                (members, others) = (members + inside, others + outside);
            }
            area / (members * others)
        })
    }
}
