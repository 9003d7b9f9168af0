//! Predictions for a whole series: one step ahead, by free runs, or row by row for a static model.

use std::ops::Range;

use super::runner::{Gates, Runner};
use super::start::Settled;
use super::trace::Trace;
use crate::dynamic::derivatives::unrolled::Unrolled;
use crate::dynamic::derivatives::windows::{Stage, Windows};
use crate::dynamic::envelope::Excess;
use crate::dynamic::model::DynamicMember;
use crate::dynamic::record::{Gaps, Record};
use crate::dynamic::scales::Series;
use crate::error::{Result, ensure};
use crate::limits;
use crate::simd::TILE;

/// One-step prediction takes at most this many rows in a window.
const LONGEST_WINDOW: usize = 100;

impl Runner<'_> {
    /// A free run after the outputs that `series` has, which begin the result.
    pub fn simulate(&self, series: &Series) -> Result<Trace> {
        let (record, notes) = self.unbroken(series)?;
        let given = series.y.nrows();
        let mut trace = Trace {
            notes,
            ..Trace::new(&record)?
        };
        let mut state = self.settle(&record, 0..given)?;
        self.run(
            &mut state,
            &record,
            given..record.rows(),
            Gates::Closed,
            &mut trace,
        )?;
        if record.is_interpolated {
            let known = (0..given).flat_map(|row| &record.row(row)[record.layout.measured()]);
            trace
                .values
                .iter_mut()
                .zip(known)
                .for_each(|(value, known)| *value = *known);
        }
        Ok(trace)
    }

    /// Each row predicted one step ahead or, with closed gates, by a free run from the start of its
    /// unbroken run.
    pub fn follow(&self, series: &Series, gates: Gates) -> Result<Trace> {
        let (mut record, notes) = self.model.scales.record(self.job, series)?;
        record.allow_for_missing_outputs(self.model.scales.gaps);
        let mut trace = Trace {
            notes,
            ..Trace::new(&record)?
        };
        self.fill(&record, &record.runs, gates, &mut trace)?;
        Ok(trace)
    }

    /// How far outside the training region each row's inputs, and any measured outputs, are.
    pub fn extrapolation(&self, series: &Series) -> Result<Trace> {
        let (record, notes) = self.model.scales.record(self.job, series)?;
        let envelope = &self.model.envelope;
        let mut trace = Trace {
            notes,
            ..Trace::new(&record)?
        };
        for row in 0..record.rows() {
            let outputs =
                (0..record.layout.outputs).map(|k| envelope.of_output(k, record.output(row, k)));
            trace.note(
                row,
                outputs.fold(envelope.of_inputs(record.row(row)), Excess::worse),
            );
        }
        Ok(trace)
    }

    /// As [`Self::follow`] on these parts of the runs, each of which may look back in its own.
    pub fn fill(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        gates: Gates,
        trace: &mut Trace,
    ) -> Result<()> {
        let model = self.model;
        if model.scales.gaps == Gaps::None {
            return self.fill_static(record, parts, trace);
        }

        let is_free = gates == Gates::Closed;
        let is_complete = || {
            record
                .runs
                .iter()
                .flat_map(Range::clone)
                .all(|row| record.is_measured(row))
        };
        if !is_free
            && record.rows() >= TILE
            && !model.members.iter().any(|member| member.system.has_state())
            && is_complete()
        {
            return self.fill_by_windows(record, parts, trace);
        }
        for part in parts {
            if is_free {
                self.fill_free(&mut None, record, part.clone(), trace)?;
            } else if let Some(start) = record.first_start(part, model.history()) {
                self.fill_one_step(record, record.run_of(part).start, start..part.end, trace)?;
            }
        }
        Ok(())
    }

    /// A free run, from the first of these rows that can start one. `last` is the start of the run
    /// before, and becomes this one's.
    pub fn fill_free(
        &self,
        last: &mut Option<Settled>,
        record: &Record,
        rows: Range<usize>,
        trace: &mut Trace,
    ) -> Result<()> {
        if self.model.scales.gaps == Gaps::None {
            return self.fill_static(record, std::slice::from_ref(&rows), trace);
        }
        let Some(start) = record.first_start(&rows, self.model.lead()) else {
            return Ok(());
        };
        let settled = self.settle_after(last.take(), record, record.run_of(&rows).start..start)?;
        let settled = last.insert(settled);
        self.run(
            &mut settled.state.clone(),
            record,
            start..rows.end,
            Gates::Closed,
            trace,
        )
    }

    /// Runs free where outputs are missing, and starts afresh from the measurement after them.
    fn fill_one_step(
        &self,
        record: &Record,
        floor: usize,
        rows: Range<usize>,
        trace: &mut Trace,
    ) -> Result<()> {
        let model = self.model;
        let mut state = model.blank_state();
        let lead_in = if record.is_interpolated {
            Gates::Open
        } else {
            Gates::AsMeasured
        };
        self.run(&mut state, record, floor..rows.start, lead_in, &mut ())?;
        let restarts = record.is_interpolated && !model.is_anchored();
        let follows_gap = |&row: &usize| {
            restarts
                && row >= floor + model.least_history.max(2)
                && record.is_measured(row - 1)
                && !record.is_measured(row - 2)
        };
        let mut start = rows.start;
        for restart in rows.clone().filter(follows_gap) {
            self.run(&mut state, record, start..restart, Gates::AsMeasured, trace)?;
            state = self.settle(record, floor..restart)?;
            start = restart;
        }
        self.run(
            &mut state,
            record,
            start..rows.end,
            Gates::AsMeasured,
            trace,
        )
    }

    /// One step ahead, where each prediction needs only measured lags, so that rows go side by side.
    fn fill_by_windows(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        trace: &mut Trace,
    ) -> Result<()> {
        let Self {
            job,
            model,
            equation,
        } = *self;
        let known = |part: &Range<usize>| {
            part.start.max(record.run_of(part).start + model.history())..part.end
        };
        let parts: Vec<_> = parts
            .iter()
            .map(known)
            .filter(|part| !part.is_empty())
            .collect();
        let stage = Stage {
            forced_rows: (record.rows() / TILE).clamp(2, LONGEST_WINDOW),
            ..Stage::whole(1)
        };
        let traces = job.map(model.members.len(), |member| {
            let DynamicMember {
                system, weights, ..
            } = &model.members[member];
            let windows = &Windows::new(system, record, &parts, true, stage);
            let mut own = limits::zeros(trace.values.len(), 1)?;
            Unrolled {
                job,
                system,
                record,
                windows,
                equation,
            }
            .trace(weights, &mut own)
            .map(|()| own)
        })?;
        let width = record.layout.outputs;
        let mut values = vec![0.0; traces.len()];
        for row in parts.into_iter().flatten() {
            let excess = model.envelope.of_inputs(record.row(row));
            for (at, k) in (row * width..).zip(0..width) {
                values
                    .iter_mut()
                    .zip(&traces)
                    .for_each(|(value, own)| *value = own[at]);
                trace.values[at] = model.blended(k, &mut values, excess.trust()).blended;
                model.check_bounded(k, trace.values[at], row)?;
                trace.note(row, excess);
            }
        }
        Ok(())
    }

    /// A static model has one member, and takes a tile of rows to each call of its equation.
    fn fill_static(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        trace: &mut Trace,
    ) -> Result<()> {
        let Self {
            job,
            model,
            equation,
        } = *self;
        let DynamicMember {
            system, weights, ..
        } = model.main_member();
        let windows = &Windows::new(system, record, parts, true, Stage::whole(1));
        let width = model.scales.outputs.len();
        Unrolled {
            job,
            system,
            record,
            windows,
            equation,
        }
        .trace(weights, &mut trace.values)?;
        for row in parts.iter().flat_map(Range::clone) {
            for output in &trace.values[row * width..][..width] {
                ensure!(
                    output.is_finite(),
                    Data,
                    "the equation gives {output} in row {row}. Look there for a missing cell, or a \
                     value outside the equation's domain"
                );
            }
        }
        Ok(())
    }
}
