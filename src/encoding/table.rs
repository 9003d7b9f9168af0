//! A table as the caller holds it: borrowed columns of numbers, or of codes for text.

use std::ops::Range;

use crate::data::{Matrix, Values, View1};
use crate::error::{Error, Result};
use crate::limits::MAGNITUDE;

/// One column of the user's table, borrowed.
#[derive(Clone)]
pub enum Cells<'a> {
    /// NaN is a missing cell.
    F64(View1<'a, f64>),
    F32(View1<'a, f32>),
    /// Positions in `names`, which may repeat or go unused; any other code is a missing cell.
    Levels {
        codes: View1<'a, i32>,
        names: &'a [String],
    },
}

/// Evaluates an expression on a numeric column's view, whichever its precision.
macro_rules! with_numbers {
    ($cells:expr, $view:ident => $body:expr, _ => $otherwise:expr) => {
        match $cells {
            $crate::encoding::Cells::F64($view) => $body,
            $crate::encoding::Cells::F32($view) => $body,
            $crate::encoding::Cells::Levels { .. } => $otherwise,
        }
    };
}
pub(super) use with_numbers;

impl Cells<'_> {
    /// The same cells, borrowed for a shorter time.
    pub fn view(&self) -> Cells<'_> {
        match self {
            Self::F64(values) => Cells::F64(values.view()),
            Self::F32(values) => Cells::F32(values.view()),
            Self::Levels { codes, names } => Cells::Levels {
                codes: codes.view(),
                names,
            },
        }
    }

    /// A number or a level's code, and NaN for a missing cell.
    #[inline]
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Self::F64(values) => values[row],
            Self::F32(values) => values[row].into(),
            Self::Levels { codes, .. } if codes[row] < 0 => f64::NAN,
            Self::Levels { codes, .. } => codes[row].into(),
        }
    }
}

/// The user's table, borrowed column by column.
#[derive(Clone)]
pub struct Table<'a> {
    pub rows: usize,
    pub columns: Vec<Cells<'a>>,
    /// The same numbers, where they are all one row-major array.
    pub whole: Option<Matrix<'a>>,
}

impl Table<'_> {
    pub fn slice(&self, rows: Range<usize>) -> Self {
        let part = ndarray::s![rows.clone()];
        let columns = self.columns.iter().map(|cells| match *cells {
            Cells::F64(values) => Cells::F64(values.slice_move(part)),
            Cells::F32(values) => Cells::F32(values.slice_move(part)),
            Cells::Levels { codes, names } => Cells::Levels {
                codes: codes.slice_move(part),
                names,
            },
        });
        let cells = rows.start * self.columns.len()..rows.end * self.columns.len();
        let whole = self.whole.map(|whole| match whole.values {
            Values::F32(values) => Matrix::new(&values[cells], whole.columns),
            Values::F64(values) => Matrix::new(&values[cells], whole.columns),
        });
        Self {
            rows: rows.len(),
            columns: columns.collect(),
            whole,
        }
    }
}

pub fn is_too_large(value: f64) -> bool {
    value.abs() > MAGNITUDE
}

/// Fails if any of these rows is bad, saying how many are and which comes first.
pub fn reject_cells(
    what: &str,
    rows: impl Iterator<Item = usize>,
    value: impl Fn(usize) -> f64,
    is_bad: impl Fn(f64) -> bool,
    problem: &str,
    way_out: &str,
) -> Result<()> {
    let mut bad = rows.filter(|&row| is_bad(value(row)));
    let Some(first) = bad.next() else {
        return Ok(());
    };
    let count = 1 + bad.count();
    let found = value(first);
    let values = if count == 1 {
        "value that is"
    } else {
        "values that are"
    };
    let found = if found.abs() > 1e15 {
        format!("{found:e}")
    } else {
        found.to_string()
    };
    Err(Error::Data(format!(
        "{what} has {count} {values} {problem}, first {found} in row {first}. {way_out}"
    )))
}

pub fn reject_infinite(name: &str, cells: &Cells, rows: impl Iterator<Item = usize>) -> Result<()> {
    let problem = "infinite or beyond ±1e140";
    let way_out = "Correct such cells, or set them to NaN to mark them as missing";
    reject_cells(
        &format!("column '{name}'"),
        rows,
        |row| cells.get(row),
        is_too_large,
        problem,
        way_out,
    )
}
