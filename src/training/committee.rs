//! The default model: several families, each fitted on every fold, blended by their held-out loss.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::blend::Blend;
use super::context::{Context, Plan};
use super::families::{Builder, Candidate, Family};
use super::recipe::Task;
use super::report::{HeldOut, MemberReport, Report, Trained};
use super::settings::{Effort, Settings};
use super::split::Fold;
use crate::encoding::sample_list;
use crate::error::Result;
use crate::model::Member;
use crate::random::Seed;

/// The blend is cross-fitted over this many runs of the held-out rows.
const BLEND_PARTS: usize = 5;
/// A family goes on if its relative excess loss is below this over √rows: about two standard
/// errors.
const MARGIN: f64 = 3.0;

#[derive(Serialize, Deserialize)]
pub struct Fitted {
    member: Member,
    report: Report,
    loss: f64,
    /// For its fold's held-out rows.
    predictions: Vec<f64>,
}

/// The steps that read the rows themselves, done wherever those are.
pub trait Steps: Sync {
    fn fit_member(
        &self,
        candidate: &Candidate,
        fold: &Fold,
        seed: Seed,
        share: f64,
    ) -> Result<Fitted>;

    /// The families' weights and, if asked for, their cross-fitted blend on these rows.
    fn blend(
        &self,
        rows: &[u32],
        predictions: &[Vec<f64>],
        cross_fits: bool,
    ) -> Result<(Vec<f64>, Vec<f64>)>;
}

impl Steps for Context<'_> {
    fn fit_member(
        &self,
        candidate: &Candidate,
        fold: &Fold,
        seed: Seed,
        share: f64,
    ) -> Result<Fitted> {
        fit_member(self, candidate, fold, seed, share)
    }

    fn blend(
        &self,
        rows: &[u32],
        predictions: &[Vec<f64>],
        cross_fits: bool,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let blend = Blend::new(self, rows, predictions)?;
        let count = if cross_fits { rows.len() } else { 0 };
        Ok((blend.fit(self, |_| true)?, cross_fitted(self, &blend, count, predictions)?))
    }
}

fn fit_member(
    context: &Context,
    candidate: &Candidate,
    fold: &Fold,
    seed: Seed,
    share: f64,
) -> Result<Fitted> {
    let train = sample_list(&fold.train, candidate.most_rows);
    let (recipe, task) =
        (&candidate.recipe, Task { train: &train, held_out: &fold.held_out, share });
    let scores =
        recipe.projected.map(|projected| projected.fit(context, &train, false)).transpose()?;
    let own = scores.as_ref().map_or(*context, |scores| scores.context(context));
    let outcome = recipe.train(&own, task, recipe.random_start(context, seed))?;
    let (report, loss, mut member) =
        (Report::new(recipe, &outcome), outcome.score, recipe.member(outcome.weights));
    if let Some(scores) = &scores {
        member = scores.unproject(member)?;
    }
    let predictions = context.predict(std::slice::from_ref(&member), &fold.held_out)?;
    Ok(Fitted { member, report, loss, predictions })
}

