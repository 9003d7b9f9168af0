//! A model fitted to a table.

use std::cell::Cell;
use std::collections::BTreeSet;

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
use crate::encoding;
use crate::encoding::Table;
use crate::error::{Result, ensure};
use crate::features::Form;
use crate::fit::distill::{Distilled, distill};
use crate::fit::split::repeats::row_hashes;
use crate::heads::{LoweredHeads, Observed, Scored};
use crate::kernel::Basis;
use crate::members::{LoweredMember, Member, Network};
use crate::model::Scorer;
use crate::parallel::Job;
use crate::random::Seed;

#[derive(Serialize)]
struct LoweredModel<'a> {
    members: Vec<LoweredMember<'a>>,
    heads: Vec<LoweredHeads>,
}

#[derive(Serialize)]
struct LeadingMember<'a> {
    input_names: Vec<String>,
    input_columns: Vec<usize>,
    basis: Option<&'a Basis>,
    networks: &'a [Network],
}

/// A fitted model, with its columns' names as Python's own strings.
#[pyclass(frozen, module = "ogive._core")]
pub struct Model(pub crate::model::Model, Keys);

thread_local! {
    static SCORER: Cell<Option<Box<Scorer>>> = const { Cell::new(None) };
}

pub type Offset<'py> = Option<PyReadonlyArray2<'py, f64>>;

type Spread<'py> = (
    Bound<'py, PyArray3<f64>>,
    Bound<'py, PyAny>,
    Bound<'py, PyAny>,
);
pub type WithNotes<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyAny>);

pub fn matrix<T: numpy::Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: (usize, usize),
) -> Bound<'_, PyArray2<T>> {
    Array2::from_shape_vec(shape, values)
        .expect("the core fills whole rows")
        .into_pyarray(py)
}

impl Model {
    pub fn new(py: Python, model: crate::model::Model) -> Self {
        let keys = Keys::new(py, &model.encoding);
        Self(model, keys)
    }

