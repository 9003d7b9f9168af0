//! A block diagram with delay lines: numbered variables, and the blocks that compute them in turn.
//!
//! Every system is in innovations form. At each sample it predicts the outputs, and then corrects
//! its state by the residual, gate·(measured − predicted) + shock. Open gates give one-step
//! prediction, closed ones a free run, and shocks a simulated path.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::equation::Call;
use crate::kernel::Architecture;

/// The variables that are given at each sample, which come before all computed ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Standardised values and indicators.
    pub inputs: usize,
    /// The input columns in the user's units, where an equation needs them.
    pub raw: usize,
    pub outputs: usize,
}

impl Layout {
    pub fn measured(&self) -> Range<usize> {
        self.inputs + self.raw..self.inputs + self.raw + self.outputs
    }

    /// One where the output was measured, and otherwise zero.
    pub fn gates(&self) -> Range<usize> {
        self.measured().end..self.measured().end + self.outputs
    }

    /// The time since the sample before.
    pub fn interval(&self) -> usize {
        self.gates().end
    }

    /// Numbers in a row of a record.
    pub fn width(&self) -> usize {
        self.interval() + 1
    }

    pub fn shocks(&self) -> Range<usize> {
        self.width()..self.width() + self.outputs
    }

    pub fn is_given(&self, variable: usize) -> bool {
        variable < self.shocks().end
    }
}

/// A variable's value `lag` samples ago.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tap {
    pub variable: usize,
    pub lag: usize,
}

impl Tap {
    pub fn now(variable: usize) -> Self {
        Self { variable, lag: 0 }
    }
}

/// coefficient·tap, times the present value of another variable if there is one. In a system that
/// is trained, that is a given variable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Term {
    pub coefficient: f64,
    pub tap: Tap,
    pub times: Option<usize>,
}

/// Each writes the present values of the variables from `to` on.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Block {
    Network {
        network: usize,
        from: Vec<Tap>,
        to: usize,
    },
    Sum {
        terms: Vec<Term>,
        to: usize,
    },
    Equation {
        call: Call,
        to: usize,
    },
    /// total/max(count, 1), of two variables' present values. It is only in systems with no weights.
    Mean {
        total: usize,
        count: usize,
        to: usize,
    },
}

impl Block {
    pub fn taps(&self) -> Vec<Tap> {
        match self {
            Self::Network { from, .. } => from.clone(),
            Self::Sum { terms, .. } => terms.iter().map(|term| term.tap).collect(),
            Self::Mean { total, count, .. } => vec![Tap::now(*total), Tap::now(*count)],
            Self::Equation { call, .. } => call.arguments.iter().map(|each| each.0).collect(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct System {
    pub layout: Layout,
    pub n_variables: usize,
    /// Their weights follow one another in the flat weights. The first is the one that is
    /// penalised; the others are small linear maps. A smoother has none.
    pub networks: Vec<Architecture>,
    /// Runs on each of the first `history` samples, to fill the delay lines.
    pub prime: Vec<Block>,
    pub history: usize,
    /// Runs on every later sample.
    pub step: Vec<Block>,
    /// Samples after those, with the gates open, before the state can be trusted.
    pub warmup: usize,
    /// The first of the predicted outputs.
    pub predicted: usize,
    /// Whether part of the state is known only at the start of an experiment.
    pub is_anchored: bool,
}

impl System {
    pub fn blocks(&self, sample: usize) -> &[Block] {
        if sample < self.history { &self.prime } else { &self.step }
    }

    /// Measured samples that come before a free run.
    pub fn lead(&self) -> usize {
        self.history + self.warmup
    }

    pub fn weights_of(&self, network: usize) -> Range<usize> {
        let start = self.networks[..network].iter().map(Architecture::n_weights).sum();
        start..start + self.networks[network].n_weights()
    }

    /// The weights by which a recurrent model's residuals correct its state.
    pub fn gain(&self) -> Option<Range<usize>> {
        (self.networks.len() > 2).then(|| self.weights_of(2))
    }

    pub fn n_weights(&self) -> usize {
        self.networks.iter().map(Architecture::n_weights).sum()
    }

    /// What the first network reads.
    pub fn network_taps(&self) -> Vec<Tap> {
        let is_first = |block: &&Block| matches!(block, Block::Network { network: 0, .. });
        self.step.iter().find(is_first).map_or(Vec::new(), Block::taps)
    }

    pub fn has_equation(&self) -> bool {
        self.step.iter().any(|block| matches!(block, Block::Equation { .. }))
    }

    /// Values that the networks keep from one sample for backpropagation.
    pub fn taped_lines(&self) -> usize {
        let lines = |block: &Block| match block {
            Block::Network { network, .. } => {
                self.networks[*network].links.iter().map(|links| links.sources + links.nodes).sum()
            }
            _ => 0,
        };
        self.step.iter().map(lines).sum()
    }

    /// Multiply-adds for one sample.
    pub fn work(&self) -> usize {
        let work = |block: &Block| match block {
            Block::Network { network, .. } => self.networks[*network].work(),
            _ => 10,
        };
        self.step.iter().map(work).sum()
    }
}
