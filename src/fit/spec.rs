//! One network with every choice made, and how to train it on given rows.

use serde::{Deserialize, Serialize};

use super::context::{FitContext, RowSource};
use super::crossfit::Contest;
use super::projected::Projected;
use super::tuned::{linear, single};
use crate::error::Result;
use crate::features::Features;
use crate::heads::Heads;
use crate::kernel::{Architecture, Basis, InputLayer, Layer};
use crate::members::{Member, MemberKind, Network};
use crate::optim::objective::{NetworkLoss, Penalty, Prior, Problem};
use crate::optim::solver::direct::Factored;
use crate::optim::solver::{
    Descent, Evidence, History, Memory, Method, Outcome, Posterior, Run, StopReason, Stopping,
};
use crate::random::Seed;
use crate::simd::Precision;

/// A run is entered in a contest at iterations that grow by this factor.
const ENTRY_GROWTH: f64 = 1.2;

/// A network's inputs and layers.
#[derive(Clone)]
pub struct NetworkShape {
    pub features: Features,
    pub architecture: Architecture,
}

impl NetworkShape {
    /// With no skip links.
    pub fn new(features: Features, hidden: Vec<Layer>, heads: &Heads) -> Result<Self> {
        let architecture = Architecture::new(features.len(), hidden, heads.n_outputs(), false)?;
        Ok(Self {
            features,
            architecture,
        })
    }
}

/// A network's shape, penalty and solver. Its *weights* are the network's own, and then any
/// parameters of its input layer that are trained with them.
#[derive(Clone, Serialize, Deserialize)]
pub struct NetworkSpec {
    pub features: Features,
    /// If there is one, the features are its scores, and the caller supplies those as the data.
    pub projected: Option<Projected>,
    pub basis: Option<Basis>,
    /// Whether the basis's centres and widths are trained.
    pub refines: bool,
    pub architecture: Architecture,
    /// The weights that are held at zero.
    pub masked: Vec<usize>,
    /// `None` is the direct solve of a linear least-squares model.
    pub method: Option<Method>,
    pub penalty: Penalty,
    /// Under evidence (for a basis, generalised cross-validation), the value to start from.
    pub alpha: f64,
    pub evidence: bool,
    pub ard: bool,
    pub dropout: f64,
    pub stopping: Stopping,
    /// See [`Run::validate_on`].
    pub slack: f64,
    /// That of training, and that of the finished member.
    pub precision: Precision,
    pub member_precision: Precision,
}

/// Where a run begins.
#[derive(Clone)]
pub struct Start {
    pub weights: Vec<f64>,
    /// Alphas that evidence has already found.
    pub prior: Option<Prior>,
    pub memory: Option<Memory>,
    pub seed: Seed,
}

impl Start {
    pub fn at(weights: Vec<f64>, seed: Seed) -> Self {
        Self {
            weights,
            prior: None,
            memory: None,
            seed,
        }
    }
}

/// The rows of one run.
#[derive(Clone, Copy)]
pub struct RunRows<'a, U = u32> {
    pub train: &'a [U],
    /// Empty for no early stopping.
    pub held_out: &'a [U],
    /// The fraction of the job's progress that the run stands for.
    pub share: f64,
}

impl<'a, U> RunRows<'a, U> {
    /// With no early stopping, and no share of the progress.
    pub fn all(train: &'a [U]) -> Self {
        Self {
            train,
            held_out: &[],
            share: 0.0,
        }
    }
}

pub fn can_solve_directly(heads: &Heads, rows: usize, n_inputs: usize) -> bool {
    heads.is_least_squares() && rows.min(n_inputs) <= linear::MOST_DIRECT
}

impl NetworkSpec {
    /// L-BFGS with a light penalty, for the caller to adjust.
    pub fn plain<S>(context: &FitContext<S>, shape: NetworkShape) -> Self {
        Self {
            features: shape.features,
            projected: None,
            basis: None,
            refines: false,
            architecture: shape.architecture,
            masked: Vec::new(),
            method: Some(Method::LBFGS),
            penalty: Penalty::L2,
            alpha: single::ALPHA / context.information.per_weight,
            evidence: false,
            ard: false,
            dropout: 0.0,
            slack: 0.0,
            stopping: single::PLAIN,
            precision: context.precision,
            member_precision: context.precision,
        }
    }

