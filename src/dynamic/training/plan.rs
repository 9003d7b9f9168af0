//! All that a fit works from: the record, its splits, the candidate structures and the horizons.

use std::ops::Range;

use super::blocks::Split;
use super::ensemble::{Ensemble, Member};
use super::request::Request;
use super::settings::Settings;
use super::structure::{Shape, Structure};
use super::tuned::plan::{
    FOLDS, FORECAST_HORIZON, FORECAST_STEPS, HORIZON_GROWTH, LEAST_CROSSINGS, LEAST_SERIES,
    LEAST_SERIES_FOR_NETWORKS, LONG, LONGEST_DIRECT_HORIZON, LONGEST_HORIZON, LONGEST_VALIDATION,
    PLANT_ROWS_PER_STEP, RUNS_PER_FOLD, SEASONS_VALIDATED, SERIES_ROWS_PER_STEP,
};
use super::{blocks, lags, seasons};
use crate::dynamic::accuracy::Errors;
use crate::dynamic::diagram::system::Role;
use crate::dynamic::envelope::Envelope;
use crate::dynamic::model::DynamicModel;
use crate::dynamic::record::{Gaps, Record};
use crate::dynamic::run::rolling::Runs;
use crate::dynamic::run::runner::Runner;
use crate::dynamic::scales::Scales;
use crate::dynamic::statistics::crossings;
use crate::error::Result;
use crate::fit::Effort;
use crate::parallel::Job;
use crate::random::Seed;

/// The record, as it was sampled and with the steps of integration put in.
pub struct Records<'a> {
    pub sampled: &'a Record,
    pub refined: &'a Record,
    /// Where each sampled row is in the refined record.
    pub places: &'a [usize],
}

