//! Steps of training that read single rows, run where a part is. All but `Regions` and `Measure` are
//! for the sample.

use std::borrow::Cow;
use std::collections::HashSet;

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::cluster::{encode, to_columns};
use super::part::{Bucket, Part, Sheet};
use crate::data::{Rows, Values, View2};
use crate::encoding::{Cells, Encoding, Table};
use crate::error::{Result, ensure};
use crate::fit::assess::calibrate::Calibrator;
use crate::fit::assess::delta::residual_squares;
use crate::fit::assess::relevance::relevance;
use crate::fit::assess::roles::ByRole;
use crate::fit::committee::families::Candidate;
use crate::fit::committee::training::CommitteeSteps;
use crate::fit::context::{FitContext, InMemory, Plan};
use crate::fit::crossfit::{CrossFit, Predicted};
use crate::fit::huber;
use crate::fit::radial::{choose, online};
use crate::fit::report::Report;
use crate::fit::settings::Settings;
use crate::fit::spec::NetworkSpec;
use crate::fit::split::repeats::Identity;
use crate::fit::split::{Fold, Splitter};
use crate::heads::measures::{Measures, Totals};
use crate::heads::{Heads, Scored};
use crate::members::Member;
use crate::model::{Support, Uncertainty};
use crate::optim::objective::Prior;
use crate::optim::solver::Information;
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;
use crate::simd::slice::add_scaled;

/// Up to one in this many rows may have a copy in another group.
const ROWS_PER_STRADDLING_COPY: usize = 20;

/// All of a [`FitContext`] but the rows, with the settings and the buckets of each role.
#[derive(Serialize, Deserialize)]
pub struct SharedContext<'a> {
    pub settings: Cow<'a, Settings>,
    pub encoding: Cow<'a, Encoding>,
    pub heads: Cow<'a, Heads>,
    pub precision: Precision,
    pub information: Information,
    pub intercepts: Cow<'a, [f64]>,
    pub train: Cow<'a, [Bucket]>,
    pub validation: Cow<'a, [Bucket]>,
}

/// One such step.
#[derive(Serialize, Deserialize)]
pub enum Task<'a> {
    /// Gives a [`Beginning`].
    Begin {
        has_groups: bool,
    },
    HuberThreshold,
    Predict {
        members: Cow<'a, [Member]>,
        buckets: Cow<'a, [Bucket]>,
    },
    FitMember {
        candidate: Cow<'a, Candidate>,
        fold: Cow<'a, Fold<Bucket>>,
        seed: Seed,
    },
    Blend {
        buckets: Cow<'a, [Bucket]>,
        predictions: Cow<'a, [Vec<f64>]>,
    },
    ChooseBasis {
        centres: Option<Cow<'a, [f64]>>,
    },
    Regions {
        spec: Cow<'a, NetworkSpec>,
        logistic: Option<Cow<'a, [f64]>>,
        sites: Cow<'a, [f64]>,
    },
    /// Gives a [`SampleAssessment`].
    Assess {
        members: Cow<'a, [Member]>,
        report: Cow<'a, Report>,
        prior: Option<Cow<'a, Prior>>,
        cross_fit: Cow<'a, CrossFit>,
        trained_on: Cow<'a, [Bucket]>,
    },
    /// Gives [`RoleTotals`].
    Measure {
        members: Cow<'a, [Member]>,
        trained_on: Cow<'a, [Bucket]>,
    },
}

/// What training needs of the sample before it starts.
#[derive(Serialize, Deserialize)]
pub struct Beginning {
    pub intercepts: Vec<f64>,
    /// The share of the rows that are not copies.
    pub distinct_share: f64,
}

/// What the sample shows of a trained model.
#[derive(Serialize, Deserialize)]
pub struct SampleAssessment {
    pub uncertainty: Uncertainty,
    pub support: Support,
    pub relevance: Vec<f64>,
    pub held_out_measures: Option<Vec<Measures>>,
}

/// The sums behind a trained model's measures.
#[derive(Serialize, Deserialize)]
pub struct RoleTotals {
    /// Each head's, for each role that has rows.
    pub by_role: Vec<Option<Vec<Totals>>>,
    /// On the rows trained on, for the delta method.
    pub residual_squares: Vec<f64>,
}

