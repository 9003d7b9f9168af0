//! What may be asked of one part, and how it answers. Rows are named by their buckets.

use std::borrow::Cow;

use faer::Mat;
use serde::{Deserialize, Serialize};

use super::bucket_counts::BucketCounts;
use super::cluster::{decode, encode};
use super::kmeans::Step;
use super::part::Part;
use super::task::{SharedContext, Task};
use crate::data::Rows;
use crate::error::Result;
use crate::features::Features;
use crate::kernel::loss::Criterion;
use crate::kernel::{Architecture, Basis, InputLayer};
use crate::optim::objective::{Prior, Problem, Setup, feedforward};
use crate::optim::solver::{Stochastic, direct};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "one is made at a time, to be sent")]
pub enum Query<'a> {
    BucketCounts { compares: bool },
    Sum(Function<'a>, Cow<'a, [u32]>, Sum<'a>),
    Task(Cow<'a, SharedContext>, Task<'a>),
    Kmeans(Step),
}

/// A [`Setup`] without its data.
#[derive(Serialize, Deserialize)]
pub struct Function<'a> {
    architecture: Cow<'a, Architecture>,
    features: Option<Cow<'a, Features>>,
    basis: Option<Cow<'a, Basis>>,
    criterion: Criterion,
    precision: Precision,
    dropout: f64,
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
    /// The rows and the weight of all the parts.
    pub whole: (usize, f64),
    pub pace: (usize, usize),
    pub place: (Seed, usize),
}

/// A matrix as its columns.
pub type Columns = Vec<Vec<f64>>;

pub fn to_columns(matrix: &Mat<f64>) -> Columns {
    (0..matrix.ncols()).map(|column| matrix.col_as_slice(column).to_vec()).collect()
}

pub fn from_columns(columns: &Columns) -> Mat<f64> {
    Mat::from_fn(columns[0].len(), columns.len(), |row, column| columns[column][row])
}

impl<'a> Query<'a> {
    pub fn sum(setup: &Setup<'a>, buckets: &'a [u32], sum: Sum<'a>) -> Self {
        let &Setup { architecture, input_layer, criterion, precision, dropout, .. } = setup;
        let function = Function {
            architecture: Cow::Borrowed(architecture),
            features: input_layer.map(|layer| Cow::Borrowed(layer.features)),
            basis: input_layer.and_then(|layer| layer.basis).map(Cow::Borrowed),
            criterion,
            precision,
            dropout,
        };
        Self::Sum(function, buckets.into(), sum)
    }
}

/// Empty if the part has none of the rows asked about.
pub fn answer(job: &Job, part: &[u64], query: &[u8]) -> Result<Vec<u8>> {
    let Some(part) = Part::open(part)? else { return Ok(Vec::new()) };
    match decode(query)? {
        Query::BucketCounts { compares } => Ok(encode(&BucketCounts::of(&part, compares))),
        Query::Sum(function, buckets, sum) => {
            let Function {
                ref architecture,
                ref features,
                ref basis,
                criterion,
                precision,
                dropout,
            } = function;
            let input_layer = features
                .as_deref()
                .map(|features| InputLayer { features, basis: basis.as_deref() });
            let setup = Setup {
                job,
                data: part.data(),
                input_layer,
                architecture,
                criterion,
                precision,
                dropout,
            };
            part.with_rows(&buckets, |rows| {
                if rows.is_empty() { Ok(Vec::new()) } else { sum.answer(setup, rows) }
            })
        }
        Query::Task(shared, task) => task.run(job, &shared, &part),
        Query::Kmeans(step) => step.answer(job, &part),
    }
}

impl Sum<'_> {
    fn answer(self, setup: Setup, rows: Rows) -> Result<Vec<u8>> {
        let mut objective = feedforward(setup, rows);
        Ok(match self {
            Self::Loss { weights, has_gradient } => {
                let mut sums = vec![0.0; 1 + if has_gradient { weights.len() } else { 0 }];
                sums[0] = objective.evaluate(&weights, has_gradient.then_some(&mut sums[1..]))?;
                encode(&sums)
            }
            Self::Quadratic { weights } => {
                let found = objective.quadratic(&weights)?;
                let lower = (0..weights.len())
                    .flat_map(|column| &found.hessian.col_as_slice(column)[column..]);
                encode(&Vec::from_iter(
                    [&found.loss].into_iter().chain(&found.gradient).chain(lower),
                ))
            }
            Self::Triangle => encode(&[to_columns(&direct::triangle(&setup, rows)?)].as_slice()),
            Self::Visit(visit) => {
                let Visit { solver, weights, prior, whole, pace, place } = *visit;
                let (mut solver, mut weights, mut prior) =
                    (solver.into_owned(), weights.into_owned(), prior.into_owned());
                // With this part's share of the penalty and weight, each step is as on all the rows.
                let share = rows.len() as f64 / whole.0 as f64;
                crate::simd::slice::scale(&mut prior.alpha, share);
                let mut problem = Problem::new(setup.job, objective, prior);
                problem.total_weight = share * whole.1;
                let done = solver.visit(&mut problem, &mut weights, pace, place)?;
                encode(&(solver, weights, done, rows.len()))
            }
        })
    }
}
