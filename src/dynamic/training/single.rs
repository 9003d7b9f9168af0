//! One network: choosing its structure, and fitting it.

use super::committee::{Member, Team, Trained};
use super::plan::Plan;
use super::stages::{Budget, Split, Trainer};
use super::structure::{Shape, Structure};
use crate::dynamic::statistics::mean;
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

/// The user's own split, or else one of `count` blocks held out.
fn split(plan: &Plan, block: usize, count: usize) -> Split {
    if plan.given.held_out.is_empty() { plan.split(block, count) } else { plan.given.clone() }
}

/// The network, and the linear model that it started from if it has one.
fn train(
    plan: &Plan,
    structure: &Structure,
    trainer: Trainer,
    split: &Split,
    share: f64,
) -> Result<(Member, Option<Member>)> {
    let Some(linear) = structure.linear(plan.settings(), plan.scales)? else {
        let start = plan.direct(structure, split)?;
        return Ok((plan.train(structure, start, trainer, split, share)?, None));
    };
    let linear = plan.refined_linear(&linear, LINEAR, split)?;
    Ok((plan.network(structure, &linear, trainer, split, share)?, Some(linear)))
}

/// By short fits of small networks, on held-out blocks.
fn choose<'p>(plan: &'p Plan, share: f64) -> Result<&'p Structure> {
    let candidates = &plan.candidates;
    let blocks: &[usize] = if plan.samples() < ONE_BLOCK { &[0, 1, 2] } else { &[2] };
    if candidates.len() == 1 || split(plan, 2, 3).held_out.is_empty() {
        return Ok(&candidates[0]);
    }
    let share = share / (candidates.len() * blocks.len()) as f64;
    let log_loss = |candidate: &Structure, block: usize| {
        let small = plan.resized(candidate, TRIAL_NODES)?;
        let split = split(plan, block, 3);
        let trainer = plan.trainer(&small, TRIAL, plan.seed().child(block));
        let member = train(plan, &small, trainer, &split, share)?.0;
        Ok((plan.held_out_loss(&member, &split)? + 1e-10).ln())
    };
    // Numbers of states are nested, so more are tried only while the largest so far is best.
    let is_nested = matches!(candidates[0].shape, Shape::States { .. });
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
        let losses = plan.job.map(tasks.len(), |task| log_loss(tasks[task].0, tasks[task].1))?;
        for own in losses.rchunks(blocks.len()) {
            costs.push(mean(own.iter().copied()).min(f64::MAX) + SIZE_PENALTY * costs.len() as f64);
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
    let split = split(plan, 4, 5);
    let (mut member, blind) = match earlier {
        Some(mut earlier) => (earlier.finished.members.remove(0), earlier.folds.remove(0).1),
        None => {
            let (member, linear) = train(plan, structure, trainer, &split, 0.7 * share)?;
            // The linear model has no say, and is there to be compared with.
            let shares = vec![1.0; plan.record.layout.outputs];
            let blind = match linear {
                Some(linear) => Team::linear(vec![linear], vec![1.0])
                    .with(std::slice::from_ref(&member), shares),
                None => Team::alone(member.clone()),
            };
            (member, blind)
        }
    };
    let has_more_rows = plan.given.held_out.is_empty() && !split.held_out.is_empty();
    if has_more_rows || trainer.equation.is_some() {
        let horizon =
            if trainer.equation.is_some() { plan.top_horizon() } else { member.fit.horizon };
        let budget = Budget { iterations: if trainer.stops_early() { 0.1 } else { 1.0 }, ..FULL };
        member = plan.go_on(&member, Trainer { budget, ..trainer }, horizon, 0.3 * share)?;
    }
    Ok(Trained { finished: Team::alone(member), folds: vec![(split, blind)] })
}
