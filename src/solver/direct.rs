//! Linear least squares and ridge regression, by a blockwise QR and an SVD of its triangle.
//!
//! The normal equations are never formed. Directions that the data does not determine get no
//! weight, so collinear columns give the solution of least norm.

use faer::{Mat, MatRef};

use super::{Information, Posterior};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::network::Pass;
use crate::objective::Setup;
use crate::parallel::{Job, blocks};
use crate::simd::{Isa, Precision, TILE};

/// The regression in the basis of its singular vectors, after the intercept is taken out.
pub struct Factored {
    /// The first row of the triangle of [1, X, y]: the columns' weighted means, times √Σweight.
    first_row: Vec<f64>,
    singular_values: Vec<f64>,
    /// Inputs × rank.
    directions: Mat<f64>,
    /// Rank × outputs: y along the left singular vectors.
    projections: Mat<f64>,
    /// The sum of squares that no weights can remove.
    floor: f64,
}

/// The triangle R of the QR of `top` stacked on `bottom`.
fn merge(job: &Job, top: &Mat<f64>, bottom: MatRef<f64>) -> Result<Mat<f64>> {
    let mut stack = Mat::zeros(top.nrows() + bottom.nrows(), top.ncols());
    stack.subrows_mut(0, top.nrows()).copy_from(top);
    stack.subrows_mut(top.nrows(), bottom.nrows()).copy_from(bottom);
    let work = stack.nrows() * stack.ncols() * stack.nrows().min(stack.ncols());
    job.uninterruptible(2 * work, move || stack.qr().thin_R().to_owned())
}

fn triangle(setup: &Setup, rows: Rows) -> Result<Mat<f64>> {
    let (data, links) = (&setup.data, &setup.architecture.links[0]);
    let width = links.sources + links.nodes;
    let chunk_rows = (4 * width).max(512).next_multiple_of(TILE);
    let blocks: Vec<_> =
        blocks(rows.len(), width * width, (rows.len() / chunk_rows).min(16)).collect();
    let parts = setup.job.map(blocks.len(), |index| {
        let mut pass = Pass::<f64>::new(Isa::current(), setup.architecture);
        let mut triangle = Mat::zeros(0, width);
        for start in blocks[index].clone().step_by(chunk_rows) {
            let end = blocks[index].end.min(start + chunk_rows);
            let mut chunk = Mat::zeros(end - start, width);
            for tile in rows.tiles(start..end) {
                pass.load(&data.x, setup.inputs, &tile);
                let (at, index) = (tile.start - start, &tile.index[..tile.rows]);
                for (lane, &row) in index.iter().enumerate() {
                    let row = row as usize;
                    let root = data.weight(row).sqrt();
                    chunk[(at + lane, 0)] = root;
                    for output in 0..links.nodes {
                        let offset = data.offset.map_or(0.0, |offset| offset.get(row, output));
                        chunk[(at + lane, links.sources + output)] =
                            root * (data.y.get(row, output) - offset);
                    }
                }
                for (input, line) in pass.sources(links)[..links.fan_in()].iter().enumerate() {
                    for lane in 0..tile.rows {
                        chunk[(at + lane, 1 + input)] = chunk[(at + lane, 0)] * line.0[lane];
                    }
                }
            }
            triangle = merge(setup.job, &triangle, chunk.as_ref())?;
        }
        Ok(triangle)
    })?;
    let mut parts = parts.into_iter();
    let first = parts.next().unwrap_or_else(|| Mat::zeros(1, width));
    parts.try_fold(first, |total, part| merge(setup.job, &total, part.as_ref()))
}

