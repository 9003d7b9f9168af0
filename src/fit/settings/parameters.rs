//! An estimator's parameters as the user gave them. Each is in its own range, but they have not
//! been checked against each other.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::methods::{Alpha, EarlyStopping, Effort, Pruning, RadialSettings};
use crate::features::projection;
use crate::heads::LossName;
use crate::kernel::loss::Link;
use crate::kernel::{Activation, Layer};
use crate::optim::objective::Penalty;
use crate::optim::solver::Method;
use crate::random::Seed;
use crate::simd::Precision;

/// All that one call asks for.
#[derive(Deserialize)]
pub struct Parameters {
    pub estimator: Estimator,
    pub loss: LossName,
    pub link: Option<Link>,
    pub quantile: f64,
    /// Whether the call is `partial_fit`, and whether it then goes on from a model that `fit` made.
    pub partial: bool,
    pub follows_fit: bool,
    /// Whether to hold rows out just to measure the fit.
    pub validates: bool,
    pub seed: Seed,
    /// Each parameter that is away from its default, with its value as the user would write it.
    pub changed: BTreeMap<String, String>,
}

/// The parameters of one family of estimators.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Estimator {
    Neural(NeuralParameters),
    Radial(RadialSettings),
}

/// Those of `NeuralRegressor` and `NeuralClassifier`, under the same names.
#[derive(Deserialize)]
pub struct NeuralParameters {
    pub hidden: Option<Vec<Layer>>,
    pub candidates: Option<Vec<Vec<Layer>>>,
    /// Whether there are given layers, and each names its own activations.
    pub names_activations: bool,
    pub effort: Effort,
    pub activation: Activation,
    pub skip: bool,
    pub projection: Option<projection::Method>,
    pub n_components: Option<usize>,
    pub solver: Option<Method>,
    pub alpha: Alpha,
    pub penalty: Penalty,
    pub ard: bool,
    pub dropout: f64,
    pub early_stopping: EarlyStopping,
    pub patience: Option<usize>,
    pub linear_start: bool,
    pub n_init: usize,
    pub max_iter: Option<usize>,
    pub tol: Option<f64>,
    pub prune: Option<Pruning>,
    pub boost: usize,
    pub boost_rate: f64,
    pub warm_start: bool,
    pub precision: Option<Precision>,
}
