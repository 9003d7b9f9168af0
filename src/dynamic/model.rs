//! A fitted dynamic model: members that each run their own system, and whose outputs are averaged.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::equation::Equation;
use super::objective::Unrolled;
use super::record::{Gaps, Record, Scales, Series};
use super::stepper::{State, Stepper, check_bounded, middle_mean};
use super::system::{Block, System};
use super::windows::{Stage, Windows};
use crate::encoding::Note;
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::network::RowNetwork;
use crate::parallel::Job;
use crate::simd::{Isa, TILE};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DynamicMember {
    pub system: System,
    pub weights: Vec<f64>,
    /// Consecutive one-step residuals, row-major, at the size that held-out rows showed.
    pub residuals: Vec<f64>,
}

#[derive(Clone, Debug)]
pub struct DynamicModel {
    pub scales: Scales,
    /// The middle half of their outputs is averaged, so that a few that stray do no harm.
    pub members: Vec<DynamicMember>,
    /// The fewest measured samples that a free run can start from.
    pub least_history: usize,
    /// After the training data, unless that ends in a gap.
    pub end: Option<State>,
    pub(crate) prepared: OnceLock<Vec<Vec<RowNetwork<f64>>>>,
}

/// A model, with all that a call needs besides.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    pub job: &'a Job<'a>,
    pub model: &'a DynamicModel,
    pub equation: Option<&'a dyn Equation>,
}

impl DynamicModel {
    #[inline]
    pub(super) fn row_networks(&self) -> &[Vec<RowNetwork<f64>>] {
        self.prepared.get_or_init(|| {
            let networks = |member: &DynamicMember| {
                let each = member.system.networks.iter().enumerate();
                each.map(|(index, network)| {
                    RowNetwork::new(network, &member.weights[member.system.weights_of(index)])
                })
                .collect()
            };
            self.members.iter().map(networks).collect()
        })
    }

    /// Multiply-adds for one sample.
    pub fn work(&self) -> usize {
        8 * self.members.iter().map(|member| member.system.work()).sum::<usize>()
    }

    /// Samples before the first that every member predicts.
    pub fn history(&self) -> usize {
        self.members.iter().map(|member| member.system.history).max().unwrap_or(0)
    }

    /// Measured samples that every member can use before a free run.
    pub fn lead(&self) -> usize {
        self.members.iter().map(|member| member.system.lead()).max().unwrap_or(0)
    }
}

