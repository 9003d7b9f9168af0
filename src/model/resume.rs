//! What `warm_start` and `partial_fit` need beyond the members.

use crate::encoding::Scale;
use crate::members::Member;
use crate::optim::objective::Prior;
use crate::optim::solver::Memory;
use crate::random::Seed;
use crate::rbf::Recursion;

/// The state from which a model goes on learning.
#[derive(Clone, Debug)]
pub struct Resume {
    /// Repeats the hold-out split, so that a later call does not validate on rows already trained
    /// on.
    pub seed: Seed,
    /// Whether `partial_fit` began the model, so that its scales may still be settling.
    pub streaming: bool,
    /// Of all the rows that the members have learnt from.
    pub weight: f64,
    pub prior: Option<Prior>,
    /// The challenger's, if there is one.
    pub memory: Option<Memory>,
    pub recursion: Option<Recursion>,
    pub challenger: Option<Challenger>,
    pub drifts: Vec<Drift>,
}

impl Resume {
    pub fn new(seed: Seed, weight: f64) -> Self {
        Self {
            seed,
            streaming: false,
            weight,
            prior: None,
            memory: None,
            recursion: None,
            challenger: None,
            drifts: Vec::new(),
        }
    }
}

/// A network that learns a stream quickly beside the members, in case the source changes.
#[derive(Clone, Debug)]
pub struct Challenger {
    pub member: Member,
    /// The same with its weights averaged over the last steps, which is what is scored.
    pub average: Member,
    /// Over the rows of the trial: the sum of the members' losses less the challenger's, the sum of
    /// those differences' squares, and the rows' weight.
    pub lead: f64,
    pub squares: f64,
    pub weight: f64,
}

impl Challenger {
    pub fn of(member: &Member) -> Self {
        let member = Member {
            weight: 1.0,
            fold: None,
            ..member.clone()
        };
        Self {
            average: member.clone(),
            member,
            lead: 0.0,
            squares: 0.0,
            weight: 0.0,
        }
    }

    pub fn restart_trial(&mut self) {
        self.lead = 0.0;
        self.squares = 0.0;
        self.weight = 0.0;
    }
}

/// A column or a response, by its position.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variable {
    Column(usize),
    Response(usize),
}

/// A variable's values in a stream, since one of them was far outside its scale.
#[derive(Clone, Debug)]
pub struct Drift {
    pub variable: Variable,
    pub rows: usize,
    /// How many of the rows were far.
    pub far: usize,
    pub scale: Scale,
}
