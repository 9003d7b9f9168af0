//! What every way of training shares: the encoded data, and the rows that it may use.

use std::borrow::Cow;

use super::split::{Fold, Splitter};
use crate::data::{Data, Rows};
use crate::encoding::{Encoding, Response};
use crate::error::Result;
use crate::model::{Member, Predictor, Source};
use crate::objective::{Link, Setup, feedforward};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;
use crate::solver::Information;

/// With fewer rows than this, a split would say nothing.
pub const LEAST_ROWS_TO_SPLIT: usize = 15;
const HOLD_OUT_FRACTION: f64 = 0.15;
/// More held-out rows than this would add only time.
pub const MOST_HELD_OUT: usize = 50_000;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub job: &'a Job<'a>,
    pub data: Data<'a>,
    /// In the data, whatever their roles.
    pub n_rows: usize,
    pub encoding: &'a Encoding,
    pub response: &'a Response,
    /// Of the encoded matrix and of the model.
    pub precision: Precision,
    pub splitter: &'a Splitter<'a>,
    pub information: Information,
    /// The outputs' starting biases.
    pub intercepts: &'a [f64],
}

/// The training rows, and the validation that the user supplied for them.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub train: &'a [u32],
    /// Rows that are never trained on; may be empty.
    pub validation: &'a [u32],
    /// Folds within the training rows; may be empty.
    pub folds: &'a [Fold],
}

impl<'a> Plan<'a> {
    pub fn on(train: &'a [u32]) -> Self {
        Self { train, validation: &[], folds: &[] }
    }
}

impl Context<'_> {
    pub fn hold_out<'p>(&self, plan: Plan<'p>, seed: Seed) -> Option<Cow<'p, Fold>> {
        if !plan.validation.is_empty() {
            return Some(Cow::Owned(Fold {
                train: plan.train.to_vec(),
                held_out: plan.validation.to_vec(),
            }));
        }
        let fraction = HOLD_OUT_FRACTION.min(MOST_HELD_OUT as f64 / plan.train.len() as f64);
        match plan.folds.first() {
            Some(fold) => Some(Cow::Borrowed(fold)),
            None if plan.train.len() < LEAST_ROWS_TO_SPLIT => None,
            None => self.splitter.hold_out(plan.train, fraction, seed).map(Cow::Owned),
        }
    }

    /// The user's folds, or the first `wanted` of `count`; none if the rows cannot be split.
    pub fn folds<'p>(
        &self,
        plan: Plan<'p>,
        count: usize,
        wanted: usize,
        seed: Seed,
    ) -> Cow<'p, [Fold]> {
        if !plan.folds.is_empty() || plan.train.len() < LEAST_ROWS_TO_SPLIT {
            return Cow::Borrowed(plan.folds);
        }
        Cow::Owned(self.splitter.folds(plan.train, count, wanted, seed))
    }

    /// The mean loss of a member's first network.
    pub fn loss(&self, member: &Member, rows: &[u32]) -> Result<f64> {
        let (network, criterion) = (&member.networks[0], self.response.criterion);
        let bare =
            Setup::bare(self.job, self.data, &network.architecture, criterion, self.precision);
        let mut objective =
            feedforward(Setup { features: Some(member.features()), ..bare }, Rows::of(rows));
        Ok(objective.evaluate(&network.weights, None)? / objective.total_weight())
    }

    /// Row-major means or probabilities, on the fitting scale.
    pub fn predict(&self, members: &[Member], rows: &[u32]) -> Result<Vec<f64>> {
        let predictor = Predictor::new(members, self.response, self.precision, self.data.offset);
        predictor.run(self.job, Source::Encoded(self.data.x), Rows::of(rows))
    }
}

/// The outputs that predict the targets' mean. Targets are scaled so that only proportions need
/// any.
pub fn intercepts(data: &Data, response: &Response, rows: &[u32]) -> Vec<f64> {
    let (link, mut sums, mut total) = (response.criterion.link, vec![0.0; response.n_outputs], 0.0);
    if matches!(link, Link::Identity | Link::Log) {
        return sums;
    }
    for row in Rows::Listed(rows).iter() {
        total += data.weight(row);
        if link == Link::Softmax {
            sums[data.y.get(row, 0) as usize] += data.weight(row);
        } else {
            sums.iter_mut()
                .enumerate()
                .for_each(|(k, sum)| *sum += data.weight(row) * data.y.get(row, k));
        }
    }
    // A few rows, such as the first batch of a stream, may lack a class: each gets half a row more.
    let half = 0.5 * (total / rows.len() as f64).min(1.0);
    let rest = |sum: f64| {
        if link == Link::Softmax { total / response.n_outputs as f64 } else { total - sum }
    };
    sums.iter().map(|&sum| ((sum + half) / (rest(sum) + half)).ln()).collect()
}
