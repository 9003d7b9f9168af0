//! Arrays and columns borrowed from Python.

use ndarray::Axis;
use numpy::{PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::data::Matrix;
use crate::encoding::{Cells, Table};
use crate::error::{Result, ensure};

/// One or more columns. Python has made them aligned and of native byte order.
pub enum Block<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    Levels(PyReadonlyArray1<'py, i32>, Vec<String>),
}

// By hand, since a derived attempt that fails formats its error, which costs more than a small call.
impl<'py> FromPyObject<'_, 'py> for Block<'py> {
    type Error = PyErr;

    fn extract(block: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = block.cast::<PyArray2<f64>>() {
            Ok(Self::F64(array.try_readonly()?))
        } else if let Ok(array) = block.cast::<PyArray2<f32>>() {
            Ok(Self::F32(array.try_readonly()?))
        } else {
            block
                .extract()
                .map(|(codes, names)| Self::Levels(codes, names))
        }
    }
}

pub fn view<'a>(blocks: &'a [Block]) -> Result<Table<'a>> {
    let mut columns = Vec::new();
    let mut lengths = Vec::new();
    macro_rules! split {
        ($array:expr, $cells:path) => {{
            let array = $array.as_array();
            lengths.push(array.nrows());
            columns.extend(
                (0..array.ncols()).map(|column| $cells(array.index_axis_move(Axis(1), column))),
            );
        }};
    }
    for block in blocks {
        match block {
            Block::F64(array) => split!(array, Cells::F64),
            Block::F32(array) => split!(array, Cells::F32),
            Block::Levels(codes, names) => {
                lengths.push(codes.as_array().len());
                columns.push(Cells::Levels {
                    codes: codes.as_array(),
                    names,
                });
            }
        }
    }
    lengths.dedup();
    ensure!(
        lengths.len() == 1 && !columns.is_empty(),
        Data,
        "a table needs columns of one length"
    );
    let whole = match blocks {
        [Block::F64(array)] => array
            .as_array()
            .to_slice()
            .map(|all| Matrix::new(all, columns.len())),
        [Block::F32(array)] => array
            .as_array()
            .to_slice()
            .map(|all| Matrix::new(all, columns.len())),
        _ => None,
    };
    Ok(Table {
        rows: lengths[0],
        columns,
        whole,
    })
}
