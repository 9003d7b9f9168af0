//! A model's parameters in the user's units.

use serde::Serialize;

use super::fitted::Model;
use crate::encoding::Kind;
use crate::features::Input;
use crate::kernel::Basis;
use crate::members::{Member, MemberKind};

/// A linear model in the user's units, on the link's scale.
#[derive(Serialize)]
pub struct Coefficients {
    pub names: Vec<String>,
    /// Names × outputs.
    pub slopes: Vec<Vec<f64>>,
    pub intercepts: Vec<f64>,
}

/// A radial basis network's functions in the user's units.
#[derive(Serialize)]
pub struct Centres {
    /// Of the inputs.
    pub names: Vec<String>,
    pub count: usize,
    /// Both are centres × names.
    pub places: Vec<f64>,
    pub widths: Vec<f64>,
}

impl Model {
    /// `None` unless the leading member is radial.
    pub fn centres(&self) -> Option<Centres> {
        let member = self.leading_member();
        let basis = member.function().basis()?;
        let inputs = &member.features.inputs;
        let shown = inputs.iter().filter(|input| !input.form.is_tail());
        let names = shown.map(|input| self.encoding.input_name(input)).collect();
        let mut centres = Centres {
            names,
            count: basis.count,
            places: Vec::new(),
            widths: Vec::new(),
        };
        for centre in 0..basis.count {
            for (position, (input, &value)) in inputs.iter().zip(basis.centre(centre)).enumerate() {
                let (slope, _) = self.encoding.input_line(input);
                if !input.form.is_tail() {
                    centres.places.push(self.in_user_units(input, value));
                    centres
                        .widths
                        .push(1.0 / (sharpness(basis, centre, position) * slope));
                } else if let Some(place) = centres.places.last_mut().filter(|_| value > 0.0) {
                    // A tail's input follows its column's, which stops at the fence.
                    *place += value / slope;
                }
            }
        }
        Some(centres)
    }

    fn in_user_units(&self, input: &Input, value: f64) -> f64 {
        let (slope, constant) = self.encoding.input_line(input);
        match &self.encoding.columns[input.column].kind {
            // A column that is constant where it is present has no slope.
            Kind::Numeric(numeric) if slope == 0.0 => numeric.centre,
            _ => (value - constant) / slope,
        }
    }

    /// `None` unless the model is one linear member. An ignored column gets a zero.
    pub fn coefficients(&self) -> Option<Coefficients> {
        let [
            Member {
                features,
                kind: MemberKind::Linear(linear),
                ..
            },
        ] = &self.members[..]
        else {
            return None;
        };
        let scales = Vec::from_iter(
            self.heads
                .iter()
                .flat_map(|head| head.outputs.clone().map(|_| head.link_scale())),
        );
        let biases = linear.intercepts().iter().zip(&scales);
        let intercepts = biases
            .map(|(bias, scale)| bias * scale.factor + scale.shift)
            .collect();
        let mut result = Coefficients {
            names: Vec::new(),
            slopes: Vec::new(),
            intercepts,
        };
        let mut inputs = features.inputs.iter().enumerate().peekable();
        for (index, column) in self.encoding.columns.iter().enumerate() {
            if inputs.peek().is_none_or(|(_, input)| input.column != index) {
                result.names.push(column.name.clone());
                result.slopes.push(vec![0.0; scales.len()]);
            }
            while let Some((position, input)) = inputs.next_if(|(_, input)| input.column == index) {
                let (slope, constant) = self.encoding.input_line(input);
                let weights = linear
                    .slopes(position)
                    .iter()
                    .zip(&scales)
                    .map(|(weight, scale)| weight * scale.factor);
                result.names.push(self.encoding.input_name(input));
                result
                    .slopes
                    .push(weights.clone().map(|weight| weight * slope).collect());
                result
                    .intercepts
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(sum, weight)| *sum += weight * constant);
            }
        }
        Some(result)
    }
}

/// One over a function's width along one input: the length of that column of its S.
fn sharpness(basis: &Basis, centre: usize, input: usize) -> f64 {
    let entries = (0..basis.dims).flat_map(|row| basis.scale_row(centre, row));
    let own = entries.filter(|&(column, _)| column == input);
    own.map(|(_, at)| basis.scales[at].powi(2))
        .sum::<f64>()
        .sqrt()
}
