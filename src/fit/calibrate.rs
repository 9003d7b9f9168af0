//! What a fit must keep so that intervals need no second step.

use std::sync::OnceLock;

use super::context::FitContext;
use super::report::{Predicted, Trained};
use super::settings::{Alpha, Settings};
use super::spec::{NetworkSpec, Task};
use super::split::design_effect;
use crate::data::{Data, Matrix, Rows};
use crate::encoding::{Kind, Response, sample_list};
use crate::error::Result;
use crate::features::{Features, Form, Input, Style};
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::kernel::{Activation, Architecture, Layer};
use crate::limits;
use crate::model::{Calibration, Delta, Member, Scores, Uncertainty, with_predictions};
use crate::optim::objective::{Penalty, Prior};
use crate::optim::solver::{StopReason, Stopping};
use crate::random::Seed;
use crate::simd::Precision;

const MOST_SCORES: usize = 6_000;
const LEAST_SCORES_OF_CLASS: usize = 200;
const SCALE_FOLDS: usize = 3;
/// With fewer held-out rows the scale is one constant.
const LEAST_ROWS_FOR_LOCAL_SCALE: usize = 90;
/// The scale has at most so many inputs, and one for each so many rows. Past that it keeps those
/// whose correlation with the residuals' size has this t.
const MOST_SCALE_INPUTS: usize = 200;
const ROWS_PER_SCALE_INPUT: f64 = 10.0;
const SCREENING_T: f64 = 3.0;
/// Dependent rows count as at least this many independent ones.
const LEAST_INDEPENDENT: f64 = 5.0;
/// A network's JᵀJ is estimated from this many rows for each weight.
const ROWS_PER_WEIGHT: usize = 3;
/// A network of more weights than this, with this many rows for each, is spared its JᵀJ: that
/// would cost more than a short fit, and hardly change a prediction interval.
const LARGE: usize = 400;
const AMPLE_ROWS: usize = 20;

/// The lower triangle of JᵀJ on these rows, column by column.
pub fn gram(context: &FitContext, member: &Member, rows: &[u32]) -> Result<Vec<f64>> {
    let (data, network) = (context.data, &member.networks[0]);
    let size = network.weights.len();
    let sample = sample_list(
        rows,
        if member.is_linear() { usize::MAX } else { (ROWS_PER_WEIGHT * size).max(600) },
    );
    let setup = context.setup(member, Precision::Float64);
    let hessian = context.objective(setup, &sample).quadratic(&network.weights)?.hessian;
    let factor =
        0.5 * data.total_weight(Rows::Listed(rows)) / data.total_weight(Rows::Listed(&sample));
    Ok((0..size)
        .flat_map(|column| &hessian.col_as_slice(column)[column..])
        .map(|entry| factor * entry)
        .collect())
}

/// Each response's weighted sum of squared residuals, in units of the noise's shape.
pub fn residual_squares(context: &FitContext, fitted: &Predicted) -> Vec<f64> {
    let (data, mut rss) = (&context.data, vec![0.0; context.response.n_outputs]);
    for (row, predicted) in
        Rows::Listed(&fitted.rows).iter().zip(fitted.predictions.chunks(rss.len()))
    {
        for (k, (sum, &mean)) in rss.iter_mut().zip(predicted).enumerate() {
            let residual = (data.y.get(row, k) - mean) / context.response.noise_shape(k, mean);
            *sum += data.weight(row) * residual.powi(2);
        }
    }
    rss
}

/// `predicted` is by role, training first.
pub fn uncertainty(
    context: &FitContext,
    settings: &Settings,
    trained: &Trained,
    predicted: &[(&str, Predicted)],
    (train_rows, sample_weights): (usize, Option<&[f64]>),
) -> Result<Uncertainty> {
    let (report, seed) = (&trained.report, settings.seed.child(usize::MAX - 2));
    let held_out = predicted.iter().find(|role| role.0 == "validation");
    let stopped_early = !report.history.validation_loss.is_empty()
        || report.stop_reason == StopReason::CrossValidation;
    // The delta method would count every column's weights as free.
    let is_projected = settings.projection.is_some();
    // So would it count dependent rows as independent. Least squares on replicates is the textbook's.
    let is_least_squares = settings.is_linear() && settings.alpha == Alpha::Fixed(0.0);
    let is_dependent = context.splitter.depends_on_the_past()
        || (context.splitter.is_dependent && !is_least_squares);
    let is_chosen = stopped_early || settings.prunes() || settings.radial.is_some();
    let needs_calibration = is_projected || held_out.is_some() && (is_chosen || is_dependent);
    let delta = match is_projected {
        true => None,
        false => delta(context, trained, &predicted[0].1, needs_calibration)?,
    };
    // Beside the delta method, a calibration is only for a fit that turns out to have no freedom.
    let is_spare = delta.is_some() && !needs_calibration;
    let held_out_rows = held_out.map_or(0, |(_, held_out)| held_out.rows.len());
    let calibrator =
        Calibrator { context, trained, train_rows, held_out_rows, sample_weights, is_spare, seed };
    let has_freedom = |delta: &Delta| {
        trained.members[0].is_linear() && delta.observations >= (delta.alpha.len() + 1) as f64
    };
    let calibration = held_out
        .filter(|_| !(is_spare && delta.as_ref().is_some_and(has_freedom)))
        .map(|(_, held_out)| calibrator.calibrate(held_out))
        .transpose()?;
    Ok(Uncertainty { calibration, delta, needs_calibration, widens_new_levels: true })
}

