//! A member of a committee at several points along its training, so that other folds can say
//! afterwards where it is to stop.

use serde::{Deserialize, Serialize};

use super::families::Candidate;
use crate::encoding::sample_list;
use crate::error::Result;
use crate::fit::context::FitContext;
use crate::fit::report::Report;
use crate::fit::spec::{NetworkSpec, Task};
use crate::fit::split::Fold;
use crate::model::Member;
use crate::optim::solver::{Outcome, StopReason};
use crate::random::Seed;

/// Where rows depend on each other, evidence overrates them. The checkpoints of a direct solve are
/// then these shares of the way from the mean to its solution.
const SHRINKAGES: [f64; 4] = [0.0, 0.3, 0.65, 1.0];

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub member: Member,
    pub iteration: usize,
    /// The mean on the fold's held-out rows.
    pub loss: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Checkpointed {
    /// At each of the candidate's stops that the run came to, and then where it ended.
    pub checkpoints: Vec<Checkpoint>,
    pub report: Report,
    /// At its own best on its held-out rows, their loss and predictions. These may steer for other
    /// folds, and must never score this one.
    pub best_loss: f64,
    pub best_predictions: Vec<f64>,
}

impl Checkpointed {
    pub fn train(
        context: &FitContext,
        candidate: &Candidate,
        fold: &Fold,
        seed: Seed,
        share: f64,
    ) -> Result<Self> {
        let (spec, train) = (&candidate.spec, sample_list(&fold.train, candidate.most_rows));
        let context = &FitContext { intercepts: &context.intercepts_of(&train), ..*context };
        let scores =
            spec.projected.map(|projected| projected.fit(context, &train, false)).transpose()?;
        let own = scores.as_ref().map_or(*context, |scores| scores.context(context));
        let member = |weights: Vec<f64>| match &scores {
            Some(scores) => scores.unproject(spec.member(weights)),
            None => Ok(spec.member(weights)),
        };
        let task = Task { train: &train, held_out: &fold.held_out, share };
        let mut checkpoints = Vec::new();
        let mut record = |weights: &[f64], iteration: usize, loss: f64| {
            checkpoints.push(Checkpoint { member: member(weights.to_vec())?, iteration, loss });
            Ok(())
        };
        let outcome = match spec.method.is_some() && !fold.held_out.is_empty() {
            true => iterate(&own, candidate, task, seed, &mut record)?,
            false => solve(&own, spec, task, seed, &mut record)?,
        };
        let report = Report::new(spec, &outcome);
        let best_predictions = context.predict(&[member(outcome.weights)?], &fold.held_out)?;
        Ok(Self { checkpoints, report, best_loss: outcome.score, best_predictions })
    }

    /// Past the end of the run, this is its last.
    pub fn at(&self, stop: usize) -> &Checkpoint {
        &self.checkpoints[stop.min(self.checkpoints.len() - 1)]
    }

    /// Whether its own held-out rows ended the run before this iteration.
    pub fn was_cut_before(&self, iteration: usize) -> bool {
        self.report.stop_reason == StopReason::EarlyStopping
            && self.report.history.objective.len() < iteration
    }
}

type Record<'a> = &'a mut dyn FnMut(&[f64], usize, f64) -> Result<()>;

fn iterate(
    context: &FitContext,
    candidate: &Candidate,
    task: Task,
    seed: Seed,
    record: Record,
) -> Result<Outcome> {
    let spec = &candidate.spec;
    let mut run = spec.begin(context, task, spec.random_start(context, seed))?;
    for &stop in &candidate.stops {
        while run.iterations() < stop && run.stopped.is_none() {
            run.step()?;
        }
        record(run.weights(), run.iterations(), run.validation_loss())?;
        if run.stopped.is_some() {
            break;
        }
    }
    run.finish()
}

fn solve(
    context: &FitContext,
    spec: &NetworkSpec,
    task: Task,
    seed: Seed,
    record: Record,
) -> Result<Outcome> {
    let start = spec.random_start(context, seed);
    let outcome = spec.train(context, task, start.clone())?;
    if !context.splitter.is_dependent || task.held_out.is_empty() {
        record(&outcome.weights, outcome.best_iter, outcome.score)?;
        return Ok(outcome);
    }
    for share in SHRINKAGES {
        let ends = start.weights.iter().zip(&outcome.weights);
        let weights: Vec<f64> = ends.map(|(mean, solved)| mean + share * (solved - mean)).collect();
        record(&weights, outcome.best_iter, spec.loss(context, &weights, task.held_out)?)?;
    }
    Ok(outcome)
}
