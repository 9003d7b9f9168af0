//! A model's heads side by side, each with its own range of the outputs and of the predictions.

use std::borrow::Cow;
use std::ops::{Deref, Range};

use ndarray::{Axis, CowArray, Ix1};
use serde::{Deserialize, Serialize};

use super::kinds::HeadKind;
use super::lowering::LoweredHeads;
use super::measures::{Measures, Totals};
use super::numeric::Numeric;
use super::observed::{LogLinkSums, Observed, check_offset};
use super::response::{Response, TargetColumn, Task};
use super::scored::Scored;
use crate::data::{Data, Rows, View1, View2};
use crate::encoding::{Cells, Codes, Numbers, Scale};
use crate::error::{Error, Result};
use crate::kernel::loss::{Criterion, Link, Loss, LossTerm};
use crate::parallel::Job;
use crate::simd::{Isa, Line};

/// One response's place in a model. It has the methods of [`Response`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    /// Its column of y.
    pub response: usize,
    pub outputs: Range<usize>,
    pub predictions: Range<usize>,
    pub kind: HeadKind,
}

impl Deref for Head {
    type Target = dyn Response;

    fn deref(&self) -> &Self::Target {
        self.kind.response()
    }
}

impl Head {
    fn y<'a>(&self, observed: &Observed<'a>) -> View1<'a, f64> {
        observed.y.index_axis_move(Axis(1), self.response)
    }

    fn offset<'a>(&self, offset: Option<View2<'a, f64>>) -> Option<View1<'a, f64>> {
        offset.map(|offset| offset.index_axis_move(Axis(1), self.outputs.start))
    }

    /// Its own [`Response::values_to_scale`], out of all the responses.
    pub fn unscaled_values<'a>(&self, observed: &Observed<'a>) -> Option<CowArray<'a, f64, Ix1>> {
        self.values_to_scale(self.y(observed), self.offset(observed.offset))
    }

    /// The positions among its own predictions of those that have an output each.
    pub fn predictions_with_outputs(&self) -> Range<usize> {
        self.predictions.len() - self.outputs.len()..self.predictions.len()
    }
}

/// Neighbouring heads that one call of a kernel can take through their link.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Run {
    link: Link,
    outputs: Range<usize>,
    predictions: Range<usize>,
}

/// One head for each response, in order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heads {
    list: Vec<Head>,
    /// These two follow from the list, and have an entry for each run of alike heads.
    runs: Vec<Run>,
    terms: Vec<LossTerm>,
}

impl Deref for Heads {
    type Target = [Head];

    fn deref(&self) -> &[Head] {
        &self.list
    }
}

impl FromIterator<HeadKind> for Heads {
    fn from_iter<Kinds: IntoIterator<Item = HeadKind>>(kinds: Kinds) -> Self {
        let mut heads = Self {
            list: Vec::new(),
            runs: Vec::new(),
            terms: Vec::new(),
        };
        for (response, kind) in kinds.into_iter().enumerate() {
            // A damaged file may hold any count, and is refused only afterwards.
            let after = |start: usize, count: usize| start..start.saturating_add(count);
            let outputs = after(heads.n_outputs(), kind.response().n_outputs());
            let predictions = after(heads.n_predictions(), kind.response().n_predictions());
            heads.list.push(Head {
                response,
                outputs,
                predictions,
                kind,
            });
        }
        let are_alike = |a: &Head, b: &Head| {
            let is_lone = a.predictions.len() == 1 && b.predictions.len() == 1;
            is_lone && a.criterion() == b.criterion() && a.averaging_link() == b.averaging_link()
        };
        for run in heads.list.chunk_by(are_alike) {
            let first = &run[0];
            let last = &run[run.len() - 1];
            let outputs = first.outputs.start..last.outputs.end;
            let predictions = first.predictions.start..last.predictions.end;
            let targets = first.response..last.response + 1;
            heads.runs.push(Run {
                link: first.averaging_link(),
                outputs: outputs.clone(),
                predictions,
            });
            heads.terms.push(LossTerm {
                criterion: first.criterion(),
                outputs,
                targets,
            });
        }
        heads
    }
}

