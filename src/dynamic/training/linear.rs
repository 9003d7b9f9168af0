//! Linear models to start from: ARX by least squares, and a state-space model by a subspace method.

use std::ops::Range;

use faer::Mat;

use super::blocks;
use super::tuned::linear::{LEAST_REACH, MOST_PAST, RUN_PER_REACH};
use crate::dynamic::diagram::kinds::Lags;
use crate::dynamic::diagram::layout::Tap;
use crate::dynamic::diagram::system::{Role, System};
use crate::dynamic::record::Record;
use crate::error::{Error, Result};
use crate::limits;
use crate::optim::solver::Information;
use crate::optim::solver::direct::{Factored, merge};
use crate::parallel::Job;

/// A linear start reads at most about this many numbers.
const MOST_NUMBERS: usize = 2_000_000;
/// Matrices of the size of one of lagged values that a regression on it makes.
const COPIES: usize = 6;
/// A regression ignores directions that are smaller than this share of the largest.
const RANK_TOLERANCE: f64 = 1e-10;
/// A direction below this share of the largest is rounding.
const LEAST_SINGULAR_VALUE: f64 = 1e-6;

/// The rows of `parts` that have this many others before and after them. Interpolated outputs are
/// regressed on only where there are too few others.
pub fn inner_rows(
    record: &Record,
    parts: &[Range<usize>],
    before: usize,
    after: usize,
) -> Vec<usize> {
    let rows = parts
        .iter()
        .flat_map(|part| part.start + before..part.end.saturating_sub(after));
    let is_measured = |&row: &usize| record.is_measured(row) && record.follows_measurements(row);
    rows.filter(|row| record.sparse_spacing.is_some() || is_measured(row))
        .collect()
}

/// Rows × taps.
pub fn lagged(record: &Record, rows: &[usize], taps: &[Tap]) -> Result<Mat<f64>> {
    limits::room_for_bytes(COPIES * rows.len() * (taps.len() + 1) * size_of::<f64>())?;
    Ok(Mat::from_fn(rows.len(), taps.len(), |row, tap| {
        record.row(rows[row] - taps[tap].lag)[taps[tap].variable]
    }))
}

pub fn taps(variables: Range<usize>, lags: Range<usize>) -> Vec<Tap> {
    lags.flat_map(|lag| variables.clone().map(move |variable| Tap { variable, lag }))
        .collect()
}

/// Subtracts from each column its mean.
pub fn centre_columns(matrix: &mut Mat<f64>) {
    let rows = matrix.nrows() as f64;
    for column in matrix.col_iter_mut() {
        let mean = column.as_ref().sum() / rows;
        column.iter_mut().for_each(|value| *value -= mean);
    }
}

/// The matrices side by side.
fn beside(parts: &[&Mat<f64>]) -> Mat<f64> {
    let columns: Vec<_> = parts.iter().flat_map(|part| part.col_iter()).collect();
    Mat::from_fn(parts[0].nrows(), columns.len(), |row, column| {
        columns[column][row]
    })
}

/// Ridge regression with the most probable penalty: inputs × outputs, and then the intercepts.
pub fn regress(job: &Job, x: &Mat<f64>, y: &Mat<f64>) -> Result<Mat<f64>> {
    let design = beside(&[&Mat::ones(x.nrows(), 1), x, y]);
    let triangle = merge(job, &Mat::zeros(0, design.ncols()), design.as_ref())?;
    let factored = Factored::of_triangle(job, &triangle, y.ncols(), RANK_TOLERANCE)?;
    let information = Information {
        per_weight: 1.0,
        n_outputs: y.ncols(),
        known_dispersion: false,
    };
    let weights = factored.solve(factored.most_probable(information).alpha);
    Ok(Mat::from_fn(x.ncols() + 1, y.ncols(), |row, column| {
        weights[row * y.ncols() + column]
    }))
}

pub fn apply(x: &Mat<f64>, map: &Mat<f64>) -> Mat<f64> {
    beside(&[x, &Mat::ones(x.nrows(), 1)]) * map
}

/// Makes a network equal a linear map, whose last row is the intercepts.
fn write(system: &System, role: Role, map: &Mat<f64>, weights: &mut [f64]) {
    let architecture = system.network(role);
    let weights = &mut weights[system.weights_of(role.position())];
    let outputs = architecture.output_links();
    let direct = architecture.skip_links().unwrap_or(outputs);
    weights[outputs.weights()].fill(0.0);
    for node in 0..outputs.nodes {
        (0..direct.fan_in())
            .for_each(|source| weights[direct.at(source, node)] = map[(source, node)]);
        weights[outputs.at(outputs.fan_in(), node)] = map[(direct.fan_in(), node)];
    }
}

