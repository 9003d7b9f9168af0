//! A sum of networks that read the same inputs, each one a *stage*.
//! Network, radial and linear members all end in one.

use super::buffers::{Buffered, RowBuffers, RowSpace, TileSpace, add_lines};
use super::function::{Network, OnRows, OnTiles, TakeSlopes};
use crate::features::{Features, RowFeatures};
use crate::kernel::{InputLayer, RowNetwork};
use crate::simd::{Isa, Line, Precision, Real, with_precision};

pub fn work(stages: &[Network]) -> usize {
    stages.iter().map(|stage| stage.architecture.work()).sum()
}

struct TileStages<'a, T> {
    layer: InputLayer<'a>,
    stages: &'a [Network],
    /// Each stage's, in the working precision.
    weights: Vec<Vec<T>>,
}

pub fn on_tiles<'a>(
    layer: InputLayer<'a>,
    stages: &'a [Network],
    precision: Precision,
) -> Box<dyn OnTiles<'a> + 'a> {
    fn narrowed<T: Real>(stage: &Network) -> Vec<T> {
        stage.weights.iter().map(|&weight| T::of(weight)).collect()
    }
    with_precision!(precision, T => {
        Box::new(TileStages { layer, stages, weights: stages.iter().map(narrowed::<T>).collect() })
    })
}

impl<'a, T: Buffered> OnTiles<'a> for TileStages<'a, T> {
    fn add_outputs(&self, space: &mut TileSpace<'a>, outputs: &mut [Line<f64>]) {
        for (stage, weights) in self.stages.iter().zip(&self.weights) {
            let pass = space.pass(self.layer, &stage.architecture);
            pass.forward(weights);
            add_lines(outputs, 1.0, pass.outputs());
        }
    }
}

struct RowStages<T: Real> {
    features: RowFeatures<T>,
    stages: Vec<RowNetwork<T>>,
}

/// For stages that read the features themselves.
pub fn on_rows(features: &Features, stages: &[Network], precision: Precision) -> Box<dyn OnRows> {
    with_precision!(precision, T => {
        let laid_out = |stage: &Network| RowNetwork::<T>::new(&stage.architecture, &stage.weights);
        let stages = stages.iter().map(laid_out).collect();
        Box::new(RowStages { features: RowFeatures::new(features), stages })
    })
}

impl<T: Buffered> OnRows for RowStages<T> {
    fn add_outputs(&self, space: &mut RowSpace, outputs: &mut [Line<f64>]) {
        let isa = Isa::current();
        let RowBuffers {
            encoded,
            inputs,
            layers,
            ..
        } = space.buffers::<T>();
        let inputs = self.features.apply(encoded, inputs);
        for stage in &self.stages {
            add_to_first_lanes(outputs, stage.run(isa, inputs.iter().copied(), layers));
        }
    }
}

#[inline]
pub fn add_to_first_lanes<T: Real>(sums: &mut [Line<f64>], values: &[T]) {
    sums.iter_mut()
        .zip(values)
        .for_each(|(sum, value)| sum.0[0] += value.widen());
}

/// By backpropagation, one stage at a time.
pub fn input_slopes<'a>(
    layer: InputLayer,
    stages: &'a [Network],
    space: &mut TileSpace<'a>,
    seeds: &[Line<f64>],
    take: TakeSlopes,
) {
    for Network {
        architecture,
        weights,
    } in stages
    {
        let pass = space.pass::<f64>(layer, architecture);
        pass.forward_with_slopes(weights, None);
        let (_, deltas) = pass.outputs_and_deltas();
        deltas.copy_from_slice(seeds);
        pass.backward(weights);
        take(pass.input_gradient(layer.basis, weights));
    }
}
