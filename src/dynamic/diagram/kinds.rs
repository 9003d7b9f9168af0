//! The block diagram of each kind of model.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::builder::{Builder, plain, taps, term};
use super::equation::{Call, Unit};
use super::layout::{Layout, Tap};
use super::system::{Block, Role, System};
use crate::dynamic::scales::Scales;
use crate::dynamic::training::tuned::stages::RESIDUAL_WARMUP;
use crate::error::Result;
use crate::kernel::{Architecture, Layer};
use crate::limits;

/// A NARX system has a prediction, a residual and a corrected value for each output.
const VARIABLES_PER_OUTPUT: usize = 3;

/// The past samples that a NARX network reads, of the outputs `y`, inputs `u` and residuals `e`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lags {
    pub y: Vec<usize>,
    /// For each of the layout's inputs.
    pub u: Vec<Vec<usize>>,
    pub e: Vec<usize>,
    /// For a plant that integrates: the sd of each output's differences. The network then reads and
    /// predicts differences in that unit, and never sees the outputs' levels.
    pub differences: Option<Vec<f64>>,
}

/// How a hybrid model's network, constants and states enter the user's equation.
#[derive(Clone, Debug, Deserialize)]
pub struct Hybrid {
    /// Whether the equation gives the states' derivatives, or the outputs themselves.
    pub balance: bool,
    /// Starting guesses, which also set the scales.
    pub unknowns: Vec<f64>,
    pub constants: Vec<f64>,

    pub latent: Vec<Latent>,
    /// What the network reads: columns of u, and states (the outputs, then the latent ones).
    pub columns: Vec<usize>,
    pub states: Vec<usize>,
}

impl Lags {
    pub fn longest(&self) -> usize {
        let of_outputs = self.y.last().unwrap_or(&0) + usize::from(self.differences.is_some());
        self.u
            .iter()
            .flatten()
            .chain(&self.e)
            .copied()
            .fold(of_outputs, usize::max)
    }

    /// The network's inputs, given where the past outputs and residuals are.
    pub fn taps(&self, outputs: Range<usize>, residuals: Range<usize>) -> Vec<Tap> {
        let lagged = outputs
            .map(|variable| (variable, &self.y))
            .chain(self.u.iter().enumerate())
            .chain(residuals.map(|variable| (variable, &self.e)));
        lagged
            .flat_map(|(variable, lags)| lags.iter().map(move |&lag| Tap { variable, lag }))
            .collect()
    }
}

/// A state of a hybrid model that is not measured.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(from = "(f64, Option<usize>)")]
pub struct Latent {
    pub first_value: f64,
    /// The constant that fits the first value, if any does.
    pub constant: Option<usize>,
}

impl From<(f64, Option<usize>)> for Latent {
    fn from((first_value, constant): (f64, Option<usize>)) -> Self {
        Self {
            first_value,
            constant,
        }
    }
}

fn linear(n_inputs: usize, n_outputs: usize) -> Result<Architecture> {
    Architecture::new(n_inputs, Vec::new(), n_outputs, false)
}

impl System {
    /// ŷ(t) = network(past outputs, inputs and residuals).
    pub fn narx(layout: Layout, lags: &Lags, hidden: Vec<Layer>) -> Result<Self> {
        let width = layout.outputs;
        let network = Architecture::new(lags.taps(0..width, 0..width).len(), hidden, width, true)?;
        let delayed =
            (layout.shocks().end + VARIABLES_PER_OUTPUT * width).saturating_mul(lags.longest() + 1);
        limits::check(delayed, limits::DELAYED_VALUES, "values in the delay lines")?;
        let warmup = if lags.e.is_empty() {
            0
        } else {
            RESIDUAL_WARMUP
        };
        let mut builder = Builder::new(layout, vec![network], lags.longest(), warmup);
        let outputs = builder.new_sums(width, |k| vec![plain(layout.measured().start + k)]);
        let residuals = builder.new_sums(width, |_| Vec::new());
        let last = |coefficient, k| {
            term(
                coefficient,
                Tap {
                    variable: outputs.start + k,
                    lag: 1,
                },
                None,
            )
        };
        let fed_back = if lags.differences.is_some() {
            builder.variables(width)
        } else {
            outputs.clone()
        };
        let write_differences = |builder: &mut Builder| {
            for (k, sd) in lags.differences.iter().flatten().enumerate() {
                let now = term(sd.recip(), Tap::now(outputs.start + k), None);
                builder.sum(fed_back.start + k, vec![now, last(-sd.recip(), k)]);
            }
        };
        write_differences(&mut builder);
        builder.end_priming();
        let mut predicted = builder
            .network(Role::Main, lags.taps(fed_back.clone(), residuals.clone()))
            .start;
        if let Some(sds) = &lags.differences {
            let summed = |k: usize| vec![last(1.0, k), term(sds[k], Tap::now(predicted + k), None)];
            predicted = builder.new_sums(width, summed).start;
        }
        builder.compare(predicted, residuals.clone());
        builder.sums(outputs.clone(), |k| {
            vec![plain(predicted + k), plain(residuals.start + k)]
        });
        write_differences(&mut builder);
        Ok(builder.system)
    }

