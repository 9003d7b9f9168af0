//! A member that is linear in its features.

use serde::{Deserialize, Serialize};

use super::buffers::TileSpace;
use super::function::{Function, Network, OnRows, OnTiles, Operation, TakeSlopes};
use super::stages;
use crate::features::Features;
use crate::kernel::InputLayer;
use crate::simd::{Line, Precision};

/// A network with no hidden layer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Linear {
    pub network: Network,
}

impl Linear {
    /// Of one input, for each output.
    pub fn slopes(&self, input: usize) -> &[f64] {
        &self.network.weights[self.network.architecture.output_links().outgoing(input)]
    }

    pub fn intercepts(&self) -> &[f64] {
        &self.network.weights[self.network.architecture.output_links().biases()]
    }
}

impl Function for Linear {
    fn family(&self) -> &'static str {
        "linear"
    }

    fn work(&self) -> usize {
        stages::work(self.networks())
    }

    fn on_tiles<'a>(
        &'a self,
        features: &'a Features,
        precision: Precision,
    ) -> Box<dyn OnTiles<'a> + 'a> {
        stages::on_tiles(
            InputLayer {
                features,
                basis: None,
            },
            self.networks(),
            precision,
        )
    }

    fn on_rows(&self, features: &Features, precision: Precision) -> Box<dyn OnRows> {
        stages::on_rows(features, self.networks(), precision)
    }

    fn input_slopes<'a>(
        &'a self,
        features: &Features,
        space: &mut TileSpace<'a>,
        seeds: &[Line<f64>],
        take: TakeSlopes,
    ) {
        let layer = InputLayer {
            features,
            basis: None,
        };
        stages::input_slopes(layer, self.networks(), space, seeds, take);
    }

    fn lower(&self) -> Vec<Operation<'_>> {
        vec![Operation::SumOfNetworks {
            networks: self.networks().to_vec(),
        }]
    }

    fn is_sound(&self, n_inputs: usize, n_outputs: usize, _: Precision) -> bool {
        self.network.is_sound(n_inputs, n_outputs) && self.network.architecture.hidden.is_empty()
    }

    fn networks(&self) -> &[Network] {
        std::slice::from_ref(&self.network)
    }

    fn networks_mut(&mut self) -> &mut [Network] {
        std::slice::from_mut(&mut self.network)
    }
}
