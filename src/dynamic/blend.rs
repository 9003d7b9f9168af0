//! How a committee's members make one prediction.
//!
//! With L the weighted mean of the linear members and N the middle mean of the networks, it is
//! L + share·trust·(N − L). The trust is one inside the training region, and falls outside it.

use serde::Serialize;

/// The weights with which a committee's members are combined.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Blend {
    /// Of the linear members, which come after the networks. With none, the prediction is N.
    pub linear_weights: Vec<f64>,
    /// For each output, if there are linear members.
    pub network_shares: Vec<f64>,
}

/// One output's prediction, standardised.
#[derive(Clone, Copy, Debug, Default)]
pub struct Prediction {
    pub linear: f64,
    /// trust·(N − L)
    pub departure: f64,
    pub blended: f64,
}

/// The interquartile mean, which a few stray members cannot move. NaN counts as the highest value.
#[inline]
pub fn middle_mean(values: &mut [f64]) -> f64 {
    values
        .iter_mut()
        .for_each(|value| *value = value.min(f64::INFINITY));
    values.sort_unstable_by(f64::total_cmp);
    let trimmed = (values.len() + 1) / 4;
    let middle = &values[trimmed..values.len() - trimmed];
    middle.iter().sum::<f64>() / middle.len() as f64
}
