//! All that a fit works from, and the steps that committees and single networks share.

use std::ops::Range;

use super::committee::Member;
use super::settings::Settings;
use super::stages::{Budget, Split, Trainer};
use super::structure::{Shape, Structure};
use super::{Request, blocks, lags, series};
use crate::dynamic::rolling::{Errors, Runs};
use crate::dynamic::statistics::crossings;
use crate::dynamic::{DynamicModel, Envelope, Gaps, Record, Runner, Scales};
use crate::error::{Result, ensure};
use crate::fit::Effort;
use crate::parallel::Job;
use crate::random::Seed;

const FOLDS: usize = 4;
const LONGEST_HORIZON: usize = 512;
/// Of the training of a series with no inputs.
const FORECAST_HORIZON: usize = 8;
/// A series is validated this far ahead, or for one and a half of its shortest season.
const FORECAST_STEPS: usize = 12;
const LONGEST_VALIDATION: usize = 1_000;
const RUNS_PER_FOLD: usize = 64;
/// A series needs this many samples for a committee of smoothers, and this many for networks too.
const LEAST_SERIES: usize = 6;
const LEAST_SERIES_FOR_NETWORKS: usize = 100;
/// Networks see the level of a series only if it has crossed its mean so often. They would take the
/// path of a random walk for a pull towards some level.
const LEAST_CROSSINGS: f64 = 12.0;
/// From this many samples on, one network for each fold is enough.
const LONG: usize = 20_000;
/// For a trainer that only measures losses.
const NO_BUDGET: Budget = Budget { iterations: 0.0, work: 0.0, stops_short: false };

/// The record, as it was sampled and with the steps of integration put in.
pub struct Records<'a> {
    pub sampled: &'a Record,
    pub refined: &'a Record,
    /// Where each sampled row is in the refined record.
    pub places: &'a [usize],
}

pub struct Plan<'a> {
    pub job: &'a Job<'a>,
    pub request: &'a Request<'a>,
    pub scales: &'a Scales,
    pub envelope: &'a Envelope,
    /// A finished model runs on this.
    pub record: &'a Record,
    /// Training is on this, and every split is of its rows.
    refined: &'a Record,
    places: &'a [usize],
    /// The user's own split, which may hold nothing out.
    pub given: Split,
    pub candidates: Vec<Structure>,
    /// The seasons of each output of a series.
    pub periods: Vec<Vec<usize>>,
}

impl<'a> Plan<'a> {
    pub fn new(
        job: &'a Job<'a>,
        request: &'a Request<'a>,
        scales: &'a Scales,
        envelope: &'a Envelope,
        Records { sampled, refined, places }: Records<'a>,
    ) -> Result<Self> {
        let edge = places.get(request.validation_from).copied().unwrap_or(usize::MAX);
        let given = Split {
            train: blocks::within(&refined.runs, 0..edge),
            held_out: blocks::within(&refined.runs, edge..usize::MAX),
        };
        let candidates =
            Structure::candidates(job, &request.settings, scales, (refined, &given.train))?;
        let periods = Vec::new();
        let mut plan = Self {
            job,
            request,
            scales,
            envelope,
            record: sampled,
            refined,
            places,
            given,
            candidates,
            periods,
        };
        if plan.is_series() {
            plan.periods = series::periods(&plan)?;
        }
        Ok(plan)
    }

