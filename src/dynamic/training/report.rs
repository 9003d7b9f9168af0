//! From trained members to the finished model, and what is said of it.

use std::borrow::Cow;

use serde::Serialize;

use super::assess;
use super::committee::{Member, Trained};
use super::faults::Finding;
use super::plan::Plan;
use super::settings::Family;
use super::structure::Shape;
use crate::data::View2;
use crate::dynamic::rolling::{Errors, Sums};
use crate::dynamic::{Accuracy, DynamicModel, Envelope, Gaps, Trace};
use crate::error::Result;
use crate::kernel::Layer;
use crate::model::measures::Measures;
use crate::optim::solver::{History, StopReason};
use crate::simd::slice;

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
    pub measures: Vec<(&'static str, Measures)>,
    pub validation_steps: usize,
    pub by_horizon: Vec<HorizonReport>,
    pub left_out: Vec<Finding>,
    /// Rows that were left out as typing slips.
    pub slips: Vec<usize>,
}

/// At 1, 2, 5, 10, 20 and so on, and at the longest run.
fn by_horizon(errors: &Errors, has_linear: bool) -> Vec<HorizonReport> {
    let round = (0..4).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
    let lengths = round.filter(|&steps| steps < errors.steps()).chain([errors.steps()]);
    let report = |steps: usize| {
        // Each step has an equal say, as in one run of that length.
        let rmse = |squares: fn(&Sums) -> f64| -> Vec<f64> {
            let of_output = |own: &Vec<Sums>| {
                own[..steps].iter().map(|sums| squares(sums) / sums.weight).collect::<Vec<_>>()
            };
            errors
                .0
                .iter()
                .map(|own| crate::dynamic::statistics::mean(of_output(own)).sqrt())
                .collect()
        };
        let linear_rmse = has_linear.then(|| rmse(|sums| sums.linear_for_user));
        HorizonReport { steps, rmse: rmse(|sums| sums.blended_for_user), linear_rmse }
    };
    lengths.map(report).filter(|report| !report.rmse.iter().all(|rmse| rmse.is_nan())).collect()
}

/// `y` is in the user's units, with NaN where it is not to be scored.
pub fn conclude(plan: &Plan, y: View2<f64>, trained: Trained) -> Result<(DynamicModel, Summary)> {
    let Plan { record, scales, .. } = *plan;
    let Trained { finished, mut folds } = trained;
    let mut model = finished.model(scales, plan.envelope);
    let is_committee = !finished.blend.linear_weights.is_empty();
    if !plan.given.held_out.is_empty() && (folds.len() > 1 || plan.request.equation.is_some()) {
        folds = vec![(plan.given.clone(), finished.clone())];
    }
    // One network falls back on nothing.
    let envelope = if is_committee { plan.envelope.clone() } else { Envelope::default() };
    // A plant runs through each part, but a series has nothing to keep it on course.
    let steps = if record.layout.inputs == 0 && plan.request.equation.is_none() {
        plan.runs().steps
    } else {
        usize::MAX
    };

    let train = plan.in_record(&plan.given.train);
    let mut on_training = Trace::new(record)?;
    assess::simulate(plan.runner(&model), record, &train, steps, &mut on_training)?;
    let mut on_held_out = Trace::new(record)?;
    // The user's own validation samples may be measured more or less densely than the others.
    let mut scored = Cow::Borrowed(record);
    if record.is_interpolated && !plan.given.held_out.is_empty() {
        scored.to_mut().judge_density(&plan.in_record(&plan.given.held_out));
    }
    let mut errors = Vec::new();
    let mut validation_steps = 0;
    for (split, team) in &folds {
        let stand_in = team.model(scales, &envelope);
        let parts = plan.in_record(&split.held_out);
        let longest =
            assess::simulate(plan.runner(&stand_in), &scored, &parts, steps, &mut on_held_out)?;
        validation_steps = validation_steps.max(longest);
        if plan.request.equation.is_none() {
            errors.push(plan.runner(&stand_in).rolling(&scored, &parts, plan.runs())?);
        }
    }
    let errors = Errors::pooled(&errors);
    let held_out_samples =
        on_held_out.values.iter().filter(|value| !value.is_nan()).count() / y.ncols();
    model.accuracy = Accuracy::new(&errors, held_out_samples);
    let measure = |(role, trace): (&'static str, Trace)| {
        Some((role, assess::measure(y, &trace.for_user(scales), plan.request.weights)?))
    };
    let measures = [("train", on_training), ("validation", on_held_out)]
        .into_iter()
        .filter_map(measure)
        .collect();

    let end = plan.request.end;
    let last = record.runs.iter().find(|run| run.start < end && end <= run.end);
    if let Some(run) = last.filter(|_| scales.gaps != Gaps::None) {
        model.end = assess::unless_refused(plan.runner(&model).settle(record, run.start..end))?;
    }
    if !model.accuracy.mean_squares.is_empty() {
        for (member, kept) in finished.members.iter().zip(&mut model.members) {
            let alone = super::committee::Team::alone(member.clone()).model(scales, &envelope);
            kept.residuals = assess::residuals(plan.runner(&alone), record, &train)?;
            if !is_committee {
                // One held-out block says little, so Akaike's final prediction error is a floor.
                let spent =
                    (kept.weights.len() as f64 / (y.ncols() * plan.samples()) as f64).min(0.5);
                slice::scale(&mut kept.residuals, ((1.0 + spent) / (1.0 - spent)).sqrt());
            }
        }
    }

    let report = |(Member { structure, fit }, weight): (&Member, f64)| MemberReport {
        shape: structure.shape.clone(),
        hidden: structure
            .system
            .networks
            .first()
            .map_or(Vec::new(), |network| network.hidden.clone()),
        n_weights: structure.system.n_weights(),
        horizon: fit.horizon.div_ceil(scales.substeps(1.0)),
        weight,
    };
    let first = &finished.members[0].fit;
    let predictable =
        Vec::from_iter(train.iter().map(|part| part.start + model.history()..part.end));
    let summary = Summary {
        members: finished.members.iter().zip(model.member_weights()).map(report).collect(),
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
        validation_steps,
        by_horizon: by_horizon(
            &errors,
            folds.iter().all(|(_, team)| !team.blend.linear_weights.is_empty()),
        ),
        left_out: Vec::new(),
        slips: Vec::new(),
    };
    Ok((model, summary))
}
