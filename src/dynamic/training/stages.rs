//! Training one system: one step ahead first, and then on ever longer free runs.

use std::ops::Range;

use super::blocks::Split;
use super::budget::{Budget, Iterations};
use super::settings::Settings;
use super::tuned::stages::{
    BLOWN_UP_LOSS, BLOWN_UP_START, DESCENT_ITERATIONS, EARLY_STAGE_ITERATIONS, GAIN_FACTORS,
    LEARNING_RATE, LEAST_ROWS, LINEAR_DECAY, LINEAR_TOL, LM_ITERATIONS, MAP_DECAY,
    MOST_SCORED_ROWS, MOST_WEIGHTS_FOR_LM, NETWORK_TOL, OTHER_ITERATIONS, SERIES_MARGIN, SETTLED,
    SETTLING_ROWS, SETTLING_WINDOW, SIMULATION_WORK,
};
use crate::dynamic::derivatives::unrolled::Unrolled;
use crate::dynamic::derivatives::windows::{Stage, Windows};
use crate::dynamic::diagram::equation::Equation;
use crate::dynamic::diagram::system::{Role, System};
use crate::dynamic::record::Record;
use crate::error::{Error, Result};
use crate::limits;
use crate::optim::objective::{Penalty, Prior, Problem, Shifted, shift};
use crate::optim::solver::{
    Evidence, History, Information, Method, Outcome, Run, StopReason, Stopping,
};
use crate::parallel::Job;
use crate::random::Seed;

/// The noise's variance counts as at least this, so that an exact fit still has a prior.
const LEAST_NOISE: f64 = 1e-10;
/// A loss below this is rounding.
const NEGLIGIBLE_LOSS: f64 = 1e-9;
/// A system's weights, with what is needed to train them further and to report on them.
#[derive(Clone)]
pub struct Fit {
    pub weights: Vec<f64>,
    /// The prior is on the weights less `origin`.
    pub prior: Prior,
    pub origin: Vec<f64>,
    /// The horizon at which these weights were trained, and their mean loss in the longest free
    /// runs: on the held-out rows if there are any.
    pub horizon: usize,
    pub score: f64,
    pub solver: &'static str,
    pub history: History,
    pub stop_reason: StopReason,
}

impl Fit {
    /// Weights that came from no iterations.
    pub fn solved(weights: Vec<f64>) -> Self {
        Self {
            weights,
            prior: Prior::none(),
            origin: Vec::new(),
            horizon: 1,
            score: f64::INFINITY,
            solver: "direct",
            history: History::default(),
            stop_reason: StopReason::Solved,
        }
    }
}

/// Trains one system on one record, within a budget.
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    pub job: &'a Job<'a>,
    pub settings: &'a Settings,
    pub record: &'a Record,
    pub equation: Option<&'a dyn Equation>,
    pub system: &'a System,
    pub budget: Budget,
    pub early_stopping: Option<bool>,
    pub seed: Seed,
}