impl Factored {
    /// `setup` has a network with no hidden layer; its precision is that of the stored data.
    pub fn new(setup: &Setup, rows: Rows) -> Result<Self> {
        let triangle = triangle(setup, rows)?;
        let (n_inputs, n_outputs) = (setup.architecture.n_inputs, setup.architecture.n_outputs);
        let height = triangle.nrows() - 1;
        let x = triangle.submatrix(1, 1, height, n_inputs).to_owned();
        let y = triangle.submatrix(1, 1 + n_inputs, height, n_outputs);
        let (left, mut singular_values, right) = if height.min(n_inputs) == 0 {
            (Mat::zeros(height, 0), Vec::new(), Mat::zeros(n_inputs, 0))
        } else {
            let work = 20 * height * n_inputs * height.min(n_inputs);
            let svd = setup.job.uninterruptible(work, move || x.thin_svd())?;
            let svd = svd.map_err(|_| {
                Error::Data("the least-squares solve failed; look for extreme values in X".into())
            })?;
            (
                svd.U().to_owned(),
                svd.S().column_vector().iter().copied().collect(),
                svd.V().to_owned(),
            )
        };
        let rounding = if setup.precision == Precision::Float32 { 1e-6 } else { 1e-13 };
        let least = rounding
            * singular_values.first().map_or(0.0, |&s: &f64| s.max(triangle[(0, 0)].abs()));
        singular_values.retain(|&value| value > least);
        let left = left.subcols(0, singular_values.len());
        let projections = left.transpose() * y;
        Ok(Self {
            first_row: triangle.row(0).iter().copied().collect(),
            directions: right.subcols(0, singular_values.len()).to_owned(),
            floor: (y - left * &projections).squared_norm_l2(),
            singular_values,
            projections,
        })
    }

    /// Flat weights that minimise Σ weight·residual² + alpha·Σ w².
    pub fn solve(&self, alpha: f64) -> Vec<f64> {
        let (n_inputs, n_outputs) = (self.directions.nrows(), self.projections.ncols());
        let shrunk = Mat::from_fn(self.singular_values.len(), n_outputs, |k, output| {
            let s = self.singular_values[k];
            self.projections[(k, output)] * s / (s * s + alpha)
        });
        let slopes = &self.directions * shrunk;
        let mut weights: Vec<f64> = slopes.row_iter().flat_map(|row| row.iter().copied()).collect();
        weights.extend((0..n_outputs).map(|output| {
            let explained: f64 =
                (0..n_inputs).map(|i| self.first_row[1 + i] * slopes[(i, output)]).sum();
            (self.first_row[1 + n_inputs + output] - explained) / self.first_row[0]
        }));
        weights
    }

    /// The alpha of greatest evidence, with the noise variance integrated out.
    pub fn most_probable(&self, information: Information) -> Posterior {
        let (total_weight, n_outputs) =
            (self.first_row[0].powi(2), self.projections.ncols() as f64);
        let freedom = (total_weight * information.per_weight - 1.0).max(1.0);
        let terms = || self.singular_values.iter().zip(self.projections.row_iter());
        let cost = |log_alpha: f64| {
            let alpha = log_alpha.exp();
            let complexity: f64 = terms().map(|(s, _)| (s * s / alpha).ln_1p()).sum();
            let misfit: f64 =
                terms().map(|(s, y)| y.squared_norm_l2() * alpha / (s * s + alpha)).sum();
            // The last term is a faint prior that settles ties in favour of shrinking.
            complexity + freedom * (self.floor + misfit + f64::MIN_POSITIVE).ln() - 1e-6 * log_alpha
        };
        // The evidence can have several peaks: search a wide grid, then finer ones around the best.
        let mut best = total_weight.ln() - 8.0;
        for step in [1.0, 0.05, 0.0025] {
            let grid =
                (-20..=20).map(|k| best + step * f64::from(k)).map(|point| (cost(point), point));
            best = grid.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(best, |found| found.1);
        }
        let alpha = best.exp();
        let determined: f64 = terms().map(|(s, _)| s * s / (s * s + alpha)).sum();
        Posterior {
            effective_parameters: n_outputs * (1.0 + determined),
            alpha,
            column_variances: Vec::new(),
        }
    }
}
