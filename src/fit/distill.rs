//! One small network that imitates a model, trained on that model's answers for invented rows.

use rand::RngExt;
use serde::Serialize;

use super::report::{MemberReport, Report, Summary};
use crate::data::{Data, Matrix, Rows};
use crate::encoding::{CODED, Encoder, Kind, QUANTILE_STEPS, Table};
use crate::error::Result;
use crate::features::Style;
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::kernel::{Architecture, InputLayer, Layer};
use crate::model::{Member, Model, Network, Predictor, Resume, Source, Uncertainty};
use crate::optim::objective::{Penalty, Prior, Problem, Setup, feedforward};
use crate::optim::solver::{Method, Run, Stopping};
use crate::parallel::Job;
use crate::random::{Rng, Seed};
use crate::simd::Precision;

/// Rows for each weight, within these limits.
const ROWS_PER_WEIGHT: usize = 40;
const ROWS: [usize; 2] = [6_000, 60_000];
const CHECK_ROWS: usize = 4_000;
/// Of the cells in a copy of a given row, this share come from other rows.
const SWAPPED: f64 = 0.2;
const ALPHA: f64 = 1e-3;

/// How far the network is from the model on rows that it was not trained on, for each response or
/// class, in the user's units.
#[derive(Serialize)]
pub struct Fidelity {
    pub rmse: Vec<f64>,
    pub largest: Vec<f64>,
    /// One minus the mean squared difference over the variance of the model's answers.
    pub r2: Vec<f64>,
}

/// Encoded rows with each column's own distribution, and the numbers' correlations.
fn invent(model: &Model, count: usize, rng: &mut Rng) -> Vec<f64> {
    let width = model.encoding.columns.len();
    let mut rows = model.support.correlated_shares(count, width, rng);
    for (at, cell) in rows.iter_mut().enumerate() {
        *cell = match &model.encoding.columns[at % width].kind {
            Kind::Numeric(numeric) if rng.random::<f64>() < numeric.missing_share => f64::NAN,
            Kind::Numeric(numeric)
                if numeric.coded_share > 0.0 && rng.random::<f64>() < numeric.coded_share =>
            {
                CODED
            }
            Kind::Numeric(numeric) => {
                let place = (*cell * QUANTILE_STEPS as f64).min(QUANTILE_STEPS as f64 - 1e-9);
                let (low, high) =
                    (numeric.quantiles[place as usize], numeric.quantiles[place as usize + 1]);
                numeric.standardise(low + place.fract() * (high - low))
            }
            Kind::Levels(levels) => {
                let mut left = rng.random::<f64>();
                levels
                    .shares
                    .iter()
                    .position(|share| {
                        left -= share;
                        left < 0.0
                    })
                    .unwrap_or(0) as f64
            }
            Kind::Ignored(_) => 0.0,
        };
    }
    rows
}

/// Copies of the given rows, with some cells swapped between them.
fn mix(given: &[f64], width: usize, count: usize, rng: &mut Rng) -> Vec<f64> {
    let (rows, mut mixed) = (given.len() / width, Vec::with_capacity(count * width));
    for _ in 0..count {
        let row = rng.random_range(0..rows);
        mixed.extend((0..width).map(|column| {
            given[width * if rng.random_bool(SWAPPED) { rng.random_range(0..rows) } else { row }
                + column]
        }));
    }
    mixed
}

