//! One small network that imitates a model, trained on that model's answers for invented rows.

use rand::RngExt;
use serde::Serialize;

use super::report::{Findings, MemberReport, Report, Summary};
use super::spec::NetworkShape;
use crate::data::{Data, Matrix, Rows};
use crate::encoding::{CODED, Encoder, Kind, QUANTILE_STEPS, Table};
use crate::error::Result;
use crate::features::Style;
use crate::fit::tuned::distill::{
    ALPHA, CHECK_ROWS, ITERATIONS_BY_CURVATURE, ITERATIONS_BY_GRADIENT, MOST_CURVATURE_WORK, ROWS,
    ROWS_PER_WEIGHT, SWAPPED, TOLERANCE,
};
use crate::kernel::loss::{Criterion, LossTerm};
use crate::kernel::{InputLayer, Layer};
use crate::members::{Member, MemberKind, Network, Source};
use crate::model::{Model, Predictor, Resume, Uncertainty};
use crate::optim::objective::{NetworkLoss, Penalty, Prior, Problem, feedforward};
use crate::optim::solver::{Method, Run, Stopping};
use crate::parallel::Job;
use crate::random::{Rng, Seed};
use crate::simd::Precision;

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
                let low = numeric.quantiles[place as usize];
                let high = numeric.quantiles[place as usize + 1];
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
    let rows = given.len() / width;
    let mut mixed = Vec::with_capacity(count * width);
    for _ in 0..count {
        let row = rng.random_range(0..rows);
        mixed.extend((0..width).map(|column| {
            given[width
                * if rng.random_bool(SWAPPED) {
                    rng.random_range(0..rows)
                } else {
                    row
                }
                + column]
        }));
    }
    mixed
}

/// Rows × predictions, on the fitting scale, for row-major encoded rows.
fn answers(job: &Job, model: &Model, x: &[f64]) -> Result<Vec<f64>> {
    let width = model.encoding.columns.len();
    let predictor = Predictor {
        members: &model.members,
        heads: &model.heads,
        offset: None,
    };
    predictor.predictions(
        job,
        Source::Encoded(Matrix::new(x, width)),
        Rows::First(x.len() / width),
    )
}

/// Trains a network to give the teacher's answers on these encoded rows.
fn imitate(
    job: &Job,
    teacher: &Model,
    shape: NetworkShape,
    x: &[f64],
    seed: Seed,
    rng: &mut Rng,
) -> Result<(Member, Report)> {
    let NetworkShape {
        features,
        architecture,
    } = shape;
    let heads = &teacher.heads;
    let width = teacher.encoding.columns.len();
    let count = x.len() / width;
    // Each output has a column of targets: for classes, the teacher's probabilities.
    let mut y: Vec<f64> = Vec::new();
    for row in answers(job, teacher, x)?.chunks(heads.n_predictions()) {
        y.extend(
            heads
                .iter()
                .flat_map(|head| &row[head.predictions.clone()][head.predictions_with_outputs()]),
        );
    }
    let imitating = |term: &LossTerm| LossTerm {
        criterion: Criterion {
            loss: heads[term.targets.start].imitation_loss(),
            ..term.criterion
        },
        outputs: term.outputs.clone(),
        targets: term.outputs.clone(),
    };
    let terms = &Vec::from_iter(heads.terms().iter().map(imitating));

    let curvature_work =
        (count * heads.n_outputs()) as f64 * (architecture.n_weights() as f64).powi(2);
    let is_small = curvature_work <= MOST_CURVATURE_WORK;
    let method = if is_small { Method::LM } else { Method::LBFGS };
    let max_iter = if is_small {
        ITERATIONS_BY_CURVATURE
    } else {
        ITERATIONS_BY_GRADIENT
    };
    let precision = if is_small {
        Precision::Float64
    } else {
        Precision::Float32
    };
    let data = Data {
        x: Matrix::new(x, width),
        y: Matrix::new(&y, heads.n_outputs()),
        weights: None,
        offset: None,
    };
    let input_layer = InputLayer {
        features: &features,
        basis: None,
    };
    let loss = NetworkLoss {
        input_layer,
        architecture: &architecture,
        terms,
        precision,
        dropout: 0.0,
    };
    let prior = Prior::new(&architecture, Penalty::L2, ALPHA, Vec::new());
    let problem = Problem::new(
        job,
        feedforward(loss.on(job, data), Rows::First(count)),
        prior,
    );
    let stopping = Stopping {
        max_iter,
        tol: TOLERANCE,
        patience: usize::MAX,
    };
    let start = architecture.random_weights(rng);
    let outcome = Run::new(
        problem,
        method.solver(seed, None),
        start,
        stopping,
        None,
        1.0,
    )?
    .finish()?;

    let report = Report::of_run(method.name(), ALPHA, &outcome);
    let kind = MemberKind::of(
        Network {
            architecture,
            weights: outcome.weights,
        },
        None,
    );
    Ok((Member::alone(features, Precision::Float64, kind), report))
}

