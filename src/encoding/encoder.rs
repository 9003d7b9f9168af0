//! An encoding applied to one table.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::s;
use serde::Serialize;

pub use super::codes::CODED;
use super::table::{is_too_large, reject_infinite, with_numbers};
use super::{Cells, Column, Encoding, Kind, Numeric, Table};
use crate::data::{Rows, Tile, Values};
use crate::error::{Result, ensure};
use crate::parallel::{Job, rows_per_task};
use crate::simd::{Isa, Line, Precision, Real, TILE, slice, vectorised};

/// Each column is encoded for this many rows before the next, so that the rows stay in cache.
const RUN_ROWS: usize = 4 * TILE;
/// The largest encoded value in float32.
const FLOAT32_REACH: f64 = 1e12;
/// The largest encoded value in float64.
const FLOAT64_REACH: f64 = 1e100;
/// Every whole number below this is exact in a float, and so can name a level.
const LARGEST_WHOLE: f64 = 1e15;
/// The multiply-adds that encoding one cell is counted as.
const CELL_WORK: usize = 30;
/// The same, for a cell of a contiguous array.
const ARRAY_CELL_WORK: usize = 10;

/// Cells that training gave no meaning to, and that get a neutral one.
#[derive(Debug, Serialize)]
pub struct Note {
    pub column: usize,
    pub missing: usize,
    pub unseen: Vec<String>,
}

/// One cell of one row. NaN is a missing cell.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Number(f64),
    Text(&'a str),
}

/// Encoded values are kept within ± this, so that their squares fit the precision.
pub fn reach<T: Real>() -> f64 {
    if T::PRECISION == Precision::Float32 {
        FLOAT32_REACH
    } else {
        FLOAT64_REACH
    }
}

impl Encoding {
    /// `None` for a cell that training gave no meaning to, or that is of the wrong type.
    #[inline]
    pub fn encode_cell(&self, column: usize, cell: Cell) -> Option<f64> {
        match (&self.columns[column].kind, cell) {
            (Kind::Numeric(numeric), Cell::Number(value)) => {
                let is_known = if value.is_nan() {
                    numeric.missing_share > 0.0
                } else {
                    !is_too_large(value)
                };
                is_known.then(|| numeric.encode(value, reach::<f64>()))
            }
            (Kind::Levels(levels), Cell::Text(name)) => levels.encode_known(name),
            (Kind::Levels(levels), Cell::Number(value)) if value.is_nan() => {
                levels.missing_code().map(|code| code as f64)
            }
            (Kind::Levels(levels), Cell::Number(value))
                if value.fract() == 0.0 && value.abs() < LARGEST_WHOLE =>
            {
                levels.encode_known(&(value as i64).to_string())
            }
            (Kind::Ignored(_), _) => Some(0.0),
            _ => None,
        }
    }
}

/// [`Numeric::encode`] for a column with no codes, in a form that can be vectorised.
#[derive(Clone, Copy)]
struct Scale {
    centre: f64,
    factor: f64,
    reach: f64,
}

impl Scale {
    fn of<T: Real>(numeric: &Numeric) -> Self {
        Self {
            centre: numeric.centre,
            factor: numeric.factor(),
            reach: reach::<T>(),
        }
    }

    /// Returns whether any value is suspect.
    #[inline(always)]
    fn apply_to_line<T: Real>(
        self,
        raw: &Line<impl Real>,
        line: &mut Line<T>,
        rows: usize,
    ) -> bool {
        let mut suspect = false;
        for (to, &value) in line.0.iter_mut().zip(&raw.0[..rows]) {
            *to = self.apply(value.widen(), &mut suspect);
        }
        suspect
    }

    #[inline(always)]
    fn apply<T: Real>(self, value: f64, suspect: &mut bool) -> T {
        *suspect |= value.is_nan() | is_too_large(value);
        let z = (value - self.centre) * self.factor;
        let z = if z < -self.reach { -self.reach } else { z };
        T::of(if z > self.reach { self.reach } else { z })
    }
}

/// Encodes the cells of one table, and notes those that training never had.
pub struct Encoder<'a> {
    encoding: &'a Encoding,
    table: &'a Table<'a>,
    /// For each column of levels: the encoded value of each of the table's codes, then of a missing
    /// cell.
    lookups: Vec<Vec<f64>>,
    /// For each column of levels: the table's codes that training never had, in order.
    unseen: Vec<Vec<usize>>,
    /// Whether a column may have a cell that is new, NaN when encoded, or infinite.
    suspect: Vec<AtomicBool>,
}

