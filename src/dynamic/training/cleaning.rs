//! Leaving faults, and rows of zero weight, out of a series.

use ndarray::Array2;

use super::faults;
use super::faults::fault::{Finding, Place};
use super::request::Request;
use crate::error::Result;
use crate::parallel::Job;

/// The series less its faults.
pub struct Cleaned {
    pub y: Array2<f64>,
    /// False for a row that is a gap.
    pub is_used: Vec<bool>,
    pub findings: Vec<Finding>,
}

/// Finds the faults. One in an output becomes a missing value, and one in an input a gap.
pub fn clean(job: &Job, request: &Request) -> Result<Cleaned> {
    let Request {
        settings,
        series,
        weights,
        validation_from,
        ..
    } = request;
    let rows = series.y.nrows();
    let mut is_used =
        Vec::from_iter((0..rows).map(|row| weights.is_none_or(|weights| weights[row] > 0.0)));
    let mut findings = Vec::new();
    if settings.find_faults {
        // Validation rows are searched apart, so that they cannot change what training leaves out.
        for part in [0..*validation_from, *validation_from..rows] {
            let is_inside =
                Vec::from_iter((0..rows).map(|row| is_used[row] && part.contains(&row)));
            findings.extend(faults::find(job, series, &is_inside)?);
        }
    }
    let mut y = series.y.to_owned();
    // In a series with no inputs, a row of zero weight is a missing output and does not break a run.
    if series.u.columns.is_empty() && request.equation.is_none() {
        (0..rows)
            .filter(|&row| !is_used[row])
            .for_each(|row| y.row_mut(row).fill(f64::NAN));
        is_used.fill(true);
    }
    for finding in &findings {
        for &row in &finding.rows {
            match finding.place {
                Place::Input(_) => is_used[row] = false,
                Place::Output(output) => y[(row, output)] = f64::NAN,
            }
        }
    }
    Ok(Cleaned {
        y,
        is_used,
        findings,
    })
}
