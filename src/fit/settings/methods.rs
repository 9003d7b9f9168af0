//! The three methods of fitting, each with the settings that it reads and no others.

use serde::{Deserialize, Serialize};

use crate::error::{Result, ensure};
use crate::features::projection;
use crate::kernel::{Activation, Kernel, Layer, Shape};
use crate::optim::objective::Penalty;
use crate::optim::solver::Method;
use crate::simd::Precision;

/// What kind of model to fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FitMethod {
    Committee(CommitteeSettings),
    Network(NetworkSettings),
    Radial(RadialSettings),
}

/// The default model's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CommitteeSettings {
    pub effort: Effort,
    pub precision: Option<Precision>,
}

/// How much work a committee does.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    Fast,
    Normal,
    Thorough,
}

/// One feed-forward network's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NetworkSettings {
    pub shapes: Shapes,
    pub skip: bool,
    pub projection: Option<ProjectionSettings>,
    pub variant: Variant,
    pub solver: Option<Method>,
    pub alpha: Alpha,
    /// Automatic relevance determination: under evidence, a prior for each column.
    pub ard: bool,
    pub penalty: Penalty,
    pub dropout: f64,
    pub early_stopping: EarlyStopping,
    pub patience: Option<usize>,
    pub max_iter: Option<usize>,
    pub tol: Option<f64>,
    pub n_init: usize,
    pub linear_start: bool,
    pub precision: Option<Precision>,
}

/// A network's hidden layers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Shapes {
    /// One layer, of a size that suits the data.
    Automatic(Activation),
    /// One shape, or several for cross-validation to choose among.
    Given(Vec<Vec<Layer>>),
}

/// Scores in place of the columns.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ProjectionSettings {
    pub method: projection::Method,
    /// `None` leaves the number to cross-validation.
    pub count: Option<usize>,
}

/// What is done around the training of one network.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Variant {
    Plain,
    Pruned(Pruning),
    Boosted { most_stages: usize, rate: f64 },
}

/// What pruning removes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pruning {
    Nodes,
    Links,
    Both,
}

/// The weight of the penalty, or how to find it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alpha {
    Auto,
    Cv,
    Evidence,
    Fixed(f64),
}

/// Which rows say when to stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EarlyStopping {
    Auto,
    Off,
    Holdout,
    Cv,
}

impl NetworkSettings {
    pub fn is_linear(&self) -> bool {
        matches!(&self.shapes, Shapes::Given(shapes) if matches!(&shapes[..], [hidden] if hidden.is_empty()))
    }

    pub fn prunes(&self) -> bool {
        matches!(self.variant, Variant::Pruned(_))
    }

    pub fn boosts(&self) -> bool {
        matches!(self.variant, Variant::Boosted { .. })
    }

    /// Whether something else guards against overfitting, so that early stopping is off by default.
    pub fn has_other_guard(&self) -> bool {
        matches!(self.alpha, Alpha::Cv | Alpha::Evidence) || self.boosts()
    }

    /// Fails if a setting says when to stop, where there are no iterations to stop.
    pub fn reject_stopping(&self, reason: &str) -> Result<()> {
        for (name, value) in [("max_iter", self.max_iter), ("patience", self.patience)] {
            ensure!(
                value.is_none(),
                Setting,
                "{name} cannot take effect {reason}; leave it out"
            );
        }
        Ok(())
    }
}

/// A radial basis network's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RadialSettings {
    pub centres: Centres,
    pub width: Width,
    pub shape: Shape,
    pub kernel: Kernel,
    pub normalised: bool,
    /// Whether a linear function of the inputs is added.
    pub tail: bool,
    /// `None` finds it from the data.
    pub alpha: Option<f64>,
    pub refinement: Option<Refinement>,
    pub forgetting: f64,
    /// False keeps the inputs in the user's units.
    pub standardise: bool,
}

/// How many centres there are, and who places them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Centres {
    Auto,
    Count(usize),
    /// The user's own, which come with the rows.
    Given,
}

/// The σ of the basis functions.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Width {
    Auto,
    HalfNearest,
    Fixed(f64),
}

/// How the centres and widths are then moved by gradient.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Refinement {
    pub solver: Option<Method>,
    pub max_iter: Option<usize>,
}

impl RadialSettings {
    /// Whether validation has anything to choose.
    pub fn has_choice(&self) -> bool {
        self.centres == Centres::Auto || self.width == Width::Auto || self.refinement.is_some()
    }
}
