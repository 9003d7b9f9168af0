//! Fitting a model to a table.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::call::{self, plain};
use super::held_out::HeldOut;
use super::model::{Model, slice};
use super::settings::Settings;
use super::table::{self, Block};
use crate::error::Result;
use crate::fit::split::{Fold, Order};
use crate::heads::Observed;
use crate::source::request::Request;

/// Read from the attributes of `ogive._input.request.Request`.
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
    time: Option<PyReadonlyArray1<'py, f64>>,
    is_shuffled: bool,
}

pub fn fold([train, held_out]: &[PyReadonlyArray1<u32>; 2]) -> Fold {
    Fold {
        train: train.as_array().to_vec(),
        held_out: held_out.as_array().to_vec(),
    }
}

pub fn order(time: Option<&[f64]>, is_shuffled: bool) -> Order<'_> {
    match time {
        _ if is_shuffled => Order::Shuffled,
        Some(times) => Order::Clock(times),
        None => Order::Unknown,
    }
}

impl Arguments<'_> {
    pub fn with_request<R>(
        &self,
        settings: &Settings,
        previous: Option<&Model>,
        task: impl FnOnce(&Request) -> PyResult<R>,
    ) -> PyResult<R> {
        let tables: Vec<_> = self
            .tables
            .iter()
            .map(|blocks| table::view(blocks))
            .collect::<Result<_>>()?;
        let y = self.y.as_array();
        let offset = self.offset.as_ref().map(|offset| offset.as_array());
        let rows = y.nrows();
        let head = settings.0.loss().head(self.n_classes.unwrap_or(0));
        task(&Request {
            settings: &settings.0,
            names: &self.names,
            tables: &tables,
            centres: self.centres.as_deref().map(table::view).transpose()?,
            response_names: &self.response_names,
            observed: Observed {
                y,
                offset,
                weights: slice(&self.weights, rows)?,
            },
            sample_weights: slice(&self.sample_weights, rows)?,
            heads: std::iter::repeat_n(head, y.ncols()).collect(),
            roles: slice(&self.roles, rows)?,
            fraction: self.fraction,
            folds: self.folds.iter().map(fold).collect(),
            groups: slice(&self.groups, rows)?,
            order: order(slice(&self.time, rows)?, self.is_shuffled),
            previous: previous.map(|model| &model.0),
        })
    }
}

#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    arguments: Arguments<'py>,
    settings: &Settings,
    previous: Option<&Model>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Model, Bound<'py, PyAny>, HeldOut)> {
    // A step of a stream is often tiny; any other fit may be long, however few its rows.
    let work = if settings.0.is_network_stream() || (settings.0.is_partial() && previous.is_some())
    {
        let rows = arguments.y.as_array().nrows();
        rows.saturating_mul(3 * previous.map_or(10_000, |model| model.0.work()))
    } else {
        usize::MAX
    };
    let (model, summary) = arguments.with_request(settings, previous, |request| {
        call::run(py, n_jobs, work, progress.as_ref(), |job| {
            crate::source::memory::fit(job, request)
        })
    })?;
    Ok((
        Model::new(py, model),
        plain(py, &summary)?,
        HeldOut(summary.findings.held_out),
    ))
}
