//! The linear members for a series with no inputs: smoothers of several forms, weighted by their
//! errors on rolling origins.

mod smoothing;

use std::ops::Range;

use smoothing::{FORMS, Form, Output};

use super::blocks;
use super::blocks::Split;
use super::ensemble::{Ensemble, LinearMembers, Member, heaviest};
use super::plan::Plan;
use super::structure::{Shape, Structure};
use super::tuned::series::{
    CLEARLY_STATIONARY, LEAST_CYCLES, LEAST_HISTORIES, LEAST_WEIGHT, MOST_SAMPLES, SHARPNESS,
    STATIONARITY_POWER,
};
use crate::dynamic::accuracy::Errors;
use crate::dynamic::diagram::system::System;
use crate::dynamic::statistics::mean;
use crate::error::Result;

/// Added to a loss so that an exact fit has a logarithm.
const LEAST_LOSS: f64 = 1e-14;

struct Candidate {
    form: Form,
    /// For each output.
    periods: Vec<Vec<usize>>,
}

/// The first `count` seasons, less any that a longer one contains. The shortest comes first.
fn outermost(periods: &[usize], count: usize) -> Vec<usize> {
    let first = &periods[..count.min(periods.len())];
    let is_inside = |own: usize| {
        first
            .iter()
            .any(|&other| other > own && other.is_multiple_of(own))
    };
    let mut kept = Vec::from_iter(first.iter().copied().filter(|&own| !is_inside(own)));
    kept.sort_unstable();
    kept
}

fn member(plan: &Plan, candidate: &Candidate, held_out: &[Range<usize>]) -> Result<Member> {
    let record = plan.record;
    let end = plan.given.train.last().map_or(0, |run| run.end);
    let cycle: usize = candidate.periods.iter().flatten().sum();
    let first = end.saturating_sub(MOST_SAMPLES.max(LEAST_CYCLES * cycle));
    let runs = blocks::within(&plan.given.train, first..end);
    let runs = Vec::from_iter(runs.iter().map(|run| run.start - first..run.end - first));
    let fit = |(k, periods): (usize, &Vec<usize>)| {
        let filled = Vec::from_iter(
            (first..end).map(|row| record.row(row)[record.layout.measured().start + k]),
        );
        let mut measured = vec![f64::NAN; filled.len()];
        runs.iter()
            .flat_map(Range::clone)
            .for_each(|row| measured[row] = record.output(first + row, k));
        let mut scored = measured.clone();
        for part in blocks::within(held_out, first..end) {
            scored[part.start - first..part.end - first].fill(f64::NAN);
        }
        Output {
            filled: &filled,
            measured: &measured,
            scored,
            runs: &runs,
        }
        .fit(plan.job, candidate.form, periods)
    };
    let smoothers = candidate
        .periods
        .iter()
        .enumerate()
        .map(fit)
        .collect::<Result<Vec<_>>>()?;
    let system = System::smoothing(record.layout, &smoothers);
    Ok(Member::solved(
        Structure {
            shape: Shape::Smoothers(smoothers),
            system,
        },
        Vec::new(),
    ))
}

/// The prior weight of a member, which is below one if it is stationary on little evidence.
fn plausibility(member: &Member, samples: usize) -> f64 {
    let Shape::Smoothers(smoothers) = &member.structure.shape else {
        return 1.0;
    };
    let stationary = smoothers.iter().filter(|each| !each.is_differenced);
    let evidence =
        stationary.map(|each| samples as f64 * (1.0 - each.autoregression.iter().sum::<f64>()));
    (evidence.fold(CLEARLY_STATIONARY, f64::min) / CLEARLY_STATIONARY).powi(STATIONARITY_POWER)
}

pub fn linear_members(plan: &Plan, folds: &[Split]) -> Result<LinearMembers> {
    let most = plan.periods.iter().map(Vec::len).max().unwrap_or(0);
    let mut candidates = Vec::new();
    for count in 0..=most {
        let periods = Vec::from_iter(plan.periods.iter().map(|own| outermost(own, count)));
        candidates.extend(FORMS.map(|form| Candidate {
            form,
            periods: periods.clone(),
        }));
    }
    let fitted = plan.job.map(candidates.len(), |index| {
        let fit = |fold: &Split| member(plan, &candidates[index], &fold.held_out);
        folds.iter().map(fit).collect::<Result<Vec<Member>>>()
    })?;

    // All are judged on the same origins: those that the longest history leaves.
    let longest = blocks::longest(&plan.given.train);
    let history = |members: &Vec<Member>| {
        members
            .iter()
            .map(|each| each.structure.system.history)
            .max()
            .unwrap_or(0)
    };
    let usable: Vec<usize> = (0..fitted.len())
        .filter(|&at| LEAST_HISTORIES * history(&fitted[at]) as f64 <= longest as f64)
        .collect();
    let least_history = usable
        .iter()
        .map(|&at| history(&fitted[at]))
        .max()
        .unwrap_or(0);
    let errors = plan.job.map(usable.len(), |index| {
        let errors = |(member, fold): (&Member, &Split)| {
            let mut model = plan.model(&Ensemble::linear(vec![member.clone()], vec![1.0]));
            model.least_history = least_history;
            plan.rolling(&model, &fold.held_out)
        };
        fitted[usable[index]]
            .iter()
            .zip(folds)
            .map(errors)
            .collect::<Result<Vec<_>>>()
            .map(|each| Errors::pooled(&each))
    })?;

    let runs = plan.samples() as f64 / plan.runs().steps as f64;
    let log_weight = |(errors, &index): (&Errors, &usize)| {
        let outputs = 0..plan.record.layout.outputs;
        // On the log scale every step ahead counts equally.
        let steps = outputs.flat_map(|k| {
            errors.by_output[k]
                .iter()
                .map(|sums| (sums.blended / sums.weight + LEAST_LOSS).ln())
        });
        let prior = plausibility(&fitted[index][0], plan.samples());
        let loss = Some(mean(steps))
            .filter(|loss| !loss.is_nan())
            .unwrap_or(0.0);
        prior.ln() - SHARPNESS * runs.sqrt() * loss
    };
    let chosen = heaviest(
        &Vec::from_iter(errors.iter().zip(&usable).map(log_weight)),
        LEAST_WEIGHT,
    );
    let finished = plan.job.map(chosen.len(), |at| {
        member(plan, &candidates[usable[chosen[at].index]], &[])
    })?;
    let of_fold = |fold: usize| {
        chosen
            .iter()
            .map(|each| fitted[usable[each.index]][fold].clone())
            .collect()
    };
    Ok(LinearMembers {
        finished,
        by_fold: (0..folds.len()).map(of_fold).collect(),
        weights: chosen.iter().map(|each| each.weight).collect(),
    })
}
