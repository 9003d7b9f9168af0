//! Measures of fit in the user's units, and the weighted sums that they are made from.

use std::f64::consts::TAU;

use serde::{Deserialize, Serialize};

use crate::simd::slice::add_scaled;

/// How well one response is predicted.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measures {
    Continuous(Continuous),
    Categorical(Categorical),
}

/// The measures of a number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Continuous {
    pub r2: f64,
    pub rmse: f64,
    pub mae: f64,
    pub sse: f64,
    /// Poisson under that loss; otherwise normal, with variance sse/n.
    pub log_likelihood: f64,
    pub n: f64,
    pub outliers: Outliers,
}

/// Residuals that are far from the rest.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Outliers {
    pub count: usize,
    pub row_of_largest: u32,
}

/// The measures of classes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Categorical {
    pub misclassification: f64,
    /// 1 − log loss/(that of the class shares).
    pub entropy_r2: f64,
    /// Nagelkerke's.
    pub generalized_r2: f64,
    pub log_loss: f64,
    /// For more than two classes, the mean of each against the rest.
    pub auc: f64,
    pub n: f64,
    /// Actual × predicted.
    pub confusion: Vec<Vec<f64>>,
}

/// The weighted sums behind a number's measures.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ResidualSums {
    pub n: f64,
    pub mean: f64,
    /// Of squares about the mean.
    pub total: f64,
    pub sse: f64,
    pub absolute: f64,
    /// The log-likelihood of counts.
    pub poisson: Option<f64>,
}

impl ResidualSums {
    fn merge(&mut self, other: &Self) {
        let gap = other.mean - self.mean;
        let share = other.n / (self.n + other.n);
        *self = Self {
            n: self.n + other.n,
            mean: self.mean + share * gap,
            total: self.total + other.total + self.n * share * gap * gap,
            sse: self.sse + other.sse,
            absolute: self.absolute + other.absolute,
            poisson: self.poisson.zip(other.poisson).map(|(a, b)| a + b),
        };
    }

    /// With no outliers, which sums cannot show.
    pub fn measures(&self) -> Continuous {
        let Self {
            n,
            total,
            sse,
            absolute,
            poisson,
            ..
        } = *self;
        Continuous {
            r2: if total > 0.0 {
                1.0 - sse / total
            } else {
                f64::NAN
            },
            rmse: (sse / n).sqrt(),
            mae: absolute / n,
            sse,
            log_likelihood: poisson.unwrap_or(-0.5 * n * ((TAU * sse / n).ln() + 1.0)),
            n,
            outliers: Outliers::default(),
        }
    }
}

/// The weighted sums behind the measures of classes.
#[derive(Serialize, Deserialize)]
pub struct ClassSums {
    pub confusion: Vec<Vec<f64>>,
    pub log_loss: f64,
}

impl ClassSums {
    /// The classes whose areas under the ROC curve are averaged.
    pub fn ranked(&self) -> Vec<usize> {
        let has_rows = |&class: &usize| self.confusion[class].iter().any(|&weight| weight > 0.0);
        (usize::from(self.confusion.len() == 2)..self.confusion.len())
            .filter(has_rows)
            .collect()
    }

    pub fn measures(self, areas: &[f64]) -> Categorical {
        let totals: Vec<f64> = self.confusion.iter().map(|row| row.iter().sum()).collect();
        let n: f64 = totals.iter().sum();
        let log_loss = self.log_loss / n;
        let present = totals.iter().filter(|&&total| total > 0.0);
        let entropy: f64 = present.map(|total| total / n * (n / total).ln()).sum();
        let entropy = if entropy > 0.0 { entropy } else { f64::NAN };
        Categorical {
            misclassification: 1.0
                - (0..totals.len()).map(|k| self.confusion[k][k]).sum::<f64>() / n,
            entropy_r2: 1.0 - log_loss / entropy,
            generalized_r2: (2.0 * (log_loss - entropy)).exp_m1() / (-2.0 * entropy).exp_m1(),
            log_loss,
            auc: areas.iter().sum::<f64>() / areas.len() as f64,
            n,
            confusion: self.confusion,
        }
    }
}

/// The weights of the rows inside a class and outside it, at one rank of its probability.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Rank {
    pub inside: f64,
    pub outside: f64,
}

/// The area under the ROC curve, from ranks in rising order.
pub fn area(ranks: impl Iterator<Item = Rank>) -> f64 {
    let mut below = Rank::default();
    let mut area = 0.0;
    for Rank { inside, outside } in ranks {
        area += inside * (below.outside + 0.5 * outside);
        below.inside += inside;
        below.outside += outside;
    }
    area / (below.inside * below.outside)
}

/// One response's sums, which merge across sets of rows.
#[derive(Serialize, Deserialize)]
pub enum Totals {
    Continuous(ResidualSums),
    /// With each class's ranks, in bins.
    Categorical {
        sums: ClassSums,
        ranks: Vec<Vec<Rank>>,
    },
}

impl Totals {
    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Continuous(own), Self::Continuous(other)) => own.merge(&other),
            (
                Self::Categorical { sums, ranks },
                Self::Categorical {
                    sums: other,
                    ranks: more,
                },
            ) => {
                sums.log_loss += other.log_loss;
                let rows = sums.confusion.iter_mut().zip(&other.confusion);
                rows.for_each(|(own, other)| add_scaled(own, 1.0, other));
                for (own, other) in ranks.iter_mut().flatten().zip(more.iter().flatten()) {
                    own.inside += other.inside;
                    own.outside += other.outside;
                }
            }
            _ => unreachable!("a response is of one kind"),
        }
    }

    pub fn measures(self) -> Measures {
        match self {
            Self::Continuous(sums) => Measures::Continuous(sums.measures()),
            Self::Categorical { sums, ranks } => {
                let of_class = |class: usize| area(ranks[class].iter().copied());
                let areas: Vec<f64> = sums.ranked().into_iter().map(of_class).collect();
                Measures::Categorical(sums.measures(&areas))
            }
        }
    }
}
