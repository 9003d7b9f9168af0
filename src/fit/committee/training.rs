//! Training a committee's families on its folds.
//!
//! Three things are steered: which families go on after the first folds, where each member stops,
//! and the blend. For the predictions that score a fold, all three come from the other folds.

use std::ops::Range;

use super::blend::Blend;
use super::checkpoints::Checkpointed;
use super::families::{Candidate, Families, Family};
use crate::error::Result;
use crate::fit::context::{FitContext, InMemory, Plan, RowSource};
use crate::fit::crossfit::{self, CrossFit, HeldOutPart, Parts};
use crate::fit::report::{MemberReport, Report, Trained};
use crate::fit::settings::{CommitteeSettings, Settings};
use crate::fit::split::Fold;
use crate::fit::tuned::committee::{
    FOLDS_PER_FIRST_FOLD, Folds, PROMISING_MARGIN, PROMISING_WEIGHT, WORTH_GOING_ON,
};
use crate::members::Member;
use crate::random::Seed;

/// For progress: about this share of the work is that on forward folds, where there are any.
const FORWARD_SHARE: f64 = 0.4;

/// The steps of a committee that read single rows.
pub trait CommitteeSteps: RowSource {
    fn fit_member(
        context: &FitContext<Self>,
        candidate: &Candidate,
        fold: &Fold<Self::Unit>,
        seed: Seed,
        share: f64,
    ) -> Result<Checkpointed>;

    /// The families' weights, from their predictions for these rows.
    fn blend(
        context: &FitContext<Self>,
        set: &[Self::Unit],
        predictions: &[Vec<f64>],
    ) -> Result<Vec<f64>>;
}

impl CommitteeSteps for InMemory<'_> {
    fn fit_member(
        context: &FitContext<Self>,
        candidate: &Candidate,
        fold: &Fold,
        seed: Seed,
        share: f64,
    ) -> Result<Checkpointed> {
        Checkpointed::train_in_memory(context, candidate, fold, seed, share)
    }

    fn blend(
        context: &FitContext<Self>,
        rows: &[u32],
        predictions: &[Vec<f64>],
    ) -> Result<Vec<f64>> {
        Blend::new(context, rows, predictions)?.fit(context.job)
    }
}

/// A committee that is to be fitted.
#[derive(Clone, Copy)]
pub struct Committee<'a, S> {
    pub context: &'a FitContext<'a, S>,
    pub settings: &'a Settings,
    pub committee: &'a CommitteeSettings,
    /// Whether to try projections.
    pub is_collinear: bool,
}

/// A member, stopped where the other folds prefer.
struct Stopped {
    member: Member,
    report: Report,
    /// On its fold's held-out rows.
    loss: f64,
    predictions: Vec<f64>,
}

/// One family. Each list is by fold, and is short if the family was dropped.
struct FamilyRuns {
    family: Family,
    candidates: Vec<Candidate>,
    runs: Vec<Checkpointed>,
    stopped: Vec<Stopped>,
}

/// The families on one set of folds.
struct CrossValidation<'a, S: RowSource> {
    committee: Committee<'a, S>,
    folds: &'a [Fold<S::Unit>],
    parts: Parts<S::Unit>,
    entries: Vec<FamilyRuns>,
}

/// One family on one fold, by their positions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    entry: usize,
    fold: usize,
}

