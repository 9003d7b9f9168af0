//! The linear members for a plant: the few that simulate held-out blocks best.
//!
//! Each structure is tried as it comes from least squares, and refined on free runs. The refined
//! one is usually better, but with slow disturbances it can be far worse.

use super::blocks::Split;
use super::ensemble::{Ensemble, Fold, LinearMembers, Member, Trained, heaviest};
use super::plan::Plan;
use super::stability::{FreeRuns, StabilityTest};
use super::structure::Structure;
use super::tuned::baseline::{
    LEAST_STANDARD_ERROR, LEAST_WEIGHT, MOST_MEMBERS, MOST_STANDARD_ERROR, NEAR_LEADER, REFINEMENT,
    SENSITIVITY_COST, UNSTEADY,
};
use crate::dynamic::statistics::{mean, mean_squared_difference, variance};
use crate::error::Result;

/// An error below this is rounding.
const ROUNDING: f64 = 1e-12;
/// The RMSE of a run that blows up, which must still have a logarithm.
const LARGEST_ERROR: f64 = 1e15;

/// One structure, fitted in one way on each fold.
pub struct Trial {
    pub by_fold: Vec<Member>,
    is_refined: bool,
    /// The held-out RMSE in each fold; NaN if it has nothing to score.
    errors: Vec<f64>,
}

impl Trial {
    fn run(plan: &Plan, structure: &Structure, is_refined: bool, folds: &[Split]) -> Result<Self> {
        let by_fold = plan.job.map(folds.len(), |fold| {
            fit(plan, structure, is_refined, &folds[fold])
        })?;
        let rmse = |(member, fold): (&Member, &Split)| {
            Ok(plan
                .held_out_loss(member, fold)?
                .sqrt()
                .clamp(ROUNDING, LARGEST_ERROR))
        };
        let errors = by_fold.iter().zip(folds).map(rmse).collect::<Result<_>>()?;
        Ok(Self {
            by_fold,
            is_refined,
            errors,
        })
    }

    fn structure(&self) -> &Structure {
        &self.by_fold[0].structure
    }

    /// The mean held-out RMSE.
    fn score(&self) -> f64 {
        mean(self.errors.iter().copied()).min(f64::MAX)
    }

    /// The standard error of the logarithm of its RMSE over another's, from fold to fold.
    fn standard_error(&self, other: &Self) -> f64 {
        let gaps = Vec::from_iter(
            self.errors
                .iter()
                .zip(&other.errors)
                .map(|(own, other)| (own / other).ln()),
        );
        (variance(&gaps) / gaps.len() as f64)
            .sqrt()
            .min(MOST_STANDARD_ERROR)
            .hypot(LEAST_STANDARD_ERROR)
    }
}

fn fit(plan: &Plan, structure: &Structure, is_refined: bool, split: &Split) -> Result<Member> {
    if is_refined {
        return plan.refined_linear(structure, REFINEMENT, split);
    }
    Ok(Member::solved(
        structure.clone(),
        plan.direct(structure, split)?,
    ))
}

/// The refined linear model of each of the plan's candidates, from which its networks start.
pub fn starts(plan: &Plan, folds: &[Split]) -> Result<Vec<Trial>> {
    plan.job.map(plan.candidates.len(), |index| {
        Trial::run(plan, &plan.linear_of(&plan.candidates[index])?, true, folds)
    })
}

/// The one best linear model.
pub fn fit_alone(plan: &Plan, folds: Vec<Split>) -> Result<Trained> {
    let linear = linear_members(
        plan,
        &folds,
        &starts(plan, &folds)?,
        &StabilityTest::new(plan),
    )?;
    // The members are listed heaviest first.
    let best = |members: &[Member]| Ensemble::alone(members[0].clone());
    let fold = |(split, members): (Split, &Vec<Member>)| Fold {
        split,
        ensemble: best(members),
    };
    Ok(Trained {
        finished: best(&linear.finished),
        folds: folds.into_iter().zip(&linear.by_fold).map(fold).collect(),
    })
}

/// The trials that may become members, best first.
struct Shortlist<'a> {
    trials: Vec<&'a Trial>,
    /// The position of the plain ARX model that the others are compared with, if there is one.
    reference: Option<usize>,
}

