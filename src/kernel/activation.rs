//! The hidden nodes' transfer functions.

use serde::{Deserialize, Serialize};

use crate::simd::{Backend, Line, Real, V, kernel, vectors};

/// Each entry gives the value and slope at z; a point z where the function is straight, with its
/// value and slope there; and the spread of a node's net input that starts training well.
macro_rules! activations {
    ($($name:literal $kind:ident: |$z:ident| $both:expr, straight: $point:expr, gain: $gain:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
        pub enum Activation {
            $(#[serde(rename = $name)] $kind,)*
        }

        impl Activation {
            pub const NAMES: &[&str] = &[$($name),*];

            #[inline(always)]
            fn value_and_slope<T: Real, S: Backend>(self, z: V<T, S>) -> (V<T, S>, V<T, S>) {
                match self {
                    $(Self::$kind => { let $z = z; $both })*
                }
            }

            pub fn straight_point(self) -> (f64, f64, f64) {
                match self { $(Self::$kind => $point,)* }
            }

            pub fn gain(self) -> f64 {
                match self { $(Self::$kind => $gain,)* }
            }
        }

        kernel! {
            /// Replaces net inputs by the nodes' outputs, and writes their slopes if there is room
            /// for them.
            pub fn activate<T, S>(
                simd,
                activation: Activation,
                nodes: &mut [Line<T>],
                slopes: Option<&mut [Line<T>]>,
                rows: usize,
            ) {
                // A loop for each activation, so that the choice is made outside it.
                match activation {
                    $(Activation::$kind => apply(simd, Activation::$kind, nodes, slopes, rows),)*
                }
            }
        }
    };
}

activations! {
    "tanh" Tanh: |z| {
        let h = z.tanh();
        (h, z.constant(1.0) - h * h)
    }, straight: (0.0, 0.0, 1.0), gain: 0.75;

    "logistic" Logistic: |z| {
        let h = z.logistic();
        (h, h * (z.constant(1.0) - h))
    }, straight: (0.0, 0.5, 0.25), gain: 1.5;

    "arctan" Arctan: |z| {
        (z.arctan(), z.constant(1.0) / z.mul_add(z, z.constant(1.0)))
    }, straight: (0.0, 0.0, 1.0), gain: 0.75;

    "linear" Linear: |z| (z, z.constant(1.0)), straight: (0.0, 0.0, 1.0), gain: 0.75;

    "gaussian" Gaussian: |z| {
        let z = z.clamp(-20.0, 20.0);
        let h = (z.constant(0.0) - z * z).exp();
        (h, z * h * -2.0)
    }, straight: (-0.5f64.sqrt(), (-0.5f64).exp(), (2.0 / 1f64.exp()).sqrt()), gain: 0.75;

    "relu" Relu: |z| {
        let zero = z.constant(0.0);
        (z.at_least(zero), zero.if_less(z, z.constant(1.0), zero))
    }, straight: (1.0, 1.0, 1.0), gain: 0.75;
}

#[inline(always)]
fn apply<T: Real, S: Backend>(
    simd: S,
    activation: Activation,
    nodes: &mut [Line<T>],
    mut slopes: Option<&mut [Line<T>]>,
    rows: usize,
) {
    for (index, node) in nodes.iter_mut().enumerate() {
        let mut slopes = slopes.as_mut().map(|slopes| &mut slopes[index]);
        for vector in 0..vectors::<T, S>(rows) {
            let (value, slope) = activation.value_and_slope(node.get(simd, vector));
            node.set(vector, value);
            if let Some(slopes) = &mut slopes {
                slopes.set(vector, slope);
            }
        }
    }
}
