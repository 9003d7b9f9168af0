//! The one loop around every solver: history, stopping, evidence, progress and interruption.

use serde::{Deserialize, Serialize};

use super::{Evidence, Memory, Posterior, Solver};
use crate::error::{Error, Result};
use crate::optim::objective::{Objective, Prior, Problem};

/// Iterations over which the objective must hold still to count as converged.
const WINDOW: usize = 8;
/// A loss this many times the starting one has diverged.
const BLOW_UP: f64 = 100.0;
/// The priors have settled when they move by less than this many times `tol`.
const PRIOR_TOL_FACTOR: f64 = 10.0;
/// For convergence, the objective counts as at least this share of its first value.
const EXACT_FIT: f64 = 1e-12;
/// With no validated weights to fall back on, a last loss this many times the first has diverged.
const FINAL_BLOW_UP: f64 = 10.0;

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Converged,
    MaxIter,
    NoProgress,
    EarlyStopping,
    CrossValidation,
    Solved,
}

/// When a run is to end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Stopping {
    pub max_iter: usize,
    /// Converged when the objective varies by less than this fraction over the window.
    pub tol: f64,
    /// Iterations to wait for a better validation loss.
    pub patience: usize,
}

/// An entry for each iteration, as means over the rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub objective: Vec<f64>,
    pub train_loss: Vec<f64>,
    pub validation_loss: Vec<f64>,
}

/// What a finished run gives.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub weights: Vec<f64>,
    pub history: History,
    pub stop_reason: StopReason,
    /// The iteration that gave `weights`; zero is the start.
    pub best_iter: usize,
    /// The validation loss of `weights` if there is one, and otherwise their objective.
    pub score: f64,
    pub prior: Prior,
    pub posterior: Option<Posterior>,
    pub memory: Option<Memory>,
}

/// The weights that validation prefers so far.
struct Best {
    loss: f64,
    iteration: usize,
    weights: Vec<f64>,
    posterior: Option<Posterior>,
}

/// The held-out rows that score each iteration.
struct Validation<'a> {
    objective: Box<dyn Objective + 'a>,
    total_weight: f64,
}

/// A minimisation in progress.
pub struct Run<'a> {
    problem: Problem<'a>,
    solver: Box<dyn Solver + 'a>,
    weights: Vec<f64>,
    stopping: Stopping,
    evidence: Option<Evidence>,
    validation: Option<Validation<'a>>,
    best: Option<Best>,
    slack: f64,
    lowest: f64,
    first_value: f64,
    /// The fraction of the job that this run stands for and has not yet reported.
    share: f64,
    pub history: History,
    pub stopped: Option<StopReason>,
}

impl<'a> Run<'a> {
    pub fn new(
        mut problem: Problem<'a>,
        solver: Box<dyn Solver + 'a>,
        mut weights: Vec<f64>,
        stopping: Stopping,
        evidence: Option<Evidence>,
        share: f64,
    ) -> Result<Self> {
        problem.prior.apply_mask(&mut weights);
        let first_value = problem.value(&weights)?;
        let stopped = (stopping.max_iter == 0).then_some(StopReason::MaxIter);

        Ok(Self {
            problem,
            solver,
            weights,
            stopping,
            evidence,
            validation: None,
            best: None,
            slack: 0.0,
            lowest: f64::INFINITY,
            first_value,
            share,
            history: History::default(),
            stopped,
        })
    }

    /// Scores every iteration on these rows, and stops when patience ends. The last weights whose
    /// loss is under the lowest so far times 1 + `slack` are kept.
    pub fn validate_on(&mut self, objective: Box<dyn Objective + 'a>, slack: f64) -> Result<()> {
        self.slack = slack;
        let total_weight = objective.total_weight();
        self.validation = Some(Validation {
            objective,
            total_weight,
        });
        self.validate().map(drop)
    }

    pub fn weights(&self) -> &[f64] {
        self.solver.average().unwrap_or(&self.weights)
    }

    /// Of the current weights, or of the start before any step.
    pub fn validation_loss(&self) -> f64 {
        let start = self.best.as_ref().map_or(f64::NAN, |best| best.loss);
        self.history
            .validation_loss
            .last()
            .copied()
            .unwrap_or(start)
    }

    pub fn iterations(&self) -> usize {
        self.history.objective.len()
    }

