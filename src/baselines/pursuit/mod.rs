//! Projection pursuit regression. Each new term starts along the direction that best explains the
//! residuals, and then all terms are refitted together by Levenberg-Marquardt.

mod ridges;

use std::sync::Arc;

use faer::{Col, Mat, MatRef, Scale, Side};
use rand::RngExt;
use ridges::{Ridges, SPLINES, add_roughness, scores_and_sums, splines};
use serde::{Deserialize, Serialize};

use super::Sample;
use super::growth::{Growing, grow_by_folds};
use crate::error::Result;
use crate::features::projection::{Method, Projection, centre};
use crate::fit::split::Fold;
use crate::kernel::Architecture;
use crate::limits;
use crate::optim::objective::{Penalty, Prior, Problem, Quadratic};
use crate::optim::solver::cholesky::Cholesky;
use crate::optim::solver::{self, Run, Stopping};
use crate::parallel::Job;
use crate::random::Seed;

/// Cross-validation chooses at most this many terms.
const MOST_TERMS: usize = 12;
/// Terms are added only up to this many weights.
const MOST_WEIGHTS: usize = 500;
/// More inputs are first reduced to this many principal components.
const MOST_INPUTS: usize = 50;
/// The prior sd of a second difference of a spline's coefficients, for responses of unit sd.
const BEND: f64 = 0.1;
/// New directions are judged on this many rows.
const SEARCH_ROWS: usize = 2_000;
/// Growth ends after this many terms with no better held-out loss.
const PATIENCE: usize = 2;
/// A wide table's components are scaled by their share to this power, so that the leading ones are
/// preferred.
const TAPER: f64 = 0.25;
/// The most iterations in the last refit of all the terms.
const FINAL_ITERATIONS: usize = 25;
/// The most iterations in the refit after each new term.
const GROWING_ITERATIONS: usize = 15;
/// At least this share of the cases count as degrees of freedom for the noise.
const LEAST_FREEDOM: f64 = 0.2;
/// The noise's variance counts as at least this, so that an exact fit still has a prior.
const LEAST_NOISE: f64 = 1e-10;
/// The weight decay of the directions, in units of the noise's variance.
const DIRECTION_DECAY: f64 = 4.0;
/// The weight decay of the splines' coefficients, which the roughness penalty already restrains.
const SPLINE_DECAY: f64 = 0.01;
/// A refit ends when three steps leave more than this share of the objective.
const STALLED: f64 = 0.99;
/// Starting directions come from the residuals of at most this many responses.
const SEARCHED_RESPONSES: usize = 4;
/// This many random starting directions are tried too.
const RANDOM_DIRECTIONS: usize = 10;

/// A fitted projection pursuit model: a sum of splines, each along one direction.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pursuit {
    n_outputs: usize,
    terms: Vec<Term>,
    means: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Term {
    direction: Vec<f64>,
    splines: Vec<f64>,
}

#[derive(Clone)]
struct Fitting {
    weights: Vec<f64>,
    sample: Arc<Sample>,
    seed: Seed,
}

