//! Predictions beside the responses, reduced to measures of fit.

use super::measures::{Categorical, ClassSums, Continuous, Measures, ResidualSums, Totals, area};
use crate::data::View2;
use crate::encoding::Response;
use crate::error::Result;
use crate::kernel::loss::Loss;
use crate::parallel::Job;

/// Where ranks are counted in bins, the classes share about this many.
const RANK_BINS: usize = 1 << 15;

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
        let sums = self.residual_sums(output, is_count);
        let outliers = self.outliers(output, (sums.total / sums.n).sqrt());
        Continuous { outliers, ..sums.measures() }
    }

    fn residual_sums(&self, output: usize, is_count: bool) -> ResidualSums {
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
        let total =
            cases.clone().map(|(y, _, weight)| weight * (y - origin - sum / n).powi(2)).sum();
        let term =
            |y: f64, mean: f64| y * mean.max(f64::MIN_POSITIVE).ln() - mean - libm::lgamma(y + 1.0);
        let poisson = is_count.then(|| cases.map(|(y, mean, weight)| weight * term(y, mean)).sum());
        ResidualSums { n, mean: origin + sum / n, total, sse, absolute, poisson }
    }

    /// What the measures of many sets of rows together are made from.
    pub fn totals(&self, response: &Response) -> Totals {
        if !response.is_classes() {
            let is_count = response.criterion.loss == Loss::Poisson;
            let sums = |output| self.residual_sums(output, is_count);
            return Totals::Continuous((0..response.n_outputs).map(sums).collect());
        }
        let (n_classes, bins) = (response.width(), (RANK_BINS / response.width()).max(256));
        let mut ranks = vec![vec![(0.0, 0.0); bins]; n_classes];
        for (class, probabilities, weight) in self.cases(0) {
            for k in usize::from(n_classes == 2)..n_classes {
                // Bins are even in the logit near zero, and widen towards either end.
                let logit = (probabilities[k] / (1.0 - probabilities[k])).ln().clamp(-1e3, 1e3);
                let bin = &mut ranks[k]
                    [((0.5 + logit / (16.0 + 2.0 * logit.abs())) * bins as f64) as usize];
                *(if k == class as usize { &mut bin.0 } else { &mut bin.1 }) += weight;
            }
        }
        Totals::Categorical(self.class_sums(n_classes), ranks)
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

    fn class_sums(&self, n_classes: usize) -> ClassSums {
        let (mut confusion, mut log_loss) = (vec![vec![0.0; n_classes]; n_classes], 0.0);
        for (class, probabilities, weight) in self.cases(0) {
            let likeliest = (0..n_classes)
                .fold(0, |best, k| if probabilities[k] > probabilities[best] { k } else { best });
            confusion[class as usize][likeliest] += weight;
            log_loss -= weight * probabilities[class as usize].ln();
        }
        ClassSums { confusion, log_loss }
    }

    fn categorical(&self, job: &Job, n_classes: usize) -> Result<Categorical> {
        let sums = self.class_sums(n_classes);
        let ranked = sums.ranked();
        let areas = job.map(ranked.len(), |index| self.area_under_roc(job, ranked[index]))?;
        Ok(sums.measures(&areas))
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
            area(ranked.chunk_by(|a, b| a.0 == b.0).map(|tied| {
                let add = |sum: (f64, f64), case: &(u64, f64)| {
                    (sum.0 + case.1.max(0.0), sum.1 - case.1.min(0.0))
                };
                tied.iter().fold((0.0, 0.0), add)
            }))
        })
    }
}
