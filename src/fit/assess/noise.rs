//! Small networks that predict the size of a residual, so that intervals are wide where noise is.

use crate::data::{Data, Matrix, Rows};
use crate::error::Result;
use crate::features::{Features, Form, Input, Style};
use crate::fit::context::{FitContext, InMemory};
use crate::fit::spec::{NetworkShape, NetworkSpec, RunRows};
use crate::fit::split::Fold;
use crate::fit::tuned::noise::{
    ALPHA_FACTOR, FOLDS, INPUT_LIMIT, LARGEST_SIZE, LEAST_ROWS, MOST_INPUTS, NODES,
    PREDICTION_LIMIT, ROWS_PER_INPUT, SCREENING_T, STOPPING,
};
use crate::heads::{Head, HeldOutRows};
use crate::kernel::{Activation, Layer};
use crate::members::Member;
use crate::model::{Calibration, with_means};
use crate::random::Seed;

/// Stands in for a size or an sd of zero.
const TINY: f64 = 1e-15;

/// One head's held-out residuals.
pub struct Residuals {
    pub rows: HeldOutRows,
    /// Each row's, in units of the noise's shape, and their mean.
    sizes: Vec<f64>,
    mean_size: f64,
    /// Of the targets.
    centre: f64,
    pub sd: f64,
}

impl Residuals {
    pub fn new(head: &Head, rows: HeldOutRows) -> Self {
        let pairs = rows.targets.iter().zip(&rows.predictions);
        let sizes = Vec::from_iter(pairs.map(|(&target, &mean)| head.residual_size(target, mean)));
        let total: f64 = rows.weights.iter().sum();
        let mean = |value: &dyn Fn(usize) -> f64| {
            rows.weights
                .iter()
                .enumerate()
                .map(|(at, weight)| weight * value(at))
                .sum::<f64>()
                / total
        };
        let centre = mean(&|at| rows.targets[at]);
        let sd = mean(&|at| (rows.targets[at] - centre).powi(2)).sqrt();
        let mean_size = mean(&|at| sizes[at]).max(TINY);
        Self {
            rows,
            sizes,
            mean_size,
            centre,
            sd,
        }
    }
}

/// Members whose average is the expected size of each head's residual.
pub struct NoiseModel {
    pub members: Vec<Member>,
    /// For each head, each row's size as predicted without that row.
    pub held_out_sizes: Vec<Vec<f64>>,
}

impl NoiseModel {
    /// From residuals of `rows`, which are worth `count` independent ones.
    pub fn fit(
        context: &FitContext,
        rows: &[u32],
        heads: &[Residuals],
        count: f64,
        seed: Seed,
    ) -> Result<Self> {
        let width = heads.len();
        let by_row = |value: &dyn Fn(&Residuals, usize) -> f64| {
            Vec::from_iter(
                (0..rows.len()).flat_map(|at| heads.iter().map(move |head| value(head, at))),
            )
        };
        let columns = context.data().x;
        let x = with_means(
            &columns,
            Rows::Listed(rows),
            &by_row(&|head, at| head.rows.predictions[at]),
        );
        let relative_sizes =
            by_row(&|head, at| (head.sizes[at] / head.mean_size).min(LARGEST_SIZE));
        let weights: Vec<f64> = rows
            .iter()
            .map(|&row| context.data().weight(row as usize))
            .collect();
        let data = Data {
            x: Matrix::new(&x, columns.columns + width),
            y: Matrix::new(&relative_sizes, width),
            weights: Some(&weights),
            offset: None,
        };
        let context = &FitContext {
            source: InMemory {
                data,
                n_rows: rows.len(),
            },
            heads: &Calibration::scale_heads(width),
            intercepts: &vec![0.0; width],
            splitter: &context.splitter.among(rows),
            ..*context
        };

        let hidden = vec![Layer::of(Activation::Tanh, NODES)];
        let plain = NetworkSpec::plain(
            context,
            NetworkShape::new(features(context, heads, count)?, hidden, context.heads)?,
        );
        let spec = NetworkSpec {
            alpha: ALPHA_FACTOR * plain.alpha,
            stopping: STOPPING,
            ..plain
        };
        let outputs = spec.architecture.output_links();
        // It starts from one constant size, and keeps that unless held-out rows prefer something else.
        let start = |index: usize| {
            let mut start = spec.random_start(context, seed.child(1 + index));
            start.weights[outputs.weights()].fill(0.0);
            start
        };
        let in_own_units = |mut weights: Vec<f64>| {
            weights[outputs.biases()]
                .iter_mut()
                .zip(heads)
                .for_each(|(bias, head)| *bias += head.mean_size.ln());
            spec.member(weights)
        };
        let positions = Vec::from_iter(0..rows.len() as u32);
        let folds = if count < LEAST_ROWS {
            Vec::new()
        } else {
            context.cut(&positions, FOLDS, FOLDS, seed)
        };
        let mut members = context.job.map(folds.len(), |index| {
            let Fold { train, held_out } = &folds[index];
            Ok(in_own_units(
                spec.train(
                    context,
                    RunRows {
                        train,
                        held_out,
                        share: 0.0,
                    },
                    start(index),
                )?
                .weights,
            ))
        })?;

        let mut held_out_sizes =
            Vec::from_iter(heads.iter().map(|head| vec![head.mean_size; rows.len()]));
        for (fold, member) in folds.iter().zip(&members) {
            let predictions = context.predict(std::slice::from_ref(member), &fold.held_out)?;
            for (&at, predicted) in fold.held_out.iter().zip(predictions.chunks(width)) {
                held_out_sizes
                    .iter_mut()
                    .zip(predicted)
                    .for_each(|(sizes, &size)| sizes[at as usize] = size);
            }
        }
        if members.is_empty() {
            members.push(in_own_units(start(0).weights));
        }
        let share = 1.0 / members.len() as f64;
        members.iter_mut().for_each(|member| member.weight = share);
        Ok(Self {
            members,
            held_out_sizes,
        })
    }
}

