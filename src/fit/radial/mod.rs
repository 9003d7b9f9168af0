//! Radial basis networks: centres by k-means, their number and width by validation, then a linear
//! or logistic model on the basis functions.

mod layout;
pub mod online;
mod search;

use std::borrow::Cow;

use faer::Mat;
pub use layout::encode_centres;
use serde::{Deserialize, Serialize};

use super::context::{FitContext, MOST_HELD_OUT, Plan};
use super::crossfit::{self, CrossFit, Part, Parts, Unseen};
use super::report::{MemberReport, Report, Trained};
use super::settings::{Alpha, Radial, Settings, Width};
use super::spec::{NetworkSpec, Start, Task};
use super::split::Fold;
use crate::data::{Matrix, Rows};
use crate::encoding::sample_list;
use crate::error::Result;
use crate::features::{Features, Style};
use crate::kernel::{Architecture, Basis};
use crate::limits;
use crate::model::Member;
use crate::optim::solver::{Method, Outcome, Stopping};

/// The search for the number of centres and their width sees at most this many rows.
const SEARCH_ROWS: usize = 20_000;
/// Widths are tried from 2^(this/2) down to 2^0 times half the distance to the nearest centre.
const WIDEST_STEP: i32 = 14;
/// Very wide functions need huge weights that cancel, which iterative solvers find slowly.
const WIDEST_FOR_ITERATION: i32 = 5;
/// Where nothing is chosen, folds score about this many rows.
const SCORED_ROWS: usize = 400;

/// Folds, and their held-out rows in parts.
#[derive(Clone, Copy)]
struct Splits<'a> {
    folds: &'a [Fold],
    parts: &'a Parts,
}

/// One basis and penalty on every fold.
struct Trial {
    /// Summed over each part's rows.
    losses: Vec<f64>,
    /// By fold.
    members: Vec<Member>,
}

impl Trial {
    fn loss(&self) -> f64 {
        self.losses.iter().sum()
    }
}

#[derive(Clone, Copy)]
struct Fitter<'a> {
    context: &'a FitContext<'a>,
    settings: &'a Settings,
    radial: &'a Radial,
    features: &'a Features,
    rows: usize,
    alpha: Alpha,
    widest: i32,
}

impl Fitter<'_> {
    /// The linear or logistic model on a basis, under the criterion of `context`.
    fn spec(&self, context: &FitContext, basis: Basis) -> Result<NetworkSpec> {
        let architecture =
            Architecture::new(basis.n_outputs(), Vec::new(), context.response.n_outputs, false)?;
        let (size, mut spec) = (
            architecture.n_weights(),
            NetworkSpec::plain(context, self.features.clone(), architecture),
        );
        (spec.basis, spec.evidence, spec.alpha) = (Some(basis), true, 0.1 * spec.alpha);
        if !context.response.is_classes() {
            spec.method = None;
        } else if size <= 1_500 && spec.curvature_work(self.rows) < 1e10 {
            (spec.method, spec.stopping) =
                (Some(Method::LM), Stopping { max_iter: 40, tol: 1e-3, patience: usize::MAX });
        } else {
            (spec.evidence, spec.stopping.max_iter) = (false, 300);
        }
        if let (Alpha::Fixed(alpha), true) =
            (self.alpha, context.response.is_classes() == self.context.response.is_classes())
        {
            (spec.alpha, spec.evidence, spec.stopping.tol) = (alpha, false, 1e-7);
            spec.stopping.max_iter *= 3;
        }
        Ok(spec)
    }

    fn train(&self, context: &FitContext, spec: &NetworkSpec, train: &[u32]) -> Result<Outcome> {
        spec.train(
            context,
            Task { train, held_out: &[], share: 0.0 },
            spec.random_start(context, self.settings.seed),
        )
    }

    /// The linear or logistic model on a basis, fitted to at most so many rows as a search sees.
    fn member(&self, context: &FitContext, basis: &Basis, train: &[u32]) -> Result<Member> {
        let spec = self.spec(context, basis.clone())?;
        Ok(spec.member(self.train(context, &spec, &sample_list(train, SEARCH_ROWS))?.weights))
    }

    fn validate(&self, context: &FitContext, basis: &Basis, splits: Splits) -> Result<Trial> {
        let Splits { folds, parts } = splits;
        let members =
            context.job.map(folds.len(), |fold| self.member(context, basis, &folds[fold].train))?;
        let losses = context.job.map(parts.0.len(), |index| {
            let (part, scored) = (&parts.0[index], self.ordinary(&parts.0[index].rows));
            Ok(context.loss(&members[part.fold], &scored)? * context.weight(&scored))
        })?;
        Ok(Trial { losses, members })
    }

    /// Moves centres and widths with the output weights, stopped early on the fold. Gives its loss
    /// first.
    fn refine(
        &self,
        basis: Basis,
        train: &[u32],
        held_out: &[u32],
    ) -> Result<(f64, Basis, Report)> {
        let (context, settings) = (self.context, self.settings);
        let mut spec = self.spec(context, basis)?;
        let linear = self.train(context, &spec, train)?;
        let weights = linear
            .weights
            .iter()
            .copied()
            .chain(spec.basis.iter().flat_map(Basis::parameters))
            .collect();
        spec.method = Some(match settings.method.unwrap_or(Method::Lbfgs { memory: 30 }) {
            Method::Descent(descent) => {
                Method::Descent(descent.sized(train.len(), 10 * spec.architecture.n_inputs))
            }
            method => method,
        });
        (spec.refines, spec.evidence) = (true, false);
        spec.alpha = linear.posterior.map_or(spec.alpha, |posterior| posterior.alpha);
        // Huge weights that cancel would blow up under a fixed learning rate; those are left as
        // they are.
        let is_fragile = matches!(spec.method, Some(Method::Descent(_)))
            && linear.weights.iter().any(|weight| weight.abs() > 30.0);
        let max_iter = if is_fragile {
            0
        } else {
            settings.max_iter.unwrap_or(if held_out.is_empty() { 20 } else { 600 })
        };
        spec.stopping = Stopping { max_iter, tol: 1e-6, patience: 100 };
        let outcome = spec.train(
            context,
            Task { train, held_out, share: 0.15 },
            Start::at(weights, settings.seed),
        )?;
        let report = Report::new(&spec, &outcome);
        let basis = spec.member(outcome.weights).basis.expect("the spec has a basis");
        Ok((outcome.score, basis, report))
    }
}

