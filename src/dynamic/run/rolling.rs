//! The errors of free runs from many origins, by how many steps ahead they are.

use std::ops::Range;

use super::runner::Runner;
use super::stepper::{Buffers, Stepper};
use crate::dynamic::accuracy::{Errors, Sums};
use crate::dynamic::model::State;
use crate::dynamic::record::Record;
use crate::dynamic::training::tuned::accuracy::{LONG_RUN_EVERY, SHORT_RUN};
use crate::error::{Error, Result};

/// How many runs to make in the held-out parts, and how long at most.
#[derive(Clone, Copy)]
pub struct Runs {
    pub count: usize,
    pub steps: usize,
}

impl Runner<'_> {
    /// Each run starts from the measurements before its origin, and stays inside its part.
    pub fn rolling(&self, record: &Record, parts: &[Range<usize>], runs: Runs) -> Result<Errors> {
        let mut origins = Vec::new();
        for part in parts {
            let floor = record.run_of(part).start;
            let rows = part.start.max(floor + self.model.least_history)..part.end;
            let usable = rows.filter(|&row| record.can_start_at(row, floor));
            origins.extend(usable.map(|row| (floor..row, part.end)));
        }
        let stride = (origins.len() / runs.count).max(1);
        let mut errors = Errors {
            by_output: vec![Vec::new(); record.layout.outputs],
        };
        let mut last = None;
        for (index, (history, end)) in origins.into_iter().step_by(stride).enumerate() {
            let is_long = index.is_multiple_of(LONG_RUN_EVERY);
            let steps = if is_long {
                runs.steps
            } else {
                runs.steps.min(SHORT_RUN)
            };
            let rows = history.end..end.min(history.end + steps);
            errors
                .by_output
                .iter_mut()
                .for_each(|own| own.resize(own.len().max(rows.len()), Sums::default()));
            let run = self
                .settle_after(last.take(), record, history)
                .and_then(|settled| {
                    let state = settled.state.clone();
                    last = Some(settled);
                    self.add_errors(state, record, rows.clone(), &mut errors)
                });
            match run {
                Err(Error::BlowUp(_)) => errors.by_output.iter_mut().for_each(|own| {
                    let sums = &mut own[rows.len() - 1];
                    *sums = sums.plus(&BLOWN_UP);
                }),
                Err(Error::Data(_)) => {}
                other => other?,
            }
            self.job.check()?;
        }
        Ok(errors)
    }

    fn add_errors(
        &self,
        mut state: State,
        record: &Record,
        rows: Range<usize>,
        errors: &mut Errors,
    ) -> Result<()> {
        let scales = &self.model.scales;
        let buffers = &mut Buffers::default();
        let mut stepper = Stepper {
            model: self.model,
            equation: self.equation,
            buffers,
        };
        let mut given = vec![0.0; record.layout.width()];
        for (step, row) in rows.enumerate() {
            given.copy_from_slice(record.row(row));
            given[record.layout.gates()].fill(0.0);
            stepper.step(&mut state, &given, row)?;
            let weight = record.weight(row);
            for (k, prediction) in stepper.predictions().iter().enumerate() {
                let y = record.output(row, k);
                if y.is_nan() {
                    continue;
                }
                let error = y - prediction.linear;
                let for_user =
                    |value| weight * (scales.to_user(k, y) - scales.to_user(k, value)).powi(2);
                errors.by_output[k][step] = errors.by_output[k][step].plus(&Sums {
                    weight,
                    linear: weight * error * error,
                    cross: weight * error * prediction.departure,
                    departure: weight * prediction.departure.powi(2),
                    blended: weight * (y - prediction.blended).powi(2),
                    blended_for_user: for_user(prediction.blended),
                    linear_for_user: for_user(prediction.linear),
                });
            }
        }
        Ok(())
    }
}

/// What a run that blows up adds to the sums at its last step.
const BLOWN_UP: Sums = Sums {
    weight: 1.0,
    linear: 0.0,
    cross: 0.0,
    departure: f64::INFINITY,
    blended: f64::INFINITY,
    blended_for_user: f64::INFINITY,
    linear_for_user: 0.0,
};
