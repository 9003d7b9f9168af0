//! Dynamic and hybrid models: fitting, and runs over whole series.

pub mod classes;

use classes::Arrays;
pub use classes::{DynamicModel, Run};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::call;
use super::call::plain;
use super::equation::{Callbacks, with_equation};
use super::model::{WithNotes, matrix};
use super::stepper::Stepper;
use crate::dynamic;
use crate::dynamic::training::Request;
use crate::dynamic::{Gates, Runner, Series, Stage, Unrolled, Windows, training};
use crate::error::ensure;

#[pymethods]
impl DynamicModel {
    fn simulate(&self, series: Arrays, equation: Option<Callbacks>) -> PyResult<Run> {
        self.trace(&series, equation.as_ref(), |runner, series| {
            runner.simulate(series)
        })
    }

    fn follow(&self, series: Arrays, free: bool, equation: Option<Callbacks>) -> PyResult<Run> {
        let gates = if free {
            Gates::Closed
        } else {
            Gates::AsMeasured
        };
        self.trace(&series, equation.as_ref(), |runner, series| {
            runner.follow(series, gates)
        })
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
            let (record, _) = runner.unbroken(series)?;
            runner.settle(&record, 0..series.u.rows)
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
        ensure!(
            online.is_of(&this.get().0),
            File,
            "the stepper's state does not fit its model"
        );
        Ok(Stepper::new(this, online, equation))
    }

    #[staticmethod]
    fn measure<'py>(
        y: PyReadonlyArray2<'py, f64>,
        predictions: PyReadonlyArray2<'py, f64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        plain(
            y.py(),
            &training::measure(y.as_array(), predictions.as_slice()?, None),
        )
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
        let system = &self.0.main_member().system;
        let mut gradient = weights.clone();
        ensure!(
            weights.len() == system.n_weights() && horizon > 0,
            Data,
            "the weights or the horizon do not fit the model"
        );
        let loss = series.with_series(|series| {
            call::run(py, None, usize::MAX, None, |job| {
                let (record, _) = &self.0.scales.record(job, series)?;
                let windows =
                    &Windows::new(system, record, &record.runs, false, Stage::whole(horizon));
                let mut objective = Unrolled {
                    job,
                    system,
                    record,
                    windows,
                    equation: None,
                }
                .objective();
                (0..repeats).try_fold(0.0, |_, _| {
                    objective.evaluate(&weights, Some(&mut gradient))
                })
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

        plain(
            py,
            &Constants {
                blow_up: dynamic::BLOW_UP,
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
        self.0.main_member().weights.clone()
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
    let Training {
        series,
        names,
        weights,
        validation_from,
        end,
    } = training;
    let weights = weights
        .as_ref()
        .map(|weights| weights.as_slice())
        .transpose()?;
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
            call::run(py, n_jobs, usize::MAX, progress.as_ref(), |job| {
                training::fit(job, &request)
            })
        })
    })?;
    Ok((DynamicModel(model), plain(py, &summary)?))
}
