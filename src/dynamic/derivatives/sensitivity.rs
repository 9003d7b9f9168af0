//! Every variable's derivatives in all the weights, carried forward through time. Those of the
//! predictions are the rows of the Jacobian that Levenberg-Marquardt needs.

use std::ops::Range;

use faer::Mat;

use super::tile::Simulator;
use crate::dynamic::diagram::layout::Tap;
use crate::dynamic::diagram::system::{Block, System};
use crate::kernel::Pass;
use crate::optim::objective::Gram;
use crate::simd::{Isa, Line, TILE, V, flat, flat_mut, kernel, lines, vectorised};

/// Lanes come in multiples of this, as [`crate::kernel::Pass::jacobian`] writes them.
pub const GROUP: usize = 8;
/// This many weights share each load of a slope, which also hides the latency of the sums.
const WEIGHTS_AT_ONCE: usize = 8;

/// The slots of one variable, which hold its derivatives at its `depth` most recent samples.
#[derive(Clone, Copy)]
struct Place {
    start: usize,
    depth: usize,
}

/// Where each variable's derivatives are kept. A given variable has no slots.
pub struct SlotTable {
    places: Vec<Place>,
    pub count: usize,
}

impl SlotTable {
    pub fn new(system: &System) -> Self {
        let mut depths = vec![1; system.n_variables];
        for tap in system.step.iter().flat_map(Block::taps) {
            depths[tap.variable] = depths[tap.variable].max(tap.lag + 1);
        }
        let mut count = 0;
        let place = |(variable, depth): (usize, usize)| {
            let start = count;
            count += if system.layout.is_given(variable) {
                0
            } else {
                depth
            };
            Place { start, depth }
        };
        let places = depths.into_iter().enumerate().map(place).collect();
        Self { places, count }
    }
}

/// One variable's derivatives at one time: weights × lanes.
#[derive(Clone, Default)]
struct Slot {
    derivatives: Vec<Line<f64>>,
    /// A measured value has none, and the chain rule can pass it by.
    is_zero: bool,
}

/// The pass that computed a variable, and the range of its network's weights.
struct OwnPass<'p, 'a> {
    pass: &'p Pass<'a, f64>,
    weights: Range<usize>,
}

/// The derivatives of a tile's variables in the weights, and the Gauss-Newton matrix so far.
pub struct Sensitivities<'a> {
    system: &'a System,
    places: Vec<Place>,
    slots: Vec<Slot>,
    /// The lanes of a slot.
    width: usize,
    /// Of the Jacobian with the residuals as a last column, so that it also gives the gradient.
    gram: Gram<f64>,
    product: Mat<f64>,
}

kernel! {
    /// to ← Σ slope·from, plus `to` if it `adds`. Each of `to` and `from` has `width` lanes for
    /// each weight.
    fn chain<T, S>(simd, to: &mut [T], adds: bool, width: usize, links: &[(&Line<T>, &[T])]) {
        let lanes = V::<T, S>::LANES;
        let vectors = width / lanes;
        for (block, to) in to.chunks_exact_mut(WEIGHTS_AT_ONCE * width).enumerate() {
            for vector in 0..vectors {
                let first = vector * lanes;
                let mut sums = [V::<T, S>::of(simd, 0.0); WEIGHTS_AT_ONCE];
                if adds {
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = V::load(simd, &to[first + i * width..]);
                    }
                }
                for (slope, from) in links {
                    let slope = slope.get(simd, vector);
                    let from = &from[block * WEIGHTS_AT_ONCE * width + first..][..(WEIGHTS_AT_ONCE - 1) * width + lanes];
                    for (i, sum) in sums.iter_mut().enumerate() {
                        *sum = slope.mul_add(V::load(simd, &from[i * width..]), *sum);
                    }
                }
                for (i, sum) in sums.into_iter().enumerate() {
                    sum.store(&mut to[first + i * width..]);
                }
            }
        }
    }
}

impl<'a> Sensitivities<'a> {
    /// For tiles of at most `lanes` windows.
    pub fn new(system: &'a System, lanes: usize) -> Self {
        let SlotTable { places, count } = SlotTable::new(system);
        let size = system.n_weights();
        let width = lanes.next_power_of_two().max(GROUP);
        let derivatives = lines((size.next_multiple_of(WEIGHTS_AT_ONCE) * width).div_ceil(TILE));
        Self {
            system,
            places,
            slots: vec![
                Slot {
                    derivatives,
                    is_zero: false
                };
                count
            ],
            width,
            gram: Gram::new(size + 1),
            product: Mat::zeros(size + 1, size + 1),
        }
    }

    fn slot(&self, tap: Tap, time: usize) -> usize {
        let Place { start, depth } = self.places[tap.variable];
        start + (time - tap.lag) % depth
    }

