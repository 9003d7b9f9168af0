//! One network: restarts, and the choice among architectures.

pub mod boost;
pub mod choices;
pub mod cross_validation;
pub mod linear_start;
pub mod prune;

use choices::Choices;
use cross_validation::{choose_alpha, follow_path, stop_by_folds};

use super::context::{FitContext, LEAST_ROWS_TO_SPLIT, Plan};
use super::crossfit::{self, Parts};
use super::projected::Projected;
use super::report::{MemberReport, Report, Trained};
use super::settings::{Alpha, EarlyStopping};
use super::spec::{NetworkSpec, Start, Task};
use crate::encoding::sample_list;
use crate::error::{Error, Result, ensure};
use crate::features::Features;
use crate::kernel::Architecture;
use crate::model::Member;
use crate::optim::solver::Method;
use crate::parallel::Job;
use crate::random::Seed;

const CANDIDATE_FOLDS: usize = 5;
/// From this many training rows, the two halves of a hold-out are enough to measure a fit by.
const ROWS_FOR_HALVES: usize = 400;
/// Nested folds score about this many rows of a network, and of a linear model, which costs little.
const SCORED_ROWS: usize = 200;
const SCORED_ROWS_OF_LINEAR: usize = 1_000;
/// A full-batch fit that is only for measuring trains on at most this many rows, or that many for
/// each weight if that is more.
const MEASURING_ROWS: usize = 50_000;
const MEASURING_ROWS_PER_WEIGHT: usize = 200;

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

/// A spec, and the settings that say what to do around it.
#[derive(Clone, Copy)]
pub struct Procedure<'a> {
    pub context: &'a FitContext<'a>,
    pub choices: &'a Choices<'a>,
    pub spec: &'a NetworkSpec,
    /// Where an earlier call left off.
    pub resumed: Option<&'a Start>,
}

