//! Sizes past which a call is refused before anything is allocated. `docs/embedding.md` lists them.

use crate::error::{Result, ensure};
use crate::simd::{memory, reserve};

pub const ROWS: usize = 2_000_000_000;
pub const NODES: usize = 100_000;
pub const WEIGHTS: usize = 20_000_000;
/// For whatever holds a weights × weights matrix: Levenberg-Marquardt, evidence, pruning.
pub const CURVATURE_WEIGHTS: usize = 3_000;
/// For intervals by the delta method.
pub const DELTA_WEIGHTS: usize = 1_500;
pub const CENTRES: usize = 4_000;
/// Forgetting keeps a triangle for each region.
pub const FORGETTING_CENTRES: usize = 1_000;
/// For a dynamic model, with the steps of integration between samples.
pub const SAMPLES: usize = 100_000_000;
pub const LAG: usize = 10_000;
/// Variables × the longest lag.
pub const DELAYED_VALUES: usize = 500_000;
pub const MEMBERS: usize = 32;
pub const SUBSTEPS: usize = 100_000;
/// Values that one path keeps for its derivatives through time; 64 paths share a thread.
pub const TAPED_VALUES: usize = 2_000_000;
pub const CLASSES: usize = 2_000;
pub const THREADS: usize = 1_024;
/// Larger numbers overflow when squared and summed.
pub const MAGNITUDE: f64 = 1e140;

pub fn check(size: usize, limit: usize, what: &str) -> Result<()> {
    ensure!(
        size <= limit,
        Limit,
        "{size} {what} is past the limit of {limit}"
    );
    Ok(())
}

/// Under a cap on memory: fails unless there is room for the lists of rows, and the vectors with a
/// number for each row and output, that are made between two checks.
pub fn room_for_rows(rows: usize, outputs: usize) -> Result<()> {
    reserve::hold(rows, 24 + 24 * outputs)
}

/// The same for a solver's vectors, of which L-BFGS has the most.
pub fn room_for_weights(weights: usize) -> Result<()> {
    reserve::hold(weights, 32 * size_of::<f64>())
}

/// The same for the samples and summaries of this many columns.
pub fn room_for_columns(columns: usize) -> Result<()> {
    reserve::hold(columns, 4 << 10)
}

/// The same for this many bytes.
pub fn room_for_bytes(bytes: usize) -> Result<()> {
    reserve::hold(bytes, 1)
}

/// A zeroed matrix whose size follows from the caller's data, or an error in place of an abort.
pub fn zeros<T: bytemuck::Zeroable>(rows: usize, columns: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(rows.saturating_mul(columns)).map_err(|()| {
        crate::Error::Limit(format!(
            "there is not enough memory for {rows} × {columns} numbers"
        ))
    })?;
    reserve::check()?;
    memory::prefer_huge_pages(&mut values);
    Ok(values)
}
