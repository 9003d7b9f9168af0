//! C ← A·B for matrices that are in cache: A's entries are broadcast, B's and C's rows are vectors.
//!
//! Each entry of C is summed in the order of k, so it does not depend on its neighbours: a row
//! gets the same bits alone as in a batch.

use super::{Backend, Real, V, kernel};

/// Entry (i, k) is `values[i·row_step + k·depth_step]`.
#[derive(Clone, Copy)]
pub struct Scalars<'a, T> {
    pub values: &'a [T],
    pub row_step: usize,
    pub depth_step: usize,
}

/// The sizes of a matrix product C = A·B.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Rows of A and C.
    pub rows: usize,
    /// Columns of A and rows of B.
    pub depth: usize,
    /// Columns of B and C to compute, rounded up to whole vectors.
    pub width: usize,
    /// Distance between rows of B, and between rows of C.
    pub stride: usize,
}

/// How a product is written into C.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Set,
    Add,
    /// Entry by entry, C ← C·(A·B).
    Multiply,
}

#[derive(Clone, Copy)]
struct Operands<'a, T> {
    a: Scalars<'a, T>,
    b: *const T,
    c: *mut T,
    shape: Shape,
    update: Update,
}

kernel! {
    pub fn product<T, S>(simd, a: Scalars<T>, b: &[T], c: &mut [T], shape: Shape, update: Update) {
        let lanes = V::<T, S>::LANES;
        let width = shape.width.next_multiple_of(lanes);
        if shape.rows == 0 {
            return;
        }
        assert!((shape.rows - 1) * shape.stride + width <= c.len());
        if let Some(last) = shape.depth.checked_sub(1) {
            assert!((shape.rows - 1) * a.row_step + last * a.depth_step < a.values.len());
            assert!(last * shape.stride + width <= b.len());
        }
        let operands = Operands { a, b: b.as_ptr(), c: c.as_mut_ptr(), shape, update };
        let mut column = 0;
        while column < width {
            // SAFETY: each panel ends at or before `width`, and the assertions above bound every
            // entry of the three matrices up to there.
            column += lanes * unsafe {
                match (width - column) / lanes {
                    3 | 5 | 6 | 9 if S::REGISTER_COUNT >= 32 => panel::<T, S, 3>(simd, operands, column),
                    4.. if S::REGISTER_COUNT >= 32 => panel::<T, S, 4>(simd, operands, column),
                    2.. => panel::<T, S, 2>(simd, operands, column),
                    _ => panel::<T, S, 1>(simd, operands, column),
                }
            };
        }
    }
}

/// Computes `N` vectors of every row of C, and returns `N`.
///
/// # Safety
/// The matrices must hold `N` vectors from `column` on, in all of their rows.
#[inline(always)]
unsafe fn panel<T: Real, S: Backend, const N: usize>(
    simd: S,
    operands: Operands<T>,
    column: usize,
) -> usize {
    let mut row = 0;
    while row < operands.shape.rows {
        // SAFETY: no block is taller than the rows that are left.
        row += unsafe {
            match operands.shape.rows - row {
                6 | 7 | 9.. => block::<T, S, 6, N>(simd, operands, row, column),
                4.. => block::<T, S, 4, N>(simd, operands, row, column),
                2.. => block::<T, S, 2, N>(simd, operands, row, column),
                _ => block::<T, S, 1, N>(simd, operands, row, column),
            }
        };
    }
    N
}

/// Computes `M` rows by `N` vectors in registers, and returns `M`.
///
/// # Safety
/// That block must lie inside the matrices.
#[inline(always)]
#[allow(clippy::needless_range_loop)]
unsafe fn block<T: Real, S: Backend, const M: usize, const N: usize>(
    simd: S,
    Operands {
        a,
        b,
        c,
        shape,
        update,
    }: Operands<T>,
    row: usize,
    column: usize,
) -> usize {
    let lanes = V::<T, S>::LANES;
    let zero = V::<T, S>::of(simd, 0.0);
    let mut sums = [[zero; N]; M];
    // SAFETY: every offset is that of an entry of the block, by the caller's promise.
    unsafe {
        for k in 0..shape.depth {
            let mut vectors = [zero; N];
            for j in 0..N {
                vectors[j] = V::read(simd, b.add(k * shape.stride + column + j * lanes));
            }
            for i in 0..M {
                let at = (row + i) * a.row_step + k * a.depth_step;
                let scalar = V::splat(simd, *a.values.get_unchecked(at));
                for j in 0..N {
                    sums[i][j] = scalar.mul_add(vectors[j], sums[i][j]);
                }
            }
        }
        macro_rules! finish {
            (|$sum:ident, $entry:ident| $value:expr) => {
                for i in 0..M {
                    for j in 0..N {
                        let $sum = sums[i][j];
                        let $entry = c.add((row + i) * shape.stride + column + j * lanes);
                        $value.write($entry);
                    }
                }
            };
        }
        match update {
            Update::Set => finish!(|sum, entry| sum),
            Update::Add => finish!(|sum, entry| sum + V::read(simd, entry)),
            Update::Multiply => finish!(|sum, entry| sum * V::read(simd, entry)),
        }
    }
    M
}
