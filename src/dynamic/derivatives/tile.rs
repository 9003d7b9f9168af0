//! A system on a tile of windows: forward through time, and the gradient back through it.

use bytemuck::Zeroable;

use super::unrolled::Unrolled;
use super::windows::Window;
use crate::data::{Matrix, Rows};
use crate::dynamic::diagram::call::WantedSlopes;
use crate::dynamic::diagram::layout::Tap;
use crate::dynamic::diagram::ring::{Ring, add_product};
use crate::dynamic::diagram::system::Block;
use crate::error::Result;
use crate::kernel::{GradientSums, Pass};
use crate::simd::{Isa, Line, TILE, lines, slice, vectorised};

/// Multiply-adds between checks for an interruption.
const CHECK_WORK: usize = 300_000;

/// One thread's buffers for running a system on a tile of windows.
pub struct Simulator<'a> {
    setup: Unrolled<'a>,
    isa: Isa,
    pub ring: Ring<Line<f64>>,
    /// One for each network, and when taping one more for each use of any.
    pub passes: Vec<Pass<'a, f64>>,
    /// The equation's derivatives: at its last call or, when taping, at each.
    pub slopes: Vec<Vec<Line<f64>>>,
    /// For each output, its weight in the loss at the present sample and weight·residual.
    pub weights: Vec<Line<f64>>,
    weighted_errors: Vec<Line<f64>>,
    /// The lanes in use.
    pub lanes: usize,
    /// The next free entry of `passes` and of `slopes`, when taping.
    next_pass: usize,
    next_call: usize,
    staging: Vec<f64>,
    sums: Vec<GradientSums<f64>>,
}

/// What a forward run keeps for finding derivatives.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    /// The last block's derivatives.
    Slopes,
    /// All that the way back needs.
    Tape,
}

impl<'a> Simulator<'a> {
    pub fn new(setup: Unrolled<'a>) -> Self {
        let isa = Isa::current();
        let system = setup.system;
        Self {
            setup,
            isa,
            ring: Ring::new(system, system.history),
            passes: system
                .networks
                .iter()
                .map(|network| Pass::new(isa, network))
                .collect(),
            slopes: vec![Vec::new()],
            weights: lines(system.layout.outputs),
            weighted_errors: Vec::new(),
            lanes: 0,
            next_pass: 0,
            next_call: 0,
            staging: Vec::new(),
            sums: Vec::new(),
        }
    }

    /// The loss of up to a tile of windows. `visit` follows each block, and then with `None` each
    /// sample that may be scored.
    pub fn forward(
        &mut self,
        weights: &[f64],
        windows: &[Window],
        keep: Keep,
        mut visit: impl FnMut(&mut Self, Option<&Block>) -> Result<()>,
    ) -> Result<f64> {
        let system = self.setup.system;
        let outputs = self.weights.len();
        let length = windows
            .iter()
            .map(|window| window.end - window.start)
            .max()
            .unwrap_or(0);
        if keep == Keep::Tape && self.ring.mask < length {
            self.ring = Ring::new(system, length);
        }
        self.weighted_errors.resize(
            outputs * if keep == Keep::Tape { length } else { 1 },
            Line::ONES,
        );
        self.lanes = windows.len();
        self.next_pass = system.networks.len();
        self.next_call = 0;
        let mut losses = Line::<f64>::zeroed();
        let check_every = CHECK_WORK.div_ceil(system.work());
        for time in 0..length {
            self.ring.time = time;
            self.load(windows);
            for block in system.blocks(time) {
                self.run(block, weights, keep)?;
                visit(self, Some(block))?;
            }
            if time >= system.history {
                let present = &*self.ring.present();
                let first = if keep == Keep::Tape {
                    time * outputs
                } else {
                    0
                };
                let pairs = present[system.predicted..]
                    .iter()
                    .zip(&present[system.layout.measured()]);
                let lines = pairs
                    .zip(&self.weights)
                    .zip(&mut self.weighted_errors[first..]);
                vectorised! {
                    for (((predicted, measured), weight), weighted) in lines {
                        for lane in 0..TILE {
                            let error = predicted.0[lane] - measured.0[lane];
                            let error = if weight.0[lane] > 0.0 { error } else { 0.0 };
                            weighted.0[lane] = weight.0[lane] * error;
                            losses.0[lane] += weighted.0[lane] * error;
                        }
                    }
                }
                visit(self, None)?;
            }
            if time.is_multiple_of(check_every) {
                self.setup.job.check()?;
            }
        }
        Ok(slice::dot(&losses.0, &Line::ONES.0))
    }

    /// Takes the given variables from the record, and sets the gates and the weights.
    fn load(&mut self, windows: &[Window]) {
        let Unrolled {
            record,
            windows: all,
            ..
        } = self.setup;
        let layout = record.layout;
        let time = self.ring.time;
        let mut index = [0; TILE];
        let mut open = [1.0; TILE];
        let mut shares = [0.0; TILE];
        let mut running = [0.0; TILE];
        for (lane, window) in windows.iter().enumerate() {
            // A window that has ended stands still at its last row, so that it cannot overflow.
            let row = window.start + time;
            index[lane] = row.min(window.end - 1) as u32;
            running[lane] = f64::from(row < window.end);
            if (window.scored..window.end).contains(&row) {
                open[lane] = f64::from(all.forced);
                shares[lane] = all.shares[row];
            }
        }
        let present = self.ring.present();
        for tile in Rows::Listed(&index[..windows.len()]).tiles(0..windows.len()) {
            Matrix::new(&record.values, layout.width()).load(
                self.isa,
                &tile,
                present,
                &mut self.staging,
            );
        }
        let weights = &mut self.weights;
        // An interpolated output sets the state as a measured one does, but is never scored.
        let least_gate = f64::from(record.is_interpolated);
        vectorised! {
            for (gate, weight) in present[layout.gates()].iter_mut().zip(weights) {
                for lane in 0..TILE {
                    weight.0[lane] = gate.0[lane] * shares[lane];
                    gate.0[lane] = gate.0[lane].max(least_gate) * open[lane];
                }
            }
            present[layout.interval()].0.iter_mut().zip(running).for_each(|(interval, running)| *interval *= running);
        }
    }

