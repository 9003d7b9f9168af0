//! Whether a network diverges in long free runs, where the linear members do not.

use super::ensemble::{Ensemble, Member};
use super::plan::Plan;
use super::stability::{FreeRuns, StabilityTest};
use super::tuned::networks::{DRIVEN_AWAY, WELL_OUTSIDE, WORSE_THAN_LINEAR};
use crate::dynamic::statistics::mean_squared_difference;
use crate::error::Result;

/// Compares a network's long free runs with those of the linear members.
pub struct DivergenceCheck<'a> {
    pub plan: &'a Plan<'a>,
    pub stability: &'a StabilityTest<'a>,
    linear: FreeRuns,
}

impl<'a> DivergenceCheck<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        stability: &'a StabilityTest<'a>,
        linear: &Ensemble,
    ) -> Result<Self> {
        Ok(Self {
            plan,
            stability,
            linear: stability.free_runs(&plan.model(linear))?,
        })
    }

    /// The least loss that a network is charged with. One that diverges would be dropped, and leave
    /// the linear members to do the work.
    pub fn loss_floor(&self, member: &Member, own: &FreeRuns) -> f64 {
        if self.diverges(member, own) {
            WORSE_THAN_LINEAR * self.linear_error()
        } else {
            0.0
        }
    }

    pub fn free_runs(&self, member: &Member) -> Result<FreeRuns> {
        self.stability.free_runs(&self.plan.model_of(member))
    }

    pub fn linear_error(&self) -> f64 {
        self.stability.error_of(&self.linear)
    }

    fn diverges(&self, member: &Member, own: &FreeRuns) -> bool {
        let usual_departure =
            mean_squared_difference(&own.recorded, &self.linear.recorded).max(self.linear_error());
        let departure = mean_squared_difference(&own.disturbed, &self.linear.disturbed);
        // A model of differences is exempt: two good models of an integrator also drift apart.
        let is_driven_away = !member.structure.is_differenced()
            && (departure > DRIVEN_AWAY * usual_departure || self.leaves_envelope(own));
        is_driven_away || self.stability.error_of(own) > WORSE_THAN_LINEAR * self.linear_error()
    }

    /// Whether disturbed inputs take it well outside the envelope, where the linear model is inside.
    fn leaves_envelope(&self, own: &FreeRuns) -> bool {
        let score = |k: usize, value: f64| self.plan.envelope.of_output(k, value).score;
        let outputs = (0..self.plan.record.layout.outputs).cycle();
        let mut cells = own
            .disturbed
            .iter()
            .zip(&self.linear.disturbed)
            .zip(outputs);
        cells.any(|((&own, &linear), k)| score(k, own) > WELL_OUTSIDE && score(k, linear) < 1.0)
    }

    /// A network's free runs, unless it diverges.
    pub fn pass(&self, member: &Member) -> Result<Option<FreeRuns>> {
        Ok(Some(self.free_runs(member)?).filter(|own| !self.diverges(member, own)))
    }
}
