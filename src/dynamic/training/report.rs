//! From trained members to the finished model, and what is said of it.

use std::borrow::Cow;

use serde::Serialize;

use super::assess;
use super::ensemble::{Ensemble, Fold, Member, Trained};
use super::faults::fault::Finding;
use super::plan::Plan;
use super::settings::Family;
use super::structure::Shape;
use super::tuned::accuracy::MOST_SPENT;
use crate::data::View2;
use crate::dynamic::accuracy::{Accuracy, Errors, Sums};
use crate::dynamic::diagram::system::Role;
use crate::dynamic::envelope::Envelope;
use crate::dynamic::model::{DynamicModel, State};
use crate::dynamic::record::Gaps;
use crate::dynamic::run::trace::Trace;
use crate::dynamic::scales::Scales;
use crate::dynamic::statistics::mean;
use crate::error::Result;
use crate::heads::measures::Measures;
use crate::kernel::Layer;
use crate::optim::solver::{History, StopReason};
use crate::simd::slice;

/// The lengths of free run whose errors are reported, besides the longest.
const REPORTED_STEPS: [usize; 12] = [1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000];
/// One member, as `members_` shows it.
#[derive(Serialize)]
pub struct MemberReport {
    pub shape: Shape,
    pub hidden: Vec<Layer>,
    pub n_weights: usize,
    pub horizon: usize,
    /// Its usual part in the prediction.
    pub weight: f64,
}

/// Each output's RMSE over held-out free runs of this many steps, in the user's units.
#[derive(Serialize)]
pub struct HorizonReport {
    pub steps: usize,
    pub rmse: Vec<f64>,
    /// `None` if there is no linear model beside this one.
    pub linear_rmse: Option<Vec<f64>>,
}

