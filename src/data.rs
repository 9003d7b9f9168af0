//! Rows as the kernels read them: row-major matrices, and lists of row numbers in place of copies.

use std::ops::Range;

use ndarray::{ArrayBase, Ix1, Ix2, ViewRepr};

use crate::simd::memory::prefetch;
use crate::simd::transpose::gather;
use crate::simd::{Isa, Line, Real, TILE, slice};

// The caller's arrays, with any strides. Naming the element type keeps the lifetime covariant.
pub type View1<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix1, T>;
pub type View2<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

/// A row-major matrix in either precision.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: Values<'a>,
    pub columns: usize,
}

impl<'a> Matrix<'a> {
    pub fn new<T: Real>(values: &'a [T], columns: usize) -> Self {
        let values = match size_of::<T>() {
            4 => Values::F32(bytemuck::cast_slice(values)),
            _ => Values::F64(bytemuck::cast_slice(values)),
        };
        Self { values, columns }
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        match self.values {
            Values::F32(values) => values[row * self.columns + column].into(),
            Values::F64(values) => values[row * self.columns + column],
        }
    }

    pub fn bytes(&self) -> &'a [u8] {
        match self.values {
            Values::F32(values) => bytemuck::cast_slice(values),
            Values::F64(values) => bytemuck::cast_slice(values),
        }
    }

    /// Asks for a row to be brought into the cache.
    #[inline]
    pub fn prefetch(&self, row: usize) {
        let bytes: &[u8] = match self.values {
            Values::F32(values) => {
                bytemuck::cast_slice(&values[row * self.columns..][..self.columns])
            }
            Values::F64(values) => {
                bytemuck::cast_slice(&values[row * self.columns..][..self.columns])
            }
        };
        bytes
            .iter()
            .step_by(64)
            .chain(bytes.last())
            .for_each(|byte| prefetch(byte));
    }

    /// Copies a tile's rows into a line for each column.
    pub fn load<T: Real>(
        &self,
        isa: Isa,
        tile: &Tile,
        lines: &mut [Line<T>],
        staging: &mut Vec<T>,
    ) {
        match self.values {
            Values::F32(values) => load(isa, values, tile, &mut lines[..self.columns], staging),
            Values::F64(values) => load(isa, values, tile, &mut lines[..self.columns], staging),
        }
    }
}

fn load<Stored: Real, T: Real>(
    isa: Isa,
    values: &[Stored],
    tile: &Tile,
    lines: &mut [Line<T>],
    staging: &mut Vec<T>,
) {
    let columns = lines.len();
    if let ([line], true) = (&mut *lines, tile.is_whole_run) {
        slice::convert(&values[tile.index[0] as usize..][..TILE], &mut line.0);
    } else if columns <= 2 {
        for (column, line) in lines.iter_mut().enumerate() {
            for (value, &row) in line.0.iter_mut().zip(tile.padded_index()) {
                *value = T::of(values[row as usize * columns + column].widen());
            }
        }
    } else if Stored::PRECISION == T::PRECISION {
        gather(
            isa,
            bytemuck::cast_slice(values),
            &tile.index,
            tile.rows,
            lines,
        );
    } else {
        staging.resize(TILE * (columns + 1), T::ZERO);
        for (staged, &row) in staging
            .chunks_exact_mut(columns)
            .zip(&tile.index[..tile.rows])
        {
            for (to, from) in staged.iter_mut().zip(&values[row as usize * columns..]) {
                *to = T::of(from.widen());
            }
        }
        gather(
            isa,
            staging,
            &Rows::First(tile.rows).tile(0..tile.rows).index,
            tile.rows,
            lines,
        );
    }
}

/// Everything that a fit reads. `y` has a column for each output, or one of class numbers.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub x: Matrix<'a>,
    pub y: Matrix<'a>,
    pub weights: Option<&'a [f64]>,
    /// Added to the outputs before the link.
    pub offset: Option<Matrix<'a>>,
}

impl Data<'_> {
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    pub fn total_weight(&self, rows: Rows) -> f64 {
        match self.weights {
            Some(weights) => rows.iter().map(|row| weights[row]).sum(),
            None => rows.len() as f64,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Rows<'a> {
    First(usize),
    Listed(&'a [u32]),
}

impl<'a> Rows<'a> {
    /// Recognises a list of all the first rows, which is quicker to read.
    pub fn of(rows: &'a [u32]) -> Self {
        let in_order = rows.iter().zip(0..).all(|(&row, position)| row == position);
        if in_order {
            Self::First(rows.len())
        } else {
            Self::Listed(rows)
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::First(count) => *count,
            Self::Listed(rows) => rows.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, position: usize) -> usize {
        match self {
            Self::First(_) => position,
            Self::Listed(rows) => rows[position] as usize,
        }
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = usize> + Clone + 'a {
        (0..self.len()).map(move |position| self.get(position))
    }

    fn tile(&self, positions: Range<usize>) -> Tile {
        let rows = positions.len();
        let start = positions.start;
        let mut index = [self.get(positions.end - 1) as u32; TILE];
        match self {
            Self::First(_) => index[..rows]
                .iter_mut()
                .zip(start as u32..)
                .for_each(|(i, r)| *i = r),
            Self::Listed(listed) => index[..rows].copy_from_slice(&listed[positions]),
        }
        Tile {
            index,
            rows,
            start,
            is_whole_run: rows == TILE && matches!(self, Self::First(_)),
        }
    }

    pub fn tiles(self, positions: Range<usize>) -> impl Iterator<Item = Tile> + 'a {
        let end = positions.end;
        positions
            .step_by(TILE)
            .map(move |start| self.tile(start..end.min(start + TILE)))
    }
}

/// Up to [`TILE`] row numbers. The last is repeated to the end, so that spare lanes hold real data.
#[derive(Clone)]
pub struct Tile {
    pub index: [u32; TILE],
    pub rows: usize,
    /// The position of the first row in the list that the tile was cut from.
    pub start: usize,
    is_whole_run: bool,
}

impl Tile {
    pub const EMPTY: Self = Self {
        index: [0; TILE],
        rows: 0,
        start: 0,
        is_whole_run: false,
    };

    /// Enough rows to fill whole vectors of any width.
    fn padded_index(&self) -> &[u32] {
        &self.index[..self.rows.next_multiple_of(16)]
    }
}
