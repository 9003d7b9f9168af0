//! Fitting to rows that are held in partitions. `docs/dask.md` describes the method.
//!
//! The driver here holds no rows. It trains as on a table with a "row" for each bucket, and
//! [`Remote`] turns each use of those into queries for the parts.

mod bucket_counts;
mod cluster;
pub mod kmeans;
mod part;
mod query;
mod reading;
mod remote;
mod sequential_sgd;
mod task;

use std::borrow::Cow;

use bucket_counts::BucketCounts;
pub use cluster::{Cluster, Driver, Target, decode, encode};
use part::{BUCKETS, DEALT, PINNED, TEST, VALIDATION};
pub use part::{Part, join};
pub use query::answer;
use reading::{Moments, Packing};
pub use reading::{Reading, Sketch};
use remote::Remote;
use task::{Assessment, SharedContext, Task};

use crate::data::{Data, Matrix, Rows};
use crate::encoding::Table;
use crate::error::Result;
use crate::features::Features;
use crate::fit::committee::Committee;
use crate::fit::context::{FitContext, Plan};
use crate::fit::report::{Summary, Trained};
use crate::fit::settings::{LossName, Settings};
use crate::fit::single::choices::Choices;
use crate::fit::split::Splitter;
use crate::fit::{assess, calibrate, radial, single};
use crate::kernel::Architecture;
use crate::kernel::loss::Loss;
use crate::model::measures::{Measures, Totals};
use crate::model::{Model, Resume};
use crate::optim::solver::Method;
use crate::simd::slice::{add_scaled, scale};

pub const GROUP_BUCKETS: u32 = DEALT;
/// Mixing joins small parts into ones of about this many numbers.
const PART_NUMBERS: f64 = 4e6;

/// The training rows in the sample, for rows of so many numbers.
fn sample_size(numbers: usize) -> usize {
    (4_000_000 / numbers).clamp(10_000, 200_000)
}

pub struct Request<'a> {
    pub settings: Settings,
    pub names: &'a [String],
    pub centres: Option<Table<'a>>,
    pub has_groups: bool,
    /// From the first pass, which the caller makes, since it also finds the columns' types.
    pub sketch: Sketch,
}

type Networks = Vec<(Features, Architecture)>;

pub fn fit(driver: Driver, request: &Request) -> Result<(Model, Summary)> {
    let is_collinear =
        request.settings.mask.is_none() && 2 * request.sketch.collinear_rows > request.sketch.rows;
    let (mut remote, networks) = prepare(driver, request, is_collinear)?;
    if request.settings.loss == LossName::Huber {
        remote.shared.response.criterion.loss =
            Loss::huber(remote.on_sample(Task::HuberThreshold)?);
    }
    let SharedContext {
        settings,
        encoding,
        response,
        precision,
        information,
        intercepts,
        train,
        validation,
    } = &remote.shared;
    let none = |columns| Matrix::new::<f64>(&[], columns);
    let context = FitContext {
        job: driver.job,
        data: Data {
            x: none(encoding.columns.len()),
            y: none(0),
            weights: Some(&remote.counts.weights),
            offset: None,
        },
        n_rows: BUCKETS,
        encoding,
        response,
        precision: *precision,
        splitter: &Splitter::pinning(PINNED),
        information: *information,
        intercepts,
        elsewhere: Some(&remote),
    };
    let plan = Plan { validation, ..Plan::on(train) };
    let mut trained = if let Some(radial) = &settings.radial {
        let centres = request
            .centres
            .as_ref()
            .map(|table| radial::encode_centres(&context, table))
            .transpose()?;
        let chosen = remote.on_sample(Task::ChooseBasis { centres })?;
        radial::finish(&context, (settings, radial), train, chosen, |spec, logistic, sites| {
            let task = Task::Regions {
                spec: Cow::Borrowed(spec),
                logistic: logistic.map(Cow::from),
                sites: sites.into(),
            };
            remote.triangles(&remote.query(task), spec.architecture.n_inputs)
        })?
    } else if let Some(effort) = settings.committee {
        let steps = &(&context, &remote);
        Committee { context: &context, steps, settings, effort, is_collinear }.fit(plan)?
    } else {
        let choices =
            Choices { settings, encoding, response, rows: context.count(train), given_folds: 0 };
        single::fit(&context, &choices, networks, None, plan, settings.seed)?
    };
    // A basis is chosen where the sample is, and so already has its rows' own numbers.
    for part in trained.cross_fit.0.iter_mut().filter(|_| settings.radial.is_none()) {
        part.rows = remote.sampled.list(&part.rows);
    }
    trained.cross_fit.0.retain(|part| !part.rows.is_empty());
    assemble(&context, &remote, trained)
}

