//! From parameters to a method. A parameter that cannot take effect is an error.

use super::methods::{
    Alpha, CommitteeSettings, EarlyStopping, FitMethod, NetworkSettings, ProjectionSettings,
    Pruning, RadialSettings, Shapes, Variant,
};
use super::parameters::{Estimator, NeuralParameters, Parameters};
use crate::error::{Error, Result, ensure};
use crate::heads::LossSettings;
use crate::optim::solver::Method;

/// Under hidden="auto", any of these away from its default selects one network, not the committee.
pub const OF_ONE_NETWORK: &[&str] = &[
    "activation",
    "skip",
    "candidates",
    "solver",
    "alpha",
    "penalty",
    "ard",
    "dropout",
    "early_stopping",
    "patience",
    "init",
    "n_init",
    "max_iter",
    "tol",
    "prune",
    "boost",
    "warm_start",
    "projection",
];

impl Parameters {
    pub(super) fn checked_loss(&self) -> Result<LossSettings> {
        self.forbid(
            !self.loss.has_level(),
            &format!("with loss={}", self.loss_as_written()),
            &["quantile"],
        )?;
        LossSettings::new(self.loss, self.link, self.quantile)
    }

    pub(super) fn checked_method(&self) -> Result<FitMethod> {
        match &self.estimator {
            Estimator::Neural(given) => self.neural_method(given),
            Estimator::Radial(radial) => self
                .check_radial(radial)
                .map(|()| FitMethod::Radial(*radial)),
        }
    }

    /// Fails if the condition holds and any of these is away from its default.
    fn forbid(&self, condition: bool, reason: &str, names: &[&str]) -> Result<()> {
        let idle = names
            .iter()
            .find_map(|name| self.changed.get_key_value(*name));
        match idle.filter(|_| condition) {
            Some((name, value)) => Err(Error::Setting(format!(
                "{name}={value} cannot take effect {reason}"
            ))),
            None => Ok(()),
        }
    }

    fn loss_as_written(&self) -> &str {
        self.changed
            .get("loss")
            .map_or("'squared_error'", String::as_str)
    }

    /// `partial_fit` of a model that `fit` did not make. Only then are the parameters that a stream
    /// cannot use refused; otherwise they took effect in that fit.
    fn is_pure_stream(&self) -> bool {
        self.partial && !self.follows_fit
    }

    fn check_radial(&self, radial: &RadialSettings) -> Result<()> {
        self.forbid(
            radial.refinement.is_none(),
            "without refine=True",
            &["solver", "refine_iter"],
        )?;
        let solver = radial.refinement.and_then(|refinement| refinement.solver);
        ensure!(
            !matches!(solver, Some(Method::LevenbergMarquardt {})),
            Setting,
            "refine=True works by gradient: use 'lbfgs', 'cg', 'adam' or 'momentum'"
        );
        Ok(())
    }

    fn neural_method(&self, given: &NeuralParameters) -> Result<FitMethod> {
        let asks_for_one = given.hidden.is_some()
            || OF_ONE_NETWORK
                .iter()
                .any(|name| self.changed.contains_key(*name));
        let is_committee = !asks_for_one && !self.is_pure_stream();
        self.forbid(
            !is_committee,
            "on one network; it is the committee's dial",
            &["effort"],
        )?;
        let network = given.network_settings();
        self.check_shape(given, &network)?;
        self.check_training(given, &network)?;
        // A committee goes on learning member by member, each as one network.
        Ok(match is_committee && !self.partial {
            true => FitMethod::Committee(CommitteeSettings {
                effort: given.effort,
                precision: given.precision,
            }),
            false => FitMethod::Network(network),
        })
    }

    fn check_shape(&self, given: &NeuralParameters, network: &NetworkSettings) -> Result<()> {
        let of_hidden_layers = [
            "activation",
            "skip",
            "mask",
            "dropout",
            "boost",
            "init",
            "n_init",
        ];
        let prunes_only_nodes = given.prune == Some(Pruning::Nodes);
        let projects = given.projection.is_some();
        // scikit-learn's checks set n_components to 1 on any estimator that has it.
        let has_idle_components = !projects && given.n_components != Some(1);
        self.forbid(
            given.hidden.is_some(),
            "when hidden is given",
            &["candidates"],
        )?;
        self.forbid(
            network.is_linear(),
            "with no hidden layer",
            &of_hidden_layers,
        )?;
        self.forbid(
            network.is_linear() && prunes_only_nodes,
            "with no hidden layer",
            &["prune"],
        )?;
        self.forbid(
            given.names_activations,
            "when every layer names its own",
            &["activation"],
        )?;
        self.forbid(
            has_idle_components,
            "without a projection",
            &["n_components"],
        )?;
        self.forbid(
            projects,
            "with a projection, which mixes the columns",
            &["mask"],
        )
    }

