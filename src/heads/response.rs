//! What a kind of head must say. The defaults suit one number with noise about it.

use ndarray::{CowArray, Ix1};

use super::conformal::{HeldOutRows, Scores};
use super::lowering::Lowered;
use super::measures::{Measures, Totals};
use super::observed::LogLinkSums;
use super::scored::ScoredResponse;
use crate::data::{Data, Rows, View1};
use crate::encoding::Scale;
use crate::error::Result;
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::parallel::Job;

/// Which set of tuned defaults suits a head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Regression,
    Classification,
}

/// The user's linear predictor is shift + factor·output.
#[derive(Clone, Copy)]
pub struct LinkScale {
    pub shift: f64,
    pub factor: f64,
}

/// One response's targets on some rows of the data.
#[derive(Clone, Copy)]
pub struct TargetColumn<'a> {
    pub data: &'a Data<'a>,
    pub rows: Rows<'a>,
    pub response: usize,
}

impl TargetColumn<'_> {
    /// Each row's target and weight.
    pub fn iter(&self) -> impl Iterator<Item = (f64, f64)> {
        self.rows
            .iter()
            .map(|row| (self.data.y.get(row, self.response), self.data.weight(row)))
    }

    pub fn total_weight(&self) -> f64 {
        self.data.total_weight(self.rows)
    }

    /// ln(own/other), for weights of rows. A few rows, such as the first batch of a stream, may
    /// lack a class, so each side gets half a row more.
    pub fn log_odds(&self, own: f64, other: f64, total_weight: f64) -> f64 {
        let half = 0.5 * (total_weight / self.rows.len() as f64).min(1.0);
        ((own + half) / (other + half)).ln()
    }
}

/// One kind of response: its outputs, scale, loss, measures and distribution.
pub trait Response: Sync {
    // Outputs and predictions.

    fn n_outputs(&self) -> usize {
        1
    }

    /// With more predictions than outputs, the outputs get leading zeros: two classes use
    /// softmax(0, z).
    fn n_predictions(&self) -> usize {
        self.n_outputs()
    }

    /// The loss and link that it is trained by.
    fn criterion(&self) -> Criterion;

    /// Members are averaged after the inverse of this link.
    fn averaging_link(&self) -> Link {
        self.criterion().link
    }

    /// What is taken off an offset before it is added to the outputs. `None` if the offset is
    /// not added there, but in [`Self::target`] and [`Self::to_user`].
    fn offset_centre(&self) -> Option<f64>;

    /// A response on the fitting scale.
    fn target(&self, y: f64, offset: f64) -> f64;

    /// Takes one row's averaged predictions to the user's units. It must be a straight line whose
    /// slope is the spread of [`Self::scale`], since derivatives and intervals are scaled by that.
    /// Any curve belongs in the link.
    fn to_user(&self, predictions: &mut [f64], offset: f64);

    /// [`Self::to_user`] and all before it, as steps that any export can print.
    fn lower(&self) -> Lowered;

    /// For the coefficients of a linear model.
    fn link_scale(&self) -> LinkScale {
        LinkScale {
            shift: 0.0,
            factor: 1.0,
        }
    }

    /// Whether a head that was read from a file can be used.
    fn is_sound(&self) -> bool;

    // The scale.

    /// Fails if any of these rows has a value that this kind of response cannot have.
    fn check(&self, name: &str, y: View1<f64>, rows: Rows) -> Result<()>;

