//! One network with every choice made, and how to train it on given rows.

use serde::{Deserialize, Serialize};

use super::context::FitContext;
use super::crossfit::Contest;
use super::projected::Projected;
use crate::data::Rows;
use crate::error::Result;
use crate::features::Features;
use crate::kernel::loss::Criterion;
use crate::kernel::{Architecture, Basis, InputLayer};
use crate::model::{Member, Network};
use crate::optim::objective::{Penalty, Prior, Problem, Setup};
use crate::optim::solver::direct::Factored;
use crate::optim::solver::{
    Evidence, History, Memory, Method, Outcome, Posterior, Run, Stochastic, StopReason, Stopping,
};
use crate::random::Seed;
use crate::simd::Precision;

/// Past this many rows and as many inputs, a linear model is fitted by iteration.
const MOST_DIRECT: usize = 3_000;
/// A run is entered in a contest at iterations that grow by this factor.
const ENTRY_GROWTH: f64 = 1.2;

#[derive(Clone, Serialize, Deserialize)]
pub struct NetworkSpec {
    pub features: Features,
    /// If there is one, `inputs` are its scores, and the caller supplies those as the data.
    pub projected: Option<Projected>,
    pub basis: Option<Basis>,
    /// Whether the basis's parameters follow the network's in the weights.
    pub refines: bool,
    pub architecture: Architecture,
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
    pub precision: Precision,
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
        Self { weights, prior: None, memory: None, seed }
    }
}

/// The rows of one run, and the fraction of the job that it stands for.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub train: &'a [u32],
    /// Empty for no early stopping.
    pub held_out: &'a [u32],
    pub share: f64,
}

pub fn can_solve_directly(criterion: Criterion, rows: usize, n_inputs: usize) -> bool {
    criterion == Criterion::LEAST_SQUARES && rows.min(n_inputs) <= MOST_DIRECT
}

impl NetworkSpec {
    /// L-BFGS with a light penalty, for the caller to adjust.
    pub fn plain(context: &FitContext, features: Features, architecture: Architecture) -> Self {
        Self {
            features,
            projected: None,
            basis: None,
            refines: false,
            architecture,
            masked: Vec::new(),
            method: Some(Method::LBFGS),
            penalty: Penalty::L2,
            alpha: 0.1 / context.information.per_weight,
            evidence: false,
            ard: false,
            dropout: 0.0,
            slack: 0.0,
            stopping: Stopping { max_iter: 200, tol: 1e-6, patience: usize::MAX },
            precision: context.precision,
        }
    }

    /// Ridge regression or its like for the loss, with the penalty set by evidence where that is
    /// cheap.
    pub fn linear(context: &FitContext, features: Features, rows: usize) -> Result<Self> {
        let (criterion, n_inputs) = (context.response.criterion, features.len());
        let architecture =
            Architecture::new(n_inputs, Vec::new(), context.response.n_outputs, false)?;
        let size = architecture.n_weights();
        let mut spec = Self::plain(context, features, architecture);
        spec.alpha *= 10.0;
        if can_solve_directly(criterion, rows, n_inputs) {
            (spec.method, spec.evidence) = (None, true);
        } else if criterion.loss.is_smooth() && size <= 1_200 && spec.curvature_work(rows) < 3e9 {
            (spec.method, spec.evidence, spec.precision) =
                (Some(Method::LM), true, Precision::Float64);
            spec.stopping = Stopping { max_iter: 25, tol: 1e-3, patience: usize::MAX };
        } else {
            spec.stopping = Stopping { max_iter: 100, tol: 1e-5, patience: 20 };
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

    pub fn random_start(&self, context: &FitContext, seed: Seed) -> Start {
        let mut weights = self.architecture.random_weights(&mut seed.child(0).rng());
        if self.architecture.hidden.is_empty() {
            weights.fill(0.0);
        }
        weights[self.architecture.output_links().biases()].copy_from_slice(context.intercepts);
        weights.extend(self.features.parameters());
        Start::at(weights, seed.child(1))
    }

    pub fn setup<'a>(&'a self, context: &FitContext<'a>) -> Setup<'a> {
        Setup {
            job: context.job,
            data: context.data,
            input_layer: Some(InputLayer { features: &self.features, basis: self.basis.as_ref() }),
            architecture: &self.architecture,
            criterion: context.response.criterion,
            precision: self.precision,
            dropout: self.dropout,
        }
    }

    pub fn problem<'a>(
        &'a self,
        context: &FitContext<'a>,
        rows: &'a [u32],
        found: Option<&Prior>,
    ) -> Problem<'a> {
        let mut prior =
            Prior::new(&self.architecture, self.penalty, self.alpha, self.masked.clone());
        if let Some(found) = found.filter(|_| self.evidence) {
            prior.alpha.clone_from(&found.alpha);
        }
        match &self.basis {
            Some(basis) if self.refines => {
                prior.alpha.extend(basis.parameters().iter().map(|_| 0.0))
            }
            Some(_) => {}
            None => prior.alpha.extend(self.features.parameters().iter().map(|_| self.alpha)),
        }
        Problem::new(context.job, context.objective(self.setup(context), rows), prior)
    }

