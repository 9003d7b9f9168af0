//! The choice of a solver, as plain data.

use serde::{Deserialize, Serialize};

use super::conjugate_gradient::{Beta, ConjugateGradient};
use super::lbfgs::Lbfgs;
use super::levenberg_marquardt::LevenbergMarquardt;
use super::memory::Memory;
use super::step::Solver;
use super::stochastic::{Descent, Rule, Stochastic};
use crate::random::Seed;

/// A solver and its settings.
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
            Self::ConjugateGradient { beta } => Box::new(ConjugateGradient::new(beta)),
            Self::Lbfgs { memory } => Box::new(Lbfgs::new(memory)),
            Self::LevenbergMarquardt {} => Box::<LevenbergMarquardt>::default(),
            Self::Descent(descent) => Box::new(Stochastic::new(descent, seed, memory)),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ConjugateGradient { .. } => "cg",
            Self::Lbfgs { .. } => "lbfgs",
            Self::LevenbergMarquardt {} => "lm",
            Self::Descent(Descent {
                rule: Rule::Momentum(_),
                ..
            }) => "momentum",
            Self::Descent(Descent {
                rule: Rule::Adam(_),
                ..
            }) => "adam",
        }
    }
}
