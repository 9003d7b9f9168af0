//! A model beside a running plant: it outlives bad inputs, and takes late laboratory results.

use serde::{Deserialize, Serialize};

use super::bias::{Bias, OLDEST};
use super::stepper::Stepper;
use crate::dynamic::diagram::layout::Tap;
use crate::dynamic::envelope::{ABSURD, Excess};
use crate::dynamic::model::{DynamicModel, State};
use crate::dynamic::training::tuned::forecast::UNKNOWN_VARIANCE;
use crate::error::{Result, ensure};

/// A measurement this many sds of its output from the prediction is a code or a fault, however often
/// it comes.
pub const ABSURD_OUTPUT: f64 = 30.0;
/// What a soft sensor carries from step to step: its state, biases and recent predictions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Online {
    pub state: State,
    pub steps: usize,
    pub biases: Vec<Bias>,
    /// The last predictions without their bias, as a ring of steps × outputs.
    pub recent: Vec<f64>,
}

impl Online {
    pub fn new(model: &DynamicModel, state: State) -> Self {
        let bias = |output| {
            Bias::new(
                model
                    .accuracy
                    .mean_square(output)
                    .unwrap_or(UNKNOWN_VARIANCE),
            )
        };
        let biases = (0..model.scales.outputs.len()).map(bias).collect();
        Self {
            state,
            steps: 0,
            biases,
            recent: Vec::new(),
        }
    }

    pub fn is_of(&self, model: &DynamicModel) -> bool {
        let width = model.scales.outputs.len();
        model.has_shape_of(&self.state)
            && self.biases.len() == width
            && self.recent.len() == width * self.steps.min(OLDEST + 1)
    }

    fn place(&self, step: usize) -> usize {
        step % (OLDEST + 1) * self.biases.len()
    }

    /// Puts the last sample's values in place of the columns that are missing or absurd, and lists
    /// those. An absurd output counts as not measured.
    pub fn repair(&self, model: &DynamicModel, row: &mut [f64], missing: &[usize]) -> Vec<usize> {
        let scales = &model.scales;
        let layout = scales.layout;
        let is_absurd = |&input: &usize| model.envelope.of_input(input, row[input]).score > ABSURD;
        let absurd = (0..layout.inputs)
            .filter(is_absurd)
            .map(|input| scales.inputs[input].column);
        let held: Vec<usize> = missing.iter().copied().chain(absurd).collect();
        for &column in &held {
            let inputs = (0..layout.inputs).filter(|&input| scales.inputs[input].column == column);
            for variable in inputs.chain((layout.raw > 0).then_some(layout.inputs + column)) {
                row[variable] = *self.state.main_ring().at(Tap { variable, lag: 1 });
            }
        }
        for k in 0..layout.outputs {
            let last = model.main_output(&self.state, k);
            if (row[layout.measured().start + k] - last).abs() > ABSURD_OUTPUT {
                row[layout.measured().start + k] = 0.0;
                row[layout.gates().start + k] = 0.0;
            }
        }
        held
    }

    /// Writes the predictions with their bias, in the user's units. The step is taken on `spare`,
    /// so that a failure leaves the state as it was.
    pub fn step(
        &mut self,
        stepper: &mut Stepper,
        spare: &mut State,
        row: &[f64],
        outputs: &mut [f64],
    ) -> Result<Excess> {
        for (spare, ring) in spare.rings.iter_mut().zip(&self.state.rings) {
            spare.values.copy_from_slice(&ring.values);
            spare.time = ring.time;
        }
        let excess = stepper.step(spare, row, self.steps)?;
        std::mem::swap(&mut self.state, spare);
        let place = self.place(self.steps);
        self.recent
            .resize(self.recent.len().max(place + outputs.len()), 0.0);
        for (k, prediction) in stepper.predictions().iter().enumerate() {
            self.recent[place + k] = prediction.blended;
            outputs[k] = stepper
                .model
                .scales
                .to_user(k, prediction.blended + self.biases[k].value);
        }
        self.steps += 1;
        Ok(excess)
    }

    /// Takes results, with NaN for an output that has none, of the sample `age` steps before the
    /// last. Returns whether any was used: one from before the first step is not.
    pub fn correct(&mut self, model: &DynamicModel, results: &[f64], age: usize) -> Result<bool> {
        ensure!(
            age <= OLDEST,
            Limit,
            "age={age} is past the limit of {OLDEST} steps"
        );
        let Some(step) = self.steps.checked_sub(age + 1) else {
            return Ok(false);
        };
        let predictions = &self.recent[self.place(step)..];
        let mut is_used = false;
        for (k, (bias, &result)) in self.biases.iter_mut().zip(results).enumerate() {
            let error = model.scales.standardise(k, result) - predictions[k];
            if error.abs() <= ABSURD_OUTPUT {
                is_used |= bias.update(error);
            }
        }
        Ok(is_used)
    }
}
