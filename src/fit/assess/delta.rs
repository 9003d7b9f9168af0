//! The sums that the delta method needs of one network's fit.

use std::sync::OnceLock;

use crate::data::Rows;
use crate::error::Result;
use crate::fit::context::{FitContext, RowSource};
use crate::fit::crossfit::Predicted;
use crate::fit::tuned::noise::{
    AMPLE_ROWS_PER_WEIGHT, LEAST_GRAM_ROWS, MANY_WEIGHTS, ROWS_PER_WEIGHT,
};
use crate::heads::{Head, Heads};
use crate::kernel::loss::Loss;
use crate::limits;
use crate::members::{Member, Network};
use crate::model::Delta;
use crate::optim::objective::{Penalty, Prior};
use crate::simd::Precision;

/// The lower triangle of JᵀJ on these rows, column by column.
pub fn gram<S: RowSource>(
    context: &FitContext<S>,
    member: &Member,
    set: &[S::Unit],
) -> Result<Vec<f64>> {
    let weights = &member.network()?.weights;
    let most = if member.is_linear() {
        usize::MAX
    } else {
        (ROWS_PER_WEIGHT * weights.len()).max(LEAST_GRAM_ROWS)
    };
    let sample = context.sample(set, most);
    let loss = context.loss_of(member, Precision::Float64)?;
    let hessian = context
        .source
        .objective(context.job, loss, &sample)
        .quadratic(weights)?
        .hessian;
    let factor = 0.5 * context.weight(set) / context.weight(&sample);
    let lower = (0..weights.len()).flat_map(|column| &hessian.col_as_slice(column)[column..]);
    Ok(lower.map(|entry| factor * entry).collect())
}

/// For each head with noise, the weighted sum of its squared residuals, in units of the noise's shape.
pub fn residual_squares(context: &FitContext, fitted: &Predicted) -> Vec<f64> {
    let data = context.data();
    let of_head = |head: &Head| {
        let means = fitted
            .predictions
            .iter()
            .skip(head.predictions.start)
            .step_by(context.heads.n_predictions());
        let square = |(row, &mean): (usize, &f64)| {
            data.weight(row)
                * head
                    .residual_size(data.y.get(row, head.response), mean)
                    .powi(2)
        };
        Rows::Listed(&fitted.rows)
            .iter()
            .zip(means)
            .map(square)
            .sum()
    };
    context
        .heads
        .with_noise()
        .into_iter()
        .map(of_head)
        .collect()
}

/// The model's one network, if it has just one and its loss is a likelihood of its mean alone.
fn only_network<'m>(heads: &Heads, members: &'m [Member]) -> Option<&'m Network> {
    let ([member], [term]) = (members, heads.terms()) else {
        return None;
    };
    let [network] = member.function().networks() else {
        return None;
    };
    let is_likelihood = matches!(term.criterion.loss, Loss::SQUARED | Loss::Poisson);
    (is_likelihood && heads.n_outputs() == heads.len()).then_some(network)
}

/// `None` where the method does not apply. `fitted` is the training rows' own predictions. With no
/// `prior`, every weight has the penalty `alpha`.
pub fn prepare(
    context: &FitContext,
    members: &[Member],
    prior: Option<&Prior>,
    alpha: f64,
    fitted: &Predicted,
) -> Result<Option<Delta>> {
    let Some(Network {
        architecture,
        weights,
    }) = only_network(context.heads, members)
    else {
        return Ok(None);
    };
    let member = &members[0];
    let total_weight = context.weight(&fitted.rows);
    let observations = total_weight * context.information.per_weight;
    let is_ample = weights.len() > MANY_WEIGHTS
        && observations.min(fitted.rows.len() as f64)
            >= (AMPLE_ROWS_PER_WEIGHT * weights.len()) as f64;
    let gram =
        if is_ample && !member.is_linear() && context.heads[0].criterion().loss == Loss::SQUARED {
            Vec::new()
        } else if weights.len() <= limits::DELTA_WEIGHTS {
            gram(context, member, &fitted.rows)?
        } else {
            return Ok(None);
        };

    let prior = prior
        .cloned()
        .unwrap_or_else(|| Prior::new(architecture, Penalty::L2, alpha, Vec::new()));
    let mut alpha = Vec::from_iter(
        weights
            .iter()
            .enumerate()
            .map(|(index, &weight)| 0.5 * prior.curvature(index, weight)),
    );
    prior
        .masked
        .iter()
        .for_each(|&index| alpha[index] = f64::INFINITY);
    Ok(Some(Delta {
        gram,
        alpha,
        rss: residual_squares(context, fitted),
        total_weight,
        observations,
        includes_bias: false,
        factored: OnceLock::new(),
    }))
}
