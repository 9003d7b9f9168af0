//! Fits over partitions: the driver's side, which calls a store in Python, and the workers' tasks.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::call::{self, plain};
use super::fit::Arguments;
use super::model::Model;
use super::settings::Settings;
use super::table::{self, Block};
use crate::error::{Error, Result};
use crate::parallel::Job;
use crate::random::Seed;
use crate::source::partitions::{
    self, Cluster, Collection, Driver, Part, Reading, Sketch, Target, decode, encode,
};

type Words<'py> = Bound<'py, PyArray1<u64>>;

/// An `ogive._dask.store.Store`, and the first exception that it raised.
struct Store<'a> {
    store: &'a Py<PyAny>,
    job: &'a Job<'a>,
    raised: &'a Mutex<Option<PyErr>>,
}

impl Store<'_> {
    fn call<R>(&self, call: impl FnOnce(&Bound<PyAny>) -> PyResult<R>) -> Result<R> {
        Python::attach(|py| call(self.store.bind(py))).map_err(|error| {
            self.raised
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get_or_insert(error);
            self.job.cancel();
            Error::Interrupted
        })
    }
}

impl Cluster for Store<'_> {
    fn ask(
        &self,
        job: &Job,
        target: Target,
        query: &[u8],
        at_once: usize,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let arrivals = self.call(|store| {
            Ok(store
                .call_method1("ask", (plain(store.py(), &target)?, query, at_once))?
                .unbind())
        })?;
        // While it waits, the store gives an empty list every few hundredths of a second.
        while let Some(answers) = self.call(|store| {
            let next = arrivals.bind(store.py()).try_iter()?.next();
            next.map(|answers| answers?.extract::<Vec<PyBackedBytes>>())
                .transpose()
        })? {
            answers.iter().try_for_each(|answer| take(answer))?;
            job.check()?;
        }
        Ok(())
    }

    fn pack(&self, query: &[u8]) -> Result<usize> {
        self.call(|store| store.call_method1("pack", (query,))?.extract())
    }

    fn draw_sample(&self, shares: &[f64]) -> Result<()> {
        self.call(|store| {
            store
                .call_method1("draw_sample", (shares.to_vec(),))
                .map(drop)
        })
    }

    fn mix(&self, kept: f64) -> Result<usize> {
        self.call(|store| store.call_method1("mix", (kept,))?.extract())
    }
}

/// Runs `task` on as many threads as may wait for the store at once.
pub fn drive<R: Send>(
    store: &Bound<PyAny>,
    progress: Option<&Py<PyAny>>,
    task: impl FnOnce(Driver) -> Result<R> + Send,
) -> PyResult<R> {
    let threads = store.getattr("at_once")?.extract()?;
    let raised = Mutex::new(None);
    let py = store.py();
    let store = store.as_unbound();
    let result = call::run(py, Some(threads), usize::MAX, progress, |job| {
        task(Driver {
            job,
            cluster: &Store {
                store,
                job,
                raised: &raised,
            },
        })
    });
    raised
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner)
        .map_or(result, Err)
}

#[pyfunction]
pub fn fit_partitions<'py>(
    store: &Bound<'py, PyAny>,
    settings: &Settings,
    names: Vec<String>,
    centres: Option<Vec<Block<'py>>>,
    has_groups: bool,
    sketch: &[u8],
    progress: Option<Py<PyAny>>,
) -> PyResult<(Model, Bound<'py, PyAny>)> {
    let py = store.py();
    let centres = centres.as_deref().map(table::view).transpose()?;
    let sketch = &decode(sketch)?;
    let (model, summary) = drive(store, progress.as_ref(), |driver| {
        partitions::fit(
            Collection {
                driver,
                settings: &settings.0,
                names: &names,
                has_groups,
                sketch,
            },
            centres.as_ref(),
        )
    })?;
    Ok((Model::new(py, model), plain(py, &summary)?))
}

/// Either may be empty.
#[pyfunction]
pub fn merge_sketches(first: &[u8], second: &[u8]) -> PyResult<Vec<u8>> {
    if first.is_empty() || second.is_empty() {
        return Ok([first, second].concat());
    }
    let mut sketch: Sketch = decode(first)?;
    sketch.merge(decode(second)?);
    Ok(encode(&sketch))
}

fn read<R: Send>(
    arguments: &Arguments,
    settings: &Bound<Settings>,
    index: usize,
    task: impl FnOnce(Reading) -> Result<R> + Send,
) -> PyResult<R> {
    arguments.with_request(settings.get(), None, |request| {
        call::run(settings.py(), Some(1), usize::MAX, None, |job| {
            task(Reading {
                job,
                request,
                index,
            })
        })
    })
}

#[pyfunction]
pub fn sketch_table(
    arguments: Arguments,
    settings: &Bound<Settings>,
    index: usize,
    count: usize,
) -> PyResult<Vec<u8>> {
    read(&arguments, settings, index, |reading| reading.sketch(count))
}

#[pyfunction]
pub fn sum_table(
    arguments: Arguments,
    settings: &Bound<Settings>,
    index: usize,
    query: &[u8],
) -> PyResult<Vec<u8>> {
    read(&arguments, settings, index, |reading| {
        reading.moments(query)
    })
}

#[pyfunction]
pub fn pack_table<'py>(
    arguments: Arguments,
    settings: &Bound<'py, Settings>,
    index: usize,
    query: &[u8],
) -> PyResult<Words<'py>> {
    Ok(
        read(&arguments, settings, index, |reading| reading.pack(query))?
            .into_pyarray(settings.py()),
    )
}

/// `check` is called now and then, and may raise to end the work.
#[pyfunction]
pub fn answer(part: PyReadonlyArray1<u64>, query: &[u8], check: Py<PyAny>) -> PyResult<Vec<u8>> {
    let words = part.as_slice()?;
    call::run(part.py(), Some(1), usize::MAX, Some(&check), |job| {
        partitions::answer(job, words, query)
    })
}

fn rearrange<'py>(
    py: Python<'py>,
    parts: &[PyReadonlyArray1<u64>],
    task: impl FnOnce(&[Part]) -> Result<Vec<u64>> + Send,
) -> PyResult<Words<'py>> {
    let mut opened = Vec::new();
    for part in parts {
        opened.extend(Part::open(part.as_slice()?)?);
    }
    Ok(py
        .detach(|| {
            if opened.is_empty() {
                Ok(Vec::new())
            } else {
                task(&opened)
            }
        })?
        .into_pyarray(py))
}

#[pyfunction]
pub fn draw_rows<'py>(
    part: PyReadonlyArray1<'py, u64>,
    shares: Vec<f64>,
    index: usize,
) -> PyResult<Words<'py>> {
    rearrange(part.py(), &[part], |parts| {
        parts[0].draw(&shares, Seed(index as u64))
    })
}

#[pyfunction]
pub fn cut_piece<'py>(
    part: PyReadonlyArray1<'py, u64>,
    index: usize,
    count: usize,
) -> PyResult<Words<'py>> {
    rearrange(part.py(), &[part], |parts| parts[0].piece(index, count))
}

#[pyfunction]
pub fn join_parts<'py>(
    py: Python<'py>,
    parts: Vec<PyReadonlyArray1<'py, u64>>,
) -> PyResult<Words<'py>> {
    rearrange(py, &parts, partitions::join)
}