impl Procedure<'_> {
    pub fn start(&self, rows: &[u32], seed: Seed) -> Result<Start> {
        if let Some(start) = self.resumed {
            return Ok(start.clone());
        }
        let mut start = self.spec.random_start(self.context, seed);
        if self.choices.settings.linear_start {
            let alpha =
                matches!(self.choices.settings.alpha, Alpha::Fixed(_)).then_some(self.spec.alpha);
            linear_start::apply(self.context, self.spec, rows, alpha, &mut start)?;
        }
        Ok(start)
    }

    /// Whether its own contest gives measures that will do, so that it needs no nested folds.
    fn scores_itself(&self, plan: Plan) -> bool {
        let (context, settings) = (self.context, self.choices.settings);
        let early_stopping = self.choices.early_stopping(&self.spec.architecture);
        let choices =
            [early_stopping != EarlyStopping::Off, settings.alpha == Alpha::Cv, settings.boost > 0];
        if settings.prunes() || choices.iter().filter(|&&is_made| is_made).count() != 1 {
            return false;
        }
        let rows = context.count(plan.train);
        if self.holds_out() {
            let is_ample = rows >= ROWS_FOR_HALVES && !context.splitter.is_scarce(plan.train);
            let is_kept = settings.warm_start && rows >= LEAST_ROWS_TO_SPLIT;
            return (is_ample || is_kept) && plan.folds.is_empty();
        }
        // A projection has seen the rows of any folds inside the procedure.
        self.spec.projected.is_none() && rows >= LEAST_ROWS_TO_SPLIT && plan.folds.len() != 1
    }

    /// The members of a fit to one fold's training rows.
    fn fit_within(&self, train: &[u32], seed: Seed, share: f64) -> Result<Vec<Member>> {
        let context =
            &FitContext { intercepts: &self.context.intercepts_of(train), ..*self.context };
        let most = match self.spec.method {
            Some(Method::Descent(_)) => usize::MAX,
            _ => MEASURING_ROWS.max(MEASURING_ROWS_PER_WEIGHT * self.spec.architecture.n_weights()),
        };
        let train = sample_list(train, most);
        Ok(Procedure { context, ..*self }.fit(Plan::on(&train), seed, share)?.members)
    }

    fn holds_out(&self) -> bool {
        let (settings, early_stopping) =
            (self.choices.settings, self.choices.early_stopping(&self.spec.architecture));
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
        let plan = fold
            .as_ref()
            .map_or(plan, |fold| Plan { validation: &fold.held_out, ..Plan::on(&fold.train) });
        let scores =
            projected.fit(self.context, plan.train, self.spec.architecture.hidden.is_empty())?;
        let (context, spec) =
            (&scores.context(self.context), &NetworkSpec { projected: None, ..self.spec.clone() });
        let mut trained = Procedure { context, spec, ..*self }.fit(plan, seed, share)?;
        let scoring = trained.cross_fit.0.iter_mut().flat_map(|part| &mut part.members);
        for member in trained.members.iter_mut().chain(scoring) {
            *member = scores.unproject(member.clone())?;
        }
        trained.member_reports[0].components = Some(scores.rank());
        Ok(Trained { prior: None, memory: None, ..trained })
    }

    pub fn fit(&self, plan: Plan, seed: Seed, share: f64) -> Result<Trained> {
        let (context, settings) = (self.context, self.choices.settings);
        if let Some(projected) = self.spec.projected {
            return self.fit_projected(projected, plan, seed, share);
        }
        if settings.boost > 0 {
            return boost::fit(self, plan, seed, share);
        }
        let (mut spec, mut share) = (self.spec.clone(), share);
        let mut path = None;
        if settings.alpha == Alpha::Cv {
            path = choose_alpha(self, plan, seed, 0.8 * share)?;
            share *= 0.2;
            spec.alpha = path.as_ref().map_or(spec.alpha, |path| path.best_alpha());
        }
        let early_stopping = self.choices.early_stopping(&spec.architecture);
        let fold = self.holds_out().then(|| context.hold_out(plan, seed.child(0))).flatten();
        let (train, held_out) =
            fold.as_ref().map_or((plan.train, &[][..]), |fold| (&fold.train, &fold.held_out));
        let folds = (early_stopping == EarlyStopping::Cv)
            .then(|| context.folds(plan, 10, 10, seed.child(0)));
        let folds = folds.filter(|folds| !folds.is_empty());

        let stop_on = if early_stopping == EarlyStopping::Holdout { held_out } else { &[] };
        let task = Task { train, held_out: stop_on, share: share / settings.n_init as f64 };
        let parts = match (&folds, &fold) {
            (Some(folds), _) => Parts::of_folds(context, folds),
            (None, Some(fold)) if !stop_on.is_empty() && !settings.prunes() => {
                Parts::of(context, std::slice::from_ref(fold), seed.child(0))
            }
            _ => Parts(Vec::new()),
        };
        let attempts = sound_attempts(context.job, settings.n_init, |attempt| {
            let start = |rows: &[u32]| {
                let start = self.start(rows, seed.child(1 + attempt))?;
                path.as_ref().map_or(Ok(start.clone()), |path| {
                    follow_path(context, &spec, path, rows, start)
                })
            };
            let mut contest = parts.contest();
            let (report, outcome) = if let Some(folds) = &folds {
                stop_by_folds(context, &spec, task, folds, start, &mut contest)?
            } else {
                let outcome = match parts.0.len() {
                    0 | 1 => spec.train(context, task, start(train)?)?,
                    _ => spec.train_in_contest(context, task, start(train)?, &mut contest)?,
                };
                (Report::new(&spec, &outcome), outcome)
            };
            Ok(((report, outcome), contest))
        })?;
        let (attempts, contests): (Vec<_>, Vec<_>) = attempts.into_iter().unzip();
        let best = attempts.into_iter().min_by(|(_, a), (_, b)| a.score.total_cmp(&b.score));
        let (mut report, mut outcome) = best.expect("an attempt has been sound");
        let mut contest = parts.contest();
        contests.into_iter().for_each(|other| contest.merge(other));
        let mut cross_fit = contest.cross_fit(|weights| vec![spec.member(weights)]);

        if settings.prunes() && !held_out.is_empty() {
            let task = Task { train, held_out, share: 0.0 };
            (outcome, report.pruning) =
                prune::prune(context, &spec, settings, task, outcome, seed)?;
            report.posterior.clone_from(&outcome.posterior);
        }
        if let Some(path) = path {
            report.alpha_path = path.losses;
            if cross_fit.is_empty() {
                cross_fit = path.cross_fit;
            }
        }
        let members = vec![spec.member(outcome.weights)];
        let validation_loss = (!stop_on.is_empty() || folds.is_some()).then_some(outcome.score);
        let member_reports = vec![MemberReport::new(&members[0], &report, validation_loss)];
        Ok(Trained {
            cross_fit,
            trained_on: fold.map(|fold| fold.into_owned().train),
            prior: Some(outcome.prior),
            memory: outcome.memory,
            ..Trained::new(members, member_reports, report)
        })
    }
}

