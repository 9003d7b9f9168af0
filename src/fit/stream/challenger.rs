//! More rows for a model that `fit` made, as a champion and a challenger.
//!
//! The *champion* answers. Each of its members moves towards the batch by that batch's share of all
//! the rows so far, so more rows of the same source do it no harm. The *challenger* is a copy of
//! its leading network that learns at a stream's full rate. Both are scored on each row before they
//! learn from it, and the challenger takes over when it is clearly ahead: the source has changed.

use rand::seq::SliceRandom;

use crate::data::{Data, Matrix, Rows};
use crate::error::{Error, Result};
use crate::fit::context::FitContext;
use crate::fit::mask;
use crate::fit::report::{MemberReport, Report, Trained};
use crate::fit::settings::{Alpha, Settings};
use crate::fit::spec::{NetworkSpec, Start, Task};
use crate::kernel::loss::Link;
use crate::model::{Challenger, Member, Model, Network, Predictor, Source};
use crate::optim::solver::{Descent, Memory, Method, Outcome, Schedule, Stopping};
use crate::random::Seed;

/// The challenger is scored, and then learns, in runs of so many rows, or in so many runs.
const RUN_ROWS: usize = 64;
const MOST_RUNS: usize = 200;
/// Its answers come from an average of its weights over about this many steps.
const AVERAGED_STEPS: f64 = 10.0;
/// The lead, in standard errors, at which it takes over.
const CLEAR_LEAD: f64 = 3.5;
/// A champion's member gets one more iteration for each so many rows to a weight.
const ROWS_PER_ITERATION: usize = 10;
const MOST_ITERATIONS: usize = 200;

pub fn challenger_of(model: &Model) -> Challenger {
    model.resume.challenger.clone().unwrap_or_else(|| Challenger::of(model.leading_member()))
}

/// Has member reports only if the challenger has taken over.
pub fn update(
    context: &FitContext,
    settings: &Settings,
    previous: &Model,
    rows: &[u32],
) -> Result<Trained> {
    let batch_weight = context.data.total_weight(Rows::Listed(rows));
    let mut trial = Trial {
        context,
        settings,
        challenger: challenger_of(previous),
        memory: previous.resume.memory.clone(),
    };
    let has_own_rate =
        matches!(settings.method, Some(Method::Descent(Descent { learning_rate: Some(_), .. })));
    let report = match trial.run(previous, rows) {
        Err(Error::Diverged { .. }) if !has_own_rate => {
            (trial.challenger, trial.memory) = (Challenger::of(previous.leading_member()), None);
            None
        }
        other => Some(other?),
    };
    let Trial { mut challenger, memory, .. } = trial;

    let (trained, weight) = match report {
        Some(report) if challenger.lead > CLEAR_LEAD * challenger.squares.sqrt() => {
            let (member, weight) = (challenger.average.clone(), challenger.weight);
            challenger.restart_trial();
            let reports = vec![MemberReport::new(&member, &report, None)];
            (Trained::new(vec![member], reports, report), weight)
        }
        _ => {
            let weight = previous.resume.weight + batch_weight;
            (nudge_all(context, &previous.members, rows, batch_weight / weight)?, weight)
        }
    };
    Ok(Trained { challenger: Some(challenger), weight: Some(weight), memory, ..trained })
}

fn nudge_all(
    context: &FitContext,
    members: &[Member],
    rows: &[u32],
    share: f64,
) -> Result<Trained> {
    let nudged = context.job.map(members.len(), |index| {
        let mut member = members[index].clone();
        let offset = earlier_stages(context, &member)?;
        let context = with_offset(context, offset.as_deref());
        let mut spec = plain_spec(&context, &member);
        let weights = &mut last_stage(&mut member).weights;
        let iterations = 1 + rows.len() / (ROWS_PER_ITERATION * weights.len());
        spec.stopping.max_iter = iterations.min(MOST_ITERATIONS);
        // Links that were masked, pruned or selected away stay so.
        if !spec.architecture.hidden.is_empty() {
            spec.masked = zeros(weights);
        }
        let task = Task { train: rows, held_out: &[], share: 0.5 / members.len() as f64 };
        let outcome = spec.train(&context, task, Start::at(weights.clone(), Seed(0)))?;
        for (weight, target) in weights.iter_mut().zip(&outcome.weights) {
            *weight += share * (target - *weight);
        }
        Ok((member, Report::new(&spec, &outcome)))
    })?;
    let (members, mut reports): (Vec<_>, Vec<_>) = nudged.into_iter().unzip();
    Ok(Trained::new(members, Vec::new(), reports.swap_remove(0)))
}

struct Trial<'a> {
    context: &'a FitContext<'a>,
    settings: &'a Settings,
    challenger: Challenger,
    memory: Option<Memory>,
}

