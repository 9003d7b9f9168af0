//! Standardising numbers by the weighted mean and sd of values limited to far fences.

use serde::{Deserialize, Serialize};

use super::codes::{CODED, Codes, is_code, is_on_the_line, is_unmistakable};
use super::sample::{SAMPLE, Sample, sample_rows, samples};
use super::table::{is_too_large, with_numbers};
use super::tails::{Bounds, Tail, TailSums};
use super::{Cells, Scale};
use crate::data::{Rows, View2};
use crate::error::Result;
use crate::limits::MAGNITUDE;
use crate::parallel::{Job, blocks};
use crate::simd::{Isa, Line, Real, TILE, V, flat, flat_mut, kernel, lines, vectors};

/// Quantiles are kept at steps of one over this.
pub const QUANTILE_STEPS: usize = 128;
/// A share below this is the rounding of a sum of weights.
const ROUNDING: f64 = 1e-13;
/// A value counts as a code if it is within this share of the code's distance from the ordinary
/// values, as 0.01 does where a stopped pump has read 0.
const CODE_REACH: f64 = 0.05;
/// Each column is read for this many tiles of rows before the next column.
const RUN_TILES: usize = 4;
/// A smaller range is taken for none, since its reciprocal could overflow.
const LEAST_RANGE: f64 = 1e-280;
/// Values that differ by no more than this many units of rounding are equal.
const ROUNDING_UNITS: f64 = 4.0;
/// The multiply-adds that summing one cell is counted as.
const CELL_WORK: usize = 30;
/// The rows are cut into at most this many blocks, whatever the threads.
const MOST_BLOCKS: usize = 64;

// The defaults open the pickles of baselines, which have no model file.
/// How a numeric column is encoded, with a summary of its training values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Numeric {
    pub centre: f64,
    /// Zero for a constant.
    pub spread: f64,
    pub fences: [f64; 2],
    /// From the minimum to the maximum, within [`Numeric::modelled_range`].
    pub quantiles: Vec<f64>,
    /// The total weight of the cells that hold an ordinary number.
    pub weight: f64,
    pub missing_share: f64,
    /// Values such as −999 that stand for "missing", and the share of the cells that hold one.
    #[serde(default)]
    pub codes: Vec<f64>,
    #[serde(default)]
    pub coded_share: f64,
    /// Below and above.
    #[serde(default)]
    pub tails: [Option<Tail>; 2],
}

impl Numeric {
    pub fn scale(&self) -> Scale {
        Scale {
            centre: self.centre,
            spread: self.spread,
            weight: self.weight,
        }
    }

    pub fn set_scale(&mut self, scale: Scale) {
        Scale {
            centre: self.centre,
            spread: self.spread,
            weight: self.weight,
        } = scale;
    }

    pub fn factor(&self) -> f64 {
        self.scale().factor()
    }

    pub fn standardise(&self, value: f64) -> f64 {
        self.scale().standardise(value)
    }

    /// A cell as it stands in an encoded row, kept within ±`reach`.
    #[inline]
    pub fn encode(&self, value: f64, reach: f64) -> f64 {
        if self.is_coded(value) {
            return CODED;
        }
        self.standardise(value).clamp(-reach, reach)
    }

    #[inline]
    fn is_coded(&self, value: f64) -> bool {
        let is_near = |code: &f64| {
            let gap = (self.quantiles[0] - code).max(code - self.quantiles[QUANTILE_STEPS]);
            (value - code).abs() <= CODE_REACH * gap
        };
        is_code(&self.codes, value) || self.codes.iter().any(is_near)
    }

    /// Codes such as −999 that these later rows are the first to hold.
    pub fn new_codes(&self, cells: &Cells, rows: Rows) -> Vec<f64> {
        let values = || {
            rows.iter()
                .map(|row| cells.get(row))
                .filter(|&value| !self.is_coded(value))
        };
        if !values().any(is_unmistakable) {
            return Vec::new();
        }
        let known = self.quantiles.iter().copied().filter(|_| self.weight > 0.0);
        let all = Sample::new(known.chain(values()).map(|value| (value, 1.0)).collect());
        Codes::Any
            .find(&all)
            .into_iter()
            .filter(|&code| is_unmistakable(code))
            .collect()
    }

