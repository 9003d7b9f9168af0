//! The pipeline's steps over partitions: scales, packing and sampling, and then the assessment.

use std::borrow::Cow;

use super::bucket_counts::BucketCounts;
use super::cluster::{self, Driver, Target, encode};
use super::part::{BUCKETS, Bucket, DEALT, sample_size};
use super::query::count_buckets;
use super::reading::{Moments, Packing, Sketch};
use super::remote::Remote;
use super::task::{Beginning, RoleTotals, SampleAssessment, Task};
use crate::encoding::Table;
use crate::error::{Error, Result};
use crate::fit::assess::delta;
use crate::fit::assess::roles::validation_steers;
use crate::fit::context::{FitContext, Plan};
use crate::fit::pipeline::{self, Assessment, EncodedRows, FitRequest, RawRows, Scales, Storage};
use crate::fit::report::{Findings, Role, Summary, Trained};
use crate::fit::settings::Settings;
use crate::fit::split::Splitter;
use crate::heads::measures::{Measures, Outliers, Totals};
use crate::model::Model;
use crate::optim::solver::Information;
use crate::simd::Precision;
use crate::simd::slice::scale;

/// Mixing joins small parts into ones of about this many numbers.
const PART_NUMBERS: f64 = 4e6;
/// As shares of the sample's size: the room for dealt rows that overrun it, as a stuck sensor's
/// copies may; for the other training rows; and for the user's validation rows.
const ROOM_FOR_DEALT: f64 = 1.2;
const ROOM_FOR_PINNED: f64 = 0.1;
const ROOM_FOR_VALIDATION: f64 = 0.25;
/// About how many numbers a part's binned ranks of classes are.
const RANK_NUMBERS: usize = 100_000;

/// The user's partitions, after the caller's first pass, which also finds the columns' types.
pub struct Collection<'a> {
    pub driver: Driver<'a>,
    pub settings: &'a Settings,
    pub names: &'a [String],
    pub has_groups: bool,
    pub sketch: &'a Sketch,
}

pub fn fit(collection: Collection, centres: Option<&Table>) -> Result<(Model, Summary)> {
    let Collection {
        driver,
        settings,
        names,
        sketch,
        ..
    } = collection;
    if let Some(what) = settings.needs_memory() {
        return Err(Error::Setting(format!("{what} needs the rows in memory")));
    }
    let merge = |total: &mut Moments, part| {
        total.merge(part);
        Ok(())
    };
    let moments = driver.all(
        Target::Tables,
        &sketch.empty_sums(names.len()),
        10 * names.len(),
        merge,
    )?;
    pipeline::fit(
        FitRequest {
            job: driver.job,
            settings,
            centres,
            previous: None,
        },
        Summed {
            collection,
            moments,
        },
    )
}

/// The partitions after the second pass.
struct Summed<'a> {
    collection: Collection<'a>,
    moments: Moments,
}

impl<'a> RawRows for Summed<'a> {
    type Encoded = Packed<'a>;

    fn learn_scales(&mut self) -> Result<Scales> {
        let Collection {
            settings,
            names,
            sketch,
            ..
        } = self.collection;
        let (encoding, heads) = sketch.scales(&self.moments, names, settings)?;
        let is_collinear = 2 * sketch.collinear_rows > sketch.rows;
        Ok(Scales {
            encoding,
            heads,
            train_rows: self.moments.rows,
            given_folds: 0,
            is_collinear,
        })
    }

    /// Packs the parts, mixes them if need be, and draws the sample.
    fn encode(self, scales: &Scales, storage: Storage) -> Result<Packed<'a>> {
        let Collection {
            driver,
            settings,
            names,
            has_groups,
            ..
        } = self.collection;
        let rows = scales.train_rows;
        let most = sample_size(names.len() + scales.heads.n_predictions()) as f64;
        let dealt = (most / rows as f64).min(1.0);
        let packing = Packing {
            encoding: scales.encoding.clone(),
            heads: scales.heads.clone(),
            precision: storage.precision,
            dealt,
            class_rows: self.moments.class_rows,
        };
        let mut n_parts = driver.cluster.pack(&encode(&packing))?;
        let visits_parts = dealt < 1.0 && storage.for_batches;
        let counts = count_buckets(driver, Target::Parts, visits_parts)?
            .ok_or_else(cluster::unrepeatable)?;
        let train =
            Vec::from_iter(Bucket::training().filter(|&bucket| counts.count(&[bucket]) > 0));
        if counts.count(&train) != rows {
            return Err(cluster::unrepeatable());
        }
        if visits_parts && n_parts > 1 && !counts.are_alike() {
            let numbers = (rows * names.len()) as f64 / n_parts as f64;
            n_parts = driver.cluster.mix((numbers / PART_NUMBERS).min(1.0))?;
        }
        driver
            .cluster
            .draw_sample(&sample_shares(&counts, most, has_groups, dealt == 1.0))?;
        let sampled =
            count_buckets(driver, Target::Sample, false)?.ok_or_else(cluster::unrepeatable)?;