    /// Ridge regression or its like for the loss, with the penalty set by evidence where that is
    /// cheap.
    pub fn linear<S>(context: &FitContext<S>, features: Features, rows: usize) -> Result<Self> {
        let mut spec = Self::plain(
            context,
            NetworkShape::new(features, Vec::new(), context.heads)?,
        );
        spec.alpha *= linear::ALPHA_FACTOR;
        let curvature_is_cheap = spec.architecture.n_weights() <= linear::MOST_WEIGHTS_FOR_EVIDENCE
            && spec.curvature_work(rows) < linear::MOST_CURVATURE_WORK;
        Ok(
            if can_solve_directly(context.heads, rows, spec.features.len()) {
                Self {
                    method: None,
                    evidence: true,
                    ..spec
                }
            } else if context.heads.is_smooth() && curvature_is_cheap {
                Self {
                    method: Some(Method::LM),
                    evidence: true,
                    precision: Precision::Float64,
                    stopping: linear::WITH_EVIDENCE,
                    ..spec
                }
            } else {
                Self {
                    stopping: linear::BY_GRADIENT,
                    ..spec
                }
            },
        )
    }

    /// The same layers and training on other inputs. There must be no mask.
    pub fn reading(&self, features: Features) -> Result<Self> {
        let Architecture {
            hidden, n_outputs, ..
        } = &self.architecture;
        let mut spec = Self {
            architecture: Architecture::new(features.len(), hidden.clone(), *n_outputs, false)?,
            features,
            ..self.clone()
        };
        if let Some(Method::Descent(Descent {
            selection: Some(selection),
            ..
        })) = &mut spec.method
        {
            selection.inputs = spec.features.len();
        }
        Ok(spec)
    }

    /// Multiply-adds to form and factor the Gauss-Newton matrix, doubled.
    pub fn curvature_work(&self, rows: usize) -> f64 {
        let size = self.architecture.n_weights() as f64;
        size * size * ((rows * self.architecture.n_outputs) as f64 + 3.0 * size)
    }

