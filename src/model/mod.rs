//! A fitted model: one immutable value that prediction, saving and reports all read.

mod delta;
mod density;
mod describe;
mod gradient;
pub mod measures;
mod new_levels;
mod predictor;
mod resume;
mod row;
mod scored;
mod support;
mod uncertainty;

use std::sync::OnceLock;

pub use delta::Delta;
pub use density::Parts;
pub use predictor::{Predictor, Source};
pub use resume::{Challenger, Drift, Resume, Variable};
pub use row::Scorer;
pub use scored::Scored;
use serde::{Deserialize, Serialize};
pub use support::Support;
pub use uncertainty::{Calibration, Scores, Uncertainty, with_predictions};

use crate::data::{Matrix, Rows, View2};
use crate::encoding::{Column, Encoder, Encoding, Kind, Note, Response, Table, check_offset};
use crate::error::{Result, ensure};
use crate::features::{Features, Input};
use crate::kernel::{Architecture, Basis, InputLayer};
use crate::parallel::Job;
use crate::simd::{Line, Precision, vectorised};

/// So few rows are quicker one at a time than as a tile.
const FEW_ROWS: usize = 8;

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
    /// In a committee, the fold that it was not trained on.
    pub fold: Option<usize>,
    pub features: Features,
    pub basis: Option<Basis>,
    pub networks: Vec<Network>,
}

impl Member {
    pub fn input_layer(&self) -> InputLayer<'_> {
        InputLayer { features: &self.features, basis: self.basis.as_ref() }
    }

    pub fn is_linear(&self) -> bool {
        self.basis.is_none()
            && self.networks.iter().all(|network| network.architecture.hidden.is_empty())
    }

    pub fn work(&self) -> usize {
        self.networks.iter().map(|network| network.architecture.work()).sum::<usize>()
            + self.basis.as_ref().map_or(0, Basis::work)
    }
}

#[derive(Clone, Debug)]
pub struct Model {
    pub encoding: Encoding,
    pub response: Response,
    /// Heaviest first.
    pub members: Vec<Member>,
    pub precision: Precision,
    pub support: Support,
    pub uncertainty: Uncertainty,
    pub resume: Resume,
    /// Laid out on first use.
    pub(crate) prepared: OnceLock<row::Prepared>,
}

impl Model {
    /// Multiply-adds to predict one row.
    pub fn work(&self) -> usize {
        30 * self.encoding.columns.len() + self.members.iter().map(Member::work).sum::<usize>()
    }

    /// Runs `task` on a table's rows, and then says what was new in them.
    fn with_predictor<R>(
        &self,
        members: &[Member],
        table: &Table,
        offset: Option<View2<f64>>,
        task: impl FnOnce(Predictor, Source, Rows) -> Result<R>,
    ) -> Result<(R, Vec<Note>)> {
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
        let predictor = Predictor::new(members, &self.response, self.precision, link_offset);
        Ok((
            task(predictor, Source::Table(&encoder, table.columns.len()), rows)?,
            encoder.review(rows)?,
        ))
    }

    /// Row-major predictions in the user's units, or probabilities.
    pub fn predict(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let (mut predictions, notes) = self.predict_standardised(job, table, offset)?;
        self.response.decode(&mut predictions, offset, Rows::First(table.rows));
        Ok((predictions, notes))
    }

    /// The same from other members, such as one fold's.
    pub fn predict_by(
        &self,
        job: &Job,
        members: &[Member],
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let (mut predictions, notes) =
            self.with_predictor(members, table, offset, |predictor, source, rows| {
                predictor.run(job, source, rows)
            })?;
        self.response.decode(&mut predictions, offset, Rows::First(table.rows));
        Ok((predictions, notes))
    }

    fn predict_standardised(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        self.with_predictor(&self.members, table, offset, |predictor, source, rows| {
            match (source, offset) {
                (Source::Table(encoder, _), None) if rows.len() <= FEW_ROWS => {
                    let mut scorer = Scorer::default();
                    Ok(rows
                        .iter()
                        .flat_map(|row| scorer.of_table(self, encoder, row).to_vec())
                        .collect())
                }
                _ => predictor.run(job, source, rows),
            }
        })
    }

    /// Rows × predictions × columns: their derivatives, in the user's units.
    pub fn gradient(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let factor = |column: &Column| {
            if let Kind::Numeric(numeric) = &column.kind { numeric.factor() } else { 0.0 }
        };
        let factors: Vec<f64> = self.encoding.columns.iter().map(factor).collect();
        self.with_predictor(&self.members, table, offset, |predictor, source, rows| {
            let route = |_, input: &Input, values: &Line<f64>| {
                (input.column, input.form.slopes(values, factors[input.column]))
            };
            let mut slopes = predictor.gradient(job, source, rows, factors.len(), &route)?;
            let each = slopes.chunks_exact_mut(factors.len()).zip(self.response.scales.iter().cycle());
            vectorised! { each.for_each(|(slopes, y)| slopes.iter_mut().for_each(|slope| *slope *= y.spread)) }
            Ok(slopes)
        })
    }

    /// Each row's distance outside the training data or, `by_column`, its share for each column.
    pub fn extrapolation(&self, job: &Job, table: &Table, by_column: bool) -> Result<Vec<f64>> {
        let encoder = Encoder::new(&self.encoding, table)?.marking_unseen();
        let rows = Rows::First(table.rows);
        let measure = if by_column { Support::blame } else { Support::scores };
        let values =
            measure(&self.support, job, Source::Table(&encoder, table.columns.len()), rows)?;
        encoder.review(rows).map(|_| values)
    }

    /// The member that stands for the model where one network is wanted.
    pub fn leading_member(&self) -> &Member {
        self.members.iter().find(|member| !member.is_linear()).unwrap_or(&self.members[0])
    }

    /// The outputs of one layer of the leading member, row-major. Layer 0 is the inputs.
    pub fn transform(
        &self,
        job: &Job,
        table: &Table,
        layer: usize,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let (encoder, rows) = (Encoder::new(&self.encoding, table)?, Rows::First(table.rows));
        let source = Source::Table(&encoder, table.columns.len());
        let values = predictor::layer_outputs(job, self.leading_member(), layer, source, rows)?;
        Ok((values, encoder.review(rows)?))
    }
}
