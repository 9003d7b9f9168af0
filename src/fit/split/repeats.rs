//! Rows that are equal in X and y: copies, which must not straddle a split, or natural repeats.

use std::collections::HashSet;

use crate::data::{Rows, Tile, View2};
use crate::encoding::{Cells, Encoding, Kind, Table, sample_rows};
use crate::error::Result;
use crate::parallel::Job;

/// The multiply-adds that hashing one cell is counted as.
const HASH_WORK: usize = 60;
/// The multiply-adds that sorting is counted as, for each row.
const SORT_WORK: usize = 500;
/// Rows between checks for an interruption.
const CHECK_ROWS: u32 = 4096;
/// Whether repeats are natural is judged on this many rows.
const SAMPLE: usize = 4096;
/// A column with no more values than this never counts as continuous.
const MOST_DISCRETE_VALUES: usize = 50;
/// Repeats are natural if a row would have this many equal ones by chance, on average.
const NATURAL_MATCHES: f64 = 0.05;

/// The columns that make a row what it is.
pub struct Identity<'a> {
    columns: Vec<Cells<'a>>,
    n_inputs: usize,
}

/// The same for all NaNs, and for both zeros.
fn bits(value: f64) -> u64 {
    if value.is_nan() {
        u64::MAX
    } else {
        (value + 0.0).to_bits()
    }
}

/// Whether these values, as bits, take up much of an even grid, as rounded numbers do.
fn fills_a_lattice(values: &[u64]) -> bool {
    /// The least gap must be this share of the median gap.
    const LEAST_FILLED: f64 = 0.1;
    let mut values: Vec<f64> = values.iter().map(|&bits| f64::from_bits(bits)).collect();
    values.retain(|value| value.is_finite());
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    let mut gaps: Vec<f64> = values
        .array_windows()
        .map(|[low, high]| high - low)
        .collect();
    gaps.sort_unstable_by(f64::total_cmp);
    gaps.first()
        .is_some_and(|least| *least >= LEAST_FILLED * gaps[gaps.len() / 2])
}

