//! Models to bytes and back.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use super::call::within_memory;
use super::dynamic::DynamicModel;
use super::model::Model;
use crate::file::{self, Saved};

#[derive(FromPyObject)]
pub enum Either<'py> {
    Table(Bound<'py, Model>),
    Dynamic(Bound<'py, DynamicModel>),
}

#[pyfunction]
pub fn to_bytes(py: Python, model: Either, notes: &str) -> PyResult<Vec<u8>> {
    let model = match &model {
        Either::Table(model) => Saved::Table(&model.get().0),
        Either::Dynamic(model) => Saved::Dynamic(&model.get().0),
    };
    Ok(py.detach(|| within_memory(|| file::write(model, notes)))?)
}

/// The model, its notes, and the format version that those were written in.
#[pyfunction]
pub fn from_bytes(py: Python, bytes: &[u8]) -> PyResult<(Py<PyAny>, String, u32)> {
    let (model, notes) = py.detach(|| within_memory(|| file::read(bytes)))?;
    let model = match model {
        Saved::Table(model) => Model::new(py, *model).into_py_any(py),
        Saved::Dynamic(model) => DynamicModel(*model).into_py_any(py),
    };
    Ok((model?, notes, file::open(bytes)?.0))
}
