//! From a table to a fitted model.

mod blend;
mod boost;
mod choices;
mod committee;
mod context;
mod cross_validation;
mod families;
mod huber;
mod linear_start;
mod mask;
mod prune;
mod recipe;
mod repeats;
mod report;
mod roles;
mod settings;
mod single;
mod split;

use crate::data::{Data, Matrix, Rows};
use crate::encoding::{Encoder, Encoding, Note, Observed, Response, Table};
use crate::error::{Result, ensure};
use crate::limits;
use crate::model::measures::{Measures, Scored};
use crate::model::{Model, Resume};
use crate::network::{Architecture, Input};
use crate::objective::Loss;
use crate::parallel::Job;
use crate::simd::{Precision, Real, with_precision};
use crate::solver::Information;
use choices::Choices;
use context::Context;
use recipe::Start;
pub use report::Summary;
use report::{HeldOut, Trained};
use roles::Roles;
use settings::LossName;
pub use settings::Settings;
use single::Procedure;
pub use split::Fold;

pub struct Request<'a> {
    pub settings: Settings,
    pub names: &'a [String],
    /// The rows, in order: the first table, then any that holds validation rows only.
    pub tables: &'a [Table<'a>],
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
    /// A model to go on training.
    pub previous: Option<&'a Model>,
}

/// Each candidate's inputs and architecture; none for a committee.
type Networks = Vec<(Vec<Input>, Architecture)>;

pub fn fit(job: &Job, request: &Request) -> Result<(Model, Summary)> {
    let (settings, observed) = (&request.settings, &request.observed);
    limits::check(observed.y.nrows(), limits::ROWS, "rows")?;
    limits::check(request.n_classes.unwrap_or(0), limits::CLASSES, "classes")?;
    let roles = Roles::new(job, request)?;
    observed.check(request.response_names, settings.criterion(), Rows::Listed(&roles.all()))?;
    let listed_weights = roles.listed_weights(observed.weights);
    let observed =
        Observed { weights: listed_weights.as_deref().or(observed.weights), ..*observed };

    let (encoding, response) = learn_scales(job, request, &observed, Rows::of(&roles.train))?;
    let choices = Choices {
        settings,
        encoding: &encoding,
        response: &response,
        rows: roles.train.len(),
        given_folds: roles.plan().folds.len(),
    };
    let (networks, precision) = match (settings.committee, request.previous) {
        (Some(_), _) => (Vec::new(), settings.precision.unwrap_or(Precision::Float32)),
        (None, previous) => {
            let networks = previous
                .map_or_else(|| choices.networks(), |previous| continued(settings, previous))?;
            let chosen = choices.precision(&networks)?;
            (
                networks,
                settings.precision.or(previous.map(|model| model.precision)).unwrap_or(chosen),
            )
        }
    };
    let fit = Fit { job, request, observed, roles: &roles, encoding: &encoding, precision };
    let (trained, response, measures, notes) =
        with_precision!(precision, T => fit.run::<T>(response, networks))?;

    let (seed, streaming) = request.previous.map_or((settings.seed, settings.partial), |model| {
        (model.resume.seed, model.resume.streaming)
    });
    let resume = Resume { seed, streaming, prior: trained.prior, memory: trained.memory };
    let model = Model { encoding, response, members: trained.members, precision, resume };
    Ok((
        model,
        Summary { report: trained.report, members: trained.member_reports, measures, notes },
    ))
}

/// From the training rows, or carried over from the model that is being continued.
fn learn_scales(
    job: &Job,
    request: &Request,
    observed: &Observed,
    rows: Rows,
) -> Result<(Encoding, Response)> {
    let (settings, table) = (&request.settings, &request.tables[0]);
    let response = match request.n_classes {
        Some(n_classes) => Response::of_classes(n_classes),
        None => Response::of_numbers(job, settings.criterion(), observed, rows)?,
    };
    let Some(previous) = request.previous else {
        return Ok((
            Encoding::learn(job, request.names, table, rows, observed.weights, settings.partial)?,
            response,
        ));
    };
    let (mut encoding, mut kept) = (previous.encoding.clone(), previous.response.clone());
    let is_alike =
        (kept.n_outputs, kept.criterion.link) == (response.n_outputs, response.criterion.link);
    ensure!(
        is_alike,
        Data,
        "the responses or the link differ from those of the model that is being continued"
    );
    if settings.partial && previous.resume.streaming {
        encoding.absorb(job, table, rows, observed.weights)?;
        kept.absorb(&response);
    }
    if settings.loss != LossName::Huber {
        kept.criterion = response.criterion;
    }
    Ok((encoding, kept))
}

fn continued(settings: &Settings, previous: &Model) -> Result<Networks> {
    let member = previous.leading_member();
    let architecture = &member.networks[0].architecture;
    let is_alike = member.networks.len() == 1
        && settings.architectures.iter().all(|hidden| *hidden == architecture.hidden)
        && settings.skip == architecture.skip_links().is_some();
    ensure!(
        is_alike,
        Setting,
        "the architecture differs from that of the model that is being continued; fit a clone instead"
    );
    Ok(vec![(member.inputs.clone(), architecture.clone())])
}

