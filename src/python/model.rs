//! Fitting, and the fitted model.

use ndarray::Array2;
use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::call::{self, plain};
use super::table::{self, Block};
use crate::data::Rows;
use crate::encoding::Observed;
use crate::error::{Error, Result, ensure};
use crate::model::measures::Scored;
use crate::training::{self, Fold, Request, Settings};

#[pyclass(frozen, module = "ogive._core")]
pub struct Model(crate::model::Model);

pub type WithNotes<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyAny>);

pub fn matrix<T: numpy::Element>(
    py: Python<'_>,
    values: Vec<T>,
    shape: (usize, usize),
) -> Bound<'_, PyArray2<T>> {
    Array2::from_shape_vec(shape, values).expect("the core fills whole rows").into_pyarray(py)
}

#[pymethods]
impl Model {
    /// From the bytes that pickling gave.
    #[new]
    fn new(bytes: &[u8]) -> Result<Self> {
        let unreadable = |_| {
            Error::Data("this model was pickled by another version of ogive, or is damaged".into())
        };
        postcard::from_bytes(bytes).map(Self).map_err(unreadable)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        let bytes = postcard::to_stdvec(&self.0).map_err(|error| Error::Data(error.to_string()))?;
        Ok((py.get_type::<Self>(), (PyBytes::new(py, &bytes),)))
    }

    fn predict<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Option<PyReadonlyArray2<'py, f64>>,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        let (table, offset) =
            (table::view(&blocks)?, offset.as_ref().map(|offset| offset.as_array()));
        let work = table.rows.saturating_mul(self.0.work());
        let (values, notes) =
            call::run(py, n_jobs, work, None, |job| self.0.predict(job, &table, offset))?;
        Ok((matrix(py, values, (table.rows, self.0.response.width())), plain(py, &notes)?))
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        layer: usize,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        let table = table::view(&blocks)?;
        let work = table.rows.saturating_mul(self.0.work());
        let (values, width, notes) =
            call::run(py, n_jobs, work, None, |job| self.0.transform(job, &table, layer))?;
        Ok((matrix(py, values, (table.rows, width)), plain(py, &notes)?))
    }

    /// Rows × (predictions·columns).
    fn gradient<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Option<PyReadonlyArray2<'py, f64>>,
        n_jobs: Option<isize>,
    ) -> PyResult<WithNotes<'py>> {
        let (table, offset) =
            (table::view(&blocks)?, offset.as_ref().map(|offset| offset.as_array()));
        let work = table.rows.saturating_mul(3 * self.0.work());
        let (values, notes) =
            call::run(py, n_jobs, work, None, |job| self.0.gradient(job, &table, offset))?;
        Ok((
            matrix(py, values, (table.rows, self.0.response.width() * table.columns.len())),
            plain(py, &notes)?,
        ))
    }

    /// Standard deviations, and for each response how to find the multiple of them at this level.
    fn spread<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<Block<'py>>,
        offset: Option<PyReadonlyArray2<'py, f64>>,
        n_jobs: Option<isize>,
        level: f64,
        of_mean: bool,
    ) -> PyResult<WithNotes<'py>> {
        let (table, offset) =
            (table::view(&blocks)?, offset.as_ref().map(|offset| offset.as_array()));
        let found = call::run(py, n_jobs, usize::MAX, None, |job| {
            self.0.spread(job, &table, offset, level, of_mean)
        })?;
        Ok((
            matrix(py, found.spreads, (table.rows, self.0.response.n_outputs)),
            plain(py, &found.multiples)?,
        ))
    }

    fn set_threshold(&self, level: f64) -> Option<f64> {
        self.0.set_threshold(level)
    }

    /// The members, the response's scale and the precision: with the encoding, all that prediction
    /// uses.
    fn structure<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        plain(py, &(&self.0.members, &self.0.response, self.0.precision))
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
            member.inputs.iter().map(|input| self.0.encoding.input_name(input)).collect();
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

/// Read from the attributes of `ogive._request.Request`.
#[derive(FromPyObject)]
pub struct Arguments<'py> {
    names: Vec<String>,
    tables: Vec<Vec<Block<'py>>>,
    centres: Option<Vec<Block<'py>>>,
    response_names: Vec<String>,
    y: PyReadonlyArray2<'py, f64>,
    n_classes: Option<usize>,
    offset: Option<PyReadonlyArray2<'py, f64>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    sample_weights: Option<PyReadonlyArray1<'py, f64>>,
    roles: Option<PyReadonlyArray1<'py, u8>>,
    fraction: Option<f64>,
    folds: Vec<[PyReadonlyArray1<'py, u32>; 2]>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
}

fn slice<'a, T: numpy::Element>(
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

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    arguments: Arguments<'py>,
    settings: &Bound<'py, PyAny>,
    previous: Option<&Model>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Model, Bound<'py, PyAny>)> {
    let settings: Settings = call::parse(settings)?;
    let tables: Vec<_> =
        arguments.tables.iter().map(|blocks| table::view(blocks)).collect::<Result<_>>()?;
    let (y, offset) =
        (arguments.y.as_array(), arguments.offset.as_ref().map(|offset| offset.as_array()));
    let rows = y.nrows();
    let fold = |[train, held_out]: &[PyReadonlyArray1<u32>; 2]| Fold {
        train: train.as_array().to_vec(),
        held_out: held_out.as_array().to_vec(),
    };
    // A step of a stream is often tiny; any other fit may be long, however few its rows.
    let work = if settings.partial && (previous.is_some() || settings.radial.is_none()) {
        rows.saturating_mul(3 * previous.map_or(10_000, |model| model.0.work()))
    } else {
        usize::MAX
    };
    let request = Request {
        settings,
        names: &arguments.names,
        tables: &tables,
        centres: arguments.centres.as_deref().map(table::view).transpose()?,
        response_names: &arguments.response_names,
        observed: Observed { y, offset, weights: slice(&arguments.weights, rows)? },
        sample_weights: slice(&arguments.sample_weights, rows)?,
        n_classes: arguments.n_classes,
        roles: slice(&arguments.roles, rows)?,
        fraction: arguments.fraction,
        folds: arguments.folds.iter().map(fold).collect(),
        groups: slice(&arguments.groups, rows)?,
        previous: previous.map(|model| &model.0),
    };
    let (model, summary) =
        call::run(py, n_jobs, work, progress.as_ref(), |job| training::fit(job, &request))?;
    Ok((Model(model), plain(py, &summary)?))
}
