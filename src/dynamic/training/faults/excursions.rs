//! Excursions: stretches that a signal jumps into, and then back out of.
//!
//! A short one is a spike. A longer one is a dropout if it is flat, or near zero and far from all
//! other values.

use std::ops::Range;

use super::fault::{Fault, Stretch};
use super::signal::{Signal, ordinary_range};
use crate::dynamic::statistics::{median, quantile};
use crate::dynamic::training::tuned::excursions::{
    EDGE, EDGES_SEARCHED, FAR, LARGE_JUMP, LEAST_CHANGE, LONGEST_SPIKE, MISMATCH, MOST_IN_AN_INPUT,
    MOST_NOISY_DROPOUTS, MOST_SPIKES, MOST_SPREAD, NEAR_ZERO, OPEN_DROPOUTS_IN_ALL,
    OVER_TRUE_STEPS, RESTING_ALONE, RESTING_WITH_INPUTS, SPACING_TOLERANCE, TRUE_STEPS,
};

/// The ordinary values, widened by `FAR`.
struct Band {
    low: f64,
    high: f64,
}

impl Band {
    /// Of the values that are in none of these stretches.
    fn around(signal: &Signal, stretches: &[Range<usize>]) -> Self {
        let mut values = signal.values.clone();
        stretches
            .iter()
            .for_each(|rows| values[rows.clone()].fill(f64::NAN));
        let [low, high] = ordinary_range(&values);
        Self {
            low: low - FAR * (high - low),
            high: high + FAR * (high - low),
        }
    }

    fn excludes(&self, values: &[f64]) -> bool {
        self.low < self.high
            && !values
                .iter()
                .any(|value| (self.low..=self.high).contains(value))
    }
}

fn is_flat(values: &[f64]) -> bool {
    values.iter().all(|&value| value == values[0])
}

/// The stretches between edges that cancel, and that are short, flat or dead.
fn candidates(signal: &Signal) -> Vec<Range<usize>> {
    let Signal {
        values,
        jumps,
        changes,
        ..
    } = signal;
    let sizes = || jumps.iter().map(|jump| jump.abs());
    // A coarse sensor's jumps are mostly zero, and then its least step sets the scale.
    let least_step = quantile(
        changes
            .iter()
            .map(|change| change.abs())
            .filter(|&size| size > 0.0),
        0.0,
    );
    let threshold = EDGE * quantile(sizes(), LARGE_JUMP).max(least_step);
    let is_edge = |&row: &usize| {
        jumps[row].abs() > threshold && changes[row].abs() > LEAST_CHANGE * threshold
    };
    let edges: Vec<usize> = (0..values.len()).filter(is_edge).collect();

    let mut paired: Vec<Range<usize>> = Vec::new();
    for (index, &start) in edges.iter().enumerate() {
        let returns = |&&end: &&usize| {
            let is_short = end - start <= LONGEST_SPIKE;
            // Within a short one there may be further edges, so it is the levels that must agree.
            let left = if is_short {
                values[end] - values[start - 1]
            } else {
                changes[start] + changes[end]
            };
            let is_apart = || {
                let inside = &values[start..end];
                let spread =
                    quantile(inside.iter().copied(), 1.0) - quantile(inside.iter().copied(), 0.0);
                2 * inside.len() < values.len() && spread < MOST_SPREAD * changes[start].abs()
            };
            let size = changes[start].abs().max(changes[end].abs());
            changes[start] * changes[end] < 0.0
                && left.abs() < MISMATCH * size
                && (is_short || is_apart())
        };
        // The quiet stretch between two spikes is no excursion, since its first edge is taken.
        if paired.last().is_none_or(|last| start > last.end) {
            paired.extend(
                edges[index + 1..]
                    .iter()
                    .take(EDGES_SEARCHED)
                    .find(returns)
                    .map(|&end| start..end),
            );
        }
    }
    // A record may begin or end in a dropout, which then has one edge.
    let is_free = |edge: &&usize| {
        !paired
            .iter()
            .any(|rows| rows.start == **edge || rows.end == **edge)
    };
    let first = edges.first().filter(is_free).map(|&end| 0..end);
    let last = edges
        .last()
        .filter(is_free)
        .map(|&start| start..values.len());
    let is_open = |rows: &Range<usize>| {
        OPEN_DROPOUTS_IN_ALL * rows.len() < values.len() && is_flat(&values[rows.clone()])
    };
    let open: Vec<Range<usize>> = first.into_iter().chain(last).filter(is_open).collect();

    let band = Band::around(signal, &[paired.clone(), open.clone()].concat());
    let is_far = |rows: &Range<usize>| band.excludes(&values[rows.clone()]);
    // A dead transmitter may still show noise. A signal that often visits another level is real.
    let is_rare = paired.iter().map(Range::len).sum::<usize>() as f64
        <= MOST_NOISY_DROPOUTS * values.len() as f64;
    let usual = median(values.iter().copied()).abs();
    let is_dead = |rows: &Range<usize>| {
        is_rare
            && is_far(rows)
            && values[rows.clone()]
                .iter()
                .all(|value| value.abs() < NEAR_ZERO * usual)
    };
    paired.retain(|rows| {
        rows.len() <= LONGEST_SPIKE || is_flat(&values[rows.clone()]) || is_dead(rows)
    });
    paired.extend(open.into_iter().filter(is_far));
    paired.sort_by_key(|rows| rows.start);
    paired
}

