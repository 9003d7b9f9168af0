//! Linear least squares and ridge regression, by a blockwise QR and an SVD of its triangle.
//!
//! The normal equations are never formed. Directions that the data does not determine get no
//! weight, so collinear columns give the solution of least norm.

use std::ops::Range;

use faer::{Mat, MatRef};

use super::{Information, Posterior};
use crate::data::Rows;
use crate::error::{Error, Result};
use crate::kernel::Pass;
use crate::limits;
use crate::optim::objective::{NetworkLoss, Setup};
use crate::parallel::{Job, blocks};
use crate::simd::slice::{add_scaled, dot};
use crate::simd::{Isa, Precision, TILE};

/// Columns up to which [`absorb`] serves.
const THIN: usize = 128;
/// Of a chunk of the design: it, its stack with the triangle, and that stack's factors.
const COPIES: usize = 3;
/// A column whose squares sum to less than this needs no reflection.
const NEGLIGIBLE_SQUARES: f64 = 1e-280;
/// A chunk of the design has at least this many rows for each column.
const CHUNK_ASPECT: usize = 4;
/// A chunk also has at least this many rows.
const LEAST_CHUNK_ROWS: usize = 512;
/// The rows are cut into at most this many blocks, whatever the threads.
const MOST_BLOCKS: usize = 16;
/// An SVD is counted as this many times the multiply-adds of a product.
const SVD_WORK: usize = 20;
/// The degrees of freedom count as at least this, so that they have a logarithm.
const LEAST_FREEDOM: f64 = 1e-9;
/// The search for ln(alpha) is centred this far below the logarithm of the rows' weight.
const FIRST_LOG_OFFSET: f64 = 8.0;
/// The steps in ln(alpha) of each grid. A grid reaches to the neighbours in the one before.
const GRID_STEPS: [f64; 3] = [1.0, 0.05, 0.0025];
/// The slope that is added to the cost, for each unit of ln(alpha).
const TILT: f64 = 1e-8;

/// The regression in the basis of its singular vectors, after the intercept is taken out.
pub struct Factored {
    /// The first row of the triangle of [1, X, y]: the columns' weighted means, times √Σweight.
    first_row: Vec<f64>,
    singular_values: Vec<f64>,
    /// Inputs × rank.
    directions: Mat<f64>,
    /// Rank × outputs: y along the left singular vectors.
    projections: Mat<f64>,
    /// The squared length of each row of `projections`.
    explained: Vec<f64>,
    /// The sum of squares that no weights can remove.
    floor: f64,
}

/// The triangle R of the QR of `top` stacked on `bottom`.
pub fn merge(job: &Job, top: &Mat<f64>, bottom: MatRef<f64>) -> Result<Mat<f64>> {
    let mut stack = Mat::zeros(top.nrows() + bottom.nrows(), top.ncols());
    stack.subrows_mut(0, top.nrows()).copy_from(top);
    stack
        .subrows_mut(top.nrows(), bottom.nrows())
        .copy_from(bottom);
    let work = stack.nrows() * stack.ncols() * stack.nrows().min(stack.ncols());
    job.uninterruptible(2 * work, move || stack.qr().thin_R().to_owned())
}

/// Takes more rows into a square triangle, by Householder reflections that use them up. On so few
/// columns this is several times as quick as a blocked QR.
fn absorb(triangle: &mut Mat<f64>, mut rows: Mat<f64>) {
    for pivot in 0..triangle.ncols() {
        let (done, mut rest) = rows.as_mut().split_at_col_mut(pivot + 1);
        let below = done
            .as_ref()
            .col(pivot)
            .try_as_col_major()
            .expect("columns are contiguous")
            .as_slice();
        let corner = triangle[(pivot, pivot)];
        let squares = dot(below, below);
        if squares < NEGLIGIBLE_SQUARES {
            continue;
        }
        // The reflection is along [head, below], and takes that column to [length, 0].
        let length = -(corner * corner + squares).sqrt().copysign(corner);
        let head = corner - length;
        let scale = 2.0 / (head * head + squares);
        triangle[(pivot, pivot)] = length;
        for (other, column) in (pivot + 1..).zip(rest.as_mut().col_iter_mut()) {
            let column = column
                .try_as_col_major_mut()
                .expect("columns are contiguous")
                .as_slice_mut();
            let pull = scale * (head * triangle[(pivot, other)] + dot(below, column));
            triangle[(pivot, other)] -= pull * head;
            add_scaled(column, -pull, below);
        }
    }
}

