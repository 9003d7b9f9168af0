//! The choice of a basis, and the cross-fit that measures it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::fitter::{Fitter, Refined, Splits};
use crate::encoding::sample_list;
use crate::error::Result;
use crate::features::Style;
use crate::fit::context::{FitContext, Plan};
use crate::fit::crossfit::{self, CrossFit, HeldOutPart, Part, Parts};
use crate::fit::report::Report;
use crate::fit::settings::{Centres, Settings, Width};
use crate::fit::spec::NetworkSpec;
use crate::fit::split::Fold;
use crate::fit::tuned::radial as tuned;
use crate::fit::tuned::radial::SEARCH_ROWS;
use crate::fit::tuned::splits::MOST_HELD_OUT;
use crate::limits;
use crate::members::Member;
use crate::random::Seed;

/// For progress: the share of the work that is the search.
const SEARCH_SHARE: f64 = 0.6;

/// The basis that validation chose, and the linear model to fit on it.
#[derive(Serialize, Deserialize)]
pub struct Chosen {
    pub spec: NetworkSpec,
    pub cross_fit: CrossFit,
    pub refinement: Option<Report>,
}

/// `centres` are the user's, encoded.
pub fn choose(
    context: &FitContext,
    settings: &Settings,
    plan: Plan,
    centres: Option<&[f64]>,
) -> Result<Chosen> {
    let radial = settings
        .radial()
        .expect("only a radial basis network has a basis");
    let is_iterative = !context.heads.is_least_squares();
    let mut fitter = Fitter {
        context,
        radial,
        features: &context.encoding.features(if radial.standardise {
            Style::Fenced
        } else {
            Style::Plain
        }),
        seed: settings.seed(),
        rows: plan.train.len(),
        alpha: radial.alpha,
        widest: if is_iterative {
            tuned::WIDEST_FOR_ITERATION
        } else {
            tuned::WIDEST_STEP
        },
    };
    let counts = counts_to_try(&fitter, plan.train, centres)?;
    let has_choice = counts.len() > 1 || radial.width == Width::Auto || radial.refinement.is_some();
    let seed = settings.seed().child(0);
    let folds = if has_choice {
        search_folds(context, plan, seed)
    } else {
        Cow::Borrowed(plan.folds)
    };
    let parts = Parts::of(context, &folds, seed);
    let splits = Splits {
        folds: &folds,
        parts: &parts,
    };
    let search = |fitter: &Fitter| {
        let layout = |&count: &usize| fitter.layout(plan.train, count, centres);
        match folds.len() {
            0 => Ok((
                layout(&counts[0])?.basis(radial.width, tuned::FIRST_STEP),
                Vec::new(),
            )),
            _ => fitter.search(
                counts.iter().map(layout),
                splits,
                SEARCH_SHARE / counts.len() as f64,
            ),
        }
    };

    let (mut basis, mut winners) = search(&fitter)?;
    if is_iterative && !folds.is_empty() {
        (fitter.alpha, winners) = fitter.search_alpha(&basis, &winners, splits)?;
    }
    let mut refinement_report = None;
    if let Some(refinement) = radial.refinement {
        // From the best basis as it stands, and from the best that is easy to move.
        let (narrow, _) = search(&Fitter {
            widest: tuned::WIDEST_TO_REFINE,
            ..fitter
        })?;
        let starts = if narrow.parameters() == basis.parameters() {
            vec![basis]
        } else {
            vec![basis, narrow]
        };
        let (train, held_out) = plan.split_by(folds.first());
        let refined = context.job.map(starts.len(), |index| {
            fitter.refine(refinement, starts[index].clone(), train, held_out)
        })?;
        let best: Refined = refined
            .into_iter()
            .min_by(|a, b| a.loss.total_cmp(&b.loss))
            .expect("there is a start");
        basis = best.basis;
        refinement_report = Some(best.report);
        winners.clear();
    }

    let scored =
        |(part, member): (&Part, Member)| HeldOutPart::new(context, &part.rows, vec![member]);
    let mut cross_fit = CrossFit(parts.0.iter().zip(winners).map(scored).collect());
    let is_wanted = settings.validates() && (has_choice || !settings.is_partial());
    if cross_fit.is_empty() && plan.validation.is_empty() && is_wanted {
        let folds = crossfit::nested_folds(context, plan, tuned::SCORED_ROWS, seed);
        cross_fit = crossfit::nested(context, &folds, |_, train| {
            // A refined basis has seen the responses. Any other, here, has not been chosen.
            let own = radial.refinement.map(|_| {
                choose(
                    context,
                    &settings.without_validation(),
                    Plan::on(train),
                    centres,
                )
            });
            let own = own.transpose()?.and_then(|chosen| chosen.spec.basis);
            Ok(vec![fitter.member(own.as_ref().unwrap_or(&basis), train)?])
        })?;
    }
    Ok(Chosen {
        spec: fitter.spec(basis)?,
        cross_fit,
        refinement: refinement_report,
    })
}

/// The numbers of centres, in rising order. Fails if the largest is past a limit.
fn counts_to_try(fitter: &Fitter, train: &[u32], centres: Option<&[f64]>) -> Result<Vec<usize>> {
    let Fitter {
        context,
        radial,
        features,
        ..
    } = *fitter;
    let counts = match (centres, radial.centres) {
        (Some(values), _) => vec![values.len() / context.data().x.columns],
        (None, Centres::Count(count)) => vec![count],
        (None, _) => {
            let observations = context.weight(train) * context.information.per_weight;
            fitter.counts(observations.round().min(train.len() as f64) as usize)
        }
    };
    let largest = counts[counts.len() - 1];
    let dims = features.len();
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
    Ok(counts)
}

/// The user's validation rows or folds, or else some of our own; on many rows, samples of them.
fn search_folds<'p>(context: &FitContext, plan: Plan<'p>, seed: Seed) -> Cow<'p, [Fold]> {
    let folds = if plan.validation.is_empty() {
        let needs_all =
            plan.train.len() < tuned::ROWS_FOR_ONE_FOLD || context.is_scarce(plan.train);
        context.folds(
            plan,
            tuned::FOLDS,
            if needs_all { tuned::FOLDS } else { 1 },
            seed,
        )
    } else {
        Cow::Owned(vec![Fold {
            train: plan.train.to_vec(),
            held_out: plan.validation.to_vec(),
        }])
    };
    let sampled = |fold: &Fold| Fold {
        train: sample_list(&fold.train, SEARCH_ROWS),
        held_out: sample_list(&fold.held_out, MOST_HELD_OUT),
    };
    if plan.train.len() > SEARCH_ROWS {
        folds.iter().map(sampled).collect()
    } else {
        folds
    }
}
