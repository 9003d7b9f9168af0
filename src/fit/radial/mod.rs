//! Radial basis networks: centres by k-means, their number and width by validation, then a linear
//! or logistic model on the basis functions.

pub mod choose;
mod fitter;
mod layout;
pub mod online;
mod search;

use choose::Chosen;
use faer::Mat;

use super::context::{FitContext, InMemory, Plan, RowSource};
use super::report::{Report, Trained};
use super::settings::{RadialSettings, Settings};
use super::spec::{NetworkSpec, RunRows};
use crate::encoding::Table;
use crate::error::Result;

/// The steps of a radial basis network that read single rows.
pub trait RadialSteps: RowSource {
    /// `centres` are the user's, encoded.
    fn choose_basis(
        context: &FitContext<Self>,
        settings: &Settings,
        plan: Plan<Self::Unit>,
        centres: Option<&[f64]>,
    ) -> Result<Chosen>;

    /// See [`online::triangles`].
    fn region_triangles(
        context: &FitContext<Self>,
        spec: &NetworkSpec,
        train: &[Self::Unit],
        logistic: Option<&[f64]>,
        sites: &[f64],
    ) -> Result<Vec<Mat<f64>>>;
}

impl RadialSteps for InMemory<'_> {
    fn choose_basis(
        context: &FitContext<Self>,
        settings: &Settings,
        plan: Plan,
        centres: Option<&[f64]>,
    ) -> Result<Chosen> {
        choose::choose(context, settings, plan, centres)
    }

    fn region_triangles(
        context: &FitContext<Self>,
        spec: &NetworkSpec,
        train: &[u32],
        logistic: Option<&[f64]>,
        sites: &[f64],
    ) -> Result<Vec<Mat<f64>>> {
        online::triangles(context, spec, train, logistic, sites)
    }
}

/// Chooses a basis, and fits its output weights on all the training rows.
pub fn fit<S: RadialSteps>(
    context: &FitContext<S>,
    settings: &Settings,
    radial: &RadialSettings,
    plan: Plan<S::Unit>,
    centres: Option<&Table>,
) -> Result<Trained<S::Unit>> {
    let centres = centres
        .map(|table| layout::encode_centres(context.job, context.encoding, table))
        .transpose()?;
    let Chosen {
        spec,
        cross_fit,
        refinement,
    } = S::choose_basis(context, settings, plan, centres.as_deref())?;
    let by_iteration = || {
        spec.train(
            context,
            RunRows::all(plan.train),
            spec.random_start(context, settings.seed()),
        )
    };
    let logistic = (!context.heads.is_least_squares())
        .then(by_iteration)
        .transpose()?;
    let sites = online::sites(context.job, &spec, radial.forgetting, settings.seed())?;
    let weights = logistic.as_ref().map(|outcome| &outcome.weights[..]);
    let triangles = S::region_triangles(context, &spec, plan.train, weights, &sites)?;
    let (outcome, recursion) =
        online::begin(context, &spec, plan.train, logistic, sites, triangles)?;
    let last = Report::new(&spec, &outcome);
    let report = match refinement {
        Some(refinement) => Report {
            alpha: last.alpha,
            posterior: last.posterior,
            ..refinement
        },
        None => last,
    };
    Ok(Trained {
        cross_fit,
        recursion: Some(recursion),
        ..Trained::of_one(spec.member(outcome.weights), report, None)
    })
}
