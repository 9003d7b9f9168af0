//! Radial basis networks: centres by k-means, their number and width by validation, then a linear
//! or logistic model on the basis functions.

use std::borrow::Cow;

use super::context::{Context, MOST_HELD_OUT, Plan};
use super::online;
use super::recipe::{Recipe, Start, Task};
use super::report::{HeldOut, MemberReport, Report, Trained};
use super::settings::{Alpha, Radial, Settings, Width};
use super::split::Fold;
use crate::data::{Data, Matrix, Rows};
use crate::encoding::{Encoder, Response, Style, Table, sample_list};
use crate::error::{Result, ensure};
use crate::limits;
use crate::network::{Architecture, Form, Input, input_matrix};
use crate::objective::Criterion;
use crate::rbf::kmeans::{self, Lloyd, Points};
use crate::rbf::{Basis, placement};
use crate::solver::{Method, Outcome, Stopping};

/// The search for the number of centres and their width sees at most this many rows.
const SEARCH_ROWS: usize = 20_000;
const ROWS_PER_CENTRE: usize = 100;
const LLOYD: Lloyd = Lloyd { max_iter: 20, tol: 1e-3 };
/// Widths are tried from 2^(this/2) down to 2^0 times half the distance to the nearest centre.
const WIDEST_STEP: i32 = 14;
/// Very wide functions need huge weights that cancel, which iterative solvers find slowly.
const WIDEST_FOR_ITERATION: i32 = 5;

#[derive(Clone, Copy)]
struct Fitter<'a> {
    context: &'a Context<'a>,
    settings: &'a Settings,
    radial: &'a Radial,
    inputs: &'a [Input],
    rows: usize,
    alpha: Alpha,
    widest: i32,
}

/// Centres with their shapes, before the widths are chosen.
struct Layout {
    basis: Basis,
    half_nearest: Vec<f64>,
}

impl Layout {
    fn basis(&self, width: Width, step: i32) -> Basis {
        let (mut basis, size) = (self.basis.clone(), self.basis.shape.size(self.basis.dims));
        for (scales, half_nearest) in basis.scales.chunks_mut(size.max(1)).zip(&self.half_nearest) {
            let width = match width {
                Width::Fixed(width) => width,
                Width::HalfNearest => *half_nearest,
                Width::Auto => half_nearest * 2f64.powf(f64::from(step) / 2.0),
            };
            scales.iter_mut().for_each(|scale| *scale /= width);
        }
        basis
    }
}

