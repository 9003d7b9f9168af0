//! The linear members for a plant: the few that simulate held-out blocks best.
//!
//! Each structure is tried as it comes from least squares, and refined on free runs. The refined
//! one is usually better, but with slow disturbances it can be far worse.

use super::committee::{Linear, Member, Team};
use super::plan::Plan;
use super::stages::{Budget, Split};
use super::stress::{Stress, distance};
use super::structure::Structure;
use crate::dynamic::statistics::{mean, variance};
use crate::error::Result;

// These were chosen on simulated plants, and on the training rows of measured ones.
const REFINEMENT: Budget = Budget { iterations: 0.07, work: 1e8, stops_short: true };
/// The bounds on the standard error of a difference in the logarithm of the RMSE.
const LEAST_DOUBT: f64 = 0.04;
const MOST_DOUBT: f64 = 0.3;
const LEAST_WEIGHT: f64 = 0.06;
/// Of each way of fitting.
const MOST_MEMBERS: usize = 2;
/// A member is dropped if its squared error in long runs is this many times the best one's.
const UNSTEADY: f64 = 6.0;

/// One structure, fitted in one way on each fold.
pub struct Trial {
    pub by_fold: Vec<Member>,
    is_refined: bool,
    /// The held-out RMSE in each fold; NaN if it has nothing to score.
    errors: Vec<f64>,
}

impl Trial {
    fn run(plan: &Plan, structure: &Structure, is_refined: bool, folds: &[Split]) -> Result<Self> {
        let by_fold =
            plan.job.map(folds.len(), |fold| fit(plan, structure, is_refined, &folds[fold]))?;
        let rmse = |(member, fold): (&Member, &Split)| {
            Ok(plan.held_out_loss(member, fold)?.sqrt().clamp(1e-12, 1e15))
        };
        let errors = by_fold.iter().zip(folds).map(rmse).collect::<Result<_>>()?;
        Ok(Self { by_fold, is_refined, errors })
    }

    pub fn score(&self) -> f64 {
        mean(self.errors.iter().copied()).min(f64::MAX)
    }

    /// How many standard errors it is behind the best, fold by fold. So members share the weight
    /// where the folds cannot tell them apart.
    fn behind(&self, best: &Self) -> f64 {
        let gaps = Vec::from_iter(
            self.errors.iter().zip(&best.errors).map(|(own, best)| (own / best).ln()),
        );
        let doubt = (variance(&gaps) / gaps.len() as f64).sqrt().min(MOST_DOUBT).hypot(LEAST_DOUBT);
        (self.score() / best.score()).ln() / doubt
    }
}

fn fit(plan: &Plan, structure: &Structure, is_refined: bool, split: &Split) -> Result<Member> {
    if is_refined {
        return plan.refined_linear(structure, REFINEMENT, split);
    }
    Ok(Member::solved(structure.clone(), plan.direct(structure, split)?))
}

/// The refined linear model of each of the plan's candidates, from which its networks start.
pub fn starts(plan: &Plan, folds: &[Split]) -> Result<Vec<Trial>> {
    plan.job.map(plan.candidates.len(), |index| {
        Trial::run(plan, &plan.linear_of(&plan.candidates[index])?, true, folds)
    })
}

pub fn linear_members(
    plan: &Plan,
    folds: &[Split],
    starts: &[Trial],
    stress: &Stress,
) -> Result<Linear> {
    let own = starts.iter().map(|trial| trial.by_fold[0].structure.clone());
    let structures: Vec<Structure> = own.chain(plan.plain_arx()?).collect();
    let direct = plan
        .job
        .map(structures.len(), |index| Trial::run(plan, &structures[index], false, folds))?;

    let (own, plain) = direct.split_at(starts.len());
    let mut best: Vec<&Trial> = Vec::new();
    for trials in [starts, own, plain] {
        let mut ranked: Vec<&Trial> = trials.iter().collect();
        ranked.sort_by(|a, b| a.score().total_cmp(&b.score()));
        best.extend(ranked.into_iter().take(MOST_MEMBERS));
    }
    // The plant that is to be predicted is likest the one in the last fold.
    best.extend(
        plain.iter().min_by(|a, b| a.errors[folds.len() - 1].total_cmp(&b.errors[folds.len() - 1])),
    );
    best.sort_by(|a, b| a.score().total_cmp(&b.score()));
    best.dedup_by(|a, b| a.score() == b.score());

    let finished = plan.job.map(best.len(), |index| {
        fit(plan, &best[index].by_fold[0].structure, best[index].is_refined, &plan.whole())
    })?;
    let long_errors = plan.job.map(best.len(), |index| {
        let model = Team::alone(finished[index].clone()).model(plan.scales, plan.envelope);
        Ok(distance(&stress.plain(&model)?, &stress.measured))
    })?;
    let least = long_errors.iter().copied().fold(f64::INFINITY, f64::min);
    let log_weight = |index: usize| match long_errors[index] > UNSTEADY * least + 1e-12 {
        true => f64::MIN,
        false => -best[index].behind(best[0]).max(0.0),
    };
    let chosen = Linear::heaviest(&Vec::from_iter((0..best.len()).map(log_weight)), LEAST_WEIGHT);
    let of_fold =
        |fold: usize| chosen.iter().map(|each| best[each.0].by_fold[fold].clone()).collect();
    Ok(Linear {
        finished: chosen.iter().map(|each| finished[each.0].clone()).collect(),
        by_fold: (0..folds.len()).map(of_fold).collect(),
        weights: chosen.iter().map(|each| each.1).collect(),
    })
}
