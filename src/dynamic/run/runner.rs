//! Taking a fitted model through the rows of a record.

use std::ops::Range;

use super::stepper::{Buffers, Stepper};
use super::trace::Sink;
use crate::dynamic::diagram::equation::Equation;
use crate::dynamic::model::{DynamicModel, State};
use crate::dynamic::record::{Gaps, Record};
use crate::dynamic::scales::Series;
use crate::encoding::Note;
use crate::error::{Result, ensure};
use crate::parallel::Job;

/// Multiply-adds between checks for an interruption.
const CHECK_WORK: usize = 1_000_000;

/// A model, with all that a call needs besides.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub job: &'a Job<'a>,
    pub model: &'a DynamicModel,
    pub equation: Option<&'a dyn Equation>,
}

/// Which outputs correct the state.
#[derive(Clone, Copy, PartialEq)]
pub enum Gates {
    AsMeasured,
    /// Interpolated ones too.
    Open,
    /// None: a free run.
    Closed,
}

impl Runner<'_> {
    /// Takes `state` through these rows.
    pub fn run(
        &self,
        state: &mut State,
        record: &Record,
        rows: Range<usize>,
        gates: Gates,
        sink: &mut impl Sink,
    ) -> Result<()> {
        let buffers = &mut Buffers::default();
        let mut stepper = Stepper {
            model: self.model,
            equation: self.equation,
            buffers,
        };
        let mut row = vec![0.0; record.layout.width()];
        let lead = self.model.lead();
        let check_every = CHECK_WORK.div_ceil(self.model.work()).next_power_of_two();
        for number in rows {
            row.copy_from_slice(record.row(number));
            if gates != Gates::AsMeasured {
                row[record.layout.gates()].fill(f64::from(gates == Gates::Open));
            }
            let mut excess = stepper.step(state, &row, number)?;
            // A state that is still being set may give any output.
            if state.main_ring().time <= lead && gates != Gates::Closed {
                excess = self.model.envelope.of_inputs(&row);
            }
            sink.take(number, stepper.predictions(), excess);
            if number & (check_every - 1) == 0 {
                self.job.check()?;
            }
        }
        Ok(())
    }

    /// The record of one experiment whose inputs must all be there.
    pub fn unbroken(&self, series: &Series) -> Result<(Record, Vec<Note>)> {
        let (mut record, notes) = self.model.scales.record(self.job, series)?;
        let reached = record
            .runs
            .first()
            .filter(|run| run.start == 0)
            .map_or(0, |run| run.end);
        ensure!(
            reached == record.rows(),
            Data,
            "u has a missing cell in row {reached}, and a free run needs every input. Fill it, or \
             simulate the parts on either side"
        );
        if self.model.scales.gaps == Gaps::Any {
            record.interpolate();
        }
        Ok((record, notes))
    }
}
