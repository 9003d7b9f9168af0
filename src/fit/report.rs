//! What training hands back, and the account of it that the user gets.

use serde::{Deserialize, Serialize};

use super::crossfit::CrossFit;
use super::spec::NetworkSpec;
use super::split::Dependence;
use crate::encoding::Note;
use crate::heads::measures::Measures;
use crate::kernel::Layer;
use crate::members::Member;
use crate::model::Challenger;
use crate::optim::objective::Prior;
use crate::optim::solver::{History, Memory, Outcome, Posterior, StopReason};
use crate::rbf::Recursion;

/// A network's size and validation loss after one round of pruning.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PruningRound {
    pub links: usize,
    pub nodes: usize,
    pub loss: f64,
}

/// One alpha along a path, and its cross-validated loss.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AlphaTrial {
    pub alpha: f64,
    pub loss: f64,
}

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
    pub alpha_path: Vec<AlphaTrial>,
    pub candidate_losses: Vec<f64>,
    pub pruning: Vec<PruningRound>,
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
            alpha: outcome
                .posterior
                .as_ref()
                .map_or(alpha, |posterior| posterior.alpha),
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

/// An entry of `members_`.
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
        let networks = member.function().networks();
        let weights = networks.iter().flat_map(|network| &network.weights);
        Self {
            family: member.function().family(),
            fold: member.fold,
            weight: member.weight,
            hidden: member.hidden().to_vec(),
            stages: networks.len(),
            components: None,
            n_weights: weights.filter(|&&weight| weight != 0.0).count(),
            solver: report.solver.clone(),
            n_iter: report.history.objective.len(),
            validation_loss,
        }
    }
}

/// What a method of fitting hands back.
pub struct Trained<U = u32> {
    pub members: Vec<Member>,
    pub member_reports: Vec<MemberReport>,
    pub report: Report,
    pub cross_fit: CrossFit,
    /// The rows trained on, if a hold-out left fewer than all the training rows.
    pub trained_on: Option<Vec<U>>,
    /// These four are for going on: see `Resume`.
    pub prior: Option<Prior>,
    pub memory: Option<Memory>,
    pub recursion: Option<Recursion>,
    pub challenger: Option<Challenger>,
    /// Of the rows behind the members, if that is not all the rows so far.
    pub weight: Option<f64>,
}

impl<U> Trained<U> {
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

    pub fn of_one(member: Member, report: Report, validation_loss: Option<f64>) -> Self {
        let member_reports = vec![MemberReport::new(&member, &report, validation_loss)];
        Self::new(vec![member], member_reports, report)
    }
}

/// What a row is for. Its code in the user's column of roles is its position here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Train,
    Validation,
    Test,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];
}

/// What was found of a trained model, beyond how training went.
#[derive(Default, Serialize)]
pub struct Findings {
    /// For each role that has rows, each head's.
    pub measures: Vec<(Role, Vec<Measures>)>,
    /// Under relevance determination, for each column.
    pub relevance: Vec<f64>,
    /// Of cells that a model which goes on learning had not met.
    pub notes: Vec<Note>,
    pub dependence: Dependence,
    /// Whether the validation measures are of rows that also steered the model.
    pub is_steered: bool,
    /// Kept in memory only.
    #[serde(skip)]
    pub held_out: HeldOut,
}

/// Each held-out row's prediction in the user's units, and the members that gave them.
#[derive(Clone, Default)]
pub struct HeldOut {
    pub cross_fit: CrossFit,
    /// For the rows of each of its parts in turn.
    pub predictions: Vec<f64>,
}

/// All that the user is told of a fit.
#[derive(Serialize)]
pub struct Summary {
    pub report: Report,
    pub members: Vec<MemberReport>,
    #[serde(flatten)]
    pub findings: Findings,
}
