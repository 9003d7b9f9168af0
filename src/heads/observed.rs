//! The responses as the user gave them.

use serde::{Deserialize, Serialize};

use crate::data::{Rows, View1, View2};
use crate::encoding::{is_too_large, reject_cells};
use crate::error::Result;

/// The responses, with what goes beside them in each row.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    /// Rows × responses. A class is given by its number.
    pub y: View2<'a, f64>,
    /// Rows × outputs, on the link's scale.
    pub offset: Option<View2<'a, f64>>,
    pub weights: Option<&'a [f64]>,
}

/// Sums that give the mean of |y| and the mean exposure, which scale a response under the log link.
/// They merge across partitions.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LogLinkSums {
    weight: f64,
    /// Σ weight·|y|
    absolute: f64,
    largest_offset: f64,
    /// Σ weight·exp(offset − largest offset)
    exposure: f64,
}

impl LogLinkSums {
    pub fn new(
        y: View1<f64>,
        offset: Option<View1<f64>>,
        weights: Option<&[f64]>,
        rows: Rows,
    ) -> Self {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let sum =
            |value: &dyn Fn(usize) -> f64| rows.iter().map(|row| weight(row) * value(row)).sum();
        let offset = |row: usize| offset.map_or(0.0, |offset| offset[row]);
        let largest_offset = rows.iter().map(offset).fold(f64::MIN, f64::max);
        Self {
            weight: sum(&|_| 1.0),
            absolute: sum(&|row| y[row].abs()),
            largest_offset,
            exposure: sum(&|row| (offset(row) - largest_offset).exp()),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let largest = self.largest_offset.max(other.largest_offset);
        let exposure = |size: &Self| size.exposure * (size.largest_offset - largest).exp();
        self.exposure = exposure(self) + exposure(other);
        self.largest_offset = largest;
        self.weight += other.weight;
        self.absolute += other.absolute;
    }

    pub fn mean_absolute(&self) -> f64 {
        self.absolute / self.weight
    }

    pub fn log_mean_exposure(&self) -> f64 {
        self.largest_offset + (self.exposure / self.weight).ln()
    }
}

pub fn check_offset(offset: View2<f64>, rows: Rows) -> Result<()> {
    let problem = "missing (NaN) or infinite";
    let way_out = "An exposure of zero has no logarithm: drop such rows";
    let is_bad = |value: f64| value.is_nan() || is_too_large(value);
    offset.columns().into_iter().try_for_each(|column| {
        reject_cells(
            "offset",
            rows.iter(),
            |row| column[row],
            is_bad,
            problem,
            way_out,
        )
    })
}
