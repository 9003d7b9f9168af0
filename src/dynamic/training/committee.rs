//! The default model: networks blended with linear members, as far as held-out runs bear them out.
//!
//! Time is cut into folds, and each has a small committee that never trained on it. Those give the
//! networks' share and the validation figures. The finished committee has all their networks.

use super::networks::{self, Judge, Networks};
use super::plan::Plan;
use super::stages::{Fit, Split};
use super::stress::Stress;
use super::structure::Structure;
use super::{baseline, series};
use crate::dynamic::rolling::{Errors, Sums};
use crate::dynamic::statistics::mean;
use crate::dynamic::{Accuracy, Blend, DynamicMember, DynamicModel, Envelope, Scales};
use crate::error::Result;

// These were chosen on simulated plants, and on the training rows of measured ones.
/// Networks must lower the held-out squared error by this share to have any say. A series has
/// fewer runs to show it in.
const LEAST_GAIN: f64 = 0.12;
const LEAST_SERIES_GAIN: f64 = 0.3;
/// With few measurements, a gain of this over the root of their number may be chance.
const CHANCE_GAIN: f64 = 3.0;
/// The finished committee has more networks than a fold's, on more samples, so it deserves up to
/// this many times the share. That begins at this gain, and is whole at twice it.
const CONFIDENCE: f64 = 1.7;
const CLEAR_GAIN: f64 = 0.3;
/// The share is halved where the networks' fragility is this many times the linear model's squared
/// error.
const HALVING_FRAGILITY: f64 = 2.0;
/// A fold's squared error counts as at least this share of the linear model's usual one.
const ERROR_FLOOR: f64 = 1e-4;
const SHARES_TRIED: u32 = 200;
const MOST_LINEAR_MEMBERS: usize = 6;

#[derive(Clone)]
pub struct Member {
    pub structure: Structure,
    pub fit: Fit,
}

impl Member {
    pub fn solved(structure: Structure, weights: Vec<f64>) -> Self {
        Self { structure, fit: Fit::solved(weights) }
    }
}

/// Members, and how they are blended.
#[derive(Clone)]
pub struct Team {
    /// The networks, and then the linear members.
    pub members: Vec<Member>,
    pub blend: Blend,
}

impl Team {
    pub fn alone(member: Member) -> Self {
        Self { members: vec![member], blend: Blend::default() }
    }

    pub fn linear(members: Vec<Member>, linear_weights: Vec<f64>) -> Self {
        let network_shares = vec![0.0; members[0].structure.system.layout.outputs];
        Self { members, blend: Blend { linear_weights, network_shares } }
    }

    /// The same linear members, with these networks.
    pub fn with(&self, networks: &[Member], network_shares: Vec<f64>) -> Self {
        let members = [networks, &self.members].concat();
        Self { members, blend: Blend { network_shares, ..self.blend.clone() } }
    }

    pub fn model(&self, scales: &Scales, envelope: &Envelope) -> DynamicModel {
        let member = |Member { structure, fit }: &Member| DynamicMember {
            system: structure.system.clone(),
            weights: fit.weights.clone(),
            residuals: Vec::new(),
        };
        DynamicModel {
            scales: scales.clone(),
            members: self.members.iter().map(member).collect(),
            blend: self.blend.clone(),
            envelope: envelope.clone(),
            accuracy: Accuracy::default(),
            least_history: self
                .members
                .iter()
                .map(|each| each.structure.least_history())
                .max()
                .unwrap_or(0),
            end: None,
            prepared: Default::default(),
        }
    }
}

/// The linear members, fitted to all the training samples and to all but each fold.
pub struct Linear {
    pub finished: Vec<Member>,
    pub by_fold: Vec<Vec<Member>>,
    pub weights: Vec<f64>,
}

impl Linear {
    /// The positions and weights of those that have at least this share, heaviest first.
    pub fn heaviest(log_weights: &[f64], least: f64) -> Vec<(usize, f64)> {
        let top = log_weights.iter().copied().fold(f64::MIN, f64::max);
        let mut chosen = Vec::from_iter(
            log_weights.iter().map(|weight| (weight.max(f64::MIN) - top).exp()).enumerate(),
        );
        chosen.sort_by(|a, b| b.1.total_cmp(&a.1));
        chosen.truncate(MOST_LINEAR_MEMBERS);
        let total = |chosen: &[(usize, f64)]| chosen.iter().map(|each| each.1).sum::<f64>();
        let threshold = least * total(&chosen);
        chosen.retain(|each| each.1 >= threshold);
        let kept = total(&chosen);
        chosen.into_iter().map(|(index, weight)| (index, weight / kept)).collect()
    }
}

