//! What every way of training shares: the encoded data, and the rows that it may use.

use std::borrow::Cow;

use faer::Mat;

use super::split::{Fold, Splitter};
use crate::data::{Data, Rows};
use crate::encoding::{Encoding, Response};
use crate::error::Result;
use crate::kernel::loss::Link;
use crate::model::{Member, Predictor, Source};
use crate::optim::objective::{Objective, Setup, feedforward};
use crate::optim::solver::{Information, Solver, Stochastic, direct};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;

/// With fewer rows than this, a split would say nothing.
pub const LEAST_ROWS_TO_SPLIT: usize = 15;
const HOLD_OUT_FRACTION: f64 = 0.15;
/// More held-out rows than this would add only time.
pub const MOST_HELD_OUT: usize = 50_000;
/// The most blocks of time, where the dependence is long.
const LONG_BLOCKS: usize = 5;
/// In sd. A target beyond this is not let throw the starting intercept.
const WILD_TARGET: f64 = 10.0;

#[derive(Clone, Copy)]
pub struct FitContext<'a> {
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
    /// If set, `data` has only a weight for each "row", which stands for many rows held there.
    pub elsewhere: Option<&'a dyn Elsewhere>,
}

/// Rows that are held in partitions, as training asks for them. A bounded sample of them is in
/// one place, and holds the rows that are held out.
pub trait Elsewhere: Sync {
    fn count(&self, rows: &[u32]) -> usize;

    fn objective<'a>(
        &'a self,
        setup: Setup<'a>,
        rows: &'a [u32],
        is_held_out: bool,
    ) -> Box<dyn Objective + 'a>;

    /// A stochastic solver that visits the partitions in turn.
    fn tour<'a>(
        &'a self,
        setup: Setup<'a>,
        rows: &'a [u32],
        solver: Stochastic,
        seed: Seed,
    ) -> Box<dyn Solver + 'a>;

    fn triangle(&self, setup: &Setup, rows: &[u32]) -> Result<Mat<f64>>;

    /// For the sample's rows among these, in order.
    fn predict(&self, members: &[Member], rows: &[u32]) -> Result<Vec<f64>>;
}

/// The training rows, and the validation that the user supplied for them.
#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub train: &'a [u32],
    /// Rows that are never trained on; may be empty.
    pub validation: &'a [u32],
    /// Folds within the training rows; may be empty.
    pub folds: &'a [Fold],
    /// Whether each of the folds trains only on rows before its own. They can measure a model, but
    /// one that was fitted on them would lack the latest rows.
    pub is_forward: bool,
}

impl<'a> Plan<'a> {
    pub fn on(train: &'a [u32]) -> Self {
        Self { train, validation: &[], folds: &[], is_forward: false }
    }
}

impl<'a> FitContext<'a> {
    pub fn count(&self, rows: &[u32]) -> usize {
        self.elsewhere.map_or(rows.len(), |elsewhere| elsewhere.count(rows))
    }

