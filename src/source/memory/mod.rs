//! A fit whose encoding is settled: encode the rows, train, and assemble the model.

pub mod roles;
pub mod scales;

use roles::Roles;

use super::request::Request;
use crate::data::{Data, Matrix, Rows};
use crate::encoding::{Encoder, Encoding, Note, Observed, Response};
use crate::error::{Result, ensure};
use crate::features::Features;
use crate::fit::assess::HeldOut;
use crate::fit::committee::Committee;
use crate::fit::context::FitContext;
use crate::fit::crossfit::CrossFit;
use crate::fit::radial::online;
use crate::fit::report::{Predicted, Summary, Trained};
use crate::fit::settings::{LossName, Settings};
use crate::fit::single::choices::Choices;
use crate::fit::spec::Start;
use crate::fit::{assess, calibrate, context, huber, projected, radial, single, stream};
use crate::kernel::Architecture;
use crate::kernel::loss::Loss;
use crate::limits;
use crate::model::{Model, Resume, Support, Uncertainty};
use crate::optim::solver::Information;
use crate::parallel::Job;
use crate::simd::{Precision, Real, with_precision};

/// Each candidate's inputs and architecture, where one feed-forward network is to be fitted.
type Networks = Vec<(Features, Architecture)>;

pub struct Session<'a> {
    pub job: &'a Job<'a>,
    pub request: &'a Request<'a>,
    pub observed: Observed<'a>,
    pub roles: &'a Roles<'a>,
    pub encoding: Encoding,
    /// Whether a committee is to try projections.
    pub is_collinear: bool,
}

fn continued(settings: &Settings, previous: &Model) -> Result<Networks> {
    let member = previous.leading_member();
    let architecture = &member.networks[0].architecture;
    let is_listed = settings.architectures.is_empty()
        || settings.architectures.contains(&architecture.hidden)
        || settings.prunes();
    let is_alike = is_listed
        && (member.networks.len() == 1 || settings.partial)
        && (settings.skip == architecture.skip_links().is_some() || member.is_linear());
    ensure!(
        is_alike,
        Setting,
        "the architecture differs from that of the model that is being continued; fit a clone \
         instead"
    );
    Ok(vec![(member.features.clone(), architecture.clone())])
}

