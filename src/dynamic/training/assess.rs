//! What is measured once the weights are found: free runs, residuals and the step's accuracy.

use std::ops::Range;

use ndarray::s;

use super::tuned::accuracy::RESIDUALS;
use crate::data::View2;
use crate::dynamic::record::Record;
use crate::dynamic::run::runner::{Gates, Runner};
use crate::dynamic::run::trace::Trace;
use crate::dynamic::statistics::mean_squared_difference;
use crate::error::{Error, Result};
use crate::heads::Scored;
use crate::heads::measures::Measures;

/// `None` for a run that blows up, or that has too little history.
pub fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::BlowUp(_) | Error::Data(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// Free runs of these parts, each cut into runs of at most `steps`. Gives the length of the longest.
/// One that blows up is infinite, so that the measures show it.
pub fn simulate(
    runner: Runner,
    record: &Record,
    parts: &[Range<usize>],
    steps: usize,
    trace: &mut Trace,
) -> Result<usize> {
    let width = record.layout.outputs;
    let mut longest = 0;
    let mut last = None;
    for part in parts {
        for start in part.clone().step_by(steps) {
            let rows = start..part.end.min(start.saturating_add(steps));
            let cells = rows.start * width..rows.end * width;
            if unless_refused(runner.fill_free(&mut last, record, rows, trace))?.is_none() {
                trace.values[cells.clone()].fill(f64::INFINITY);
            }
            longest = longest.max(
                trace.values[cells]
                    .iter()
                    .filter(|value| !value.is_nan())
                    .count()
                    / width,
            );
        }
    }
    Ok(longest)
}

/// On the cells that have both a measurement and a prediction; `None` if an output has none.
pub fn measure(
    y: View2<f64>,
    predictions: &[f64],
    weights: Option<&[f64]>,
) -> Option<Vec<Measures>> {
    let of_output = |k: usize| {
        let cells =
            (0..y.nrows() as u32).zip(predictions.iter().skip(k).step_by(y.ncols()).copied());
        let (rows, predictions): (Vec<u32>, Vec<f64>) = cells
            .filter(|&(row, predicted)| !predicted.is_nan() && !y[(row as usize, k)].is_nan())
            .unzip();
        let scored = Scored {
            y: y.slice(s![.., k..=k]),
            rows: &rows,
            predictions: &predictions,
            weight: &|row| weights.map_or(1.0, |weights| weights[row]),
        };
        (!rows.is_empty())
            .then(|| Measures::Continuous(scored.of_response(0, 0..1).continuous(false)))
    };
    (0..y.ncols()).map(of_output).collect()
}

/// The last standardised one-step residuals of these parts.
pub fn residuals(runner: Runner, record: &Record, parts: &[Range<usize>]) -> Result<Vec<f64>> {
    let width = record.layout.outputs;
    let lead = runner.model.lead();
    let mut kept = Vec::new();
    let mut trace = Trace::new(record)?;
    for part in parts
        .iter()
        .rev()
        .filter(|part| part.len() > lead && record.sparse_spacing.is_none())
    {
        let wanted = RESIDUALS - kept.len() / width;
        let first = (part.start + lead).max(part.end.saturating_sub(wanted));
        let start = if runner.model.is_anchored() {
            part.start
        } else {
            first - lead
        };
        let mut state = runner.model.blank_state();
        let run = runner.run(&mut state, record, start..part.end, Gates::Open, &mut trace);
        if unless_refused(run)?.is_some() {
            for row in (first..part.end)
                .filter(|&row| record.is_measured(row) && record.follows_measurements(row))
            {
                kept.extend(
                    (0..width).map(|k| record.output(row, k) - trace.values[row * width + k]),
                );
            }
        }
    }
    Ok(kept)
}

/// The root mean square change in the standardised one-step predictions and free runs when the
/// step of integration is halved.
pub fn step_error(runner: Runner, record: &Record) -> Result<f64> {
    let mut finer = runner.model.clone();
    finer.scales.halve_step();
    let mut largest = 0f64;
    for gates in [Gates::AsMeasured, Gates::Closed] {
        let [coarse, fine] = [
            runner,
            Runner {
                model: &finer,
                ..runner
            },
        ]
        .map(|runner| {
            let mut trace = Trace::new(record)?;
            unless_refused(
                runner
                    .fill(record, &record.runs, gates, &mut trace)
                    .map(|()| trace.values),
            )
        });
        largest = largest.max(match (coarse?, fine?) {
            (Some(coarse), Some(fine)) => mean_squared_difference(&coarse, &fine).sqrt(),
            // At the starting guesses a free run may truly blow up.
            (None, None) if gates == Gates::Closed => 0.0,
            _ => f64::INFINITY,
        });
    }
    Ok(largest)
}
