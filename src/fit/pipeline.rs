//! The steps of every fit to a table: scales, design, encoding, training and assessment.
//!
//! `source/` supplies the steps that read rows, for rows in memory and for rows in partitions.

use super::committee::training::{Committee, CommitteeSteps};
use super::context::{FitContext, Plan, RowSource, Unit};
use super::radial::{self, RadialSteps};
use super::report::{Findings, Summary, Trained};
use super::settings::{CommitteeSettings, FitMethod, NetworkSettings, RadialSettings, Settings};
use super::single::choices::Choices;
use super::single::procedure::NetworkSteps;
use super::single::selection;
use super::spec::{NetworkShape, Start};
use crate::encoding::{Encoding, Table};
use crate::error::Result;
use crate::heads::{Heads, LossName};
use crate::kernel::loss::Loss;
use crate::model::{Model, Resume, Support, Uncertainty};
use crate::parallel::Job;
use crate::simd::Precision;

/// What a fit is asked for, apart from its rows.
#[derive(Clone, Copy)]
pub struct FitRequest<'a> {
    pub job: &'a Job<'a>,
    pub settings: &'a Settings,
    /// The user's centres for a radial basis network.
    pub centres: Option<&'a Table<'a>>,
    /// A model to go on training.
    pub previous: Option<&'a Model>,
}

/// What a first look at the training rows settles.
pub struct Scales {
    pub encoding: Encoding,
    pub heads: Heads,
    pub train_rows: usize,
    /// How many splits the user's splitter made.
    pub given_folds: usize,
    /// Whether a committee is to try projections.
    pub is_collinear: bool,
}

/// How the rows are to be held.
#[derive(Clone, Copy)]
pub struct Storage {
    pub precision: Precision,
    /// Whether some solver takes them in batches, and so needs them well mixed.
    pub for_batches: bool,
}

/// What a trained model is found to be, on its rows.
pub struct Assessment {
    pub uncertainty: Uncertainty,
    pub support: Support,
    pub findings: Findings,
    /// Of this call's training rows.
    pub train_weight: f64,
}

/// The user's rows, before they are encoded.
pub trait RawRows {
    type Encoded: EncodedRows;

    fn learn_scales(&mut self) -> Result<Scales>;

    fn encode(self, scales: &Scales, storage: Storage) -> Result<Self::Encoded>;
}

/// The same rows, ready to be trained on.
pub trait EncodedRows: Sized {
    type Unit: Unit;
    type Source<'s>: RowSource<Unit = Self::Unit> + MethodSteps
    where
        Self: 's;

    fn context<'s>(&'s self, scales: &'s Scales) -> FitContext<'s, Self::Source<'s>>;

    fn plan(&self) -> Plan<'_, Self::Unit>;

    /// It may take the cross-fit out of `trained`.
    fn assess(self, scales: &Scales, trained: &mut Trained<Self::Unit>) -> Result<Assessment>;
}

/// The steps of training that read single rows, and so are done where those are.
pub trait MethodSteps: CommitteeSteps + NetworkSteps + RadialSteps {
    fn huber_threshold(
        context: &FitContext<Self>,
        settings: &Settings,
        train: &[Self::Unit],
    ) -> Result<f64>;

    /// Lets a radial basis network, or a model that `fit` made, learn from one more batch.
    fn update(
        context: &FitContext<Self>,
        settings: &Settings,
        previous: &Model,
        batch: &[Self::Unit],
    ) -> Result<Trained<Self::Unit>>;
}

pub fn fit(request: FitRequest, mut rows: impl RawRows) -> Result<(Model, Summary)> {
    let settings = request.settings;
    let mut scales = rows.learn_scales()?;
    let design = Design::new(request, &scales)?;
    let rows = rows.encode(&scales, design.storage(request, &scales)?)?;
    if settings.loss().name() == LossName::Huber && request.previous.is_none() {
        let threshold =
            MethodSteps::huber_threshold(&rows.context(&scales), settings, rows.plan().train)?;
        scales.heads = scales.heads.with_loss(Loss::huber(threshold));
    }
    let mut trained = design.train(request, &scales, &rows.context(&scales), rows.plan())?;
    let assessment = rows.assess(&scales, &mut trained)?;
    Ok(assemble(request, scales, trained, assessment))
}

/// The method, with all that is chosen before a row is encoded. So a model past a limit is refused
/// quickly.
enum Design<'a> {
    Committee(&'a CommitteeSettings),
    /// With the shapes to choose among.
    Network(&'a NetworkSettings, Vec<NetworkShape>),
    Radial(&'a RadialSettings),
}

fn choices<'a>(
    settings: &'a Settings,
    network: &'a NetworkSettings,
    scales: &'a Scales,
) -> Choices<'a> {
    let Scales {
        ref encoding,
        ref heads,
        train_rows,
        given_folds,
        ..
    } = *scales;
    Choices {
        settings,
        network,
        encoding,
        heads,
        rows: train_rows,
        given_folds,
    }
}