/// With a `table`, the rows are made from its rows, and fidelity is measured on those themselves.
pub fn distill(
    job: &Job,
    teacher: &Model,
    hidden: Vec<Layer>,
    table: Option<&Table>,
    seed: Seed,
) -> Result<(Model, Summary, Fidelity)> {
    let (response, width, rng) =
        (&teacher.response, teacher.encoding.columns.len(), &mut seed.rng());
    let features = teacher.encoding.features(Style::Fenced);
    let architecture = Architecture::new(features.len(), hidden, response.n_outputs, false)?;
    let (size, count) = (
        architecture.n_weights(),
        (ROWS_PER_WEIGHT * architecture.n_weights()).clamp(ROWS[0], ROWS[1]),
    );
    let (x, check) = match table {
        None => (invent(teacher, count, rng), invent(teacher, CHECK_ROWS, rng)),
        Some(table) => {
            let (encoder, mut given) =
                (Encoder::new(&teacher.encoding, table)?, crate::limits::zeros(table.rows, width)?);
            encoder.fill_matrix(job, &mut given)?;
            encoder.review(Rows::First(table.rows))?;
            (mix(&given, width, count, rng), given)
        }
    };
    let answers = |members: &[Member], precision: Precision, x: &[f64]| {
        let predictor = Predictor::new(members, response, precision, None);
        predictor.run(job, Source::Encoded(Matrix::new(x, width)), Rows::First(x.len() / width))
    };
    let mut y = answers(&teacher.members, teacher.precision, &x)?;
    if response.width() > response.n_outputs {
        y = y.into_iter().skip(1).step_by(2).collect();
    }

    let loss = match (response.is_classes(), response.criterion.link) {
        (true, _) => Loss::Log,
        (_, Link::Log) if y.iter().all(|&y| y >= 0.0) => Loss::Poisson,
        _ => Loss::SQUARED,
    };
    let is_small = (count * response.n_outputs) as f64 * (size as f64).powi(2) <= 3e9;
    let (method, max_iter, precision) = if is_small {
        (Method::LM, 200, Precision::Float64)
    } else {
        (Method::LBFGS, 1_500, Precision::Float32)
    };
    let data = Data {
        x: Matrix::new(&x, width),
        y: Matrix::new(&y, response.n_outputs),
        weights: None,
        offset: None,
    };
    let bare =
        Setup::bare(job, data, &architecture, Criterion { loss, ..response.criterion }, precision);
    let setup =
        Setup { input_layer: Some(InputLayer { features: &features, basis: None }), ..bare };
    let problem = Problem::new(
        job,
        feedforward(setup, Rows::First(count)),
        Prior::new(&architecture, Penalty::L2, ALPHA, Vec::new()),
    );
    let stopping = Stopping { max_iter, tol: 1e-4, patience: usize::MAX };
    let outcome = Run::new(
        problem,
        method.solver(seed, None),
        architecture.random_weights(rng),
        stopping,
        None,
        1.0,
    )?
    .finish()?;

    let report = Report::of_run(method.name(), ALPHA, &outcome);
    let networks = vec![Network { architecture, weights: outcome.weights }];
    let members = vec![Member { weight: 1.0, fold: None, features, basis: None, networks }];
    let (expected, found) = (
        answers(&teacher.members, teacher.precision, &check)?,
        answers(&members, Precision::Float64, &check)?,
    );
    let mut fidelity = Fidelity { rmse: Vec::new(), largest: Vec::new(), r2: Vec::new() };
    for output in 0..response.width() {
        let pairs = expected.iter().zip(&found).skip(output).step_by(response.width());
        let (rows, unit) =
            (pairs.len() as f64, response.scales.get(output).map_or(1.0, |scale| scale.spread));
        let mean = pairs.clone().map(|pair| pair.0).sum::<f64>() / rows;
        let missed: f64 = pairs.clone().map(|(a, b)| (a - b).powi(2)).sum();
        fidelity.rmse.push(unit * (missed / rows).sqrt());
        fidelity
            .r2
            .push(1.0 - missed / pairs.clone().map(|pair| (pair.0 - mean).powi(2)).sum::<f64>());
        fidelity.largest.push(unit * pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max));
    }
    let member_report = MemberReport::new(&members[0], &report, None);
    let summary = Summary::new(report, vec![member_report]);
    let model = Model {
        encoding: teacher.encoding.clone(),
        response: response.clone(),
        members,
        precision: Precision::Float64,
        support: teacher.support.clone(),
        uncertainty: Uncertainty::default(),
        resume: Resume::new(seed, teacher.resume.weight),
        prepared: Default::default(),
    };
    Ok((model, summary, fidelity))
}
