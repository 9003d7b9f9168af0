//! The parts as training sees them: one more objective, and a way to reach the sample.

use std::borrow::Cow;

use faer::Mat;
use serde::de::DeserializeOwned;

use super::bucket_counts::BucketCounts;
use super::cluster::{Columns, Driver, Target, from_columns, to_columns};
use super::part::{BUCKETS, Bucket};
use super::query::{Query, Sum};
use super::sequential_sgd::SequentialSgd;
use super::task::{SharedContext, Task};
use crate::error::{Error, Result};
use crate::fit::committee::checkpoints::Checkpointed;
use crate::fit::committee::families::Candidate;
use crate::fit::committee::training::CommitteeSteps;
use crate::fit::context::{FitContext, Plan, RowSource};
use crate::fit::pipeline::MethodSteps;
use crate::fit::radial::RadialSteps;
use crate::fit::radial::choose::Chosen;
use crate::fit::report::Trained;
use crate::fit::settings::Settings;
use crate::fit::single::procedure::{NetworkSteps, Procedure};
use crate::fit::spec::{NetworkSpec, RunRows};
use crate::fit::split::Fold;
use crate::members::Member;
use crate::model::Model;
use crate::optim::objective::{NetworkLoss, Objective, Quadratic, resolution};
use crate::optim::solver::{Memory, Method, Solver, Stochastic, direct};
use crate::parallel::Job;
use crate::random::{Rng, Seed};
use crate::simd::slice::add_scaled;

/// Rows that are held elsewhere, by their buckets.
pub struct Remote<'a> {
    pub driver: Driver<'a>,
    pub settings: &'a Settings,
    /// Of all the parts, and of the sample.
    pub counts: BucketCounts,
    pub sampled: BucketCounts,
    pub n_parts: usize,
    pub train: Vec<Bucket>,
    pub validation: Vec<Bucket>,
}

impl Remote<'_> {
    pub fn query<'q>(context: &FitContext<'q, &'q Remote>, task: Task<'q>) -> Query<'q> {
        let remote = context.source;
        let shared = SharedContext {
            settings: Cow::Borrowed(remote.settings),
            encoding: Cow::Borrowed(context.encoding),
            heads: Cow::Borrowed(context.heads),
            precision: context.precision,
            information: context.information,
            intercepts: context.intercepts.into(),
            train: Cow::Borrowed(&remote.train),
            validation: Cow::Borrowed(&remote.validation),
        };
        Query::Task(shared, task)
    }

    pub fn on_sample<A: DeserializeOwned>(context: &FitContext<&Remote>, task: Task) -> Result<A> {
        context.source.driver.sample(&Self::query(context, task))
    }

    fn is_in_sample(&self, buckets: &[Bucket]) -> bool {
        self.sampled.count(buckets) == self.counts.count(buckets)
    }

    /// Each part gives some triangles of about this `width`, which are merged one by one.
    fn triangles(&self, query: &Query, width: usize) -> Result<Vec<Mat<f64>>> {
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

impl RowSource for &Remote<'_> {
    type Unit = Bucket;
    const IS_SAMPLED: bool = true;

    fn n_units(self) -> usize {
        BUCKETS
    }

    fn count(self, buckets: &[Bucket]) -> usize {
        self.counts.count(buckets)
    }

    fn weight(self, buckets: &[Bucket]) -> f64 {
        self.counts.weight(buckets)
    }

    fn rows_at_hand(self, buckets: &[Bucket]) -> Vec<u32> {
        self.sampled.list(buckets)
    }

    fn objective<'a>(
        self,
        _: &'a Job<'a>,
        loss: NetworkLoss<'a>,
        buckets: &'a [Bucket],
    ) -> Box<dyn Objective + 'a>
    where
        Self: 'a,
    {
        Box::new(Summed {
            driver: self.driver,
            target: Target::Parts,
            counts: &self.counts,
            loss,
            buckets,
        })
    }

    fn validator<'a>(
        self,
        job: &'a Job<'a>,
        loss: NetworkLoss<'a>,
        buckets: &'a [Bucket],
    ) -> Box<dyn Objective + 'a>
    where
        Self: 'a,
    {
        // The user's validation rows all count, however many they are.
        let sample_will_do = self.is_in_sample(buckets)
            || (buckets != [Bucket::VALIDATION] && self.sampled.count(buckets) > 0);
        if !sample_will_do {
            return self.objective(job, loss, buckets);
        }
        Box::new(Summed {
            driver: self.driver,
            target: Target::Sample,
            counts: &self.sampled,
            loss,
            buckets,
        })
    }

    fn solver<'a>(
        self,
        loss: NetworkLoss<'a>,
        buckets: &'a [Bucket],
        method: Method,
        seed: Seed,
        memory: Option<Memory>,
    ) -> Box<dyn Solver + 'a>
    where
        Self: 'a,
    {
        let Method::Descent(descent) = method else {
            return method.solver(seed, memory);
        };
        let stops = match self.is_in_sample(buckets) {
            true => vec![Target::Sample],
            false => (0..self.n_parts).map(Target::Part).collect(),
        };
        Box::new(SequentialSgd::new(
            self.driver,
            loss,
            buckets,
            stops,
            Stochastic::new(descent, seed, memory),
            seed,
        ))
    }

    fn triangle(self, _: &Job, loss: NetworkLoss, buckets: &[Bucket]) -> Result<Mat<f64>> {
        let query = Query::sum(loss, buckets, Sum::Triangle);
        Ok(self
            .triangles(&query, loss.architecture.n_inputs)?
            .remove(0))
    }

    fn predict(
        context: &FitContext<Self>,
        members: &[Member],
        buckets: &[Bucket],
    ) -> Result<Vec<f64>> {
        Remote::on_sample(
            context,
            Task::Predict {
                members: members.into(),
                buckets: buckets.into(),
            },
        )
    }

    /// There are so many rows that those of all of them tell nothing of any few.
    fn intercepts_of(context: &FitContext<Self>, _: &[Bucket]) -> Vec<f64> {
        context.intercepts.to_vec()
    }
}

