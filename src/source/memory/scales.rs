//! The encoding and the response's scale: learnt from the training rows, or carried over.

use crate::data::Rows;
use crate::encoding::{Encoding, Kind, Observed, Response, TrainingRows};
use crate::error::{Result, ensure};
use crate::fit::settings::{LossName, Radial};
use crate::parallel::Job;
use crate::source::request::Request;

/// Fewer rows than this cannot say where a stream's centres and scales should be.
const LEAST_FIRST_BATCH: usize = 5;

pub fn learn(
    job: &Job,
    request: &Request,
    observed: &Observed,
    rows: Rows,
) -> Result<(Encoding, Response)> {
    let (settings, table) = (&request.settings, &request.tables[0]);
    let mut response = match request.n_classes {
        Some(n_classes) => Response::of_classes(n_classes),
        None => Response::of_numbers(job, settings.criterion(), observed, rows)?,
    };
    let training = TrainingRows {
        weights: observed.weights,
        y: Some(observed.y.view()),
        ..TrainingRows::new(request.names, table, rows)
    };
    let Some(previous) = request.previous else {
        let Some(radial) = settings.radial else {
            let encoding = Encoding::learn(job, &training, settings.partial)?;
            return Ok((encoding.ignoring(&settings.identifiers), response));
        };
        ensure!(
            !settings.partial
                || rows.len() >= LEAST_FIRST_BATCH
                || (request.centres.is_some() && !radial.standardise),
            Data,
            "the first batch places the centres and sets the scales, so it should cover the \
             inputs' range. Begin with more rows, or give the centres and standardize=False"
        );
        let mut encoding =
            Encoding::learn(job, &training, !radial.standardise)?.ignoring(&settings.identifiers);
        suit_radial(radial, &mut encoding, &mut response);
        return Ok((encoding, response));
    };
    let (mut encoding, mut kept) = (previous.encoding.clone(), previous.response.clone());
    let is_alike =
        (kept.n_outputs, kept.criterion.link) == (response.n_outputs, response.criterion.link);
    ensure!(
        is_alike,
        Data,
        "the responses or the link differ from those of the model that is being continued"
    );
    if settings.partial && previous.resume.streaming {
        encoding.settle(job, &training)?;
        kept.absorb(&response);
    }
    if settings.loss != LossName::Huber {
        kept.criterion = response.criterion;
    }
    Ok((encoding, kept))
}

pub fn suit_radial(radial: Radial, encoding: &mut Encoding, response: &mut Response) {
    for column in encoding.columns.iter_mut().filter(|_| !radial.standardise) {
        if let Kind::Numeric(numeric) = &mut column.kind {
            numeric.spread = 1.0;
        }
    }
    // Ridge regression is the same on any scale of y, but later rows need one that is not zero.
    response
        .scales
        .iter_mut()
        .filter(|scale| scale.spread == 0.0)
        .for_each(|scale| scale.spread = 1.0);
}
