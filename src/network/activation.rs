//! The hidden nodes' transfer functions.

use serde::{Deserialize, Serialize};

use crate::simd::{Backend, Line, Real, V, kernel, vectors};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    Tanh,
    Logistic,
    Arctan,
    Linear,
    /// exp(−z²)
    Gaussian,
    Relu,
}

impl Activation {
    #[inline(always)]
    fn value_and_slope<T: Real, S: Backend>(self, z: V<T, S>) -> (V<T, S>, V<T, S>) {
        let (zero, one) = (z.constant(0.0), z.constant(1.0));
        match self {
            Self::Tanh => {
                let h = z.tanh();
                (h, one - h * h)
            }
            Self::Logistic => {
                let h = z.logistic();
                (h, h * (one - h))
            }
            Self::Arctan => (z.arctan(), one / z.mul_add(z, one)),
            Self::Linear => (z, one),
            Self::Gaussian => {
                let z = z.clamp(-20.0, 20.0);
                let h = (zero - z * z).exp();
                (h, z * h * -2.0)
            }
            Self::Relu => (z.at_least(zero), zero.if_less(z, one, zero)),
        }
    }

    /// A point z where the function is straight, with its value and slope there.
    pub fn straight_point(self) -> (f64, f64, f64) {
        match self {
            Self::Tanh | Self::Arctan | Self::Linear => (0.0, 0.0, 1.0),
            Self::Logistic => (0.0, 0.5, 0.25),
            Self::Gaussian => (-0.5f64.sqrt(), (-0.5f64).exp(), (2.0 / 1f64.exp()).sqrt()),
            Self::Relu => (1.0, 1.0, 1.0),
        }
    }

    /// The spread of a node's net input that starts training well.
    pub fn gain(self) -> f64 {
        match self {
            Self::Logistic => 1.5,
            _ => 0.75,
        }
    }
}

kernel! {
    /// Replaces net inputs by the nodes' outputs, and writes their slopes if there is room for
    /// them.
    pub fn activate<T, S>(
        simd,
        activation: Activation,
        nodes: &mut [Line<T>],
        slopes: Option<&mut [Line<T>]>,
        rows: usize,
    ) {
        // A loop for each activation, so that the choice is made outside it.
        macro_rules! each {
            ($($kind:ident)*) => {
                match activation {
                    $(Activation::$kind => apply(simd, Activation::$kind, nodes, slopes, rows),)*
                }
            };
        }
        each!(Tanh Logistic Arctan Linear Gaussian Relu);
    }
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
