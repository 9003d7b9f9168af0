//! What every way of training shares: the rows, wherever they are, and what is known of them.

use std::borrow::Cow;

use faer::Mat;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::split::{Fold, Splitter};
use crate::data::{Data, Rows};
use crate::encoding::{Encoding, sample_list};
use crate::error::Result;
use crate::fit::tuned::splits::{HOLD_OUT_FRACTION, LEAST_ROWS, LONG_BLOCKS, MOST_HELD_OUT};
use crate::heads::Heads;
use crate::members::{Member, Source};
use crate::model::Predictor;
use crate::optim::objective::{NetworkLoss, Objective, feedforward};
use crate::optim::solver::{Information, Memory, Method, Solver, direct};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;

/// What a set of rows is a list of: rows by their numbers, or buckets of many rows.
///
/// The splitter treats both alike, by their numbers. No other code should use those numbers.
pub trait Unit: Copy + Send + Sync + Serialize + DeserializeOwned + 'static {
    fn numbers(set: &[Self]) -> Cow<'_, [u32]>;

    fn numbered(numbers: Vec<u32>) -> Vec<Self>;

    fn fold(Fold { train, held_out }: Fold) -> Fold<Self> {
        Fold {
            train: Self::numbered(train),
            held_out: Self::numbered(held_out),
        }
    }
}

impl Unit for u32 {
    fn numbers(set: &[Self]) -> Cow<'_, [u32]> {
        set.into()
    }

    fn numbered(numbers: Vec<u32>) -> Vec<Self> {
        numbers
    }
}

/// Encoded rows, as training asks for them. With partitions, only a sample of limited size is in
/// one place, and held-out predictions are of that sample.
pub trait RowSource: Copy + Sync {
    type Unit: Unit;
    /// Whether folds are cut from a sample, and so should be few.
    const IS_SAMPLED: bool;

    /// Whatever their roles.
    fn n_units(self) -> usize;

    fn count(self, set: &[Self::Unit]) -> usize;

    fn weight(self, set: &[Self::Unit]) -> f64;

    /// The numbers of a set's rows that are in one place, in the order of their predictions.
    fn rows_at_hand(self, set: &[Self::Unit]) -> Vec<u32>;

    fn objective<'a>(
        self,
        job: &'a Job<'a>,
        loss: NetworkLoss<'a>,
        set: &'a [Self::Unit],
    ) -> Box<dyn Objective + 'a>
    where
        Self: 'a;

    /// The same on rows that are held out.
    fn validator<'a>(
        self,
        job: &'a Job<'a>,
        loss: NetworkLoss<'a>,
        set: &'a [Self::Unit],
    ) -> Box<dyn Objective + 'a>
    where
        Self: 'a;

    /// One that can minimise [`Self::objective`].
    fn solver<'a>(
        self,
        loss: NetworkLoss<'a>,
        set: &'a [Self::Unit],
        method: Method,
        seed: Seed,
        memory: Option<Memory>,
    ) -> Box<dyn Solver + 'a>
    where
        Self: 'a;

    /// See [`direct::triangle`].
    fn triangle(self, job: &Job, loss: NetworkLoss, set: &[Self::Unit]) -> Result<Mat<f64>>;

    /// Row-major, on the fitting scale, for [`Self::rows_at_hand`].
    fn predict(
        context: &FitContext<Self>,
        members: &[Member],
        set: &[Self::Unit],
    ) -> Result<Vec<f64>>;

    /// The outputs that predict the mean of a fold's training rows. Those for all the training rows
    /// would tell its network something of its held-out rows.
    fn intercepts_of(context: &FitContext<Self>, set: &[Self::Unit]) -> Vec<f64>;
}

/// Rows in one encoded matrix.
#[derive(Clone, Copy)]
pub struct InMemory<'a> {
    pub data: Data<'a>,
    pub n_rows: usize,
}

