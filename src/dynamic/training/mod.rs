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

use super::model::{DynamicMember, Runner};
use super::record::{Gaps, Scales};
use super::{DynamicModel, Equation, Record, Series};
use crate::error::{Error, Result};
use crate::limits;
use crate::model::measures::Measures;
use crate::network::Layer;
use crate::parallel::Job;
use crate::solver::{History, StopReason};
pub use assess::measure;
use members::{Member, Plan};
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
pub struct MemberReport {
    pub shape: Shape,
    pub hidden: Vec<Layer>,
    pub n_weights: usize,
    pub horizon: usize,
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

    let (mut earlier, mut halvings) = (None, 0);
    loop {
        let (refined, places) = record.refined(&scales)?;
        let plan = Plan::new(job, request, &scales, (&refined, &places))?;
        let checks_step =
            gaps == Gaps::Inputs && settings.max_step.is_none() && halvings < HALVINGS;
        let is_accurate = |weights: &[f64], tolerance: f64| {
            let model = assemble(&scales, [(&plan.candidates[0], weights)]);
            let runner = Runner { job, model: &model, equation: request.equation };
            Ok::<_, Error>(!checks_step || assess::step_error(runner, &record)? <= tolerance)
        };
        if earlier.is_some() || is_accurate(&plan.candidates[0].blank(settings.seed), 0.02)? {
            let mut members = plan.fit(earlier.take())?;
            if is_accurate(&members[0].fit.weights, 0.2 * members[0].fit.score.sqrt() + 1e-5)? {
                let (model, summary) =
                    conclude(job, request, &scales, (&record, &places), members)?;
                return Ok((model, Summary { slips, ..summary }));
            }
            earlier = members.pop();
        }
        (scales.max_step, halvings) = (0.5 * scales.max_step.min(1.0), halvings + 1);
    }
}

fn assemble<'a>(
    scales: &Scales,
    members: impl IntoIterator<Item = (&'a Structure, &'a [f64])>,
) -> DynamicModel {
    let mut least_history = 0;
    let member = |(structure, weights): (&Structure, &[f64])| {
        let (system, has_lags) =
            (structure.system.clone(), matches!(structure.shape, Shape::Lags(_)));
        least_history = least_history.max(if has_lags { system.history } else { system.lead() });
        DynamicMember { system, weights: weights.to_vec(), residuals: Vec::new() }
    };
    let members = members.into_iter().map(member).collect();
    DynamicModel {
        scales: scales.clone(),
        members,
        least_history,
        end: None,
        prepared: Default::default(),
    }
}

/// `places` says where each of the record's rows is in the refined record that was trained on.
fn conclude(
    job: &Job,
    request: &Request,
    scales: &Scales,
    (record, places): (&Record, &[usize]),
    members: Vec<Member>,
) -> Result<(DynamicModel, Summary)> {
    let (equation, width) = (request.equation, record.layout.outputs);
    let mut model =
        assemble(scales, members.iter().map(|member| (&member.structure, &member.fit.weights[..])));
    let train = blocks::within(&record.runs, 0..request.validation_from);
    let given = blocks::within(&record.runs, request.validation_from..usize::MAX);
    let runner = Runner { job, model: &model, equation };
    let [mut trained, mut held_out] = [(); 2].map(|()| vec![f64::NAN; record.rows() * width]);
    assess::simulate(runner, record, &train, &mut trained)?;
    assess::simulate(runner, record, &given, &mut held_out)?;
    for member in members.iter().filter(|_| given.is_empty()) {
        let row = |place: usize| places.partition_point(|&each| each < place);
        let parts: Vec<Range<usize>> =
            member.split.held_out.iter().map(|part| row(part.start)..row(part.end)).collect();
        let model = assemble(scales, [(&member.structure, &member.blind[..])]);
        assess::simulate(Runner { model: &model, ..runner }, record, &parts, &mut held_out)?;
    }
    let by_role = [("train", trained), ("validation", held_out)].into_iter();
    let measures = by_role
        .filter_map(|(role, found)| Some((role, measure(request.series.y, &found)?)))
        .collect();

    let last = record.runs.iter().find(|run| run.start < request.end && request.end <= run.end);
    let end = last
        .filter(|_| scales.gaps != Gaps::None)
        .map(|run| assess::unless_refused(runner.settle(record, run.start..request.end)));
    model.end = end.transpose()?.flatten();
    let (held, own) = members
        .iter()
        .filter_map(|member| member.one_step)
        .fold((0.0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
    // One block alone says little, so Akaike's final prediction error sets a floor.
    let spent = (members[0].fit.weights.len() as f64
        / (width * record.measured_rows(&train)) as f64)
        .min(0.5);
    let inflation = (held / own)
        .max(if members.len() > 1 { 1.0 } else { (1.0 + spent) / (1.0 - spent) })
        .sqrt();
    let is_checked = members.iter().any(|member| member.one_step.is_some());
    for (member, kept) in
        members.iter().zip(&mut model.members).filter(|_| equation.is_none() && is_checked)
    {
        let model = assemble(scales, [(&member.structure, &member.fit.weights[..])]);
        kept.residuals =
            assess::residuals(Runner { job, model: &model, equation }, record, &train, inflation)?;
    }
    let report =
        |Member { structure: Structure { shape, system }, fit, .. }: &Member| MemberReport {
            shape: shape.clone(),
            hidden: system.networks[0].hidden.clone(),
            n_weights: system.n_weights(),
            horizon: fit.horizon.div_ceil(scales.substeps(1.0)),
        };
    let first = &members[0].fit;
    let summary = Summary {
        members: members.iter().map(report).collect(),
        solver: first.solver,
        history: first.history.clone(),
        stop_reason: first.stop_reason,
        n_windows: train.iter().map(|part| part.len().saturating_sub(model.history())).sum(),
        history_length: model.history(),
        constants: match &request.settings.family {
            Family::Hybrid(hybrid) => hybrid.fitted_constants(&first.weights),
            _ => Vec::new(),
        },
        measures,
        slips: Vec::new(),
    };
    Ok((model, summary))
}
