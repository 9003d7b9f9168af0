//! k-means on a matrix that Python has checked and made contiguous.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::call;
use super::model::{matrix, slice};
use super::partitions::drive;
use crate::error::ensure;
use crate::limits;
use crate::random::Seed;
use crate::rbf::kmeans::{Lloyd, Points, labels};
use crate::simd::Real;
use crate::source::partitions;

/// Read from a dict.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options<'py> {
    k: usize,
    init: Option<Bound<'py, PyAny>>,
    n_init: usize,
    max_iter: usize,
    tol: f64,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    seed: u64,
    n_jobs: Option<isize>,
}

impl Options<'_> {
    fn init<T: Real + numpy::Element>(&self) -> PyResult<Option<Vec<T>>> {
        let init = self
            .init
            .as_ref()
            .map(|init| init.extract::<PyReadonlyArray2<T>>())
            .transpose()?;
        Ok(init.map(|init| init.as_array().iter().copied().collect()))
    }

    fn lloyd(&self) -> Lloyd {
        Lloyd {
            max_iter: self.max_iter,
            tol: self.tol,
        }
    }
}

type Clustered<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, f64, usize);

fn cluster<'py, T: Real + numpy::Element>(
    x: PyReadonlyArray2<'py, T>,
    options: &Options<'py>,
) -> PyResult<Clustered<'py>> {
    let py = x.py();
    let rows = x.shape()[0];
    let dims = x.shape()[1];
    limits::check(rows, limits::ROWS, "rows")?;
    limits::check(
        options.k.min(rows) * dims,
        limits::WEIGHTS,
        "numbers in the centres",
    )?;
    let weights = options
        .weights
        .as_ref()
        .map(|weights| weights.as_slice())
        .transpose()?;
    let init = options.init::<T>()?;
    let agree = weights.is_none_or(|weights| weights.len() == rows)
        && init
            .as_ref()
            .is_none_or(|init| init.len() == options.k * dims);
    ensure!(
        agree && x.is_c_contiguous() && rows.min(dims).min(options.k) > 0,
        Data,
        "the arguments of kmeans differ in shape"
    );

    let points = Points {
        values: x.as_slice()?,
        dims,
        weights,
    };
    let lloyd = options.lloyd();
    let &Options {
        k,
        n_init,
        seed,
        n_jobs,
        ..
    } = options;
    let found = call::run(
        py,
        n_jobs,
        (rows * dims).saturating_mul(k + 20).saturating_mul(n_init),
        None,
        |job| match init {
            Some(centres) => lloyd.run(job, points, centres),
            None => lloyd.cluster(job, points, k.min(rows), n_init, Seed(seed)),
        },
    )?;
    let shape = (found.centres.len() / dims, dims);
    let labels = found
        .labels
        .into_iter()
        .map(|label| label as i32)
        .collect::<Vec<_>>();
    Ok((
        matrix(py, found.centres, shape).into_any(),
        labels.into_pyarray(py).into_any(),
        found.inertia,
        found.n_iter,
    ))
}

/// Evaluates an expression on a matrix in whichever precision it has.
macro_rules! with_matrix {
    ($x:ident, $T:ident => $body:expr) => {
        if let Ok($x) = $x.extract::<PyReadonlyArray2<f32>>() {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            let $x = $x.extract::<PyReadonlyArray2<f64>>()?;
            $body
        }
    };
}

#[pyfunction]
pub fn kmeans<'py>(x: &Bound<'py, PyAny>, options: Options<'py>) -> PyResult<Clustered<'py>> {
    with_matrix!(x, T => cluster::<T>(x, &options))
}

/// The centres, the inertia and the iterations. `like` has the parts' precision and columns.
#[pyfunction]
pub fn kmeans_partitions<'py>(
    store: &Bound<'py, PyAny>,
    like: &Bound<'py, PyAny>,
    options: Options<'py>,
) -> PyResult<(Bound<'py, PyAny>, f64, usize)> {
    let Options {
        k, n_init, seed, ..
    } = &options;
    let lloyd = options.lloyd();
    with_matrix!(like, T => {
        let dims = like.shape()[1];
        let init = options.init::<T>()?;
        limits::check(k * dims, limits::WEIGHTS, "numbers in the centres")?;
        let found = drive(store, None, |driver| {
            partitions::kmeans::cluster(driver, lloyd, *k, dims, init, *n_init, Seed(*seed))
        })?;
        let shape = (found.centres.len() / dims, dims);
        Ok((matrix(store.py(), found.centres, shape).into_any(), found.inertia, found.n_iter))
    })
}

/// A contiguous matrix and its weights, as a part.
#[pyfunction]
pub fn pack_points<'py>(
    x: &Bound<'py, PyAny>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
) -> PyResult<Bound<'py, PyAny>> {
    with_matrix!(x, T => {
        let py = x.py();
        let weights = slice(&weights, x.shape()[0])?;
        let points = Points::<T> { values: x.as_slice()?, dims: x.shape()[1], weights };
        Ok(py.detach(|| partitions::kmeans::pack(points))?.into_pyarray(py).into_any())
    })
}

/// Each row's nearest centre, on one thread.
#[pyfunction]
pub fn nearest<'py>(
    x: &Bound<'py, PyAny>,
    centres: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    with_matrix!(x, T => {
        let py = x.py();
        let centres = centres.extract::<PyReadonlyArray2<T>>()?;
        let points = Points { values: x.as_slice()?, dims: x.shape()[1], weights: None };
        let centres = centres.as_slice()?;
        let found = call::run(py, Some(1), usize::MAX, None, |job| labels(job, points, centres))?;
        Ok(bytemuck::cast_vec::<u32, i32>(found).into_pyarray(py).into_any())
    })
}
