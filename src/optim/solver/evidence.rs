//! MacKay's evidence updates for the weight decay.
//!
//! The posterior is exp(−(loss + Σ alpha·w²)/2φ), with φ the noise variance for least squares and ½
//! for a log-likelihood. With A its Hessian, weight i is determined by the data to the degree
//! γᵢ = 1 − 2·alphaᵢ·(A⁻¹)ᵢᵢ, and a group's best alpha is φ·Σγ/Σw².

use serde::{Deserialize, Serialize};

use super::cholesky::Cholesky;
use crate::error::Result;
use crate::features::Input;
use crate::kernel::Architecture;
use crate::optim::objective::Problem;
use crate::simd::slice::dot;

/// How many well-determined weights the pooled prior counts for, in each input's own.
const POOLING: f64 = 0.2;
/// The largest prior sd of a classifier's weights.
const WIDEST_FOR_CLASSES: f64 = 15.0;
/// An update moves an alpha by at most this factor.
const REACH: f64 = 4.0;
/// The first update waits this many iterations, for the weights to leave their random start.
const FIRST_UPDATE: usize = 5;
/// The least alpha of a regression, for each unit of row weight.
const LEAST_ALPHA: f64 = 1e-12;
/// The greatest alpha, for each unit of row weight.
const MOST_ALPHA: f64 = 1e4;
/// An alpha of zero moves on from this share of the dispersion.
const FIRST_ALPHA: f64 = 0.1;

/// How much the rows can tell.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Information {
    /// Independent observations for each unit of row weight.
    pub per_weight: f64,
    pub n_outputs: usize,
    /// True for classes, whose loss is a log-likelihood as it stands.
    pub known_dispersion: bool,
}

impl Information {
    pub fn dispersion(&self, loss: f64, total_weight: f64, parameters: f64) -> f64 {
        if self.known_dispersion {
            return 0.5 / self.per_weight;
        }
        let observations = total_weight * self.per_weight * self.n_outputs as f64;
        loss / (observations - parameters).max(0.5)
    }
}

/// What the evidence says of a fit: its effective size and its weight decay.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Posterior {
    pub effective_parameters: f64,
    /// The decay on the links from the inputs, pooled.
    pub alpha: f64,
}

struct Group {
    weights: Vec<usize>,
    column: Option<usize>,
}

/// Σγ and Σw² over some weights.
#[derive(Clone, Copy, Default)]
struct Sums {
    determined: f64,
    squares: f64,
}

impl Sums {
    /// A group's sums start here, so that neither is ever zero.
    const LEAST: Self = Self {
        determined: 1e-12,
        squares: 1e-30,
    };

    fn plus(self, other: Self) -> Self {
        Self {
            determined: self.determined + other.determined,
            squares: self.squares + other.squares,
        }
    }
}

/// The groups of weights that share a prior, and when their priors are updated.
pub struct Evidence {
    /// The groups of each set of links, which are pooled.
    pools: Vec<Vec<Group>>,
    information: Information,
    /// Iterations before the first update, and between updates.
    pub first: usize,
    pub every: usize,
    pub posterior: Option<Posterior>,
}

impl Evidence {
    /// One prior for each set of links or, given `by_column`, for each column in those from the
    /// inputs.
    pub fn new(
        architecture: &Architecture,
        by_column: Option<&[Input]>,
        masked: &[usize],
        information: Information,
        every: usize,
    ) -> Self {
        let mut exists = vec![true; architecture.n_weights()];
        let own = masked
            .iter()
            .filter(|&&index| index < architecture.n_weights());
        own.for_each(|&index| exists[index] = false);
        let mut pools = Vec::new();
        let mut biases = Vec::new();
        for links in &architecture.links {
            let mut groups: Vec<Group> = Vec::new();
            for source in 0..links.fan_in() {
                let column = by_column
                    .filter(|_| links.from == 0)
                    .map(|inputs| inputs[source].column);
                let weights = links.outgoing(source).filter(|&index| exists[index]);
                match groups.last_mut() {
                    Some(group) if group.column == column => group.weights.extend(weights),
                    _ => groups.push(Group {
                        weights: weights.collect(),
                        column,
                    }),
                }
            }
            pools.push(groups);
            // Hidden biases have a prior too: free, those of idle nodes would drift without end.
            if links.to <= architecture.hidden.len() {
                biases.extend(links.biases().filter(|&index| exists[index]));
            }
        }
        pools.push(vec![Group {
            weights: biases,
            column: None,
        }]);
        pools
            .iter_mut()
            .for_each(|groups| groups.retain(|group| !group.weights.is_empty()));
        Self {
            pools,
            information,
            first: every.max(FIRST_UPDATE),
            every,
            posterior: None,
        }
    }

    /// Moves each alpha towards its best value, and gives the largest relative move.
    pub fn update(&mut self, problem: &mut Problem, weights: &[f64]) -> Result<f64> {
        let factor = Cholesky::steadied(problem.job, &problem.quadratic(weights)?.hessian)?;
        let ridge = factor.ridge;
        let inverse = factor.into_inverse_factor(problem.job)?;
        let mut determined: Vec<f64> = (0..weights.len())
            .map(|i| {
                let column = &inverse.col_as_slice(i)[i..];
                (1.0 - (2.0 * problem.prior.alpha[i] + ridge) * dot(column, column)).max(0.0)
            })
            .collect();
        problem.prior.apply_mask(&mut determined);
        let effective_parameters = determined.iter().sum();
        let loss = problem.data_term(weights)?.loss;
        let dispersion =
            self.information
                .dispersion(loss, problem.total_weight, effective_parameters);

        // On separable classes the updates would drive alpha to zero, and the weights without
        // limit.
        let lowest = if self.information.known_dispersion {
            dispersion / WIDEST_FOR_CLASSES.powi(2)
        } else {
            LEAST_ALPHA * problem.total_weight
        };
        let highest = (MOST_ALPHA * problem.total_weight).max(lowest);
        let mut posterior = Posterior {
            effective_parameters,
            ..Posterior::default()
        };
        let mut moved = 0f64;
        for (index, groups) in self.pools.iter().enumerate() {
            let sums = |group: &Group| {
                let terms = group.weights.iter().map(|&i| Sums {
                    determined: determined[i],
                    squares: weights[i] * weights[i],
                });
                terms.fold(Sums::LEAST, Sums::plus)
            };
            let pooled = groups.iter().map(sums).fold(Sums::default(), Sums::plus);
            let mut log_alphas = 0.0;
            for group in groups {
                let own = sums(group);
                let best = dispersion * (own.determined + POOLING)
                    / (own.squares + POOLING * pooled.squares / pooled.determined);
                let old = problem.prior.alpha[group.weights[0]];
                let old = if old > 0.0 {
                    old
                } else {
                    FIRST_ALPHA * dispersion
                };
                let new = best
                    .min(old * REACH)
                    .max(old / REACH)
                    .clamp(lowest, highest);
                moved = moved.max((new / old - 1.0).abs());
                group
                    .weights
                    .iter()
                    .for_each(|&i| problem.prior.alpha[i] = new);
                log_alphas += new.ln();
            }
            if index == 0 && !groups.is_empty() {
                posterior.alpha = (log_alphas / groups.len() as f64).exp();
            }
        }
        self.posterior = Some(posterior);
        Ok(moved)
    }
}
