//! A committee's networks: which structures to train, and which members to keep.

use super::baseline::Trial;
use super::committee::{Member, Team};
use super::plan::Plan;
use super::stages::{Budget, Split};
use super::stress::{Responses, Stress, disagreement, distance};
use super::structure::Shape;
use crate::dynamic::statistics::mean;
use crate::error::Result;
use crate::fit::Effort;

// These were chosen on simulated plants, and on the training rows of measured ones.
/// Candidates are ranked by networks with this share of the nodes, on this budget.
const TRIAL_NODES: f64 = 0.4;
const TRIAL: Budget = Budget { iterations: 0.15, work: 1e8, stops_short: true };
/// The best so many on half of the folds are tried on the other half too.
const FINALISTS: usize = 8;
/// Members take the finalists whose held-out loss is within this factor of the best, on 1,000
/// samples or fewer. More samples rank them better, and narrow it.
const NEAR_BEST: f64 = 4.0;
/// Each step up in size must lower the loss by this share.
const SIZE_PENALTY: f64 = 0.01;
/// Networks with states join those with lags only if one has a loss lower by this factor.
const STATES_GAIN: f64 = 1.15;
const MEMBER: Budget = Budget { iterations: 0.5, work: 5e8, stops_short: false };
/// On a long record members are few, and limited by their training and not by the samples.
const LONG_MEMBER: Budget = Budget { iterations: 1.0, work: 1e9, stops_short: false };
/// A member then goes on with all the samples.
const REFIT: Budget = Budget { iterations: 0.15, work: 1e9, stops_short: false };
/// A network has run away if its squared error in long runs is this many times the linear model's,
const WORSE_THAN_LINEAR: f64 = 2.0;
/// or if disturbed inputs take it this many times as far from that model, in squares.
const DRIVEN_AWAY: f64 = 9.0;
/// The extrapolation of an output that is well outside the envelope.
const WELL_OUTSIDE: f64 = 1.5;
/// Where fewer than this share of the networks pass, those have passed by luck, and go too.
const LEAST_KEPT: f64 = 0.4;
/// A plant is taken to integrate if networks on differences make this share of the best networks'
/// gain in RMSE over the linear model. Ones that see its level can learn the record by heart.
const INTEGRATING: f64 = 0.8;

/// The linear members' long runs, which networks are judged against.
pub struct Judge<'a> {
    pub plan: &'a Plan<'a>,
    pub stress: &'a Stress<'a>,
    pub linear: Responses,
}

impl Judge<'_> {
    fn responses(&self, member: &Member) -> Result<Responses> {
        self.stress
            .responses(&Team::alone(member.clone()).model(self.plan.scales, self.plan.envelope))
    }

    fn linear_error(&self) -> f64 {
        distance(&self.linear.plain, &self.stress.measured)
    }

    fn runs_away(&self, member: &Member, own: &Responses) -> bool {
        let usual_departure = distance(&own.plain, &self.linear.plain).max(self.linear_error());
        let departure = distance(&own.disturbed, &self.linear.disturbed);
        // Two sound models of an integrator drift apart too.
        let is_driven_away = !member.structure.is_differenced()
            && (departure > DRIVEN_AWAY * usual_departure || self.leaves_envelope(own));
        is_driven_away
            || distance(&own.plain, &self.stress.measured) > WORSE_THAN_LINEAR * self.linear_error()
    }

    /// Whether disturbed inputs take it well outside the envelope, where the linear model is inside.
    fn leaves_envelope(&self, own: &Responses) -> bool {
        let score = |k: usize, value: f64| self.plan.envelope.of_output(k, value).score;
        let outputs = (0..self.plan.record.layout.outputs).cycle();
        let mut cells = own.disturbed.iter().zip(&self.linear.disturbed).zip(outputs);
        cells.any(|((&own, &linear), k)| score(k, own) > WELL_OUTSIDE && score(k, linear) < 1.0)
    }

    /// Its responses, unless it runs away.
    fn pass(&self, member: &Member) -> Result<Option<Responses>> {
        Ok(Some(self.responses(member)?).filter(|own| !self.runs_away(member, own)))
    }
}

pub struct Networks {
    pub all: Vec<Member>,
    /// Those that were trained without each fold, and do not run away.
    pub by_fold: Vec<Vec<Member>>,
    /// How much more they disagree under disturbed inputs than under the recorded ones, in squares.
    pub fragility: f64,
}

