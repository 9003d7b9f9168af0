//! A member of a committee at several points along its training, so that other folds can say
//! afterwards where it is to stop.

use serde::{Deserialize, Serialize};

use super::families::Candidate;
use super::screening::{Ranking, Screening};
use crate::error::Result;
use crate::fit::context::{FitContext, RowSource};
use crate::fit::report::Report;
use crate::fit::spec::{NetworkSpec, RunRows};
use crate::fit::split::Fold;
use crate::fit::tuned::committee::SHRINKAGES;
use crate::fit::tuned::screened::SHARE_IF_UNCLEAR;
use crate::members::Member;
use crate::optim::solver::{Outcome, StopReason};
use crate::random::Seed;

/// A member as it stood after some iteration.
#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    pub member: Member,
    pub iteration: usize,
    /// The mean on the fold's held-out rows.
    pub loss: f64,
}

/// One run of training, on one fold.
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
    /// On a sample of the fold if the candidate asks for that, and through any screening or
    /// projection.
    pub fn train_in_memory(
        context: &FitContext,
        candidate: &Candidate,
        fold: &Fold,
        seed: Seed,
        share: f64,
    ) -> Result<Self> {
        let train = &context.sample(&fold.train, candidate.most_rows);
        let context = &FitContext {
            intercepts: &RowSource::intercepts_of(context, train),
            ..*context
        };
        let rows = RunRows {
            train,
            held_out: &fold.held_out,
            share,
        };
        if let Some(screening) = candidate.screening {
            let ranking = Ranking::new(context, screening, train)?;
            let Screening::Inputs(most) = screening else {
                return Self::along_path(context, candidate, &ranking, rows, seed);
            };
            let spec = candidate
                .spec
                .reading(ranking.first_inputs(&candidate.spec.features, most))?;
            return Self::train(
                context,
                &Candidate {
                    spec,
                    ..candidate.clone()
                },
                rows,
                seed,
            );
        }
        let Some(projected) = candidate.spec.projected else {
            return Self::train(context, candidate, rows, seed);
        };
        let scores = projected.fit(context, train, false)?;
        let (checkpoints, outcome) = run(&scores.context(context), candidate, rows, seed)?;
        let unprojected = |checkpoint: Checkpoint| {
            Ok(Checkpoint {
                member: scores.unproject(checkpoint.member)?,
                ..checkpoint
            })
        };
        let checkpoints = checkpoints
            .into_iter()
            .map(unprojected)
            .collect::<Result<_>>()?;
        let best = scores.unproject(candidate.spec.member(outcome.weights.clone()))?;
        Ok(Self::new(
            checkpoints,
            &candidate.spec,
            &outcome,
            context.predict(&[best], rows.held_out)?,
        ))
    }

    /// A linear fit to the first columns, for each count among the stops: a relaxed lasso.
    fn along_path(
        context: &FitContext,
        candidate: &Candidate,
        ranking: &Ranking,
        rows: RunRows,
        seed: Seed,
    ) -> Result<Self> {
        let mut fits = Vec::new();
        let mut train_losses = Vec::new();
        for &count in &candidate.stops {
            let features = ranking.first_columns(&candidate.spec.features, count);
            let spec = NetworkSpec::linear(context, features, rows.train.len())?;
            let outcome = spec.train(
                context,
                RunRows::all(rows.train),
                spec.random_start(context, seed),
            )?;
            train_losses.push(spec.mean_loss(context, &outcome.weights, rows.train)?);
            fits.push((spec, outcome));
        }
        let is_clear =
            ranking.beats_chance(context, rows.train.len(), &candidate.stops, &train_losses);
        let share = if is_clear { 1.0 } else { SHARE_IF_UNCLEAR };
        let mut checkpoints = Vec::new();
        for (spec, outcome) in &fits {
            let weights = shrunk(
                &spec.random_start(context, seed).weights,
                &outcome.weights,
                share,
            );
            checkpoints.push(Checkpoint {
                loss: spec.mean_loss(context, &weights, rows.held_out)?,
                iteration: outcome.best_iter,
                member: spec.member(weights),
            });
        }
        context.job.advance(rows.share);
        let best = (0..checkpoints.len())
            .min_by(|&a, &b| checkpoints[a].loss.total_cmp(&checkpoints[b].loss))
            .expect("a path has a first stop");
        let Checkpoint { member, loss, .. } = &checkpoints[best];
        let (spec, outcome) = &fits[best];
        Ok(Self {
            report: Report::new(spec, outcome),
            best_loss: *loss,
            best_predictions: context.predict(std::slice::from_ref(member), rows.held_out)?,
            checkpoints,
        })
    }

    /// On all of these rows, as they are.
    pub fn train<S: RowSource>(
        context: &FitContext<S>,
        candidate: &Candidate,
        rows: RunRows<S::Unit>,
        seed: Seed,
    ) -> Result<Self> {
        let (checkpoints, outcome) = run(context, candidate, rows, seed)?;
        let best = candidate.spec.member(outcome.weights.clone());
        Ok(Self::new(
            checkpoints,
            &candidate.spec,
            &outcome,
            context.predict(&[best], rows.held_out)?,
        ))
    }

    fn new(
        checkpoints: Vec<Checkpoint>,
        spec: &NetworkSpec,
        outcome: &Outcome,
        best_predictions: Vec<f64>,
    ) -> Self {
        Self {
            checkpoints,
            report: Report::new(spec, outcome),
            best_loss: outcome.score,
            best_predictions,
        }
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

/// This share of the way from the weights that predict the mean to those that were solved for.
fn shrunk(mean: &[f64], solved: &[f64], share: f64) -> Vec<f64> {
    mean.iter()
        .zip(solved)
        .map(|(mean, solved)| mean + share * (solved - mean))
        .collect()
}

/// The checkpoints along a run, and where it ended.
fn run<S: RowSource>(
    context: &FitContext<S>,
    candidate: &Candidate,
    rows: RunRows<S::Unit>,
    seed: Seed,
) -> Result<(Vec<Checkpoint>, Outcome)> {
    let spec = &candidate.spec;
    let start = spec.random_start(context, seed);
    let checkpoint = |weights: &[f64], iteration, loss| Checkpoint {
        member: spec.member(weights.to_vec()),
        iteration,
        loss,
    };
    let mut checkpoints = Vec::new();
    if spec.method.is_some() && !rows.held_out.is_empty() {
        let mut run = spec.begin(context, rows, start)?;
        for &stop in &candidate.stops {
            while run.iterations() < stop && run.stopped.is_none() {
                run.step()?;
            }
            checkpoints.push(checkpoint(
                run.weights(),
                run.iterations(),
                run.validation_loss(),
            ));
            if run.stopped.is_some() {
                break;
            }
        }
        return Ok((checkpoints, run.finish()?));
    }

    let outcome = spec.train(context, rows, start.clone())?;
    if !context.splitter.is_dependent || rows.held_out.is_empty() {
        return Ok((
            vec![checkpoint(
                &outcome.weights,
                outcome.best_iter,
                outcome.score,
            )],
            outcome,
        ));
    }
    for share in SHRINKAGES {
        let weights = shrunk(&start.weights, &outcome.weights, share);
        checkpoints.push(checkpoint(
            &weights,
            outcome.best_iter,
            spec.mean_loss(context, &weights, rows.held_out)?,
        ));
    }
    Ok((checkpoints, outcome))
}
