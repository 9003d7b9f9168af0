//! Rows whose X is nearly the same, as when each subject is measured several times.
//!
//! With d₁ ≤ d₂ ≤ … a row's distances to the others, the spacings m·ln(dₘ₊₁/dₘ) among independent
//! rows are exponential with one mean, whatever the dimension. A row has m near copies if spacing m
//! is many times the mean of the later ones. Cells of a design are as tight, but stay so when each
//! column is shuffled on its own; copies do not.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::series::Series;
use crate::data::Rows;
use crate::encoding::{Cells, sample_list, sample_rows};
use crate::error::Result;
use crate::limits;
use crate::parallel::Job;
use crate::random::{Rng, Seed};

/// With fewer rows than this, no gap between copies and other rows can be seen.
const LEAST_ROWS: usize = 20;
/// Distances are measured on at most this many columns.
const MOST_COLUMNS: usize = 32;
/// The test looks at this many nearest neighbours of each probe.
const NEIGHBOURS: usize = 128;
/// The neighbours are among a sample of this many rows.
const SAMPLE: usize = 8_000;
/// The test is made from this many rows, called probes.
const PROBES: usize = 24;
/// A spacing isolates copies if it is this many times the mean of the later ones.
const ISOLATING: f32 = 8.0;
/// The distances on either side of it must also have at least this ratio.
const LEAST_RATIO: f32 = 1.5;
/// Smaller distances are rounding.
const RESOLUTION: f32 = 1e-3;
/// The share of the probes that must have near copies.
const LEAST_SHARE: f32 = 0.25;
/// Copies are looked for within the leaves of a few random projection trees.
const TREES: usize = 4;
/// The column that is passed over misleads the trees, so more are needed.
const TREES_IF_TRIMMED: usize = 16;
/// A leaf of such a tree has at most this many rows.
const LEAF_ROWS: usize = 48;
/// At most this share of a row's neighbours are copies, to leave spacings to compare with.
const MOST_COPIES: f32 = 0.75;
/// The radius is this many times the usual distance to the furthest copy.
const RADIUS_FACTOR: f32 = 3.0;
/// The radius is at least this share of the usual distance to the nearest other row.
const LEAST_RADIUS: f32 = 0.05;
/// The radius is at most this share of that distance, unless the copies are further.
const MOST_RADIUS: f32 = 0.5;

/// A column is passed over only among at least this many.
const LEAST_COLUMNS_TO_TRIM: usize = 4;
/// Most of those columns must have this many values.
const LEAST_VALUES: usize = 15;

/// How the distance between two rows is measured.
#[derive(Clone, Copy, PartialEq)]
pub enum Distance {
    Whole,
    /// Without the column in which the two rows differ most, such as a replicate's number or a
    /// missing cell.
    Trimmed,
}

impl Distance {
    fn squared(self, sum: f32, largest: f32) -> f32 {
        if self == Self::Trimmed {
            (sum - largest).max(0.0)
        } else {
            sum
        }
    }
}

/// Column-major.
struct Points {
    values: Vec<f32>,
    rows: usize,
    distance: Distance,
}

impl Points {
    fn new(series: &[Series], rows: &[u32], distance: Distance) -> Result<Self> {
        let mut values: Vec<f32> = limits::zeros(rows.len(), series.len())?;
        for (column, series) in values.chunks_exact_mut(rows.len()).zip(series) {
            column
                .iter_mut()
                .zip(rows)
                .for_each(|(value, &row)| *value = series.get(row) as f32);
        }
        Ok(Self {
            values,
            rows: rows.len(),
            distance,
        })
    }

    fn columns(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks_exact(self.rows)
    }

