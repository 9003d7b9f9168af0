//! A fit to rows that are all in memory.

mod encoded;
mod roles;
mod scales;
#[cfg(test)]
mod tests;

use crate::data::Rows;
use crate::error::Result;
use crate::fit::pipeline::{self, FitRequest, RawRows, Scales, Storage};
use crate::fit::report::Summary;
use crate::fit::{projected, stream};
use crate::heads::Observed;
use crate::limits;
use crate::model::Model;
use crate::parallel::Job;
use crate::source::memory::encoded::{EncodedTable, TableRows};
use crate::source::memory::roles::Roles;
use crate::source::request::Request;

pub fn fit(job: &Job, request: &Request) -> Result<(Model, Summary)> {
    let Request {
        settings,
        heads,
        observed,
        ..
    } = request;
    limits::check(observed.y.nrows(), limits::ROWS, "rows")?;
    limits::check(heads.n_strata().unwrap_or(0), limits::CLASSES, "classes")?;
    limits::room_for_rows(observed.y.nrows(), heads.n_predictions())?;
    limits::room_for_columns(request.names.len())?;
    let roles = &Roles::new(job, request)?;
    heads.check(request.response_names, observed, Rows::Listed(&roles.all()))?;
    let weights_per_repeat = roles.weights_per_repeat(observed.weights);
    let observed = &Observed {
        weights: weights_per_repeat.as_deref().or(observed.weights),
        ..*observed
    };

    let batch = stream::Batch {
        job,
        table: &request.tables[0],
        observed,
        rows: &roles.train,
    };
    let precision = settings.network().and_then(|network| network.precision);
    let streamed = request.previous.filter(|_| settings.is_network_stream());
    let prepared = streamed
        .map(|model| stream::prepare(batch, model, precision))
        .transpose()?;
    let previous = prepared.as_deref().or(request.previous);
    pipeline::fit(
        FitRequest {
            job,
            settings,
            centres: request.centres.as_ref(),
            previous,
        },
        TableRows {
            job,
            request,
            previous,
            observed,
            roles,
        },
    )
}

impl<'a> RawRows for TableRows<'a> {
    type Encoded = EncodedTable<'a>;

    fn learn_scales(&mut self) -> Result<Scales> {
        let Self {
            job,
            request,
            previous,
            observed,
            roles,
        } = *self;
        let (encoding, heads) =
            scales::learn(job, request, previous, observed, Rows::of(&roles.train))?;
        let is_collinear = projected::is_collinear(
            job,
            request.settings,
            &encoding,
            &request.tables[0],
            &roles.train,
        )?;
        Ok(Scales {
            encoding,
            heads,
            train_rows: roles.train.len(),
            given_folds: roles.given_folds(request),
            is_collinear,
        })
    }

    fn encode(self, scales: &Scales, storage: Storage) -> Result<EncodedTable<'a>> {
        EncodedTable::new(self, scales, storage.precision)
    }
}
