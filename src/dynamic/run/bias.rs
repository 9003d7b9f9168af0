//! The bias of a soft sensor, which late laboratory results update. All values are standardised.

use serde::{Deserialize, Serialize};

/// A result may be this many samples late.
pub const OLDEST: usize = 1_000;

/// The filter's constants, which the exported steppers read too.
#[derive(Clone, Copy, Serialize)]
pub struct Tuning {
    /// The share of a result's surprise that goes into the bias. Three results take up 97% of a
    /// shift.
    pub gain: f64,
    /// A surprise of more than this many sds is wild.
    pub wild: f64,
    /// The share by which each result moves the variance of the surprises.
    pub forgetting: f64,
    pub least_variance: f64,
}

/// The filter of every soft sensor.
pub const TUNING: Tuning = Tuning {
    gain: 0.7,
    wild: 4.0,
    forgetting: 0.1,
    least_variance: 1e-8,
};

/// The estimated bias of one output. A result's *surprise* is what is left of it after the
/// prediction and the bias.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Bias {
    pub value: f64,
    pub variance: f64,
    /// The last result's surprise if that was rejected, and otherwise zero.
    pub rejected: f64,
}

impl Bias {
    pub fn new(variance: f64) -> Self {
        Self {
            value: 0.0,
            variance: variance.max(TUNING.least_variance),
            rejected: 0.0,
        }
    }

    /// Takes a result less the model's own prediction of it. Returns whether it was believed.
    pub fn update(&mut self, error: f64) -> bool {
        let surprise = error - self.value;
        let limit = TUNING.wild * self.variance.sqrt();
        let is_wild = surprise.abs() > limit;
        let is_confirmed = is_wild && surprise * self.rejected > 0.0;
        if is_confirmed {
            // Two wild results on one side are a shift, of at least the smaller of them.
            self.value += surprise.abs().min(self.rejected.abs()).copysign(surprise);
        } else if !is_wild {
            self.value += TUNING.gain * surprise;
        }
        self.rejected = if is_wild && !is_confirmed {
            surprise
        } else {
            0.0
        };
        let square = surprise.abs().min(limit).powi(2);
        self.variance += TUNING.forgetting * (square - self.variance);
        self.variance = self.variance.max(TUNING.least_variance);
        self.rejected == 0.0
    }
}
