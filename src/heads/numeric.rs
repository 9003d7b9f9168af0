//! A response that is a number.

use ndarray::{CowArray, Ix1};
use serde::{Deserialize, Serialize};

use super::lowering::{Lowered, Step};
use super::observed::LogLinkSums;
use super::response::{LinkScale, Response, TargetColumn};
use crate::data::{Rows, View1};
use crate::encoding::{Scale, is_too_large, reject_cells};
use crate::error::Result;
use crate::kernel::loss::{Criterion, Link, Loss};

/// Targets are kept within ± this, so that their squares fit single precision.
const LARGEST_TARGET: f64 = 1e12;
/// In sd. A target beyond this is limited, so that it cannot throw a starting intercept.
const WILD_TARGET: f64 = 10.0;
/// Added to a predicted count, so that its noise is never zero.
const LEAST_COUNT: f64 = 0.05;

/// prediction = centre + spread·link⁻¹(output + offset − offset_centre). Under the identity link
/// the offset is in y's units instead: it is taken off y beforehand, and added back afterwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Numeric {
    pub criterion: Criterion,
    pub scale: Scale,
    pub offset_centre: f64,
}

impl Numeric {
    /// With a scale that changes nothing.
    pub fn new(criterion: Criterion) -> Self {
        Self {
            criterion,
            scale: Scale {
                centre: 0.0,
                spread: 1.0,
                weight: 0.0,
            },
            offset_centre: 0.0,
        }
    }

    fn is_identity(&self) -> bool {
        self.criterion.link == Link::Identity
    }
}

impl Response for Numeric {
    fn criterion(&self) -> Criterion {
        self.criterion
    }

    fn offset_centre(&self) -> Option<f64> {
        (!self.is_identity()).then_some(self.offset_centre)
    }

    fn target(&self, y: f64, offset: f64) -> f64 {
        let net = if self.is_identity() { y - offset } else { y };
        self.scale
            .standardise(net)
            .clamp(-LARGEST_TARGET, LARGEST_TARGET)
    }

    fn to_user(&self, predictions: &mut [f64], offset: f64) {
        let added = if self.is_identity() { offset } else { 0.0 };
        predictions[0] = self.scale.centre + self.scale.spread * predictions[0] + added;
    }

    fn lower(&self) -> Lowered {
        let mut before_average = vec![
            Step::Subtract {
                values: vec![self.offset_centre],
            },
            Step::InvertLink {
                link: self.criterion.link,
            },
        ];
        let mut after_average = vec![
            Step::Multiply {
                values: vec![self.scale.spread],
            },
            Step::Add {
                values: vec![self.scale.centre],
            },
        ];
        match self.is_identity() {
            true => after_average.push(Step::AddOffset),
            false => before_average.insert(0, Step::AddOffset),
        }
        Lowered {
            before_average,
            after_average,
        }
    }

    fn link_scale(&self) -> LinkScale {
        let Scale { centre, spread, .. } = self.scale;
        match self.criterion.link {
            Link::Identity => LinkScale {
                shift: centre,
                factor: spread,
            },
            Link::Log => LinkScale {
                shift: spread.ln() - self.offset_centre,
                factor: 1.0,
            },
            Link::Logit | Link::Softmax => LinkScale {
                shift: 0.0,
                factor: 1.0,
            },
        }
    }

    fn is_sound(&self) -> bool {
        self.criterion.link != Link::Softmax && self.criterion.loss != Loss::Log
    }

    fn check(&self, name: &str, y: View1<f64>, rows: Rows) -> Result<()> {
        let reject = |is_bad: &dyn Fn(f64) -> bool, problem, way_out| {
            reject_cells(name, rows.iter(), |row| y[row], is_bad, problem, way_out)
        };
        reject(
            &|y| y.is_nan() || is_too_large(y),
            "missing (NaN), infinite or beyond ±1e140",
            "Drop those rows, or give them a sample_weight of 0",
        )?;
        match self.criterion {
            Criterion {
                loss: Loss::Poisson,
                ..
            } => reject(
                &|y| y < 0.0,
                "negative",
                "The Poisson loss is for counts and rates",
            ),
            Criterion {
                link: Link::Logit, ..
            } => reject(
                &|y| !(0.0..=1.0).contains(&y),
                "outside 0 to 1",
                "The logit link is for proportions",
            ),
            _ => Ok(()),
        }
    }

    fn values_to_scale<'a>(
        &self,
        y: View1<'a, f64>,
        offset: Option<View1<'a, f64>>,
    ) -> Option<CowArray<'a, f64, Ix1>> {
        Some(match offset.filter(|_| self.is_identity()) {
            Some(offset) => (&y - &offset).into(),
            None => y.into(),
        })
    }

    fn learn_scale(&mut self, summary: Scale, size: Option<LogLinkSums>) {
        self.scale = match size {
            _ if self.is_identity() => summary,
            Some(size) => Scale {
                centre: 0.0,
                spread: size.mean_absolute(),
                ..summary
            },
            None => Scale {
                centre: 0.0,
                spread: 1.0,
                ..summary
            },
        };
        // With this the output starts from about zero.
        self.offset_centre = size.map_or(0.0, |size| size.log_mean_exposure());
    }

    fn settle_scale(&mut self, batch: Scale) {
        if self.is_identity() {
            self.scale = self.scale.settled_by(batch);
        } else if self.scale.spread == 0.0 {
            self.scale.spread = batch.spread;
        }
    }

    fn scale(&self) -> Option<Scale> {
        Some(self.scale)
    }

    fn scale_mut(&mut self) -> Option<&mut Scale> {
        Some(&mut self.scale)
    }

    fn set_loss(&mut self, loss: Loss) {
        self.criterion.loss = loss;
    }

    /// The scale has already taken care of any but a proportion.
    fn intercepts(&self, targets: TargetColumn) -> Vec<f64> {
        if self.criterion.link != Link::Logit {
            return vec![0.0];
        }
        let total = targets.total_weight();
        let sum: f64 = targets.iter().map(|(target, weight)| weight * target).sum();
        vec![targets.log_odds(sum, total - sum, total)]
    }

    fn intercepts_of_part(&self, targets: TargetColumn) -> Vec<f64> {
        if !self.is_identity() {
            return self.intercepts(targets);
        }
        let terms = targets
            .iter()
            .map(|(target, weight)| weight * target.clamp(-WILD_TARGET, WILD_TARGET));
        vec![terms.sum::<f64>() / targets.total_weight()]
    }

    fn imitation_loss(&self) -> Loss {
        if self.criterion.link == Link::Log {
            Loss::Poisson
        } else {
            Loss::SQUARED
        }
    }

    fn noise_shape(&self, mean: f64) -> f64 {
        match self.criterion.loss {
            Loss::Poisson => (mean + LEAST_COUNT / self.scale.spread.max(1e-30)).sqrt(),
            _ => 1.0,
        }
    }

    fn range(&self) -> [f64; 2] {
        match self.criterion.link {
            Link::Identity => [f64::NEG_INFINITY, f64::INFINITY],
            Link::Log => [0.0, f64::INFINITY],
            Link::Logit | Link::Softmax => [0.0, 1.0],
        }
    }
}