impl RoleTotals {
    pub fn merge(&mut self, other: Self) {
        add_scaled(&mut self.residual_squares, 1.0, &other.residual_squares);
        for (own, other) in self.by_role.iter_mut().zip(other.by_role) {
            match own {
                Some(own) => own
                    .iter_mut()
                    .zip(other.into_iter().flatten())
                    .for_each(|(own, other)| own.merge(other)),
                None => *own = other,
            }
        }
    }
}

fn targets<'a>(part: &Part<'a>) -> View2<'a, f64> {
    part.view(Sheet::Targets)
        .expect("a fit's parts have targets")
}

/// Runs `task` on predictions for some rows, in the user's units.
fn scored<R>(part: &Part, heads: &Heads, mut held: Predicted, task: impl FnOnce(Scored) -> R) -> R {
    heads.to_user(
        &mut held.predictions,
        part.view(Sheet::Offset),
        Rows::Listed(&held.rows),
    );
    let y = part.view(Sheet::Y).unwrap_or(targets(part));
    let weights = part.numbers(Sheet::SampleWeights);
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    task(Scored {
        y,
        rows: &held.rows,
        predictions: &held.predictions,
        weight: &weight,
    })
}

/// Also refuses the tables that buckets would split dishonestly.
fn distinct_share(job: &Job, part: &Part, rows: &[u32], has_groups: bool) -> Result<f64> {
    let x = part.x();
    let shape = (part.n_rows(), part.x().columns);
    macro_rules! columns {
        ($values:expr, $cells:path) => {{
            let all = ArrayView2::from_shape(shape, $values).expect("a part has whole rows");
            (0..x.columns)
                .map(|column| $cells(all.index_axis_move(Axis(1), column)))
                .collect()
        }};
    }
    let columns = match x.values {
        Values::F32(values) => columns!(values, Cells::F32),
        Values::F64(values) => columns!(values, Cells::F64),
    };
    let table = Table {
        rows: shape.0,
        columns,
        whole: None,
    };
    let identity = Identity::new(&table, targets(part), rows);
    let copies = identity.copies(job, rows)?;
    let starts = Vec::from_iter(Bucket::all().map(|bucket| part.bucket(bucket).start));
    let bucket = |row: u32| starts.partition_point(|&start| start <= row as usize);
    let straddling = copies
        .iter()
        .filter(|&&[copy, first]| bucket(copy) != bucket(first))
        .count();
    ensure!(
        !has_groups || ROWS_PER_STRADDLING_COPY * straddling <= rows.len(),
        Data,
        "many rows have copies in other groups, which would leak across a split of partitions. Drop \
         the duplicates, or leave out groups"
    );
    if let Some(counts) = part.numbers(Sheet::SampleWeights).filter(|_| !has_groups) {
        let cells = HashSet::<u64>::from_iter(identity.hashes(job, rows)?).len();
        ensure!(
            2 * cells <= rows.len() || identity.unfold(rows, counts).is_none(),
            Data,
            "this is a table of counts, whose cases can be split only in memory; pass X.compute()"
        );
    }
    Ok(1.0 - copies.len() as f64 / rows.len() as f64)
}

