//! Trained members, and sets of them that can be made into a model.

use super::blocks::Split;
use super::stages::Fit;
use super::structure::Structure;
use super::tuned::baseline::MOST_LINEAR_MEMBERS;
use crate::dynamic::accuracy::Accuracy;
use crate::dynamic::blend::Blend;
use crate::dynamic::envelope::Envelope;
use crate::dynamic::model::{DynamicMember, DynamicModel};
use crate::dynamic::scales::Scales;

/// A structure, with its trained weights.
#[derive(Clone)]
pub struct Member {
    pub structure: Structure,
    pub fit: Fit,
}

impl Member {
    pub fn solved(structure: Structure, weights: Vec<f64>) -> Self {
        Self {
            structure,
            fit: Fit::solved(weights),
        }
    }
}

/// Members and their blend, while they are being trained. [`Ensemble::model`] makes them runnable.
#[derive(Clone)]
pub struct Ensemble {
    /// The networks, and then the linear members.
    pub members: Vec<Member>,
    pub blend: Blend,
}

impl Ensemble {
    pub fn alone(member: Member) -> Self {
        Self {
            members: vec![member],
            blend: Blend::default(),
        }
    }

    pub fn linear(members: Vec<Member>, linear_weights: Vec<f64>) -> Self {
        let outputs = members
            .first()
            .map_or(0, |member| member.structure.system.layout.outputs);
        let network_shares = vec![0.0; outputs];
        Self {
            members,
            blend: Blend {
                linear_weights,
                network_shares,
            },
        }
    }

    /// See [`DynamicModel::main_member`].
    pub fn main_member(&self) -> &Member {
        &self.members[0]
    }

    /// The same linear members, with these networks.
    pub fn with(&self, networks: &[Member], network_shares: Vec<f64>) -> Self {
        let members = [networks, &self.members].concat();
        Self {
            members,
            blend: Blend {
                network_shares,
                ..self.blend.clone()
            },
        }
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
pub struct LinearMembers {
    pub finished: Vec<Member>,
    pub by_fold: Vec<Vec<Member>>,
    pub weights: Vec<f64>,
}

/// A candidate that becomes a linear member.
#[derive(Clone, Copy)]
pub struct Chosen {
    /// Its position among the candidates.
    pub index: usize,
    pub weight: f64,
}

/// The candidates that have at least this share of the weight, heaviest first. Their weights sum
/// to one.
pub fn heaviest(log_weights: &[f64], least: f64) -> Vec<Chosen> {
    let top = log_weights.iter().copied().fold(f64::MIN, f64::max);
    let relative = |(index, weight): (usize, &f64)| Chosen {
        index,
        weight: (weight.max(f64::MIN) - top).exp(),
    };
    let mut chosen = Vec::from_iter(log_weights.iter().enumerate().map(relative));
    chosen.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    chosen.truncate(MOST_LINEAR_MEMBERS);
    let total = |chosen: &[Chosen]| chosen.iter().map(|each| each.weight).sum::<f64>();
    let threshold = least * total(&chosen);
    chosen.retain(|each| each.weight >= threshold);
    let kept = total(&chosen);
    chosen
        .into_iter()
        .map(|each| Chosen {
            weight: each.weight / kept,
            ..each
        })
        .collect()
}

impl LinearMembers {
    /// A committee with no networks. `splits` are those that `by_fold` was fitted on.
    pub fn into_trained(self, splits: Vec<Split>) -> Trained {
        let fold = |(split, members)| Fold {
            split,
            ensemble: Ensemble::linear(members, self.weights.clone()),
        };
        let folds = splits.into_iter().zip(self.by_fold).map(fold).collect();
        Trained {
            finished: Ensemble::linear(self.finished, self.weights),
            folds,
        }
    }
}

/// A finished model, and stand-ins for it that did not train on some of the samples.
pub struct Trained {
    pub finished: Ensemble,
    pub folds: Vec<Fold>,
}

/// An ensemble that did not train on the held-out rows of its split.
pub struct Fold {
    pub split: Split,
    pub ensemble: Ensemble,
}
