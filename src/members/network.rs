//! A member that is a network with hidden layers.

use serde::{Deserialize, Serialize};

use super::buffers::TileSpace;
use super::function::{Function, Network, OnRows, OnTiles, Operation, TakeSlopes};
use super::stages;
use crate::features::Features;
use crate::kernel::InputLayer;
use crate::simd::{Line, Precision};

/// One network or, after boosting, a sum of several of one shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Multilayer {
    pub stages: Vec<Network>,
}

impl Function for Multilayer {
    fn family(&self) -> &'static str {
        "network"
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
        let Some(first) = self.stages.first() else {
            return false;
        };
        self.stages.iter().all(|stage| {
            stage.is_sound(n_inputs, n_outputs)
                && stage.architecture.hidden == first.architecture.hidden
        })
    }

    fn networks(&self) -> &[Network] {
        &self.stages
    }

    fn networks_mut(&mut self) -> &mut [Network] {
        &mut self.stages
    }
}