impl Trial<'_> {
    fn run(&mut self, champion: &Model, rows: &[u32]) -> Result<Report> {
        // In time order a network could lead just by echoing the last few rows.
        let mut rows = rows.to_vec();
        rows.shuffle(&mut champion.resume.seed.child(champion.resume.weight as usize).rng());
        let offset = earlier_stages(self.context, &self.challenger.member)?;
        let context = with_offset(self.context, offset.as_deref());
        let (spec, mut last) = (self.spec(&context, rows.len())?, None);
        let runs = rows.len().div_ceil(RUN_ROWS).min(MOST_RUNS);
        for run in rows.chunks(rows.len().div_ceil(runs)) {
            self.score(&champion.members, run)?;
            let start = Start {
                memory: self.memory.take(),
                ..Start::at(
                    last_stage(&mut self.challenger.member).weights.clone(),
                    champion.resume.seed,
                )
            };
            let task = Task { train: run, held_out: &[], share: 0.5 / runs as f64 };
            let spec = NetworkSpec { alpha: spec.alpha / runs as f64, ..spec.clone() };
            let outcome = spec.train(&context, task, start)?;
            last = Some(Report::new(&spec, &outcome));
            self.take(outcome, steps(&spec, run.len()));
        }
        Ok(last.expect("a batch has a row"))
    }

    /// One epoch at a constant rate.
    fn spec(&self, context: &FitContext, rows: usize) -> Result<NetworkSpec> {
        let (settings, member) = (self.settings, &self.challenger.member);
        let mut spec = plain_spec(context, member);
        let architecture = &spec.architecture;
        let descent = match settings.method {
            Some(Method::Descent(descent)) => descent,
            _ => Descent::ADAM,
        };
        let fan_in = architecture.links.iter().map(|links| links.sources).sum();
        let descent = Descent { schedule: Schedule::Constant, ..descent }.sized(rows, fan_in);
        spec.masked = match settings.prunes() {
            true => zeros(&member.networks[0].weights),
            false => mask::masked_weights(
                architecture,
                &member.features.inputs,
                settings.mask.as_deref(),
            )?,
        };
        if let Alpha::Fixed(alpha) = settings.alpha {
            (spec.alpha, spec.penalty) = (alpha, settings.penalty);
        }
        (spec.method, spec.dropout) = (Some(Method::Descent(descent)), settings.dropout);
        Ok(spec)
    }

    /// Page's cumulative sum: the lead is counted from when it was last zero.
    fn score(&mut self, champion: &[Member], rows: &[u32]) -> Result<()> {
        let (context, own) = (self.context, &mut self.challenger);
        let losses = |members: &[Member]| {
            Ok::<_, Error>(context.row_losses(rows, &context.predict(members, rows)?))
        };
        let (champions, challengers) =
            (losses(champion)?, losses(std::slice::from_ref(&own.average))?);
        for (row, (champions, challengers)) in
            Rows::Listed(rows).iter().zip(champions.iter().zip(challengers))
        {
            let gain = context.data.weight(row) * (champions - challengers);
            own.lead += gain;
            own.squares += gain * gain;
            own.weight += context.data.weight(row);
        }
        if own.lead <= 0.0 || !own.squares.is_finite() {
            own.restart_trial();
        }
        Ok(())
    }

    fn take(&mut self, outcome: Outcome, steps: usize) {
        let share = 1.0 - (-(steps as f64) / AVERAGED_STEPS).exp();
        let averages = &mut last_stage(&mut self.challenger.average).weights;
        for (average, weight) in averages.iter_mut().zip(&outcome.weights) {
            *average += share * (weight - *average);
        }
        last_stage(&mut self.challenger.member).weights = outcome.weights;
        self.memory = outcome.memory;
    }
}

fn steps(spec: &NetworkSpec, rows: usize) -> usize {
    match spec.method {
        Some(Method::Descent(Descent { batch_size: Some(size), .. })) => rows.div_ceil(size),
        _ => 1,
    }
}

/// One iteration of L-BFGS with no penalty, for the member's last network.
fn plain_spec(context: &FitContext, member: &Member) -> NetworkSpec {
    let architecture = member.networks[member.networks.len() - 1].architecture.clone();
    NetworkSpec {
        alpha: 0.0,
        stopping: Stopping { max_iter: 1, tol: 1e-6, patience: usize::MAX },
        ..NetworkSpec::plain(context, member.features.clone(), architecture)
    }
}

fn zeros(weights: &[f64]) -> Vec<usize> {
    (0..weights.len()).filter(|&index| weights[index] == 0.0).collect()
}

/// Of a boosted member only this network learns.
fn last_stage(member: &mut Member) -> &mut Network {
    member.networks.last_mut().expect("a member has a network")
}

/// The offset that a boosted member's other networks give its last one.
fn earlier_stages(context: &FitContext, member: &Member) -> Result<Option<Vec<f64>>> {
    let networks = member.networks[..member.networks.len() - 1].to_vec();
    if networks.is_empty() {
        return Ok(None);
    }
    let predictor = Predictor {
        members: &[Member { weight: 1.0, networks, ..member.clone() }],
        link: Link::Identity,
        width: context.response.n_outputs,
        precision: context.precision,
        offset: context.data.offset,
    };
    predictor
        .run(context.job, Source::Encoded(context.data.x), Rows::First(context.n_rows))
        .map(Some)
}

fn with_offset<'a>(context: &FitContext<'a>, offset: Option<&'a [f64]>) -> FitContext<'a> {
    let offset = offset.map(|values| Matrix::new(values, context.response.n_outputs));
    FitContext { data: Data { offset: offset.or(context.data.offset), ..context.data }, ..*context }
}
