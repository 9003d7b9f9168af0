//! What the user asked for. `None` and `Auto` leave the choice to the library.

use serde::{Deserialize, Serialize};

use crate::encoding::Response;
use crate::error::{Result, ensure};
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::kernel::{Activation, Kernel, Layer, Shape};
use crate::optim::objective::Penalty;
use crate::optim::solver::{Information, Method};
use crate::random::Seed;
use crate::simd::Precision;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// Fit the committee at this effort, in place of one network.
    pub committee: Option<Effort>,
    /// Fit a radial basis network, in place of a feed-forward one.
    pub radial: Option<Radial>,
    /// One architecture, several to choose from, or none to size a layer of `activation`.
    pub architectures: Vec<Vec<Layer>>,
    pub activation: Activation,
    pub skip: bool,
    /// Groups of columns that may interact.
    pub mask: Option<Vec<Vec<usize>>>,
    pub projection: Option<crate::features::projection::Method>,
    /// `None` leaves the number to cross-validation.
    pub n_components: Option<usize>,
    pub loss: LossName,
    pub link: Link,
    pub quantile: f64,
    pub method: Option<Method>,
    pub alpha: Alpha,
    pub ard: bool,
    pub penalty: Penalty,
    pub dropout: f64,
    pub early_stopping: EarlyStopping,
    pub patience: Option<usize>,
    pub max_iter: Option<usize>,
    pub tol: Option<f64>,
    pub n_init: usize,
    pub linear_start: bool,
    pub prune_nodes: bool,
    pub prune_links: bool,
    /// The most stages of boosting, or zero.
    pub boost: usize,
    pub boost_rate: f64,
    pub precision: Option<Precision>,
    /// Whether to hold rows out just to measure the fit.
    pub validates: bool,
    /// Whether later fits go on from this one, and so are measured on the same hold-out.
    pub warm_start: bool,
    /// Numeric columns that label the rows, and have been blanked.
    pub identifiers: Vec<usize>,
    /// One epoch on one batch of a stream.
    pub partial: bool,
    pub seed: Seed,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Radial {
    /// `None` leaves the number to validation, unless the centres themselves are given.
    pub count: Option<usize>,
    pub width: Width,
    pub shape: Shape,
    pub kernel: Kernel,
    pub normalised: bool,
    pub tail: bool,
    pub refine: bool,
    pub forgetting: f64,
    /// False keeps the inputs in the user's units.
    pub standardise: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Width {
    Auto,
    HalfNearest,
    Fixed(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Fast,
    Normal,
    Thorough,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alpha {
    Auto,
    Cv,
    Evidence,
    Fixed(f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EarlyStopping {
    Auto,
    Off,
    Holdout,
    Cv,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossName {
    SquaredError,
    Huber,
    AbsoluteError,
    Quantile,
    Expectile,
    Poisson,
    LogLoss,
}

impl Radial {
    /// Whether validation has anything to choose.
    pub fn has_choice(self) -> bool {
        self.count.is_none() || self.width == Width::Auto || self.refine
    }
}

impl Settings {
    pub fn criterion(&self) -> Criterion {
        let loss = match self.loss {
            LossName::SquaredError => Loss::SQUARED,
            // Until a pilot fit has measured the noise.
            LossName::Huber => Loss::huber(1.0),
            LossName::AbsoluteError => Loss::quantile(0.5),
            LossName::Quantile => Loss::quantile(self.quantile),
            LossName::Expectile => Loss::expectile(self.quantile),
            LossName::Poisson => Loss::Poisson,
            LossName::LogLoss => Loss::Log,
        };
        Criterion { loss, link: self.link }
    }

    pub fn support_seed(&self) -> Seed {
        self.seed.child(usize::MAX - 1)
    }

    pub fn is_linear(&self) -> bool {
        matches!(&self.architectures[..], [hidden] if hidden.is_empty())
    }

    /// Fails if a setting says when to stop, where there are no iterations to stop.
    pub fn reject_stopping(&self, reason: &str) -> Result<()> {
        let given = [("max_iter", self.max_iter.is_some()), ("patience", self.patience.is_some())];
        for (name, is_given) in given {
            ensure!(!is_given, Setting, "{name} cannot take effect {reason}; leave it out");
        }
        Ok(())
    }

    /// A linear model on its own is the textbook's, and takes every value as it is.
    pub fn blanks_slips(&self) -> bool {
        !self.is_linear() && !self.partial
    }

    /// Whether the fit is to have validation measures. `is_new` unless a model is being continued.
    pub fn is_scored(&self, is_new: bool) -> bool {
        self.validates && is_new && !self.partial
    }

    /// Whether training may hold out some of its rows to make its choices by.
    pub fn may_steer(&self, is_new: bool) -> bool {
        if self.partial && !is_new {
            return false;
        }
        let may_stop_early = match self.early_stopping {
            EarlyStopping::Auto => !self.is_linear() && !self.partial,
            other => other != EarlyStopping::Off,
        };
        may_stop_early
            || (is_new && self.radial.is_some_and(Radial::has_choice))
            || self.alpha == Alpha::Cv
            || self.architectures.len() > 1
            || self.projection.is_some()
            || self.boost > 0
            || self.prunes()
    }

    /// One network takes weights as counts, unless they are too small to be. The other models ask
    /// only how many distinct rows there are in effect, so that the weights' scale does not matter.
    pub fn information(
        &self,
        response: &Response,
        (total_weight, rows): (f64, usize),
        effective_rows: impl Fn() -> f64,
    ) -> Information {
        let observations = match self.committee.is_some() || self.radial.is_some() {
            true => effective_rows(),
            false => total_weight.max(rows as f64),
        };
        Information {
            per_weight: observations / total_weight,
            n_outputs: response.n_outputs,
            known_dispersion: response.is_classes(),
        }
    }

    /// For the committee and radial basis networks; one network chooses for itself.
    pub fn fixed_precision(&self, is_collinear: bool) -> Option<Precision> {
        // A small component is a difference of large numbers.
        let usual = if is_collinear { Precision::Float64 } else { Precision::Float32 };
        self.radial
            .map(|_| Precision::Float64)
            .or(self.committee.map(|_| self.precision.unwrap_or(usual)))
    }

    pub fn prunes(&self) -> bool {
        self.prune_nodes || self.prune_links
    }
}