/// A finished model, and stand-ins for it that did not train on some of the samples.
pub struct Trained {
    pub finished: Team,
    pub folds: Vec<(Split, Team)>,
}

/// The networks' share, from the one with the least geometric mean of the folds' errors. So no one
/// fold decides, such as the only one in which a tank overflows.
fn network_share(errors: &[&Errors], output: usize, fragility: f64, least_gain: f64) -> f64 {
    let sums = Vec::from_iter(
        errors.iter().map(|each| each.total(output)).filter(|sums| sums.weight > 0.0),
    );
    let linear_error = mean(sums.iter().map(|sums| sums.linear / sums.weight));
    let log_error = |share: f64| {
        let of_fold = |sums: &Sums| sums.mean_square_at(share).max(ERROR_FLOOR * linear_error);
        mean(sums.iter().map(|sums| of_fold(sums).ln()))
    };
    let shares = (0..=SHARES_TRIED).map(|step| f64::from(step) / f64::from(SHARES_TRIED));
    let best = shares.min_by(|&a, &b| log_error(a).total_cmp(&log_error(b))).unwrap_or(0.0);
    let gain = 1.0 - (log_error(best) - log_error(0.0)).exp();
    if gain.is_nan() || gain < least_gain {
        return 0.0;
    }
    let confidence = 1.0 + (CONFIDENCE - 1.0) * (gain / CLEAR_GAIN - 1.0).clamp(0.0, 1.0);
    (confidence * best).min(1.0) / (1.0 + (fragility / (HALVING_FRAGILITY * linear_error)).powi(2))
}

pub fn fit(plan: &Plan, folds: Vec<Split>) -> Result<Trained> {
    let outputs = plan.record.layout.outputs;
    let stress = Stress::new(plan);
    let needs_starts = !plan.is_series() || !plan.candidates_for_networks().is_empty();
    let starts = if needs_starts { baseline::starts(plan, &folds)? } else { Vec::new() };
    let Linear { finished, by_fold, weights } = match plan.is_series() {
        true => series::linear_members(plan, &folds)?,
        false => baseline::linear_members(plan, &folds, &starts, &stress)?,
    };
    let linear = Team::linear(finished, weights.clone());
    let linear_by_fold =
        Vec::from_iter(by_fold.into_iter().map(|members| Team::linear(members, weights.clone())));

    let responses = stress.responses(&linear.model(plan.scales, plan.envelope))?;
    let judge = Judge { plan, stress: &stress, linear: responses };
    let Networks { all, by_fold: networks, fragility } = networks::train(&judge, &folds, &starts)?;
    let errors = plan.job.map(folds.len(), |fold| {
        let team = linear_by_fold[fold].with(&networks[fold], vec![1.0; outputs]);
        plan.rolling(&team.model(plan.scales, plan.envelope), &folds[fold].held_out)
    })?;
    let least_gain = if plan.is_series() { LEAST_SERIES_GAIN } else { LEAST_GAIN };
    let least_gain = least_gain.max(CHANCE_GAIN / (plan.samples() as f64).sqrt());
    let shares_without = |left_out: Option<usize>| -> Vec<f64> {
        let others = Vec::from_iter(
            (0..folds.len()).filter(|&fold| Some(fold) != left_out).map(|fold| &errors[fold]),
        );
        (0..outputs).map(|output| network_share(&others, output, fragility, least_gain)).collect()
    };
    let shares = shares_without(None);
    let has_share = shares.iter().any(|&share| share > 0.0);
    let kept = if has_share { networks::refit(&judge, &all)? } else { Vec::new() };
    // A fold is scored at the share that the others chose. It stands in for the finished model, so
    // networks have no say in an output where they have none there.
    let team_of = |fold: usize| {
        let mut own = shares_without(Some(fold));
        for (own, &share) in own.iter_mut().zip(&shares) {
            if kept.is_empty() || share == 0.0 {
                *own = 0.0;
            }
        }
        linear_by_fold[fold].with(&networks[fold], own)
    };
    let teams = Vec::from_iter((0..folds.len()).map(team_of));
    let finished = if kept.is_empty() { linear } else { linear.with(&kept, shares) };
    Ok(Trained { finished, folds: folds.into_iter().zip(teams).collect() })
}
