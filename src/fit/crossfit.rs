//! Cross-fitting: a row that steered a model never scores it.
//!
//! To *steer* is to choose by a row's loss: where to stop, which start, penalty or basis to keep,
//! how to blend. Held-out rows are cut into [`Parts`]. A [`Contest`] makes each choice once for each
//! part, from the other parts' losses alone, and its winners become a [`CrossFit`]. Measures and
//! intervals are made from that and from nothing else. A procedure too involved for a contest is
//! run whole inside each of some folds: see [`nested`].

use serde::{Deserialize, Serialize};

use super::context::{FitContext, MOST_HELD_OUT, Plan};
use super::report::Predicted;
use super::split::Fold;
use crate::error::{Error, Result};
use crate::model::Member;
use crate::random::Seed;

/// A fit of fewer rows than this has no validation measures.
const LEAST_ROWS_TO_SCORE: usize = 8;
/// Nested folds: so many, or on few rows twice as many, so that little is lost from training.
const NESTED_FOLDS: usize = 5;
const FEW_ROWS: usize = 200;

/// Rows, and a model that they neither trained nor steered.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unseen {
    pub rows: Vec<u32>,
    pub members: Vec<Member>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CrossFit(pub Vec<Unseen>);

impl CrossFit {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn predict(&self, context: &FitContext) -> Result<Predicted> {
        let mut predicted = Predicted::default();
        for Unseen { rows, members } in &self.0 {
            predicted.rows.extend(rows);
            predicted.predictions.extend(context.predict(members, rows)?);
        }
        Ok(predicted)
    }
}

pub struct Part {
    pub rows: Vec<u32>,
    /// The fold that holds it out.
    pub fold: usize,
    /// The parts that may steer for it: those that share no row with it.
    pub steering: Vec<usize>,
}

/// Held-out rows in parts. A lone part has nothing to steer for it, and cannot be scored.
pub struct Parts(pub Vec<Part>);

impl Parts {
    /// Each fold's held-out rows or, of a lone fold's, two halves.
    pub fn of(context: &FitContext, folds: &[Fold], seed: Seed) -> Self {
        if let [only] = folds
            && let Some(halves) = context.splitter.halves(&only.held_out, seed)
        {
            let part =
                |(index, rows): (usize, _)| Part { rows, fold: 0, steering: vec![1 - index] };
            return Self(halves.into_iter().enumerate().map(part).collect());
        }
        Self::of_folds(context, folds)
    }

    pub fn of_folds(context: &FitContext, folds: &[Fold]) -> Self {
        let mut is_own = vec![false; context.n_rows];
        let part = |(fold, own): (usize, &Fold)| {
            own.held_out.iter().for_each(|&row| is_own[row as usize] = true);
            let others = (0..folds.len()).filter(|&other| other != fold);
            let is_apart =
                |&other: &usize| !folds[other].held_out.iter().any(|&row| is_own[row as usize]);
            let mut steering: Vec<usize> = others.clone().filter(is_apart).collect();
            // Random splits of the user's may all overlap a little.
            if steering.is_empty() {
                steering.extend(others);
            }
            own.held_out.iter().for_each(|&row| is_own[row as usize] = false);
            Part { rows: own.held_out.clone(), fold, steering }
        };
        Self(folds.iter().enumerate().map(part).collect())
    }

    pub fn contest<T>(&self) -> Contest<'_, T> {
        Contest { parts: self, best: self.0.iter().map(|_| None).collect() }
    }
}

/// For each part, the candidate that the other parts prefer so far.
pub struct Contest<'a, T> {
    pub parts: &'a Parts,
    best: Vec<Option<(f64, T)>>,
}

impl<T> Contest<'_, T> {
    /// `losses` are summed over each part's rows. `candidate` gives the form for one part's fold.
    pub fn enter(&mut self, losses: &[f64], candidate: impl Fn(usize) -> T) {
        for (part, best) in self.parts.0.iter().zip(&mut self.best) {
            let loss: f64 = part.steering.iter().map(|&other| losses[other]).sum();
            if !part.steering.is_empty() && best.as_ref().is_none_or(|best| loss < best.0) {
                *best = Some((loss, candidate(part.fold)));
            }
        }
    }

    /// Takes in another contest among the same parts.
    pub fn merge(&mut self, other: Self) {
        for (best, other) in self.best.iter_mut().zip(other.best) {
            if best.as_ref().zip(other.as_ref()).is_none_or(|(best, other)| other.0 < best.0) {
                *best = other.or(best.take());
            }
        }
    }

    /// For each part, or for none if there was no choosing.
    pub fn winners(self) -> Vec<T> {
        self.best
            .into_iter()
            .map(|best| best.map(|best| best.1))
            .collect::<Option<_>>()
            .unwrap_or_default()
    }

    pub fn cross_fit(self, members: impl Fn(T) -> Vec<Member>) -> CrossFit {
        let unseen = |(part, winner): (&Part, T)| Unseen {
            rows: part.rows.clone(),
            members: members(winner),
        };
        CrossFit(self.parts.0.iter().zip(self.winners()).map(unseen).collect())
    }
}

/// The user's folds, or enough folds to score about `wanted_rows`; all of them if rows are dependent.
pub fn nested_folds(context: &FitContext, plan: Plan, wanted_rows: usize, seed: Seed) -> Vec<Fold> {
    let rows = context.count(plan.train);
    if !plan.folds.is_empty() || rows < LEAST_ROWS_TO_SCORE {
        return plan.folds.to_vec();
    }
    let (count, wanted) = match rows {
        _ if context.elsewhere.is_some() => (NESTED_FOLDS, 1),
        _ if context.splitter.is_scarce(plan.train) => (NESTED_FOLDS, NESTED_FOLDS),
        ..FEW_ROWS => (2 * NESTED_FOLDS, 2 * NESTED_FOLDS),
        _ => (NESTED_FOLDS.max(rows / MOST_HELD_OUT), (NESTED_FOLDS * wanted_rows).div_ceil(rows)),
    };
    context.splitter.folds(plan.train, count, wanted, seed)
}

/// Runs a whole procedure on each fold's training rows, which do all of its steering.
pub fn nested(
    context: &FitContext,
    folds: &[Fold],
    fit: impl Fn(usize, &[u32]) -> Result<Vec<Member>> + Sync,
) -> Result<CrossFit> {
    let unseen = |index: usize| {
        let Fold { train, held_out } = &folds[index];
        Ok(Unseen { rows: held_out.clone(), members: fit(index, train)? })
    };
    // A learning rate that only some fold cannot bear costs that fold's rows, and not the model.
    let sound = |index: usize| match unseen(index) {
        Err(Error::Diverged { .. }) => Ok(None),
        other => other.map(Some),
    };
    Ok(CrossFit(context.job.map(folds.len(), sound)?.into_iter().flatten().collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_has_no_say_in_its_own_winner() {
        let part = |own: usize| Part {
            rows: vec![own as u32],
            fold: own,
            steering: (0..3).filter(|&other| other != own).collect(),
        };
        let parts = Parts((0..3).map(part).collect());
        let mut contest = parts.contest();
        contest.enter(&[5.0, 5.0, 5.0], |_| "even");
        contest.enter(&[0.0, 6.0, 6.0], |_| "lucky on the first");
        assert_eq!(contest.winners(), ["even", "lucky on the first", "lucky on the first"]);
    }
}