impl<'a> Shortlist<'a> {
    /// The best few of each way of fitting. `plain` has the plain ARX models.
    fn new(refined: &'a [Trial], direct: &'a [Trial], plain: &'a [Trial]) -> Self {
        let mut trials: Vec<&Trial> = Vec::new();
        for group in [refined, direct, plain] {
            let mut ranked: Vec<&Trial> = group.iter().collect();
            ranked.sort_by(|a, b| a.score().total_cmp(&b.score()));
            trials.extend(ranked.into_iter().take(MOST_MEMBERS));
        }
        // The last fold is the one that is most like the future.
        let last_error = |trial: &Trial| trial.errors[trial.errors.len() - 1];
        let reference = plain
            .iter()
            .min_by(|a, b| last_error(a).total_cmp(&last_error(b)));
        trials.extend(reference);
        trials.sort_by(|a, b| a.score().total_cmp(&b.score()));
        trials.dedup_by(|a, b| a.score() == b.score());
        let reference = reference
            .and_then(|plain| trials.iter().position(|each| each.score() == plain.score()));
        Self { trials, reference }
    }

    /// Each trial's held-out RMSE, raised for what its long runs show. It is infinite for a model
    /// that is unstable.
    fn penalised_errors(
        &self,
        plan: &Plan,
        stability: &StabilityTest,
        runs: &[FreeRuns],
    ) -> Vec<f64> {
        let long_errors = Vec::from_iter(runs.iter().map(|own| stability.error_of(own)));
        let least = long_errors.iter().copied().fold(f64::INFINITY, f64::min);
        let is_steady =
            |index: usize| long_errors[index] <= UNSTEADY * least + ROUNDING || least.is_infinite();
        let reference = self
            .reference
            .filter(|&at| is_steady(at))
            .map(|at| &runs[at]);
        let penalised = |index: usize| {
            if !is_steady(index) {
                return f64::INFINITY;
            }
            let own = &runs[index];
            let sensitivity = reference.map_or(0.0, |plain| {
                mean_squared_difference(&own.disturbed, &plain.disturbed)
                    - mean_squared_difference(&own.recorded, &plain.recorded)
            });
            // A fold is too short to show a slow instability. With no inputs, though, a long run only
            // settles at the mean.
            let drift = if plan.record.layout.inputs > 0 {
                long_errors[index].sqrt()
            } else {
                0.0
            };
            self.trials[index]
                .score()
                .max(drift)
                .hypot((SENSITIVITY_COST * sensitivity.max(0.0)).sqrt())
        };
        (0..runs.len()).map(penalised).collect()
    }

    /// A weight falls with the standard errors by which a trial is behind the best, so trials that
    /// the folds cannot tell apart share the weight.
    fn log_weights(&self, errors: &[f64]) -> Vec<f64> {
        let all = || 0..errors.len();
        let leader = all()
            .min_by(|&a, &b| errors[a].total_cmp(&errors[b]))
            .unwrap_or(0);
        let log_weight = |index: usize| {
            -(errors[index] / errors[leader]).ln()
                / self.trials[index].standard_error(self.trials[leader])
        };
        let mut log_weights = Vec::from_iter(all().map(log_weight));
        if let Some(plain) = self
            .reference
            .filter(|&at| errors[at] < NEAR_LEADER * errors[leader])
        {
            let others: f64 = all()
                .filter(|&at| at != plain)
                .map(|at| log_weights[at].exp())
                .sum();
            log_weights[plain] = log_weights[plain].max(others.ln());
        }
        log_weights
    }
}

/// Chooses among the refined `starts`, the same structures by least squares, and plain ARX.
pub fn linear_members(
    plan: &Plan,
    folds: &[Split],
    starts: &[Trial],
    stability: &StabilityTest,
) -> Result<LinearMembers> {
    let own = starts.iter().map(|trial| trial.structure().clone());
    let structures: Vec<Structure> = own.chain(plan.plain_arx()?).collect();
    let direct = plan.job.map(structures.len(), |index| {
        Trial::run(plan, &structures[index], false, folds)
    })?;
    let (direct, plain) = direct.split_at(starts.len());
    let shortlist = Shortlist::new(starts, direct, plain);
    let trials = &shortlist.trials;

    let finished = plan.job.map(trials.len(), |index| {
        fit(
            plan,
            trials[index].structure(),
            trials[index].is_refined,
            &plan.whole(),
        )
    })?;
    let runs = plan.job.map(trials.len(), |index| {
        stability.free_runs(&plan.model_of(&finished[index]))
    })?;
    let errors = shortlist.penalised_errors(plan, stability, &runs);
    let chosen = heaviest(&shortlist.log_weights(&errors), LEAST_WEIGHT);
    let of_fold = |fold: usize| {
        chosen
            .iter()
            .map(|each| trials[each.index].by_fold[fold].clone())
            .collect()
    };
    Ok(LinearMembers {
        finished: chosen
            .iter()
            .map(|each| finished[each.index].clone())
            .collect(),
        by_fold: (0..folds.len()).map(of_fold).collect(),
        weights: chosen.iter().map(|each| each.weight).collect(),
    })
}