/// Counts, and what all the heads have in common.
impl Heads {
    /// This many numbers under one criterion, with scales that change nothing.
    pub fn of_numbers(criterion: Criterion, count: usize) -> Self {
        std::iter::repeat_n(HeadKind::Numeric(Numeric::new(criterion)), count).collect()
    }

    /// A copy in which each head has been changed. `change` also gets the head's position.
    pub fn changed(&self, mut change: impl FnMut(usize, &mut dyn Response)) -> Self {
        let changed = |head: &Head| {
            let mut kind = head.kind.clone();
            change(head.response, kind.response_mut());
            kind
        };
        self.iter().map(changed).collect()
    }

    pub fn with_loss(&self, loss: Loss) -> Self {
        self.changed(|_, head| head.set_loss(loss))
    }

    pub fn n_outputs(&self) -> usize {
        self.last().map_or(0, |head| head.outputs.end)
    }

    pub fn n_predictions(&self) -> usize {
        self.last().map_or(0, |head| head.predictions.end)
    }

    pub fn terms(&self) -> &[LossTerm] {
        &self.terms
    }

    pub fn is_least_squares(&self) -> bool {
        self.terms
            .iter()
            .all(|term| term.criterion == Criterion::LEAST_SQUARES)
    }

    /// Whether the Gauss-Newton matrix is a fair picture of the loss.
    pub fn is_smooth(&self) -> bool {
        self.terms
            .iter()
            .all(|term| term.criterion.loss.is_smooth())
    }

    /// Whether the outputs are the predictions themselves, on the fitting scale.
    pub fn is_identity(&self) -> bool {
        self.runs.iter().all(|run| run.link == Link::Identity)
    }

    pub fn has_known_dispersion(&self) -> bool {
        self.iter().all(|head| head.has_known_dispersion())
    }

    /// That of all the heads, or regression if they differ.
    pub fn task(&self) -> Task {
        let first = self[0].task();
        if self.iter().all(|head| head.task() == first) {
            first
        } else {
            Task::Regression
        }
    }

    /// Splits are stratified by the first response, if it has this many classes.
    pub fn n_strata(&self) -> Option<usize> {
        self[0].n_strata()
    }

    /// Those that have intervals.
    pub fn with_noise(&self) -> Vec<&Head> {
        self.iter().filter(|head| head.has_noise()).collect()
    }
}

/// From the user's responses to the fitting scale.
impl Heads {
    /// `names` has an entry for each response.
    pub fn check(&self, names: &[String], observed: &Observed, rows: Rows) -> Result<()> {
        self.iter()
            .zip(names)
            .try_for_each(|(head, name)| head.check(name, head.y(observed), rows))?;
        observed
            .offset
            .map_or(Ok(()), |offset| check_offset(offset, rows))
    }

    /// For each head, its size if it has the log link.
    pub fn sizes(&self, observed: &Observed, rows: Rows) -> Vec<Option<LogLinkSums>> {
        let size = |head: &Head| {
            LogLinkSums::new(
                head.y(observed),
                head.offset(observed.offset),
                observed.weights,
                rows,
            )
        };
        self.iter()
            .map(|head| (head.criterion().link == Link::Log).then(|| size(head)))
            .collect()
    }

    /// With the scales of these rows.
    pub fn scaled_to(&self, job: &Job, observed: &Observed, rows: Rows) -> Result<Self> {
        let mut summaries = Vec::new();
        for values in self
            .iter()
            .filter_map(|head| head.unscaled_values(observed))
        {
            let columns = [Cells::F64(values.view())];
            let numbers = Numbers {
                job,
                columns: &columns,
                rows,
                weights: observed.weights,
            };
            let summary = numbers.summarise(Codes::None, None)?.remove(0);
            let too_large = || Error::Data("y minus the offset is too large".into());
            summaries.push(summary.ok_or_else(too_large)?.scale());
        }
        Ok(self.scaled_by(&summaries, &self.sizes(observed, rows)))
    }

