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
use crate::fit::report::{Report, Trained};
use crate::fit::settings::{Alpha, NetworkSettings};
use crate::fit::spec::{NetworkShape, NetworkSpec, RunRows, Start};
use crate::members::{Member, MemberKind, Multilayer};
use crate::model::{Challenger, Model};
use crate::optim::solver::{Descent, Memory, Method, Outcome, Schedule, Stopping};
use crate::random::Seed;

/// The challenger is scored, and then learns, in runs of this many rows, or in this many runs.
const RUN_ROWS: usize = 64;
const MOST_RUNS: usize = 200;
/// Its answers come from an average of its weights over about this many steps.
const AVERAGED_STEPS: f64 = 10.0;
/// The lead, in standard errors, at which it takes over.
const CLEAR_LEAD: f64 = 3.5;
/// A champion's member gets one more iteration for each this many rows to a weight.
const ROWS_PER_ITERATION: usize = 10;
const MOST_ITERATIONS: usize = 200;

pub fn challenger_of(model: &Model) -> Challenger {
    model
        .resume
        .challenger
        .clone()
        .unwrap_or_else(|| Challenger::of(model.leading_member()))
}

/// Has member reports only if the challenger has taken over.
pub fn update(
    context: &FitContext,
    network: &NetworkSettings,
    mask: Option<&[Vec<usize>]>,
    previous: &Model,
    rows: &[u32],
) -> Result<Trained> {
    let batch_weight = context.weight(rows);
    let mut trial = Trial {
        context,
        network,
        mask,
        challenger: challenger_of(previous),
        memory: previous.resume.memory.clone(),
    };
    let has_own_rate = matches!(
        network.solver,
        Some(Method::Descent(Descent {
            learning_rate: Some(_),
            ..
        }))
    );
    let report = match trial.run(previous, rows) {
        Err(Error::Diverged { .. }) if !has_own_rate => {
            trial.challenger = Challenger::of(&*previous.learner()?);
            trial.memory = None;
            None
        }
        other => Some(other?),
    };
    let Trial {
        mut challenger,
        memory,
        ..
    } = trial;

    let trained = match report {
        Some(report) if challenger.lead > CLEAR_LEAD * challenger.squares.sqrt() => {
            let weight = Some(challenger.weight);
            challenger.restart_trial();
            Trained {
                weight,
                ..Trained::of_one(challenger.average.clone(), report, None)
            }
        }
        _ => {
            let weight = previous.resume.weight + batch_weight;
            Trained {
                weight: Some(weight),
                ..nudge_all(context, &previous.members, rows, batch_weight / weight)?
            }
        }
    };
    Ok(Trained {
        challenger: Some(challenger),
        memory,
        ..trained
    })
}

/// Moves each member's last network this share of the way to its best on the rows.
fn nudge_all(
    context: &FitContext,
    members: &[Member],
    rows: &[u32],
    share: f64,
) -> Result<Trained> {
    let nudged = context.job.map(members.len(), |index| {
        let mut member = members[index].clone();
        if member.network().is_err() {
            return Ok((member, None));
        }
        let offset = earlier_stages(context, &member)?;
        let context = with_offset(context, offset.as_deref());
        let mut spec = plain_spec(&context, &member)?;
        let weights = &mut member.network_mut()?.weights;
        let iterations = 1 + rows.len() / (ROWS_PER_ITERATION * weights.len());
        spec.stopping.max_iter = iterations.min(MOST_ITERATIONS);
        // Links that were masked, pruned or selected away stay so.
        if !spec.architecture.hidden.is_empty() {
            spec.masked = zeros(weights);
        }
        let run_rows = RunRows {
            train: rows,
            held_out: &[],
            share: 0.5 / members.len() as f64,
        };
        let outcome = spec.train(&context, run_rows, Start::at(weights.clone(), Seed(0)))?;
        for (weight, target) in weights.iter_mut().zip(&outcome.weights) {
            *weight += share * (target - *weight);
        }
        Ok((member, Some(Report::new(&spec, &outcome))))
    })?;
    let (members, reports): (Vec<_>, Vec<_>) = nudged.into_iter().unzip();
    let report = reports
        .into_iter()
        .flatten()
        .next()
        .expect("the leading member is a network");
    Ok(Trained::new(members, Vec::new(), report))
}

struct Trial<'a> {
    context: &'a FitContext<'a>,
    network: &'a NetworkSettings,
    mask: Option<&'a [Vec<usize>]>,
    challenger: Challenger,
    memory: Option<Memory>,
}

