//! What momentum and Adam share: batches, the learning rate's schedule, and averaging.

use std::f64::consts::PI;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::adam::Moments;
use super::memory::Memory;
use super::selection::Noise;
use super::{Adam, Momentum, Selection, Solver};
use crate::error::Result;
use crate::optim::objective::Problem;
use crate::random::Seed;
use crate::simd::vectorised;

/// The plateau schedule waits this many steps for a better loss.
const PLATEAU_STEPS: usize = 2_500;
/// That wait is kept between these numbers of epochs.
const PLATEAU_EPOCHS: [usize; 2] = [3, 80];
/// Averaging and selection each pass over the weights, so they act once in this many steps.
const STRIDE: usize = 4;
/// An epoch of this many steps is long enough for the weights to be averaged.
const LONG_EPOCH: usize = 1_000;
/// From this many rows on, the default batch is `MEDIUM_BATCH`.
const MEDIUM_TABLE: usize = 5_000;
/// From this many rows on, it is `LARGE_BATCH`.
const LARGE_TABLE: usize = 50_000;
/// A small table needs small batches, to have enough steps in an epoch.
const SMALL_BATCH: usize = 32;
/// One tile of rows.
const MEDIUM_BATCH: usize = 64;
/// A large table has steps enough, and larger batches cost less for each row.
const LARGE_BATCH: usize = 256;
/// With long epochs, the weights are averaged over one in this many of an epoch's steps.
const SPANS_PER_EPOCH: f64 = 4.0;
/// They are averaged over at most this many steps.
const LONGEST_SPAN: f64 = 2_000.0;
/// Long epochs lower Adam's rate to no less than this share.
const LEAST_RATE_FACTOR: f64 = 0.2;
/// The average covers at most this share of the steps so far.
const EARLY_SPAN: f64 = 0.3;
/// Weights × rows between checks for an interruption.
const CHECK_WORK: usize = 1_000_000;
/// A smaller batch costs as much as one of this many rows.
const LEAST_BATCH_WORK: usize = 16;

/// How a batch's gradient changes the weights.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    Momentum(Momentum),
    Adam(Adam),
}

/// How the learning rate changes during training.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule {
    Constant,
    /// Halves the rate when the training loss has stopped falling.
    Adaptive,
    /// A fixed budget: the rate falls along a half cosine over `rounds` iterations of `steps`
    /// batches each.
    Cosine {
        rounds: usize,
        steps: usize,
    },
}

/// The settings of stochastic gradient descent.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Descent {
    pub rule: Rule,
    /// `None` until [`Descent::sized`] has chosen.
    pub learning_rate: Option<f64>,
    pub batch_size: Option<usize>,
    pub schedule: Schedule,
    #[serde(default)]
    pub selection: Option<Selection>,
    /// If set, the estimate is a running average of the weights over about this many steps.
    #[serde(default)]
    pub span: Option<f64>,
}

impl Descent {
    pub const ADAM: Self = Self {
        rule: Rule::Adam(Adam::DEFAULT),
        learning_rate: None,
        batch_size: None,
        schedule: Schedule::Adaptive,
        selection: None,
        span: None,
    };

    /// Fills in the rate and batch size that were left open. See [`Momentum::safe_rate`].
    pub fn sized(self, rows: usize, fan_in: usize) -> Self {
        let batch_size = self.batch_size.unwrap_or(match rows {
            ..MEDIUM_TABLE => SMALL_BATCH,
            MEDIUM_TABLE..LARGE_TABLE => MEDIUM_BATCH,
            _ => LARGE_BATCH,
        });
        // Long epochs are too few for the rate to fall far, so the noise is averaged out instead.
        let steps = rows / batch_size;
        let is_long = steps >= LONG_EPOCH && matches!(self.schedule, Schedule::Adaptive);
        let span = is_long.then_some((steps as f64 / SPANS_PER_EPOCH).min(LONGEST_SPAN));
        let rate = self.learning_rate.unwrap_or(match self.rule {
            Rule::Momentum(momentum) => momentum.safe_rate(fan_in, batch_size.min(rows)),
            Rule::Adam(_) if is_long => {
                Adam::RATE
                    * (LONG_EPOCH as f64 / steps as f64)
                        .sqrt()
                        .max(LEAST_RATE_FACTOR)
            }
            Rule::Adam(_) => Adam::RATE,
        });
        Self {
            learning_rate: Some(rate),
            batch_size: Some(batch_size),
            span,
            ..self
        }
    }
}