impl Task<'_> {
    pub fn run(self, job: &Job, shared: &SharedContext, part: &Part) -> Result<Vec<u8>> {
        let settings = &*shared.settings;
        // A bucket's rows stay together, as a group named by the first of them.
        let splits = matches!(
            self,
            Self::HuberThreshold | Self::ChooseBasis { .. } | Self::Assess { .. }
        );
        let buckets = Bucket::all().map(|bucket| part.bucket(bucket));
        let groups = splits.then(|| {
            Vec::from_iter(
                buckets.flat_map(|rows| std::iter::repeat_n(rows.start as u32, rows.len())),
            )
        });
        let strata = shared
            .heads
            .n_strata()
            .map(|_| targets(part).index_axis_move(Axis(1), 0));
        let context = &FitContext {
            job,
            source: InMemory {
                data: part.data(),
                n_rows: part.n_rows(),
            },
            encoding: &shared.encoding,
            heads: &shared.heads,
            precision: shared.precision,
            splitter: &Splitter::of_buckets(groups, strata),
            information: shared.information,
            intercepts: &shared.intercepts,
        };
        let train = &part.list(&shared.train);
        let plan = Plan {
            validation: &part.list(&shared.validation),
            ..Plan::on(train)
        };
        Ok(match self {
            Self::Begin { has_groups } => encode(&Beginning {
                intercepts: context
                    .heads
                    .intercepts(context.data(), Rows::Listed(train)),
                distinct_share: if settings.may_steer(true) {
                    distinct_share(job, part, train, has_groups)?
                } else {
                    1.0
                },
            }),
            Self::HuberThreshold => encode(&huber::threshold(context, settings, train)?),
            Self::Predict { members, buckets } => {
                encode(&context.predict(&members, &part.list(&buckets))?)
            }
            Self::FitMember {
                candidate,
                fold,
                seed,
            } => {
                let fold = Fold {
                    train: part.list(&fold.train),
                    held_out: part.list(&fold.held_out),
                };
                encode(&InMemory::fit_member(
                    context, &candidate, &fold, seed, 0.0,
                )?)
            }
            Self::Blend {
                buckets,
                predictions,
            } => encode(&InMemory::blend(
                context,
                &part.list(&buckets),
                &predictions,
            )?),
            Self::ChooseBasis { centres } => encode(&choose::choose(
                context,
                settings,
                plan,
                centres.as_deref(),
            )?),
            Self::Regions { .. } if train.is_empty() => Vec::new(),
            Self::Regions {
                spec,
                logistic,
                sites,
            } => {
                let triangles =
                    online::triangles(context, &spec, train, logistic.as_deref(), &sites)?;
                encode(&Vec::from_iter(triangles.iter().map(to_columns)))
            }
            Self::Assess {
                members,
                report,
                prior,
                cross_fit,
                trained_on,
            } => {
                let trained_on = Plan {
                    train: &part.list(&trained_on),
                    ..plan
                };
                let predicted = &ByRole::predict(context, trained_on, &[], &members, &cross_fit)?;
                let calibrator = Calibrator {
                    context,
                    settings,
                    members: &members,
                    report: &report,
                    prior: prior.as_deref(),
                    predicted,
                    train_rows: train.len(),
                    sample_weights: part.numbers(Sheet::SampleWeights),
                };
                encode(&assess(&calibrator, part, train)?)
            }
            Self::Measure {
                members,
                trained_on,
            } => encode(&totals(context, part, &members, &trained_on)?),
        })
    }
}

fn assess(calibrator: &Calibrator, part: &Part, train: &[u32]) -> Result<SampleAssessment> {
    let Calibrator {
        context,
        settings,
        members,
        predicted,
        ..
    } = *calibrator;
    let FitContext {
        job,
        encoding,
        heads,
        ..
    } = *context;
    let measure = || {
        scored(part, heads, predicted.validation.clone(), |scored| {
            heads.measure(job, scored)
        })
    };
    Ok(SampleAssessment {
        uncertainty: calibrator.uncertainty()?,
        support: Support::learn(
            job,
            encoding,
            context.data(),
            train,
            settings.support_seed(),
        )?,
        relevance: relevance(context, settings, members, train)?,
        held_out_measures: (!predicted.validation.rows.is_empty())
            .then(measure)
            .transpose()?,
    })
}

fn totals(
    context: &FitContext,
    part: &Part,
    members: &[Member],
    trained_on: &[Bucket],
) -> Result<RoleTotals> {
    let heads = context.heads;
    let train = part.list(trained_on);
    let plan = Plan {
        validation: &part.list(&[Bucket::VALIDATION]),
        ..Plan::on(&train)
    };
    let ByRole {
        train,
        validation,
        test,
    } = ByRole::predict(
        context,
        plan,
        &part.list(&[Bucket::TEST]),
        members,
        &CrossFit::default(),
    )?;
    let residual_squares = residual_squares(context, &train);
    let of_role = |predicted: Predicted| {
        (!predicted.rows.is_empty())
            .then(|| scored(part, heads, predicted, |scored| heads.totals(scored)))
    };
    Ok(RoleTotals {
        by_role: [train, validation, test].map(of_role).into(),
        residual_squares,
    })
}
