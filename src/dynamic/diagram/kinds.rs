//! The block diagram of each kind of model.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::equation::{Call, Unit};
use super::scales::Scales;
use super::system::{Block, Layout, System, Tap, Term};
use crate::error::Result;
use crate::kernel::{Architecture, Layer};
use crate::limits;

/// Past residuals need this many samples to settle from zero.
const RESIDUAL_WARMUP: usize = 8;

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

#[derive(Clone, Debug, Deserialize)]
pub struct Hybrid {
    /// Whether the equation gives the states' derivatives, or the outputs themselves.
    pub balance: bool,
    /// Starting guesses, which also set the scales.
    pub unknowns: Vec<f64>,
    pub constants: Vec<f64>,
    /// Each unmeasured state's first value, and the constant that fits it if any does.
    pub latent: Vec<(f64, Option<usize>)>,
    /// What the network reads: columns of u, and states (the outputs, then the latent ones).
    pub columns: Vec<usize>,
    pub states: Vec<usize>,
}

fn taps(variables: Range<usize>, lag: usize) -> Vec<Tap> {
    variables.map(|variable| Tap { variable, lag }).collect()
}

pub(super) fn term(coefficient: f64, tap: Tap, times: Option<usize>) -> Term {
    Term { coefficient, tap, times }
}

pub(super) fn plain(variable: usize) -> Term {
    term(1.0, Tap::now(variable), None)
}

pub(super) struct Builder {
    pub system: System,
}

impl Builder {
    pub(super) fn new(
        layout: Layout,
        networks: Vec<Architecture>,
        history: usize,
        warmup: usize,
    ) -> Self {
        let prime = Vec::new();
        let step = Vec::new();
        let n_variables = layout.shocks().end;
        let predicted = 0;
        let is_anchored = false;
        let system = System {
            layout,
            n_variables,
            networks,
            prime,
            history,
            step,
            warmup,
            predicted,
            is_anchored,
        };
        Self { system }
    }

    pub(super) fn variables(&mut self, count: usize) -> Range<usize> {
        self.system.n_variables += count;
        self.system.n_variables - count..self.system.n_variables
    }

    fn network(&mut self, network: usize, from: Vec<Tap>) -> Range<usize> {
        let to = self.variables(self.system.networks[network].n_outputs);
        self.system.step.push(Block::Network { network, from, to: to.start });
        to
    }

    fn sums(&mut self, to: Range<usize>, terms: impl Fn(usize) -> Vec<Term>) -> Range<usize> {
        let sum = |(index, to)| Block::Sum { terms: terms(index), to };
        self.system.step.extend(to.clone().enumerate().map(sum));
        to
    }

    pub(super) fn new_sums(
        &mut self,
        count: usize,
        terms: impl Fn(usize) -> Vec<Term>,
    ) -> Range<usize> {
        let to = self.variables(count);
        self.sums(to, terms)
    }

    pub(super) fn sum(&mut self, to: usize, terms: Vec<Term>) {
        self.system.step.push(Block::Sum { terms, to });
    }

    pub(super) fn new_sum(&mut self, terms: Vec<Term>) -> usize {
        self.new_sums(1, |_| terms.clone()).start
    }

    pub(super) fn mean(&mut self, total: usize, count: usize, to: usize) {
        self.system.step.push(Block::Mean { total, count, to });
    }

    /// Moves the blocks so far to those that fill the delay lines.
    pub(super) fn end_priming(&mut self) {
        self.system.prime = std::mem::take(&mut self.system.step);
    }

    /// Names the predictions, and writes their residuals.
    pub(super) fn compare(&mut self, predicted: usize, residuals: Range<usize>) {
        let layout = self.system.layout;
        self.system.predicted = predicted;
        self.sums(residuals, |k| {
            let gate = Some(layout.gates().start + k);
            vec![
                term(1.0, Tap::now(layout.measured().start + k), gate),
                term(-1.0, Tap::now(predicted + k), gate),
                plain(layout.shocks().start + k),
            ]
        });
    }

