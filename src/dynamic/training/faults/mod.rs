//! What a process historian does to a record: spikes, dropouts, frozen sensors and held lab values.
//!
//! Each test must also keep a true step, saturation and a coarse sensor, so it asks whether the
//! signal behaves so elsewhere, and whether the inputs explain it.

mod excursions;
mod far_values;
pub mod fault;
mod repeats;
mod signal;

use std::ops::Range;

use fault::{Fault, Finding, Place, Stretch};
use signal::{Signal, ordinary_range};

use super::tuned::faults::{LEAST_SAMPLES, RESPONSE_MARGIN, RESPONSE_TIME};
use crate::dynamic::scales::Series;
use crate::encoding::Cells;
use crate::error::Result;
use crate::parallel::Job;

fn findings(place: Place, stretches: &[Stretch]) -> impl Iterator<Item = Finding> {
    let faults = [Fault::Spike, Fault::Dropout, Fault::Frozen, Fault::Held].into_iter();
    let finding = move |fault: Fault| {
        let own = stretches.iter().filter(|each| each.fault == fault);
        Finding {
            fault,
            place,
            rows: own.flat_map(|each| each.rows.clone()).collect(),
        }
    };
    faults
        .map(finding)
        .filter(|finding| !finding.rows.is_empty())
}

/// The faults among the rows that are in use.
pub fn find(job: &Job, series: &Series, is_used: &[bool]) -> Result<Vec<Finding>> {
    let column = |value: &dyn Fn(usize) -> f64| -> Vec<f64> {
        let used = |row| Some(value(row)).filter(|value| is_used[row] && value.is_finite());
        (0..is_used.len())
            .map(|row| used(row).unwrap_or(f64::NAN))
            .collect()
    };
    if is_used.iter().filter(|&&is_used| is_used).count() < LEAST_SAMPLES {
        return Ok(Vec::new());
    }
    let mut inputs = Vec::from_iter(
        series
            .u
            .columns
            .iter()
            .map(|cells| column(&|row| cells.get(row))),
    );
    let outputs = Vec::from_iter(
        series
            .y
            .columns()
            .into_iter()
            .map(|y| column(&|row| y[row])),
    );

    let mut found = Vec::new();
    for (index, values) in inputs.iter_mut().enumerate() {
        if !matches!(series.u.columns[index], Cells::Levels { .. }) {
            let mut stretches =
                excursions::of_input(&Signal::new(values.clone(), series.experiments));
            for y in &outputs {
                retain_unanswered(&mut stretches, y);
            }
            *values = without(std::mem::take(values), &stretches);
            found.extend(findings(Place::Input(index), &stretches));
        }
        job.check()?;
    }
    for (index, values) in outputs.into_iter().enumerate() {
        let mut signal = Signal::new(values, series.experiments);
        signal.explain_by(job, &inputs)?;
        let mut stretches = far_values::find(&signal, !inputs.is_empty());
        if !stretches.is_empty() {
            signal = Signal::new(without(signal.values, &stretches), series.experiments);
            signal.explain_by(job, &inputs)?;
        }
        let held = repeats::held(job, &signal, &inputs)?;
        if held.is_empty() {
            stretches.extend(excursions::of_output(&signal, !inputs.is_empty()));
            signal.values = without(signal.values, &stretches);
            stretches.extend(repeats::frozen(&signal, &inputs));
        }
        stretches.extend(held);
        stretches.sort_by_key(|Stretch { rows, .. }| rows.start);
        found.extend(findings(Place::Output(index), &stretches));
        job.check()?;
    }
    Ok(found)
}

fn without(mut values: Vec<f64>, stretches: &[Stretch]) -> Vec<f64> {
    stretches
        .iter()
        .for_each(|Stretch { rows, .. }| values[rows.clone()].fill(f64::NAN));
    values
}

/// Keeps the stretches in which, and soon after which, the output stays in its usual range.
fn retain_unanswered(stretches: &mut Vec<Stretch>, y: &[f64]) {
    if stretches.is_empty() {
        return;
    }
    let after = |rows: &Range<usize>| rows.start..y.len().min(rows.end + RESPONSE_TIME);
    let widened = |each: &Stretch| Stretch {
        rows: after(&each.rows),
        ..*each
    };
    let elsewhere = without(y.to_vec(), &Vec::from_iter(stretches.iter().map(widened)));
    let [low, high] = ordinary_range(&elsewhere);
    let margin = RESPONSE_MARGIN * (high - low);
    stretches.retain(|Stretch { rows, .. }| {
        !y[after(rows)]
            .iter()
            .any(|&value| value < low - margin || value > high + margin)
    });
}
