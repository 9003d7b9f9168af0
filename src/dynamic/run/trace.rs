//! Where a run's predictions go.

use crate::dynamic::blend::Prediction;
use crate::dynamic::envelope::Excess;
use crate::dynamic::record::Record;
use crate::dynamic::scales::Scales;
use crate::encoding::Note;
use crate::error::Result;
use crate::limits;

/// What takes a run's predictions. `()` drops them.
pub trait Sink {
    fn take(&mut self, row: usize, predictions: &[Prediction], excess: Excess);
}

impl Sink for () {
    fn take(&mut self, _: usize, _: &[Prediction], _: Excess) {}
}

/// A run over the rows of a series.
pub struct Trace {
    /// Rows × outputs, standardised. They are NaN where nothing was predicted.
    pub values: Vec<f64>,
    /// Each row's extrapolation.
    pub scores: Vec<f64>,
    pub worst: Excess,
    pub notes: Vec<Note>,
}

impl Trace {
    pub fn new(record: &Record) -> Result<Self> {
        let mut values = limits::zeros(record.rows(), record.layout.outputs)?;
        values.fill(f64::NAN);
        let scores = limits::zeros(record.rows(), 1)?;
        Ok(Self {
            values,
            scores,
            worst: Excess::NONE,
            notes: Vec::new(),
        })
    }

    pub fn note(&mut self, row: usize, excess: Excess) {
        self.scores[row] = self.scores[row].max(excess.score);
        self.worst = self.worst.worse(excess);
    }

    pub fn for_user(&self, scales: &Scales) -> Vec<f64> {
        let outputs = (0..scales.outputs.len()).cycle();
        self.values
            .iter()
            .zip(outputs)
            .map(|(&value, k)| scales.to_user(k, value))
            .collect()
    }
}

impl Sink for Trace {
    #[inline]
    fn take(&mut self, row: usize, predictions: &[Prediction], excess: Excess) {
        for (value, prediction) in self.values[row * predictions.len()..]
            .iter_mut()
            .zip(predictions)
        {
            *value = prediction.blended;
        }
        self.note(row, excess);
    }
}