    /// From a summary for each head that has a scale, and [`Self::sizes`].
    pub fn scaled_by(&self, summaries: &[Scale], sizes: &[Option<LogLinkSums>]) -> Self {
        let mut summaries = summaries.iter();
        self.changed(|index, head| {
            if let Some(&summary) = head.scale().and_then(|_| summaries.next()) {
                head.learn_scale(summary, sizes[index]);
            }
        })
    }

    /// Rows × responses, on the fitting scale.
    pub fn targets(&self, observed: &Observed) -> Vec<f64> {
        let mut targets = vec![0.0; observed.y.len()];
        for head in self.iter() {
            let own = targets.get_mut(head.response..).unwrap_or_default();
            head.write_targets(
                head.y(observed),
                head.offset(observed.offset),
                own,
                self.len(),
            );
        }
        targets
    }

    /// Rows × outputs: what is added to the outputs before their links, if anything is.
    pub fn link_offset(&self, offset: Option<View2<f64>>, rows: usize) -> Option<Vec<f64>> {
        let adds = |head: &Head| {
            head.offset_centre()
                .is_some_and(|centre| offset.is_some() || centre != 0.0)
        };
        if !self.iter().any(adds) {
            return None;
        }
        let mut values = vec![0.0; rows * self.n_outputs()];
        for head in self.iter() {
            let Some(centre) = head.offset_centre() else {
                continue;
            };
            for (row, values) in values.chunks_mut(self.n_outputs()).enumerate() {
                for output in head.outputs.clone() {
                    values[output] = offset.map_or(0.0, |offset| offset[(row, output)]) - centre;
                }
            }
        }
        Some(values)
    }

    /// The outputs that predict the mean of the rows that set the scales.
    pub fn intercepts(&self, data: &Data, rows: Rows) -> Vec<f64> {
        self.iter()
            .flat_map(|head| {
                head.intercepts(TargetColumn {
                    data,
                    rows,
                    response: head.response,
                })
            })
            .collect()
    }

    /// The same for a part of those rows.
    pub fn intercepts_of_part(&self, data: &Data, rows: Rows) -> Vec<f64> {
        self.iter()
            .flat_map(|head| {
                head.intercepts_of_part(TargetColumn {
                    data,
                    rows,
                    response: head.response,
                })
            })
            .collect()
    }
}

/// From outputs to the user's predictions.
impl Heads {
    /// Turns a member's outputs into the predictions that are averaged. `lines` has room for the
    /// predictions, and begins with the outputs.
    #[inline]
    pub fn invert_links(&self, isa: Isa, lines: &mut [Line<f64>], rows: usize) {
        // From the last, so that no output is written over before it has moved.
        for Run {
            link,
            outputs,
            predictions,
        } in self.runs.iter().rev()
        {
            if outputs != predictions {
                let first = predictions.end - outputs.len();
                lines.copy_within(outputs.clone(), first);
                bytemuck::fill_zeroes(&mut lines[predictions.start..first]);
            }
            link.invert(isa, &mut lines[predictions.clone()], rows);
        }
    }

    /// Sets the first lines of `slopes` to one prediction's derivatives in each output. Both lists
    /// have a line for each prediction.
    pub fn prediction_slopes(
        &self,
        prediction: usize,
        predictions: &[Line<f64>],
        slopes: &mut [Line<f64>],
    ) {
        let run = &self.runs[self
            .runs
            .partition_point(|run| run.predictions.end <= prediction)];
        let own = run.predictions.clone();
        run.link.seed_slope(
            prediction - own.start,
            &predictions[own.clone()],
            &mut slopes[own.clone()],
        );
        slopes.copy_within(own.end - run.outputs.len()..own.end, run.outputs.start);
        bytemuck::fill_zeroes(&mut slopes[..run.outputs.start]);
        bytemuck::fill_zeroes(&mut slopes[run.outputs.end..]);
    }

    /// Takes row-major predictions for `rows` from the fitting scale to the user's.
    pub fn to_user(&self, predictions: &mut [f64], offset: Option<View2<f64>>, rows: Rows) {
        for head in self.iter() {
            let own = predictions
                .get_mut(head.predictions.start..)
                .unwrap_or_default();
            head.all_to_user(own, self.n_predictions(), head.offset(offset), rows);
        }
    }

