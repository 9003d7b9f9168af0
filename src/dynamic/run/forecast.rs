//! Bands for a forecast, from simulated paths.
//!
//! Each path is a member's, in proportion to its weight, shocked by that member's own one-step
//! residuals. The paths give the band its shape. Its width is then brought into line with the
//! errors that runs of the same length made on held-out samples.

use std::f64::consts::TAU;

use rand::RngExt;

use super::runner::Runner;
use super::stepper::{Buffers, Stepper};
use crate::dynamic::model::{DynamicMember, State};
use crate::dynamic::record::Record;
use crate::dynamic::statistics::{mean, mean_square, median};
use crate::dynamic::training::tuned::forecast::{
    FARTHEST_PATH, LEAST_OF_PATHS, LEAST_PATHS, NORMAL_RESIDUALS, OPTIMISM, PATHS, PATHS_AS_ERRORS,
    STRAY, VARIANCE_ALLOWANCE,
};
use crate::error::{Result, ensure};
use crate::limits;
use crate::random::{Rng, Seed};

/// Paths × steps, past which there are fewer paths.
const MOST_VALUES: usize = 20_000_000;
/// Steps between checks for an interruption.
const CHECK_STEPS: usize = 1_000;

/// Where the shocks come from.
#[derive(Clone, Copy, PartialEq)]
enum Shocks {
    /// A run of residuals. In a linear model that reproduces a past forecast's errors exactly,
    /// whether or not they are independent, as they are not where the noise is in the sensor.
    Consecutive,
    /// Residuals drawn at random, and blurred. A short series has too few runs of them.
    Independent,
}

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt() * (TAU * rng.random::<f64>()).cos()
}

/// A member for each path, in turn as far as their weights allow.
fn allocate_paths(weights: &[f64], paths: usize) -> Vec<usize> {
    let total: f64 = weights.iter().sum();
    let mut allocated = vec![0.0; weights.len()];
    let next = |path: usize| {
        let surplus =
            |member: usize| allocated[member] - weights[member] / total * (path + 1) as f64;
        let member = (0..weights.len())
            .min_by(|&a, &b| surplus(a).total_cmp(&surplus(b)))
            .unwrap_or(0);
        allocated[member] += 1.0;
        member
    };
    (0..paths).map(next).collect()
}

