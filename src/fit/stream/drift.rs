//! Columns and responses that leave the range which their scale was set on, as when a plant idles
//! through the first batch. A network cannot learn from inputs of hundreds of sd.

use std::borrow::Cow;

use super::batch::Batch;
use super::{challenger, edit};
use crate::data::Rows;
use crate::encoding::{Kind, Numeric, QUANTILE_STEPS, Scale, Weighted};
use crate::error::Result;
use crate::features::Form;
use crate::kernel::loss::Link;
use crate::members::{Member, Network};
use crate::model::{Drift, Model, Variable};

/// A variable has moved if, in this many rows from its first far value on, more than this share are
/// beyond this many sd. No distribution with that sd has over 3% there.
const WINDOW_ROWS: usize = 50;
const MOVED_SHARE: f64 = 0.2;
const FAR: f64 = 6.0;
/// In sd, as the fences of a normal column are.
const FENCE: f64 = 14.0;
/// A weight is not raised past this to keep an old slope: the node would saturate.
const STEEPEST: f64 = 2.0;

pub fn follow(batch: Batch, model: &mut Cow<Model>) -> Result<()> {
    let rows = Rows::of(batch.rows);
    let weights = batch.observed.weights;
    // Responses go first, so that the inputs' weights are judged on the new scale.
    for response in 0..model.heads.len().min(batch.observed.y.ncols()) {
        let head = &model.heads[response];
        let is_identity = head.criterion().link == Link::Identity;
        let Some(scale) = head
            .scale()
            .filter(|&scale| is_identity && is_fixed(model, scale))
        else {
            continue;
        };
        let Some(net) = head.unscaled_values(batch.observed) else {
            continue;
        };
        let values = Weighted::of(rows.iter(), |row| net[row], weights);
        if let Some(moved) = watch(batch, model, Variable::Response(response), scale, &values)? {
            rescale_response(model.to_mut(), response, scale, both(scale, moved));
        }
    }
    for (column, cells) in batch.table.columns.iter().enumerate() {
        let Kind::Numeric(numeric) = &model.encoding.columns[column].kind else {
            continue;
        };
        let Some(scale) = learner_scale(model, column, numeric) else {
            continue;
        };
        let values = numeric.ordinary_values(cells, rows, weights);
        if let Some(moved) = watch(batch, model, Variable::Column(column), scale, &values)? {
            rescale_column(model.to_mut(), column, scale, moved);
        }
    }
    Ok(())
}

/// A young stream's scale still follows its rows.
fn is_fixed(model: &Model, scale: Scale) -> bool {
    scale.spread > 0.0 && (scale.is_settled() || !model.resume.streaming)
}

/// The first input of a column is its value: a line in the standardised one, at least near zero.
/// A screened member may lack it, and have only the indicator of a code that a stream has added.
fn value_input(member: &Member, column: usize) -> Option<usize> {
    member
        .features
        .inputs
        .iter()
        .position(|input| input.column == column && !matches!(input.form, Form::Coded { .. }))
}

/// The scale, in the user's units, on which the network that is learning sees a column.
fn learner_scale(model: &Model, column: usize, numeric: &Numeric) -> Option<Scale> {
    let challenger = model.resume.challenger.as_ref();
    let learner = challenger.map_or_else(|| model.leading_member(), |own| &own.member);
    let (slope, intercept) = model
        .encoding
        .input_line(&learner.features.inputs[value_input(learner, column)?]);
    is_fixed(model, numeric.scale()).then(|| Scale {
        centre: -intercept / slope,
        spread: 1.0 / slope,
        weight: numeric.weight,
    })
}

/// Adds a batch to the variable's window. Gives the window's scale when it shows a move.
fn watch(
    batch: Batch,
    model: &mut Cow<Model>,
    variable: Variable,
    scale: Scale,
    values: &Weighted,
) -> Result<Option<Scale>> {
    let far = values
        .values
        .iter()
        .filter(|&&value| scale.standardise(value).abs() > FAR)
        .count();
    let open = model
        .resume
        .drifts
        .iter()
        .position(|drift| drift.variable == variable);
    let mut drift = match open {
        Some(position) => model.to_mut().resume.drifts.remove(position),
        None if far == 0 => return Ok(None),
        None => Drift {
            variable,
            rows: 0,
            far: 0,
            scale: Scale::default(),
        },
    };
    drift.rows += values.values.len();
    drift.far += far;
    drift.scale = drift.scale.pooled(values.scale(batch.job)?);
    if drift.rows < WINDOW_ROWS {
        model.to_mut().resume.drifts.push(drift);
        return Ok(None);
    }
    Ok((drift.far as f64 > MOVED_SHARE * drift.rows as f64).then_some(drift.scale))
}

