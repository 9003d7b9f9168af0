//! The rival methods that Python has no well-kept library for. Each works on a matrix of inputs.

pub mod mars;
pub mod nonlinear_pls;
pub mod pursuit;

use faer::{Mat, MatRef};

use crate::error::Result;
use crate::fit::split::Fold;
use crate::parallel::Job;

/// Standardised inputs and responses, and weights whose mean is one.
#[derive(Clone)]
pub struct Sample {
    pub x: Mat<f64>,
    pub y: Mat<f64>,
    pub weights: Vec<f64>,
}

impl Sample {
    fn rows(&self) -> usize {
        self.weights.len()
    }

    fn take(&self, rows: &[u32]) -> Self {
        let of = |matrix: &Mat<f64>| {
            Mat::from_fn(rows.len(), matrix.ncols(), |row, column| {
                matrix[(rows[row] as usize, column)]
            })
        };
        Self {
            x: of(&self.x),
            y: of(&self.y),
            weights: rows.iter().map(|&row| self.weights[row as usize]).collect(),
        }
    }

    /// The weighted sum of squares about these predictions.
    fn misfit(&self, predictions: MatRef<f64>) -> f64 {
        let columns = self.y.col_iter().zip(predictions.col_iter());
        let of_column = |(y, predicted): (faer::ColRef<f64>, faer::ColRef<f64>)| {
            y.iter()
                .zip(predicted.iter())
                .zip(&self.weights)
                .map(|((y, p), weight)| weight * (y - p).powi(2))
                .sum::<f64>()
        };
        columns.map(of_column).sum()
    }
}

/// A model that grows a term at a time.
trait Growing: Clone + Send + Sync {
    fn grow(&mut self, job: &Job) -> Result<()>;
    fn predict(&self, job: &Job, x: MatRef<f64>) -> Result<Mat<f64>>;
}

/// Grows a model on each fold in step, until `patience` more terms have not lowered their held-out
/// loss. Gives the best number of terms, and the first fold's model at that size.
fn grow_by_folds<Model: Growing>(
    job: &Job,
    (sample, folds): (&Sample, &[Fold]),
    (most, patience): (usize, usize),
    start: impl Fn(Sample) -> Model,
) -> Result<(usize, Model)> {
    let mut growing: Vec<_> = folds
        .iter()
        .map(|fold| (start(sample.take(&fold.train)), sample.take(&fold.held_out), 0.0))
        .collect();
    let mut best = (0, growing[0].0.clone(), f64::INFINITY);
    let mut terms = 0;
    while terms <= most.min(best.0 + patience) {
        job.for_each_with(
            growing.iter_mut(),
            &mut Vec::new(),
            || (),
            |_, _, (model, held_out, loss)| {
                if terms > 0 {
                    model.grow(job)?;
                }
                *loss = held_out.misfit(model.predict(job, held_out.x.as_ref())?.as_ref());
                Ok(())
            },
        )?;
        // A term must gain a little more than nothing.
        let loss: f64 = growing.iter().map(|each| each.2).sum();
        if loss < 0.995 * best.2 - 1e-12 * sample.rows() as f64 {
            best = (terms, growing[0].0.clone(), loss);
        }
        terms += 1;
    }
    Ok((best.0, best.1))
}
