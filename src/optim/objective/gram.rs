//! JᵀJ summed by blocks of rows, so that the whole Jacobian is never held.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};

use crate::kernel::Pass;
use crate::simd::{Line, Real, TILE, flat, flat_mut, lines};

/// Rows of the Jacobian that are held at once.
const JACOBIAN_ROWS: usize = 4 * TILE;

/// A few tiles' rows of the Jacobian, waiting to be added to JᵀJ.
pub struct Gram<T: Real> {
    jacobian: Vec<Line<T>>,
    rows: usize,
    product: Mat<T>,
}

impl<T: Real> Gram<T> {
    /// Not a power of two, so that columns fall in different cache sets.
    const STRIDE: usize = JACOBIAN_ROWS + 16;

    pub fn new(size: usize) -> Self {
        let jacobian = lines((size * Self::STRIDE).div_ceil(TILE));
        Self {
            jacobian,
            rows: 0,
            product: Mat::zeros(size, size),
        }
    }

    /// Returns whether another tile would not fit.
    pub fn append(&mut self, pass: &Pass<T>) -> bool {
        self.append_with(pass.rows, |matrix, stride| pass.jacobian(matrix, stride))
    }

    /// The same for rows that `write(matrix, stride)` gives, one column after another.
    pub fn append_with(&mut self, rows: usize, write: impl FnOnce(&mut [T], usize)) -> bool {
        write(&mut flat_mut(&mut self.jacobian)[self.rows..], Self::STRIDE);
        self.rows += rows;
        self.rows + TILE > JACOBIAN_ROWS
    }

    pub fn flush(&mut self, hessian: &mut Mat<f64>) {
        let size = hessian.nrows();
        let rows = std::mem::take(&mut self.rows);
        if rows == 0 {
            return;
        }
        let j = MatRef::from_column_major_slice_with_stride(
            flat(&self.jacobian),
            rows,
            size,
            Self::STRIDE,
        );
        let lower = BlockStructure::TriangularLower;
        let full = BlockStructure::Rectangular;
        matmul(
            &mut self.product,
            lower,
            Accum::Replace,
            j.transpose(),
            full,
            j,
            full,
            T::ONE,
            Par::Seq,
        );
        for column in 0..size {
            let sums = &mut hessian.col_as_slice_mut(column)[column..];
            for (sum, part) in sums
                .iter_mut()
                .zip(&self.product.col_as_slice(column)[column..])
            {
                *sum += part.widen();
            }
        }
    }
}

/// From G = Σ (x ⊗ p)(x ⊗ p)ᵀ, a linear softmax model's Hessian Σ xxᵀ ⊗ (diag(p) − ppᵀ). Since the
/// probabilities sum to one, the block of a class with itself is the sum of its others in G.
pub fn to_multinomial(lower: &mut Mat<f64>, classes: usize) {
    let sources = lower.nrows() / classes;
    for (i, j) in (0..sources).flat_map(|i| (0..=i).map(move |j| (i * classes, j * classes))) {
        for k in 0..classes {
            let others = (0..classes).filter(|&l| l != k);
            lower[(i + k, j + k)] = -others
                .map(|l| lower[((i + k).max(j + l), (i + k).min(j + l))])
                .sum::<f64>();
        }
    }
    *lower *= -1.0;
}