/// As many of the columns as `count` rows can support, and then each head's prediction.
fn features(context: &FitContext, heads: &[Residuals], count: f64) -> Result<Features> {
    let mut features = context.encoding.features(Style::Soft {
        limit: INPUT_LIMIT,
        ramps: 0,
        phase: 0.0,
    });
    let most = ((count / ROWS_PER_INPUT) as usize).min(MOST_INPUTS);
    if count < LEAST_ROWS {
        features.inputs.clear();
    } else if features.len() > most {
        features.inputs = screened(context, &features, most)?;
    }
    for (column, head) in (context.encoding.columns.len()..).zip(heads) {
        let slope = 1.0 / head.sd.max(TINY);
        let form = Form::Limited {
            slope,
            intercept: -slope * head.centre,
            low: -PREDICTION_LIMIT,
            high: PREDICTION_LIMIT,
        };
        features.inputs.push(Input { column, form });
    }
    Ok(features)
}

/// The inputs that are most clearly related to the relative sizes, as they are or by their own size.
fn screened(context: &FitContext, features: &Features, most: usize) -> Result<Vec<Input>> {
    let InMemory { data, n_rows } = context.source;
    let t = |values: &[f64], output: usize| {
        let mean = values.iter().sum::<f64>() / n_rows as f64;
        // Relative sizes have a mean of about one.
        let terms = || {
            values
                .iter()
                .enumerate()
                .map(|(row, value)| (value - mean) * (data.y.get(row, output) - 1.0))
        };
        terms().sum::<f64>().abs()
            / terms()
                .map(|term| term * term)
                .sum::<f64>()
                .sqrt()
                .max(1e-30)
    };
    let strengths = context.job.map(features.len(), |index| {
        let Input { column, form } = features.inputs[index];
        let cells = Vec::from_iter((0..n_rows).map(|row| data.x.get(row, column)));
        let alone = Features {
            inputs: vec![Input { column: 0, form }],
            tables: features.tables.clone(),
        };
        let values = alone.matrix(context.job, &Matrix::new(&cells, 1), Rows::First(n_rows))?;
        let sizes: Vec<f64> = values.iter().map(|value| value.abs()).collect();
        let strength = |output: usize| t(&values, output).max(t(&sizes, output));
        Ok((0..data.y.columns).map(strength).fold(0.0, f64::max))
    })?;
    let mut kept =
        Vec::from_iter((0..features.len()).filter(|&index| strengths[index] > SCREENING_T));
    kept.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
    kept.truncate(most);
    kept.sort_unstable();
    Ok(kept
        .into_iter()
        .map(|index| features.inputs[index])
        .collect())
}
