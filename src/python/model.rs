//! A model fitted to a table.

use std::cell::Cell;

use ndarray::{Array2, Array3};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArray3, PyReadonlyArray1, PyReadonlyArray2,
    PyReadwriteArray3,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use serde::Serialize;

use super::call::{self, plain};
use super::row::Keys;
use super::table::{self, Block};
use crate::data::{Rows, View2};
use crate::encoding::{self, Observed, Table};
use crate::error::{Result, ensure};
use crate::fit::distill::distill;
use crate::fit::split::repeats::row_hashes;
use crate::model::{Scored, Scorer};
use crate::parallel::Job;
use crate::random::Seed;

#[pyclass(frozen, module = "ogive._core")]
pub struct Model(pub crate::model::Model, Keys);

thread_local! {
    static SCORER: Cell<Option<Box<Scorer>>> = const { Cell::new(None) };
}

pub type Offset<'py> = Option<PyReadonlyArray2<'py, f64>>;

type Spread<'py> = (Bound<'py, PyArray3<f64>>, Bound<'py, PyAny>, Bound<'py, PyAny>);
pub type WithNotes<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyAny>);

pub fn matrix<T: numpy::Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: (usize, usize),
) -> Bound<'_, PyArray2<T>> {
    Array2::from_shape_vec(shape, values).expect("the core fills whole rows").into_pyarray(py)
}

impl Model {
    pub fn new(py: Python, model: crate::model::Model) -> Self {
        let keys = Keys::new(py, &model.encoding);
        Self(model, keys)
    }

    /// Runs a task that gives some numbers for each row of a table, and notes. It costs about as
    /// much as so many `passes` through the model.
    pub fn by_row<'py, Notes: Serialize + Send>(
        &self,
        py: Python<'py>,
        (blocks, offset): (Vec<Block<'py>>, Offset<'py>),
        (n_jobs, passes): (Option<isize>, usize),
        task: impl FnOnce(&Job, &Table, Option<View2<f64>>) -> Result<(Vec<f64>, Notes)> + Send,
    ) -> PyResult<WithNotes<'py>> {
        let (table, offset) =
            (table::view(&blocks)?, offset.as_ref().map(|offset| offset.as_array()));
        let work = table.rows.saturating_mul(self.0.work()).saturating_mul(passes);
        let (values, notes) = call::run(py, n_jobs, work, None, |job| task(job, &table, offset))?;
        let shape = (table.rows, values.len() / table.rows.max(1));
        Ok((matrix(py, values, shape), plain(py, &notes)?))
    }
}

