//! A vector register with ordinary operators.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{cast, cast_slice_mut};

use super::{Backend, Isa, Real, on_backend};

/// One register of floats of type `T`, in the instruction set `S`.
#[derive(Clone, Copy)]
pub struct V<T: Real, S: Backend> {
    simd: S,
    raw: T::Vector<S>,
}

impl Isa {
    /// The number of values of type `T` in one register.
    pub fn lanes<T: Real>(self) -> usize {
        fn of<T: Real, S: Backend>(_: S) -> usize {
            V::<T, S>::LANES
        }
        on_backend!(self, simd => of::<T, _>(simd))
    }
}

impl<T: Real, S: Backend> V<T, S> {
    pub const LANES: usize = size_of::<T::Vector<S>>() / size_of::<T>();

    #[inline(always)]
    fn with(self, raw: T::Vector<S>) -> Self {
        Self { raw, ..self }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: T) -> Self {
        Self {
            simd,
            raw: T::splat(simd, value),
        }
    }

    #[inline(always)]
    pub fn of(simd: S, value: f64) -> Self {
        Self::splat(simd, T::of(value))
    }

    /// A constant of the same type as `self`.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::of(self.simd, value)
    }

    #[inline(always)]
    pub fn load(simd: S, values: &[T]) -> Self {
        // SAFETY: the slice has `LANES` values.
        unsafe { Self::read(simd, values[..Self::LANES].as_ptr()) }
    }

    /// Loads as many values as there are, and zeros after them.
    #[inline(always)]
    pub fn load_padded(simd: S, values: &[T]) -> Self {
        if values.len() >= Self::LANES {
            return Self::load(simd, values);
        }
        let mut raw = [T::splat(simd, T::ZERO)];
        cast_slice_mut(&mut raw)[..values.len()].copy_from_slice(values);
        Self { simd, raw: raw[0] }
    }

    #[inline(always)]
    pub fn store(self, values: &mut [T]) {
        // SAFETY: the slice has `LANES` values.
        unsafe { self.write(values[..Self::LANES].as_mut_ptr()) }
    }

    /// # Safety
    /// `LANES` values must be readable at `pointer`.
    #[inline(always)]
    pub(super) unsafe fn read(simd: S, pointer: *const T) -> Self {
        // SAFETY: the caller's promise; every bit pattern is a valid vector.
        let raw = unsafe { pointer.cast::<T::Vector<S>>().read_unaligned() };
        Self { simd, raw }
    }

    /// # Safety
    /// `LANES` values must be writable at `pointer`.
    #[inline(always)]
    pub(super) unsafe fn write(self, pointer: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { pointer.cast::<T::Vector<S>>().write_unaligned(self.raw) }
    }

    /// self·b + c
    #[inline(always)]
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        if S::HAS_FMA {
            self.with(T::fma(self.simd, self.raw, b.raw, c.raw))
        } else {
            self * b + c
        }
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(T::sqrt_lanes(self.simd, self.raw))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.xor(self.and(self.constant(-0.0)))
    }

    #[inline(always)]
    pub fn sum(self) -> T {
        T::sum_lanes(self.simd, self.raw)
    }

    #[inline(always)]
    pub fn if_less(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let mask = T::less(self.simd, self.raw, bound.raw);
        self.with(T::select(self.simd, mask, then.raw, otherwise.raw))
    }

    #[inline(always)]
    pub fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        let mask = T::equal(self.simd, self.raw, other.raw);
        self.with(T::select(self.simd, mask, then.raw, otherwise.raw))
    }

    /// The larger of the two; NaN in `self` stays NaN.
    #[inline(always)]
    pub fn at_least(self, bound: Self) -> Self {
        if S::MIN_MAX_KEEP_NAN {
            self.with(T::max_lanes(self.simd, bound.raw, self.raw))
        } else {
            self.if_less(bound, bound, self)
        }
    }

    /// The smaller of the two; NaN in `self` stays NaN.
    #[inline(always)]
    pub fn at_most(self, bound: Self) -> Self {
        if S::MIN_MAX_KEEP_NAN {
            self.with(T::min_lanes(self.simd, bound.raw, self.raw))
        } else {
            bound.if_less(self, bound, self)
        }
    }

    #[inline(always)]
    pub fn clamp(self, low: f64, high: f64) -> Self {
        self.at_least(self.constant(low))
            .at_most(self.constant(high))
    }

    #[inline(always)]
    pub(super) fn zip(self, other: Self) -> [Self; 2] {
        let [low, high] = self.simd.zip::<T, _>(self.raw, other.raw);
        [self.with(low), self.with(high)]
    }

    // Bit operations act on 32-bit words: `pulp` has no wider shift.

    #[inline(always)]
    pub(super) fn shift_words_left(self, bits: u32) -> Self {
        self.with(cast(self.simd.wrapping_dyn_shl_u32s(
            cast(self.raw),
            self.simd.splat_u32s(bits),
        )))
    }

    #[inline(always)]
    pub(super) fn shift_words_right(self, bits: u32) -> Self {
        self.with(cast(self.simd.wrapping_dyn_shr_u32s(
            cast(self.raw),
            self.simd.splat_u32s(bits),
        )))
    }

    #[inline(always)]
    pub(super) fn and(self, other: Self) -> Self {
        self.with(cast(self.simd.and_u32s(cast(self.raw), cast(other.raw))))
    }

    #[inline(always)]
    pub(super) fn xor(self, other: Self) -> Self {
        self.with(cast(self.simd.xor_u32s(cast(self.raw), cast(other.raw))))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $lanes:ident;)*) => {$(
        impl<T: Real, S: Backend> $trait for V<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(T::$lanes(self.simd, self.raw, other.raw))
            }
        }

        impl<T: Real, S: Backend> $trait<f64> for V<T, S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(self.constant(other))
            }
        }
    )*};
}

operators! {
    Add add add_lanes;
    Sub sub sub_lanes;
    Mul mul mul_lanes;
    Div div div_lanes;
}