    /// The network gives the next state and the outputs or, if `continuous`, the state's
    /// derivative. The other networks are the first state, the residuals' gain (whose biases stay
    /// zero) and, if continuous, the outputs.
    pub fn recurrent(
        layout: Layout,
        states: usize,
        warmup: usize,
        hidden: Vec<Layer>,
        continuous: bool,
    ) -> Result<Self> {
        let Layout {
            inputs, outputs, ..
        } = layout;
        let results = if continuous { states } else { states + outputs };
        let mut networks = vec![
            Architecture::new(states + inputs, hidden, results, true)?,
            linear(outputs + inputs, states)?,
            linear(outputs, states)?,
        ];
        networks.extend(
            continuous
                .then(|| linear(states + inputs, outputs))
                .transpose()?,
        );
        let with_inputs = |state: Vec<Tap>, lag| [state, taps(0..inputs, lag)].concat();
        let mut builder = Builder::new(layout, networks, 1, warmup);
        let state = builder.network(Role::FirstState, with_inputs(taps(layout.measured(), 0), 0));
        builder.end_priming();
        let next;
        let predicted;
        if continuous {
            let point = builder.integrate(state.clone(), |builder, point| {
                builder.network(Role::Main, with_inputs(point, 1))
            });
            next = point.start;
            predicted = builder
                .network(Role::OutputMap, with_inputs(taps(point, 0), 0))
                .start;
        } else {
            next = builder
                .network(Role::Main, with_inputs(taps(state.clone(), 1), 0))
                .start;
            predicted = next + states;
        }
        let residuals = builder.variables(outputs);
        builder.compare(predicted, residuals.clone());
        let corrections = builder.network(Role::Gain, taps(residuals, 0)).start;
        builder.sums(state, |i| vec![plain(next + i), plain(corrections + i)]);
        Ok(builder.system)
    }

    /// The network gives the unknowns. The constants are the biases of a second one, with no
    /// inputs.
    pub fn hybrid(scales: &Scales, hybrid: &Hybrid, hidden: Vec<Layer>) -> Result<Self> {
        let layout = scales.layout;
        let lag = usize::from(hybrid.balance);
        let read: Vec<Tap> = (0..layout.inputs)
            .filter(|&input| hybrid.columns.contains(&scales.inputs[input].column))
            .map(|variable| Tap { variable, lag })
            .collect();
        let n_inputs = read.len() + hybrid.states.len();
        let mut networks = vec![Architecture::new(
            n_inputs,
            hidden,
            hybrid.unknowns.len(),
            false,
        )?];
        let has_constants = !hybrid.constants.is_empty();
        networks.extend(
            has_constants
                .then(|| linear(0, hybrid.constants.len()))
                .transpose()?,
        );
        let mut builder = Builder::new(layout, networks, lag, 0);
        let constants = |builder: &mut Builder| {
            if has_constants {
                builder.network(Role::Constants, Vec::new())
            } else {
                0..0
            }
        };
        let units = hybrid.state_units(scales);
        let guessed = |guess: &f64| Unit::around(*guess);
        let equation = |builder: &mut Builder, point: Vec<Tap>, constants: Range<usize>| {
            let states = hybrid.states.iter().map(|&state| point[state]);
            let unknowns =
                builder.network(Role::Main, read.iter().copied().chain(states).collect());
            let raw = taps(layout.inputs..layout.inputs + layout.raw, lag);
            let arguments = (raw.into_iter().map(|tap| (tap, Unit::RAW)))
                .chain(point.into_iter().zip(units.iter().copied()))
                .chain(
                    taps(unknowns, 0)
                        .into_iter()
                        .zip(hybrid.unknowns.iter().map(guessed)),
                )
                .chain(
                    taps(constants, 0)
                        .into_iter()
                        .zip(hybrid.constants.iter().map(guessed)),
                );
            let rate = |unit: &Unit| Unit {
                centre: 0.0,
                scale: unit.scale / scales.time_unit,
            };
            let results = if hybrid.balance {
                units.iter().map(rate).collect()
            } else {
                units.clone()
            };
            let to = builder.variables(units.len());
            let call = Call {
                arguments: arguments.collect(),
                results,
            };
            builder
                .system
                .step
                .push(Block::Equation { call, to: to.start });
            to
        };
        let first = constants(&mut builder);
        if !hybrid.balance {
            builder.system.predicted = equation(&mut builder, Vec::new(), first).start;
            return Ok(builder.system);
        }

        let state = builder.new_sums(units.len(), |i| match i.checked_sub(layout.outputs) {
            None => vec![plain(layout.measured().start + i)],
            Some(i) => hybrid.latent[i]
                .constant
                .iter()
                .map(|at| plain(first.start + at))
                .collect(),
        });
        builder.end_priming();
        let constants = constants(&mut builder);
        let next = builder.integrate(state.clone(), |builder, point| {
            equation(builder, point, constants.clone())
        });
        let residuals = builder.variables(layout.outputs);
        builder.compare(next.start, residuals.clone());
        builder.sums(state, |i| {
            [next.start + i]
                .into_iter()
                .chain(residuals.clone().nth(i))
                .map(plain)
                .collect()
        });
        builder.system.is_anchored = !hybrid.latent.is_empty();
        Ok(builder.system)
    }
}

impl Hybrid {
    pub fn fitted_constants(&self, weights: &[f64]) -> Vec<f64> {
        let own = &weights[weights.len() - self.constants.len()..];
        self.constants
            .iter()
            .zip(own)
            .map(|(&guess, &z)| Unit::around(guess).to_user(z))
            .collect()
    }

    fn state_units(&self, scales: &Scales) -> Vec<Unit> {
        let latent = self
            .latent
            .iter()
            .map(|state| Unit::around(state.first_value));
        scales.outputs.iter().copied().chain(latent).collect()
    }
}