/// `None` where the delta method does not apply. `fitted` is the training rows' own predictions.
fn delta(
    context: &FitContext,
    trained: &Trained,
    fitted: &Predicted,
    includes_bias: bool,
) -> Result<Option<Delta>> {
    let (data, criterion) = (&context.data, context.response.criterion);
    let [member @ Member { networks, .. }] = &trained.members[..] else { return Ok(None) };
    let ([network], Loss::SQUARED | Loss::Poisson) = (&networks[..], criterion.loss) else {
        return Ok(None);
    };
    let (architecture, size) = (&network.architecture, network.weights.len());
    let total_weight = data.total_weight(Rows::Listed(&fitted.rows));
    let observations = total_weight * context.information.per_weight;
    let is_ample =
        size > LARGE && observations.min(fitted.rows.len() as f64) >= (AMPLE_ROWS * size) as f64;
    let gram = if is_ample && !member.is_linear() && criterion.loss == Loss::SQUARED {
        Vec::new()
    } else if size <= limits::DELTA_WEIGHTS {
        gram(context, member, &fitted.rows)?
    } else {
        return Ok(None);
    };

    let ridge = || Prior::new(architecture, Penalty::L2, trained.report.alpha, Vec::new());
    let prior = trained.prior.clone().unwrap_or_else(ridge);
    let mut alpha: Vec<f64> = network
        .weights
        .iter()
        .enumerate()
        .map(|(i, &weight)| 0.5 * prior.curvature(i, weight))
        .collect();
    prior.masked.iter().for_each(|&index| alpha[index] = f64::INFINITY);
    Ok(Some(Delta {
        gram,
        alpha,
        rss: residual_squares(context, fitted),
        total_weight,
        observations,
        includes_bias,
        factored: OnceLock::new(),
    }))
}

struct Calibrator<'a> {
    context: &'a FitContext<'a>,
    trained: &'a Trained,
    train_rows: usize,
    held_out_rows: usize,
    /// Class weights shape the fit, but coverage is over the rows as they come.
    sample_weights: Option<&'a [f64]>,
    /// Whether one constant scale will do.
    is_spare: bool,
    seed: Seed,
}

/// Of the held-out rows at these positions.
fn sampled(held_out: &Predicted, positions: &[u32], most: usize) -> Predicted {
    let (positions, width) =
        (sample_list(positions, most), held_out.predictions.len() / held_out.rows.len());
    let predicted = |&at: &u32| &held_out.predictions[at as usize * width..][..width];
    Predicted {
        rows: positions.iter().map(|&at| held_out.rows[at as usize]).collect(),
        predictions: positions.iter().flat_map(predicted).copied().collect(),
    }
}

/// The number of independent rows that these residuals are worth.
fn independent_rows(
    context: &FitContext,
    rows: &[u32],
    residuals: impl Iterator<Item = f64>,
) -> f64 {
    let clusters = rows.iter().map(|&row| context.splitter.cluster(row));
    (rows.len() as f64 / design_effect(clusters.zip(residuals))).max(LEAST_INDEPENDENT)
}

