//! From series to a fitted dynamic model.

mod assess;
mod baseline;
mod blocks;
mod committee;
mod faults;
mod lags;
mod linear;
mod networks;
mod plan;
mod report;
mod series;
mod settings;
mod single;
mod stages;
mod stress;
mod structure;

use std::ops::Range;

pub use assess::measure;
use committee::{Member, Team};
use faults::{Finding, Place};
use ndarray::Array2;
use plan::{Plan, Records};
pub use report::Summary;
pub use settings::Settings;

use super::statistics::mean;
use super::{DynamicModel, Envelope, Equation, Gaps, Record, Scales, Series};
use crate::error::{Error, Result};
use crate::limits;
use crate::parallel::Job;

/// A hybrid model's step of integration is halved at most this often.
const HALVINGS: usize = 7;

pub struct Request<'a> {
    pub settings: Settings,
    pub names: &'a [String],
    pub series: Series<'a>,
    /// For each row. One of zero is a gap.
    pub weights: Option<&'a [f64]>,
    /// Rows from this one on are never trained on.
    pub validation_from: usize,
    /// The row before which a forecast starts.
    pub end: usize,
    pub equation: Option<&'a dyn Equation>,
}

impl Request<'_> {
    fn training_parts(&self, record: &Record) -> Vec<Range<usize>> {
        blocks::within(&record.runs, 0..self.validation_from)
    }
}

/// The series less its faults.
struct Cleaned {
    y: Array2<f64>,
    /// False for a row that is a gap.
    is_used: Vec<bool>,
    findings: Vec<Finding>,
}

fn clean(job: &Job, request: &Request) -> Result<Cleaned> {
    let Request { settings, series, weights, validation_from, .. } = request;
    let rows = series.y.nrows();
    let mut is_used =
        Vec::from_iter((0..rows).map(|row| weights.is_none_or(|weights| weights[row] > 0.0)));
    let mut findings = Vec::new();
    if settings.find_faults {
        // Validation rows have no say in what training leaves out.
        for part in [0..*validation_from, *validation_from..rows] {
            let is_inside =
                Vec::from_iter((0..rows).map(|row| is_used[row] && part.contains(&row)));
            findings.extend(faults::find(job, series, &is_inside)?);
        }
    }
    let mut y = series.y.to_owned();
    // With no inputs to distrust, a row of no weight is only a missing output, and breaks nothing.
    if series.u.columns.is_empty() && request.equation.is_none() {
        (0..rows).filter(|&row| !is_used[row]).for_each(|row| y.row_mut(row).fill(f64::NAN));
        is_used.fill(true);
    }
    for finding in &findings {
        for &row in &finding.rows {
            match finding.place {
                Place::Input(_) => is_used[row] = false,
                Place::Output(output) => y[(row, output)] = f64::NAN,
            }
        }
    }
    Ok(Cleaned { y, is_used, findings })
}

fn learn_scales(job: &Job, request: &Request, series: &Series, is_used: &[bool]) -> Result<Scales> {
    let settings = &request.settings;
    let rows = Vec::from_iter((0..request.validation_from).filter(|&row| is_used[row]));
    let domain = |k: usize| {
        let y = Vec::from_iter(rows.iter().map(|&row| series.y[(row, k)]));
        series::seasons::domain(&y, settings.is_series(request.names.len()))
    };
    let domains = (0..series.y.ncols()).map(domain).collect();
    let mut scales =
        Scales::learn(job, request.names, series, &rows, settings.family.gaps(), domains)?;
    scales.max_step = settings.max_step.map_or(scales.max_step, |step| step / scales.time_unit);
    Ok(scales)
}

pub fn fit(job: &Job, request: &Request) -> Result<(DynamicModel, Summary)> {
    limits::check(request.series.y.nrows(), limits::SAMPLES, "samples")?;
    let Cleaned { y, is_used, findings } = clean(job, request)?;
    let series = request.series.with_outputs(y.view());
    let scales = learn_scales(job, request, &series, &is_used)?;
    let mut record = scales.record(job, &series)?.0;
    record.leave_out(|_, row| !is_used[row]);
    if let Some(weights) = request.weights {
        let usual =
            mean(weights[..request.validation_from].iter().copied().filter(|&weight| weight > 0.0));
        record.weights = weights.iter().map(|weight| weight / usual).collect();
    }
    let slips = record.cut_for_training();
    record.allow_for_missing_outputs(scales.gaps);
    if record.is_interpolated {
        record.judge_density(&request.training_parts(&record));
    }
    let (model, summary) = fit_record(job, request, scales, &record, &series)?;
    Ok((model, Summary { slips, left_out: findings, ..summary }))
}

/// A balance's step of integration is halved until that no longer matters.
fn fit_record(
    job: &Job,
    request: &Request,
    mut scales: Scales,
    record: &Record,
    series: &Series,
) -> Result<(DynamicModel, Summary)> {
    let settings = &request.settings;
    let envelope = &Envelope::learn(&scales, record, &request.training_parts(record));
    let mut earlier = None;
    for halvings in 0.. {
        let (refined, places) = record.refined(&scales)?;
        let records = Records { sampled: record, refined: &refined, places: &places };
        let plan = Plan::new(job, request, &scales, envelope, records)?;
        let checks_step =
            scales.gaps == Gaps::Inputs && settings.max_step.is_none() && halvings < HALVINGS;
        let is_accurate = |member: &Member, tolerance: f64| {
            let error = || {
                assess::step_error(
                    plan.runner(&Team::alone(member.clone()).model(&scales, envelope)),
                    record,
                )
            };
            Ok::<_, Error>(!checks_step || error()? <= tolerance)
        };
        let first = &plan.candidates[0];
        if earlier.is_some()
            || is_accurate(&Member::solved(first.clone(), first.blank(settings.seed)), 0.02)?
        {
            let trained = match plan.folds() {
                Some(folds) if settings.is_open_linear() => baseline::fit_alone(&plan, folds)?,
                Some(folds) => committee::fit(&plan, folds)?,
                None => single::fit(&plan, earlier.take())?,
            };
            let member = &trained.finished.members[0];
            if is_accurate(member, 0.2 * member.fit.score.sqrt() + 1e-5)? {
                return report::conclude(&plan, series.y, trained);
            }
            earlier = Some(trained);
        }
        scales.max_step = 0.5 * scales.max_step.min(1.0);
    }
    unreachable!("the step is not checked after the last halving")
}
