//! Whether a model's sizes and positions agree. A checksum catches accidents; this keeps a file
//! that was made by hand from sending a prediction out of bounds, or into a huge allocation.

use crate::dynamic::{Block, DynamicModel, Gaps, System, Tap};
use crate::encoding::{Encoding, Kind, QUANTILE_STEPS};
use crate::features::Features;
use crate::kernel::Architecture;
use crate::limits;
use crate::members::Member;
use crate::model::{Calibration, Challenger, Delta, Model, Resume};

fn encoding(encoding: &Encoding) -> bool {
    encoding.columns.iter().all(|column| match &column.kind {
        Kind::Numeric(numeric) => {
            let ends = numeric.tails.iter().flatten().map(|tail| &tail.end);
            let lists = numeric.quantiles.iter().chain(&numeric.codes).chain(ends);
            let mut numbers = lists.chain([&numeric.centre, &numeric.spread]);
            numbers.all(|number| number.is_finite())
                && numeric.quantiles.len() == QUANTILE_STEPS + 1
                && numeric.fences[0] <= numeric.fences[1]
        }
        Kind::Levels(levels) => {
            let codes = levels.kept.len()
                + usize::from(levels.pool_code().is_some())
                + usize::from(levels.has_missing);
            levels.shares.len() == codes
        }
        Kind::Ignored(_) => true,
    })
}

/// `extra` numeric columns follow the encoding's.
fn members(members: &[Member], encoding: &Encoding, extra: usize, n_outputs: usize) -> bool {
    let last_fold = members
        .iter()
        .filter_map(|member| member.fold)
        .max()
        .unwrap_or(0);
    let has_fold = |fold: usize| members.iter().any(|member| member.fold == Some(fold));
    members
        .iter()
        .all(|member| member.is_sound(encoding, extra, n_outputs))
        && last_fold < members.len().max(1)
        && (0..last_fold).all(has_fold)
}

pub fn table_model(model: &Model) -> bool {
    let heads = &model.heads;
    encoding(&model.encoding)
        && !model.encoding.columns.is_empty()
        && !heads.is_empty()
        && heads.iter().all(|head| head.is_sound())
        && !model.members.is_empty()
        && members(&model.members, &model.encoding, 0, heads.n_outputs())
        && model.support.is_sound(&model.encoding)
        && model
            .uncertainty
            .calibration
            .as_ref()
            .is_none_or(|own| calibration(model, own))
        && model
            .uncertainty
            .delta
            .as_ref()
            .is_none_or(|own| delta(model, own))
        && resume(model)
}

fn calibration(model: &Model, calibration: &Calibration) -> bool {
    let noisy = model.heads.with_noise();
    members(
        &calibration.scale,
        &model.encoding,
        noisy.len(),
        noisy.len(),
    ) && calibration.scale.is_empty() == noisy.is_empty()
        && calibration.spreads.len() == noisy.len()
        && calibration.scores.len() == model.heads.n_predictions()
        && noisy
            .iter()
            .all(|head| !calibration.scores[head.predictions.start].is_empty())
}

fn delta(model: &Model, delta: &Delta) -> bool {
    let Ok(network) = model.leading_member().network() else {
        return false;
    };
    let size = network.weights.len();
    let heads = &model.heads;
    delta.alpha.len() == size
        && [0, size * (size + 1) / 2].contains(&delta.gram.len())
        && [heads.with_noise().len(), heads.n_predictions()] == [delta.rss.len(); 2]
}

fn resume(model: &Model) -> bool {
    let Resume {
        prior,
        challenger,
        recursion,
        ..
    } = &model.resume;
    let leader = model.leading_member();
    let is_sound_pair = |Challenger {
                             member, average, ..
                         }: &Challenger| {
        let sizes = |own: &Member| {
            Vec::from_iter(
                own.function()
                    .networks()
                    .iter()
                    .map(|each| each.weights.len()),
            )
        };
        let is_sound = |own: &Member| {
            own.is_sound(&model.encoding, 0, model.heads.n_outputs())
                && own.function().basis().is_none()
        };
        is_sound(member) && is_sound(average) && sizes(member) == sizes(average)
    };
    prior.as_ref().is_none_or(|prior| {
        leader
            .network()
            .is_ok_and(|network| prior.alpha.len() >= network.weights.len())
    }) && challenger.as_ref().is_none_or(is_sound_pair)
        && recursion.as_ref().is_none_or(|recursion| {
            leader.network().is_ok_and(|network| {
                recursion.is_sound(&network.architecture, leader.features.len())
            })
        })
}

