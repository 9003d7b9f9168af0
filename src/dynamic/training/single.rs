//! One network: choosing its structure, and fitting it.

use super::blocks::Split;
use super::budget::Budget;
use super::ensemble::{Ensemble, Fold, Member, Trained};
use super::plan::Plan;
use super::selection::cost;
use super::stages::Trainer;
use super::structure::{Shape, Structure};
use super::tuned::single::{
    FINAL_BLOCKS, FIRST_STATE_COUNTS, FULL, FURTHER_STATE_COUNTS, LINEAR, ONE_BLOCK,
    RESUMED_ITERATIONS, SIZE_PENALTY, TRIAL, TRIAL_BLOCKS, TRIAL_NODES,
};
use crate::error::Result;

/// The share of the final fit's progress that comes before the held-out rows are added.
const FIRST_FIT_PROGRESS: f64 = 0.7;
/// The rest of the final fit's progress.
const RESUMED_PROGRESS: f64 = 0.3;
/// The share of the progress bar that is left after a structure is chosen.
const FINAL_FIT_PROGRESS: f64 = 0.7;
/// The user's own split, or else one of `count` blocks held out.
fn split(plan: &Plan, block: usize, count: usize) -> Split {
    if plan.given.held_out.is_empty() {
        plan.split(block, count)
    } else {
        plan.given.clone()
    }
}

/// A trained network, and the linear model that it started from if it has one.
struct Network {
    member: Member,
    linear: Option<Member>,
}

fn train(
    plan: &Plan,
    structure: &Structure,
    trainer: Trainer,
    split: &Split,
    progress: f64,
) -> Result<Network> {
    let Some(linear) = structure.linear(plan.settings(), plan.scales)? else {
        let start = plan.direct(structure, split)?;
        return Ok(Network {
            member: plan.train(structure, start, trainer, split, progress)?,
            linear: None,
        });
    };
    let linear = plan.refined_linear(&linear, LINEAR, split)?;
    let member = plan.network(structure, &linear, trainer, split, progress)?;
    Ok(Network {
        member,
        linear: Some(linear),
    })
}

/// Chooses a structure by short fits of small networks, scored on held-out blocks.
fn choose<'p>(plan: &'p Plan, progress: f64) -> Result<&'p Structure> {
    let candidates = &plan.candidates;
    let all = Vec::from_iter(0..TRIAL_BLOCKS);
    let last = TRIAL_BLOCKS - 1;
    let blocks: &[usize] = if plan.samples() < ONE_BLOCK {
        &all
    } else {
        &[last]
    };
    if candidates.len() == 1 || split(plan, last, TRIAL_BLOCKS).held_out.is_empty() {
        return Ok(plan.simplest_candidate());
    }
    let progress = progress / (candidates.len() * blocks.len()) as f64;
    let trial_loss = |candidate: &Structure, block: usize| {
        let small = plan.resized(candidate, TRIAL_NODES)?;
        let split = split(plan, block, TRIAL_BLOCKS);
        let trainer = plan.trainer(&small, TRIAL, plan.seed().child(block));
        let member = train(plan, &small, trainer, &split, progress)?.member;
        plan.held_out_loss(&member, &split)
    };
    // Numbers of states are nested, so more are tried only while the largest so far is best.
    let is_nested = matches!(plan.simplest_candidate().shape, Shape::States { .. });
    let mut costs: Vec<f64> = Vec::new();
    let mut best = 0;
    while costs.len() < candidates.len() && (costs.is_empty() || best + 1 == costs.len()) {
        let size = match (is_nested, costs.len()) {
            (false, _) => candidates.len(),
            (true, 0) => FIRST_STATE_COUNTS,
            (true, _) => FURTHER_STATE_COUNTS,
        };
        // The largest go first, so that no thread is left with a long one at the end.
        let round = candidates[costs.len()..].iter().take(size).rev();
        let tasks =
            Vec::from_iter(round.flat_map(|each| blocks.iter().map(move |&block| (each, block))));
        let losses = plan.job.map(tasks.len(), |task| {
            let (candidate, block) = tasks[task];
            trial_loss(candidate, block)
        })?;
        for own in losses.rchunks(blocks.len()) {
            costs.push(cost(own, costs.len(), SIZE_PENALTY));
        }
        best = (0..costs.len())
            .min_by(|&a, &b| costs[a].total_cmp(&costs[b]))
            .unwrap_or(0);
    }
    Ok(&candidates[best])
}

/// Trains with the last block held out, and then goes on with all the samples. A hybrid model may
/// go on from an `earlier` fit with a longer step of integration.
pub fn fit(plan: &Plan, earlier: Option<Trained>) -> Result<Trained> {
    let progress = if plan.candidates.len() > 1 {
        FINAL_FIT_PROGRESS
    } else {
        1.0
    };
    let structure = choose(plan, 1.0 - progress)?;
    let trainer = plan.trainer(structure, FULL, plan.seed());
    let split = split(plan, FINAL_BLOCKS - 1, FINAL_BLOCKS);
    let Network { mut member, linear } = match &earlier {
        Some(earlier) => Network {
            member: earlier.finished.main_member().clone(),
            linear: None,
        },
        None => train(
            plan,
            structure,
            trainer,
            &split,
            FIRST_FIT_PROGRESS * progress,
        )?,
    };
    let stand_in = match (earlier, linear) {
        (Some(mut earlier), _) => earlier.folds.remove(0).ensemble,
        // The network has the whole share. The linear model is there only to be compared with.
        (None, Some(linear)) => {
            let shares = vec![1.0; plan.record.layout.outputs];
            Ensemble::linear(vec![linear], vec![1.0]).with(std::slice::from_ref(&member), shares)
        }
        (None, None) => Ensemble::alone(member.clone()),
    };
    let has_more_rows = plan.given.held_out.is_empty() && !split.held_out.is_empty();
    if has_more_rows || trainer.equation.is_some() {
        let horizon = if trainer.equation.is_some() {
            plan.top_horizon()
        } else {
            member.fit.horizon
        };
        let budget = Budget {
            iterations: if trainer.stops_early() {
                RESUMED_ITERATIONS
            } else {
                1.0
            },
            ..FULL
        };
        member = plan.resume(
            &member,
            Trainer { budget, ..trainer },
            horizon,
            RESUMED_PROGRESS * progress,
        )?;
    }
    Ok(Trained {
        finished: Ensemble::alone(member),
        folds: vec![Fold {
            split,
            ensemble: stand_in,
        }],
    })
}
