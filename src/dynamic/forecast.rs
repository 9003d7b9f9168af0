//! Intervals for a forecast, from simulated paths.
//!
//! Each path is shocked by a run of consecutive one-step residuals. In a linear model that
//! reproduces a past forecast's errors exactly, whether or not the residuals are independent.

use super::model::{DynamicMember, Runner};
use super::record::Record;
use super::stepper::{State, Stepper, check_bounded};
use crate::error::{Result, ensure};
use crate::limits;
use crate::simd::slice::dot;

const PATHS: usize = 1_000;
/// A mean squared residual this many times the members' median has strayed.
const STRAY: f64 = 9.0;

impl Runner<'_> {
    /// Rows × outputs × (lower, upper), on from `state`.
    pub fn bounds(&self, state: &State, record: &Record, level: f64) -> Result<Vec<f64>> {
        let (model, width) = (self.model, record.layout.outputs);
        // A member that strays is left out of the forecast too.
        let size = |member: &DynamicMember| {
            dot(&member.residuals, &member.residuals) / member.residuals.len() as f64
        };
        let mut sizes: Vec<f64> =
            model.members.iter().map(|member| size(member).min(f64::INFINITY)).collect();
        sizes.sort_by(f64::total_cmp);
        let is_usual =
            |&index: &usize| size(&model.members[index]) <= STRAY * sizes[(sizes.len() - 1) / 2];
        let members: Vec<usize> = (0..sizes.len()).filter(is_usual).collect();
        let count = members
            .iter()
            .map(|&index| model.members[index].residuals.len() / width)
            .min()
            .unwrap_or(0);
        // As for a conformal interval, the rank allows for how few the residuals are.
        let tail = 0.5 * (1.0 - level * (count + 1) as f64 / count as f64);
        ensure!(
            tail >= 0.0,
            NoInterval,
            "an interval at level {level} needs {} one-step residuals whose size was checked on \
             held-out samples, and this model has {count}. Fit it to a longer series",
            (level / (1.0 - level)).ceil()
        );
        let each = PATHS.div_ceil(members.len()).min(count);
        let path = |index: usize| {
            let (member, start) =
                (members[index % members.len()], index * count / (each * members.len()));
            (member, start, state.rings[member].clone())
        };
        let mut paths: Vec<_> = (0..each * members.len()).map(path).collect();
        let (mut bounds, mut values) =
            (limits::zeros(record.rows(), 2 * width)?, vec![Vec::new(); width]);
        let mut stepper = Stepper { model, equation: self.equation, scratch: &mut Vec::new() };
        for (step, bounds) in bounds.chunks_mut(2 * width).enumerate() {
            values.iter_mut().for_each(Vec::clear);
            for (member, start, ring) in &mut paths {
                let shocks =
                    &model.members[*member].residuals[(*start + step) % count * width..][..width];
                stepper.advance(*member, ring, record.row(step), shocks)?;
                values.iter_mut().enumerate().for_each(|(k, values)| {
                    values.push(stepper.predicted(*member, ring, k) + shocks[k])
                });
            }
            let rank = (tail * paths.len() as f64) as usize;
            for ((pair, values), unit) in
                bounds.chunks_mut(2).zip(&mut values).zip(&model.scales.outputs)
            {
                for (bound, rank) in pair.iter_mut().zip([rank, paths.len() - 1 - rank]) {
                    let value = *values.select_nth_unstable_by(rank, f64::total_cmp).1;
                    *bound = unit.to_user(value);
                    check_bounded(value, *bound, step)?;
                }
            }
            self.job.check()?;
        }
        Ok(bounds)
    }
}
