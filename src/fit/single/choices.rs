//! The automatic choices for one network: size, solver, penalty, precision and when to stop.

use crate::encoding::{Encoding, Response};
use crate::error::{Result, ensure};
use crate::features::{Features, Style};
use crate::fit::context::{FitContext, LEAST_ROWS_TO_SPLIT};
use crate::fit::mask;
use crate::fit::projected::Projected;
use crate::fit::settings::{Alpha, EarlyStopping, Settings};
use crate::fit::spec::{NetworkSpec, can_solve_directly};
use crate::kernel::{Activation, Architecture, Layer};
use crate::limits;
use crate::optim::objective::Penalty;
use crate::optim::solver::{Descent, Method, Schedule, Stopping};
use crate::simd::Precision;

/// The numbers of components that cross-validation chooses among.
const COMPONENTS: [usize; 11] = [1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 30];

/// What is known before any row is encoded.
#[derive(Clone, Copy)]
pub struct Choices<'a> {
    pub settings: &'a Settings,
    pub encoding: &'a Encoding,
    pub response: &'a Response,
    pub rows: usize,
    /// How many splits the user's splitter made.
    pub given_folds: usize,
}

impl Choices<'_> {
    /// Each candidate's inputs and architecture.
    pub fn networks(&self) -> Result<Vec<(Features, Architecture)>> {
        let (settings, mut networks) = (self.settings, Vec::new());
        let given: Vec<_> = settings.architectures.iter().map(Some).collect();
        for hidden in if given.is_empty() { vec![None] } else { given } {
            // A stream's first batch cannot say where the fences are.
            let is_plain = settings.partial || hidden.is_some_and(Vec::is_empty);
            let features =
                self.encoding.features(if is_plain { Style::Plain } else { Style::Fenced });
            for features in self.projections(features)? {
                let sized = || vec![Layer::of(settings.activation, self.nodes(features.len()))];
                let hidden = hidden.cloned().unwrap_or_else(sized);
                let architecture = Architecture::new(
                    features.len(),
                    hidden,
                    self.response.n_outputs,
                    settings.skip,
                )?;
                networks.push((features, architecture));
            }
        }
        Ok(networks)
    }

    /// The inputs themselves, or the scores for each number of components that is to be tried.
    fn projections(&self, features: Features) -> Result<Vec<Features>> {
        let Some(method) = self.settings.projection else { return Ok(vec![features]) };
        let (width, most) = (
            features.len(),
            features.len().min(self.rows / 4).clamp(1, COMPONENTS[COMPONENTS.len() - 1]),
        );
        let counts = match self.settings.n_components {
            Some(count) => {
                ensure!(
                    count <= width,
                    Setting,
                    "n_components={count}, but X gives only {width} inputs"
                );
                vec![count]
            }
            None if self.rows < LEAST_ROWS_TO_SPLIT => vec![1],
            None => COMPONENTS.into_iter().filter(|&count| count < most).chain([most]).collect(),
        };
        Ok(counts.into_iter().map(|count| Projected { method, count }.features()).collect())
    }

    fn nodes(&self, n_inputs: usize) -> usize {
        let settings = self.settings;
        let by_rows = (self.rows as f64).sqrt() as usize;
        let needs_curvature = matches!(settings.method, Some(Method::LevenbergMarquardt {}))
            || settings.alpha == Alpha::Evidence
            || settings.ard
            || settings.prunes();
        let nodes = if settings.boost > 0 {
            3
        } else if needs_curvature {
            (by_rows / 2).clamp(4, 24).min(800 / (n_inputs + self.response.n_outputs + 1)).max(2)
        } else if settings.partial
            || settings.activation == Activation::Relu
            || settings.dropout > 0.0
        {
            64
        } else {
            (by_rows * 2 / 3).clamp(8, 64)
        };
        let groups = settings.mask.as_ref().map_or(0, |groups| groups.len() + 1);
        nodes
            .max(if settings.boost > 0 { groups } else { 3 * groups })
            .max(self.response.n_outputs.min(64))
    }

    pub fn early_stopping(&self, architecture: &Architecture) -> EarlyStopping {
        let settings = self.settings;
        let is_protected =
            matches!(settings.alpha, Alpha::Cv | Alpha::Evidence) || settings.boost > 0;
        match settings.early_stopping {
            EarlyStopping::Auto
                if is_protected || settings.partial || architecture.hidden.is_empty() =>
            {
                EarlyStopping::Off
            }
            EarlyStopping::Auto if self.given_folds > 1 && !settings.prunes() => EarlyStopping::Cv,
            EarlyStopping::Auto => EarlyStopping::Holdout,
            chosen => chosen,
        }
    }

    /// `None` is the direct solve.
    pub fn method(&self, architecture: &Architecture) -> Option<Method> {
        let (settings, criterion, size) =
            (self.settings, self.response.criterion, architecture.n_weights());
        let is_linear = architecture.hidden.is_empty();
        let is_ridge = is_linear
            && settings.penalty == Penalty::L2
            && !(settings.ard || settings.prunes())
            && self.early_stopping(architecture) == EarlyStopping::Off;
        let has_kinks = architecture
            .hidden
            .iter()
            .flat_map(|layer| &layer.0)
            .any(|run| run.0 == Activation::Relu);
        let curvature_is_cheap = (criterion.loss.is_smooth() || !is_linear)
            && size <= if is_linear { 1_500 } else { 600 }
            && ((self.rows * architecture.n_outputs) as f64) * (size as f64).powi(2)
                <= if is_linear { 1e10 } else { 1e9 };
        let many_fits = settings.alpha == Alpha::Cv
            || settings.boost > 0
            || self.early_stopping(architecture) == EarlyStopping::Cv;

        let method = match settings.method {
            Some(method) => method,
            None if settings.partial || settings.dropout > 0.0 => Method::Descent(Descent::ADAM),
            None if is_ridge && can_solve_directly(criterion, self.rows, architecture.n_inputs) => {
                return None;
            }
            None if curvature_is_cheap && (is_linear || !(has_kinks || many_fits)) => Method::LM,
            None if is_linear
                || many_fits
                || settings.penalty == Penalty::L1
                || settings.alpha == Alpha::Evidence =>
            {
                Method::LBFGS
            }
            None if has_kinks || self.rows > 20_000 || size > 600 => Method::Descent(Descent::ADAM),
            None => Method::LBFGS,
        };
        Some(match method {
            Method::Descent(mut descent) => {
                if settings.partial {
                    descent.schedule = Schedule::Constant;
                }
                Method::Descent(
                    descent.sized(
                        self.rows,
                        architecture.links.iter().map(|links| links.sources).sum(),
                    ),
                )
            }
            other => other,
        })
    }

    fn uses_evidence(&self, architecture: &Architecture, method: Option<Method>) -> bool {
        let settings = self.settings;
        let is_second_order = matches!(method, None | Some(Method::LevenbergMarquardt {}));
        let is_small_linear =
            architecture.hidden.is_empty() && architecture.n_weights() <= 500 && !settings.partial;
        let is_possible =
            settings.penalty == Penalty::L2 && self.response.criterion.loss.is_smooth();
        match settings.alpha {
            Alpha::Auto => {
                settings.ard
                    || (is_possible && settings.boost == 0 && (is_second_order || is_small_linear))
            }
            alpha => alpha == Alpha::Evidence,
        }
    }

    /// Single precision where it saves real time and no matrix is factored. Also checks the limits.
    pub fn precision(&self, networks: &[(Features, Architecture)]) -> Result<Precision> {
        let mut is_heavy = false;
        for (_, architecture) in networks {
            let (method, size) = (self.method(architecture), architecture.n_weights());
            let factors = matches!(method, Some(Method::LevenbergMarquardt {}))
                || (method.is_some() && self.uses_evidence(architecture, method))
                || self.settings.prunes();
            if factors {
                let what = "weights with solver='lm', evidence or pruning \
                            (try solver='lbfgs' and a numeric alpha)";
                limits::check(size, limits::CURVATURE_WEIGHTS, what)?;
            }
            is_heavy |= !factors
                && self.settings.projection.is_none()
                && !architecture.hidden.is_empty()
                && self.rows.saturating_mul(size) >= 10_000_000;
        }
        Ok(self.settings.precision.unwrap_or(if is_heavy {
            Precision::Float32
        } else {
            Precision::Float64
        }))
    }

    fn stopping(&self, is_linear: bool, method: Option<Method>, evidence: bool) -> Stopping {
        let (max_iter, tol, patience) = match method {
            Some(Method::Descent(descent)) => {
                let steps = self.rows.div_ceil(descent.batch_size.unwrap_or(self.rows));
                (
                    (100_000 / steps).clamp(20, 2_000),
                    if is_linear { 1e-8 } else { 1e-5 },
                    (8_000 / steps).clamp(5, 300),
                )
            }
            _ if self.settings.boost > 0 => (50, 1e-4, 20),
            Some(Method::LevenbergMarquardt {}) => (200, if is_linear { 1e-12 } else { 1e-6 }, 30),
            _ => (1_000, if is_linear { 1e-12 } else { 1e-6 }, 100),
        };
        let settings = self.settings;
        Stopping {
            max_iter: if settings.partial { 1 } else { settings.max_iter.unwrap_or(max_iter) },
            tol: settings.tol.unwrap_or(if evidence && !is_linear { 100.0 * tol } else { tol }),
            patience: settings.patience.unwrap_or(patience),
        }
    }

    pub fn spec(
        &self,
        context: &FitContext,
        (features, architecture): (Features, Architecture),
    ) -> Result<NetworkSpec> {
        let settings = self.settings;
        let method = self.method(&architecture);
        let evidence = self.uses_evidence(&architecture, method);
        let stops_early = self.early_stopping(&architecture) != EarlyStopping::Off
            && self.rows >= LEAST_ROWS_TO_SPLIT;
        let alpha = match settings.alpha {
            Alpha::Fixed(alpha) => alpha,
            _ if settings.partial => 0.0,
            // Early stopping does most of the protecting, where there is any.
            _ => (if stops_early { 0.01 } else { 0.1 }) / context.information.per_weight,
        };
        Ok(NetworkSpec {
            masked: mask::masked_weights(
                &architecture,
                &features.inputs,
                settings.mask.as_deref(),
            )?,
            stopping: self.stopping(architecture.hidden.is_empty(), method, evidence),
            projected: settings
                .projection
                .map(|method| Projected { method, count: features.len() }),
            method,
            alpha,
            evidence,
            ard: settings.ard,
            penalty: settings.penalty,
            dropout: settings.dropout,
            ..NetworkSpec::plain(context, features, architecture)
        })
    }
}
