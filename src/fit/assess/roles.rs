//! Predictions for the rows of each role.

use crate::error::{Error, Result};
use crate::fit::context::{FitContext, Plan};
use crate::fit::crossfit::{CrossFit, Predicted};
use crate::fit::report::{Report, Role};
use crate::fit::settings::{FitMethod, Settings};
use crate::members::Member;

/// Each is empty if the role has no rows.
pub struct ByRole {
    pub train: Predicted,
    /// The user's validation rows if there are any, and otherwise the cross-fit.
    pub validation: Predicted,
    pub test: Predicted,
}

impl ByRole {
    /// `plan.train` is the rows that the members were trained on.
    pub fn predict(
        context: &FitContext,
        plan: Plan,
        test: &[u32],
        members: &[Member],
        cross_fit: &CrossFit,
    ) -> Result<Self> {
        let predicted = |rows: &[u32]| {
            Ok::<_, Error>(Predicted {
                rows: rows.to_vec(),
                predictions: context.predict(members, rows)?,
            })
        };
        let validation = match plan.validation.is_empty() || covers(cross_fit, plan.validation) {
            true => cross_fit.predict(context)?,
            false => predicted(plan.validation)?,
        };
        Ok(Self {
            train: predicted(plan.train)?,
            validation,
            test: predicted(test)?,
        })
    }

    /// Those that have rows.
    pub fn into_roles(self) -> impl Iterator<Item = (Role, Predicted)> {
        let all = Role::ALL
            .into_iter()
            .zip([self.train, self.validation, self.test]);
        all.filter(|(_, predicted)| !predicted.rows.is_empty())
    }
}

/// Whether it is of the validation rows, which then steered the model, and not of training rows.
pub fn covers(cross_fit: &CrossFit, validation: &[u32]) -> bool {
    cross_fit
        .0
        .first()
        .is_some_and(|part| validation.contains(&part.rows[0]))
}

/// Whether any validation rows of the user's have had a say in the finished model.
pub fn validation_steers(settings: &Settings, report: &Report) -> bool {
    let has_stopped = !report.history.validation_loss.is_empty();
    match settings.method() {
        FitMethod::Committee(_) => false,
        FitMethod::Network(network) => has_stopped || network.prunes() || network.boosts(),
        FitMethod::Radial(radial) => has_stopped || radial.has_choice(),
    }
}
