//! A fit's held-out predictions, and the folds' own models. They are kept in memory only.

use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use super::model::{Model, Offset, WithNotes};
use super::table::Block;
use crate::fit;

#[pyclass(frozen, module = "ogive._core")]
pub struct HeldOut(pub fit::report::HeldOut);

#[pymethods]
impl HeldOut {
    /// Each part's rows.
    fn parts<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyArray1<u32>>> {
        self.0
            .cross_fit
            .0
            .iter()
            .map(|part| PyArray1::from_slice(py, &part.rows))
            .collect()
    }

    /// Row-major, for the rows of each part in turn.
    fn predictions<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        self.0.predictions.clone().into_pyarray(py)
    }

    /// As `Model.predict`, by the members that never saw this part.
    fn predict<'py>(
        &self,
        model: &Bound<'py, Model>,
        part: usize,
        blocks: Vec<Block<'py>>,
        offset: Offset<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        let part = self
            .0
            .cross_fit
            .0
            .get(part)
            .ok_or_else(|| PyIndexError::new_err(part))?;
        let py = model.py();
        let model = model.get();
        model.by_row(py, blocks, offset, n_jobs, 1, |job, table, offset| {
            model.0.predict_by(job, &part.members, table, offset)
        })
    }
}