impl Fitter<'_> {
    /// Without rows that have a value beyond its fences, if any others are left. A typing slip must
    /// neither take a centre nor decide the width.
    fn ordinary(&self, rows: &[u32]) -> Vec<u32> {
        let is_beyond = |row: u32, input: &Input| matches!(input.form, Form::Limited { low, high, .. } if (self.context.data.x.get(row as usize, input.column) - 0.5 * (low + high)).abs() > 0.5 * (high - low));
        let kept: Vec<u32> = rows
            .iter()
            .copied()
            .filter(|&row| !self.inputs.iter().any(|input| is_beyond(row, input)))
            .collect();
        if kept.is_empty() { rows.to_vec() } else { kept }
    }

    fn layout(&self, rows: &[u32], count: usize, given: Option<Matrix>) -> Result<Layout> {
        let (context, radial, dims) = (self.context, self.radial, self.inputs.len());
        let (mut centres, mut scales) = (Vec::new(), Vec::new());
        if dims > 0 {
            let sample = self.ordinary(&sample_list(rows, (ROWS_PER_CENTRE * count).max(5_000)));
            let values =
                input_matrix(context.job, &context.data.x, self.inputs, Rows::Listed(&sample))?;
            let weights: Vec<f64> =
                sample.iter().map(|&row| context.data.weight(row as usize)).collect();
            let points = Points { values: &values, dims, weights: Some(&weights) };
            let labels = if let Some(given) = given {
                for centre in
                    input_matrix(context.job, &given, self.inputs, Rows::First(count))?.chunks(dims)
                {
                    if !centres.chunks(dims).any(|other| other == centre) {
                        centres.extend_from_slice(centre);
                    }
                }
                kmeans::labels(context.job, points, &centres)?
            } else {
                let clustering =
                    LLOYD.cluster(context.job, points, count, 1, self.settings.seed.child(1))?;
                centres = clustering.centres;
                clustering.labels
            };
            scales = placement::unit_shapes(points, &labels, &centres, radial.shape);
        }
        let (half_nearest, count) =
            (placement::half_nearest(&centres, dims.max(1)), centres.len() / dims.max(1));
        let Radial { shape, kernel, normalised, tail, .. } = *radial;
        Ok(Layout {
            basis: Basis {
                dims,
                count,
                centres,
                shape,
                scales,
                kernel,
                normalised: normalised && count > 0,
                tail,
            },
            half_nearest,
        })
    }

    /// The linear or logistic model on a basis, under the criterion of `context`.
    fn recipe(&self, context: &Context, basis: Basis) -> Result<Recipe> {
        let architecture =
            Architecture::new(basis.n_outputs(), Vec::new(), context.response.n_outputs, false)?;
        let (size, mut recipe) =
            (architecture.n_weights(), Recipe::plain(context, self.inputs.to_vec(), architecture));
        (recipe.basis, recipe.evidence, recipe.alpha) = (Some(basis), true, 0.1 * recipe.alpha);
        if !context.response.is_classes() {
            recipe.method = None;
        } else if size <= 1_500 && recipe.curvature_work(self.rows) < 1e10 {
            (recipe.method, recipe.stopping) =
                (Some(Method::LM), Stopping { max_iter: 40, tol: 1e-3, patience: usize::MAX });
        } else {
            (recipe.evidence, recipe.stopping.max_iter) = (false, 300);
        }
        if let (Alpha::Fixed(alpha), true) =
            (self.alpha, context.response.is_classes() == self.context.response.is_classes())
        {
            (recipe.alpha, recipe.evidence, recipe.stopping.tol) = (alpha, false, 1e-7);
            recipe.stopping.max_iter *= 3;
        }
        Ok(recipe)
    }

    fn train(&self, context: &Context, recipe: &Recipe, train: &[u32]) -> Result<Outcome> {
        recipe.train(
            context,
            Task { train, held_out: &[], share: 0.0 },
            recipe.random_start(context, self.settings.seed),
        )
    }

    /// The pooled held-out loss, and the predictions.
    fn validate(&self, context: &Context, basis: Basis, folds: &[Fold]) -> Result<(f64, HeldOut)> {
        let recipe = self.recipe(context, basis)?;
        let fits = context.job.map(folds.len(), |index| {
            let Fold { train, held_out } = &folds[index];
            let weights = self.train(context, &recipe, train)?.weights;
            let scored = self.ordinary(held_out);
            let loss = recipe.loss(context, &weights, &scored)?
                * context.data.total_weight(Rows::Listed(&scored));
            Ok((loss, context.predict(&[recipe.member(weights)], held_out)?))
        })?;
        let (loss, mut held_out) = (fits.iter().map(|fit| fit.0).sum(), HeldOut::default());
        folds.iter().zip(fits).for_each(|(fold, fit)| held_out.extend(&fold.held_out, fit.1));
        Ok((loss, held_out))
    }

    /// The numbers of centres to try, in rising order.
    fn counts(&self, rows: usize) -> Vec<usize> {
        let response = self.context.response;
        let mut most = (rows / 2).clamp(1, 800);
        if response.is_classes() {
            most = most.min((600 / response.n_outputs).clamp(60, 300));
        }
        if self.radial.refine || self.radial.forgetting < 1.0 {
            most = most.min(if self.radial.refine { 30 } else { 100 });
        }
        let mut counts: Vec<usize> = std::iter::successors(Some(most), |count| {
            Some(count * 2 / 5).filter(|&next| next >= 6)
        })
        .collect();
        counts.reverse();
        counts
    }

    /// Climbs the widths at each number of centres, and adds centres while that helps.
    fn search(
        &self,
        context: &Context,
        layouts: impl Iterator<Item = Result<Layout>>,
        folds: &[Fold],
        share: f64,
    ) -> Result<(Basis, HeldOut)> {
        let (width, widest) = (self.radial.width, self.widest);
        let (mut best, mut step, mut failures) = (None::<(f64, Basis, HeldOut)>, 3, 0);
        for layout in layouts {
            let (layout, mut tried) = (layout?, Vec::<(i32, (f64, HeldOut))>::new());
            loop {
                // Very wide functions are a plateau of their own, so two narrower widths are always tried.
                let mut steps = if width == Width::Auto {
                    vec![step - 1, step, step + 1, 2, 5]
                } else {
                    vec![step]
                };
                steps.retain(|next| {
                    (0..=widest).contains(next) && tried.iter().all(|each| each.0 != *next)
                });
                steps.sort_unstable();
                steps.dedup();
                if steps.is_empty() {
                    break;
                }
                let scores = context.job.map(steps.len(), |index| {
                    self.validate(context, layout.basis(width, steps[index]), folds)
                })?;
                tried.extend(steps.into_iter().zip(scores));
                tried.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
                step = tried[0].0;
            }
            context.job.advance(share);
            let (loss, held_out) = tried.swap_remove(0).1;
            failures += 1;
            if best.as_ref().is_none_or(|best| loss < 0.995 * best.0) {
                (best, failures) = (Some((loss, layout.basis(width, step), held_out)), 0);
            }
            if failures == 2 {
                break;
            }
        }
        Ok(best.map(|best| (best.1, best.2)).expect("there is at least one layout"))
    }

    /// For classes the search is by least squares on their indicators, which ranks bases much as
    /// log loss does at a fraction of the cost.
    fn choose(
        &self,
        layouts: impl Iterator<Item = Result<Layout>>,
        folds: &[Fold],
        share: f64,
    ) -> Result<(Basis, HeldOut)> {
        let context = self.context;
        if !context.response.is_classes() {
            return self.search(context, layouts, folds, share);
        }
        let n_outputs = context.response.n_outputs;
        let rows = folds
            .iter()
            .flat_map(|fold| fold.train.iter().chain(&fold.held_out))
            .max()
            .map_or(0, |&last| last as usize + 1);
        let mut indicators: Vec<f64> = limits::zeros(rows, n_outputs)?;
        for (at, value) in indicators.iter_mut().enumerate() {
            *value = f64::from(
                context.data.y.get(at / n_outputs, 0)
                    == (at % n_outputs + usize::from(n_outputs == 1)) as f64,
            );
        }
        let response = Response { criterion: Criterion::LEAST_SQUARES, ..context.response.clone() };
        let (data, zeros) = (
            Data { y: Matrix::new(&indicators, n_outputs), offset: None, ..context.data },
            vec![0.0; n_outputs],
        );
        let context = Context { data, response: &response, intercepts: &zeros, ..*context };
        Ok((self.search(&context, layouts, folds, share)?.0, HeldOut::default()))
    }

    /// A classifier's alpha and its held-out probabilities. Evidence leaves probabilities too timid
    /// where classes are nearly separate, so alpha falls from there while the held-out loss does.
    fn calibrate(&self, basis: &Basis, folds: &[Fold]) -> Result<(Alpha, HeldOut)> {
        let try_alpha = |alpha| {
            Fitter { alpha, ..*self }
                .validate(self.context, basis.clone(), folds)
                .map(|found| (alpha, found))
        };
        let mut best = try_alpha(self.alpha)?;
        if self.alpha == Alpha::Auto {
            let recipe = self.recipe(self.context, basis.clone())?;
            let first = self
                .train(self.context, &recipe, &folds[0].train)?
                .posterior
                .map_or(recipe.alpha, |found| found.alpha);
            for power in 1..=4 {
                let next = try_alpha(Alpha::Fixed(first * 0.25f64.powi(power)))?;
                if next.1.0 > 0.999 * best.1.0 {
                    break;
                }
                best = next;
            }
        }
        Ok((best.0, best.1.1))
    }

    /// Moves centres and widths with the output weights, stopped early on the fold. Gives its loss first.
    fn refine(
        &self,
        basis: Basis,
        train: &[u32],
        held_out: &[u32],
    ) -> Result<(f64, Basis, Report, HeldOut)> {
        let (context, settings) = (self.context, self.settings);
        let mut recipe = self.recipe(context, basis)?;
        let linear = self.train(context, &recipe, train)?;
        let weights = linear
            .weights
            .iter()
            .copied()
            .chain(recipe.basis.iter().flat_map(Basis::parameters))
            .collect();
        recipe.method = Some(match settings.method.unwrap_or(Method::Lbfgs { memory: 30 }) {
            Method::Descent(descent) => {
                Method::Descent(descent.sized(train.len(), 10 * recipe.architecture.n_inputs))
            }
            method => method,
        });
        (recipe.refines, recipe.evidence) = (true, false);
        recipe.alpha = linear.posterior.map_or(recipe.alpha, |posterior| posterior.alpha);
        // Huge weights that cancel would blow up under a fixed learning rate; those are left as they are.
        let is_fragile = matches!(recipe.method, Some(Method::Descent(_)))
            && linear.weights.iter().any(|weight| weight.abs() > 30.0);
        let max_iter = if is_fragile {
            0
        } else {
            settings.max_iter.unwrap_or(if held_out.is_empty() { 20 } else { 600 })
        };
        recipe.stopping = Stopping { max_iter, tol: 1e-6, patience: 100 };
        let outcome = recipe.train(
            context,
            Task { train, held_out, share: 0.15 },
            Start::at(weights, settings.seed),
        )?;
        let (report, mut members) =
            (Report::new(&recipe, &outcome), [recipe.member(outcome.weights)]);
        let held_out =
            HeldOut { rows: held_out.to_vec(), predictions: context.predict(&members, held_out)? };
        Ok((
            outcome.score,
            members[0].basis.take().expect("the recipe has a basis"),
            report,
            held_out,
        ))
    }
}

