//! Greedy k-means++: draw a few rows with chance ∝ weight·distance², and keep the one that helps
//! most.

use rand::RngExt;

use super::points::{Points, TileDistances};
use crate::data::{Matrix, Rows, Tile};
use crate::error::Result;
use crate::parallel::{Job, rows_per_task};
use crate::random::{Rng, Seed};
use crate::simd::{Isa, Line, Real, TILE, V, kernel, vectors};

/// Many rows are seeded from a weighted sample, or coreset, of at least this many.
const LEAST_CORESET: usize = 100_000;
/// A coreset has at least this many rows for each centre.
const CORESET_PER_CENTRE: usize = 500;
/// The multiply-adds that one cell is counted as, in drawing a coreset.
const CORESET_WORK: usize = 10;
/// The multiply-adds that loading one cell is counted as.
const LOAD_WORK: usize = 8;

kernel! {
    /// Lowers `cost` to weight·distance² for the first centre. For each other, gives the sum of the
    /// costs were that one added too.
    fn try_centres<T, S>(simd, cost: &mut Line<T>, weights: &Line<T>, distances: &[Line<T>], sums: &mut [f64]) {
        for (centre, distances) in distances.iter().enumerate() {
            let mut total = V::<T, S>::of(simd, 0.0);
            for vector in 0..vectors::<T, S>(TILE) {
                let own = weights.get(simd, vector) * distances.get(simd, vector);
                let lowered = own.at_most(cost.get(simd, vector));
                if centre == 0 {
                    cost.set(vector, lowered);
                }
                total = total + lowered;
            }
            if centre > 0 {
                sums[centre - 1] = total.sum().widen();
            }
        }
    }
}

/// The position at which the running total passes `target`, and what is left of it there.
fn locate(values: impl Iterator<Item = f64>, mut target: f64) -> (usize, f64) {
    let mut found = (0, 0.0);
    for (position, value) in values.enumerate().filter(|entry| entry.1 > 0.0) {
        found = (position, target);
        if target < value {
            break;
        }
        target -= value;
    }
    found
}

fn draw(rng: &mut Rng, total: f64) -> f64 {
    total * rng.random::<f64>()
}

/// About `size` rows that stand for all, with their weights. Half of a row's chance follows its
/// weight, and half its weight·distance² from the first row, so that far clusters are kept.
fn coreset<T: Real>(
    job: &Job,
    points: Points<T>,
    size: usize,
    seed: Seed,
) -> Result<(Vec<T>, Vec<f64>)> {
    let rows = Rows::First(points.count());
    let mut rng = seed.rng();
    let origin = points.row(
        rows.iter()
            .find(|&row| points.weight(row) > 0.0)
            .unwrap_or(0),
    );
    let make = || TileDistances::new(Isa::current(), points.dims);
    let distances: Vec<T> = job.map_tiles(
        rows,
        1,
        CORESET_WORK * points.dims,
        make,
        |tile_distances, tile, result| {
            tile_distances.load(points, tile);
            result.copy_from_slice(&tile_distances.distances(origin, tile.rows)[0].0[..tile.rows]);
        },
    )?;
    let terms = || {
        rows.iter()
            .map(|row| (points.weight(row), distances[row].widen()))
    };
    let total = terms().fold(0.0, |sum, (weight, _)| sum + weight);
    let cost = terms().fold(f64::MIN_POSITIVE, |sum, (weight, distance)| {
        sum + weight * distance
    });
    let mut values = Vec::new();
    let mut weights = Vec::new();
    for (row, (weight, distance)) in terms().enumerate() {
        let chance = (0.5 * size as f64 * weight * (1.0 / total + distance / cost)).min(1.0);
        if rng.random::<f64>() < chance {
            values.extend_from_slice(points.row(row));
            weights.push(weight / chance);
        }
    }
    Ok((values, weights))
}