    /// Sets a variable's derivatives to those that its taps bring, plus those of the pass that
    /// computed it, in that network's range of the weights.
    fn set<'l>(
        &mut self,
        variable: usize,
        time: usize,
        own: Option<OwnPass>,
        links: impl Iterator<Item = (Tap, &'l Line<f64>)>,
    ) {
        let position = self.slot(Tap::now(variable), time);
        let mut slot = std::mem::take(&mut self.slots[position]);
        let links: Vec<_> = links
            // Nothing before the start of a window depends on the weights.
            .filter(|(tap, _)| tap.lag <= time && !self.system.layout.is_given(tap.variable))
            .filter(|(_, slope)| slope.0[..self.width].iter().any(|&slope| slope != 0.0))
            .map(|(tap, slope)| (slope, &self.slots[self.slot(tap, time)]))
            .filter(|(_, from)| !from.is_zero)
            .map(|(slope, from)| (slope, flat(&from.derivatives)))
            .collect();
        let derivatives = flat_mut(&mut slot.derivatives);
        let is_zero = own.is_none() && links.is_empty();
        if let Some(OwnPass { pass, weights }) = &own {
            derivatives[..weights.start * self.width].fill(0.0);
            pass.jacobian(&mut derivatives[weights.start * self.width..], self.width);
            derivatives[weights.end * self.width..].fill(0.0);
        } else if is_zero && !slot.is_zero {
            derivatives.fill(0.0);
        }
        if !links.is_empty() {
            chain(
                Isa::current(),
                derivatives,
                own.is_some(),
                self.width,
                &links,
            );
        }
        self.slots[position] = Slot { is_zero, ..slot };
    }

    /// After the simulator has run a block.
    pub fn follow(&mut self, simulator: &mut Simulator, block: &Block, weights: &[f64]) {
        let time = simulator.ring.time;
        match block {
            Block::Sum { terms, to } => {
                let slopes: Vec<_> = terms
                    .iter()
                    .map(|term| simulator.ring.slope(term))
                    .collect();
                self.set(
                    *to,
                    time,
                    None,
                    terms.iter().map(|term| term.tap).zip(&slopes),
                );
            }
            Block::Mean { .. } => unreachable!("a system with a mean has no weights"),
            Block::Network { network, from, to } => {
                let pass = &mut simulator.passes[*network];
                let own = self.system.weights_of(*network);
                let weights = &weights[own.clone()];
                let slopes = pass.saved_slopes();
                for output in 0..pass.outputs().len() {
                    pass.backward_from(output, &slopes, weights);
                    pass.input_gradient(None, weights);
                    let links = from.iter().copied().zip(pass.input_slopes());
                    self.set(
                        to + output,
                        time,
                        Some(OwnPass {
                            pass,
                            weights: own.clone(),
                        }),
                        links,
                    );
                }
            }
            Block::Equation { call, to } => {
                let varying = call.varying(&self.system.layout);
                for (result, slopes) in simulator.slopes[0].chunks(varying.len()).enumerate() {
                    self.set(
                        to + result,
                        time,
                        None,
                        varying.iter().map(|&(tap, _)| tap).zip(slopes),
                    );
                }
            }
        }
    }

    /// Adds the present sample's rows of the Jacobian. Returns whether that took a matrix product.
    pub fn score(&mut self, simulator: &Simulator) -> bool {
        let system = self.system;
        let ring = &simulator.ring;
        let mut flushed = false;
        for (k, weights) in simulator.weights.iter().enumerate() {
            if weights.0.iter().all(|&weight| weight == 0.0) {
                continue;
            }
            let predicted = Tap::now(system.predicted + k);
            let measured = ring.at(Tap::now(system.layout.measured().start + k));
            let misses: [f64; TILE] =
                std::array::from_fn(|lane| ring.at(predicted).0[lane] - measured.0[lane]);
            let slot = flat(&self.slots[self.slot(predicted, ring.time)].derivatives);
            let columns = slot
                .chunks(self.width)
                .take(system.n_weights())
                .chain([&misses[..self.width]]);
            let is_full = self.gram.append_with(simulator.lanes, |matrix, stride| vectorised! {
                let roots = weights.0.map(|weight| (2.0 * weight).sqrt());
                for (to, from) in matrix.chunks_mut(stride).zip(columns) {
                    let groups = to.as_chunks_mut::<GROUP>().0.iter_mut().zip(from.as_chunks::<GROUP>().0.iter());
                    for ((to, from), roots) in groups.zip(roots.as_chunks::<GROUP>().0.iter()) {
                        for lane in 0..GROUP {
                            to[lane] = if roots[lane] > 0.0 { roots[lane] * from[lane] } else { 0.0 };
                        }
                    }
                }
            });
            if is_full {
                self.gram.flush(&mut self.product);
                flushed = true;
            }
        }
        flushed
    }

    /// The lower triangle of [J, r]ᵀ·2W·[J, r].
    pub fn finish(mut self) -> Mat<f64> {
        self.gram.flush(&mut self.product);
        self.product
    }
}