/// The basis that validation chose, and the linear model to fit on it.
#[derive(Serialize, Deserialize)]
pub struct Chosen {
    pub spec: NetworkSpec,
    cross_fit: CrossFit,
    refinement: Option<Report>,
}

/// `centres` are the user's, encoded.
pub fn choose(
    context: &FitContext,
    settings: &Settings,
    radial: &Radial,
    plan: Plan,
    centres: Option<&[f64]>,
) -> Result<Chosen> {
    let columns = context.data.x.columns;
    let given = centres.map(|values| (Matrix::new(values, columns), values.len() / columns));
    let features =
        context.encoding.features(if radial.standardise { Style::Fenced } else { Style::Plain });
    let widest = if context.response.is_classes() { WIDEST_FOR_ITERATION } else { WIDEST_STEP };
    let mut fitter = Fitter {
        context,
        settings,
        radial,
        features: &features,
        rows: plan.train.len(),
        alpha: settings.alpha,
        widest,
    };
    let counts = match (given, radial.count) {
        (Some((_, count)), _) | (None, Some(count)) => vec![count],
        (None, _) => fitter.counts(
            (context.data.total_weight(Rows::Listed(plan.train)) * context.information.per_weight)
                .round()
                .min(plan.train.len() as f64) as usize,
        ),
    };
    let (largest, dims) = (counts[counts.len() - 1], fitter.features.len());
    limits::check(
        largest + if radial.tail { dims } else { 0 },
        limits::CENTRES,
        "basis functions",
    )?;
    limits::check(
        largest * (dims + radial.shape.size(dims)),
        limits::WEIGHTS,
        "numbers for the centres and their shapes",
    )?;
    let seed = settings.seed.child(0);
    let layout = move |count: usize| fitter.layout(plan.train, count, given.map(|given| given.0));

    let has_choice = counts.len() > 1 || radial.width == Width::Auto || radial.refine;
    let mut folds = match plan.train.len() {
        _ if !has_choice => Cow::Borrowed(plan.folds),
        _ if !plan.validation.is_empty() => Cow::Owned(vec![Fold {
            train: plan.train.to_vec(),
            held_out: plan.validation.to_vec(),
        }]),
        rows => context.folds(
            plan,
            5,
            if rows < 2_000 || context.splitter.is_scarce(plan.train) { 5 } else { 1 },
            seed,
        ),
    };
    if plan.train.len() > SEARCH_ROWS && has_choice {
        let sampled = |fold: &Fold| Fold {
            train: sample_list(&fold.train, SEARCH_ROWS),
            held_out: sample_list(&fold.held_out, MOST_HELD_OUT),
        };
        folds = Cow::Owned(folds.iter().map(sampled).collect());
    }
    let parts = Parts::of(context, &folds, seed);
    let splits = Splits { folds: &folds, parts: &parts };
    let choose = |fitter: &Fitter| match folds.len() {
        0 => Ok((layout(counts[0])?.basis(radial.width, 3), Vec::new())),
        _ => fitter.choose(
            counts.iter().map(|&count| layout(count)),
            splits,
            0.6 / counts.len() as f64,
        ),
    };
    let ((mut basis, mut winners), mut refinement) = (choose(&fitter)?, None);
    if context.response.is_classes() && !folds.is_empty() {
        (fitter.alpha, winners) = fitter.calibrate(&basis, &winners, splits)?;
    }
    if radial.refine {
        // From the best basis as it stands, and from the best that is easy to move.
        let narrow = choose(&Fitter { widest: WIDEST_FOR_ITERATION - 2, ..fitter })?.0;
        let starts = if narrow.parameters() == basis.parameters() {
            vec![basis]
        } else {
            vec![basis, narrow]
        };
        let (train, rows) =
            folds.first().map_or((plan.train, &[][..]), |fold| (&fold.train, &fold.held_out));
        let refined = context
            .job
            .map(starts.len(), |index| fitter.refine(starts[index].clone(), train, rows))?;
        let best =
            refined.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there is a start");
        (basis, refinement, winners) = (best.1, Some(best.2), Vec::new());
    }

    let unseen =
        |(part, member): (&Part, Member)| Unseen { rows: part.rows.clone(), members: vec![member] };
    let mut cross_fit = CrossFit(parts.0.iter().zip(winners).map(unseen).collect());
    let is_wanted = settings.validates && (has_choice || !settings.partial);
    if cross_fit.is_empty() && plan.validation.is_empty() && is_wanted {
        let inner = &Settings { validates: false, ..settings.clone() };
        let folds = crossfit::nested_folds(context, plan, SCORED_ROWS, seed);
        cross_fit = crossfit::nested(context, &folds, |_, train| {
            // A refined basis has seen the responses. Any other, here, has not been chosen.
            let own = radial
                .refine
                .then(|| self::choose(context, inner, radial, Plan::on(train), centres));
            let own = own.transpose()?.and_then(|chosen| chosen.spec.basis);
            Ok(vec![fitter.member(context, own.as_ref().unwrap_or(&basis), train)?])
        })?;
    }
    Ok(Chosen { spec: fitter.spec(context, basis)?, cross_fit, refinement })
}

