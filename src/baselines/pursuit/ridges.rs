//! A sum of ridge functions, each a cubic spline of one projection, as an objective.
//!
//! A term's weights are its direction, and then for each response the coefficients of B-splines on
//! even knots. Beyond the knots a spline goes on straight.

use std::ops::Range;

use faer::{Mat, MatRef};

use crate::baselines::Sample;
use crate::error::{Error, Result};
use crate::optim::objective::{Gram, Objective, Quadratic};
use crate::parallel::{Job, blocks};
use crate::random::Rng;
use crate::simd::{TILE, vectorised};

/// The knots span ± this.
const REACH: f64 = 3.0;
/// The intervals between the knots.
const INTERVALS: usize = 10;
/// The cubic B-splines of one term.
pub const SPLINES: usize = INTERVALS + 3;

/// The first of the four B-splines that are not zero at z, and their values and slopes.
#[inline(always)]
pub fn splines(z: f64) -> (usize, [f64; 4], [f64; 4]) {
    let density = INTERVALS as f64 / (2.0 * REACH);
    let place = (z + REACH) * density;
    let first = (place as usize).min(INTERVALS - 1);
    let t = (place - first as f64).clamp(0.0, 1.0);
    let s = 1.0 - t;
    let beyond = place - first as f64 - t;
    let values = [
        s * s * s / 6.0,
        2.0 / 3.0 - t * t * (1.0 - 0.5 * t),
        2.0 / 3.0 - s * s * (1.0 - 0.5 * s),
        t * t * t / 6.0,
    ];
    let slopes = [
        -0.5 * s * s,
        t * (1.5 * t - 2.0),
        s * (2.0 - 1.5 * s),
        0.5 * t * t,
    ];
    (
        first,
        std::array::from_fn(|i| values[i] + beyond * slopes[i]),
        slopes.map(|slope| slope * density),
    )
}

#[inline(always)]
fn combine(coefficients: &[f64], first: usize, basis: [f64; 4]) -> f64 {
    coefficients[first..first + 4]
        .iter()
        .zip(basis)
        .map(|(coefficient, value)| coefficient * value)
        .sum()
}

/// Rows × terms, and rows × responses.
pub fn scores_and_sums(x: MatRef<f64>, weights: &[f64], n_outputs: usize) -> (Mat<f64>, Mat<f64>) {
    let inputs = x.ncols();
    let size = x.ncols() + n_outputs * SPLINES;
    let scores =
        x * MatRef::from_column_major_slice(weights, size, weights.len() / size).subrows(0, inputs);
    let mut sums = Mat::zeros(x.nrows(), n_outputs);
    for (term, weights) in weights.chunks(size).enumerate() {
        for (output, coefficients) in weights[inputs..].chunks(SPLINES).enumerate() {
            for (sum, &z) in sums
                .col_as_slice_mut(output)
                .iter_mut()
                .zip(scores.col_as_slice(term))
            {
                let (first, values, _) = splines(z);
                *sum += combine(coefficients, first, values);
            }
        }
    }
    (scores, sums)
}

/// Adds `stiffness`·Σ (second differences)² of one spline's coefficients, which start at `first`.
pub fn add_roughness(total: &mut Quadratic, weights: &[f64], first: usize, stiffness: f64) {
    const PATTERN: [f64; 3] = [1.0, -2.0, 1.0];
    for at in first..first + SPLINES - 2 {
        let bend = weights[at] - 2.0 * weights[at + 1] + weights[at + 2];
        total.loss += stiffness * bend * bend;
        if total.gradient.is_empty() {
            continue;
        }
        for (i, own) in PATTERN.into_iter().enumerate() {
            total.gradient[at + i] += 2.0 * stiffness * bend * own;
            (0..=i).for_each(|j| {
                total.hessian[(at + i, at + j)] += 2.0 * stiffness * own * PATTERN[j]
            });
        }
    }
}

/// The squared error and the roughness of all the terms, as an objective for a solver.
pub struct Ridges<'a> {
    pub job: &'a Job<'a>,
    pub sample: &'a Sample,
    pub stiffness: f64,
}

