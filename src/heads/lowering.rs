//! Heads as steps on vectors, which the exports print.

use std::ops::Range;

use serde::Serialize;

use crate::kernel::loss::Link;

/// One change to a vector.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    /// Of the user's, if the model was fitted with one.
    AddOffset,
    Add {
        values: Vec<f64>,
    },
    Subtract {
        values: Vec<f64>,
    },
    Multiply {
        values: Vec<f64>,
    },
    /// z becomes (−z, z).
    Mirror,
    InvertLink {
        link: Link,
    },
}

impl Step {
    /// One step that is this on some entries and `next` on those after them, if there is one.
    fn beside(&self, next: &Self) -> Option<Self> {
        let joined = |first: &[f64], second: &[f64]| [first, second].concat();
        match (self, next) {
            (Self::Add { values }, Self::Add { values: more }) => Some(Self::Add {
                values: joined(values, more),
            }),
            (Self::Subtract { values }, Self::Subtract { values: more }) => Some(Self::Subtract {
                values: joined(values, more),
            }),
            (Self::Multiply { values }, Self::Multiply { values: more }) => Some(Self::Multiply {
                values: joined(values, more),
            }),
            (
                Self::Mirror
                | Self::InvertLink {
                    link: Link::Softmax,
                },
                _,
            ) => None,
            _ => (self == next).then(|| self.clone()),
        }
    }
}

/// The way from a member's outputs to the user's predictions.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Lowered {
    /// On each member's outputs.
    pub before_average: Vec<Step>,
    /// On the members' weighted mean.
    pub after_average: Vec<Step>,
}

/// That way for some neighbouring heads.
#[derive(Debug, PartialEq, Serialize)]
pub struct LoweredHeads {
    pub outputs: Range<usize>,
    #[serde(flatten)]
    pub steps: Lowered,
}

impl LoweredHeads {
    /// Both as one, if their steps differ only in their numbers. That keeps an export short.
    pub(super) fn beside(&self, next: &Self) -> Option<Self> {
        let both = |own: &[Step], other: &[Step]| -> Option<Vec<Step>> {
            (own.len() == other.len()).then_some(())?;
            own.iter()
                .zip(other)
                .map(|(own, other)| own.beside(other))
                .collect()
        };
        let steps = Lowered {
            before_average: both(&self.steps.before_average, &next.steps.before_average)?,
            after_average: both(&self.steps.after_average, &next.steps.after_average)?,
        };
        Some(Self {
            outputs: self.outputs.start..next.outputs.end,
            steps,
        })
    }
}