pub fn fit(
    (context, steps): (&Context, &dyn Steps),
    settings: &Settings,
    (effort, is_collinear): (Effort, bool),
    plan: Plan,
) -> Result<Trained> {
    let (seed, builder) = (
        settings.seed,
        Builder { context, settings, effort, rows: context.count(plan.train), is_collinear },
    );
    let (count, wanted) = builder.folds();
    let mut folds = context.folds(plan, count, wanted, seed.child(0));
    let tried = if folds.is_empty() { &[Family::Linear][..] } else { &Family::ALL };
    if folds.is_empty() {
        folds.to_mut().push(Fold { train: plan.train.to_vec(), held_out: Vec::new() });
    }
    // Each family that suits the data, with a candidate for each fold.
    let mut families: Vec<(Family, Vec<Candidate>)> = Vec::new();
    for &family in tried {
        let candidates: Result<Option<_>> =
            (0..folds.len()).map(|fold| builder.candidate(family, fold)).collect();
        families.extend(candidates?.map(|candidates| (family, candidates)));
    }

    let work = |&(family, fold): &(usize, usize)| families[family].1[fold].work;
    let tasks = |families: &[usize], folds: Range<usize>| -> Vec<(usize, usize)> {
        families.iter().flat_map(|&family| folds.clone().map(move |fold| (family, fold))).collect()
    };
    let run =
        |fitted: &mut [Vec<Fitted>], mut tasks: Vec<(usize, usize)>, share: f64| -> Result<()> {
            // Costly members go first, so that no thread is left with a long one at the end.
            tasks.sort_by(|a, b| work(b).total_cmp(&work(a)));
            let total_work: f64 = tasks.iter().map(work).sum();
            let done = context.job.map(tasks.len(), |index| {
                let ((family, candidates), fold) = (&families[tasks[index].0], tasks[index].1);
                let seed = seed.child(1 + *family as usize).child(fold);
                steps.fit_member(
                    &candidates[fold],
                    &folds[fold],
                    seed,
                    share * work(&tasks[index]) / total_work,
                )
            })?;
            let mut done: Vec<_> = tasks.into_iter().zip(done).collect();
            done.sort_by_key(|member| member.0);
            done.into_iter().for_each(|((family, _), member)| fitted[family].push(member));
            Ok(())
        };
    // The first folds show which families cannot matter.
    let (all, first): (Vec<usize>, _) =
        ((0..families.len()).collect(), folds.len().div_ceil(3).max(2).min(folds.len()));
    let (mut fitted, share): (Vec<_>, _) =
        (all.iter().map(|_| Vec::new()).collect(), first as f64 / folds.len() as f64);
    run(&mut fitted, tasks(&all, 0..first), share)?;
    let mut promising = promising((context, steps), &folds[..first], &fitted, &all)?;
    // The linear family is the first. Its worth in a tail shows only on the folds with far rows.
    if context.encoding.has_long_tail() && promising[0] != 0 {
        promising.insert(0, 0);
    }
    run(&mut fitted, tasks(&promising, first..folds.len()), 1.0 - share)?;

    let (rows, predictions) = out_of_fold(&folds, &fitted, &promising);
    let mut weights = vec![0.0; families.len()];
    let (found, predictions) = if rows.is_empty() {
        (vec![1.0], Vec::new())
    } else {
        steps.blend(&rows, &predictions, true)?
    };
    promising.iter().zip(found).for_each(|(&family, weight)| weights[family] = weight);
    let held_out = HeldOut { predictions, rows };

    let mut members = Vec::new();
    for ((family, fitted), weight) in families.iter().zip(fitted).zip(weights) {
        for (fold, mut fitted) in fitted.into_iter().enumerate() {
            fitted.member.weight = weight / folds.len() as f64;
            let loss = (!folds[fold].held_out.is_empty()).then_some(fitted.loss);
            fitted.member.fold = loss.map(|_| fold);
            let described = MemberReport::new(&fitted.member, &fitted.report, loss);
            members.push((
                MemberReport {
                    family: family.0.name(),
                    components: family.1[fold].recipe.projected.map(|projected| projected.count),
                    ..described
                },
                fitted,
            ));
        }
    }
    members.sort_by(|a, b| b.0.weight.total_cmp(&a.0.weight));
    let report = members[0].1.report.clone();
    let (member_reports, fitted): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    let members = fitted
        .into_iter()
        .map(|fitted| fitted.member)
        .filter(|member| member.weight > 0.0)
        .collect();
    Ok(Trained { held_out, ..Trained::new(members, member_reports, report) })
}

/// The folds' held-out rows, and each of these families' predictions for them.
fn out_of_fold(
    folds: &[Fold],
    fitted: &[Vec<Fitted>],
    families: &[usize],
) -> (Vec<u32>, Vec<Vec<f64>>) {
    let joined = |&family: &usize| {
        fitted[family].iter().flat_map(|member| &member.predictions).copied().collect()
    };
    (
        folds.iter().flat_map(|fold| &fold.held_out).copied().collect(),
        families.iter().map(joined).collect(),
    )
}

/// The families that these folds give some weight, or whose loss is close to the best.
fn promising(
    (context, steps): (&Context, &dyn Steps),
    folds: &[Fold],
    fitted: &[Vec<Fitted>],
    all: &[usize],
) -> Result<Vec<usize>> {
    if all.len() == 1 {
        return Ok(all.to_vec());
    }
    let (rows, predictions) = out_of_fold(folds, fitted, all);
    let weights = steps.blend(&rows, &predictions, false)?.0;
    let loss = |family: usize| fitted[family].iter().map(|member| member.loss).sum::<f64>();
    let lowest = all.iter().map(|&family| loss(family)).fold(f64::MAX, f64::min);
    let margin = 1.0 + MARGIN / (context.count(&rows) as f64).sqrt();
    Ok(all
        .iter()
        .copied()
        .filter(|&family| weights[family] > 0.1 || loss(family) <= margin * lowest)
        .collect())
}

/// Blends each run of rows with weights fitted on the others, so that the measures are not
/// flattered.
fn cross_fitted(
    context: &Context,
    blend: &Blend,
    rows: usize,
    predictions: &[Vec<f64>],
) -> Result<Vec<f64>> {
    let (width, mut blended) = (context.response.width(), Vec::new());
    for part in 0..BLEND_PARTS.min(rows) {
        let run = part * rows / BLEND_PARTS.min(rows)..(part + 1) * rows / BLEND_PARTS.min(rows);
        let weights = blend.fit(context, |position| !run.contains(&position))?;
        let mix = |at: usize| {
            predictions
                .iter()
                .zip(&weights)
                .map(|(family, weight)| weight * family[at])
                .sum::<f64>()
        };
        blended.extend((run.start * width..run.end * width).map(mix));
    }
    Ok(blended)
}
