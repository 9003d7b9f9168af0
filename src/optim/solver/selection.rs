//! Input selection during stochastic training: a lasso on the links from the inputs, applied apart
//! from the gradient as AdamW's decay is.
//!
//! Adam's steps have about unit size, so a constant pull towards zero removes the links whose
//! gradient is mostly noise. That lets a network ignore idle inputs and place sharp thresholds.

use serde::{Deserialize, Serialize};

use crate::simd::{slice, vectorised};

/// The least share by which each batch moves the running mean of the loss.
const FORGETTING: f64 = 0.03;

/// The strength of the lasso, and the weights that it acts on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Selection {
    /// The shape of the matrix with which the flat weights begin.
    pub inputs: usize,
    pub nodes: usize,
    /// The pull on the root mean square of each input's links, and on each link alone.
    pub by_input: f64,
    pub by_link: f64,
}

/// How much of the starting loss is left. Quiet data needs less selection, as a lasso's penalty
/// follows the noise's sd.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Noise {
    updates: usize,
    first: f64,
    recent: f64,
}

impl Noise {
    /// The starting loss is the mean over this many updates.
    const STARTING_UPDATES: usize = 5;

    /// Takes in a batch's mean loss, and gives the relative sd.
    pub fn update(&mut self, loss: f64) -> f64 {
        self.updates += 1;
        self.recent += (loss - self.recent) * (1.0 / self.updates as f64).max(FORGETTING);
        if self.updates <= Self::STARTING_UPDATES {
            self.first = self.recent;
        }
        (self.recent / self.first).min(1.0).sqrt()
    }
}

impl Selection {
    pub fn shrink(&self, rate: f64, weights: &mut [f64]) {
        let cut = rate * self.by_link;
        for links in weights.chunks_exact_mut(self.nodes).take(self.inputs) {
            let size = (slice::dot(links, links) / self.nodes as f64).sqrt();
            let kept = (1.0 - rate * self.by_input / size).max(0.0);
            vectorised! {
                for link in links.iter_mut() {
                    *link = *link * kept - (*link * kept).clamp(-cut, cut);
                }
            }
        }
    }
}
