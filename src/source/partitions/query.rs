//! What may be asked of one part, and how it answers. Rows are named by their buckets.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::bucket_counts::BucketCounts;
use super::cluster::{Driver, Target, decode, encode, to_columns};
use super::kmeans_steps::Step;
use super::part::{BUCKETS, Bucket, Part};
use super::task::{SharedContext, Task};
use crate::data::Rows;
use crate::error::Result;
use crate::features::Features;
use crate::kernel::loss::LossTerm;
use crate::kernel::{Architecture, Basis, InputLayer};
use crate::optim::objective::{NetworkLoss, Prior, Problem, Setup, feedforward};
use crate::optim::solver::{Pace, Stochastic, direct};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;

/// All that the driver may ask.
#[derive(Serialize, Deserialize)]
#[expect(
    clippy::large_enum_variant,
    reason = "one is made at a time, to be sent"
)]
pub enum Query<'a> {
    BucketCounts { compares: bool },
    Sum(SentLoss<'a>, Cow<'a, [Bucket]>, Sum<'a>),
    Task(SharedContext<'a>, Task<'a>),
    Kmeans(Step),
}

/// A [`NetworkLoss`] as it travels.
#[derive(Serialize, Deserialize)]
pub struct SentLoss<'a> {
    architecture: Cow<'a, Architecture>,
    features: Cow<'a, Features>,
    basis: Option<Cow<'a, Basis>>,
    terms: Cow<'a, [LossTerm]>,
    precision: Precision,
    dropout: f64,
}

impl SentLoss<'_> {
    fn borrowed(&self) -> NetworkLoss<'_> {
        NetworkLoss {
            input_layer: InputLayer {
                features: &self.features,
                basis: self.basis.as_deref(),
            },
            architecture: &self.architecture,
            terms: &self.terms,
            precision: self.precision,
            dropout: self.dropout,
        }
    }
}

/// The work on a network's loss.
#[derive(Serialize, Deserialize)]
pub enum Sum<'a> {
    /// Gives the loss, and then the gradient if it is wanted.
    Loss {
        weights: Cow<'a, [f64]>,
        has_gradient: bool,
    },
    /// Gives the loss, the gradient and the Gauss-Newton matrix's lower triangle, by columns.
    Quadratic {
        weights: Cow<'a, [f64]>,
    },
    Triangle,
    Visit(Box<Visit<'a>>),
}

/// One stop of a stochastic solver. Gives the solver, the weights, its batches and the part's rows.
#[derive(Serialize, Deserialize)]
pub struct Visit<'a> {
    pub solver: Cow<'a, Stochastic>,
    pub weights: Cow<'a, [f64]>,
    pub prior: Cow<'a, Prior>,
    /// Of all the parts.
    pub total_rows: usize,
    pub total_weight: f64,
    pub pace: Pace,
    /// Of the order of this part's rows, and how many of them earlier visits have used.
    pub seed: Seed,
    pub used: usize,
}

impl<'a> Query<'a> {
    pub fn sum(loss: NetworkLoss<'a>, buckets: &'a [Bucket], sum: Sum<'a>) -> Self {
        let loss = SentLoss {
            architecture: Cow::Borrowed(loss.architecture),
            features: Cow::Borrowed(loss.input_layer.features),
            basis: loss.input_layer.basis.map(Cow::Borrowed),
            terms: loss.terms.into(),
            precision: loss.precision,
            dropout: loss.dropout,
        };
        Self::Sum(loss, buckets.into(), sum)
    }
}

/// `None` if there are no rows. It `compares` the parts only if asked, since that reads their cells.
pub fn count_buckets(
    driver: Driver,
    target: Target,
    compares: bool,
) -> Result<Option<BucketCounts>> {
    driver.fold(
        target,
        &Query::BucketCounts { compares },
        4 * BUCKETS,
        |total: &mut BucketCounts, part| {
            total.merge(part);
            Ok(())
        },
    )
}

/// Empty if the part has none of the rows asked about.
pub fn answer(job: &Job, part: &[u64], query: &[u8]) -> Result<Vec<u8>> {
    let Some(part) = Part::open(part)? else {
        return Ok(Vec::new());
    };
    match decode(query)? {
        Query::BucketCounts { compares } => Ok(encode(&BucketCounts::of(&part, compares))),
        Query::Sum(loss, buckets, sum) => part.with_rows(&buckets, |rows| {
            if rows.is_empty() {
                Ok(Vec::new())
            } else {
                sum.answer(loss.borrowed().on(job, part.data()), rows)
            }
        }),
        Query::Task(shared, task) => task.run(job, &shared, &part),
        Query::Kmeans(step) => step.answer(job, &part),
    }
}

impl Sum<'_> {
    fn answer(self, setup: Setup, rows: Rows) -> Result<Vec<u8>> {
        let mut objective = feedforward(setup, rows);
        Ok(match self {
            Self::Loss {
                weights,
                has_gradient,
            } => {
                let mut sums = vec![0.0; 1 + if has_gradient { weights.len() } else { 0 }];
                sums[0] = objective.evaluate(&weights, has_gradient.then_some(&mut sums[1..]))?;
                encode(&sums)
            }
            Self::Quadratic { weights } => {
                let found = objective.quadratic(&weights)?;
                let lower = (0..weights.len())
                    .flat_map(|column| &found.hessian.col_as_slice(column)[column..]);
                encode(&Vec::from_iter(
                    [&found.loss]
                        .into_iter()
                        .chain(&found.gradient)
                        .chain(lower),
                ))
            }
            Self::Triangle => encode(&[to_columns(&direct::triangle(&setup, rows)?)].as_slice()),
            Self::Visit(visit) => {
                let Visit {
                    solver,
                    weights,
                    prior,
                    total_rows,
                    total_weight,
                    pace,
                    seed,
                    used,
                } = *visit;
                let mut solver = solver.into_owned();
                let mut weights = weights.into_owned();
                let mut prior = prior.into_owned();
                // With this part's share of the penalty and weight, each step is as on all the rows.
                let share = rows.len() as f64 / total_rows as f64;
                crate::simd::slice::scale(&mut prior.alpha, share);
                let mut problem = Problem::new(setup.job, objective, prior);
                problem.total_weight = share * total_weight;
                let done = solver.visit(&mut problem, &mut weights, pace, seed, used)?;
                encode(&(solver, weights, done, rows.len()))
            }
        })
    }
}