/// Takes one column's cells into the rows' hashes.
fn mix(keys: &mut [u64], tile: &Tile, cell: impl Fn(usize) -> u64) {
    for (key, &row) in keys.iter_mut().zip(&tile.index) {
        let product =
            u128::from(*key ^ cell(row as usize) ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        *key = product as u64 ^ (product >> 64) as u64;
    }
}

impl<'a> Identity<'a> {
    /// An ID column is left out: the model ignores it, so it does not make two rows differ.
    pub fn new(table: &Table<'a>, y: View2<'a, f64>, rows: &[u32]) -> Self {
        let mut columns = table.columns.clone();
        columns.retain(|cells| !cells.is_identifier(Rows::Listed(rows)));
        Self::of_columns(columns, y)
    }

    pub fn of_columns(mut columns: Vec<Cells<'a>>, y: View2<'a, f64>) -> Self {
        let n_inputs = columns.len();
        columns.extend(
            (0..y.ncols()).map(|column| Cells::F64(y.index_axis_move(ndarray::Axis(1), column))),
        );
        Self { columns, n_inputs }
    }

    /// The same for equal rows, even of different tables.
    pub fn hashes(&self, job: &Job, rows: &[u32]) -> Result<Vec<u64>> {
        let of_names = |cells: &Cells| match cells {
            Cells::Levels { names, .. } => names
                .iter()
                .map(|name| crc32fast::hash(name.as_bytes()))
                .collect(),
            _ => Vec::new(),
        };
        let of_names: Vec<Vec<u32>> = self.columns.iter().map(of_names).collect();
        job.map_tiles(
            Rows::Listed(rows),
            1,
            HASH_WORK * self.columns.len(),
            || (),
            |_, tile, keys: &mut [u64]| {
                for (cells, of_names) in self.columns.iter().zip(&of_names) {
                    match cells {
                        Cells::F64(values) => mix(keys, tile, |row| bits(values[row])),
                        Cells::F32(values) => mix(keys, tile, |row| bits(values[row].into())),
                        Cells::Levels { codes, .. } => mix(keys, tile, |row| {
                            of_names
                                .get(codes[row] as usize)
                                .map_or(u64::MAX, |&hash| hash.into())
                        }),
                    }
                }
            },
        )
    }

    /// Of these inputs alone.
    pub fn inputs(&self, is_kept: impl Fn(&Cells) -> bool) -> Self {
        let mut columns = self.columns[..self.n_inputs].to_vec();
        columns.retain(is_kept);
        Self {
            n_inputs: columns.len(),
            columns,
        }
    }

    pub fn columns(&self) -> &[Cells<'a>] {
        &self.columns
    }

    /// [copy, first equal row] for each of `rows` that repeats an earlier one.
    pub fn equal_rows(&self, job: &Job, rows: &[u32]) -> Result<Vec<[u32; 2]>> {
        // A hash in the high bits, and the row's number in the low ones.
        let low = u64::from(rows.iter().max().map_or(1, |&last| last + 1)).next_power_of_two() - 1;
        let mut keys = self.hashes(job, rows)?;
        keys.iter_mut()
            .zip(rows)
            .for_each(|(key, &row)| *key = *key & !low | u64::from(row));
        let keys = job.uninterruptible(SORT_WORK * keys.len(), move || {
            keys.sort_unstable();
            keys
        })?;

        let equal = |a: u32, b: u32| {
            self.columns
                .iter()
                .all(|cells| bits(cells.get(a as usize)) == bits(cells.get(b as usize)))
        };
        let mut copies = Vec::new();
        let mut firsts = Vec::new();
        for run in keys
            .chunk_by(|a, b| a & !low == b & !low)
            .filter(|run| run.len() > 1)
        {
            firsts.clear();
            for (count, key) in (1u32..).zip(run) {
                let row = (key & low) as u32;
                match firsts.iter().find(|&&first| equal(first, row)) {
                    Some(&first) => copies.push([row, first]),
                    None => firsts.push(row),
                }
                if count % CHECK_ROWS == 1 {
                    job.check()?;
                }
            }
        }
        Ok(copies)
    }

    /// The same, unless the repeats are natural.
    pub fn copies(&self, job: &Job, rows: &[u32]) -> Result<Vec<[u32; 2]>> {
        let mut copies = self.equal_rows(job, rows)?;
        if let Some(&last) = rows.iter().max().filter(|_| !copies.is_empty()) {
            let mut is_copy = vec![false; last as usize + 1];
            copies
                .iter()
                .for_each(|&[row, _]| is_copy[row as usize] = true);
            let distinct: Vec<u32> = rows
                .iter()
                .copied()
                .filter(|&row| !is_copy[row as usize])
                .collect();
            if self.repeats_by_nature(&distinct, distinct.len()) {
                copies.clear();
            }
        }
        Ok(copies)
    }

    /// Whether one column of levels nearly tells these rows apart: the others are then facts about
    /// its levels, and each level's mean is wanted.
    pub fn is_named_by_a_column(&self, distinct: &[u32]) -> bool {
        let names_them = |cells: &Cells| {
            let codes = distinct.iter().map(|&row| bits(cells.get(row as usize)));
            matches!(cells, Cells::Levels { .. })
                && 2 * HashSet::<u64>::from_iter(codes).len() > distinct.len()
        };
        self.columns.iter().any(names_them)
    }

    /// Whether `count` independent rows like these would often be equal, as when all columns are
    /// categorical.
    pub fn repeats_by_nature(&self, distinct: &[u32], count: usize) -> bool {
        let sample = sample_rows(Rows::Listed(distinct), SAMPLE);
        // The expected number of other rows with the same X, were the columns independent.
        let mut matches = count as f64;
        for (index, cells) in self.columns.iter().enumerate() {
            let mut values: Vec<u64> = sample.iter().map(|&row| bits(cells.get(row))).collect();
            values.sort_unstable();
            let shares = || {
                values
                    .chunk_by(u64::eq)
                    .map(|run| run.len() as f64 / sample.len() as f64)
            };
            let is_discrete = || index < self.n_inputs && fills_a_lattice(&values);
            if !matches!(cells, Cells::Levels { .. })
                && shares().count() > (sample.len() / 2).max(MOST_DISCRETE_VALUES)
                && !is_discrete()
            {
                return false;
            }
            if index < self.n_inputs {
                matches *= shares().map(|share| share * share).sum::<f64>();
            }
        }
        matches >= NATURAL_MATCHES
    }

    /// A table of counts, one row for each cell, cannot be split by rows. This lists each row once
    /// for each of its cases (for each few, in a large table), and gives how many times.
    pub fn unfold(&self, rows: &[u32], counts: &[f64]) -> Option<(Vec<u32>, Vec<f64>)> {
        /// A larger table is listed once for every few cases, to give about this many rows.
        const MOST_CASES: f64 = 50_000.0;
        let each = || rows.iter().map(|&row| counts[row as usize]);
        let are_counts =
            each().all(|count| count.fract() == 0.0) && each().any(|count| count > 1.0);
        if !are_counts || !self.repeats_by_nature(rows, rows.len()) {
            return None;
        }
        let per_repeat = (each().sum::<f64>() / MOST_CASES).max(1.0);
        let mut listed = Vec::new();
        let mut times = vec![1.0; counts.len()];
        for (&row, count) in rows.iter().zip(each()) {
            times[row as usize] = (count / per_repeat).ceil();
            listed.extend(std::iter::repeat_n(row, times[row as usize] as usize));
        }
        Some((listed, times))
    }
}

/// What a model reads of each row, and its response, as one number.
pub fn row_hashes(
    job: &Job,
    encoding: &Encoding,
    table: &Table,
    y: View2<f64>,
) -> Result<Vec<u64>> {
    let columns = table.columns.iter().zip(&encoding.columns);
    let used = columns.filter(|(_, column)| !matches!(column.kind, Kind::Ignored(_)));
    Identity::of_columns(used.map(|(cells, _)| cells.view()).collect(), y.view())
        .hashes(job, &Vec::from_iter(0..table.rows as u32))
}
