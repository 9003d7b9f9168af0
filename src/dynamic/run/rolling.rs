//! The errors of free runs from many origins, by how many steps ahead they are.

use std::ops::Range;

use serde::Serialize;

use super::model::Runner;
use super::record::Record;
use super::stepper::{Buffers, State, Stepper};
use crate::error::{Error, Result};

/// Only one run in this many goes on past `SHORT_RUN` steps, which bounds the work.
const LONG_RUN_EVERY: usize = 4;
const SHORT_RUN: usize = 50;
/// A step's mean square is pooled with those within this share of it.
const POOLED_SHARE: f64 = 0.2;

/// Weighted sums over the runs, for one step and output. With e the linear model's standardised
/// error and d the networks' departure from it, any blend's error is e − share·d.
#[derive(Clone, Copy, Default)]
pub struct Sums {
    pub weight: f64,
    /// Σe², Σe·d and Σd².
    pub linear: f64,
    pub cross: f64,
    pub departure: f64,
    /// The squared errors of the model as it is blended.
    pub blended: f64,
    /// The squared errors in the user's units.
    pub blended_for_user: f64,
    pub linear_for_user: f64,
}

impl Sums {
    /// Of the blend that gives the networks this share.
    pub fn mean_square_at(&self, share: f64) -> f64 {
        let change =
            if share > 0.0 { share * (share * self.departure - 2.0 * self.cross) } else { 0.0 };
        (self.linear + change) / self.weight
    }

    pub fn plus(self, other: &Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            linear: self.linear + other.linear,
            cross: self.cross + other.cross,
            departure: self.departure + other.departure,
            blended: self.blended + other.blended,
            blended_for_user: self.blended_for_user + other.blended_for_user,
            linear_for_user: self.linear_for_user + other.linear_for_user,
        }
    }
}

/// Outputs × steps ahead.
#[derive(Clone)]
pub struct Errors(pub Vec<Vec<Sums>>);

impl Errors {
    pub fn pooled(all: &[Self]) -> Self {
        let at = |output: usize, step: usize| {
            all.iter()
                .filter_map(|errors| errors.0[output].get(step))
                .fold(Sums::default(), Sums::plus)
        };
        let steps = all.iter().map(Self::steps).max().unwrap_or(0);
        let outputs = all.first().map_or(0, |errors| errors.0.len());
        Self((0..outputs).map(|output| (0..steps).map(|step| at(output, step)).collect()).collect())
    }

    /// The longest run.
    pub fn steps(&self) -> usize {
        self.0.first().map_or(0, Vec::len)
    }

    pub fn over(&self, output: usize, steps: Range<usize>) -> Sums {
        self.0[output][steps].iter().fold(Sums::default(), Sums::plus)
    }

    pub fn total(&self, output: usize) -> Sums {
        self.over(output, 0..self.steps())
    }
}

/// What a model remembers of its errors on held-out samples. It is empty if there were none.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Accuracy {
    /// Outputs × steps ahead: the mean squared standardised error.
    pub mean_squares: Vec<Vec<f64>>,
    /// The held-out samples. Runs of h steps give about this over h independent errors.
    pub samples: usize,
}

impl Accuracy {
    pub fn new(errors: &Errors, samples: usize) -> Self {
        let near = |output: usize, step: usize| {
            // With few measurements, a step may have none nearby.
            let mut reach = (POOLED_SHARE * step as f64) as usize;
            loop {
                let steps = step.saturating_sub(reach)..errors.steps().min(step + reach + 1);
                let sums = errors.over(output, steps);
                if sums.weight > 0.0 || reach > errors.steps() {
                    return sums.blended / sums.weight;
                }
                reach = 2 * reach + 1;
            }
        };
        let by_step = |output| (0..errors.steps()).map(|step| near(output, step)).collect();
        let mean_squares: Vec<Vec<f64>> = (0..errors.0.len()).map(by_step).collect();
        let is_known =
            errors.steps() > 0 && mean_squares.iter().flatten().all(|each| each.is_finite());
        if is_known { Self { mean_squares, samples } } else { Self::default() }
    }

