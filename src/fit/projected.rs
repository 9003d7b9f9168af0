//! Networks that are trained on the scores of a projection. The projection is then multiplied into
//! the first weights, so that the result is an ordinary member in the original columns.

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::context::FitContext;
use super::design::{self, Design};
use super::settings::{FitMethod, Settings};
use crate::data::{Data, Matrix};
use crate::encoding::{Encoder, Encoding, Table, sample_list};
use crate::error::Result;
use crate::features::projection::{Method, Projection};
use crate::features::{Features, Form, Input, Style};
use crate::kernel::Architecture;
use crate::limits;
use crate::members::{Member, Network};
use crate::parallel::Job;

/// See [`Projection::taper`].
const TAPER: f64 = 0.15;
const CHUNK_NUMBERS: usize = 1 << 19;
/// Columns count as collinear if there are this many, and a quarter as many components (up to
/// that many) hold this share of their variance.
const MANY_COLUMNS: usize = 20;
const MOST_COMPONENTS: usize = 20;
const COLLINEAR_SHARE: f64 = 0.98;
/// That is judged on at most this many rows, and never on fewer than that many.
pub const JUDGED_ROWS: usize = 200;
const LEAST_JUDGED_ROWS: usize = 20;

/// A projection that is yet to be fitted.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Projected {
    pub method: Method,
    pub count: usize,
}

/// All rows' scores, under a projection that was fitted to some of them.
pub struct Scores {
    features: Features,
    projection: Projection,
    values: Vec<f64>,
}

impl Projected {
    /// The inputs of a network that reads the scores.
    pub fn features(self) -> Features {
        Features::plain(self.count)
    }

    pub fn fit(self, context: &FitContext, rows: &[u32], is_linear: bool) -> Result<Scores> {
        let job = context.job;
        let count = self.count;
        let features = context.encoding.features(Style::Fenced);
        let width = features.len();
        let Design { x, y, weights, .. } = Design::new(context, &features, rows)?;
        let mut projection = Projection::fit(job, self.method, count, x, y, &weights)?;
        projection.taper(if is_linear { 0.0 } else { TAPER });
        let mut values = limits::zeros(context.source.n_rows, count)?;
        let step = CHUNK_NUMBERS.div_ceil(width.max(1));
        for (chunk, values) in values.chunks_mut(step * count).enumerate() {
            let rows: Vec<u32> = (chunk * step..)
                .take(values.len() / count)
                .map(|row| row as u32)
                .collect();
            let scores = projection.scores(design::inputs(context, &features, &rows)?.as_ref());
            values
                .iter_mut()
                .enumerate()
                .for_each(|(at, value)| *value = scores[(at / count, at % count)]);
            job.check()?;
        }
        Ok(Scores {
            features,
            projection,
            values,
        })
    }
}

impl Scores {
    /// The components that are not past the rank of the inputs.
    pub fn rank(&self) -> usize {
        self.projection
            .shares
            .iter()
            .filter(|&&share| share > 0.0)
            .count()
            .max(1)
    }

    pub fn context<'a>(&'a self, context: &FitContext<'a>) -> FitContext<'a> {
        let x = Matrix::new(&self.values, self.projection.map.ncols());
        context.with_data(Data {
            x,
            ..context.source.data
        })
    }

    /// The same function, of the original inputs.
    pub fn unproject(&self, mut member: Member) -> Result<Member> {
        for network in member.function_mut().networks_mut() {
            *network = widened(network, &self.projection)?;
        }
        Ok(Member {
            features: self.features.clone(),
            ..member
        })
    }
}

/// A network of a projection's scores, as one of its inputs.
pub fn widened(network: &Network, Projection { means, map, .. }: &Projection) -> Result<Network> {
    let narrow = &network.architecture;
    let architecture = Architecture::new(
        map.nrows(),
        narrow.hidden.clone(),
        narrow.n_outputs,
        narrow.skip_links().is_some(),
    )?;
    let mut weights = vec![0.0; architecture.n_weights()];
    for (from, to) in narrow.links.iter().zip(&architecture.links) {
        weights[to.biases()].copy_from_slice(&network.weights[from.biases()]);
        let given = &network.weights[from.start..from.biases().start];
        if from.from > 0 {
            weights[to.start..][..given.len()].copy_from_slice(given);
            continue;
        }
        let slopes = map * MatRef::from_row_major_slice(given, map.ncols(), from.nodes);
        let biases = architecture.links[to.to - 1].biases();
        for (source, mean) in means.iter().enumerate() {
            for node in 0..to.nodes {
                weights[to.at(source, node)] = slopes[(source, node)];
                weights[biases.start + node] -= mean * slopes[(source, node)];
            }
        }
    }
    Ok(Network {
        architecture,
        weights,
    })
}

/// Whether a committee is to try projections: if the columns are many and collinear, as in spectra.
pub fn is_collinear(
    job: &Job,
    settings: &Settings,
    encoding: &Encoding,
    table: &Table,
    rows: &[u32],
) -> Result<bool> {
    let numeric = encoding
        .features(Style::Fenced)
        .inputs
        .into_iter()
        .filter(|input| matches!(input.form, Form::Limited { .. }) && !input.form.is_tail());
    let inputs: Vec<Input> = numeric.collect();
    let rows = sample_list(rows, JUDGED_ROWS);
    if !matches!(settings.method(), FitMethod::Committee(_))
        || settings.mask().is_some()
        || inputs.len() < MANY_COLUMNS
        || rows.len() < LEAST_JUDGED_ROWS
    {
        return Ok(false);
    }
    let encoder = Encoder::new(encoding, table)?;
    let mut x = Mat::<f64>::zeros(rows.len(), inputs.len());
    for (input, column) in inputs.iter().zip(x.col_iter_mut()) {
        let Form::Limited { low, high, .. } = input.form else {
            continue;
        };
        for (&row, value) in rows.iter().zip(column.iter_mut()) {
            encoder.fill(
                input.column,
                row as usize..row as usize + 1,
                std::iter::once(&mut *value),
            );
            *value = if value.is_finite() {
                value.clamp(low, high)
            } else {
                0.0
            };
        }
    }
    let count = (inputs.len().min(rows.len()) / 4).min(MOST_COMPONENTS);
    let no_y = Mat::zeros(rows.len(), 0);
    let projection = Projection::fit(job, Method::Pca, count, x, no_y, &vec![1.0; rows.len()])?;
    Ok(projection.shares.iter().sum::<f64>() >= COLLINEAR_SHARE)
}
