//! Turns rows into lines and back, a square of lanes × lanes at a time in registers.

use super::memory::prefetch;
use super::{Backend, Line, Real, TILE, V, kernel, vectors};

#[inline(always)]
fn shuffle_round<T: Real, S: Backend>(square: [V<T, S>; 16]) -> [V<T, S>; 16] {
    let half = V::<T, S>::LANES / 2;
    let mut next = square;
    for i in 0..half {
        [next[2 * i], next[2 * i + 1]] = square[i].zip(square[i + half]);
    }
    next
}

/// log₂(lanes) perfect shuffles make a transpose.
#[inline(always)]
fn transpose<T: Real, S: Backend>(square: [V<T, S>; 16]) -> [V<T, S>; 16] {
    let lanes = V::<T, S>::LANES;
    let square = shuffle_round(square);
    let square = if lanes >= 4 {
        shuffle_round(square)
    } else {
        square
    };
    let square = if lanes >= 8 {
        shuffle_round(square)
    } else {
        square
    };
    if lanes >= 16 {
        shuffle_round(square)
    } else {
        square
    }
}

kernel! {
    /// Fills `tile` from the rows `index` of a row-major matrix that has a column for each line.
    pub fn gather<T, S>(
        simd,
        matrix: &[T],
        index: &[u32; TILE],
        rows: usize,
        tile: &mut [Line<T>],
    ) {
        let lanes = V::<T, S>::LANES;
        let columns = tile.len();
        // Where rows come in order, the next tile's arrive while this one is in use.
        let in_order = index[TILE - 1].wrapping_sub(index[0]) < 2 * TILE as u32;
        let ahead = if in_order { TILE * columns } else { 0 };
        for vector in 0..vectors::<T, S>(rows) {
            let index = &index[vector * lanes..][..lanes];
            let last_row = index.iter().fold(0, |last, &row| row.max(last)) as usize;
            for (block, lines) in tile.chunks_mut(lanes).enumerate() {
                // A load may run on into the next row; those lanes are never stored.
                let mut square = [V::<T, S>::of(simd, 0.0); 16];
                let matrix = &matrix[block * lanes..];
                if last_row * columns + lanes <= matrix.len() {
                    for lane in 0..lanes {
                        let start = matrix.as_ptr().wrapping_add(index[lane] as usize * columns);
                        // SAFETY: the test above covers the furthest of these loads.
                        square[lane] = unsafe { V::read(simd, start) };
                        prefetch(start.wrapping_add(ahead));
                    }
                } else {
                    let mut padded = square;
                    for lane in 0..lanes {
                        let row = &matrix[index[lane] as usize * columns..];
                        padded[lane] = V::load_padded(simd, row);
                    }
                    square = padded;
                }
                let square = transpose(square);
                for (lane, &values) in square.iter().enumerate().take(lanes) {
                    if let Some(line) = lines.get_mut(lane) {
                        line.set(vector, values);
                    }
                }
            }
        }
    }
}

kernel! {
    /// Writes `tile` as a row-major matrix, its rows padded to whole vectors with repeated lines.
    pub fn scatter<T, S>(simd, tile: &[Line<T>], rows: usize, matrix: &mut [T]) {
        let lanes = V::<T, S>::LANES;
        let stride = tile.len().next_multiple_of(lanes);
        for (block, lines) in tile.chunks(lanes).enumerate() {
            for vector in 0..vectors::<T, S>(rows) {
                let mut square = [V::<T, S>::of(simd, 0.0); 16];
                for lane in 0..lanes {
                    square[lane] = lines[lane.min(lines.len() - 1)].get(simd, vector);
                }
                let square = transpose(square);
                let corner = &mut matrix[vector * lanes * stride + block * lanes..];
                for lane in 0..lanes {
                    square[lane].store(&mut corner[lane * stride..]);
                }
            }
        }
    }
}