/// Positions among the plan's candidates, best first.
fn choose(judge: &Judge, folds: &[Split], starts: &[Trial]) -> Result<Vec<usize>> {
    let plan = judge.plan;
    let mut ranked = plan.candidates_for_networks();
    if ranked.len() <= 1 {
        return Ok(ranked);
    }
    let log_loss = |candidate: usize, fold: usize, share: f64| {
        let small = plan.resized(&plan.candidates[candidate], TRIAL_NODES)?;
        let trainer = plan.trainer(&small, TRIAL, plan.seed().child(fold));
        let member =
            plan.network(&small, &starts[candidate].by_fold[fold], trainer, &folds[fold], share)?;
        let loss = plan.held_out_loss(&member, &folds[fold])?;
        let own = judge.responses(&member)?;
        let long_error = distance(&own.plain, &judge.stress.measured);
        // One that runs away would be dropped, and leave the linear model to do the work.
        let floor = if judge.runs_away(&member, &own) {
            WORSE_THAN_LINEAR * judge.linear_error()
        } else {
            0.0
        };
        // A slow drift shows only in the long runs.
        let drift = if member.structure.is_differenced() { long_error } else { 0.0 };
        Ok((loss.max(floor).max(drift) + 1e-10).ln())
    };
    let mut losses = vec![Vec::new(); plan.candidates.len()];
    let mut costs = vec![0.0; plan.candidates.len()];
    let rounds = if plan.effort() == Effort::Fast || plan.is_long() { 1 } else { 2 };
    for round in 0..rounds {
        let own_folds = || (0..folds.len()).rev().skip(round).step_by(2);
        // The largest go first, so that no thread is left with a long one at the end.
        ranked.sort_by_key(|&candidate| {
            std::cmp::Reverse(plan.candidates[candidate].system.n_weights())
        });
        let tasks = Vec::from_iter(
            ranked.iter().flat_map(|&each| own_folds().map(move |fold| (each, fold))),
        );
        let share = 0.3 / (rounds * tasks.len()) as f64;
        let found =
            plan.job.map(tasks.len(), |task| log_loss(tasks[task].0, tasks[task].1, share))?;
        tasks.iter().zip(found).for_each(|(task, loss)| losses[task.0].push(loss));
        for (place, &candidate) in ranked.iter().rev().enumerate() {
            costs[candidate] =
                mean(losses[candidate].iter().copied()).min(f64::MAX) + SIZE_PENALTY * place as f64;
        }
        ranked.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        let gain = |candidate: usize| judge.linear_error().sqrt() - (0.5 * costs[candidate]).exp();
        let is_differenced = |&candidate: &usize| plan.candidates[candidate].is_differenced();
        let best_differenced = ranked.iter().copied().find(is_differenced);
        if best_differenced.is_some_and(|own| gain(own) > INTEGRATING * gain(ranked[0]).abs()) {
            ranked.retain(is_differenced);
        }
        let has_lags =
            |&candidate: &usize| matches!(plan.candidates[candidate].shape, Shape::Lags(_));
        let best_with_lags = ranked.iter().copied().find(has_lags);
        if round + 1 == rounds
            && best_with_lags.is_some_and(|own| costs[own] - costs[ranked[0]] <= STATES_GAIN.ln())
        {
            ranked.retain(has_lags);
        }
        ranked.truncate(FINALISTS);
    }
    let reach = NEAR_BEST.ln() * (1_000.0 / plan.samples() as f64).sqrt().min(1.0);
    let best = costs[ranked[0]];
    ranked.retain(|&candidate| costs[candidate] <= best + reach);
    Ok(ranked)
}

pub fn train(judge: &Judge, folds: &[Split], starts: &[Trial]) -> Result<Networks> {
    let plan = judge.plan;
    let chosen = choose(judge, folds, starts)?;
    let per_fold = match (plan.effort(), plan.is_long()) {
        _ if chosen.is_empty() => 0,
        (Effort::Fast, _) | (Effort::Normal, true) => 1,
        (Effort::Normal, false) | (Effort::Thorough, true) => 3,
        (Effort::Thorough, false) => 5,
    };
    let count = per_fold * folds.len();
    let members = plan.job.map(count, |index| {
        let fold = index / per_fold;
        let candidate = chosen[index % chosen.len()];
        let structure = &plan.candidates[candidate];
        let trainer = plan.trainer(
            structure,
            plan.scaled(if plan.is_long() { LONG_MEMBER } else { MEMBER }),
            plan.seed().child(folds.len() + index),
        );
        let start = &starts[candidate].by_fold[fold];
        plan.network(structure, start, trainer, &folds[fold], 0.55 / count as f64)
    })?;
    let responses = plan.job.map(count, |index| judge.pass(&members[index]))?;
    let kept = || responses.iter().flatten();
    let plain = disagreement(&Vec::from_iter(kept().map(|each| &each.plain[..])));
    let disturbed = disagreement(&Vec::from_iter(kept().map(|each| &each.disturbed[..])));
    let of_fold = |fold: usize| {
        let own =
            (fold * per_fold..(fold + 1) * per_fold).filter(|&index| responses[index].is_some());
        own.map(|index| members[index].clone()).collect()
    };
    Ok(Networks {
        by_fold: (0..folds.len()).map(of_fold).collect(),
        fragility: (disturbed - plain).max(0.0),
        all: members,
    })
}

/// Each goes on with all the training samples. If it then runs away it stays as it was, and if that
/// runs away too it is dropped.
pub fn refit(judge: &Judge, members: &[Member]) -> Result<Vec<Member>> {
    let plan = judge.plan;
    let kept = plan.job.map(members.len(), |index| {
        let member = &members[index];
        let trainer =
            plan.trainer(&member.structure, plan.scaled(REFIT), plan.seed().child(100 + index));
        let refitted =
            plan.go_on(member, trainer, member.fit.horizon, 0.15 / members.len() as f64)?;
        for version in [&refitted, member] {
            if judge.pass(version)?.is_some() {
                return Ok(Some(version.clone()));
            }
        }
        Ok(None)
    })?;
    let kept: Vec<Member> = kept.into_iter().flatten().collect();
    let is_enough = kept.len() as f64 >= LEAST_KEPT * members.len() as f64;
    Ok(if is_enough { kept } else { Vec::new() })
}
