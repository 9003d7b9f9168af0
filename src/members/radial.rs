//! A member that is a weighted sum of radial basis functions.

use serde::{Deserialize, Serialize};

use super::buffers::{RowBuffers, RowSpace, TileSpace};
use super::function::{Function, Network, OnRows, OnTiles, Operation, TakeSlopes};
use super::stages;
use crate::features::{Features, RowFeatures};
use crate::kernel::{Basis, InputLayer, RowNetwork};
use crate::simd::{Isa, Line, Precision};

/// It works in f64 alone, since wide functions need large weights that cancel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Radial {
    pub basis: Basis,
    /// From the functions to the outputs, with no hidden layer.
    pub network: Network,
}

impl Function for Radial {
    fn family(&self) -> &'static str {
        "radial"
    }

    fn work(&self) -> usize {
        stages::work(self.networks()) + self.basis.work()
    }

    fn on_tiles<'a>(
        &'a self,
        features: &'a Features,
        precision: Precision,
    ) -> Box<dyn OnTiles<'a> + 'a> {
        stages::on_tiles(
            InputLayer {
                features,
                basis: Some(&self.basis),
            },
            self.networks(),
            precision,
        )
    }

    fn on_rows(&self, features: &Features, _: Precision) -> Box<dyn OnRows> {
        Box::new(RowRadial {
            features: RowFeatures::new(features),
            basis: self.basis.clone(),
            network: RowNetwork::new(&self.network.architecture, &self.network.weights),
        })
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
            basis: Some(&self.basis),
        };
        stages::input_slopes(layer, self.networks(), space, seeds, take);
    }

    fn lower(&self) -> Vec<Operation<'_>> {
        vec![
            Operation::BasisFunctions { basis: &self.basis },
            Operation::SumOfNetworks {
                networks: self.networks().to_vec(),
            },
        ]
    }

    fn is_sound(&self, n_inputs: usize, n_outputs: usize, precision: Precision) -> bool {
        precision == Precision::Float64
            && self.basis.is_sound(n_inputs)
            && self.network.is_sound(self.basis.n_outputs(), n_outputs)
    }

    fn networks(&self) -> &[Network] {
        std::slice::from_ref(&self.network)
    }

    fn networks_mut(&mut self) -> &mut [Network] {
        std::slice::from_mut(&mut self.network)
    }

    fn basis(&self) -> Option<&Basis> {
        Some(&self.basis)
    }
}

struct RowRadial {
    features: RowFeatures<f64>,
    basis: Basis,
    network: RowNetwork<f64>,
}

impl OnRows for RowRadial {
    fn add_outputs(&self, space: &mut RowSpace, outputs: &mut [Line<f64>]) {
        let isa = Isa::current();
        let RowBuffers {
            encoded,
            inputs,
            layers,
            radial,
            functions,
        } = space.buffers::<f64>();
        let inputs = self.features.apply(encoded, inputs);
        radial.x.resize(inputs.len(), Line::ONES);
        radial
            .x
            .iter_mut()
            .zip(inputs)
            .for_each(|(line, &input)| line.0[0] = input);
        functions.resize(self.basis.n_outputs(), Line::ONES);
        self.basis.apply(isa, radial, 1, functions);
        let values = self
            .network
            .run(isa, functions.iter().map(|line| line.0[0]), layers);
        stages::add_to_first_lanes(outputs, values);
    }
}