    /// Runs a task that gives some numbers for each row of a table, and notes. It costs about as
    /// much as this many `passes` through the model.
    pub fn by_row<'py, Notes: Serialize + Send>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Offset<'py>,
        n_jobs: Option<isize>,
        passes: usize,
        task: impl FnOnce(&Job, &Table, Option<View2<f64>>) -> Result<(Vec<f64>, Notes)> + Send,
    ) -> PyResult<WithNotes<'py>> {
        let table = table::view(&blocks)?;
        let offset = offset.as_ref().map(|offset| offset.as_array());
        let work = table
            .rows
            .saturating_mul(self.0.work())
            .saturating_mul(passes);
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
        self.by_row(py, blocks, offset, n_jobs, 1, |job, table, offset| {
            self.0.predict(job, table, offset)
        })
    }

    /// An array, or with `reduce` the one prediction or the likeliest class's position. `None` if
    /// the row needs reading as a table.
    fn predict_one(&self, row: &Bound<PyAny>, reduce: bool) -> PyResult<Option<Py<PyAny>>> {
        let py = row.py();
        let encoding = &self.0.encoding;
        let mut scorer = SCORER.take().unwrap_or_default();
        let encoded = scorer.next_row(&self.0);
        let take = |column: usize, cell: encoding::Cell| {
            encoding
                .encode_cell(column, cell)
                .map(|value| encoded[column] = value)
        };
        let answer =
            self.1
                .read(encoding, row, take)
                .map(|()| match scorer.score_encoded(&self.0) {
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
        self.by_row(py, blocks, None, n_jobs, 1, |job, table, _| {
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
        self.by_row(py, blocks, offset, n_jobs, 3, |job, table, offset| {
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
        let table = table::view(&blocks)?;
        let offset = offset.as_ref().map(|offset| offset.as_array());
        let size = self
            .0
            .uncertainty
            .delta
            .as_ref()
            .map_or(0, |delta| delta.alpha.len());
        let work = table
            .rows
            .max(size)
            .saturating_mul(5 * self.0.work() + size * size);
        let found = call::run(py, n_jobs, work, None, |job| {
            self.0.spread(job, &table, offset, level, of_mean)
        })?;
        let shape = (table.rows, found.multiples.len(), 2);
        let pairs = Array3::from_shape_vec(shape, found.pairs).expect("the core fills whole rows");
        Ok((
            pairs.into_pyarray(py),
            plain(py, &found.multiples)?,
            plain(py, &found.notes)?,
        ))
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
        let py = hidden.py();
        let hidden = call::parse(hidden)?;
        let table = blocks.as_deref().map(table::view).transpose()?;
        let Distilled {
            model,
            summary,
            fidelity,
        } = call::run(py, n_jobs, usize::MAX, progress.as_ref(), |job| {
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
        let py = y.py();
        let table = table::view(&blocks)?;
        let y = y.as_array();
        ensure!(y.nrows() == table.rows, Data, "X and y differ in length");
        let work = table.rows.saturating_mul(60 * table.columns.len());
        let hash = |job: &Job| row_hashes(job, &self.0.encoding, &table, y);
        Ok(call::run(py, n_jobs, work, None, hash)?.into_pyarray(py))
    }

    /// The members and the heads as steps. With the encoding, that is all that prediction uses.
    fn lower<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let members = self.0.members.iter().map(Member::lower).collect();
        plain(
            py,
            &LoweredModel {
                members,
                heads: self.0.heads.lower(),
            },
        )
    }

    /// The columns that some member keeps within limits.
    fn limited_columns(&self) -> BTreeSet<usize> {
        let inputs = self
            .0
            .members
            .iter()
            .flat_map(|member| &member.features.inputs);
        inputs
            .filter(|input| matches!(input.form, Form::Limited { .. }))
            .map(|input| input.column)
            .collect()
    }

    /// Turns the result of `spread` into lower and upper bounds, in place.
    fn to_bounds(&self, mut pairs: PyReadwriteArray3<f64>, multiples: Vec<f64>) -> PyResult<()> {
        self.0.to_bounds(pairs.as_slice_mut()?, &multiples);
        Ok(())
    }

    /// Whether `partial_fit` began it.
    fn is_stream(&self) -> bool {
        self.0.resume.streaming
    }

    /// The measures of these predictions, on the rows with a weight above zero.
    fn measure<'py>(
        &self,
        py: Python<'py>,
        y: PyReadonlyArray2<'py, f64>,
        predictions: PyReadonlyArray2<'py, f64>,
        weights: Option<PyReadonlyArray1<'py, f64>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let y = y.as_array();
        let predictions = predictions.as_array();
        let heads = &self.0.heads;
        let columns = heads.len();
        ensure!(
            y.ncols() == columns,
            Data,
            "y has {} columns, but the model has {columns}",
            y.ncols()
        );
        let weights = slice(&weights, y.nrows())?;
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let rows: Vec<u32> = (0..y.nrows() as u32)
            .filter(|&row| weight(row as usize) > 0.0)
            .collect();
        heads.check(
            &vec!["y".to_owned(); y.ncols()],
            &Observed {
                y,
                offset: None,
                weights,
            },
            Rows::Listed(&rows),
        )?;
        let predictions: Vec<f64> = rows
            .iter()
            .flat_map(|&row| predictions.row(row as usize))
            .copied()
            .collect();
        let scored = Scored {
            y,
            rows: &rows,
            predictions: &predictions,
            weight: &weight,
        };
        plain(
            py,
            &call::run(py, Some(1), 100 * predictions.len(), None, |job| {
                heads.measure(job, scored)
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
        let width = if by_column { table.columns.len() } else { 1 };
        let work = table.rows.saturating_mul(500 * table.columns.len());
        let values = call::run(py, n_jobs, work, None, |job| {
            self.0.extrapolation(job, &table, by_column)
        })?;
        Ok(matrix(py, values, (table.rows, width)))
    }

    fn centres<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &self.0.centres())
    }

    /// The member that `transform` reads and `weights_` shows.
    fn leading_member<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let member = self.0.leading_member();
        let inputs = member.features.inputs.iter();
        let described = LeadingMember {
            input_names: inputs
                .clone()
                .map(|input| self.0.encoding.input_name(input))
                .collect(),
            input_columns: inputs.map(|input| input.column).collect(),
            basis: member.function().basis(),
            networks: member.function().networks(),
        };
        plain(py, &described)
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
