//! The instruction sets, and the few operations that `pulp` lacks or that differ between them.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
#[cfg(target_arch = "aarch64")]
use pulp::aarch64::Neon;
#[cfg(target_arch = "x86_64")]
use pulp::x86::{V3, V4};
use pulp::{Scalar128b, Simd};

use crate::error::{Error, Result};

/// An instruction set that this machine has, chosen at run time.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx512(V4),
    #[cfg(target_arch = "x86_64")]
    Avx2(V3),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Portable(Scalar128b),
}

static AVAILABLE: LazyLock<Vec<(&str, Isa)>> = LazyLock::new(|| {
    let candidates = [
        #[cfg(target_arch = "x86_64")]
        ("avx512", V4::try_new().map(Isa::Avx512)),
        #[cfg(target_arch = "x86_64")]
        ("avx2", V3::try_new().map(Isa::Avx2)),
        #[cfg(target_arch = "aarch64")]
        ("neon", Neon::try_new().map(Isa::Neon)),
        ("portable", Some(Isa::Portable(Scalar128b))),
    ];
    candidates
        .into_iter()
        .filter_map(|(name, isa)| Some((name, isa?)))
        .collect()
});
static SELECTED: AtomicUsize = AtomicUsize::new(0);

impl Isa {
    /// What this machine has, best first.
    pub fn available() -> &'static [(&'static str, Isa)] {
        &AVAILABLE
    }

    #[inline]
    pub fn current() -> Self {
        AVAILABLE[SELECTED.load(Ordering::Relaxed)].1
    }

    /// Forces an instruction set on the whole process, for tests and benchmarks.
    pub fn select(name: &str) -> Result<()> {
        let index = AVAILABLE.iter().position(|(known, _)| *known == name);
        let missing = || Error::Setting(format!("this machine has no instruction set {name:?}"));
        SELECTED.store(index.ok_or_else(missing)?, Ordering::Relaxed);
        Ok(())
    }
}

/// An instruction set as a type, for which a kernel is compiled.
pub trait Backend: Simd {
    /// False where a fused multiply-add would be emulated.
    const HAS_FMA: bool = true;
    /// Whether `max(a, b)` and `min(a, b)` give `b` when `b` is NaN.
    const MIN_MAX_KEEP_NAN: bool = false;

    /// Runs `body` with this instruction set. The bound makes the closure a plain `FnOnce`; any
    /// other kind is called through a shim that is not inlined, and so loses the instruction set.
    #[inline(always)]
    fn enable<R>(self, body: impl FnOnce() -> R) -> R {
        self.vectorize(body)
    }

    /// Interleaves the lanes of type `T`: (a₀ b₀ a₁ b₁ …) in two vectors.
    #[inline(always)]
    fn zip<T: Pod, Vector: Pod>(self, a: Vector, b: Vector) -> [Vector; 2] {
        let mut zipped = [a, b];
        let a = [a];
        let b = [b];
        let a: &[T] = cast_slice(&a);
        let b: &[T] = cast_slice(&b);
        let lanes: &mut [T] = cast_slice_mut(&mut zipped);
        for lane in 0..a.len() {
            lanes[2 * lane] = a[lane];
            lanes[2 * lane + 1] = b[lane];
        }
        zipped
    }
}

impl Backend for Scalar128b {
    const HAS_FMA: bool = false;
}

#[cfg(target_arch = "aarch64")]
impl Backend for Neon {}

#[cfg(target_arch = "x86_64")]
impl Backend for V4 {
    const MIN_MAX_KEEP_NAN: bool = true;

    #[inline(always)]
    fn zip<T: Pod, Vector: Pod>(self, a: Vector, b: Vector) -> [Vector; 2] {
        use bytemuck::cast;
        // Positions of 32-bit words, with b's from 16.
        let [low, high]: [[u32; 16]; 2] = if size_of::<T>() == 4 {
            [
                [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23],
                [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31],
            ]
        } else {
            [
                [0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23],
                [8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31],
            ]
        };
        [
            cast(
                self.avx512f
                    ._mm512_permutex2var_ps(cast(a), cast(low), cast(b)),
            ),
            cast(
                self.avx512f
                    ._mm512_permutex2var_ps(cast(a), cast(high), cast(b)),
            ),
        ]
    }
}

#[cfg(target_arch = "x86_64")]
impl Backend for V3 {
    const MIN_MAX_KEEP_NAN: bool = true;

    #[inline(always)]
    fn zip<T: Pod, Vector: Pod>(self, a: Vector, b: Vector) -> [Vector; 2] {
        use bytemuck::cast;
        let avx = self.avx;
        // Unpacking zips within each 128-bit half; the halves are then put in order.
        let (low, high) = if size_of::<T>() == 4 {
            (
                avx._mm256_unpacklo_ps(cast(a), cast(b)),
                avx._mm256_unpackhi_ps(cast(a), cast(b)),
            )
        } else {
            let a = cast(a);
            let b = cast(b);
            (
                cast(avx._mm256_unpacklo_pd(a, b)),
                cast(avx._mm256_unpackhi_pd(a, b)),
            )
        };
        [
            cast(avx._mm256_permute2f128_ps::<0x20>(low, high)),
            cast(avx._mm256_permute2f128_ps::<0x31>(low, high)),
        ]
    }
}
