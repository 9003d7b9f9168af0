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
mod momentum;
mod selection;
mod stochastic;

pub use adam::{Adam, Moments};
pub use conjugate_gradient::Beta;
pub use driver::{History, Outcome, Run, StopReason, Stopping};
pub use evidence::{Evidence, Information, Posterior};
pub use momentum::Momentum;
pub use selection::Selection;
use serde::{Deserialize, Serialize};
pub use stochastic::{Batches, Descent, Memory, Rule, Schedule, Stochastic};

use crate::error::Result;
use crate::optim::objective::Problem;
use crate::random::Seed;

pub trait Solver: Send {
    /// One iteration. Gives the objective's value, or `None` if no step lowers it.
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>>;

    /// Drops whatever was learnt about the objective, which has changed.
    fn restart(&mut self) {}

    /// A better estimate than the current weights, if the solver keeps one.
    fn average(&self) -> Option<&[f64]> {
        None
    }

    /// What a later call needs in order to go on as if there had been no break.
    fn into_memory(self: Box<Self>) -> Option<Memory> {
        None
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    ConjugateGradient { beta: Beta },
    Lbfgs { memory: usize },
    LevenbergMarquardt {},
    Descent(Descent),
}

impl Method {
    pub const LBFGS: Self = Self::Lbfgs { memory: 10 };
    pub const LM: Self = Self::LevenbergMarquardt {};

    pub fn solver(self, seed: Seed, memory: Option<Memory>) -> Box<dyn Solver> {
        match self {
            Self::ConjugateGradient { beta } => {
                Box::new(conjugate_gradient::ConjugateGradient::new(beta))
            }
            Self::Lbfgs { memory } => Box::new(lbfgs::Lbfgs::new(memory)),
            Self::LevenbergMarquardt {} => {
                Box::<levenberg_marquardt::LevenbergMarquardt>::default()
            }
            Self::Descent(descent) => Box::new(Stochastic::new(descent, seed, memory)),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ConjugateGradient { .. } => "cg",
            Self::Lbfgs { .. } => "lbfgs",
            Self::LevenbergMarquardt {} => "lm",
            Self::Descent(Descent { rule: Rule::Momentum(_), .. }) => "momentum",
            Self::Descent(Descent { rule: Rule::Adam(_), .. }) => "adam",
        }
    }
}