impl<'a> Encoder<'a> {
    pub fn new(encoding: &'a Encoding, table: &'a Table<'a>) -> Result<Self> {
        let given = table.columns.len();
        let expected = encoding.columns.len();
        ensure!(
            given == expected,
            Data,
            "X has {given} columns, but the model has {expected}"
        );
        let mut lookups = vec![Vec::new(); expected];
        let mut unseen = vec![Vec::new(); expected];
        for (index, (column, cells)) in encoding.columns.iter().zip(&table.columns).enumerate() {
            match (&column.kind, cells) {
                (Kind::Levels(levels), Cells::Levels { names, .. }) => {
                    for (code, name) in names.iter().enumerate() {
                        lookups[index].push(levels.encode_known(name).unwrap_or_else(|| {
                            unseen[index].push(code);
                            levels.encode_unnamed()
                        }));
                    }
                    lookups[index].push(levels.missing_code().map_or(f64::NAN, |code| code as f64));
                }
                (Kind::Ignored(_), _) | (Kind::Numeric(_), Cells::F32(_) | Cells::F64(_)) => {}
                _ => ensure!(
                    false,
                    Data,
                    "column '{}' is not of the type it had in training",
                    column.name
                ),
            }
        }
        let suspect = unseen
            .iter()
            .map(|codes| (!codes.is_empty()).into())
            .collect();
        Ok(Self {
            encoding,
            table,
            lookups,
            unseen,
            suspect,
        })
    }

    /// Encodes a new level as NaN even where it could join a pool, so that it shows as new.
    pub fn marking_unseen(mut self) -> Self {
        for (lookup, unseen) in self.lookups.iter_mut().zip(&self.unseen) {
            unseen.iter().for_each(|&code| lookup[code] = f64::NAN);
        }
        self
    }

