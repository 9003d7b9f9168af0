//! The parts as training sees them: one more objective, and a way to reach the sample.

use std::borrow::Cow;

use faer::Mat;
use serde::de::DeserializeOwned;

use super::bucket_counts::BucketCounts;
use super::cluster::{Driver, Target};
use super::part::VALIDATION;
use super::query::{Columns, Query, Sum, from_columns, to_columns};
use super::sequential_sgd::SequentialSgd;
use super::task::{SharedContext, Task};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::fit::committee::Steps;
use crate::fit::committee::checkpoints::Checkpointed;
use crate::fit::committee::families::Candidate;
use crate::fit::context::{Elsewhere, FitContext};
use crate::fit::split::Fold;
use crate::model::Member;
use crate::optim::objective::{Objective, Quadratic, Setup};
use crate::optim::solver::{Solver, Stochastic, direct};
use crate::random::{Rng, Seed};
use crate::simd::slice::add_scaled;

pub struct Remote<'a> {
    pub driver: Driver<'a>,
    pub shared: SharedContext,
    /// Of all the parts, and of the sample.
    pub counts: BucketCounts,
    pub sampled: BucketCounts,
    pub n_parts: usize,
}

impl Remote<'_> {
    pub fn query<'q>(&'q self, task: Task<'q>) -> Query<'q> {
        Query::Task(Cow::Borrowed(&self.shared), task)
    }

    pub fn on_sample<A: DeserializeOwned>(&self, task: Task) -> Result<A> {
        self.driver.sample(&self.query(task))
    }

    pub fn is_in_sample(&self, buckets: &[u32]) -> bool {
        self.sampled.count(buckets) == self.counts.count(buckets)
    }

    /// Each part gives some triangles of about this `width`, which are merged one by one.
    pub fn triangles(&self, query: &Query, width: usize) -> Result<Vec<Mat<f64>>> {
        let merge = |totals: &mut Vec<Columns>, parts: Vec<Columns>| {
            for (total, part) in totals.iter_mut().zip(&parts) {
                *total = to_columns(&direct::merge(
                    self.driver.job,
                    &from_columns(total),
                    from_columns(part).as_ref(),
                )?);
            }
            Ok(())
        };
        Ok(self
            .driver
            .all(Target::Parts, query, 24 * width * width, merge)?
            .iter()
            .map(from_columns)
            .collect())
    }
}

impl Elsewhere for Remote<'_> {
    fn count(&self, rows: &[u32]) -> usize {
        self.counts.count(rows)
    }

    fn objective<'a>(
        &'a self,
        setup: Setup<'a>,
        buckets: &'a [u32],
        is_held_out: bool,
    ) -> Box<dyn Objective + 'a> {
        // The user's validation rows all count, however many they are.
        let is_sampled = is_held_out
            && (self.is_in_sample(buckets)
                || (buckets != [VALIDATION] && self.sampled.count(buckets) > 0));
        let (target, counts) = if is_sampled {
            (Target::Sample, &self.sampled)
        } else {
            (Target::Parts, &self.counts)
        };
        Box::new(Summed { driver: self.driver, target, counts, setup, buckets })
    }

    fn tour<'a>(
        &'a self,
        setup: Setup<'a>,
        buckets: &'a [u32],
        solver: Stochastic,
        seed: Seed,
    ) -> Box<dyn Solver + 'a> {
        let stops = match self.is_in_sample(buckets) {
            true => vec![Target::Sample],
            false => (0..self.n_parts).map(Target::Part).collect(),
        };
        Box::new(SequentialSgd::new(self.driver, (setup, buckets), stops, solver, seed))
    }

    fn triangle(&self, setup: &Setup, buckets: &[u32]) -> Result<Mat<f64>> {
        let query = Query::sum(setup, buckets, Sum::Triangle);
        Ok(self.triangles(&query, setup.architecture.n_inputs)?.remove(0))
    }

    fn predict(&self, members: &[Member], buckets: &[u32]) -> Result<Vec<f64>> {
        self.on_sample(Task::Predict(members.into(), buckets.into()))
    }
}

impl Steps for (&FitContext<'_>, &Remote<'_>) {
    /// A member whose rows are all in the sample, or that takes only some, is one task there.
    fn fit_member(
        &self,
        candidate: &Candidate,
        fold: &Fold,
        seed: Seed,
        share: f64,
    ) -> Result<Checkpointed> {
        let (context, remote) = self;
        if candidate.most_rows == usize::MAX && !remote.is_in_sample(&fold.train) {
            return context.fit_member(candidate, fold, seed, share);
        }
        let fitted =
            remote.on_sample(Task::FitMember(Cow::Borrowed(candidate), Cow::Borrowed(fold), seed));
        context.job.advance(share);
        fitted
    }

    fn blend(&self, rows: &[u32], predictions: &[Vec<f64>]) -> Result<Vec<f64>> {
        self.1.on_sample(Task::Blend { rows: rows.into(), predictions: predictions.into() })
    }
}

/// The sum of the parts' objectives, in their order.
struct Summed<'a> {
    driver: Driver<'a>,
    target: Target,
    counts: &'a BucketCounts,
    setup: Setup<'a>,
    buckets: &'a [u32],
}

impl Summed<'_> {
    fn sum(&self, sum: Sum, numbers: usize) -> Result<Vec<f64>> {
        let query = Query::sum(&self.setup, self.buckets, sum);
        self.driver.all(self.target, &query, numbers, |total: &mut Vec<f64>, part| {
            add_scaled(total, 1.0, &part);
            Ok(())
        })
    }
}

impl Objective for Summed<'_> {
    fn n_rows(&self) -> usize {
        self.counts.count(self.buckets)
    }

    fn total_weight(&self) -> f64 {
        Rows::Listed(self.buckets).iter().map(|bucket| self.counts.weights[bucket]).sum()
    }

    fn resolution(&self) -> f64 {
        self.setup.resolution()
    }

    fn is_convex(&self) -> bool {
        self.setup.architecture.hidden.is_empty()
    }

    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        let sums = self.sum(
            Sum::Loss { weights: weights.into(), has_gradient: gradient.is_some() },
            weights.len(),
        )?;
        gradient.into_iter().for_each(|gradient| gradient.copy_from_slice(&sums[1..]));
        Ok(sums[0])
    }

    fn evaluate_batch(&mut self, _: &[f64], _: &[u32], _: &mut [f64], _: &mut Rng) -> Result<f64> {
        Err(Error::Setting("batches are taken within a partition, by a tour".into()))
    }

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        let size = weights.len();
        let sums = self.sum(Sum::Quadratic { weights: weights.into() }, size * size / 2)?;
        let (mut hessian, mut rest) = (Mat::zeros(size, size), &sums[1 + size..]);
        for column in 0..size {
            let own;
            (own, rest) = rest.split_at(size - column);
            hessian.col_as_slice_mut(column)[column..].copy_from_slice(own);
        }
        Ok(Quadratic { loss: sums[0], gradient: sums[1..=size].to_vec(), hessian })
    }
}
