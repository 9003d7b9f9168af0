//! Seeded columns for the tests of splits.

use ndarray::Array1;
use rand::RngExt;

use crate::encoding::Cells;
use crate::parallel::Job;
use crate::random::Seed;

pub fn job() -> Job<'static> {
    Job::new(Some(1), 0, None)
}

pub fn all_rows(count: u32) -> Vec<u32> {
    (0..count).collect()
}

/// Independent values between −1 and 1.
pub fn noise(rows: usize, seed: u64) -> Array1<f64> {
    let mut rng = Seed(seed).rng();
    Array1::from_shape_fn(rows, |_| rng.random_range(-1.0..1.0))
}

/// An autoregression whose neighbouring values have a correlation of 0.9.
pub fn wandering(rows: usize, seed: u64) -> Array1<f64> {
    let mut last = 0.0;
    noise(rows, seed).mapv(|shock| {
        last = 0.9 * last + shock;
        last
    })
}

/// Each subject's value in `replicates` consecutive rows, with an error of at most `error`.
pub fn replicated(subjects: usize, replicates: usize, error: f64, seed: u64) -> Array1<f64> {
    let values = noise(subjects, seed);
    let errors = noise(subjects * replicates, seed + 1_000);
    Array1::from_shape_fn(errors.len(), |row| {
        values[row / replicates] + error * errors[row]
    })
}

pub fn cells(columns: &[Array1<f64>]) -> Vec<Cells<'_>> {
    columns
        .iter()
        .map(|column| Cells::F64(column.view()))
        .collect()
}