    /// The cells of these rows that are neither missing, a code nor infinite.
    pub fn ordinary_values(&self, cells: &Cells, rows: Rows, weights: Option<&[f64]>) -> Weighted {
        let is_ordinary = |value: f64| value.abs() <= MAGNITUDE && !self.is_coded(value);
        let rows = rows.iter().filter(|&row| is_ordinary(cells.get(row)));
        Weighted::of(rows, |row| cells.get(row), weights)
    }

    /// The fences, moved out to the end of any tail in which the response goes on changing.
    pub fn modelled_range(&self) -> [f64; 2] {
        let [low, high] = self
            .tails
            .map(|tail| tail.filter(|tail| tail.moves_response));
        [
            low.map_or(self.fences[0], |tail| tail.end.min(self.fences[0])),
            high.map_or(self.fences[1], |tail| tail.end.max(self.fences[1])),
        ]
    }
}

/// Finite values, each with a weight.
pub struct Weighted {
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
}

impl Weighted {
    pub fn of(
        rows: impl Iterator<Item = usize>,
        value: impl Fn(usize) -> f64,
        weights: Option<&[f64]>,
    ) -> Self {
        let (values, weights) = rows
            .map(|row| (value(row), weights.map_or(1.0, |weights| weights[row])))
            .unzip();
        Self { values, weights }
    }

    /// Of the values limited to their own fences.
    pub fn scale(&self, job: &Job) -> Result<Scale> {
        if self.values.is_empty() {
            return Ok(Scale::default());
        }
        let columns = [Cells::F64((&self.values).into())];
        let rows = Rows::First(self.values.len());
        let numbers = Numbers {
            job,
            columns: &columns,
            rows,
            weights: Some(&self.weights),
        };
        let summary = numbers.summarise(Codes::None, None)?.remove(0);
        Ok(summary.map(|numeric| numeric.scale()).unwrap_or_default())
    }
}

/// Sums of (limited value − median)/unit, which neither cancel nor overflow.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sums {
    bounds: Bounds,
    codes: Vec<f64>,
    coded: f64,
    tails: [TailSums; 2],
    per_unit: f64,
    weight: f64,
    missing: f64,
    first: f64,
    second: f64,
    lowest: f64,
    highest: f64,
}