/// Learns the scales, packs the parts, mixes them if need be, and draws the sample.
fn prepare<'a>(
    driver: Driver<'a>,
    request: &Request,
    is_collinear: bool,
) -> Result<(Remote<'a>, Networks)> {
    let Request { settings, names, sketch, .. } = request;
    let moments = driver.all(
        Target::Tables,
        &sketch.empty_sums(names.len()),
        10 * names.len(),
        |total: &mut Moments, part| {
            total.merge(part);
            Ok(())
        },
    )?;
    let (encoding, response) = sketch.scales(&moments, names, settings)?;
    let choices = Choices {
        settings,
        encoding: &encoding,
        response: &response,
        rows: moments.rows,
        given_folds: 0,
    };
    let (networks, precision) = match settings.fixed_precision(is_collinear) {
        Some(precision) => (Vec::new(), precision),
        None => choices
            .networks()
            .and_then(|networks| choices.precision(&networks).map(|chosen| (networks, chosen)))?,
    };
    let most = sample_size(names.len() + response.width()) as f64;
    let is_stochastic = |network: &(_, Architecture)| {
        matches!(choices.method(&network.1), Some(Method::Descent(_)))
    };
    let dealt = (most / moments.rows as f64).min(1.0);
    let tours = dealt < 1.0 && (settings.committee.is_some() || networks.iter().any(is_stochastic));

    let packing = Packing { encoding, response, precision, dealt, class_rows: moments.class_rows };
    let mut n_parts = driver.cluster.pack(&encode(&packing))?;
    let counts = BucketCounts::take(driver, Target::Parts, tours)?;
    let train = Vec::from_iter(
        (0..=PINNED).filter(|&bucket| counts.iter().any(|counts| counts.count(&[bucket]) > 0)),
    );
    let counts = counts
        .filter(|counts| counts.count(&train) == moments.rows)
        .ok_or_else(cluster::unrepeatable)?;
    if tours && n_parts > 1 && !counts.are_alike() {
        let numbers = (moments.rows * names.len()) as f64 / n_parts as f64;
        n_parts = driver.cluster.mix((numbers / PART_NUMBERS).min(1.0))?;
    }

    // Groups fill the buckets whole, and a stuck sensor's copies may flood one.
    let room = if request.has_groups { most } else { 1.2 * most };
    let mut shares = [room / counts.count(&Vec::from_iter(0..DEALT)).max(1) as f64; BUCKETS];
    shares[PINNED as usize] =
        (0.1 * most / counts.rows[PINNED as usize]).max(f64::from(dealt == 1.0));
    (shares[VALIDATION as usize], shares[TEST as usize]) =
        (0.25 * most / counts.rows[VALIDATION as usize], 0.0);
    driver.cluster.draw_sample(&shares)?;
    let sampled =
        BucketCounts::take(driver, Target::Sample, false)?.ok_or_else(cluster::unrepeatable)?;

    let Packing { encoding, response, .. } = packing;
    let sum = |values: &[f64]| train.iter().map(|&bucket| values[bucket as usize]).sum::<f64>();
    let (size, effective) =
        ((sum(&counts.weights), moments.rows), sum(&counts.weights).powi(2) / sum(&counts.squares));
    let shared = SharedContext {
        settings: settings.clone(),
        information: settings.information(&response, size, || effective),
        encoding,
        response,
        precision,
        intercepts: Vec::new(),
        train,
        validation: Vec::from_iter((counts.count(&[VALIDATION]) > 0).then_some(VALIDATION)),
    };
    let mut remote = Remote { driver, shared, counts, sampled, n_parts };
    let distinct_share: f64;
    (remote.shared.intercepts, distinct_share) =
        remote.on_sample(Task::Begin { has_groups: request.has_groups })?;
    remote.shared.information =
        settings.information(&remote.shared.response, size, || distinct_share * effective);
    Ok((remote, networks))
}

/// Intervals and extrapolation come from the sample, and measures from all the rows of each role.
fn assemble(context: &FitContext, remote: &Remote, trained: Trained) -> Result<(Model, Summary)> {
    let SharedContext { settings, encoding, response, precision, train, validation, .. } =
        remote.shared.clone();
    let train = trained.trained_on.clone().unwrap_or(train);
    let is_steered = assess::is_steered(&settings, &trained, &validation);
    let roles = vec![train.clone(), validation, vec![TEST]];
    let query = remote.query(Task::Measure(Cow::Borrowed(&trained.members), roles));
    let measure = || {
        let numbers = if response.is_classes() { 100_000 + response.width().pow(2) } else { 1 };
        remote.driver.all(
            Target::Parts,
            &query,
            numbers,
            |total: &mut (Vec<Option<Totals>>, Vec<f64>), part| {
                add_scaled(&mut total.1, 1.0, &part.1);
                for (total, part) in total.0.iter_mut().zip(part.0) {
                    match (total, part) {
                        (Some(total), Some(part)) => total.merge(part),
                        (total @ None, part) => *total = part,
                        (Some(_), None) => {}
                    }
                }
                Ok(())
            },
        )
    };
    let assessment = || remote.on_sample(Task::Assess(Cow::Borrowed(&trained)));
    let ((totals, rss), Assessment { mut uncertainty, support, relevance, measures: mut held_out }) =
        context.job.join(measure, assessment)?;
    if let Some(Measures::Continuous(each)) = &mut held_out {
        // Their rows are the sample's, whose numbers mean nothing to the user.
        each.iter_mut().for_each(|measures| measures.outliers = (0, 0));
    }
    let measured = |(role, totals): (&'static str, Option<Totals>)| {
        Some((
            role,
            totals.map(Totals::measures).or_else(|| held_out.take_if(|_| role == "validation"))?,
        ))
    };
    let measures =
        ["train", "validation", "test"].into_iter().zip(totals).filter_map(measured).collect();
    if let Some(delta) = &mut uncertainty.delta {
        let total_weight = context.data.total_weight(Rows::Listed(&train));
        match &trained.members[0] {
            member if member.is_linear() => delta.gram = calibrate::gram(context, member, &train)?,
            _ => scale(&mut delta.gram, total_weight / delta.total_weight),
        }
        (delta.rss, delta.total_weight, delta.observations) =
            (rss, total_weight, total_weight * context.information.per_weight);
    }
    let resume = Resume::new(settings.seed, context.data.total_weight(Rows::Listed(&train)));
    let (model, summary) =
        trained.finish((encoding, response, precision), support, uncertainty, resume);
    Ok((model, Summary { measures, relevance, is_steered, ..summary }))
}