impl Pursuit {
    /// With `count` terms, or as many as the folds choose.
    pub fn fit(
        job: &Job,
        mut sample: Sample,
        folds: &[Fold],
        count: Option<usize>,
        seed: Seed,
    ) -> Result<Self> {
        let n_outputs = sample.y.ncols();
        let means = centre(&mut sample.x.clone(), &sample.weights);
        let mut map = Mat::identity(0, 0);
        let is_wide = sample.x.ncols() > MOST_INPUTS;
        if is_wide {
            let mut projection = Projection::fit(
                job,
                Method::Pca,
                MOST_INPUTS,
                sample.x.clone(),
                Mat::zeros(sample.rows(), 0),
                &sample.weights,
            )?;
            projection.taper(TAPER);
            map = projection.map;
        }
        sample.x = Mat::from_fn(sample.rows(), means.len(), |row, column| {
            sample.x[(row, column)] - means[column]
        });
        if is_wide {
            sample.x = &sample.x * &map;
        }
        let inputs = sample.x.ncols();
        let size = sample.x.ncols() + n_outputs * SPLINES;
        limits::check(
            size * count.unwrap_or(1),
            limits::CURVATURE_WEIGHTS,
            "weights in projection pursuit",
        )?;
        let start = |sample: Sample| Fitting {
            weights: Vec::new(),
            sample: Arc::new(sample),
            seed,
        };
        let mut fitting = start(sample.clone());
        match count {
            _ if inputs == 0 => {}
            Some(count) => (0..count).try_for_each(|_| fitting.grow(job))?,
            None if folds.is_empty() => {}
            None => {
                let most = (MOST_WEIGHTS / size).clamp(1, MOST_TERMS);
                fitting.weights = grow_by_folds(job, &sample, folds, most, PATIENCE, start)?
                    .model
                    .weights;
            }
        }
        fitting.refit(job, FINAL_ITERATIONS)?;
        let widen = |term: &[f64]| {
            let direction = faer::ColRef::from_slice(&term[..inputs]);
            let direction = if is_wide {
                &map * direction
            } else {
                direction.to_owned()
            };
            Term {
                direction: direction.iter().copied().collect(),
                splines: term[inputs..].to_vec(),
            }
        };
        Ok(Self {
            n_outputs,
            terms: fitting.weights.chunks(size).map(widen).collect(),
            means,
        })
    }

    pub fn predict(&self, x: MatRef<f64>) -> Mat<f64> {
        let centred = Mat::from_fn(x.nrows(), x.ncols(), |row, column| {
            x[(row, column)] - self.means[column]
        });
        let weights: Vec<f64> = self
            .terms
            .iter()
            .flat_map(|term| term.direction.iter().chain(&term.splines))
            .copied()
            .collect();
        scores_and_sums(centred.as_ref(), &weights, self.n_outputs).1
    }
}

impl Fitting {
    /// The residuals' variance, allowing for about half of the weights as parameters.
    fn noise(&self) -> f64 {
        let sample = &self.sample;
        let sums = scores_and_sums(self.sample.x.as_ref(), &self.weights, self.sample.y.ncols()).1;
        let cases = (sample.rows() * sample.y.ncols()) as f64;
        (sample.misfit(sums.as_ref())
            / (cases - 0.5 * self.weights.len() as f64).max(LEAST_FREEDOM * cases))
        .max(LEAST_NOISE)
    }

    fn refit(&mut self, job: &Job, max_iter: usize) -> Result<()> {
        if self.weights.is_empty() {
            return Ok(());
        }
        let noise = self.noise();
        let inputs = self.sample.x.ncols();
        let size = self.sample.x.ncols() + self.sample.y.ncols() * SPLINES;
        let mut prior = Prior::new(
            &Architecture::new(self.weights.len() - 1, Vec::new(), 1, false)?,
            Penalty::L2,
            noise,
            Vec::new(),
        );
        for (index, alpha) in prior.alpha.iter_mut().enumerate() {
            *alpha = noise
                * if index % size < inputs {
                    DIRECTION_DECAY
                } else {
                    SPLINE_DECAY
                };
        }
        let problem = Problem::new(
            job,
            Box::new(Ridges {
                job,
                sample: &self.sample,
                stiffness: noise / BEND.powi(2),
            }),
            prior,
        );
        let solver = solver::Method::LM.solver(self.seed, None);
        let stopping = Stopping {
            max_iter,
            tol: 0.0,
            patience: usize::MAX,
        };
        let mut run = Run::new(problem, solver, self.weights.clone(), stopping, None, 0.0)?;
        // It may stop early, since these weights are refitted again with each later term.
        while run.stopped.is_none()
            && run
                .history
                .objective
                .last_chunk::<4>()
                .is_none_or(|last| last[3] < STALLED * last[0])
        {
            run.step()?;
        }
        self.weights = run.weights().to_vec();
        Ok(())
    }
}

