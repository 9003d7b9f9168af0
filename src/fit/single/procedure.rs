//! Training one shape of network: its penalty, its restarts, where it stops, and any pruning.

use super::choices::Choices;
use super::cross_validation::{AlphaPath, stop_by_folds};
use super::{linear_start, prune};
use crate::error::{Error, Result};
use crate::fit::context::{FitContext, Plan, RowSource};
use crate::fit::crossfit::Parts;
use crate::fit::report::{Report, Trained};
use crate::fit::settings::{Alpha, EarlyStopping, Variant};
use crate::fit::spec::{NetworkSpec, RunRows, Start};
use crate::fit::tuned::single::STOPPING_FOLDS;
use crate::optim::solver::Outcome;
use crate::parallel::Job;
use crate::random::Seed;

/// For progress: the share of the work that is the choice of alpha, where there is one.
const PATH_SHARE: f64 = 0.8;

/// The attempts that did not diverge. It is an error only if they all did.
pub fn sound_attempts<R: Send>(
    job: &Job,
    count: usize,
    attempt: impl Fn(usize) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = job.map(count, |index| match attempt(index) {
        diverged @ Err(Error::Diverged { .. }) => Ok(diverged),
        other => other.map(Ok),
    })?;
    if results.iter().any(Result::is_ok) {
        results.retain(Result::is_ok);
    }
    results.into_iter().collect()
}

/// Boosting and projections write a number for each row, so not every source has them.
pub trait NetworkSteps: RowSource {
    /// The whole procedure, with any of those.
    fn fit_network(
        procedure: &Procedure<Self>,
        plan: Plan<Self::Unit>,
        seed: Seed,
        share: f64,
    ) -> Result<Trained<Self::Unit>>;
}

/// A network, and the settings that say what to do around its training.
#[derive(Clone, Copy)]
pub struct Procedure<'a, S> {
    pub context: &'a FitContext<'a, S>,
    pub choices: &'a Choices<'a>,
    pub spec: &'a NetworkSpec,
    /// Where an earlier call left off.
    pub resumed: Option<&'a Start>,
}

/// One start's result.
struct Attempt {
    report: Report,
    outcome: Outcome,
}

impl<S: RowSource> Procedure<'_, S> {
    pub fn start(&self, set: &[S::Unit], seed: Seed) -> Result<Start> {
        if let Some(start) = self.resumed {
            return Ok(start.clone());
        }
        let network = self.choices.network;
        let mut start = self.spec.random_start(self.context, seed);
        if network.linear_start {
            let alpha = matches!(network.alpha, Alpha::Fixed(_)).then_some(self.spec.alpha);
            linear_start::apply(self.context, self.spec, set, alpha, &mut start)?;
        }
        Ok(start)
    }

    pub fn early_stopping(&self) -> EarlyStopping {
        self.choices.early_stopping(&self.spec.architecture)
    }

    /// Whether it sets some rows aside, and never trains on them.
    pub fn holds_out(&self) -> bool {
        self.early_stopping() == EarlyStopping::Holdout
            || !matches!(self.choices.network.variant, Variant::Plain)
    }

    /// All but boosting and a projection.
    pub fn fit_on_features(
        &self,
        plan: Plan<S::Unit>,
        seed: Seed,
        mut share: f64,
    ) -> Result<Trained<S::Unit>> {
        let context = self.context;
        let network = self.choices.network;
        let mut spec = self.spec.clone();
        let mut path = None;
        if network.alpha == Alpha::Cv {
            let start = |set: &[S::Unit]| self.start(set, seed.child(1));
            path = AlphaPath::search(
                context,
                self.spec,
                plan,
                start,
                seed.child(0),
                PATH_SHARE * share,
            )?;
            share *= 1.0 - PATH_SHARE;
            spec.alpha = path.as_ref().map_or(spec.alpha, AlphaPath::best_alpha);
        }
        let fold = self
            .holds_out()
            .then(|| context.hold_out(plan, seed.child(0)))
            .flatten();
        let (train, held_out) = plan.split_by(fold.as_deref());
        let stops_by_folds = self.early_stopping() == EarlyStopping::Cv;
        let folds = stops_by_folds
            .then(|| context.folds(plan, STOPPING_FOLDS, STOPPING_FOLDS, seed.child(0)));
        let folds = folds.filter(|folds| !folds.is_empty());

        let stop_on = if self.early_stopping() == EarlyStopping::Holdout {
            held_out
        } else {
            &[]
        };
        let rows = RunRows {
            train,
            held_out: stop_on,
            share: share / network.n_init as f64,
        };
        let parts = match (&folds, &fold) {
            (Some(folds), _) => Parts::of_folds(context, folds),
            (None, Some(fold)) if !stop_on.is_empty() && !network.prunes() => {
                Parts::of(context, std::slice::from_ref(fold), seed.child(0))
            }
            _ => Parts(Vec::new()),
        };
        let attempts = sound_attempts(context.job, network.n_init, |attempt| {
            let start = |set: &[S::Unit]| {
                let start = self.start(set, seed.child(1 + attempt))?;
                match &path {
                    Some(path) => path.follow(context, &spec, set, start),
                    None => Ok(start),
                }
            };
            let mut contest = parts.contest();
            let (report, outcome) = if let Some(folds) = &folds {
                stop_by_folds(context, &spec, rows, folds, start, &mut contest)?
            } else {
                let outcome = match parts.0.len() {
                    0 | 1 => spec.train(context, rows, start(train)?)?,
                    _ => spec.train_in_contest(context, rows, start(train)?, &mut contest)?,
                };
                (Report::new(&spec, &outcome), outcome)
            };
            Ok((Attempt { report, outcome }, contest))
        })?;
        let (attempts, contests): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
        let best = attempts
            .into_iter()
            .min_by(|a, b| a.outcome.score.total_cmp(&b.outcome.score));
        let Attempt {
            mut report,
            mut outcome,
        } = best.expect("an attempt has been sound");
        let mut contest = parts.contest();
        contests.into_iter().for_each(|other| contest.merge(other));
        let mut cross_fit = contest.cross_fit(context, |weights| vec![spec.member(weights)]);

        if let Variant::Pruned(pruning) = network.variant
            && !held_out.is_empty()
        {
            let rows = RunRows {
                train,
                held_out,
                share: 0.0,
            };
            (outcome, report.pruning) = prune::prune(context, &spec, pruning, rows, outcome, seed)?;
            report.posterior.clone_from(&outcome.posterior);
        }
        if let Some(path) = path {
            report.alpha_path = path.trials;
            if cross_fit.is_empty() {
                cross_fit = path.cross_fit;
            }
        }
        let validation_loss = (!stop_on.is_empty() || folds.is_some()).then_some(outcome.score);
        Ok(Trained {
            cross_fit,
            trained_on: fold.map(|fold| fold.into_owned().train),
            prior: Some(outcome.prior),
            memory: outcome.memory,
            ..Trained::of_one(spec.member(outcome.weights), report, validation_loss)
        })
    }
}
