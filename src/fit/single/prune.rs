//! Optimal Brain Surgeon: remove what the loss misses least, adjust the rest, and retrain.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

use crate::error::Result;
use crate::fit::context::{FitContext, RowSource};
use crate::fit::report::PruningRound;
use crate::fit::settings::Pruning;
use crate::fit::spec::{NetworkSpec, RunRows, Start};
use crate::kernel::Architecture;
use crate::optim::solver::Outcome;
use crate::optim::solver::cholesky::Cholesky;
use crate::random::Seed;

/// The smallest network whose validation loss is within this share of the best is kept, or on few
/// rows within that over √rows: about a standard error of the difference.
const LEAST_TOLERANCE: f64 = 0.02;
const TOLERANCE_OF_ONE_ROW: f64 = 0.6;
/// Pruning stops after this many rounds in a row with a loss over this factor of the best. Less is
/// often noise, or a network that is about to shed a whole node.
const PATIENCE: usize = 3;
const HOPELESS: f64 = 1.3;
/// Each round removes one in this many of what is left.
const CUT: usize = 10;
const RETRAINING_ITERATIONS: usize = 100;

/// The weights, and the inverse Hessian of those that are left.
struct Surgeon {
    weights: Vec<f64>,
    inverse: Mat<f64>,
    exists: Vec<bool>,
}

impl Surgeon {
    /// Twice the rise in the loss when these weights go and the others adjust: wᵀ·(H⁻¹ there)⁻¹·w.
    fn saliency(&self, part: &[usize]) -> f64 {
        if let &[only] = part {
            return self.weights[only].powi(2) / self.inverse[(only, only)].max(f64::MIN_POSITIVE);
        }
        let block = Mat::from_fn(part.len(), part.len(), |i, j| {
            self.inverse[(part[i], part[j])]
        });
        let weights = Mat::from_fn(part.len(), 1, |i, _| self.weights[part[i]]);
        block.llt(Side::Lower).map_or(f64::MAX, |factor| {
            (weights.transpose() * factor.solve(&weights))[(0, 0)]
        })
    }

    fn remove(&mut self, index: usize) {
        let column = self.inverse.col_as_slice(index).to_vec();
        if column[index] > 0.0 {
            let change = -self.weights[index] / column[index];
            crate::simd::slice::add_scaled(&mut self.weights, change, &column);
            for (other, &entry) in column.iter().enumerate() {
                crate::simd::slice::add_scaled(
                    self.inverse.col_as_slice_mut(other),
                    -entry / column[index],
                    &column,
                );
            }
        }
        self.exists[index] = false;
    }
}

/// What can be removed: each link alone, or all the links out of each hidden node.
fn parts(architecture: &Architecture, exists: &[bool], whole_nodes: bool) -> Vec<Vec<usize>> {
    let mut parts = Vec::new();
    for links in architecture
        .links
        .iter()
        .filter(|links| !whole_nodes || links.from > 0)
    {
        for source in 0..links.fan_in() {
            let outgoing = links.outgoing(source).filter(|&index| exists[index]);
            if whole_nodes {
                parts.push(outgoing.collect())
            } else {
                parts.extend(outgoing.map(|index| vec![index]))
            }
        }
    }
    parts.retain(|part: &Vec<usize>| !part.is_empty());
    parts
}

/// A node that feeds nothing loses its bias and the links into it.
fn clear_idle_nodes(architecture: &Architecture, exists: &mut [bool]) {
    for pair in architecture.links[..=architecture.hidden.len()]
        .windows(2)
        .rev()
    {
        for node in 0..pair[0].nodes {
            if !exists[pair[1].outgoing(node)].contains(&true) {
                (0..pair[0].sources).for_each(|source| exists[pair[0].at(source, node)] = false);
            }
        }
    }
}

fn existing(outcome: &Outcome) -> Vec<bool> {
    let mut exists = vec![true; outcome.weights.len()];
    outcome
        .prior
        .masked
        .iter()
        .for_each(|&index| exists[index] = false);
    exists
}

