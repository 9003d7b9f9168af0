//! Inputs and targets as whole matrices, for the methods that work column by column.

use faer::{Mat, MatRef};

use super::context::FitContext;
use crate::data::Rows;
use crate::encoding::sample_list;
use crate::error::Result;
use crate::features::Features;

/// A sample of the rows is taken if they hold more numbers than this.
const MOST_NUMBERS: usize = 4_000_000;
const LEAST_SAMPLED_ROWS: usize = 2_000;

/// A least-squares problem that stands in for the heads' own losses.
pub struct Design {
    /// Rows × inputs.
    pub x: Mat<f64>,
    /// A column for each output: a number itself, or the indicator of a class.
    pub y: Mat<f64>,
    pub weights: Vec<f64>,
    /// Those that were sampled.
    pub rows: Vec<u32>,
}

impl Design {
    pub fn new(context: &FitContext, features: &Features, rows: &[u32]) -> Result<Self> {
        let data = context.data();
        let rows = sample_list(
            rows,
            (MOST_NUMBERS / features.len().max(1)).max(LEAST_SAMPLED_ROWS),
        );
        let outputs = Vec::from_iter(
            context
                .heads
                .iter()
                .flat_map(|head| (0..head.outputs.len()).map(move |position| (head, position))),
        );
        let y = Mat::from_fn(rows.len(), outputs.len(), |row, output| {
            let (head, position) = outputs[output];
            head.ideal_prediction(data.y.get(rows[row] as usize, head.response), position)
        });
        let weights = rows.iter().map(|&row| data.weight(row as usize)).collect();
        Ok(Self {
            x: inputs(context, features, &rows)?,
            y,
            weights,
            rows,
        })
    }
}

/// Rows × inputs.
pub fn inputs(context: &FitContext, features: &Features, rows: &[u32]) -> Result<Mat<f64>> {
    let values = features.matrix(context.job, &context.data().x, Rows::of(rows))?;
    Ok(MatRef::from_row_major_slice(&values, rows.len(), features.len()).to_owned())
}
