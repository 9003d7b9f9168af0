//! A fit's checked settings, which Python holds and sends to workers but cannot change.

use pyo3::prelude::*;

use super::call::{self, plain};
use crate::fit::settings;
use crate::source::partitions::{decode, encode};

/// The parameters of one call, once they have passed every check.
#[pyclass(frozen, module = "ogive._core")]
pub struct Settings(pub settings::Settings);

#[pymethods]
impl Settings {
    #[staticmethod]
    fn check(parameters: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(settings::Settings::new(&call::parse(parameters)?)?))
    }

    /// For pickle alone.
    #[new]
    fn new(packed: &[u8]) -> PyResult<Self> {
        Ok(Self(decode(packed)?))
    }

    fn __getnewargs__(&self) -> (Vec<u8>,) {
        (encode(&self.0),)
    }

    fn for_columns(&self, mask: Option<Vec<Vec<usize>>>, identifiers: Vec<usize>) -> Self {
        Self(self.0.for_columns(mask, identifiers))
    }

    #[getter]
    fn loss<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.loss().name())
    }

    #[getter]
    fn link<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.loss().link())
    }

    #[getter]
    fn seed(&self) -> u64 {
        self.0.seed().0
    }

    #[getter]
    fn is_partial(&self) -> bool {
        self.0.is_partial()
    }

    #[getter]
    fn needs_memory(&self) -> Option<&'static str> {
        self.0.needs_memory()
    }
}
