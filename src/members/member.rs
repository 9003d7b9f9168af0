//! A member of any kind, with its features, its precision and its share of the average.

use serde::{Deserialize, Serialize};

use super::function::{Function, Network, OnRows, OnTiles, Operation};
use super::linear::Linear;
use super::network::Multilayer;
use super::radial::Radial;
use crate::encoding::Encoding;
use crate::error::{Error, Result};
use crate::features::Features;
use crate::kernel::{Basis, InputLayer, Layer};
use crate::simd::Precision;

/// The kinds of member. Each is a [`Function`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum MemberKind {
    Network(Multilayer),
    Radial(Radial),
    Linear(Linear),
}

impl MemberKind {
    /// The kind that a network is, on this basis or on none.
    pub fn of(network: Network, basis: Option<Basis>) -> Self {
        match basis {
            Some(basis) => Self::Radial(Radial { basis, network }),
            None if network.architecture.hidden.is_empty() => Self::Linear(Linear { network }),
            None => Self::Network(Multilayer {
                stages: vec![network],
            }),
        }
    }
}

/// One of the functions that a model averages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// Its share of the average.
    pub weight: f64,
    /// In a committee, the fold that it was not trained on.
    pub fold: Option<usize>,
    pub features: Features,
    /// That of its predictions.
    pub precision: Precision,
    pub kind: MemberKind,
}

/// All that an export needs of a member.
#[derive(Serialize)]
pub struct LoweredMember<'a> {
    weight: f64,
    precision: Precision,
    features: &'a Features,
    operations: Vec<Operation<'a>>,
}

impl Member {
    pub fn function(&self) -> &dyn Function {
        match &self.kind {
            MemberKind::Network(own) => own,
            MemberKind::Radial(own) => own,
            MemberKind::Linear(own) => own,
        }
    }

    pub fn function_mut(&mut self) -> &mut dyn Function {
        match &mut self.kind {
            MemberKind::Network(own) => own,
            MemberKind::Radial(own) => own,
            MemberKind::Linear(own) => own,
        }
    }

    /// With all the weight, and no fold.
    pub fn alone(features: Features, precision: Precision, kind: MemberKind) -> Self {
        Self {
            weight: 1.0,
            fold: None,
            features,
            precision,
            kind,
        }
    }

    pub fn on_tiles<'a>(&'a self) -> Box<dyn OnTiles<'a> + 'a> {
        self.function().on_tiles(&self.features, self.precision)
    }

    pub fn on_rows(&self) -> Box<dyn OnRows> {
        self.function().on_rows(&self.features, self.precision)
    }

    pub fn lower(&self) -> LoweredMember<'_> {
        LoweredMember {
            weight: self.weight,
            precision: self.precision,
            features: &self.features,
            operations: self.function().lower(),
        }
    }

    /// Multiply-adds for one row, once it has its inputs.
    pub fn work(&self) -> usize {
        self.function().work()
    }

    pub fn is_linear(&self) -> bool {
        matches!(self.kind, MemberKind::Linear(_))
    }

    /// What its networks read.
    pub fn input_layer(&self) -> InputLayer<'_> {
        InputLayer {
            features: &self.features,
            basis: self.function().basis(),
        }
    }

    /// The hidden layers of each of its networks.
    pub fn hidden(&self) -> &[Layer] {
        self.network()
            .map_or(&[], |network| &network.architecture.hidden)
    }

    /// Its network or, of several stages, the last.
    pub fn network(&self) -> Result<&Network> {
        self.function().networks().last().ok_or_else(no_network)
    }

    pub fn network_mut(&mut self) -> Result<&mut Network> {
        self.function_mut()
            .networks_mut()
            .last_mut()
            .ok_or_else(no_network)
    }

    /// For one that was read from a file. `extra` numeric columns follow the encoding's.
    pub fn is_sound(&self, encoding: &Encoding, extra: usize, n_outputs: usize) -> bool {
        self.features.is_sound(encoding, extra)
            && self
                .function()
                .is_sound(self.features.len(), n_outputs, self.precision)
    }
}

fn no_network() -> Error {
    Error::Setting("this needs a network, and the model has a member of another kind".into())
}
