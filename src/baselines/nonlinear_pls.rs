//! Qin and McAvoy's neural-network PLS: linear outer projections, and a small network as each inner
//! relation. What each network explains is taken off the responses before the next component.

use std::sync::Arc;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::Sample;
use super::growth::{Growing, grow_by_folds};
use crate::data::{Data, Matrix, Rows};
use crate::error::Result;
use crate::features::projection::{Deflation, centre};
use crate::fit::split::Fold;
use crate::kernel::function::Function;
use crate::kernel::loss::{Criterion, Link};
use crate::kernel::{Activation, Architecture, Layer};
use crate::optim::objective::{Penalty, Prior, Problem, Setup, feedforward};
use crate::optim::solver::{Evidence, Information, Method, Run, Stopping};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;

/// Cross-validation chooses at most this many components.
const MOST_COMPONENTS: usize = 30;
/// Growth ends after this many components with no better held-out loss.
const PATIENCE: usize = 3;
/// An inner network's weight decay, until the evidence updates move it.
const FIRST_ALPHA: f64 = 0.01;
/// The most iterations for an inner network.
const MAX_ITER: usize = 40;
/// An inner network has converged when its objective changes by less than this share.
const TOL: f64 = 1e-3;

#[derive(Clone, Serialize, Deserialize)]
struct Component {
    /// The score is (x − means)·direction, and the network's output times `loadings` is added to y.
    direction: Vec<f64>,
    weights: Vec<f64>,
    loadings: Vec<f64>,
}

/// A fitted neural-network PLS model.
#[derive(Clone, Serialize, Deserialize)]
pub struct NonlinearPls {
    means: Vec<f64>,
    intercepts: Vec<f64>,
    inner: Architecture,
    components: Vec<Component>,
}

#[derive(Clone)]
struct Fitting {
    model: NonlinearPls,
    sample: Arc<Sample>,
    deflation: Deflation,
    seed: Seed,
}

impl NonlinearPls {
    /// With `count` components, or as many as the folds choose.
    pub fn fit(
        job: &Job,
        sample: Sample,
        folds: &[Fold],
        count: Option<usize>,
        nodes: usize,
        seed: Seed,
    ) -> Result<Self> {
        let inner = Architecture::new(1, vec![Layer::of(Activation::Tanh, nodes)], 1, true)?;
        let start = |sample: Sample| {
            let mut x = sample.x.clone();
            let means = centre(&mut x, &sample.weights);
            let intercepts = centre(&mut sample.y.clone(), &sample.weights);
            let model = Self {
                means,
                intercepts,
                inner: inner.clone(),
                components: Vec::new(),
            };
            Fitting {
                model,
                sample: Arc::new(sample),
                deflation: Deflation::new(x),
                seed,
            }
        };
        let count = match count {
            None if folds.is_empty() => 0,
            None => {
                let most = MOST_COMPONENTS.min(sample.x.ncols());
                grow_by_folds(job, &sample, folds, most, PATIENCE, start)?.terms
            }
            Some(count) => count.min(sample.x.ncols()),
        };
        let mut fitting = start(sample);
        (0..count)
            .try_for_each(|_| fitting.grow(job))
            .map(|()| fitting.model)
    }

    fn scores(&self, direction: &[f64], x: MatRef<f64>) -> Vec<f64> {
        let shift: f64 = direction
            .iter()
            .zip(&self.means)
            .map(|(weight, mean)| weight * mean)
            .sum();
        (x * faer::ColRef::from_slice(direction))
            .iter()
            .map(|score| score - shift)
            .collect()
    }

    pub fn predict(&self, job: &Job, x: MatRef<f64>) -> Result<Mat<f64>> {
        let mut predictions =
            Mat::from_fn(x.nrows(), self.intercepts.len(), |_, k| self.intercepts[k]);
        for Component {
            direction,
            weights,
            loadings,
        } in &self.components
        {
            let function = Function {
                job,
                architecture: &self.inner,
                link: Link::Identity,
                weights,
            };
            let outputs =
                function.predict::<f64>(Matrix::new(&self.scores(direction, x), 1), x.nrows())?;
            predictions += faer::ColRef::from_slice(&outputs) * faer::RowRef::from_slice(loadings);
        }
        Ok(predictions)
    }
}

impl Growing for Fitting {
    fn grow(&mut self, job: &Job) -> Result<()> {
        let sample = &*self.sample;
        let inner = &self.model.inner;
        let left = &sample.y - self.model.predict(job, sample.x.as_ref())?;
        let mut weighted = left.clone();
        centre(&mut weighted, &sample.weights);
        let Some((direction, score)) = self.deflation.take(weighted.as_ref())? else {
            return Ok(());
        };
        let direction: Vec<f64> = direction.iter().copied().collect();
        let loadings = weighted.transpose() * score;
        let loadings = &loadings * faer::Scale(loadings.norm_l2().recip());
        let scores = self.model.scores(&direction, sample.x.as_ref());
        let targets: Vec<f64> = (left * &loadings).iter().copied().collect();

        let data = Data {
            x: Matrix::new(&scores, 1),
            y: Matrix::new(&targets, 1),
            weights: Some(&sample.weights),
            offset: None,
        };
        let setup = Setup::bare(
            job,
            data,
            inner,
            Criterion::LEAST_SQUARES,
            Precision::Float64,
        );
        let problem = Problem::new(
            job,
            feedforward(setup, Rows::First(sample.rows())),
            Prior::new(inner, Penalty::L2, FIRST_ALPHA, Vec::new()),
        );
        let evidence = Evidence::new(
            inner,
            None,
            &[],
            Information {
                per_weight: 1.0,
                n_outputs: 1,
                known_dispersion: false,
            },
            2,
        );
        let mut start =
            inner.random_weights(&mut self.seed.child(self.model.components.len()).rng());
        start[inner.output_links().start..]
            .iter_mut()
            .for_each(|weight| *weight *= weighted.norm_l2());
        let stopping = Stopping {
            max_iter: MAX_ITER,
            tol: TOL,
            patience: usize::MAX,
        };
        let weights = Run::new(
            problem,
            Method::LM.solver(self.seed, None),
            start,
            stopping,
            Some(evidence),
            0.0,
        )?
        .finish()?
        .weights;
        self.model.components.push(Component {
            direction,
            weights,
            loadings: loadings.iter().copied().collect(),
        });
        Ok(())
    }

    fn predict(&self, job: &Job, x: MatRef<f64>) -> Result<Mat<f64>> {
        self.model.predict(job, x)
    }
}
