//! Choosing the structures of a committee's networks, by short trial fits on the folds.
//!
//! A single network is ranked by the same cost. See `single.rs`.

use super::baseline::Trial;
use super::blocks::Split;
use super::divergence::DivergenceCheck;
use super::ensemble::Member;
use super::plan::Plan;
use super::structure::{Shape, Structure};
use super::tuned::selection::{
    FINALISTS, INTEGRATING, NEAR_BEST, NEAR_BEST_SAMPLES, SIZE_PENALTY, STATES_GAIN, TRIAL,
    TRIAL_NODES,
};
use crate::dynamic::statistics::mean;
use crate::error::Result;
use crate::fit::Effort;
use crate::random::Seed;

/// Added to a loss so that an exact fit has a logarithm.
const LEAST_LOSS: f64 = 1e-10;
/// The share of the progress bar that the trials take.
const TRIALS_PROGRESS: f64 = 0.3;

/// The mean logarithm of a candidate's held-out losses, plus a penalty for each smaller candidate.
pub fn cost(losses: &[f64], smaller: usize, size_penalty: f64) -> f64 {
    let log_losses = losses.iter().map(|loss| (loss + LEAST_LOSS).ln());
    mean(log_losses).min(f64::MAX) + size_penalty * smaller as f64
}

/// The held-out loss of a small network that goes on from `start`, raised if it diverges or drifts.
fn trial_loss(
    check: &DivergenceCheck,
    candidate: &Structure,
    start: &Member,
    split: &Split,
    seed: Seed,
    progress: f64,
) -> Result<f64> {
    let plan = check.plan;
    let small = plan.resized(candidate, TRIAL_NODES)?;
    let member = plan.network(
        &small,
        start,
        plan.trainer(&small, TRIAL, seed),
        split,
        progress,
    )?;
    let loss = plan.held_out_loss(&member, split)?;
    let runs = check.free_runs(&member)?;
    // A slow drift shows only in the long runs.
    let drift = if small.is_differenced() {
        check.stability.error_of(&runs)
    } else {
        0.0
    };
    Ok(loss.max(check.loss_floor(&member, &runs)).max(drift))
}

/// Keeps only the models of differences, if the best of them shows that the plant integrates.
fn prefer_differences(check: &DivergenceCheck, ranked: &mut Vec<usize>, costs: &[f64]) {
    let gain = |candidate: usize| check.linear_error().sqrt() - (0.5 * costs[candidate]).exp();
    let is_differenced = |&candidate: &usize| check.plan.candidates[candidate].is_differenced();
    let best_differenced = ranked.iter().copied().find(is_differenced);
    if best_differenced.is_some_and(|own| gain(own) > INTEGRATING * gain(ranked[0]).abs()) {
        ranked.retain(is_differenced);
    }
}

/// Keeps only the models with lags, unless one with states is clearly better.
fn prefer_lags(plan: &Plan, ranked: &mut Vec<usize>, costs: &[f64]) {
    let has_lags = |&candidate: &usize| matches!(plan.candidates[candidate].shape, Shape::Lags(_));
    let best_with_lags = ranked.iter().copied().find(has_lags);
    if best_with_lags.is_some_and(|own| costs[own] - costs[ranked[0]] <= STATES_GAIN.ln()) {
        ranked.retain(has_lags);
    }
}

/// The best of these positions among the plan's candidates, best first.
pub fn for_committee(
    check: &DivergenceCheck,
    candidates: Vec<usize>,
    folds: &[Split],
    starts: &[Trial],
) -> Result<Vec<usize>> {
    let plan = check.plan;
    let mut ranked = candidates;
    if ranked.len() <= 1 {
        return Ok(ranked);
    }
    let mut losses = vec![Vec::new(); plan.candidates.len()];
    let mut costs = vec![0.0; plan.candidates.len()];
    let rounds = if plan.effort() == Effort::Fast || plan.is_long() {
        1
    } else {
        2
    };
    for round in 0..rounds {
        let own_folds = || (0..folds.len()).rev().skip(round).step_by(2);
        // The largest go first, so that no thread is left with a long one at the end.
        ranked.sort_by_key(|&candidate| {
            std::cmp::Reverse(plan.candidates[candidate].system.n_weights())
        });
        let tasks = Vec::from_iter(
            ranked
                .iter()
                .flat_map(|&each| own_folds().map(move |fold| (each, fold))),
        );
        let progress = TRIALS_PROGRESS / (rounds * tasks.len()) as f64;
        let found = plan.job.map(tasks.len(), |task| {
            let (candidate, fold) = tasks[task];
            let start = &starts[candidate].by_fold[fold];
            let seed = plan.seed().child(fold);
            trial_loss(
                check,
                &plan.candidates[candidate],
                start,
                &folds[fold],
                seed,
                progress,
            )
        })?;
        for (&(candidate, _), loss) in tasks.iter().zip(found) {
            losses[candidate].push(loss);
        }
        for (smaller, &candidate) in ranked.iter().rev().enumerate() {
            costs[candidate] = cost(&losses[candidate], smaller, SIZE_PENALTY);
        }
        ranked.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        prefer_differences(check, &mut ranked, &costs);
        if round + 1 == rounds {
            prefer_lags(plan, &mut ranked, &costs);
        }
        ranked.truncate(FINALISTS);
    }
    let reach = NEAR_BEST.ln() * (NEAR_BEST_SAMPLES / plan.samples() as f64).sqrt().min(1.0);
    let best = costs[ranked[0]];
    ranked.retain(|&candidate| costs[candidate] <= best + reach);
    Ok(ranked)
}