    /// For each prediction, the user's units in one of the fitting scale.
    pub fn units(&self) -> Vec<f64> {
        let of_head = |head: &Head| {
            vec![head.scale().map_or(1.0, |scale| scale.spread); head.predictions.len()]
        };
        self.iter().flat_map(of_head).collect()
    }

    pub fn lower(&self) -> Vec<LoweredHeads> {
        let mut groups: Vec<LoweredHeads> = Vec::new();
        for head in self.iter() {
            let own = LoweredHeads {
                outputs: head.outputs.clone(),
                steps: head.lower(),
            };
            let joined = groups.last().and_then(|last| last.beside(&own));
            groups.pop_if(|_| joined.is_some());
            groups.push(joined.unwrap_or(own));
        }
        groups
    }
}

/// Row-major predictions beside their targets.
impl Heads {
    /// Rows × responses: the prediction that each loss depends on.
    pub fn scored_predictions(&self, predictions: &[f64], targets: &[f64]) -> Vec<f64> {
        if self.n_predictions() == self.len() {
            return predictions.to_vec();
        }
        let mut scored = Vec::with_capacity(targets.len());
        for (predictions, targets) in predictions
            .chunks(self.n_predictions())
            .zip(targets.chunks(self.len()))
        {
            let of_head = |head: &Head| {
                head.scored_prediction(
                    &predictions[head.predictions.clone()],
                    targets[head.response],
                )
            };
            scored.extend(self.iter().map(of_head));
        }
        scored
    }

    /// Each row's loss, summed over the responses.
    pub fn row_losses(&self, predictions: &[f64], targets: &[f64]) -> Vec<f64> {
        let scored = self.scored_predictions(predictions, targets);
        let mut totals = vec![0.0; targets.len() / self.len()];
        for term in &self.terms {
            let own = |values: &[f64]| self.columns_of(term, values);
            let losses = term.criterion.of_predictions(&own(&scored), &own(targets));
            for (total, losses) in totals.iter_mut().zip(losses.chunks(term.targets.len())) {
                *total += losses.iter().sum::<f64>();
            }
        }
        totals
    }

    /// One term's columns of a matrix of rows × responses.
    pub fn columns_of(&self, term: &LossTerm, values: &[f64]) -> Vec<f64> {
        values
            .chunks(self.len())
            .flat_map(|row| &row[term.targets.clone()])
            .copied()
            .collect()
    }

