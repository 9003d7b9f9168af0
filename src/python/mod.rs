//! The bindings, `ogive._core`. Nothing outside this folder knows about Python.

mod baselines;
mod call;
mod dynamic;
mod encoding;
mod equation;
mod file;
mod fit;
mod held_out;
mod kmeans;
mod model;
mod network;
mod partitions;
mod row;
mod settings;
mod stepper;
mod table;

use pyo3::prelude::*;

use crate::fit::report::Role;
use crate::heads::LossName;
use crate::limits;
use crate::simd::Isa;

/// The instruction sets that this machine has, best first.
#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    Isa::available().iter().map(|entry| entry.0).collect()
}

/// The threads that a call with this `n_jobs` may use.
#[pyfunction]
fn threads(n_jobs: Option<isize>) -> usize {
    crate::parallel::threads(n_jobs)
}

/// Forces an instruction set on the whole process, for tests and benchmarks.
#[pyfunction]
fn use_instruction_set(name: &str) -> PyResult<()> {
    Ok(Isa::select(name)?)
}

/// GFLOP/s of a loop of nothing but multiply-adds, for benchmarks.
#[pyfunction]
fn fma_peak(py: Python, dtype: &Bound<PyAny>, n_jobs: isize) -> PyResult<f64> {
    let precision = call::parse(dtype)?;
    call::run(py, Some(n_jobs), usize::MAX, None, |job| {
        crate::peak::gigaflops(job, precision)
    })
}

/// What Python must agree with the core on.
#[derive(serde::Serialize)]
struct Constants {
    /// In the order of their codes.
    roles: [Role; 3],
    losses: &'static [LossName],
    limits: Limits,
}

#[derive(serde::Serialize)]
struct Limits {
    nodes: usize,
    centres: usize,
    classes: usize,
    threads: usize,
    lag: usize,
    magnitude: f64,
}

#[pyfunction]
fn constants(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let limits = Limits {
        nodes: limits::NODES,
        centres: limits::CENTRES,
        classes: limits::CLASSES,
        threads: limits::THREADS,
        lag: limits::LAG,
        magnitude: limits::MAGNITUDE,
    };
    call::plain(
        py,
        &Constants {
            roles: Role::ALL,
            losses: LossName::OF_NUMBERS,
            limits,
        },
    )
}

#[pymodule(name = "_core")]
mod core {
    #[pymodule_export]
    use super::baselines::{Design, fit_baseline, folds, predict_baseline};
    #[pymodule_export]
    use super::dynamic::{DynamicModel, Run, fit_dynamic};
    #[pymodule_export]
    use super::encoding::{doubts, spellings};
    #[pymodule_export]
    use super::file::{from_bytes, to_bytes};
    #[pymodule_export]
    const ACTIVATIONS: &[&str] = crate::kernel::Activation::NAMES;
    #[pymodule_export]
    const MAGIC: &[u8] = crate::file::MAGIC;
    #[pymodule_export]
    use super::kmeans::{kmeans, kmeans_partitions, nearest, pack_points};
    #[pymodule_export]
    use super::partitions::{
        answer, cut_piece, draw_rows, fit_partitions, join_parts, merge_sketches, pack_table,
        sketch_table, sum_table,
    };
    #[pymodule_export]
    const GROUP_BUCKETS: usize = crate::source::partitions::DEALT;
    #[pymodule_export]
    const OF_ONE_NETWORK: &[&str] = crate::fit::settings::OF_ONE_NETWORK;
    #[pymodule_export]
    use super::network::Network;
    #[pymodule_export]
    use super::stepper::Stepper;
    #[pymodule_export]
    use super::{constants, fma_peak, instruction_sets, threads, use_instruction_set};
    #[pymodule_export]
    use super::{fit::fit, held_out::HeldOut, model::Model, settings::Settings};

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
