//! What a solver sees of a loss.

use faer::Mat;

use crate::error::Result;
use crate::random::Rng;

/// A loss and its derivatives at one point.
#[derive(Clone)]
pub struct Quadratic {
    pub loss: f64,
    pub gradient: Vec<f64>,
    /// The lower triangle of the Gauss-Newton approximation to the Hessian.
    pub hessian: Mat<f64>,
}

impl Quadratic {
    /// Of a sum of squares in `size` weights, from parts of the lower triangle of [J, r]ᵀ·2W·[J, r].
    pub fn of_products(parts: &[Mat<f64>], size: usize) -> Self {
        let total = parts
            .iter()
            .fold(Mat::zeros(size + 1, size + 1), |total, part| total + part);
        Self {
            loss: 0.5 * total[(size, size)],
            gradient: (0..size).map(|index| total[(size, index)]).collect(),
            hessian: total.submatrix(0, 0, size, size).to_owned(),
        }
    }

    pub fn zero(size: usize) -> Self {
        Self {
            loss: 0.0,
            gradient: vec![0.0; size],
            hessian: Mat::zeros(size, size),
        }
    }
}

/// The data term: Σ over rows of weight·loss, with no penalty.
pub trait Objective: Send {
    fn n_rows(&self) -> usize;

    fn total_weight(&self) -> f64;

    /// Relative differences in the loss below this may be rounding.
    fn resolution(&self) -> f64;

    /// Whether Newton's own step is likely to be good from the start.
    fn is_convex(&self) -> bool {
        false
    }

    /// The loss on all rows, and its gradient if there is room for it.
    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64>;

    /// The same on the rows at these positions. `rng` drives whatever noise training adds.
    fn evaluate_batch(
        &mut self,
        weights: &[f64],
        positions: &[u32],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64>;

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic>;
}
