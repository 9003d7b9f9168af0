//! Choosing a structure, and fitting the members: a committee over blocks of time, or one network.

use std::ops::Range;

use super::stages::{Fit, Split, Trainer, knob};
use super::structure::Structure;
use super::{Request, blocks};
use crate::dynamic::Record;
use crate::dynamic::record::{Gaps, Scales};
use crate::error::{Result, ensure};
use crate::parallel::Job;
use crate::random::Seed;

const LONGEST_HORIZON: usize = 512;
/// For a series with no inputs.
const FORECAST_HORIZON: usize = 8;
/// Multiply-adds in one iteration of a candidate, and of a committee's member.
const SEARCH_WORK: f64 = 1e8;
const MEMBER_WORK: f64 = 1e9;

pub struct Member {
    pub fit: Fit,
    pub split: Split,
    /// Weights that have not seen the held-out rows.
    pub blind: Vec<f64>,
    /// Their one-step loss on those rows, and on the training rows.
    pub one_step: Option<(f64, f64)>,
}

pub struct Fitted {
    pub structure: Structure,
    pub members: Vec<Member>,
    pub solver: &'static str,
}

pub struct Plan<'a> {
    job: &'a Job<'a>,
    request: &'a Request<'a>,
    scales: &'a Scales,
    record: &'a Record,
    /// The user's own split, which may hold nothing out.
    given: Split,
    pub candidates: Vec<Structure>,
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Job<'a>, request: &'a Request<'a>, scales: &'a Scales, (record, places): (&'a Record, &[usize])) -> Result<Self> {
        let edge = places.get(request.validation_from).copied().unwrap_or(usize::MAX);
        let given = Split { train: blocks::within(&record.runs, 0..edge), held_out: blocks::within(&record.runs, edge..usize::MAX) };
        let candidates = Structure::candidates(job, &request.settings, scales, (record, &given.train))?;
        Ok(Self { job, request, scales, record, given, candidates })
    }

    /// From one, in steps of about four, to as long as the runs allow.
    fn horizons(&self) -> Vec<usize> {
        let lengths = self.given.train.iter().map(Range::len);
        let (longest, total) = (lengths.clone().max().unwrap_or(0), lengths.sum::<usize>());
        let steps = self.scales.substeps(1.0);
        let mut top = match self.request.settings.horizon {
            _ if self.scales.gaps == Gaps::None => 1,
            Some(1) => 1,
            Some(horizon) => horizon.saturating_mul(steps).min(longest),
            None if self.request.equation.is_some() => longest.min(LONGEST_HORIZON * steps),
            None if self.record.layout.inputs == 0 => FORECAST_HORIZON.min(total / 20),
            None => longest.min(total / knob("HD", 4.0) as usize).min(LONGEST_HORIZON),
        };
        let mut horizons = vec![1];
        while top > 1 {
            horizons.insert(1, top);
            top = if top > 24 && !self.candidates[0].system.is_anchored { top / 4 } else { 1 };
        }
        horizons
    }

    fn trainer<'t>(&'t self, structure: &'t Structure, (effort, most_work): (f64, f64), seed: Seed) -> Trainer<'t> {
        let Request { settings, equation, .. } = self.request;
        Trainer { job: self.job, settings, record: self.record, equation: *equation, system: &structure.system, effort, most_work, seed }
    }

    fn split(&self, structure: &Structure, block: (usize, usize)) -> Split {
        if self.given.held_out.is_empty() { blocks::split(&self.given.train, block, structure.system.lead()) } else { self.given.clone() }
    }

    fn train(&self, structure: &Structure, trainer: Trainer, split: &Split, share: f64) -> Result<Fit> {
        let start = structure.start(self.job, (self.record, &split.train), trainer.seed)?;
        let is_defined = trainer.loss(&start, &split.train, 1)?.is_none_or(f64::is_finite);
        ensure!(
            is_defined || trainer.equation.is_none(),
            Data,
            "the equation gives NaN or an infinite value at the starting guesses. Check the values \
             in `unknowns` and `constants`, and look for missing cells in the columns that it uses"
        );
        trainer.train(trainer.begin(start, &split.train)?, split, &self.horizons(), share)
    }

    /// By short fits of small networks, judged on held-out blocks.
    fn choose(&self, share: f64) -> Result<&Structure> {
        let (candidates, settings, samples) = (&self.candidates, &self.request.settings, blocks::total(&self.given.train));
        let blocks: &[usize] = if samples < 5_000 { &[0, 1, 2] } else { &[2] };
        if candidates.len() == 1 || self.split(&candidates[0], (2, 3)).held_out.is_empty() {
            return Ok(&candidates[0]);
        }
        let (tasks, top) = (candidates.len() * blocks.len(), self.horizons().pop().unwrap_or(1));
        // The largest go first, so that no thread is left with a long one at the end.
        let mut scores = self.job.map(tasks, |task| {
            let (candidate, block) = (&candidates[(tasks - 1 - task) / blocks.len()], blocks[task % blocks.len()]);
            let small = Structure::new(settings, self.scales, candidate.shape.clone(), samples, 0.4)?;
            let (trainer, split) = (self.trainer(&small, (knob("SE", 0.25), SEARCH_WORK), settings.seed.child(block)), self.split(&small, (block, 3)));
            let fit = self.train(&small, trainer, &split, share / tasks as f64)?;
            Ok((trainer.loss(&fit.weights, &split.held_out, top)?.unwrap_or(f64::INFINITY) + 1e-10).ln())
        })?;
        scores.reverse();
        // Each step up in size must gain a few per cent.
        let cost = |index: usize| scores[index * blocks.len()..][..blocks.len()].iter().sum::<f64>() / blocks.len() as f64 + 0.02 * index as f64;
        if knob("V", 0.0) > 0.0 { for i in 0..candidates.len() { eprintln!("{:?} {:.5}", candidates[i].shape, (cost(i) / 2.0).exp()); } }
        let best = (1..candidates.len()).fold(0, |best, index| if cost(index) < cost(best) { index } else { best });
        Ok(&candidates[best])
    }

    fn member(&self, trainer: Trainer, fit: Fit, split: Split) -> Result<Member> {
        let one_step = trainer.loss(&fit.weights, &split.held_out, 1)?.zip(trainer.loss(&fit.weights, &split.train, 1)?);
        Ok(Member { blind: fit.weights.clone(), fit, split, one_step })
    }

    /// One network holds out the last block, and then goes on with all the rows.
    fn fit_one(&self, structure: &Structure, share: f64, earlier: Option<Fitted>) -> Result<Member> {
        let trainer = self.trainer(structure, (1.0, f64::MAX), self.request.settings.seed);
        let (split, horizons) = (self.split(structure, (4, 5)), self.horizons());
        let mut member = match earlier {
            Some(mut earlier) => Member { split, ..earlier.members.swap_remove(0) },
            None => self.member(trainer, self.train(structure, trainer, &split, 0.7 * share)?, split)?,
        };
        let is_linear = structure.system.networks[0].hidden.is_empty();
        if (self.given.held_out.is_empty() && !member.split.held_out.is_empty()) || trainer.equation.is_some() {
            let is_stopped = trainer.settings.early_stopping && !is_linear;
            let horizon = if is_stopped && self.record.layout.inputs == 0 { member.fit.horizon } else { horizons[horizons.len() - 1] };
            let horizon = if is_linear { member.fit.horizon } else { horizon };
            let whole = Split { train: self.given.train.clone(), held_out: Vec::new() };
            let trainer = Trainer { effort: if is_stopped { 0.15 } else { 1.0 }, ..trainer };
            member.fit = trainer.train(member.fit, &whole, &[horizon], 0.3 * share)?;
        }
        Ok(member)
    }

    /// A hybrid model may go on from an `earlier` fit with a longer step of integration.
    pub fn fit(&self, earlier: Option<Fitted>) -> Result<Fitted> {
        let (settings, samples) = (&self.request.settings, blocks::total(&self.given.train));
        let share = if self.candidates.len() > 1 { 0.7 } else { 1.0 };
        let structure = Structure::new(settings, self.scales, self.choose(1.0 - share)?.shape.clone(), samples, 1.0)?;
        let count = if samples < 20_000 { knob("K", 8.0) as usize } else { 4 };
        let is_committee = settings.hidden.is_none() && self.request.equation.is_none() && !self.split(&structure, (0, count)).held_out.is_empty();
        let members = if is_committee {
            let members = self.job.map(count, |block| {
                let trainer = self.trainer(&structure, (1.0, MEMBER_WORK), settings.seed.child(10 + block));
                let split = self.split(&structure, (block, count));
                self.member(trainer, self.train(&structure, trainer, &split, share / count as f64)?, split)
            })?;
            self.without_failures(&structure, members)?
        } else {
            vec![self.fit_one(&structure, share, earlier)?]
        };
        let solver = self.trainer(&structure, (1.0, 0.0), settings.seed).method().name();
        Ok(Fitted { structure, members, solver })
    }

    /// A member far worse than the others on all the rows has found a poor minimum. It takes the
    /// best one's weights, but its own still give the measures on its block.
    fn without_failures(&self, structure: &Structure, mut members: Vec<Member>) -> Result<Vec<Member>> {
        let (trainer, top) = (self.trainer(structure, (1.0, 0.0), Seed(0)), self.horizons().pop().unwrap_or(1));
        let losses = self.job.map(members.len(), |index| Ok(trainer.loss(&members[index].fit.weights, &self.given.train, top)?.unwrap_or(0.0)))?;
        if knob("V", 0.0) > 0.0 { eprintln!("{:.4?} {:?}", losses.iter().map(|l| l.sqrt()).collect::<Vec<_>>(), members.iter().map(|m| (m.fit.horizon, m.fit.history.objective.len())).collect::<Vec<_>>()); }
        let mut order: Vec<usize> = (0..members.len()).collect();
        order.sort_by(|&a, &b| losses[a].total_cmp(&losses[b]));
        for (index, loss) in losses.iter().enumerate() {
            if *loss > knob("DROP", 4.0) * losses[order[(members.len() - 1) / 2]] {
                members[index].fit = members[order[0]].fit.clone();
            }
        }
        Ok(members)
    }
}
