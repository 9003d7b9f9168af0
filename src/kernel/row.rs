//! Forward through a network on one row, with the nodes along the vector lanes.
//!
//! Sums run in the same order as in [`super::Pass`], so a row gets the same bits either way.

use super::Architecture;
use super::activation::activate;
use crate::simd::product::{Scalars, Shape, Update, product};
use crate::simd::{Isa, Line, Real, TILE, flat, flat_mut, lines};

/// Rows of weights are padded to a multiple of this, which any vector's width divides.
const PADDING: usize = 16;

#[derive(Clone, Debug)]
pub struct RowNetwork<T: Real> {
    architecture: Architecture,
    /// For each set of links, sources × padded nodes.
    weights: Vec<Vec<Line<T>>>,
    /// The line of the scratch space at which each layer starts, and then where the last ends.
    starts: Vec<usize>,
}

impl<T: Real> RowNetwork<T> {
    pub fn new(architecture: &Architecture, weights: &[f64]) -> Self {
        let padded = architecture.links.iter().map(|links| {
            let stride = links.nodes.next_multiple_of(PADDING);
            let mut padded = lines((links.sources * stride).div_ceil(TILE));
            let rows = weights[links.weights()].chunks(links.nodes);
            for (to, from) in flat_mut(&mut padded).chunks_mut(stride).zip(rows) {
                to.iter_mut()
                    .zip(from)
                    .for_each(|(to, &from)| *to = T::of(from));
            }
            padded
        });
        let layers = &architecture.links[..=architecture.hidden.len()];
        let mut starts = vec![0];
        for width in layers
            .iter()
            .map(|links| links.sources)
            .chain([architecture.n_outputs])
        {
            starts.push(starts[starts.len() - 1] + width.div_ceil(TILE));
        }
        Self {
            architecture: architecture.clone(),
            weights: padded.collect(),
            starts,
        }
    }

    /// The outputs, which are left in `scratch`.
    #[inline]
    pub fn run<'s>(
        &self,
        isa: Isa,
        inputs: impl Iterator<Item = T>,
        scratch: &'s mut Vec<Line<T>>,
    ) -> &'s [T] {
        let end = self.starts[self.starts.len() - 1];
        if scratch.len() <= end {
            scratch.resize(end + 1, Line::ONES);
        }
        let (layers, spare) = scratch.split_at_mut(end);
        flat_mut(layers)
            .iter_mut()
            .zip(inputs)
            .for_each(|(to, value)| *to = value);
        for (links, weights) in self.architecture.links.iter().zip(&self.weights) {
            let (before, nodes) = layers.split_at_mut(self.starts[links.to]);
            let values = flat_mut(&mut before[self.starts[links.from]..]);
            values[links.fan_in()] = T::ONE;
            let stride = links.nodes.next_multiple_of(PADDING);
            product(
                isa,
                Scalars {
                    values,
                    row_step: 0,
                    depth_step: 1,
                },
                flat(weights),
                flat_mut(nodes),
                Shape {
                    rows: 1,
                    depth: links.sources,
                    width: links.nodes,
                    stride,
                },
                if links.has_bias {
                    Update::Set
                } else {
                    Update::Add
                },
            );
            match self
                .architecture
                .hidden
                .get(links.to - 1)
                .map(|layer| &layer.0[..])
            {
                None => {}
                Some(&[(activation, count)]) => {
                    activate(
                        isa,
                        activation,
                        &mut nodes[..count.div_ceil(TILE)],
                        None,
                        count,
                    );
                }
                Some(runs) => {
                    let mut rest = flat_mut(nodes);
                    for &(activation, count) in runs {
                        let run;
                        (run, rest) = rest.split_at_mut(count);
                        for part in run.chunks_mut(TILE) {
                            spare[0].0[..part.len()].copy_from_slice(part);
                            activate(isa, activation, &mut spare[..1], None, part.len());
                            part.copy_from_slice(&spare[0].0[..part.len()]);
                        }
                    }
                }
            }
        }
        &flat(&layers[self.starts[self.starts.len() - 2]..])[..self.architecture.n_outputs]
    }
}
