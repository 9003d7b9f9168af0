//! Training a committee's networks, and keeping those that do not diverge.

use super::baseline::Trial;
use super::blocks::Split;
use super::divergence::DivergenceCheck;
use super::ensemble::Member;
use super::stability::disagreement;
use super::tuned::networks::{
    LEAST_KEPT, LONG_MEMBER, MEMBER, NETWORKS_PER_FOLD, REFIT, THOROUGH_NETWORKS_PER_FOLD,
};
use crate::error::Result;
use crate::fit::Effort;

/// The share of the progress bar that training the networks takes.
const TRAINING_PROGRESS: f64 = 0.55;
/// The share of the progress bar that refitting them takes.
const REFIT_PROGRESS: f64 = 0.15;
/// The refits' seeds start here, clear of those of the trials and the first fits.
const FIRST_REFIT_SEED: usize = 100;

/// A committee's networks, each trained without one fold.
pub struct Networks {
    pub all: Vec<Member>,
    /// Those that were trained without each fold, and do not run away.
    pub by_fold: Vec<Vec<Member>>,
    /// How much more they disagree under disturbed inputs than under the recorded ones, in squares.
    pub sensitivity: f64,
}

/// Trains networks on each fold, taking the `chosen` candidates in turn.
pub fn train(
    check: &DivergenceCheck,
    chosen: &[usize],
    folds: &[Split],
    starts: &[Trial],
) -> Result<Networks> {
    let plan = check.plan;

    let per_fold = match (plan.effort(), plan.is_long()) {
        (Effort::Fast, _) | (Effort::Normal, true) => 1,
        (Effort::Normal, false) | (Effort::Thorough, true) => NETWORKS_PER_FOLD,
        (Effort::Thorough, false) => THOROUGH_NETWORKS_PER_FOLD,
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
        plan.network(
            structure,
            start,
            trainer,
            &folds[fold],
            TRAINING_PROGRESS / count as f64,
        )
    })?;
    let free_runs = plan.job.map(count, |index| check.pass(&members[index]))?;
    let kept = || free_runs.iter().flatten();
    let recorded = disagreement(&Vec::from_iter(kept().map(|each| &each.recorded[..])));
    let disturbed = disagreement(&Vec::from_iter(kept().map(|each| &each.disturbed[..])));
    let of_fold = |fold: usize| {
        let own =
            (fold * per_fold..(fold + 1) * per_fold).filter(|&index| free_runs[index].is_some());
        own.map(|index| members[index].clone()).collect()
    };
    Ok(Networks {
        by_fold: (0..folds.len()).map(of_fold).collect(),
        sensitivity: (disturbed - recorded).max(0.0),
        all: members,
    })
}

/// Trains each network further on all the training samples. If it then diverges it stays as it was,
/// and if that diverges too it is dropped.
pub fn refit(check: &DivergenceCheck, members: &[Member]) -> Result<Vec<Member>> {
    let plan = check.plan;
    let kept = plan.job.map(members.len(), |index| {
        let member = &members[index];
        let trainer = plan.trainer(
            &member.structure,
            plan.scaled(REFIT),
            plan.seed().child(FIRST_REFIT_SEED + index),
        );
        let refitted = plan.resume(
            member,
            trainer,
            member.fit.horizon,
            REFIT_PROGRESS / members.len() as f64,
        )?;
        for version in [&refitted, member] {
            if check.pass(version)?.is_some() {
                return Ok(Some(version.clone()));
            }
        }
        Ok(None)
    })?;
    let kept: Vec<Member> = kept.into_iter().flatten().collect();
    let is_enough = kept.len() as f64 >= LEAST_KEPT * members.len() as f64;
    Ok(if is_enough { kept } else { Vec::new() })
}
