//! Levenberg-Marquardt, with Nielsen's rule for the damping.

use super::Solver;
use super::cholesky::{Cholesky, largest_diagonal};
use crate::error::Result;
use crate::optim::objective::Problem;
use crate::simd::slice::{add_scaled, dot};

/// An iteration raises the damping at most this many times.
const MAX_TRIALS: usize = 12;
/// The first damping of a convex problem, as a share of the largest curvature.
const CONVEX_DAMPING: f64 = 1e-6;
/// The first damping of any other problem.
const FIRST_DAMPING: f64 = 1e-2;
/// Less damping than this share of the largest curvature would be lost to rounding.
const LEAST_DAMPING: f64 = 1e-15;
/// The search ends when a step promises less than this share of the loss's rounding.
const NEGLIGIBLE_GAIN: f64 = 1e-6;

/// The state of Levenberg-Marquardt between iterations, which is only its damping.
#[derive(Default)]
pub struct LevenbergMarquardt {
    damping: Option<f64>,
}

impl Solver for LevenbergMarquardt {
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>> {
        let here = problem.quadratic(weights)?;
        let scale = largest_diagonal(&here.hessian);
        let first = if problem.objective.is_convex() {
            CONVEX_DAMPING
        } else {
            FIRST_DAMPING
        };
        let mut damping = self
            .damping
            .take()
            .unwrap_or(first * scale)
            .max(LEAST_DAMPING * scale);
        let noise = problem.objective.resolution() * here.loss.abs();
        for failures in 1..=MAX_TRIALS {
            if let Some(factor) = Cholesky::new(problem.job, &here.hessian, damping)? {
                // (H + λI)·descent = g, and the model promises ½·descentᵀ(g + λ·descent).
                let mut descent = here.gradient.clone();
                factor.solve(&mut descent);
                let promised =
                    0.5 * (dot(&descent, &here.gradient) + damping * dot(&descent, &descent));
                if promised <= NEGLIGIBLE_GAIN * noise {
                    break;
                }
                let mut trial = weights.clone();
                add_scaled(&mut trial, -1.0, &descent);
                let value = problem.value(&trial)?;
                let gained = here.loss - value * problem.total_weight;
                // A gain too small for the loss to show is taken on the model's word.
                let ratio = if promised < noise && gained > -noise {
                    1.0
                } else {
                    gained / promised
                };
                if ratio > 0.0 {
                    self.damping =
                        Some(damping * (1.0 - (2.0 * ratio - 1.0).powi(3)).max(1.0 / 3.0));
                    *weights = trial;
                    return Ok(Some(value));
                }
            }
            damping *= f64::from(1 << failures);
        }
        Ok(None)
    }
}
