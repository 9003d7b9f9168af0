//! The state from which a free run starts.
//!
//! Where outputs are missing, the delay lines are filled from values that are interpolated up to
//! the last measurement. A jump from a simulated value to a measured one would look to a model of
//! high order like a sudden slope.

use std::ops::Range;

use super::runner::{Gates, Runner};
use crate::dynamic::model::State;
use crate::dynamic::record::{Gaps, Record};
use crate::error::{Error, Result, ensure};

/// A state, and the rows that it has been through.
pub struct Settled {
    pub state: State,
    rows: Range<usize>,
}

impl Runner<'_> {
    /// The state after these rows of one run, from as many of them as it needs.
    pub fn settle(&self, record: &Record, rows: Range<usize>) -> Result<State> {
        let model = self.model;
        let needed = model.least_history;
        // A smoother starts at the first measurement: it would mistake filled-in values for a season.
        let is_known = |&row: &usize| !model.is_smoothing() || record.has_output(row);
        let rows = rows.clone().find(is_known).unwrap_or(rows.start)..rows.end;
        ensure!(
            rows.len() >= needed,
            Data,
            "y0 has {} samples, but this model needs a history of {needed}",
            rows.len()
        );
        let first = rows.start;
        let missing = |row: usize| {
            Error::Data(format!(
                "y0 is missing in row {row}, but this model needs a history of {needed} samples, \
                 with a measurement of each output"
            ))
        };
        let last_measured = rows.clone().rev().find(|&row| record.is_measured(row));
        let filled = if model.scales.gaps == Gaps::Any {
            let has_value = |k: usize| {
                rows.clone()
                    .rev()
                    .any(|row| !record.output(row, k).is_nan())
            };
            if needed > 0 && !(0..record.layout.outputs).all(has_value) {
                return Err(missing(rows.end - 1));
            }
            let end = last_measured
                .map_or(rows.end, |row| row + 1)
                .max(first + needed);
            if model.is_anchored() {
                first..first + needed
            } else {
                end - model.lead().min(end - first)..end
            }
        } else {
            let start = last_measured
                .filter(|_| !model.is_anchored())
                .unwrap_or(first);
            if let Some(row) = (start..start + needed).find(|&row| !record.is_measured(row)) {
                return Err(missing(row));
            }
            start..start
        };
        let mut state = model.blank_state();
        self.run(&mut state, record, filled.clone(), Gates::Open, &mut ())?;
        self.run(
            &mut state,
            record,
            filled.end..rows.end,
            Gates::AsMeasured,
            &mut (),
        )?;
        Ok(state)
    }

    /// As [`Self::settle`], but a model that remembers all of its past goes on from `last` if it
    /// can.
    pub fn settle_after(
        &self,
        last: Option<Settled>,
        record: &Record,
        rows: Range<usize>,
    ) -> Result<Settled> {
        let state = match last {
            Some(mut last) if self.model.is_anchored() && last.rows.start == rows.start => {
                self.run(
                    &mut last.state,
                    record,
                    last.rows.end..rows.end,
                    Gates::AsMeasured,
                    &mut (),
                )?;
                last.state
            }
            _ => self.settle(record, rows.clone())?,
        };
        Ok(Settled { state, rows })
    }
}