impl Session<'_> {
    fn choices<'a>(&'a self, response: &'a Response) -> Choices<'a> {
        let (settings, plan) = (&self.request.settings, self.roles.plan());
        Choices {
            settings,
            encoding: &self.encoding,
            response,
            rows: plan.train.len(),
            given_folds: if self.request.folds.is_empty() { 0 } else { plan.folds.len() },
        }
    }

    /// Also checks the limits, before any row is encoded.
    pub fn networks(&self, response: &Response) -> Result<(Networks, Precision)> {
        let (Request { settings, previous, .. }, choices) = (self.request, self.choices(response));
        let networks = previous
            .map_or_else(|| choices.networks(), |previous| continued(settings, previous))?;
        let chosen = choices.precision(&networks)?;
        Ok((
            networks,
            settings.precision.or(previous.map(|model| model.precision)).unwrap_or(chosen),
        ))
    }

    pub fn run<T: Real>(
        self,
        mut response: Response,
        networks: Networks,
    ) -> Result<(Model, Summary)> {
        let (request, observed, train) = (self.request, &self.observed, &self.roles.train);
        let (settings, previous) = (&request.settings, request.previous);
        let (x, notes) = self.encode::<T>()?;
        let (y, offset) =
            (response.targets(observed), response.link_offset(observed.offset, observed.y.nrows()));
        let data = Data {
            x: Matrix::new(&x, request.names.len()),
            y: Matrix::new(&y, observed.y.ncols()),
            weights: observed.weights,
            offset: offset.as_ref().map(|offset| Matrix::new(offset, response.n_outputs)),
        };
        let (intercepts, provisional) =
            (context::intercepts(&data, &response, train), response.clone());
        let context = FitContext {
            job: self.job,
            data,
            n_rows: observed.y.nrows(),
            encoding: &self.encoding,
            response: &provisional,
            precision: T::PRECISION,
            splitter: &self.roles.splitter,
            information: self.information(&data, &response),
            intercepts: &intercepts,
            elsewhere: None,
        };
        if settings.loss == LossName::Huber && previous.is_none() {
            response.criterion.loss = Loss::huber(huber::threshold(
                &context,
                train,
                settings.is_linear(),
                settings.seed,
            )?);
        }
        let context = FitContext { response: &response, ..context };
        let mut trained = self.train(&context, networks)?;
        // Validation rows that the user picked get the finished model's measures, as from `evaluate`.
        if request.fraction.is_none() && assess::covers(&trained.cross_fit, &self.roles.validation)
        {
            trained.cross_fit = CrossFit::default();
        }
        let is_steered = assess::is_steered(settings, &trained, &self.roles.validation);
        let predicted =
            assess::predict_roles(&context, self.roles.plan(), &self.roles.test, &trained)?;
        let (uncertainty, support) = self
            .job
            .join(|| self.uncertainty(&context, &trained, &predicted), || self.support(&data))?;
        let relevance = if settings.ard {
            assess::relevance(&context, &trained.members, train)?
        } else {
            Vec::new()
        };
        let resume = self.resume(data.total_weight(Rows::Listed(train)));
        let held_out = HeldOut::new(&context, observed, &mut trained, &self.roles.validation)?;
        let dependence = self.roles.dependence.clone();
        drop((x, y));
        let measures = assess::measure(
            self.job,
            (observed, request.sample_weights),
            self.roles,
            &response,
            predicted,
        )?;

        let (model, summary) =
            trained.finish((self.encoding, response, T::PRECISION), support, uncertainty, resume);
        Ok((
            model,
            Summary { measures, relevance, notes, dependence, is_steered, held_out, ..summary },
        ))
    }

    /// `weight` is that of this call's training rows.
    fn resume(&self, weight: f64) -> Resume {
        let settings = &self.request.settings;
        let Some(Model { resume: earlier, .. }) = self.request.previous else {
            let streaming = settings.partial && settings.radial.is_none();
            return Resume { streaming, ..Resume::new(settings.seed, weight) };
        };
        if !settings.partial {
            return Resume::new(earlier.seed, weight.max(earlier.weight));
        }
        Resume {
            streaming: earlier.streaming,
            drifts: earlier.drifts.clone(),
            ..Resume::new(earlier.seed, earlier.weight + weight)
        }
    }

    /// All tables in one matrix, and what was new in the training rows.
    fn encode<T: Real>(&self) -> Result<(Vec<T>, Vec<Note>)> {
        let width = self.request.names.len();
        let (mut matrix, mut notes) = (limits::zeros(self.observed.y.nrows(), width)?, Vec::new());
        let mut first = 0;
        for table in self.request.tables {
            let encoder = Encoder::new(&self.encoding, table)?;
            encoder
                .fill_matrix(self.job, &mut matrix[first * width..(first + table.rows) * width])?;
            let others = self.roles.validation.iter().chain(&self.roles.test);
            let own = others
                .filter_map(|row| row.checked_sub(first as u32))
                .filter(|&row| (row as usize) < table.rows);
            encoder.review(Rows::Listed(&own.collect::<Vec<u32>>()))?;
            if first == 0 && self.request.previous.is_some() {
                notes = encoder.review(Rows::Listed(&self.roles.train))?;
            }
            first += table.rows;
        }
        if self.request.settings.blanks_slips() {
            self.encoding.blank_slips(&mut matrix, Rows::Listed(&self.roles.train));
        }
        Ok((matrix, notes))
    }

    fn information(&self, data: &Data, response: &Response) -> Information {
        let rows = Rows::Listed(&self.roles.train);
        let total = data.total_weight(rows);
        let effective = || {
            self.roles.dependence.independent_share
                / rows.iter().map(|row| (data.weight(row) / total).powi(2)).sum::<f64>()
        };
        self.request.settings.information(response, (total, rows.len()), effective)
    }

    fn train(&self, context: &FitContext, networks: Networks) -> Result<Trained> {
        let (settings, previous, plan) =
            (&self.request.settings, self.request.previous, self.roles.plan());
        match (&settings.radial, previous, settings.committee) {
            (Some(radial), Some(previous), _) => {
                return online::update(context, previous, plan.train, radial.forgetting);
            }
            (Some(radial), None, _) => {
                let centres = self
                    .request
                    .centres
                    .as_ref()
                    .map(|table| radial::encode_centres(context, table));
                let chosen = radial::choose(
                    context,
                    settings,
                    radial,
                    plan,
                    centres.transpose()?.as_deref(),
                )?;
                return radial::finish(
                    context,
                    (settings, radial),
                    plan.train,
                    chosen,
                    |spec, logistic, sites| {
                        online::triangles(context, spec, plan.train, logistic, sites)
                    },
                );
            }
            (None, _, Some(effort)) => {
                let is_collinear = self.is_collinear;
                return Committee { context, steps: context, settings, effort, is_collinear }
                    .fit(plan);
            }
            (None, Some(previous), None) if settings.partial && !previous.resume.streaming => {
                return stream::update(context, settings, previous, plan.train);
            }
            (None, _, None) => {}
        }
        if settings.partial {
            settings.reject_stopping("in partial_fit, which makes one pass")?;
        }
        let resumed = previous.map(|model| Start {
            weights: model.leading_member().networks[0].weights.clone(),
            prior: model.resume.prior.clone(),
            memory: model.resume.memory.clone().filter(|_| model.resume.challenger.is_none()),
            seed: model.resume.seed,
        });
        let seed = previous.map_or(settings.seed, |model| model.resume.seed);
        single::fit(
            context,
            &self.choices(context.response),
            networks,
            resumed.as_ref(),
            plan,
            seed,
        )
    }

    fn uncertainty(
        &self,
        context: &FitContext,
        trained: &Trained,
        predicted: &[(&str, Predicted)],
    ) -> Result<Uncertainty> {
        let settings = &self.request.settings;
        match (self.request.previous, settings.radial) {
            (Some(previous), Some(_)) => return Ok(previous.uncertainty.clone()),
            (_, None) if settings.partial => return Ok(Uncertainty::default()),
            _ => {}
        }
        let listed = self.roles.listed_weights(self.request.sample_weights);
        let weights = listed.as_deref().or(self.request.sample_weights);
        calibrate::uncertainty(
            context,
            settings,
            trained,
            predicted,
            (self.roles.train.len(), weights),
        )
    }

    /// A continued model keeps what it has seen, unless its scales have moved from under that.
    fn support(&self, data: &Data) -> Result<Support> {
        let (rows, seed) = (&self.roles.train, self.request.settings.support_seed());
        match self.request.previous.filter(|previous| previous.encoding == self.encoding) {
            None => Support::learn(self.job, &self.encoding, data, rows, seed),
            Some(previous) => {
                let mut support = previous.support.clone();
                let learnt = online::within_reach(self.job, data, &previous.members[0], rows)?;
                support.absorb(self.job, data, &learnt).map(|()| support)
            }
        }
    }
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