/// Stochastic gradient descent in progress.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stochastic {
    descent: Descent,
    memory: Memory,
    #[serde(skip)]
    gradient: Vec<f64>,
    average: Vec<f64>,
    noise: Noise,
    #[serde(skip)]
    order: Vec<u32>,
    /// Rows of `order` that this epoch has used.
    used: usize,
    steps: usize,
}

impl Stochastic {
    pub fn new(descent: Descent, seed: Seed, memory: Option<Memory>) -> Self {
        let memory = memory.unwrap_or_else(|| Memory {
            rng: seed.rng(),
            change: Vec::new(),
            moments: Moments::default(),
            halvings: 0,
            lowest: f64::MAX,
            epochs_since_lowest: 0,
        });

        Self {
            descent,
            memory,
            gradient: Vec::new(),
            average: Vec::new(),
            noise: Noise::default(),
            order: Vec::new(),
            used: 0,
            steps: 0,
        }
    }

    fn rate(&self) -> f64 {
        self.descent.learning_rate.unwrap_or(Adam::RATE)
            * match self.descent.schedule {
                Schedule::Constant => 1.0,
                Schedule::Adaptive => 0.5f64.powi(self.memory.halvings),
                Schedule::Cosine { rounds, steps, .. } => {
                    0.5 + 0.5 * (PI * self.steps as f64 / (rounds * steps) as f64).cos()
                }
            }
    }

    /// One update, on the next batch of `size` rows.
    fn descend(
        &mut self,
        problem: &mut Problem,
        weights: &mut [f64],
        size: usize,
    ) -> Result<Batches> {
        let rows = problem.objective.n_rows();
        if self.used == self.order.len() {
            self.used = 0;
            self.order.clear();
            self.order.extend(0..rows as u32);
            if size < rows {
                self.order.shuffle(&mut self.memory.rng);
            }
        }
        let batch = &self.order[self.used..rows.min(self.used + size)];
        self.used += batch.len();
        let loss = problem.objective.evaluate_batch(
            weights,
            batch,
            &mut self.gradient,
            &mut self.memory.rng,
        )?;
        // Each row carries an equal share of the penalty, and counts the same in a short last
        // batch.
        problem.prior.add_gradient(
            weights,
            batch.len() as f64 / rows as f64,
            &mut self.gradient,
        );
        let rate = self.rate();
        let scale = rows as f64 / (size as f64 * problem.total_weight);
        let gradient = &self.gradient;
        let memory = &mut self.memory;
        match self.descent.rule {
            Rule::Momentum(rule) => {
                memory.change.resize(weights.len(), 0.0);
                rule.update(rate, scale, gradient, &mut memory.change, weights);
            }
            Rule::Adam(rule) => {
                rule.update(
                    rate,
                    scale,
                    gradient,
                    &mut memory.moments,
                    &problem.prior.links,
                    weights,
                );
            }
        }
        self.steps += 1;
        if let Some(selection) = self
            .descent
            .selection
            .filter(|_| self.steps.is_multiple_of(STRIDE))
        {
            let noise = self.noise.update(loss / batch.len() as f64);
            selection.shrink(STRIDE as f64 * rate * noise, weights);
        }
        Ok(Batches {
            loss,
            rows: batch.len(),
            steps: 1,
        })
    }

    fn update_average(&mut self, weights: &[f64], span: f64) {
        self.average.resize(weights.len(), 0.0);
        // Early on the average covers only the last part of the way, not the random start.
        let share = (STRIDE as f64 / span.min(EARLY_SPAN * self.steps as f64)).min(1.0);
        let pairs = self.average.iter_mut().zip(weights);
        vectorised! {
            for (average, weight) in pairs {
                *average += share * (weight - *average);
            }
        }
    }

