//! Gradient descent with momentum: Δw = −rate·∂E/∂w + momentum·(the previous Δw).

use serde::{Deserialize, Serialize};

use crate::simd::vectorised;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Momentum {
    pub momentum: f64,
}

impl Momentum {
    /// A rate that is stable on standardised data. The curvature grows with `fan_in`, the sum of
    /// the layers' numbers of sources, and small batches add noise that momentum piles up.
    pub fn safe_rate(self, fan_in: usize, batch_size: usize) -> f64 {
        ((0.3 * (1.0 - self.momentum) * batch_size as f64).min(0.7) / fan_in as f64).min(0.1)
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
                *change = if next.abs() < 1e-200 { 0.0 } else { next };
                *weight += next;
            }
        }
    }
}
