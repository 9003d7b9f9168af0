//! A fitted model: one immutable value that prediction, saving and reports all read.
//!
//! `fitted.rs` has the value itself. The other files each add one thing that it can answer.

mod delta;
mod density;
mod describe;
mod fitted;
mod gradient;
mod intervals;
mod learner;
mod predictor;
mod resume;
mod row;
mod support;
mod uncertainty;
mod variance;

pub use delta::Delta;
pub use density::Parts;
pub use fitted::Model;
pub use predictor::Predictor;
pub use resume::{Challenger, Drift, Resume, Variable};
pub use row::Scorer;
pub use support::Support;
pub use uncertainty::{Calibration, Uncertainty, with_means};