/// A scale for the old range and the new alike, however long the old one lasted.
fn both(old: Scale, new: Scale) -> Scale {
    Scale {
        weight: old.weight,
        ..old.pooled(Scale {
            weight: old.weight,
            ..new
        })
    }
}

/// Every member goes on giving the same predictions.
fn rescale_response(model: &mut Model, response: usize, old: Scale, new: Scale) {
    model.heads = model.heads.changed(|index, head| {
        head.scale_mut()
            .filter(|_| index == response)
            .into_iter()
            .for_each(|scale| *scale = new);
    });
    let output = model.heads[response].outputs.start;
    for member in edit::all_members(model) {
        let stages = member.function_mut().networks_mut();
        for Network {
            architecture,
            weights,
        } in stages.iter_mut()
        {
            for links in &architecture.links[architecture.hidden.len()..] {
                (0..links.sources).for_each(|source| {
                    weights[links.at(source, output)] *= old.spread / new.spread
                });
            }
        }
        if let Some(Network {
            architecture,
            weights,
        }) = stages.first_mut()
        {
            weights[architecture.output_links().biases()][output] += new.standardise(old.centre);
        }
    }
    edit::forget_solver(model);
    model
        .resume
        .challenger
        .iter_mut()
        .for_each(|challenger| challenger.restart_trial());
}

/// The encoding keeps its scale, on which the other members and the support rest. The learner gets
/// a new line from that to its input.
fn rescale_column(model: &mut Model, column: usize, old: Scale, moved: Scale) {
    let Kind::Numeric(numeric) = &mut model.encoding.columns[column].kind else {
        return;
    };
    let new = both(old, moved);
    widen(numeric, moved, new);
    let slope = numeric.spread / new.spread;
    let intercept = new.standardise(numeric.centre);
    let limit = if model.resume.streaming {
        Form::OPEN
    } else {
        FENCE
    };
    let form = Form::Limited {
        slope,
        intercept,
        low: -limit,
        high: limit,
    };
    if model.resume.streaming {
        replace_input(&mut model.members[0], column, form, old, new);
    } else {
        let mut challenger = challenger::challenger_of(model);
        replace_input(&mut challenger.member, column, form, old, new);
        replace_input(&mut challenger.average, column, form, old, new);
        model.resume.challenger = Some(challenger);
    }
    edit::forget_solver(model);
}

/// Keeps the member's answer at the old centre and, unless that is too steep, its slope there.
fn replace_input(member: &mut Member, column: usize, form: Form, old: Scale, new: Scale) {
    let Some(input) = value_input(member, column) else {
        return;
    };
    member.features.inputs[input].form = form;
    for network in member.function_mut().networks_mut() {
        let all_links = &network.architecture.links;
        for links in all_links.iter().filter(|links| links.from == 0) {
            // Skip links share the outputs' biases.
            let biases = all_links[links.to - 1].biases();
            for (link, bias) in links.outgoing(input).zip(biases) {
                let steepest = network.weights[link].abs().max(STEEPEST);
                let weight =
                    (network.weights[link] * new.spread / old.spread).clamp(-steepest, steepest);
                network.weights[link] = weight;
                network.weights[bias] -= weight * new.standardise(old.centre);
            }
        }
    }
}

/// The quantiles, which plots and `distill` draw on, become half the old and half the new.
fn widen(numeric: &mut Numeric, moved: Scale, new: Scale) {
    let [low, high] = numeric.fences;
    numeric.fences = [
        low.min(new.centre - FENCE * new.spread),
        high.max(new.centre + FENCE * new.spread),
    ];
    // A uniform distribution reaches √3 sd each way.
    let uniform = |step: usize| {
        moved.centre
            + 3f64.sqrt() * moved.spread * (2.0 * step as f64 / QUANTILE_STEPS as f64 - 1.0)
    };
    let mut all = [
        numeric.quantiles.clone(),
        (0..=QUANTILE_STEPS).map(uniform).collect(),
    ]
    .concat();
    all.sort_by(f64::total_cmp);
    all.remove(QUANTILE_STEPS);
    numeric.quantiles = all.into_iter().step_by(2).collect();
}
