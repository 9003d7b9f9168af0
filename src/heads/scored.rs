//! Predictions beside the responses, reduced to measures of fit.

use std::ops::Range;

use super::measures::{Categorical, ClassSums, Continuous, Outliers, Rank, ResidualSums, area};
use crate::data::View2;
use crate::error::Result;
use crate::parallel::Job;

/// Where ranks are counted in bins, the classes share about this many, and each has at least that.
const RANK_BINS: usize = 1 << 15;
const LEAST_RANK_BINS: usize = 256;
/// Half of the bins are for logits within ± this.
const CENTRAL_LOGIT: f64 = 8.0;
const LARGEST_LOGIT: f64 = 1e3;
/// An outlier's residual is beyond this many robust sds, as estimated from about that many rows.
const OUTLIER_SDS: f64 = 6.0;
const ROWS_FOR_ROBUST_SD: usize = 2_000;
/// The sd of normal noise, in median absolute residuals.
pub const SD_PER_MEDIAN: f64 = 1.4826;

/// Row-major predictions for `rows` of `y`, in the user's units.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub y: View2<'a, f64>,
    pub rows: &'a [u32],
    pub predictions: &'a [f64],
    pub weight: &'a (dyn Fn(usize) -> f64 + Sync),
}

impl<'a> Scored<'a> {
    /// One column of y, with these of each row's predictions.
    pub fn of_response(self, response: usize, predictions: Range<usize>) -> ScoredResponse<'a> {
        ScoredResponse {
            all: self,
            response,
            predictions,
        }
    }
}

/// One head's part of [`Scored`].
pub struct ScoredResponse<'a> {
    all: Scored<'a>,
    response: usize,
    predictions: Range<usize>,
}

/// One row of it.
struct Case<'a> {
    y: f64,
    predictions: &'a [f64],
    weight: f64,
}

impl Case<'_> {
    fn residual(&self) -> f64 {
        self.y - self.predictions[0]
    }
}

impl ScoredResponse<'_> {
    fn cases(&self) -> impl Iterator<Item = Case<'_>> {
        let Scored {
            y,
            rows,
            predictions,
            weight,
        } = self.all;
        let by_row = predictions.chunks_exact(predictions.len() / rows.len());
        rows.iter()
            .zip(by_row)
            .map(move |(&row, predictions)| Case {
                y: y[(row as usize, self.response)],
                predictions: &predictions[self.predictions.clone()],
                weight: weight(row as usize),
            })
    }

    /// With `is_count`, the log-likelihood is Poisson's.
    pub fn continuous(&self, is_count: bool) -> Continuous {
        let sums = self.residual_sums(is_count);
        Continuous {
            outliers: self.outliers((sums.total / sums.n).sqrt()),
            ..sums.measures()
        }
    }

    pub fn residual_sums(&self, is_count: bool) -> ResidualSums {
        // Sums about the first value, which a constant response then matches exactly.
        let origin = self.all.y[(self.all.rows[0] as usize, self.response)];
        let [mut n, mut sum, mut sse, mut absolute] = [0.0; 4];
        for case in self.cases() {
            n += case.weight;
            sum += case.weight * (case.y - origin);
            sse += case.weight * case.residual().powi(2);
            absolute += case.weight * case.residual().abs();
        }
        let total = self
            .cases()
            .map(|case| case.weight * (case.y - origin - sum / n).powi(2))
            .sum();
        let log_probability = |Case {
                                   y,
                                   predictions,
                                   weight,
                               }: Case| {
            let mean = predictions[0];
            weight * (y * mean.max(f64::MIN_POSITIVE).ln() - mean - libm::lgamma(y + 1.0))
        };
        let poisson = is_count.then(|| self.cases().map(log_probability).sum());
        ResidualSums {
            n,
            mean: origin + sum / n,
            total,
            sse,
            absolute,
            poisson,
        }
    }

    /// However good the fit, a residual within the response's own `spread` is no outlier.
    fn outliers(&self, spread: f64) -> Outliers {
        let sizes = || self.cases().map(|case| case.residual().abs());
        let step = self.all.rows.len().div_ceil(ROWS_FOR_ROBUST_SD);
        let mut sample: Vec<f64> = sizes().step_by(step).collect();
        let middle = sample.len() / 2;
        let median = *sample.select_nth_unstable_by(middle, f64::total_cmp).1;
        let limit = (OUTLIER_SDS * SD_PER_MEDIAN * median).max(spread);
        let largest = sizes()
            .zip(self.all.rows)
            .max_by(|(a, _), (b, _)| a.total_cmp(b));
        Outliers {
            count: sizes().filter(|&size| size > limit).count(),
            row_of_largest: largest.map_or(0, |(_, &row)| row),
        }
    }

    pub fn class_sums(&self) -> ClassSums {
        let n_classes = self.predictions.len();
        let mut sums = ClassSums {
            confusion: vec![vec![0.0; n_classes]; n_classes],
            log_loss: 0.0,
        };
        for Case {
            y,
            predictions,
            weight,
        } in self.cases()
        {
            let likeliest = (0..n_classes).fold(0, |best, k| {
                if predictions[k] > predictions[best] {
                    k
                } else {
                    best
                }
            });
            sums.confusion[y as usize][likeliest] += weight;
            sums.log_loss -= weight * predictions[y as usize].ln();
        }
        sums
    }

    /// For each class. Bins are even in the logit near zero, and widen towards either end.
    pub fn binned_ranks(&self) -> Vec<Vec<Rank>> {
        let n_classes = self.predictions.len();
        let bins = (RANK_BINS / n_classes).max(LEAST_RANK_BINS);
        let mut ranks = vec![vec![Rank::default(); bins]; n_classes];
        for Case {
            y,
            predictions,
            weight,
        } in self.cases()
        {
            for class in usize::from(n_classes == 2)..n_classes {
                let odds = predictions[class] / (1.0 - predictions[class]);
                let logit = odds.ln().clamp(-LARGEST_LOGIT, LARGEST_LOGIT);
                let share = 0.5 + logit / (2.0 * CENTRAL_LOGIT + 2.0 * logit.abs());
                let bin = &mut ranks[class][(share * bins as f64) as usize];
                if class == y as usize {
                    bin.inside += weight
                } else {
                    bin.outside += weight
                }
            }
        }
        ranks
    }

    pub fn categorical(&self, job: &Job) -> Result<Categorical> {
        let sums = self.class_sums();
        let ranked = sums.ranked();
        let areas = job.map(ranked.len(), |index| {
            self.area_under_roc(job, ranked[index])
        })?;
        Ok(sums.measures(&areas))
    }

    /// The chance that a row of the class outranks a row of another, with ties counted as half.
    fn area_under_roc(&self, job: &Job, class: usize) -> Result<f64> {
        // Positive floats sort as their bits do. The weight's sign marks the class.
        let signed = |Case {
                          y,
                          predictions,
                          weight,
                      }: Case| {
            (
                predictions[class].to_bits(),
                if y == class as f64 { weight } else { -weight },
            )
        };
        let mut ranked: Vec<(u64, f64)> = self.cases().map(signed).collect();
        job.uninterruptible(500 * ranked.len(), move || {
            ranked.sort_unstable_by_key(|&(bits, _)| bits);
            let rank_of = |tied: &[(u64, f64)]| Rank {
                inside: tied.iter().map(|(_, weight)| weight.max(0.0)).sum(),
                outside: tied.iter().map(|(_, weight)| -weight.min(0.0)).sum(),
            };
            area(ranked.chunk_by(|(a, _), (b, _)| a == b).map(rank_of))
        })
    }
}