impl Fidelity {
    /// From row-major answers on the fitting scale, and the user's units for each of their columns.
    fn new(expected: &[f64], found: &[f64], units: &[f64]) -> Self {
        let mut fidelity = Self {
            rmse: Vec::new(),
            largest: Vec::new(),
            r2: Vec::new(),
        };
        for (prediction, unit) in units.iter().enumerate() {
            let own = || expected.iter().skip(prediction).step_by(units.len());
            let misses = || {
                own()
                    .zip(found.iter().skip(prediction).step_by(units.len()))
                    .map(|(a, b)| (a - b).abs())
            };
            let rows = own().len() as f64;
            let mean = own().sum::<f64>() / rows;
            let missed: f64 = misses().map(|miss| miss.powi(2)).sum();
            fidelity.rmse.push(unit * (missed / rows).sqrt());
            fidelity
                .r2
                .push(1.0 - missed / own().map(|answer| (answer - mean).powi(2)).sum::<f64>());
            fidelity.largest.push(unit * misses().fold(0.0, f64::max));
        }
        fidelity
    }
}

/// A small model, and what became of the original in it.
pub struct Distilled {
    pub model: Model,
    pub summary: Summary,
    pub fidelity: Fidelity,
}

/// With a `table`, the rows are made from its rows, and fidelity is measured on those themselves.
pub fn distill(
    job: &Job,
    teacher: &Model,
    hidden: Vec<Layer>,
    table: Option<&Table>,
    seed: Seed,
) -> Result<Distilled> {
    let width = teacher.encoding.columns.len();
    let rng = &mut seed.rng();
    let shape = NetworkShape::new(
        teacher.encoding.features(Style::Fenced),
        hidden,
        &teacher.heads,
    )?;
    let count = ROWS.limit(ROWS_PER_WEIGHT * shape.architecture.n_weights());
    let (x, check) = match table {
        None => (
            invent(teacher, count, rng),
            invent(teacher, CHECK_ROWS, rng),
        ),
        Some(table) => {
            let encoder = Encoder::new(&teacher.encoding, table)?;
            let mut given = crate::limits::zeros(table.rows, width)?;
            encoder.fill_matrix(job, &mut given)?;
            encoder.review(Rows::First(table.rows))?;
            (mix(&given, width, count, rng), given)
        }
    };
    let (member, report) = imitate(job, teacher, shape, &x, seed, rng)?;
    let members = vec![MemberReport::new(&member, &report, None)];
    let model = Model {
        encoding: teacher.encoding.clone(),
        heads: teacher.heads.clone(),
        members: vec![member],
        support: teacher.support.clone(),
        uncertainty: Uncertainty::default(),
        resume: Resume::new(seed, teacher.resume.weight),
        on_rows: Default::default(),
    };
    let fidelity = Fidelity::new(
        &answers(job, teacher, &check)?,
        &answers(job, &model, &check)?,
        &teacher.heads.units(),
    );
    Ok(Distilled {
        model,
        summary: Summary {
            report,
            members,
            findings: Findings::default(),
        },
        fidelity,
    })
}
