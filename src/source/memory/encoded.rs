//! The rows in one encoded matrix: what training reads, and what the finished model is judged on.

use super::roles::Roles;
use crate::data::{Data, Matrix, Rows};
use crate::encoding::{Encoder, Encoding, Note};
use crate::error::Result;
use crate::fit::assess::calibrate::Calibrator;
use crate::fit::assess::relevance::relevance;
use crate::fit::assess::roles::{ByRole, covers, validation_steers};
use crate::fit::context::{FitContext, InMemory, Plan};
use crate::fit::crossfit::{CrossFit, HeldOutPart, Predicted};
use crate::fit::pipeline::{Assessment, EncodedRows, MethodSteps, Scales};
use crate::fit::radial::online;
use crate::fit::report::{Findings, HeldOut, Trained};
use crate::fit::settings::{FitMethod, Settings};
use crate::fit::{huber, stream};
use crate::heads::measures::Measures;
use crate::heads::{Heads, Observed, Scored};
use crate::limits;
use crate::model::{Model, Support, Uncertainty};
use crate::optim::solver::Information;
use crate::parallel::Job;
use crate::simd::{Precision, Real};
use crate::source::request::Request;

/// The user's table, once its rows have their roles.
#[derive(Clone, Copy)]
pub struct TableRows<'a> {
    pub job: &'a Job<'a>,
    pub request: &'a Request<'a>,
    /// The request's, made ready for what is new in these rows.
    pub previous: Option<&'a Model>,
    /// With the weights of [`Roles::weights_per_repeat`].
    pub observed: &'a Observed<'a>,
    pub roles: &'a Roles<'a>,
}

/// Row-major.
enum Numbers {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// The same rows as numbers.
pub struct EncodedTable<'a> {
    rows: TableRows<'a>,
    precision: Precision,
    x: Numbers,
    targets: Vec<f64>,
    link_offset: Option<Vec<f64>>,
    /// Of cells in the training rows that an earlier fit had not met.
    notes: Vec<Note>,
    information: Information,
    intercepts: Vec<f64>,
}

impl TableRows<'_> {
    /// All tables in one matrix. What was new in the training rows goes to `notes`.
    fn matrix<T: Real>(&self, encoding: &Encoding, notes: &mut Vec<Note>) -> Result<Vec<T>> {
        let Self {
            job,
            request,
            roles,
            ..
        } = *self;
        let width = request.names.len();
        let mut matrix = limits::zeros(self.observed.y.nrows(), width)?;
        let mut first = 0;
        for table in request.tables {
            let encoder = Encoder::new(encoding, table)?;
            encoder.fill_matrix(
                job,
                &mut matrix[first * width..(first + table.rows) * width],
            )?;
            let others = roles.validation.iter().chain(&roles.test);
            let own = others
                .filter_map(|row| row.checked_sub(first as u32))
                .filter(|&row| (row as usize) < table.rows);
            encoder.review(Rows::Listed(&own.collect::<Vec<u32>>()))?;
            if first == 0 && self.previous.is_some() {
                *notes = encoder.review(Rows::Listed(&roles.train))?;
            }
            first += table.rows;
        }
        if request.settings.treats_slips_as_missing() {
            encoding.blank_slips(&mut matrix, Rows::Listed(&roles.train));
        }
        Ok(matrix)
    }

    fn information(&self, heads: &Heads) -> Information {
        let Roles {
            train, dependence, ..
        } = self.roles;
        let weights = || {
            train.iter().map(|&row| {
                self.observed
                    .weights
                    .map_or(1.0, |weights| weights[row as usize])
            })
        };
        let total: f64 = weights().sum();
        // Kish's effective number of rows.
        let effective = || {
            dependence.independent_share
                / weights()
                    .map(|weight| (weight / total).powi(2))
                    .sum::<f64>()
        };
        self.request
            .settings
            .information(heads, total, train.len(), effective)
    }

    /// In the user's units.
    fn measure(
        &self,
        heads: &Heads,
        predicted: Predicted,
        weights: Option<&[f64]>,
    ) -> Result<Vec<Measures>> {
        let Predicted {
            rows,
            mut predictions,
        } = predicted;
        let Observed { y, offset, .. } = *self.observed;
        heads.to_user(&mut predictions, offset, Rows::Listed(&rows));
        let times = self.roles.times_held_out(&rows, y.nrows());
        let weight = |row: usize| {
            weights.map_or(1.0, |weights| weights[row])
                / times.as_ref().map_or(1.0, |times| times[row])
        };
        heads.measure(
            self.job,
            Scored {
                y,
                rows: &rows,
                predictions: &predictions,
                weight: &weight,
            },
        )
    }
}

