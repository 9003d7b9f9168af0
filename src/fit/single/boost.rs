//! Boosting: each small network is fitted with the sum of those before it as its offset.
//!
//! Every stage but the last is shrunk by the rate. Validation chooses which is the last.

use super::{Procedure, sound_attempts};
use crate::data::{Data, Matrix, Rows};
use crate::error::Result;
use crate::fit::context::{FitContext, Plan};
use crate::fit::crossfit::{CrossFit, Parts};
use crate::fit::report::{MemberReport, Report, Trained};
use crate::fit::settings::EarlyStopping;
use crate::fit::spec::Task;
use crate::kernel::loss::Link;
use crate::model::{Member, Network, Predictor, Source};
use crate::random::Seed;
use crate::simd::slice::{add_scaled, scale};

/// Stages to wait for a better validation loss, at a rate of one.
const PATIENCE: f64 = 2.0;

fn shrink(network: &mut Network, rate: f64) {
    let architecture = &network.architecture;
    scale(&mut network.weights[architecture.output_links().start..], rate);
}

pub fn fit(procedure: &Procedure, plan: Plan, seed: Seed, share: f64) -> Result<Trained> {
    let (context, spec, settings) = (procedure.context, procedure.spec, procedure.choices.settings);
    let fold = context.hold_out(plan, seed.child(0));
    let (train, held_out) =
        fold.as_ref().map_or((plan.train, &[][..]), |fold| (&fold.train, &fold.held_out));
    let stages = if fold.is_some() { settings.boost } else { 1 };
    let stop_on = if settings.early_stopping == EarlyStopping::Holdout { held_out } else { &[] };
    let task = Task { train, held_out: stop_on, share: share / (stages * settings.n_init) as f64 };

    let (width, rows) = (
        spec.architecture.n_outputs,
        train.iter().chain(held_out).max().map_or(0, |&last| last as usize + 1),
    );
    let given =
        |at: usize| context.data.offset.map_or(0.0, |offset| offset.get(at / width, at % width));
    let mut sums: Vec<f64> =
        (0..rows * width).map(|at| given(at) + context.intercepts[at % width]).collect();
    let (mut networks, mut losses, mut best) =
        (Vec::new(), Vec::new(), None::<(usize, Network, Report)>);
    let zeros = vec![0.0; width];
    let folds = fold.as_deref().map_or(&[][..], std::slice::from_ref);
    let parts = Parts::of(context, folds, seed.child(0));
    let mut contest = parts.contest();
    for stage in 0..stages {
        let data = Data { offset: Some(Matrix::new(&sums, width)), ..context.data };
        let context = FitContext { data, intercepts: &zeros, ..*context };
        let procedure = Procedure { context: &context, ..*procedure };
        let attempts = sound_attempts(context.job, settings.n_init, |attempt| {
            spec.train(
                &context,
                task,
                procedure.start(train, seed.child(1 + stage).child(attempt))?,
            )
        })?;
        let outcome = attempts
            .into_iter()
            .min_by(|a, b| a.score.total_cmp(&b.score))
            .expect("an attempt has been sound");
        let summed =
            |rows: &[u32]| Ok(spec.loss(&context, &outcome.weights, rows)? * context.weight(rows));
        let by_part =
            parts.0.iter().map(|part| summed(&part.rows)).collect::<Result<Vec<f64>>>()?;
        losses.push(match fold {
            Some(_) => by_part.iter().sum::<f64>() / context.weight(held_out),
            None => outcome.score,
        });
        let report = Report::new(spec, &outcome);
        let mut member = spec.member(outcome.weights);
        contest.enter(&by_part, |_| (stage, member.networks[0].clone()));
        if best.as_ref().is_none_or(|best| losses[stage] < losses[best.0]) {
            best = Some((stage, member.networks[0].clone(), report));
        } else if best.as_ref().is_some_and(|best| {
            (stage - best.0) as f64 >= (PATIENCE / settings.boost_rate).max(5.0)
        }) {
            break;
        }
        shrink(&mut member.networks[0], settings.boost_rate);
        let members = std::slice::from_ref(&member);
        let predictor = Predictor {
            members,
            link: Link::Identity,
            width,
            precision: context.precision,
            offset: data.offset,
        };
        sums = predictor.run(context.job, Source::Encoded(data.x), Rows::First(rows))?;
        networks.append(&mut member.networks);
    }

    let ending_with = |(stage, mut last): (usize, Network)| {
        let biases = last.architecture.output_links().biases();
        add_scaled(&mut last.weights[biases], 1.0, context.intercepts);
        let networks = networks[..stage].iter().cloned().chain([last]).collect();
        vec![Member {
            weight: 1.0,
            fold: None,
            features: spec.features.clone(),
            basis: None,
            networks,
        }]
    };
    let (stage, last, mut report) = best.expect("there is at least one stage");
    let members = ending_with((stage, last));
    // Stages that were each stopped on the held-out rows have all been steered by both parts.
    let cross_fit =
        if stop_on.is_empty() { contest.cross_fit(ending_with) } else { CrossFit::default() };
    let member_reports =
        vec![MemberReport::new(&members[0], &report, fold.is_some().then_some(losses[stage]))];
    report.stage_losses = losses;
    let trained_on = fold.map(|fold| fold.into_owned().train);
    Ok(Trained { cross_fit, trained_on, ..Trained::new(members, member_reports, report) })
}