    /// The distances from one point to its `count` nearest others, rising.
    fn nearest(&self, probe: usize, count: usize) -> Vec<f32> {
        let mut squares = vec![0f32; self.rows];
        let mut largest = vec![0f32; self.rows];
        for column in self.columns() {
            let own = column[probe];
            for ((sum, largest), value) in squares.iter_mut().zip(&mut largest).zip(column) {
                let square = (value - own).powi(2);
                *sum += square;
                *largest = if square > *largest { square } else { *largest };
            }
        }
        squares
            .iter_mut()
            .zip(largest)
            .for_each(|(sum, largest)| *sum = self.distance.squared(*sum, largest));
        squares.swap_remove(probe);
        // Floats that are not negative sort as their bits do.
        squares.select_nth_unstable_by_key(count, |square| square.to_bits());
        squares.truncate(count);
        squares.sort_unstable_by_key(|square| square.to_bits());
        squares.into_iter().map(f32::sqrt).collect()
    }

    fn are_within(&self, a: u32, b: u32, radius: f32) -> bool {
        let mut sum = 0.0;
        let mut largest = 0f32;
        self.columns().all(|column| {
            let square = (column[a as usize] - column[b as usize]).powi(2);
            sum += square;
            largest = largest.max(square);
            self.distance.squared(sum, largest) <= radius * radius
        })
    }
}

/// The distances on either side of the gap between a row's near copies and the other rows.
struct Gap {
    inner: f32,
    outer: f32,
}

impl Gap {
    fn among(distances: &[f32]) -> Option<Self> {
        let ratio = |m: usize| distances[m] / distances[m - 1].max(RESOLUTION);
        let spacing = |m: usize| m as f32 * ratio(m).max(1.0).ln();
        let is_isolating = |&m: &usize| {
            let later = m + 1..distances.len();
            spacing(m) * later.len() as f32 > ISOLATING * later.map(spacing).sum::<f32>()
        };
        let wide = (1..(MOST_COPIES * distances.len() as f32) as usize)
            .filter(|&m| ratio(m) > LEAST_RATIO);
        let m = wide
            .filter(is_isolating)
            .max_by(|&a, &b| spacing(a).total_cmp(&spacing(b)))?;
        Some(Self {
            inner: distances[m - 1],
            outer: distances[m],
        })
    }
}

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<f32> = values.collect();
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f32::total_cmp).1
}

/// The distance within which two rows are copies; `None` if few rows have any.
fn radius(mut points: Points, rng: &mut Rng) -> Option<f32> {
    let probes = sample_rows(Rows::First(points.rows), PROBES);
    let count = NEIGHBOURS.min(points.rows / 2);
    let least = (LEAST_SHARE * probes.len() as f32).ceil() as usize;
    let mut gaps = Vec::new();
    for (done, &probe) in probes.iter().enumerate() {
        // Most tables show no gap at all, and need not be probed to the end.
        if gaps.is_empty() && 2 * done > probes.len() {
            return None;
        }
        gaps.extend(Gap::among(&points.nearest(probe, count)));
    }
    if gaps.len() < least {
        return None;
    }
    let inner = median(gaps.iter().map(|gap| gap.inner));
    let outer = median(gaps.iter().map(|gap| gap.outer));
    let radius =
        (RADIUS_FACTOR * inner).clamp(LEAST_RADIUS * outer, (MOST_RADIUS * outer).max(inner));
    points
        .values
        .chunks_exact_mut(points.rows)
        .for_each(|column| column.shuffle(rng));
    let by_chance = probes
        .iter()
        .filter(|&&probe| points.nearest(probe, 1)[0] <= radius)
        .count();
    (2 * by_chance < gaps.len()).then_some(radius)
}

