//! What the interface asks about cells, apart from any model.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::call::{self, plain};
use super::model::slice;
use super::table::{self, Block};
use crate::data::Rows;
use crate::error::ensure;
use crate::{encoding, limits};

/// Values of y, among the rows with some weight, that are probably not measurements.
#[pyfunction]
pub fn doubts<'py>(
    y: PyReadonlyArray2<'py, f64>,
    blocks: Option<Vec<Block<'py>>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = y.py();
    let y = y.as_array();
    let table = blocks.as_deref().map(table::view).transpose()?;
    let weights = slice(&weights, y.nrows())?;
    ensure!(
        table.iter().all(|table| table.rows == y.nrows()),
        Data,
        "X and y differ in length"
    );
    let doubts = call::run(py, Some(1), 30 * y.len(), None, |job| {
        limits::room_for_rows(y.nrows(), 0)?;
        let counts = |&row: &u32| weights.is_none_or(|weights| weights[row as usize] > 0.0);
        let rows: Vec<u32> = (0..y.nrows() as u32).filter(counts).collect();
        encoding::doubts(job, y, table.as_ref(), Rows::of(&rows))
    })?;
    plain(py, &doubts)
}

/// The other ways in which a level that is a boolean or a whole number may be written.
#[pyfunction]
pub fn spellings(level: &str) -> Vec<String> {
    encoding::spellings(level)
}
