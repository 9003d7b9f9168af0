//! One row from Python, read without making a table of it.

use numpy::{Element, PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArrayMethods, dtype};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::encoding::{Cell, Encoding, Kind};
use crate::simd::Real;

/// The columns' names as Python's own strings, whose hashes it remembers.
pub struct Keys(Vec<Py<PyString>>);

impl Keys {
    pub fn new(py: Python, encoding: &Encoding) -> Self {
        Self(
            encoding
                .columns
                .iter()
                .map(|column| PyString::intern(py, &column.name).unbind())
                .collect(),
        )
    }

    /// Gives each column's cell to `take`. Returns `None` for anything that is not plain numbers
    /// and text, or that `take` declines: the caller then reads the row as a table, which gives
    /// every warning and error in one place.
    #[inline]
    pub fn read(
        &self,
        encoding: &Encoding,
        row: &Bound<PyAny>,
        mut take: impl FnMut(usize, Cell) -> Option<()>,
    ) -> Option<()> {
        let count = self.0.len();
        if let Ok(array) = row.cast::<PyArray1<f64>>() {
            return read_array(array, count, take);
        } else if let Ok(array) = row.cast::<PyArray1<f32>>() {
            return read_array(array, count, take);
        }
        let mut item = |column: usize, value: &Bound<PyAny>| {
            let cell = if let Ok(number) = value.cast::<PyFloat>() {
                Cell::Number(number.value())
            } else if let Ok(text) = value.cast_exact::<PyString>() {
                Cell::Text(text.to_str().ok()?)
            } else if value.is_instance_of::<PyInt>() || is_numpy_number(value) {
                Cell::Number(value.extract().ok()?)
            } else {
                value.is_none().then_some(Cell::Number(f64::NAN))?
            };
            take(column, cell)
        };
        if let Ok(dict) = row.cast_exact::<PyDict>() {
            let used =
                self.0.iter().enumerate().filter(|(column, _)| {
                    !matches!(encoding.columns[*column].kind, Kind::Ignored(_))
                });
            used.into_iter()
                .try_for_each(|(column, key)| item(column, &dict.get_item(key).ok()??))
        } else if row.is_exact_instance_of::<PyList>() || row.is_exact_instance_of::<PyTuple>() {
            (row.len().ok()? == count).then_some(())?;
            (0..count).try_for_each(|column| item(column, &row.get_item(column).ok()?))
        } else {
            item(0, (count == 1).then_some(row)?)
        }
    }
}

fn read_array<T: Real + Element>(
    array: &Bound<PyArray1<T>>,
    count: usize,
    mut take: impl FnMut(usize, Cell) -> Option<()>,
) -> Option<()> {
    let array = array
        .try_readonly()
        .ok()
        .filter(|array| array.len() == count && array.is_aligned())?;
    array
        .as_array()
        .iter()
        .enumerate()
        .try_for_each(|(column, value)| take(column, Cell::Number(value.widen())))
}

fn is_numpy_number(value: &Bound<PyAny>) -> bool {
    let py = value.py();
    let types = [
        dtype::<i64>(py),
        dtype::<f32>(py),
        dtype::<i32>(py),
        dtype::<bool>(py),
    ];
    types
        .iter()
        .any(|each| value.is_exact_instance(&each.typeobj()))
}