impl Sums {
    pub fn new(sample: &Sample, codes: Vec<f64>) -> Self {
        let sample = sample.without(&codes);
        let bounds = Bounds::of(&sample);
        let [low, high] = bounds.fences;
        let unit = sample.quantile(1.0).min(high) - sample.quantile(0.0).max(low);
        Self {
            bounds,
            codes,
            coded: 0.0,
            tails: Default::default(),
            per_unit: if unit > LEAST_RANGE { 1.0 / unit } else { 1.0 },
            weight: 0.0,
            missing: 0.0,
            first: 0.0,
            second: 0.0,
            lowest: f64::INFINITY,
            highest: f64::NEG_INFINITY,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.missing += other.missing;
        self.coded += other.coded;
        self.tails
            .iter_mut()
            .zip(&other.tails)
            .for_each(|(own, other)| own.merge(other));
        self.first += other.first;
        self.second += other.second;
        self.lowest = self.lowest.min(other.lowest);
        self.highest = self.highest.max(other.highest);
    }

    pub fn is_finite(&self) -> bool {
        self.weight == 0.0 || !is_too_large(self.lowest.abs().max(self.highest.abs()))
    }

    /// `None` if a value was infinite.
    pub fn finish(&self, sample: &Sample) -> Option<Numeric> {
        let present = self.weight > 0.0;
        let size = if present {
            self.lowest.abs().max(self.highest.abs())
        } else {
            0.0
        };
        // Values that differ only by rounding, such as 0.3 and 0.1 + 0.2, are one constant.
        let varies =
            self.highest - self.lowest > (ROUNDING_UNITS * f64::EPSILON * size).max(LEAST_RANGE);
        let mean = if varies {
            self.first / self.weight
        } else {
            0.0
        };
        let variance = if varies {
            (self.second / self.weight - mean * mean).max(0.0)
        } else {
            0.0
        };
        // Coded cells were summed as missing ones.
        let total = self.missing + self.weight;
        let mut numeric = Numeric {
            centre: self.bounds.median + mean / self.per_unit,
            spread: variance.sqrt() / self.per_unit,
            fences: self.bounds.fences,
            quantiles: Vec::new(),
            weight: self.weight,
            missing_share: Some((self.missing - self.coded) / total)
                .filter(|&share| share > ROUNDING || self.coded == 0.0)
                .unwrap_or(0.0),
            codes: self.codes.clone(),
            coded_share: if self.coded > 0.0 {
                self.coded / total
            } else {
                0.0
            },
            tails: [0, 1].map(|side| self.tails[side].finish(&self.bounds, side)),
        };
        let sample = sample.without(&self.codes);
        let [low, high] = numeric.modelled_range();
        let quantile = |step: usize| sample.rounded_quantile(step as f64 / QUANTILE_STEPS as f64);
        numeric.quantiles = (0..=QUANTILE_STEPS)
            .map(|step| quantile(step).clamp(low, high))
            .collect();
        numeric.quantiles.sort_by(f64::total_cmp);
        self.is_finite().then_some(numeric)
    }

    /// The values at either end that are far from all the others.
    pub(super) fn isolated(&self) -> impl Iterator<Item = f64> {
        (0..2).flat_map(|side| self.tails[side].isolated(&self.bounds, side))
    }

    pub(super) fn codes(&self) -> &[f64] {
        &self.codes
    }

    /// Makes coded cells NaN, and counts them.
    fn blank_codes(&mut self, values: &mut [f64], weights: &[f64]) {
        for (value, weight) in values.iter_mut().zip(weights) {
            if is_code(&self.codes, *value) {
                *value = f64::NAN;
                self.coded += weight;
            }
        }
    }
}

kernel! {
    /// Spare lanes have a weight of zero, and repeat a real value.
    fn add_lines<T, S>(simd, sums: &mut Sums, values: &[Line<T>], weights: &[Line<T>]) {
        let of = |value: f64| V::<T, S>::of(simd, value);
        let zero = of(0.0);
        let origin = of(sums.bounds.median);
        let per_unit = of(sums.per_unit);
        let [mut present, mut missing, mut first, mut second] = [zero; 4];
        let mut lowest = of(sums.lowest);
        let mut highest = of(sums.highest);
        for (values, weights) in values.iter().zip(weights) {
            for vector in 0..vectors::<T, S>(TILE) {
                let value = values.get(simd, vector);
                let weight = weights.get(simd, vector);
                lowest = value.if_less(lowest, value, lowest);
                highest = highest.if_less(value, value, highest);
                let z = (value.clamp(sums.bounds.fences[0], sums.bounds.fences[1]) - origin) * per_unit;
                let z = value.if_equal(value, z, zero);
                let own = value.if_equal(value, weight, zero);
                present = present + own;
                missing = missing + (weight - own);
                first = own.mul_add(z, first);
                second = (own * z).mul_add(z, second);
            }
        }
        sums.weight += present.sum().widen();
        sums.missing += missing.sum().widen();
        sums.first += first.sum().widen();
        sums.second += second.sum().widen();
        let mut ends = [Line::<T>::ONES; 2];
        ends[0].set(0, lowest);
        ends[1].set(0, highest);
        let lanes = |end: usize| ends[end].0[..V::<T, S>::LANES].iter().map(|value| value.widen());
        sums.lowest = lanes(0).fold(f64::INFINITY, f64::min);
        sums.highest = lanes(1).fold(f64::NEG_INFINITY, f64::max);
    }
}

/// Numeric columns, and the rows of them to summarise.
#[derive(Clone, Copy)]
pub struct Numbers<'a> {
    pub job: &'a Job<'a>,
    pub columns: &'a [Cells<'a>],
    pub rows: Rows<'a>,
    pub weights: Option<&'a [f64]>,
}