impl Calibrator<'_> {
    /// From predictions for rows that neither trained nor steered them.
    fn calibrate(&self, held_out: &Predicted) -> Result<Calibration> {
        let all = Vec::from_iter(0..held_out.rows.len() as u32);
        if self.context.response.is_classes() {
            return Ok(Calibration {
                scores: self.by_class(held_out, &all),
                ..Calibration::default()
            });
        }
        self.of_numbers(&sampled(held_out, &all, MOST_SCORES))
    }

    fn weight(&self, row: u32) -> f64 {
        self.sample_weights.map_or(1.0, |weights| weights[row as usize])
    }

    /// The observations that these rows stand for.
    fn count(&self, rows: &[u32]) -> f64 {
        let count = self.context.weight(rows) * self.context.information.per_weight;
        count.round().max(1.0).min(rows.len() as f64)
    }

    fn by_class(&self, held_out: &Predicted, all: &[u32]) -> Vec<Scores> {
        let width = self.context.response.width();
        let mut positions = vec![Vec::new(); width];
        for (&at, &row) in all.iter().zip(&held_out.rows) {
            positions[self.context.data.y.get(row as usize, 0) as usize].push(at);
        }
        let most = (MOST_SCORES / width).max(LEAST_SCORES_OF_CLASS);
        let scores = |(class, positions): (usize, &Vec<u32>)| {
            let Predicted { rows, predictions } = sampled(held_out, positions, most);
            let own = predictions.iter().skip(class).step_by(width);
            let weighted =
                own.zip(&rows).map(|(probability, &row)| (1.0 - probability, self.weight(row)));
            Scores::new(weighted.collect(), rows.len() as f64)
        };
        positions.iter().enumerate().map(scores).collect()
    }

    fn of_numbers(&self, Predicted { rows, predictions }: &Predicted) -> Result<Calibration> {
        let Self { context, trained, train_rows, seed, .. } = *self;
        let (data, width, count) = (&context.data, context.response.width(), self.count(rows));
        let weights: Vec<f64> = rows.iter().map(|&row| self.weight(row)).collect();
        let total: f64 = weights.iter().sum();
        let scores = |score: &dyn Fn(usize) -> f64| {
            Scores::new(
                weights.iter().enumerate().map(|(at, &weight)| (score(at), weight)).collect(),
                count,
            )
        };
        let y = |at: usize, column: usize| data.y.get(rows[at] as usize, column);
        let worth = |k: usize| {
            independent_rows(
                context,
                rows,
                (0..rows.len()).map(|at| y(at, k) - predictions[at * width + k]),
            )
        };
        let independent =
            context.splitter.is_dependent.then(|| (0..width).map(worth).fold(count, f64::min));
        let sizes: Vec<f64> = predictions
            .iter()
            .enumerate()
            .map(|(at, mean)| {
                (y(at / width, at % width) - mean).abs()
                    / context.response.noise_shape(at % width, *mean)
            })
            .collect();
        let mean = |value: &dyn Fn(usize) -> f64| {
            weights.iter().enumerate().map(|(at, weight)| weight * value(at)).sum::<f64>() / total
        };
        let moments = |k: usize| {
            let centre = mean(&|at| y(at, k));
            [
                centre,
                mean(&|at| (y(at, k) - centre).powi(2)).sqrt(),
                mean(&|at| sizes[at * width + k]).max(1e-15),
            ]
        };
        let moments: Vec<[f64; 3]> = (0..width).map(moments).collect();
        let usable = if self.is_spare { 0.0 } else { independent.unwrap_or(count) };
        let (scale, scales) =
            local_scale(context, rows, predictions, &sizes, &moments, usable, seed)?;

        // Each fold leaves out a share q of the rows; leaving out so few varies the fit by q/(1 − q)
        // of its sampling variance.
        let folds = trained
            .members
            .iter()
            .filter_map(|member| member.fold)
            .max()
            .map_or(1, |last| last + 1);
        let left_out = (self.held_out_rows as f64 / (folds * train_rows) as f64).clamp(0.2, 0.5);
        // A bias that all the folds share does not show between them. It is allowed for at the rate at
        // which a smooth function's squared error falls: √(columns/rows) of the noise's variance.
        let columns = context
            .encoding
            .columns
            .iter()
            .filter(|column| !matches!(column.kind, Kind::Ignored(_)));
        let observations = train_rows as f64 * independent.unwrap_or(count) / rows.len() as f64;
        Ok(Calibration {
            scale,
            scores: (0..width)
                .map(|k| scores(&|at| sizes[at * width + k] / scales[at * width + k]))
                .collect(),
            jackknife: (1.0 - left_out) / left_out * (folds - 1) as f64 / folds as f64,
            spreads: moments.iter().map(|moments| moments[1]).collect(),
            bias_share: (columns.count() as f64 / observations).sqrt().min(1.0),
            independent,
        })
    }
}

