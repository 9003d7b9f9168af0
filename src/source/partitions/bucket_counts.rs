//! How many rows each bucket has, and whether the parts are alike.

use serde::{Deserialize, Serialize};

use super::part::{Bucket, Part};
use crate::data::Rows;
use crate::encoding::sample_list;
use crate::simd::slice::add_scaled;

/// Parts are compared on this many of their rows, and are too small to compare with fewer.
const COMPARED_ROWS: usize = 20_000;
const COMPARED_COLUMNS: usize = 100;
const STANDARD_ERRORS: f64 = 5.0;

/// The sums over one part, or over all of them.
#[derive(Serialize, Deserialize)]
pub struct BucketCounts {
    /// For each bucket: its rows, their weight, and the sum of their weights' squares.
    rows: Vec<f64>,
    weights: Vec<f64>,
    squares: Vec<f64>,
    /// For each of some means, the range that lies within every part's confidence interval.
    agreed: Vec<[f64; 2]>,
}

impl BucketCounts {
    pub fn of(part: &Part, compares: bool) -> Self {
        let data = part.data();
        let sums = |power: i32| {
            let sum = |rows: std::ops::Range<usize>| match data.weights {
                Some(weights) => weights[rows].iter().map(|weight| weight.powi(power)).sum(),
                None => rows.len() as f64,
            };
            Bucket::all()
                .map(|bucket| sum(part.bucket(bucket)))
                .collect()
        };
        let agreed = if compares {
            intervals(part)
        } else {
            Vec::new()
        };
        Self {
            rows: sums(0),
            weights: sums(1),
            squares: sums(2),
            agreed,
        }
    }

    pub fn merge(&mut self, other: Self) {
        add_scaled(&mut self.rows, 1.0, &other.rows);
        add_scaled(&mut self.weights, 1.0, &other.weights);
        add_scaled(&mut self.squares, 1.0, &other.squares);
        for (own, other) in self.agreed.iter_mut().zip(other.agreed) {
            *own = [own[0].max(other[0]), own[1].min(other[1])];
        }
    }

    pub fn count(&self, buckets: &[Bucket]) -> usize {
        sum(&self.rows, buckets) as usize
    }

    pub fn weight(&self, buckets: &[Bucket]) -> f64 {
        sum(&self.weights, buckets)
    }

    /// Kish's: (Σweight)²/Σweight².
    pub fn effective_rows(&self, buckets: &[Bucket]) -> f64 {
        self.weight(buckets).powi(2) / sum(&self.squares, buckets)
    }

    /// The rows of these buckets, in the one part that was counted.
    pub fn list(&self, buckets: &[Bucket]) -> Vec<u32> {
        let start = |index: usize| self.rows[..index].iter().sum::<f64>() as u32;
        buckets
            .iter()
            .flat_map(|bucket| start(bucket.index())..start(bucket.index() + 1))
            .collect()
    }

    /// Whether the parts could all be random samples of one table.
    pub fn are_alike(&self) -> bool {
        self.agreed.iter().all(|[low, high]| low <= high)
    }
}

fn sum(values: &[f64], buckets: &[Bucket]) -> f64 {
    buckets.iter().map(|bucket| values[bucket.index()]).sum()
}

/// For the means of the weight, of y and its square, and of each column, its square and its product
/// with y.
fn intervals(part: &Part) -> Vec<[f64; 2]> {
    let data = part.data();
    let all = part.list(&Vec::from_iter(Bucket::training()));
    let rows = sample_list(&all, COMPARED_ROWS);
    let stride = data.x.columns.div_ceil(COMPARED_COLUMNS);
    let mut sums = vec![[0.0; 2]; 3 + 3 * data.x.columns.div_ceil(stride)];
    let mut terms = Vec::new();
    for row in Rows::Listed(&rows).iter() {
        let y: f64 = (0..data.y.columns)
            .map(|column| data.y.get(row, column))
            .sum();
        let cells = (0..data.x.columns)
            .step_by(stride)
            .map(|column| data.x.get(row, column));
        terms.clear();
        terms.extend([data.weight(row), y, y * y]);
        terms.extend(
            cells
                .map(|z| if z.is_finite() { z } else { -1.0 })
                .flat_map(|z| [z, z * z, z * y]),
        );
        sums.iter_mut()
            .zip(&terms)
            .for_each(|(sum, term)| *sum = [sum[0] + term, sum[1] + term * term]);
    }
    let count = rows.len() as f64;
    let interval = |[sum, squares]: [f64; 2]| {
        let mean = sum / count;
        let variance = (squares / count - (sum / count).powi(2)).max(0.0);
        let reach = STANDARD_ERRORS * (variance / count).sqrt() + 1e-6 * mean.abs();
        match rows.len() {
            0 => [f64::MIN, f64::MAX],
            COMPARED_ROWS => [mean - reach, mean + reach],
            _ => [f64::MAX, f64::MIN],
        }
    };
    sums.into_iter().map(interval).collect()
}
