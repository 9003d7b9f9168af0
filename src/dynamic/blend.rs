//! How a committee's members make one prediction.
//!
//! With L the weighted mean of the linear members and N the middle mean of the networks, it is
//! L + share·trust·(N − L). The trust is one inside the training region, and falls outside it.

use serde::Serialize;

use super::envelope::NO_TRUST;
use super::model::DynamicModel;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Blend {
    /// Of the linear members, which come after the networks. With none, the prediction is N.
    pub linear_weights: Vec<f64>,
    /// For each output, if there are linear members.
    pub network_shares: Vec<f64>,
}

/// One output's prediction, standardised.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction {
    pub linear: f64,
    /// trust·(N − L)
    pub departure: f64,
    pub blended: f64,
}

impl DynamicModel {
    pub fn n_networks(&self) -> usize {
        self.members.len() - self.blend.linear_weights.len()
    }

    /// L, from every member's value of one output.
    #[inline]
    pub(super) fn linear_mean(&self, value_of: impl Fn(usize) -> f64) -> f64 {
        let linear = (self.n_networks()..).zip(&self.blend.linear_weights);
        linear.map(|(member, weight)| weight * value_of(member)).sum()
    }

    /// From every member's value of one output. The networks' values are left sorted.
    #[inline]
    pub(super) fn blended(&self, output: usize, values: &mut [f64], trust: f64) -> Prediction {
        if self.blend.linear_weights.is_empty() {
            let blended = middle_mean(values);
            return Prediction { linear: 0.0, departure: blended, blended };
        }
        let linear = self.linear_mean(|member| values[member]);
        if self.n_networks() == 0 {
            return Prediction { linear, departure: 0.0, blended: linear };
        }
        let mut networks = middle_mean(&mut values[..self.n_networks()]);
        // The networks may not lead the prediction far outside the region.
        if let Some(Some(limits)) = self.envelope.outputs.get(output) {
            let lowest = limits.to_user(-NO_TRUST).min(linear);
            networks = networks.max(lowest).min(limits.to_user(NO_TRUST).max(linear));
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
        let Blend { linear_weights, network_shares } = &self.blend;
        let share = match (self.n_networks(), linear_weights.len()) {
            (0, _) => 0.0,
            (_, 0) => 1.0,
            _ => network_shares.iter().sum::<f64>() / network_shares.len() as f64,
        };
        let networks = (0..self.n_networks()).map(|_| share / self.n_networks() as f64);
        networks.chain(linear_weights.iter().map(|weight| (1.0 - share) * weight)).collect()
    }
}

/// Of the middle half of the values, so that a few members that stray do no harm. One that has
/// overflowed counts as the highest.
#[inline]
pub fn middle_mean(values: &mut [f64]) -> f64 {
    values.iter_mut().for_each(|value| *value = value.min(f64::INFINITY));
    values.sort_unstable_by(f64::total_cmp);
    let trimmed = (values.len() + 1) / 4;
    let middle = &values[trimmed..values.len() - trimmed];
    middle.iter().sum::<f64>() / middle.len() as f64
}
