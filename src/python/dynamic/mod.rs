//! Dynamic and hybrid models: fitting, and runs over whole series.

use std::ops::Range;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::call::{self, plain};
use super::equation::{Callbacks, with_equation};
use super::model::{WithNotes, matrix};
use super::stepper::Stepper;
use super::table::{self, Block};
use crate::dynamic::training::{self, Request};
use crate::dynamic::{self, Gates, Runner, Series, Stage, Trace, Unrolled, Windows};
use crate::encoding::Table;
use crate::error::{Result, ensure};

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
    rows: usize,
    blocks: Vec<Block<'py>>,
    y: PyReadonlyArray2<'py, f64>,
    times: Option<PyReadonlyArray1<'py, f64>>,
    starts: Vec<usize>,
}

impl Arrays<'_> {
    pub fn with_series<R>(&self, task: impl FnOnce(&Series) -> PyResult<R>) -> PyResult<R> {
        let rows = self.rows;
        let y = self.y.as_array();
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

    fn trace(
        &self,
        arrays: &Arrays,
        equation: Option<&Callbacks>,
        task: impl FnOnce(Runner, &Series) -> Result<Trace> + Send,
    ) -> PyResult<Run> {
        Run::new(arrays.y.py(), &self.0, self.run(arrays, equation, 1, task)?)
    }
}

#[pymethods]
impl DynamicModel {
    fn simulate(&self, series: Arrays, equation: Option<Callbacks>) -> PyResult<Run> {
        self.trace(&series, equation.as_ref(), |runner, series| runner.simulate(series))
    }

    fn follow(&self, series: Arrays, free: bool, equation: Option<Callbacks>) -> PyResult<Run> {
        let gates = if free { Gates::Closed } else { Gates::AsMeasured };
        self.trace(&series, equation.as_ref(), |runner, series| runner.follow(series, gates))
    }

    fn extrapolation(&self, series: Arrays) -> PyResult<Run> {
        self.trace(&series, None, |runner, series| runner.extrapolation(series))
    }

    fn unknowns<'py>(&self, series: Arrays<'py>) -> PyResult<WithNotes<'py>> {
        let py = series.y.py();
        let (values, notes) =
            self.run(&series, None, 1, |runner, series| runner.unknowns(series))?;
        let shape = (series.rows, values.len() / series.rows.max(1));
        Ok((matrix(py, values, shape), plain(py, &notes)?))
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
        Ok(state
            .map(|state| Stepper::new(this, dynamic::Online::new(&this.get().0, state), equation)))
    }

    /// A stepper as it stood when its `state` was taken.
    fn restore(
        this: &Bound<Self>,
        state: &Bound<PyAny>,
        equation: Option<Callbacks>,
    ) -> PyResult<Stepper> {
        let online: dynamic::Online = call::parse(state)?;
        ensure!(online.is_of(&this.get().0), File, "the stepper's state does not fit its model");
        Ok(Stepper::new(this, online, equation))
    }

    #[staticmethod]
    fn measure<'py>(
        y: PyReadonlyArray2<'py, f64>,
        predictions: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        plain(y.py(), &training::measure(y.as_array(), predictions.as_slice()?, None))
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
        let py = series.y.py();
        let system = &self.0.members[0].system;
        let mut gradient = weights.clone();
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

    fn blend<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.blend)
    }

    fn envelope<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.envelope)
    }

    /// The constants of a step, for the exported steppers.
    #[staticmethod]
    fn step_constants(py: Python) -> PyResult<Bound<PyAny>> {
        #[derive(serde::Serialize)]
        struct Constants {
            blow_up: f64,
            no_trust: f64,
            strayed: f64,
            absurd: f64,
            absurd_output: f64,
            oldest: usize,
            bias: dynamic::bias::Tuning,
        }
        use dynamic::bias::{OLDEST, TUNING};
        use dynamic::envelope::{ABSURD, NO_TRUST, STRAYED};
        let blow_up = dynamic::BLOW_UP;
        plain(
            py,
            &Constants {
                blow_up,
                no_trust: NO_TRUST,
                strayed: STRAYED,
                absurd: ABSURD,
                absurd_output: dynamic::ABSURD_OUTPUT,
                oldest: OLDEST,
                bias: TUNING,
            },
        )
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

/// Read from the attributes of `ogive._dynamic.series.Training`.
#[derive(FromPyObject)]
pub struct Training<'py> {
    series: Arrays<'py>,
    names: Vec<String>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    validation_from: usize,
    end: usize,
}

#[pyfunction]
pub fn fit_dynamic<'py>(
    training: Training<'py>,
    settings: &Bound<'py, PyAny>,
    equation: Option<Callbacks>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(DynamicModel, Bound<'py, PyAny>)> {
    let py = settings.py();
    let settings = call::parse(settings)?;
    let Training { series, names, weights, validation_from, end } = training;
    let weights = weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let agree = weights.is_none_or(|weights| weights.len() == series.rows)
        && validation_from <= series.rows;
    ensure!(agree, Data, "sample_weight and y differ in length");
    let (model, summary) = series.with_series(|series| {
        with_equation(equation.as_ref(), |equation| {
            let request = Request {
                settings,
                names: &names,
                series: series.clone(),
                weights,
                validation_from,
                end,
                equation,
            };
            call::run(py, n_jobs, usize::MAX, progress.as_ref(), |job| training::fit(job, &request))
        })
    })?;
    Ok((DynamicModel(model), plain(py, &summary)?))
}