fn system(system: &System) -> bool {
    let variables = system.n_variables;
    let networks = &system.networks;
    if !networks.iter().all(Architecture::is_sound)
        || system.history.max(system.warmup) > limits::LAG
    {
        return false;
    }
    let given = system.layout.shocks().end;
    let writes = |to: usize, count: usize| to >= given && to.saturating_add(count) <= variables;
    let mut written = 0;
    let reads = |tap: &Tap| tap.variable < variables && tap.lag <= system.history;
    let block = |block: &Block| {
        let (to, count, fits) = match block {
            Block::Sum { terms, to } => (
                *to,
                1,
                terms
                    .iter()
                    .all(|term| term.times.is_none_or(|times| times < variables)),
            ),
            Block::Mean { to, .. } => (*to, 1, networks.is_empty()),
            Block::Equation { call, to } => (
                *to,
                call.results.len(),
                call.arguments.len() > system.layout.raw,
            ),
            Block::Network { network, from, to } => match networks.get(*network) {
                Some(network) => (*to, network.n_outputs, network.n_inputs == from.len()),
                None => return false,
            },
        };
        written += count;
        fits && writes(to, count) && block.taps().iter().all(reads)
    };
    system.prime.iter().chain(&system.step).all(block)
        && variables <= given + written
        && writes(system.predicted, system.layout.outputs)
}

pub fn dynamic_model(model: &DynamicModel) -> bool {
    let scales = &model.scales;
    let layout = model.scales.layout;
    encoding(&scales.encoding)
        && Features::from(scales.inputs.clone()).is_sound(&scales.encoding, 0)
        && (layout.inputs, layout.outputs) == (scales.inputs.len(), scales.outputs.len())
        && layout.outputs > 0
        && [0, scales.encoding.columns.len()].contains(&layout.raw)
        && scales.time_unit > 0.0
        && scales.max_step > 0.0
        && (1..=limits::MEMBERS).contains(&model.members.len())
        && model.members.iter().all(|member| {
            member.system.layout == layout
                && system(&member.system)
                && member
                    .system
                    .n_variables
                    .saturating_mul(member.system.history + 1)
                    <= limits::DELAYED_VALUES
                && member.weights.len() == member.system.n_weights()
                && member.residuals.len().is_multiple_of(layout.outputs)
        })
        && (model.history()..=model.lead()).contains(&model.least_history)
        && committee(model)
        && model.end.as_ref().is_none_or(|end| {
            model.has_shape_of(end) && end.rings.iter().all(|ring| ring.time <= limits::SAMPLES)
        })
}

/// What joins a dynamic model's members, and what it remembers of training.
fn committee(model: &DynamicModel) -> bool {
    let DynamicModel {
        scales,
        members,
        blend,
        envelope,
        accuracy,
        ..
    } = model;
    let layout = scales.layout;
    let is_alone = blend.linear_weights.is_empty();
    scales.domains.len() == layout.outputs
        && blend.linear_weights.len() <= members.len()
        && (is_alone || blend.network_shares.len() == layout.outputs)
        && blend
            .linear_weights
            .iter()
            .all(|weight| *weight > 0.0 && *weight <= 1.0)
        && blend
            .network_shares
            .iter()
            .all(|share| (0.0..=1.0).contains(share))
        && (!is_alone || !model.is_smoothing())
        && (is_alone || scales.gaps == Gaps::Any)
        && members.iter().all(|member| member.system.work() > 0)
        && envelope.inputs.len() <= layout.inputs
        && envelope
            .relations
            .iter()
            .all(|relation| relation.loadings.len() == layout.inputs)
        && [0, layout.outputs].contains(&envelope.outputs.len())
        && [0, layout.outputs].contains(&accuracy.mean_squares.len())
        && accuracy
            .mean_squares
            .iter()
            .all(|by_step| !by_step.is_empty())
}
