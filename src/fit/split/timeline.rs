//! Rows in time, which are held out in contiguous blocks with a gap on either side.

use std::ops::Range;

use super::series::Series;
use crate::data::Rows;
use crate::encoding::{Cells, sample_rows};

/// The dependence has ended at the lag where the response's autocorrelation falls below this.
const ENDED: f64 = 0.2;
/// The autocorrelation is measured on this many pairs.
const PAIRS: usize = 2_000;
/// Each lag that is tried is this many times the one before.
const LAG_GROWTH: f64 = 1.3;
/// A gap is at most one in this many of the rows.
const GAPS_IN_ALL: usize = 20;
/// The dependence is taken to last for at most one in this many of the rows.
const SPANS_IN_ALL: usize = 10;

/// Each row's place in time, and how far apart rows must be to be independent.
pub struct Timeline {
    /// For each row of the table: how many of the training rows are earlier.
    positions: Vec<u32>,
    /// How far the response depends on its past, in rows.
    pub span: u32,
    /// The rows on either side of a block that are not trained on.
    pub gap: u32,
}

/// The first lag at which the autocorrelation of these values has ended, less one.
fn span(values: &[f64]) -> usize {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    let variance = squares / values.len() as f64;
    let has_ended = |&lag: &usize| {
        let firsts = sample_rows(Rows::First(values.len() - lag), PAIRS);
        let product = |&at: &usize| (values[at] - mean) * (values[at + lag] - mean);
        firsts.iter().map(product).sum::<f64>() <= ENDED * variance * firsts.len() as f64
    };
    let longer = |&lag: &usize| Some((lag as f64 * LAG_GROWTH).ceil() as usize);
    let most = values.len() / SPANS_IN_ALL;
    let mut lags = std::iter::successors(Some(1), longer).take_while(|&lag| lag <= most);
    lags.find(has_ended).map_or(most, |lag| lag - 1)
}

impl Timeline {
    /// `moments` has the training rows of each time, in order, in a table of `total` rows.
    pub fn new(total: usize, moments: &[&[u32]], responses: &[Cells]) -> Self {
        let in_order = &moments.concat();
        let mut positions = vec![0; total];
        let mut earlier = 0;
        for moment in moments {
            moment
                .iter()
                .for_each(|&row| positions[row as usize] = earlier);
            earlier += moment.len() as u32;
        }
        let span_in_rows = |cells: &Cells| {
            let cells = cells.view();
            let series = Series::new(&cells, in_order)?;
            let mean = |rows: &[u32]| {
                rows.iter().map(|&row| series.get(row)).sum::<f64>() / rows.len() as f64
            };
            let means: Vec<f64> = moments.iter().copied().map(mean).collect();
            Some(span(&means) * in_order.len() / means.len())
        };
        let span = responses.iter().filter_map(span_in_rows).max().unwrap_or(0);
        Self {
            positions,
            span: span as u32,
            gap: span.min(in_order.len() / GAPS_IN_ALL) as u32,
        }
    }

    pub fn position(&self, row: u32) -> u32 {
        self.positions[row as usize]
    }

    /// The positions of each block, when these rows are cut at these cumulative shares.
    pub fn blocks(&self, rows: &[u32], cuts: &[f64]) -> Vec<Range<u32>> {
        let mut sorted: Vec<u32> = rows.iter().map(|&row| self.position(row)).collect();
        sorted.sort_unstable();
        let edge = |cut: f64| {
            sorted
                .get((cut * rows.len() as f64).round() as usize)
                .map_or(u32::MAX, |&edge| edge)
        };
        cuts.array_windows()
            .map(|&[from, to]| edge(from)..edge(to))
            .collect()
    }

    /// A block with its gaps.
    pub fn widened(&self, block: &Range<u32>) -> Range<u32> {
        block.start.saturating_sub(self.gap)..block.end.saturating_add(self.gap)
    }
}