impl CommitteeSteps for &Remote<'_> {
    /// A member whose rows are all in the sample, or that takes only some, is one task there.
    fn fit_member(
        context: &FitContext<Self>,
        candidate: &Candidate,
        fold: &Fold<Bucket>,
        seed: Seed,
        share: f64,
    ) -> Result<Checkpointed> {
        let Fold { train, held_out } = fold;
        let takes_all_rows = candidate.most_rows == usize::MAX && candidate.screening.is_none();
        if takes_all_rows && !context.source.is_in_sample(train) {
            return Checkpointed::train(
                context,
                candidate,
                RunRows {
                    train,
                    held_out,
                    share,
                },
                seed,
            );
        }
        let fitted = Remote::on_sample(
            context,
            Task::FitMember {
                candidate: Cow::Borrowed(candidate),
                fold: Cow::Borrowed(fold),
                seed,
            },
        );
        context.job.advance(share);
        fitted
    }

    fn blend(
        context: &FitContext<Self>,
        buckets: &[Bucket],
        predictions: &[Vec<f64>],
    ) -> Result<Vec<f64>> {
        Remote::on_sample(
            context,
            Task::Blend {
                buckets: buckets.into(),
                predictions: predictions.into(),
            },
        )
    }
}

impl NetworkSteps for &Remote<'_> {
    fn fit_network(
        procedure: &Procedure<Self>,
        plan: Plan<Bucket>,
        seed: Seed,
        share: f64,
    ) -> Result<Trained<Bucket>> {
        procedure.fit_on_features(plan, seed, share)
    }
}

impl RadialSteps for &Remote<'_> {
    fn choose_basis(
        context: &FitContext<Self>,
        _: &Settings,
        _: Plan<Bucket>,
        centres: Option<&[f64]>,
    ) -> Result<Chosen> {
        Remote::on_sample(
            context,
            Task::ChooseBasis {
                centres: centres.map(Cow::from),
            },
        )
    }

    fn region_triangles(
        context: &FitContext<Self>,
        spec: &NetworkSpec,
        _: &[Bucket],
        logistic: Option<&[f64]>,
        sites: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        let task = Task::Regions {
            spec: Cow::Borrowed(spec),
            logistic: logistic.map(Cow::from),
            sites: sites.into(),
        };
        context
            .source
            .triangles(&Remote::query(context, task), spec.architecture.n_inputs)
    }
}

impl MethodSteps for &Remote<'_> {
    fn huber_threshold(context: &FitContext<Self>, _: &Settings, _: &[Bucket]) -> Result<f64> {
        Remote::on_sample(context, Task::HuberThreshold)
    }

    fn update(
        _: &FitContext<Self>,
        _: &Settings,
        _: &Model,
        _: &[Bucket],
    ) -> Result<Trained<Bucket>> {
        unreachable!("a fit over partitions has no earlier model")
    }
}

/// The sum of the parts' objectives, in their order.
struct Summed<'a> {
    driver: Driver<'a>,
    target: Target,
    counts: &'a BucketCounts,
    loss: NetworkLoss<'a>,
    buckets: &'a [Bucket],
}

impl Summed<'_> {
    fn sum(&self, sum: Sum, numbers: usize) -> Result<Vec<f64>> {
        let query = Query::sum(self.loss, self.buckets, sum);
        self.driver.all(
            self.target,
            &query,
            numbers,
            |total: &mut Vec<f64>, part| {
                add_scaled(total, 1.0, &part);
                Ok(())
            },
        )
    }
}

impl Objective for Summed<'_> {
    fn n_rows(&self) -> usize {
        self.counts.count(self.buckets)
    }

    fn total_weight(&self) -> f64 {
        self.counts.weight(self.buckets)
    }

    fn resolution(&self) -> f64 {
        resolution(self.loss.precision)
    }

    fn is_convex(&self) -> bool {
        self.loss.architecture.hidden.is_empty()
    }

    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        let sums = self.sum(
            Sum::Loss {
                weights: weights.into(),
                has_gradient: gradient.is_some(),
            },
            weights.len(),
        )?;
        gradient
            .into_iter()
            .for_each(|gradient| gradient.copy_from_slice(&sums[1..]));
        Ok(sums[0])
    }

    fn evaluate_batch(&mut self, _: &[f64], _: &[u32], _: &mut [f64], _: &mut Rng) -> Result<f64> {
        Err(Error::Setting(
            "batches are taken within one partition at a time".into(),
        ))
    }

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        let size = weights.len();
        let sums = self.sum(
            Sum::Quadratic {
                weights: weights.into(),
            },
            size * size / 2,
        )?;
        let mut hessian = Mat::zeros(size, size);
        let mut rest = &sums[1 + size..];
        for column in 0..size {
            let own;
            (own, rest) = rest.split_at(size - column);
            hessian.col_as_slice_mut(column)[column..].copy_from_slice(own);
        }
        Ok(Quadratic {
            loss: sums[0],
            gradient: sums[1..=size].to_vec(),
            hessian,
        })
    }
}