    /// One step of the classical Runge-Kutta method, on from the last sample's state.
    fn integrate(
        &mut self,
        state: Range<usize>,
        slope: impl Fn(&mut Self, Vec<Tap>) -> Range<usize>,
    ) -> Range<usize> {
        let last = taps(state, 1);
        let interval = Some(self.system.layout.interval());
        let moved = |builder: &mut Self, moves: &[(f64, usize)]| {
            builder.new_sums(last.len(), |i| {
                let moves = moves.iter().map(|&(share, k)| term(share, Tap::now(k + i), interval));
                [term(1.0, last[i], None)].into_iter().chain(moves).collect()
            })
        };
        let mut slopes = vec![slope(self, last.clone()).start];
        for share in [0.5, 0.5, 1.0] {
            let point = moved(self, &[(share, slopes[slopes.len() - 1])]);
            slopes.push(slope(self, taps(point, 0)).start);
        }
        let shares = [1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0];
        moved(self, &shares.into_iter().zip(slopes).collect::<Vec<_>>())
    }
}

impl Lags {
    pub fn longest(&self) -> usize {
        let of_outputs = self.y.last().unwrap_or(&0) + usize::from(self.differences.is_some());
        self.u.iter().flatten().chain(&self.e).copied().fold(of_outputs, usize::max)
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

fn linear(n_inputs: usize, n_outputs: usize) -> Result<Architecture> {
    Architecture::new(n_inputs, Vec::new(), n_outputs, false)
}

impl System {
    /// ŷ(t) = network(past outputs, inputs and residuals).
    pub fn narx(layout: Layout, lags: &Lags, hidden: Vec<Layer>) -> Result<Self> {
        let width = layout.outputs;
        let network = Architecture::new(lags.taps(0..width, 0..width).len(), hidden, width, true)?;
        let delayed = (layout.shocks().end + 3 * width).saturating_mul(lags.longest() + 1);
        limits::check(delayed, limits::DELAYED_VALUES, "values in the delay lines")?;
        let warmup = if lags.e.is_empty() { 0 } else { RESIDUAL_WARMUP };
        let mut builder = Builder::new(layout, vec![network], lags.longest(), warmup);
        let outputs = builder.new_sums(width, |k| vec![plain(layout.measured().start + k)]);
        let residuals = builder.new_sums(width, |_| Vec::new());
        let last =
            |coefficient, k| term(coefficient, Tap { variable: outputs.start + k, lag: 1 }, None);
        let fed_back =
            if lags.differences.is_some() { builder.variables(width) } else { outputs.clone() };
        let write_differences = |builder: &mut Builder| {
            for (k, sd) in lags.differences.iter().flatten().enumerate() {
                let now = term(sd.recip(), Tap::now(outputs.start + k), None);
                builder.sum(fed_back.start + k, vec![now, last(-sd.recip(), k)]);
            }
        };
        write_differences(&mut builder);
        builder.end_priming();
        let mut predicted =
            builder.network(0, lags.taps(fed_back.clone(), residuals.clone())).start;
        if let Some(sds) = &lags.differences {
            let summed = |k: usize| vec![last(1.0, k), term(sds[k], Tap::now(predicted + k), None)];
            predicted = builder.new_sums(width, summed).start;
        }
        builder.compare(predicted, residuals.clone());
        builder.sums(outputs.clone(), |k| vec![plain(predicted + k), plain(residuals.start + k)]);
        write_differences(&mut builder);
        Ok(builder.system)
    }

    /// The network gives the next state and the outputs or, if `continuous`, the state's
    /// derivative. The other networks are the first state, the residuals' gain (whose biases stay
    /// zero) and, if continuous, the outputs.
    pub fn recurrent(
        layout: Layout,
        (states, warmup): (usize, usize),
        hidden: Vec<Layer>,
        continuous: bool,
    ) -> Result<Self> {
        let Layout { inputs, outputs, .. } = layout;
        let results = if continuous { states } else { states + outputs };
        let mut networks = vec![
            Architecture::new(states + inputs, hidden, results, true)?,
            linear(outputs + inputs, states)?,
            linear(outputs, states)?,
        ];
        networks.extend(continuous.then(|| linear(states + inputs, outputs)).transpose()?);
        let with_inputs = |state: Vec<Tap>, lag| [state, taps(0..inputs, lag)].concat();
        let mut builder = Builder::new(layout, networks, 1, warmup);
        let state = builder.network(1, with_inputs(taps(layout.measured(), 0), 0));
        builder.end_priming();
        let (next, predicted) = if continuous {
            let next = builder.integrate(state.clone(), |builder, point| {
                builder.network(0, with_inputs(point, 1))
            });
            (next.start, builder.network(3, with_inputs(taps(next, 0), 0)).start)
        } else {
            let next = builder.network(0, with_inputs(taps(state.clone(), 1), 0)).start;
            (next, next + states)
        };
        let residuals = builder.variables(outputs);
        builder.compare(predicted, residuals.clone());
        let corrections = builder.network(2, taps(residuals, 0)).start;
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
        let mut networks = vec![Architecture::new(n_inputs, hidden, hybrid.unknowns.len(), false)?];
        let has_constants = !hybrid.constants.is_empty();
        networks.extend(has_constants.then(|| linear(0, hybrid.constants.len())).transpose()?);
        let mut builder = Builder::new(layout, networks, lag, 0);
        let constants = |builder: &mut Builder| {
            if has_constants { builder.network(1, Vec::new()) } else { 0..0 }
        };
        let units = hybrid.state_units(scales);
        let guessed = |guess: &f64| Unit::around(*guess);
        let equation = |builder: &mut Builder, point: Vec<Tap>, constants: Range<usize>| {
            let states = hybrid.states.iter().map(|&state| point[state]);
            let unknowns = builder.network(0, read.iter().copied().chain(states).collect());
            let raw = taps(layout.inputs..layout.inputs + layout.raw, lag);
            let arguments = (raw.into_iter().map(|tap| (tap, Unit::RAW)))
                .chain(point.into_iter().zip(units.iter().copied()))
                .chain(taps(unknowns, 0).into_iter().zip(hybrid.unknowns.iter().map(guessed)))
                .chain(taps(constants, 0).into_iter().zip(hybrid.constants.iter().map(guessed)));
            let rate = |unit: &Unit| Unit { centre: 0.0, scale: unit.scale / scales.time_unit };
            let results =
                if hybrid.balance { units.iter().map(rate).collect() } else { units.clone() };
            let to = builder.variables(units.len());
            let call = Call { arguments: arguments.collect(), results };
            builder.system.step.push(Block::Equation { call, to: to.start });
            to
        };
        let first = constants(&mut builder);
        if !hybrid.balance {
            builder.system.predicted = equation(&mut builder, Vec::new(), first).start;
            return Ok(builder.system);
        }

        let state = builder.new_sums(units.len(), |i| match i.checked_sub(layout.outputs) {
            None => vec![plain(layout.measured().start + i)],
            Some(i) => hybrid.latent[i].1.iter().map(|at| plain(first.start + at)).collect(),
        });
        builder.end_priming();
        let constants = constants(&mut builder);
        let next = builder
            .integrate(state.clone(), |builder, point| equation(builder, point, constants.clone()));
        let residuals = builder.variables(layout.outputs);
        builder.compare(next.start, residuals.clone());
        builder.sums(state, |i| {
            [next.start + i].into_iter().chain(residuals.clone().nth(i)).map(plain).collect()
        });
        builder.system.is_anchored = !hybrid.latent.is_empty();
        Ok(builder.system)
    }
}

impl Hybrid {
    pub fn fitted_constants(&self, weights: &[f64]) -> Vec<f64> {
        let own = &weights[weights.len() - self.constants.len()..];
        self.constants.iter().zip(own).map(|(&guess, &z)| Unit::around(guess).to_user(z)).collect()
    }

    fn state_units(&self, scales: &Scales) -> Vec<Unit> {
        let latent = self.latent.iter().map(|state| Unit::around(state.0));
        scales.outputs.iter().copied().chain(latent).collect()
    }
}
