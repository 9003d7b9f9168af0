//! One network: choosing its structure, and fitting it.

use super::blocks::Split;
use super::budget::Budget;
use super::ensemble::{Ensemble, Fold, Member, Trained};
use super::plan::Plan;
use super::selection::cost;
use super::stages::Trainer;
use super::structure::{Shape, Structure};
use crate::error::Result;

/// Candidates are ranked by networks with this share of the nodes, on this budget.
const TRIAL_NODES: f64 = 0.4;
const TRIAL: Budget = Budget { iterations: 0.25, work: 1e8, stops_short: false };
/// From this many samples on, one block is enough to rank them.
const ONE_BLOCK: usize = 5_000;
/// Each step up in size must lower the loss by this share.
const SIZE_PENALTY: f64 = 0.02;
/// For the linear model that a network starts from.
const LINEAR: Budget = Budget { iterations: 0.2, work: 1e9, stops_short: false };
const FULL: Budget = Budget { iterations: 1.0, work: f64::MAX, stops_short: false };
/// The last of this many blocks is held out to validate the network.
const FINAL_BLOCKS: usize = 5;
/// The share of the final fit's progress that comes before the held-out rows are added.
const FIRST_FIT_PROGRESS: f64 = 0.7;
/// Candidates are ranked on this many held-out blocks.
const TRIAL_BLOCKS: usize = 3;

/// The user's own split, or else one of `count` blocks held out.
fn split(plan: &Plan, block: usize, count: usize) -> Split {
    if plan.given.held_out.is_empty() { plan.split(block, count) } else { plan.given.clone() }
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
    share: f64,
) -> Result<Network> {
    let Some(linear) = structure.linear(plan.settings(), plan.scales)? else {
        let start = plan.direct(structure, split)?;
        return Ok(Network {
            member: plan.train(structure, start, trainer, split, share)?,
            linear: None,
        });
    };
    let linear = plan.refined_linear(&linear, LINEAR, split)?;
    let member = plan.network(structure, &linear, trainer, split, share)?;
    Ok(Network { member, linear: Some(linear) })
}

/// By short fits of small networks, on held-out blocks.
fn choose<'p>(plan: &'p Plan, share: f64) -> Result<&'p Structure> {
    let candidates = &plan.candidates;
    let all = Vec::from_iter(0..TRIAL_BLOCKS);
    let last = TRIAL_BLOCKS - 1;
    let blocks: &[usize] = if plan.samples() < ONE_BLOCK { &all } else { &[last] };
    if candidates.len() == 1 || split(plan, last, TRIAL_BLOCKS).held_out.is_empty() {
        return Ok(plan.simplest_candidate());
    }
    let share = share / (candidates.len() * blocks.len()) as f64;
    let trial_loss = |candidate: &Structure, block: usize| {
        let small = plan.resized(candidate, TRIAL_NODES)?;
        let split = split(plan, block, TRIAL_BLOCKS);
        let trainer = plan.trainer(&small, TRIAL, plan.seed().child(block));
        let member = train(plan, &small, trainer, &split, share)?.member;
        plan.held_out_loss(&member, &split)
    };
    // Numbers of states are nested, so more are tried only while the largest so far is best.
    let is_nested = matches!(plan.simplest_candidate().shape, Shape::States { .. });
    let mut costs: Vec<f64> = Vec::new();
    let mut best = 0;
    while costs.len() < candidates.len() && (costs.is_empty() || best + 1 == costs.len()) {
        let size = match (is_nested, costs.len()) {
            (false, _) => candidates.len(),
            (true, 0) => 3,
            (true, _) => 2,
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
        best = (0..costs.len()).min_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
    }
    Ok(&candidates[best])
}

/// It holds out the last fifth, and then goes on with all the samples. A hybrid model may go on
/// from an `earlier` fit with a longer step of integration.
pub fn fit(plan: &Plan, earlier: Option<Trained>) -> Result<Trained> {
    let share = if plan.candidates.len() > 1 { 0.7 } else { 1.0 };
    let structure = choose(plan, 1.0 - share)?;
    let trainer = plan.trainer(structure, FULL, plan.seed());
    let split = split(plan, FINAL_BLOCKS - 1, FINAL_BLOCKS);
    let Network { mut member, linear } = match &earlier {
        Some(earlier) => Network { member: earlier.finished.main_member().clone(), linear: None },
        None => train(plan, structure, trainer, &split, FIRST_FIT_PROGRESS * share)?,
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
        let horizon =
            if trainer.equation.is_some() { plan.top_horizon() } else { member.fit.horizon };
        let budget = Budget { iterations: if trainer.stops_early() { 0.1 } else { 1.0 }, ..FULL };
        member = plan.resume(&member, Trainer { budget, ..trainer }, horizon, 0.3 * share)?;
    }
    Ok(Trained {
        finished: Ensemble::alone(member),
        folds: vec![Fold { split, ensemble: stand_in }],
    })
}
