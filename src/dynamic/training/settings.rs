//! What the user asked of a dynamic model. `None` leaves the choice to the library.

use serde::Deserialize;

use crate::dynamic::diagram::kinds::Hybrid;
use crate::dynamic::record::Gaps;
use crate::fit::Effort;
use crate::kernel::{Activation, Layer};
use crate::optim::objective::Penalty;
use crate::optim::solver::Method;
use crate::random::Seed;

/// The estimator's parameters, as Python passes them.
#[derive(Clone, Debug, Deserialize)]
pub struct Settings {
    pub family: Family,
    pub hidden: Option<Vec<Layer>>,
    pub activation: Activation,
    pub horizon: Option<usize>,
    /// The longest step of integration, in the user's unit of time.
    pub max_step: Option<f64>,
    pub method: Option<Method>,
    pub alpha: Option<f64>,
    pub penalty: Penalty,
    pub early_stopping: Option<bool>,
    pub max_iter: Option<usize>,
    pub tol: Option<f64>,
    pub seed: Seed,
    pub effort: Effort,
    pub find_faults: bool,
    /// The seasons that the index suggests.
    pub expected_periods: Vec<usize>,
}

impl Settings {
    /// Whether the whole structure is left to the library, so that a committee may mix its kinds.
    pub fn is_open(&self) -> bool {
        self.hidden.is_none() && self.family.is_open()
    }

    /// Whether one linear model is asked for, and all else is left to the library.
    pub fn is_open_linear(&self) -> bool {
        let is_tuned = self.alpha.is_some() || self.horizon.is_some() || self.method.is_some();
        self.hidden.as_ref().is_some_and(Vec::is_empty)
            && !is_tuned
            && self.family.is_open()
            && matches!(self.family, Family::Narx(_))
    }

    /// Whether this is the default model of a series with no inputs.
    pub fn is_series(&self, inputs: usize) -> bool {
        inputs == 0 && self.is_open() && matches!(self.family, Family::Narx(_))
    }
}

/// The kind of model, with the settings that only it has.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Narx(RequestedLags),
    Recurrent {
        states: Option<usize>,
        warmup: Option<usize>,
        continuous: bool,
    },
    Hybrid(Hybrid),
}

/// The lags that were asked for.
#[derive(Clone, Debug, Deserialize)]
pub struct RequestedLags {
    pub y: Option<Vec<usize>>,
    /// For each column.
    pub u: Vec<Option<Vec<usize>>>,
    pub e: Vec<usize>,
}

impl Family {
    fn is_open(&self) -> bool {
        match self {
            Self::Narx(RequestedLags { y, u, e }) => {
                y.is_none() && u.iter().all(Option::is_none) && e.is_empty()
            }
            Self::Recurrent {
                states,
                warmup,
                continuous,
            } => states.is_none() && warmup.is_none() && !continuous,
            Self::Hybrid(_) => false,
        }
    }

    pub fn gaps(&self) -> Gaps {
        match self {
            Self::Hybrid(Hybrid { balance: true, .. }) => Gaps::Inputs,
            Self::Hybrid(_) => Gaps::None,
            _ => Gaps::Any,
        }
    }
}