    /// Rows × heads with noise: their predictions alone.
    pub fn means<'a>(&self, predictions: &'a [f64]) -> Cow<'a, [f64]> {
        let noisy = self.with_noise();
        if noisy.len() == self.n_predictions() {
            return predictions.into();
        }
        let rows = predictions.chunks(self.n_predictions());
        rows.flat_map(|row| noisy.iter().map(|head| row[head.predictions.start]))
            .collect()
    }

    /// For each head.
    pub fn measure(&self, job: &Job, scored: Scored) -> Result<Vec<Measures>> {
        job.map(self.len(), |index| {
            self[index].measure(
                job,
                &scored.of_response(index, self[index].predictions.clone()),
            )
        })
    }

    pub fn totals(&self, scored: Scored) -> Vec<Totals> {
        self.iter()
            .map(|head| head.totals(&scored.of_response(head.response, head.predictions.clone())))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::heads::classes::Classes;
    use crate::simd::{TILE, lines};

    const POISSON: Criterion = Criterion {
        loss: Loss::Poisson,
        link: Link::Log,
    };

    /// Two classes, two numbers, three classes and a count.
    fn mixed() -> Heads {
        let classes = |count| HeadKind::Classes(Classes { count });
        let number = |criterion| HeadKind::Numeric(Numeric::new(criterion));
        let plain = number(Criterion::LEAST_SQUARES);
        [
            classes(2),
            plain.clone(),
            plain,
            classes(3),
            number(POISSON),
        ]
        .into_iter()
        .collect()
    }

    fn predicted(heads: &Heads, outputs: &[f64]) -> Vec<Line<f64>> {
        let mut all = lines(heads.n_predictions());
        all.iter_mut()
            .zip(outputs)
            .for_each(|(line, &output)| *line = Line([output; TILE]));
        heads.invert_links(Isa::current(), &mut all, 1);
        all
    }

    #[test]
    fn each_head_has_its_own_ranges_and_alike_neighbours_share_a_term() {
        let heads = mixed();
        assert_eq!(
            Vec::from_iter(heads.iter().map(|head| head.outputs.clone())),
            [0..1, 1..2, 2..3, 3..6, 6..7]
        );
        assert_eq!(
            Vec::from_iter(heads.iter().map(|head| head.predictions.clone())),
            [0..2, 2..3, 3..4, 4..7, 7..8]
        );
        assert_eq!(
            Vec::from_iter(heads.terms().iter().map(|term| term.targets.clone())),
            [0..1, 1..3, 3..4, 4..5]
        );
        assert_eq!(
            Vec::from_iter(heads.lower().into_iter().map(|group| group.outputs)),
            [0..1, 1..3, 3..6, 6..7]
        );
    }

    #[test]
    fn outputs_go_through_their_own_links() {
        let outputs = [3f64.ln(), -1.0, 2.0, 0.0, 2f64.ln(), 5f64.ln(), 4f64.ln()];
        let expected = [0.25, 0.75, -1.0, 2.0, 0.125, 0.25, 0.625, 4.0];
        for (line, expected) in predicted(&mixed(), &outputs).iter().zip(expected) {
            assert!((line.0[0] - expected).abs() < 1e-12);
        }
    }

    #[test]
    fn the_slopes_of_predictions_match_finite_differences() {
        let heads = mixed();
        let outputs = [0.3, -1.0, 2.0, 0.1, 0.7, -0.4, 0.5];
        let mut slopes = lines(heads.n_predictions());
        for prediction in 0..heads.n_predictions() {
            heads.prediction_slopes(prediction, &predicted(&heads, &outputs), &mut slopes);
            for output in 0..outputs.len() {
                let at = |step: f64| {
                    let mut moved = outputs;
                    moved[output] += step;
                    predicted(&heads, &moved)[prediction].0[0]
                };
                assert!((slopes[output].0[0] - (at(1e-6) - at(-1e-6)) / 2e-6).abs() < 1e-8);
            }
        }
    }

    #[test]
    fn an_offset_is_in_the_units_of_a_number_and_inside_the_link_of_a_count() {
        let kinds = [Criterion::LEAST_SQUARES, POISSON].map(Numeric::new);
        let y = array![[11.0, 2.0], [23.0, 6.0]];
        let offset = array![[10.0, 0.0], [20.0, 3f64.ln()]];
        let observed = Observed {
            y: y.view(),
            offset: Some(offset.view()),
            weights: None,
        };
        let heads: Heads = kinds.into_iter().map(HeadKind::Numeric).collect();
        let heads = heads
            .scaled_to(&Job::new(Some(1), 0, None), &observed, Rows::First(2))
            .unwrap();

        let mut targets = heads.targets(&observed);
        assert_eq!(targets, [-1.0, 0.5, 1.0, 1.5]);
        // With an output of zero, the count is at the mean rate.
        let inside = heads.link_offset(observed.offset, 2).unwrap();
        assert_eq!([inside[0], inside[2]], [0.0, 0.0]);
        assert!((inside[1].exp() - 0.5).abs() < 1e-12 && (inside[3].exp() - 1.5).abs() < 1e-12);
        heads.to_user(&mut targets, observed.offset, Rows::First(2));
        assert_eq!(targets, [11.0, 2.0, 23.0, 6.0]);
    }

    #[test]
    fn a_rows_loss_is_the_sum_of_its_heads() {
        let predictions = [0.25, 0.75, 1.0, 2.0, 0.5, 0.3, 0.2, 4.0];
        let losses = mixed().row_losses(&predictions, &[1.0, 3.0, 2.0, 2.0, 0.0]);
        assert!((losses[0] - (-(0.75f64.ln()) + 4.0 + 0.0 - 0.2f64.ln() + 8.0)).abs() < 1e-9);
    }
}
