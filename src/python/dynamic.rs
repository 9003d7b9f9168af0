//! Dynamic and hybrid models: fitting, and runs over whole series.

use std::ops::Range;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::call::{self, plain};
use super::equation::{Callbacks, with_equation};
use super::model::{WithNotes, matrix};
use super::stepper::Stepper;
use super::table::{self, Block};
use crate::dynamic::training::{self, Request};
use crate::dynamic::{self, Runner, Series, Stage, Unrolled, Windows};
use crate::encoding::{Note, Table};
use crate::error::{Result, ensure};

#[pyclass(frozen, module = "ogive._core")]
pub struct DynamicModel(pub dynamic::DynamicModel);

/// Read from the attributes of `ogive._series.Series`.
#[derive(FromPyObject)]
pub struct Arrays<'py> {
    rows: usize,
    blocks: Vec<Block<'py>>,
    y: PyReadonlyArray2<'py, f64>,
    times: Option<PyReadonlyArray1<'py, f64>>,
    starts: Vec<usize>,
}

impl Arrays<'_> {
    pub fn with_series<R>(&self, task: impl FnOnce(&Series) -> PyResult<R>) -> PyResult<R> {
        let (rows, y) = (self.rows, self.y.as_array());
        let u = if self.blocks.is_empty() {
            Table { rows, columns: Vec::new(), whole: None }
        } else {
            table::view(&self.blocks)?
        };
        let times = self.times.as_ref().map(|times| times.as_slice()).transpose()?;
        let ends = self.starts.iter().skip(1).chain([&rows]);
        let experiments: Vec<Range<usize>> =
            self.starts.iter().zip(ends).map(|(&start, &end)| start..end).collect();
        let agree =
            u.rows == rows && y.nrows() <= rows && times.is_none_or(|times| times.len() == rows);
        ensure!(
            agree && experiments.is_sorted_by_key(|rows| rows.end),
            Data,
            "u, y and t differ in length"
        );
        task(&Series { u, y, times, experiments: &experiments })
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
                    task(Runner { job, model: &self.0, equation }, series)
                })
            })
        })
    }

    fn by_row<'py>(
        &self,
        arrays: &Arrays<'py>,
        equation: Option<&Callbacks>,
        task: impl FnOnce(Runner, &Series) -> Result<(Vec<f64>, Vec<Note>)> + Send,
    ) -> PyResult<WithNotes<'py>> {
        let ((values, notes), py) = (self.run(arrays, equation, 1, task)?, arrays.y.py());
        let shape = (arrays.rows, values.len() / arrays.rows.max(1));
        Ok((matrix(py, values, shape), plain(py, &notes)?))
    }
}

#[pymethods]
impl DynamicModel {
    fn simulate<'py>(
        &self,
        series: Arrays<'py>,
        equation: Option<Callbacks>,
    ) -> PyResult<WithNotes<'py>> {
        self.by_row(&series, equation.as_ref(), |runner, series| runner.simulate(series))
    }

    fn follow<'py>(
        &self,
        series: Arrays<'py>,
        free: bool,
        equation: Option<Callbacks>,
    ) -> PyResult<WithNotes<'py>> {
        self.by_row(&series, equation.as_ref(), |runner, series| runner.follow(series, free))
    }

    fn unknowns<'py>(&self, series: Arrays<'py>) -> PyResult<WithNotes<'py>> {
        self.by_row(&series, None, |runner, series| runner.unknowns(series))
    }

    /// After these samples or, with none, after the training data.
    fn stepper(
        this: &Bound<Self>,
        series: Option<Arrays>,
        equation: Option<Callbacks>,
    ) -> PyResult<Option<Stepper>> {
        let settle = |runner: Runner, series: &Series| {
            runner.settle(&runner.unbroken(series)?.0, 0..series.u.rows)
        };
        let state = match series {
            Some(series) => Some(this.get().run(&series, equation.as_ref(), 1, settle)?),
            None => this.get().0.end.clone(),
        };
        Ok(state.map(|state| Stepper::new(this, state, equation)))
    }

    #[staticmethod]
    fn measure<'py>(
        y: PyReadonlyArray2<'py, f64>,
        predictions: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        plain(y.py(), &training::measure(y.as_array(), predictions.as_slice()?))
    }

    /// For tests and benchmarks: the sum of squares in free runs of this horizon, and its gradient
    /// in the first member's weights, found `repeats` times over as a solver would.
    fn loss_and_gradient<'py>(
        &self,
        series: Arrays<'py>,
        weights: Vec<f64>,
        horizon: usize,
        repeats: usize,
    ) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
        let (py, system, mut gradient) =
            (series.y.py(), &self.0.members[0].system, weights.clone());
        ensure!(
            weights.len() == system.n_weights() && horizon > 0,
            Data,
            "the weights or the horizon do not fit the model"
        );
        let loss = series.with_series(|series| {
            call::run(py, None, usize::MAX, None, |job| {
                let record = &self.0.scales.record(job, series)?.0;
                let windows =
                    &Windows::new(system, record, &record.runs, false, Stage::whole(horizon));
                let mut objective =
                    Unrolled { job, system, record, windows, equation: None }.objective();
                (0..repeats).try_fold(0.0, |_, _| objective.evaluate(&weights, Some(&mut gradient)))
            })
        })?;
        Ok((loss, gradient.into_pyarray(py)))
    }

    /// The members' systems and weights: with the scales, all that a step uses.
    fn members<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.members)
    }

    fn weights(&self) -> Vec<f64> {
        self.0.members[0].weights.clone()
    }

    #[getter]
    fn least_history(&self) -> usize {
        self.0.least_history
    }

    fn scales<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.scales)
    }

    fn encoding<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.scales.encoding.columns)
    }

    fn kinds(&self) -> Vec<&'static str> {
        self.0.scales.encoding.kinds()
    }
}

/// `edges` are the first validation row, and the row before which a forecast starts.
#[pyfunction]
pub fn fit_dynamic<'py>(
    series: Arrays<'py>,
    names: Vec<String>,
    edges: (usize, usize),
    settings: &Bound<'py, PyAny>,
    equation: Option<Callbacks>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(DynamicModel, Bound<'py, PyAny>)> {
    let (py, settings, (validation_from, end)) = (settings.py(), call::parse(settings)?, edges);
    let (model, summary) = series.with_series(|series| {
        with_equation(equation.as_ref(), |equation| {
            let request = Request {
                settings,
                names: &names,
                series: series.clone(),
                validation_from,
                end,
                equation,
            };
            call::run(py, n_jobs, usize::MAX, progress.as_ref(), |job| training::fit(job, &request))
        })
    })?;
    Ok((DynamicModel(model), plain(py, &summary)?))
}