impl<'a> EncodedTable<'a> {
    pub fn new(rows: TableRows<'a>, scales: &Scales, precision: Precision) -> Result<Self> {
        let Scales {
            encoding, heads, ..
        } = scales;
        let mut notes = Vec::new();
        let x = match precision {
            Precision::Float32 => Numbers::Single(rows.matrix(encoding, &mut notes)?),
            Precision::Float64 => Numbers::Double(rows.matrix(encoding, &mut notes)?),
        };
        let mut encoded = Self {
            rows,
            precision,
            x,
            targets: heads.targets(rows.observed),
            link_offset: heads.link_offset(rows.observed.offset, rows.observed.y.nrows()),
            notes,
            information: rows.information(heads),
            intercepts: Vec::new(),
        };
        encoded.intercepts =
            heads.intercepts(&encoded.data(heads), Rows::Listed(&rows.roles.train));
        Ok(encoded)
    }

    fn data(&self, heads: &Heads) -> Data<'_> {
        let columns = self.rows.request.names.len();
        Data {
            x: match &self.x {
                Numbers::Single(values) => Matrix::new(values, columns),
                Numbers::Double(values) => Matrix::new(values, columns),
            },
            y: Matrix::new(&self.targets, heads.len()),
            weights: self.rows.observed.weights,
            offset: self
                .link_offset
                .as_ref()
                .map(|offset| Matrix::new(offset, heads.n_outputs())),
        }
    }

    /// A continued model extends its training region, or learns it afresh if its scales have changed.
    fn support(&self, context: &FitContext) -> Result<Support> {
        let TableRows {
            job,
            request,
            previous,
            roles,
            ..
        } = self.rows;
        let data = context.data();
        match previous.filter(|previous| previous.encoding == *context.encoding) {
            None => Support::learn(
                job,
                context.encoding,
                data,
                &roles.train,
                request.settings.support_seed(),
            ),
            Some(previous) => {
                let mut support = previous.support.clone();
                let learnt =
                    online::within_reach(job, data, previous.leading_member(), &roles.train)?;
                support.absorb(job, data, &learnt).map(|()| support)
            }
        }
    }

    /// Takes the cross-fit out of `trained`, and adds the user's validation rows. `validation` is the
    /// predictions for that role.
    fn held_out(
        &self,
        context: &FitContext,
        trained: &mut Trained,
        validation: &Predicted,
    ) -> Result<HeldOut> {
        let given = &self.rows.roles.validation;
        let mut cross_fit = std::mem::take(&mut trained.cross_fit);
        let mut predicted = validation.clone();
        if !given.is_empty() && !covers(&cross_fit, given) {
            let Predicted { rows, predictions } = cross_fit.predict(context)?;
            predicted.rows.splice(..0, rows);
            predicted.predictions.splice(..0, predictions);
            cross_fit
                .0
                .push(HeldOutPart::new(context, given, trained.members.clone()));
        }
        context.heads.to_user(
            &mut predicted.predictions,
            self.rows.observed.offset,
            Rows::Listed(&predicted.rows),
        );
        Ok(HeldOut {
            cross_fit,
            predictions: predicted.predictions,
        })
    }
}

