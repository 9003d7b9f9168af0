//! A model's parameters in the user's units.

use serde::Serialize;

use super::Model;
use crate::encoding::Kind;
use crate::kernel::loss::Link;

/// A linear model in the user's units, on the link's scale.
#[derive(Serialize)]
pub struct Coefficients {
    pub names: Vec<String>,
    /// Names × outputs.
    pub slopes: Vec<Vec<f64>>,
    pub intercepts: Vec<f64>,
}

impl Model {
    /// A radial basis network's input names, and its centres and their widths along each input, in
    /// the user's units.
    pub fn centres(&self) -> Option<(Vec<String>, Vec<f64>, Vec<f64>)> {
        let (inputs, basis) = (&self.members[0].features.inputs, self.members[0].basis.as_ref()?);
        let place = |at: usize| {
            let (centre, input) = (at / basis.dims, at % basis.dims);
            let (slope, constant) = self.encoding.input_line(&inputs[input]);
            let entries = (0..basis.dims)
                .flat_map(|row| basis.scale_row(centre, row))
                .filter(|entry| entry.0 == input);
            let sharpness = entries.map(|(_, at)| basis.scales[at].powi(2)).sum::<f64>().sqrt();
            // A column that is constant where it is present has no slope.
            let place = match &self.encoding.columns[inputs[input].column].kind {
                Kind::Numeric(numeric) if slope == 0.0 => numeric.centre,
                _ => (basis.centres[at] - constant) / slope,
            };
            (place, 1.0 / (sharpness * slope))
        };
        let is_tail = |input: usize| inputs[input].form.is_tail();
        let (mut centres, mut widths) = (Vec::<f64>::new(), Vec::new());
        for at in 0..basis.centres.len() {
            let (place, width) = place(at);
            if !is_tail(at % basis.dims) {
                centres.push(place);
                widths.push(width);
            } else if let Some(value) = centres.last_mut().filter(|_| basis.centres[at] > 0.0) {
                // A tail's input follows its column's, which stops at the fence.
                *value += basis.centres[at] / self.encoding.input_line(&inputs[at % basis.dims]).0;
            }
        }
        let shown = inputs.iter().filter(|input| !input.form.is_tail());
        Some((shown.map(|input| self.encoding.input_name(input)).collect(), centres, widths))
    }

    /// `None` unless the model is one network with no hidden layer. An ignored column gets a zero.
    pub fn coefficients(&self) -> Option<Coefficients> {
        let [member] = &self.members[..] else { return None };
        let ([network], true) = (&member.networks[..], member.is_linear()) else { return None };
        let (links, response) = (&network.architecture.links[0], &self.response);
        // The user's linear predictor is shift + scale·output.
        let (shifts, scales): (Vec<f64>, Vec<f64>) = (0..links.nodes)
            .map(|k| match (response.scales.get(k), response.criterion.link) {
                (Some(y), Link::Identity) => (y.centre, y.spread),
                (Some(y), Link::Log) => (y.spread.ln() - response.offset_centres[k], 1.0),
                _ => (0.0, 1.0),
            })
            .unzip();
        let scaled = |source: usize| {
            network.weights[links.outgoing(source)].iter().zip(&scales).map(|(w, s)| w * s)
        };
        let intercepts =
            scaled(links.fan_in()).zip(shifts).map(|(bias, shift)| bias + shift).collect();
        let mut result = Coefficients { names: Vec::new(), slopes: Vec::new(), intercepts };
        let mut inputs = member.features.inputs.iter().enumerate().peekable();
        for (index, column) in self.encoding.columns.iter().enumerate() {
            if inputs.peek().is_none_or(|(_, input)| input.column != index) {
                result.names.push(column.name.clone());
                result.slopes.push(vec![0.0; links.nodes]);
            }
            while let Some((source, input)) = inputs.next_if(|(_, input)| input.column == index) {
                let (slope, constant) = self.encoding.input_line(input);
                result.names.push(self.encoding.input_name(input));
                result.slopes.push(scaled(source).map(|weight| weight * slope).collect());
                result
                    .intercepts
                    .iter_mut()
                    .zip(scaled(source))
                    .for_each(|(sum, weight)| *sum += weight * constant);
            }
        }
        Some(result)
    }
}
