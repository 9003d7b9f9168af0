//! The default model: networks blended with linear members, as far as held-out runs support them.
//!
//! Time is cut into folds, and each has a small committee that never trained on it. Those give the
//! networks' share and the validation figures. The finished committee has all their networks.

use super::blocks::Split;
use super::divergence::DivergenceCheck;
use super::ensemble::{Fold, Trained};
use super::networks::Networks;
use super::plan::Plan;
use super::stability::StabilityTest;
use super::tuned::committee::{
    CHANCE_GAIN, CLEAR_GAIN, CONFIDENCE, ERROR_FLOOR, HALVING_SENSITIVITY, LEAST_GAIN,
    LEAST_SERIES_GAIN, SHARES_TRIED,
};
use super::{baseline, networks, selection, series};
use crate::dynamic::accuracy::{Errors, Sums};
use crate::dynamic::statistics::mean;
use crate::error::Result;

/// The networks' share of one output. It minimises the geometric mean of the folds' errors, so that
/// no one fold decides, such as the only one in which a tank overflows.
fn network_share(errors: &[&Errors], output: usize, sensitivity: f64, least_gain: f64) -> f64 {
    let sums = Vec::from_iter(
        errors
            .iter()
            .map(|each| each.total(output))
            .filter(|sums| sums.weight > 0.0),
    );
    let linear_error = mean(sums.iter().map(|sums| sums.linear / sums.weight));
    let log_error = |share: f64| {
        let of_fold = |sums: &Sums| sums.mean_square_at(share).max(ERROR_FLOOR * linear_error);
        mean(sums.iter().map(|sums| of_fold(sums).ln()))
    };
    let shares = (0..=SHARES_TRIED).map(|step| f64::from(step) / f64::from(SHARES_TRIED));
    let best = shares
        .min_by(|&a, &b| log_error(a).total_cmp(&log_error(b)))
        .unwrap_or(0.0);
    let gain = 1.0 - (log_error(best) - log_error(0.0)).exp();
    if gain.is_nan() || gain < least_gain {
        return 0.0;
    }
    let confidence = 1.0 + (CONFIDENCE - 1.0) * (gain / CLEAR_GAIN).min(1.0);
    (confidence * best).min(1.0)
        / (1.0 + (sensitivity / (HALVING_SENSITIVITY * linear_error)).powi(2))
}

/// Trains the linear members and then, if the samples allow any, the networks.
pub fn fit(plan: &Plan, folds: Vec<Split>) -> Result<Trained> {
    let candidates = plan.candidates_for_networks();
    if plan.is_series() && candidates.is_empty() {
        return Ok(series::linear_members(plan, &folds)?.into_trained(folds));
    }
    let stability = StabilityTest::new(plan);
    let starts = baseline::starts(plan, &folds)?;
    let linear = match plan.is_series() {
        true => series::linear_members(plan, &folds)?,
        false => baseline::linear_members(plan, &folds, &starts, &stability)?,
    };
    let linear = linear.into_trained(folds.clone());
    if candidates.is_empty() {
        return Ok(linear);
    }

    let check = DivergenceCheck::new(plan, &stability, &linear.finished)?;
    let chosen = selection::for_committee(&check, candidates, &folds, &starts)?;
    let networks = networks::train(&check, &chosen, &folds, &starts)?;
    add_networks(&check, linear, &networks)
}

/// Gives the networks the share of the prediction that their held-out runs justify.
fn add_networks(check: &DivergenceCheck, linear: Trained, networks: &Networks) -> Result<Trained> {
    let plan = check.plan;
    let outputs = plan.record.layout.outputs;
    let Trained {
        finished,
        mut folds,
    } = linear;
    let errors = plan.job.map(folds.len(), |index| {
        let Fold { split, ensemble } = &folds[index];
        let ensemble = ensemble.with(&networks.by_fold[index], vec![1.0; outputs]);
        plan.rolling(&plan.model(&ensemble), &split.held_out)
    })?;
    let least_gain = if plan.is_series() {
        LEAST_SERIES_GAIN
    } else {
        LEAST_GAIN
    };
    let least_gain = least_gain.max(CHANCE_GAIN / (plan.samples() as f64).sqrt());
    let shares_without = |left_out: Option<usize>| -> Vec<f64> {
        let others = Vec::from_iter(
            (0..errors.len())
                .filter(|&fold| Some(fold) != left_out)
                .map(|fold| &errors[fold]),
        );
        (0..outputs)
            .map(|output| network_share(&others, output, networks.sensitivity, least_gain))
            .collect()
    };
    let shares = shares_without(None);
    let has_share = shares.iter().any(|&share| share > 0.0);
    let kept = if has_share {
        networks::refit(check, &networks.all)?
    } else {
        Vec::new()
    };

    // A fold is scored at the share that the other folds chose. It stands in for the finished model,
    // so its networks get no share of an output where they have none in that model.
    for (index, fold) in folds.iter_mut().enumerate() {
        let mut own = shares_without(Some(index));
        for (own, &share) in own.iter_mut().zip(&shares) {
            if kept.is_empty() || share == 0.0 {
                *own = 0.0;
            }
        }
        fold.ensemble = fold.ensemble.with(&networks.by_fold[index], own);
    }
    let finished = if kept.is_empty() {
        finished
    } else {
        finished.with(&kept, shares)
    };
    Ok(Trained { finished, folds })
}