impl<S: CommitteeSteps> Committee<'_, S> {
    pub fn fit(&self, plan: Plan<S::Unit>) -> Result<Trained<S::Unit>> {
        let context = self.context;
        let mut trained = match (plan.is_forward, plan.folds.len()) {
            (false, _) => self.fit_on(plan, 1.0)?,
            (true, 1) => Trained {
                cross_fit: CrossFit::default(),
                ..self.fit_on(Plan::on(plan.train), 1.0)?
            },
            (true, _) => {
                let cross_fit = self.fit_on(plan, FORWARD_SHARE)?.cross_fit;
                Trained {
                    cross_fit,
                    ..self.fit_on(Plan::on(plan.train), 1.0 - FORWARD_SHARE)?
                }
            }
        };
        // With one fold or none, there is no other to steer by.
        if trained.cross_fit.is_empty() && plan.validation.is_empty() && self.settings.validates() {
            let folds = crossfit::nested_folds(context, plan, 0, self.settings.seed().child(0));
            let fit = |_, train: &[S::Unit]| Ok(self.fit_on(Plan::on(train), 0.0)?.members);
            trained.cross_fit = crossfit::nested(context, &folds, fit)?;
        }
        Ok(trained)
    }

    fn fit_on(&self, plan: Plan<S::Unit>, share: f64) -> Result<Trained<S::Unit>> {
        let Self {
            context,
            settings,
            committee,
            is_collinear,
        } = *self;
        let families = Families {
            context,
            committee,
            mask: settings.mask(),
            rows: context.count(plan.train),
            is_collinear,
        };
        let Folds { cut, fitted } = families.folds();
        let mut folds = context.folds(plan, cut, fitted, settings.seed().child(0));
        let tried = if folds.is_empty() {
            &[Family::Linear]
        } else {
            Family::ALL
        };
        if folds.is_empty() {
            folds.to_mut().push(Fold {
                train: plan.train.to_vec(),
                held_out: Vec::new(),
            });
        }
        let mut entries = Vec::new();
        for &family in tried {
            let candidates: Result<Option<_>> = (0..folds.len())
                .map(|fold| families.candidate(family, fold))
                .collect();
            entries.extend(candidates?.map(|candidates| FamilyRuns {
                family,
                candidates,
                runs: Vec::new(),
                stopped: Vec::new(),
            }));
        }
        let parts = Parts::of_folds(context, &folds);
        CrossValidation {
            committee: *self,
            folds: &folds,
            parts,
            entries,
        }
        .fit(share)
    }
}