impl Numbers<'_> {
    /// The first pass.
    pub fn samples(&self) -> Result<Vec<Sample>> {
        samples(self.job, self.columns, self.rows, self.weights)
    }

    /// The second pass: adds these rows to each column's `empty` sums. Given responses, it also
    /// reads the far values of the columns that have any.
    pub fn add_up(&self, empty: Vec<Sums>, y: Option<View2<f64>>) -> Result<Vec<Sums>> {
        let mut totals = add_up(self, empty)?;
        let is_long = |sums: &Sums| sums.bounds.is_long([sums.lowest, sums.highest]);
        let Some(y) = y.filter(|_| totals.iter().any(is_long)) else {
            return Ok(totals);
        };
        let responses = super::tails::responses(self.job, y, self.rows)?;
        self.job.for_each_with(
            totals.iter_mut(),
            &mut Vec::new(),
            || (),
            |_, column, sums| {
                if is_long(sums) {
                    let cells = self
                        .rows
                        .iter()
                        .map(|row| (row, self.columns[column].get(row)));
                    let cells = cells.filter(|&(_, value)| !is_code(&sums.codes, value));
                    sums.tails = TailSums::gather(&sums.bounds, cells, &responses);
                }
                self.job.check()
            },
        )?;
        Ok(totals)
    }

    /// The second pass, made again if it meets a code that was too rare to show in the sample.
    pub(super) fn totals(
        &self,
        samples: &[Sample],
        allowed: Codes,
        y: Option<View2<f64>>,
    ) -> Result<Vec<Sums>> {
        let codes_in = |sample: &Sample, cells: &Cells| {
            let mut codes = allowed.find(sample);
            if let Some(y) = y {
                codes.retain(|&code| {
                    !is_on_the_line(code, cells, y, &sample_rows(self.rows, SAMPLE))
                });
            }
            codes
        };
        let columns = || samples.iter().zip(self.columns);
        let mut empty: Vec<Sums> = columns()
            .map(|(sample, cells)| Sums::new(sample, codes_in(sample, cells)))
            .collect();
        let totals = self.add_up(empty.clone(), y)?;
        let mut has_missed = false;
        for (((sample, cells), total), sums) in columns().zip(&totals).zip(&mut empty) {
            let furthest: Vec<f64> = total.tails.iter().flat_map(TailSums::furthest).collect();
            if furthest.is_empty() {
                continue;
            }
            let missed = codes_in(&sample.without(&total.codes).with(&furthest), cells);
            if !missed.is_empty() {
                *sums = Sums::new(sample, [&total.codes[..], &missed].concat());
                has_missed = true;
            }
        }
        if has_missed {
            self.add_up(empty, y)
        } else {
            Ok(totals)
        }
    }

    /// Both passes; `None` for a column that holds an infinite value.
    pub fn summarise(&self, codes: Codes, y: Option<View2<f64>>) -> Result<Vec<Option<Numeric>>> {
        let samples = self.samples()?;
        let totals = self.totals(&samples, codes, y)?;
        self.job.map(totals.len(), |column| {
            Ok(totals[column].finish(&samples[column]))
        })
    }
}

fn add_up(numbers: &Numbers, empty: Vec<Sums>) -> Result<Vec<Sums>> {
    let Numbers {
        job,
        columns,
        rows,
        weights,
    } = *numbers;
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let blocks: Vec<_> = blocks(rows.len(), CELL_WORK * columns.len(), MOST_BLOCKS).collect();
    let parts = job.map(blocks.len(), |block| {
        let mut part = empty.clone();
        // A few rows of all columns at a time, so that a row-major array is read only once.
        let isa = Isa::current();
        let mut values = lines::<f64>(RUN_TILES);
        let mut weights = lines::<f64>(RUN_TILES);
        for start in blocks[block].clone().step_by(RUN_TILES * TILE) {
            let count = (blocks[block].end - start).min(RUN_TILES * TILE);
            let run: [usize; RUN_TILES * TILE] =
                std::array::from_fn(|at| rows.get(start + at.min(count - 1)));
            for (at, own) in flat_mut(&mut weights).iter_mut().enumerate() {
                *own = if at < count { weight(run[at]) } else { 0.0 };
            }
            let used = count.div_ceil(TILE);
            for (sums, cells) in part.iter_mut().zip(columns) {
                let pairs = flat_mut(&mut values[..used]).iter_mut().zip(run);
                with_numbers!(cells, view => pairs.for_each(|(value, row)| *value = view[row].widen()), _ => ());
                if !sums.codes.is_empty() {
                    sums.blank_codes(flat_mut(&mut values[..used]), flat(&weights));
                }
                add_lines(isa, sums, &values[..used], &weights);
            }
            job.check()?;
        }
        Ok(part)
    })?;
    let mut totals = empty;
    for part in &parts {
        totals
            .iter_mut()
            .zip(part)
            .for_each(|(total, sums)| total.merge(sums));
    }
    Ok(totals)
}