/// √weight·[1, inputs, targets less any offset] for the rows at these positions.
pub fn design(setup: &Setup, rows: Rows, positions: Range<usize>) -> Mat<f64> {
    let data = &setup.data;
    let links = &setup.architecture.links[0];
    let mut pass = Pass::<f64>::new(Isa::current(), setup.architecture);
    let mut design = Mat::zeros(positions.len(), links.sources + links.nodes);
    for tile in rows.tiles(positions.clone()) {
        pass.load(&data.x, setup.input_layer, &tile);
        let at = tile.start - positions.start;
        let roots = tile.index.map(|row| data.weight(row as usize).sqrt());
        let mut write = |column: usize, values: &[f64; TILE]| {
            let entries = design.col_as_slice_mut(column)[at..at + tile.rows].iter_mut();
            entries
                .zip(values.iter().zip(&roots))
                .for_each(|(entry, (value, root))| *entry = value * root);
        };
        // The constant comes last among the sources, and first here.
        pass.sources(links)
            .iter()
            .enumerate()
            .for_each(|(source, line)| write((source + 1) % links.sources, &line.0));
        for output in 0..links.nodes {
            let target = |row: usize| {
                data.y.get(row, output) - data.offset.map_or(0.0, |offset| offset.get(row, output))
            };
            write(
                links.sources + output,
                &tile.index.map(|row| target(row as usize)),
            );
        }
    }
    design
}

/// The triangle of the QR of the whole [`design`].
pub fn triangle(setup: &Setup, rows: Rows) -> Result<Mat<f64>> {
    let width = 1 + setup.architecture.n_inputs + setup.architecture.n_outputs;
    let chunk_rows = (CHUNK_ASPECT * width)
        .max(LEAST_CHUNK_ROWS)
        .next_multiple_of(TILE);
    limits::room_for_bytes(COPIES * rows.len().min(chunk_rows + width) * width * size_of::<f64>())?;
    let blocks: Vec<_> = blocks(
        rows.len(),
        width * width,
        (rows.len() / chunk_rows).min(MOST_BLOCKS),
    )
    .collect();
    let parts = setup.job.map(blocks.len(), |index| {
        let is_thin = width <= THIN && rows.len() >= width;
        let mut triangle = Mat::zeros(if is_thin { width } else { 0 }, width);
        for start in blocks[index].clone().step_by(chunk_rows) {
            let chunk = design(
                setup,
                rows,
                start..blocks[index].end.min(start + chunk_rows),
            );
            if is_thin {
                absorb(&mut triangle, chunk);
                setup.job.check()?;
            } else {
                triangle = merge(setup.job, &triangle, chunk.as_ref())?;
            }
        }
        Ok(triangle)
    })?;
    let mut parts = parts.into_iter();
    let first = parts.next().unwrap_or_else(|| Mat::zeros(1, width));
    parts.try_fold(first, |total, part| merge(setup.job, &total, part.as_ref()))
}

impl Factored {
    /// `setup` has a network with no hidden layer; its precision is that of the stored data.
    pub fn new(job: &Job, triangle: &Mat<f64>, loss: NetworkLoss) -> Result<Self> {
        let rounding = if loss.precision == Precision::Float32 {
            1e-6
        } else {
            1e-13
        };
        Self::of_triangle(job, triangle, loss.architecture.n_outputs, rounding)
    }

