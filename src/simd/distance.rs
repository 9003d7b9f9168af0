//! Squared distances from a tile's rows to centres.
//!
//! Differences are taken first. Expanding the square would be one operation fewer, but cancels
//! badly wherever rows are far from the origin compared with their distances.

use super::{Backend, Line, Real, V, kernel, vectors};

kernel! {
    /// A line of `result` for each row of the row-major `centres`, which has a column for each line
    /// of `x`.
    pub fn squared_distances<T, S>(
        simd,
        centres: &[T],
        x: &[Line<T>],
        rows: usize,
        result: &mut [Line<T>],
    ) {
        let count = vectors::<T, S>(rows);
        let mut vector = 0;
        while vector < count {
            vector += match count - vector {
                4.. if S::REGISTER_COUNT >= 32 => {
                    panel::<T, S, 4>(simd, centres, x, vector, result)
                }
                2.. => panel::<T, S, 2>(simd, centres, x, vector, result),
                _ => panel::<T, S, 1>(simd, centres, x, vector, result),
            };
        }
    }
}

#[inline(always)]
fn panel<T: Real, S: Backend, const N: usize>(
    simd: S,
    centres: &[T],
    x: &[Line<T>],
    vector: usize,
    result: &mut [Line<T>],
) -> usize {
    let mut done = 0;
    while done < result.len() {
        let centres = &centres[done * x.len()..];
        let result = &mut result[done..];
        done += match result.len() {
            4.. => block::<T, S, 4, N>(simd, centres, x, vector, result),
            _ => block::<T, S, 1, N>(simd, centres, x, vector, result),
        };
    }
    N
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn block<T: Real, S: Backend, const M: usize, const N: usize>(
    simd: S,
    centres: &[T],
    x: &[Line<T>],
    vector: usize,
    result: &mut [Line<T>],
) -> usize {
    let zero = V::<T, S>::of(simd, 0.0);
    let centres = &centres[..M * x.len()];
    let mut sums = [[zero; N]; M];
    for (column, line) in x.iter().enumerate() {
        let mut values = [zero; N];
        for j in 0..N {
            values[j] = line.get(simd, vector + j);
        }
        for i in 0..M {
            // SAFETY: `centres` was cut to M rows of x.len() columns.
            let centre = V::splat(simd, unsafe {
                *centres.get_unchecked(i * x.len() + column)
            });
            for j in 0..N {
                let difference = values[j] - centre;
                sums[i][j] = difference.mul_add(difference, sums[i][j]);
            }
        }
    }
    for i in 0..M {
        for j in 0..N {
            result[i].set(vector + j, sums[i][j]);
        }
    }
    M
}

kernel! {
    /// Lowers `least` to the smallest of `distances`, and records in `nearest` the number of the
    /// line that did it, counted from `first`. Of equal ones the first wins.
    pub fn keep_nearest<T, S>(
        simd,
        distances: &[Line<T>],
        first: usize,
        rows: usize,
        least: &mut Line<T>,
        nearest: &mut Line<T>,
    ) {
        // Several vectors at once, since each is one long chain.
        for vector in (0..vectors::<T, S>(rows)).step_by(4) {
            let mut number = V::<T, S>::of(simd, first as f64);
            let mut best = [(number, number); 4];
            for (j, best) in best.iter_mut().enumerate() {
                *best = (least.get(simd, vector + j), nearest.get(simd, vector + j));
            }
            for line in distances {
                for (j, best) in best.iter_mut().enumerate() {
                    let distance = line.get(simd, vector + j);
                    *best = (best.0.at_most(distance), distance.if_less(best.0, number, best.1));
                }
                number = number + 1.0;
            }
            for (j, best) in best.into_iter().enumerate() {
                least.set(vector + j, best.0);
                nearest.set(vector + j, best.1);
            }
        }
    }
}
