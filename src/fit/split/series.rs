//! Columns on a common, outlier-proof scale, for the tests of dependence between rows.

use crate::encoding::{Cells, sample_list};

/// A column's centre and spread are judged on this many rows.
const SAMPLE: usize = 256;
/// The 10%-to-90% range of a normal variable, in sd.
const NORMAL_RANGE: f64 = 2.56;
/// Values are bent softly towards ± this many spreads.
const LIMIT: f64 = 5.0;

/// A column as numbers of about unit size. A level is its code, and a missing cell is zero.
pub struct Series<'a> {
    pub cells: &'a Cells<'a>,
    centre: f64,
    factor: f64,
    /// Distinct values in the sample.
    pub distinct: usize,
}

impl<'a> Series<'a> {
    /// `None` if it seems not to vary.
    pub fn new(cells: &'a Cells<'a>, rows: &[u32]) -> Option<Self> {
        let mut values: Vec<f64> = sample_list(rows, SAMPLE)
            .iter()
            .map(|&row| cells.get(row as usize))
            .collect();
        values.retain(|value| value.is_finite());
        values.sort_unstable_by(f64::total_cmp);
        let whole = values.last()? - values[0];
        let tenth = values.len() / 10;
        let bulk = values[values.len() - 1 - tenth] - values[tenth];
        let factor = NORMAL_RANGE / if bulk > 0.0 { bulk } else { whole };
        let distinct = values.chunk_by(|a, b| a == b).count();
        factor.is_finite().then(|| Self {
            cells,
            centre: values[values.len() / 2],
            factor,
            distinct,
        })
    }

    pub fn raw(&self, row: u32) -> f64 {
        self.cells.get(row as usize)
    }

    pub fn get(&self, row: u32) -> f64 {
        let z = (self.raw(row) - self.centre) * self.factor;
        if z.is_finite() {
            z / (1.0 + z.abs() / LIMIT)
        } else {
            0.0
        }
    }

    pub fn is_levels(&self) -> bool {
        matches!(self.cells, Cells::Levels { .. })
    }

    /// Those of at most `most` evenly spaced columns that vary.
    pub fn of_columns(columns: &'a [Cells<'a>], rows: &[u32], most: usize) -> Vec<Self> {
        let spaced = columns.iter().step_by(columns.len().div_ceil(most).max(1));
        spaced.filter_map(|cells| Self::new(cells, rows)).collect()
    }
}