/// One tree's pairs of positions: each point with the first in its leaf that is within the radius.
fn pairs_in_leaves(
    job: &Job,
    points: &Points,
    radius: f32,
    rng: &mut Rng,
) -> Result<Vec<[u32; 2]>> {
    let mut keyed: Vec<(f32, u32)> = (0..points.rows as u32).map(|at| (0.0, at)).collect();
    let mut nodes = vec![&mut keyed[..]];
    let mut pairs = Vec::new();
    while let Some(node) = nodes.pop() {
        job.check()?;
        if node.len() <= LEAF_ROWS {
            for (count, &(_, own)) in node.iter().enumerate() {
                let mut earlier = node[..count].iter().map(|other| other.1);
                let near = earlier.find(|&other| points.are_within(own, other, radius));
                pairs.extend(near.map(|other| [own, other]));
            }
            continue;
        }
        node.iter_mut().for_each(|(key, _)| *key = 0.0);
        for column in points.columns() {
            let direction = rng.random::<f32>() - 0.5;
            node.iter_mut()
                .for_each(|(key, at)| *key += direction * column[*at as usize]);
        }
        let middle = node.len() / 2;
        node.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0));
        nodes.extend(<[_; 2]>::from(node.split_at_mut(middle)));
    }
    Ok(pairs)
}

/// Pairs of rows that link each set of near copies. No two of `rows` are to be exactly equal.
pub fn pairs(
    job: &Job,
    columns: &[Cells],
    rows: &[u32],
    distance: Distance,
) -> Result<Vec<[u32; 2]>> {
    let columns: Vec<Cells> = columns.iter().map(Cells::view).collect();
    let series = Series::of_columns(&columns, rows, MOST_COLUMNS);
    // The runs of a design also differ in one column at a time.
    let measured = series
        .iter()
        .filter(|series| series.distinct >= LEAST_VALUES)
        .count();
    let may_trim = series.len() >= LEAST_COLUMNS_TO_TRIM && 2 * measured > series.len();
    if rows.len() < LEAST_ROWS || series.len() < 2 || (distance == Distance::Trimmed && !may_trim) {
        return Ok(Vec::new());
    }
    // What the table is like does not depend on the fit's seed.
    let rng = &mut Seed(0).rng();
    let Some(radius) = radius(
        Points::new(&series, &sample_list(rows, SAMPLE), distance)?,
        rng,
    ) else {
        return Ok(Vec::new());
    };
    let points = Points::new(&series, rows, distance)?;
    let mut pairs = Vec::new();
    for _ in 0..if distance == Distance::Trimmed {
        TREES_IF_TRIMMED
    } else {
        TREES
    } {
        let found = pairs_in_leaves(job, &points, radius, rng)?;
        pairs.extend(
            found
                .into_iter()
                .map(|pair| pair.map(|at| rows[at as usize])),
        );
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::split::fixtures::{all_rows, cells, job, noise, replicated};
    use crate::fit::split::units::Units;

    /// Checks that the pairs join the four rows of each of 60 subjects, and no others.
    fn assert_finds_subjects(columns: &[Cells], distance: Distance) {
        let rows = all_rows(240);
        let mut units = Units::new(240);
        for [a, b] in pairs(&job(), columns, &rows, distance).unwrap() {
            assert_eq!(a / 4, b / 4, "rows {a} and {b} are of different subjects");
            units.join(a, b);
        }
        // The trees may miss a link now and then.
        let sets = units.representatives(&rows).len();
        assert!((60..=63).contains(&sets), "{sets} sets");
    }

    #[test]
    fn replicates_are_near_copies() {
        let columns = Vec::from_iter((0..6).map(|seed| replicated(60, 4, 0.002, seed)));
        assert_finds_subjects(&cells(&columns), Distance::Whole);
    }

    #[test]
    fn the_trimmed_distance_passes_over_one_column_that_differs() {
        let mut columns = Vec::from_iter((0..8).map(|seed| replicated(60, 4, 0.002, seed)));
        columns.push(noise(240, 99));
        assert_finds_subjects(&cells(&columns), Distance::Trimmed);
    }

    #[test]
    fn independent_rows_have_no_near_copies() {
        let columns = Vec::from_iter((0..6).map(|seed| noise(240, seed)));
        for distance in [Distance::Whole, Distance::Trimmed] {
            assert!(
                pairs(&job(), &cells(&columns), &all_rows(240), distance)
                    .unwrap()
                    .is_empty()
            );
        }
    }
}