impl EncodedRows for EncodedTable<'_> {
    type Unit = u32;
    type Source<'s>
        = InMemory<'s>
    where
        Self: 's;

    fn context<'s>(&'s self, scales: &'s Scales) -> FitContext<'s> {
        FitContext {
            job: self.rows.job,
            source: InMemory {
                data: self.data(&scales.heads),
                n_rows: self.rows.observed.y.nrows(),
            },
            encoding: &scales.encoding,
            heads: &scales.heads,
            precision: self.precision,
            splitter: &self.rows.roles.splitter,
            information: self.information,
            intercepts: &self.intercepts,
        }
    }

    fn plan(&self) -> Plan<'_> {
        self.rows.roles.plan()
    }

    fn assess(self, scales: &Scales, trained: &mut Trained) -> Result<Assessment> {
        let TableRows {
            job,
            request,
            previous,
            roles,
            ..
        } = self.rows;
        let settings = request.settings;
        let context = &self.context(scales);
        // Validation rows that the user picked get the finished model's measures, as from `evaluate`.
        if request.fraction.is_none() && covers(&trained.cross_fit, &roles.validation) {
            trained.cross_fit = CrossFit::default();
        }
        let scores_finished_model =
            !roles.validation.is_empty() && !covers(&trained.cross_fit, &roles.validation);
        let is_steered = scores_finished_model && validation_steers(settings, &trained.report);
        let plan = Plan {
            train: trained.trained_on.as_deref().unwrap_or(&roles.train),
            ..roles.plan()
        };
        let predicted = ByRole::predict(
            context,
            plan,
            &roles.test,
            &trained.members,
            &trained.cross_fit,
        )?;
        let listed = roles.weights_per_repeat(request.sample_weights);
        let sample_weights = listed.as_deref().or(request.sample_weights);
        let calibrator = Calibrator {
            context,
            settings,
            members: &trained.members,
            report: &trained.report,
            prior: trained.prior.as_ref(),
            predicted: &predicted,
            train_rows: roles.train.len(),
            sample_weights,
        };
        let uncertainty = || match (previous, settings.method()) {
            (Some(previous), FitMethod::Radial(_)) => Ok(previous.uncertainty.clone()),
            _ if settings.is_network_stream() => Ok(Uncertainty::default()),
            _ => calibrator.uncertainty(),
        };
        let (uncertainty, support) = job.join(uncertainty, || self.support(context))?;
        let relevance = relevance(context, settings, &trained.members, &roles.train)?;
        let held_out = self.held_out(context, trained, &predicted.validation)?;
        let train_weight = context.weight(&roles.train);

        // The measures need room of their own, and not the matrix.
        let Self {
            rows,
            notes,
            x,
            targets,
            ..
        } = self;
        drop((x, targets));
        let measure = |(role, predicted)| {
            Ok((
                role,
                rows.measure(&scales.heads, predicted, sample_weights)?,
            ))
        };
        let measures = predicted.into_roles().map(measure).collect::<Result<_>>()?;
        let dependence = roles.dependence.clone();
        let findings = Findings {
            measures,
            relevance,
            notes,
            dependence,
            is_steered,
            held_out,
        };
        Ok(Assessment {
            uncertainty,
            support,
            findings,
            train_weight,
        })
    }
}

impl MethodSteps for InMemory<'_> {
    fn huber_threshold(
        context: &FitContext<Self>,
        settings: &Settings,
        train: &[u32],
    ) -> Result<f64> {
        huber::threshold(context, settings, train)
    }

    fn update(
        context: &FitContext<Self>,
        settings: &Settings,
        previous: &Model,
        batch: &[u32],
    ) -> Result<Trained> {
        match settings.method() {
            FitMethod::Radial(radial) => {
                online::update(context, previous, batch, radial.forgetting)
            }
            FitMethod::Network(network) => {
                stream::update(context, network, settings.mask(), previous, batch)
            }
            FitMethod::Committee(_) => unreachable!("a batch has the settings of one network"),
        }
    }
}
