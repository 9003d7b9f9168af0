//! What `ogive.baselines` and `compare` need: tables as matrices, folds, and three methods. Their
//! fitted values are plain data, held in Python.

use faer::{Mat, MatRef};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use super::call::{self, plain};
use super::fit::order;
use super::model::{WithNotes, matrix, slice};
use super::table::{self, Block};
use crate::baselines::Sample;
use crate::baselines::mars::Mars;
use crate::baselines::nonlinear_pls::NonlinearPls;
use crate::baselines::pursuit::Pursuit;
use crate::data::{Matrix, Rows};
use crate::encoding::{Encoder, Encoding, TrainingRows};
use crate::error::ensure;
use crate::features::Style;
use crate::fit::split::Fold;
use crate::random::Seed;
use crate::{fit, limits};

/// Rows predicted between checks for an interruption.
const CHUNK: usize = 4_096;

/// An encoding, and the inputs that it gives.
#[pyclass(frozen, module = "ogive._core")]
pub struct Design(Encoding);

#[pymethods]
impl Design {
    #[new]
    fn new(columns: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Encoding {
            columns: call::parse(columns)?,
        }))
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>,)> {
        Ok((self.encoding(py)?,))
    }

    #[staticmethod]
    fn learn(
        py: Python,
        blocks: Vec<Block>,
        names: Vec<String>,
        y: PyReadonlyArray2<f64>,
        weights: Option<PyReadonlyArray1<f64>>,
    ) -> PyResult<Self> {
        let table = table::view(&blocks)?;
        let y = y.as_array();
        ensure!(y.nrows() == table.rows, Data, "X and y differ in length");
        let weights = slice(&weights, table.rows)?;
        call::run(py, Some(1), usize::MAX, None, |job| {
            let all = TrainingRows::new(&names, &table, Rows::First(table.rows));
            Encoding::learn(
                job,
                &TrainingRows {
                    weights,
                    y: Some(y),
                    ..all
                },
                false,
            )
            .map(Self)
        })
    }

    fn apply<'py>(&self, py: Python<'py>, blocks: Vec<Block<'py>>) -> PyResult<WithNotes<'py>> {
        let table = table::view(&blocks)?;
        let inputs = self.0.features(Style::Fenced);
        let rows = Rows::First(table.rows);
        let columns = table.columns.len();
        let (values, notes) = call::run(py, Some(1), 30 * table.rows * columns, None, |job| {
            let encoder = Encoder::new(&self.0, &table)?;
            let mut encoded = limits::zeros::<f64>(table.rows, columns)?;
            encoder.fill_matrix(job, &mut encoded)?;
            Ok((
                inputs.matrix(job, &Matrix::new(&encoded, columns), rows)?,
                encoder.review(rows)?,
            ))
        })?;
        Ok((
            matrix(py, values, (table.rows, inputs.len())),
            plain(py, &notes)?,
        ))
    }

    /// For each input: its name, and (a, b) with input = a·(the user's value) + b.
    fn inputs(&self) -> Vec<(String, (f64, f64))> {
        self.0
            .features(Style::Fenced)
            .inputs
            .iter()
            .map(|input| (self.0.input_name(input), self.0.input_line(input)))
            .collect()
    }

    fn encoding<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.columns)
    }

    fn kinds(&self) -> Vec<&'static str> {
        self.0.kinds()
    }
}

type Positions<'py> = Bound<'py, PyArray1<u32>>;

