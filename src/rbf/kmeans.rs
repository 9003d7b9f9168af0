//! Lloyd's algorithm, a tile of rows against a few centres at a time.

use serde::{Deserialize, Serialize};

pub use super::points::Points;
use super::points::TileDistances;
use super::seeding::plus_plus;
use crate::data::Rows;
use crate::error::Result;
use crate::parallel::{Job, blocks};
use crate::random::Seed;
use crate::simd::slice::add_scaled;
use crate::simd::{Isa, Real, TILE, vectorised};

/// A block has at least this many rows for each centre, to be worth its own sums.
const ROWS_PER_CENTRE: usize = 4;
/// The blocks' sums hold at most about this many numbers in all.
const TALLY_NUMBERS: usize = 32_000_000;
/// A pass is cut into at most this many blocks, whatever the threads.
const MOST_BLOCKS: usize = 64;
/// The multiply-adds that loading and summing one cell are counted as.
const ROW_WORK: usize = 20;
/// Multiply-adds between checks for an interruption.
const CHECK_WORK: usize = 50_000_000;

/// The result of k-means.
pub struct Clustering<T> {
    /// Row-major. No two are equal and none is empty, so there are fewer than asked for if there
    /// are fewer distinct rows.
    pub centres: Vec<T>,
    pub labels: Vec<u32>,
    /// Σ weight·(distance to the centre)².
    pub inertia: f64,
    pub n_iter: usize,
}

/// When Lloyd's algorithm stops.
#[derive(Clone, Copy)]
pub struct Lloyd {
    pub max_iter: usize,
    /// Stop when the centres' squared moves sum to less than this × the columns' mean variance.
    pub tol: f64,
}

/// Sums over rows, for each centre. Offsets from the centre keep their precision far from the
/// origin.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tally {
    offsets: Vec<f64>,
    weights: Vec<f64>,
    pub inertia: f64,
    /// Whether any row's label has changed.
    pub changed: bool,
}

impl Tally {
    pub fn merge(&mut self, other: &Self) {
        add_scaled(&mut self.offsets, 1.0, &other.offsets);
        add_scaled(&mut self.weights, 1.0, &other.weights);
        self.inertia += other.inertia;
        self.changed |= other.changed;
    }
}

/// What Lloyd's algorithm asks of the rows, wherever they are.
pub trait Cloud<T> {
    fn assign(&mut self, centres: &[T]) -> Result<Tally>;

    /// Up to `count` distinct rows that are furthest from their nearest of the centres last
    /// assigned, with their squared distances, furthest first.
    fn furthest(&self, centres: &[T], count: usize) -> Result<Vec<(f64, Vec<T>)>>;
}

/// Rows in memory, each with the number of its nearest centre.
pub struct Labelled<'a, T> {
    job: &'a Job<'a>,
    points: Points<'a, T>,
    pub labels: Vec<u32>,
}

impl<'a, T: Real> Labelled<'a, T> {
    pub fn new(job: &'a Job<'a>, points: Points<'a, T>) -> Self {
        Self {
            job,
            points,
            labels: vec![u32::MAX; points.count()],
        }
    }
}

impl<T: Real> Cloud<T> for Labelled<'_, T> {
    fn assign(&mut self, centres: &[T]) -> Result<Tally> {
        assign(self.job, self.points, centres, &mut self.labels)
    }

    fn furthest(&self, centres: &[T], count: usize) -> Result<Vec<(f64, Vec<T>)>> {
        let points = self.points;
        let dims = self.points.dims;
        let cost = |row: usize| {
            squared_distance(
                points.row(row),
                &centres[self.labels[row] as usize * dims..][..dims],
            )
        };
        let costs = (0..points.count())
            .filter(|&row| points.weight(row) > 0.0)
            .map(|row| (cost(row).to_bits(), row));
        let mut furthest: std::collections::BinaryHeap<_> =
            costs.filter(|entry| entry.0 > 0).collect();
        let mut taken: Vec<(f64, Vec<T>)> = Vec::new();
        while let Some((cost, row)) = furthest.pop().filter(|_| taken.len() < count) {
            if taken.iter().all(|other| other.1 != points.row(row)) {
                taken.push((f64::from_bits(cost), points.row(row).to_vec()));
            }
        }
        Ok(taken)
    }
}

/// Labels every row with its nearest centre.
fn assign<T: Real>(
    job: &Job,
    points: Points<T>,
    centres: &[T],
    labels: &mut [u32],
) -> Result<Tally> {
    let isa = Isa::current();
    let dims = points.dims;
    let count = centres.len() / points.dims;
    let empty = Tally {
        offsets: vec![0.0; centres.len()],
        weights: vec![0.0; count],
        inertia: 0.0,
        changed: false,
    };
    let most = (points.count() / (ROWS_PER_CENTRE * count))
        .min(TALLY_NUMBERS / centres.len())
        .clamp(1, MOST_BLOCKS);
    let mut tasks = Vec::new();
    let mut rest = labels;
    for block in blocks(points.count(), centres.len() + ROW_WORK * dims, most) {
        let own;
        (own, rest) = rest.split_at_mut(block.len());
        tasks.push((block, own, empty.clone()));
    }
    let check_every = CHECK_WORK.div_ceil(TILE * centres.len());
    job.for_each_with(
        tasks.iter_mut(),
        &mut Vec::new(),
        || TileDistances::new(isa, dims),
        |tile_distances, _, (block, labels, tally)| {
            for (index, (tile, labels)) in Rows::First(points.count())
                .tiles(block.clone())
                .zip(labels.chunks_mut(TILE))
                .enumerate()
            {
                tile_distances.load(points, &tile);
                let (least, nearest) = tile_distances.nearest(centres, tile.rows);
                let mut inertia = 0.0;
                let mut changed = false;
                vectorised! {
                    for (lane, label) in labels.iter_mut().enumerate() {
                        let row = tile.start + lane;
                        let centre = nearest.0[lane].widen() as u32;
                        let weight = points.weight(row);
                        let at = centre as usize * dims;
                        changed |= std::mem::replace(label, centre) != centre;
                        inertia += weight * least.0[lane].widen();
                        tally.weights[centre as usize] += weight;
                        let pairs = points.row(row).iter().zip(&centres[at..at + dims]);
                        for (sum, (x, c)) in tally.offsets[at..at + dims].iter_mut().zip(pairs) {
                            *sum += weight * (x.widen() - c.widen());
                        }
                    }
                }
                tally.inertia += inertia;
                tally.changed |= changed;
                if index.is_multiple_of(check_every) {
                    job.check()?;
                }
            }
            Ok(())
        },
    )?;
    Ok(tasks.into_iter().fold(empty, |mut total, (_, _, part)| {
        total.merge(&part);
        total
    }))
}

