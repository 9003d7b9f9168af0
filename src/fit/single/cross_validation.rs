//! Choosing the number of iterations, or the weight decay, by cross-validation.

use super::Procedure;
use crate::error::Result;
use crate::fit::context::{FitContext, Plan};
use crate::fit::crossfit::{Contest, CrossFit, Parts};
use crate::fit::report::Report;
use crate::fit::spec::{NetworkSpec, Start, Task};
use crate::fit::split::Fold;
use crate::optim::solver::{Outcome, Run, StopReason};
use crate::random::Seed;

const PATH_FOLDS: usize = 5;
/// The path ends once this many alphas in a row are clearly worse than the best.
const PATH_PATIENCE: usize = 3;

/// The folds' losses, pooled by their weight of held-out rows.
fn pooled(weights: &[f64], losses: impl Iterator<Item = f64>) -> f64 {
    losses.zip(weights).map(|(loss, weight)| loss * weight).sum::<f64>()
        / weights.iter().sum::<f64>()
}

fn held_out_weights(context: &FitContext, folds: &[Fold]) -> Vec<f64> {
    folds.iter().map(|fold| context.weight(&fold.held_out)).collect()
}

/// From each fold's mean loss.
fn summed(weights: &[f64], losses: impl Iterator<Item = f64>) -> Vec<f64> {
    losses.zip(weights).map(|(loss, weight)| loss * weight).collect()
}

/// Trains on all folds in step, and refits on all rows for as long as their mean curve fell.
pub fn stop_by_folds(
    context: &FitContext,
    spec: &NetworkSpec,
    task: Task,
    folds: &[Fold],
    start: impl Fn(&[u32]) -> Result<Start> + Sync,
    contest: &mut Contest<Vec<f64>>,
) -> Result<(Report, Outcome)> {
    let mut patient = spec.clone();
    patient.stopping.patience = usize::MAX;
    let share = task.share / (folds.len() + 1) as f64;
    let mut runs = context.job.map(folds.len(), |index| {
        let Fold { train, held_out } = &folds[index];
        patient.begin(context, Task { train, held_out, share }, start(train)?)
    })?;
    let fold_weights = held_out_weights(context, folds);
    let mean_loss = |runs: &[Run]| pooled(&fold_weights, runs.iter().map(Run::validation_loss));
    let mut enter = |runs: &[Run]| {
        let losses = summed(&fold_weights, runs.iter().map(Run::validation_loss));
        contest.enter(&losses, |fold| runs[fold].weights().to_vec());
    };
    enter(&runs);
    let (mut curve, mut best_iter, mut lowest) = (Vec::new(), 0, mean_loss(&runs));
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
            (best_iter, lowest) = (curve.len(), loss);
        }
    }

    let mut refit = spec.clone();
    (refit.stopping.max_iter, refit.stopping.tol) = (best_iter, 0.0);
    let mut outcome = refit.train(context, Task { share, ..task }, start(task.train)?)?;
    (outcome.score, outcome.stop_reason) = (lowest, StopReason::CrossValidation);
    let fold_histories = runs.into_iter().map(|run| run.history).collect();
    let report =
        Report { fold_histories, mean_validation_loss: curve, ..Report::new(spec, &outcome) };
    Ok((report, outcome))
}

pub struct Path {
    /// (alpha, cross-validated loss), from the strongest penalty down.
    pub losses: Vec<(f64, f64)>,
    best: usize,
    pub cross_fit: CrossFit,
}

impl Path {
    pub fn best_alpha(&self) -> f64 {
        self.losses[self.best].0
    }
}

/// A strong penalty drives nodes to zero, a saddle that they cannot leave: those get a fresh nudge.
fn revive(weights: &[f64], first: &Start) -> Start {
    let nudged = |(&weight, &fresh): (&f64, &f64)| {
        if weight.abs() < 0.01 { weight + 0.3 * fresh } else { weight }
    };
    Start::at(weights.iter().zip(&first.weights).map(nudged).collect(), first.seed)
}

/// `None` if the rows cannot be split.
pub fn choose_alpha(
    procedure: &Procedure,
    plan: Plan,
    seed: Seed,
    share: f64,
) -> Result<Option<Path>> {
    let (context, mut spec) = (procedure.context, procedure.spec.clone());
    let folds = context.folds(plan, PATH_FOLDS, PATH_FOLDS, seed.child(0));
    if folds.is_empty() {
        return Ok(None);
    }
    // Half a decade apart, from a penalty that leaves almost nothing to one that does almost
    // nothing.
    let reach = if spec.architecture.hidden.is_empty() { 100.0 } else { 0.3 };
    let strongest = (2.0 * (reach * context.weight(plan.train)).log10()).ceil() as i32;
    let weakest = (2.0 * (1e-4 / context.information.per_weight).log10()).floor() as i32;
    let share = share / (folds.len() as f64 * f64::from(strongest - weakest + 1));

    let firsts = context
        .job
        .map(folds.len(), |index| procedure.start(&folds[index].train, seed.child(1)))?;
    let fold_weights = held_out_weights(context, &folds);
    let parts = Parts::of_folds(context, &folds);
    let (mut starts, mut contest) = (firsts.clone(), parts.contest());
    let (mut losses, mut best, mut lowest, mut worse) = (Vec::new(), 0, f64::MAX, 0);
    for half_decades in (weakest..=strongest).rev() {
        spec.alpha = 10f64.powf(f64::from(half_decades) / 2.0);
        let fits = context.job.map(folds.len(), |index| {
            let Fold { train, held_out } = &folds[index];
            let weights = spec
                .train(context, Task { train, held_out: &[], share }, starts[index].clone())?
                .weights;
            Ok((spec.loss(context, &weights, held_out)?, weights))
        })?;
        let loss = pooled(&fold_weights, fits.iter().map(|fit| fit.0));
        starts = fits.iter().zip(&firsts).map(|(fit, first)| revive(&fit.1, first)).collect();
        worse = if loss > 1.05 * lowest { worse + 1 } else { 0 };
        if loss < lowest {
            (best, lowest) = (losses.len(), loss);
        }
        contest.enter(&summed(&fold_weights, fits.iter().map(|fit| fit.0)), |fold| {
            fits[fold].1.clone()
        });
        losses.push((spec.alpha, loss));
        if worse == PATH_PATIENCE {
            break;
        }
    }
    let cross_fit = contest.cross_fit(|weights| vec![spec.member(weights)]);
    Ok(Some(Path { losses, best, cross_fit }))
}

/// Takes `first` along the path to just before its best alpha, as the folds were.
pub fn follow_path(
    context: &FitContext,
    spec: &NetworkSpec,
    path: &Path,
    train: &[u32],
    first: Start,
) -> Result<Start> {
    let (mut spec, mut start) = (spec.clone(), first.clone());
    // A linear model has one minimum, wherever it starts.
    let steps = if spec.architecture.hidden.is_empty() { 0 } else { path.best };
    for &(alpha, _) in &path.losses[..steps] {
        spec.alpha = alpha;
        start = revive(
            &spec.train(context, Task { train, held_out: &[], share: 0.0 }, start)?.weights,
            &first,
        );
    }
    Ok(start)
}
