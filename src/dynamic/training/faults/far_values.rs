//! Outputs that are faults by their value alone: zeros and codes far from all that is measured.
//!
//! This needs no neighbours, so it works among lab values and beside missing cells too.

use std::ops::Range;

use super::fault::{Fault, Stretch};
use super::signal::Signal;
use crate::dynamic::statistics::quantile;
use crate::dynamic::training::tuned::far_values::{
    CENTRAL, FAR_CODE, FAR_ZERO, MOST_ALONE, MOST_WITH_INPUTS, NEAR_ZERO,
};

pub fn find(signal: &Signal, has_inputs: bool) -> Vec<Stretch> {
    let values = &signal.values;
    let others = || values.iter().copied().filter(|&value| value != 0.0);
    let [low, high] = CENTRAL.map(|share| quantile(others(), share));
    let distance = |value: f64| (low - value).max(value - high) / (high - low);
    let is_code = |value: f64| has_inputs && distance(value) > FAR_CODE;
    // A signal that comes near zero may also reach it.
    let is_near_zero = |value: f64| value.abs() < NEAR_ZERO * low.abs().min(high.abs());
    let is_zero_far = distance(0.0) > FAR_ZERO && !others().any(is_near_zero);
    let is_far = |value: f64| {
        if value == 0.0 {
            is_zero_far
        } else {
            is_code(value)
        }
    };
    let mut found: Vec<Range<usize>> = signal.plateaus();
    found.retain(|rows| high > low && is_far(values[rows.start]));
    // A surge that builds up or dies away is the plant's own.
    let is_ordinary = |row: usize| {
        values
            .get(row)
            .is_none_or(|&value| is_far(value) || value.is_nan() || distance(value) <= 1.0)
    };
    let has_slopes =
        |rows: &Range<usize>| !is_ordinary(rows.start.wrapping_sub(1)) || !is_ordinary(rows.end);
    if found.iter().any(has_slopes) {
        found.retain(|rows| values[rows.start] == 0.0);
    }

    let count = found.iter().map(Range::len).sum::<usize>() as f64;
    let most = if has_inputs {
        MOST_WITH_INPUTS
    } else {
        MOST_ALONE
    } * signal.present() as f64;
    let explained = found
        .iter()
        .filter(|rows| signal.is_explained(rows.start))
        .count();
    if count > most.max(1.0) || 2 * explained >= found.len() {
        return Vec::new();
    }
    let fault = |rows: &Range<usize>| {
        if rows.len() > 1 || values[rows.start] == 0.0 {
            Fault::Dropout
        } else {
            Fault::Spike
        }
    };
    found
        .into_iter()
        .map(|rows| Stretch {
            fault: fault(&rows),
            rows,
        })
        .collect()
}