/// The best of these networks. `resumed` is where an earlier call left off.
pub fn fit(
    context: &FitContext,
    choices: &Choices,
    networks: Vec<(Features, Architecture)>,
    resumed: Option<&Start>,
    plan: Plan,
    seed: Seed,
) -> Result<Trained> {
    let specs: Vec<_> = networks
        .into_iter()
        .map(|network| choices.spec(context, network))
        .collect::<Result<_>>()?;
    if specs.iter().all(|spec| spec.method.is_none()) {
        choices.settings.reject_stopping("on a linear model that is solved directly")?;
    }
    let procedure = |spec| Procedure { context, choices, spec, resumed };
    match &Vec::from_iter(specs.iter().map(procedure))[..] {
        [only] => fit_and_score(only, plan, seed),
        candidates => fit_best(candidates, plan, seed),
    }
}

/// Where the procedure cannot score itself, it is run again inside some folds.
fn fit_and_score(procedure: &Procedure, plan: Plan, seed: Seed) -> Result<Trained> {
    let Procedure { context, choices, resumed, .. } = *procedure;
    let is_wanted = choices.settings.is_scored(resumed.is_none()) && plan.validation.is_empty();
    if !is_wanted || procedure.scores_itself(plan) {
        return procedure.fit(plan, seed, 1.0);
    }
    let rows = if choices.settings.is_linear() { SCORED_ROWS_OF_LINEAR } else { SCORED_ROWS };
    let folds = crossfit::nested_folds(context, plan, rows, seed.child(0));
    let share = 1.0 / (folds.len() + 1) as f64;
    let within =
        |index: usize, train: &[u32]| procedure.fit_within(train, seed.child(1 + index), share);
    let score = || crossfit::nested(context, &folds, within);
    let (trained, cross_fit) = context.job.join(|| procedure.fit(plan, seed, share), score)?;
    Ok(Trained { cross_fit, ..trained })
}

/// Runs each candidate's whole procedure inside every fold, and refits the one with the least loss.
fn fit_best(candidates: &[Procedure], plan: Plan, seed: Seed) -> Result<Trained> {
    let context = candidates[0].context;
    let folds = context.folds(plan, CANDIDATE_FOLDS, CANDIDATE_FOLDS, seed.child(0));
    ensure!(
        !folds.is_empty(),
        Data,
        "there are too few rows or groups to choose among candidates by cross-validation; set \
         hidden"
    );
    let share = 1.0 / (candidates.len() * folds.len() + 1) as f64;
    let fitted = context.job.map(candidates.len() * folds.len(), |index| {
        let (candidate, fold) = (&candidates[index / folds.len()], index % folds.len());
        candidate.fit_within(&folds[fold].train, seed.child(1 + fold), share)
    })?;
    let parts = Parts::of(context, &folds, seed.child(0));
    let total_weight: f64 = parts.0.iter().map(|part| context.weight(&part.rows)).sum();
    let (mut contest, mut losses) = (parts.contest(), Vec::new());
    for by_fold in fitted.chunks(folds.len()) {
        let by_part = context.job.map(parts.0.len(), |index| {
            let part = &parts.0[index];
            Ok(context.loss(&by_fold[part.fold][0], &part.rows)? * context.weight(&part.rows))
        })?;
        losses.push(by_part.iter().sum::<f64>() / total_weight);
        contest.enter(&by_part, |fold| by_fold[fold].clone());
    }
    let best = (0..losses.len())
        .fold(0, |best, index| if losses[index] < losses[best] { index } else { best });

    let mut trained = candidates[best].fit(plan, seed, share)?;
    trained.cross_fit = contest.cross_fit(|members| members);
    trained.report.candidate_losses = losses;
    Ok(trained)
}
