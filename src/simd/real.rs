//! `f32` and `f64` behind one trait.

use std::fmt::Debug;

use bytemuck::Pod;
use pulp::Simd;
use serde::{Deserialize, Serialize};

/// A float type, as a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    Float32,
    Float64,
}

/// Evaluates an expression with `T` as the float type of a [`Precision`].
macro_rules! with_precision {
    ($precision:expr, $T:ident => $body:expr) => {
        match $precision {
            $crate::simd::Precision::Float32 => {
                type $T = f32;
                $body
            }
            $crate::simd::Precision::Float64 => {
                type $T = f64;
                $body
            }
        }
    };
}
pub(crate) use with_precision;

type Of<T, S> = <T as Real>::Vector<S>;

/// A float type that the kernels can compute in: `f32` or `f64`.
pub trait Real:
    Pod + Debug + Send + Sync + PartialOrd + std::ops::Mul<Output = Self> + faer::traits::RealField
{
    type Vector<S: Simd>: Pod;
    type Mask<S: Simd>: Copy;
    const PRECISION: Precision;
    const ZERO: Self;
    const ONE: Self;

    fn of(value: f64) -> Self;
    fn widen(self) -> f64;

    fn splat<S: Simd>(simd: S, value: Self) -> Of<Self, S>;
    fn add_lanes<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
    fn sub_lanes<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
    fn mul_lanes<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
    fn div_lanes<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
    fn min_lanes<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
    fn max_lanes<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
    fn fma<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>, c: Of<Self, S>) -> Of<Self, S>;
    fn sqrt_lanes<S: Simd>(simd: S, a: Of<Self, S>) -> Of<Self, S>;
    fn sum_lanes<S: Simd>(simd: S, a: Of<Self, S>) -> Self;
    fn less<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Self::Mask<S>;
    fn equal<S: Simd>(simd: S, a: Of<Self, S>, b: Of<Self, S>) -> Self::Mask<S>;
    fn select<S: Simd>(simd: S, m: Self::Mask<S>, a: Of<Self, S>, b: Of<Self, S>) -> Of<Self, S>;
}

macro_rules! implement_real {
    (
        $float:ty, $precision:ident, $vector:ident, $mask:ident;
        $($name:ident($($argument:ident: $type:ty),*) -> $output:ty = $f32:ident | $f64:ident;)*
    ) => {
        impl Real for $float {
            type Vector<S: Simd> = S::$vector;
            type Mask<S: Simd> = S::$mask;
            const PRECISION: Precision = Precision::$precision;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }

            $(#[inline(always)]
            fn $name<S: Simd>(simd: S, $($argument: $type),*) -> $output {
                pick!($precision, simd.$f32($($argument),*), simd.$f64($($argument),*))
            })*
        }
    };
}

macro_rules! pick {
    (Float32, $single:expr, $double:expr) => {
        $single
    };
    (Float64, $single:expr, $double:expr) => {
        $double
    };
}

macro_rules! implement_with_pulp {
    ($($float:ty, $precision:ident, $vector:ident, $mask:ident;)*) => {$(
        implement_real! {
            $float, $precision, $vector, $mask;
            splat(a: Self) -> S::$vector = splat_f32s | splat_f64s;
            add_lanes(a: S::$vector, b: S::$vector) -> S::$vector = add_f32s | add_f64s;
            sub_lanes(a: S::$vector, b: S::$vector) -> S::$vector = sub_f32s | sub_f64s;
            mul_lanes(a: S::$vector, b: S::$vector) -> S::$vector = mul_f32s | mul_f64s;
            div_lanes(a: S::$vector, b: S::$vector) -> S::$vector = div_f32s | div_f64s;
            min_lanes(a: S::$vector, b: S::$vector) -> S::$vector = min_f32s | min_f64s;
            max_lanes(a: S::$vector, b: S::$vector) -> S::$vector = max_f32s | max_f64s;
            fma(a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector
                = mul_add_f32s | mul_add_f64s;
            sqrt_lanes(a: S::$vector) -> S::$vector = sqrt_f32s | sqrt_f64s;
            sum_lanes(a: S::$vector) -> Self = reduce_sum_f32s | reduce_sum_f64s;
            less(a: S::$vector, b: S::$vector) -> S::$mask = less_than_f32s | less_than_f64s;
            equal(a: S::$vector, b: S::$vector) -> S::$mask = equal_f32s | equal_f64s;
            select(m: S::$mask, a: S::$vector, b: S::$vector) -> S::$vector
                = select_f32s | select_f64s;
        }
    )*};
}

implement_with_pulp! {
    f32, Float32, f32s, m32s;
    f64, Float64, f64s, m64s;
}
