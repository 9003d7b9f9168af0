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
mod stepper;
mod table;

use pyo3::prelude::*;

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
    call::run(py, Some(n_jobs), usize::MAX, None, |job| crate::peak::gigaflops(job, precision))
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
    const GROUP_BUCKETS: u32 = crate::source::partitions::GROUP_BUCKETS;
    #[pymodule_export]
    use super::network::Network;
    #[pymodule_export]
    use super::stepper::Stepper;
    #[pymodule_export]
    use super::{fit::fit, held_out::HeldOut, model::Model, model::to_bounds};
    #[pymodule_export]
    use super::{fma_peak, instruction_sets, threads, use_instruction_set};

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