impl Runner<'_> {
    /// Takes `state` through these rows, with the gates closed from row `free` on. Predictions
    /// go to the matching rows of `outputs`, if it has any.
    pub fn run(
        &self,
        state: &mut State,
        record: &Record,
        rows: Range<usize>,
        free: usize,
        outputs: &mut [f64],
    ) -> Result<()> {
        let (layout, scratch) = (record.layout, &mut Vec::new());
        let mut stepper = Stepper { model: self.model, equation: self.equation, scratch };
        let (mut row, mut spare) = (vec![0.0; layout.width()], vec![0.0; layout.outputs]);
        let check_every = 1_000_000usize.div_ceil(self.model.work()).next_power_of_two();
        for number in rows {
            row.copy_from_slice(record.row(number));
            if number >= free {
                row[layout.gates()].fill(0.0);
            }
            let place = number * layout.outputs..(number + 1) * layout.outputs;
            stepper.step(state, &row, number, outputs.get_mut(place).unwrap_or(&mut spare))?;
            if number & (check_every - 1) == 0 {
                self.job.check()?;
            }
        }
        Ok(())
    }

    /// The state after these rows of one run, from as many of them as it needs.
    pub fn settle(&self, record: &Record, rows: Range<usize>) -> Result<State> {
        let model = self.model;
        let (needed, given) = (model.least_history, rows.len());
        ensure!(
            given >= needed,
            Data,
            "y0 has {given} samples, but this model needs a history of {needed}"
        );
        let unmeasured = |rows: Range<usize>| rows.rev().find(|&row| !record.is_measured(row));
        let start = match model.scales.gaps {
            _ if model.members[0].system.is_anchored => rows.start,
            Gaps::Inputs => {
                rows.clone().rev().find(|&row| record.is_measured(row)).unwrap_or(rows.start)
            }
            _ => {
                let start = rows.end - model.lead().min(given);
                unmeasured(start..rows.end - needed).map_or(start, |row| row + 1)
            }
        };
        let whole = start..if model.scales.gaps == Gaps::Any { rows.end } else { start + needed };
        if let Some(row) = unmeasured(whole) {
            return Err(Error::Data(format!(
                "y0 is missing in row {row}, but this model needs a history of {needed} measured samples"
            )));
        }
        let mut state = model.blank_state();
        self.run(&mut state, record, start..rows.end, usize::MAX, &mut []).map(|()| state)
    }

    /// The record of one experiment whose inputs must all be there.
    pub fn unbroken(&self, series: &Series) -> Result<(Record, Vec<Note>)> {
        let (record, notes) = self.model.scales.record(self.job, series)?;
        let reached = record.runs.first().filter(|run| run.start == 0).map_or(0, |run| run.end);
        ensure!(
            reached == record.rows(),
            Data,
            "u has a missing cell in row {reached}, and a free run needs every input. Fill it, or \
             simulate the parts on either side"
        );
        Ok((record, notes))
    }

    /// Rows × outputs: those that `series` has, and then a free run.
    pub fn simulate(&self, series: &Series) -> Result<(Vec<f64>, Vec<Note>)> {
        let ((record, notes), given) = (self.unbroken(series)?, series.y.nrows());
        let (mut outputs, rows) =
            (limits::zeros(record.rows(), record.layout.outputs)?, record.rows());
        outputs.iter_mut().zip(series.y).for_each(|(output, &y)| *output = y);
        self.run(&mut self.settle(&record, 0..given)?, &record, given..rows, 0, &mut outputs)?;
        Ok((outputs, notes))
    }

    /// Rows × outputs, each predicted one step ahead or, if `free`, by a free run from the start
    /// of its unbroken run. Those that cannot be predicted are NaN.
    pub fn follow(&self, series: &Series, free: bool) -> Result<(Vec<f64>, Vec<Note>)> {
        let (mut record, notes) = self.model.scales.record(self.job, series)?;
        record.cut_at_missing_outputs(self.model.scales.gaps);
        let mut outputs = limits::zeros(record.rows(), record.layout.outputs)?;
        outputs.fill(f64::NAN);
        self.fill(&record, &record.runs, free, &mut outputs)?;
        Ok((outputs, notes))
    }

    /// As [`Self::follow`] on these parts of the runs, each of which may look back in its own.
    pub fn fill(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        free: bool,
        outputs: &mut [f64],
    ) -> Result<()> {
        let model = self.model;
        if model.scales.gaps == Gaps::None {
            return self.fill_static(record, parts, outputs);
        }
        let has_state = |member: &DynamicMember| {
            let system = &member.system;
            system.networks.len() > 1 || system.warmup > 0 || system.has_equation()
        };
        if !free && record.rows() >= TILE && !model.members.iter().any(has_state) {
            return self.fill_by_windows(record, parts, outputs);
        }
        for part in parts {
            let floor = record.run_of(part).start;
            let start = part.start.max(floor + if free { model.lead() } else { model.history() });
            if start >= part.end {
                continue;
            }
            let mut state = model.blank_state();
            if free {
                state = self.settle(record, floor..start)?;
            } else {
                self.run(&mut state, record, floor..start, usize::MAX, &mut [])?;
            }
            self.run(
                &mut state,
                record,
                start..part.end,
                if free { 0 } else { usize::MAX },
                outputs,
            )?;
        }
        Ok(())
    }

    /// One step ahead, where each prediction needs only measured lags, so that rows go side by side.
    fn fill_by_windows(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        outputs: &mut [f64],
    ) -> Result<()> {
        let Self { job, model, equation } = *self;
        let known = |part: &Range<usize>| {
            part.start.max(record.run_of(part).start + model.history())..part.end
        };
        let parts: Vec<_> = parts.iter().map(known).filter(|part| !part.is_empty()).collect();
        let stage = Stage { forced_rows: (record.rows() / TILE).clamp(2, 100), ..Stage::whole(1) };
        let traces = job.map(model.members.len(), |member| {
            let DynamicMember { system, weights, .. } = &model.members[member];
            let (windows, mut trace) = (
                &Windows::new(system, record, &parts, true, stage),
                limits::zeros(outputs.len(), 1)?,
            );
            Unrolled { job, system, record, windows, equation }
                .trace(weights, &mut trace)
                .map(|()| trace)
        })?;
        let (units, mut values) = (&model.scales.outputs, vec![0.0; traces.len()]);
        for row in parts.into_iter().flatten() {
            for (at, unit) in (row * units.len()..).zip(units) {
                values.iter_mut().zip(&traces).for_each(|(value, trace)| *value = trace[at]);
                let mean = middle_mean(&mut values);
                outputs[at] = unit.to_user(mean);
                check_bounded(mean, outputs[at], row)?;
            }
        }
        Ok(())
    }

    /// A static model has one member, and takes a tile of rows to each call of its equation.
    fn fill_static(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        outputs: &mut [f64],
    ) -> Result<()> {
        let Self { job, model: DynamicModel { members, scales, .. }, equation } = *self;
        let system = &members[0].system;
        let (windows, width) =
            (&Windows::new(system, record, parts, true, Stage::whole(1)), scales.outputs.len());
        Unrolled { job, system, record, windows, equation }.trace(&members[0].weights, outputs)?;
        for row in parts.iter().flat_map(Range::clone) {
            for (output, unit) in outputs[row * width..].iter_mut().zip(&scales.outputs) {
                *output = unit.to_user(*output);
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

    /// Rows × unknowns of a hybrid model, in the user's units. `series.y` has all the states.
    pub fn unknowns(&self, series: &Series) -> Result<(Vec<f64>, Vec<Note>)> {
        let (system, (record, notes)) =
            (&self.model.members[0].system, self.model.scales.record(self.job, series)?);
        let mut blocks = system
            .step
            .iter()
            .skip_while(|block| !matches!(block, Block::Network { network: 0, .. }));
        let (Some(Block::Network { from, to, .. }), Some(Block::Equation { call, .. })) =
            (blocks.next(), blocks.next())
        else {
            return Err(Error::Setting("the model has no equation".into()));
        };
        let (arguments, scratch, mut values) =
            (call.varying(&system.layout), &mut Vec::new(), Vec::new());
        let position =
            |variable: usize| arguments.iter().position(|each| each.0.variable == variable);
        let units = &arguments[position(*to).unwrap_or(0)..];
        for (row, states) in series.y.outer_iter().enumerate() {
            let inputs = from.iter().map(|tap| match position(tap.variable) {
                Some(state) => arguments[state].1.standardise(states[state]),
                None => record.row(row)[tap.variable],
            });
            let outputs = self.model.row_networks()[0][0].run(Isa::current(), inputs, scratch);
            values.extend(outputs.iter().zip(units).map(|(&z, (_, unit))| unit.to_user(z)));
            if row % 4096 == 0 {
                self.job.check()?;
            }
        }
        Ok((values, notes))
    }
}
