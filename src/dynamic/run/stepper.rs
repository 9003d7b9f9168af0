//! A fitted model on one path, a sample at a time.

use serde::{Deserialize, Serialize};

use super::blend::Prediction;
use super::envelope::{Excess, STRAYED};
use super::equation::Equation;
use super::model::DynamicModel;
use super::ring::Ring;
use super::system::{Block, Tap};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::simd::{Isa, Line};

/// An output this many sds from the mean has blown up.
pub const BLOW_UP: f64 = 1e6;

/// Each member's delay lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub rings: Vec<Ring<f64>>,
}

/// What a stepper keeps between steps only to save allocating it.
#[derive(Default)]
pub struct Buffers {
    pub lines: Vec<Line<f64>>,
    /// The row that the networks are given.
    guided: Vec<f64>,
    predictions: Vec<Prediction>,
}

pub struct Stepper<'a> {
    pub model: &'a DynamicModel,
    pub equation: Option<&'a dyn Equation>,
    pub buffers: &'a mut Buffers,
}

impl DynamicModel {
    /// Before any sample.
    pub fn blank_state(&self) -> State {
        let systems = self.members.iter().map(|member| &member.system);
        State { rings: systems.map(|system| Ring::new(system, system.history)).collect() }
    }

    /// Whether a state from outside has the delay lines of these members.
    pub fn has_shape_of(&self, state: &State) -> bool {
        let blank = self.blank_state().rings;
        let is_alike = |(blank, ring): (&Ring<f64>, &Ring<f64>)| {
            (blank.values.len(), blank.width, blank.mask)
                == (ring.values.len(), ring.width, ring.mask)
        };
        blank.len() == state.rings.len() && blank.iter().zip(&state.rings).all(is_alike)
    }

    /// Once the linear members have taken a row, opens a network's closed gates to their prediction:
    /// as far as it is not trusted, or has itself left the envelope. So it cannot latch.
    #[inline]
    fn guide(&self, state: &State, network: usize, trust: f64, row: &mut [f64]) {
        let layout = self.scales.layout;
        for k in (0..layout.outputs).filter(|_| !self.blend.linear_weights.is_empty()) {
            let gate = layout.gates().start + k;
            let last = self.predicted(network, &state.rings[network], k);
            let own_score = self.envelope.of_output(k, last).score;
            if row[gate] == 0.0 && (trust < 1.0 || own_score > 1.0) {
                let linear =
                    self.linear_mean(|member| self.predicted(member, &state.rings[member], k));
                let beyond = own_score - self.envelope.of_output(k, linear).score.max(1.0);
                row[layout.measured().start + k] = linear;
                row[gate] = (1.0 - trust).max((beyond / STRAYED).min(1.0));
            }
        }
    }

    /// A member's output at the sample just taken, standardised. While the delay lines fill, it is
    /// the measured one.
    #[inline]
    pub(super) fn predicted(&self, member: usize, ring: &Ring<f64>, output: usize) -> f64 {
        let system = &self.members[member].system;
        let first = if ring.time > system.history {
            system.predicted
        } else {
            system.layout.measured().start
        };
        *ring.at(Tap { variable: first + output, lag: 1 })
    }
}

impl Stepper<'_> {
    /// Takes one member through a row of a record, in as many steps of integration as it needs.
    #[inline]
    pub fn advance(
        &mut self,
        member: usize,
        ring: &mut Ring<f64>,
        row: &[f64],
        shocks: &[f64],
    ) -> Result<()> {
        let layout = self.model.scales.layout;
        let steps =
            if ring.time == 0 { 1 } else { self.model.scales.substeps(row[layout.interval()]) };
        if steps > 1 {
            limits::check(steps, limits::SUBSTEPS, "steps of integration between two samples")?;
        }
        for step in 1..=steps {
            if step < steps {
                for variable in 0..layout.shocks().end {
                    let is_held = variable < layout.measured().start;
                    *ring.at_mut(Tap::now(variable)) =
                        if is_held { *ring.at(Tap { variable, lag: 1 }) } else { 0.0 };
                }
            } else {
                let present = ring.present();
                present[..row.len()].copy_from_slice(row);
                for (k, shock) in present[layout.shocks()].iter_mut().enumerate() {
                    *shock = shocks.get(k).copied().unwrap_or(0.0);
                }
            }
            *ring.at_mut(Tap::now(layout.interval())) = row[layout.interval()] / steps as f64;
            self.run_blocks(member, ring)?;
            ring.time += 1;
        }
        Ok(())
    }

    #[inline]
    fn run_blocks(&mut self, member: usize, ring: &mut Ring<f64>) -> Result<()> {
        let isa = Isa::current();
        let networks = &self.model.row_networks()[member];
        for block in self.model.members[member].system.blocks(ring.time) {
            match block {
                Block::Sum { terms, to } => ring.sum(terms, *to),
                Block::Mean { total, count, to } => ring.mean(*total, *count, *to),
                Block::Equation { call, to } => call.run(self.equation, (ring, *to, 1), None)?,
                Block::Network { network, from, to } => {
                    let inputs = from.iter().map(|&tap| *ring.at(tap));
                    let outputs = networks[*network].run(isa, inputs, &mut self.buffers.lines);
                    ring.present()[*to..]
                        .iter_mut()
                        .zip(outputs)
                        .for_each(|(to, from)| *to = *from);
                }
            }
        }
        Ok(())
    }

    /// Takes all members through a row, and says how far outside the training region it is.
    /// [`Self::predictions`] then has the outputs. `number` names the step in a message.
    #[inline]
    pub fn step(&mut self, state: &mut State, row: &[f64], number: usize) -> Result<Excess> {
        let model = self.model;
        let layout = model.scales.layout;
        let mut excess = model.envelope.of_inputs(row);
        let trust = excess.trust();
        for (member, ring) in state.rings.iter_mut().enumerate().skip(model.n_networks()) {
            self.advance(member, ring, row, &[])?;
        }

        let mut guided = std::mem::take(&mut self.buffers.guided);
        for member in 0..model.n_networks() {
            guided.clear();
            guided.extend(row);
            model.guide(state, member, trust, &mut guided);
            self.advance(member, &mut state.rings[member], &guided, &[])?;
        }
        self.buffers.guided = guided;

        let mut values = [0.0; limits::MEMBERS];
        self.buffers.predictions.clear();
        for k in 0..layout.outputs {
            for (member, ring) in state.rings.iter().enumerate() {
                values[member] = model.predicted(member, ring, k);
            }
            let prediction = model.blended(k, &mut values[..state.rings.len()], trust);
            model.check_bounded(k, prediction.blended, number)?;
            // A prediction that a measurement then replaces leads nowhere.
            if row[layout.gates().start + k] == 0.0 {
                excess = excess.worse(model.envelope.of_output(k, prediction.blended));
            }
            self.buffers.predictions.push(prediction);
        }
        Ok(excess)
    }

    /// Of the last step, for each output.
    #[inline]
    pub fn predictions(&self) -> &[Prediction] {
        &self.buffers.predictions
    }
}

impl DynamicModel {
    #[inline]
    pub(super) fn check_bounded(
        &self,
        output: usize,
        standardised: f64,
        step: usize,
    ) -> Result<(), Error> {
        ensure!(
            standardised.abs() <= BLOW_UP && self.scales.to_user(output, standardised).is_finite(),
            BlowUp,
            "the simulation diverged at step {step}, where an output reached {:.3e}. The model is \
             unstable for these inputs, or they are far from those of training",
            self.scales.to_user(output, standardised)
        );
        Ok(())
    }
}
