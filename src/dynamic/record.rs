//! Standardised rows, in unbroken runs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::diagram::layout::Layout;
use super::training::tuned::faults::{LONGEST_INTERVAL, MEASURED_IN_A_ROW, SLIP, SLIP_NEIGHBOUR};
use crate::error::Result;
use crate::limits;

/// Which missing cells break a series.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gaps {
    /// A missing input does. A missing output is interpolated, where it is needed to set a state.
    Any,
    /// An equation can be integrated past a sample whose outputs are missing.
    Inputs,
    /// A static model has no series to break.
    None,
}

/// A series as a system reads it: standardised rows, in runs that have no gap.
#[derive(Clone)]
pub struct Record {
    pub layout: Layout,
    /// Row-major. An output that was not measured has a gate of zero.
    pub values: Vec<f64>,
    pub runs: Vec<Range<usize>>,
    /// For each row, with a mean of one; empty if all are equal.
    pub weights: Vec<f64>,
    /// Whether the outputs that were not measured have been filled in. Otherwise they are zero.
    pub is_interpolated: bool,
    /// If outputs are seldom measured at several samples in a row, the samples to a measurement.
    pub sparse_spacing: Option<usize>,
    /// Whether no sample has all of the outputs.
    is_staggered: bool,
    /// For each run, the row by which every output has been measured.
    all_known: Vec<usize>,
}

impl Record {
    pub fn new(layout: Layout, values: Vec<f64>, runs: Vec<Range<usize>>) -> Self {
        Self {
            layout,
            values,
            runs,
            weights: Vec::new(),
            is_interpolated: false,
            sparse_spacing: None,
            is_staggered: false,
            all_known: Vec::new(),
        }
    }

