//! The inputs of one row, with the inputs along the vector lanes.

use super::forms::{CommonForm, Input};
use super::stage::Features;
use crate::encoding::CODED;
use crate::simd::{Isa, Line, Real, TILE, V, flat, flat_mut, kernel, vectors};

/// The [`CommonForm`]s of up to a line of inputs.
#[derive(Clone, Debug)]
struct FormLines<T: Real> {
    slope: Line<T>,
    intercept: Line<T>,
    low: Line<T>,
    high: Line<T>,
    bend: Line<T>,
    code: Line<T>,
    if_missing: Line<T>,
    if_coded: Line<T>,
    /// Whether any needs the square root.
    is_bent: bool,
}

impl<T: Real> FormLines<T> {
    fn new(inputs: &[Input]) -> Self {
        let form = |lane: usize| {
            inputs
                .get(lane)
                .and_then(|input| input.form.common())
                .unwrap_or(CommonForm::VALUE)
        };
        let forms: [CommonForm; TILE] = std::array::from_fn(form);
        let line = |part: fn(CommonForm) -> f64| Line(forms.map(|form| T::of(part(form))));
        Self {
            slope: line(|form| form.slope),
            intercept: line(|form| form.intercept),
            low: line(|form| form.low),
            high: line(|form| form.high),
            bend: line(|form| form.bend),
            code: line(|form| form.code),
            if_missing: line(|form| form.if_missing),
            if_coded: line(|form| form.if_coded),
            is_bent: forms.iter().any(|form| form.bend != 0.0),
        }
    }
}

kernel! {
    fn apply_common<T, S>(simd, forms: &[FormLines<T>], count: usize, values: &mut [Line<T>]) {
        let zero = V::<T, S>::of(simd, 0.0);
        let one = V::<T, S>::of(simd, 1.0);
        for (index, (line, forms)) in values.iter_mut().zip(forms).enumerate() {
            for vector in 0..vectors::<T, S>(count - index * TILE) {
                let z = line.get(simd, vector);
                let code = forms.code.get(simd, vector);
                let bend = forms.bend.get(simd, vector);
                let bent = if forms.is_bent { z / (z * z).mul_add(bend, one).sqrt() } else { z };
                // NaN alone differs from itself.
                let value = code
                    .if_equal(code, z.if_equal(code, one, zero), bent)
                    .mul_add(forms.slope.get(simd, vector), forms.intercept.get(simd, vector))
                    .at_least(forms.low.get(simd, vector))
                    .at_most(forms.high.get(simd, vector));
                let value = z.if_equal(z.constant(CODED), forms.if_coded.get(simd, vector), value);
                line.set(vector, z.if_equal(z, value, forms.if_missing.get(simd, vector)));
            }
        }
    }
}

/// [`Features`] laid out for one row at a time.
#[derive(Clone, Debug)]
pub struct RowFeatures<T: Real> {
    columns: Vec<usize>,
    forms: Vec<FormLines<T>>,
    /// The positions of the inputs that have no common form. Each is computed as a tile of one row.
    others: Vec<usize>,
    features: Features,
}

impl<T: Real> RowFeatures<T> {
    pub fn new(features: &Features) -> Self {
        let inputs = &features.inputs;
        Self {
            columns: inputs.iter().map(|input| input.column).collect(),
            forms: inputs.chunks(TILE).map(FormLines::new).collect(),
            others: (0..inputs.len())
                .filter(|&at| inputs[at].form.common().is_none())
                .collect(),
            features: features.clone(),
        }
    }

    /// The inputs, which are left in `scratch`.
    #[inline]
    pub fn apply<'s>(&self, encoded: &[T], scratch: &'s mut Vec<Line<T>>) -> &'s [T] {
        let isa = Isa::current();
        if scratch.len() < self.forms.len() {
            scratch.resize(self.forms.len(), Line::ONES);
        }
        let cells = flat_mut(scratch).iter_mut().zip(&self.columns);
        cells.for_each(|(value, &column)| *value = encoded[column]);
        apply_common(isa, &self.forms, self.columns.len(), scratch);
        for &position in &self.others {
            let Input { column, form } = self.features.inputs[position];
            let cell = [Line([encoded[column]; TILE])];
            let mut value = cell;
            self.features
                .expand_some(isa, &[Input { column: 0, form }], &cell, 1, &mut value);
            flat_mut(scratch)[position] = value[0].0[0];
        }
        &flat(scratch)[..self.columns.len()]
    }
}
