//! Choosing the number of centres, their width and a classifier's penalty by validation.

use super::fitter::{Fitter, Splits, Trial};
use super::layout::Layout;
use crate::data::{Data, Matrix};
use crate::error::{Error, Result};
use crate::fit::context::FitContext;
use crate::fit::crossfit::Contest;
use crate::fit::settings::Width;
use crate::fit::tuned::radial as tuned;
use crate::heads::Heads;
use crate::kernel::Basis;
use crate::kernel::loss::Criterion;
use crate::limits;
use crate::members::Member;

/// One step of width, and its held-out loss.
#[derive(Clone, Copy)]
struct WidthTrial {
    step: i32,
    loss: f64,
}

impl Fitter<'_> {
    /// The numbers of centres to try, in rising order.
    pub fn counts(&self, rows: usize) -> Vec<usize> {
        let heads = self.context.heads;
        let mut most = (rows / 2).clamp(1, tuned::MOST_CENTRES);
        if !heads.is_least_squares() {
            most = most.min(
                tuned::CENTRES_FOR_ITERATION
                    .limit(tuned::WEIGHTS_FOR_ITERATION / heads.n_outputs()),
            );
        }
        if self.radial.refinement.is_some() {
            most = most.min(tuned::MOST_REFINED);
        } else if self.radial.forgetting < 1.0 {
            most = most.min(tuned::MOST_WITH_FORGETTING);
        }
        let fewer =
            |count: &usize| Some(count * 2 / 5).filter(|&next| next >= tuned::LEAST_CENTRES);
        let mut counts = Vec::from_iter(std::iter::successors(Some(most), fewer));
        counts.reverse();
        counts
    }

    /// The best basis, and for each part the member that the others prefer.
    ///
    /// Any other loss is replaced by least squares on the ideal predictions. For classes that ranks
    /// bases much as log loss does, at a fraction of the cost.
    pub fn search(
        &self,
        layouts: impl Iterator<Item = Result<Layout>>,
        splits: Splits,
        share: f64,
    ) -> Result<(Basis, Vec<Member>)> {
        let context = self.context;
        if context.heads.is_least_squares() {
            return self.add_centres(layouts, splits, share);
        }
        let n_outputs = context.heads.n_outputs();
        let rows = splits
            .folds
            .iter()
            .flat_map(|fold| fold.train.iter().chain(&fold.held_out));
        let mut ideal: Vec<f64> =
            limits::zeros(rows.max().map_or(0, |&last| last as usize + 1), n_outputs)?;
        for (row, values) in ideal.chunks_mut(n_outputs).enumerate() {
            for head in context.heads.iter() {
                let target = context.data().y.get(row, head.response);
                for (output, position) in head.outputs.clone().zip(head.predictions_with_outputs())
                {
                    values[output] = head.ideal_prediction(target, position);
                }
            }
        }
        let data = Data {
            y: Matrix::new(&ideal, n_outputs),
            offset: None,
            ..*context.data()
        };
        let context = &FitContext {
            heads: &Heads::of_numbers(Criterion::LEAST_SQUARES, n_outputs),
            intercepts: &vec![0.0; n_outputs],
            ..context.with_data(data)
        };
        Fitter {
            context,
            alpha: None,
            ..*self
        }
        .add_centres(layouts, splits, share)
    }

    /// Goes on to more centres for as long as that helps.
    fn add_centres(
        &self,
        layouts: impl Iterator<Item = Result<Layout>>,
        splits: Splits,
        share: f64,
    ) -> Result<(Basis, Vec<Member>)> {
        let mut contest = splits.parts.contest();
        let mut best = None;
        let mut lowest = f64::INFINITY;
        let mut step = tuned::FIRST_STEP;
        let mut failures = 0;
        for layout in layouts {
            let layout = layout?;
            let found = self.climb_widths(&layout, step, splits, &mut contest)?;
            self.context.job.advance(share);
            step = found.step;
            failures += 1;
            if best.is_none() || found.loss < tuned::GAIN_OF_CENTRES * lowest {
                best = Some(layout.basis(self.radial.width, step));
                lowest = found.loss;
                failures = 0;
            }
            if failures == tuned::PATIENCE {
                break;
            }
        }
        Ok((
            best.expect("there is at least one layout"),
            contest.winners(),
        ))
    }

    /// From one step of width to its neighbours, until neither is better.
    fn climb_widths(
        &self,
        layout: &Layout,
        mut step: i32,
        splits: Splits,
        contest: &mut Contest<Member>,
    ) -> Result<WidthTrial> {
        let width = self.radial.width;
        // Best first.
        let mut tried: Vec<WidthTrial> = Vec::new();
        loop {
            let mut steps = vec![step];
            if width == Width::Auto {
                steps.extend(
                    [step - 1, step + 1]
                        .into_iter()
                        .chain(tuned::STEPS_ALWAYS_TRIED),
                );
            }
            steps.retain(|next| {
                (0..=self.widest).contains(next) && tried.iter().all(|each| each.step != *next)
            });
            steps.sort_unstable();
            steps.dedup();
            if steps.is_empty() {
                return Ok(tried[0]);
            }
            let trials = self.context.job.map(steps.len(), |index| {
                self.validate(&layout.basis(width, steps[index]), splits)
            })?;
            for (step, trial) in steps.into_iter().zip(&trials) {
                contest.enter(&trial.losses, |fold| trial.members[fold].clone());
                tried.push(WidthTrial {
                    step,
                    loss: trial.loss(),
                });
            }
            tried.sort_by(|a, b| a.loss.total_cmp(&b.loss));
            step = tried[0].step;
        }
    }

    /// A classifier's alpha. Evidence leaves probabilities too timid where classes are nearly
    /// separate, so alpha falls from there while the held-out loss does. Also gives, for each part,
    /// the logistic model on the basis of its winner of the search.
    pub fn search_alpha(
        &self,
        basis: &Basis,
        winners: &[Member],
        splits: Splits,
    ) -> Result<(Option<f64>, Vec<Member>)> {
        let mut contest = splits.parts.contest();
        let mut try_alpha = |alpha| {
            let trial: Trial = Fitter { alpha, ..*self }.validate(basis, splits)?;
            contest.enter(&trial.losses, |fold| (alpha, trial.members[fold].clone()));
            Ok::<_, Error>(trial.loss())
        };
        let mut best = self.alpha;
        let mut lowest = try_alpha(best)?;
        if self.alpha.is_none() {
            let spec = self.spec(basis.clone())?;
            let by_evidence = self
                .train(&spec, &splits.folds[0].train)?
                .posterior
                .map_or(spec.alpha, |found| found.alpha);
            for falls in 1..=tuned::ALPHA_FALLS {
                let alpha = Some(by_evidence * tuned::ALPHA_FALL.powi(falls));
                let loss = try_alpha(alpha)?;
                if loss > tuned::GAIN_OF_ALPHA * lowest {
                    break;
                }
                best = alpha;
                lowest = loss;
            }
        }
        let preferred = contest.winners();
        let members = self
            .context
            .job
            .map(winners.len().min(preferred.len()), |part| {
                let (alpha, member) = &preferred[part];
                let train = &splits.folds[splits.parts.0[part].fold].train;
                match winners[part]
                    .function()
                    .basis()
                    .filter(|own| own.parameters() != basis.parameters())
                {
                    Some(own) => Fitter {
                        alpha: *alpha,
                        ..*self
                    }
                    .member(own, train),
                    None => Ok(member.clone()),
                }
            })?;
        Ok((best, members))
    }
}
