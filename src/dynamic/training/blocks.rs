//! Contiguous blocks of time, to hold out.

use std::ops::Range;

use super::tuned::blocks::{LEAST_TO_SPLIT, SNAP};

/// The parts of a record that a model is trained on, and those that are held out from it.
#[derive(Clone, Default)]
pub struct Split {
    pub train: Vec<Range<usize>>,
    pub held_out: Vec<Range<usize>>,
}

/// The number of rows in the longest part.
pub fn longest(parts: &[Range<usize>]) -> usize {
    parts.iter().map(Range::len).max().unwrap_or(0)
}

/// The number of rows in all the parts.
pub fn total(parts: &[Range<usize>]) -> usize {
    parts.iter().map(Range::len).sum()
}

/// What lies of these parts between two rows.
pub fn within(parts: &[Range<usize>], rows: Range<usize>) -> Vec<Range<usize>> {
    let clipped = parts
        .iter()
        .map(|part| part.start.max(rows.start)..part.end.min(rows.end));
    clipped.filter(|part| !part.is_empty()).collect()
}

/// The row that has this share of the parts' rows before it. It moves back to the start of its part
/// if that is within the share `snap`.
fn row_at(parts: &[Range<usize>], share: f64, snap: f64) -> usize {
    let total = total(parts) as f64;
    let mut before = 0.0;
    for part in parts {
        let ahead = share * total - before;
        if ahead < part.len() as f64 {
            return part.start
                + if before > 0.0 && ahead <= snap * total {
                    0
                } else {
                    ahead as usize
                };
        }
        before += part.len() as f64;
    }
    usize::MAX
}

/// Holds out one of `count` blocks.
pub fn hold_out(parts: &[Range<usize>], block: usize, count: usize) -> Split {
    let edge = |block: usize| row_at(parts, block as f64 / count as f64, SNAP / count as f64);
    let held_out = edge(block)..edge(block + 1);
    let train = [
        within(parts, 0..held_out.start),
        within(parts, held_out.end..usize::MAX),
    ]
    .concat();
    Split {
        train,
        held_out: within(parts, held_out),
    }
}

/// As [`hold_out`], but holds nothing out if too little would be left to train on after a `lead`.
pub fn split(parts: &[Range<usize>], block: usize, count: usize, lead: usize) -> Split {
    let split = hold_out(parts, block, count);
    let scored: usize = split
        .train
        .iter()
        .map(|part| part.len().saturating_sub(lead))
        .sum();
    if total(parts) < LEAST_TO_SPLIT || 2 * scored < LEAST_TO_SPLIT {
        return Split {
            train: parts.to_vec(),
            held_out: Vec::new(),
        };
    }
    split
}
