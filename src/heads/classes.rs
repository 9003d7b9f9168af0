//! A response that is one of several classes. Its predictions are their probabilities.

use ndarray::{CowArray, Ix1};
use serde::{Deserialize, Serialize};

use super::conformal::{HeldOutRows, Scores};
use super::lowering::{Lowered, Step};
use super::measures::{Measures, Totals};
use super::response::{Response, TargetColumn, Task};
use super::scored::ScoredResponse;
use crate::data::{Rows, View1};
use crate::encoding::{Scale, reject_cells, sample_list};
use crate::error::Result;
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::limits;
use crate::parallel::Job;

/// The classes share this many conformity scores, and each may have that many whatever its share.
const MOST_SCORES: usize = 6_000;
const SCORES_OF_ANY_CLASS: usize = 200;

/// Two classes have one output, the logit of the second. More have one each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Classes {
    pub count: usize,
}

impl Response for Classes {
    fn n_outputs(&self) -> usize {
        if self.count == 2 { 1 } else { self.count }
    }

    fn n_predictions(&self) -> usize {
        self.count
    }

    fn criterion(&self) -> Criterion {
        Criterion::log_loss(self.n_outputs())
    }

    /// Two classes are a softmax of (0, output), so that neither probability rounds to zero.
    fn averaging_link(&self) -> Link {
        Link::Softmax
    }

    fn offset_centre(&self) -> Option<f64> {
        Some(0.0)
    }

    fn target(&self, y: f64, _offset: f64) -> f64 {
        y
    }

    fn to_user(&self, _predictions: &mut [f64], _offset: f64) {}

    fn lower(&self) -> Lowered {
        let mut before_average = vec![Step::AddOffset];
        before_average.extend((self.count == 2).then_some(Step::Mirror));
        before_average.push(Step::InvertLink {
            link: self.criterion().link,
        });
        Lowered {
            before_average,
            after_average: Vec::new(),
        }
    }

    fn is_sound(&self) -> bool {
        (2..=limits::CLASSES).contains(&self.count)
    }

    fn check(&self, name: &str, y: View1<f64>, rows: Rows) -> Result<()> {
        let is_bad = |class: f64| !(0.0..self.count as f64).contains(&class);
        let problem = "not the number of a class";
        let way_out = "Classes are numbered from zero";
        reject_cells(name, rows.iter(), |row| y[row], is_bad, problem, way_out)
    }

    fn values_to_scale<'a>(
        &self,
        _y: View1<'a, f64>,
        _offset: Option<View1<'a, f64>>,
    ) -> Option<CowArray<'a, f64, Ix1>> {
        None
    }

    fn scale(&self) -> Option<Scale> {
        None
    }

    fn scale_mut(&mut self) -> Option<&mut Scale> {
        None
    }

    fn task(&self) -> Task {
        Task::Classification
    }

    fn has_known_dispersion(&self) -> bool {
        true
    }

    fn n_strata(&self) -> Option<usize> {
        Some(self.count)
    }

    fn intercepts(&self, targets: TargetColumn) -> Vec<f64> {
        let total = targets.total_weight();
        let mut weights = vec![0.0; self.count];
        targets
            .iter()
            .for_each(|(class, weight)| weights[class as usize] += weight);
        if let [_, second] = weights[..] {
            return vec![targets.log_odds(second, total - second, total)];
        }
        let even = total / self.count as f64;
        weights
            .iter()
            .map(|&own| targets.log_odds(own, even, total))
            .collect()
    }

    fn scored_prediction(&self, predictions: &[f64], target: f64) -> f64 {
        predictions[target as usize]
    }

    fn ideal_prediction(&self, target: f64, position: usize) -> f64 {
        f64::from(target == position as f64)
    }

    /// p(1 − p) for a logit, and at most twice that for a softmax.
    fn largest_slope(&self, predictions: &[f64]) -> f64 {
        let largest = predictions
            .iter()
            .map(|p| p * (1.0 - p))
            .fold(0.0, f64::max);
        largest * self.n_outputs().min(2) as f64
    }

    fn imitation_loss(&self) -> Loss {
        Loss::Log
    }

    fn measure(&self, job: &Job, scored: &ScoredResponse) -> Result<Measures> {
        scored.categorical(job).map(Measures::Categorical)
    }

    fn totals(&self, scored: &ScoredResponse) -> Totals {
        Totals::Categorical {
            sums: scored.class_sums(),
            ranks: scored.binned_ranks(),
        }
    }

    fn has_noise(&self) -> bool {
        false
    }

    /// For each class, one minus the probability that its own rows gave it.
    fn calibrate(&self, held_out: &HeldOutRows) -> Vec<Scores> {
        let mut positions = vec![Vec::new(); self.count];
        (0u32..)
            .zip(&held_out.targets)
            .for_each(|(at, &class)| positions[class as usize].push(at));
        let most = (MOST_SCORES / self.count).max(SCORES_OF_ANY_CLASS);
        let of_class = |(class, positions): (usize, &Vec<u32>)| {
            let sample = sample_list(positions, most);
            let score = |at: usize| {
                (
                    1.0 - held_out.predictions[at * self.count + class],
                    held_out.weights[at],
                )
            };
            Scores::new(
                Rows::Listed(&sample).iter().map(score).collect(),
                sample.len() as f64,
            )
        };
        positions.iter().enumerate().map(of_class).collect()
    }
}
