//! Weights for the families of a committee: non-negative, summing to one, with the least held-out
//! loss.

use crate::data::{Data, Matrix, Rows};
use crate::error::{Error, Result};
use crate::fit::context::FitContext;
use crate::fit::tuned::committee::{EVENNESS, LEAST_WEIGHT};
use crate::kernel::Architecture;
use crate::kernel::loss::{Criterion, Link, Loss, LossTerm};
use crate::optim::objective::{Objective, Setup, feedforward};
use crate::parallel::Job;
use crate::simd::Precision;
use crate::simd::slice::add_scaled;

const STEPS: usize = 60;
/// In one step a weight changes by at most e to this power.
const LONGEST_STEP: f64 = 2.0;
/// The step grows by this after a gain, and shrinks by that after a loss.
const GROWTH: f64 = 1.3;
const SHRINKAGE: f64 = 0.4;

/// The families' predictions as the inputs of a linear network with no bias.
pub struct Blend {
    terms: Vec<Cases>,
    architecture: Architecture,
    /// The multiple of Σweight².
    evenness: f64,
}

/// The responses that share a loss. There is a case for each row of each.
struct Cases {
    loss: Loss,
    /// Cases × families: the prediction that the loss depends on.
    x: Vec<f64>,
    y: Vec<f64>,
    weights: Vec<f64>,
}

impl Blend {
    /// `predictions` has each family's, row-major, for `rows`.
    pub fn new(context: &FitContext, rows: &[u32], predictions: &[Vec<f64>]) -> Result<Self> {
        let heads = context.heads;
        let targets = context.targets(rows);
        let scored = Vec::from_iter(
            predictions
                .iter()
                .map(|family| heads.scored_predictions(family, &targets)),
        );
        let of_term = |term: &LossTerm| {
            let by_family =
                Vec::from_iter(scored.iter().map(|family| heads.columns_of(term, family)));
            let cases = 0..rows.len() * term.targets.len();
            Cases {
                loss: term.criterion.loss,
                x: cases
                    .clone()
                    .flat_map(|case| by_family.iter().map(move |own| own[case]))
                    .collect(),
                y: heads.columns_of(term, &targets),
                weights: cases
                    .map(|case| {
                        context
                            .data()
                            .weight(rows[case / term.targets.len()] as usize)
                    })
                    .collect(),
            }
        };
        Ok(Self {
            terms: heads.terms().iter().map(of_term).collect(),
            architecture: Architecture::new(predictions.len(), Vec::new(), 1, false)?,
            evenness: EVENNESS / (context.weight(rows) * context.information.per_weight),
        })
    }

    fn objective<'a>(&'a self, job: &'a Job<'a>, cases: &'a Cases) -> Box<dyn Objective + 'a> {
        let data = Data {
            x: Matrix::new(&cases.x, self.architecture.n_inputs),
            y: Matrix::new(&cases.y, 1),
            weights: Some(&cases.weights),
            offset: None,
        };
        let criterion = Criterion {
            loss: cases.loss,
            link: Link::Identity,
        };
        feedforward(
            Setup::bare(job, data, &self.architecture, criterion, Precision::Float64),
            Rows::First(cases.y.len()),
        )
    }

    /// Exponentiated gradient descent from equal weights.
    pub fn fit(&self, job: &Job) -> Result<Vec<f64>> {
        let families = self.architecture.n_inputs;
        let mut objectives =
            Vec::from_iter(self.terms.iter().map(|cases| self.objective(job, cases)));
        let mut evaluate = |weights: &[f64], gradient: &mut [f64]| {
            let mut loss = 0.0;
            let mut part = gradient.to_vec();
            gradient.fill(0.0);
            for objective in &mut objectives {
                loss += objective.evaluate(weights, Some(&mut part))?;
                add_scaled(gradient, 1.0, &part);
            }
            let factor =
                1.0 + self.evenness * weights.iter().map(|weight| weight * weight).sum::<f64>();
            for (slope, weight) in gradient.iter_mut().zip(weights) {
                *slope = factor * *slope + 2.0 * self.evenness * weight * loss;
            }
            Ok::<_, Error>(factor * loss)
        };

        // The last weight is the bias, which stays zero.
        let mut weights = normalised(
            (0..=families)
                .map(|family| f64::from(family < families))
                .collect(),
        );
        let mut gradient = vec![0.0; families + 1];
        let mut loss = evaluate(&weights, &mut gradient)?;
        let mut reach = 1.0;
        let mut trial_gradient = gradient.clone();
        for _ in 0..STEPS {
            let mean: f64 = weights
                .iter()
                .zip(&gradient)
                .map(|(weight, slope)| weight * slope)
                .sum();
            let spread: f64 = weights
                .iter()
                .zip(&gradient)
                .map(|(weight, slope)| weight * (slope - mean).abs())
                .sum();
            let moved = |(weight, slope): (&f64, &f64)| {
                weight
                    * (reach * (mean - slope) / spread)
                        .clamp(-LONGEST_STEP, LONGEST_STEP)
                        .exp()
            };
            if spread <= 1e-9 * loss {
                break;
            }
            let trial = normalised(weights.iter().zip(&gradient).map(moved).collect());
            let trial_loss = evaluate(&trial, &mut trial_gradient)?;
            if trial_loss < loss {
                weights = trial;
                loss = trial_loss;
                reach *= GROWTH;
                std::mem::swap(&mut gradient, &mut trial_gradient);
            } else {
                reach *= SHRINKAGE;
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
