//! The penalty on the weights, and which weights exist at all.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::kernel::Architecture;
use crate::simd::{slice, vectorised};

/// The form of the penalty on the weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Penalty {
    /// w²
    L2,
    /// |w|, rounded off within [`Penalty::L1_CORNER`] of zero.
    L1,
    /// w²/(w² + w₀²), with w₀ = [`Penalty::ELIMINATION_SCALE`].
    Elimination,
}

impl Penalty {
    /// A weight that the exact penalty would hold at zero ends up inside this.
    pub const L1_CORNER: f64 = 1e-4;
    /// Weight elimination penalises smaller weights than this by their square, and larger ones
    /// about equally.
    pub const ELIMINATION_SCALE: f64 = 0.5;

    /// The penalty p(w), and c with p′(w) = c·w. c also serves as a curvature that is never
    /// negative.
    #[inline(always)]
    fn value_and_stiffness(self, w: f64) -> (f64, f64) {
        match self {
            Self::L2 => (w * w, 2.0),
            Self::L1 => {
                let size = w.abs().max(Self::L1_CORNER);
                (0.5 * (w * w / size + size - Self::L1_CORNER), 1.0 / size)
            }
            Self::Elimination => {
                let scale = Self::ELIMINATION_SCALE * Self::ELIMINATION_SCALE;
                let share = 1.0 / (w * w + scale);
                (w * w * share, 2.0 * scale * share * share)
            }
        }
    }
}

/// Σ alphaᵢ·penalty(wᵢ).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prior {
    pub penalty: Penalty,
    pub alpha: Vec<f64>,
    /// Weights that are held at zero.
    pub masked: Vec<usize>,
    /// The runs of weights that are not biases.
    pub links: Vec<Range<usize>>,
    /// Whether any alpha is above zero.
    pub(crate) active: bool,
}

impl Prior {
    /// For weights that are not to be trained.
    pub fn none() -> Self {
        Self {
            penalty: Penalty::L2,
            alpha: Vec::new(),
            masked: Vec::new(),
            links: Vec::new(),
            active: false,
        }
    }

    /// One `alpha` for every weight but the biases.
    pub fn new(
        architecture: &Architecture,
        penalty: Penalty,
        alpha: f64,
        masked: Vec<usize>,
    ) -> Self {
        let links: Vec<_> = architecture
            .links
            .iter()
            .map(|links| links.start..links.biases().start)
            .collect();
        let mut each = vec![0.0; architecture.n_weights()];
        links.iter().for_each(|run| each[run.clone()].fill(alpha));
        Self {
            penalty,
            alpha: each,
            masked,
            links,
            active: alpha > 0.0,
        }
    }

    pub fn apply_mask(&self, values: &mut [f64]) {
        self.masked.iter().for_each(|&index| values[index] = 0.0);
    }

    /// Sets to zero the weights that an L1 penalty has caught.
    pub fn settle(&self, weights: &mut [f64]) {
        for (weight, &alpha) in weights.iter_mut().zip(&self.alpha) {
            if self.penalty == Penalty::L1 && alpha > 0.0 && weight.abs() < Penalty::L1_CORNER {
                *weight = 0.0;
            }
        }
    }

    pub fn value(&self, weights: &[f64]) -> f64 {
        if !self.active {
            return 0.0;
        }
        let mut total = 0.0;
        let mut values = [0.0; 256];
        for (weights, alpha) in weights
            .chunks(values.len())
            .zip(self.alpha.chunks(values.len()))
        {
            vectorised! {
                for (value, &weight) in values.iter_mut().zip(weights) {
                    *value = self.penalty.value_and_stiffness(weight).0;
                }
            }
            total += slice::dot(&values[..alpha.len()], alpha);
        }
        total
    }

    /// gradient ← gradient + share·∇penalty, and zero for masked weights.
    pub fn add_gradient(&self, weights: &[f64], share: f64, gradient: &mut [f64]) {
        if self.active {
            let penalty = self.penalty;
            vectorised! {
                for ((slope, &weight), alpha) in gradient.iter_mut().zip(weights).zip(&self.alpha) {
                    *slope += share * alpha * penalty.value_and_stiffness(weight).1 * weight;
                }
            }
        }
        self.apply_mask(gradient);
    }

    pub fn curvature(&self, index: usize, weight: f64) -> f64 {
        self.alpha[index] * self.penalty.value_and_stiffness(weight).1
    }
}
