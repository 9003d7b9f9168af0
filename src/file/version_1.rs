//! Format 1: the types in which it differs from the current schema, and the way from those to it.
//!
//! A migrated model keeps the encoding that it was fitted with, so it answers as it always did.

use super::schema::{self, stored};
use crate::limits;

stored! {
    pub struct Body {
        model: Saved,
        notes: String,
    }

    enum Saved {
        Table(Box<Model>),
        Dynamic(Box<DynamicModel>),
    }

    struct Model {
        encoding: Encoding,
        response: Response,
        members: Vec<Member>,
        precision: schema::Precision,
        support: Support,
        uncertainty: Uncertainty,
        resume: Resume,
    }

    struct Member {
        weight: f64,
        fold: Option<usize>,
        inputs: Vec<schema::Input>,
        basis: Option<schema::Basis>,
        networks: Vec<schema::Network>,
    }

    struct Support {
        inputs: Vec<schema::Input>,
        floor: Vec<f64>,
        first: Option<schema::Parts>,
        closed: Vec<usize>,
        later: Vec<schema::Basis>,
        outside: (Vec<f64>, schema::Scatter),
        recent: usize,
    }

    struct Uncertainty {
        calibration: Option<Calibration>,
        delta: Option<schema::Delta>,
        needs_calibration: bool,
    }

    struct Calibration {
        scale: Vec<Member>,
        scores: Vec<schema::Scores>,
        jackknife: f64,
        spreads: Vec<f64>,
    }

    struct Encoding {
        columns: Vec<Column>,
    }

    struct Column {
        name: String,
        kind: Kind,
    }

    enum Kind {
        Numeric(Numeric),
        Levels(Levels),
        Ignored(schema::Reason),
    }

    struct Numeric {
        centre: f64,
        spread: f64,
        fences: [f64; 2],
        quantiles: Vec<f64>,
        weight: f64,
        missing_share: f64,
    }

    struct Levels {
        kept: Vec<String>,
        pooled: Vec<String>,
        has_missing: bool,
        shares: Vec<f64>,
    }

    struct Response {
        criterion: schema::Criterion,
        n_outputs: usize,
        scales: Vec<Numeric>,
        offset_centres: Vec<f64>,
    }

    struct Resume {
        seed: u64,
        streaming: bool,
        prior: Option<schema::Prior>,
        memory: Option<schema::Memory>,
        recursion: Option<schema::Recursion>,
    }

    struct DynamicModel {
        scales: Scales,
        members: Vec<schema::DynamicMember>,
        least_history: usize,
        end: Option<schema::State>,
    }

    struct Scales {
        encoding: Encoding,
        inputs: Vec<schema::Input>,
        outputs: Vec<schema::Unit>,
        layout: schema::Layout,
        gaps: schema::Gaps,
        time_unit: f64,
        max_step: f64,
    }
}

impl From<Body> for schema::Body {
    fn from(Body { model, notes }: Body) -> Self {
        let model = match model {
            Saved::Table(model) => schema::Saved::Table(Box::new((*model).into())),
            Saved::Dynamic(model) => schema::Saved::Dynamic(Box::new((*model).into())),
        };
        Self { model, notes }
    }
}

impl Model {
    /// The format has no total, but each summary of numbers has its own. With none, the rarest
    /// level had a row at least.
    fn training_weight(&self) -> f64 {
        let of_column = |column: &Column| match &column.kind {
            Kind::Numeric(numeric) => numeric.weight,
            Kind::Levels(levels) => 1.0 / levels.shares.iter().copied().fold(1.0, f64::min),
            Kind::Ignored(_) => 0.0,
        };
        let of_responses = self.response.scales.iter().map(|scale| scale.weight);
        self.encoding
            .columns
            .iter()
            .map(of_column)
            .chain(of_responses)
            .fold(1.0, f64::max)
    }
}

impl From<Model> for schema::Model {
    fn from(model: Model) -> Self {
        let weight = model.training_weight();
        let Model {
            encoding,
            response,
            members,
            precision,
            support,
            uncertainty,
            resume,
        } = model;
        let Resume {
            seed,
            streaming,
            prior,
            memory,
            recursion,
        } = resume;
        let challenger = None;
        let drifts = Vec::new();
        let resume = schema::Resume {
            seed,
            streaming,
            weight,
            prior,
            memory,
            recursion,
            challenger,
            drifts,
        };
        let uncertainty = uncertainty.migrate(&response, precision);

        Self {
            encoding: encoding.into(),
            heads: response.into_heads(),
            members: migrate_members(members, precision),
            support: support.into(),
            uncertainty,
            resume,
        }
    }
}

/// The model's one precision becomes each member's, and a member's kind follows from its parts.
fn migrate_members(members: Vec<Member>, precision: schema::Precision) -> Vec<schema::Member> {
    let migrate = |Member {
                       weight,
                       fold,
                       inputs,
                       basis,
                       networks,
                   }| {
        let kind = match (basis, <[schema::Network; 1]>::try_from(networks)) {
            (Some(basis), Ok([network])) => {
                schema::MemberKind::Radial(schema::Radial { basis, network })
            }
            (None, Ok([network])) if network.architecture.hidden.is_empty() => {
                schema::MemberKind::Linear(schema::Linear { network })
            }
            (_, stages) => schema::MemberKind::Network(schema::Multilayer {
                stages: stages.map_or_else(|many| many, Vec::from),
            }),
        };
        let features = schema::Features {
            inputs,
            tables: Vec::new(),
        };
        schema::Member {
            weight,
            fold,
            features,
            precision,
            kind,
        }
    };
    members.into_iter().map(migrate).collect()
}