/// Fits the output weights on all the training rows. `triangles` is as [`online::triangles`].
pub fn finish(
    context: &FitContext,
    (settings, radial): (&Settings, &Radial),
    train: &[u32],
    Chosen { spec, cross_fit, refinement }: Chosen,
    triangles: impl Fn(&NetworkSpec, Option<&[f64]>, &[f64]) -> Result<Vec<Mat<f64>>>,
) -> Result<Trained> {
    let (task, start) =
        (Task { train, held_out: &[], share: 0.0 }, spec.random_start(context, settings.seed));
    let logistic =
        context.response.is_classes().then(|| spec.train(context, task, start)).transpose()?;
    let sites = online::sites(context.job, &spec, radial.forgetting, settings.seed)?;
    let triangles =
        triangles(&spec, logistic.as_ref().map(|outcome| &outcome.weights[..]), &sites)?;
    let (outcome, recursion) = online::begin(context, &spec, train, logistic, sites, triangles)?;
    let last = Report::new(&spec, &outcome);
    let report = refinement.map_or(last.clone(), |report| Report {
        alpha: last.alpha,
        posterior: last.posterior,
        ..report
    });
    let members = vec![spec.member(outcome.weights)];
    let member_reports = vec![MemberReport::new(&members[0], &report, None)];
    Ok(Trained {
        cross_fit,
        recursion: Some(recursion),
        ..Trained::new(members, member_reports, report)
    })
}