    /// Over the longest run.
    pub fn mean_square(&self, output: usize) -> Option<f64> {
        self.mean_squares.get(output).map(|own| own.iter().sum::<f64>() / own.len() as f64)
    }
}

/// How many runs to make in the held-out parts, and how long at most.
#[derive(Clone, Copy)]
pub struct Runs {
    pub count: usize,
    pub steps: usize,
}

impl Runner<'_> {
    /// Each run starts from the measurements before its origin, and stays inside its part.
    pub fn rolling(&self, record: &Record, parts: &[Range<usize>], runs: Runs) -> Result<Errors> {
        let mut origins = Vec::new();
        for part in parts {
            let floor = record.run_of(part).start;
            let rows = part.start.max(floor + self.model.least_history)..part.end;
            let usable = rows.filter(|&row| record.can_start_at(row, floor));
            origins.extend(usable.map(|row| (floor..row, part.end)));
        }
        let stride = (origins.len() / runs.count).max(1);
        let mut errors = Errors(vec![Vec::new(); record.layout.outputs]);
        let mut last = None;
        for (index, (history, end)) in origins.into_iter().step_by(stride).enumerate() {
            let is_long = index.is_multiple_of(LONG_RUN_EVERY);
            let steps = if is_long { runs.steps } else { runs.steps.min(SHORT_RUN) };
            let rows = history.end..end.min(history.end + steps);
            errors
                .0
                .iter_mut()
                .for_each(|own| own.resize(own.len().max(rows.len()), Sums::default()));
            let run = self.settle_after(last.take(), record, history).and_then(|settled| {
                let state = settled.state.clone();
                last = Some(settled);
                self.add_errors(state, record, rows.clone(), &mut errors)
            });
            match run {
                Err(Error::BlowUp(_)) => errors.0.iter_mut().for_each(|own| {
                    let sums = &mut own[rows.len() - 1];
                    *sums = sums.plus(&BLOWN_UP);
                }),
                Err(Error::Data(_)) => {}
                other => other?,
            }
            self.job.check()?;
        }
        Ok(errors)
    }

    fn add_errors(
        &self,
        mut state: State,
        record: &Record,
        rows: Range<usize>,
        errors: &mut Errors,
    ) -> Result<()> {
        let scales = &self.model.scales;
        let buffers = &mut Buffers::default();
        let mut stepper = Stepper { model: self.model, equation: self.equation, buffers };
        let mut given = vec![0.0; record.layout.width()];
        for (step, row) in rows.enumerate() {
            given.copy_from_slice(record.row(row));
            given[record.layout.gates()].fill(0.0);
            stepper.step(&mut state, &given, row)?;
            let weight = record.weight(row);
            for (k, prediction) in stepper.predictions().iter().enumerate() {
                let y = record.output(row, k);
                if y.is_nan() {
                    continue;
                }
                let error = y - prediction.linear;
                let for_user =
                    |value| weight * (scales.to_user(k, y) - scales.to_user(k, value)).powi(2);
                errors.0[k][step] = errors.0[k][step].plus(&Sums {
                    weight,
                    linear: weight * error * error,
                    cross: weight * error * prediction.departure,
                    departure: weight * prediction.departure.powi(2),
                    blended: weight * (y - prediction.blended).powi(2),
                    blended_for_user: for_user(prediction.blended),
                    linear_for_user: for_user(prediction.linear),
                });
            }
        }
        Ok(())
    }
}

const BLOWN_UP: Sums = Sums {
    weight: 1.0,
    linear: 0.0,
    cross: 0.0,
    departure: f64::INFINITY,
    blended: f64::INFINITY,
    blended_for_user: f64::INFINITY,
    linear_for_user: 0.0,
};
