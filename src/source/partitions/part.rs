//! A packed partition: one block of words, which any store can hold, spill or map from a file.
//!
//! Its rows are sorted into buckets. A set of rows is named by its buckets, so that splits are made
//! without a list of all the rows.

use std::borrow::Cow;
use std::ops::Range;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::data::{Data, Matrix, Rows, View2};
use crate::error::{Result, ensure};
use crate::fit::context::Unit;
use crate::limits;
use crate::random::Seed;

/// This many buckets hold the training rows that may be held out.
pub const DEALT: usize = 250;
pub const BUCKETS: usize = DEALT + 3;
/// The sample has about this many numbers, and between this many training rows.
const SAMPLE_NUMBERS: usize = 4_000_000;
const LEAST_SAMPLE: usize = 10_000;
const MOST_SAMPLE: usize = 200_000;

/// The training rows in the sample, for rows of this many numbers.
pub fn sample_size(numbers: usize) -> usize {
    (SAMPLE_NUMBERS / numbers).clamp(LEAST_SAMPLE, MOST_SAMPLE)
}

/// Some rows of every part, which any split keeps together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket(u32);

impl Bucket {
    /// The training rows that are never held out.
    pub const PINNED: Self = Self(DEALT as u32);
    pub const VALIDATION: Self = Self(DEALT as u32 + 1);
    pub const TEST: Self = Self(DEALT as u32 + 2);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..BUCKETS as u32).map(Self)
    }

    /// The dealt ones, and then the pinned.
    pub fn training() -> impl Iterator<Item = Self> {
        Self::all().take(DEALT + 1)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Unit for Bucket {
    fn numbers(set: &[Self]) -> Cow<'_, [u32]> {
        set.iter().map(|bucket| bucket.0).collect()
    }

    fn numbered(numbers: Vec<u32>) -> Vec<Self> {
        numbers.into_iter().map(Self).collect()
    }
}

/// The row-major matrices of a part. Any but the first may be absent, and only it may be f32.
#[derive(Clone, Copy)]
pub enum Sheet {
    X,
    Targets,
    Weights,
    LinkOffset,
    /// These are as the user gave them, for the measures of fit.
    Y,
    Offset,
    SampleWeights,
}

const SHEETS: usize = 7;
/// Where each bucket starts, the bytes in a row of each sheet, and the bytes in a number of X.
const HEADER: usize = BUCKETS + 1 + SHEETS + 1;

/// Those matrices, as bytes.
#[derive(Clone, Copy)]
pub struct Sheets<'a> {
    bytes: [&'a [u8]; SHEETS],
    row_bytes: [usize; SHEETS],
    number_bytes: usize,
}

/// Consecutive rows of one source.
type Run = (usize, Range<usize>);

impl<'a> Sheets<'a> {
    /// In the order of [`Sheet`].
    pub fn new(rows: usize, x: Matrix<'a>, others: [Option<&'a [f64]>; SHEETS - 1]) -> Self {
        let bytes = std::array::from_fn(|sheet| match sheet {
            0 => x.bytes(),
            _ => bytemuck::cast_slice(others[sheet - 1].unwrap_or_default()),
        });
        let row_bytes = bytes.map(|sheet: &[u8]| sheet.len() / rows);
        Self {
            bytes,
            row_bytes,
            number_bytes: row_bytes[0] / x.columns,
        }
    }

    /// A part of the rows that each bucket lists.
    pub fn pack(self, buckets: &[Vec<u32>]) -> Result<Vec<u64>> {
        let runs = |rows: &Vec<u32>| {
            let runs = rows.chunk_by(|a, b| a + 1 == *b);
            runs.map(|run| (0, run[0] as usize..run[0] as usize + run.len()))
                .collect()
        };
        assemble(&[self], &Vec::from_iter(buckets.iter().map(runs)))
    }
}

fn assemble(sources: &[Sheets], buckets: &[Vec<Run>]) -> Result<Vec<u64>> {
    let mut header = vec![0];
    for runs in buckets {
        header.push(header[header.len() - 1] + runs.iter().map(|run| run.1.len()).sum::<usize>());
    }
    let rows = header[BUCKETS];
    if rows == 0 {
        return Ok(Vec::new());
    }
    limits::check(rows, limits::ROWS, "rows in a partition")?;
    let Sheets {
        row_bytes,
        number_bytes,
        ..
    } = sources[0];
    header.extend(row_bytes.into_iter().chain([number_bytes]));
    let lengths = row_bytes.map(|bytes| (rows * bytes).div_ceil(8));
    let mut words: Vec<u64> = limits::zeros(HEADER + lengths.iter().sum::<usize>(), 1)?;
    words
        .iter_mut()
        .zip(header)
        .for_each(|(word, entry)| *word = entry as u64);
    let mut start = HEADER;
    for (sheet, width) in row_bytes
        .into_iter()
        .enumerate()
        .filter(|sheet| sheet.1 > 0)
    {
        let mut rest: &mut [u8] = bytemuck::cast_slice_mut(&mut words[start..]);
        for (source, rows) in buckets.iter().flatten() {
            let own;
            (own, rest) = rest.split_at_mut(rows.len() * width);
            own.copy_from_slice(
                &sources[*source].bytes[sheet][rows.start * width..rows.end * width],
            );
        }
        start += lengths[sheet];
    }
    Ok(words)
}

/// A view of one packed partition.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    starts: &'a [u64],
    sheets: Sheets<'a>,
}

