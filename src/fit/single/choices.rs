//! The automatic choices for one network: size, solver, penalty, precision and when to stop.

use crate::encoding::Encoding;
use crate::error::{Error, Result, ensure};
use crate::features::{Features, Style};
use crate::fit::context::FitContext;
use crate::fit::mask;
use crate::fit::projected::Projected;
use crate::fit::settings::{
    Alpha, EarlyStopping, NetworkSettings, ProjectionSettings, Settings, Shapes,
};
use crate::fit::spec::{NetworkShape, NetworkSpec, can_solve_directly};
use crate::fit::tuned::{single as tuned, splits};
use crate::heads::Heads;
use crate::kernel::{Activation, Architecture, Layer};
use crate::limits;
use crate::members::Member;
use crate::optim::objective::Penalty;
use crate::optim::solver::{Descent, Method, Schedule, Stopping};
use crate::simd::Precision;

/// What is known before any row is encoded.
#[derive(Clone, Copy)]
pub struct Choices<'a> {
    pub settings: &'a Settings,
    pub network: &'a NetworkSettings,
    pub encoding: &'a Encoding,
    pub heads: &'a Heads,
    pub rows: usize,
    /// How many splits the user's splitter made.
    pub given_folds: usize,
}

impl Choices<'_> {
    /// Those to choose among.
    pub fn shapes(&self) -> Result<Vec<NetworkShape>> {
        let mut shapes = Vec::new();
        let mut add = |is_linear: bool, hidden: &dyn Fn(usize) -> Vec<Layer>| {
            // A stream's first batch cannot say where the fences are.
            let style = if is_linear || self.settings.is_partial() {
                Style::Plain
            } else {
                Style::Fenced
            };
            for features in self.projections(self.encoding.features(style))? {
                let architecture = Architecture::new(
                    features.len(),
                    hidden(features.len()),
                    self.heads.n_outputs(),
                    self.network.skip,
                )?;
                shapes.push(NetworkShape {
                    features,
                    architecture,
                });
            }
            Ok::<_, Error>(())
        };
        match &self.network.shapes {
            Shapes::Automatic(activation) => add(false, &|n_inputs| {
                vec![Layer::of(*activation, self.nodes(n_inputs, *activation))]
            })?,
            Shapes::Given(given) => given
                .iter()
                .try_for_each(|hidden| add(hidden.is_empty(), &|_| hidden.clone()))?,
        }
        Ok(shapes)
    }

    /// That of a member that is to go on training, if the settings agree with it.
    pub fn continued_shape(&self, member: &Member) -> Result<NetworkShape> {
        let architecture = &member.network()?.architecture;
        let has_layers = match &self.network.shapes {
            Shapes::Automatic(_) => true,
            Shapes::Given(given) => given.contains(&architecture.hidden) || self.network.prunes(),
        };
        let is_alike = has_layers
            && (member.function().networks().len() == 1 || self.settings.is_partial())
            && (self.network.skip == architecture.skip_links().is_some() || member.is_linear());
        ensure!(
            is_alike,
            Setting,
            "the architecture differs from that of the model that is being continued; fit a clone \
             instead"
        );
        Ok(NetworkShape {
            features: member.features.clone(),
            architecture: architecture.clone(),
        })
    }

    /// The features themselves, or the scores for each number of components that is to be tried.
    fn projections(&self, features: Features) -> Result<Vec<Features>> {
        let Some(ProjectionSettings { method, count }) = self.network.projection else {
            return Ok(vec![features]);
        };
        let width = features.len();
        let counts = match count {
            Some(count) => {
                ensure!(
                    count <= width,
                    Setting,
                    "n_components={count}, but X gives only {width} inputs"
                );
                vec![count]
            }
            None if self.rows < splits::LEAST_ROWS => vec![1],
            None => {
                let [.., largest] = tuned::COMPONENTS;
                let most = width
                    .min(self.rows / tuned::ROWS_PER_COMPONENT)
                    .clamp(1, largest);
                tuned::COMPONENTS
                    .into_iter()
                    .filter(|&count| count < most)
                    .chain([most])
                    .collect()
            }
        };
        Ok(counts
            .into_iter()
            .map(|count| Projected { method, count }.features())
            .collect())
    }

    fn nodes(&self, n_inputs: usize, activation: Activation) -> usize {
        let network = self.network;
        let n_outputs = self.heads.n_outputs();
        let root_of_rows = (self.rows as f64).sqrt() as usize;
        let needs_curvature = matches!(network.solver, Some(Method::LevenbergMarquardt {}))
            || network.alpha == Alpha::Evidence
            || network.ard
            || network.prunes();
        let nodes = if network.boosts() {
            tuned::NODES_OF_A_STAGE
        } else if needs_curvature {
            let affordable = tuned::WEIGHTS_FOR_CURVATURE / (n_inputs + n_outputs + 1);
            tuned::NODES_FOR_CURVATURE
                .limit(root_of_rows / 2)
                .min(affordable)
                .max(2)
        } else if self.settings.is_partial()
            || activation == Activation::Relu
            || network.dropout > 0.0
        {
            tuned::NODES.most
        } else {
            tuned::NODES.limit(root_of_rows * 2 / 3)
        };
        let groups = self.settings.mask().map_or(0, |groups| groups.len() + 1);
        let per_group = if network.boosts() {
            1
        } else {
            tuned::NODES_PER_GROUP
        };
        nodes
            .max(per_group * groups)
            .max(n_outputs.min(tuned::NODES.most))
    }

    pub fn early_stopping(&self, architecture: &Architecture) -> EarlyStopping {
        let network = self.network;
        let has_no_use = network.has_other_guard()
            || self.settings.is_partial()
            || architecture.hidden.is_empty();
        match network.early_stopping {
            EarlyStopping::Auto if has_no_use => EarlyStopping::Off,
            EarlyStopping::Auto if self.given_folds > 1 && !network.prunes() => EarlyStopping::Cv,
            EarlyStopping::Auto => EarlyStopping::Holdout,
            chosen => chosen,
        }
    }

    pub fn takes_batches(&self, architecture: &Architecture) -> bool {
        matches!(self.method(architecture), Some(Method::Descent(_)))
    }

    /// `None` is the direct solve.
    fn method(&self, architecture: &Architecture) -> Option<Method> {
        Some(
            match self
                .network
                .solver
                .or_else(|| self.usual_solver(architecture))?
            {
                Method::Descent(mut descent) => {
                    if self.settings.is_partial() {
                        descent.schedule = Schedule::Constant;
                    }
                    let fan_in = architecture.links.iter().map(|links| links.sources).sum();
                    Method::Descent(descent.sized(self.rows, fan_in))
                }
                other => other,
            },
        )
    }

    fn usual_solver(&self, architecture: &Architecture) -> Option<Method> {
        let network = self.network;
        let size = architecture.n_weights();
        let is_linear = architecture.hidden.is_empty();
        let early_stopping = self.early_stopping(architecture);
        let is_ridge = is_linear
            && network.penalty == Penalty::L2
            && !(network.ard || network.prunes())
            && early_stopping == EarlyStopping::Off;
        let has_kinks = architecture
            .hidden
            .iter()
            .flat_map(Layer::activations)
            .any(|each| each == Activation::Relu);
        let affordable = if is_linear {
            tuned::CURVATURE_OF_LINEAR
        } else {
            tuned::CURVATURE_OF_NETWORK
        };
        let curvature_is_cheap = (self.heads.is_smooth() || !is_linear)
            && size <= affordable.weights
            && ((self.rows * architecture.n_outputs) as f64) * (size as f64).powi(2)
                <= affordable.work;
        let has_many_fits =
            network.alpha == Alpha::Cv || network.boosts() || early_stopping == EarlyStopping::Cv;
        let needs_full_batch = is_linear
            || has_many_fits
            || network.penalty == Penalty::L1
            || network.alpha == Alpha::Evidence;
        let is_large = self.rows > tuned::ROWS_FOR_ADAM || size > affordable.weights;

        if self.settings.is_partial() || network.dropout > 0.0 {
            Some(Method::Descent(Descent::ADAM))
        } else if is_ridge && can_solve_directly(self.heads, self.rows, architecture.n_inputs) {
            None
        } else if curvature_is_cheap && (is_linear || !(has_kinks || has_many_fits)) {
            Some(Method::LM)
        } else if !needs_full_batch && (has_kinks || is_large) {
            Some(Method::Descent(Descent::ADAM))
        } else {
            Some(Method::LBFGS)
        }
    }

    fn uses_evidence(&self, architecture: &Architecture, method: Option<Method>) -> bool {
        let network = self.network;
        let is_second_order = matches!(method, None | Some(Method::LevenbergMarquardt {}));
        let is_small_linear = architecture.hidden.is_empty()
            && architecture.n_weights() <= tuned::LINEAR_WEIGHTS_FOR_EVIDENCE
            && !self.settings.is_partial();
        let is_possible =
            network.penalty == Penalty::L2 && self.heads.is_smooth() && !network.boosts();
        match network.alpha {
            Alpha::Auto => network.ard || (is_possible && (is_second_order || is_small_linear)),
            alpha => alpha == Alpha::Evidence,
        }
    }

    /// Single precision where it saves real time and no matrix is factored. Also checks the limits.
    pub fn precision(&self, shapes: &[NetworkShape]) -> Result<Precision> {
        let mut is_heavy = false;
        for NetworkShape { architecture, .. } in shapes {
            let method = self.method(architecture);
            let size = architecture.n_weights();
            let factors = matches!(method, Some(Method::LevenbergMarquardt {}))
                || (method.is_some() && self.uses_evidence(architecture, method))
                || self.network.prunes();
            if factors {
                let what = "weights with solver='lm', evidence or pruning \
                            (try solver='lbfgs' and a numeric alpha)";
                limits::check(size, limits::CURVATURE_WEIGHTS, what)?;
            }
            is_heavy |= !factors
                && self.network.projection.is_none()
                && !architecture.hidden.is_empty()
                && self.rows.saturating_mul(size) >= tuned::WORK_FOR_SINGLE_PRECISION;
        }
        Ok(if is_heavy {
            Precision::Float32
        } else {
            Precision::Float64
        })
    }

    fn stopping(&self, is_linear: bool, method: Option<Method>, evidence: bool) -> Stopping {
        let full_batch = |usual: Stopping| Stopping {
            tol: if is_linear {
                tuned::LINEAR_TOLERANCE
            } else {
                usual.tol
            },
            ..usual
        };
        let mut usual = match method {
            Some(Method::Descent(descent)) => {
                let steps_per_epoch = self.rows.div_ceil(descent.batch_size.unwrap_or(self.rows));
                Stopping {
                    max_iter: tuned::EPOCHS.limit(tuned::STEPS / steps_per_epoch),
                    tol: if is_linear {
                        tuned::STOCHASTIC_LINEAR_TOLERANCE
                    } else {
                        tuned::STOCHASTIC_TOLERANCE
                    },
                    patience: tuned::PATIENCE_IN_EPOCHS
                        .limit(tuned::PATIENCE_IN_STEPS / steps_per_epoch),
                }
            }
            _ if self.network.boosts() => tuned::OF_A_STAGE,
            Some(Method::LevenbergMarquardt {}) => full_batch(tuned::BY_CURVATURE),
            _ => full_batch(tuned::BY_GRADIENT),
        };
        if evidence && !is_linear {
            usual.tol *= tuned::TOLERANCE_FACTOR_OF_EVIDENCE;
        }
        Stopping {
            max_iter: if self.settings.is_partial() {
                1
            } else {
                self.network.max_iter.unwrap_or(usual.max_iter)
            },
            tol: self.network.tol.unwrap_or(usual.tol),
            patience: self.network.patience.unwrap_or(usual.patience),
        }
    }

    pub fn spec<S>(&self, context: &FitContext<S>, shape: NetworkShape) -> Result<NetworkSpec> {
        let network = self.network;
        let NetworkShape {
            features,
            architecture,
        } = &shape;
        let method = self.method(architecture);
        let evidence = self.uses_evidence(architecture, method);
        let stops_early = self.early_stopping(architecture) != EarlyStopping::Off
            && self.rows >= splits::LEAST_ROWS;
        let alpha = match network.alpha {
            Alpha::Fixed(alpha) => alpha,
            _ if self.settings.is_partial() => 0.0,
            _ if stops_early => tuned::ALPHA_WITH_EARLY_STOPPING / context.information.per_weight,
            _ => tuned::ALPHA / context.information.per_weight,
        };
        Ok(NetworkSpec {
            masked: mask::masked_weights(architecture, &features.inputs, self.settings.mask())?,
            stopping: self.stopping(architecture.hidden.is_empty(), method, evidence),
            projected: network.projection.map(|projection| Projected {
                method: projection.method,
                count: features.len(),
            }),
            method,
            alpha,
            evidence,
            ard: network.ard,
            penalty: network.penalty,
            dropout: network.dropout,
            ..NetworkSpec::plain(context, shape)
        })
    }
}
