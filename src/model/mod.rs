//! A fitted model: one immutable value that prediction, saving and reports all read.

pub mod measures;
mod predictor;

use serde::{Deserialize, Serialize};

use crate::data::{Matrix, Rows, View2};
use crate::encoding::{Encoder, Encoding, Note, Response, Table, check_offset};
use crate::error::{Result, ensure};
use crate::network::{Architecture, Input};
use crate::objective::{Link, Prior};
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;
use crate::solver::Memory;
pub use predictor::{Predictor, Source};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    pub architecture: Architecture,
    pub weights: Vec<f64>,
}

/// A sum of networks on the link's scale, with the same inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Member {
    /// Its share of the average, which is taken on the response's scale.
    pub weight: f64,
    pub inputs: Vec<Input>,
    pub networks: Vec<Network>,
}

impl Member {
    pub fn is_linear(&self) -> bool {
        self.networks.iter().all(|network| network.architecture.hidden.is_empty())
    }

    pub fn work(&self) -> usize {
        self.networks.iter().map(|network| network.architecture.work()).sum()
    }
}

/// What `warm_start` and `partial_fit` need beyond the weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resume {
    /// Repeats the hold-out split, so that a later call does not validate on rows already trained on.
    pub seed: Seed,
    /// Whether `partial_fit` began the model, so that its scales may still be settling.
    pub streaming: bool,
    pub prior: Option<Prior>,
    pub memory: Option<Memory>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub encoding: Encoding,
    pub response: Response,
    /// Heaviest first.
    pub members: Vec<Member>,
    pub precision: Precision,
    pub resume: Resume,
}

/// A linear model in the user's units, on the link's scale.
#[derive(Serialize)]
pub struct Coefficients {
    pub names: Vec<String>,
    /// Names × outputs.
    pub slopes: Vec<Vec<f64>>,
    pub intercepts: Vec<f64>,
}

impl Model {
    /// Multiply-adds to predict one row.
    pub fn work(&self) -> usize {
        30 * self.encoding.columns.len() + self.members.iter().map(Member::work).sum::<usize>()
    }

    /// Row-major predictions in the user's units, or probabilities.
    pub fn predict(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let (encoder, rows) = (Encoder::new(&self.encoding, table)?, Rows::First(table.rows));
        if let Some(offset) = offset {
            let expected = (table.rows, self.response.n_outputs);
            ensure!(
                offset.dim() == expected,
                Data,
                "offset has shape {:?}, not {expected:?}",
                offset.dim()
            );
            check_offset(offset, rows)?;
        }
        let link_offset = self.response.link_offset(offset, table.rows);
        let link_offset =
            link_offset.as_ref().map(|values| Matrix::new(values, self.response.n_outputs));
        let predictor = Predictor::new(&self.members, &self.response, self.precision, link_offset);
        let mut predictions =
            predictor.run(job, Source::Table(&encoder, table.columns.len()), rows)?;
        self.response.decode(&mut predictions, offset, rows);
        Ok((predictions, encoder.review(rows)?))
    }

    /// The member that stands for the model where one network is wanted.
    pub fn leading_member(&self) -> &Member {
        self.members.iter().find(|member| !member.is_linear()).unwrap_or(&self.members[0])
    }

    /// The outputs of one layer of the leading member, row-major, and their number. Layer 0 is the inputs.
    pub fn transform(
        &self,
        job: &Job,
        table: &Table,
        layer: usize,
    ) -> Result<(Vec<f64>, usize, Vec<Note>)> {
        let (encoder, rows) = (Encoder::new(&self.encoding, table)?, Rows::First(table.rows));
        let source = Source::Table(&encoder, table.columns.len());
        let (values, width) =
            predictor::layer_outputs(job, self.leading_member(), layer, source, rows)?;
        Ok((values, width, encoder.review(rows)?))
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
        let mut inputs = member.inputs.iter().enumerate().peekable();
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