/// One round. `None` when there is nothing left to remove.
fn cut<S: RowSource>(
    context: &FitContext<S>,
    spec: &NetworkSpec,
    rows: RunRows<S::Unit>,
    from: &Outcome,
    whole_nodes: bool,
    seed: Seed,
) -> Result<Option<Outcome>> {
    let architecture = &spec.architecture;
    let exists = existing(from);
    let count = parts(architecture, &exists, whole_nodes).len();
    if count == 0 {
        return Ok(None);
    }
    let mut spec = NetworkSpec {
        masked: from.prior.masked.clone(),
        ..spec.clone()
    };
    let hessian = spec
        .problem(context, rows.train, Some(&from.prior))
        .quadratic(&from.weights)?
        .hessian;
    // The ridge keeps adjustments short in directions that the data leaves free.
    let ridge = 1e-7 * context.weight(rows.train);
    let factor = Cholesky::new(context.job, &hessian, ridge)?
        .map_or_else(|| Cholesky::steadied(context.job, &hessian), Ok)?;
    let root = factor.into_inverse_factor(context.job)?;
    let inverse = context
        .job
        .uninterruptible(root.nrows().pow(3), move || root.transpose() * &root)?;
    let mut surgeon = Surgeon {
        weights: from.weights.clone(),
        inverse,
        exists,
    };
    for _ in 0..(count / CUT).max(1) {
        let scored = parts(architecture, &surgeon.exists, whole_nodes)
            .into_iter()
            .map(|part| (surgeon.saliency(&part), part));
        for index in scored
            .min_by(|(a, _), (b, _)| a.total_cmp(b))
            .into_iter()
            .flat_map(|(_, part)| part)
        {
            surgeon.remove(index);
            context.job.check()?;
        }
    }
    clear_idle_nodes(architecture, &mut surgeon.exists);
    spec.masked = (0..surgeon.exists.len())
        .filter(|&index| !surgeon.exists[index])
        .collect();
    spec.stopping.max_iter = spec.stopping.max_iter.min(RETRAINING_ITERATIONS);

    // The adjustment trusts a quadratic, and far from it does more harm than good.
    let mut choices = [surgeon.weights, from.weights.clone()];
    choices
        .iter_mut()
        .for_each(|weights| spec.masked.iter().for_each(|&index| weights[index] = 0.0));
    let [adjusted, plain] = choices;
    let helps = spec.mean_loss(context, &adjusted, rows.train)?
        <= spec.mean_loss(context, &plain, rows.train)?;
    let start = Start {
        prior: Some(from.prior.clone()),
        ..Start::at(if helps { adjusted } else { plain }, seed)
    };
    spec.train(context, rows, start).map(Some)
}

/// Gives the pruned network, and its size and loss after each round.
pub fn prune<S: RowSource>(
    context: &FitContext<S>,
    spec: &NetworkSpec,
    pruning: Pruning,
    rows: RunRows<S::Unit>,
    mut kept: Outcome,
    seed: Seed,
) -> Result<(Outcome, Vec<PruningRound>)> {
    let entry = |outcome: &Outcome| {
        let count = |whole_nodes| parts(&spec.architecture, &existing(outcome), whole_nodes).len();
        PruningRound {
            links: count(false),
            nodes: count(true),
            loss: outcome.score,
        }
    };
    kept.score = spec.mean_loss(context, &kept.weights, rows.held_out)?;
    let mut rounds = vec![entry(&kept)];
    let mut lowest = kept.score;
    let tolerance = 1.0
        + LEAST_TOLERANCE.max(TOLERANCE_OF_ONE_ROW / (context.count(rows.held_out) as f64).sqrt());
    let passes: &[bool] = match pruning {
        Pruning::Nodes => &[true],
        Pruning::Links => &[false],
        Pruning::Both => &[true, false],
    };
    for &whole_nodes in passes {
        let mut current = kept.clone();
        let mut failures = 0;
        while failures < PATIENCE {
            let Some(smaller) = cut(
                context,
                spec,
                rows,
                &current,
                whole_nodes,
                seed.child(rounds.len()),
            )?
            else {
                break;
            };
            current = smaller;
            rounds.push(entry(&current));
            lowest = lowest.min(current.score);
            failures = if current.score > HOPELESS * lowest {
                failures + 1
            } else {
                0
            };
            if current.score <= tolerance * lowest {
                kept = current.clone();
            }
        }
    }
    Ok((kept, rounds))
}
