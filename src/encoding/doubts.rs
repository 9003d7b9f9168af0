//! Values of a response that are probably not measurements. Only the user can say, so they are
//! named and kept.

use serde::Serialize;

use super::codes::is_code;
use super::{Cells, Codes, Numbers, Table};
use crate::data::{Rows, View2};
use crate::error::Result;
use crate::parallel::Job;

/// One value of a response that the user is warned of.
#[derive(Serialize)]
pub struct Doubt {
    pub response: usize,
    pub value: f64,
    /// Whether it is repeated, as a code for "missing" is, or else wild, as a slip is.
    pub is_code: bool,
    pub count: usize,
    pub first_row: usize,
}

/// A wild value raises no doubt where its row of `table` has a cell beyond the fences too.
pub fn doubts(job: &Job, y: View2<f64>, table: Option<&Table>, rows: Rows) -> Result<Vec<Doubt>> {
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let columns: Vec<Cells> = y.columns().into_iter().map(Cells::F64).collect();
    let numbers = Numbers {
        job,
        columns: &columns,
        rows,
        weights: None,
    };
    let no_responses = y.slice_move(ndarray::s![.., ..0]);
    let totals = numbers.totals(&numbers.samples()?, Codes::NotZero, Some(no_responses))?;
    let mut doubts = Vec::new();
    for (response, sums) in totals.iter().enumerate() {
        for value in sums.codes().iter().copied().chain(sums.isolated()) {
            let mut holders = rows.iter().filter(|&row| y[(row, response)] == value);
            let Some(first_row) = holders.next() else {
                continue;
            };
            let is_code = is_code(sums.codes(), value);
            doubts.push(Doubt {
                response,
                value,
                is_code,
                count: 1 + holders.count(),
                first_row,
            });
        }
    }
    if let Some(table) = table.filter(|_| doubts.iter().any(|doubt| !doubt.is_code)) {
        let inputs: Vec<Cells> = table.columns.iter().map(Cells::view).collect();
        let samples = Numbers {
            columns: &inputs,
            ..numbers
        }
        .samples()?;
        let is_far = |row: usize| {
            inputs.iter().zip(&samples).any(|(cells, sample)| {
                let [low, high] = sample.fences();
                cells.get(row) < low || cells.get(row) > high
            })
        };
        doubts.retain(|doubt| doubt.is_code || !is_far(doubt.first_row));
    }
    Ok(doubts)
}
