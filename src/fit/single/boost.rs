//! Boosting: each small network is fitted with the sum of those before it as its offset.
//!
//! Every stage but the last is shrunk by the rate. Validation chooses which is the last.

use super::procedure::{Procedure, sound_attempts};
use crate::data::{Data, Matrix, Rows};
use crate::error::Result;
use crate::fit::context::{FitContext, InMemory, Plan};
use crate::fit::crossfit::{CrossFit, Parts};
use crate::fit::report::{Report, Trained};
use crate::fit::settings::EarlyStopping;
use crate::fit::spec::RunRows;
use crate::fit::tuned::single::{BOOST_PATIENCE, LEAST_BOOST_PATIENCE};
use crate::members::{Member, MemberKind, Multilayer, Network};
use crate::random::Seed;
use crate::simd::slice::{add_scaled, scale};

/// A stage as it would be if it were the last: at its full size.
#[derive(Clone)]
struct LastStage {
    position: usize,
    network: Network,
}

pub fn fit(
    procedure: &Procedure<InMemory>,
    most_stages: usize,
    rate: f64,
    plan: Plan,
    seed: Seed,
    share: f64,
) -> Result<Trained> {
    let Procedure {
        context,
        spec,
        choices,
        ..
    } = *procedure;
    let n_init = choices.network.n_init;
    let fold = context.hold_out(plan, seed.child(0));
    let (train, held_out) = plan.split_by(fold.as_deref());
    let most_stages = if fold.is_some() { most_stages } else { 1 };
    let stop_on = if choices.network.early_stopping == EarlyStopping::Holdout {
        held_out
    } else {
        &[]
    };
    let rows = RunRows {
        train,
        held_out: stop_on,
        share: share / (most_stages * n_init) as f64,
    };
    let parts = Parts::of(
        context,
        fold.as_deref().map_or(&[][..], std::slice::from_ref),
        seed.child(0),
    );

    let width = spec.architecture.n_outputs;
    let n_rows = train
        .iter()
        .chain(held_out)
        .max()
        .map_or(0, |&last| last as usize + 1);
    let given = |at: usize| {
        context
            .data()
            .offset
            .map_or(0.0, |offset| offset.get(at / width, at % width))
    };
    let mut sums =
        Vec::from_iter((0..n_rows * width).map(|at| given(at) + context.intercepts[at % width]));
    let zeros = vec![0.0; width];
    let mut contest = parts.contest();
    let mut shrunk = Vec::new();
    let mut losses = Vec::new();
    let mut best: Option<(LastStage, Report)> = None;
    for position in 0..most_stages {
        let data = Data {
            offset: Some(Matrix::new(&sums, width)),
            ..*context.data()
        };
        let context = &FitContext {
            intercepts: &zeros,
            ..context.with_data(data)
        };
        let procedure = Procedure {
            context,
            ..*procedure
        };
        let attempts = sound_attempts(context.job, n_init, |attempt| {
            spec.train(
                context,
                rows,
                procedure.start(train, seed.child(1 + position).child(attempt))?,
            )
        })?;
        let outcome = attempts
            .into_iter()
            .min_by(|a, b| a.score.total_cmp(&b.score))
            .expect("an attempt has been sound");
        let summed = |rows: &[u32]| {
            Ok(spec.mean_loss(context, &outcome.weights, rows)? * context.weight(rows))
        };
        let by_part = parts
            .0
            .iter()
            .map(|part| summed(&part.rows))
            .collect::<Result<Vec<f64>>>()?;
        losses.push(match fold {
            Some(_) => by_part.iter().sum::<f64>() / context.weight(held_out),
            None => outcome.score,
        });
        let report = Report::new(spec, &outcome);
        let mut member = spec.member(outcome.weights);
        let stage = LastStage {
            position,
            network: member.network()?.clone(),
        };
        contest.enter(&by_part, |_| stage.clone());
        match best.as_ref().map(|(best, _)| best.position) {
            Some(lowest) if losses[position] >= losses[lowest] || losses[position].is_nan() => {
                if (position - lowest) as f64 >= (BOOST_PATIENCE / rate).max(LEAST_BOOST_PATIENCE) {
                    break;
                }
            }
            _ => best = Some((stage, report)),
        }
        let network = member.network_mut()?;
        scale(
            &mut network.weights[network.architecture.output_links().start..],
            rate,
        );
        shrunk.push(network.clone());
        sums = context.outputs(&[member], Rows::First(n_rows))?;
    }

    let ending_with = |LastStage {
                           position,
                           mut network,
                       }| {
        let biases = network.architecture.output_links().biases();
        add_scaled(&mut network.weights[biases], 1.0, context.intercepts);
        let stages = shrunk[..position]
            .iter()
            .cloned()
            .chain([network])
            .collect();
        Member::alone(
            spec.features.clone(),
            spec.member_precision,
            MemberKind::Network(Multilayer { stages }),
        )
    };
    let (last, report) = best.expect("there is at least one stage");
    let validation_loss = fold.is_some().then_some(losses[last.position]);
    // Stages that were each stopped on the held-out rows have all been steered by both parts.
    let cross_fit = match stop_on.is_empty() {
        true => contest.cross_fit(context, |last| vec![ending_with(last)]),
        false => CrossFit::default(),
    };
    let trained = Trained::of_one(
        ending_with(last),
        Report {
            stage_losses: losses,
            ..report
        },
        validation_loss,
    );
    Ok(Trained {
        cross_fit,
        trained_on: fold.map(|fold| fold.into_owned().train),
        ..trained
    })
}
