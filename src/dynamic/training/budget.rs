//! How much training one fit may have.

/// Limits on the training of one member.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The share of the usual number.
    pub iterations: f64,
    /// The multiply-adds that one iteration may take.
    pub work: f64,
    /// Whether to leave out the longest horizon, if there are several. It is the dearest by far.
    pub stops_short: bool,
}

/// A solver's usual limits in the last stage of training, which a [`Budget`] scales.
pub struct Iterations {
    pub most: f64,
    /// How many to wait for a better held-out loss.
    pub patience: f64,
}