impl<'a> Design<'a> {
    fn new(request: FitRequest<'a>, scales: &Scales) -> Result<Self> {
        Ok(match request.settings.method() {
            FitMethod::Committee(committee) => Self::Committee(committee),
            FitMethod::Radial(radial) => Self::Radial(radial),
            FitMethod::Network(network) => {
                let choices = choices(request.settings, network, scales);
                let shapes = match request.previous {
                    Some(previous) => vec![choices.continued_shape(&*previous.learner()?)?],
                    None => choices.shapes()?,
                };
                Self::Network(network, shapes)
            }
        })
    }

    fn storage(&self, request: FitRequest, scales: &Scales) -> Result<Storage> {
        Ok(match self {
            Self::Committee(committee) => {
                // A small component is a difference of large numbers.
                let usual = if scales.is_collinear {
                    Precision::Float64
                } else {
                    Precision::Float32
                };
                Storage {
                    precision: committee.precision.unwrap_or(usual),
                    for_batches: true,
                }
            }
            Self::Radial(_) => Storage {
                precision: Precision::Float64,
                for_batches: false,
            },
            Self::Network(network, shapes) => {
                let choices = choices(request.settings, network, scales);
                let usual = choices.precision(shapes)?;
                let earlier = request
                    .previous
                    .map(|model| model.leading_member().precision);
                Storage {
                    precision: network.precision.or(earlier).unwrap_or(usual),
                    for_batches: shapes
                        .iter()
                        .any(|shape| choices.takes_batches(&shape.architecture)),
                }
            }
        })
    }

    fn train<S: MethodSteps>(
        self,
        request: FitRequest,
        scales: &Scales,
        context: &FitContext<S>,
        plan: Plan<S::Unit>,
    ) -> Result<Trained<S::Unit>> {
        let FitRequest {
            settings,
            centres,
            previous,
            ..
        } = request;
        match (self, previous) {
            (Self::Committee(committee), _) => Committee {
                context,
                settings,
                committee,
                is_collinear: scales.is_collinear,
            }
            .fit(plan),
            (Self::Radial(radial), None) => radial::fit(context, settings, radial, plan, centres),
            (Self::Radial(_), Some(previous)) => S::update(context, settings, previous, plan.train),
            (Self::Network(..), Some(previous))
                if settings.is_partial() && !previous.resume.streaming =>
            {
                S::update(context, settings, previous, plan.train)
            }
            (Self::Network(network, shapes), _) => {
                if settings.is_partial() {
                    network.reject_stopping("in partial_fit, which makes one pass")?;
                }
                let resumed = previous.map(resumed_start).transpose()?;
                let seed = resumed.as_ref().map_or(settings.seed(), |start| start.seed);
                selection::fit(
                    context,
                    &choices(settings, network, scales),
                    shapes,
                    resumed.as_ref(),
                    plan,
                    seed,
                )
            }
        }
    }
}

/// Where a model's leading network left off.
fn resumed_start(model: &Model) -> Result<Start> {
    let Resume {
        prior,
        memory,
        challenger,
        seed,
        ..
    } = &model.resume;
    let member = model.learner()?;
    Ok(Start {
        weights: [
            &member.network()?.weights[..],
            &member.features.parameters(),
        ]
        .concat(),
        prior: prior.clone(),
        memory: memory.clone().filter(|_| challenger.is_none()),
        seed: *seed,
    })
}

fn assemble<U>(
    request: FitRequest,
    scales: Scales,
    trained: Trained<U>,
    assessment: Assessment,
) -> (Model, Summary) {
    let Assessment {
        uncertainty,
        support,
        findings,
        train_weight,
    } = assessment;
    let carried = carried_over(request, train_weight);
    let resume = Resume {
        weight: trained.weight.unwrap_or(carried.weight),
        prior: trained.prior,
        memory: trained.memory,
        recursion: trained.recursion,
        challenger: trained.challenger,
        ..carried
    };
    let model = Model {
        encoding: scales.encoding,
        heads: scales.heads,
        members: trained.members,
        support,
        uncertainty,
        resume,
        on_rows: Default::default(),
    };
    (
        model,
        Summary {
            report: trained.report,
            members: trained.member_reports,
            findings,
        },
    )
}

/// What a model keeps from any earlier one, after training on rows of this weight.
fn carried_over(request: FitRequest, weight: f64) -> Resume {
    let settings = request.settings;
    match request.previous.map(|model| &model.resume) {
        None => Resume {
            streaming: settings.is_network_stream(),
            ..Resume::new(settings.seed(), weight)
        },
        Some(earlier) if settings.is_partial() => Resume {
            streaming: earlier.streaming,
            drifts: earlier.drifts.clone(),
            ..Resume::new(earlier.seed, earlier.weight + weight)
        },
        Some(earlier) => Resume::new(earlier.seed, weight.max(earlier.weight)),
    }
}
