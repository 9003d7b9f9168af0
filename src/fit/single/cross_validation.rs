//! Choosing the number of iterations, or the weight decay, by cross-validation.

use crate::error::Result;
use crate::fit::context::{FitContext, Plan, RowSource};
use crate::fit::crossfit::{Contest, CrossFit, Parts};
use crate::fit::report::{AlphaTrial, Report};
use crate::fit::spec::{NetworkSpec, RunRows, Start};
use crate::fit::split::Fold;
use crate::fit::tuned::single::{
    CLEARLY_WORSE, DEAD_WEIGHT, PATH_FOLDS, PATH_PATIENCE, REVIVAL, STRONGEST_ALPHA,
    STRONGEST_ALPHA_OF_LINEAR, WEAKEST_ALPHA,
};
use crate::optim::solver::{Outcome, Run, StopReason, Stopping};
use crate::random::Seed;

/// The folds' losses, pooled by their weight of held-out rows.
fn pooled(weights: &[f64], losses: impl Iterator<Item = f64>) -> f64 {
    losses
        .zip(weights)
        .map(|(loss, weight)| loss * weight)
        .sum::<f64>()
        / weights.iter().sum::<f64>()
}

fn held_out_weights<S: RowSource>(context: &FitContext<S>, folds: &[Fold<S::Unit>]) -> Vec<f64> {
    folds
        .iter()
        .map(|fold| context.weight(&fold.held_out))
        .collect()
}

/// From each fold's mean loss.
fn summed(weights: &[f64], losses: impl Iterator<Item = f64>) -> Vec<f64> {
    losses
        .zip(weights)
        .map(|(loss, weight)| loss * weight)
        .collect()
}

/// Trains on all folds in step, and refits on all rows for as long as their mean curve fell.
pub fn stop_by_folds<S: RowSource>(
    context: &FitContext<S>,
    spec: &NetworkSpec,
    rows: RunRows<S::Unit>,
    folds: &[Fold<S::Unit>],
    start: impl Fn(&[S::Unit]) -> Result<Start> + Sync,
    contest: &mut Contest<Vec<f64>, S::Unit>,
) -> Result<(Report, Outcome)> {
    let mut patient = spec.clone();
    patient.stopping.patience = usize::MAX;
    let share = rows.share / (folds.len() + 1) as f64;
    let mut runs = context.job.map(folds.len(), |index| {
        let Fold { train, held_out } = &folds[index];
        patient.begin(
            context,
            RunRows {
                train,
                held_out,
                share,
            },
            start(train)?,
        )
    })?;
    let fold_weights = held_out_weights(context, folds);
    let mean_loss = |runs: &[Run]| pooled(&fold_weights, runs.iter().map(Run::validation_loss));
    let mut enter = |runs: &[Run]| {
        let losses = summed(&fold_weights, runs.iter().map(Run::validation_loss));
        contest.enter(&losses, |fold| runs[fold].weights().to_vec());
    };
    enter(&runs);
    let mut curve = Vec::new();
    let mut best_iter = 0;
    let mut lowest = mean_loss(&runs);
    while curve.len() - best_iter < spec.stopping.patience
        && runs.iter().any(|run| run.stopped.is_none())
    {
        context.job.for_each_with(
            runs.iter_mut(),
            &mut Vec::new(),
            || (),
            |_, _, run| run.step(),
        )?;
        let loss = mean_loss(&runs);
        curve.push(loss);
        enter(&runs);
        if loss < lowest {
            best_iter = curve.len();
            lowest = loss;
        }
    }

    let mut refit = spec.clone();
    refit.stopping = Stopping {
        max_iter: best_iter,
        tol: 0.0,
        ..spec.stopping
    };
    let mut outcome = refit.train(context, RunRows { share, ..rows }, start(rows.train)?)?;
    outcome.score = lowest;
    outcome.stop_reason = StopReason::CrossValidation;
    let fold_histories = runs.into_iter().map(|run| run.history).collect();
    let report = Report {
        fold_histories,
        mean_validation_loss: curve,
        ..Report::new(spec, &outcome)
    };
    Ok((report, outcome))
}

/// Alphas half a decade apart, from one that leaves almost nothing to one that does almost nothing.
/// Each fit along it starts from the one before.
pub struct AlphaPath {
    pub trials: Vec<AlphaTrial>,
    best: usize,
    pub cross_fit: CrossFit,
}

