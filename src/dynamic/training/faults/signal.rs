//! One column of a record, with the jumps in it and what the inputs say of them.

use std::ops::Range;

use faer::Mat;

use crate::dynamic::statistics::{differences, mean, median, quantile, variance};
use crate::dynamic::training::linear::{apply, regress};
use crate::dynamic::training::tuned::faults::{
    EXPLAINED_SHARE, LONGEST_DEAD_TIME, MOST_COEFFICIENTS, MOST_ROWS, NEIGHBOURS,
    ORDINARY_QUANTILES, ROWS_PER_COEFFICIENT,
};
use crate::error::Result;
use crate::parallel::Job;

/// Fitted values are found for this many rows at a time.
const CHUNK: usize = 4_096;
/// The least and the greatest of the ordinary values.
pub fn ordinary_range(values: &[f64]) -> [f64; 2] {
    ORDINARY_QUANTILES.map(|share| quantile(values.iter().copied(), share))
}

/// One column's values and changes, as the tests for faults read them.
pub struct Signal {
    /// NaN where missing or not in use.
    pub values: Vec<f64>,
    /// From the sample before; NaN at the start of an experiment.
    pub changes: Vec<f64>,
    /// Each change less the median of those around it.
    pub jumps: Vec<f64>,
    /// The part of each change that the inputs explain.
    explained: Vec<f64>,
}

impl Signal {
    pub fn new(values: Vec<f64>, experiments: &[Range<usize>]) -> Self {
        let mut changes = differences(&values, 1);
        experiments
            .iter()
            .filter(|rows| !rows.is_empty())
            .for_each(|rows| changes[rows.start] = f64::NAN);
        let jump = |row: usize| {
            let around = row.saturating_sub(NEIGHBOURS)..changes.len().min(row + NEIGHBOURS + 1);
            changes[row] - median(changes[around].iter().copied())
        };
        let jumps = (0..changes.len()).map(jump).collect();
        Self {
            explained: vec![0.0; values.len()],
            values,
            changes,
            jumps,
        }
    }

    pub fn present(&self) -> usize {
        self.values.iter().filter(|value| !value.is_nan()).count()
    }

    /// The stretches of one value, one after another.
    pub fn plateaus(&self) -> Vec<Range<usize>> {
        let mut plateaus: Vec<Range<usize>> = Vec::new();
        for row in (0..self.values.len()).filter(|&row| !self.values[row].is_nan()) {
            match plateaus.last_mut() {
                Some(last) if last.end == row && self.changes[row] == 0.0 => last.end += 1,
                _ => plateaus.push(row..row + 1),
            }
        }
        plateaus
    }

    /// The share of the samples that have the commonest value.
    pub fn resting_share(&self) -> f64 {
        let mut sorted: Vec<f64> = self
            .values
            .iter()
            .copied()
            .filter(|value| !value.is_nan())
            .collect();
        sorted.sort_unstable_by(f64::total_cmp);
        sorted
            .chunk_by(|a, b| a == b)
            .map(<[f64]>::len)
            .max()
            .unwrap_or(0) as f64
            / sorted.len() as f64
    }

    pub fn explain_by(&mut self, job: &Job, inputs: &[Vec<f64>]) -> Result<()> {
        self.explained = self.regression(job, inputs, LONGEST_DEAD_TIME)?;
        Ok(())
    }

    /// Whether the inputs account for at least half of the change into this row.
    pub fn is_explained(&self, row: usize) -> bool {
        self.explained[row] / self.changes[row] >= EXPLAINED_SHARE
    }

    /// The fitted values of the changes on the inputs' changes, up to this lag.
    pub fn regression(
        &self,
        job: &Job,
        inputs: &[Vec<f64>],
        longest_lag: usize,
    ) -> Result<Vec<f64>> {
        let known: Vec<usize> = (0..self.values.len())
            .filter(|&row| !self.changes[row].is_nan())
            .collect();
        let affordable =
            MOST_COEFFICIENTS.min(known.len() / ROWS_PER_COEFFICIENT) / inputs.len().max(1);
        let lags = affordable.min(longest_lag + 1);
        let sd = variance(&self.changes).sqrt();
        if inputs.is_empty() || lags == 0 || !sd.is_normal() {
            return Ok(vec![0.0; self.values.len()]);
        }
        let standardised = |values: &Vec<f64>| -> Vec<f64> {
            let changes = differences(values, 1);
            let sd = mean(changes.iter().map(|change| change * change)).sqrt();
            changes
                .iter()
                .map(|change| change / sd)
                .map(|z| if z.is_finite() { z } else { 0.0 })
                .collect()
        };
        let moves: Vec<Vec<f64>> = inputs.iter().map(standardised).collect();
        let design = |rows: &[usize]| {
            Mat::from_fn(rows.len(), lags * moves.len(), |at, column| {
                rows[at]
                    .checked_sub(column % lags)
                    .map_or(0.0, |row| moves[column / lags][row])
            })
        };
        let rows: Vec<usize> = known
            .iter()
            .copied()
            .step_by(known.len().div_ceil(MOST_ROWS))
            .collect();
        let y = Mat::from_fn(rows.len(), 1, |at, _| self.changes[rows[at]] / sd);
        let map = regress(job, &design(&rows), &y)?;
        let mut fitted = vec![0.0; self.values.len()];
        for rows in known.chunks(CHUNK) {
            for (&row, value) in rows.iter().zip(apply(&design(rows), &map).col(0).iter()) {
                fitted[row] = sd * value;
            }
            job.check()?;
        }
        Ok(fitted)
    }
}