    pub fn objective(&self, setup: Setup<'a>, rows: &'a [u32]) -> Box<dyn Objective + 'a> {
        match self.elsewhere {
            Some(elsewhere) => elsewhere.objective(setup, rows, false),
            None => feedforward(setup, Rows::of(rows)),
        }
    }

    /// The objective on rows that are held out.
    pub fn validator(&self, setup: Setup<'a>, rows: &'a [u32]) -> Box<dyn Objective + 'a> {
        match self.elsewhere {
            Some(elsewhere) => elsewhere.objective(setup, rows, true),
            None => feedforward(setup, Rows::Listed(rows)),
        }
    }

    /// See [`direct::triangle`].
    pub fn triangle(&self, setup: &Setup, rows: &[u32]) -> Result<Mat<f64>> {
        match self.elsewhere {
            Some(elsewhere) => elsewhere.triangle(setup, rows),
            None => direct::triangle(setup, Rows::of(rows)),
        }
    }

    /// Of a member's first network.
    pub fn setup(&self, member: &'a Member, precision: Precision) -> Setup<'a> {
        let (architecture, criterion) = (&member.networks[0].architecture, self.response.criterion);
        Setup {
            input_layer: Some(member.input_layer()),
            ..Setup::bare(self.job, self.data, architecture, criterion, precision)
        }
    }

    pub fn hold_out<'p>(&self, plan: Plan<'p>, seed: Seed) -> Option<Cow<'p, Fold>> {
        if !plan.validation.is_empty() {
            return Some(Cow::Owned(Fold {
                train: plan.train.to_vec(),
                held_out: plan.validation.to_vec(),
            }));
        }
        let fraction = HOLD_OUT_FRACTION.min(MOST_HELD_OUT as f64 / plan.train.len() as f64);
        match plan.folds.first().filter(|_| !plan.is_forward) {
            Some(fold) => Some(Cow::Borrowed(fold)),
            None if self.count(plan.train) < LEAST_ROWS_TO_SPLIT => None,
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
        if !plan.folds.is_empty() || self.count(plan.train) < LEAST_ROWS_TO_SPLIT {
            return Cow::Borrowed(plan.folds);
        }
        let count = if self.splitter.needs_long_blocks() { count.min(LONG_BLOCKS) } else { count };
        Cow::Owned(self.splitter.folds(plan.train, count, wanted, seed))
    }

    /// The outputs that predict the mean of these rows. Those for all the training rows would tell
    /// a fold's network something of its held-out rows.
    pub fn intercepts_of(&self, rows: &[u32]) -> Vec<f64> {
        let (data, link) = (&self.data, self.response.criterion.link);
        if self.elsewhere.is_some() {
            return self.intercepts.to_vec();
        }
        if link != Link::Identity {
            return intercepts(data, self.response, rows);
        }
        let rows = Rows::Listed(rows);
        let term = |row: usize, output: usize| {
            data.weight(row) * data.y.get(row, output).clamp(-WILD_TARGET, WILD_TARGET)
        };
        let total = data.total_weight(rows);
        let mean = |output| rows.iter().map(|row| term(row, output)).sum::<f64>() / total;
        (0..self.response.n_outputs).map(mean).collect()
    }

    pub fn weight(&self, rows: &[u32]) -> f64 {
        self.data.total_weight(Rows::Listed(rows))
    }

    /// The mean loss of a member's first network.
    pub fn loss(&self, member: &Member, rows: &[u32]) -> Result<f64> {
        let mut objective = self.objective(self.setup(member, self.precision), rows);
        Ok(objective.evaluate(&member.networks[0].weights, None)? / objective.total_weight())
    }

    /// For each row and response, its prediction; for classes, that of each row's true class.
    pub fn scored_entries(&self, rows: &[u32], predictions: &[f64]) -> Vec<f64> {
        if !self.response.is_classes() {
            return predictions.to_vec();
        }
        let by_row = Rows::Listed(rows).iter().zip(predictions.chunks(self.response.width()));
        by_row.map(|(row, probabilities)| probabilities[self.data.y.get(row, 0) as usize]).collect()
    }

    /// Row-major, on the fitting scale.
    pub fn targets(&self, rows: &[u32]) -> Vec<f64> {
        let y = self.data.y;
        let of_row = |row: usize| (0..y.columns).map(move |column| y.get(row, column));
        Rows::Listed(rows).iter().flat_map(of_row).collect()
    }

    /// Each row's loss, summed over the responses, without its weight.
    pub fn row_losses(&self, rows: &[u32], predictions: &[f64]) -> Vec<f64> {
        let entries = self.scored_entries(rows, predictions);
        let losses = self.response.criterion.of_predictions(&entries, &self.targets(rows));
        losses.chunks(self.data.y.columns).map(|row| row.iter().sum()).collect()
    }

    /// Row-major means or probabilities, on the fitting scale.
    pub fn predict(&self, members: &[Member], rows: &[u32]) -> Result<Vec<f64>> {
        if let Some(elsewhere) = self.elsewhere {
            return elsewhere.predict(members, rows);
        }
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
