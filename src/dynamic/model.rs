//! A fitted dynamic model: members that each run their own system, and runs of it over a series.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::blend::{Blend, Prediction};
use super::envelope::{Envelope, Excess};
use super::equation::Equation;
use super::objective::Unrolled;
use super::record::Record;
use super::rolling::Accuracy;
use super::scales::{Gaps, Scales, Series};
use super::start::Settled;
use super::stepper::{Buffers, State, Stepper};
use super::system::{Block, System};
use super::windows::{Stage, Windows};
use crate::encoding::Note;
use crate::error::{Error, Result, ensure};
use crate::kernel::RowNetwork;
use crate::limits;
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
    /// The networks, and then the linear members that they are blended with.
    pub members: Vec<DynamicMember>,
    pub blend: Blend,
    pub envelope: Envelope,
    pub accuracy: Accuracy,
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

/// Which outputs correct the state.
#[derive(Clone, Copy, PartialEq)]
pub enum Gates {
    AsMeasured,
    /// Interpolated ones too.
    Open,
    /// None: a free run.
    Closed,
}

/// What takes a run's predictions. `()` drops them.
pub trait Sink {
    fn take(&mut self, row: usize, predictions: &[Prediction], excess: Excess);
}

impl Sink for () {
    fn take(&mut self, _: usize, _: &[Prediction], _: Excess) {}
}

/// A run over the rows of a series.
pub struct Trace {
    /// Rows × outputs, standardised. They are NaN where nothing was predicted.
    pub values: Vec<f64>,
    /// Each row's extrapolation.
    pub scores: Vec<f64>,
    pub worst: Excess,
    pub notes: Vec<Note>,
}

impl Trace {
    pub fn new(record: &Record) -> Result<Self> {
        let mut values = limits::zeros(record.rows(), record.layout.outputs)?;
        values.fill(f64::NAN);
        let scores = limits::zeros(record.rows(), 1)?;
        Ok(Self { values, scores, worst: Excess::NONE, notes: Vec::new() })
    }

    fn note(&mut self, row: usize, excess: Excess) {
        self.scores[row] = self.scores[row].max(excess.score);
        self.worst = self.worst.worse(excess);
    }

    pub fn for_user(&self, scales: &Scales) -> Vec<f64> {
        let outputs = (0..scales.outputs.len()).cycle();
        self.values.iter().zip(outputs).map(|(&value, k)| scales.to_user(k, value)).collect()
    }
}

impl Sink for Trace {
    #[inline]
    fn take(&mut self, row: usize, predictions: &[Prediction], excess: Excess) {
        for (value, prediction) in
            self.values[row * predictions.len()..].iter_mut().zip(predictions)
        {
            *value = prediction.blended;
        }
        self.note(row, excess);
    }
}

impl DynamicModel {
    /// Whether a member's state depends on the whole of the past.
    pub fn is_anchored(&self) -> bool {
        self.members.iter().any(|member| member.system.is_anchored)
    }

