//! An objective with its prior, as a solver sees it.

use faer::Mat;

use super::{Objective, Prior, Quadratic};
use crate::error::Result;
use crate::parallel::Job;
use crate::simd::slice;

/// (Σ weight·loss + penalty)/Σ weight. Dividing frees learning rates from the number of rows.
pub struct Problem<'a> {
    pub job: &'a Job<'a>,
    pub objective: Box<dyn Objective + 'a>,
    pub prior: Prior,
    pub total_weight: f64,
    /// The last data term, which stays valid when only the prior changes.
    cached: Option<Cached>,
}

/// The data term at certain weights.
struct Cached {
    weights: Vec<f64>,
    data_term: Quadratic,
}

impl<'a> Problem<'a> {
    pub fn new(job: &'a Job<'a>, objective: Box<dyn Objective + 'a>, prior: Prior) -> Self {
        Self {
            job,
            total_weight: objective.total_weight(),
            objective,
            prior,
            cached: None,
        }
    }

    pub fn penalty(&self, weights: &[f64]) -> f64 {
        self.prior.value(weights) / self.total_weight
    }

    pub fn value(&mut self, weights: &[f64]) -> Result<f64> {
        Ok(self.objective.evaluate(weights, None)? / self.total_weight + self.penalty(weights))
    }

    pub fn value_and_gradient(&mut self, weights: &[f64], gradient: &mut [f64]) -> Result<f64> {
        let loss = self.objective.evaluate(weights, Some(gradient))?;
        self.prior.add_gradient(weights, 1.0, gradient);
        slice::scale(gradient, 1.0 / self.total_weight);
        Ok(loss / self.total_weight + self.penalty(weights))
    }

    /// The data term alone, not divided.
    pub fn data_term(&mut self, weights: &[f64]) -> Result<&Quadratic> {
        let entry = match self.cached.take() {
            Some(entry) if entry.weights == weights => entry,
            _ => Cached {
                weights: weights.to_vec(),
                data_term: self.objective.quadratic(weights)?,
            },
        };
        Ok(&self.cached.insert(entry).data_term)
    }

    /// Data term plus penalty, not divided. Masked weights are cut loose from the others.
    pub fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        let mut total = self.data_term(weights)?.clone();
        self.job.check()?;
        total.loss += self.prior.value(weights);
        self.prior.add_gradient(weights, 1.0, &mut total.gradient);
        let hessian: &mut Mat<f64> = &mut total.hessian;
        for (index, &weight) in weights.iter().enumerate() {
            hessian[(index, index)] += self.prior.curvature(index, weight);
        }
        for &index in &self.prior.masked {
            hessian.row_mut(index).fill(0.0);
            hessian.col_mut(index).fill(0.0);
            hessian[(index, index)] = 1.0;
        }
        Ok(total)
    }
}
