//! The rows that a baseline is fitted to.

use faer::{Mat, MatRef};

/// Standardised inputs and responses, and weights whose mean is one.
#[derive(Clone)]
pub struct Sample {
    pub x: Mat<f64>,
    pub y: Mat<f64>,
    pub weights: Vec<f64>,
}

impl Sample {
    pub(super) fn rows(&self) -> usize {
        self.weights.len()
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        let of = |matrix: &Mat<f64>| {
            Mat::from_fn(rows.len(), matrix.ncols(), |row, column| {
                matrix[(rows[row] as usize, column)]
            })
        };
        Self {
            x: of(&self.x),
            y: of(&self.y),
            weights: rows.iter().map(|&row| self.weights[row as usize]).collect(),
        }
    }

    /// The weighted sum of squares about these predictions.
    pub(super) fn misfit(&self, predictions: MatRef<f64>) -> f64 {
        let columns = self.y.col_iter().zip(predictions.col_iter());
        let of_column = |(y, predicted): (faer::ColRef<f64>, faer::ColRef<f64>)| {
            y.iter()
                .zip(predicted.iter())
                .zip(&self.weights)
                .map(|((y, p), weight)| weight * (y - p).powi(2))
                .sum::<f64>()
        };
        columns.map(of_column).sum()
    }
}
