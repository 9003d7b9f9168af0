//! Which way a model's intervals are to come, and their calibration on held-out rows.

use super::delta;
use super::noise::{NoiseModel, Residuals};
use super::roles::ByRole;
use crate::data::Rows;
use crate::encoding::{Kind, sample_list};
use crate::error::Result;
use crate::fit::context::FitContext;
use crate::fit::crossfit::Predicted;
use crate::fit::report::Report;
use crate::fit::settings::{NetworkSettings, Settings};
use crate::fit::split::design_effect;
use crate::fit::tuned::noise::{LEAST_INDEPENDENT, LEAST_LEFT_OUT, MOST_LEFT_OUT, MOST_ROWS};
use crate::heads::{Head, HeldOutRows};
use crate::members::Member;
use crate::model::{Calibration, Delta, Uncertainty};
use crate::optim::objective::Prior;
use crate::optim::solver::StopReason;

/// A trained model, and the rows that it is to be calibrated by.
pub struct Calibrator<'a> {
    pub context: &'a FitContext<'a>,
    pub settings: &'a Settings,
    pub members: &'a [Member],
    pub report: &'a Report,
    pub prior: Option<&'a Prior>,
    pub predicted: &'a ByRole,
    /// All that have that role, whether trained on or held out.
    pub train_rows: usize,
    /// Class weights shape the fit, but coverage is over the rows as they come.
    pub sample_weights: Option<&'a [f64]>,
}

