//! The layout of a tile: one line for each variable, with the rows along the vector lanes.

use bytemuck::{Pod, Zeroable};

use super::{Backend, Real, V};

/// Rows in a tile.
pub const TILE: usize = 64;

/// One variable's values on the rows of a tile.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Line<T: Real>(pub [T; TILE]);

// SAFETY: an array of plain floats whose size is a multiple of the alignment, so with no padding.
unsafe impl<T: Real> Zeroable for Line<T> {}
// SAFETY: as above.
unsafe impl<T: Real> Pod for Line<T> {}

impl<T: Real> Line<T> {
    pub const ONES: Self = Self([T::ONE; TILE]);

    #[inline(always)]
    pub fn get<S: Backend>(&self, simd: S, vector: usize) -> V<T, S> {
        V::load(simd, &self.0[vector * V::<T, S>::LANES..])
    }

    #[inline(always)]
    pub fn set<S: Backend>(&mut self, vector: usize, value: V<T, S>) {
        value.store(&mut self.0[vector * V::<T, S>::LANES..]);
    }
}

pub fn lines<T: Real>(count: usize) -> Vec<Line<T>> {
    vec![Line::zeroed(); count]
}

/// How many vectors of a line cover its first `rows` rows.
#[inline(always)]
pub fn vectors<T: Real, S: Backend>(rows: usize) -> usize {
    rows.min(TILE).div_ceil(V::<T, S>::LANES)
}

#[inline(always)]
pub fn flat<T: Real>(lines: &[Line<T>]) -> &[T] {
    bytemuck::cast_slice(lines)
}

#[inline(always)]
pub fn flat_mut<T: Real>(lines: &mut [Line<T>]) -> &mut [T] {
    bytemuck::cast_slice_mut(lines)
}

/// Writes lines as the leading columns of a row-major matrix.
pub fn write_rows<T: Real>(lines: &[Line<T>], matrix: &mut [T], width: usize) {
    if let ([line], 1) = (lines, width) {
        return matrix.copy_from_slice(&line.0[..matrix.len()]);
    }
    for (row, values) in matrix.chunks_mut(width).enumerate() {
        values
            .iter_mut()
            .zip(lines)
            .for_each(|(value, line)| *value = line.0[row]);
    }
}
