//! The shapes and widths of basis functions, from the clusters that they sit on.

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Mat, Par, Side};

use super::kmeans::{Points, squared_distance};
use crate::error::Result;
use crate::kernel::Shape;
use crate::parallel::Job;
use crate::simd::slice::add_scaled;

/// A point that this many rows share tells of none of them.
const SHARED_BY: usize = 3;
/// How far a centre on a lone row moves towards the nearest other row, and towards the next.
const PULLS: [f64; 2] = [0.25, 0.25];
/// The share by which a covariance's diagonal is raised.
const INFLATION: f64 = 1e-9;
/// The share of a cluster's mean variance that is added in every direction.
const VARIANCE_FLOOR: f64 = 0.2;
/// Keeps a cluster of equal rows from dividing by zero.
const LEAST_VARIANCE: f64 = 1e-100;

/// The distance from a centre to the nearest other; two for a lone centre.
pub fn nearest_other(centre: &[f64], centres: &[f64]) -> f64 {
    let distances = centres
        .chunks_exact(centre.len())
        .map(|other| squared_distance(centre, other));
    distances
        .filter(|&distance| distance > 0.0)
        .reduce(f64::min)
        .map_or(2.0, f64::sqrt)
}

/// The classical width of each centre.
pub fn half_nearest(centres: &[f64], dims: usize) -> Vec<f64> {
    centres
        .chunks_exact(dims)
        .map(|centre| 0.5 * nearest_other(centre, centres))
        .collect()
}

/// Σ weight·(x − centre)(x − centre)ᵀ, or its diagonal, and Σ weight.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Scatter {
    pub dims: usize,
    pub sums: Vec<f64>,
    pub weight: f64,
}

impl Scatter {
    pub fn new(shape: Shape, dims: usize) -> Self {
        Self {
            dims,
            sums: vec![0.0; shape.size(dims).max(dims)],
            weight: 0.0,
        }
    }

    fn is_full(&self) -> bool {
        self.sums.len() > self.dims
    }

    /// Adds `factor`·offset·offsetᵀ.
    pub fn add(&mut self, offset: &[f64], factor: f64) {
        if self.is_full() {
            for (sums, &value) in self.sums.chunks_exact_mut(self.dims).zip(offset) {
                sums.iter_mut()
                    .zip(offset)
                    .for_each(|(sum, other)| *sum += factor * value * other);
            }
        } else {
            self.sums
                .iter_mut()
                .zip(offset)
                .for_each(|(sum, value)| *sum += factor * value * value);
        }
    }

    /// One for each centre, from the rows that `labels` gives it.
    pub fn of_clusters(
        points: Points<f64>,
        labels: &[u32],
        centres: &[f64],
        shape: Shape,
    ) -> Vec<Self> {
        let dims = points.dims;
        let mut scatters = vec![Self::new(shape, dims); centres.len() / dims];
        let mut offset = vec![0.0; dims];
        for (row, &label) in labels.iter().enumerate() {
            let pairs = points
                .row(row)
                .iter()
                .zip(&centres[label as usize * dims..]);
            offset
                .iter_mut()
                .zip(pairs)
                .for_each(|(offset, (x, centre))| *offset = x - centre);
            scatters[label as usize].add(&offset, points.weight(row));
            scatters[label as usize].weight += points.weight(row);
        }
        scatters
    }

    /// Lends each the scatters' pooled covariance, counted as this much weight.
    pub fn pool(scatters: &mut [Self], worth: f64) {
        let mut sums = vec![0.0; scatters[0].sums.len()];
        let total = scatters.iter().map(|each| each.weight).sum::<f64>();
        scatters
            .iter()
            .for_each(|each| add_scaled(&mut sums, 1.0 / total, &each.sums));
        for each in scatters {
            add_scaled(&mut each.sums, worth, &sums);
            each.weight += worth;
        }
    }