    /// Encodes these rows of one column.
    #[inline]
    pub fn fill<'t, T: Real>(
        &self,
        column: usize,
        rows: Range<usize>,
        to: impl Iterator<Item = &'t mut T>,
    ) {
        let mut suspect = false;
        match (
            &self.encoding.columns[column].kind,
            &self.table.columns[column],
        ) {
            (Kind::Numeric(numeric), cells) if !numeric.codes.is_empty() => {
                for (value, to) in rows.map(|row| cells.get(row)).zip(to) {
                    suspect |= value.is_nan() | is_too_large(value);
                    *to = T::of(numeric.encode(value, reach::<T>()));
                }
            }
            (Kind::Numeric(numeric), cells) => {
                let scale = Scale::of::<T>(numeric);
                with_numbers!(cells, view => {
                    let view = view.slice(s![rows]);
                    for (row, to) in (0..view.len()).zip(to) {
                        *to = scale.apply(view[row].widen(), &mut suspect);
                    }
                }, _ => ());
            }
            (Kind::Levels(_), Cells::Levels { codes, .. }) => {
                let lookup = &self.lookups[column];
                for (row, to) in rows.zip(to) {
                    let value = lookup[(codes[row] as usize).min(lookup.len() - 1)];
                    suspect |= value.is_nan();
                    *to = T::of(value);
                }
            }
            _ => {}
        }
        if suspect {
            self.suspect[column].store(true, Ordering::Relaxed);
        }
    }

    /// Encodes a tile of consecutive rows into a line for each column.
    pub fn fill_lines<T: Real>(
        &self,
        isa: Isa,
        tile: &Tile,
        lines: &mut [Line<T>],
        staging: &mut Vec<T>,
    ) {
        let rows = tile.index[0] as usize..tile.index[0] as usize + tile.rows;
        // An array is transposed in registers, if that rounds nothing.
        let whole = self
            .table
            .whole
            .filter(|whole| size_of::<T>() == 8 || matches!(whole.values, Values::F32(_)));
        whole.inspect(|whole| whole.load(isa, tile, lines, staging));
        let mut raw = Line([0.0; TILE]);
        for (column, line) in lines.iter_mut().enumerate() {
            let cells = &self.table.columns[column];
            let scale = match &self.encoding.columns[column].kind {
                Kind::Numeric(numeric) if numeric.codes.is_empty() => Scale::of::<T>(numeric),
                _ => {
                    self.fill(column, rows.clone(), line.0.iter_mut());
                    continue;
                }
            };
            let suspect = if whole.is_some() {
                vectorised! { scale.apply_to_line(&{ *line }, line, tile.rows) }
            } else {
                with_numbers!(cells, view => {
                    match view.as_slice() {
                        Some(values) => slice::convert(&values[rows.clone()], &mut raw.0),
                        None => rows.clone().zip(&mut raw.0).for_each(|(row, raw)| *raw = view[row].widen()),
                }}, _ => ());
                vectorised! { scale.apply_to_line(&raw, line, tile.rows) }
            };
            if suspect {
                self.suspect[column].store(true, Ordering::Relaxed);
            }
        }
    }

    /// Encodes the whole table into a row-major matrix.
    pub fn fill_matrix<T: Real>(&self, job: &Job, matrix: &mut [T]) -> Result<()> {
        let width = self.table.columns.len();
        let step = rows_per_task(CELL_WORK * width);
        let has_codes =
            |column: &Column| matches!(&column.kind, Kind::Numeric(own) if !own.codes.is_empty());
        if let Some(whole) = self.table.whole
            && self.table.rows >= TILE
            && !self.encoding.columns.iter().any(has_codes)
        {
            return match whole.values {
                Values::F32(values) => self.fill_from_whole(job, values, matrix),
                Values::F64(values) => self.fill_from_whole(job, values, matrix),
            };
        }
        job.for_each_with(
            matrix.chunks_mut(step * width),
            &mut Vec::new(),
            || (),
            |_, task, chunk| {
                for (run, values) in chunk.chunks_mut(RUN_ROWS * width).enumerate() {
                    let first = task * step + run * RUN_ROWS;
                    let rows = first..first + values.len() / width;
                    for column in 0..width {
                        self.fill(
                            column,
                            rows.clone(),
                            values.chunks_exact_mut(width).map(|row| &mut row[column]),
                        );
                    }
                }
                job.check()
            },
        )
    }

    /// An array is one long run of numbers, along which the columns' scales repeat.
    fn fill_from_whole<Raw: Real, T: Real>(
        &self,
        job: &Job,
        raw: &[Raw],
        matrix: &mut [T],
    ) -> Result<()> {
        let columns = &self.encoding.columns;
        let reach = reach::<T>();
        let period = columns.len() * (RUN_ROWS).div_ceil(columns.len());
        let scale = |column: &Column| match &column.kind {
            Kind::Numeric(numeric) => (numeric.centre, numeric.factor()),
            _ => (0.0, 0.0),
        };
        let (centres, factors): (Vec<f64>, Vec<f64>) =
            columns.iter().map(scale).cycle().take(period).unzip();
        let step = period * rows_per_task(ARRAY_CELL_WORK * period);
        let tasks = matrix.chunks_mut(step).zip(raw.chunks(step));
        job.for_each_with(tasks, &mut Vec::new(), || (), |_, _, (encoded, raw)| {
            let suspect = vectorised! {
                let mut suspect = false;
                for (encoded, raw) in encoded.chunks_mut(period).zip(raw.chunks(period)) {
                    let scales = centres.iter().zip(&factors);
                    for ((to, value), (&centre, &factor)) in encoded.iter_mut().zip(raw).zip(scales) {
                        *to = Scale { centre, factor, reach }.apply(value.widen(), &mut suspect);
                    }
                }
                suspect
            };
            for (index, column) in columns.iter().enumerate().filter(|_| suspect) {
                match column.kind {
                    Kind::Numeric(_) => self.suspect[index].store(true, Ordering::Relaxed),
                    _ => encoded.iter_mut().skip(index).step_by(columns.len()).for_each(|to| *to = T::ZERO),
                }
            }
            job.check()
        })
    }

    /// After encoding: fails if these rows held an infinite value, and lists what was new in them.
    pub fn review(&self, rows: Rows) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for (index, (column, cells)) in self
            .encoding
            .columns
            .iter()
            .zip(&self.table.columns)
            .enumerate()
        {
            if !self.suspect[index].load(Ordering::Relaxed) {
                continue;
            }
            let mut note = Note {
                column: index,
                missing: 0,
                unseen: Vec::new(),
            };
            if let Cells::Levels { codes, names } = cells {
                let mut counts = vec![0; names.len() + 1];
                rows.iter()
                    .for_each(|row| counts[(codes[row] as usize).min(names.len())] += 1);
                let unseen = self.unseen[index].iter().filter(|&&code| counts[code] > 0);
                note.unseen = unseen.map(|&code| names[code].clone()).collect();
                if self.lookups[index][names.len()].is_nan() {
                    note.missing = counts[names.len()];
                }
            } else {
                reject_infinite(&column.name, cells, rows.iter())?;
                if matches!(&column.kind, Kind::Numeric(numeric) if numeric.missing_share == 0.0) {
                    note.missing = rows.iter().filter(|&row| cells.get(row).is_nan()).count();
                }
            }
            if note.missing > 0 || !note.unseen.is_empty() {
                notes.push(note);
            }
        }
        Ok(notes)
    }
}