impl RowSource for InMemory<'_> {
    type Unit = u32;
    const IS_SAMPLED: bool = false;

    fn n_units(self) -> usize {
        self.n_rows
    }

    fn count(self, rows: &[u32]) -> usize {
        rows.len()
    }

    fn weight(self, rows: &[u32]) -> f64 {
        self.data.total_weight(Rows::Listed(rows))
    }

    fn rows_at_hand(self, rows: &[u32]) -> Vec<u32> {
        rows.to_vec()
    }

    fn objective<'a>(
        self,
        job: &'a Job<'a>,
        loss: NetworkLoss<'a>,
        rows: &'a [u32],
    ) -> Box<dyn Objective + 'a>
    where
        Self: 'a,
    {
        feedforward(loss.on(job, self.data), Rows::of(rows))
    }

    fn validator<'a>(
        self,
        job: &'a Job<'a>,
        loss: NetworkLoss<'a>,
        rows: &'a [u32],
    ) -> Box<dyn Objective + 'a>
    where
        Self: 'a,
    {
        feedforward(loss.on(job, self.data), Rows::Listed(rows))
    }

    fn solver<'a>(
        self,
        _: NetworkLoss<'a>,
        _: &'a [u32],
        method: Method,
        seed: Seed,
        memory: Option<Memory>,
    ) -> Box<dyn Solver + 'a>
    where
        Self: 'a,
    {
        method.solver(seed, memory)
    }

    fn triangle(self, job: &Job, loss: NetworkLoss, rows: &[u32]) -> Result<Mat<f64>> {
        direct::triangle(&loss.on(job, self.data), Rows::of(rows))
    }

    fn predict(context: &FitContext<Self>, members: &[Member], rows: &[u32]) -> Result<Vec<f64>> {
        let Data { x, offset, .. } = context.source.data;
        Predictor {
            members,
            heads: context.heads,
            offset,
        }
        .predictions(context.job, Source::Encoded(x), Rows::of(rows))
    }

    fn intercepts_of(context: &FitContext<Self>, rows: &[u32]) -> Vec<f64> {
        context
            .heads
            .intercepts_of_part(&context.source.data, Rows::Listed(rows))
    }
}

/// The rows of a fit, and all that has been settled about them.
#[derive(Clone, Copy)]
pub struct FitContext<'a, S: 'a = InMemory<'a>> {
    pub job: &'a Job<'a>,
    pub source: S,
    pub encoding: &'a Encoding,
    pub heads: &'a Heads,
    /// Of the encoded rows, and of the members' predictions.
    pub precision: Precision,
    pub splitter: &'a Splitter<'a>,
    pub information: Information,
    /// The outputs' starting biases.
    pub intercepts: &'a [f64],
}

/// The training rows, and the validation that the user supplied for them.
#[derive(Clone, Copy)]
pub struct Plan<'a, U = u32> {
    pub train: &'a [U],
    /// Rows that are never trained on; may be empty.
    pub validation: &'a [U],
    /// Folds within the training rows; may be empty.
    pub folds: &'a [Fold<U>],
    /// Whether each of the folds trains only on rows before its own. They can measure a model, but
    /// one that was fitted on them would lack the latest rows.
    pub is_forward: bool,
}

impl<'a, U: Unit> Plan<'a, U> {
    pub fn on(train: &'a [U]) -> Self {
        Self {
            train,
            validation: &[],
            folds: &[],
            is_forward: false,
        }
    }

    /// The training and held-out rows of a fold, or with none all the training rows and no others.
    pub fn split_by(self, fold: Option<&'a Fold<U>>) -> (&'a [U], &'a [U]) {
        fold.map_or((self.train, &[]), |fold| (&fold.train, &fold.held_out))
    }
}

impl<'a, S: RowSource> FitContext<'a, S> {
    pub fn count(&self, set: &[S::Unit]) -> usize {
        self.source.count(set)
    }

    pub fn weight(&self, set: &[S::Unit]) -> f64 {
        self.source.weight(set)
    }

    pub fn predict(&self, members: &[Member], set: &[S::Unit]) -> Result<Vec<f64>> {
        S::predict(self, members, set)
    }

