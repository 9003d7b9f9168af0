//! A model laid out to score one row, with nodes along the vector lanes. It gives the bits that
//! the same row gets in a batch.

use super::Model;
use crate::encoding::{CODED, Cell, Encoder};
use crate::features::RowFeatures;
use crate::kernel::{RowNetwork, Workspace};
use crate::simd::{Isa, Line, Precision, Real};

#[derive(Clone, Debug)]
struct RowMember<T: Real> {
    features: RowFeatures<T>,
    networks: Vec<RowNetwork<T>>,
}

#[derive(Clone, Debug)]
pub struct Prepared(Members);

#[derive(Clone, Debug)]
enum Members {
    Single(Vec<RowMember<f32>>),
    Double(Vec<RowMember<f64>>),
}

struct Buffers<T: Real> {
    encoded: Vec<T>,
    inputs: Vec<Line<T>>,
    layers: Vec<Line<T>>,
    /// One lane of each is in use.
    outputs: Vec<Line<f64>>,
    functions: Vec<Line<f64>>,
    radial: Workspace,
}

impl<T: Real> Default for Buffers<T> {
    fn default() -> Self {
        let (encoded, inputs, layers, outputs, functions, radial) = Default::default();
        Self { encoded, inputs, layers, outputs, functions, radial }
    }
}

/// Space to score rows in, with any model. Kept from row to row, it saves all allocation.
#[derive(Default)]
pub struct Scorer {
    /// The row: a standardised value or a level's code for each column.
    pub encoded: Vec<f64>,
    single: Buffers<f32>,
    double: Buffers<f64>,
    answer: Vec<f64>,
}

impl Scorer {
    /// Predictions in the user's units, or probabilities, for a cell in each column. `None` for a
    /// level or a missing cell that training never had: [`Model::predict`] gives those a neutral
    /// value, and says so.
    pub fn score(&mut self, model: &Model, cells: &[Cell]) -> Option<&[f64]> {
        self.encoded.clear();
        for column in 0..model.encoding.columns.len() {
            self.encoded.push(model.encoding.encode_cell(column, *cells.get(column)?)?);
        }
        Some(self.score_encoded(model))
    }

    pub fn score_encoded(&mut self, model: &Model) -> &[f64] {
        self.average(model);
        for (value, scale) in self.answer.iter_mut().zip(&model.response.scales) {
            *value = scale.centre + scale.spread * *value;
        }
        &self.answer
    }

    /// On the fitting scale, for one row of an encoder's table.
    pub(super) fn of_table(&mut self, model: &Model, encoder: &Encoder, row: usize) -> &[f64] {
        self.encoded.resize(model.encoding.columns.len(), 0.0);
        for (column, value) in self.encoded.iter_mut().enumerate() {
            encoder.fill(column, row..row + 1, std::iter::once(value));
        }
        self.average(model);
        &self.answer
    }

    fn average(&mut self, model: &Model) {
        self.answer.clear();
        self.answer.resize(model.response.width(), 0.0);
        let prepared = model.prepared.get_or_init(|| {
            Prepared(match model.precision {
                Precision::Float32 => Members::Single(prepare(model)),
                Precision::Float64 => Members::Double(prepare(model)),
            })
        });
        match &prepared.0 {
            Members::Single(members) => {
                self.single.average(model, members, &self.encoded, &mut self.answer)
            }
            Members::Double(members) => {
                self.double.average(model, members, &self.encoded, &mut self.answer)
            }
        }
    }
}

fn prepare<T: Real>(model: &Model) -> Vec<RowMember<T>> {
    let member = |member: &super::Member| RowMember {
        features: RowFeatures::new(&member.features),
        networks: member
            .networks
            .iter()
            .map(|network| RowNetwork::new(&network.architecture, &network.weights))
            .collect(),
    };
    model.members.iter().map(member).collect()
}

impl<T: Real> Buffers<T> {
    fn average(
        &mut self,
        model: &Model,
        members: &[RowMember<T>],
        encoded: &[f64],
        answer: &mut [f64],
    ) {
        let (isa, response, reach) =
            (Isa::current(), &model.response, crate::encoding::reach::<T>());
        let (first, link) = (answer.len() - response.n_outputs, response.prediction_link());
        self.encoded.clear();
        let narrow = |&z: &f64| T::of(if z == CODED { z } else { z.clamp(-reach, reach) });
        self.encoded.extend(encoded.iter().map(narrow));
        self.outputs.resize(answer.len(), Line::ONES);
        for (member, laid_out) in model.members.iter().zip(members) {
            let inputs = laid_out.features.apply(&self.encoded, &mut self.inputs);
            if let Some(basis) = &member.basis {
                self.radial.x.resize(inputs.len(), Line::ONES);
                self.radial
                    .x
                    .iter_mut()
                    .zip(inputs)
                    .for_each(|(line, input)| line.0[0] = input.widen());
                self.functions.resize(basis.n_outputs(), Line::ONES);
                basis.apply(isa, &mut self.radial, 1, &mut self.functions);
            }
            self.outputs[0].0[0] = 0.0;
            for (output, centre) in self.outputs[first..].iter_mut().zip(&response.offset_centres) {
                output.0[0] = 0.0 - centre;
            }
            for network in &laid_out.networks {
                let values = match member.basis {
                    Some(_) => network.run(
                        isa,
                        self.functions.iter().map(|line| T::of(line.0[0])),
                        &mut self.layers,
                    ),
                    None => network.run(isa, inputs.iter().copied(), &mut self.layers),
                };
                self.outputs[first..]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sum, value)| sum.0[0] += value.widen());
            }
            link.invert(isa, &mut self.outputs, 1);
            answer
                .iter_mut()
                .zip(&self.outputs)
                .for_each(|(sum, output)| *sum += member.weight * output.0[0]);
        }
    }
}
