//! Crossing the boundary: errors, plain data, and long calls with the GIL released.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::import_exception;
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::parallel::{Job, TASK_WORK};
use crate::simd::reserve;

import_exception!(ogive.errors, DataError);
import_exception!(ogive.errors, SettingError);
import_exception!(ogive.errors, FileError);
import_exception!(ogive.errors, LimitError);
import_exception!(ogive.errors, DivergenceError);
import_exception!(ogive.errors, IntervalError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Data(_) => DataError::new_err(message),
            Error::Setting(_) => SettingError::new_err(message),
            Error::File(_) => FileError::new_err(message),
            Error::Limit(_) => LimitError::new_err(message),
            Error::Diverged { .. } | Error::BlowUp(_) => DivergenceError::new_err(message),
            Error::NoInterval(_) => IntervalError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        }
    }
}

pub fn parse<T: DeserializeOwned>(value: &Bound<PyAny>) -> PyResult<T> {
    pythonize::depythonize(value).map_err(|error| SettingError::new_err(error.to_string()))
}

pub fn plain<'py>(py: Python<'py>, value: &impl Serialize) -> PyResult<Bound<'py, PyAny>> {
    Ok(pythonize::pythonize(py, value)?)
}

#[global_allocator]
static ALLOCATOR: reserve::Allocator = reserve::Allocator;

/// Under a cap on memory, running out is an error. faer panics then, and is caught.
pub fn within_memory<R>(task: impl FnOnce() -> Result<R>) -> Result<R> {
    let Some(_call) = reserve::CappedCall::begin() else {
        return task();
    };
    reserve::hold(0, 0)?;
    catch_unwind(AssertUnwindSafe(task)).unwrap_or_else(|panic| {
        Err(reserve::check()
            .err()
            .unwrap_or_else(|| resume_unwind(panic)))
    })
}

/// Runs `task` without the GIL, unless `work` is so small that releasing it would cost more.
///
/// Signal handlers run every few hundredths of a second, and so does `progress(fraction)`. An
/// exception from either stops the task and is raised in its place.
pub fn run<R: Send>(
    py: Python,
    n_jobs: Option<isize>,
    work: usize,
    progress: Option<&Py<PyAny>>,
    task: impl FnOnce(&Job) -> Result<R> + Send,
) -> PyResult<R> {
    let raised = Mutex::new(None);
    let poll = |fraction: f64| {
        let polled = Python::try_attach(|py| {
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| progress.call1(py, (fraction,)).map(drop))
        });
        let go_on = matches!(polled, Some(Ok(())));
        *raised.lock().unwrap_or_else(PoisonError::into_inner) = polled.and_then(PyResult::err);
        go_on
    };
    // Made while the GIL is held, so that no other thread can fork in the middle of it.
    let job = Job::new(n_jobs, work, Some(&poll));
    let result = if work < TASK_WORK {
        task(&job)
    } else {
        py.detach(|| within_memory(|| task(&job)))
    };
    drop(job);
    match raised.into_inner().unwrap_or_else(PoisonError::into_inner) {
        Some(error) => Err(error),
        None => Ok(result?),
    }
}
