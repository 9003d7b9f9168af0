//! The bare network, on matrices that Python has made contiguous.

use numpy::{
    IntoPyArray, PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::call;
use super::model::matrix;
use crate::data::{Data, Matrix, Rows};
use crate::error::{Error, Result, ensure};
use crate::kernel::Architecture;
use crate::kernel::function::Function;
use crate::kernel::loss::{Criterion, Link};
use crate::limits;
use crate::optim::objective::{Setup, feedforward};
use crate::random::Seed;
use crate::simd::{Precision, with_precision};

#[pyclass(frozen, module = "ogive._core")]
pub struct Network {
    architecture: Architecture,
    criterion: Criterion,
    precision: Precision,
}

enum Floats<'py> {
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
}

impl<'py> Floats<'py> {
    fn new(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        Ok(match array.cast::<PyArrayDyn<f32>>() {
            Ok(array) => Self::F32(array.try_readonly()?),
            Err(_) => Self::F64(array.cast::<PyArrayDyn<f64>>()?.try_readonly()?),
        })
    }

    /// With its number of rows. A vector is one column.
    fn matrix(&self, name: &str, allowed_columns: &[usize]) -> PyResult<(Matrix<'_>, usize)> {
        let (shape, is_row_major, column) = match self {
            Self::F32(array) => (
                array.shape(),
                array.is_c_contiguous(),
                Matrix::new(array.as_slice()?, 1),
            ),
            Self::F64(array) => (
                array.shape(),
                array.is_c_contiguous(),
                Matrix::new(array.as_slice()?, 1),
            ),
        };
        let columns = shape.get(1).copied().unwrap_or(1);
        let fits =
            is_row_major && matches!(shape.len(), 1 | 2) && allowed_columns.contains(&columns);
        ensure!(
            fits,
            Data,
            "{name} has shape {shape:?}, but needs {} columns",
            allowed_columns[0]
        );
        limits::check(shape[0], limits::ROWS, "rows")?;
        Ok((Matrix { columns, ..column }, shape[0]))
    }
}

impl Network {
    fn weights<'a>(&self, weights: &'a PyReadonlyArray1<f64>) -> PyResult<&'a [f64]> {
        let weights = weights.as_slice()?;
        let size = self.architecture.n_weights();
        ensure!(
            weights.len() == size,
            Data,
            "the network has {size} weights, not {}",
            weights.len()
        );
        Ok(weights)
    }

    fn check_targets(&self, y: &Matrix, rows: usize) -> Result<()> {
        let classes = self.architecture.n_outputs as f64;
        let is_valid: &dyn Fn(f64) -> bool = match self.criterion.link {
            Link::Softmax if y.columns == 1 => &|y| y.fract() == 0.0 && (0.0..classes).contains(&y),
            Link::Softmax | Link::Logit => &|y| (0.0..=1.0).contains(&y),
            _ => return Ok(()),
        };
        let bad = (0..rows).find(|&row| (0..y.columns).any(|column| !is_valid(y.get(row, column))));
        bad.map_or(Ok(()), |row| {
            Err(Error::Data(format!(
                "y in row {row} is neither a class number nor a probability"
            )))
        })
    }
}

#[pymethods]
impl Network {
    #[new]
    fn new(
        n_inputs: usize,
        hidden: &Bound<PyAny>,
        n_outputs: usize,
        skip: bool,
        log_loss: bool,
        dtype: &Bound<PyAny>,
    ) -> PyResult<Self> {
        Ok(Self {
            architecture: Architecture::new(n_inputs, call::parse(hidden)?, n_outputs, skip)?,
            criterion: if log_loss {
                Criterion::log_loss(n_outputs)
            } else {
                Criterion::LEAST_SQUARES
            },
            precision: call::parse(dtype)?,
        })
    }

    fn random_weights<'py>(&self, py: Python<'py>, seed: u64) -> Bound<'py, PyArray1<f64>> {
        self.architecture
            .random_weights(&mut Seed(seed).rng())
            .into_pyarray(py)
    }

    /// Rows × outputs, or with `jacobian` rows × (outputs·weights).
    fn apply<'py>(
        &self,
        py: Python<'py>,
        weights: PyReadonlyArray1<'py, f64>,
        x: &Bound<'py, PyAny>,
        jacobian: bool,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let architecture = &self.architecture;
        let link = self.criterion.link;
        let weights = self.weights(&weights)?;
        let x = Floats::new(x)?;
        let (x, rows) = x.matrix("X", &[architecture.n_inputs])?;
        let width = architecture.n_outputs * if jacobian { weights.len() } else { 1 };
        let work = rows.saturating_mul(architecture.work() + 8 * width);
        with_precision!(self.precision, T => {
            let values = call::run(py, n_jobs, work, None, |job| {
                let function = Function { job, architecture, link, weights };
                if jacobian { function.jacobian::<T>(x, rows) } else { function.predict(x, rows) }
            })?;
            Ok(matrix(py, values, (rows, width)).into_any())
        })
    }

    fn loss_and_gradient<'py>(
        &self,
        py: Python<'py>,
        weights: PyReadonlyArray1<'py, f64>,
        x: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
        sample_weight: Option<PyReadonlyArray1<'py, f64>>,
        n_jobs: Option<isize>,
    ) -> PyResult<(f64, Bound<'py, PyArray1<f64>>)> {
        let architecture = &self.architecture;
        let weights = self.weights(&weights)?;
        let x = Floats::new(x)?;
        let y = Floats::new(y)?;
        let (x, rows) = x.matrix("X", &[architecture.n_inputs])?;
        let codes = if self.criterion.link == Link::Softmax {
            1
        } else {
            architecture.n_outputs
        };
        let (y, y_rows) = y.matrix("y", &[architecture.n_outputs, codes])?;
        let row_weights = sample_weight
            .as_ref()
            .map(|weights| weights.as_slice())
            .transpose()?;
        let agree = y_rows == rows && row_weights.is_none_or(|weights| weights.len() == rows);
        ensure!(
            agree,
            Data,
            "y and sample_weight need an entry for each of the {rows} rows of X"
        );
        self.check_targets(&y, rows)?;

        let mut gradient = vec![0.0; weights.len()];
        let loss = call::run(
            py,
            n_jobs,
            rows.saturating_mul(3 * architecture.work()),
            None,
            |job| {
                let data = Data {
                    x,
                    y,
                    weights: row_weights,
                    offset: None,
                };
                let setup = Setup::bare(job, data, architecture, self.criterion, self.precision);
                feedforward(setup, Rows::First(rows)).evaluate(weights, Some(&mut gradient))
            },
        )?;
        Ok((loss, gradient.into_pyarray(py)))
    }
}
