//! Long free runs that show whether a member is stable: under the recorded inputs, and under
//! disturbed ones, for which the linear model stands in for the plant.

use std::ops::Range;

use super::assess::unless_refused;
use super::plan::Plan;
use super::tuned::stability::{KEPT, LONGEST_RUN, MIXED_IN, MOST_ROWS, SHIFTS};
use crate::dynamic::model::DynamicModel;
use crate::dynamic::record::Record;
use crate::dynamic::run::runner::Gates;
use crate::dynamic::run::trace::Trace;
use crate::dynamic::statistics::{mean_squared_difference, median, quantile};
use crate::error::Result;
use crate::features::Form;

/// A model's outputs in the long runs: rows × outputs, standardised, and NaN where not simulated.
pub struct FreeRuns {
    pub recorded: Vec<f64>,
    pub disturbed: Vec<f64>,
}

/// The median over the runs of their mean squared difference from the middle of them all.
pub fn disagreement(runs: &[&[f64]]) -> f64 {
    let middle_at = |cell: usize| median(runs.iter().map(|run| run[cell]));
    let middle = Vec::from_iter((0..runs.first().map_or(0, |run| run.len())).map(middle_at));
    median(runs.iter().map(|run| mean_squared_difference(run, &middle)))
}

/// The inputs of the long runs, as recorded and disturbed, and the measured outputs.
pub struct StabilityTest<'a> {
    plan: &'a Plan<'a>,
    disturbed: Vec<Record>,
    parts: Vec<Range<usize>>,
    /// The measured outputs, laid out as [`FreeRuns::recorded`] is.
    measured: Vec<f64>,
}

fn disturb(plan: &Plan, rows: &[usize], shift: f64, is_reversed: bool) -> Record {
    let record = plan.record;
    let mut disturbed = record.clone();
    let mut sources = rows.to_vec();
    if is_reversed {
        sources.reverse();
    }
    let others = sources
        .iter()
        .cycle()
        .skip((shift * rows.len() as f64) as usize);
    let is_numeric = |&input: &usize| matches!(plan.scales.inputs[input].form, Form::Value);
    for input in (0..record.layout.inputs).filter(is_numeric) {
        let value = |row: usize| record.row(row)[input];
        let [least, most] =
            [0.0, 1.0].map(|share| quantile(rows.iter().map(|&row| value(row)), share));
        for ((&row, &source), &other) in rows.iter().zip(&sources).zip(others.clone()) {
            let mixed = if source == other {
                value(source)
            } else {
                KEPT * value(source) + MIXED_IN * value(other)
            };
            disturbed.values[row * record.layout.width() + input] = mixed.clamp(least, most);
        }
    }
    disturbed
}

impl<'a> StabilityTest<'a> {
    /// The mean squared error of the runs under the recorded inputs.
    pub fn error_of(&self, runs: &FreeRuns) -> f64 {
        mean_squared_difference(&runs.recorded, &self.measured)
    }

    pub fn new(plan: &'a Plan<'a>) -> Self {
        let record = plan.record;
        let train = plan.in_record(&plan.given.train);
        let rows: Vec<usize> = train.iter().flat_map(Range::clone).collect();
        // A long record has variety enough.
        let count = (MOST_ROWS / rows.len()).clamp(1, SHIFTS.len());
        let disturbed = (0..count)
            .map(|at| disturb(plan, &rows, SHIFTS[at], at % 2 == 1))
            .collect();
        let pieces = |run: &Range<usize>| {
            let end = run.end;
            let length = run.len().div_ceil(run.len().div_ceil(LONGEST_RUN));
            run.clone()
                .step_by(length)
                .map(move |start| start..end.min(start + length))
        };
        let parts: Vec<_> = train
            .iter()
            .flat_map(pieces)
            .step_by(rows.len().div_ceil(MOST_ROWS))
            .collect();
        let outputs = |row| (0..record.layout.outputs).map(move |k| record.output(row, k));
        let measured = parts
            .iter()
            .flat_map(Range::clone)
            .flat_map(outputs)
            .collect();
        Self {
            plan,
            disturbed,
            parts,
            measured,
        }
    }

    fn run(&self, model: &DynamicModel, record: &Record) -> Result<Vec<f64>> {
        let mut trace = Trace::new(record)?;
        let ran = self
            .plan
            .runner(model)
            .fill(record, &self.parts, Gates::Closed, &mut trace);
        if unless_refused(ran)?.is_none() {
            trace.values.fill(f64::INFINITY);
        }
        let width = record.layout.outputs;
        Ok(self
            .parts
            .iter()
            .flat_map(|part| &trace.values[part.start * width..part.end * width])
            .copied()
            .collect())
    }

    /// Runs a model under each set of inputs. A run that blows up is infinite.
    pub fn free_runs(&self, model: &DynamicModel) -> Result<FreeRuns> {
        let disturbed = self
            .disturbed
            .iter()
            .map(|record| self.run(model, record))
            .collect::<Result<Vec<_>>>()?;
        Ok(FreeRuns {
            recorded: self.run(model, self.plan.record)?,
            disturbed: disturbed.concat(),
        })
    }
}
