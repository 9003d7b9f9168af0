//! A fitted dynamic model: members that each run their own system, and how their outputs are
//! combined.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::accuracy::Accuracy;
use super::blend::{Blend, Prediction, middle_mean};
use super::diagram::layout::Tap;
use super::diagram::ring::Ring;
use super::diagram::system::{Role, System};
use super::envelope::{Envelope, NO_TRUST};
use super::scales::Scales;
use crate::error::{Error, Result, ensure};
use crate::kernel::RowNetwork;

/// An output this many sds from the mean has blown up.
pub const BLOW_UP: f64 = 1e6;
/// The position of [`DynamicModel::main_member`].
const MAIN_MEMBER: usize = 0;
/// A multiply-add on one row costs about this many of those in a tile.
const ONE_ROW_COST: usize = 8;

/// One fitted system of a dynamic model.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DynamicMember {
    pub system: System,
    pub weights: Vec<f64>,
    /// Consecutive one-step residuals, row-major, at the size that held-out rows showed.
    pub residuals: Vec<f64>,
}

/// A fitted NARX, recurrent or hybrid model. It is immutable, and `run` has all that runs it.
#[derive(Clone, Debug)]
pub struct DynamicModel {
    pub scales: Scales,
    /// The networks, and then the linear members that they are blended with.
    pub members: Vec<DynamicMember>,
    pub blend: Blend,
    pub envelope: Envelope,
    pub accuracy: Accuracy,
    /// The fewest measured samples that a free run can start from.
    pub least_history: usize,
    /// After the training data, unless that ends in a gap.
    pub end: Option<State>,
    pub(crate) prepared: OnceLock<Vec<Vec<RowNetwork<f64>>>>,
}

/// Each member's delay lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub rings: Vec<Ring<f64>>,
}

impl State {
    /// The delay lines of the main member. All members hold the same inputs and time.
    #[inline]
    pub fn main_ring(&self) -> &Ring<f64> {
        &self.rings[MAIN_MEMBER]
    }
}

impl DynamicModel {
    /// The first network or, if there is none, the linear member with the most weight. A hybrid
    /// model has no other member.
    pub fn main_member(&self) -> &DynamicMember {
        &self.members[MAIN_MEMBER]
    }

    /// The main member's main network, prepared for one row at a time.
    pub fn main_row_network(&self) -> &RowNetwork<f64> {
        &self.row_networks()[MAIN_MEMBER][Role::Main.position()]
    }

    /// The main member's standardised output at the sample just taken.
    #[inline]
    pub fn main_output(&self, state: &State, output: usize) -> f64 {
        self.predicted(MAIN_MEMBER, state.main_ring(), output)
    }

    /// Whether a member's state depends on the whole of the past.
    pub fn is_anchored(&self) -> bool {
        self.members.iter().any(|member| member.system.is_anchored)
    }

    /// Whether it forecasts a series by exponential smoothing, with or without networks.
    pub fn is_smoothing(&self) -> bool {
        self.members
            .iter()
            .any(|member| !member.system.has(Role::Main))
    }

    #[inline]
    pub fn row_networks(&self) -> &[Vec<RowNetwork<f64>>] {
        self.prepared.get_or_init(|| {
            let networks = |member: &DynamicMember| {
                let each = member.system.networks.iter().enumerate();
                each.map(|(index, network)| {
                    RowNetwork::new(network, &member.weights[member.system.weights_of(index)])
                })
                .collect()
            };
            self.members.iter().map(networks).collect()
        })
    }

    /// Multiply-adds for one sample.
    pub fn work(&self) -> usize {
        ONE_ROW_COST
            * self
                .members
                .iter()
                .map(|member| member.system.work())
                .sum::<usize>()
    }

    /// Samples before the first that every member predicts.
    pub fn history(&self) -> usize {
        self.members
            .iter()
            .map(|member| member.system.history)
            .max()
            .unwrap_or(0)
    }

    /// Measured samples that every member can use before a free run.
    pub fn lead(&self) -> usize {
        self.members
            .iter()
            .map(|member| member.system.lead())
            .max()
            .unwrap_or(0)
    }
}

impl DynamicModel {
    /// Before any sample.
    pub fn blank_state(&self) -> State {
        let systems = self.members.iter().map(|member| &member.system);
        State {
            rings: systems
                .map(|system| Ring::new(system, system.history))
                .collect(),
        }
    }

    /// Whether a state from outside has the delay lines of these members.
    pub fn has_shape_of(&self, state: &State) -> bool {
        let blank = self.blank_state().rings;
        let is_alike = |(blank, ring): (&Ring<f64>, &Ring<f64>)| {
            blank.values.len() == ring.values.len()
                && blank.width == ring.width
                && blank.mask == ring.mask
        };
        blank.len() == state.rings.len() && blank.iter().zip(&state.rings).all(is_alike)
    }

    /// A member's output at the sample just taken, standardised. While the delay lines fill, it is
    /// the measured one.
    #[inline]
    pub fn predicted(&self, member: usize, ring: &Ring<f64>, output: usize) -> f64 {
        let system = &self.members[member].system;
        let first = if ring.time > system.history {
            system.predicted
        } else {
            system.layout.measured().start
        };
        *ring.at(Tap {
            variable: first + output,
            lag: 1,
        })
    }

    #[inline]
    pub fn check_bounded(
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

impl DynamicModel {
    pub fn n_networks(&self) -> usize {
        self.members.len() - self.blend.linear_weights.len()
    }

    /// L, from every member's value of one output.
    #[inline]
    pub fn linear_mean(&self, value_of: impl Fn(usize) -> f64) -> f64 {
        let linear = (self.n_networks()..).zip(&self.blend.linear_weights);
        linear
            .map(|(member, weight)| weight * value_of(member))
            .sum()
    }

    /// From every member's value of one output. The networks' values are left sorted.
    #[inline]
    pub fn blended(&self, output: usize, values: &mut [f64], trust: f64) -> Prediction {
        if self.blend.linear_weights.is_empty() {
            let blended = middle_mean(values);
            return Prediction {
                linear: 0.0,
                departure: blended,
                blended,
            };
        }
        let linear = self.linear_mean(|member| values[member]);
        if self.n_networks() == 0 {
            return Prediction {
                linear,
                departure: 0.0,
                blended: linear,
            };
        }
        let mut networks = middle_mean(&mut values[..self.n_networks()]);
        // The networks may not lead the prediction far outside the region.
        if let Some(Some(limits)) = self.envelope.outputs.get(output) {
            let lowest = limits.to_user(-NO_TRUST).min(linear);
            networks = networks
                .max(lowest)
                .min(limits.to_user(NO_TRUST).max(linear));
        }
        let departure = trust * (networks - linear);
        Prediction {
            linear,
            departure,
            blended: linear + self.blend.network_shares[output] * departure,
        }
    }

    /// Each member's usual part in the prediction, averaged over the outputs.
    pub fn member_weights(&self) -> Vec<f64> {
        let Blend {
            linear_weights,
            network_shares,
        } = &self.blend;
        let share = match (self.n_networks(), linear_weights.len()) {
            (0, _) => 0.0,
            (_, 0) => 1.0,
            _ => network_shares.iter().sum::<f64>() / network_shares.len() as f64,
        };
        let networks = (0..self.n_networks()).map(|_| share / self.n_networks() as f64);
        networks
            .chain(linear_weights.iter().map(|weight| (1.0 - share) * weight))
            .collect()
    }
}