impl Runner<'_> {
    /// Rows × outputs × (lower, upper), on from `state` and around the standardised `forecast`.
    pub fn bounds(
        &self,
        state: &State,
        record: &Record,
        forecast: &[f64],
        level: f64,
    ) -> Result<Vec<f64>> {
        let model = self.model;
        let width = record.layout.outputs;
        let weights = self.path_weights();
        let used = || {
            model
                .members
                .iter()
                .zip(&weights)
                .filter(|(_, weight)| **weight > 0.0)
        };
        let residuals = used()
            .map(|(member, _)| member.residuals.len() / width)
            .min()
            .unwrap_or(0);
        let is_calibrated = !model.accuracy.mean_squares.is_empty();
        let shocks = if model.is_smoothing() {
            Shocks::Independent
        } else {
            Shocks::Consecutive
        };
        let is_sampled = is_calibrated && (shocks == Shocks::Independent || residuals == 0);

        // As for a conformal interval, the rank allows for how few the values are.
        let count = if is_sampled { PATHS } else { residuals };
        let tail = 0.5 * (1.0 - level * (count + 1) as f64 / count as f64);
        ensure!(
            tail >= 0.0,
            NoInterval,
            "an interval at level {level} needs {} one-step residuals whose size was checked on \
             held-out samples, and this model has {count}. Fit it to a longer series",
            (level / (1.0 - level)).ceil()
        );
        let members = used().count().max(1);
        let paths = (members * PATHS.div_ceil(members).min(count))
            .min((MOST_VALUES / forecast.len()).max(LEAST_PATHS));
        let mut values = limits::zeros(forecast.len(), paths)?;
        if residuals == 0 {
            // Outputs that were seldom measured leave no one-step residuals.
            let mut rng = Seed(0).rng();
            values.fill_with(|| normal(&mut rng));
        } else {
            self.simulate_paths(
                state,
                record,
                &allocate_paths(&weights, paths),
                shocks,
                residuals,
                &mut values,
            )?;
        }

        let mut bounds = Vec::with_capacity(2 * forecast.len());
        let mut factors = vec![1.0; width];
        let rank = (tail * paths as f64) as usize;
        for (at, values) in values.chunks_mut(paths).enumerate() {
            let step = at / width;
            let k = at % width;
            if is_calibrated {
                self.calibrate(values, k, step, &mut factors[k]);
                values.iter_mut().for_each(|value| *value += forecast[at]);
            }
            for rank in [rank, paths - 1 - rank] {
                let value = *values.select_nth_unstable_by(rank, f64::total_cmp).1;
                model.check_bounded(k, value, step)?;
                bounds.push(model.scales.bound_to_user(k, value, forecast[at]));
            }
            self.job.check()?;
        }
        Ok(bounds)
    }

    /// The members' weights, but none for a network that strays, as the forecast ignores it too.
    fn path_weights(&self) -> Vec<f64> {
        let size = |member: &DynamicMember| {
            mean_square(member.residuals.iter().copied()).min(f64::INFINITY)
        };
        let mut sizes: Vec<f64> = self.model.members[..self.model.n_networks()]
            .iter()
            .map(size)
            .collect();
        sizes.sort_by(f64::total_cmp);
        let mut weights = self.model.member_weights();
        for (weight, member) in weights
            .iter_mut()
            .zip(&self.model.members)
            .take(sizes.len())
        {
            if size(member) > STRAY * sizes[(sizes.len() - 1) / 2] {
                *weight = 0.0;
            }
        }
        weights
    }

    /// Fills rows × outputs × paths. Each member has at least this many `residuals`.
    fn simulate_paths(
        &self,
        state: &State,
        record: &Record,
        members: &[usize],
        kind: Shocks,
        residuals: usize,
        values: &mut [f64],
    ) -> Result<()> {
        let model = self.model;
        let width = record.layout.outputs;
        let mut stepper = Stepper {
            model,
            equation: self.equation,
            buffers: &mut Buffers::default(),
        };
        let mut rng = Seed(0).rng();
        let mut shocks = vec![0.0; width];
        let blur = NORMAL_RESIDUALS / (NORMAL_RESIDUALS + residuals as f64);
        for (path, &member) in members.iter().enumerate() {
            let own = &model.members[member].residuals;
            let sd = |k: usize| mean_square(own.iter().skip(k).step_by(width).copied()).sqrt();
            let sds: Vec<f64> = (0..width).map(sd).collect();
            let mut ring = state.rings[member].clone();
            for step in 0..record.rows() {
                let drawn = match kind {
                    Shocks::Consecutive => (path * residuals / members.len() + step) % residuals,
                    Shocks::Independent => rng.random_range(0..own.len() / width),
                };
                shocks.copy_from_slice(&own[drawn * width..][..width]);
                if kind == Shocks::Independent {
                    for (shock, sd) in shocks.iter_mut().zip(&sds) {
                        *shock = (1.0 - blur).sqrt() * *shock + blur.sqrt() * sd * normal(&mut rng);
                    }
                }
                stepper.advance(member, &mut ring, record.row(step), &shocks)?;
                for (k, shock) in shocks.iter().enumerate() {
                    values[(step * width + k) * members.len() + path] =
                        model.predicted(member, &ring, k) + shock;
                }
                if step.is_multiple_of(CHECK_STEPS) {
                    self.job.check()?;
                }
            }
        }
        Ok(())
    }

    /// Turns the paths' values at one step into errors of the size that held-out runs showed. Past
    /// the longest of those runs, `factor` stays as it was.
    fn calibrate(&self, values: &mut [f64], output: usize, step: usize, factor: &mut f64) {
        let accuracy = &self.model.accuracy;
        let by_step = &accuracy.mean_squares[output];
        let held_out = by_step[step.min(by_step.len() - 1)];
        let middle = median(values.iter().copied());
        let usual = median(values.iter().map(|value| (value - middle).abs()));
        let reach = FARTHEST_PATH * usual.max(held_out.sqrt());
        values
            .iter_mut()
            .for_each(|value| *value = (*value - middle).max(-reach).min(reach));
        let centre = mean(values.iter().copied());
        let of_paths = mean_square(values.iter().map(|value| value - centre));

        if step < by_step.len() && of_paths > 0.0 {
            let independent = accuracy.samples as f64 / (step + 1) as f64;
            let variance = if self.model.is_smoothing() {
                // A series has few long runs, which may have been lucky, so its paths count too.
                let pooled = (PATHS_AS_ERRORS * of_paths + independent * held_out)
                    / (PATHS_AS_ERRORS + independent);
                OPTIMISM * pooled.max(LEAST_OF_PATHS * of_paths)
            } else {
                // A single network cannot do better than its training residuals suggest. A blend can, since
                // it does better than its members.
                let floor = if self.model.members.len() == 1 {
                    of_paths
                } else {
                    0.0
                };
                held_out.max(floor)
                    * (1.0 + VARIANCE_ALLOWANCE / (independent + VARIANCE_ALLOWANCE))
            };
            *factor = (variance / of_paths).sqrt();
        }
        values
            .iter_mut()
            .for_each(|value| *value = *factor * (*value - centre));
    }
}
