//! The variance at a level that the model has no weight for.
//!
//! Such a level is taken as one more draw from the known ones. By the law of total variance, its
//! variance is the mean of theirs plus the variance of their predictions.

use super::uncertainty::Batch;
use crate::data::{Matrix, Rows};
use crate::encoding::{Kind, Levels, sample_rows};
use crate::error::Result;

/// Predictions are made at up to this many of the known levels, and variances at that many.
const MOST_LEVELS: usize = 32;
const LEVELS_FOR_VARIANCE: usize = 3;

impl Batch<'_> {
    /// Raises the row-major `variances` of rows with a new or rare level. `variances_of` gives
    /// those of other rows.
    pub(super) fn widen_at_new_levels(
        &self,
        variances: &mut [f64],
        variances_of: &dyn Fn(&Batch) -> Result<Vec<f64>>,
    ) -> Result<()> {
        let (width, own) = (self.model.response.n_outputs, variances.to_vec());
        for (column, each) in self.model.encoding.columns.iter().enumerate() {
            let Kind::Levels(levels) = &each.kind else { continue };
            let pool = levels.pool_code().map(|code| code as f64);
            let is_new = |&row: &usize| {
                let code = self.x.get(row, column);
                code.is_nan() || Some(code) == pool
            };
            let rows: Vec<usize> = self.rows.iter().filter(is_new).collect();
            if rows.is_empty() || levels.kept.len() < 2 {
                continue;
            }
            let totals = self.over_levels(column, levels, &rows, variances_of)?;
            let places = rows.iter().flat_map(|row| row * width..(row + 1) * width);
            places.zip(totals).for_each(|(at, total)| variances[at] += (total - own[at]).max(0.0));
        }
        Ok(())
    }

    /// The total variance of some rows, as one column runs through its known levels.
    fn over_levels(
        &self,
        column: usize,
        levels: &Levels,
        rows: &[usize],
        variances_of: &dyn Fn(&Batch) -> Result<Vec<f64>>,
    ) -> Result<Vec<f64>> {
        let gather = |matrix: &Matrix| -> Vec<f64> {
            let cells = |&row: &usize| (0..matrix.columns).map(move |column| (row, column));
            rows.iter().flat_map(cells).map(|(row, column)| matrix.get(row, column)).collect()
        };
        let (mut x, offset) = (gather(&self.x), self.offset.as_ref().map(gather));
        let (columns, width) = (self.x.columns, self.model.response.n_outputs);
        let codes = sample_rows(Rows::First(levels.kept.len()), MOST_LEVELS);
        let [mut sums, mut squares, mut totals] = [(); 3].map(|()| vec![0.0; rows.len() * width]);
        for (index, &code) in codes.iter().enumerate() {
            x[column..].iter_mut().step_by(columns).for_each(|cell| *cell = code as f64);
            let batch = Batch {
                x: Matrix::new(&x, columns),
                rows: Rows::First(rows.len()),
                offset: offset.as_ref().map(|values| Matrix::new(values, width)),
                ..*self
            };
            let predictions = &batch.predict(&self.model.members)?;
            for (at, prediction) in predictions.iter().enumerate() {
                sums[at] += prediction;
                squares[at] += prediction * prediction;
            }
            if index < LEVELS_FOR_VARIANCE {
                let share = 1.0 / codes.len().min(LEVELS_FOR_VARIANCE) as f64;
                let own = variances_of(&Batch { predictions, ..batch })?;
                totals.iter_mut().zip(own).for_each(|(total, variance)| *total += share * variance);
            }
        }
        // A variance from few levels is uncertain. This factor stands in for Student's t.
        let count = codes.len() as f64;
        let allowance = ((count + 1.0) / (count - 1.0)).powi(2);
        for ((total, sum), square) in totals.iter_mut().zip(sums).zip(squares) {
            *total += allowance * (square - sum * sum / count).max(0.0) / (count - 1.0);
        }
        Ok(totals)
    }
}
