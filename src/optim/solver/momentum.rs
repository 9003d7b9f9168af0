//! Gradient descent with momentum: Δw = −rate·∂E/∂w + momentum·(the previous Δw).

use serde::{Deserialize, Serialize};

use crate::simd::vectorised;

/// The bound on rate·fan-in/(1 − momentum) for each row of a batch, which limits the noise.
const RATE_PER_ROW: f64 = 0.3;
/// The bound on rate·fan-in, which keeps the steps within the curvature.
const RATE_BY_FAN_IN: f64 = 0.7;
/// The bound on the rate itself.
const MOST_RATE: f64 = 0.1;
/// A change below this is set to zero.
const NEGLIGIBLE_CHANGE: f64 = 1e-200;

/// The share of each change in the weights that is carried into the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Momentum {
    pub momentum: f64,
}

impl Momentum {
    /// A rate that is stable on standardised data. The curvature grows with `fan_in`, the sum of
    /// the layers' numbers of sources, and small batches add noise that momentum piles up.
    pub fn safe_rate(self, fan_in: usize, batch_size: usize) -> f64 {
        ((RATE_PER_ROW * (1.0 - self.momentum) * batch_size as f64).min(RATE_BY_FAN_IN)
            / fan_in as f64)
            .min(MOST_RATE)
    }

    /// The gradient is `gradient`·`scale`.
    pub(super) fn update(
        self,
        rate: f64,
        scale: f64,
        gradient: &[f64],
        change: &mut [f64],
        weights: &mut [f64],
    ) {
        vectorised! {
            for ((weight, change), slope) in weights.iter_mut().zip(change).zip(gradient) {
                let next = self.momentum * *change - rate * scale * slope;
                // A dead node's change would decay into denormals, which are slow.
                *change = if next.abs() < NEGLIGIBLE_CHANGE { 0.0 } else { next };
                *weight += next;
            }
        }
    }
}
