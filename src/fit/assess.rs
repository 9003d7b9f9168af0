//! Measures of fit for each role, and the columns' relevance.

use super::context::{FitContext, Plan};
use super::crossfit::{CrossFit, Unseen};
use super::report::{Predicted, Trained};
use super::settings::{Radial, Settings};
use crate::data::Rows;
use crate::encoding::{Observed, Response, sample_list};
use crate::error::{Error, Result};
use crate::features::Input;
use crate::model::measures::Measures;
use crate::model::{Member, Predictor, Scored, Source};
use crate::parallel::Job;
use crate::simd::{Line, TILE};
use crate::source::memory::roles::Roles;

pub type ByRole<T> = Vec<(&'static str, T)>;

/// Each held-out row's prediction in the user's units, and the models that gave them.
#[derive(Clone, Default)]
pub struct HeldOut {
    pub cross_fit: CrossFit,
    /// For the rows of each of its parts in turn.
    pub predictions: Vec<f64>,
}

impl HeldOut {
    /// Takes the cross-fit out of `trained`, and adds the user's validation rows.
    pub fn new(
        context: &FitContext,
        observed: &Observed,
        trained: &mut Trained,
        validation: &[u32],
    ) -> Result<Self> {
        let mut cross_fit = std::mem::take(&mut trained.cross_fit);
        if !validation.is_empty() && !covers(&cross_fit, validation) {
            cross_fit
                .0
                .push(Unseen { rows: validation.to_vec(), members: trained.members.clone() });
        }
        let Predicted { rows, mut predictions } = cross_fit.predict(context)?;
        context.response.decode(&mut predictions, observed.offset, Rows::Listed(&rows));
        Ok(Self { cross_fit, predictions })
    }
}

/// Whether it is of the validation rows, which then steered the model, and not of training rows.
pub fn covers(cross_fit: &CrossFit, validation: &[u32]) -> bool {
    cross_fit.0.first().is_some_and(|part| validation.contains(&part.rows[0]))
}

/// Whether the user's validation rows are to be measured on a model that they have steered.
pub fn is_steered(settings: &Settings, trained: &Trained, validation: &[u32]) -> bool {
    let has_stopped =
        settings.committee.is_none() && !trained.report.history.validation_loss.is_empty();
    let has_chosen =
        settings.prunes() || settings.boost > 0 || settings.radial.is_some_and(Radial::has_choice);
    (has_stopped || has_chosen) && !validation.is_empty() && !covers(&trained.cross_fit, validation)
}

/// The validation role is the user's validation rows if there are any, and otherwise the cross-fit.
pub fn predict_roles(
    context: &FitContext,
    plan: Plan,
    test: &[u32],
    trained: &Trained,
) -> Result<ByRole<Predicted>> {
    let predicted = |rows: &[u32]| {
        let predictions = context.predict(&trained.members, rows)?;
        Ok::<_, Error>(Predicted { rows: rows.to_vec(), predictions })
    };
    let validation = match plan.validation.is_empty() || covers(&trained.cross_fit, plan.validation)
    {
        true => trained.cross_fit.predict(context)?,
        false => predicted(plan.validation)?,
    };
    let mut by_role = vec![
        ("train", predicted(trained.trained_on.as_deref().unwrap_or(plan.train))?),
        ("validation", validation),
        ("test", predicted(test)?),
    ];
    by_role.retain(|role| !role.1.rows.is_empty());
    Ok(by_role)
}

pub fn measure(
    job: &Job,
    (observed, sample_weights): (&Observed, Option<&[f64]>),
    roles: &Roles,
    response: &Response,
    predicted: ByRole<Predicted>,
) -> Result<ByRole<Measures>> {
    let listed = roles.listed_weights(sample_weights);
    let weights = listed.as_deref().or(sample_weights);
    let measure = |(role, Predicted { rows, mut predictions })| {
        response.decode(&mut predictions, observed.offset, Rows::Listed(&rows));
        let times = roles.times_held_out(&rows, observed.y.nrows());
        let weight = |row: usize| {
            weights.map_or(1.0, |w| w[row]) / times.as_ref().map_or(1.0, |times| times[row])
        };
        Ok((
            role,
            Scored { y: observed.y, rows: &rows, predictions: &predictions, weight: &weight }
                .measure(job, response)?,
        ))
    };
    predicted.into_iter().map(measure).collect()
}

/// Each column's share of the network's mean squared slope, with inputs scaled by their spreads.
/// The priors themselves would mislead: an input with a strong straight effect needs small weights.
pub fn relevance(context: &FitContext, members: &[Member], rows: &[u32]) -> Result<Vec<f64>> {
    let (inputs, rows) = (&members[0].features.inputs, sample_list(rows, 2_000));
    let predictor =
        Predictor::new(members, context.response, context.precision, context.data.offset);
    let route =
        |position, input: &Input, _: &Line<f64>| (position, Line([input.form.spread(); TILE]));
    let slopes = predictor.gradient(
        context.job,
        Source::Encoded(context.data.x),
        Rows::Listed(&rows),
        inputs.len().max(1),
        &route,
    )?;
    let mut shares = vec![0.0; context.data.x.columns];
    slopes
        .iter()
        .zip(inputs.iter().cycle())
        .for_each(|(slope, input)| shares[input.column] += slope * slope);
    let total = shares.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    Ok(shares.iter().map(|share| share / total).collect())
}
