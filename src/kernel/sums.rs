//! The gradient of the weights, Σ source × delta over the rows of many tiles.

use super::{Architecture, Links, Pass};
use crate::simd::outer::{add_products, fold};
use crate::simd::product::{Scalars, Shape, Update, product};
use crate::simd::transpose::scatter;
use crate::simd::{Isa, Line, Real, TILE, flat_mut, lines, vectorised};

/// Which way the vector lanes run while one set of links is summed.
#[derive(Clone, Copy)]
enum Lanes {
    /// A vector of partial sums for each weight. No lane is idle however few the nodes, but the
    /// sums outgrow the cache in wide layers and must be folded at the end.
    AlongRows,
    /// The deltas are transposed, and each weight has one sum, in rows padded to `stride`.
    AlongNodes { stride: usize },
}

impl Lanes {
    /// Compares rough counts of vector operations for a run of `rows` rows between folds.
    fn cheapest(links: &Links, lanes: usize, bytes: usize, rows: usize) -> Self {
        let weights = links.weights().len();
        let stride = links.nodes.next_multiple_of(lanes);
        let tiles = rows.div_ceil(TILE);
        let vectors = rows.div_ceil(lanes);
        let update = if weights * lanes * bytes <= 16_384 {
            2
        } else {
            6
        };
        let along_rows = weights * (vectors + update * tiles + 6);
        let along_nodes =
            links.sources * stride / lanes * (rows + 2 * tiles) + 4 * stride * vectors;
        if along_rows <= along_nodes {
            Self::AlongRows
        } else {
            Self::AlongNodes { stride }
        }
    }
}

pub struct GradientSums<T: Real> {
    parts: Vec<(Links, Lanes, Vec<Line<T>>)>,
    transposed: Vec<Line<T>>,
    isa: Isa,
}

impl<T: Real> GradientSums<T> {
    /// `rows` is how many rows are usually added between two flushes.
    pub fn new(isa: Isa, architecture: &Architecture, rows: usize) -> Self {
        let lanes = isa.lanes::<T>();
        let mut widest = 0;
        let parts = architecture.links.iter().map(|&links| {
            let layout = Lanes::cheapest(&links, lanes, size_of::<T>(), rows);
            let size = match layout {
                Lanes::AlongRows => links.weights().len().next_multiple_of(lanes) * lanes,
                Lanes::AlongNodes { stride } => {
                    widest = widest.max(stride);
                    links.sources * stride
                }
            };
            (links, layout, lines(size.div_ceil(TILE)))
        });
        Self {
            parts: parts.collect(),
            transposed: lines(widest),
            isa,
        }
    }

    /// Adds a tile on which the backward pass has run.
    pub fn add(&mut self, pass: &Pass<T>) {
        for (links, layout, sums) in &mut self.parts {
            let sources = pass.sources(links);
            let deltas = pass.deltas(links);
            let sums = flat_mut(sums);
            match *layout {
                Lanes::AlongRows => add_products(self.isa, sources, deltas, pass.rows, sums),
                Lanes::AlongNodes { stride } => {
                    let transposed = flat_mut(&mut self.transposed);
                    scatter(self.isa, deltas, pass.rows, transposed);
                    let values = crate::simd::flat(sources);
                    let a = Scalars {
                        values,
                        row_step: TILE,
                        depth_step: 1,
                    };
                    let shape = Shape {
                        rows: sources.len(),
                        depth: pass.rows,
                        width: stride,
                        stride,
                    };
                    product(self.isa, a, transposed, sums, shape, Update::Add);
                }
            }
        }
    }

    /// Adds the sums to `gradient` and clears them.
    pub fn flush(&mut self, gradient: &mut [f64]) {
        for (links, layout, sums) in &mut self.parts {
            let gradient = &mut gradient[links.weights()];
            let sums = flat_mut(sums);
            match *layout {
                Lanes::AlongRows => fold(self.isa, sums, gradient),
                Lanes::AlongNodes { stride } => {
                    // Without padding the rows form one long run.
                    let whole = (gradient.len(), gradient.len());
                    let (nodes, stride) = if stride == links.nodes {
                        whole
                    } else {
                        (links.nodes, stride)
                    };
                    let runs = gradient.chunks_mut(nodes).zip(sums.chunks_mut(stride));
                    vectorised! {
                        for (totals, sums) in runs {
                            for (total, sum) in totals.iter_mut().zip(sums.iter()) {
                                *total += sum.widen();
                            }
                        }
                    }
                    sums.fill(T::ZERO);
                }
            }
        }
    }
}
