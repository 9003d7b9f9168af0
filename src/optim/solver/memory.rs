//! What a stochastic solver keeps between calls.

use serde::{Deserialize, Serialize};

use super::adam::Moments;
use crate::random::Rng;

/// The state of a stochastic solver that a later call needs in order to resume it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub(crate) rng: Rng,
    pub(crate) change: Vec<f64>,
    pub(crate) moments: Moments,
    pub(crate) halvings: i32,
    pub(crate) lowest: f64,
    pub(crate) epochs_since_lowest: usize,
}