/// Row-major centres; fewer than `count` if there are no more distinct rows.
pub fn plus_plus<T: Real>(
    job: &Job,
    points: Points<T>,
    count: usize,
    seed: Seed,
) -> Result<Vec<T>> {
    // Each centre takes a pass, which on many rows would wait for memory.
    let size = LEAST_CORESET.max(CORESET_PER_CENTRE * count);
    if points.count() > 2 * size {
        let (values, weights) = coreset(job, points, size, seed.child(0))?;
        let centres = draw_centres(
            job,
            Points {
                values: &values,
                weights: Some(&weights),
                ..points
            },
            count,
            seed,
        )?;
        if centres.len() == count * points.dims {
            return Ok(centres);
        }
    }
    draw_centres(job, points, count, seed)
}

fn draw_centres<T: Real>(job: &Job, points: Points<T>, count: usize, seed: Seed) -> Result<Vec<T>> {
    let isa = Isa::current();
    let rows = points.count();
    let mut rng = seed.rng();
    let trials = 2 + (count as f64).ln() as usize;
    let tiles = rows.div_ceil(TILE);
    // Each tile's costs before the latest centre, and for each trial their sum were it kept too.
    let mut costs = vec![Line([T::of(f64::INFINITY); TILE]); tiles];
    let mut sums = vec![0.0; tiles * trials];
    let weights = || (0..rows).map(|row| points.weight(row));
    let first = points.row(locate(weights(), draw(&mut rng, weights().sum())).0);
    // The latest centre, and then the trials.
    let mut candidates = first.repeat(2);
    let mut centres = Vec::new();
    let mut buffers = Vec::new();
    let step = rows_per_task(points.dims * (trials + LOAD_WORK)) / TILE;
    let weigh = |tile_distances: &mut TileDistances<T>,
                 tile: &Tile,
                 candidates: &[T],
                 cost: &mut Line<T>,
                 sums: &mut [f64]| {
        let mut weights = [Line::ONES];
        points
            .weights
            .inspect(|given| Matrix::new(given, 1).load(isa, tile, &mut weights, &mut Vec::new()));
        weights[0].0[tile.rows..].fill(T::ZERO);
        tile_distances.load(points, tile);
        try_centres(
            isa,
            cost,
            &weights[0],
            tile_distances.distances(candidates, tile.rows),
            sums,
        );
    };
    let tiles_from = |first: usize| Rows::First(rows).tiles(first * TILE..rows);
    loop {
        let tasks = costs.chunks_mut(step).zip(sums.chunks_mut(step * trials));
        job.for_each_with(
            tasks,
            &mut buffers,
            || TileDistances::new(isa, points.dims),
            |tile_distances, task, (costs, sums)| {
                for ((cost, sums), tile) in costs
                    .iter_mut()
                    .zip(sums.chunks_mut(trials))
                    .zip(tiles_from(task * step))
                {
                    weigh(tile_distances, &tile, &candidates, cost, sums);
                }
                job.check()
            },
        )?;
        let of_trial = |trial: usize| sums.iter().skip(trial).step_by(trials).copied();
        let totals = (0..candidates.len() / points.dims - 1)
            .map(|trial| (of_trial(trial).sum::<f64>(), trial));
        let (total, best) = totals
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there is always a candidate");
        let latest = candidates[(1 + best) * points.dims..][..points.dims].to_vec();
        centres.extend_from_slice(&latest);
        if centres.len() == count * points.dims || total <= 0.0 {
            return Ok(centres);
        }
        candidates.clone_from(&latest);
        for _ in 0..trials {
            let (position, rest) = locate(of_trial(best), draw(&mut rng, total));
            let mut cost = costs[position];
            let tile = tiles_from(position).next().expect("the tile has rows");
            weigh(&mut buffers[0], &tile, &latest, &mut cost, &mut []);
            let lane = locate(cost.0.iter().map(|cost| cost.widen()), rest).0;
            candidates.extend_from_slice(points.row(tile.start + lane));
        }
    }
}