#[pymethods]
impl Model {
    fn predict<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Offset<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        self.by_row(py, (blocks, offset), (n_jobs, 1), |job, table, offset| {
            self.0.predict(job, table, offset)
        })
    }

    /// An array, or with `reduce` the one prediction or the likeliest class's position. `None` if
    /// the row needs reading as a table.
    fn predict_one(&self, row: &Bound<PyAny>, reduce: bool) -> PyResult<Option<Py<PyAny>>> {
        let (py, encoding, mut scorer) =
            (row.py(), &self.0.encoding, SCORER.take().unwrap_or_default());
        scorer.encoded.resize(encoding.columns.len(), 0.0);
        let take = |column: usize, cell: encoding::Cell| {
            encoding.encode_cell(column, cell).map(|value| scorer.encoded[column] = value)
        };
        let answer =
            self.1.read(encoding, row, take).map(|()| match scorer.score_encoded(&self.0) {
                values if !reduce => PyArray1::from_slice(py, values).into_py_any(py),
                &[value] => value.into_py_any(py),
                values => (0..values.len())
                    .fold(0, |best, k| if values[k] > values[best] { k } else { best })
                    .into_py_any(py),
            });
        SCORER.set(Some(scorer));
        answer.transpose()
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        layer: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        self.by_row(py, (blocks, None), (n_jobs, 1), |job, table, _| {
            self.0.transform(job, table, layer)
        })
    }

    /// Rows × (predictions·columns).
    fn gradient<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Offset<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        self.by_row(py, (blocks, offset), (n_jobs, 3), |job, table, offset| {
            self.0.gradient(job, table, offset)
        })
    }

    /// Rows × responses × (prediction, standard deviation); for each response, how to find the
    /// multiple of that at this level; and notes.
    fn spread<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Offset<'py>,
        n_jobs: Option<isize>,
        level: f64,
        of_mean: bool,
    ) -> PyResult<Spread<'py>> {
        let (table, offset) =
            (table::view(&blocks)?, offset.as_ref().map(|offset| offset.as_array()));
        let size = self.0.uncertainty.delta.as_ref().map_or(0, |delta| delta.alpha.len());
        let work = table.rows.max(size).saturating_mul(5 * self.0.work() + size * size);
        let found = call::run(py, n_jobs, work, None, |job| {
            self.0.spread(job, &table, offset, level, of_mean)
        })?;
        let shape = (table.rows, self.0.response.n_outputs, 2);
        let pairs = Array3::from_shape_vec(shape, found.pairs).expect("the core fills whole rows");
        Ok((pairs.into_pyarray(py), plain(py, &found.multiples)?, plain(py, &found.notes)?))
    }

    /// The small model, and its summary and fidelity.
    fn distill<'py>(
        &self,
        hidden: &Bound<'py, PyAny>,
        blocks: Option<Vec<Block<'py>>>,
        seed: u64,
        n_jobs: Option<isize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Self, Bound<'py, PyAny>)> {
        let (py, hidden, table) =
            (hidden.py(), call::parse(hidden)?, blocks.as_deref().map(table::view).transpose()?);
        let (model, summary, fidelity) =
            call::run(py, n_jobs, usize::MAX, progress.as_ref(), |job| {
                distill(job, &self.0, hidden, table.as_ref(), Seed(seed))
            })?;
        Ok((Self::new(py, model), plain(py, &(summary, fidelity))?))
    }

    fn set_thresholds(&self, level: f64) -> Option<Vec<f64>> {
        self.0.set_thresholds(level)
    }

    /// A number for each row, the same for rows that are equal in y and in every column in use.
    fn row_hashes<'py>(
        &self,
        blocks: Vec<Block<'py>>,
        y: PyReadonlyArray2<'py, f64>,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyArray1<u64>>> {
        let (py, table, y) = (y.py(), table::view(&blocks)?, y.as_array());
        ensure!(y.nrows() == table.rows, Data, "X and y differ in length");
        let work = table.rows.saturating_mul(60 * table.columns.len());
        let hash = |job: &Job| row_hashes(job, &self.0.encoding, &table, y);
        Ok(call::run(py, n_jobs, work, None, hash)?.into_pyarray(py))
    }

    /// The members, the response's scale and the precision: with the encoding, all that prediction
    /// uses.
    fn structure<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &(&self.0.members, &self.0.response, self.0.precision))
    }

    /// Whether `partial_fit` began it.
    fn is_stream(&self) -> bool {
        self.0.resume.streaming
    }

    fn link<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.response.criterion.link)
    }

    /// The measures of these predictions, on the rows with a weight above zero.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        y: PyReadonlyArray2<'py, f64>,
        predictions: PyReadonlyArray2<'py, f64>,
        weights: Option<PyReadonlyArray1<'py, f64>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (y, predictions, response) = (y.as_array(), predictions.as_array(), &self.0.response);
        let columns = if response.is_classes() { 1 } else { response.n_outputs };
        ensure!(
            y.ncols() == columns,
            Data,
            "y has {} columns, but the model has {columns}",
            y.ncols()
        );
        let weights = slice(&weights, y.nrows())?;
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let rows: Vec<u32> =
            (0..y.nrows() as u32).filter(|&row| weight(row as usize) > 0.0).collect();
        Observed { y, offset: None, weights }.check(
            &vec!["y".to_owned(); y.ncols()],
            response.criterion,
            Rows::Listed(&rows),
        )?;
        let predictions: Vec<f64> =
            rows.iter().flat_map(|&row| predictions.row(row as usize)).copied().collect();
        let scored = Scored { y, rows: &rows, predictions: &predictions, weight: &weight };
        plain(
            py,
            &call::run(py, Some(1), 100 * predictions.len(), None, |job| {
                scored.measure(job, response)
            })?,
        )
    }

    fn extrapolation<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        by_column: bool,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let table = table::view(&blocks)?;
        let (width, work) = (
            if by_column { table.columns.len() } else { 1 },
            table.rows.saturating_mul(500 * table.columns.len()),
        );
        let values =
            call::run(py, n_jobs, work, None, |job| self.0.extrapolation(job, &table, by_column))?;
        Ok(matrix(py, values, (table.rows, width)))
    }

    fn centres<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.centres())
    }

    /// The inputs' names, and the networks, of the member that `transform` reads.
    fn leading_member<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let member = self.0.leading_member();
        let names: Vec<String> =
            member.features.inputs.iter().map(|input| self.0.encoding.input_name(input)).collect();
        plain(py, &(names, &member.networks))
    }

    fn encoding<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.encoding.columns)
    }

    fn kinds(&self) -> Vec<&'static str> {
        self.0.encoding.kinds()
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.coefficients())
    }
}

/// Turns the result of `Model.spread` into lower and upper bounds, in place.
#[pyfunction]
pub fn to_bounds(mut pairs: PyReadwriteArray3<f64>, multiples: Vec<f64>) -> PyResult<()> {
    for (pair, multiple) in
        pairs.as_slice_mut()?.as_chunks_mut::<2>().0.iter_mut().zip(multiples.iter().cycle())
    {
        (pair[0], pair[1]) = (pair[0] - multiple * pair[1], pair[0] + multiple * pair[1]);
    }
    Ok(())
}

pub fn slice<'a, T: numpy::Element>(
    array: &'a Option<PyReadonlyArray1<T>>,
    rows: usize,
) -> PyResult<Option<&'a [T]>> {
    let values = array.as_ref().map(|array| array.as_slice()).transpose()?;
    ensure!(
        values.is_none_or(|values| values.len() == rows),
        Data,
        "an argument does not have {rows} rows"
    );
    Ok(values)
}
