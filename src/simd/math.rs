//! Elementary functions on vectors, within a few units in the last place. NaN stays NaN.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, SQRT_2};

use super::{Backend, Real, V};

impl<T: Real, S: Backend> V<T, S> {
    const DOUBLE: bool = size_of::<T>() == 8;
    /// Exponents are limited to ±this, so that products of two results never turn denormal.
    const EXP_LIMIT: f64 = if Self::DOUBLE { 300.0 } else { 40.0 };
    /// Adding this rounds to a whole number.
    const ROUNDER: f64 = 1.5 * (1u64 << if Self::DOUBLE { 52 } else { 23 }) as f64;
    /// Mantissa bits in the word that holds the exponent, and the exponent's bias.
    const SHIFT: u32 = if Self::DOUBLE { 20 } else { 23 };
    const BIAS: f64 = if Self::DOUBLE { 1023.0 } else { 127.0 };
    /// A whole number added to this sits in the low bits of that word.
    const WORD_UNIT: f64 = (1u64 << Self::SHIFT) as f64;

    /// (s, even, odd) with exp(scale·x) = s·(even + odd)/(even − odd): s = 2ⁿ, and the fraction is
    /// the diagonal Padé approximant on the remainder. One division then serves exp, tanh or σ.
    #[inline(always)]
    fn exp_parts(self, scale: f64) -> (Self, Self, Self) {
        const LN_2_HIGH: f64 = 0.693_359_375; // Few bits, so that n times it is exact.
        const LN_2_LOW: f64 = -2.121_944_400_546_905_8e-4;
        let rounded = self.mul_add(self.constant(scale * LOG2_E), self.constant(Self::ROUNDER));
        let n = rounded - Self::ROUNDER;
        let r = n.mul_add(self.constant(-LN_2_HIGH / scale), self);
        let r = n.mul_add(self.constant(-LN_2_LOW / scale), r);
        let power = (n + (1.5 * Self::WORD_UNIT + Self::BIAS)).shift_words_left(Self::SHIFT);
        let u = r * r;
        let q = scale * scale;
        if Self::DOUBLE {
            let even = u.horner([1.0, q * 5.0 / 44.0, q * q / 792.0, q * q * q / 665_280.0]);
            (
                power,
                even,
                r * u.horner([scale / 2.0, scale * q / 66.0, scale * q * q / 15_840.0]),
            )
        } else {
            (
                power,
                u.horner([1.0, q / 10.0]),
                r * u.horner([scale / 2.0, scale * q / 120.0]),
            )
        }
    }

    #[inline(always)]
    fn horner<const N: usize>(self, coefficients: [f64; N]) -> Self {
        let mut sum = self.constant(coefficients[N - 1]);
        for power in (0..N - 1).rev() {
            sum = sum.mul_add(self, self.constant(coefficients[power]));
        }
        sum
    }

    /// Σ selfᵏ/(2k + 1) for k below N: the series of both artanh and arctan.
    #[inline(always)]
    fn odd_series<const N: usize>(self) -> Self {
        self.horner(
            const {
                let mut coefficients = [0.0; N];
                let mut k = 0;
                while k < N {
                    coefficients[k] = 1.0 / (2 * k + 1) as f64;
                    k += 1;
                }
                coefficients
            },
        )
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        let (power, even, odd) = self.clamp(-Self::EXP_LIMIT, Self::EXP_LIMIT).exp_parts(1.0);
        power * (even + odd) / (even - odd)
    }

    #[inline(always)]
    pub fn logistic(self) -> Self {
        let (power, even, odd) = self.clamp(-Self::EXP_LIMIT, Self::EXP_LIMIT).exp_parts(1.0);
        let numerator = power * (even + odd);
        numerator / (numerator + (even - odd))
    }

    #[inline(always)]
    pub fn tanh(self) -> Self {
        let (power, even, odd) = self.clamp(-20.0, 20.0).exp_parts(2.0);
        // (e²ˣ − 1)/(e²ˣ + 1), grouped so that nothing cancels near zero, where power = 1.
        let below = power - 1.0;
        let above = power + 1.0;
        below.mul_add(even, above * odd) / above.mul_add(even, below * odd)
    }

    /// For positive normal numbers.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let unit = self.constant(Self::WORD_UNIT);
        let power = (self * SQRT_2).and(self.constant(f64::INFINITY));
        let exponent = power.shift_words_right(Self::SHIFT).xor(unit) - (unit + Self::BIAS);
        // self = 2ⁿ·m with m in [√½, √2], and ln m = 2·artanh((m − 1)/(m + 1)).
        let s = (self - power) / (self + power);
        let series = if Self::DOUBLE {
            (s * s).odd_series::<11>()
        } else {
            (s * s).odd_series::<5>()
        };
        exponent.mul_add(self.constant(LN_2), (s + s) * series)
    }

    #[inline(always)]
    pub fn arctan(self) -> Self {
        let x = self.abs();
        let zero = self.constant(0.0);
        let one = self.constant(1.0);
        // Turn by 0, π/4 or π/2 to leave |t| ≤ tan(π/8).
        let near = self.constant(SQRT_2 - 1.0);
        let far = self.constant(SQRT_2 + 1.0);
        let numerator = x.if_less(near, x, x.if_less(far, x - 1.0, zero - 1.0));
        let t = numerator / x.if_less(near, one, x.if_less(far, x + 1.0, x));
        let turn = x.if_less(
            near,
            zero,
            x.if_less(far, zero + FRAC_PI_4, zero + FRAC_PI_2),
        );
        let u = zero - t * t;
        let series = if Self::DOUBLE {
            u.odd_series::<20>()
        } else {
            u.odd_series::<9>()
        };
        t.mul_add(series, turn).xor(self.xor(x))
    }
}

#[cfg(test)]
mod tests {
    use crate::simd::{Isa, Real, V, kernel};

    kernel! {
        fn exp_and_ln<T, S>(simd, x: f64) -> [f64; 2] {
            let lanes = V::<T, S>::LANES as f64;
            let x = V::<T, S>::of(simd, x);
            [x.exp().sum().widen() / lanes, x.abs().ln().sum().widen() / lanes]
        }
    }

    fn check<T: Real>(epsilon: f64) {
        for &(name, isa) in Isa::available() {
            for step in (-4000..4000).filter(|&step| step != 0) {
                let x = T::of(f64::from(step) * 0.00997).widen();
                let [exp, ln] = exp_and_ln::<T>(isa, x);
                assert!(
                    (exp / x.exp() - 1.0).abs() < 4.0 * epsilon,
                    "{name}: exp({x})"
                );
                assert!(
                    (ln / x.abs().ln() - 1.0).abs() < 4.0 * epsilon,
                    "{name}: ln({x})"
                );
            }
            assert!(
                exp_and_ln::<T>(isa, f64::NAN)
                    .iter()
                    .all(|value| value.is_nan())
            );
        }
    }

    #[test]
    fn exp_and_ln_match_the_standard_library() {
        check::<f32>(f32::EPSILON.into());
        check::<f64>(f64::EPSILON);
    }
}
