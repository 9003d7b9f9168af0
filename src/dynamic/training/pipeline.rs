//! The steps of a fit: clean the series, scale it, train, and report.

use super::cleaning::{Cleaned, clean};
use super::ensemble::Member;
use super::plan::{Plan, Records};
use super::report::Summary;
use super::request::Request;
use super::tuned::integration::{FIRST_STEP_ERROR, HALVINGS, STEP_ERROR_SHARE};
use super::{assess, baseline, committee, report, seasons, single};
use crate::dynamic::envelope::Envelope;
use crate::dynamic::model::DynamicModel;
use crate::dynamic::record::{Gaps, Record};
use crate::dynamic::scales::{Scales, Series};
use crate::dynamic::statistics::mean;
use crate::error::{Error, Result};
use crate::limits;
use crate::parallel::Job;

/// A change below this is accepted however good the fit is.
const NEGLIGIBLE_STEP_ERROR: f64 = 1e-5;

/// Fits a model of any kind, and summarises it.
pub fn fit(job: &Job, request: &Request) -> Result<(DynamicModel, Summary)> {
    limits::check(request.series.y.nrows(), limits::SAMPLES, "samples")?;
    let Cleaned {
        y,
        is_used,
        findings,
    } = clean(job, request)?;
    let series = request.series.with_outputs(y.view());
    let scales = learn_scales(job, request, &series, &is_used)?;
    let (mut record, _) = scales.record(job, &series)?;
    record.leave_out(|_, row| !is_used[row]);
    if let Some(weights) = request.weights {
        let usual = mean(
            weights[..request.validation_from]
                .iter()
                .copied()
                .filter(|&weight| weight > 0.0),
        );
        record.weights = weights.iter().map(|weight| weight / usual).collect();
    }
    let slips = record.cut_for_training();
    record.allow_for_missing_outputs(scales.gaps);
    if record.is_interpolated {
        record.measure_density(&request.training_parts(&record));
    }
    let (model, summary) = fit_record(job, request, scales, &record, &series)?;
    Ok((
        model,
        Summary {
            slips,
            left_out: findings,
            ..summary
        },
    ))
}

fn learn_scales(job: &Job, request: &Request, series: &Series, is_used: &[bool]) -> Result<Scales> {
    let settings = &request.settings;
    let rows = Vec::from_iter((0..request.validation_from).filter(|&row| is_used[row]));
    let domain = |k: usize| {
        let y = Vec::from_iter(rows.iter().map(|&row| series.y[(row, k)]));
        seasons::domain(&y, settings.is_series(request.names.len()))
    };
    let domains = (0..series.y.ncols()).map(domain).collect();
    let mut scales = Scales::learn(
        job,
        request.names,
        series,
        &rows,
        settings.family.gaps(),
        domains,
    )?;
    scales.max_step = settings
        .max_step
        .map_or(scales.max_step, |step| step / scales.time_unit);
    Ok(scales)
}

/// Trains on the record. A balance's step of integration is halved until halving it no longer
/// changes the predictions.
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
        let (refined, places) = record.refined(|interval| scales.substeps(interval))?;
        let records = Records {
            sampled: record,
            refined: &refined,
            places: &places,
        };
        let plan = Plan::new(job, request, &scales, envelope, records)?;
        let checks_step =
            scales.gaps == Gaps::Inputs && settings.max_step.is_none() && halvings < HALVINGS;
        let is_accurate = |member: &Member, tolerance: f64| {
            let error = || assess::step_error(plan.runner(&plan.model_of(member)), record);
            Ok::<_, Error>(!checks_step || error()? <= tolerance)
        };
        let first = plan.simplest_candidate();
        if earlier.is_some()
            || is_accurate(
                &Member::solved(first.clone(), first.blank(settings.seed)),
                FIRST_STEP_ERROR,
            )?
        {
            let trained = match plan.folds() {
                Some(folds) if settings.is_open_linear() => baseline::fit_alone(&plan, folds)?,
                Some(folds) => committee::fit(&plan, folds)?,
                None => single::fit(&plan, earlier.take())?,
            };
            let member = trained.finished.main_member();
            if is_accurate(
                member,
                STEP_ERROR_SHARE * member.fit.score.sqrt() + NEGLIGIBLE_STEP_ERROR,
            )? {
                return report::conclude(&plan, series.y, trained);
            }
            earlier = Some(trained);
        }
        scales.halve_step();
    }
    unreachable!("the step is not checked after the last halving")
}