/// A strong penalty drives nodes to zero, a saddle that they cannot leave: those get a fresh nudge.
fn revive(weights: &[f64], first: &Start) -> Start {
    let nudged = |(&weight, &fresh): (&f64, &f64)| {
        if weight.abs() < DEAD_WEIGHT {
            weight + REVIVAL * fresh
        } else {
            weight
        }
    };
    Start::at(
        weights.iter().zip(&first.weights).map(nudged).collect(),
        first.seed,
    )
}

impl AlphaPath {
    /// `None` if the rows cannot be split.
    pub fn search<S: RowSource>(
        context: &FitContext<S>,
        spec: &NetworkSpec,
        plan: Plan<S::Unit>,
        start: impl Fn(&[S::Unit]) -> Result<Start> + Sync,
        seed: Seed,
        share: f64,
    ) -> Result<Option<Self>> {
        let folds = context.folds(plan, PATH_FOLDS, PATH_FOLDS, seed);
        if folds.is_empty() {
            return Ok(None);
        }
        let reach = if spec.architecture.hidden.is_empty() {
            STRONGEST_ALPHA_OF_LINEAR
        } else {
            STRONGEST_ALPHA
        };
        let strongest = (2.0 * (reach * context.weight(plan.train)).log10()).ceil() as i32;
        let weakest =
            (2.0 * (WEAKEST_ALPHA / context.information.per_weight).log10()).floor() as i32;
        let share = share / (folds.len() as f64 * f64::from(strongest - weakest + 1));

        let firsts = context
            .job
            .map(folds.len(), |index| start(&folds[index].train))?;
        let fold_weights = held_out_weights(context, &folds);
        let parts = Parts::of_folds(context, &folds);
        let mut contest = parts.contest();
        let mut starts = firsts.clone();
        let mut path = Self {
            trials: Vec::new(),
            best: 0,
            cross_fit: CrossFit::default(),
        };
        let mut lowest = f64::MAX;
        let mut worse_in_a_row = 0;
        for half_decades in (weakest..=strongest).rev() {
            let spec = NetworkSpec {
                alpha: 10f64.powf(f64::from(half_decades) / 2.0),
                ..spec.clone()
            };
            let fits = context.job.map(folds.len(), |index| {
                let Fold { train, held_out } = &folds[index];
                let weights = spec
                    .train(
                        context,
                        RunRows {
                            share,
                            ..RunRows::all(train)
                        },
                        starts[index].clone(),
                    )?
                    .weights;
                Ok((spec.mean_loss(context, &weights, held_out)?, weights))
            })?;
            let (losses, weights): (Vec<f64>, Vec<Vec<f64>>) = fits.into_iter().unzip();
            let loss = pooled(&fold_weights, losses.iter().copied());
            starts = weights
                .iter()
                .zip(&firsts)
                .map(|(weights, first)| revive(weights, first))
                .collect();
            worse_in_a_row = if loss > CLEARLY_WORSE * lowest {
                worse_in_a_row + 1
            } else {
                0
            };
            if loss < lowest {
                path.best = path.trials.len();
                lowest = loss;
            }
            contest.enter(&summed(&fold_weights, losses.into_iter()), |fold| {
                weights[fold].clone()
            });
            path.trials.push(AlphaTrial {
                alpha: spec.alpha,
                loss,
            });
            if worse_in_a_row == PATH_PATIENCE {
                break;
            }
        }
        path.cross_fit = contest.cross_fit(context, |weights| vec![spec.member(weights)]);
        Ok(Some(path))
    }

    pub fn best_alpha(&self) -> f64 {
        self.trials[self.best].alpha
    }

    /// Takes `first` along the path to just before its best alpha, as the folds were.
    pub fn follow<S: RowSource>(
        &self,
        context: &FitContext<S>,
        spec: &NetworkSpec,
        train: &[S::Unit],
        first: Start,
    ) -> Result<Start> {
        // A linear model has one minimum, wherever it starts.
        let steps = if spec.architecture.hidden.is_empty() {
            0
        } else {
            self.best
        };
        let mut start = first.clone();
        for trial in &self.trials[..steps] {
            let spec = NetworkSpec {
                alpha: trial.alpha,
                ..spec.clone()
            };
            start = revive(
                &spec.train(context, RunRows::all(train), start)?.weights,
                &first,
            );
        }
        Ok(start)
    }
}
