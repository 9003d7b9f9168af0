//! A dynamic model's state, carried from call to call.

use numpy::{IntoPyArray, PyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::call::plain;
use super::dynamic::{Arrays, DynamicModel};
use super::equation::{Callbacks, with_equation};
use super::model::matrix;
use super::row::Keys;
use crate::dynamic::{self, State};
use crate::encoding::Cell;
use crate::network::RowInputs;
use crate::simd::Line;

#[pyclass(module = "ogive._core")]
pub struct Stepper {
    model: Py<DynamicModel>,
    equation: Option<Callbacks>,
    keys: Keys,
    state: State,
    /// A step works on this, so that a failure leaves the state as it was.
    trial: State,
    steps: usize,
    encoded: Vec<f64>,
    row: Vec<f64>,
    inputs: RowInputs<f64>,
    scratch: Vec<Line<f64>>,
}

impl Stepper {
    pub fn new(model: &Bound<DynamicModel>, state: State, equation: Option<Callbacks>) -> Self {
        let scales = &model.get().0.scales;
        Self {
            model: model.clone().unbind(),
            equation,
            keys: Keys::new(model.py(), &scales.encoding),
            trial: state.clone(),
            state,
            steps: 0,
            encoded: vec![0.0; scales.encoding.columns.len()],
            row: vec![0.0; scales.layout.width()],
            inputs: RowInputs::new(&scales.inputs),
            scratch: Vec::new(),
        }
    }

    fn take_row(
        &mut self,
        py: Python,
        y: Option<Vec<f64>>,
        interval: Option<f64>,
    ) -> PyResult<Py<PyAny>> {
        let model = &self.model.get().0;
        let (scales, mut outputs) = (&model.scales, vec![0.0; model.scales.outputs.len()]);
        scales.write_outputs(
            y.into_iter().flatten().chain(std::iter::repeat(f64::NAN)),
            &mut self.row,
        );
        self.row[scales.layout.interval()] =
            interval.map_or(1.0, |interval| interval / scales.time_unit);
        for (trial, ring) in self.trial.rings.iter_mut().zip(&self.state.rings) {
            trial.values.copy_from_slice(&ring.values);
            trial.time = ring.time;
        }
        with_equation(self.equation.as_ref(), |equation| {
            let mut stepper = dynamic::Stepper { model, equation, scratch: &mut self.scratch };
            Ok(stepper.step(&mut self.trial, &self.row, self.steps, &mut outputs)?)
        })?;
        std::mem::swap(&mut self.state, &mut self.trial);
        self.steps += 1;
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
        let (layout, encoding) = (scales.layout, &scales.encoding);
        let take = |column: usize, cell: Cell| {
            self.encoded[column] = encoding.encode_cell(column, cell)?;
            if let (Cell::Number(value), true) = (cell, layout.raw > 0) {
                self.row[layout.inputs + column] = value;
            }
            Some(())
        };
        // An equation may use a column that the encoding ignores, and that a dict is not asked for.
        let is_partial = layout.raw > 0
            && encoding.kinds().iter().any(|kind| !["numeric", "levels"].contains(kind));
        let is_read = if u.is_none() {
            encoding.columns.is_empty()
        } else {
            !is_partial && self.keys.read(encoding, u, take).is_some()
        };
        if !is_read {
            return Ok(None);
        }
        self.row[..layout.inputs]
            .copy_from_slice(self.inputs.apply(&self.encoded, &mut self.scratch));
        self.take_row(u.py(), y, interval).map(Some)
    }

    /// The same for a series of one sample, with notes of what was new in it.
    fn step_table<'py>(
        &mut self,
        series: Arrays<'py>,
        y: Option<Vec<f64>>,
        interval: Option<f64>,
        py: Python<'py>,
    ) -> PyResult<(Py<PyAny>, Bound<'py, PyAny>)> {
        let (record, notes) =
            self.model.get().run(&series, None, 1, |runner, series| runner.unbroken(series))?;
        self.row.copy_from_slice(record.row(0));
        Ok((self.take_row(py, y, interval)?, plain(py, &notes)?))
    }

    /// A free run from here, and given a level its bounds as rows × (outputs·2). The state stays.
    #[allow(clippy::type_complexity)]
    fn forecast<'py>(
        &self,
        series: Arrays<'py>,
        first_interval: Option<f64>,
        level: Option<f64>,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, Vec<f64>, Bound<'py, PyAny>)> {
        let (scales, state) = (&self.model.get().0.scales, &self.state);
        let paths = if level.is_some() { 1_000 } else { 1 };
        let (means, bounds, notes) =
            self.model.get().run(&series, self.equation.as_ref(), paths, |runner, series| {
                let (mut record, notes) = runner.unbroken(series)?;
                record.values[scales.layout.interval()] =
                    first_interval.map_or(1.0, |interval| interval / scales.time_unit);
                let mut means = crate::limits::zeros(record.rows(), scales.outputs.len())?;
                runner.run(&mut state.clone(), &record, 0..record.rows(), 0, &mut means)?;
                Ok((
                    means,
                    level.map_or(Ok(Vec::new()), |level| runner.bounds(state, &record, level))?,
                    notes,
                ))
            })?;
        let shape = (means.len() / scales.outputs.len(), scales.outputs.len());
        Ok((matrix(py, means, shape), bounds, plain(py, &notes)?))
    }

    fn copy(&self, py: Python) -> Self {
        let equation = self.equation.as_ref().map(|callbacks| callbacks.clone_ref(py));
        Self { steps: self.steps, ..Self::new(self.model.bind(py), self.state.clone(), equation) }
    }

    /// The delay lines, as plain data.
    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.state)
    }
}
