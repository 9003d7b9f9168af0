//! What a fit is given.

use std::ops::Range;

use super::blocks;
use super::settings::Settings;
use crate::dynamic::diagram::equation::Equation;
use crate::dynamic::record::Record;
use crate::dynamic::scales::Series;

/// The settings and the data of one fit.
pub struct Request<'a> {
    pub settings: Settings,
    pub names: &'a [String],
    pub series: Series<'a>,
    /// For each row. One of zero is a gap.
    pub weights: Option<&'a [f64]>,
    /// Rows from this one on are never trained on.
    pub validation_from: usize,
    /// The row before which a forecast starts.
    pub end: usize,
    pub equation: Option<&'a dyn Equation>,
}

impl Request<'_> {
    /// The parts of the runs that come before the validation rows.
    pub fn training_parts(&self, record: &Record) -> Vec<Range<usize>> {
        blocks::within(&record.runs, 0..self.validation_from)
    }
}