    /// A member's network under the heads' losses.
    pub fn loss_of(&self, member: &'a Member, precision: Precision) -> Result<NetworkLoss<'a>> {
        let architecture = &member.network()?.architecture;
        Ok(NetworkLoss {
            input_layer: member.input_layer(),
            architecture,
            terms: self.heads.terms(),
            precision,
            dropout: 0.0,
        })
    }

    /// Of a member that is one network.
    pub fn mean_loss(&self, member: &Member, set: &[S::Unit]) -> Result<f64> {
        let mut objective =
            self.source
                .objective(self.job, self.loss_of(member, self.precision)?, set);
        Ok(objective.evaluate(&member.network()?.weights, None)? / objective.total_weight())
    }

    /// At most this many of these units.
    pub fn sample(&self, set: &[S::Unit], most: usize) -> Vec<S::Unit> {
        Unit::numbered(sample_list(&Unit::numbers(set), most))
    }

    /// Whether these rows are worth so few independent ones that every fold is needed.
    pub fn is_scarce(&self, set: &[S::Unit]) -> bool {
        self.splitter.is_scarce(&Unit::numbers(set))
    }

    /// The user's validation rows or first fold, or else a share of the rows if they can be split.
    pub fn hold_out<'p>(
        &self,
        plan: Plan<'p, S::Unit>,
        seed: Seed,
    ) -> Option<Cow<'p, Fold<S::Unit>>> {
        if !plan.validation.is_empty() {
            return Some(Cow::Owned(Fold {
                train: plan.train.to_vec(),
                held_out: plan.validation.to_vec(),
            }));
        }
        let fraction = HOLD_OUT_FRACTION.min(MOST_HELD_OUT as f64 / plan.train.len() as f64);
        match plan.folds.first().filter(|_| !plan.is_forward) {
            Some(fold) => Some(Cow::Borrowed(fold)),
            None if self.count(plan.train) < LEAST_ROWS => None,
            None => self
                .splitter
                .hold_out(&Unit::numbers(plan.train), fraction, seed)
                .map(Unit::fold)
                .map(Cow::Owned),
        }
    }

    /// The user's folds, or the first `wanted` of `count`; none if the rows cannot be split.
    pub fn folds<'p>(
        &self,
        plan: Plan<'p, S::Unit>,
        count: usize,
        wanted: usize,
        seed: Seed,
    ) -> Cow<'p, [Fold<S::Unit>]> {
        if !plan.folds.is_empty() || self.count(plan.train) < LEAST_ROWS {
            return Cow::Borrowed(plan.folds);
        }
        let count = if self.splitter.needs_long_blocks() {
            count.min(LONG_BLOCKS)
        } else {
            count
        };
        Cow::Owned(self.cut(plan.train, count, wanted, seed))
    }

    /// `wanted` of `count` folds, however few the rows.
    pub fn cut(
        &self,
        set: &[S::Unit],
        count: usize,
        wanted: usize,
        seed: Seed,
    ) -> Vec<Fold<S::Unit>> {
        self.splitter
            .folds(&Unit::numbers(set), count, wanted, seed)
            .into_iter()
            .map(Unit::fold)
            .collect()
    }
}

impl<'a> FitContext<'a> {
    pub fn data(&self) -> &Data<'a> {
        &self.source.data
    }

    /// With other numbers for the same rows.
    pub fn with_data(&self, data: Data<'a>) -> Self {
        Self {
            source: InMemory {
                data,
                ..self.source
            },
            ..*self
        }
    }

    /// Rows × responses, on the fitting scale.
    pub fn targets(&self, rows: &[u32]) -> Vec<f64> {
        let y = self.data().y;
        let of_row = |row: usize| (0..y.columns).map(move |column| y.get(row, column));
        Rows::Listed(rows).iter().flat_map(of_row).collect()
    }

    /// Rows × outputs: the members' average before the links, with the data's offset.
    pub fn outputs(&self, members: &[Member], rows: Rows) -> Result<Vec<f64>> {
        let Data { x, offset, .. } = *self.data();
        Predictor {
            members,
            heads: self.heads,
            offset,
        }
        .outputs(self.job, Source::Encoded(x), rows)
    }
}