impl Calibrator<'_> {
    pub fn uncertainty(&self) -> Result<Uncertainty> {
        let has_held_out = !self.predicted.validation.rows.is_empty();
        // The delta method would count every column's weights as free.
        let is_projected = self
            .settings
            .network()
            .is_some_and(|network| network.projection.is_some());
        let needs_calibration = is_projected || has_held_out && self.residuals_flatter();
        let mut delta = match is_projected {
            true => None,
            false => delta::prepare(
                self.context,
                self.members,
                self.prior,
                self.report.alpha,
                &self.predicted.train,
            )?,
        };
        delta
            .iter_mut()
            .for_each(|delta| delta.includes_bias = needs_calibration);
        // Beside the delta method, a calibration is only for a fit that turns out to have no freedom.
        let trusted = delta.as_ref().filter(|_| !needs_calibration);
        let can_estimate_noise = |delta: &Delta| {
            self.members[0].is_linear() && delta.observations >= (delta.alpha.len() + 1) as f64
        };
        let is_wanted = has_held_out && !trusted.is_some_and(can_estimate_noise);
        let calibration = is_wanted
            .then(|| self.calibrate(trusted.is_some()))
            .transpose()?;
        Ok(Uncertainty {
            calibration,
            delta,
            needs_calibration,
            widens_new_levels: true,
        })
    }

    /// Whether the training residuals understate the noise, even after allowing for the weights.
    fn residuals_flatter(&self) -> bool {
        let Self {
            context,
            settings,
            report,
            ..
        } = *self;
        let stopped_early = !report.history.validation_loss.is_empty()
            || report.stop_reason == StopReason::CrossValidation;
        let is_chosen =
            settings.network().is_some_and(NetworkSettings::prunes) || settings.radial().is_some();
        // Least squares on replicates is the textbook's.
        let is_dependent = context.splitter.depends_on_the_past()
            || (context.splitter.is_dependent && !settings.is_unpenalised_linear());
        stopped_early || is_chosen || is_dependent
    }

    /// With `is_spare`, one constant size of noise will do.
    fn calibrate(&self, is_spare: bool) -> Result<Calibration> {
        let heads = self.context.heads;
        let all = &self.predicted.validation;
        let sample = &sampled(all, MOST_ROWS);
        let noisy = Vec::from_iter(
            heads
                .with_noise()
                .into_iter()
                .map(|head| Residuals::new(head, self.held_out(head, sample))),
        );
        let mut calibration = Calibration::default();
        let mut expected_sizes = Vec::new();
        if !noisy.is_empty() {
            let independent = self
                .context
                .splitter
                .is_dependent
                .then(|| self.independent_rows(&sample.rows, &noisy));
            let worth = independent.unwrap_or(self.observations(&sample.rows));
            let usable = if is_spare { 0.0 } else { worth };
            let noise = NoiseModel::fit(
                self.context,
                &sample.rows,
                &noisy,
                usable,
                self.settings.calibration_seed(),
            )?;
            expected_sizes = noise.held_out_sizes;
            calibration = Calibration {
                scale: noise.members,
                scores: Vec::new(),
                jackknife: self.jackknife(),
                spreads: noisy.iter().map(|residuals| residuals.sd).collect(),
                bias_share: self
                    .bias_share(self.train_rows as f64 * worth / sample.rows.len() as f64),
                independent,
            };
        }
        let mut with_noise = noisy.into_iter().zip(expected_sizes);
        for head in heads.iter() {
            let held_out = match head.has_noise().then(|| with_noise.next()).flatten() {
                Some((residuals, expected_sizes)) => HeldOutRows {
                    expected_sizes,
                    ..residuals.rows
                },
                None => self.held_out(head, all),
            };
            calibration.scores.extend(head.calibrate(&held_out));
        }
        Ok(calibration)
    }

    /// One head's part of some held-out predictions.
    fn held_out(&self, head: &Head, predicted: &Predicted) -> HeldOutRows {
        let rows = Rows::Listed(&predicted.rows);
        let by_row = predicted
            .predictions
            .chunks(self.context.heads.n_predictions());
        HeldOutRows {
            targets: rows
                .iter()
                .map(|row| self.context.data().y.get(row, head.response))
                .collect(),
            predictions: by_row
                .flat_map(|row| &row[head.predictions.clone()])
                .copied()
                .collect(),
            weights: rows
                .iter()
                .map(|row| self.sample_weights.map_or(1.0, |weights| weights[row]))
                .collect(),
            expected_sizes: Vec::new(),
            count: self.observations(&predicted.rows),
        }
    }

    /// The number that these rows stand for.
    fn observations(&self, rows: &[u32]) -> f64 {
        let count = self.context.weight(rows) * self.context.information.per_weight;
        count.round().max(1.0).min(rows.len() as f64)
    }

    /// The number of independent rows that these are worth, by the head in which they are worth least.
    fn independent_rows(&self, rows: &[u32], noisy: &[Residuals]) -> f64 {
        let worth = |Residuals { rows: own, .. }: &Residuals| {
            let clusters = rows.iter().map(|&row| self.context.splitter.cluster(row));
            let residuals = own
                .targets
                .iter()
                .zip(&own.predictions)
                .map(|(target, mean)| target - mean);
            (rows.len() as f64 / design_effect(clusters.zip(residuals))).max(LEAST_INDEPENDENT)
        };
        noisy
            .iter()
            .map(worth)
            .fold(self.observations(rows), f64::min)
    }

    /// Each fold leaves out a share q of the rows, which varies the fit by q/(1 − q) of its sampling
    /// variance.
    fn jackknife(&self) -> f64 {
        let folds = self
            .members
            .iter()
            .filter_map(|member| member.fold)
            .max()
            .map_or(1, |last| last + 1);
        let share = self.predicted.validation.rows.len() as f64 / (folds * self.train_rows) as f64;
        let left_out = share.clamp(LEAST_LEFT_OUT, MOST_LEFT_OUT);
        (1.0 - left_out) / left_out * (folds - 1) as f64 / folds as f64
    }

    /// A bias that all the folds share does not show between them. It is allowed for at the rate at
    /// which a smooth function's squared error falls: √(columns/rows) of the noise's variance.
    fn bias_share(&self, observations: f64) -> f64 {
        let used = self
            .context
            .encoding
            .columns
            .iter()
            .filter(|column| !matches!(column.kind, Kind::Ignored(_)));
        (used.count() as f64 / observations).sqrt().min(1.0)
    }
}

fn sampled(held_out: &Predicted, most: usize) -> Predicted {
    let positions = sample_list(&Vec::from_iter(0..held_out.rows.len() as u32), most);
    let width = held_out.predictions.len() / held_out.rows.len();
    let predicted = |&at: &u32| &held_out.predictions[at as usize * width..][..width];
    Predicted {
        rows: positions
            .iter()
            .map(|&at| held_out.rows[at as usize])
            .collect(),
        predictions: positions.iter().flat_map(predicted).copied().collect(),
    }
}
