//! Forward and backward through a network on one tile.

use std::ops::Range;

use rand::Rng as _;

use super::activation::activate;
use super::basis::{Basis, Workspace};
use super::{Architecture, Links};
use crate::data::{Matrix, Tile};
use crate::features::Features;
use crate::random::Rng;
use crate::simd::product::{Scalars, Shape, Update, product};
use crate::simd::{Isa, Line, Real, TILE, flat, flat_mut, vectorised};

/// What a network sees of the columns: some features, or radial basis functions of them.
///
/// Its parameters are the basis's if it has one, and otherwise those of the features.
#[derive(Clone, Copy)]
pub struct InputLayer<'a> {
    pub features: &'a Features,
    pub basis: Option<&'a Basis>,
}

/// The chance that a hidden node is left out for a row, and the source of those chances.
pub struct Dropout<'a> {
    pub rate: f64,
    pub rng: &'a mut Rng,
}

/// One thread's buffers for one network.
pub struct Pass<'a, T: Real> {
    pub isa: Isa,
    pub rows: usize,
    architecture: &'a Architecture,
    /// The line at which each layer starts. A line of ones follows each layer but the last.
    starts: Vec<usize>,
    values: Vec<Line<T>>,
    /// Laid out as `values` from the first hidden layer on. The forward pass leaves the
    /// activations' slopes here, and the backward pass multiplies them into ∂loss/∂(net input).
    deltas: Vec<Line<T>>,
    columns: Vec<Line<T>>,
    staging: Vec<T>,
    radial: Workspace,
    input_slopes: Vec<Line<T>>,
}

impl<'a, T: Real> Pass<'a, T> {
    pub fn new(isa: Isa, architecture: &'a Architecture) -> Self {
        let mut pass = Self {
            isa,
            rows: 0,
            architecture,
            starts: Vec::new(),
            values: Vec::new(),
            deltas: Vec::new(),
            columns: Vec::new(),
            staging: Vec::new(),
            radial: Workspace::default(),
            input_slopes: Vec::new(),
        };
        pass.switch_to(architecture);
        pass
    }

    /// Reuses the buffers for another network.
    pub fn switch_to(&mut self, architecture: &'a Architecture) {
        self.architecture = architecture;
        self.starts.clear();
        self.starts.push(0);
        for links in &architecture.links[..=architecture.hidden.len()] {
            self.starts.push(self.starts[links.from] + links.sources);
        }
        let count = self.output_lines().end;
        if self.values.len() < count {
            self.values.resize(count, Line::ONES);
        }
        if self.deltas.len() < count - self.starts[1] {
            self.deltas.resize(count - self.starts[1], Line::ONES);
        }
        self.starts[1..]
            .iter()
            .for_each(|start| self.values[start - 1] = Line::ONES);
    }

    /// Takes a tile of `x` as the inputs: through `layer`, or with `None` as it is.
    pub fn load(&mut self, x: &Matrix, layer: Option<InputLayer>, tile: &Tile) {
        self.rows = tile.rows;
        let Some(layer) = layer else {
            return x.load(self.isa, tile, &mut self.values, &mut self.staging);
        };
        let mut columns = std::mem::take(&mut self.columns);
        columns.resize(x.columns, Line::ONES);
        x.load(self.isa, tile, &mut columns, &mut self.staging);
        self.load_columns(&columns, layer, tile.rows);
        self.columns = columns;
    }

    /// As [`Self::load`], from columns that are already in lines.
    pub fn load_columns(&mut self, columns: &[Line<T>], layer: InputLayer, rows: usize) {
        let InputLayer { features, basis } = layer;
        self.rows = rows;
        let Some(basis) = basis else {
            return features.expand(self.isa, columns, rows, &mut self.values);
        };
        self.radial.x.resize(features.len(), Line::ONES);
        features.expand(self.isa, doubles(columns), rows, &mut self.radial.x);
        basis.apply(
            self.isa,
            &mut self.radial,
            rows,
            bytemuck::cast_slice_mut(&mut self.values[..basis.n_outputs()]),
        );
    }

