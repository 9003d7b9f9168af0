//! The linear or logistic model on a given basis, and the refinement of that basis.

use crate::encoding::{Column, Kind, sample_list};
use crate::error::Result;
use crate::features::Features;
use crate::fit::context::FitContext;
use crate::fit::crossfit::Parts;
use crate::fit::report::Report;
use crate::fit::settings::{RadialSettings, Refinement};
use crate::fit::spec::{NetworkShape, NetworkSpec, RunRows, Start};
use crate::fit::split::Fold;
use crate::fit::tuned::radial as tuned;
use crate::fit::tuned::single::CURVATURE_OF_LINEAR;
use crate::kernel::{Architecture, Basis};
use crate::members::Member;
use crate::optim::solver::{Method, Outcome, Stopping};
use crate::random::Seed;

/// For progress: the share of the work that one refinement stands for.
const REFINEMENT_SHARE: f64 = 0.15;

/// Folds, and their held-out rows in parts.
#[derive(Clone, Copy)]
pub struct Splits<'a> {
    pub folds: &'a [Fold],
    pub parts: &'a Parts,
}

/// One basis and penalty on every fold.
pub struct Trial {
    /// Summed over each part's rows.
    pub losses: Vec<f64>,
    /// By fold.
    pub members: Vec<Member>,
}

impl Trial {
    pub fn loss(&self) -> f64 {
        self.losses.iter().sum()
    }
}

/// A basis whose centres and widths have been moved.
pub struct Refined {
    pub basis: Basis,
    pub loss: f64,
    pub report: Report,
}

/// All that a fit on some basis needs, but the basis.
#[derive(Clone, Copy)]
pub struct Fitter<'a> {
    pub context: &'a FitContext<'a>,
    pub radial: &'a RadialSettings,
    pub features: &'a Features,
    pub seed: Seed,
    pub rows: usize,
    /// `None` finds it from the data.
    pub alpha: Option<f64>,
    /// The last step of width that may be tried.
    pub widest: i32,
}

impl Fitter<'_> {
    pub fn spec(&self, basis: Basis) -> Result<NetworkSpec> {
        let context = self.context;
        let architecture = Architecture::new(
            basis.n_outputs(),
            Vec::new(),
            context.heads.n_outputs(),
            false,
        )?;
        let plain = NetworkSpec::plain(
            context,
            NetworkShape {
                features: self.features.clone(),
                architecture,
            },
        );
        let mut spec = NetworkSpec {
            basis: Some(basis),
            evidence: true,
            alpha: tuned::ALPHA_FACTOR * plain.alpha,
            ..plain
        };
        let curvature_is_cheap = spec.architecture.n_weights() <= CURVATURE_OF_LINEAR.weights
            && spec.curvature_work(self.rows) < CURVATURE_OF_LINEAR.work;
        if context.heads.is_least_squares() {
            spec.method = None;
        } else if curvature_is_cheap {
            spec.method = Some(Method::LM);
            spec.stopping = tuned::BY_CURVATURE;
        } else {
            spec.evidence = false;
            spec.stopping.max_iter = tuned::ITERATIONS_BY_GRADIENT;
        }
        if let Some(alpha) = self.alpha {
            spec.alpha = alpha;
            spec.evidence = false;
            spec.stopping.tol = tuned::FIXED_ALPHA_TOLERANCE;
            spec.stopping.max_iter *= tuned::FIXED_ALPHA_ITERATIONS;
        }
        Ok(spec)
    }

    pub fn train(&self, spec: &NetworkSpec, train: &[u32]) -> Result<Outcome> {
        spec.train(
            self.context,
            RunRows::all(train),
            spec.random_start(self.context, self.seed),
        )
    }

    /// Fitted to at most as many rows as a search sees.
    pub fn member(&self, basis: &Basis, train: &[u32]) -> Result<Member> {
        let spec = self.spec(basis.clone())?;
        Ok(spec.member(
            self.train(&spec, &sample_list(train, tuned::SEARCH_ROWS))?
                .weights,
        ))
    }

    pub fn validate(&self, basis: &Basis, splits: Splits) -> Result<Trial> {
        let context = self.context;
        let Splits { folds, parts } = splits;
        let members = context
            .job
            .map(folds.len(), |fold| self.member(basis, &folds[fold].train))?;
        let losses = context.job.map(parts.0.len(), |index| {
            let part = &parts.0[index];
            let scored = self.ordinary(&part.rows);
            Ok(context.mean_loss(&members[part.fold], &scored)? * context.weight(&scored))
        })?;
        Ok(Trial { losses, members })
    }

    /// Without rows that have a value beyond its modelled range, if any others are left. A typing
    /// slip must neither take a centre nor decide the width.
    pub fn ordinary(&self, rows: &[u32]) -> Vec<u32> {
        let range = |(index, column): (usize, &Column)| match &column.kind {
            Kind::Numeric(numeric) if self.radial.standardise => Some((
                index,
                numeric.modelled_range().map(|end| numeric.standardise(end)),
            )),
            _ => None,
        };
        let ranges: Vec<_> = self
            .context
            .encoding
            .columns
            .iter()
            .enumerate()
            .filter_map(range)
            .collect();
        let has_slip = |row: u32| {
            ranges.iter().any(|&(column, [low, high])| {
                let z = self.context.data().x.get(row as usize, column);
                z.is_finite() && (z < low || z > high)
            })
        };
        let kept: Vec<u32> = rows.iter().copied().filter(|&row| !has_slip(row)).collect();
        if kept.is_empty() { rows.to_vec() } else { kept }
    }

    /// Moves centres and widths with the output weights, stopped early on any held-out rows.
    pub fn refine(
        &self,
        refinement: Refinement,
        basis: Basis,
        train: &[u32],
        held_out: &[u32],
    ) -> Result<Refined> {
        let parameters = basis.parameters();
        let spec = self.spec(basis)?;
        let linear = self.train(&spec, train)?;
        let method = match refinement.solver.unwrap_or(Method::Lbfgs {
            memory: tuned::REFINEMENT_MEMORY,
        }) {
            Method::Descent(descent) => Method::Descent(descent.sized(
                train.len(),
                tuned::RATE_CAUTION * spec.architecture.n_inputs,
            )),
            method => method,
        };
        let is_fragile = matches!(method, Method::Descent(_))
            && linear
                .weights
                .iter()
                .any(|weight| weight.abs() > tuned::FRAGILE_WEIGHT);
        let usual = if held_out.is_empty() {
            tuned::UNSTOPPED_ITERATIONS
        } else {
            tuned::REFINEMENT.max_iter
        };
        let max_iter = if is_fragile {
            0
        } else {
            refinement.max_iter.unwrap_or(usual)
        };
        let spec = NetworkSpec {
            method: Some(method),
            refines: true,
            evidence: false,
            alpha: linear
                .posterior
                .map_or(spec.alpha, |posterior| posterior.alpha),
            stopping: Stopping {
                max_iter,
                ..tuned::REFINEMENT
            },
            ..spec
        };
        let start = Start::at([linear.weights, parameters].concat(), self.seed);
        let outcome = spec.train(
            self.context,
            RunRows {
                train,
                held_out,
                share: REFINEMENT_SHARE,
            },
            start,
        )?;
        let report = Report::new(&spec, &outcome);
        let basis = spec
            .member(outcome.weights)
            .function()
            .basis()
            .expect("it began with one")
            .clone();
        Ok(Refined {
            basis,
            loss: outcome.score,
            report,
        })
    }
}
