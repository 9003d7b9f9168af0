//! Cross-fitting: a row that steered a model never scores it.
//!
//! To *steer* is to choose by a row's loss: where to stop, which start, penalty or basis to keep,
//! how to blend. Held-out rows are cut into [`Parts`]. A [`Contest`] makes each choice once for each
//! part, from the other parts' losses alone, and its winners become a [`CrossFit`]. Measures and
//! intervals are made from that and from nothing else. A procedure too involved for a contest is
//! run whole inside each of some folds: see [`nested`].

use serde::{Deserialize, Serialize};

use super::context::{FitContext, Plan, RowSource, Unit};
use super::split::Fold;
use crate::error::{Error, Result};
use crate::fit::tuned::splits::{FEW_ROWS, LEAST_ROWS_TO_SCORE, MOST_HELD_OUT, NESTED_FOLDS};
use crate::members::Member;
use crate::random::Seed;

/// Row-major predictions for some rows, on the fitting scale.
#[derive(Clone, Default)]
pub struct Predicted {
    pub rows: Vec<u32>,
    pub predictions: Vec<f64>,
}

/// Rows, and a model that they neither trained nor steered.
#[derive(Clone, Serialize, Deserialize)]
pub struct HeldOutPart {
    pub rows: Vec<u32>,
    pub members: Vec<Member>,
}

impl HeldOutPart {
    pub fn new<S: RowSource>(
        context: &FitContext<S>,
        set: &[S::Unit],
        members: Vec<Member>,
    ) -> Self {
        Self {
            rows: context.source.rows_at_hand(set),
            members,
        }
    }
}

/// The parts from which a fit is measured and calibrated.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CrossFit(pub Vec<HeldOutPart>);

impl CrossFit {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn predict(&self, context: &FitContext) -> Result<Predicted> {
        let mut predicted = Predicted::default();
        for HeldOutPart { rows, members } in &self.0 {
            predicted.rows.extend(rows);
            predicted
                .predictions
                .extend(context.predict(members, rows)?);
        }
        Ok(predicted)
    }
}

/// Some held-out rows.
pub struct Part<U = u32> {
    pub rows: Vec<U>,
    /// The fold that holds it out.
    pub fold: usize,
    /// The parts that may steer for it: those that share no row with it.
    pub steering: Vec<usize>,
}

/// Held-out rows in parts. A lone part has nothing to steer for it, and cannot be scored.
pub struct Parts<U = u32>(pub Vec<Part<U>>);

impl<U: Unit> Parts<U> {
    /// Each fold's held-out rows or, of a lone fold's, two halves.
    pub fn of<S: RowSource<Unit = U>>(
        context: &FitContext<S>,
        folds: &[Fold<U>],
        seed: Seed,
    ) -> Self {
        if let [only] = folds
            && let Some(halves) = context.splitter.halves(&U::numbers(&only.held_out), seed)
        {
            let part = |(index, half): (usize, _)| Part {
                rows: U::numbered(half),
                fold: 0,
                steering: vec![1 - index],
            };
            return Self(halves.into_iter().enumerate().map(part).collect());
        }
        Self::of_folds(context, folds)
    }

    pub fn of_folds<S: RowSource<Unit = U>>(context: &FitContext<S>, folds: &[Fold<U>]) -> Self {
        let held_out = Vec::from_iter(folds.iter().map(|fold| U::numbers(&fold.held_out)));
        let mut is_own = vec![false; context.source.n_units()];
        let part = |fold: usize| {
            held_out[fold]
                .iter()
                .for_each(|&unit| is_own[unit as usize] = true);
            let others = (0..folds.len()).filter(|&other| other != fold);
            let is_apart =
                |&other: &usize| !held_out[other].iter().any(|&unit| is_own[unit as usize]);
            let mut steering: Vec<usize> = others.clone().filter(is_apart).collect();
            // Random splits of the user's may all overlap a little.
            if steering.is_empty() {
                steering.extend(others);
            }
            held_out[fold]
                .iter()
                .for_each(|&unit| is_own[unit as usize] = false);
            Part {
                rows: folds[fold].held_out.clone(),
                fold,
                steering,
            }
        };
        Self((0..folds.len()).map(part).collect())
    }

    pub fn contest<T>(&self) -> Contest<'_, T, U> {
        Contest {
            parts: self,
            best: self.0.iter().map(|_| None).collect(),
        }
    }
}

/// For each part, the candidate that the other parts prefer so far.
pub struct Contest<'a, T, U = u32> {
    pub parts: &'a Parts<U>,
    best: Vec<Option<Entry<T>>>,
}

struct Entry<T> {
    /// On the parts that steer.
    loss: f64,
    candidate: T,
}