    pub fn mean_variance(&self) -> f64 {
        let step = if self.is_full() { self.dims + 1 } else { 1 };
        self.sums.iter().step_by(step).sum::<f64>() / (self.weight * self.dims as f64)
    }

    /// S with SᵀS the inverse of the covariance plus diag(`floor`), which must be positive; and ln
    /// det S.
    pub fn whitener(&self, floor: &[f64]) -> (Vec<f64>, f64) {
        let dims = self.dims;
        if !self.is_full() {
            let scales: Vec<f64> = self
                .sums
                .iter()
                .zip(floor)
                .map(|(sum, floor)| (sum / self.weight + floor).sqrt().recip())
                .collect();
            let log_size = scales.iter().map(|scale| scale.ln()).sum();
            return (scales, log_size);
        }
        // The slight inflation keeps the matrix positive definite whatever the rounding.
        let entry = |i: usize, j: usize| self.sums[i * dims + j] / self.weight;
        let covariance = Mat::from_fn(dims, dims, |i, j| {
            if i == j {
                entry(i, i) * (1.0 + INFLATION) + floor[i]
            } else {
                entry(i, j)
            }
        });
        let mut inverse = Mat::identity(dims, dims);
        if let Ok(factor) = covariance.llt(Side::Lower) {
            invert_lower_triangular(inverse.as_mut(), factor.L(), Par::Seq);
        }
        (
            inverse
                .row_iter()
                .flat_map(|row| row.iter().copied())
                .collect(),
            (0..dims).map(|i| inverse[(i, i)].ln()).sum(),
        )
    }
}

/// Moves each centre that is a row of its own part of the way to the two nearest other rows, so that
/// a model holds no row. A point that many rows share, as in a design, is nobody's row.
pub fn blur_lone_rows(
    job: &Job,
    points: Points<f64>,
    labels: &[u32],
    centres: &mut [f64],
) -> Result<()> {
    for (centre, label) in centres.chunks_mut(points.dims).zip(0..) {
        let members = || (0..labels.len()).filter(|&row| labels[row] == label);
        let Some(own) = members().next().map(|row| points.row(row)) else {
            continue;
        };
        if members().nth(SHARED_BY - 1).is_some() || members().any(|row| points.row(row) != own) {
            continue;
        }
        let distance = |row: usize| (squared_distance(points.row(row), own), row);
        let mut others: Vec<(f64, usize)> = (0..points.count())
            .map(distance)
            .filter(|other| other.0 > 0.0)
            .collect();
        if others.len() > PULLS.len() {
            others.select_nth_unstable_by(PULLS.len(), |a, b| a.0.total_cmp(&b.0));
            others.truncate(PULLS.len());
        }
        others.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (&(_, row), pull) in others.iter().zip(PULLS) {
            for ((value, other), own) in centre.iter_mut().zip(points.row(row)).zip(own) {
                *value += pull * (other - own);
            }
        }
        job.check()?;
    }
    Ok(())
}

/// For each centre, an S of determinant one that follows its cluster's shape.
pub fn unit_shapes(points: Points<f64>, labels: &[u32], centres: &[f64], shape: Shape) -> Vec<f64> {
    let dims = points.dims;
    if shape == Shape::Spherical {
        return vec![1.0; centres.len() / dims];
    }
    let mut scatters = Scatter::of_clusters(points, labels, centres, shape);
    let mean_weight = (0..points.count())
        .map(|row| points.weight(row))
        .sum::<f64>()
        / points.count() as f64;
    Scatter::pool(&mut scatters, (dims + 2) as f64 * mean_weight);
    let unit = |scatter: &Scatter| {
        // The floor keeps a flat cluster from giving a function too thin to be met again.
        let (scales, log_size) = scatter.whitener(&vec![
            VARIANCE_FLOOR * scatter.mean_variance()
                + LEAST_VARIANCE;
            dims
        ]);
        scales
            .into_iter()
            .map(move |scale| scale * (-log_size / dims as f64).exp())
    };
    scatters.iter().flat_map(unit).collect()
}
