//! Training one member within a plan. Committees and single networks share these steps.

use super::blocks::Split;
use super::budget::Budget;
use super::ensemble::Member;
use super::plan::Plan;
use super::stages::Trainer;
use super::structure::Structure;
use super::tuned::stages::{FAST_BUDGET, THOROUGH_BUDGET};
use crate::error::{Result, ensure};
use crate::fit::Effort;
use crate::random::Seed;

/// For a trainer that only measures losses.
const NO_BUDGET: Budget = Budget {
    iterations: 0.0,
    work: 0.0,
    stops_short: false,
};
impl Plan<'_> {
    pub fn scaled(&self, budget: Budget) -> Budget {
        let factor = match self.effort() {
            Effort::Fast => FAST_BUDGET,
            Effort::Normal => 1.0,
            Effort::Thorough => THOROUGH_BUDGET,
        };
        Budget {
            iterations: factor * budget.iterations,
            work: factor * budget.work,
            ..budget
        }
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

    /// Starting weights for a structure with no hidden layer, or for a hybrid.
    pub fn direct(&self, structure: &Structure, split: &Split) -> Result<Vec<f64>> {
        let weights = structure.direct(self.job, self.refined, &split.train, self.seed())?;
        self.trainer(structure, NO_BUDGET, self.seed())
            .with_stable_gain(weights, &split.train)
    }

    pub fn refined_linear(
        &self,
        structure: &Structure,
        budget: Budget,
        split: &Split,
    ) -> Result<Member> {
        let trainer = Trainer {
            early_stopping: Some(false),
            ..self.trainer(structure, budget, self.seed())
        };
        self.train(
            structure,
            self.direct(structure, split)?,
            trainer,
            split,
            0.0,
        )
    }

    /// A network that starts as its `linear` model.
    pub fn network(
        &self,
        structure: &Structure,
        linear: &Member,
        trainer: Trainer,
        split: &Split,
        progress: f64,
    ) -> Result<Member> {
        self.train(
            structure,
            structure.widen(&linear.fit.weights, trainer.seed),
            trainer,
            split,
            progress,
        )
    }

    /// Trains through all the horizons. `progress` is this fit's share of the progress bar.
    pub fn train(
        &self,
        structure: &Structure,
        start: Vec<f64>,
        trainer: Trainer,
        split: &Split,
        progress: f64,
    ) -> Result<Member> {
        ensure!(
            trainer.equation.is_none()
                || trainer
                    .loss(&start, &split.train, 1)?
                    .is_none_or(f64::is_finite),
            Data,
            "the equation gives NaN or an infinite value at the starting guesses. Check the values \
             in `unknowns` and `constants`, and look for missing cells in the columns that it uses"
        );
        let fit = trainer.train(
            trainer.begin(start, &split.train)?,
            split,
            &self.horizons(),
            progress,
        )?;
        Ok(Member {
            structure: structure.clone(),
            fit,
        })
    }

    /// More training, on all the training samples. The history stays that of the fit that held
    /// samples out.
    pub fn resume(
        &self,
        member: &Member,
        trainer: Trainer,
        horizon: usize,
        progress: f64,
    ) -> Result<Member> {
        let mut fit = trainer.train(member.fit.clone(), &self.whole(), &[horizon], progress)?;
        fit.history = member.fit.history.clone();
        Ok(Member {
            structure: member.structure.clone(),
            fit,
        })
    }
}