    /// NaN if it was not measured.
    #[inline]
    pub fn output(&self, row: usize, output: usize) -> f64 {
        let row = self.row(row);
        let is_measured = row[self.layout.gates().start + output] > 0.0;
        if is_measured {
            row[self.layout.measured().start + output]
        } else {
            f64::NAN
        }
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.layout.width()..][..self.layout.width()]
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.layout.width()
    }

    /// The run that holds this part.
    pub fn run_of(&self, part: &Range<usize>) -> &Range<usize> {
        &self.runs[self.runs.partition_point(|run| run.end <= part.start)]
    }

    pub fn is_measured(&self, row: usize) -> bool {
        !self.row(row)[self.layout.gates()].contains(&0.0)
    }

    pub fn has_output(&self, row: usize) -> bool {
        self.row(row)[self.layout.gates()].contains(&1.0)
    }

    pub fn follows_measurements(&self, row: usize) -> bool {
        (row.saturating_sub(MEASURED_IN_A_ROW)..row).all(|row| self.is_measured(row))
    }

    /// Whether the measurements just before this row, back to `floor`, can start a free run.
    pub fn can_start_at(&self, row: usize, floor: usize) -> bool {
        let recent = |count: usize| floor.max(row.saturating_sub(count))..row;
        if self.is_staggered {
            let all_known = self.all_known[self.runs.partition_point(|run| run.end <= floor)];
            return row > all_known && self.has_output(row - 1);
        }
        let is_dense = self.is_interpolated && self.sparse_spacing.is_none();
        recent(if is_dense { MEASURED_IN_A_ROW } else { 1 }).all(|row| self.is_measured(row))
    }

    /// The first row of a part that can be predicted, with this many rows of its run before it.
    pub fn first_start(&self, part: &Range<usize>, lead: usize) -> Option<usize> {
        let floor = self.run_of(part).start;
        (part.start.max(floor + lead)..part.end)
            .find(|&row| !self.is_interpolated || self.can_start_at(row, floor))
    }

    /// How many rows of these parts have any output.
    pub fn measured_rows(&self, parts: &[Range<usize>]) -> usize {
        parts
            .iter()
            .flat_map(Range::clone)
            .filter(|&row| self.has_output(row))
            .count()
    }

    pub fn leave_out(&mut self, is_gap: impl Fn(&Self, usize) -> bool) {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for whole in &self.runs {
            let mut start = whole.start;
            for end in whole
                .clone()
                .filter(|&row| is_gap(self, row))
                .chain([whole.end])
            {
                runs.extend((start < end).then_some(start..end));
                start = end + 1;
            }
        }
        self.runs = runs;
    }

    /// Finds how densely the outputs are measured, from these parts.
    pub fn measure_density(&mut self, parts: &[Range<usize>]) {
        let rows = || parts.iter().flat_map(Range::clone);
        let total = rows().count();
        let measured = self.measured_rows(parts);
        let whole = rows().filter(|&row| self.is_measured(row)).count();
        let dense = rows()
            .filter(|&row| self.is_measured(row) && self.follows_measurements(row))
            .count();
        let is_sparse = 2 * dense < measured && whole < total;
        self.sparse_spacing = is_sparse.then(|| total / if whole > 0 { whole } else { measured });
        self.is_staggered = whole == 0;
    }

    /// Fills in the outputs that were not measured. Between rows that have all outputs it draws
    /// straight lines, which end where a run can start. Elsewhere it holds the last value, so no
    /// state is ever set from a later measurement.
    pub fn interpolate(&mut self) {
        let layout = self.layout;
        self.measure_density(&self.runs.clone());
        self.is_interpolated = true;
        let all_known = |run: &Range<usize>| {
            let first = |k: usize| {
                run.clone()
                    .find(|&row| !self.output(row, k).is_nan())
                    .unwrap_or(run.end)
            };
            (0..layout.outputs).map(first).max().unwrap_or(run.start)
        };
        self.all_known = self.runs.iter().map(all_known).collect();

        for (run, k) in self
            .runs
            .iter()
            .flat_map(|run| (0..layout.outputs).map(move |k| (run, k)))
        {
            let known: Vec<usize> = run
                .clone()
                .filter(|&row| !self.output(row, k).is_nan())
                .collect();
            let Some(&first) = known.first() else {
                continue;
            };
            let place = |row: usize| row * layout.width() + layout.measured().start + k;
            for row in run.start..first {
                self.values[place(row)] = self.values[place(first)];
            }
            for (&from, to) in known
                .iter()
                .zip(known[1..].iter().copied().chain([run.end]))
            {
                let value = self.values[place(from)];
                let is_line = to < run.end && self.is_measured(to);
                let slope = if is_line {
                    (self.values[place(to)] - value) / (to - from) as f64
                } else {
                    0.0
                };
                for row in from + 1..to {
                    self.values[place(row)] = value + slope * (row - from) as f64;
                }
            }
        }
    }

    /// Leaves only runs from which a state can be set.
    pub fn allow_for_missing_outputs(&mut self, gaps: Gaps) {
        match gaps {
            Gaps::Any => {
                let has_each = |run: &&Range<usize>| {
                    (0..self.layout.outputs)
                        .all(|k| (run.start..run.end).any(|row| !self.output(row, k).is_nan()))
                };
                // With no inputs, nothing is known before the first measurement.
                let is_known = |&row: &usize| self.layout.inputs > 0 || self.has_output(row);
                let trimmed = |run: &Range<usize>| Some(run.clone().find(is_known)?..run.end);
                self.runs = self
                    .runs
                    .iter()
                    .filter(has_each)
                    .filter_map(trimmed)
                    .collect();
                self.interpolate();
            }
            Gaps::Inputs => {
                let trimmed = |run: &Range<usize>| {
                    Some(run.clone().find(|&row| self.is_measured(row))?..run.end)
                };
                self.runs = self.runs.iter().filter_map(trimmed).collect();
            }
            Gaps::None => {}
        }
    }

    /// Cuts the runs at long intervals and at slips, and gives the rows of the slips.
    pub fn cut_for_training(&mut self) -> Vec<usize> {
        let size = |row: usize| {
            let row = self.row(row);
            let layout = self.layout;
            let values = row[..layout.inputs].iter().chain(&row[layout.measured()]);
            values.fold(0.0, |largest: f64, value| largest.max(value.abs()))
        };
        let is_slip = |&row: &usize| {
            let neighbours = [row.wrapping_sub(1), row + 1]
                .into_iter()
                .filter(|&row| row < self.rows());
            size(row) > SLIP
                && neighbours
                    .into_iter()
                    .all(|other| size(other) < SLIP_NEIGHBOUR * size(row))
        };
        let slips: Vec<usize> = (0..self.rows()).filter(is_slip).collect();
        self.leave_out(|_, row| slips.binary_search(&row).is_ok());
        let mut runs = Vec::new();
        for run in &self.runs {
            let is_far = |&row: &usize| self.row(row)[self.layout.interval()] > LONGEST_INTERVAL;
            let edges: Vec<usize> = [run.start]
                .into_iter()
                .chain(run.clone().skip(1).filter(is_far))
                .chain([run.end])
                .collect();
            runs.extend(edges.windows(2).map(|pair| pair[0]..pair[1]));
        }
        self.runs = runs;
        slips
    }

    /// With unmeasured rows put in, so that no interval is longer than a step of integration.
    /// Also gives where each row has gone.
    pub fn refined(&self, substeps: impl Fn(f64) -> usize) -> Result<(Self, Vec<usize>)> {
        let layout = self.layout;
        let mut steps = vec![1; self.rows()];
        for row in self.runs.iter().flat_map(|run| run.clone().skip(1)) {
            steps[row] = substeps(self.row(row)[layout.interval()]);
        }
        let total = steps
            .iter()
            .fold(0usize, |sum, &count| sum.saturating_add(count));
        limits::check(total, limits::SAMPLES, "samples and steps of integration")?;
        let mut values = Vec::with_capacity(total * layout.width());
        let mut places = Vec::new();
        for (row, &count) in steps.iter().enumerate() {
            for step in 1..=count {
                let start = values.len();
                values.extend(self.row(if step < count { row - 1 } else { row }));
                values[start + layout.interval()] = self.row(row)[layout.interval()] / count as f64;
                if step < count {
                    values[start..][layout.gates()].fill(0.0);
                }
            }
            places.push(values.len() / layout.width() - 1);
        }
        let runs = self
            .runs
            .iter()
            .map(|run| places[run.start]..places[run.end - 1] + 1)
            .collect();
        let weights = self
            .weights
            .iter()
            .zip(&steps)
            .flat_map(|(&weight, &count)| vec![weight; count]);
        let mut refined = Self {
            weights: weights.collect(),
            ..Self::new(layout, values, runs)
        };
        if self.is_interpolated {
            refined.interpolate();
            refined.sparse_spacing = self
                .sparse_spacing
                .map(|spacing| spacing * total / self.rows());
            refined.is_staggered = self.is_staggered;
        }
        Ok((refined, places))
    }
}
