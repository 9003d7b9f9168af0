//! Weights for the families of a committee: non-negative, summing to one, with the least held-out
//! loss.

use crate::data::{Data, Matrix, Rows};
use crate::error::{Error, Result};
use crate::fit::context::FitContext;
use crate::kernel::Architecture;
use crate::kernel::loss::{Criterion, Link};
use crate::optim::objective::{Setup, feedforward};
use crate::simd::Precision;

const STEPS: usize = 60;
/// The loss is multiplied by 1 + (this/rows)·Σweight², so that few rows cannot pick one family out
/// of several that do about as well. Chosen on simulated tables of 20 to 150 rows.
const EVENNESS: f64 = 10.0;
/// A family with less weight than this is not worth its time at prediction.
const LEAST_WEIGHT: f64 = 0.02;

/// The families' predictions as the inputs of a linear network with no bias. There is a case for
/// each row and response or, for classes, for each row's true class.
pub struct Blend {
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
    architecture: Architecture,
    /// The multiple of Σweight².
    evenness: f64,
}

impl Blend {
    /// `predictions` has each family's, row-major, for `rows`.
    pub fn new(context: &FitContext, rows: &[u32], predictions: &[Vec<f64>]) -> Result<Self> {
        let (data, cases_per_row) = (&context.data, context.data.y.columns);
        let entries: Vec<Vec<f64>> =
            predictions.iter().map(|family| context.scored_entries(rows, family)).collect();
        let cases = 0..rows.len() * cases_per_row;
        Ok(Self {
            x: cases.clone().flat_map(|case| entries.iter().map(move |own| own[case])).collect(),
            y: context.targets(rows),
            weights: cases.map(|case| data.weight(rows[case / cases_per_row] as usize)).collect(),
            architecture: Architecture::new(predictions.len(), Vec::new(), 1, false)?,
            evenness: EVENNESS / (context.weight(rows) * context.information.per_weight),
        })
    }

    /// Exponentiated gradient descent from equal weights.
    pub fn fit(&self, context: &FitContext) -> Result<Vec<f64>> {
        let families = self.architecture.n_inputs;
        let data = Data {
            x: Matrix::new(&self.x, families),
            y: Matrix::new(&self.y, 1),
            weights: Some(&self.weights),
            offset: None,
        };
        let criterion = Criterion { link: Link::Identity, ..context.response.criterion };
        let setup =
            Setup::bare(context.job, data, &self.architecture, criterion, Precision::Float64);
        let mut objective = feedforward(setup, Rows::First(self.y.len()));
        let mut evaluate = |weights: &[f64], gradient: &mut [f64]| {
            let loss = objective.evaluate(weights, Some(gradient))?;
            let factor =
                1.0 + self.evenness * weights.iter().map(|weight| weight * weight).sum::<f64>();
            for (slope, weight) in gradient.iter_mut().zip(weights) {
                *slope = factor * *slope + 2.0 * self.evenness * weight * loss;
            }
            Ok::<_, Error>(factor * loss)
        };

        // The last weight is the bias, which stays zero.
        let mut weights =
            normalised((0..=families).map(|family| f64::from(family < families)).collect());
        let mut gradient = vec![0.0; families + 1];
        let (mut loss, mut reach) = (evaluate(&weights, &mut gradient)?, 1.0);
        let mut trial_gradient = gradient.clone();
        for _ in 0..STEPS {
            let mean: f64 =
                weights.iter().zip(&gradient).map(|(weight, slope)| weight * slope).sum();
            let spread: f64 = weights
                .iter()
                .zip(&gradient)
                .map(|(weight, slope)| weight * (slope - mean).abs())
                .sum();
            let moved = |(weight, slope): (&f64, &f64)| {
                weight * (reach * (mean - slope) / spread).clamp(-2.0, 2.0).exp()
            };
            if spread <= 1e-9 * loss {
                break;
            }
            let trial = normalised(weights.iter().zip(&gradient).map(moved).collect());
            let trial_loss = evaluate(&trial, &mut trial_gradient)?;
            if trial_loss < loss {
                (weights, loss, reach) = (trial, trial_loss, 1.3 * reach);
                std::mem::swap(&mut gradient, &mut trial_gradient);
            } else {
                reach *= 0.4;
            }
        }
        Ok(normalised(
            weights[..families]
                .iter()
                .map(|&weight| if weight < LEAST_WEIGHT { 0.0 } else { weight })
                .collect(),
        ))
    }
}

fn normalised(mut weights: Vec<f64>) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}