    pub fn solver_name(&self) -> &'static str {
        self.method.map_or("direct", Method::name)
    }

    pub fn random_start<S>(&self, context: &FitContext<S>, seed: Seed) -> Start {
        let mut weights = self.architecture.random_weights(&mut seed.child(0).rng());
        if self.architecture.hidden.is_empty() {
            weights.fill(0.0);
        }
        weights[self.architecture.output_links().biases()].copy_from_slice(context.intercepts);
        weights.extend(self.features.parameters());
        Start::at(weights, seed.child(1))
    }

    pub fn network_loss<'a>(&'a self, heads: &'a Heads) -> NetworkLoss<'a> {
        NetworkLoss {
            input_layer: InputLayer {
                features: &self.features,
                basis: self.basis.as_ref(),
            },
            architecture: &self.architecture,
            terms: heads.terms(),
            precision: self.precision,
            dropout: self.dropout,
        }
    }

    /// `found` has any alphas from earlier evidence.
    pub fn problem<'a, S: RowSource>(
        &'a self,
        context: &FitContext<'a, S>,
        set: &'a [S::Unit],
        found: Option<&Prior>,
    ) -> Problem<'a> {
        let mut prior = Prior::new(
            &self.architecture,
            self.penalty,
            self.alpha,
            self.masked.clone(),
        );
        if let Some(found) = found.filter(|_| self.evidence) {
            prior.alpha.clone_from(&found.alpha);
        }
        match &self.basis {
            Some(basis) if self.refines => {
                prior.alpha.extend(basis.parameters().iter().map(|_| 0.0))
            }
            Some(_) => {}
            None => prior
                .alpha
                .extend(self.features.parameters().iter().map(|_| self.alpha)),
        }
        let objective =
            context
                .source
                .objective(context.job, self.network_loss(context.heads), set);
        Problem::new(context.job, objective, prior)
    }

    /// Of these weights on these rows, with no penalty.
    pub fn mean_loss<S: RowSource>(
        &self,
        context: &FitContext<S>,
        weights: &[f64],
        set: &[S::Unit],
    ) -> Result<f64> {
        let mut objective =
            context
                .source
                .objective(context.job, self.network_loss(context.heads), set);
        Ok(objective.evaluate(weights, None)? / objective.total_weight())
    }

    /// A run for the caller to step. A direct solve has no steps, so L-BFGS stands in for it.
    pub fn begin<'a, S: RowSource>(
        &'a self,
        context: &FitContext<'a, S>,
        rows: RunRows<'a, S::Unit>,
        start: Start,
    ) -> Result<Run<'a>> {
        let method = self.method.unwrap_or(Method::LBFGS);
        let evidence = self.evidence.then(|| {
            let period = match method {
                Method::LevenbergMarquardt {} => single::EVIDENCE_PERIOD_BY_CURVATURE,
                _ => single::EVIDENCE_PERIOD,
            };
            let by_column = self.ard.then_some(&self.features.inputs[..]);
            Evidence::new(
                &self.architecture,
                by_column,
                &self.masked,
                context.information,
                period,
            )
        });
        let loss = self.network_loss(context.heads);
        let problem = self.problem(context, rows.train, start.prior.as_ref());
        let solver = context
            .source
            .solver(loss, rows.train, method, start.seed, start.memory);
        let mut run = Run::new(
            problem,
            solver,
            start.weights,
            self.stopping,
            evidence,
            rows.share,
        )?;
        if !rows.held_out.is_empty() {
            run.validate_on(
                context.source.validator(context.job, loss, rows.held_out),
                self.slack,
            )?;
        }
        Ok(run)
    }

    pub fn train<S: RowSource>(
        &self,
        context: &FitContext<S>,
        rows: RunRows<S::Unit>,
        start: Start,
    ) -> Result<Outcome> {
        if self.method.is_some() {
            return self.begin(context, rows, start)?.finish();
        }
        let loss = self.network_loss(context.heads);
        let triangle = context.source.triangle(context.job, loss, rows.train)?;
        let factored = Factored::new(context.job, &triangle, loss)?;
        let posterior = self.evidence.then(|| match self.basis {
            Some(_) => factored.least_gcv(context.information),
            None => factored.most_probable(context.information),
        });
        let alpha = posterior
            .as_ref()
            .map_or(self.alpha, |posterior| posterior.alpha);
        self.solved(context, rows, factored.solve(alpha), alpha, posterior)
    }

    /// As `train`, and enters the weights along the way in a contest among the held-out rows.
    pub fn train_in_contest<S: RowSource>(
        &self,
        context: &FitContext<S>,
        rows: RunRows<S::Unit>,
        start: Start,
        contest: &mut Contest<Vec<f64>, S::Unit>,
    ) -> Result<Outcome> {
        let loss = self.network_loss(context.heads);
        let parts = contest.parts.0.iter();
        let mut validators = Vec::from_iter(
            parts.map(|part| context.source.validator(context.job, loss, &part.rows)),
        );
        let mut run = self.begin(context, rows, start)?;
        let mut next_entry = 0.0;
        loop {
            if run.iterations() as f64 >= next_entry || run.stopped.is_some() {
                let losses = validators
                    .iter_mut()
                    .map(|part| part.evaluate(run.weights(), None));
                contest.enter(&losses.collect::<Result<Vec<f64>>>()?, |_| {
                    run.weights().to_vec()
                });
                next_entry = ENTRY_GROWTH * run.iterations() as f64;
            }
            if run.stopped.is_some() {
                return run.finish();
            }
            run.step()?;
        }
    }

    /// The outcome for weights that came from a direct solve.
    pub fn solved<S: RowSource>(
        &self,
        context: &FitContext<S>,
        rows: RunRows<S::Unit>,
        weights: Vec<f64>,
        alpha: f64,
        posterior: Option<Posterior>,
    ) -> Result<Outcome> {
        let prior = Prior::new(&self.architecture, Penalty::L2, alpha, Vec::new());
        let train_loss = self.mean_loss(context, &weights, rows.train)?;
        let objective = train_loss + prior.value(&weights) / context.weight(rows.train);
        let validation = (!rows.held_out.is_empty())
            .then(|| self.mean_loss(context, &weights, rows.held_out))
            .transpose()?;
        context.job.advance(rows.share);
        Ok(Outcome {
            weights,
            history: History {
                objective: vec![objective],
                train_loss: vec![train_loss],
                validation_loss: validation.into_iter().collect(),
            },
            stop_reason: StopReason::Solved,
            best_iter: 1,
            score: validation.unwrap_or(objective),
            prior,
            posterior,
            memory: None,
        })
    }

    pub fn member(&self, mut weights: Vec<f64>) -> Member {
        let parameters = weights.split_off(self.architecture.n_weights());
        let mut features = self.features.clone();
        let mut basis = self.basis.clone();
        match &mut basis {
            Some(basis) if self.refines => basis.set_parameters(&parameters),
            Some(_) => {}
            None => features.set_parameters(&parameters),
        }
        let network = Network {
            architecture: self.architecture.clone(),
            weights,
        };
        Member::alone(
            features,
            self.member_precision,
            MemberKind::of(network, basis),
        )
    }
}