/// Small networks for the residuals' mean size, and each row's size as predicted without that row.
/// `moments` has each response's mean, sd and mean residual size.
fn local_scale(
    context: &FitContext,
    rows: &[u32],
    predictions: &[f64],
    sizes: &[f64],
    moments: &[[f64; 3]],
    count: f64,
    seed: Seed,
) -> Result<(Vec<Member>, Vec<f64>)> {
    let (width, columns) = (moments.len(), context.data.x.columns);
    let x = with_predictions(&context.data.x, Rows::Listed(rows), predictions);
    let typical = || moments.iter().map(|moments| moments[2]).cycle();
    // Relative to their mean, and limited so that one wild residual does not shape the scale.
    let relative: Vec<f64> =
        sizes.iter().zip(typical()).map(|(size, typical)| (size / typical).min(20.0)).collect();
    let weights: Vec<f64> = rows.iter().map(|&row| context.data.weight(row as usize)).collect();
    let data = Data {
        x: Matrix::new(&x, columns + width),
        y: Matrix::new(&relative, width),
        weights: Some(&weights),
        offset: None,
    };
    let response = Response {
        criterion: Criterion { loss: Loss::Poisson, link: Link::Log },
        ..context.response.clone()
    };
    let (zeros, splitter) = (vec![0.0; width], context.splitter.among(rows));
    let context = FitContext {
        data,
        response: &response,
        intercepts: &zeros,
        splitter: &splitter,
        ..*context
    };

    let mut inputs =
        context.encoding.features(Style::Soft { limit: 3.0, ramps: 0, phase: 0.0 }).inputs;
    let most = ((count / ROWS_PER_SCALE_INPUT) as usize).min(MOST_SCALE_INPUTS);
    if count < LEAST_ROWS_FOR_LOCAL_SCALE as f64 {
        inputs.clear();
    } else if inputs.len() > most {
        inputs = screened(&context, &inputs, rows.len(), most)?;
    }
    inputs.extend(moments.iter().enumerate().map(|(k, &[centre, spread, _])| {
        let slope = 1.0 / spread.max(1e-15);
        Input {
            column: columns + k,
            form: Form::Limited { slope, intercept: -slope * centre, low: -4.0, high: 4.0 },
        }
    }));
    let architecture =
        Architecture::new(inputs.len(), vec![Layer::of(Activation::Tanh, 8)], width, false)?;
    let mut spec = NetworkSpec::plain(&context, inputs.into(), architecture);
    (spec.alpha, spec.stopping) =
        (10.0 * spec.alpha, Stopping { max_iter: 80, tol: 1e-5, patience: 12 });
    // It starts from one constant scale, and keeps that unless held-out rows prefer something else.
    let start = |index: usize| {
        let mut start = spec.random_start(&context, seed.child(1 + index));
        start.weights[spec.architecture.output_links().weights()].fill(0.0);
        start
    };
    let positions: Vec<u32> = (0..rows.len() as u32).collect();
    let folds = if count < LEAST_ROWS_FOR_LOCAL_SCALE as f64 {
        Vec::new()
    } else {
        splitter.folds(&positions, SCALE_FOLDS, SCALE_FOLDS, seed)
    };
    let mut members = context.job.map(folds.len(), |index| {
        let task =
            Task { train: &folds[index].train, held_out: &folds[index].held_out, share: 0.0 };
        Ok(spec.member(spec.train(&context, task, start(index))?.weights))
    })?;
    if members.is_empty() {
        members.push(spec.member(start(0).weights));
    }
    for member in &mut members {
        let biases = &mut member.networks[0].weights[spec.architecture.output_links().biases()];
        biases.iter_mut().zip(typical()).for_each(|(bias, typical)| *bias += typical.ln());
    }
    let mut scales: Vec<f64> = typical().take(sizes.len()).collect();
    for (fold, member) in folds.iter().zip(&members) {
        for (&at, predicted) in fold
            .held_out
            .iter()
            .zip(context.predict(std::slice::from_ref(member), &fold.held_out)?.chunks(width))
        {
            scales[at as usize * width..][..width].copy_from_slice(predicted);
        }
    }
    let share = 1.0 / members.len() as f64;
    members.iter_mut().for_each(|member| member.weight = share);
    Ok((members, scales))
}

/// The inputs that are most clearly related to the targets of `context`, as they are or by their
/// size.
fn screened(
    context: &FitContext,
    inputs: &[Input],
    rows: usize,
    most: usize,
) -> Result<Vec<Input>> {
    let data = &context.data;
    let t = |values: &[f64], output: usize| {
        let mean = values.iter().sum::<f64>() / rows as f64;
        // Relative sizes have a mean of about one.
        let terms = || {
            values
                .iter()
                .enumerate()
                .map(|(row, value)| (value - mean) * (data.y.get(row, output) - 1.0))
        };
        terms().sum::<f64>().abs() / terms().map(|term| term * term).sum::<f64>().sqrt().max(1e-30)
    };
    let strengths = context.job.map(inputs.len(), |index| {
        let values = {
            let Input { column, form } = inputs[index];
            let cells: Vec<f64> = (0..rows).map(|row| data.x.get(row, column)).collect();
            Features::from(vec![Input { column: 0, form }]).matrix(
                context.job,
                &Matrix::new(&cells, 1),
                Rows::First(rows),
            )?
        };
        let sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
        let strength = |output: usize| t(&values, output).max(t(&sizes, output));
        Ok((0..data.y.columns).map(strength).fold(0.0, f64::max))
    })?;
    let mut kept: Vec<usize> =
        (0..inputs.len()).filter(|&index| strengths[index] > SCREENING_T).collect();
    kept.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    kept.truncate(most);
    kept.sort_unstable();
    Ok(kept.into_iter().map(|index| inputs[index]).collect())
}