impl Ridges<'_> {
    fn with_roughness(&self, mut total: Quadratic, weights: &[f64]) -> Quadratic {
        let inputs = self.sample.x.ncols();
        let size = self.sample.x.ncols() + self.sample.y.ncols() * SPLINES;
        let firsts = (0..weights.len())
            .step_by(size)
            .flat_map(|term| (term + inputs..term + size).step_by(SPLINES));
        firsts.for_each(|first| add_roughness(&mut total, weights, first, self.stiffness));
        total
    }

    fn blocks(&self, work_per_row: usize) -> Vec<Range<usize>> {
        blocks(self.sample.rows(), work_per_row, 4).collect()
    }

    /// The lower triangle of [J, r]ᵀ·2W·[J, r] on these rows.
    fn gram(&self, weights: &[f64], rows: Range<usize>) -> Result<Mat<f64>> {
        let Sample {
            x,
            y,
            weights: row_weights,
        } = self.sample;
        let inputs = x.ncols();
        let size = x.ncols() + y.ncols() * SPLINES;
        let count = weights.len();
        let (scores, sums) = scores_and_sums(x.subrows(rows.start, rows.len()), weights, y.ncols());
        let mut gram = Gram::<f64>::new(count + 1);
        let mut product = Mat::zeros(count + 1, count + 1);
        for (start, output) in rows
            .clone()
            .step_by(TILE)
            .flat_map(|start| (0..y.ncols()).map(move |output| (start, output)))
        {
            let lanes = TILE.min(rows.end - start);
            let own = start - rows.start;
            let roots: Vec<f64> = row_weights[start..start + lanes]
                .iter()
                .map(|weight| (2.0 * weight).sqrt())
                .collect();
            let write = |matrix: &mut [f64], stride: usize| {
                for (term, weights) in weights.chunks(size).enumerate() {
                    let matrix = &mut matrix[term * size * stride..];
                    let spline = inputs + output * SPLINES;
                    let mut slopes = [0.0; TILE];
                    (inputs..size).for_each(|column| matrix[column * stride..][..lanes].fill(0.0));
                    for (lane, (&z, root)) in scores.col_as_slice(term)[own..]
                        .iter()
                        .zip(&roots)
                        .enumerate()
                    {
                        let (first, values, basis_slopes) = splines(z);
                        slopes[lane] = root * combine(&weights[spline..], first, basis_slopes);
                        values
                            .iter()
                            .zip(spline + first..)
                            .for_each(|(value, column)| {
                                matrix[column * stride + lane] = root * value
                            });
                    }
                    vectorised! {
                        for input in 0..inputs {
                            let factors = x.col_as_slice(input)[start..start + lanes].iter().zip(&slopes);
                            matrix[input * stride..].iter_mut().zip(factors).for_each(|(entry, (x, slope))| *entry = x * slope);
                        }
                    }
                }
                for (lane, root) in roots.iter().enumerate() {
                    matrix[count * stride + lane] =
                        root * (sums[(own + lane, output)] - y[(start + lane, output)]);
                }
            };
            if gram.append_with(lanes, write) {
                gram.flush(&mut product);
                self.job.check()?;
            }
        }
        gram.flush(&mut product);
        Ok(product)
    }
}

impl Objective for Ridges<'_> {
    fn n_rows(&self) -> usize {
        self.sample.rows()
    }

    fn total_weight(&self) -> f64 {
        self.sample.weights.iter().sum()
    }

    fn resolution(&self) -> f64 {
        1e-13
    }

    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        if let Some(gradient) = gradient {
            let quadratic = self.quadratic(weights)?;
            gradient.copy_from_slice(&quadratic.gradient);
            return Ok(quadratic.loss);
        }
        let sums = scores_and_sums(self.sample.x.as_ref(), weights, self.sample.y.ncols()).1;
        Ok(self
            .with_roughness(
                Quadratic {
                    loss: self.sample.misfit(sums.as_ref()),
                    ..Quadratic::zero(0)
                },
                weights,
            )
            .loss)
    }

    fn evaluate_batch(&mut self, _: &[f64], _: &[u32], _: &mut [f64], _: &mut Rng) -> Result<f64> {
        Err(Error::Setting(
            "projection pursuit takes all rows at once".into(),
        ))
    }

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        let blocks = self.blocks(weights.len().pow(2) / 16);
        let parts = self.job.map(blocks.len(), |block| {
            self.gram(weights, blocks[block].clone())
        })?;
        Ok(self.with_roughness(Quadratic::of_products(&parts, weights.len()), weights))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::Seed;

    #[test]
    fn the_gradient_matches_finite_differences() {
        let job = Job::new(Some(1), 0, None);
        let mut rng = Seed(0).rng();
        let mut draw =
            |rows, columns| Mat::from_fn(rows, columns, |_, _| rng.random_range(-2.0..2.0f64));
        let sample = Sample {
            x: draw(150, 3),
            y: draw(150, 2),
            weights: draw(150, 1).col(0).iter().map(|w| w.abs()).collect(),
        };
        let weights = draw(2 * (3 + 2 * SPLINES), 1).col_as_slice(0).to_vec();
        let mut ridges = Ridges {
            job: &job,
            sample: &sample,
            stiffness: 0.3,
        };
        let mut gradient = weights.clone();
        ridges.evaluate(&weights, Some(&mut gradient)).unwrap();
        for (index, slope) in gradient.iter().enumerate() {
            let [up, down] = [1e-6, -1e-6].map(|step| {
                let mut moved = weights.clone();
                moved[index] += step;
                ridges.evaluate(&moved, None).unwrap()
            });
            assert!(
                (slope - (up - down) / 2e-6).abs() < 1e-4 * (1.0 + slope.abs()),
                "weight {index}"
            );
        }
    }
}
