//! Solvers, one to a file, and the driver that steps them.

mod adam;
pub mod cholesky;
mod conjugate_gradient;
pub mod direct;
mod driver;
mod evidence;
mod lbfgs;
mod levenberg_marquardt;
mod line_search;
mod memory;
mod method;
mod momentum;
mod selection;
mod step;
mod stochastic;

pub use adam::{Adam, Moments};
pub use conjugate_gradient::Beta;
pub use driver::{History, Outcome, Run, StopReason, Stopping};
pub use evidence::{Evidence, Information, Posterior};
pub use memory::Memory;
pub use method::Method;
pub use momentum::Momentum;
pub use selection::Selection;
pub use step::Solver;
pub use stochastic::{Batches, Descent, Pace, Rule, Schedule, Stochastic};
