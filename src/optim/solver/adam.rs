//! Adam with decoupled weight decay (AdamW).

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::simd::vectorised;

/// Added to the root of the running square, so that it can divide.
const EPSILON: f32 = 1e-8;
/// A running mean below this is set to zero.
const NEGLIGIBLE_MEAN: f32 = 1e-25;
/// Added to the running square at each step, to keep it out of the denormals.
const LEAST_SQUARE: f32 = 1e-30;

/// Adam's decay rates for its two moments, and its weight decay.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Adam {
    pub beta1: f64,
    pub beta2: f64,
    /// Each step shrinks all weights but the biases by rate × this.
    pub weight_decay: f64,
}

/// Running means of the gradient and its square. They only steer, so f32 is enough.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    pub(crate) first: Vec<f32>,
    pub(crate) second: Vec<f32>,
    pub(crate) steps: u64,
}

impl Adam {
    /// The usual decay rates, and no weight decay.
    pub const DEFAULT: Self = Self {
        beta1: 0.9,
        beta2: 0.999,
        weight_decay: 0.0,
    };
    /// The default learning rate, for standardised data.
    pub const RATE: f64 = 0.01;

    /// The gradient is `gradient`·`scale`. `links` are the runs of weights that decay, in order.
    pub(super) fn update(
        self,
        rate: f64,
        scale: f64,
        gradient: &[f64],
        moments: &mut Moments,
        links: &[Range<usize>],
        weights: &mut [f64],
    ) {
        let size = weights.len();
        moments.first.resize(size, 0.0);
        moments.second.resize(size, 0.0);
        moments.steps += 1;
        let unbiased = |beta: f64| 1.0 / (1.0 - beta.powf(moments.steps as f64));
        let step = (rate * unbiased(self.beta1)) as f32;
        let spread = unbiased(self.beta2) as f32;
        let beta1 = self.beta1 as f32;
        let beta2 = self.beta2 as f32;

        let mut apply = |run: Range<usize>, shrink: f64| {
            let state = moments.first[run.clone()]
                .iter_mut()
                .zip(&mut moments.second[run.clone()]);
            let terms = weights[run.clone()]
                .iter_mut()
                .zip(&gradient[run])
                .zip(state);
            vectorised! {
                for ((weight, slope), (first, second)) in terms {
                    let slope = (slope * scale) as f32;
                    let mean = beta1 * *first + (1.0 - beta1) * slope;
                    // A dead node's moments would decay into denormals, which are slow.
                    *first = if mean.abs() < NEGLIGIBLE_MEAN { 0.0 } else { mean };
                    *second = beta2 * *second + (1.0 - beta2) * slope * slope + LEAST_SQUARE;
                    let change = step * *first / ((*second * spread).sqrt() + EPSILON);
                    *weight = *weight * shrink - f64::from(change);
                }
            }
        };
        let mut done = 0;
        for run in links {
            apply(done..run.start, 1.0);
            apply(run.clone(), 1.0 - rate * self.weight_decay);
            done = run.end;
        }
        apply(done..size, 1.0);
    }
}
