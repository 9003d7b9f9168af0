//! Greedy k-means++: draw a few rows with chance ∝ weight·distance², and keep the one that helps
//! most.

use rand::RngExt;

use super::kmeans::{Measurer, Points};
use crate::data::{Matrix, Rows};
use crate::error::Result;
use crate::parallel::{Job, rows_per_task};
use crate::random::{Rng, Seed};
use crate::simd::{Isa, Line, Real, TILE, V, kernel, lines, vectors};

kernel! {
    /// For each trial, writes min(`cost`, weight·distance²) to `costs` and its sum to `sums`.
    fn try_centres<T, S>(
        simd,
        cost: &Line<T>,
        weights: &Line<T>,
        distances: &[Line<T>],
        costs: &mut [Line<T>],
        sums: &mut [f64],
    ) {
        for ((distances, costs), sum) in distances.iter().zip(costs).zip(sums) {
            let mut total = V::<T, S>::of(simd, 0.0);
            for vector in 0..vectors::<T, S>(TILE) {
                let own = weights.get(simd, vector) * distances.get(simd, vector);
                let lowered = own.at_most(cost.get(simd, vector));
                costs.set(vector, lowered);
                total = total + lowered;
            }
            *sum = total.sum().widen();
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

/// Row-major centres; fewer than `count` if there are no more distinct rows.
pub fn plus_plus<T: Real>(
    job: &Job,
    points: Points<T>,
    count: usize,
    seed: Seed,
) -> Result<Vec<T>> {
    let (isa, rows, mut rng) = (Isa::current(), points.count(), seed.rng());
    let (trials, tiles) = (2 + (count as f64).ln() as usize, rows.div_ceil(TILE));
    // For each tile and trial: the rows' costs were that trial kept, and their sum.
    let (mut costs, mut sums) = (lines::<T>(tiles * trials), vec![0.0; tiles * trials]);
    let weights = || (0..rows).map(|row| points.weight(row));
    let mut candidates = points.row(locate(weights(), draw(&mut rng, weights().sum())).0).to_vec();
    let (mut centres, mut kept, mut measurers) = (Vec::new(), None, Vec::new());
    let step = rows_per_task(points.dims * (trials + 8)) / TILE;
    loop {
        let tasks = costs.chunks_mut(step * trials).zip(sums.chunks_mut(step * trials));
        job.for_each_with(
            tasks,
            &mut measurers,
            || Measurer::new(isa, points.dims),
            |measurer, task, (costs, sums)| {
                let tiles =
                    Rows::First(rows).tiles(task * step * TILE..rows.min((task + 1) * step * TILE));
                for ((tile, costs), sums) in
                    tiles.zip(costs.chunks_mut(trials)).zip(sums.chunks_mut(trials))
                {
                    let mut weights = [Line::ONES];
                    points.weights.inspect(|given| {
                        Matrix::new(given, 1).load(isa, &tile, &mut weights, &mut Vec::new())
                    });
                    weights[0].0[tile.rows..].fill(T::ZERO);
                    let cost = kept
                        .map_or(Line([T::of(f64::INFINITY); TILE]), |trial: usize| costs[trial]);
                    measurer.load(points, &tile);
                    try_centres(
                        isa,
                        &cost,
                        &weights[0],
                        measurer.distances(&candidates, tile.rows),
                        costs,
                        sums,
                    );
                }
                job.check()
            },
        )?;
        let of_trial = |trial: usize| sums.iter().skip(trial).step_by(trials).copied();
        let totals =
            (0..candidates.len() / points.dims).map(|trial| (of_trial(trial).sum::<f64>(), trial));
        let (total, best) =
            totals.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is always a candidate");
        centres.extend_from_slice(&candidates[best * points.dims..][..points.dims]);
        if centres.len() == count * points.dims || total <= 0.0 {
            return Ok(centres);
        }
        kept = Some(best);
        candidates.clear();
        for _ in 0..trials {
            let (tile, rest) = locate(of_trial(best), draw(&mut rng, total));
            let lane =
                locate(costs[tile * trials + best].0.iter().map(|cost| cost.widen()), rest).0;
            candidates.extend_from_slice(points.row(tile * TILE + lane));
        }
    }
}