    /// One iteration, unless the run has stopped.
    pub fn step(&mut self) -> Result<()> {
        if self.stopped.is_some() {
            return Ok(());
        }
        self.problem.job.check()?;
        let stepped = self.solver.step(&mut self.problem, &mut self.weights)?;
        let value = stepped.map_or_else(|| self.problem.value(&self.weights), Ok)?;
        self.history.objective.push(value);
        self.history
            .train_loss
            .push(value - self.problem.penalty(&self.weights));
        self.ensure_below(BLOW_UP, value)?;

        let iteration = self.iterations();
        let mut settled = true;
        if let Some(evidence) = &mut self.evidence {
            settled = false;
            let due = iteration >= evidence.first && iteration.is_multiple_of(evidence.every);
            if due || stepped.is_none() {
                settled = evidence.update(&mut self.problem, &self.weights)?
                    <= PRIOR_TOL_FACTOR * self.stopping.tol;
                self.solver.restart();
            }
            // With several updates in the window, the objective shows whether the priors still
            // move.
            settled |=
                evidence.every < WINDOW / 2 && iteration > evidence.first && stepped.is_some();
        }
        if let Some(loss) = self.validate()? {
            self.history.validation_loss.push(loss);
        }

        let waited = self.best.as_ref().map(|best| iteration - best.iteration);
        self.stopped = if settled && stepped.is_none() {
            Some(if self.stopping.tol > 0.0 {
                StopReason::Converged
            } else {
                StopReason::NoProgress
            })
        } else if settled && self.holds_still() {
            Some(StopReason::Converged)
        } else if waited.is_some_and(|waited| waited >= self.stopping.patience) {
            Some(StopReason::EarlyStopping)
        } else {
            (iteration >= self.stopping.max_iter).then_some(StopReason::MaxIter)
        };
        let done = self.share / (self.stopping.max_iter + 1 - iteration) as f64;
        self.problem.job.advance(done);
        self.share -= done;
        Ok(())
    }

    fn ensure_below(&self, growth: f64, value: f64) -> Result<()> {
        // On standardised data, one is about the loss of predicting the mean.
        if value <= growth * self.first_value.max(1.0) {
            return Ok(());
        }
        Err(Error::Diverged {
            iteration: self.iterations(),
            from: self.first_value,
            to: value,
        })
    }

    fn holds_still(&self) -> bool {
        let Some(window) = self.history.objective.last_chunk::<WINDOW>() else {
            return false;
        };
        let low = window.iter().copied().fold(f64::MAX, f64::min);
        let high = window.iter().copied().fold(0.0, f64::max);
        // The floor lets a perfect fit converge.
        high - low < self.stopping.tol * low.max(EXACT_FIT * self.first_value)
    }

    fn validate(&mut self) -> Result<Option<f64>> {
        let iteration = self.iterations();
        let Some(Validation {
            objective,
            total_weight,
        }) = &mut self.validation
        else {
            return Ok(None);
        };
        let weights = self.solver.average().unwrap_or(&self.weights);
        let loss = objective.evaluate(weights, None)? / *total_weight;
        if self.best.is_none() || loss < self.lowest * (1.0 + self.slack) {
            self.lowest = self.lowest.min(loss);
            let posterior = self
                .evidence
                .as_ref()
                .and_then(|evidence| evidence.posterior.clone());
            self.best = Some(Best {
                loss,
                iteration,
                weights: weights.to_vec(),
                posterior,
            });
        }
        Ok(Some(loss))
    }

    /// Runs to the end.
    pub fn finish(mut self) -> Result<Outcome> {
        let stop_reason = loop {
            match self.stopped {
                Some(reason) => break reason,
                None => self.step()?,
            }
        };
        // A stochastic solver's values lag behind its weights, so the last are checked afresh.
        let last = self.weights().to_vec();
        let value = self.problem.value(&last)?;
        self.ensure_below(
            if self.best.is_some() {
                BLOW_UP
            } else {
                FINAL_BLOW_UP
            },
            value,
        )?;
        self.problem.job.advance(self.share);

        let iteration = self.iterations();
        let mut best = self.best.unwrap_or(Best {
            loss: value,
            iteration,
            weights: last,
            posterior: None,
        });
        if let (None, Some(evidence)) = (&best.posterior, &mut self.evidence) {
            evidence.update(&mut self.problem, &best.weights)?;
            best.posterior = evidence.posterior.take();
        }
        self.problem.prior.settle(&mut best.weights);
        Ok(Outcome {
            weights: best.weights,
            history: self.history,
            stop_reason,
            best_iter: best.iteration,
            score: best.loss,
            prior: self.problem.prior,
            posterior: best.posterior,
            memory: self.solver.into_memory(),
        })
    }
}
