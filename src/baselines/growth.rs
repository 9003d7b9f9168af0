//! Choosing the number of terms of a model by cross-validation.

use faer::{Mat, MatRef};

use super::Sample;
use crate::error::Result;
use crate::fit::split::Fold;
use crate::parallel::Job;

/// A term is kept only if the held-out loss falls to this share of the best so far.
const IMPROVEMENT: f64 = 0.995;
/// A smaller fall than this for each row is rounding.
const ROUNDING: f64 = 1e-12;

/// A model that grows a term at a time.
pub trait Growing: Clone + Send + Sync {
    fn grow(&mut self, job: &Job) -> Result<()>;
    fn predict(&self, job: &Job, x: MatRef<f64>) -> Result<Mat<f64>>;
}

/// The best number of terms, and the first fold's model at that size.
pub struct Grown<Model> {
    pub terms: usize,
    pub model: Model,
}

/// One fold's model, and its loss on the rows that it holds out.
struct FoldModel<Model> {
    model: Model,
    held_out: Sample,
    loss: f64,
}

/// Grows a model on each fold in step, up to `most` terms or until `patience` more have not lowered
/// their held-out loss.
pub fn grow_by_folds<Model: Growing>(
    job: &Job,
    sample: &Sample,
    folds: &[Fold],
    most: usize,
    patience: usize,
    start: impl Fn(Sample) -> Model,
) -> Result<Grown<Model>> {
    let begin = |fold: &Fold| FoldModel {
        model: start(sample.take(&fold.train)),
        held_out: sample.take(&fold.held_out),
        loss: 0.0,
    };
    let mut growing: Vec<_> = folds.iter().map(begin).collect();
    let mut best = Grown {
        terms: 0,
        model: growing[0].model.clone(),
    };
    let mut least_loss = f64::INFINITY;
    let mut terms = 0;
    while terms <= most.min(best.terms + patience) {
        job.for_each_with(
            growing.iter_mut(),
            &mut Vec::new(),
            || (),
            |_,
             _,
             FoldModel {
                 model,
                 held_out,
                 loss,
             }| {
                if terms > 0 {
                    model.grow(job)?;
                }
                *loss = held_out.misfit(model.predict(job, held_out.x.as_ref())?.as_ref());
                Ok(())
            },
        )?;
        let loss: f64 = growing.iter().map(|each| each.loss).sum();
        if loss < IMPROVEMENT * least_loss - ROUNDING * sample.rows() as f64 {
            best = Grown {
                terms,
                model: growing[0].model.clone(),
            };
            least_loss = loss;
        }
        terms += 1;
    }
    Ok(best)
}
