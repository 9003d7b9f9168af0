//! Adam or momentum over parts: the solver's state goes from one part to the next, in a new random
//! order for each epoch, and takes its steps there.

use std::borrow::Cow;

use rand::seq::SliceRandom;

use super::cluster::{Driver, Target};
use super::part::Bucket;
use super::query::{Query, Sum, Visit};
use crate::error::{Result, ensure};
use crate::optim::objective::{NetworkLoss, Problem};
use crate::optim::solver::{Batches, Memory, Pace, Solver, Stochastic};
use crate::random::Seed;

/// A stochastic solver on its way round the parts, each of which is a *stop*.
pub struct SequentialSgd<'a> {
    driver: Driver<'a>,
    loss: NetworkLoss<'a>,
    buckets: &'a [Bucket],
    stops: Vec<Target>,
    solver: Stochastic,
    seed: Seed,
    /// Stops that are finished, over all epochs, and the rows used of the next.
    finished: usize,
    used: usize,
}

impl<'a> SequentialSgd<'a> {
    pub fn new(
        driver: Driver<'a>,
        loss: NetworkLoss<'a>,
        buckets: &'a [Bucket],
        stops: Vec<Target>,
        solver: Stochastic,
        seed: Seed,
    ) -> Self {
        Self {
            driver,
            loss,
            buckets,
            stops,
            solver,
            seed,
            finished: 0,
            used: 0,
        }
    }

    /// At most this many steps at the next stop.
    fn visit(&mut self, problem: &Problem, weights: &mut Vec<f64>, pace: Pace) -> Result<Batches> {
        let seed = self.seed.child(self.finished);
        let position = self.finished % self.stops.len();
        if (position, self.used) == (0, 0) {
            self.stops.shuffle(&mut seed.child(0).rng());
        }
        let visit = Visit {
            solver: Cow::Borrowed(&self.solver),
            weights: Cow::Borrowed(weights),
            prior: Cow::Borrowed(&problem.prior),
            total_rows: problem.objective.n_rows(),
            total_weight: problem.total_weight,
            pace,
            seed,
            used: self.used,
        };
        let query = Query::sum(self.loss, self.buckets, Sum::Visit(Box::new(visit)));
        let mut done = Batches::default();
        let mut rows = 0;
        if let Some(answer) = self
            .driver
            .fold(self.stops[position], &query, 1, |_, _| Ok(()))?
        {
            (self.solver, *weights, done, rows) = answer;
        }
        self.used += done.rows;
        if self.used == rows {
            self.finished += 1;
            self.used = 0;
        }
        Ok(done)
    }
}

impl Solver for SequentialSgd<'_> {
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>> {
        let rows = problem.objective.n_rows();
        let pace = self.solver.pace(rows);
        let steps = pace.steps;
        let first = self.finished;
        let is_epoch = self.solver.goes_by_epochs();
        let mut total = Batches::default();
        // Each part may end on a short batch, so an epoch is counted in stops.
        while if is_epoch {
            self.finished < first + self.stops.len()
        } else {
            total.steps < steps
        } {
            let left = if is_epoch {
                usize::MAX
            } else {
                steps - total.steps
            };
            let done = self.visit(
                problem,
                weights,
                Pace {
                    steps: left,
                    ..pace
                },
            )?;
            total = Batches {
                loss: total.loss + done.loss,
                rows: total.rows + done.rows,
                steps: total.steps + done.steps,
            };
            ensure!(
                total.rows > 0 || self.finished <= first + 2 * self.stops.len(),
                Data,
                "the partitions have lost their rows"
            );
        }
        Ok(Some(self.solver.conclude(problem, weights, total)))
    }

    fn restart(&mut self) {
        self.solver.restart();
    }

    fn average(&self) -> Option<&[f64]> {
        self.solver.average()
    }

    fn into_memory(self: Box<Self>) -> Option<Memory> {
        Box::new(self.solver).into_memory()
    }
}
