//! Sums of the errors of held-out free runs, and what a fitted model keeps of them.

use std::ops::Range;

use serde::Serialize;

use super::training::tuned::accuracy::POOLED_SHARE;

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
        let change = if share > 0.0 {
            share * (share * self.departure - 2.0 * self.cross)
        } else {
            0.0
        };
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

/// The errors of free runs from many origins, by output and by steps ahead.
#[derive(Clone)]
pub struct Errors {
    /// For each output, the sums at each step ahead.
    pub by_output: Vec<Vec<Sums>>,
}

impl Errors {
    pub fn pooled(all: &[Self]) -> Self {
        let at = |output: usize, step: usize| {
            all.iter()
                .filter_map(|errors| errors.by_output[output].get(step))
                .fold(Sums::default(), Sums::plus)
        };
        let steps = all.iter().map(Self::steps).max().unwrap_or(0);
        let outputs = all.first().map_or(0, |errors| errors.by_output.len());
        let of_output = |output| (0..steps).map(|step| at(output, step)).collect();
        Self {
            by_output: (0..outputs).map(of_output).collect(),
        }
    }

    /// The longest run.
    pub fn steps(&self) -> usize {
        self.by_output.first().map_or(0, Vec::len)
    }

    pub fn over(&self, output: usize, steps: Range<usize>) -> Sums {
        self.by_output[output][steps]
            .iter()
            .fold(Sums::default(), Sums::plus)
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
        let mean_squares: Vec<Vec<f64>> = (0..errors.by_output.len()).map(by_step).collect();
        let is_known =
            errors.steps() > 0 && mean_squares.iter().flatten().all(|each| each.is_finite());
        if is_known {
            Self {
                mean_squares,
                samples,
            }
        } else {
            Self::default()
        }
    }

    /// Over the longest run.
    pub fn mean_square(&self, output: usize) -> Option<f64> {
        self.mean_squares
            .get(output)
            .map(|own| own.iter().sum::<f64>() / own.len() as f64)
    }
}
