//! What a fit keeps so that intervals need no second step. `docs/intervals.md` gives the methods.

use serde::{Deserialize, Serialize};

use super::delta::Delta;
use crate::data::{Matrix, Rows, Values};
use crate::heads::{Heads, Scores};
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::members::Member;
use crate::simd::slice;

/// The two ways to an interval, and which of them may be trusted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Uncertainty {
    /// From rows that were held out.
    pub calibration: Option<Calibration>,
    pub delta: Option<Delta>,
    /// Whether training was cut short or cut down, so that its residuals understate the noise.
    pub needs_calibration: bool,
    /// Whether a level with no weight of its own gets the variance between the known ones too.
    pub widens_new_levels: bool,
}

/// What the residuals of held-out rows showed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    /// Their average is the typical size of a residual, for each head with noise. They read the
    /// columns and then those heads' predictions.
    pub scale: Vec<Member>,
    /// For each prediction. Each head makes and reads those in its own range.
    pub scores: Vec<Scores>,
    /// Turns the variance between a committee's folds into that of their mean.
    pub jackknife: f64,
    /// The sd of each response with noise, on the fitting scale.
    pub spreads: Vec<f64>,
    /// The share of a new response's variance that is allowed for bias in the estimated mean.
    pub bias_share: f64,
    /// If the rows depend on each other, the number of independent ones that they are worth.
    pub independent: Option<f64>,
}

impl Calibration {
    /// The heads of the members in `scale`, which predict this many sizes.
    pub fn scale_heads(count: usize) -> Heads {
        Heads::of_numbers(
            Criterion {
                loss: Loss::Poisson,
                link: Link::Log,
            },
            count,
        )
    }
}

/// Encoded rows with their predicted means as further columns: what a scale model reads.
pub fn with_means(x: &Matrix, rows: Rows, means: &[f64]) -> Vec<f64> {
    let width = means.len() / rows.len();
    let mut joined = vec![0.0; rows.len() * (x.columns + width)];
    for ((joined, row), predicted) in joined
        .chunks_exact_mut(x.columns + width)
        .zip(rows.iter())
        .zip(means.chunks(width))
    {
        let (own, rest) = joined.split_at_mut(x.columns);
        match x.values {
            Values::F32(values) => slice::convert(&values[row * x.columns..], own),
            Values::F64(values) => own.copy_from_slice(&values[row * x.columns..][..x.columns]),
        }
        rest.copy_from_slice(predicted);
    }
    joined
}
