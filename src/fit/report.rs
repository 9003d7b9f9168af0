//! How a fit went.

use serde::{Deserialize, Serialize};

use super::assess::HeldOut;
use super::crossfit::CrossFit;
use super::single::prune::Round;
use super::spec::NetworkSpec;
use super::split::Dependence;
use crate::encoding::{Encoding, Note, Response};
use crate::kernel::Layer;
use crate::model::measures::Measures;
use crate::model::{Challenger, Member, Model, Network, Resume, Support, Uncertainty};
use crate::optim::objective::Prior;
use crate::optim::solver::{History, Memory, Outcome, Posterior, StopReason};
use crate::rbf::Recursion;
use crate::simd::Precision;

/// About one network, or the heaviest member of a committee.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub solver: String,
    pub history: History,
    pub stop_reason: StopReason,
    pub best_iter: usize,
    pub alpha: f64,
    pub posterior: Option<Posterior>,
    /// Under `early_stopping="cv"`, each split's curves and their mean on the held-out rows.
    pub fold_histories: Vec<History>,
    pub mean_validation_loss: Vec<f64>,
    /// (alpha, cross-validated loss).
    pub alpha_path: Vec<(f64, f64)>,
    pub candidate_losses: Vec<f64>,
    pub pruning: Vec<Round>,
    pub stage_losses: Vec<f64>,
}

impl Report {
    pub fn new(spec: &NetworkSpec, outcome: &Outcome) -> Self {
        Self::of_run(spec.solver_name(), spec.alpha, outcome)
    }

    pub fn of_run(solver: &str, alpha: f64, outcome: &Outcome) -> Self {
        Self {
            solver: solver.into(),
            history: outcome.history.clone(),
            stop_reason: outcome.stop_reason,
            best_iter: outcome.best_iter,
            alpha: outcome.posterior.as_ref().map_or(alpha, |posterior| posterior.alpha),
            posterior: outcome.posterior.clone(),
            fold_histories: Vec::new(),
            mean_validation_loss: Vec::new(),
            alpha_path: Vec::new(),
            candidate_losses: Vec::new(),
            pruning: Vec::new(),
            stage_losses: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct MemberReport {
    pub family: &'static str,
    pub fold: Option<usize>,
    /// Zero for a member that was fitted and left out.
    pub weight: f64,
    pub hidden: Vec<Layer>,
    pub stages: usize,
    /// Of any projection.
    pub components: Option<usize>,
    /// Weights that are not zero.
    pub n_weights: usize,
    pub solver: String,
    pub n_iter: usize,
    pub validation_loss: Option<f64>,
}

impl MemberReport {
    pub fn new(member: &Member, report: &Report, validation_loss: Option<f64>) -> Self {
        let count =
            |network: &Network| network.weights.iter().filter(|&&weight| weight != 0.0).count();
        Self {
            family: match &member.basis {
                Some(_) => "radial",
                None if member.is_linear() => "linear",
                None => "network",
            },
            fold: member.fold,
            weight: member.weight,
            hidden: member.networks[0].architecture.hidden.clone(),
            stages: member.networks.len(),
            components: None,
            n_weights: member.networks.iter().map(count).sum(),
            solver: report.solver.clone(),
            n_iter: report.history.objective.len(),
            validation_loss,
        }
    }
}

/// Row-major predictions on the fitting scale.
#[derive(Clone, Default)]
pub struct Predicted {
    pub rows: Vec<u32>,
    pub predictions: Vec<f64>,
}

/// What a way of training hands back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trained {
    pub members: Vec<Member>,
    #[serde(skip)]
    pub member_reports: Vec<MemberReport>,
    pub report: Report,
    pub cross_fit: CrossFit,
    /// The rows trained on, if a hold-out left fewer than all the training rows.
    pub trained_on: Option<Vec<u32>>,
    pub prior: Option<Prior>,
    pub memory: Option<Memory>,
    #[serde(skip)]
    pub recursion: Option<Recursion>,
    #[serde(skip)]
    pub challenger: Option<Challenger>,
    /// Of the rows behind the members, if that is not all the rows so far.
    pub weight: Option<f64>,
}

impl Trained {
    pub fn new(members: Vec<Member>, member_reports: Vec<MemberReport>, report: Report) -> Self {
        Self {
            members,
            member_reports,
            report,
            cross_fit: CrossFit::default(),
            trained_on: None,
            prior: None,
            memory: None,
            recursion: None,
            challenger: None,
            weight: None,
        }
    }

    /// The summary has no measures yet. What training itself has left is added to `resume`.
    pub fn finish(
        self,
        (encoding, response, precision): (Encoding, Response, Precision),
        support: Support,
        uncertainty: Uncertainty,
        resume: Resume,
    ) -> (Model, Summary) {
        let Self { members, member_reports, report, prior, memory, recursion, challenger, .. } =
            self;
        let weight = self.weight.unwrap_or(resume.weight);
        let resume = Resume { weight, prior, memory, recursion, challenger, ..resume };
        let prepared = Default::default();
        (
            Model {
                encoding,
                response,
                members,
                precision,
                support,
                uncertainty,
                resume,
                prepared,
            },
            Summary::new(report, member_reports),
        )
    }
}

#[derive(Serialize)]
pub struct Summary {
    pub report: Report,
    pub members: Vec<MemberReport>,
    pub measures: Vec<(&'static str, Measures)>,
    /// Under relevance determination, for each column.
    pub relevance: Vec<f64>,
    pub notes: Vec<Note>,
    pub dependence: Dependence,
    /// Whether the validation measures are of rows that also steered the model.
    pub is_steered: bool,
    /// Kept in memory only.
    #[serde(skip)]
    pub held_out: HeldOut,
}

impl Summary {
    pub fn new(report: Report, members: Vec<MemberReport>) -> Self {
        Self {
            report,
            members,
            measures: Vec::new(),
            relevance: Vec::new(),
            notes: Vec::new(),
            dependence: Dependence::default(),
            is_steered: false,
            held_out: HeldOut::default(),
        }
    }
}