    /// The mean loss of these weights on these rows, with no penalty.
    pub fn loss(&self, context: &FitContext, weights: &[f64], rows: &[u32]) -> Result<f64> {
        let mut objective = context.objective(self.setup(context), rows);
        Ok(objective.evaluate(weights, None)? / objective.total_weight())
    }

    /// A run for the caller to step. A direct solve has no steps, so L-BFGS stands in for it.
    pub fn begin<'a>(
        &'a self,
        context: &FitContext<'a>,
        task: Task<'a>,
        start: Start,
    ) -> Result<Run<'a>> {
        let method = self.method.unwrap_or(Method::LBFGS);
        let evidence = self.evidence.then(|| {
            let every = match method {
                Method::LevenbergMarquardt {} => 2,
                _ => 20,
            };
            let by_column = self.ard.then_some(&self.features.inputs[..]);
            Evidence::new(&self.architecture, by_column, &self.masked, context.information, every)
        });
        let problem = self.problem(context, task.train, start.prior.as_ref());
        let solver = match (method, context.elsewhere) {
            (Method::Descent(descent), Some(elsewhere)) => {
                let solver = Stochastic::new(descent, start.seed, start.memory);
                elsewhere.tour(self.setup(context), task.train, solver, start.seed)
            }
            _ => method.solver(start.seed, start.memory),
        };
        let mut run =
            Run::new(problem, solver, start.weights, self.stopping, evidence, task.share)?;
        if !task.held_out.is_empty() {
            run.validate_on(context.validator(self.setup(context), task.held_out), self.slack)?;
        }
        Ok(run)
    }

    pub fn train(&self, context: &FitContext, task: Task, start: Start) -> Result<Outcome> {
        if self.method.is_some() {
            return self.begin(context, task, start)?.finish();
        }
        let setup = self.setup(context);
        let factored = Factored::new(&setup, &context.triangle(&setup, task.train)?)?;
        let posterior = self.evidence.then(|| match self.basis {
            Some(_) => factored.least_gcv(context.information),
            None => factored.most_probable(context.information),
        });
        let alpha = posterior.as_ref().map_or(self.alpha, |posterior| posterior.alpha);
        self.solved(context, task, factored.solve(alpha), alpha, posterior)
    }

    /// As `train`, and enters the weights along the way in a contest among the held-out rows.
    pub fn train_in_contest(
        &self,
        context: &FitContext,
        task: Task,
        start: Start,
        contest: &mut Contest<Vec<f64>>,
    ) -> Result<Outcome> {
        let parts = contest.parts.0.iter();
        let mut validators: Vec<_> =
            parts.map(|part| context.validator(self.setup(context), &part.rows)).collect();
        let (mut run, mut due) = (self.begin(context, task, start)?, 0.0);
        loop {
            if run.iterations() as f64 >= due || run.stopped.is_some() {
                let losses = validators.iter_mut().map(|part| part.evaluate(run.weights(), None));
                contest.enter(&losses.collect::<Result<Vec<f64>>>()?, |_| run.weights().to_vec());
                due = ENTRY_GROWTH * run.iterations() as f64;
            }
            if run.stopped.is_some() {
                return run.finish();
            }
            run.step()?;
        }
    }

    /// The outcome for weights that came from a direct solve.
    pub fn solved(
        &self,
        context: &FitContext,
        task: Task,
        weights: Vec<f64>,
        alpha: f64,
        posterior: Option<Posterior>,
    ) -> Result<Outcome> {
        let prior = Prior::new(&self.architecture, Penalty::L2, alpha, Vec::new());
        let train_loss = self.loss(context, &weights, task.train)?;
        let objective = train_loss
            + prior.value(&weights) / context.data.total_weight(Rows::Listed(task.train));
        let validation = (!task.held_out.is_empty())
            .then(|| self.loss(context, &weights, task.held_out))
            .transpose()?;
        context.job.advance(task.share);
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
        let networks = vec![Network { architecture: self.architecture.clone(), weights }];
        Member { weight: 1.0, fold: None, features, basis, networks }
    }
}