    fn run(&mut self, block: &Block, weights: &[f64], keep: Keep) -> Result<()> {
        let system = self.setup.system;
        match block {
            Block::Sum { terms, to } => self.ring.sum_lines(terms, *to),
            Block::Mean { total, count, to } => self.ring.mean(*total, *count, *to),
            Block::Network { network, from, to } => {
                let mut position = *network;
                if keep == Keep::Tape {
                    position = self.next_pass;
                    self.next_pass += 1;
                    if position == self.passes.len() {
                        self.passes
                            .push(Pass::new(self.isa, &system.networks[*network]));
                    }
                }
                let pass = &mut self.passes[position];
                let weights = &weights[system.weights_of(*network)];
                pass.load_lines(from.iter().map(|&tap| self.ring.at(tap)), self.lanes);
                if keep == Keep::Nothing {
                    pass.forward(weights)
                } else {
                    pass.forward_with_slopes(weights, None)
                }
                // Lanes that are not in use hold zero, whatever an earlier tile left there.
                for (line, output) in self.ring.present()[*to..].iter_mut().zip(pass.outputs()) {
                    *line = *output;
                    line.0[self.lanes..].fill(0.0);
                }
            }
            Block::Equation { call, to } => {
                let position = self.next_call;
                self.next_call += usize::from(keep == Keep::Tape);
                self.slopes
                    .resize(self.slopes.len().max(position + 1), Vec::new());
                let slopes = (keep != Keep::Nothing).then_some(WantedSlopes {
                    layout: &system.layout,
                    slopes: &mut self.slopes[position],
                });
                call.run(self.setup.equation, &mut self.ring, *to, self.lanes, slopes)?;
            }
        }
        Ok(())
    }

    /// After a taped forward run, adds the loss's gradient by backpropagation through time.
    pub fn backward(&mut self, weights: &[f64], gradient: &mut [f64]) {
        let system = self.setup.system;
        let layout = self.setup.system.layout;
        if self.sums.is_empty() {
            let rows = TILE * self.setup.windows.longest();
            self.sums.extend(
                system
                    .networks
                    .iter()
                    .map(|network| GradientSums::new(self.isa, network, rows)),
            );
        }
        let mut adjoints = Ring::<Line<f64>>::new(system, system.history);
        let propagate =
            |adjoints: &mut Ring<Line<f64>>, tap: Tap, slope: &Line<f64>, adjoint: &Line<f64>| {
                if !layout.is_given(tap.variable) {
                    let total = adjoints.at_mut(tap);
                    vectorised! { add_product(total, slope, adjoint) }
                }
            };
        for time in (0..=self.ring.time).rev() {
            self.ring.time = time;
            adjoints.time = time;
            for k in (0..layout.outputs).filter(|_| time >= system.history) {
                let tap = Tap::now(system.predicted + k);
                propagate(
                    &mut adjoints,
                    tap,
                    &Line([2.0; TILE]),
                    &self.weighted_errors[time * layout.outputs + k],
                );
            }
            for block in system.blocks(time).iter().rev() {
                match block {
                    Block::Sum { terms, to } => {
                        let adjoint = *adjoints.at(Tap::now(*to));
                        for term in terms
                            .iter()
                            .filter(|term| !layout.is_given(term.tap.variable))
                        {
                            propagate(&mut adjoints, term.tap, &self.ring.slope(term), &adjoint);
                        }
                    }
                    Block::Mean { .. } => unreachable!("a system with a mean has no weights"),
                    Block::Network { network, from, to } => {
                        self.next_pass -= 1;
                        let pass = &mut self.passes[self.next_pass];
                        let weights = &weights[system.weights_of(*network)];
                        let deltas = pass.outputs_and_deltas().1;
                        deltas.copy_from_slice(&adjoints.present()[*to..][..deltas.len()]);
                        pass.backward(weights);
                        self.sums[*network].add(pass);
                        for (&tap, slope) in from.iter().zip(pass.input_gradient(None, weights)) {
                            propagate(&mut adjoints, tap, slope, &Line::ONES);
                        }
                    }
                    Block::Equation { call, to } => {
                        self.next_call -= 1;
                        let varying = call.varying(&layout);
                        for (result, slopes) in self.slopes[self.next_call]
                            .chunks(varying.len())
                            .enumerate()
                        {
                            let adjoint = *adjoints.at(Tap::now(to + result));
                            for ((tap, _), slope) in varying.iter().zip(slopes) {
                                propagate(&mut adjoints, *tap, slope, &adjoint);
                            }
                        }
                    }
                }
            }
            bytemuck::fill_zeroes(&mut adjoints.present()[layout.shocks().end..]);
        }
        for (network, sums) in self.sums.iter_mut().enumerate() {
            sums.flush(&mut gradient[system.weights_of(network)]);
        }
    }
}