/// A fit whose encoding is settled.
struct Fit<'a, 'r> {
    job: &'a Job<'a>,
    request: &'a Request<'r>,
    observed: Observed<'a>,
    roles: &'a Roles<'a>,
    encoding: &'a Encoding,
    precision: Precision,
}

type RoleMeasures = Vec<(&'static str, Measures)>;

impl Fit<'_, '_> {
    fn run<T: Real>(
        &self,
        mut response: Response,
        networks: Networks,
    ) -> Result<(Trained, Response, RoleMeasures, Vec<Note>)> {
        let (request, observed, train) = (self.request, &self.observed, &self.roles.train);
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
        let context = Context {
            job: self.job,
            data,
            encoding: self.encoding,
            response: &provisional,
            precision: self.precision,
            splitter: &self.roles.splitter,
            information: self.information(&data, &response),
            intercepts: &intercepts,
        };
        if request.settings.loss == LossName::Huber && request.previous.is_none() {
            let threshold = huber::threshold(
                &context,
                train,
                request.settings.is_linear(),
                request.settings.seed,
            )?;
            response.criterion.loss = Loss::huber(threshold);
        }
        let context = Context { response: &response, ..context };
        let mut trained = self.train(&context, networks)?;
        let measures = self.measure(&context, &mut trained)?;
        Ok((trained, response, measures, notes))
    }

    /// All tables in one matrix, and what was new in the training rows.
    fn encode<T: Real>(&self) -> Result<(Vec<T>, Vec<Note>)> {
        let width = self.request.names.len();
        let (mut matrix, mut notes) = (limits::zeros(self.observed.y.nrows(), width)?, Vec::new());
        let mut first = 0;
        for table in self.request.tables {
            let encoder = Encoder::new(self.encoding, table)?;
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
        Ok((matrix, notes))
    }

    /// One network takes weights as counts, unless they are too small to be. The committee asks only
    /// how many distinct rows there are in effect, so that the weights' scale does not matter.
    fn information(&self, data: &Data, response: &Response) -> Information {
        let rows = Rows::Listed(&self.roles.train);
        let total = data.total_weight(rows);
        let observations = match self.request.settings.committee {
            Some(_) => {
                self.roles.distinct_share
                    / rows.iter().map(|row| (data.weight(row) / total).powi(2)).sum::<f64>()
            }
            None => total.max(rows.len() as f64),
        };
        Information {
            per_weight: observations / total,
            n_outputs: response.n_outputs,
            known_dispersion: response.is_classes(),
        }
    }

    fn train(&self, context: &Context, networks: Networks) -> Result<Trained> {
        let (settings, previous, plan) =
            (&self.request.settings, self.request.previous, self.roles.plan());
        if let Some(effort) = settings.committee {
            return committee::fit(context, settings, effort, plan);
        }
        let choices = Choices {
            settings,
            encoding: self.encoding,
            response: context.response,
            rows: plan.train.len(),
            given_folds: plan.folds.len(),
        };
        let recipes: Vec<_> = networks
            .into_iter()
            .map(|network| choices.recipe(context, network))
            .collect::<Result<_>>()?;
        let resumed = previous.map(|model| Start {
            weights: model.leading_member().networks[0].weights.clone(),
            prior: model.resume.prior.clone(),
            memory: model.resume.memory.clone(),
            seed: model.resume.seed,
        });
        let procedure =
            |recipe| Procedure { context, choices: &choices, recipe, resumed: resumed.as_ref() };
        let procedures: Vec<_> = recipes.iter().map(procedure).collect();
        single::fit_best(
            &procedures,
            plan,
            previous.map_or(settings.seed, |model| model.resume.seed),
        )
    }

    fn measure(&self, context: &Context, trained: &mut Trained) -> Result<RoleMeasures> {
        let (roles, listed) = (self.roles, self.roles.listed_weights(self.request.sample_weights));
        let weights = listed.as_deref().or(self.request.sample_weights);
        let measure = |HeldOut { rows, mut predictions }, times: Option<Vec<f64>>| {
            context.response.decode(&mut predictions, self.observed.offset, Rows::Listed(&rows));
            let weight = |row: usize| {
                weights.map_or(1.0, |w| w[row]) / times.as_ref().map_or(1.0, |times| times[row])
            };
            let scored = Scored {
                y: self.observed.y,
                rows: &rows,
                predictions: &predictions,
                weight: &weight,
            };
            scored.measure(self.job, context.response)
        };
        let mut out_of_sample = std::mem::take(&mut trained.held_out);
        let predicted = |rows: Vec<u32>| {
            context
                .predict(&trained.members, &rows)
                .map(|predictions| HeldOut { rows, predictions })
        };
        if !roles.validation.is_empty() {
            out_of_sample = predicted(roles.validation.clone())?;
        }
        let train = trained.trained_on.take().unwrap_or_else(|| roles.train.clone());
        let mut measures = vec![("train", measure(predicted(train)?, None)?)];
        if !out_of_sample.rows.is_empty() {
            let times = roles.times_held_out(&out_of_sample.rows, self.observed.y.nrows());
            measures.push(("validation", measure(out_of_sample, times)?));
        }
        if !roles.test.is_empty() {
            measures.push(("test", measure(predicted(roles.test.clone())?, None)?));
        }
        Ok(measures)
    }
}
