//! k-means over parts: seeds from the sample, then Lloyd's algorithm on summed tallies.

use super::cluster::{Driver, Target};
use super::kmeans_steps::{Step, narrow, widen};
use super::part::{BUCKETS, Bucket, Sheets, sample_size};
use super::query::{Query, count_buckets};
use crate::data::Matrix;
use crate::error::{Result, ensure};
use crate::random::Seed;
use crate::rbf::kmeans::{Cloud, Clustering, Lloyd, Points, Tally};
use crate::simd::Real;

pub fn pack<T: Real>(points: Points<T>) -> Result<Vec<u64>> {
    let mut buckets = vec![Vec::new(); BUCKETS];
    buckets[Bucket::PINNED.index()] = (0..points.count() as u32)
        .filter(|&row| points.weight(row as usize) > 0.0)
        .collect();
    let others = [None, points.weights, None, None, None, None];
    Sheets::new(
        points.count(),
        Matrix::new(points.values, points.dims),
        others,
    )
    .pack(&buckets)
}

struct Parts<'a> {
    driver: Driver<'a>,
    checksums: Vec<u32>,
}

impl<T: Real> Cloud<T> for Parts<'_> {
    fn assign(&mut self, centres: &[T]) -> Result<Tally> {
        let query = Query::Kmeans(Step::Assign(widen(centres)));
        let merge = |total: &mut (Tally, Vec<u32>), part: (Tally, Vec<u32>)| {
            total.0.merge(&part.0);
            total.1.extend(part.1);
            Ok(())
        };
        let (mut tally, checksums) =
            self.driver
                .all(Target::Parts, &query, centres.len(), merge)?;
        tally.changed = std::mem::replace(&mut self.checksums, checksums) != self.checksums;
        Ok(tally)
    }

    fn furthest(&self, centres: &[T], count: usize) -> Result<Vec<(f64, Vec<T>)>> {
        let query = Query::Kmeans(Step::Furthest(widen(centres), count));
        let merge = |rows: &mut Vec<(f64, Vec<f64>)>, mut more: Vec<(f64, Vec<f64>)>| {
            more.retain(|row| !rows.contains(row));
            rows.extend(more);
            rows.sort_by(|a, b| b.0.total_cmp(&a.0));
            rows.truncate(count);
            Ok(())
        };
        let rows = self
            .driver
            .all(Target::Parts, &query, centres.len(), merge)?;
        Ok(rows
            .into_iter()
            .map(|(cost, row)| (cost, narrow(&row)))
            .collect())
    }
}

/// From `init`, or the best of `n_init` runs. The labels are left to the caller.
pub fn cluster<T: Real>(
    driver: Driver,
    lloyd: Lloyd,
    count: usize,
    dims: usize,
    init: Option<Vec<T>>,
    n_init: usize,
    seed: Seed,
) -> Result<Clustering<T>> {
    let rows = count_buckets(driver, Target::Parts, false)?
        .map_or(0, |counts| counts.count(&[Bucket::PINNED]));
    ensure!(rows > 0, Data, "there is no row with a weight above zero");
    let run = |centres| {
        lloyd.iterate(
            &mut Parts {
                driver,
                checksums: Vec::new(),
            },
            dims,
            centres,
        )
    };
    if let Some(centres) = init {
        return run(centres);
    }
    driver
        .cluster
        .draw_sample(&[sample_size(dims).max(10 * count) as f64 / rows as f64; BUCKETS])?;
    let attempts = driver.job.map(n_init, |index| {
        let seeds: Vec<f64> = driver.sample(&Query::Kmeans(Step::Seed(
            count.min(rows),
            seed.child(index),
        )))?;
        // Copies stand in for distinct rows that the sample lacks; being empty, they are moved.
        run(narrow(&Vec::from_iter(
            seeds.into_iter().cycle().take(count.min(rows) * dims),
        )))
    })?;
    Ok(attempts
        .into_iter()
        .min_by(|a, b| a.inertia.total_cmp(&b.inertia))
        .expect("n_init is at least one"))
}
