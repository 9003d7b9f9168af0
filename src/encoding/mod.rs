//! From a table to numbers. An encoding is plain data, learnt from training rows alone.
//!
//! An encoded row has one number for each column: a standardised value or a level's code, and NaN
//! where there is neither. A code for "missing", such as −999, is infinite there.
//! [`Encoding::inputs`] says how a network's inputs follow from those.

mod codes;
mod doubts;
mod encoder;
mod levels;
mod numeric;

mod sample;
mod scale;
mod spelling;
mod table;
mod tails;

pub use codes::Codes;
pub use doubts::{Doubt, doubts};
pub use encoder::{CODED, Cell, Encoder, Note, reach};
pub use levels::{Levels, Rare, Tally};
pub use numeric::{Numbers, Numeric, QUANTILE_STEPS, Sums, Weighted};
pub use sample::{SAMPLE, Sample, sample_list, sample_rows};
pub use scale::Scale;
use serde::{Deserialize, Serialize};
pub use spelling::spellings;
pub use table::{Cells, Table, is_too_large, reject_cells, reject_infinite};
pub use tails::Tail;

use crate::data::{Rows, View2};
use crate::error::Result;
use crate::parallel::Job;
use crate::simd::Real;

/// A smaller first batch of a stream cannot show that a column's values never repeat.
const ROWS_TO_TELL_AN_ID: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Numeric(Numeric),
    Levels(Levels),
    Ignored(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Constant,
    Empty,
    /// Every level is rare, as in an ID.
    Identifier,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Encoding {
    pub columns: Vec<Column>,
}

/// The rows of a table that an encoding is learnt from.
#[derive(Clone, Copy)]
pub struct TrainingRows<'a, 'table> {
    pub names: &'a [String],
    pub table: &'a Table<'table>,
    pub rows: Rows<'a>,
    pub weights: Option<&'a [f64]>,
    /// The responses, which tell a real tail from a slip. Without them no tail is looked for.
    pub y: Option<View2<'a, f64>>,
    pub codes: Codes,
}

impl<'a, 'table> TrainingRows<'a, 'table> {
    pub fn new(names: &'a [String], table: &'a Table<'table>, rows: Rows<'a>) -> Self {
        Self {
            names,
            table,
            rows,
            weights: None,
            y: None,
            codes: Codes::Any,
        }
    }

    /// A summary of each numeric column.
    pub fn summarise(&self, job: &Job) -> Result<Vec<Option<Numeric>>> {
        let Self {
            names,
            table,
            rows,
            weights,
            y,
            codes,
        } = *self;
        let is_numeric = |&index: &usize| !matches!(table.columns[index], Cells::Levels { .. });
        let numeric: Vec<usize> = (0..names.len()).filter(is_numeric).collect();
        let cells: Vec<Cells> = numeric
            .iter()
            .map(|&index| table.columns[index].view())
            .collect();
        let numbers = Numbers {
            job,
            columns: &cells,
            rows,
            weights,
        };
        let mut summaries = vec![None; names.len()];
        for (&index, summary) in numeric.iter().zip(numbers.summarise(codes, y)?) {
            if summary.is_none() {
                reject_infinite(&names[index], &table.columns[index], rows.iter())?;
            }
            summaries[index] = summary;
        }
        Ok(summaries)
    }
}

impl Encoding {
    /// With `streaming`, columns that do not vary are kept, since later batches may differ.
    pub fn learn(job: &Job, training: &TrainingRows, streaming: bool) -> Result<Self> {
        let TrainingRows {
            names,
            table,
            rows,
            weights,
            ..
        } = *training;
        let summaries = training.summarise(job)?;
        let columns = job.map(names.len(), |index| {
            let kind = match (&summaries[index], &table.columns[index]) {
                (Some(numeric), _) if streaming => Kind::Numeric(numeric.clone()),
                (Some(numeric), _) => Kind::of_numbers(numeric.clone()),
                (None, Cells::Levels { codes, names }) => {
                    Kind::of_levels(&Tally::new(*codes, names, rows, weights), streaming)
                }
                (None, _) => Kind::Ignored(Reason::Empty),
            };
            Ok(Column {
                name: names[index].clone(),
                kind,
            })
        })?;
        Ok(Self { columns })
    }

    /// With these columns ignored as IDs.
    pub fn ignoring(mut self, identifiers: &[usize]) -> Self {
        for (index, column) in self.columns.iter_mut().enumerate() {
            if identifiers.contains(&index) {
                column.kind = Kind::Ignored(Reason::Identifier);
            }
        }
        self
    }

    /// Lets a later batch of a stream settle the scales. See [`Scale::settled_by`].
    pub fn settle(&mut self, job: &Job, batch: &TrainingRows) -> Result<()> {
        for (column, cells) in self.columns.iter_mut().zip(&batch.table.columns) {
            if let Kind::Numeric(numeric) = &mut column.kind
                && !numeric.scale().is_settled()
            {
                let values = numeric.ordinary_values(cells, batch.rows, batch.weights);
                numeric.set_scale(numeric.scale().settled_by(values.scale(job)?));
            }
        }
        Ok(())
    }

    /// Makes each slip beyond a real tail a missing cell, in encoded rows that are to be trained
    /// on. Limited to the tail's end, it would pass for that tail's weightiest row.
    pub fn blank_slips<T: Real>(&self, matrix: &mut [T], rows: Rows) {
        for (index, column) in self.columns.iter().enumerate() {
            let Kind::Numeric(numeric) = &column.kind else {
                continue;
            };
            for tail in numeric.tails.iter().flatten().filter(|tail| tail.has_slip) {
                let end = numeric.standardise(tail.end);
                for row in rows.iter() {
                    let cell = &mut matrix[row * self.columns.len() + index];
                    if cell.widen().is_finite() && cell.widen() / end > 1.0 {
                        *cell = T::of(f64::NAN);
                    }
                }
            }
        }
    }

    pub fn has_long_tail(&self) -> bool {
        self.columns.iter().any(|column| {
            matches!(&column.kind, Kind::Numeric(numeric) if numeric.tails != [None, None])
        })
    }

    /// For each column "numeric", "levels", or the reason that it is ignored.
    pub fn kinds(&self) -> Vec<&'static str> {
        let name = |column: &Column| match column.kind {
            Kind::Numeric(_) => "numeric",
            Kind::Levels(_) => "levels",
            Kind::Ignored(Reason::Constant) => "constant",
            Kind::Ignored(Reason::Empty) => "empty",
            Kind::Ignored(Reason::Identifier) => "identifier",
        };
        self.columns.iter().map(name).collect()
    }
}

impl Kind {
    pub fn of_numbers(numeric: Numeric) -> Self {
        if numeric.weight == 0.0 {
            Self::Ignored(Reason::Empty)
        } else if numeric.spread == 0.0 && numeric.missing_share + numeric.coded_share == 0.0 {
            Self::Ignored(Reason::Constant)
        } else {
            Self::Numeric(numeric)
        }
    }

    pub fn of_levels(tally: &Tally, streaming: bool) -> Self {
        let levels = Levels::new(tally);
        let may_repeat_later = streaming && tally.rows < ROWS_TO_TELL_AN_ID;
        match (levels.kept.len(), levels.rare.count) {
            (0, 0) => Self::Ignored(Reason::Empty),
            (0, _) if !may_repeat_later => Self::Ignored(Reason::Identifier),
            _ if levels.shares.len() == 1 && !streaming => Self::Ignored(Reason::Constant),
            _ => Self::Levels(levels),
        }
    }
}
