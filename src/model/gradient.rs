//! Exact derivatives of the predictions in the inputs.

use super::fitted::Model;
use super::predictor::Predictor;
use crate::data::{Rows, View2};
use crate::encoding::{Column, Kind, Note, Table};
use crate::error::Result;
use crate::features::Input;
use crate::members::{Member, Source, TileSpace};
use crate::parallel::Job;
use crate::simd::{Line, Precision, lines, vectorised, write_rows};

/// Given an input's position, the input and its encoded column: the column of the result that its
/// derivatives are added to, and their factors.
pub type Route<'a> = &'a (dyn Fn(usize, &Input, &Line<f64>) -> (usize, Line<f64>) + Sync);

/// One thread's buffers.
struct Buffers<'a> {
    space: TileSpace<'a>,
    columns: Vec<Line<f64>>,
    offsets: Vec<Line<f64>>,
    /// One member's predictions, and the derivatives of one of those in the outputs.
    predictions: Vec<Line<f64>>,
    seeds: Vec<Line<f64>>,
    sums: Vec<Line<f64>>,
}

impl Predictor<'_> {
    /// Rows × predictions × `n_results`, on the fitting scale and in f64.
    pub fn gradient(
        &self,
        job: &Job,
        source: Source,
        rows: Rows,
        n_results: usize,
        route: Route,
    ) -> Result<Vec<f64>> {
        let n_outputs = self.heads.n_outputs();
        let n_predictions = self.heads.n_predictions();
        let in_double = self.members.iter().map(|member| {
            member
                .function()
                .on_tiles(&member.features, Precision::Float64)
        });
        let functions = Vec::from_iter(in_double);
        let make = || Buffers {
            space: TileSpace::new(source),
            columns: lines(source.columns()),
            offsets: lines(n_outputs),
            predictions: lines(n_predictions),
            seeds: lines(n_predictions),
            sums: lines(n_predictions * n_results),
        };
        let work = 3 * n_predictions * self.members.iter().map(Member::work).sum::<usize>();
        job.map_tiles(
            rows,
            n_predictions * n_results,
            work,
            make,
            |buffers, tile, result| {
                let Buffers {
                    space,
                    columns,
                    offsets,
                    predictions,
                    seeds,
                    sums,
                } = buffers;
                space.move_to(tile);
                columns.copy_from_slice(space.columns());
                if let Some(offset) = self.offset {
                    offset.load(space.isa, tile, offsets, &mut Vec::new());
                }
                bytemuck::fill_zeroes(sums);
                for (member, function) in self.members.iter().zip(&functions) {
                    // Only a link's slope depends on the outputs.
                    if !self.heads.is_identity() {
                        predictions[..n_outputs].copy_from_slice(offsets);
                        function.add_outputs(space, &mut predictions[..n_outputs]);
                        self.heads.invert_links(space.isa, predictions, tile.rows);
                    }
                    for (prediction, sums) in sums.chunks_mut(n_results).enumerate() {
                        self.heads.prediction_slopes(prediction, predictions, seeds);
                        let mut add =
                            |slopes: &[Line<f64>]| add_slopes(member, slopes, columns, route, sums);
                        member.function().input_slopes(
                            &member.features,
                            space,
                            &seeds[..n_outputs],
                            &mut add,
                        );
                    }
                }
                write_rows(sums, result, n_predictions * n_results);
            },
        )
    }
}

fn add_slopes(
    member: &Member,
    slopes: &[Line<f64>],
    columns: &[Line<f64>],
    route: Route,
    sums: &mut [Line<f64>],
) {
    for (position, (input, slopes)) in member.features.inputs.iter().zip(slopes).enumerate() {
        let (result, factors) = route(position, input, &columns[input.column]);
        let terms = sums[result].0.iter_mut().zip(&factors.0).zip(&slopes.0);
        vectorised! {
            for ((sum, factor), slope) in terms {
                *sum += member.weight * factor * slope;
            }
        }
    }
}

impl Model {
    /// Rows × predictions × columns: their derivatives, in the user's units.
    pub fn gradient(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let factor = |column: &Column| {
            if let Kind::Numeric(numeric) = &column.kind {
                numeric.factor()
            } else {
                0.0
            }
        };
        let factors: Vec<f64> = self.encoding.columns.iter().map(factor).collect();
        let route = |_, input: &Input, values: &Line<f64>| {
            (
                input.column,
                input.form.slopes(values, factors[input.column]),
            )
        };
        let units = self.heads.units();
        self.with_predictor(&self.members, table, offset, |predictor, source, rows| {
            let mut slopes = predictor.gradient(job, source, rows, factors.len(), &route)?;
            let by_prediction = slopes
                .chunks_exact_mut(factors.len())
                .zip(units.iter().cycle());
            vectorised! {
                for (slopes, unit) in by_prediction {
                    slopes.iter_mut().for_each(|slope| *slope *= unit);
                }
            }
            Ok(slopes)
        })
    }
}