/// What Python is told of a fit, besides the model.
#[derive(Serialize)]
pub struct Summary {
    pub members: Vec<MemberReport>,
    /// These three are the first member's.
    pub solver: &'static str,
    pub history: History,
    pub stop_reason: StopReason,
    pub n_windows: usize,
    /// Samples before the first that can be predicted.
    pub history_length: usize,
    /// Of a hybrid model, in the user's units.
    pub constants: Vec<f64>,
    /// Of free runs, of which the longest held-out one has `validation_steps`.
    pub measures: Vec<(&'static str, Vec<Measures>)>,
    pub validation_steps: usize,
    pub by_horizon: Vec<HorizonReport>,
    pub left_out: Vec<Finding>,
    /// Rows that were left out as typing slips.
    pub slips: Vec<usize>,
}

/// The errors at round lengths of run, and at the longest.
fn by_horizon(errors: &Errors, has_linear: bool) -> Vec<HorizonReport> {
    let round = REPORTED_STEPS.into_iter();
    let lengths = round
        .filter(|&steps| steps < errors.steps())
        .chain([errors.steps()]);
    let report = |steps: usize| {
        // Each step counts equally, as in one run of that length.
        let rmse = |squares: fn(&Sums) -> f64| -> Vec<f64> {
            let of_output = |own: &Vec<Sums>| {
                own[..steps]
                    .iter()
                    .map(|sums| squares(sums) / sums.weight)
                    .collect::<Vec<_>>()
            };
            errors
                .by_output
                .iter()
                .map(|own| mean(of_output(own)).sqrt())
                .collect()
        };
        let linear_rmse = has_linear.then(|| rmse(|sums| sums.linear_for_user));
        HorizonReport {
            steps,
            rmse: rmse(|sums| sums.blended_for_user),
            linear_rmse,
        }
    };
    lengths
        .map(report)
        .filter(|report| !report.rmse.iter().all(|rmse| rmse.is_nan()))
        .collect()
}

impl MemberReport {
    fn new(member: &Member, weight: f64, scales: &Scales) -> Self {
        let Member { structure, fit } = member;
        let system = &structure.system;
        let hidden = system
            .has(Role::Main)
            .then(|| system.network(Role::Main).hidden.clone());
        Self {
            shape: structure.shape.clone(),
            hidden: hidden.unwrap_or_default(),
            n_weights: system.n_weights(),
            horizon: fit.horizon.div_ceil(scales.substeps(1.0)),
            weight,
        }
    }
}

/// The longest free run that is measured. Inputs keep a plant on course through a whole part, but
/// a series is only run for the length of a forecast.
fn run_length(plan: &Plan) -> usize {
    let is_forecast = plan.record.layout.inputs == 0 && plan.request.equation.is_none();
    if is_forecast {
        plan.runs().steps
    } else {
        usize::MAX
    }
}

/// The free runs of each fold's ensemble on its held-out rows.
struct Validation {
    trace: Trace,
    /// Of runs from many origins. A hybrid model has none.
    errors: Errors,
    longest_run: usize,
}

fn validate(plan: &Plan, folds: &[Fold], envelope: &Envelope) -> Result<Validation> {
    let mut trace = Trace::new(plan.record)?;
    // The user's own validation samples may be measured more or less densely than the others.
    let mut record = Cow::Borrowed(plan.record);
    if record.is_interpolated && !plan.given.held_out.is_empty() {
        record
            .to_mut()
            .measure_density(&plan.in_record(&plan.given.held_out));
    }
    let mut errors = Vec::new();
    let mut longest_run = 0;
    for Fold { split, ensemble } in folds {
        let model = ensemble.model(plan.scales, envelope);
        let runner = plan.runner(&model);
        let parts = plan.in_record(&split.held_out);
        let longest = assess::simulate(runner, &record, &parts, run_length(plan), &mut trace)?;
        longest_run = longest_run.max(longest);
        if plan.request.equation.is_none() {
            errors.push(runner.rolling(&record, &parts, plan.runs())?);
        }
    }
    Ok(Validation {
        trace,
        errors: Errors::pooled(&errors),
        longest_run,
    })
}

/// The state from which forecasts start. `None` if the data end in a gap, or the model is static.
fn final_state(plan: &Plan, model: &DynamicModel) -> Result<Option<State>> {
    let end = plan.request.end;
    match plan
        .record
        .runs
        .iter()
        .find(|run| run.start < end && end <= run.end)
    {
        Some(run) if plan.scales.gaps != Gaps::None => {
            assess::unless_refused(plan.runner(model).settle(plan.record, run.start..end))
        }
        _ => Ok(None),
    }
}

/// The factor by which Akaike's final prediction error raises training residuals. A single
/// network needs it, since its one held-out block says little.
fn final_prediction_factor(plan: &Plan, n_weights: usize) -> f64 {
    let measurements = plan.record.layout.outputs * plan.samples();
    let spent = (n_weights as f64 / measurements as f64).min(MOST_SPENT);
    ((1.0 + spent) / (1.0 - spent)).sqrt()
}

/// Measures the trained model and summarises it. `y` is in the user's units, with NaN where it is not to be scored.
pub fn conclude(plan: &Plan, y: View2<f64>, trained: Trained) -> Result<(DynamicModel, Summary)> {
    let Plan { record, scales, .. } = *plan;
    let Trained {
        finished,
        mut folds,
    } = trained;
    let mut model = plan.model(&finished);
    let is_committee = !finished.blend.linear_weights.is_empty();
    if !plan.given.held_out.is_empty() && (folds.len() > 1 || plan.request.equation.is_some()) {
        folds = vec![Fold {
            split: plan.given.clone(),
            ensemble: finished.clone(),
        }];
    }
    // A single network has no linear members to fall back on, so it runs with no envelope.
    let envelope = if is_committee {
        plan.envelope.clone()
    } else {
        Envelope::default()
    };
    let steps = run_length(plan);

    let train = plan.in_record(&plan.given.train);
    let mut on_training = Trace::new(record)?;
    assess::simulate(plan.runner(&model), record, &train, steps, &mut on_training)?;
    let Validation {
        trace: on_held_out,
        errors,
        longest_run,
    } = validate(plan, &folds, &envelope)?;
    let held_out_samples = on_held_out
        .values
        .iter()
        .filter(|value| !value.is_nan())
        .count()
        / y.ncols();
    model.accuracy = Accuracy::new(&errors, held_out_samples);
    let measure = |(role, trace): (&'static str, Trace)| {
        Some((
            role,
            assess::measure(y, &trace.for_user(scales), plan.request.weights)?,
        ))
    };
    let measures = [("train", on_training), ("validation", on_held_out)]
        .into_iter()
        .filter_map(measure)
        .collect();

    model.end = final_state(plan, &model)?;
    if !model.accuracy.mean_squares.is_empty() {
        for (member, kept) in finished.members.iter().zip(&mut model.members) {
            let alone = Ensemble::alone(member.clone()).model(scales, &envelope);
            kept.residuals = assess::residuals(plan.runner(&alone), record, &train)?;
            if !is_committee {
                slice::scale(
                    &mut kept.residuals,
                    final_prediction_factor(plan, kept.weights.len()),
                );
            }
        }
    }

    let report = |(member, weight)| MemberReport::new(member, weight, scales);
    let first = &finished.main_member().fit;
    let predictable = Vec::from_iter(
        train
            .iter()
            .map(|part| part.start + model.history()..part.end),
    );
    let summary = Summary {
        members: finished
            .members
            .iter()
            .zip(model.member_weights())
            .map(report)
            .collect(),
        solver: first.solver,
        history: first.history.clone(),
        stop_reason: first.stop_reason,
        n_windows: match scales.gaps {
            Gaps::Any => record.measured_rows(&predictable),
            _ => predictable.iter().map(ExactSizeIterator::len).sum(),
        },
        history_length: model.history(),
        constants: match &plan.settings().family {
            Family::Hybrid(hybrid) => hybrid.fitted_constants(&first.weights),
            _ => Vec::new(),
        },
        measures,
        validation_steps: longest_run,
        by_horizon: by_horizon(
            &errors,
            folds
                .iter()
                .all(|fold| !fold.ensemble.blend.linear_weights.is_empty()),
        ),
        left_out: Vec::new(),
        slips: Vec::new(),
    };
    Ok((model, summary))
}
