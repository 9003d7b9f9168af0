//! Steps of training that read the rows themselves, run where a part is. All but `Regions` and
//! `Measure` are for the sample.

use std::borrow::Cow;
use std::collections::HashSet;

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::cluster::encode;
use super::part::{BUCKETS, Part, Sheet};
use super::query::to_columns;
use crate::data::{Rows, Values, View2};
use crate::encoding::{Cells, Encoding, Response, Table};
use crate::error::{Result, ensure};
use crate::fit::committee::Steps;
use crate::fit::committee::families::Candidate;
use crate::fit::context::{self, FitContext, Plan};
use crate::fit::radial::online;
use crate::fit::report::{Predicted, Trained};
use crate::fit::settings::Settings;
use crate::fit::spec::NetworkSpec;
use crate::fit::split::repeats::Identity;
use crate::fit::split::{Fold, Splitter};
use crate::fit::{assess, calibrate, huber, radial};
use crate::model::measures::{Measures, Totals};
use crate::model::{Member, Scored, Support, Uncertainty};
use crate::optim::solver::Information;
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::Precision;

/// All of a [`FitContext`] but the rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedContext {
    pub settings: Settings,
    pub encoding: Encoding,
    pub response: Response,
    pub precision: Precision,
    pub information: Information,
    pub intercepts: Vec<f64>,
    /// Buckets.
    pub train: Vec<u32>,
    pub validation: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "one is made at a time, to be sent")]
pub enum Task<'a> {
    /// Gives the intercepts, and the share of rows that are not copies.
    Begin {
        has_groups: bool,
    },
    HuberThreshold,
    Predict(Cow<'a, [Member]>, Cow<'a, [u32]>),
    FitMember(Cow<'a, Candidate>, Cow<'a, Fold>, Seed),
    Blend {
        rows: Cow<'a, [u32]>,
        predictions: Cow<'a, [Vec<f64>]>,
    },
    ChooseBasis {
        centres: Option<Vec<f64>>,
    },
    Regions {
        spec: Cow<'a, NetworkSpec>,
        logistic: Option<Cow<'a, [f64]>>,
        sites: Cow<'a, [f64]>,
    },
    /// Its held-out rows are the sample's own numbers, not buckets. Gives an [`Assessment`].
    Assess(Cow<'a, Trained>),
    /// Gives the totals on each set of buckets, and the first set's residual sums of squares.
    Measure(Cow<'a, [Member]>, Vec<Vec<u32>>),
}

#[derive(Serialize, Deserialize)]
pub struct Assessment {
    pub uncertainty: Uncertainty,
    pub support: Support,
    pub relevance: Vec<f64>,
    /// On the rows that training held out.
    pub measures: Option<Measures>,
}

fn targets<'a>(part: &Part<'a>) -> View2<'a, f64> {
    part.view(Sheet::Targets).expect("a fit's parts have targets")
}

/// Runs `task` on predictions for some rows, in the user's units.
fn scored<R>(
    part: &Part,
    response: &Response,
    mut held: Predicted,
    task: impl FnOnce(Scored) -> R,
) -> R {
    response.decode(&mut held.predictions, part.view(Sheet::Offset), Rows::Listed(&held.rows));
    let (y, weights) =
        (part.view(Sheet::Y).unwrap_or(targets(part)), part.numbers(Sheet::SampleWeights));
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    task(Scored { y, rows: &held.rows, predictions: &held.predictions, weight: &weight })
}