pub fn squared_distance<T: Real>(a: &[T], b: &[T]) -> f64 {
    a.iter()
        .zip(b)
        .map(|(a, b)| (a.widen() - b.widen()).powi(2))
        .sum()
}

/// Moves the empty centres to distinct rows that are furthest from their own. Says whether any
/// moved.
fn relocate<T: Real>(
    cloud: &impl Cloud<T>,
    tally: &Tally,
    old: &[T],
    centres: &mut [T],
) -> Result<bool> {
    let dims = old.len() / tally.weights.len();
    let empty: Vec<_> = centres
        .chunks_mut(dims)
        .zip(&tally.weights)
        .filter(|centre| *centre.1 == 0.0)
        .collect();
    if empty.is_empty() {
        return Ok(false);
    }
    let rows = cloud.furthest(old, empty.len())?;
    empty
        .into_iter()
        .zip(&rows)
        .for_each(|((centre, _), row)| centre.copy_from_slice(&row.1));
    Ok(!rows.is_empty())
}

impl Lloyd {
    pub fn run<T: Real>(
        self,
        job: &Job,
        points: Points<T>,
        centres: Vec<T>,
    ) -> Result<Clustering<T>> {
        let mut cloud = Labelled::new(job, points);
        let found = self.iterate(&mut cloud, points.dims, centres)?;
        Ok(Clustering {
            labels: cloud.labels,
            ..found
        })
    }

    /// Gives no labels.
    pub fn iterate<T: Real>(
        self,
        cloud: &mut impl Cloud<T>,
        dims: usize,
        mut centres: Vec<T>,
    ) -> Result<Clustering<T>> {
        let mut tally = cloud.assign(&centres)?;
        let threshold = self.tol * variance(&tally, &centres, dims);
        let mut n_iter = 0;
        while n_iter < self.max_iter {
            n_iter += 1;
            let old = centres.clone();
            for (at, centre) in centres
                .iter_mut()
                .enumerate()
                .filter(|(at, _)| tally.weights[at / dims] > 0.0)
            {
                *centre = T::of(centre.widen() + tally.offsets[at] / tally.weights[at / dims]);
            }
            let relocated = relocate(cloud, &tally, &old, &mut centres)?;
            tally = cloud.assign(&centres)?;
            let is_full = !relocated && !tally.weights.contains(&0.0);
            if (!tally.changed && !relocated)
                || (is_full && squared_distance(&old, &centres) <= threshold)
            {
                break;
            }
        }
        if tally.weights.contains(&0.0) {
            let kept = centres
                .chunks_exact(dims)
                .zip(&tally.weights)
                .filter(|centre| *centre.1 > 0.0);
            centres = kept.flat_map(|centre| centre.0).copied().collect();
            tally = cloud.assign(&centres)?;
        }
        Ok(Clustering {
            centres,
            labels: Vec::new(),
            inertia: tally.inertia,
            n_iter,
        })
    }

    /// The best of `n_init` runs from k-means++ seeds.
    pub fn cluster<T: Real>(
        self,
        job: &Job,
        points: Points<T>,
        count: usize,
        n_init: usize,
        seed: Seed,
    ) -> Result<Clustering<T>> {
        let attempt = |index| {
            self.run(
                job,
                points,
                plus_plus(job, points, count, seed.child(index))?,
            )
        };
        (1..n_init).try_fold(attempt(0)?, |best, index| {
            attempt(index).map(|next| {
                if next.inertia < best.inertia {
                    next
                } else {
                    best
                }
            })
        })
    }
}

/// The columns' mean variance, from the sums about each centre.
fn variance<T: Real>(tally: &Tally, centres: &[T], dims: usize) -> f64 {
    let total: f64 = tally.weights.iter().sum();
    let mut squares = tally.inertia;
    for column in 0..dims {
        let terms = || {
            tally.weights.iter().enumerate().map(|(k, &weight)| {
                (
                    weight,
                    centres[k * dims + column].widen(),
                    tally.offsets[k * dims + column],
                )
            })
        };
        let mean = terms()
            .map(|(weight, centre, offset)| weight * centre + offset)
            .sum::<f64>()
            / total;
        squares += terms()
            .map(|(weight, centre, offset)| {
                (centre - mean) * (weight * (centre - mean) + 2.0 * offset)
            })
            .sum::<f64>();
    }
    squares / (total * dims as f64)
}

/// Each row's nearest centre.
pub fn labels<T: Real>(job: &Job, points: Points<T>, centres: &[T]) -> Result<Vec<u32>> {
    let mut labels = vec![0; points.count()];
    assign(job, points, centres, &mut labels)?;
    Ok(labels)
}
