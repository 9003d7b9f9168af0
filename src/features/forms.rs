//! The functions of one encoded column that an input may be.
//!
//! They are computed tile by tile, so indicators and ramps never take memory for all rows, and the
//! members of a committee share one matrix. A missing cell or unknown level is NaN, and gives zero.
//! So does a code for "missing", which is [`CODED`].

use serde::{Deserialize, Serialize};

use crate::encoding::CODED;
use crate::simd::{Backend, Line, Real, V, kernel, vectorised, vectors};

/// One number that a member reads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Input {
    pub column: usize,
    pub form: Form,
}

/// A function of z, which is a standardised value or a level's code.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    Value,
    /// clamp(slope·z + intercept, low, high): a value kept within fences, or a ramp.
    Limited {
        slope: f64,
        intercept: f64,
        low: f64,
        high: f64,
    },
    /// z/√(1 + (z/limit)²)
    Soft {
        limit: f64,
    },
    /// scale·([z = code] − share)
    Level {
        code: u32,
        share: f64,
        scale: f64,
    },
    /// [z is missing] − share
    Missing {
        share: f64,
    },
    /// [z is a code for "missing"] − share
    Coded {
        share: f64,
    },
    /// The entry for a level in one of the features' tables.
    Lookup {
        table: usize,
    },
}

impl Form {
    /// A limit that no real value reaches.
    pub const OPEN: f64 = 1e11;

    /// Whether this is the distance beyond a fence, which alone among limited forms rests at zero.
    pub fn is_tail(self) -> bool {
        matches!(self, Self::Limited { low, high, .. } if low == 0.0 && high > 0.0)
    }

    /// `factor` times the derivative in the encoded column: zero for an indicator, and at a missing
    /// cell.
    pub fn slopes(self, values: &Line<f64>, factor: f64) -> Line<f64> {
        let only_if = |holds: bool, value: f64| if holds { factor * value } else { 0.0 };
        let mut slopes = *values;
        let each = slopes.0.iter_mut();
        vectorised! {
            match self {
                Self::Value => each.for_each(|z| *z = only_if(z.is_finite(), 1.0)),
                Self::Limited { slope, intercept, low, high } => each.for_each(|z| {
                    *z = only_if((slope * *z + intercept >= low) & (slope * *z + intercept < high), slope);
                }),
                Self::Soft { limit } => each.for_each(|z| {
                    let bend = 1.0 + (*z / limit).powi(2);
                    *z = only_if(z.is_finite(), 1.0 / (bend * bend.sqrt()));
                }),
                Self::Level { .. } | Self::Missing { .. } | Self::Coded { .. } | Self::Lookup { .. } => {
                    each.for_each(|z| *z = 0.0);
                }
            }
        }
        slopes
    }

    /// About the standard deviation of the input.
    pub fn spread(self) -> f64 {
        match self {
            Self::Level { share, scale, .. } => scale * (share * (1.0 - share)).sqrt(),
            Self::Missing { share } | Self::Coded { share } => (share * (1.0 - share)).sqrt(),
            _ => 1.0,
        }
    }

    #[inline(always)]
    fn apply<T: Real, S: Backend>(self, z: V<T, S>) -> V<T, S> {
        let value = match self {
            Self::Value => z,
            // The features hold the table, and look the code up afterwards.
            Self::Lookup { .. } => return z,
            Self::Limited {
                slope,
                intercept,
                low,
                high,
            } => z
                .mul_add(z.constant(slope), z.constant(intercept))
                .clamp(low, high),
            Self::Soft { limit } => {
                z / (z * z)
                    .mul_add(z.constant(1.0 / (limit * limit)), z.constant(1.0))
                    .sqrt()
            }
            Self::Level { code, share, scale } => {
                let on = z.constant(scale * (1.0 - share));
                let off = z.constant(-scale * share);
                z.if_equal(z.constant(code.into()), on, off)
            }
            Self::Missing { share } => {
                return z.if_equal(z, z.constant(-share), z.constant(1.0 - share));
            }
            Self::Coded { share } => {
                return z.if_equal(
                    z.constant(CODED),
                    z.constant(1.0 - share),
                    z.constant(-share),
                );
            }
        };
        z.if_less(z.constant(CODED), value, z.constant(0.0))
    }
}

kernel! {
    /// Writes a line for each input. A lookup is left as its level's code.
    pub fn apply_forms<T, S>(
        simd,
        inputs: &[Input],
        columns: &[Line<T>],
        rows: usize,
        lines: &mut [Line<T>],
    ) {
        for (input, line) in inputs.iter().zip(lines) {
            let column = &columns[input.column];
            // A loop for each form, so that the choice and the constants are made outside it.
            macro_rules! each {
                ($($form:pat),*) => {
                    match input.form {
                        $(form @ $form => for vector in 0..vectors::<T, S>(rows) {
                            line.set(vector, form.apply(column.get(simd, vector)));
                        })*
                    }
                };
            }
            each!(
                Form::Value,
                Form::Limited { .. },
                Form::Soft { .. },
                Form::Level { .. },
                Form::Missing { .. },
                Form::Coded { .. },
                Form::Lookup { .. }
            );
        }
    }
}

/// Most forms are a case of clamp(slope·g + intercept, low, high), where g is [z = code] for a
/// level and otherwise z/√(1 + bend·z²). One row's inputs are then computed side by side.
#[derive(Clone, Copy)]
pub struct CommonForm {
    pub slope: f64,
    pub intercept: f64,
    pub low: f64,
    pub high: f64,
    pub bend: f64,
    /// NaN if the input is not a level's.
    pub code: f64,
    /// The values at a missing cell, and at one that holds a code for "missing".
    pub if_missing: f64,
    pub if_coded: f64,
}

impl CommonForm {
    pub const VALUE: Self = Self {
        slope: 1.0,
        intercept: 0.0,
        low: f64::NEG_INFINITY,
        high: f64::INFINITY,
        bend: 0.0,
        code: f64::NAN,
        if_missing: 0.0,
        if_coded: 0.0,
    };
}

impl Form {
    /// `None` if this form is not a case of it.
    pub fn common(self) -> Option<CommonForm> {
        let value = CommonForm::VALUE;
        let indicator = |share: f64| CommonForm {
            slope: 0.0,
            intercept: -share,
            if_missing: -share,
            if_coded: -share,
            ..value
        };
        Some(match self {
            Self::Value => value,
            Self::Limited {
                slope,
                intercept,
                low,
                high,
            } => CommonForm {
                slope,
                intercept,
                low,
                high,
                ..value
            },
            Self::Soft { limit } => CommonForm {
                bend: 1.0 / (limit * limit),
                ..value
            },
            // The line overshoots both ends of the clamp, which are the indicator's two values.
            Self::Level { code, share, scale } => CommonForm {
                slope: 4.0 * scale,
                intercept: -2.0 * scale,
                low: -scale * share,
                high: scale * (1.0 - share),
                code: code.into(),
                ..value
            },
            Self::Missing { share } => CommonForm {
                if_missing: 1.0 - share,
                ..indicator(share)
            },
            Self::Coded { share } => CommonForm {
                if_coded: 1.0 - share,
                ..indicator(share)
            },
            Self::Lookup { .. } => return None,
        })
    }
}
