//! A fitted model on one path, a sample at a time.

use crate::dynamic::blend::Prediction;
use crate::dynamic::diagram::equation::Equation;
use crate::dynamic::diagram::layout::Tap;
use crate::dynamic::diagram::ring::Ring;
use crate::dynamic::diagram::system::Block;
use crate::dynamic::envelope::{Excess, STRAYED};
use crate::dynamic::model::{DynamicModel, State};
use crate::error::Result;
use crate::limits;
use crate::simd::{Isa, Line};

/// What a stepper keeps between steps only to save allocating it.
#[derive(Default)]
pub struct Buffers {
    pub lines: Vec<Line<f64>>,
    /// The row that the networks are given.
    guided: Vec<f64>,
    predictions: Vec<Prediction>,
}

/// Advances a model's state by one sample.
pub struct Stepper<'a> {
    pub model: &'a DynamicModel,
    pub equation: Option<&'a dyn Equation>,
    pub buffers: &'a mut Buffers,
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
        let steps = if ring.time == 0 {
            1
        } else {
            self.model.scales.substeps(row[layout.interval()])
        };
        if steps > 1 {
            limits::check(
                steps,
                limits::SUBSTEPS,
                "steps of integration between two samples",
            )?;
        }
        for step in 1..=steps {
            if step < steps {
                for variable in 0..layout.shocks().end {
                    let is_held = variable < layout.measured().start;
                    *ring.at_mut(Tap::now(variable)) = if is_held {
                        *ring.at(Tap { variable, lag: 1 })
                    } else {
                        0.0
                    };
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
                Block::Equation { call, to } => call.run(self.equation, ring, *to, 1, None)?,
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
            // A prediction is fed back, and so can extrapolate, only where there is no measurement.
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
    /// Lets the linear members' prediction stand in for a network's unmeasured outputs, so that a
    /// network that has left the training region is brought back. The gate opens as far as the
    /// inputs are not trusted, or as the network's own last output has strayed. The linear members
    /// must have taken the row already.
    #[inline]
    fn guide(&self, state: &State, network: usize, trust: f64, row: &mut [f64]) {
        if self.blend.linear_weights.is_empty() {
            return;
        }
        let layout = self.scales.layout;
        for k in 0..layout.outputs {
            let gate = layout.gates().start + k;
            if row[gate] != 0.0 {
                continue;
            }
            let last = self.predicted(network, &state.rings[network], k);
            let own_score = self.envelope.of_output(k, last).score;
            if trust < 1.0 || own_score > 1.0 {
                let linear =
                    self.linear_mean(|member| self.predicted(member, &state.rings[member], k));
                let beyond = own_score - self.envelope.of_output(k, linear).score.max(1.0);
                row[layout.measured().start + k] = linear;
                row[gate] = (1.0 - trust).max((beyond / STRAYED).min(1.0));
            }
        }
    }
}
