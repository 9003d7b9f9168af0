//! The machine's limit, for benchmarks to compare against.

use std::hint::black_box;
use std::time::Instant;

use crate::error::Result;
use crate::parallel::Job;
use crate::simd::{Isa, Precision, V, kernel, with_precision};

/// The measurement is cut into this many tasks, so that every thread stays busy.
const TASKS: usize = 256;
/// The rounds of multiply-adds in each task.
const ROUNDS: usize = 200_000;
/// Independent chains, enough to hide the latency.
const CHAINS: usize = 12;

kernel! {
    /// Returns the floating-point operations done.
    fn multiply_add<T, S>(simd) -> usize {
        let factor = V::<T, S>::of(simd, black_box(0.5));
        let mut chains = [factor; CHAINS];
        for chain in &mut chains {
            *chain = V::of(simd, black_box(1.0));
        }
        for _ in 0..ROUNDS {
            for chain in &mut chains {
                *chain = chain.mul_add(factor, factor);
            }
        }
        for chain in chains {
            black_box(chain.sum());
        }
        2 * ROUNDS * CHAINS * V::<T, S>::LANES
    }
}

pub fn gigaflops(job: &Job, precision: Precision) -> Result<f64> {
    let start = Instant::now();
    let done = job.map(TASKS, |_| {
        Ok(with_precision!(precision, T => multiply_add::<T>(Isa::current())))
    })?;
    Ok(done.iter().sum::<usize>() as f64 / start.elapsed().as_secs_f64() / 1e9)
}
