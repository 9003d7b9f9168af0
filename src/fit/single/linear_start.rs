//! Starting weights that reproduce a linear model's predictions.

use crate::error::{Result, ensure};
use crate::fit::context::{FitContext, RowSource};
use crate::fit::spec::{NetworkSpec, RunRows, Start};
use crate::kernel::Activation;
use crate::optim::objective::Penalty;

/// A carrier node's net input stays about this close to its activation's straight point.
const REACH: f64 = 0.05;
/// A linear predictor counts as at least this large, so that a flat one gets no huge gain.
const LEAST_SIZE: f64 = 0.1;

/// Fits the linear model, with `alpha` or by evidence, and writes it into `start`: in the skip
/// links if there are any, and otherwise through one nearly linear node in each layer for each
/// output.
pub fn apply<S: RowSource>(
    context: &FitContext<S>,
    spec: &NetworkSpec,
    rows: &[S::Unit],
    alpha: Option<f64>,
    start: &mut Start,
) -> Result<()> {
    let mut linear = NetworkSpec::linear(context, spec.features.clone(), context.count(rows))?;
    if let Some(alpha) = alpha.filter(|_| spec.penalty == Penalty::L2) {
        linear.alpha = alpha;
        linear.evidence = false;
        linear.stopping.tol = 1e-9;
    }

    let fitted = linear
        .train(
            context,
            RunRows::all(rows),
            linear.random_start(context, start.seed),
        )?
        .weights;
    let architecture = &spec.architecture;
    let weights = &mut start.weights;
    let outputs = architecture.output_links();
    let n_outputs = architecture.n_outputs;
    let (slopes, intercepts) = fitted.split_at(fitted.len() - n_outputs);
    weights[outputs.weights()].fill(0.0);
    weights[outputs.biases()].copy_from_slice(intercepts);
    if let Some(direct) = architecture
        .skip_links()
        .or(architecture.hidden.is_empty().then_some(outputs))
    {
        weights[direct.start..][..slopes.len()].copy_from_slice(slopes);
        return Ok(());
    }

    let has_room = spec.masked.is_empty()
        && architecture
            .hidden
            .iter()
            .all(|layer| layer.nodes() >= n_outputs);
    ensure!(
        has_room,
        Setting,
        "init='linear' needs skip=True with a mask, or with fewer nodes in a layer than outputs"
    );
    for output in 0..n_outputs {
        // The linear predictor is constant + Σ factor·source, in terms of the layer reached so far.
        let mut terms: Vec<(usize, f64)> = slopes
            .iter()
            .skip(output)
            .step_by(n_outputs)
            .copied()
            .enumerate()
            .collect();
        let mut constant = 0.0;
        let size = terms
            .iter()
            .map(|(_, factor)| factor * factor)
            .sum::<f64>()
            .sqrt()
            .max(LEAST_SIZE);
        for (layer, links) in architecture.hidden.iter().zip(&architecture.links) {
            let mut nodes: Vec<(usize, Activation)> = layer.activations().enumerate().collect();
            nodes.sort_by_key(|&(_, activation)| activation != Activation::Linear);
            let (node, activation) = nodes[output];
            let (point, value, slope) = activation.straight_point();
            let gain = if activation == Activation::Linear {
                1.0
            } else {
                REACH / size
            };
            (0..links.fan_in()).for_each(|source| weights[links.at(source, node)] = 0.0);
            terms
                .iter()
                .for_each(|&(source, factor)| weights[links.at(source, node)] = gain * factor);
            weights[links.at(links.fan_in(), node)] = point + gain * constant;
            terms = vec![(node, 1.0 / (gain * slope))];
            constant = -value / (gain * slope);
        }
        let (carrier, factor) = terms[0];
        weights[outputs.at(carrier, output)] = factor;
        weights[outputs.at(outputs.fan_in(), output)] += constant;
    }
    Ok(())
}