/// The data of a fit and the choices that follow from them alone. `members.rs` trains within it.
pub struct Plan<'a> {
    pub job: &'a Job<'a>,
    pub request: &'a Request<'a>,
    pub scales: &'a Scales,
    pub envelope: &'a Envelope,
    /// A finished model runs on this.
    pub record: &'a Record,
    /// Training is on this, and every split is of its rows.
    pub refined: &'a Record,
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
        records: Records<'a>,
    ) -> Result<Self> {
        let Records {
            sampled,
            refined,
            places,
        } = records;
        let edge = places
            .get(request.validation_from)
            .copied()
            .unwrap_or(usize::MAX);
        let given = Split {
            train: blocks::within(&refined.runs, 0..edge),
            held_out: blocks::within(&refined.runs, edge..usize::MAX),
        };
        let candidates =
            Structure::candidates(job, &request.settings, scales, refined, &given.train)?;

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
            periods: Vec::new(),
        };
        if plan.is_series() {
            plan.periods = plan.find_periods()?;
        }
        Ok(plan)
    }

    /// Each output's seasons, from the longest training run.
    fn find_periods(&self) -> Result<Vec<Vec<usize>>> {
        let run = self
            .given
            .train
            .iter()
            .max_by_key(|run| run.len())
            .cloned()
            .unwrap_or_default();
        let of_output = |k: usize| {
            let y = Vec::from_iter(run.clone().map(|row| self.record.output(row, k)));
            seasons::periods(self.job, &y, &self.settings().expected_periods)
        };
        (0..self.record.layout.outputs).map(of_output).collect()
    }

    pub fn simplest_candidate(&self) -> &Structure {
        &self.candidates[0]
    }

    /// An ensemble as a model that can be run.
    pub fn model(&self, ensemble: &Ensemble) -> DynamicModel {
        ensemble.model(self.scales, self.envelope)
    }

    /// One member as a model that can be run.
    pub fn model_of(&self, member: &Member) -> DynamicModel {
        self.model(&Ensemble::alone(member.clone()))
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

    pub fn samples(&self) -> usize {
        self.refined.measured_rows(&self.given.train)
    }

    pub fn is_long(&self) -> bool {
        self.samples() >= LONG
    }

    fn longest_run(&self) -> usize {
        blocks::longest(&self.given.train)
    }

    /// Whether the linear members are smoothers.
    pub fn is_series(&self) -> bool {
        self.settings().is_series(self.record.layout.inputs) && self.longest_run() >= LEAST_SERIES
    }

    pub fn runner<'m>(&'m self, model: &'m DynamicModel) -> Runner<'m> {
        Runner {
            job: self.job,
            model,
            equation: self.request.equation,
        }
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
        Split {
            train: self.given.train.clone(),
            held_out: Vec::new(),
        }
    }

    /// Holds out one of `count` blocks of the training samples, if there are enough of them.
    pub fn split(&self, block: usize, count: usize) -> Split {
        let lead = self
            .candidates
            .iter()
            .map(|each| each.system.lead())
            .min()
            .unwrap_or(0);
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
        let folds = Vec::from_iter(
            (0..FOLDS)
                .map(split)
                .filter(|fold| !fold.held_out.is_empty()),
        );
        (folds.len() > 1).then_some(folds)
    }

    /// The free runs that validate a model.
    pub fn runs(&self) -> Runs {
        let shortest_season = self.periods.iter().filter_map(|own| own.iter().min()).max();
        let steps = match self.record.layout.inputs {
            0 if self.request.equation.is_none() => FORECAST_STEPS.max(
                shortest_season.map_or(0, |period| (SEASONS_VALIDATED * *period as f64) as usize),
            ),
            _ => LONGEST_VALIDATION,
        };
        Runs {
            count: RUNS_PER_FOLD,
            steps: steps.min(LONGEST_VALIDATION),
        }
    }

    pub fn rolling(&self, model: &DynamicModel, held_out: &[Range<usize>]) -> Result<Errors> {
        self.runner(model)
            .rolling(self.record, &self.in_record(held_out), self.runs())
    }

    /// From one, in steps of about four, to as long as the runs allow.
    pub fn horizons(&self) -> Vec<usize> {
        let longest = self.longest_run();
        let total = blocks::total(&self.given.train);
        let steps = self.scales.substeps(1.0);
        let mut top = match self.settings().horizon {
            _ if self.scales.gaps == Gaps::None => 1,
            Some(1) => 1,
            Some(horizon) => horizon.saturating_mul(steps).min(longest),
            None if self.request.equation.is_some() => longest.min(LONGEST_HORIZON * steps),
            None if self.record.layout.inputs == 0 => {
                FORECAST_HORIZON.min(total / SERIES_ROWS_PER_STEP)
            }
            None => longest
                .min(total / PLANT_ROWS_PER_STEP)
                .min(LONGEST_HORIZON),
        };
        // A run must reach from one measurement to the next.
        let spacing = self.refined.sparse_spacing.unwrap_or(1);
        top = top.max(spacing);
        let mut horizons = vec![1];
        while top > 1 && top >= spacing {
            horizons.insert(1, top);
            top = if top > LONGEST_DIRECT_HORIZON && !self.simplest_candidate().system.is_anchored {
                top / HORIZON_GROWTH
            } else {
                1
            };
        }
        horizons
    }

    pub fn top_horizon(&self) -> usize {
        self.horizons().pop().unwrap_or(1)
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
            candidate.system.network(Role::Main).skip_links().is_some()
                && (may_see_levels || candidate.is_differenced())
        };
        (0..self.candidates.len())
            .filter(|_| has_room)
            .filter(is_wanted)
            .collect()
    }

    /// With this share of the nodes that suit the samples.
    pub fn resized(&self, structure: &Structure, share: f64) -> Result<Structure> {
        Structure::new(
            self.settings(),
            self.scales,
            structure.shape.clone(),
            self.samples(),
            share,
        )
    }

    pub fn linear_of(&self, structure: &Structure) -> Result<Structure> {
        Ok(structure
            .linear(self.settings(), self.scales)?
            .unwrap_or_else(|| structure.clone()))
    }

    /// The textbook ARX models, if the structure is left to the library.
    pub fn plain_arx(&self) -> Result<Vec<Structure>> {
        let is_offered = (self.settings().is_open() || self.settings().is_open_linear())
            && self.refined.sparse_spacing.is_none();
        let orders = lags::plain(self.refined, &self.given.train)
            .into_iter()
            .filter(|_| is_offered);
        let linear = |lags| Structure::new(self.settings(), self.scales, Shape::Lags(lags), 0, 1.0);
        orders.map(linear).collect()
    }
}