/// Also refuses the tables that buckets would split dishonestly.
fn distinct_share(job: &Job, part: &Part, rows: &[u32], has_groups: bool) -> Result<f64> {
    let (x, shape) = (part.x(), (part.n_rows(), part.x().columns));
    macro_rules! columns {
        ($values:expr, $cells:path) => {{
            let all = ArrayView2::from_shape(shape, $values).expect("a part has whole rows");
            (0..x.columns).map(|column| $cells(all.index_axis_move(Axis(1), column))).collect()
        }};
    }
    let columns = match x.values {
        Values::F32(values) => columns!(values, Cells::F32),
        Values::F64(values) => columns!(values, Cells::F64),
    };
    let table = Table { rows: shape.0, columns, whole: None };
    let identity = Identity::new(&table, targets(part), rows);
    let copies = identity.copies(job, rows)?;
    let starts = Vec::from_iter((0..BUCKETS as u32).map(|bucket| part.bucket(bucket).start));
    let bucket = |row: u32| starts.partition_point(|&start| start <= row as usize);
    let straddling = copies.iter().filter(|&&[copy, first]| bucket(copy) != bucket(first)).count();
    ensure!(
        !has_groups || 20 * straddling <= rows.len(),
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
        let SharedContext { settings, encoding, response, .. } = shared;
        // A bucket's rows stay together, as a group named by the first of them.
        let splits =
            matches!(self, Self::HuberThreshold | Self::ChooseBasis { .. } | Self::Assess(_));
        let buckets = (0..BUCKETS as u32).map(|bucket| part.bucket(bucket));
        let groups = splits.then(|| {
            Vec::from_iter(
                buckets.flat_map(|rows| std::iter::repeat_n(rows.start as u32, rows.len())),
            )
        });
        let classes = response.is_classes().then(|| targets(part).index_axis_move(Axis(1), 0));
        let splitter = Splitter::of_buckets(groups, classes);
        let context = FitContext {
            job,
            data: part.data(),
            n_rows: part.n_rows(),
            encoding,
            response,
            precision: shared.precision,
            splitter: &splitter,
            information: shared.information,
            intercepts: &shared.intercepts,
            elsewhere: None,
        };
        let (train, validation) = (part.list(&shared.train), part.list(&shared.validation));
        let plan = Plan { validation: &validation, ..Plan::on(&train) };
        Ok(match self {
            Self::Begin { has_groups } => {
                let share = if settings.may_steer(true) {
                    distinct_share(job, part, &train, has_groups)?
                } else {
                    1.0
                };
                encode(&(context::intercepts(&context.data, response, &train), share))
            }
            Self::HuberThreshold => {
                encode(&huber::threshold(&context, &train, settings.is_linear(), settings.seed)?)
            }
            Self::Predict(members, rows) => encode(&context.predict(&members, &part.list(&rows))?),
            Self::FitMember(candidate, fold, seed) => {
                let fold =
                    Fold { train: part.list(&fold.train), held_out: part.list(&fold.held_out) };
                encode(&context.fit_member(&candidate, &fold, seed, 0.0)?)
            }
            Self::Blend { rows, predictions } => {
                encode(&context.blend(&part.list(&rows), &predictions)?)
            }
            Self::ChooseBasis { centres } => {
                let radial = settings.radial.expect("only a radial basis network has a basis");
                encode(&radial::choose(&context, settings, &radial, plan, centres.as_deref())?)
            }
            Self::Regions { .. } if train.is_empty() => Vec::new(),
            Self::Regions { spec, logistic, sites } => {
                let triangles =
                    online::triangles(&context, &spec, &train, logistic.as_deref(), &sites)?;
                encode(&Vec::from_iter(triangles.iter().map(to_columns)))
            }
            Self::Assess(trained) => {
                encode(&assessment(&context, settings, part, plan, trained.into_owned())?)
            }
            Self::Measure(members, roles) => encode(&measure(&context, part, &members, &roles)?),
        })
    }
}

fn assessment(
    context: &FitContext,
    settings: &Settings,
    part: &Part,
    plan: Plan,
    mut trained: Trained,
) -> Result<Assessment> {
    let (job, seed) = (context.job, settings.support_seed());
    trained.trained_on = trained.trained_on.map(|buckets| part.list(&buckets));
    let mut predicted = assess::predict_roles(context, plan, &[], &trained)?;
    let rows = (plan.train.len(), part.numbers(Sheet::SampleWeights));
    let uncertainty = calibrate::uncertainty(context, settings, &trained, &predicted, rows)?;
    let held_out = predicted.pop().filter(|role| role.0 == "validation");
    let measure = |(_, held)| {
        scored(part, context.response, held, |scored| scored.measure(job, context.response))
    };
    Ok(Assessment {
        uncertainty,
        support: Support::learn(job, context.encoding, &context.data, plan.train, seed)?,
        relevance: if settings.ard {
            assess::relevance(context, &trained.members, plan.train)?
        } else {
            Vec::new()
        },
        measures: held_out.map(measure).transpose()?,
    })
}

fn measure(
    context: &FitContext,
    part: &Part,
    members: &[Member],
    roles: &[Vec<u32>],
) -> Result<(Vec<Option<Totals>>, Vec<f64>)> {
    let (response, mut totals) = (context.response, Vec::new());
    let mut rss = vec![0.0; response.n_outputs];
    for rows in roles.iter().map(|buckets| part.list(buckets)) {
        let held = Predicted { predictions: context.predict(members, &rows)?, rows };
        if totals.is_empty() && !response.is_classes() {
            rss = calibrate::residual_squares(context, &held);
        }
        totals.push(
            (!held.rows.is_empty())
                .then(|| scored(part, response, held, |scored| scored.totals(response))),
        );
    }
    Ok((totals, rss))
}
