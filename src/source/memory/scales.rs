//! The encoding and the responses' scales: learnt from the training rows, or carried over.

use crate::data::Rows;
use crate::encoding::{Encoding, TrainingRows};
use crate::error::{Result, ensure};
use crate::heads::{Heads, LossName, Observed};
use crate::model::Model;
use crate::parallel::Job;
use crate::source::request::Request;
use crate::source::suit::{keeps_constants, suit_encoding, suit_heads};

/// Fewer rows than this cannot say where a stream's centres and scales should be.
const LEAST_FIRST_BATCH: usize = 5;

pub fn learn(
    job: &Job,
    request: &Request,
    previous: Option<&Model>,
    observed: &Observed,
    rows: Rows,
) -> Result<(Encoding, Heads)> {
    let settings = request.settings;
    let heads = request.heads.scaled_to(job, observed, rows)?;
    let training = TrainingRows {
        weights: observed.weights,
        y: Some(observed.y.view()),
        ..TrainingRows::new(request.names, &request.tables[0], rows)
    };
    let Some(previous) = previous else {
        let needs_rows = settings
            .radial()
            .is_some_and(|radial| request.centres.is_none() || radial.standardise);
        ensure!(
            !(needs_rows && settings.is_partial()) || rows.len() >= LEAST_FIRST_BATCH,
            Data,
            "the first batch places the centres and sets the scales, so it should cover the \
             inputs' range. Begin with more rows, or give the centres and standardize=False"
        );
        let encoding = Encoding::learn(job, &training, keeps_constants(settings))?;
        return Ok((
            suit_encoding(settings, encoding),
            suit_heads(settings, &heads),
        ));
    };

    let outline = |heads: &Heads| {
        Vec::from_iter(
            heads
                .iter()
                .map(|head| (head.outputs.clone(), head.criterion().link)),
        )
    };
    ensure!(
        outline(&heads) == outline(&previous.heads),
        Data,
        "the responses or the link differ from those of the model that is being continued"
    );
    let is_settling = settings.is_partial() && previous.resume.streaming;
    let mut encoding = previous.encoding.clone();
    if is_settling {
        encoding.settle(job, &training)?;
    }
    let kept = previous.heads.changed(|index, kept| {
        if let Some(batch) = heads[index].scale().filter(|_| is_settling) {
            kept.settle_scale(batch);
        }
        // Huber's threshold stays the one that the first fit found.
        if settings.loss().name() != LossName::Huber {
            kept.set_loss(heads[index].criterion().loss);
        }
    });
    Ok((encoding, kept))
}