    /// Takes these lines as the inputs.
    pub fn load_lines<'l>(&mut self, lines: impl Iterator<Item = &'l Line<T>>, rows: usize) {
        self.rows = rows;
        self.values
            .iter_mut()
            .zip(lines)
            .for_each(|(to, from)| *to = *from);
    }

    /// After a backward pass, the derivatives in the network's own inputs.
    fn back_to_inputs(&mut self, weights: &[T]) {
        let mut slopes = std::mem::take(&mut self.input_slopes);
        slopes.resize(self.architecture.n_inputs, bytemuck::Zeroable::zeroed());
        for links in self
            .architecture
            .links
            .iter()
            .filter(|links| links.from == 0)
        {
            product(
                self.isa,
                Scalars {
                    values: &weights[links.weights()],
                    row_step: links.nodes,
                    depth_step: 1,
                },
                flat(self.deltas(links)),
                flat_mut(&mut slopes),
                Shape {
                    rows: links.fan_in(),
                    depth: links.nodes,
                    width: self.rows,
                    stride: TILE,
                },
                if links.has_bias {
                    Update::Set
                } else {
                    Update::Add
                },
            );
        }
        self.input_slopes = slopes;
    }

    /// After a backward pass, adds the derivatives in the input layer's parameters to `gradient`.
    pub fn add_input_layer_gradient(
        &mut self,
        layer: InputLayer,
        weights: &[T],
        gradient: &mut [f64],
    ) {
        self.back_to_inputs(weights);
        let Some(basis) = layer.basis else {
            return layer.features.add_gradient(
                &self.columns,
                &self.input_slopes,
                self.rows,
                gradient,
            );
        };
        let slopes = bytemuck::cast_slice_mut(&mut self.input_slopes);
        basis.to_distance_slopes(&self.radial, doubles(&self.values), self.rows, slopes);
        basis.add_gradient(self.isa, &mut self.radial, self.rows, slopes, gradient);
    }

    pub fn forward(&mut self, weights: &[T]) {
        self.propagate(weights, false, None);
    }

    /// A forward pass that prepares one call of [`Self::backward`].
    pub fn forward_with_slopes(&mut self, weights: &[T], dropout: Option<&mut Dropout>) {
        self.propagate(weights, true, dropout);
    }

    fn propagate(&mut self, weights: &[T], keep_slopes: bool, mut dropout: Option<&mut Dropout>) {
        for links in &self.architecture.links {
            let (before, nodes) = self.values.split_at_mut(self.starts[links.to]);
            let values = &weights[links.weights()];
            product(
                self.isa,
                Scalars {
                    values,
                    row_step: 1,
                    depth_step: links.nodes,
                },
                flat(&before[self.starts[links.from]..]),
                flat_mut(nodes),
                Shape {
                    rows: links.nodes,
                    depth: links.sources,
                    width: self.rows,
                    stride: TILE,
                },
                if links.has_bias {
                    Update::Set
                } else {
                    Update::Add
                },
            );
            let Some(layer) = self.architecture.hidden.get(links.to - 1) else {
                continue;
            };
            let slopes = &mut self.deltas[self.starts[links.to] - self.starts[1]..];
            let mut first = 0;
            for &(activation, count) in &layer.0 {
                let run = first..first + count;
                let slopes = keep_slopes.then_some(&mut slopes[run.clone()]);
                activate(self.isa, activation, &mut nodes[run], slopes, self.rows);
                first += count;
            }
            if let Some(dropout) = &mut dropout {
                drop_nodes(dropout, &mut nodes[..links.nodes], slopes);
            }
        }
    }

    /// Carries the outputs' deltas back to every hidden layer.
    pub fn backward(&mut self, weights: &[T]) {
        for links in self.architecture.links[1..=self.architecture.hidden.len()]
            .iter()
            .rev()
        {
            let (before, after) = self
                .deltas
                .split_at_mut(self.starts[links.to] - self.starts[1]);
            product(
                self.isa,
                Scalars {
                    values: &weights[links.weights()],
                    row_step: links.nodes,
                    depth_step: 1,
                },
                flat(after),
                flat_mut(&mut before[self.starts[links.from] - self.starts[1]..]),
                Shape {
                    rows: links.fan_in(),
                    depth: links.nodes,
                    width: self.rows,
                    stride: TILE,
                },
                Update::Multiply,
            );
        }
    }

    /// What [`Self::forward_with_slopes`] left, for several calls of [`Self::backward_from`].
    pub fn saved_slopes(&self) -> Vec<Line<T>> {
        self.deltas.clone()
    }

    /// A backward pass that gives one output's derivatives.
    pub fn backward_from(&mut self, output: usize, saved: &[Line<T>], weights: &[T]) {
        self.deltas.copy_from_slice(saved);
        let deltas = self.outputs_and_deltas().1;
        bytemuck::fill_zeroes(deltas);
        deltas[output] = Line::ONES;
        self.backward(weights);
    }

    /// As the last call of [`Self::input_gradient`] left them.
    pub fn input_slopes(&self) -> &[Line<T>] {
        &self.input_slopes
    }

    /// The lines that feed these links, the constant included.
    pub fn sources(&self, links: &Links) -> &[Line<T>] {
        &self.values[self.starts[links.from]..][..links.sources]
    }

    pub fn deltas(&self, links: &Links) -> &[Line<T>] {
        &self.deltas[self.starts[links.to] - self.starts[1]..][..links.nodes]
    }

    fn output_lines(&self) -> Range<usize> {
        let first = self.starts[self.starts.len() - 1];
        first..first + self.architecture.n_outputs
    }

    pub fn outputs(&self) -> &[Line<T>] {
        &self.values[self.output_lines()]
    }

    pub fn outputs_and_deltas(&mut self) -> (&mut [Line<T>], &mut [Line<T>]) {
        let lines = self.output_lines();
        let deltas = &mut self.deltas[lines.start - self.starts[1]..][..lines.len()];
        (&mut self.values[lines], deltas)
    }

    /// After a backward pass, writes for each weight the rows' source × delta, `stride` apart:
    /// the derivative of whatever the outputs' deltas describe.
    pub fn jacobian(&self, matrix: &mut [T], stride: usize) {
        let mut columns = matrix.chunks_mut(stride);
        let width = self.rows.next_multiple_of(8);
        vectorised! {
            for links in &self.architecture.links {
                for source in self.sources(links) {
                    for (delta, column) in self.deltas(links).iter().zip(&mut columns) {
                        let factors = source.0.iter().zip(&delta.0);
                        for (entry, (&source, &delta)) in column[..width].iter_mut().zip(factors) {
                            *entry = source * delta;
                        }
                    }
                }
            }
        }
    }
}