impl Trainer<'_> {
    pub fn method(&self) -> Method {
        let is_small = self.system.n_weights() <= MOST_WEIGHTS_FOR_LM;
        self.settings
            .method
            .unwrap_or(if is_small { Method::LM } else { Method::LBFGS })
    }

    fn uses_evidence(&self) -> bool {
        let is_ridge = self.settings.alpha.is_none() && self.settings.penalty == Penalty::L2;
        is_ridge && matches!(self.method(), Method::LevenbergMarquardt {})
    }

    /// Whether to stop on held-out rows. By default only a network with no evidence updates does,
    /// since one block of time says little about when to stop.
    pub fn stops_early(&self) -> bool {
        let is_protected =
            self.uses_evidence() || self.system.network(Role::Main).hidden.is_empty();
        self.early_stopping
            .unwrap_or(!is_protected && self.equation.is_none())
    }

    fn windows(&self, parts: &[Range<usize>], look_back: bool, horizon: usize) -> Windows {
        let size = self.system.n_weights() as f64;
        let outputs = self.record.layout.outputs as f64;
        let affordable = self.budget.work / (0.5 * size * (size * outputs + SIMULATION_WORK));
        let most_rows = affordable.max(LEAST_ROWS / outputs.sqrt()) as usize;
        let phase = (self.seed.child(horizon).0 >> 11) as f64 / (1u64 << 53) as f64;
        Windows::new(
            self.system,
            self.record,
            parts,
            look_back,
            Stage {
                most_rows,
                phase,
                ..Stage::whole(horizon)
            },
        )
    }

    fn unrolled<'w>(&'w self, windows: &'w Windows) -> Unrolled<'w> {
        let Self {
            job,
            system,
            record,
            equation,
            ..
        } = *self;
        Unrolled {
            job,
            system,
            record,
            windows,
            equation,
        }
    }

    /// The mean loss on parts that may look back; `None` if nothing in them is scored.
    pub fn loss(
        &self,
        weights: &[f64],
        parts: &[Range<usize>],
        horizon: usize,
    ) -> Result<Option<f64>> {
        let stage = Stage {
            most_rows: MOST_SCORED_ROWS,
            ..Stage::whole(horizon)
        };
        let windows = Windows::new(self.system, self.record, parts, true, stage);
        (windows.total_weight > 0.0)
            .then(|| self.unrolled(&windows).loss(weights))
            .transpose()
    }

    /// The gain from a subspace method may make the corrections unstable. This keeps the share of
    /// it that predicts best.
    pub fn with_stable_gain(
        &self,
        mut weights: Vec<f64>,
        train: &[Range<usize>],
    ) -> Result<Vec<f64>> {
        let Some(gain) = self.system.gain() else {
            return Ok(weights);
        };
        let mut best = weights.clone();
        let mut least_loss = f64::INFINITY;
        for factor in GAIN_FACTORS {
            weights[gain.clone()]
                .iter_mut()
                .for_each(|weight| *weight *= factor);
            let loss = self.loss(&weights, train, 1)?.unwrap_or(0.0);
            if loss <= least_loss && (factor == 0.0 || self.corrections_settle(&weights, train)?) {
                best.clone_from(&weights);
                least_loss = loss;
            }
        }
        Ok(best)
    }

    /// Sets up the prior for these starting weights.
    pub fn begin(&self, weights: Vec<f64>, train: &[Range<usize>]) -> Result<Fit> {
        let system = self.system;
        let network = system.network(Role::Main);
        if matches!(self.method(), Method::LevenbergMarquardt {}) {
            let what = "weights with solver='lm' (try solver='lbfgs')";
            limits::check(system.n_weights(), limits::CURVATURE_WEIGHTS, what)?;
        }
        // Weights of about one are expected: alpha is then the noise's variance.
        let noise = self
            .loss(&weights, train, 1)?
            .unwrap_or(1.0)
            .clamp(LEAST_NOISE, 1.0);
        let alpha = self.settings.alpha.unwrap_or(
            noise
                * if network.hidden.is_empty() {
                    LINEAR_DECAY
                } else {
                    1.0
                },
        );
        let mut prior = Prior::new(network, self.settings.penalty, alpha, Vec::new());
        if let (Some(skip), None) = (network.skip_links(), self.settings.alpha) {
            prior.alpha[skip.weights()].fill(LINEAR_DECAY * alpha);
        }
        prior.alpha.resize(
            system.n_weights(),
            if system.has_equation() {
                0.0
            } else {
                MAP_DECAY * alpha
            },
        );
        if let Some(gain) = system.gain() {
            prior.masked.extend(
                gain.skip(system.layout.outputs * system.network(Role::FirstState).n_outputs),
            );
        }
        let mut origin = vec![0.0; weights.len()];
        // The penalty pulls towards the linear model.
        if let Some(skip) = network.skip_links() {
            origin[skip.start..].copy_from_slice(&weights[skip.start..]);
            // With its linear feedback held, a stable system stays bounded whatever tanh nodes add.
            let fed_back = system
                .network_taps()
                .into_iter()
                .enumerate()
                .filter(|(_, tap)| !system.layout.is_given(tap.variable));
            prior
                .masked
                .extend(fed_back.flat_map(|(source, _)| skip.outgoing(source)));
        }

        Ok(Fit {
            weights,
            prior,
            origin,
            horizon: 1,
            score: f64::INFINITY,
            solver: self.method().name(),
            history: History::default(),
            stop_reason: StopReason::MaxIter,
        })
    }

    /// The method, with a rate and a batch size that suit these windows if it is stochastic.
    fn sized_method(&self, n_windows: usize, horizon: usize) -> Method {
        let Method::Descent(mut descent) = self.method() else {
            return self.method();
        };
        descent
            .learning_rate
            .get_or_insert(LEARNING_RATE / (1.0 + horizon as f64).sqrt());
        Method::Descent(descent.sized(n_windows, 1))
    }

    /// When to end a stage. Those before the last only prepare for it, and are shorter.
    fn stopping(&self, is_last: bool) -> Stopping {
        let Iterations { most, patience } = match self.method() {
            Method::LevenbergMarquardt {} => LM_ITERATIONS,
            Method::Descent(_) => DESCENT_ITERATIONS,
            _ => OTHER_ITERATIONS,
        };
        let most =
            most * self.budget.iterations * if is_last { 1.0 } else { EARLY_STAGE_ITERATIONS };
        let is_linear = self.system.network(Role::Main).hidden.is_empty();
        Stopping {
            max_iter: self.settings.max_iter.unwrap_or(most.ceil() as usize),
            tol: self
                .settings
                .tol
                .unwrap_or(if is_linear { LINEAR_TOL } else { NETWORK_TOL }),
            patience: (patience * self.budget.iterations.sqrt()) as usize,
        }
    }

    fn evidence(&self, prior: &Prior, horizon: usize) -> Evidence {
        // The errors within a free run are far from independent, so each counts for less than one.
        let measurements = horizon as f64 / self.record.sparse_spacing.unwrap_or(1) as f64;
        let information = Information {
            per_weight: measurements.max(1.0).sqrt().recip(),
            n_outputs: self.record.layout.outputs,
            known_dispersion: false,
        };
        Evidence::new(
            self.system.network(Role::Main),
            None,
            &prior.masked,
            information,
            2,
        )
    }

    /// Trains at one horizon. `None` if the runs blow up, or nothing is scored.
    fn stage(
        &self,
        from: &Fit,
        split: &Split,
        horizon: usize,
        is_last: bool,
        progress: f64,
    ) -> Result<Option<Outcome>> {
        let windows = self.windows(&split.train, false, horizon);
        if windows.total_weight == 0.0 {
            return Ok(None);
        }
        let method = self.sized_method(windows.list.len(), horizon);
        let stopping = self.stopping(is_last);

        let evidence = self
            .uses_evidence()
            .then(|| self.evidence(&from.prior, horizon));
        let held_out = self.windows(&split.held_out, true, horizon);
        let objective = |windows| {
            Box::new(Shifted {
                inner: self.unrolled(windows).objective(),
                origin: &from.origin,
            })
        };
        let start = shift(&from.weights, -1.0, &from.origin);
        let mut problem = Problem::new(self.job, objective(&windows), from.prior.clone());
        if problem.objective.evaluate(&start, None)?
            > BLOWN_UP_START * BLOWN_UP_LOSS * problem.total_weight
        {
            return Ok(None);
        }
        let solver = method.solver(self.seed.child(horizon), None);
        let mut run = Run::new(problem, solver, start, stopping, evidence, progress)?;
        if self.stops_early() && held_out.total_weight > 0.0 {
            run.validate_on(objective(&held_out), 0.0)?;
        }
        match run.finish() {
            // Derivatives through a long run can overflow where its values do not.
            Err(Error::Data(_)) if horizon > 1 => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// Whether one-step prediction is as good far into a run as near its start. Short windows let
    /// training make the corrections slightly unstable.
    fn corrections_settle(&self, weights: &[f64], train: &[Range<usize>]) -> Result<bool> {
        let near = self.loss(weights, train, 1)?.unwrap_or(0.0);
        if near >= BLOWN_UP_LOSS || self.system.warmup == 0 {
            return Ok(near < BLOWN_UP_LOSS);
        }
        let stage = Stage {
            most_rows: SETTLING_ROWS,
            forced_rows: SETTLING_WINDOW,
            ..Stage::whole(1)
        };
        let windows = Windows::new(self.system, self.record, train, true, stage);
        Ok(windows.total_weight == 0.0
            || self.unrolled(&windows).loss(weights)? <= SETTLED * near + NEGLIGIBLE_LOSS)
    }

    /// The loss in free runs of this horizon, which is infinite if one-step prediction blows up.
    fn score(&self, weights: &[f64], split: &Split, horizon: usize) -> Result<f64> {
        let held_out = match self.stops_early() {
            true => self.loss(weights, &split.held_out, horizon)?,
            false => None,
        };
        let trained = self.loss(weights, &split.train, horizon)?.unwrap_or(0.0);
        // Held-out rows alone may miss the inputs for which the model is unstable.
        let score = match held_out {
            None => trained,
            Some(held_out) if trained < BLOWN_UP_LOSS => held_out,
            Some(held_out) => held_out + trained,
        };
        let is_steady = self.corrections_settle(weights, &split.train)?;
        Ok(if is_steady { score } else { f64::INFINITY })
    }

    /// Goes through the horizons, and gives the stage that does best at the last of them.
    pub fn train(
        &self,
        start: Fit,
        split: &Split,
        horizons: &[usize],
        progress: f64,
    ) -> Result<Fit> {
        let top = horizons[horizons.len() - 1];
        let mut latest = start.clone();
        let mut history = start.history.clone();
        let mut best = Fit {
            score: self.score(&start.weights, split, top)?,
            ..start
        };
        let stages = &horizons
            [..horizons.len() - usize::from(self.budget.stops_short && horizons.len() > 2)];
        for &horizon in stages {
            let loss = |fit: &Fit| self.loss(&fit.weights, &split.train, horizon);
            let from = if loss(&latest)? <= loss(&best)? {
                &latest
            } else {
                &best
            };
            let Some(outcome) = self.stage(
                from,
                split,
                horizon,
                stages.last() == Some(&horizon),
                progress / stages.len() as f64,
            )?
            else {
                continue;
            };
            history.objective.extend(outcome.history.objective);
            history.train_loss.extend(outcome.history.train_loss);
            history
                .validation_loss
                .extend(outcome.history.validation_loss);
            let Outcome {
                weights,
                prior,
                stop_reason,
                ..
            } = outcome;
            let weights = shift(&weights, 1.0, &best.origin);
            let origin = best.origin.clone();
            let score = self.score(&weights, split, top)?;
            latest = Fit {
                weights,
                prior,
                origin,
                horizon,
                score,
                solver: best.solver,
                history: History::default(),
                stop_reason,
            };
            let is_asked = self.settings.horizon == Some(horizon) && score.is_finite();
            // With no inputs a free run carries little information, so it must clearly do better.
            let margin = if self.record.layout.inputs == 0 && horizon > 1 && self.equation.is_none()
            {
                SERIES_MARGIN
            } else {
                1.0
            };
            if is_asked || (score.is_finite() && score <= margin * best.score) {
                best = latest.clone();
            }
        }
        Ok(Fit { history, ..best })
    }
}
