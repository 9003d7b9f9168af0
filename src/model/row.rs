//! Predictions for one row, with nodes along the vector lanes, and the choice between that and tiles.

use super::fitted::Model;
use crate::data::{Rows, View2};
use crate::encoding::{Cell, Note, Table};
use crate::error::Result;
use crate::members::{Member, RowSpace, Source};
use crate::parallel::Job;
use crate::simd::{Isa, Line};

/// This few rows are quicker one at a time than as a tile.
const FEW_ROWS: usize = 8;

/// Space to score rows in, with any model. Kept from row to row, it saves all allocation.
#[derive(Default)]
pub struct Scorer {
    space: RowSpace,
    /// One member's outputs and then its predictions, in the first lane.
    lines: Vec<Line<f64>>,
    answer: Vec<f64>,
}

impl Scorer {
    /// Predictions in the user's units, or probabilities, for a cell in each column. `None` for a
    /// level or a missing cell that training never had: [`Model::predict`] gives those a neutral
    /// value, and says so.
    pub fn score(&mut self, model: &Model, cells: &[Cell]) -> Option<&[f64]> {
        for (column, value) in self.next_row(model).iter_mut().enumerate() {
            *value = model.encoding.encode_cell(column, *cells.get(column)?)?;
        }
        Some(self.score_encoded(model))
    }

    /// For the caller to fill with a standardised value or a level's code for each column.
    #[inline]
    pub fn next_row(&mut self, model: &Model) -> &mut [f64] {
        self.space.next_row(model.encoding.columns.len())
    }

    /// As [`Self::score`], for the row that was last filled.
    pub fn score_encoded(&mut self, model: &Model) -> &[f64] {
        self.average(model);
        for head in model.heads.iter() {
            head.to_user(&mut self.answer[head.predictions.clone()], 0.0);
        }
        &self.answer
    }

    /// Leaves the answer on the fitting scale.
    fn average(&mut self, model: &Model) {
        let isa = Isa::current();
        let heads = &model.heads;
        let functions = model
            .on_rows
            .0
            .get_or_init(|| model.members.iter().map(Member::on_rows).collect());
        self.answer.clear();
        self.answer.resize(heads.n_predictions(), 0.0);
        self.lines.resize(heads.n_predictions(), Line::ONES);
        for (member, function) in model.members.iter().zip(functions) {
            for head in heads.iter() {
                let start = 0.0 - head.offset_centre().unwrap_or(0.0);
                self.lines[head.outputs.clone()]
                    .iter_mut()
                    .for_each(|line| line.0[0] = start);
            }
            function.add_outputs(&mut self.space, &mut self.lines[..heads.n_outputs()]);
            heads.invert_links(isa, &mut self.lines, 1);
            for (sum, line) in self.answer.iter_mut().zip(&self.lines) {
                *sum += member.weight * line.0[0];
            }
        }
    }
}

impl Model {
    /// Row-major predictions in the user's units, or probabilities.
    pub fn predict(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let (mut predictions, notes) = self.predict_on_fitting_scale(job, table, offset)?;
        self.heads
            .to_user(&mut predictions, offset, Rows::First(table.rows));
        Ok((predictions, notes))
    }

    pub(super) fn predict_on_fitting_scale(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        self.with_predictor(&self.members, table, offset, |predictor, source, rows| {
            let (Source::Table(encoder, _), None, ..=FEW_ROWS) = (source, offset, rows.len())
            else {
                return predictor.predictions(job, source, rows);
            };
            let mut scorer = Scorer::default();
            let mut predictions = Vec::new();
            for row in rows.iter() {
                for (column, value) in scorer.next_row(self).iter_mut().enumerate() {
                    encoder.fill(column, row..row + 1, std::iter::once(value));
                }
                scorer.average(self);
                predictions.extend(&scorer.answer);
            }
            Ok(predictions)
        })
    }
}
