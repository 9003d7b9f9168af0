//! k-means on a matrix that Python has checked and made contiguous.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::call;
use super::model::matrix;
use crate::error::ensure;
use crate::limits;
use crate::random::Seed;
use crate::rbf::kmeans::{Lloyd, Points};
use crate::simd::Real;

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

type Clustered<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, f64, usize);

fn cluster<'py, T: Real + numpy::Element>(
    x: PyReadonlyArray2<'py, T>,
    options: &Options<'py>,
) -> PyResult<Clustered<'py>> {
    let (py, (rows, dims)) = (x.py(), (x.shape()[0], x.shape()[1]));
    limits::check(rows, limits::ROWS, "rows")?;
    limits::check(options.k.min(rows) * dims, limits::WEIGHTS, "numbers in the centres")?;
    let weights = options.weights.as_ref().map(|weights| weights.as_slice()).transpose()?;
    let init =
        options.init.as_ref().map(|init| init.extract::<PyReadonlyArray2<T>>()).transpose()?;
    let init: Option<Vec<T>> = init.map(|init| init.as_array().iter().copied().collect());
    let agree = weights.is_none_or(|weights| weights.len() == rows)
        && init.as_ref().is_none_or(|init| init.len() == options.k * dims);
    ensure!(
        agree && x.is_c_contiguous() && rows.min(dims).min(options.k) > 0,
        Data,
        "the arguments of kmeans differ in shape"
    );

    let (points, lloyd) = (
        Points { values: x.as_slice()?, dims, weights },
        Lloyd { max_iter: options.max_iter, tol: options.tol },
    );
    let &Options { k, n_init, seed, n_jobs, .. } = options;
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
    let (shape, labels) = (
        (found.centres.len() / dims, dims),
        found.labels.into_iter().map(|label| label as i32).collect::<Vec<_>>(),
    );
    Ok((
        matrix(py, found.centres, shape).into_any(),
        labels.into_pyarray(py).into_any(),
        found.inertia,
        found.n_iter,
    ))
}

#[pyfunction]
pub fn kmeans<'py>(x: &Bound<'py, PyAny>, options: Options<'py>) -> PyResult<Clustered<'py>> {
    match x.extract::<PyReadonlyArray2<f32>>() {
        Ok(x) => cluster(x, &options),
        Err(_) => cluster::<f64>(x.extract()?, &options),
    }
}
