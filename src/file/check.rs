//! Whether a model's sizes and positions agree. A checksum catches accidents; this keeps a file
//! that was made by hand from sending a prediction out of bounds, or into a huge allocation.

use crate::dynamic::{Block, DynamicModel, Gaps, System, Tap};
use crate::encoding::{Encoding, Kind, QUANTILE_STEPS};
use crate::features::Features;
use crate::kernel::Architecture;
use crate::kernel::loss::Link;
use crate::limits;
use crate::model::{Challenger, Member, Model};

fn architecture(given: &Architecture) -> bool {
    let skip = given.skip_links().is_some();
    let built = Architecture::new(given.n_inputs, given.hidden.clone(), given.n_outputs, skip);
    built.is_ok_and(|built| built.links == given.links)
}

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

fn members(members: &[Member], encoding: &Encoding, extra: usize, n_outputs: usize) -> bool {
    let member = |member: &Member| {
        let basis = member.basis.as_ref();
        let fed = || basis.map_or(member.features.len(), |basis| basis.n_outputs());
        member.features.is_sound(encoding, extra)
            && basis.is_none_or(|basis| basis.is_sound(member.features.len()))
            && member.fold.is_none_or(|fold| fold < limits::NODES)
            && !member.networks.is_empty()
            && member.networks.iter().all(|network| {
                let own = &network.architecture;
                architecture(own)
                    && (own.n_inputs, own.n_outputs, own.n_weights())
                        == (fed(), n_outputs, network.weights.len())
                    && own.hidden == member.networks[0].architecture.hidden
            })
    };
    let has_fold = |fold: usize| members.iter().any(|member| member.fold == Some(fold));
    members.iter().all(member)
        && (0..members.iter().filter_map(|member| member.fold).max().unwrap_or(0)).all(has_fold)
}

pub fn table_model(model: &Model) -> bool {
    let (response, columns, width) = (&model.response, &model.encoding, model.response.n_outputs);
    let is_whole = encoding(columns)
        && !columns.columns.is_empty()
        && !model.members.is_empty()
        && members(&model.members, columns, 0, width)
        && response.scales.len() == if response.is_classes() { 0 } else { width }
        && response.offset_centres.len() == width
        && (response.is_classes() || response.criterion.link != Link::Softmax)
        && model.support.is_sound(columns);
    if !is_whole {
        return false;
    }
    let (first, size) =
        (&model.members[0].networks[0], model.leading_member().networks[0].weights.len());
    let (uncertainty, resume) = (&model.uncertainty, &model.resume);
    let radial =
        model.members.iter().chain(uncertainty.calibration.iter().flat_map(|each| &each.scale));
    radial
        .into_iter()
        .all(|member| member.basis.is_none() || model.precision == crate::simd::Precision::Float64)
        && uncertainty.calibration.as_ref().is_none_or(|calibration| {
            let counts = [calibration.scores.len(), calibration.spreads.len()];
            members(&calibration.scale, columns, width, width)
                && if response.is_classes() {
                    counts[0] == response.width()
                } else {
                    counts == [width; 2]
                        && !calibration.scale.is_empty()
                        && calibration.scores.iter().all(|scores| !scores.is_empty())
                }
        })
        && uncertainty.delta.as_ref().is_none_or(|delta| {
            let size = first.weights.len();
            (delta.alpha.len(), delta.rss.len()) == (size, width)
                && [0, size * (size + 1) / 2].contains(&delta.gram.len())
        })
        && resume.prior.as_ref().is_none_or(|prior| prior.alpha.len() >= size)
        && resume.challenger.as_ref().is_none_or(|Challenger { member, average, .. }| {
            let sizes =
                |own: &Member| Vec::from_iter(own.networks.iter().map(|each| each.weights.len()));
            members(&[member.clone(), average.clone()], columns, 0, width)
                && sizes(member) == sizes(average)
                && member.basis.is_none()
                && average.basis.is_none()
        })
        && resume.recursion.as_ref().is_none_or(|recursion| {
            recursion.is_sound(&first.architecture, model.members[0].features.len())
        })
}

fn system(system: &System) -> bool {
    let (variables, networks) = (system.n_variables, &system.networks);
    if !networks.iter().all(architecture) || system.history.max(system.warmup) > limits::LAG {
        return false;
    }
    let given = system.layout.shocks().end;
    let writes = |to: usize, count: usize| to >= given && to.saturating_add(count) <= variables;
    let (mut written, reads) =
        (0, |tap: &Tap| tap.variable < variables && tap.lag <= system.history);
    let block = |block: &Block| {
        let (to, count, fits) = match block {
            Block::Sum { terms, to } => {
                (*to, 1, terms.iter().all(|term| term.times.is_none_or(|times| times < variables)))
            }
            Block::Mean { to, .. } => (*to, 1, networks.is_empty()),
            Block::Equation { call, to } => {
                (*to, call.results.len(), call.arguments.len() > system.layout.raw)
            }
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
    let (scales, layout) = (&model.scales, model.scales.layout);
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
                && member.system.n_variables.saturating_mul(member.system.history + 1)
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
    let DynamicModel { scales, members, blend, envelope, accuracy, .. } = model;
    let layout = scales.layout;
    let is_alone = blend.linear_weights.is_empty();
    scales.domains.len() == layout.outputs
        && blend.linear_weights.len() <= members.len()
        && (is_alone || blend.network_shares.len() == layout.outputs)
        && blend.linear_weights.iter().all(|weight| *weight > 0.0 && *weight <= 1.0)
        && blend.network_shares.iter().all(|share| (0.0..=1.0).contains(share))
        && (!is_alone || !model.is_smoothing())
        && (is_alone || scales.gaps == Gaps::Any)
        && members.iter().all(|member| member.system.work() > 0)
        && envelope.inputs.len() <= layout.inputs
        && envelope.relations.iter().all(|relation| relation.loadings.len() == layout.inputs)
        && [0, layout.outputs].contains(&envelope.outputs.len())
        && [0, layout.outputs].contains(&accuracy.mean_squares.len())
        && accuracy.mean_squares.iter().all(|by_step| !by_step.is_empty())
}
