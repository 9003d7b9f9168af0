//! For a wide table: the few columns that a member is to read, chosen on its own training rows.

use std::collections::{BTreeSet, HashMap};

use faer::Mat;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::features::projection::centre;
use crate::features::{Features, Style};
use crate::fit::context::FitContext;
use crate::fit::design::Design;
use crate::fit::tuned::screened::{MOST_ON_PATH, ROWS_PER_INPUT_ON_PATH, WINSORISED_SHARE};
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::optim::lasso;

/// An offset is limited to ± this, so that a rate stays finite.
const LARGEST_OFFSET: f64 = 100.0;

/// How a candidate's columns are narrowed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Screening {
    /// A linear fit to the first few, for each count among the candidate's stops.
    Path,
    /// A network on the first few, with at most this many inputs.
    Inputs(usize),
}

/// Columns, from the one that says most about the responses.
pub struct Ranking(Vec<usize>);

impl Ranking {
    /// By the order of entry into the lasso. For a network each input also competes as its distance
    /// from the mean, so that an effect shaped like a U is found.
    pub fn new(context: &FitContext, screening: Screening, rows: &[u32]) -> Result<Self> {
        let features = context.encoding.features(Style::Fenced);
        let count = features.len();
        let Design {
            mut x,
            mut y,
            weights,
            rows,
        } = Design::new(context, &features, rows)?;
        suit_to_losses(context, &rows, &mut y);
        if matches!(screening, Screening::Inputs(_)) {
            x = Mat::from_fn(x.nrows(), 2 * count, |row, input| {
                match input.checked_sub(count) {
                    None => x[(row, input)],
                    Some(input) => x[(row, input)].abs(),
                }
            });
        }
        centre(&mut x, &weights);
        centre(&mut y, &weights);
        let most = MOST_ON_PATH.min(rows.len().div_ceil(ROWS_PER_INPUT_ON_PATH));
        let order = lasso::entry_order(context.job, x, y, most)?;
        let columns = order
            .iter()
            .map(|input| features.inputs[input % count].column);
        let mut seen = BTreeSet::new();
        Ok(Self(
            columns.filter(|&column| seen.insert(column)).collect(),
        ))
    }

    /// Whether, for some count k of the p columns, the fall in deviance passes 2·ln C(p, k) + ln(rows):
    /// about what the best k of p idle columns would give. The first of `counts` must be zero.
    pub fn beats_chance(
        &self,
        context: &FitContext,
        rows: usize,
        counts: &[usize],
        losses: &[f64],
    ) -> bool {
        let columns = self.0.len();
        let rows = rows as f64;
        counts.iter().zip(losses).any(|(&count, loss)| {
            let fall = match context.heads.has_known_dispersion() {
                true => 2.0 * rows * (losses[0] - loss),
                false => rows * (losses[0] / loss).ln(),
            };
            let log_choices: f64 = (0..count.min(columns))
                .map(|taken| ((columns - taken) as f64 / (taken + 1) as f64).ln())
                .sum();
            fall > 2.0 * log_choices + rows.ln()
        })
    }

    /// All the inputs of the first `count` columns.
    pub fn first_columns(&self, features: &Features, count: usize) -> Features {
        of_columns(features, self.0.iter().copied().take(count).collect())
    }

    /// All the inputs of the first columns, passing over any that would make more than `most`.
    pub fn first_inputs(&self, features: &Features, most: usize) -> Features {
        let mut sizes = HashMap::new();
        for input in &features.inputs {
            *sizes.entry(input.column).or_insert(0) += 1;
        }
        let mut room = most;
        let mut kept = BTreeSet::new();
        for column in &self.0 {
            if let Some(left) = room.checked_sub(sizes.get(column).copied().unwrap_or(0)) {
                room = left;
                kept.insert(*column);
            }
        }
        of_columns(features, kept)
    }
}

/// Least squares would rank the columns by exposures and by outliers that the loss itself ignores.
/// So counts become rates, and under any other loss a number's tails are pulled in.
fn suit_to_losses(context: &FitContext, rows: &[u32], y: &mut Mat<f64>) {
    for head in context.heads.with_noise() {
        let Criterion { loss, link } = head.criterion();
        let output = head.outputs.start;
        let values = y.col_as_slice_mut(output);
        if let (Link::Log, Some(offset)) = (link, context.data().offset) {
            for (value, &row) in values.iter_mut().zip(rows) {
                *value /= offset
                    .get(row as usize, output)
                    .clamp(-LARGEST_OFFSET, LARGEST_OFFSET)
                    .exp();
            }
        }
        if loss != Loss::SQUARED {
            winsorise(values);
        }
    }
}

/// It leaves alone a response that is nearly all one value, of which nothing else would be left.
fn winsorise(values: &mut [f64]) {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let tail = (WINSORISED_SHARE * sorted.len() as f64) as usize;
    let low = sorted[tail];
    let high = sorted[sorted.len() - 1 - tail];
    if low < high {
        values
            .iter_mut()
            .for_each(|value| *value = value.clamp(low, high));
    }
}

fn of_columns(features: &Features, columns: BTreeSet<usize>) -> Features {
    let mut kept = features.clone();
    kept.inputs.retain(|input| columns.contains(&input.column));
    kept
}
