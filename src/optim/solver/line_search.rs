//! A line search for the strong Wolfe conditions, by bracketing and cubic interpolation.

use crate::error::Result;
use crate::optim::objective::Problem;
use crate::simd::slice::{add_scaled, dot};

/// The share of the decrease that the slope promises which a step must achieve.
const SUFFICIENT_DECREASE: f64 = 1e-4;
/// A search evaluates the objective at most this many times.
const MAX_TRIALS: usize = 25;
/// The search ends when the bracket is narrower than this share of the step.
const NARROWEST_BRACKET: f64 = 1e-9;
/// Where interpolation fails, the next trial is this share of the way into the bracket.
const BLIND_GUESS: f64 = 0.25;
/// A trial keeps this share of the bracket from its low end.
const LOW_MARGIN: f64 = 0.02;
/// A trial keeps this share of the bracket from its high end.
const HIGH_MARGIN: f64 = 0.05;
/// Until there is a bracket, the step grows by at least this factor.
const LEAST_GROWTH: f64 = 1.1;
/// Until there is a bracket, the step grows by at most this factor.
const MOST_GROWTH: f64 = 10.0;
/// Values are interpolated only if they differ by this many times their rounding.
const CLEAR_OF_NOISE: f64 = 100.0;

#[derive(Clone, Copy)]
struct Trial {
    step: f64,
    value: f64,
    slope: f64,
}

/// The value and gradient at the current weights, and the point before the last move.
#[derive(Default)]
pub struct LineSearch {
    pub value: f64,
    pub gradient: Vec<f64>,
    pub previous_weights: Vec<f64>,
    pub previous_gradient: Vec<f64>,
}

impl LineSearch {
    pub fn start(problem: &mut Problem, weights: &[f64]) -> Result<Self> {
        let mut gradient = vec![0.0; weights.len()];
        let value = problem.value_and_gradient(weights, &mut gradient)?;
        Ok(Self {
            value,
            previous_weights: weights.to_vec(),
            previous_gradient: gradient.clone(),
            gradient,
        })
    }

    /// A first step along the steepest descent that moves the weights by at most one.
    pub fn cautious_step(&self) -> f64 {
        dot(&self.gradient, &self.gradient).sqrt().recip().min(1.0)
    }

    /// Moves along `direction` until |slope| ≤ flatness·|initial slope|. Gives the step, or `None`
    /// with nothing moved if the objective cannot be lowered that way.
    pub fn advance(
        &mut self,
        problem: &mut Problem,
        weights: &mut Vec<f64>,
        direction: &[f64],
        mut step: f64,
        flatness: f64,
    ) -> Result<Option<f64>> {
        let origin = Trial {
            step: 0.0,
            value: self.value,
            slope: dot(&self.gradient, direction),
        };
        if origin.slope >= 0.0 || origin.slope.is_nan() {
            return Ok(None);
        }
        // Near the optimum values differ by rounding alone, and the slopes must decide.
        let noise = problem.objective.resolution() * origin.value.abs();
        let point = &mut self.previous_weights;
        let gradient = &mut self.previous_gradient;
        let mut probe = |step: f64| -> Result<Trial> {
            point.copy_from_slice(weights);
            add_scaled(point, step, direction);
            let value = problem.value_and_gradient(point, gradient)?;
            Ok(Trial {
                step,
                value,
                slope: dot(gradient, direction),
            })
        };

        // A minimum lies between `low`, where the slope is still negative, and `high`.
        let mut low = origin;
        let mut high = None::<Trial>;
        let mut accepted = None;
        for _ in 0..MAX_TRIALS {
            let trial = probe(step)?;
            let bound = origin.value + SUFFICIENT_DECREASE * step * origin.slope;
            let is_lower = trial.value <= bound.min(low.value) + noise && trial.slope.is_finite();
            if is_lower && trial.slope.abs() <= -flatness * origin.slope {
                accepted = Some(trial);
                break;
            }
            let behind = low;
            if is_lower && trial.slope < 0.0 {
                low = trial
            } else {
                high = Some(trial)
            }
            step = match high {
                Some(high) if high.step - low.step <= NARROWEST_BRACKET * high.step => break,
                Some(high) => {
                    let width = high.step - low.step;
                    let guess =
                        minimiser(low, high, noise).unwrap_or(low.step + BLIND_GUESS * width);
                    guess.clamp(
                        low.step + LOW_MARGIN * width,
                        high.step - HIGH_MARGIN * width,
                    )
                }
                None => {
                    let guess = minimiser(behind, low, noise).filter(|&guess| guess > step);
                    guess
                        .unwrap_or(f64::MAX)
                        .clamp(LEAST_GROWTH * step, MOST_GROWTH * step)
                }
            };
        }
        // At a kink no slope is flat, but a real decrease is still worth having.
        if accepted.is_none() && low.value < origin.value - noise {
            accepted = Some(probe(low.step)?);
        }
        Ok(accepted.map(|trial| {
            std::mem::swap(weights, &mut self.previous_weights);
            std::mem::swap(&mut self.gradient, &mut self.previous_gradient);
            self.value = trial.value;
            trial.step
        }))
    }
}

/// The minimum of the cubic through two trials, or the zero of their slopes if the values are
/// noise.
fn minimiser(a: Trial, b: Trial, noise: f64) -> Option<f64> {
    let width = b.step - a.step;
    let guess = if (b.value - a.value).abs() <= CLEAR_OF_NOISE * noise {
        a.step - width * a.slope / (b.slope - a.slope)
    } else {
        let bend = a.slope + b.slope - 3.0 * (b.value - a.value) / width;
        let root = (bend * bend - a.slope * b.slope).sqrt();
        b.step - width * (b.slope + root - bend) / (b.slope - a.slope + 2.0 * root)
    };
    guess.is_finite().then_some(guess)
}
