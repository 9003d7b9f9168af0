//! From series to a fitted dynamic model.

mod assess;
mod blocks;
mod lags;
mod linear;
mod members;
mod settings;
mod stages;
mod structure;

use std::ops::Range;

use serde::Serialize;

use super::model::Runner;
use super::record::{Gaps, Scales};
use super::{DynamicModel, Equation, Record, Series};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::model::measures::Measures;
use crate::network::Layer;
use crate::parallel::Job;
use crate::solver::{History, StopReason};
pub use assess::measure;
use members::{Fitted, Plan};
use settings::Family;
pub use settings::Settings;
use structure::{Shape, Structure};

/// A hybrid model's step of integration is halved at most this often.
const HALVINGS: usize = 7;

pub struct Request<'a> {
    pub settings: Settings,
    pub names: &'a [String],
    pub series: Series<'a>,
    /// Rows from this one on are never trained on.
    pub validation_from: usize,
    /// The row before which a forecast starts.
    pub end: usize,
    pub equation: Option<&'a dyn Equation>,
}

#[derive(Serialize)]
pub struct Summary {
    pub shape: Shape,
    pub hidden: Vec<Layer>,
    pub n_weights: usize,
    pub n_windows: usize,
    /// Samples before the first that can be predicted.
    pub history_length: usize,
    /// Of a hybrid model, in the user's units.
    pub constants: Vec<f64>,
    /// For each member.
    pub horizons: Vec<usize>,
    /// These three are the first member's.
    pub solver: &'static str,
    pub history: History,
    pub stop_reason: StopReason,
    /// Of free runs.
    pub measures: Vec<(&'static str, Measures)>,
    /// Rows that were left out as typing slips.
    pub slips: Vec<usize>,
}

pub fn fit(job: &Job, request: &Request) -> Result<(DynamicModel, Summary)> {
    let Request { settings, series, .. } = request;
    limits::check(series.y.nrows(), limits::SAMPLES, "samples")?;
    let gaps = settings.family.gaps();
    let mut scales = Scales::learn(job, request.names, series, request.validation_from, gaps)?;
    scales.max_step = settings.max_step.map_or(scales.max_step, |step| step / scales.time_unit);
    let mut record = scales.record(job, series)?.0;
    let slips = record.cut_for_training();
    record.cut_at_missing_outputs(gaps);

    let (mut model, mut fitted) = (None, None::<Fitted>);
    for halving in 0..=HALVINGS {
        let (refined, places) = record.refined(&scales)?;
        let plan = Plan::new(job, request, &scales, (&refined, &places))?;
        let checks_step = gaps == Gaps::Inputs && settings.max_step.is_none() && halving < HALVINGS;
        let is_accurate = |weights: Vec<f64>, tolerance: f64| {
            let model = assemble(&scales, &plan.candidates[0], vec![weights]);
            let runner = Runner { job, model: &model, equation: request.equation };
            Ok::<_, Error>(!checks_step || assess::step_error(runner, &record)? <= tolerance)
        };
        if fitted.is_some() || !checks_step || is_accurate(plan.candidates[0].start(job, (&refined, &[]), settings.seed)?, 0.02)? {
            let found = plan.fit(fitted.take())?;
            let best = &found.members[0].fit;
            if is_accurate(best.weights.clone(), 0.2 * best.score.sqrt() + 1e-5)? {
                model = Some(conclude(job, request, &scales, (&record, &places), found)?);
                break;
            }
            fitted = Some(found);
        }
        scales.max_step = 0.5 * scales.max_step.min(1.0);
    }
    let (model, summary) = model.expect("the last step is accepted unchecked");
    Ok((model, Summary { slips, ..summary }))
}

fn assemble(scales: &Scales, structure: &Structure, weights: Vec<Vec<f64>>) -> DynamicModel {
    let system = structure.system.clone();
    let member = |weights| super::model::DynamicMember { weights, residuals: Vec::new() };
    DynamicModel {
        scales: scales.clone(),
        least_history: if matches!(structure.shape, Shape::Lags(_)) { system.history } else { system.lead() },
        system,
        members: weights.into_iter().map(member).collect(),
        end: None,
        prepared: Default::default(),
    }
}

/// `places` says where each of the record's rows is in the refined record that was trained on.
fn conclude(job: &Job, request: &Request, scales: &Scales, (record, places): (&Record, &[usize]), fitted: Fitted) -> Result<(DynamicModel, Summary)> {
    let Fitted { structure, members, solver } = fitted;
    let (equation, width) = (request.equation, record.layout.outputs);
    let weights = members.iter().map(|member| member.fit.weights.clone()).collect();
    let mut model = assemble(scales, &structure, weights);
    let train = blocks::within(&record.runs, 0..request.validation_from);
    let given = blocks::within(&record.runs, request.validation_from..usize::MAX);
    let runner = Runner { job, model: &model, equation };
    let [mut trained, mut held_out] = [(); 2].map(|()| vec![f64::NAN; record.rows() * width]);
    assess::simulate(runner, record, &train, &mut trained)?;
    assess::simulate(runner, record, &given, &mut held_out)?;
    for member in members.iter().filter(|_| given.is_empty()) {
        let row = |place: usize| places.partition_point(|&each| each < place);
        let parts: Vec<Range<usize>> = member.split.held_out.iter().map(|part| row(part.start)..row(part.end)).collect();
        let model = assemble(scales, &structure, vec![member.blind.clone()]);
        assess::simulate(Runner { model: &model, ..runner }, record, &parts, &mut held_out)?;
    }
    let by_role = [("train", trained), ("validation", held_out)].into_iter();
    let measures = by_role.filter_map(|(role, found)| Some((role, measure(request.series.y, &found)?))).collect();

    let last = record.runs.iter().find(|run| run.start < request.end && request.end <= run.end);
    let end = last.filter(|_| scales.gaps != Gaps::None).map(|run| assess::unless_refused(runner.settle(record, run.start..request.end)));
    model.end = end.transpose()?.flatten();
    let (held, own) = members.iter().filter_map(|member| member.one_step).fold((0.0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    let is_checked = members.iter().any(|member| member.one_step.is_some());
    if !matches!(request.settings.family, Family::Hybrid(_)) && (is_checked || model.system.networks[0].hidden.is_empty()) {
        for (member, kept) in members.iter().zip(&mut model.members) {
            let model = assemble(scales, &structure, vec![member.fit.weights.clone()]);
            kept.residuals = assess::residuals(Runner { job, model: &model, equation }, record, &train, (held / own).sqrt().max(1.0))?;
        }
    }
    let (system, first) = (&model.system, &members[0].fit);
    ensure!(first.weights.iter().all(|weight| weight.is_finite()), BlowUp, "training diverged; look for extreme values in u and y");
    let summary = Summary {
        hidden: system.networks[0].hidden.clone(),
        n_weights: system.n_weights(),
        n_windows: train.iter().map(|part| part.len().saturating_sub(system.history)).sum(),
        history_length: system.history,
        constants: match &request.settings.family {
            Family::Hybrid(hybrid) => hybrid.fitted_constants(&first.weights),
            _ => Vec::new(),
        },
        horizons: members.iter().map(|member| member.fit.horizon).collect(),
        solver,
        history: first.history.clone(),
        stop_reason: first.stop_reason,
        measures,
        slips: Vec::new(),
        shape: structure.shape,
    };
    Ok((model, summary))
}