fn named(signal: &Signal, stretches: Vec<Range<usize>>) -> Vec<Stretch> {
    let fault = |rows: &Range<usize>| {
        let is_spike = rows.len() <= LONGEST_SPIKE && signal.values[rows.start] != 0.0;
        if is_spike {
            Fault::Spike
        } else {
            Fault::Dropout
        }
    };
    let mut found: Vec<Stretch> = stretches
        .into_iter()
        .map(|rows| Stretch {
            fault: fault(&rows),
            rows,
        })
        .collect();
    let spikes = found
        .iter()
        .filter(|each| each.fault == Fault::Spike)
        .count();
    if spikes > 1 && spikes as f64 > MOST_SPIKES * signal.present() as f64 {
        found.retain(|each| each.fault != Fault::Spike);
    }
    found
}

/// An input may jump as it likes, so only far values are in doubt.
pub fn of_input(signal: &Signal) -> Vec<Stretch> {
    let mut found = candidates(signal);
    let band = Band::around(signal, &found);
    found.retain(|rows| band.excludes(&signal.values[rows.clone()]));
    let share = found.iter().map(Range::len).sum::<usize>() as f64 / signal.present() as f64;
    if found.is_empty() || share > MOST_IN_AN_INPUT || signal.resting_share() > RESTING_WITH_INPUTS
    {
        return Vec::new();
    }
    named(signal, found)
}

pub fn of_output(signal: &Signal, has_inputs: bool) -> Vec<Stretch> {
    if signal.resting_share()
        > if has_inputs {
            RESTING_WITH_INPUTS
        } else {
            RESTING_ALONE
        }
    {
        return Vec::new();
    }
    let mut found = candidates(signal);
    let mut others: Vec<f64> = signal
        .jumps
        .iter()
        .map(|jump| jump.abs().max(0.0))
        .collect();
    found
        .iter()
        .for_each(|rows| others[rows.start..signal.jumps.len().min(rows.end + 1)].fill(0.0));
    others.sort_unstable_by(|a, b| b.total_cmp(a));
    found.retain(|rows| {
        let edge = if rows.start > 0 { rows.start } else { rows.end };
        signal.changes[edge].abs() > OVER_TRUE_STEPS * others[TRUE_STEPS - 1]
            && !signal.is_explained(edge)
    });
    if !has_inputs && is_seasonal(&found, signal.values.len()) {
        return Vec::new();
    }
    named(signal, found)
}

/// Whether the excursions come at one spacing throughout the record, as a yearly holiday's do.
fn is_seasonal(found: &[Range<usize>], rows: usize) -> bool {
    let spacings = Vec::from_iter(
        found
            .windows(2)
            .map(|pair| (pair[1].start - pair[0].start) as f64),
    );
    let usual = median(spacings.iter().copied());
    let regular = spacings
        .iter()
        .filter(|&spacing| (spacing - usual).abs() <= 1.0 + SPACING_TOLERANCE * usual)
        .count();
    2 * regular > spacings.len() && (found.len() + 1) as f64 * usual > rows as f64
}
