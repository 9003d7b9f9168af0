//! The linear members for a plant: the few that simulate held-out blocks best.
//!
//! Each structure is tried as it comes from least squares, and refined on free runs. The refined
//! one is usually better, but with slow disturbances it can be far worse.

use super::committee::{Linear, Member, Team, Trained};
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
/// Long lags can learn a repeating record by heart, which plain ARX cannot. So a member is charged
/// this share of how much further from plain ARX it is under disturbed inputs, in squares.
const FRAGILITY_COST: f64 = 0.3;
/// Plain ARX has at least half the weight if its RMSE is within this factor of the best. The folds
/// flatter whichever structure they choose, and a plant changes after its record ends.
const NEAR_LEADER: f64 = 1.25;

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

    /// The standard error of the logarithm of its RMSE over another's, from fold to fold.
    fn doubt(&self, other: &Self) -> f64 {
        let gaps = Vec::from_iter(
            self.errors.iter().zip(&other.errors).map(|(own, other)| (own / other).ln()),
        );
        (variance(&gaps) / gaps.len() as f64).sqrt().min(MOST_DOUBT).hypot(LEAST_DOUBT)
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

/// The one best linear model.
pub fn fit_alone(plan: &Plan, folds: Vec<Split>) -> Result<Trained> {
    let linear = linear_members(plan, &folds, &starts(plan, &folds)?, &Stress::new(plan))?;
    let first = |members: &Vec<Member>| Team::alone(members[0].clone());
    Ok(Trained {
        finished: first(&linear.finished),
        folds: folds.into_iter().zip(linear.by_fold.iter().map(first)).collect(),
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
    let last = folds.len() - 1;
    let reference = plain.iter().min_by(|a, b| a.errors[last].total_cmp(&b.errors[last]));
    best.extend(reference);
    best.sort_by(|a, b| a.score().total_cmp(&b.score()));
    best.dedup_by(|a, b| a.score() == b.score());

    let finished = plan.job.map(best.len(), |index| {
        fit(plan, &best[index].by_fold[0].structure, best[index].is_refined, &plan.whole())
    })?;
    let responses = plan.job.map(best.len(), |index| {
        stress.responses(&Team::alone(finished[index].clone()).model(plan.scales, plan.envelope))
    })?;
    let long_errors =
        Vec::from_iter(responses.iter().map(|own| distance(&own.plain, &stress.measured)));
    let least = long_errors.iter().copied().fold(f64::INFINITY, f64::min);
    let is_steady =
        |index: usize| long_errors[index] <= UNSTEADY * least + 1e-12 || least.is_infinite();
    let reference =
        reference.and_then(|plain| best.iter().position(|each| each.score() == plain.score()));
    // With no inputs, every long run only settles at the mean.
    let drift =
        |index: usize| if plan.record.layout.inputs > 0 { long_errors[index].sqrt() } else { 0.0 };
    let charged = |index: usize| {
        let fragility = reference.filter(|&at| is_steady(at)).map_or(0.0, |at| {
            let own = &responses[index];
            let plain = &responses[at];
            distance(&own.disturbed, &plain.disturbed) - distance(&own.plain, &plain.plain)
        });
        if is_steady(index) {
            // A fold is too short to show a slow instability.
            best[index]
                .score()
                .max(drift(index))
                .hypot((FRAGILITY_COST * fragility.max(0.0)).sqrt())
        } else {
            f64::INFINITY
        }
    };
    let leader = (0..best.len()).min_by(|&a, &b| charged(a).total_cmp(&charged(b))).unwrap_or(0);
    // By standard errors, so that members share the weight where the folds cannot tell them apart.
    let log_weight =
        |index: usize| -(charged(index) / charged(leader)).ln() / best[index].doubt(best[leader]);
    let mut log_weights = Vec::from_iter((0..best.len()).map(log_weight));
    if let Some(plain) = reference.filter(|&at| charged(at) < NEAR_LEADER * charged(leader)) {
        let others = (0..best.len()).filter(|&at| at != plain);
        let their_weight: f64 = others.map(|at| log_weights[at].exp()).sum();
        log_weights[plain] = log_weights[plain].max(their_weight.ln());
    }
    let chosen = Linear::heaviest(&log_weights, LEAST_WEIGHT);
    let of_fold =
        |fold: usize| chosen.iter().map(|each| best[each.0].by_fold[fold].clone()).collect();
    Ok(Linear {
        finished: chosen.iter().map(|each| finished[each.0].clone()).collect(),
        by_fold: (0..folds.len()).map(of_fold).collect(),
        weights: chosen.iter().map(|each| each.1).collect(),
    })
}