    /// Singular values below `rounding` times the largest count as zero.
    pub fn of_triangle(
        job: &Job,
        triangle: &Mat<f64>,
        n_outputs: usize,
        rounding: f64,
    ) -> Result<Self> {
        let n_inputs = triangle.ncols() - 1 - n_outputs;
        let height = triangle.nrows() - 1;
        let x = triangle.submatrix(1, 1, height, n_inputs).to_owned();
        let y = triangle.submatrix(1, 1 + n_inputs, height, n_outputs);
        let (left, mut singular_values, right) = if height.min(n_inputs) == 0 {
            (Mat::zeros(height, 0), Vec::new(), Mat::zeros(n_inputs, 0))
        } else {
            let work = SVD_WORK * height * n_inputs * height.min(n_inputs);
            let svd = job.uninterruptible(work, move || x.thin_svd())?;
            let svd = svd.map_err(|_| {
                Error::Data("the least-squares solve failed; look for extreme values in X".into())
            })?;
            (
                svd.U().to_owned(),
                svd.S().column_vector().iter().copied().collect(),
                svd.V().to_owned(),
            )
        };
        let least = rounding
            * singular_values
                .first()
                .map_or(0.0, |&s: &f64| s.max(triangle[(0, 0)].abs()));
        singular_values.retain(|&value| value > least);
        let left = left.subcols(0, singular_values.len());
        let projections = left.transpose() * y;
        Ok(Self {
            first_row: triangle.row(0).iter().copied().collect(),
            directions: right.subcols(0, singular_values.len()).to_owned(),
            floor: (y - left * &projections).squared_norm_l2(),
            explained: projections
                .row_iter()
                .map(|row| row.squared_norm_l2())
                .collect(),
            singular_values,
            projections,
        })
    }

    /// Flat weights that minimise Σ weight·residual² + alpha·Σ w².
    pub fn solve(&self, alpha: f64) -> Vec<f64> {
        let n_inputs = self.directions.nrows();
        let n_outputs = self.projections.ncols();
        let shrunk = Mat::from_fn(self.singular_values.len(), n_outputs, |k, output| {
            let s = self.singular_values[k];
            self.projections[(k, output)] * s / (s * s + alpha)
        });
        let slopes = &self.directions * shrunk;
        let mut weights: Vec<f64> = slopes
            .row_iter()
            .flat_map(|row| row.iter().copied())
            .collect();
        weights.extend((0..n_outputs).map(|output| {
            let explained: f64 = (0..n_inputs)
                .map(|i| self.first_row[1 + i] * slopes[(i, output)])
                .sum();
            (self.first_row[1 + n_inputs + output] - explained) / self.first_row[0]
        }));
        weights
    }

    fn observations(&self, information: Information) -> f64 {
        self.first_row[0].powi(2) * information.per_weight
    }

    /// Σ over singular values s of term(share, y), with share = alpha/(s² + alpha) and y the
    /// squared length of the responses along that direction.
    fn sum(&self, alpha: f64, term: impl Fn(f64, f64) -> f64) -> f64 {
        let terms = self.singular_values.iter().zip(&self.explained);
        terms.map(|(s, &y)| term(alpha / (s * s + alpha), y)).sum()
    }

    /// The alpha of greatest evidence, with the noise variance integrated out.
    pub fn most_probable(&self, information: Information) -> Posterior {
        let freedom = (self.observations(information) - 1.0).max(1.0);
        self.minimise(|alpha| {
            let misfit = self.floor + self.sum(alpha, |share, y| share * y);
            freedom * (misfit + f64::MIN_POSITIVE).ln() - self.sum(alpha, |share, _| share.ln())
        })
    }

    /// The alpha of least generalised cross-validation, RSS/(n − parameters)².
    pub fn least_gcv(&self, information: Information) -> Posterior {
        self.minimise(|alpha| {
            let residual = self.floor + self.sum(alpha, |share, y| share * share * y);
            let freedom =
                self.observations(information) - 1.0 - self.sum(alpha, |share, _| 1.0 - share);
            (residual + f64::MIN_POSITIVE).ln() - 2.0 * freedom.max(LEAST_FREEDOM).ln()
        })
    }

    /// There can be several minima: searches a wide grid, then finer ones around the best.
    fn minimise(&self, cost: impl Fn(f64) -> f64) -> Posterior {
        let mut best = 2.0 * self.first_row[0].abs().ln() - FIRST_LOG_OFFSET;
        for step in GRID_STEPS {
            // The slight tilt settles ties in favour of shrinking.
            let grid = (-20..=20)
                .map(|k| best + step * f64::from(k))
                .map(|point| (cost(point.exp()) - TILT * point, point));
            best = grid
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(best, |found| found.1);
        }
        let each = 1.0 + self.sum(best.exp(), |share, _| 1.0 - share);
        Posterior {
            effective_parameters: self.projections.ncols() as f64 * each,
            alpha: best.exp(),
        }
    }
}
