//! A network's inputs, each a fixed function of one encoded column.
//!
//! They are computed tile by tile, so indicators and ramps never take memory for all rows, and the
//! members of a committee share one matrix. A missing cell or unknown level is NaN, and gives zero.
//! So does a code for "missing", which is [`CODED`].

use serde::{Deserialize, Serialize};

use crate::data::{Matrix, Rows};
use crate::encoding::CODED;
use crate::error::Result;
use crate::parallel::Job;
use crate::simd::{
    Backend, Isa, Line, Real, TILE, V, flat, flat_mut, kernel, lines, vectorised, vectors,
    write_rows,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Input {
    pub column: usize,
    pub form: Form,
}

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
                Self::Level { .. } | Self::Missing { .. } | Self::Coded { .. } => {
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
            Self::Limited { slope, intercept, low, high } => {
                z.mul_add(z.constant(slope), z.constant(intercept)).clamp(low, high)
            }
            Self::Soft { limit } => {
                z / (z * z).mul_add(z.constant(1.0 / (limit * limit)), z.constant(1.0)).sqrt()
            }
            Self::Level { code, share, scale } => {
                let (on, off) = (z.constant(scale * (1.0 - share)), z.constant(-scale * share));
                z.if_equal(z.constant(code.into()), on, off)
            }
            Self::Missing { share } => {
                return z.if_equal(z, z.constant(-share), z.constant(1.0 - share));
            }
            Self::Coded { share } => {
                return z.if_equal(z.constant(CODED), z.constant(1.0 - share), z.constant(-share));
            }
        };
        z.if_less(z.constant(CODED), value, z.constant(0.0))
    }
}

kernel! {
    pub fn expand<T, S>(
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
                Form::Coded { .. }
            );
        }
    }
}

/// The inputs on these rows, row-major.
pub fn input_matrix(job: &Job, x: &Matrix, inputs: &[Input], rows: Rows) -> Result<Vec<f64>> {
    let (isa, make) = (Isa::current(), || (lines(x.columns), lines(inputs.len()), Vec::new()));
    job.map_tiles(
        rows,
        inputs.len(),
        30 * inputs.len(),
        make,
        |(columns, values, staging), tile, result| {
            x.load(isa, tile, columns, staging);
            expand(isa, inputs, columns, tile.rows, values);
            write_rows(values, result, inputs.len());
        },
    )
}

/// The inputs of one row, with the inputs along the vector lanes. Every form is a case of
/// clamp(slope·g + intercept, low, high), where g is [z = code] for a level and otherwise
/// z/√(1 + bend·z²).
#[derive(Clone, Debug)]
pub struct RowInputs<T: Real> {
    columns: Vec<usize>,
    lines: Vec<Coefficients<T>>,
}

/// Slope, intercept, low, high, bend, code (NaN for none), and the values at a missing cell and at
/// a coded one.
type Coefficients<T> = [Line<T>; 8];

impl Form {
    pub fn coefficients(self) -> [f64; 8] {
        let (free, none) = (f64::INFINITY, f64::NAN);
        match self {
            Self::Value => [1.0, 0.0, -free, free, 0.0, none, 0.0, 0.0],
            Self::Limited { slope, intercept, low, high } => {
                [slope, intercept, low, high, 0.0, none, 0.0, 0.0]
            }
            Self::Soft { limit } => [1.0, 0.0, -free, free, 1.0 / (limit * limit), none, 0.0, 0.0],
            // The two ends of the clamp are the indicator's two values.
            Self::Level { code, share, scale } => [
                4.0 * scale,
                -2.0 * scale,
                -scale * share,
                scale * (1.0 - share),
                0.0,
                code.into(),
                0.0,
                0.0,
            ],
            Self::Missing { share } => [0.0, -share, -free, free, 0.0, none, 1.0 - share, -share],
            Self::Coded { share } => [0.0, -share, -free, free, 0.0, none, -share, 1.0 - share],
        }
    }
}

kernel! {
    fn expand_row<T, S>(simd, coefficients: &[Coefficients<T>], count: usize, values: &mut [Line<T>]) {
        let (zero, one) = (V::<T, S>::of(simd, 0.0), V::<T, S>::of(simd, 1.0));
        for (index, (line, coefficients)) in values.iter_mut().zip(coefficients).enumerate() {
            let is_bent = coefficients[4].0[..(count - index * TILE).min(TILE)].iter().any(|&bend| bend != T::ZERO);
            for vector in 0..vectors::<T, S>(count - index * TILE) {
                let [slope, intercept, low, high, bend, code, missing, coded] = coefficients;
                let (z, code) = (line.get(simd, vector), code.get(simd, vector));
                let bent = if is_bent { z / (z * z).mul_add(bend.get(simd, vector), one).sqrt() } else { z };
                let value = code
                    .if_equal(code, z.if_equal(code, one, zero), bent)
                    .mul_add(slope.get(simd, vector), intercept.get(simd, vector))
                    .at_least(low.get(simd, vector))
                    .at_most(high.get(simd, vector));
                let value = z.if_equal(z.constant(CODED), coded.get(simd, vector), value);
                line.set(vector, z.if_equal(z, value, missing.get(simd, vector)));
            }
        }
    }
}

impl<T: Real> RowInputs<T> {
    pub fn new(inputs: &[Input]) -> Self {
        let line = |inputs: &[Input]| {
            std::array::from_fn(|part| {
                Line(std::array::from_fn(|lane| {
                    T::of(inputs.get(lane).map_or(0.0, |input| input.form.coefficients()[part]))
                }))
            })
        };
        Self {
            columns: inputs.iter().map(|input| input.column).collect(),
            lines: inputs.chunks(TILE).map(line).collect(),
        }
    }

    /// The inputs, which are left in `scratch`.
    #[inline]
    pub fn apply<'s>(&self, encoded: &[T], scratch: &'s mut Vec<Line<T>>) -> &'s [T] {
        if scratch.len() < self.lines.len() {
            scratch.resize(self.lines.len(), Line::ONES);
        }
        flat_mut(scratch)
            .iter_mut()
            .zip(&self.columns)
            .for_each(|(value, &column)| *value = encoded[column]);
        expand_row(Isa::current(), &self.lines, self.columns.len(), scratch);
        &flat(scratch)[..self.columns.len()]
    }
}
