//! One network: restarts, and the choice among architectures.

use super::choices::Choices;
use super::context::{Context, Plan};
use super::cross_validation::{choose_alpha, follow_path, stop_by_folds};
use super::projected::Projected;
use super::recipe::{Recipe, Start, Task};
use super::report::{HeldOut, MemberReport, Report, Trained};
use super::settings::{Alpha, EarlyStopping};
use super::{boost, linear_start, prune};
use crate::data::Rows;
use crate::error::{Error, Result, ensure};
use crate::network::{Architecture, Input};
use crate::parallel::Job;
use crate::random::Seed;

const CANDIDATE_FOLDS: usize = 5;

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

/// A recipe, and the settings that say what to do around it.
#[derive(Clone, Copy)]
pub struct Procedure<'a> {
    pub context: &'a Context<'a>,
    pub choices: &'a Choices<'a>,
    pub recipe: &'a Recipe,
    /// Where an earlier call left off.
    pub resumed: Option<&'a Start>,
}

impl Procedure<'_> {
    pub fn start(&self, rows: &[u32], seed: Seed) -> Result<Start> {
        if let Some(start) = self.resumed {
            return Ok(start.clone());
        }
        let mut start = self.recipe.random_start(self.context, seed);
        if self.choices.settings.linear_start {
            let alpha =
                matches!(self.choices.settings.alpha, Alpha::Fixed(_)).then_some(self.recipe.alpha);
            linear_start::apply(self.context, self.recipe, rows, alpha, &mut start)?;
        }
        Ok(start)
    }

    fn splits_rows(&self) -> bool {
        let settings = self.choices.settings;
        let stops_early =
            self.choices.early_stopping(&self.recipe.architecture) != EarlyStopping::Off;
        stops_early || settings.alpha == Alpha::Cv || settings.boost > 0 || settings.prunes()
    }

    fn holds_out(&self) -> bool {
        let (settings, early_stopping) =
            (self.choices.settings, self.choices.early_stopping(&self.recipe.architecture));
        early_stopping == EarlyStopping::Holdout || settings.prunes() || settings.boost > 0
    }

    /// The projection is fitted without the rows that are held out.
    fn fit_projected(
        &self,
        projected: Projected,
        plan: Plan,
        seed: Seed,
        share: f64,
    ) -> Result<Trained> {
        let fold = self.holds_out().then(|| self.context.hold_out(plan, seed.child(0))).flatten();
        let plan = fold.as_ref().map_or(plan, |fold| Plan {
            train: &fold.train,
            validation: &fold.held_out,
            folds: &[],
        });
        let scores =
            projected.fit(self.context, plan.train, self.recipe.architecture.hidden.is_empty())?;
        let (context, recipe) =
            (&scores.context(self.context), &Recipe { projected: None, ..self.recipe.clone() });
        let mut trained = Procedure { context, recipe, ..*self }.fit(plan, seed, share)?;
        trained.members = trained
            .members
            .into_iter()
            .map(|member| scores.unproject(member))
            .collect::<Result<_>>()?;
        trained.member_reports[0].components = Some(scores.rank());
        Ok(Trained { prior: None, memory: None, ..trained })
    }

    pub fn fit(&self, plan: Plan, seed: Seed, share: f64) -> Result<Trained> {
        let (context, settings) = (self.context, self.choices.settings);
        if let Some(projected) = self.recipe.projected {
            return self.fit_projected(projected, plan, seed, share);
        }
        if settings.boost > 0 {
            return boost::fit(self, plan, seed, share);
        }
        let (mut recipe, mut share) = (self.recipe.clone(), share);
        let mut path = None;
        if settings.alpha == Alpha::Cv {
            path = choose_alpha(self, plan, seed, 0.8 * share)?;
            share *= 0.2;
            recipe.alpha = path.as_ref().map_or(recipe.alpha, |path| path.best_alpha());
        }
        let early_stopping = self.choices.early_stopping(&recipe.architecture);
        let fold = self.holds_out().then(|| context.hold_out(plan, seed.child(0))).flatten();
        let (train, held_out) =
            fold.as_ref().map_or((plan.train, &[][..]), |fold| (&fold.train, &fold.held_out));
        let folds = (early_stopping == EarlyStopping::Cv)
            .then(|| context.folds(plan, 10, 10, seed.child(0)));
        let folds = folds.filter(|folds| !folds.is_empty());

        let stop_on = if early_stopping == EarlyStopping::Holdout { held_out } else { &[] };
        let task = Task { train, held_out: stop_on, share: share / settings.n_init as f64 };
        let attempts = sound_attempts(context.job, settings.n_init, |attempt| {
            let start = |rows: &[u32]| {
                let start = self.start(rows, seed.child(1 + attempt))?;
                path.as_ref().map_or(Ok(start.clone()), |path| {
                    follow_path(context, &recipe, path, rows, start)
                })
            };
            match &folds {
                Some(folds) => stop_by_folds(context, &recipe, task, folds, start),
                None => {
                    let outcome = recipe.train(context, task, start(train)?)?;
                    Ok((Report::new(&recipe, &outcome), outcome, HeldOut::default()))
                }
            }
        })?;
        let best = attempts.into_iter().min_by(|a, b| a.1.score.total_cmp(&b.1.score));
        let (mut report, mut outcome, mut predictions) = best.expect("an attempt has been sound");

        if settings.prunes() && !held_out.is_empty() {
            let task = Task { train, held_out, share: 0.0 };
            (outcome, report.pruning) =
                prune::prune(context, &recipe, settings, task, outcome, seed)?;
            report.posterior.clone_from(&outcome.posterior);
        }
        if let Some(path) = path {
            report.alpha_path = path.losses;
            if predictions.rows.is_empty() {
                predictions = path.held_out;
            }
        }
        let members = vec![recipe.member(outcome.weights)];
        if !held_out.is_empty() {
            predictions = HeldOut {
                rows: held_out.to_vec(),
                predictions: context.predict(&members, held_out)?,
            };
        }
        let validation_loss = (!stop_on.is_empty() || folds.is_some()).then_some(outcome.score);
        let member_reports = vec![MemberReport::new(&members[0], &report, validation_loss)];
        Ok(Trained {
            held_out: predictions,
            trained_on: fold.map(|fold| fold.into_owned().train),
            prior: Some(outcome.prior),
            memory: outcome.memory,
            ..Trained::new(members, member_reports, report)
        })
    }
}

