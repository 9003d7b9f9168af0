//! The user's own equation as a block, and the units of its arguments and results.

use serde::{Deserialize, Serialize};

use super::layout::{Layout, Tap};
use crate::error::Result;

/// The user's function, on many cases at once. `arguments` is row-major, with a row of `cases` for
/// each argument.
pub trait Equation: Sync {
    /// Results × cases.
    fn values(&self, arguments: &[f64], cases: usize) -> Result<Vec<f64>>;

    /// Results × arguments × cases, if the derivatives are known.
    fn slopes(&self, arguments: &[f64], cases: usize) -> Option<Result<Vec<f64>>>;
}

/// A change of units: the user's value is centre + scale·z.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub centre: f64,
    pub scale: f64,
}

impl Unit {
    pub const RAW: Self = Self {
        centre: 0.0,
        scale: 1.0,
    };

    pub fn around(guess: f64) -> Self {
        Self {
            centre: guess,
            scale: if guess == 0.0 { 1.0 } else { guess.abs() },
        }
    }

    #[inline]
    pub fn to_user(self, z: f64) -> f64 {
        self.centre + self.scale * z
    }

    #[inline]
    pub fn standardise(self, value: f64) -> f64 {
        (value - self.centre) / self.scale
    }
}

/// One use of the equation in a system: where each argument comes from, and the units on each side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub arguments: Vec<(Tap, Unit)>,
    pub results: Vec<Unit>,
}

impl Call {
    /// The arguments that depend on the weights, which come last.
    pub fn varying(&self, layout: &Layout) -> &[(Tap, Unit)] {
        &self.arguments[layout.raw..]
    }
}