impl Trial<'_> {
    fn run(&mut self, champion: &Model, rows: &[u32]) -> Result<Report> {
        // In time order a network could lead just by echoing the last few rows.
        let mut rows = rows.to_vec();
        rows.shuffle(
            &mut champion
                .resume
                .seed
                .child(champion.resume.weight as usize)
                .rng(),
        );
        let offset = earlier_stages(self.context, &self.challenger.member)?;
        let context = with_offset(self.context, offset.as_deref());
        let spec = self.spec(&context, rows.len())?;
        let mut last = None;
        let runs = rows.len().div_ceil(RUN_ROWS).min(MOST_RUNS);
        for run in rows.chunks(rows.len().div_ceil(runs)) {
            self.score(&champion.members, run)?;
            let start = Start {
                memory: self.memory.take(),
                ..Start::at(
                    self.challenger.member.network_mut()?.weights.clone(),
                    champion.resume.seed,
                )
            };
            let run_rows = RunRows {
                train: run,
                held_out: &[],
                share: 0.5 / runs as f64,
            };
            let spec = NetworkSpec {
                alpha: spec.alpha / runs as f64,
                ..spec.clone()
            };
            let outcome = spec.train(&context, run_rows, start)?;
            last = Some(Report::new(&spec, &outcome));
            self.take(outcome, steps(&spec, run.len()))?;
        }
        Ok(last.expect("a batch has a row"))
    }

    /// One epoch at a constant rate.
    fn spec(&self, context: &FitContext, rows: usize) -> Result<NetworkSpec> {
        let network = self.network;
        let member = &self.challenger.member;
        let mut spec = plain_spec(context, member)?;
        let architecture = &spec.architecture;
        let descent = match network.solver {
            Some(Method::Descent(descent)) => descent,
            _ => Descent::ADAM,
        };
        let fan_in = architecture.links.iter().map(|links| links.sources).sum();
        let descent = Descent {
            schedule: Schedule::Constant,
            ..descent
        }
        .sized(rows, fan_in);
        spec.masked = match network.prunes() {
            true => zeros(&member.network()?.weights),
            false => mask::masked_weights(architecture, &member.features.inputs, self.mask)?,
        };
        if let Alpha::Fixed(alpha) = network.alpha {
            spec.alpha = alpha;
            spec.penalty = network.penalty;
        }
        spec.method = Some(Method::Descent(descent));
        spec.dropout = network.dropout;
        Ok(spec)
    }

    /// Page's cumulative sum: the lead is counted from when it was last zero.
    fn score(&mut self, champion: &[Member], rows: &[u32]) -> Result<()> {
        let context = self.context;
        let own = &mut self.challenger;
        let losses = |members: &[Member]| {
            Ok::<_, Error>(
                context
                    .heads
                    .row_losses(&context.predict(members, rows)?, &context.targets(rows)),
            )
        };
        let champions = losses(champion)?;
        let challengers = losses(std::slice::from_ref(&own.average))?;
        for (row, (champions, challengers)) in Rows::Listed(rows)
            .iter()
            .zip(champions.iter().zip(challengers))
        {
            let gain = context.data().weight(row) * (champions - challengers);
            own.lead += gain;
            own.squares += gain * gain;
            own.weight += context.data().weight(row);
        }
        if own.lead <= 0.0 || !own.squares.is_finite() {
            own.restart_trial();
        }
        Ok(())
    }

    fn take(&mut self, outcome: Outcome, steps: usize) -> Result<()> {
        let share = 1.0 - (-(steps as f64) / AVERAGED_STEPS).exp();
        let averages = &mut self.challenger.average.network_mut()?.weights;
        for (average, weight) in averages.iter_mut().zip(&outcome.weights) {
            *average += share * (weight - *average);
        }
        self.challenger.member.network_mut()?.weights = outcome.weights;
        self.memory = outcome.memory;
        Ok(())
    }
}

fn steps(spec: &NetworkSpec, rows: usize) -> usize {
    match spec.method {
        Some(Method::Descent(Descent {
            batch_size: Some(size),
            ..
        })) => rows.div_ceil(size),
        _ => 1,
    }
}

/// One iteration of L-BFGS with no penalty, for the member's last network.
fn plain_spec(context: &FitContext, member: &Member) -> Result<NetworkSpec> {
    let mut features = member.features.clone();
    features
        .tables
        .iter_mut()
        .for_each(|table| table.is_trained = false);
    let shape = NetworkShape {
        features,
        architecture: member.network()?.architecture.clone(),
    };
    let plain = NetworkSpec::plain(context, shape);
    Ok(NetworkSpec {
        alpha: 0.0,
        basis: member.function().basis().cloned(),
        stopping: Stopping {
            max_iter: 1,
            ..plain.stopping
        },
        ..plain
    })
}

fn zeros(weights: &[f64]) -> Vec<usize> {
    (0..weights.len())
        .filter(|&index| weights[index] == 0.0)
        .collect()
}

/// Of a boosted member only the last network learns. This is the offset that the others give it.
fn earlier_stages(context: &FitContext, member: &Member) -> Result<Option<Vec<f64>>> {
    let [earlier @ .., _] = member.function().networks() else {
        return Ok(None);
    };
    if earlier.is_empty() {
        return Ok(None);
    }
    let kind = MemberKind::Network(Multilayer {
        stages: earlier.to_vec(),
    });
    let earlier = Member::alone(member.features.clone(), member.precision, kind);
    context
        .outputs(&[earlier], Rows::First(context.source.n_rows))
        .map(Some)
}

fn with_offset<'a>(context: &FitContext<'a>, offset: Option<&'a [f64]>) -> FitContext<'a> {
    let offset = offset.map(|values| Matrix::new(values, context.heads.n_outputs()));
    context.with_data(Data {
        offset: offset.or(context.data().offset),
        ..*context.data()
    })
}