impl<T, U: Unit> Contest<'_, T, U> {
    /// `losses` are summed over each part's rows. `candidate` gives the form for one part's fold.
    pub fn enter(&mut self, losses: &[f64], candidate: impl Fn(usize) -> T) {
        for (part, best) in self.parts.0.iter().zip(&mut self.best) {
            let loss: f64 = part.steering.iter().map(|&other| losses[other]).sum();
            if !part.steering.is_empty() && best.as_ref().is_none_or(|best| loss < best.loss) {
                *best = Some(Entry {
                    loss,
                    candidate: candidate(part.fold),
                });
            }
        }
    }

    /// Takes in another contest among the same parts.
    pub fn merge(&mut self, other: Self) {
        for (best, other) in self.best.iter_mut().zip(other.best) {
            if best
                .as_ref()
                .zip(other.as_ref())
                .is_none_or(|(best, other)| other.loss < best.loss)
            {
                *best = other.or(best.take());
            }
        }
    }

    /// For each part, or for none if there was no choosing.
    pub fn winners(self) -> Vec<T> {
        let winners = self
            .best
            .into_iter()
            .map(|best| best.map(|best| best.candidate));
        winners.collect::<Option<_>>().unwrap_or_default()
    }

    pub fn cross_fit<S: RowSource<Unit = U>>(
        self,
        context: &FitContext<S>,
        members: impl Fn(T) -> Vec<Member>,
    ) -> CrossFit {
        let scored =
            |(part, winner): (&Part<U>, T)| HeldOutPart::new(context, &part.rows, members(winner));
        CrossFit(
            self.parts
                .0
                .iter()
                .zip(self.winners())
                .map(scored)
                .collect(),
        )
    }
}

/// The user's folds, or enough folds to score about `wanted_rows`; all of them if rows are dependent.
pub fn nested_folds<S: RowSource>(
    context: &FitContext<S>,
    plan: Plan<S::Unit>,
    wanted_rows: usize,
    seed: Seed,
) -> Vec<Fold<S::Unit>> {
    let rows = context.count(plan.train);
    if !plan.folds.is_empty() || rows < LEAST_ROWS_TO_SCORE {
        return plan.folds.to_vec();
    }
    let (count, wanted) = match rows {
        _ if S::IS_SAMPLED => (NESTED_FOLDS, 1),
        _ if context.is_scarce(plan.train) => (NESTED_FOLDS, NESTED_FOLDS),
        ..FEW_ROWS => (2 * NESTED_FOLDS, 2 * NESTED_FOLDS),
        _ => (
            NESTED_FOLDS.max(rows / MOST_HELD_OUT),
            (NESTED_FOLDS * wanted_rows).div_ceil(rows),
        ),
    };
    context.cut(plan.train, count, wanted, seed)
}

/// Runs a whole procedure on each fold's training rows, which do all of its steering.
pub fn nested<S: RowSource>(
    context: &FitContext<S>,
    folds: &[Fold<S::Unit>],
    fit: impl Fn(usize, &[S::Unit]) -> Result<Vec<Member>> + Sync,
) -> Result<CrossFit> {
    let scored = |index: usize| {
        let Fold { train, held_out } = &folds[index];
        Ok(HeldOutPart::new(context, held_out, fit(index, train)?))
    };
    // A learning rate that only some fold cannot bear costs that fold's rows, and not the model.
    let sound = |index: usize| match scored(index) {
        Err(Error::Diverged { .. }) => Ok(None),
        other => other.map(Some),
    };
    Ok(CrossFit(
        context
            .job
            .map(folds.len(), sound)?
            .into_iter()
            .flatten()
            .collect(),
    ))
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
        assert_eq!(
            contest.winners(),
            ["even", "lucky on the first", "lucky on the first"]
        );
    }

    #[test]
    fn merged_contests_have_the_winners_of_one_contest_among_all() {
        let part = |own: usize| Part {
            rows: vec![own as u32],
            fold: own,
            steering: vec![1 - own],
        };
        let parts = Parts((0..2).map(part).collect());
        let mut first = parts.contest();
        let mut second = parts.contest();
        first.enter(&[1.0, 4.0], |fold| ("first", fold));
        second.enter(&[2.0, 3.0], |fold| ("second", fold));
        first.merge(second);
        assert_eq!(first.winners(), [("second", 0), ("first", 1)]);
    }

    #[test]
    fn a_lone_part_has_no_winner() {
        let parts = Parts(vec![Part {
            rows: vec![0u32],
            fold: 0,
            steering: Vec::new(),
        }]);
        let mut contest = parts.contest();
        contest.enter(&[1.0], |_| ());
        assert!(contest.winners().is_empty());
    }
}