impl From<Support> for schema::Support {
    fn from(support: Support) -> Self {
        let Support {
            inputs,
            floor,
            first,
            closed,
            later,
            outside,
            recent,
        } = support;
        let features = schema::Features {
            inputs,
            tables: Vec::new(),
        };
        Self {
            features,
            floor,
            first,
            closed,
            later,
            outside,
            recent,
        }
    }
}

impl Uncertainty {
    fn migrate(self, response: &Response, precision: schema::Precision) -> schema::Uncertainty {
        let Self {
            calibration,
            delta,
            needs_calibration,
        } = self;
        let calibration = calibration.map(
            |Calibration {
                 scale,
                 mut scores,
                 jackknife,
                 spreads,
             }| {
                // All classes shared one list of scores.
                if let (schema::Loss::Log, [shared]) = (&response.criterion.loss, &scores[..]) {
                    scores = vec![shared.clone(); response.n_outputs.clamp(2, limits::CLASSES)];
                }
                schema::Calibration {
                    scale: migrate_members(scale, precision),
                    scores,
                    jackknife,
                    spreads,
                    bias_share: 0.0,
                    independent: None,
                }
            },
        );
        schema::Uncertainty {
            calibration,
            delta,
            needs_calibration,
            widens_new_levels: false,
        }
    }
}

impl From<Encoding> for schema::Encoding {
    fn from(encoding: Encoding) -> Self {
        let column = |Column { name, kind }| {
            let kind = match kind {
                Kind::Numeric(numeric) => schema::Kind::Numeric(numeric.into()),
                Kind::Levels(levels) => schema::Kind::Levels(levels.into()),
                Kind::Ignored(reason) => schema::Kind::Ignored(reason),
            };
            schema::Column { name, kind }
        };
        Self {
            columns: encoding.columns.into_iter().map(column).collect(),
        }
    }
}

impl From<Numeric> for schema::Numeric {
    fn from(
        Numeric {
            centre,
            spread,
            fences,
            quantiles,
            weight,
            missing_share,
        }: Numeric,
    ) -> Self {
        let codes = Vec::new();
        let coded_share = 0.0;
        let tails = [None, None];
        Self {
            centre,
            spread,
            fences,
            quantiles,
            weight,
            missing_share,
            codes,
            coded_share,
            tails,
        }
    }
}

impl From<Levels> for schema::Levels {
    fn from(
        Levels {
            kept,
            pooled,
            has_missing,
            shares,
        }: Levels,
    ) -> Self {
        let rare = schema::Rare {
            count: pooled.len(),
            has_pool: false,
            fingerprints: Vec::new(),
        };
        Self {
            kept,
            pooled,
            rare,
            has_missing,
            shares,
            trims: false,
        }
    }
}

impl Response {
    /// It was either classes, or numbers that all had one criterion.
    fn into_heads(self) -> Vec<schema::HeadKind> {
        let Self {
            criterion,
            n_outputs,
            scales,
            offset_centres,
        } = self;
        if let schema::Loss::Log = criterion.loss {
            return vec![schema::HeadKind::Classes(schema::Classes {
                count: n_outputs.max(2),
            })];
        }
        let head = |(
            Numeric {
                centre,
                spread,
                weight,
                ..
            },
            offset_centre,
        )| {
            let scale = schema::Scale {
                centre,
                spread,
                weight,
            };
            schema::HeadKind::Numeric(schema::NumericHead {
                criterion,
                scale,
                offset_centre,
            })
        };
        scales.into_iter().zip(offset_centres).map(head).collect()
    }
}

impl From<DynamicModel> for schema::DynamicModel {
    fn from(
        DynamicModel {
            scales,
            members,
            least_history,
            end,
        }: DynamicModel,
    ) -> Self {
        let Scales {
            encoding,
            inputs,
            outputs,
            layout,
            gaps,
            time_unit,
            max_step,
        } = scales;
        // The file has each input's extremes. Its limits are half the range beyond them.
        let limits = |input: &schema::Input| match (
            &encoding.columns.get(input.column)?.kind,
            &input.form,
        ) {
            (Kind::Numeric(numeric), schema::Form::Value) => {
                let low = numeric.quantiles.first()?;
                let high = numeric.quantiles.last()?;
                let centre = (0.5 * (low + high) - numeric.centre) / numeric.spread;
                (high > low).then_some(schema::Unit {
                    centre,
                    scale: (high - low) / numeric.spread,
                })
            }
            _ => None,
        };
        let envelope = schema::Envelope {
            inputs: inputs.iter().map(limits).collect(),
            relations: Vec::new(),
            outputs: Vec::new(),
        };
        let domains = outputs.iter().map(|_| schema::Domain::Real).collect();
        let encoding = encoding.into();
        Self {
            scales: schema::Scales {
                encoding,
                inputs,
                outputs,
                domains,
                layout,
                gaps,
                time_unit,
                max_step,
            },
            members,
            blend: schema::Blend {
                linear_weights: Vec::new(),
                network_shares: Vec::new(),
            },
            envelope,
            accuracy: schema::Accuracy {
                mean_squares: Vec::new(),
                samples: 0,
            },
            least_history,
            end,
        }
    }
}
