//! Σ over rows of aᵢ·bⱼ for all pairs of lines, kept lane by lane until many tiles have been added.

use super::{Backend, Line, Real, V, kernel, vectors};

kernel! {
    /// Adds to vector i·b.len() + j of `sums` the products of lines aᵢ and bⱼ.
    pub fn add_products<T, S>(simd, a: &[Line<T>], b: &[Line<T>], rows: usize, sums: &mut [T]) {
        let count = vectors::<T, S>(rows);
        let lanes = V::<T, S>::LANES;
        let stride = b.len() * lanes;
        let mut j = 0;
        while j < b.len() && !a.is_empty() {
            let b = &b[j..];
            let sums = &mut sums[j * lanes..];
            j += match b.len() {
                4.. if S::REGISTER_COUNT >= 32 => panel::<T, S, 4>(simd, a, b, count, sums, stride),
                2.. => panel::<T, S, 2>(simd, a, b, count, sums, stride),
                _ => panel::<T, S, 1>(simd, a, b, count, sums, stride),
            };
        }
    }
}

#[inline(always)]
fn panel<T: Real, S: Backend, const N: usize>(
    simd: S,
    a: &[Line<T>],
    b: &[Line<T>],
    count: usize,
    sums: &mut [T],
    stride: usize,
) -> usize {
    let mut i = 0;
    while i < a.len() {
        let a = &a[i..];
        let sums = &mut sums[i * stride..];
        i += match a.len() {
            4.. => block::<T, S, 4, N>(simd, a, b, count, sums, stride),
            2.. => block::<T, S, 2, N>(simd, a, b, count, sums, stride),
            _ => block::<T, S, 1, N>(simd, a, b, count, sums, stride),
        };
    }
    N
}

#[inline(always)]
#[allow(clippy::needless_range_loop)]
fn block<T: Real, S: Backend, const M: usize, const N: usize>(
    simd: S,
    a: &[Line<T>],
    b: &[Line<T>],
    count: usize,
    sums: &mut [T],
    stride: usize,
) -> usize {
    let lanes = V::<T, S>::LANES;
    let a = &a[..M];
    let b = &b[..N];
    let sums = sums[..(M - 1) * stride + N * lanes].as_mut_ptr();
    let mut block = [[V::<T, S>::of(simd, 0.0); N]; M];
    for vector in 0..count {
        for i in 0..M {
            let left = a[i].get(simd, vector);
            for j in 0..N {
                block[i][j] = left.mul_add(b[j].get(simd, vector), block[i][j]);
            }
        }
    }
    for i in 0..M {
        for j in 0..N {
            // SAFETY: the slice that `sums` points to ends with the last of these vectors.
            unsafe {
                let sum = sums.add(i * stride + j * lanes);
                (block[i][j] + V::read(simd, sum)).write(sum);
            }
        }
    }
    M
}

kernel! {
    /// Adds each vector's lanes to its entry of `totals`, and clears it. `sums` is padded to a
    /// whole number of squares of lanes × lanes.
    pub fn fold<T, S>(simd, sums: &mut [T], totals: &mut [f64]) {
        let lanes = V::<T, S>::LANES;
        let zero = V::<T, S>::of(simd, 0.0);
        for (square, totals) in sums.chunks_exact_mut(lanes * lanes).zip(totals.chunks_mut(lanes)) {
            let mut partial = [zero; 16];
            for (vector, values) in partial.iter_mut().zip(square.chunks_exact_mut(lanes)) {
                *vector = V::load(simd, values);
                zero.store(values);
            }
            // Each round halves the vectors and the lanes that belong to each.
            for round in 1..=lanes.ilog2() {
                let half = lanes >> round;
                for i in 0..half {
                    let [low, high] = partial[i].zip(partial[i + half]);
                    partial[i] = low + high;
                }
            }
            let mut folded = [T::ZERO; 16];
            partial[0].store(&mut folded);
            for (total, sum) in totals.iter_mut().zip(folded) {
                *total += sum.widen();
            }
        }
    }
}