        let total_weight = counts.weight(&train);
        let effective_rows = counts.effective_rows(&train);
        let information = |distinct_share: f64| {
            settings.information(&scales.heads, total_weight, rows, || {
                distinct_share * effective_rows
            })
        };
        let validation =
            Vec::from_iter((counts.count(&[Bucket::VALIDATION]) > 0).then_some(Bucket::VALIDATION));
        let mut packed = Packed {
            remote: Remote {
                driver,
                settings,
                counts,
                sampled,
                n_parts,
                train,
                validation,
            },
            splitter: Splitter::pinning(Bucket::PINNED.index() as u32),
            precision: storage.precision,
            information: information(1.0),
            intercepts: Vec::new(),
        };
        let beginning: Beginning =
            Remote::on_sample(&packed.context(scales), Task::Begin { has_groups })?;
        packed.intercepts = beginning.intercepts;
        packed.information = information(beginning.distinct_share);
        Ok(packed)
    }
}

/// The share of each bucket's rows that goes into a sample of about `most` training rows.
fn sample_shares(
    counts: &BucketCounts,
    most: f64,
    has_groups: bool,
    takes_all: bool,
) -> [f64; BUCKETS] {
    let rows = |bucket: Bucket| counts.count(&[bucket]) as f64;
    // Groups fill the buckets whole.
    let room = if has_groups {
        most
    } else {
        ROOM_FOR_DEALT * most
    };
    let dealt = counts.count(&Vec::from_iter(Bucket::training().take(DEALT)));
    let mut shares = [room / dealt.max(1) as f64; BUCKETS];
    shares[Bucket::PINNED.index()] =
        (ROOM_FOR_PINNED * most / rows(Bucket::PINNED)).max(f64::from(takes_all));
    shares[Bucket::VALIDATION.index()] = ROOM_FOR_VALIDATION * most / rows(Bucket::VALIDATION);
    shares[Bucket::TEST.index()] = 0.0;
    shares
}

/// The parts and their sample.
struct Packed<'a> {
    remote: Remote<'a>,
    splitter: Splitter<'a>,
    precision: Precision,
    information: Information,
    intercepts: Vec<f64>,
}

impl EncodedRows for Packed<'_> {
    type Unit = Bucket;
    type Source<'s>
        = &'s Remote<'s>
    where
        Self: 's;

    fn context<'s>(&'s self, scales: &'s Scales) -> FitContext<'s, &'s Remote<'s>> {
        FitContext {
            job: self.remote.driver.job,
            source: &self.remote,
            encoding: &scales.encoding,
            heads: &scales.heads,
            precision: self.precision,
            splitter: &self.splitter,
            information: self.information,
            intercepts: &self.intercepts,
        }
    }

    fn plan(&self) -> Plan<'_, Bucket> {
        Plan {
            validation: &self.remote.validation,
            ..Plan::on(&self.remote.train)
        }
    }

    /// Intervals and extrapolation come from the sample, and measures from all the rows of each role.
    fn assess(self, scales: &Scales, trained: &mut Trained<Bucket>) -> Result<Assessment> {
        let context = &self.context(scales);
        let Remote {
            driver,
            settings,
            validation,
            ..
        } = &self.remote;
        trained.cross_fit.0.retain(|part| !part.rows.is_empty());
        let members = &trained.members[..];
        let train = trained.trained_on.as_deref().unwrap_or(&self.remote.train);
        let on_all_rows = || {
            let query = Remote::query(
                context,
                Task::Measure {
                    members: members.into(),
                    trained_on: train.into(),
                },
            );
            let numbers = scales
                .heads
                .n_strata()
                .map_or(1, |classes| RANK_NUMBERS + classes.pow(2));
            driver.all(
                Target::Parts,
                &query,
                numbers,
                |total: &mut RoleTotals, part| {
                    total.merge(part);
                    Ok(())
                },
            )
        };
        let on_sample = || {
            let task = Task::Assess {
                members: members.into(),
                report: Cow::Borrowed(&trained.report),
                prior: trained.prior.as_ref().map(Cow::Borrowed),
                cross_fit: Cow::Borrowed(&trained.cross_fit),
                trained_on: train.into(),
            };
            Remote::on_sample(context, task)
        };
        let (totals, sample): (RoleTotals, SampleAssessment) =
            context.job.join(on_all_rows, on_sample)?;
        let SampleAssessment {
            mut uncertainty,
            support,
            relevance,
            mut held_out_measures,
        } = sample;

        for measures in held_out_measures.iter_mut().flatten() {
            // Their rows are the sample's, whose numbers mean nothing to the user.
            if let Measures::Continuous(measures) = measures {
                measures.outliers = Outliers::default();
            }
        }
        let measured = |(role, totals): (Role, Option<Vec<Totals>>)| {
            let of_all = totals.map(|totals| totals.into_iter().map(Totals::measures).collect());
            Some((
                role,
                of_all.or_else(|| held_out_measures.take_if(|_| role == Role::Validation))?,
            ))
        };
        let measures = Role::ALL
            .into_iter()
            .zip(totals.by_role)
            .filter_map(measured)
            .collect();
        let train_weight = context.weight(train);
        if let Some(sums) = &mut uncertainty.delta {
            match &members[0] {
                member if member.is_linear() => sums.gram = delta::gram(context, member, train)?,
                _ => scale(&mut sums.gram, train_weight / sums.total_weight),
            }
            sums.rss = totals.residual_squares;
            sums.total_weight = train_weight;
            sums.observations = train_weight * context.information.per_weight;
        }
        let is_steered = !validation.is_empty() && validation_steers(settings, &trained.report);
        let findings = Findings {
            measures,
            relevance,
            is_steered,
            ..Findings::default()
        };
        Ok(Assessment {
            uncertainty,
            support,
            findings,
            train_weight,
        })
    }
}
