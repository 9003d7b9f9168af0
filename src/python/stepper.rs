//! A dynamic model's state, carried from call to call.

use numpy::IntoPyArray;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::call::plain;
use super::dynamic::classes::{Arrays, DynamicModel, Run};
use super::equation::{Callbacks, with_equation};
use super::row::Keys;
use crate::dynamic::envelope::Excess;
use crate::dynamic::training::tuned::forecast::PATHS;
use crate::dynamic::{self, Buffers, Gates, Online, Record, State, Trace};
use crate::encoding::{Cell, Kind, Note};
use crate::features::RowFeatures;

/// A model with a state, which Python advances one sample at a time.
#[pyclass(module = "ogive._core")]
pub struct Stepper {
    model: Py<DynamicModel>,
    equation: Option<Callbacks>,
    keys: Keys,
    online: Online,
    spare: State,
    encoded: Vec<f64>,
    row: Vec<f64>,
    inputs: RowFeatures<f64>,
    buffers: Buffers,
    /// Of the last step.
    excess: Excess,
    /// The columns whose last value was held in the last step.
    #[pyo3(get)]
    held: Vec<usize>,
    /// Whether the last step began to extrapolate, or to hold other columns than the one before.
    #[pyo3(get)]
    has_news: bool,
}

/// One sample that was read as a table.
struct Sample {
    record: Record,
    notes: Vec<Note>,
    /// The numeric columns that it lacks.
    missing: Vec<usize>,
}

impl Stepper {
    pub fn new(model: &Bound<DynamicModel>, online: Online, equation: Option<Callbacks>) -> Self {
        let scales = &model.get().0.scales;
        Self {
            model: model.clone().unbind(),
            equation,
            keys: Keys::new(model.py(), &scales.encoding),
            spare: online.state.clone(),
            online,
            encoded: vec![0.0; scales.encoding.columns.len()],
            row: vec![0.0; scales.layout.width()],
            inputs: RowFeatures::new(&scales.inputs.clone().into()),
            buffers: Buffers::default(),
            excess: Excess::NONE,
            held: Vec::new(),
            has_news: false,
        }
    }

    /// `missing` lists the columns that the row lacks.
    fn take_row(
        &mut self,
        py: Python,
        y: Option<Vec<f64>>,
        interval: Option<f64>,
        missing: &[usize],
    ) -> PyResult<Py<PyAny>> {
        let model = &self.model.get().0;
        let scales = &model.scales;
        let mut outputs = vec![0.0; scales.outputs.len()];
        scales.write_outputs(
            y.into_iter().flatten().chain(std::iter::repeat(f64::NAN)),
            &mut self.row,
        );
        self.row[scales.layout.interval()] =
            interval.map_or(1.0, |interval| interval / scales.time_unit);
        let held = self.online.repair(model, &mut self.row, missing);
        let excess = with_equation(self.equation.as_ref(), |equation| {
            let mut stepper = dynamic::Stepper {
                model,
                equation,
                buffers: &mut self.buffers,
            };
            Ok(self
                .online
                .step(&mut stepper, &mut self.spare, &self.row, &mut outputs)?)
        })?;
        let has_left = excess.score > 1.0 && self.excess.score <= 1.0;
        self.has_news = has_left || (!held.is_empty() && held != self.held);
        self.excess = excess;
        self.held = held;
        if let [output] = outputs[..] {
            output.into_py_any(py)
        } else {
            outputs.into_pyarray(py).into_py_any(py)
        }
    }
}

#[pymethods]
impl Stepper {
    /// A float for one output. `None`, with nothing done, if `u` needs reading as a table.
    fn step(
        &mut self,
        u: &Bound<PyAny>,
        y: Option<Vec<f64>>,
        interval: Option<f64>,
    ) -> PyResult<Option<Py<PyAny>>> {
        let scales = &self.model.get().0.scales;
        let layout = scales.layout;
        let encoding = &scales.encoding;
        let take = |column: usize, cell: Cell| {
            self.encoded[column] = encoding.encode_cell(column, cell)?;
            if let (Cell::Number(value), true) = (cell, layout.raw > 0) {
                self.row[layout.inputs + column] = value;
            }
            Some(())
        };
        // An equation may use a column that the encoding ignores, and that a dict is not asked for.
        let is_partial = layout.raw > 0
            && encoding
                .kinds()
                .iter()
                .any(|kind| !["numeric", "levels"].contains(kind));
        let is_read = if u.is_none() {
            encoding.columns.is_empty()
        } else {
            !is_partial && self.keys.read(encoding, u, take).is_some()
        };
        if !is_read {
            return Ok(None);
        }
        self.row[..layout.inputs]
            .copy_from_slice(self.inputs.apply(&self.encoded, &mut self.buffers.lines));
        self.take_row(u.py(), y, interval, &[]).map(Some)
    }

    /// The same for a series of one sample, with notes of what was new in it.
    fn step_table<'py>(
        &mut self,
        series: Arrays<'py>,
        y: Option<Vec<f64>>,
        interval: Option<f64>,
        py: Python<'py>,
    ) -> PyResult<(Py<PyAny>, Bound<'py, PyAny>)> {
        let Sample {
            record,
            notes,
            missing,
        } = self.model.get().run(&series, None, 1, |runner, series| {
            let scales = &runner.model.scales;
            let (record, notes) = scales.record(runner.job, series)?;
            let is_missing = |&column: &usize| {
                matches!(scales.encoding.columns[column].kind, Kind::Numeric(_))
                    && series.u.columns[column].get(0).is_nan()
            };
            let missing = (0..series.u.columns.len()).filter(is_missing).collect();
            Ok(Sample {
                record,
                notes,
                missing,
            })
        })?;
        self.row.copy_from_slice(record.row(0));
        Ok((
            self.take_row(py, y, interval, &missing)?,
            plain(py, &notes)?,
        ))
    }

    fn correct(&mut self, results: Vec<f64>, age: usize) -> PyResult<bool> {
        Ok(self.online.correct(&self.model.get().0, &results, age)?)
    }

    /// A free run from here, and given a level its bounds as rows × (outputs·2). The state stays.
    fn forecast(
        &self,
        series: Arrays,
        first_interval: Option<f64>,
        level: Option<f64>,
        py: Python,
    ) -> PyResult<(Run, Vec<f64>)> {
        let model = self.model.get();
        let scales = &model.0.scales;
        let state = &self.online.state;
        let paths = if level.is_some() { PATHS } else { 1 };
        let (trace, bounds) =
            model.run(&series, self.equation.as_ref(), paths, |runner, series| {
                let (mut record, notes) = runner.unbroken(series)?;
                record.values[scales.layout.interval()] =
                    first_interval.map_or(1.0, |interval| interval / scales.time_unit);
                let mut trace = Trace {
                    notes,
                    ..Trace::new(&record)?
                };
                runner.run(
                    &mut state.clone(),
                    &record,
                    0..record.rows(),
                    Gates::Closed,
                    &mut trace,
                )?;
                let bounds = level.map(|level| runner.bounds(state, &record, &trace.values, level));
                Ok((trace, bounds.transpose()?.unwrap_or_default()))
            })?;
        Ok((Run::new(py, &model.0, trace)?, bounds))
    }

    fn copy(&self, py: Python) -> Self {
        let equation = self
            .equation
            .as_ref()
            .map(|callbacks| callbacks.clone_ref(py));
        Self::new(self.model.bind(py), self.online.clone(), equation)
    }

    /// The delay lines, the biases and the last predictions, as plain data.
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.online)
    }

    fn excess<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.excess)
    }
}
