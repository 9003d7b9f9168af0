//! The choice among shapes, and honest measures for a procedure that cannot give its own.

use super::choices::Choices;
use super::procedure::{NetworkSteps, Procedure};
use crate::error::{Result, ensure};
use crate::fit::context::{FitContext, Plan};
use crate::fit::crossfit::{self, Parts};
use crate::fit::report::Trained;
use crate::fit::settings::{Alpha, Call, EarlyStopping};
use crate::fit::spec::{NetworkShape, Start};
use crate::fit::tuned::single::{
    CANDIDATE_FOLDS, MEASURING_ROWS, MEASURING_ROWS_PER_WEIGHT, ROWS_FOR_HALVES, SCORED_ROWS,
    SCORED_ROWS_OF_LINEAR,
};
use crate::fit::tuned::splits::LEAST_ROWS;
use crate::members::Member;
use crate::optim::solver::Method;
use crate::random::Seed;

/// The best of these shapes. `resumed` is where an earlier call left off.
pub fn fit<S: NetworkSteps>(
    context: &FitContext<S>,
    choices: &Choices,
    shapes: Vec<NetworkShape>,
    resumed: Option<&Start>,
    plan: Plan<S::Unit>,
    seed: Seed,
) -> Result<Trained<S::Unit>> {
    let specs: Vec<_> = shapes
        .into_iter()
        .map(|shape| choices.spec(context, shape))
        .collect::<Result<_>>()?;
    if specs.iter().all(|spec| spec.method.is_none()) {
        choices
            .network
            .reject_stopping("on a linear model that is solved directly")?;
    }
    let procedure = |spec| Procedure {
        context,
        choices,
        spec,
        resumed,
    };
    match &Vec::from_iter(specs.iter().map(procedure))[..] {
        [only] => fit_and_score(only, plan, seed),
        candidates => fit_best(candidates, plan, seed),
    }
}

/// Whether its own contest gives measures that will do, so that it needs no nested folds.
fn scores_itself<S: NetworkSteps>(procedure: &Procedure<S>, plan: Plan<S::Unit>) -> bool {
    let Procedure {
        context,
        choices,
        spec,
        ..
    } = *procedure;
    let network = choices.network;
    let steered = [
        procedure.early_stopping() != EarlyStopping::Off,
        network.alpha == Alpha::Cv,
        network.boosts(),
    ];
    if network.prunes() || steered.iter().filter(|&&is_steered| is_steered).count() != 1 {
        return false;
    }
    let rows = context.count(plan.train);
    if procedure.holds_out() {
        let is_ample = rows >= ROWS_FOR_HALVES && !context.is_scarce(plan.train);
        let is_kept = choices.settings.call() == Call::WarmStart && rows >= LEAST_ROWS;
        return (is_ample || is_kept) && plan.folds.is_empty();
    }
    // A projection has seen the rows of any folds inside the procedure.
    spec.projected.is_none() && rows >= LEAST_ROWS && plan.folds.len() != 1
}

/// The members of a fit to one fold's training rows.
fn fit_within<S: NetworkSteps>(
    procedure: &Procedure<S>,
    train: &[S::Unit],
    seed: Seed,
    share: f64,
) -> Result<Vec<Member>> {
    let Procedure { context, spec, .. } = *procedure;
    let context = &FitContext {
        intercepts: &S::intercepts_of(context, train),
        ..*context
    };
    let most = match spec.method {
        Some(Method::Descent(_)) => usize::MAX,
        _ => MEASURING_ROWS.max(MEASURING_ROWS_PER_WEIGHT * spec.architecture.n_weights()),
    };
    let train = context.sample(train, most);
    Ok(S::fit_network(
        &Procedure {
            context,
            ..*procedure
        },
        Plan::on(&train),
        seed,
        share,
    )?
    .members)
}

/// Where the procedure cannot score itself, it is run again inside some folds.
fn fit_and_score<S: NetworkSteps>(
    procedure: &Procedure<S>,
    plan: Plan<S::Unit>,
    seed: Seed,
) -> Result<Trained<S::Unit>> {
    let Procedure {
        context,
        choices,
        resumed,
        ..
    } = *procedure;
    let is_wanted = choices.settings.is_scored(resumed.is_none()) && plan.validation.is_empty();
    if !is_wanted || scores_itself(procedure, plan) {
        return S::fit_network(procedure, plan, seed, 1.0);
    }
    let rows = if choices.network.is_linear() {
        SCORED_ROWS_OF_LINEAR
    } else {
        SCORED_ROWS
    };
    let folds = crossfit::nested_folds(context, plan, rows, seed.child(0));
    let share = 1.0 / (folds.len() + 1) as f64;
    let within = |index: usize, train: &[S::Unit]| {
        fit_within(procedure, train, seed.child(1 + index), share)
    };
    let score = || crossfit::nested(context, &folds, within);
    let (trained, cross_fit) = context
        .job
        .join(|| S::fit_network(procedure, plan, seed, share), score)?;
    Ok(Trained {
        cross_fit,
        ..trained
    })
}

/// Runs each candidate's whole procedure inside every fold, and refits the one with the least loss.
fn fit_best<S: NetworkSteps>(
    candidates: &[Procedure<S>],
    plan: Plan<S::Unit>,
    seed: Seed,
) -> Result<Trained<S::Unit>> {
    let context = candidates[0].context;
    let folds = context.folds(plan, CANDIDATE_FOLDS, CANDIDATE_FOLDS, seed.child(0));
    ensure!(
        !folds.is_empty(),
        Data,
        "there are too few rows or groups to choose among candidates by cross-validation; set \
         hidden"
    );
    let share = 1.0 / (candidates.len() * folds.len() + 1) as f64;
    let fitted = context.job.map(candidates.len() * folds.len(), |index| {
        let fold = index % folds.len();
        fit_within(
            &candidates[index / folds.len()],
            &folds[fold].train,
            seed.child(1 + fold),
            share,
        )
    })?;
    let parts = Parts::of(context, &folds, seed.child(0));
    let total_weight: f64 = parts.0.iter().map(|part| context.weight(&part.rows)).sum();
    let mut contest = parts.contest();
    let mut losses = Vec::new();
    for by_fold in fitted.chunks(folds.len()) {
        let by_part = context.job.map(parts.0.len(), |index| {
            let part = &parts.0[index];
            Ok(context.mean_loss(&by_fold[part.fold][0], &part.rows)? * context.weight(&part.rows))
        })?;
        losses.push(by_part.iter().sum::<f64>() / total_weight);
        contest.enter(&by_part, |fold| by_fold[fold].clone());
    }
    let best = (0..losses.len()).fold(0, |best, index| {
        if losses[index] < losses[best] {
            index
        } else {
            best
        }
    });

    let mut trained = S::fit_network(&candidates[best], plan, seed, share)?;
    trained.cross_fit = contest.cross_fit(context, |members| members);
    trained.report.candidate_losses = losses;
    Ok(trained)
}
