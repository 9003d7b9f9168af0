//! Choosing the number of centres, their width and a classifier's penalty by validation.

use super::layout::Layout;
use super::{Fitter, Splits, Trial};
use crate::data::{Data, Matrix};
use crate::encoding::Response;
use crate::error::{Error, Result};
use crate::fit::context::FitContext;
use crate::fit::settings::{Alpha, Width};
use crate::kernel::Basis;
use crate::kernel::loss::Criterion;
use crate::limits;
use crate::model::Member;

impl Fitter<'_> {
    /// The numbers of centres to try, in rising order.
    pub fn counts(&self, rows: usize) -> Vec<usize> {
        let response = self.context.response;
        let mut most = (rows / 2).clamp(1, 800);
        if response.is_classes() {
            most = most.min((600 / response.n_outputs).clamp(60, 300));
        }
        if self.radial.refine || self.radial.forgetting < 1.0 {
            most = most.min(if self.radial.refine { 30 } else { 100 });
        }
        let mut counts: Vec<usize> = std::iter::successors(Some(most), |count| {
            Some(count * 2 / 5).filter(|&next| next >= 6)
        })
        .collect();
        counts.reverse();
        counts
    }

    /// Climbs the widths at each number of centres, and adds centres while that helps. Gives the best
    /// basis, and for each part the member that the others prefer.
    fn search(
        &self,
        context: &FitContext,
        layouts: impl Iterator<Item = Result<Layout>>,
        splits: Splits,
        share: f64,
    ) -> Result<(Basis, Vec<Member>)> {
        let (width, widest) = (self.radial.width, self.widest);
        let (mut best, mut step, mut failures) = (None::<(f64, Basis)>, 3, 0);
        let mut contest = splits.parts.contest();
        for layout in layouts {
            let (layout, mut tried) = (layout?, Vec::<(i32, f64)>::new());
            loop {
                // Very wide functions are a plateau of their own, so two narrower widths are always
                // tried.
                let mut steps = if width == Width::Auto {
                    vec![step - 1, step, step + 1, 2, 5]
                } else {
                    vec![step]
                };
                steps.retain(|next| {
                    (0..=widest).contains(next) && tried.iter().all(|each| each.0 != *next)
                });
                steps.sort_unstable();
                steps.dedup();
                if steps.is_empty() {
                    break;
                }
                let trials = context.job.map(steps.len(), |index| {
                    self.validate(context, &layout.basis(width, steps[index]), splits)
                })?;
                for trial in &trials {
                    contest.enter(&trial.losses, |fold| trial.members[fold].clone());
                }
                tried.extend(steps.into_iter().zip(trials.iter().map(Trial::loss)));
                tried.sort_by(|a, b| a.1.total_cmp(&b.1));
                step = tried[0].0;
            }
            context.job.advance(share);
            let loss = tried[0].1;
            failures += 1;
            if best.as_ref().is_none_or(|best| loss < 0.995 * best.0) {
                (best, failures) = (Some((loss, layout.basis(width, step))), 0);
            }
            if failures == 2 {
                break;
            }
        }
        Ok((best.expect("there is at least one layout").1, contest.winners()))
    }

    /// For classes the search is by least squares on their indicators, which ranks bases much as
    /// log loss does at a fraction of the cost.
    pub fn choose(
        &self,
        layouts: impl Iterator<Item = Result<Layout>>,
        splits: Splits,
        share: f64,
    ) -> Result<(Basis, Vec<Member>)> {
        let context = self.context;
        if !context.response.is_classes() {
            return self.search(context, layouts, splits, share);
        }
        let n_outputs = context.response.n_outputs;
        let rows = splits
            .folds
            .iter()
            .flat_map(|fold| fold.train.iter().chain(&fold.held_out))
            .max()
            .map_or(0, |&last| last as usize + 1);
        let mut indicators: Vec<f64> = limits::zeros(rows, n_outputs)?;
        for (at, value) in indicators.iter_mut().enumerate() {
            *value = f64::from(
                context.data.y.get(at / n_outputs, 0)
                    == (at % n_outputs + usize::from(n_outputs == 1)) as f64,
            );
        }
        let response = Response { criterion: Criterion::LEAST_SQUARES, ..context.response.clone() };
        let (data, zeros) = (
            Data { y: Matrix::new(&indicators, n_outputs), offset: None, ..context.data },
            vec![0.0; n_outputs],
        );
        let context = FitContext { data, response: &response, intercepts: &zeros, ..*context };
        self.search(&context, layouts, splits, share)
    }

    /// A classifier's alpha. Evidence leaves probabilities too timid where classes are nearly
    /// separate, so alpha falls from there while the held-out loss does. Also gives, for each part,
    /// the logistic model on the basis of its winner of the search.
    pub fn calibrate(
        &self,
        basis: &Basis,
        winners: &[Member],
        splits: Splits,
    ) -> Result<(Alpha, Vec<Member>)> {
        let (context, mut contest) = (self.context, splits.parts.contest());
        let mut try_alpha = |alpha| {
            let trial = Fitter { alpha, ..*self }.validate(context, basis, splits)?;
            contest.enter(&trial.losses, |fold| (alpha, trial.members[fold].clone()));
            Ok::<_, Error>(trial.loss())
        };
        let (mut best, mut lowest) = (self.alpha, try_alpha(self.alpha)?);
        if self.alpha == Alpha::Auto {
            let spec = self.spec(context, basis.clone())?;
            let first = self
                .train(context, &spec, &splits.folds[0].train)?
                .posterior
                .map_or(spec.alpha, |found| found.alpha);
            for power in 1..=4 {
                let alpha = Alpha::Fixed(first * 0.25f64.powi(power));
                let loss = try_alpha(alpha)?;
                if loss > 0.999 * lowest {
                    break;
                }
                (best, lowest) = (alpha, loss);
            }
        }
        let preferred = contest.winners();
        let members = context.job.map(winners.len().min(preferred.len()), |part| {
            let (alpha, member) = &preferred[part];
            let train = &splits.folds[splits.parts.0[part].fold].train;
            match winners[part].basis.as_ref().filter(|own| own.parameters() != basis.parameters())
            {
                Some(own) => Fitter { alpha: *alpha, ..*self }.member(context, own, train),
                None => Ok(member.clone()),
            }
        })?;
        Ok((best, members))
    }
}