    pub fn settings(&self) -> &'a Settings {
        &self.request.settings
    }

    pub fn seed(&self) -> Seed {
        self.settings().seed
    }

    pub fn effort(&self) -> Effort {
        self.settings().effort
    }

    pub fn scaled(&self, budget: Budget) -> Budget {
        let factor = match self.effort() {
            Effort::Fast => 0.5,
            Effort::Normal => 1.0,
            Effort::Thorough => 2.5,
        };
        Budget { iterations: factor * budget.iterations, work: factor * budget.work, ..budget }
    }

    pub fn samples(&self) -> usize {
        self.refined.measured_rows(&self.given.train)
    }

    pub fn is_long(&self) -> bool {
        self.samples() >= LONG
    }

    fn longest_run(&self) -> usize {
        self.given.train.iter().map(Range::len).max().unwrap_or(0)
    }

    /// Whether the linear members are smoothers.
    pub fn is_series(&self) -> bool {
        self.settings().is_series(self.record.layout.inputs) && self.longest_run() >= LEAST_SERIES
    }

    pub fn runner<'m>(&'m self, model: &'m DynamicModel) -> Runner<'m> {
        Runner { job: self.job, model, equation: self.request.equation }
    }

    /// These parts of the refined record, as parts of the sampled one.
    pub fn in_record(&self, parts: &[Range<usize>]) -> Vec<Range<usize>> {
        let row = |place: usize| self.places.partition_point(|&each| each < place);
        parts
            .iter()
            .map(|part| row(part.start)..row(part.end))
            .filter(|part| !part.is_empty())
            .collect()
    }

    pub fn whole(&self) -> Split {
        Split { train: self.given.train.clone(), held_out: Vec::new() }
    }

    /// Holds out one of `count` blocks of the training samples, if there are enough of them.
    pub fn split(&self, block: usize, count: usize) -> Split {
        let lead = self.candidates.iter().map(|each| each.system.lead()).min().unwrap_or(0);
        blocks::split(&self.given.train, block, count, lead)
    }

    /// The folds, or `None` if one network is asked for or is all that the samples allow.
    pub fn folds(&self) -> Option<Vec<Split>> {
        let is_one_network = self.settings().hidden.is_some() && !self.settings().is_open_linear();
        if is_one_network || self.request.equation.is_some() {
            return None;
        }
        // A smoother runs through a fold that it is not fitted to, so it needs no room for a lead.
        let split = |fold| match self.is_series() {
            true => blocks::hold_out(&self.given.train, fold, FOLDS),
            false => self.split(fold, FOLDS),
        };
        let folds = Vec::from_iter((0..FOLDS).map(split).filter(|fold| !fold.held_out.is_empty()));
        (folds.len() > 1).then_some(folds)
    }

    /// The free runs that validate a model.
    pub fn runs(&self) -> Runs {
        let shortest_season = self.periods.iter().filter_map(|own| own.iter().min()).max();
        let steps = match self.record.layout.inputs {
            0 if self.request.equation.is_none() => {
                FORECAST_STEPS.max(shortest_season.map_or(0, |period| 3 * period / 2))
            }
            _ => LONGEST_VALIDATION,
        };
        Runs { count: RUNS_PER_FOLD, steps: steps.min(LONGEST_VALIDATION) }
    }

    pub fn rolling(&self, model: &DynamicModel, held_out: &[Range<usize>]) -> Result<Errors> {
        self.runner(model).rolling(self.record, &self.in_record(held_out), self.runs())
    }

    /// From one, in steps of about four, to as long as the runs allow.
    pub fn horizons(&self) -> Vec<usize> {
        let longest = self.longest_run();
        let total: usize = self.given.train.iter().map(Range::len).sum();
        let steps = self.scales.substeps(1.0);
        let mut top = match self.settings().horizon {
            _ if self.scales.gaps == Gaps::None => 1,
            Some(1) => 1,
            Some(horizon) => horizon.saturating_mul(steps).min(longest),
            None if self.request.equation.is_some() => longest.min(LONGEST_HORIZON * steps),
            None if self.record.layout.inputs == 0 => FORECAST_HORIZON.min(total / 20),
            None => longest.min(total / 4).min(LONGEST_HORIZON),
        };
        // A run must reach from one measurement to the next.
        let spacing = self.refined.sparse_spacing.unwrap_or(1);
        top = top.max(spacing);
        let mut horizons = vec![1];
        while top > 1 && top >= spacing {
            horizons.insert(1, top);
            top = if top > 24 && !self.candidates[0].system.is_anchored { top / 4 } else { 1 };
        }
        horizons
    }

    pub fn top_horizon(&self) -> usize {
        self.horizons().pop().unwrap_or(1)
    }

    pub fn trainer<'t>(
        &'t self,
        structure: &'t Structure,
        budget: Budget,
        seed: Seed,
    ) -> Trainer<'t> {
        Trainer {
            job: self.job,
            settings: self.settings(),
            record: self.refined,
            equation: self.request.equation,
            system: &structure.system,
            budget,
            early_stopping: self.settings().early_stopping,
            seed,
        }
    }

    /// In the longest free runs of training; NaN if nothing is scored.
    pub fn held_out_loss(&self, member: &Member, split: &Split) -> Result<f64> {
        let trainer = self.trainer(&member.structure, NO_BUDGET, self.seed());
        Ok(trainer
            .loss(&member.fit.weights, &split.held_out, self.top_horizon())?
            .unwrap_or(f64::NAN))
    }

    /// The positions of the candidates that a committee makes networks of.
    pub fn candidates_for_networks(&self) -> Vec<usize> {
        let has_room = !self.is_series() || self.samples() >= LEAST_SERIES_FOR_NETWORKS;
        let returns = |k: usize| {
            let rows = self.given.train.iter().flat_map(Range::clone);
            crossings(&Vec::from_iter(rows.map(|row| self.refined.output(row, k))))
                >= LEAST_CROSSINGS
        };
        let may_see_levels = !self.is_series() || (0..self.record.layout.outputs).all(returns);
        let is_wanted = |&index: &usize| {
            let candidate = &self.candidates[index];
            candidate.system.networks[0].skip_links().is_some()
                && (may_see_levels || candidate.is_differenced())
        };
        (0..self.candidates.len()).filter(|_| has_room).filter(is_wanted).collect()
    }

    /// With this share of the nodes that suit the samples.
    pub fn resized(&self, structure: &Structure, share: f64) -> Result<Structure> {
        Structure::new(self.settings(), self.scales, structure.shape.clone(), self.samples(), share)
    }

    pub fn linear_of(&self, structure: &Structure) -> Result<Structure> {
        Ok(structure.linear(self.settings(), self.scales)?.unwrap_or_else(|| structure.clone()))
    }

    /// The textbook ARX models, if the structure is left to the library.
    pub fn plain_arx(&self) -> Result<Vec<Structure>> {
        let is_offered = (self.settings().is_open() || self.settings().is_open_linear())
            && self.refined.sparse_spacing.is_none();
        let orders =
            lags::plain(self.refined, &self.given.train).into_iter().filter(|_| is_offered);
        let linear = |lags| Structure::new(self.settings(), self.scales, Shape::Lags(lags), 0, 1.0);
        orders.map(linear).collect()
    }

    /// Starting weights for a structure with no hidden layer, or for a hybrid.
    pub fn direct(&self, structure: &Structure, split: &Split) -> Result<Vec<f64>> {
        let weights = structure.direct(self.job, (self.refined, &split.train), self.seed())?;
        self.trainer(structure, NO_BUDGET, self.seed()).steadied(weights, &split.train)
    }

    pub fn refined_linear(
        &self,
        structure: &Structure,
        budget: Budget,
        split: &Split,
    ) -> Result<Member> {
        let trainer =
            Trainer { early_stopping: Some(false), ..self.trainer(structure, budget, self.seed()) };
        self.train(structure, self.direct(structure, split)?, trainer, split, 0.0)
    }

    /// A network that starts as its `linear` model.
    pub fn network(
        &self,
        structure: &Structure,
        linear: &Member,
        trainer: Trainer,
        split: &Split,
        share: f64,
    ) -> Result<Member> {
        self.train(
            structure,
            structure.widen(&linear.fit.weights, trainer.seed),
            trainer,
            split,
            share,
        )
    }

    /// Through all the horizons. `share` is of the job's progress.
    pub fn train(
        &self,
        structure: &Structure,
        start: Vec<f64>,
        trainer: Trainer,
        split: &Split,
        share: f64,
    ) -> Result<Member> {
        ensure!(
            trainer.equation.is_none()
                || trainer.loss(&start, &split.train, 1)?.is_none_or(f64::is_finite),
            Data,
            "the equation gives NaN or an infinite value at the starting guesses. Check the values \
             in `unknowns` and `constants`, and look for missing cells in the columns that it uses"
        );
        let fit =
            trainer.train(trainer.begin(start, &split.train)?, split, &self.horizons(), share)?;
        Ok(Member { structure: structure.clone(), fit })
    }

    /// More training, on all the training samples. The curves stay those that held samples out.
    pub fn go_on(
        &self,
        member: &Member,
        trainer: Trainer,
        horizon: usize,
        share: f64,
    ) -> Result<Member> {
        let mut fit = trainer.train(member.fit.clone(), &self.whole(), &[horizon], share)?;
        fit.history = member.fit.history.clone();
        Ok(Member { structure: member.structure.clone(), fit })
    }
}
