//! A Python function as a hybrid model's equation.

use std::sync::{Mutex, PoisonError};

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::model::matrix;
use crate::dynamic::Equation;
use crate::error::{Error, Result};

/// Read from the attributes of `ogive._dynamic.equation.Equation`.
#[derive(FromPyObject)]
pub struct Callbacks {
    values: Py<PyAny>,
    slopes: Option<Py<PyAny>>,
}

impl Callbacks {
    pub fn clone_ref(&self, py: Python) -> Self {
        Self {
            values: self.values.clone_ref(py),
            slopes: self.slopes.as_ref().map(|slopes| slopes.clone_ref(py)),
        }
    }
}

struct Caller<'a> {
    callbacks: &'a Callbacks,
    raised: Mutex<Option<PyErr>>,
}

impl Caller<'_> {
    fn call(&self, function: &Py<PyAny>, arguments: &[f64], cases: usize) -> Result<Vec<f64>> {
        let called = Python::attach(|py| {
            let arguments = matrix(py, arguments.to_vec(), (arguments.len() / cases, cases));
            let results = function.bind(py).call1((arguments,))?;
            Ok(results
                .extract::<PyReadonlyArray1<f64>>()?
                .as_array()
                .to_vec())
        });
        called.map_err(|error| {
            self.raised
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get_or_insert(error);
            Error::Interrupted
        })
    }
}

impl Equation for Caller<'_> {
    fn values(&self, arguments: &[f64], cases: usize) -> Result<Vec<f64>> {
        self.call(&self.callbacks.values, arguments, cases)
    }

    fn slopes(&self, arguments: &[f64], cases: usize) -> Option<Result<Vec<f64>>> {
        Some(self.call(self.callbacks.slopes.as_ref()?, arguments, cases))
    }
}

/// An exception from the function stops the task, and is raised as it was.
pub fn with_equation<R>(
    callbacks: Option<&Callbacks>,
    task: impl FnOnce(Option<&dyn Equation>) -> PyResult<R>,
) -> PyResult<R> {
    let Some(callbacks) = callbacks else {
        return task(None);
    };
    let caller = Caller {
        callbacks,
        raised: Mutex::new(None),
    };
    let result = task(Some(&caller));
    caller
        .raised
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .map_or(result, Err)
}