/// Zeroes each output with the dropout rate, and scales the rest so that the mean stays.
fn drop_nodes<T: Real>(dropout: &mut Dropout, nodes: &mut [Line<T>], slopes: &mut [Line<T>]) {
    let threshold = (dropout.rate * 65536.0) as u16;
    let kept = T::of(65536.0 / (65536.0 - f64::from(threshold)));
    vectorised! {
        for (node, slope) in nodes.iter_mut().zip(slopes.iter_mut()) {
            let draws: [u64; TILE / 4] = std::array::from_fn(|_| dropout.rng.next_u64());
            let draws: [u16; TILE] = bytemuck::cast(draws);
            for (row, draw) in draws.into_iter().enumerate() {
                let factor = if draw < threshold { T::ZERO } else { kept };
                node.0[row] *= factor;
                slope.0[row] *= factor;
            }
        }
    }
}

fn doubles<T: Real>(lines: &[Line<T>]) -> &[Line<f64>] {
    assert_eq!(size_of::<T>(), 8, "radial basis functions work in f64");
    bytemuck::cast_slice(lines)
}

impl Pass<'_, f64> {
    /// After a backward pass, the derivatives in the inputs: those of the basis, if there is one.
    pub fn input_gradient(&mut self, basis: Option<&Basis>, weights: &[f64]) -> &[Line<f64>] {
        self.back_to_inputs(weights);
        if let Some(basis) = basis {
            basis.to_distance_slopes(
                &self.radial,
                &self.values,
                self.rows,
                &mut self.input_slopes,
            );
            self.input_slopes =
                basis.input_gradient(self.isa, &mut self.radial, self.rows, &self.input_slopes);
        }
        &self.input_slopes
    }
}