/// As `fit` would cut them: groups and copies stay together, classes are spread evenly, and rows in
/// time order are held out in blocks.
#[pyfunction]
pub fn folds<'py>(
    blocks: Vec<Block<'py>>,
    y: PyReadonlyArray2<'py, f64>,
    n_classes: Option<usize>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    time: Option<PyReadonlyArray1<'py, f64>>,
    count: usize,
    seed: u64,
) -> PyResult<Vec<(Positions<'py>, Positions<'py>)>> {
    let py = y.py();
    let table = table::view(&blocks)?;
    let y = y.as_array();
    let groups = slice(&groups, table.rows)?;
    let order = order(slice(&time, table.rows)?, false);
    ensure!(y.nrows() == table.rows, Data, "X and y differ in length");
    let folds = call::run(py, Some(1), usize::MAX, None, |job| {
        let rows = &Vec::from_iter(0..table.rows as u32);
        let survey = fit::split::Survey {
            table: &table,
            y,
            n_classes,
            rows,
            groups,
            order,
        };
        Ok(survey
            .splitter(job)?
            .0
            .folds(rows, count, count, Seed(seed)))
    })?;
    Ok(folds
        .into_iter()
        .map(|fold| (fold.train.into_pyarray(py), fold.held_out.into_pyarray(py)))
        .collect())
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Mars {
        degrees: Vec<usize>,
        most_terms: usize,
    },
    Pursuit {
        count: Option<usize>,
    },
    NonlinearPls {
        count: Option<usize>,
        nodes: usize,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fitted {
    Mars(Mars),
    Pursuit(Pursuit),
    NonlinearPls(NonlinearPls),
}

fn owned(array: &PyReadonlyArray2<f64>) -> Mat<f64> {
    let view = array.as_array();
    Mat::from_fn(view.nrows(), view.ncols(), |row, column| {
        view[(row, column)]
    })
}

/// Read from the attributes of `ogive.baselines._base.Sample`.
#[derive(FromPyObject)]
pub struct Arrays<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray2<'py, f64>,
    weights: PyReadonlyArray1<'py, f64>,
    folds: Vec<[PyReadonlyArray1<'py, u32>; 2]>,
    seed: u64,
}

#[pyfunction]
pub fn fit_baseline<'py>(
    method: &Bound<'py, PyAny>,
    sample: Arrays<'py>,
    n_jobs: Option<isize>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = method.py();
    let method = call::parse(method)?;
    let seed = Seed(sample.seed);
    let folds: Vec<Fold> = sample.folds.iter().map(super::fit::fold).collect();
    let sample = Sample {
        x: owned(&sample.x),
        y: owned(&sample.y),
        weights: sample.weights.as_array().to_vec(),
    };
    let fitted = call::run(py, n_jobs, usize::MAX, None, |job| match method {
        Method::Mars {
            degrees,
            most_terms,
        } => Mars::fit(job, sample, &degrees, most_terms).map(Fitted::Mars),
        Method::Pursuit { count } => {
            Pursuit::fit(job, sample, &folds, count, seed).map(Fitted::Pursuit)
        }
        Method::NonlinearPls { count, nodes } => {
            NonlinearPls::fit(job, sample, &folds, count, nodes, seed).map(Fitted::NonlinearPls)
        }
    })?;
    plain(py, &fitted)
}

#[pyfunction]
pub fn predict_baseline<'py>(
    fitted: &Bound<'py, PyAny>,
    x: PyReadonlyArray2<'py, f64>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let py = fitted.py();
    let fitted = call::parse(fitted)?;
    let rows = x.shape()[0];
    let inputs = x.shape()[1];
    ensure!(x.is_c_contiguous(), Data, "the inputs must be row-major");
    let x = MatRef::from_row_major_slice(x.as_slice()?, rows, inputs);
    let values = call::run(py, Some(1), 500 * rows, None, |job| {
        let mut values = Vec::new();
        for start in (0..rows).step_by(CHUNK) {
            let x = x.subrows(start, CHUNK.min(rows - start)).to_owned();
            let part = match &fitted {
                Fitted::Mars(model) => model.predict(x.as_ref()),
                Fitted::Pursuit(model) => model.predict(x.as_ref()),
                Fitted::NonlinearPls(model) => model.predict(job, x.as_ref())?,
            };
            values.extend(part.row_iter().flat_map(|row| row.iter().copied()));
            job.check()?;
        }
        Ok(values)
    })?;
    let shape = (rows, values.len() / rows.max(1));
    Ok(matrix(py, values, shape))
}
