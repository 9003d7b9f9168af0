//! Which rows train, validate and test, and what must stay together when training rows are split.

use crate::error::{Error, Result, ensure};
use crate::fit::context::Plan;
use crate::fit::report::Role;
use crate::fit::split::repeats::Identity;
use crate::fit::split::{Dependence, Fold, Order, Splitter, Survey};
use crate::parallel::Job;
use crate::source::request::Request;

/// The rows of each role, and how the training rows may be split.
pub struct Roles<'a> {
    pub train: Vec<u32>,
    pub validation: Vec<u32>,
    pub test: Vec<u32>,
    folds: Vec<Fold>,
    pub splitter: Splitter<'a>,
    pub dependence: Dependence,
    /// Whether the folds each train on earlier rows only, so that none has the latest.
    is_forward: bool,
    /// How many times each row is listed, if a table of counts was unfolded.
    repeats: Option<Vec<f64>>,
}

impl<'a> Roles<'a> {
    /// Rows of weight zero get no role.
    pub fn new(job: &Job, request: &Request<'a>) -> Result<Self> {
        let settings = request.settings;
        let usable = |rows: &[u32]| {
            Vec::from_iter(
                rows.iter()
                    .copied()
                    .filter(|&row| request.has_role(row, Role::Train)),
            )
        };
        let folds = request.folds.iter().map(|fold| Fold {
            train: usable(&fold.train),
            held_out: usable(&fold.held_out),
        });
        let mut roles = Self {
            train: request.rows_with(Role::Train),
            validation: request.rows_with(Role::Validation),
            test: request.rows_with(Role::Test),
            folds: folds
                .filter(|fold| !fold.train.is_empty() && !fold.held_out.is_empty())
                .collect(),
            splitter: Splitter::default(),
            dependence: Dependence {
                independent_share: 1.0,
                ..Dependence::default()
            },
            is_forward: false,
            repeats: None,
        };
        ensure!(
            !roles.train.is_empty(),
            Data,
            "there is no training row with a weight above zero"
        );

        let is_new = request.previous.is_none();
        if request.fraction.is_some() || settings.may_steer(is_new) || settings.is_scored(is_new) {
            roles.prepare_splits(job, request)?;
        }
        // In time, the rows that score a model come after those that it has learnt from.
        let looks_ahead = roles.dependence.is_forward || request.fraction.is_some();
        if looks_ahead
            && roles.folds.is_empty()
            && roles.validation.is_empty()
            && settings.is_scored(is_new)
        {
            roles.folds = roles.splitter.forward_folds(&roles.train, request.fraction);
            roles.is_forward = !roles.folds.is_empty();
        }
        if let Some(fraction) = request.fraction.filter(|_| !roles.is_forward) {
            let seed = request
                .previous
                .map_or(settings.seed(), |model| model.resume.seed);
            let fold = roles
                .splitter
                .hold_out(&roles.train, fraction, seed.child(usize::MAX));
            let too_few = || {
                Error::Data(format!(
                    "there are too few rows or groups to hold out {fraction} of them"
                ))
            };
            Fold {
                train: roles.train,
                held_out: roles.validation,
            } = fold.ok_or_else(too_few)?;
        }
        roles.dependence.is_forward = roles.is_forward;
        Ok(roles)
    }

    fn prepare_splits(&mut self, job: &Job, request: &Request<'a>) -> Result<()> {
        let looks_ahead = |fold: &Fold| fold.train.iter().max() < fold.held_out.iter().min();
        self.is_forward = self.folds.len() > 1 && self.folds.iter().all(looks_ahead);
        let table = &request.tables[0];
        let y = request.observed.y;
        let order = match request.order {
            Order::Unknown if self.is_forward => Order::Rows,
            order => order,
        };
        let groups = request.groups;
        let n_classes = request.heads.n_strata();
        (self.splitter, self.dependence) = Survey {
            table,
            y,
            n_classes,
            rows: &self.train,
            groups,
            order,
        }
        .splitter(job)?;
        let may_unfold =
            !self.splitter.is_dependent && !self.splitter.has_units() && self.folds.is_empty();
        if let Some(counts) = request.sample_weights.filter(|_| may_unfold)
            && let Some((listed, times)) =
                Identity::new(table, y, &self.train).unfold(&self.train, counts)
        {
            self.train = listed;
            self.repeats = Some(times);
        }
        Ok(())
    }

    /// A row whose weight is a count is repeated among the training rows, so that it can be split.
    /// This is its weight over its repeats; `None` if no row is repeated.
    pub fn weights_per_repeat(&self, weights: Option<&[f64]>) -> Option<Vec<f64>> {
        Some(
            weights?
                .iter()
                .zip(self.repeats.as_ref()?)
                .map(|(weight, times)| weight / times)
                .collect(),
        )
    }

    /// How many splits the user's splitter made.
    pub fn given_folds(&self, request: &Request) -> usize {
        if request.folds.is_empty() {
            0
        } else {
            self.folds.len()
        }
    }

    pub fn plan(&self) -> Plan<'_> {
        Plan {
            train: &self.train,
            validation: &self.validation,
            folds: &self.folds,
            is_forward: self.is_forward,
        }
    }

    /// The rows that have any role, in order and once each.
    pub fn all(&self) -> Vec<u32> {
        let mut rows = [&self.train[..], &self.validation, &self.test].concat();
        rows.sort();
        rows.dedup();
        rows
    }

    /// How many of the user's folds hold each row out, if they are given.
    pub fn times_held_out(&self, rows: &[u32], total: usize) -> Option<Vec<f64>> {
        (!self.folds.is_empty()).then(|| {
            let mut times = vec![0.0; total];
            rows.iter().for_each(|&row| times[row as usize] += 1.0);
            times
        })
    }
}