/// Past residuals start with no effect.
pub fn arx(
    job: &Job,
    system: &System,
    lags: &Lags,
    record: &Record,
    parts: &[Range<usize>],
    weights: &mut [f64],
) -> Result<()> {
    let measured = record.layout.measured();
    let n_inputs = system.network(Role::Main).n_inputs;
    let from = lags.taps(measured.clone(), 0..0);
    let rows = inner_rows(record, parts, system.history, 0);
    if rows.is_empty() {
        return Ok(());
    }
    let stride = (rows.len() * (from.len() + 2)).div_ceil(MOST_NUMBERS);
    let rows: Vec<usize> = rows.into_iter().step_by(stride).collect();
    let columns = |taps: &[Tap]| {
        let mut values = lagged(record, &rows, taps)?;
        for (column, tap) in taps
            .iter()
            .enumerate()
            .filter(|(_, tap)| measured.contains(&tap.variable))
        {
            let Some(sds) = &lags.differences else { break };
            for (value, &row) in values.col_mut(column).iter_mut().zip(&rows) {
                *value = (*value - record.row(row - tap.lag - 1)[tap.variable])
                    / sds[tap.variable - measured.start];
            }
        }
        Ok::<_, Error>(values)
    };
    let map = regress(
        job,
        &columns(&from)?,
        &columns(&taps(measured.clone(), 0..1))?,
    )?;
    let entry = |row: usize, column| match row {
        _ if row < from.len() => map[(row, column)],
        _ if row < n_inputs => 0.0,
        _ => map[(from.len(), column)],
    };
    write(
        system,
        Role::Main,
        &Mat::from_fn(n_inputs + 1, map.ncols(), entry),
        weights,
    );
    Ok(())
}

/// The states are the leading directions of what the past says about the future outputs. The
/// system's matrices then follow by regression.
pub fn subspace(
    job: &Job,
    system: &System,
    record: &Record,
    parts: &[Range<usize>],
    weights: &mut [f64],
) -> Result<()> {
    let layout = record.layout;
    let states = system.network(Role::FirstState).n_outputs;
    let inputs = 0..layout.inputs;
    let measured = layout.measured();
    let signals = layout.inputs + layout.outputs;
    let longest = blocks::longest(parts);
    let reach = (2 * states)
        .max(LEAST_REACH)
        .min(MOST_PAST / signals)
        .min(longest / RUN_PER_REACH)
        .max(1);
    let mut rows = inner_rows(record, parts, reach, reach - 1);
    rows.truncate(MOST_NUMBERS / (2 * reach * signals));
    let pairs: Vec<usize> = (1..rows.len())
        .filter(|&at| rows[at] == rows[at - 1] + 1)
        .collect();
    if pairs.len() < 2 {
        return Ok(());
    }
    let ends: Vec<usize> = rows.iter().map(|row| row + reach - 1).collect();
    let past = lagged(
        record,
        &rows,
        &[
            taps(measured.clone(), 1..reach + 1),
            taps(inputs.clone(), 1..reach + 1),
        ]
        .concat(),
    )?;
    let future_u = lagged(record, &ends, &taps(inputs.clone(), 0..reach))?;
    let future_y = lagged(record, &ends, &taps(measured.clone(), 0..reach))?;
    let map = regress(job, &beside(&[&past, &future_u]), &future_y)?;
    let mut foreseen = &past * map.subrows(0, past.ncols());
    centre_columns(&mut foreseen);
    let svd = foreseen
        .thin_svd()
        .map_err(|_| Error::Data("the linear start failed; look for extreme values".into()))?;
    // A direction that is only rounding becomes a state that starts at zero.
    let sizes = svd.S().column_vector();
    let rank = sizes
        .iter()
        .filter(|&&size| size > LEAST_SINGULAR_VALUE * sizes[0].max(1.0))
        .count();
    let state = |shift: usize| {
        Mat::from_fn(pairs.len(), states, |pair, i| {
            if i < rank {
                svd.U()[(pairs[pair] - shift, i)] * (rows.len() as f64).sqrt()
            } else {
                0.0
            }
        })
    };
    let now = state(1);
    let next = state(0);
    let rows = pairs.iter().map(|&at| rows[at - 1]).collect::<Vec<_>>();
    let u = lagged(record, &rows, &taps(inputs, 0..1))?;
    let y = lagged(record, &rows, &taps(measured, 0..1))?;
    let known = beside(&[&now, &u]);
    let output = regress(job, &known, &y)?;
    let moves = regress(
        job,
        &beside(&[&known, &(&y - apply(&known, &output))]),
        &next,
    )?;
    let own = |row: usize, i: usize| {
        moves[(
            if row < known.ncols() {
                row
            } else {
                moves.nrows() - 1
            },
            i,
        )]
    };
    let gain = |k: usize, i: usize| {
        if k < layout.outputs {
            moves[(known.ncols() + k, i)]
        } else {
            0.0
        }
    };
    let transition = Mat::from_fn(known.ncols() + 1, states, own);
    write(
        system,
        Role::FirstState,
        &regress(job, &beside(&[&y, &u]), &next)?,
        weights,
    );
    write(
        system,
        Role::Gain,
        &Mat::from_fn(layout.outputs + 1, states, gain),
        weights,
    );
    if !system.has(Role::OutputMap) {
        write(
            system,
            Role::Main,
            &beside(&[&transition, &output]),
            weights,
        );
    } else {
        // Euler's approximation to the derivative, which is stable wherever the transition is.
        write(
            system,
            Role::Main,
            &(transition - Mat::<f64>::identity(known.ncols() + 1, states)),
            weights,
        );
        write(system, Role::OutputMap, &output, weights);
    }
    Ok(())
}
