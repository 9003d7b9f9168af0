//! Limited-memory BFGS.

use std::collections::VecDeque;

use super::Solver;
use super::line_search::LineSearch;
use crate::error::Result;
use crate::optim::objective::Problem;
use crate::simd::slice::{add_scaled, dot, scale};

/// The line search ends when the slope has fallen to this share. L-BFGS needs no exact search.
const FLATNESS: f64 = 0.9;

/// A move s, the change y in the gradient, and sᵀy.
#[derive(Default)]
struct Pair {
    s: Vec<f64>,
    y: Vec<f64>,
    sy: f64,
    coefficient: f64,
}

/// The state of limited-memory BFGS between iterations.
pub struct Lbfgs {
    memory: usize,
    search: Option<LineSearch>,
    pairs: VecDeque<Pair>,
    direction: Vec<f64>,
}

impl Lbfgs {
    pub fn new(memory: usize) -> Self {
        Self {
            memory,
            search: None,
            pairs: VecDeque::new(),
            direction: Vec::new(),
        }
    }
}

/// The two-loop recursion: direction ← (inverse Hessian)·direction.
fn precondition(pairs: &mut VecDeque<Pair>, direction: &mut [f64]) {
    for pair in pairs.iter_mut().rev() {
        pair.coefficient = dot(&pair.s, direction) / pair.sy;
        add_scaled(direction, -pair.coefficient, &pair.y);
    }
    if let Some(last) = pairs.back() {
        scale(direction, last.sy / dot(&last.y, &last.y));
    }
    for pair in pairs.iter() {
        add_scaled(
            direction,
            pair.coefficient - dot(&pair.y, direction) / pair.sy,
            &pair.s,
        );
    }
}

fn set_difference(result: &mut Vec<f64>, a: &[f64], b: &[f64]) {
    a.clone_into(result);
    add_scaled(result, -1.0, b);
}

impl Solver for Lbfgs {
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>> {
        let search = match &mut self.search {
            Some(search) => search,
            empty => empty.insert(LineSearch::start(problem, weights)?),
        };
        loop {
            self.direction.clone_from(&search.gradient);
            scale(&mut self.direction, -1.0);
            precondition(&mut self.pairs, &mut self.direction);
            let guess = if self.pairs.is_empty() {
                search.cautious_step()
            } else {
                1.0
            };
            if search
                .advance(problem, weights, &self.direction, guess, FLATNESS)?
                .is_some()
            {
                break;
            }
            if self.pairs.is_empty() {
                return Ok(None);
            }
            self.pairs.clear();
        }
        let oldest = if self.pairs.len() >= self.memory {
            self.pairs.pop_front()
        } else {
            None
        };
        let mut pair = oldest.unwrap_or_default();
        set_difference(&mut pair.s, weights, &search.previous_weights);
        set_difference(&mut pair.y, &search.gradient, &search.previous_gradient);
        pair.sy = dot(&pair.s, &pair.y);
        if pair.sy > f64::MIN_POSITIVE {
            self.pairs.push_back(pair);
        }
        Ok(Some(search.value))
    }

    /// The pairs stay: a new prior changes the curvature only a little.
    fn restart(&mut self) {
        self.search = None;
    }
}