impl<'a> Part<'a> {
    /// `None` for a part with no rows, which has no words.
    pub fn open(words: &'a [u64]) -> Result<Option<Self>> {
        let Some((header, mut rest)) = words.split_at_checked(HEADER) else {
            return Ok(None);
        };
        let (starts, sizes) = header.split_at(BUCKETS + 1);
        let row_bytes: [usize; SHEETS] = std::array::from_fn(|sheet| sizes[sheet] as usize);
        let lengths = row_bytes.map(|width| starts[BUCKETS] as usize * width);
        let expected: usize = lengths.iter().map(|length| length.div_ceil(8)).sum();
        ensure!(
            expected == rest.len(),
            Data,
            "a packed partition has been damaged"
        );
        let bytes = lengths.map(|length| {
            let own;
            (own, rest) = rest.split_at(length.div_ceil(8));
            &bytemuck::cast_slice(own)[..length]
        });
        Ok(Some(Self {
            starts,
            sheets: Sheets {
                bytes,
                row_bytes,
                number_bytes: sizes[SHEETS] as usize,
            },
        }))
    }

    pub fn n_rows(&self) -> usize {
        self.starts[BUCKETS] as usize
    }

    pub fn bucket(&self, bucket: Bucket) -> Range<usize> {
        self.starts[bucket.index()] as usize..self.starts[bucket.index() + 1] as usize
    }

    /// The rows of these buckets, in their order.
    pub fn list(&self, buckets: &[Bucket]) -> Vec<u32> {
        let mut rows = Vec::with_capacity(
            buckets
                .iter()
                .map(|&bucket| self.bucket(bucket).len())
                .sum(),
        );
        for range in buckets.iter().map(|&bucket| self.bucket(bucket)) {
            rows.extend(range.start as u32..range.end as u32);
        }
        rows
    }

    /// Runs `task` on those rows, with no list if they are the first.
    pub fn with_rows<R>(&self, buckets: &[Bucket], task: impl FnOnce(Rows) -> R) -> R {
        let mut ranges = buckets
            .iter()
            .map(|&bucket| self.bucket(bucket))
            .filter(|rows| !rows.is_empty());
        let first = ranges.try_fold(0, |end, rows| (rows.start == end).then_some(rows.end));
        match first {
            Some(count) => task(Rows::First(count)),
            None => task(Rows::Listed(&self.list(buckets))),
        }
    }

    pub fn x(&self) -> Matrix<'a> {
        let Sheets {
            bytes,
            row_bytes,
            number_bytes,
        } = self.sheets;
        match number_bytes {
            4 => Matrix::new::<f32>(
                bytemuck::cast_slice(bytes[Sheet::X as usize]),
                row_bytes[0] / 4,
            ),
            _ => Matrix::new::<f64>(
                bytemuck::cast_slice(bytes[Sheet::X as usize]),
                row_bytes[0] / 8,
            ),
        }
    }

    pub fn numbers(&self, sheet: Sheet) -> Option<&'a [f64]> {
        let bytes = self.sheets.bytes[sheet as usize];
        (!bytes.is_empty()).then(|| bytemuck::cast_slice(bytes))
    }

    pub fn view(&self, sheet: Sheet) -> Option<View2<'a, f64>> {
        let values = self.numbers(sheet)?;
        ArrayView2::from_shape((self.n_rows(), values.len() / self.n_rows()), values).ok()
    }

    pub fn data(&self) -> Data<'a> {
        let matrix = |sheet| {
            self.numbers(sheet)
                .map(|values| Matrix::new(values, values.len() / self.n_rows()))
        };
        Data {
            x: self.x(),
            y: matrix(Sheet::Targets).unwrap_or(Matrix::new::<f64>(&[], 0)),
            weights: self.numbers(Sheet::Weights),
            offset: matrix(Sheet::LinkOffset),
        }
    }

    /// Each row with its bucket's chance.
    pub fn draw(&self, shares: &[f64], seed: Seed) -> Result<Vec<u64>> {
        let draw = |row: usize| (seed.child(row).0 >> 32) as f64 / (1u64 << 32) as f64;
        let kept = |(bucket, &share): (Bucket, &f64)| {
            let rows = if share > 0.0 {
                self.bucket(bucket)
            } else {
                0..0
            };
            rows.filter(|&row| draw(row) < share)
                .map(|row| row as u32)
                .collect()
        };
        self.sheets
            .pack(&Vec::from_iter(Bucket::all().zip(shares).map(kept)))
    }

    /// One row of every `count`. Each run of rows is dealt from another start, which no period in
    /// the data can follow.
    pub fn piece(&self, index: usize, count: usize) -> Result<Vec<u64>> {
        let chosen = |run: usize| {
            run * count
                + (index + ((run as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize)
                    % count
        };
        let kept = |bucket: Bucket| {
            let rows = self.bucket(bucket);
            let runs = rows.start / count..rows.end.div_ceil(count);
            runs.map(chosen)
                .filter(|row| rows.contains(row))
                .map(|row| row as u32)
                .collect()
        };
        self.sheets.pack(&Vec::from_iter(Bucket::all().map(kept)))
    }
}

pub fn join(parts: &[Part]) -> Result<Vec<u64>> {
    let runs = |bucket: Bucket| {
        parts
            .iter()
            .map(|part| part.bucket(bucket))
            .enumerate()
            .collect()
    };
    let sources: Vec<Sheets> = parts.iter().map(|part| part.sheets).collect();
    assemble(&sources, &Vec::from_iter(Bucket::all().map(runs)))
}