/// The best of these networks. `resumed` is where an earlier call left off.
pub fn fit(
    context: &Context,
    choices: &Choices,
    networks: Vec<(Vec<Input>, Architecture)>,
    resumed: Option<&Start>,
    plan: Plan,
    seed: Seed,
) -> Result<Trained> {
    let recipes: Vec<_> = networks
        .into_iter()
        .map(|network| choices.recipe(context, network))
        .collect::<Result<_>>()?;
    if recipes.iter().all(|recipe| recipe.method.is_none()) {
        choices.settings.reject_stopping("on a linear model that is solved directly")?;
    }
    let procedure = |recipe| Procedure { context, choices, recipe, resumed };
    fit_best(&Vec::from_iter(recipes.iter().map(procedure)), plan, seed)
}

/// Runs each candidate's whole procedure inside every fold, and refits the one with the least loss.
fn fit_best(candidates: &[Procedure], plan: Plan, seed: Seed) -> Result<Trained> {
    // The user's folds always give validation measures, even when training has no use for them. So
    // do these for a projection, which has seen the rows of any folds inside the procedure.
    if let [only] = candidates {
        let is_measured = match only.recipe.projected {
            None => plan.folds.is_empty() || only.splits_rows(),
            Some(_) => {
                only.holds_out()
                    || !plan.validation.is_empty()
                    || only.context.folds(plan, 2, 2, seed).is_empty()
            }
        };
        if is_measured {
            return only.fit(plan, seed, 1.0);
        }
    }
    let context = candidates[0].context;
    let folds = context.folds(plan, CANDIDATE_FOLDS, CANDIDATE_FOLDS, seed.child(0));
    ensure!(
        !folds.is_empty(),
        Data,
        "there are too few rows or groups to choose among candidates by cross-validation; set \
         hidden"
    );
    let share = 1.0 / (candidates.len() * folds.len() + 1) as f64;
    let scored = context.job.map(candidates.len() * folds.len(), |index| {
        let (candidate, fold) = (&candidates[index / folds.len()], &folds[index % folds.len()]);
        let trained =
            candidate.fit(Plan::on(&fold.train), seed.child(1 + index % folds.len()), share)?;
        let loss = context.loss(&trained.members[0], &fold.held_out)?;
        let weight = context.data.total_weight(Rows::Listed(&fold.held_out));
        Ok((weight, loss, context.predict(&trained.members, &fold.held_out)?))
    })?;
    let mean = |fits: &[(f64, f64, Vec<f64>)]| {
        fits.iter().map(|fit| fit.0 * fit.1).sum::<f64>()
            / fits.iter().map(|fit| fit.0).sum::<f64>()
    };
    let losses: Vec<f64> = scored.chunks(folds.len()).map(mean).collect();
    let best = (0..losses.len())
        .fold(0, |best, index| if losses[index] < losses[best] { index } else { best });

    let mut trained = candidates[best].fit(plan, seed, share)?;
    trained.held_out = HeldOut::default();
    for (fold, fit) in folds.iter().zip(scored.into_iter().skip(best * folds.len())) {
        trained.held_out.extend(&fold.held_out, fit.2);
    }
    trained.report.candidate_losses = losses;
    Ok(trained)
}