    /// Whether it forecasts a series by exponential smoothing, with or without networks.
    pub fn is_smoothing(&self) -> bool {
        self.members.iter().any(|member| member.system.networks.is_empty())
    }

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
        let mut stepper = Stepper { model: self.model, equation: self.equation, buffers };
        let mut row = vec![0.0; record.layout.width()];
        let lead = self.model.lead();
        let check_every = 1_000_000usize.div_ceil(self.model.work()).next_power_of_two();
        for number in rows {
            row.copy_from_slice(record.row(number));
            if gates != Gates::AsMeasured {
                row[record.layout.gates()].fill(f64::from(gates == Gates::Open));
            }
            let mut excess = stepper.step(state, &row, number)?;
            // A state that is still being set may give any output.
            if state.rings[0].time <= lead && gates != Gates::Closed {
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
        let reached = record.runs.first().filter(|run| run.start == 0).map_or(0, |run| run.end);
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

    /// A free run after the outputs that `series` has, which begin the result.
    pub fn simulate(&self, series: &Series) -> Result<Trace> {
        let (record, notes) = self.unbroken(series)?;
        let given = series.y.nrows();
        let mut trace = Trace { notes, ..Trace::new(&record)? };
        let mut state = self.settle(&record, 0..given)?;
        self.run(&mut state, &record, given..record.rows(), Gates::Closed, &mut trace)?;
        if record.is_interpolated {
            let known = (0..given).flat_map(|row| &record.row(row)[record.layout.measured()]);
            trace.values.iter_mut().zip(known).for_each(|(value, known)| *value = *known);
        }
        Ok(trace)
    }

    /// Each row predicted one step ahead or, with closed gates, by a free run from the start of its
    /// unbroken run.
    pub fn follow(&self, series: &Series, gates: Gates) -> Result<Trace> {
        let (mut record, notes) = self.model.scales.record(self.job, series)?;
        record.allow_for_missing_outputs(self.model.scales.gaps);
        let mut trace = Trace { notes, ..Trace::new(&record)? };
        self.fill(&record, &record.runs, gates, &mut trace)?;
        Ok(trace)
    }

    /// How far outside the training region each row's inputs, and any measured outputs, are.
    pub fn extrapolation(&self, series: &Series) -> Result<Trace> {
        let (record, notes) = self.model.scales.record(self.job, series)?;
        let envelope = &self.model.envelope;
        let mut trace = Trace { notes, ..Trace::new(&record)? };
        for row in 0..record.rows() {
            let outputs =
                (0..record.layout.outputs).map(|k| envelope.of_output(k, record.output(row, k)));
            trace.note(row, outputs.fold(envelope.of_inputs(record.row(row)), Excess::worse));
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
        let has_state = |member: &DynamicMember| {
            let system = &member.system;
            system.networks.len() != 1 || system.warmup > 0 || system.has_equation()
        };
        let is_free = gates == Gates::Closed;
        let is_complete =
            || record.runs.iter().flat_map(Range::clone).all(|row| record.is_measured(row));
        if !is_free
            && record.rows() >= TILE
            && !model.members.iter().any(has_state)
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
        let Some(start) = record.first_start(&rows, self.model.lead()) else { return Ok(()) };
        let settled = self.settle_after(last.take(), record, record.run_of(&rows).start..start)?;
        let settled = last.insert(settled);
        self.run(&mut settled.state.clone(), record, start..rows.end, Gates::Closed, trace)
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
        let lead_in = if record.is_interpolated { Gates::Open } else { Gates::AsMeasured };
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
        self.run(&mut state, record, start..rows.end, Gates::AsMeasured, trace)
    }

    /// One step ahead, where each prediction needs only measured lags, so that rows go side by side.
    fn fill_by_windows(
        &self,
        record: &Record,
        parts: &[Range<usize>],
        trace: &mut Trace,
    ) -> Result<()> {
        let Self { job, model, equation } = *self;
        let known = |part: &Range<usize>| {
            part.start.max(record.run_of(part).start + model.history())..part.end
        };
        let parts: Vec<_> = parts.iter().map(known).filter(|part| !part.is_empty()).collect();
        let stage = Stage { forced_rows: (record.rows() / TILE).clamp(2, 100), ..Stage::whole(1) };
        let traces = job.map(model.members.len(), |member| {
            let DynamicMember { system, weights, .. } = &model.members[member];
            let windows = &Windows::new(system, record, &parts, true, stage);
            let mut own = limits::zeros(trace.values.len(), 1)?;
            Unrolled { job, system, record, windows, equation }
                .trace(weights, &mut own)
                .map(|()| own)
        })?;
        let width = record.layout.outputs;
        let mut values = vec![0.0; traces.len()];
        for row in parts.into_iter().flatten() {
            let excess = model.envelope.of_inputs(record.row(row));
            for (at, k) in (row * width..).zip(0..width) {
                values.iter_mut().zip(&traces).for_each(|(value, own)| *value = own[at]);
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
        let Self { job, model: DynamicModel { members, scales, .. }, equation } = *self;
        let system = &members[0].system;
        let windows = &Windows::new(system, record, parts, true, Stage::whole(1));
        let width = scales.outputs.len();
        Unrolled { job, system, record, windows, equation }
            .trace(&members[0].weights, &mut trace.values)?;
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

    /// Rows × unknowns of a hybrid model, in the user's units. `series.y` has all the states.
    pub fn unknowns(&self, series: &Series) -> Result<(Vec<f64>, Vec<Note>)> {
        let system = &self.model.members[0].system;
        let (record, notes) = self.model.scales.record(self.job, series)?;
        let mut blocks = system
            .step
            .iter()
            .skip_while(|block| !matches!(block, Block::Network { network: 0, .. }));
        let (Some(Block::Network { from, to, .. }), Some(Block::Equation { call, .. })) =
            (blocks.next(), blocks.next())
        else {
            return Err(Error::Setting("the model has no equation".into()));
        };
        let arguments = call.varying(&system.layout);
        let scratch = &mut Vec::new();
        let mut values = Vec::new();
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