    /// The values whose mean and sd set the scale, if it has one.
    fn values_to_scale<'a>(
        &self,
        y: View1<'a, f64>,
        offset: Option<View1<'a, f64>>,
    ) -> Option<CowArray<'a, f64, Ix1>>;

    /// From the summary of those values and, under the log link, the response's size.
    fn learn_scale(&mut self, summary: Scale, _size: Option<LogLinkSums>) {
        self.scale_mut()
            .into_iter()
            .for_each(|scale| *scale = summary);
    }

    /// Lets a later batch of a stream settle the scale.
    fn settle_scale(&mut self, batch: Scale) {
        self.scale_mut()
            .into_iter()
            .for_each(|scale| *scale = scale.settled_by(batch));
    }

    fn scale(&self) -> Option<Scale>;

    fn scale_mut(&mut self) -> Option<&mut Scale>;

    // Training.

    fn task(&self) -> Task {
        Task::Regression
    }

    /// Takes another loss, if it has a choice of them.
    fn set_loss(&mut self, _loss: Loss) {}

    /// Whether the loss is a log-likelihood as it stands, with no noise variance to estimate.
    fn has_known_dispersion(&self) -> bool {
        false
    }

    /// If splits are to be stratified by this response, its number of values.
    fn n_strata(&self) -> Option<usize> {
        None
    }

    /// The outputs that predict the mean of the rows that set the scale.
    fn intercepts(&self, _targets: TargetColumn) -> Vec<f64> {
        vec![0.0; self.n_outputs()]
    }

    /// The same for a part of those rows.
    fn intercepts_of_part(&self, targets: TargetColumn) -> Vec<f64> {
        self.intercepts(targets)
    }

    /// The one among a row's predictions that its loss depends on.
    fn scored_prediction(&self, predictions: &[f64], _target: f64) -> f64 {
        predictions[0]
    }

    /// One of the predictions that would be exactly right for this target.
    fn ideal_prediction(&self, target: f64, _position: usize) -> f64 {
        target
    }

    /// A bound on the slope of these predictions in the outputs, for a Newton step.
    fn largest_slope(&self, _predictions: &[f64]) -> f64 {
        1.0
    }

    /// The loss by which a network learns to give another model's predictions.
    fn imitation_loss(&self) -> Loss {
        Loss::SQUARED
    }

    // Measures of fit.

    fn measure(&self, _job: &Job, scored: &ScoredResponse) -> Result<Measures> {
        Ok(Measures::Continuous(
            scored.continuous(self.criterion().loss == Loss::Poisson),
        ))
    }

    /// What the measures of many sets of rows together are made from.
    fn totals(&self, scored: &ScoredResponse) -> Totals {
        Totals::Continuous(scored.residual_sums(self.criterion().loss == Loss::Poisson))
    }

    // The distribution of a new response, and its calibration.

    /// Whether a new response is its one prediction plus noise, and so has intervals. Otherwise the
    /// predictions are its whole distribution, and it has sets.
    fn has_noise(&self) -> bool {
        true
    }

    /// How the noise's sd grows with a prediction on the fitting scale, as far as the loss implies.
    fn noise_shape(&self, _mean: f64) -> f64 {
        1.0
    }

    /// The least and the greatest that a response can be.
    fn range(&self) -> [f64; 2] {
        [f64::NEG_INFINITY, f64::INFINITY]
    }

    /// The conformity scores for each prediction: here |residual| over its expected size.
    fn calibrate(&self, held_out: &HeldOutRows) -> Vec<Scores> {
        let score = |at: usize| {
            let size = self.residual_size(held_out.targets[at], held_out.predictions[at]);
            (size / held_out.expected_sizes[at], held_out.weights[at])
        };
        vec![Scores::new(
            (0..held_out.targets.len()).map(score).collect(),
            held_out.count,
        )]
    }

    // These follow from the above. As methods, their loops are compiled for each kind.

    fn residual_size(&self, target: f64, mean: f64) -> f64 {
        (target - mean).abs() / self.noise_shape(mean)
    }

    /// Writes each row's target, `stride` apart.
    fn write_targets(
        &self,
        y: View1<f64>,
        offset: Option<View1<f64>>,
        targets: &mut [f64],
        stride: usize,
    ) {
        if let (Some(y), None, 1) = (y.as_slice(), offset, stride) {
            return targets
                .iter_mut()
                .zip(y)
                .for_each(|(target, &y)| *target = self.target(y, 0.0));
        }
        for (row, target) in targets.iter_mut().step_by(stride).enumerate() {
            *target = self.target(y[row], offset.map_or(0.0, |offset| offset[row]));
        }
    }

    /// [`Self::to_user`] for the predictions of `rows`, which are `stride` apart.
    fn all_to_user(
        &self,
        predictions: &mut [f64],
        stride: usize,
        offset: Option<View1<f64>>,
        rows: Rows,
    ) {
        if stride == 1 && offset.is_none() {
            return predictions
                .iter_mut()
                .for_each(|own| self.to_user(std::slice::from_mut(own), 0.0));
        }
        let count = self.n_predictions();
        for (own, row) in predictions.chunks_mut(stride).zip(rows.iter()) {
            self.to_user(&mut own[..count], offset.map_or(0.0, |offset| offset[row]));
        }
    }
}
