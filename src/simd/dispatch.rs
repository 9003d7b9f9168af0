//! Macros that compile a body for each instruction set, and choose among them at run time.

/// Defines `fn name<T: Real>(isa: Isa, arguments)`, compiled once for each instruction set.
///
/// The body sees the backend as a value and as the type `S`. Whatever it calls on vectors must be
/// `#[inline(always)]`, or it is compiled without that instruction set.
macro_rules! kernel {
    ($(#[$meta:meta])* $vis:vis fn $name:ident<$T:ident, $S:ident>(
        $simd:ident $(, $argument:ident: $type:ty)* $(,)?
    ) $(-> $output:ty)? $body:block) => {
        $(#[$meta])*
        #[inline(never)]
        $vis fn $name<$T: $crate::simd::Real>(
            isa: $crate::simd::Isa $(, $argument: $type)*
        ) $(-> $output)? {
            #[inline(always)]
            fn body<$T: $crate::simd::Real, $S: $crate::simd::Backend>(
                $simd: $S $(, $argument: $type)*
            ) $(-> $output)? $body

            $crate::simd::on_backend!(isa, simd => $crate::simd::Backend::enable(
                simd,
                #[inline(always)]
                || body::<$T, _>(simd $(, $argument)*),
            ))
        }
    };
}
pub(crate) use kernel;

macro_rules! on_backend {
    ($isa:expr, $simd:ident => $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Isa::Avx2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Isa::Neon($simd) => $body,
            $crate::simd::Isa::Portable($simd) => $body,
        }
    };
}
pub(crate) use on_backend;

/// Compiles a plain loop for each instruction set, for the compiler to vectorise.
macro_rules! vectorised {
    ($($body:tt)*) => {
        $crate::simd::on_backend!($crate::simd::Isa::current(), simd => {
            $crate::simd::Backend::enable(simd, #[inline(always)] || { $($body)* })
        })
    };
}
pub(crate) use vectorised;
