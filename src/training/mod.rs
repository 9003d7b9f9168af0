//! From a table to a fitted model.

mod assess;
mod blend;
mod boost;
mod calibrate;
mod choices;
mod committee;
mod context;
mod cross_validation;
mod crossfit;
mod distill;
mod families;
mod huber;
mod linear_start;
mod mask;
mod online;
pub mod partitioned;
mod projected;
mod prune;
mod radial;
mod recipe;
mod repeats;
mod report;
mod roles;
mod scales;
mod session;
mod settings;
mod single;
mod split;
mod stream;
mod trail;

use crate::data::Rows;
use crate::encoding::{Observed, Table};
use crate::error::Result;
use crate::limits;
use crate::model::Model;
use crate::parallel::Job;
use crate::simd::with_precision;
pub use assess::HeldOut;
pub use distill::distill;
pub use repeats::row_hashes;
pub use report::Summary;
use roles::Roles;
use session::Session;
pub use settings::{Effort, Settings};
pub use split::{Fold, Order, Survey};

#[derive(Clone)]
pub struct Request<'a> {
    pub settings: Settings,
    pub names: &'a [String],
    /// The rows, in order: the first table, then any that holds validation rows only.
    pub tables: &'a [Table<'a>],
    /// The user's centres for a radial basis network.
    pub centres: Option<Table<'a>>,
    pub response_names: &'a [String],
    /// Its weights are those to fit by, class weights included.
    pub observed: Observed<'a>,
    /// The weights to measure by.
    pub sample_weights: Option<&'a [f64]>,
    pub n_classes: Option<usize>,
    /// 0, 1 and 2 for training, validation and test; anything else for none.
    pub roles: Option<&'a [u8]>,
    /// Of the training rows, to set aside as validation rows.
    pub fraction: Option<f64>,
    pub folds: Vec<Fold>,
    /// Numbered from zero.
    pub groups: Option<&'a [u32]>,
    pub order: Order<'a>,
    /// A model to go on training.
    pub previous: Option<&'a Model>,
}

pub fn fit(job: &Job, request: &Request) -> Result<(Model, Summary)> {
    let (settings, observed) = (&request.settings, &request.observed);
    limits::check(observed.y.nrows(), limits::ROWS, "rows")?;
    limits::check(request.n_classes.unwrap_or(0), limits::CLASSES, "classes")?;
    limits::room_for_rows(observed.y.nrows(), request.n_classes.unwrap_or(observed.y.ncols()))?;
    limits::room_for_columns(request.names.len())?;
    let roles = Roles::new(job, request)?;
    observed.check(request.response_names, settings.criterion(), Rows::Listed(&roles.all()))?;
    let listed_weights = roles.listed_weights(observed.weights);
    let observed =
        Observed { weights: listed_weights.as_deref().or(observed.weights), ..*observed };

    let is_stream = settings.partial && settings.radial.is_none();
    let batch = stream::Batch { job, request, observed: &observed, rows: &roles.train };
    let prepared =
        request.previous.filter(|_| is_stream).map(|model| stream::prepare(batch, model));
    let prepared = prepared.transpose()?;
    let request =
        &Request { previous: prepared.as_deref().or(request.previous), ..request.clone() };

    let (encoding, response) = scales::learn(job, request, &observed, Rows::of(&roles.train))?;
    let is_collinear =
        projected::is_collinear(job, settings, &encoding, &request.tables[0], &roles.train)?;
    let session = Session { job, request, observed, roles: &roles, encoding, is_collinear };
    let (networks, precision) = match settings.fixed_precision(is_collinear) {
        Some(precision) => (Vec::new(), precision),
        None => session.networks(&response)?,
    };
    with_precision!(precision, T => session.run::<T>(response, networks))
}
