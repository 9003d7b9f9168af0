//! k-means over parts: seeds from the sample, then Lloyd's algorithm on summed tallies.

use serde::{Deserialize, Serialize};

use super::bucket_counts::BucketCounts;
use super::cluster::{Driver, Target, encode};
use super::part::{BUCKETS, PINNED, Part, Sheet, Sheets};
use super::query::Query;
use super::sample_size;
use crate::data::{Matrix, Values};
use crate::error::{Result, ensure};
use crate::parallel::Job;
use crate::random::Seed;
use crate::rbf::kmeans::{Cloud, Clustering, Labelled, Lloyd, Points, Tally};
use crate::rbf::seeding::plus_plus;
use crate::simd::Real;

/// Centres travel as f64, which holds either precision exactly.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Seed(usize, Seed),
    /// Gives the tally, and a checksum of the labels.
    Assign(Vec<f64>),
    Furthest(Vec<f64>, usize),
}

fn widen<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.widen()).collect()
}

fn narrow<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

pub fn pack<T: Real>(points: Points<T>) -> Result<Vec<u64>> {
    let mut buckets = vec![Vec::new(); BUCKETS];
    buckets[PINNED as usize] =
        (0..points.count() as u32).filter(|&row| points.weight(row as usize) > 0.0).collect();
    let others = [None, points.weights, None, None, None, None];
    Sheets::new(points.count(), Matrix::new(points.values, points.dims), others).pack(&buckets)
}

impl Step {
    pub fn answer(self, job: &Job, part: &Part) -> Result<Vec<u8>> {
        let (dims, weights) = (part.x().columns, part.numbers(Sheet::Weights));
        match part.x().values {
            Values::F32(values) => self.answer_on(job, Points { values, dims, weights }),
            Values::F64(values) => self.answer_on(job, Points { values, dims, weights }),
        }
    }

    fn answer_on<T: Real>(self, job: &Job, points: Points<T>) -> Result<Vec<u8>> {
        let mut cloud = Labelled::new(job, points);
        Ok(match self {
            Self::Seed(count, seed) => encode(&widen(&plus_plus(job, points, count, seed)?)),
            Self::Assign(centres) => {
                let tally = cloud.assign(&narrow(&centres))?;
                encode(&(tally, vec![crc32fast::hash(bytemuck::cast_slice(&cloud.labels))]))
            }
            Self::Furthest(centres, count) => {
                cloud.assign(&narrow(&centres))?;
                let rows = cloud.furthest(&narrow(&centres), count)?;
                encode(&Vec::from_iter(rows.iter().map(|(cost, row)| (cost, widen(row)))))
            }
        })
    }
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
            self.driver.all(Target::Parts, &query, centres.len(), merge)?;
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
        let rows = self.driver.all(Target::Parts, &query, centres.len(), merge)?;
        Ok(rows.into_iter().map(|(cost, row)| (cost, narrow(&row))).collect())
    }
}

/// From `init`, or the best of `n_init` runs. The labels are left to the caller.
pub fn cluster<T: Real>(
    driver: Driver,
    lloyd: Lloyd,
    (count, dims): (usize, usize),
    init: Option<Vec<T>>,
    (n_init, seed): (usize, Seed),
) -> Result<Clustering<T>> {
    let rows = BucketCounts::take(driver, Target::Parts, false)?
        .map_or(0, |counts| counts.count(&[PINNED]));
    ensure!(rows > 0, Data, "there is no row with a weight above zero");
    let run = |centres| lloyd.iterate(&mut Parts { driver, checksums: Vec::new() }, dims, centres);
    if let Some(centres) = init {
        return run(centres);
    }
    driver
        .cluster
        .draw_sample(&[sample_size(dims).max(10 * count) as f64 / rows as f64; BUCKETS])?;
    let attempts = driver.job.map(n_init, |index| {
        let seeds: Vec<f64> =
            driver.sample(&Query::Kmeans(Step::Seed(count.min(rows), seed.child(index))))?;
        // Copies stand in for distinct rows that the sample lacks; being empty, they are moved.
        run(narrow(&Vec::from_iter(seeds.into_iter().cycle().take(count.min(rows) * dims))))
    })?;
    Ok(attempts
        .into_iter()
        .min_by(|a, b| a.inertia.total_cmp(&b.inertia))
        .expect("n_init is at least one"))
}
