//! What a solver minimises: flat weights in; loss, gradient and curvature out.

mod feedforward;
mod gram;
mod interface;
mod prior;
mod problem;
mod shifted;

pub use feedforward::{NetworkLoss, Setup, feedforward, resolution};
pub use gram::Gram;
pub use interface::{Objective, Quadratic};
pub use prior::{Penalty, Prior};
pub use problem::Problem;
pub use shifted::{Shifted, shift};
