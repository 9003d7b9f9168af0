//! The kinds of head, and which of them each of the user's losses asks for.

use serde::{Deserialize, Serialize};

use super::classes::Classes;
use super::numeric::Numeric;
use super::response::Response;
use crate::error::{Result, ensure};
use crate::kernel::loss::{Criterion, Link, Loss};

/// Huber's threshold, in sd of the response, until a pilot fit has measured the noise.
const FIRST_HUBER_THRESHOLD: f64 = 1.0;

/// A head of any kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum HeadKind {
    Numeric(Numeric),
    Classes(Classes),
}

impl HeadKind {
    pub fn response(&self) -> &(dyn Response + 'static) {
        match self {
            Self::Numeric(head) => head,
            Self::Classes(head) => head,
        }
    }

    pub fn response_mut(&mut self) -> &mut dyn Response {
        match self {
            Self::Numeric(head) => head,
            Self::Classes(head) => head,
        }
    }
}

/// A loss as the user names it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LossName {
    SquaredError,
    Huber,
    AbsoluteError,
    Quantile,
    Expectile,
    Poisson,
    LogLoss,
}

impl LossName {
    /// Those that a regressor offers.
    pub const OF_NUMBERS: &[Self] = &[
        Self::SquaredError,
        Self::Huber,
        Self::AbsoluteError,
        Self::Quantile,
        Self::Expectile,
        Self::Poisson,
    ];

    pub fn has_level(self) -> bool {
        matches!(self, Self::Quantile | Self::Expectile)
    }

    pub fn has_curvature(self) -> bool {
        !matches!(self, Self::AbsoluteError | Self::Quantile)
    }
}

/// A loss with a link that suits it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct LossSettings {
    name: LossName,
    link: Link,
    /// Of a quantile or an expectile.
    level: f64,
}

impl LossSettings {
    /// With no link given, the loss's usual one.
    pub fn new(name: LossName, link: Option<Link>, level: f64) -> Result<Self> {
        let usual = match name {
            LossName::Poisson => Link::Log,
            LossName::LogLoss => Link::Softmax,
            _ => Link::Identity,
        };
        let link = link.unwrap_or(usual);
        let given = format!("{link:?}").to_lowercase();
        ensure!(
            name != LossName::Poisson || link == usual,
            Setting,
            "loss='poisson' needs link='log', not '{given}'"
        );
        Ok(Self { name, link, level })
    }

    pub fn name(self) -> LossName {
        self.name
    }

    pub fn link(self) -> Link {
        self.link
    }

    /// The head for a response, with no scale yet. `n_classes` matters to log loss alone.
    pub fn head(self, n_classes: usize) -> HeadKind {
        let loss = match self.name {
            LossName::LogLoss => {
                return HeadKind::Classes(Classes {
                    count: n_classes.max(2),
                });
            }
            LossName::SquaredError => Loss::SQUARED,
            LossName::Huber => Loss::huber(FIRST_HUBER_THRESHOLD),
            LossName::AbsoluteError => Loss::quantile(0.5),
            LossName::Quantile => Loss::quantile(self.level),
            LossName::Expectile => Loss::expectile(self.level),
            LossName::Poisson => Loss::Poisson,
        };
        HeadKind::Numeric(Numeric::new(Criterion {
            loss,
            link: self.link,
        }))
    }
}
