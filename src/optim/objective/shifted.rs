//! An objective whose weights are measured from an origin, so that a prior pulls towards that.

use super::{Objective, Quadratic};
use crate::error::Result;
use crate::random::Rng;

/// An objective in the weights less `origin`, so that a penalty pulls towards that point.
pub struct Shifted<'a> {
    pub inner: Box<dyn Objective + 'a>,
    pub origin: &'a [f64],
}

/// weights + sign·origin
pub fn shift(weights: &[f64], sign: f64, origin: &[f64]) -> Vec<f64> {
    weights
        .iter()
        .zip(origin)
        .map(|(weight, origin)| weight + sign * origin)
        .collect()
}

impl Objective for Shifted<'_> {
    fn n_rows(&self) -> usize {
        self.inner.n_rows()
    }

    fn total_weight(&self) -> f64 {
        self.inner.total_weight()
    }

    fn resolution(&self) -> f64 {
        self.inner.resolution()
    }

    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        self.inner
            .evaluate(&shift(weights, 1.0, self.origin), gradient)
    }

    fn evaluate_batch(
        &mut self,
        weights: &[f64],
        positions: &[u32],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        self.inner
            .evaluate_batch(&shift(weights, 1.0, self.origin), positions, gradient, rng)
    }

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        self.inner.quadratic(&shift(weights, 1.0, self.origin))
    }
}
