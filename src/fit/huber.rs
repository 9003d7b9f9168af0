//! Huber's threshold, from the residuals of a pilot fit that outliers cannot sway.

use super::context::{FitContext, Plan};
use super::spec::{NetworkSpec, Task};
use crate::encoding::{Response, sample_list};
use crate::error::Result;
use crate::features::Style;
use crate::kernel::loss::Loss;
use crate::kernel::{Activation, Architecture, Layer};
use crate::random::Seed;

/// 1.345 sd keeps 95% efficiency under normal noise, whose sd is 1.4826 median absolute residuals.
const MEDIANS: f64 = 1.345 * 1.4826;

pub fn threshold(context: &FitContext, rows: &[u32], is_linear: bool, seed: Seed) -> Result<f64> {
    let mut response = Response::clone(context.response);
    response.criterion.loss = Loss::huber(0.02);
    let context = FitContext { response: &response, ..*context };
    let rows = sample_list(rows, 10_000);
    let fold = (!is_linear).then(|| context.hold_out(Plan::on(&rows), seed)).flatten();
    let (train, held_out) =
        fold.as_ref().map_or((&rows[..], &[][..]), |fold| (&fold.train, &fold.held_out));

    let features = context.encoding.features(Style::Fenced);
    let hidden = fold.iter().map(|_| Layer::of(Activation::Tanh, 16)).collect();
    let architecture = Architecture::new(features.len(), hidden, response.n_outputs, false)?;
    let mut spec = NetworkSpec::plain(&context, features, architecture);
    spec.alpha *= 0.02;
    let outcome = spec.train(
        &context,
        Task { train, held_out, share: 0.0 },
        spec.random_start(&context, seed),
    )?;

    let scored = if fold.is_some() { held_out } else { train };
    let predictions = context.predict(&[spec.member(outcome.weights)], scored)?;
    let target = |at: usize| {
        context.data.y.get(scored[at / response.n_outputs] as usize, at % response.n_outputs)
    };
    let mut sizes: Vec<f64> =
        predictions.iter().enumerate().map(|(at, mean)| (mean - target(at)).abs()).collect();
    let middle = sizes.len() / 2;
    Ok((MEDIANS * *sizes.select_nth_unstable_by(middle, f64::total_cmp).1).max(0.005))
}
