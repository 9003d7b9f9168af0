//! Nonlinear conjugate gradients.

use serde::{Deserialize, Serialize};

use super::Solver;
use super::line_search::LineSearch;
use crate::error::Result;
use crate::optim::objective::Problem;
use crate::simd::slice::{add_scaled, dot, scale};

/// Below ½, so that Fletcher-Reeves directions always descend.
const FLATNESS: f64 = 0.1;
/// The method restarts if successive gradients overlap by this share of the square.
const POWELL_OVERLAP: f64 = 0.2;

/// The formula for how much of the last direction is kept.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Beta {
    FletcherReeves,
    /// Never below zero, which restarts the method when it jams.
    PolakRibiere,
}

/// The state of conjugate gradients between iterations.
pub struct ConjugateGradient {
    beta: Beta,
    search: Option<LineSearch>,
    direction: Vec<f64>,
    /// Step × initial slope in the last search, which the next one expects to repeat.
    last_gain: Option<f64>,
}

impl ConjugateGradient {
    pub fn new(beta: Beta) -> Self {
        Self {
            beta,
            search: None,
            direction: Vec::new(),
            last_gain: None,
        }
    }
}

impl Beta {
    fn value(self, gradient: &[f64], previous: &[f64]) -> f64 {
        let size = dot(gradient, gradient);
        let overlap = dot(gradient, previous);
        let numerator = match self {
            // Powell's restart: successive gradients should be nearly orthogonal.
            Self::FletcherReeves if overlap.abs() >= POWELL_OVERLAP * size => 0.0,
            Self::FletcherReeves => size,
            Self::PolakRibiere => (size - overlap).max(0.0),
        };
        numerator / dot(previous, previous)
    }
}

impl Solver for ConjugateGradient {
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>> {
        let search = match &mut self.search {
            Some(search) => search,
            empty => empty.insert(LineSearch::start(problem, weights)?),
        };
        // The conjugate direction first; if that fails, the steepest descent.
        loop {
            let last_gain = self.last_gain.take();
            if last_gain.is_some() {
                scale(
                    &mut self.direction,
                    self.beta.value(&search.gradient, &search.previous_gradient),
                );
            } else {
                self.direction = vec![0.0; weights.len()];
            }
            add_scaled(&mut self.direction, -1.0, &search.gradient);
            let slope = dot(&self.direction, &search.gradient);
            let guess = last_gain.map_or_else(|| search.cautious_step(), |gain| gain / slope);
            if let Some(step) =
                search.advance(problem, weights, &self.direction, guess, FLATNESS)?
            {
                self.last_gain = Some(step * slope);
                return Ok(Some(search.value));
            }
            if last_gain.is_none() {
                return Ok(None);
            }
        }
    }

    fn restart(&mut self) {
        *self = Self::new(self.beta);
    }
}
