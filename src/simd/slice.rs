//! The level-1 operations that solvers need on flat weights.

use super::{Isa, Real, V, kernel, vectorised};

kernel! {
    fn inner_product<T, S>(simd, a: &[T], b: &[T]) -> f64 {
        let lanes = V::<T, S>::LANES;
        let mut sums = [V::<T, S>::of(simd, 0.0); 2];
        let mut a = a.chunks_exact(2 * lanes);
        let mut b = b.chunks_exact(2 * lanes);
        for (a, b) in (&mut a).zip(&mut b) {
            sums[0] = V::load(simd, a).mul_add(V::load(simd, b), sums[0]);
            sums[1] = V::load(simd, &a[lanes..]).mul_add(V::load(simd, &b[lanes..]), sums[1]);
        }
        let rest = a.remainder().iter().zip(b.remainder());
        (sums[0] + sums[1]).sum().widen() + rest.map(|(a, b)| a.widen() * b.widen()).sum::<f64>()
    }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    inner_product(Isa::current(), a, b)
}

/// y ← y + factor·x
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    vectorised! {
        for (y, x) in y.iter_mut().zip(x) {
            *y += factor * x;
        }
    }
}

pub fn scale(y: &mut [f64], factor: f64) {
    vectorised! {
        for y in y.iter_mut() {
            *y *= factor;
        }
    }
}

pub fn convert<From: Real, To: Real>(from: &[From], to: &mut [To]) {
    vectorised! {
        for (to, from) in to.iter_mut().zip(from) {
            *to = To::of(from.widen());
        }
    }
}
