//! How much a network uses each column, for `relevance_`.

use crate::data::{Data, Rows};
use crate::encoding::sample_list;
use crate::error::Result;
use crate::features::Input;
use crate::fit::context::FitContext;
use crate::fit::settings::Settings;
use crate::members::{Member, Source};
use crate::model::Predictor;
use crate::simd::{Line, TILE};

const MOST_ROWS: usize = 2_000;

/// Each column's share of the network's mean squared slope, with inputs scaled by their spreads.
/// Empty unless the settings ask for relevance determination.
///
/// The priors themselves would mislead: an input with a strong straight effect needs small weights.
pub fn relevance(
    context: &FitContext,
    settings: &Settings,
    members: &[Member],
    rows: &[u32],
) -> Result<Vec<f64>> {
    if !settings.network().is_some_and(|network| network.ard) {
        return Ok(Vec::new());
    }
    let Data { x, offset, .. } = *context.data();
    let inputs = &members[0].features.inputs;
    let rows = sample_list(rows, MOST_ROWS);
    let predictor = Predictor {
        members,
        heads: context.heads,
        offset,
    };
    let route =
        |position, input: &Input, _: &Line<f64>| (position, Line([input.form.spread(); TILE]));
    let slopes = predictor.gradient(
        context.job,
        Source::Encoded(x),
        Rows::Listed(&rows),
        inputs.len().max(1),
        &route,
    )?;
    let mut shares = vec![0.0; x.columns];
    for (slope, input) in slopes.iter().zip(inputs.iter().cycle()) {
        shares[input.column] += slope * slope;
    }
    let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    Ok(shares.iter().map(|share| share / total).collect())
}
