//! Writing a block diagram one block at a time.

use std::ops::Range;

use super::layout::{Layout, Tap, Term};
use super::system::{Block, Role, System};
use crate::kernel::Architecture;

pub fn taps(variables: Range<usize>, lag: usize) -> Vec<Tap> {
    variables.map(|variable| Tap { variable, lag }).collect()
}

pub fn term(coefficient: f64, tap: Tap, times: Option<usize>) -> Term {
    Term {
        coefficient,
        tap,
        times,
    }
}

/// A variable's present value, with a coefficient of one.
pub fn plain(variable: usize) -> Term {
    term(1.0, Tap::now(variable), None)
}

/// A system under construction. Blocks run in the order in which they are added.
pub struct Builder {
    pub system: System,
}

impl Builder {
    pub fn new(layout: Layout, networks: Vec<Architecture>, history: usize, warmup: usize) -> Self {
        let system = System {
            layout,
            n_variables: layout.shocks().end,
            networks,
            prime: Vec::new(),
            history,
            step: Vec::new(),
            warmup,
            predicted: 0,
            is_anchored: false,
        };
        Self { system }
    }

    /// Makes this many new variables.
    pub fn variables(&mut self, count: usize) -> Range<usize> {
        self.system.n_variables += count;
        self.system.n_variables - count..self.system.n_variables
    }

    /// Adds a block that runs this network, and gives its output variables.
    pub fn network(&mut self, role: Role, from: Vec<Tap>) -> Range<usize> {
        let network = role.position();
        let to = self.variables(self.system.networks[network].n_outputs);
        self.system.step.push(Block::Network {
            network,
            from,
            to: to.start,
        });
        to
    }

    /// Adds a block for each of these variables, which sets it to a sum of terms.
    pub fn sums(&mut self, to: Range<usize>, terms: impl Fn(usize) -> Vec<Term>) -> Range<usize> {
        let sum = |(index, to)| Block::Sum {
            terms: terms(index),
            to,
        };
        self.system.step.extend(to.clone().enumerate().map(sum));
        to
    }

    pub fn new_sums(&mut self, count: usize, terms: impl Fn(usize) -> Vec<Term>) -> Range<usize> {
        let to = self.variables(count);
        self.sums(to, terms)
    }

    pub fn sum(&mut self, to: usize, terms: Vec<Term>) {
        self.system.step.push(Block::Sum { terms, to });
    }

    pub fn new_sum(&mut self, terms: Vec<Term>) -> usize {
        self.new_sums(1, |_| terms.clone()).start
    }

    pub fn mean(&mut self, total: usize, count: usize, to: usize) {
        self.system.step.push(Block::Mean { total, count, to });
    }

    /// Moves the blocks so far to those that fill the delay lines.
    pub fn end_priming(&mut self) {
        self.system.prime = std::mem::take(&mut self.system.step);
    }

    /// Names the predictions, and writes their residuals.
    pub fn compare(&mut self, predicted: usize, residuals: Range<usize>) {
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
    pub fn integrate(
        &mut self,
        state: Range<usize>,
        slope: impl Fn(&mut Self, Vec<Tap>) -> Range<usize>,
    ) -> Range<usize> {
        let last = taps(state, 1);
        let interval = Some(self.system.layout.interval());
        let moved = |builder: &mut Self, moves: &[(f64, usize)]| {
            builder.new_sums(last.len(), |i| {
                let moves = moves
                    .iter()
                    .map(|&(share, k)| term(share, Tap::now(k + i), interval));
                [term(1.0, last[i], None)]
                    .into_iter()
                    .chain(moves)
                    .collect()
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