/// Where the residuals slope and bend most, each input alone, and some random directions.
fn directions(left: &Sample, seed: Seed) -> Vec<Col<f64>> {
    let x = &left.x;
    let inputs = left.x.ncols();
    let mut rng = seed.rng();
    let mut found: Vec<Col<f64>> = Mat::<f64>::identity(inputs, inputs)
        .col_iter()
        .map(|axis| axis.to_owned())
        .collect();
    for residuals in left.y.col_iter().take(SEARCHED_RESPONSES) {
        let weighted = Mat::from_fn(x.nrows(), inputs, |row, input| {
            left.weights[row] * residuals[row] * x[(row, input)]
        });
        found.push(Col::from_fn(inputs, |input| weighted.col(input).sum()));
        if let Ok(eigen) = (weighted.transpose() * x).self_adjoint_eigen(Side::Lower) {
            found.extend([0, inputs - 1].map(|end| eigen.U().col(end).to_owned()));
        }
    }
    found.extend(
        (0..RANDOM_DIRECTIONS).map(|_| Col::from_fn(inputs, |_| rng.random_range(-1.0..1.0))),
    );
    found
}

/// A term's weights, and the loss that it takes off.
struct Smoothed {
    gain: f64,
    term: Vec<f64>,
}

/// The term along a direction that best fits these residuals.
fn smooth(job: &Job, left: &Sample, direction: &Col<f64>, stiffness: f64) -> Result<Smoothed> {
    let scores = &left.x * direction;
    let scale = (scores.nrows() as f64).sqrt()
        / scores.norm_l2().max(1e-9 * direction.norm_l2()).max(1e-100);
    let mut total = Quadratic::zero(SPLINES);
    let mut products = vec![vec![0.0; SPLINES]; left.y.ncols()];
    add_roughness(&mut total, &[0.0; SPLINES], 0, 0.5 * stiffness);
    for (row, (score, weight)) in scores.iter().zip(&left.weights).enumerate() {
        let (first, values, _) = splines(scale * score);
        for i in 0..4 {
            (0..=i).for_each(|j| {
                total.hessian[(first + i, first + j)] += weight * values[i] * values[j]
            });
            products
                .iter_mut()
                .enumerate()
                .for_each(|(k, sums)| sums[first + i] += weight * values[i] * left.y[(row, k)]);
        }
    }
    let factor = Cholesky::steadied(job, &total.hessian)?;
    let mut gain = 0.0;
    let mut term: Vec<f64> = (direction * Scale(scale)).iter().copied().collect();
    for sums in products {
        let mut coefficients = sums.clone();
        factor.solve(&mut coefficients);
        gain += crate::simd::slice::dot(&coefficients, &sums);
        term.extend(coefficients);
    }
    Ok(Smoothed { gain, term })
}

impl Growing for Fitting {
    fn grow(&mut self, job: &Job) -> Result<()> {
        let mut left = self.sample.take(&crate::encoding::sample_list(
            &Vec::from_iter(0..self.sample.rows() as u32),
            SEARCH_ROWS,
        ));
        left.y -= self.predict(job, left.x.as_ref())?;
        let stiffness = self.noise() / BEND.powi(2);
        let mut best = Smoothed {
            gain: f64::MIN,
            term: Vec::new(),
        };
        for direction in directions(&left, self.seed.child(self.weights.len())) {
            let found = smooth(job, &left, &direction, stiffness)?;
            best = if found.gain > best.gain { found } else { best };
        }
        self.weights.extend(best.term);
        self.refit(job, GROWING_ITERATIONS)
    }

    fn predict(&self, _: &Job, x: MatRef<f64>) -> Result<Mat<f64>> {
        Ok(scores_and_sums(x, &self.weights, self.sample.y.ncols()).1)
    }
}
