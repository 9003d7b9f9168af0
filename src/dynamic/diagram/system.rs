//! A block diagram with delay lines: numbered variables, and the blocks that compute them in turn.
//!
//! Every system is in innovations form. At each sample it predicts the outputs, and then corrects
//! its state by the residual, gate·(measured − predicted) + shock. Open gates give one-step
//! prediction, closed ones a free run, and shocks a simulated path.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::equation::Call;
use super::layout::{Layout, Tap, Term};
use crate::kernel::Architecture;

/// The multiply-adds that are counted for a block that is not a network.
const SIMPLE_BLOCK_WORK: usize = 10;

/// One operation of a system. Each writes the present values of the variables from `to` on.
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
    /// Whether this block runs the network with that role.
    pub fn runs(&self, role: Role) -> bool {
        matches!(self, Self::Network { network, .. } if *network == role.position())
    }

    /// The values that this block reads.
    pub fn taps(&self) -> Vec<Tap> {
        match self {
            Self::Network { from, .. } => from.clone(),
            Self::Sum { terms, .. } => terms.iter().map(|term| term.tap).collect(),
            Self::Mean { total, count, .. } => vec![Tap::now(*total), Tap::now(*count)],
            Self::Equation { call, .. } => call.arguments.iter().map(|&(tap, _)| tap).collect(),
        }
    }
}

/// What a network does in its system. A system stores its networks in the order of their roles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// The only network with hidden nodes. Every system but a smoother has it.
    Main,
    /// In a recurrent model, the linear map from the first sample to the state.
    FirstState,
    /// In a recurrent model, the linear map from the residuals to the state's correction.
    Gain,
    /// In a recurrent model in continuous time, the linear map from the state to the outputs.
    OutputMap,
    /// In a hybrid model, a network with no inputs whose biases are the equation's constants.
    Constants,
}

impl Role {
    /// The index of this network in [`System::networks`], and in a [`Block::Network`].
    pub const fn position(self) -> usize {
        match self {
            Self::Main => 0,
            Self::FirstState | Self::Constants => 1,
            Self::Gain => 2,
            Self::OutputMap => 3,
        }
    }
}

/// The structure of one member of a dynamic model, without its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct System {
    pub layout: Layout,
    pub n_variables: usize,
    /// In the order of their [`Role`]s, which is also the order of their weights.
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
        if sample < self.history {
            &self.prime
        } else {
            &self.step
        }
    }

    /// Measured samples that come before a free run.
    pub fn lead(&self) -> usize {
        self.history + self.warmup
    }

    pub fn weights_of(&self, network: usize) -> Range<usize> {
        let start = self.networks[..network]
            .iter()
            .map(Architecture::n_weights)
            .sum();
        start..start + self.networks[network].n_weights()
    }

    /// Whether one of the networks has this role.
    pub fn has(&self, role: Role) -> bool {
        let suits_kind = match role {
            Role::Main => true,
            Role::Constants => self.has_equation(),
            Role::FirstState | Role::Gain | Role::OutputMap => !self.has_equation(),
        };
        suits_kind && role.position() < self.networks.len()
    }

    /// The network with this role, which the system must have.
    pub fn network(&self, role: Role) -> &Architecture {
        &self.networks[role.position()]
    }

    /// The weights by which a recurrent model's residuals correct its state.
    pub fn gain(&self) -> Option<Range<usize>> {
        self.has(Role::Gain)
            .then(|| self.weights_of(Role::Gain.position()))
    }

    /// Whether a one-step prediction depends on more than a fixed number of measured lags.
    pub fn has_state(&self) -> bool {
        let is_smoother = !self.has(Role::Main);
        is_smoother || self.has(Role::FirstState) || self.warmup > 0 || self.has_equation()
    }

    pub fn n_weights(&self) -> usize {
        self.networks.iter().map(Architecture::n_weights).sum()
    }

    /// What the main network reads.
    pub fn network_taps(&self) -> Vec<Tap> {
        self.step
            .iter()
            .find(|block| block.runs(Role::Main))
            .map_or(Vec::new(), Block::taps)
    }

    pub fn has_equation(&self) -> bool {
        self.step
            .iter()
            .any(|block| matches!(block, Block::Equation { .. }))
    }

    /// Values that the networks keep from one sample for backpropagation.
    pub fn taped_lines(&self) -> usize {
        let lines = |block: &Block| match block {
            Block::Network { network, .. } => self.networks[*network]
                .links
                .iter()
                .map(|links| links.sources + links.nodes)
                .sum(),
            _ => 0,
        };
        self.step.iter().map(lines).sum()
    }

    /// Multiply-adds for one sample.
    pub fn work(&self) -> usize {
        let work = |block: &Block| match block {
            Block::Network { network, .. } => self.networks[*network].work(),
            _ => SIMPLE_BLOCK_WORK,
        };
        self.step.iter().map(work).sum()
    }
}
