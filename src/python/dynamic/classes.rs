//! The Python types that dynamic models and their steppers share: the model, a series and a run.

use std::ops::Range;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::dynamic;
use crate::dynamic::{Runner, Series, Trace};
use crate::encoding::Table;
use crate::error::{Result, ensure};
use crate::python::call::plain;
use crate::python::equation::{Callbacks, with_equation};
use crate::python::model::matrix;
use crate::python::table::Block;
use crate::python::{call, table};

/// A fitted dynamic model, as Python holds it. Its methods are in `mod.rs`.
#[pyclass(frozen, module = "ogive._core")]
pub struct DynamicModel(pub dynamic::DynamicModel);

/// A [`Trace`], with its values in the user's units.
#[pyclass(frozen, get_all, module = "ogive._core")]
pub struct Run {
    values: Py<PyArray2<f64>>,
    scores: Py<PyArray1<f64>>,
    worst: Py<PyAny>,
    notes: Py<PyAny>,
}

impl Run {
    pub fn new(py: Python, model: &dynamic::DynamicModel, trace: Trace) -> PyResult<Self> {
        let shape = (trace.scores.len(), model.scales.outputs.len());
        Ok(Self {
            values: matrix(py, trace.for_user(&model.scales), shape).unbind(),
            worst: plain(py, &trace.worst)?.unbind(),
            notes: plain(py, &trace.notes)?.unbind(),
            scores: trace.scores.into_pyarray(py).unbind(),
        })
    }
}

/// Read from the attributes of `ogive._dynamic.series.Series`.
#[derive(FromPyObject)]
pub struct Arrays<'py> {
    pub rows: usize,
    blocks: Vec<Block<'py>>,
    pub y: PyReadonlyArray2<'py, f64>,
    times: Option<PyReadonlyArray1<'py, f64>>,
    starts: Vec<usize>,
}

impl Arrays<'_> {
    pub fn with_series<R>(&self, task: impl FnOnce(&Series) -> PyResult<R>) -> PyResult<R> {
        let rows = self.rows;
        let y = self.y.as_array();
        let u = if self.blocks.is_empty() {
            Table {
                rows,
                columns: Vec::new(),
                whole: None,
            }
        } else {
            table::view(&self.blocks)?
        };
        let times = self
            .times
            .as_ref()
            .map(|times| times.as_slice())
            .transpose()?;
        let ends = self.starts.iter().skip(1).chain([&rows]);
        let experiments: Vec<Range<usize>> = self
            .starts
            .iter()
            .zip(ends)
            .map(|(&start, &end)| start..end)
            .collect();
        let agree =
            u.rows == rows && y.nrows() <= rows && times.is_none_or(|times| times.len() == rows);
        ensure!(
            agree && experiments.is_sorted_by_key(|rows| rows.end),
            Data,
            "u, y and t differ in length"
        );
        task(&Series {
            u,
            y,
            times,
            experiments: &experiments,
        })
    }
}

impl DynamicModel {
    /// Runs a task on a series, on the calling thread.
    pub fn run<R: Send>(
        &self,
        arrays: &Arrays,
        equation: Option<&Callbacks>,
        paths: usize,
        task: impl FnOnce(Runner, &Series) -> Result<R> + Send,
    ) -> PyResult<R> {
        let work = arrays.rows.saturating_mul(paths * self.0.work());
        arrays.with_series(|series| {
            with_equation(equation, |equation| {
                call::run(arrays.y.py(), Some(1), work, None, |job| {
                    task(
                        Runner {
                            job,
                            model: &self.0,
                            equation,
                        },
                        series,
                    )
                })
            })
        })
    }

    pub fn trace(
        &self,
        arrays: &Arrays,
        equation: Option<&Callbacks>,
        task: impl FnOnce(Runner, &Series) -> Result<Trace> + Send,
    ) -> PyResult<Run> {
        Run::new(arrays.y.py(), &self.0, self.run(arrays, equation, 1, task)?)
    }
}