    fn watch_plateau(&mut self, value: f64, steps_in_epoch: usize) {
        let memory = &mut self.memory;
        memory.epochs_since_lowest += 1;
        if value < memory.lowest {
            memory.lowest = value;
            memory.epochs_since_lowest = 0;
        } else if memory.epochs_since_lowest
            >= (PLATEAU_STEPS / steps_in_epoch).clamp(PLATEAU_EPOCHS[0], PLATEAU_EPOCHS[1])
        {
            memory.halvings += 1;
            memory.lowest = value;
            memory.epochs_since_lowest = 0;
        }
    }
}

/// The batches of one iteration, or of a part of it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Batches {
    pub loss: f64,
    pub rows: usize,
    pub steps: usize,
}

impl Stochastic {
    pub fn goes_by_epochs(&self) -> bool {
        !matches!(self.descent.schedule, Schedule::Cosine { .. })
    }

    /// The rows in a batch, and the steps in an iteration.
    pub fn pace(&self, rows: usize) -> Pace {
        let batch_size = self.descent.batch_size.unwrap_or(rows).min(rows);
        let steps = match self.descent.schedule {
            Schedule::Cosine { steps, .. } => steps,
            _ => rows.div_ceil(batch_size),
        };
        Pace { batch_size, steps }
    }

    fn run(
        &mut self,
        problem: &mut Problem,
        weights: &mut [f64],
        size: usize,
        steps: usize,
    ) -> Result<Batches> {
        self.gradient.resize(weights.len(), 0.0);
        let check_every = CHECK_WORK.div_ceil(weights.len() * size.max(LEAST_BATCH_WORK));
        let mut done = Batches {
            steps,
            ..Batches::default()
        };
        for _ in 0..steps {
            let batch = self.descend(problem, weights, size)?;
            done.loss += batch.loss;
            done.rows += batch.rows;
            if let Some(span) = self.descent.span
                && self.steps.is_multiple_of(STRIDE)
            {
                self.update_average(weights, span);
            }
            if self.steps.is_multiple_of(check_every) {
                problem.job.check()?;
            }
        }
        Ok(done)
    }

    /// At most this many steps on a part of the rows, taken in the order that `seed` gives them, from
    /// the first that is not yet `used` up to the last.
    pub fn visit(
        &mut self,
        problem: &mut Problem,
        weights: &mut [f64],
        Pace { batch_size, steps }: Pace,
        seed: Seed,
        used: usize,
    ) -> Result<Batches> {
        self.order = (0..problem.objective.n_rows() as u32).collect();
        self.used = used;
        self.order.shuffle(&mut seed.rng());
        self.run(
            problem,
            weights,
            batch_size,
            steps.min((self.order.len() - used).div_ceil(batch_size)),
        )
    }

    /// Ends an iteration. Its value is the mean over its batches.
    pub fn conclude(&mut self, problem: &Problem, weights: &[f64], done: Batches) -> f64 {
        let rows = problem.objective.n_rows() as f64;
        let value =
            done.loss * rows / (done.rows as f64 * problem.total_weight) + problem.penalty(weights);
        if matches!(self.descent.schedule, Schedule::Adaptive) {
            self.watch_plateau(value, done.steps);
        }
        value
    }
}

/// This many steps, each on a batch of this many rows.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub batch_size: usize,
    pub steps: usize,
}

impl Solver for Stochastic {
    /// An epoch, or a round of a fixed budget.
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>> {
        let Pace { batch_size, steps } = self.pace(problem.objective.n_rows());
        let done = self.run(problem, weights, batch_size, steps)?;
        Ok(Some(self.conclude(problem, weights, done)))
    }

    fn restart(&mut self) {
        self.memory.lowest = f64::MAX;
    }

    fn average(&self) -> Option<&[f64]> {
        (!self.average.is_empty()).then_some(&self.average)
    }

    fn into_memory(self: Box<Self>) -> Option<Memory> {
        Some(self.memory)
    }
}
