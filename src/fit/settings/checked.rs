//! Settings that have been checked, and what follows from them whatever the method.

use serde::{Deserialize, Serialize};

use super::methods::{
    Alpha, EarlyStopping, FitMethod, NetworkSettings, RadialSettings, Shapes, Variant,
};
use super::parameters::{Estimator, Parameters};
use crate::error::Result;
use crate::heads::{Heads, LossSettings};
use crate::optim::solver::Information;
use crate::random::Seed;

/// How a fit stands to the ones before and after it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Call {
    Fit,
    /// It goes on from any earlier fit, and all are measured on the same hold-out.
    WarmStart,
    /// One epoch on one batch of a stream.
    PartialFit,
}

/// All that a fit is told besides its rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    method: FitMethod,
    loss: LossSettings,
    call: Call,
    validates: bool,
    seed: Seed,
    mask: Option<Vec<Vec<usize>>>,
    identifiers: Vec<usize>,
}

impl Settings {
    pub fn new(parameters: &Parameters) -> Result<Self> {
        let call = match &parameters.estimator {
            _ if parameters.partial => Call::PartialFit,
            Estimator::Neural(given) if given.warm_start => Call::WarmStart,
            _ => Call::Fit,
        };
        Ok(Self {
            loss: parameters.checked_loss()?,
            method: parameters.checked_method()?,
            call,
            validates: parameters.validates,
            seed: parameters.seed,
            mask: None,
            identifiers: Vec::new(),
        })
    }

    /// With what can be known only from the table. Both name columns by position.
    pub fn for_columns(&self, mask: Option<Vec<Vec<usize>>>, identifiers: Vec<usize>) -> Self {
        Self {
            mask,
            identifiers,
            ..self.clone()
        }
    }

    /// For a fit inside a fold, which needs no measures of its own.
    pub fn without_validation(&self) -> Self {
        Self {
            validates: false,
            ..self.clone()
        }
    }

    pub fn method(&self) -> &FitMethod {
        &self.method
    }

    pub fn network(&self) -> Option<&NetworkSettings> {
        if let FitMethod::Network(network) = &self.method {
            Some(network)
        } else {
            None
        }
    }

    pub fn radial(&self) -> Option<&RadialSettings> {
        if let FitMethod::Radial(radial) = &self.method {
            Some(radial)
        } else {
            None
        }
    }

    pub fn loss(&self) -> LossSettings {
        self.loss
    }

    pub fn call(&self) -> Call {
        self.call
    }

    pub fn is_partial(&self) -> bool {
        self.call == Call::PartialFit
    }

    /// Whether this is a batch for feed-forward networks, whose scales and levels may still change.
    pub fn is_network_stream(&self) -> bool {
        self.is_partial() && self.network().is_some()
    }

    /// Whether to hold rows out just to measure the fit.
    pub fn validates(&self) -> bool {
        self.validates
    }

    pub fn seed(&self) -> Seed {
        self.seed
    }

    /// The methods take their seeds from the first children, and these from the last.
    pub fn support_seed(&self) -> Seed {
        self.seed.child(usize::MAX - 1)
    }

    pub fn calibration_seed(&self) -> Seed {
        self.seed.child(usize::MAX - 2)
    }

    /// Groups of columns that may interact.
    pub fn mask(&self) -> Option<&[Vec<usize>]> {
        self.mask.as_deref()
    }

    /// Numeric columns that label the rows, and have been blanked.
    pub fn identifiers(&self) -> &[usize] {
        &self.identifiers
    }

    /// Whether the outputs are linear in the weights that are fitted last.
    pub fn is_linear_in_weights(&self) -> bool {
        match &self.method {
            FitMethod::Committee(_) => false,
            FitMethod::Network(network) => network.is_linear(),
            FitMethod::Radial(_) => true,
        }
    }

    /// Whether that fit is the textbook's, with no penalty.
    pub fn is_unpenalised_linear(&self) -> bool {
        match &self.method {
            FitMethod::Committee(_) => false,
            FitMethod::Network(network) => {
                network.is_linear() && network.alpha == Alpha::Fixed(0.0)
            }
            FitMethod::Radial(radial) => radial.alpha == Some(0.0),
        }
    }

    /// Linear and radial models use every value as it is given, and so does `partial_fit`.
    pub fn treats_slips_as_missing(&self) -> bool {
        !self.is_linear_in_weights() && !self.is_partial()
    }

    /// Whether the fit is to have validation measures. `is_new` unless a model is being continued.
    pub fn is_scored(&self, is_new: bool) -> bool {
        self.validates && is_new && !self.is_partial()
    }

    /// Whether training may hold out some of its rows to make its choices by.
    pub fn may_steer(&self, is_new: bool) -> bool {
        match &self.method {
            _ if self.is_partial() && !is_new => false,
            FitMethod::Committee(_) => true,
            FitMethod::Radial(radial) => is_new && radial.has_choice(),
            FitMethod::Network(network) => {
                let may_stop_early = match network.early_stopping {
                    EarlyStopping::Auto => !network.is_linear() && !self.is_partial(),
                    chosen => chosen != EarlyStopping::Off,
                };
                may_stop_early
                    || network.alpha == Alpha::Cv
                    || matches!(&network.shapes, Shapes::Given(shapes) if shapes.len() > 1)
                    || network.projection.is_some()
                    || !matches!(network.variant, Variant::Plain)
            }
        }
    }

    /// The user's name for anything asked for that rows in partitions cannot have.
    pub fn needs_memory(&self) -> Option<&'static str> {
        match (self.call, self.network()) {
            (Call::PartialFit, _) => Some("partial_fit"),
            (Call::WarmStart, _) => Some("warm_start"),
            (_, Some(network)) if network.boosts() => Some("boost"),
            (_, Some(network)) if network.projection.is_some() => Some("projection"),
            _ => None,
        }
    }

    /// One network takes weights as counts, unless they are too small to be. The other methods ask
    /// only how many distinct rows there are in effect, so that the weights' scale does not matter.
    pub fn information(
        &self,
        heads: &Heads,
        total_weight: f64,
        rows: usize,
        effective_rows: impl Fn() -> f64,
    ) -> Information {
        let observations = match self.method {
            FitMethod::Network(_) => total_weight.max(rows as f64),
            FitMethod::Committee(_) | FitMethod::Radial(_) => effective_rows(),
        };
        Information {
            per_weight: observations / total_weight,
            n_outputs: heads.n_outputs(),
            known_dispersion: heads.has_known_dispersion(),
        }
    }
}