    fn check_training(&self, given: &NeuralParameters, network: &NetworkSettings) -> Result<()> {
        let NetworkSettings {
            alpha,
            early_stopping,
            ..
        } = *network;
        let in_stream = self.is_pure_stream();
        let goes_on = in_stream || given.warm_start;
        let going_on = if in_stream {
            "with partial_fit"
        } else {
            "with warm_start=True"
        };
        let has_evidence = alpha == Alpha::Evidence || given.ard;
        let may_have_evidence = matches!(alpha, Alpha::Auto | Alpha::Evidence);
        let may_take_batches = matches!(given.solver, None | Some(Method::Descent(_)));
        let stops_by_folds = early_stopping == EarlyStopping::Cv;
        let stops_early = match early_stopping {
            EarlyStopping::Auto => !network.is_linear() && !network.has_other_guard(),
            chosen => chosen != EarlyStopping::Off,
        };
        let boosts = network.boosts();
        let has_corner = format!(
            "with loss={}, which has no curvature; use alpha='cv'",
            self.loss_as_written()
        );

        self.forbid(goes_on, going_on, &["projection"])?;
        self.forbid(
            !may_take_batches,
            "with this solver; use 'adam' or 'momentum'",
            &["dropout"],
        )?;
        self.forbid(!may_have_evidence, "unless alpha is 'evidence'", &["ard"])?;
        self.forbid(
            has_evidence,
            "with evidence, which needs the 'l2' penalty",
            &["penalty"],
        )?;
        self.forbid(alpha == Alpha::Fixed(0.0), "with alpha=0", &["penalty"])?;
        self.forbid(!stops_early, "without early stopping", &["patience"])?;
        self.forbid(!boosts, "without boost", &["boost_rate"])?;
        self.forbid(
            boosts && given.n_components.is_none(),
            "with boost unless n_components is a count",
            &["projection"],
        )?;
        self.forbid(boosts, "with boost", &["candidates", "prune", "init"])?;
        self.forbid(
            stops_by_folds,
            "with early_stopping='cv'",
            &["prune", "boost"],
        )?;
        self.forbid(alpha == Alpha::Cv, "with alpha='cv'", &["boost"])?;
        self.forbid(
            goes_on,
            going_on,
            &["candidates", "n_init", "prune", "boost"],
        )?;
        self.forbid(goes_on && alpha == Alpha::Cv, going_on, &["alpha"])?;
        self.forbid(goes_on && stops_by_folds, going_on, &["early_stopping"])?;
        self.forbid(in_stream && has_evidence, going_on, &["alpha", "ard"])?;
        self.forbid(
            in_stream && early_stopping != EarlyStopping::Off,
            going_on,
            &["early_stopping"],
        )?;
        self.forbid(
            has_evidence && !self.loss.has_curvature(),
            &has_corner,
            &["alpha", "ard"],
        )
    }
}

impl NeuralParameters {
    fn network_settings(&self) -> NetworkSettings {
        let shapes = match (&self.candidates, &self.hidden) {
            (Some(candidates), _) => Shapes::Given(candidates.clone()),
            (None, Some(hidden)) => Shapes::Given(vec![hidden.clone()]),
            (None, None) => Shapes::Automatic(self.activation),
        };
        let variant = match (self.boost, self.prune) {
            (0, None) => Variant::Plain,
            (0, Some(pruning)) => Variant::Pruned(pruning),
            (most_stages, _) => Variant::Boosted {
                most_stages,
                rate: self.boost_rate,
            },
        };
        NetworkSettings {
            shapes,
            skip: self.skip,
            projection: self.projection.map(|method| ProjectionSettings {
                method,
                count: self.n_components,
            }),
            variant,
            solver: self.solver,
            alpha: self.alpha,
            ard: self.ard,
            penalty: self.penalty,
            dropout: self.dropout,
            early_stopping: self.early_stopping,
            patience: self.patience,
            max_iter: self.max_iter,
            tol: self.tol,
            n_init: self.n_init,
            linear_start: self.linear_start,
            precision: self.precision,
        }
    }
}