fn encode_centres(context: &Context, table: &Table) -> Result<Vec<f64>> {
    let (encoder, mut values) =
        (Encoder::new(context.encoding, table)?, limits::zeros(table.rows, table.columns.len())?);
    encoder.fill_matrix(context.job, &mut values)?;
    ensure!(
        encoder.review(Rows::First(table.rows))?.is_empty(),
        Data,
        "the centres have missing cells or levels that X lacks"
    );
    Ok(values)
}

pub fn fit(
    context: &Context,
    settings: &Settings,
    radial: &Radial,
    plan: Plan,
    centres: Option<&Table>,
) -> Result<Trained> {
    let encoded = centres.map(|table| encode_centres(context, table)).transpose()?;
    let given = encoded
        .as_ref()
        .zip(centres)
        .map(|(values, table)| (Matrix::new(values, table.columns.len()), table.rows));
    let inputs =
        context.encoding.inputs(if radial.standardise { Style::Fenced } else { Style::Plain });
    let widest = if context.response.is_classes() { WIDEST_FOR_ITERATION } else { WIDEST_STEP };
    let mut fitter = Fitter {
        context,
        settings,
        radial,
        inputs: &inputs,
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
    let (largest, dims) = (counts[counts.len() - 1], fitter.inputs.len());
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
    let layout = move |count: usize| fitter.layout(plan.train, count, given.map(|given| given.0));

    let has_choice = counts.len() > 1 || radial.width == Width::Auto || radial.refine;
    let mut folds = match plan.train.len() {
        _ if !has_choice => Cow::Borrowed(plan.folds),
        _ if !plan.validation.is_empty() => Cow::Owned(vec![Fold {
            train: plan.train.to_vec(),
            held_out: plan.validation.to_vec(),
        }]),
        rows => context.folds(plan, 5, if rows < 2_000 { 5 } else { 1 }, settings.seed.child(0)),
    };
    if plan.train.len() > SEARCH_ROWS && has_choice {
        let sampled = |fold: &Fold| Fold {
            train: sample_list(&fold.train, SEARCH_ROWS),
            held_out: sample_list(&fold.held_out, MOST_HELD_OUT),
        };
        folds = Cow::Owned(folds.iter().map(sampled).collect());
    }
    let choose = |fitter: &Fitter| match &folds[..] {
        [] => Ok((layout(counts[0])?.basis(radial.width, 3), HeldOut::default())),
        folds => fitter.choose(
            counts.iter().map(|&count| layout(count)),
            folds,
            0.6 / counts.len() as f64,
        ),
    };
    let ((mut basis, mut held_out), mut refinement) = (choose(&fitter)?, None);
    if context.response.is_classes() && !folds.is_empty() {
        (fitter.alpha, held_out) = fitter.calibrate(&basis, &folds)?;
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
        (basis, refinement, held_out) = (best.1, Some(best.2), best.3);
    }

    let recipe = fitter.recipe(context, basis)?;
    let logistic = context
        .response
        .is_classes()
        .then(|| fitter.train(context, &recipe, plan.train))
        .transpose()?;
    let (outcome, recursion) =
        online::begin(context, &recipe, plan.train, logistic, radial.forgetting, settings.seed)?;
    let last = Report::new(&recipe, &outcome);
    let report = refinement.map_or(last.clone(), |report| Report {
        alpha: last.alpha,
        posterior: last.posterior,
        ..report
    });
    let members = vec![recipe.member(outcome.weights)];
    let member_reports = vec![MemberReport::new(&members[0], &report, None)];
    Ok(Trained {
        held_out,
        recursion: Some(recursion),
        ..Trained::new(members, member_reports, report)
    })
}
