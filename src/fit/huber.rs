//! Huber's threshold, from the residuals of a pilot fit that outliers cannot sway.

use super::context::{FitContext, Plan};
use super::settings::Settings;
use super::spec::{NetworkShape, NetworkSpec, RunRows};
use crate::encoding::sample_list;
use crate::error::Result;
use crate::features::Style;
use crate::fit::tuned::huber::{LEAST_THRESHOLD, MOST_ROWS, NODES, PILOT_THRESHOLD};
use crate::heads::SD_PER_MEDIAN;
use crate::kernel::loss::Loss;
use crate::kernel::{Activation, Layer};

/// A threshold of this many sd keeps 95% efficiency under normal noise.
const SDS: f64 = 1.345;

pub fn threshold(context: &FitContext, settings: &Settings, rows: &[u32]) -> Result<f64> {
    let heads = &context.heads.with_loss(Loss::huber(PILOT_THRESHOLD));
    let context = &FitContext { heads, ..*context };
    let rows = sample_list(rows, MOST_ROWS);
    let plan = Plan::on(&rows);
    let fold = (!settings.is_linear_in_weights())
        .then(|| context.hold_out(plan, settings.seed()))
        .flatten();
    let (train, held_out) = plan.split_by(fold.as_deref());

    let hidden = fold
        .iter()
        .map(|_| Layer::of(Activation::Tanh, NODES))
        .collect();
    let mut spec = NetworkSpec::plain(
        context,
        NetworkShape::new(context.encoding.features(Style::Fenced), hidden, heads)?,
    );
    // The loss is smaller than a squared one by about the threshold, so the penalty is too.
    spec.alpha *= PILOT_THRESHOLD;
    let outcome = spec.train(
        context,
        RunRows {
            train,
            held_out,
            share: 0.0,
        },
        spec.random_start(context, settings.seed()),
    )?;

    let scored = if fold.is_some() { held_out } else { train };
    let predictions = context.predict(&[spec.member(outcome.weights)], scored)?;
    let residuals = predictions.iter().zip(context.targets(scored));
    let mut sizes = Vec::from_iter(residuals.map(|(mean, target)| (mean - target).abs()));
    let middle = sizes.len() / 2;
    let median = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;
    Ok((SDS * SD_PER_MEDIAN * median).max(LEAST_THRESHOLD))
}