impl<S: CommitteeSteps> CrossValidation<'_, S> {
    fn fit(mut self, share: f64) -> Result<Trained<S::Unit>> {
        // The first folds show which families cannot matter.
        let count = self.folds.len();
        let first = count.div_ceil(FOLDS_PER_FIRST_FOLD).max(2).min(count);
        let first_share = share * first as f64 / count as f64;
        self.train(
            &Vec::from_iter(0..self.entries.len()),
            0..first,
            first_share,
        )?;
        let promising = self.promising(&Vec::from_iter(0..first))?;
        self.train(&promising, first..count, share - first_share)?;
        self.stop_all()?;

        let score = |fold: usize| match fold < first {
            true => self.held_out_part(fold, &self.promising(&self.steering(fold, first))?),
            false => self.held_out_part(fold, &promising),
        };
        let scored = if count > 1 { count } else { 0 };
        let cross_fit = CrossFit(self.committee.context.job.map(scored, score)?);
        let mut weights = vec![0.0; self.entries.len()];
        let found = self.blend(
            &promising,
            &Vec::from_iter(0..count),
            FamilyRuns::predictions,
        )?;
        promising
            .iter()
            .zip(found)
            .for_each(|(&entry, weight)| weights[entry] = weight);
        Ok(Trained {
            cross_fit,
            ..self.assemble(&weights)
        })
    }

    fn seed(&self, entry: &FamilyRuns, fold: usize) -> Seed {
        self.committee
            .settings
            .seed()
            .child(1 + entry.family as usize)
            .child(fold)
    }

    fn train(&mut self, entries: &[usize], folds: Range<usize>, share: f64) -> Result<()> {
        let context = self.committee.context;
        let work = |place: &Place| self.entries[place.entry].candidates[place.fold].work;
        let of_entry = |&entry: &usize| folds.clone().map(move |fold| Place { entry, fold });
        let mut places = Vec::from_iter(entries.iter().flat_map(of_entry));
        // Costly members go first, so that no thread is left with a long one at the end.
        places.sort_by(|a, b| work(b).total_cmp(&work(a)));
        let total_work: f64 = places.iter().map(work).sum();
        let runs = context.job.map(places.len(), |index| {
            let Place { entry, fold } = places[index];
            let entry = &self.entries[entry];
            let share = share * work(&places[index]) / total_work;
            S::fit_member(
                context,
                &entry.candidates[fold],
                &self.folds[fold],
                self.seed(entry, fold),
                share,
            )
        })?;
        let mut done: Vec<_> = places.into_iter().zip(runs).collect();
        done.sort_by_key(|(place, _)| *place);
        done.into_iter()
            .for_each(|(place, run)| self.entries[place.entry].runs.push(run));
        Ok(())
    }

    /// Those of the first so many folds that may steer for this one; itself, if it is the only one.
    fn steering(&self, fold: usize, among: usize) -> Vec<usize> {
        let apart = self.parts.0[fold]
            .steering
            .iter()
            .copied()
            .filter(|&other| other < among);
        let others = (0..among).filter(|&other| other != fold || among == 1);
        Some(Vec::from_iter(apart))
            .filter(|apart| !apart.is_empty())
            .unwrap_or(others.collect())
    }

    fn held_out(&self, folds: &[usize]) -> Vec<S::Unit> {
        folds
            .iter()
            .flat_map(|&fold| &self.folds[fold].held_out)
            .copied()
            .collect()
    }

    /// The weights of some families, from their predictions on some folds.
    fn blend(
        &self,
        entries: &[usize],
        folds: &[usize],
        predictions: fn(&FamilyRuns, usize) -> &[f64],
    ) -> Result<Vec<f64>> {
        if entries.len() == 1 {
            return Ok(vec![1.0]);
        }
        let joined = |&entry: &usize| {
            folds
                .iter()
                .flat_map(|&fold| predictions(&self.entries[entry], fold))
                .copied()
                .collect()
        };
        S::blend(
            self.committee.context,
            &self.held_out(folds),
            &Vec::from_iter(entries.iter().map(joined)),
        )
    }

    /// The families that these folds give some weight, or whose loss is close to the best.
    fn promising(&self, folds: &[usize]) -> Result<Vec<usize>> {
        let context = self.committee.context;
        let mut entries = Vec::from_iter(0..self.entries.len());
        let weights = self.blend(&entries, folds, FamilyRuns::best_predictions)?;
        let loss = |entry: usize| -> f64 {
            folds
                .iter()
                .map(|&fold| self.entries[entry].runs[fold].best_loss)
                .sum()
        };
        let lowest = entries
            .iter()
            .map(|&entry| loss(entry))
            .fold(f64::MAX, f64::min);
        let margin = 1.0 + PROMISING_MARGIN / (context.count(&self.held_out(folds)) as f64).sqrt();
        // A line's worth in a tail shows only on the folds with far rows.
        let has_tail = context.encoding.has_long_tail();
        entries.retain(|&entry| {
            weights[entry] > PROMISING_WEIGHT
                || loss(entry) <= margin * lowest
                || (has_tail && self.entries[entry].family == Family::Linear)
        });
        Ok(entries)
    }

    fn stop_all(&mut self) -> Result<()> {
        let context = self.committee.context;
        let weights: Vec<f64> = self
            .folds
            .iter()
            .map(|fold| context.weight(&fold.held_out))
            .collect();
        let of_entry = |entry: usize| {
            (0..self.entries[entry].runs.len()).map(move |fold| Place { entry, fold })
        };
        let places = Vec::from_iter((0..self.entries.len()).flat_map(of_entry));
        let stopped = context.job.map(places.len(), |index| {
            let Place { entry, fold } = places[index];
            self.stop(&self.entries[entry], fold, &weights)
        })?;
        for (Place { entry, fold }, stopped) in places.into_iter().zip(stopped) {
            self.entries[entry].stopped.push(stopped);
            self.entries[entry].runs[fold].checkpoints.clear();
        }
        Ok(())
    }

    /// At the last checkpoint whose loss on the other folds is within the spec's slack of the
    /// lowest. `weights` are those of each fold's held-out rows.
    fn stop(&self, entry: &FamilyRuns, fold: usize, weights: &[f64]) -> Result<Stopped> {
        let context = self.committee.context;
        let candidate = &entry.candidates[fold];
        let run = &entry.runs[fold];
        let others = self.steering(fold, entry.runs.len());
        let loss = |stop: usize| -> f64 {
            others
                .iter()
                .map(|&other| weights[other] * entry.runs[other].at(stop).loss)
                .sum()
        };
        let count = others
            .iter()
            .map(|&other| entry.runs[other].checkpoints.len())
            .max();
        let stops = 0..count.unwrap_or(1);
        let lowest = stops.clone().map(loss).fold(f64::MAX, f64::min);
        let is_good = |&stop: &usize| loss(stop) <= (1.0 + candidate.spec.slack) * lowest;
        let stop = stops.rev().find(is_good).unwrap_or(0);

        let reached = run.checkpoints.len() - 1;
        let iteration = candidate.stops.get(stop).copied().unwrap_or(0);
        let again = (run.was_cut_before(iteration)
            && loss(reached.saturating_sub(1)) > (1.0 + WORTH_GOING_ON) * loss(stop))
        .then(|| {
            let mut candidate = Candidate {
                stops: vec![iteration],
                ..candidate.clone()
            };
            candidate.spec.stopping.max_iter = iteration;
            candidate.spec.stopping.patience = usize::MAX;
            S::fit_member(
                context,
                &candidate,
                &self.folds[fold],
                self.seed(entry, fold),
                0.0,
            )
        })
        .transpose()?;
        let run = again.as_ref().unwrap_or(run);
        let checkpoint = run.at(stop);
        let member = checkpoint.member.clone();
        Ok(Stopped {
            predictions: context
                .predict(std::slice::from_ref(&member), &self.folds[fold].held_out)?,
            member,
            report: Report {
                best_iter: checkpoint.iteration,
                ..run.report.clone()
            },
            loss: checkpoint.loss,
        })
    }

    /// A fold's members of these families, blended as the other folds prefer.
    fn held_out_part(&self, fold: usize, entries: &[usize]) -> Result<HeldOutPart> {
        let fitted = entries
            .iter()
            .map(|&entry| self.entries[entry].stopped.len())
            .min();
        let others = self.steering(fold, fitted.unwrap_or(0));
        let weights = self.blend(entries, &others, FamilyRuns::predictions)?;
        let weighted = entries
            .iter()
            .zip(weights)
            .filter(|&(_, weight)| weight > 0.0);
        let member = |(&entry, weight): (&usize, f64)| Member {
            weight,
            ..self.entries[entry].stopped[fold].member.clone()
        };
        Ok(HeldOutPart::new(
            self.committee.context,
            &self.folds[fold].held_out,
            weighted.map(member).collect(),
        ))
    }

    /// `weights` are the families'.
    fn assemble(self, weights: &[f64]) -> Trained<S::Unit> {
        let mut members = Vec::new();
        for (entry, weight) in self.entries.into_iter().zip(weights) {
            for (fold, mut stopped) in entry.stopped.into_iter().enumerate() {
                let loss = (!self.folds[fold].held_out.is_empty()).then_some(stopped.loss);
                stopped.member.weight = weight / self.folds.len() as f64;
                stopped.member.fold = loss.map(|_| fold);
                let described = MemberReport {
                    family: entry.family.name(),
                    components: entry.candidates[fold]
                        .spec
                        .projected
                        .map(|projected| projected.count),
                    ..MemberReport::new(&stopped.member, &stopped.report, loss)
                };
                members.push((described, stopped));
            }
        }
        members.sort_by(|(a, _), (b, _)| b.weight.total_cmp(&a.weight));
        let (member_reports, stopped): (Vec<_>, Vec<Stopped>) = members.into_iter().unzip();
        let report = stopped[0].report.clone();
        let members = stopped.into_iter().map(|stopped| stopped.member);
        Trained::new(
            members.filter(|member| member.weight > 0.0).collect(),
            member_reports,
            report,
        )
    }
}

impl FamilyRuns {
    fn predictions(&self, fold: usize) -> &[f64] {
        &self.stopped[fold].predictions
    }

    fn best_predictions(&self, fold: usize) -> &[f64] {
        &self.runs[fold].best_predictions
    }
}
