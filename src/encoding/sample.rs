//! A bounded sample of a numeric column, for its quantiles and fences.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Cells;
use super::table::with_numbers;
use crate::data::Rows;
use crate::error::Result;
use crate::limits::MAGNITUDE;
use crate::parallel::Job;
use crate::simd::Real;

/// Quantiles come from at most this many rows, and from fewer where sorting would dominate a fit.
pub const SAMPLE: usize = 8192;
/// The fences lie this many 10%-to-90% ranges beyond that range: 14 sd from a normal mean.
pub const FENCE: f64 = 5.0;
/// A value that this many rows hold tells of none of them.
const SHARED_BY: usize = 3;
/// As a share of the 10%-to-90% range.
const COARSEST_ROUNDING: f64 = 1.0 / 64.0;
/// If more than this share of the weight is beyond the fences, those values set the range.
const MANY_FAR: f64 = 0.02;
/// One in this many rows is sampled, within limits.
const ROWS_PER_SAMPLED: usize = 8;
/// Moves a quantile that falls between two values to the inner one.
const INSIDE: f64 = 1e-9;

/// Sorted values with their cumulative weights.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sample(Vec<(f64, f64)>);

impl Sample {
    pub(super) fn new(mut pairs: Vec<(f64, f64)>) -> Self {
        pairs.retain(|pair| pair.0.abs() <= MAGNITUDE);
        if pairs.iter().all(|pair| pair.1 == pairs[0].1) {
            // Whole numbers sort several times as fast as pairs. Flipping makes them sort as floats
            // do.
            let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
            let mut keys: Vec<i64> = pairs
                .iter()
                .map(|pair| flip(pair.0.to_bits() as i64))
                .collect();
            keys.sort_unstable();
            pairs
                .iter_mut()
                .zip(keys)
                .for_each(|(pair, key)| pair.0 = f64::from_bits(flip(key) as u64));
        } else {
            pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        }
        let mut total = 0.0;
        for pair in &mut pairs {
            total += pair.1;
            pair.1 = total;
        }
        Self(pairs)
    }

    fn pairs(&self) -> impl Iterator<Item = (f64, f64)> {
        let before = [0.0].into_iter().chain(self.0.iter().map(|pair| pair.1));
        self.0
            .iter()
            .zip(before)
            .map(|(&(value, upto), before)| (value, upto - before))
    }

    pub fn weight(&self) -> f64 {
        self.0.last().map_or(0.0, |pair| pair.1)
    }

    /// Of a column's cells in these rows, weighted to stand for all of `rows`.
    pub fn of(cells: &Cells, rows: Rows, sampled: &[usize], weights: Option<&[f64]>) -> Self {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let mut sample = Self::new(with_numbers!(cells, view => {
            sampled.iter().map(|&row| (view[row].widen(), weight(row))).collect()
        }, _ => Vec::new()));
        let stands_for = rows.len() as f64 / sampled.len() as f64;
        sample.0.iter_mut().for_each(|pair| pair.1 *= stands_for);
        sample
    }

    /// Takes in the sample of other rows.
    pub fn merge(&mut self, other: &Self) {
        *self = Self::new(self.pairs().chain(other.pairs()).collect());
        self.thin(SAMPLE);
    }

    /// More values than this give way to evenly spaced quantiles.
    pub fn thin(&mut self, most: usize) {
        if self.0.len() > most {
            let step = self.weight() / most as f64;
            let last = (most - 1) as f64;
            let kept = |k: usize| (self.quantile(k as f64 / last), step * (k + 1) as f64);
            self.0 = (0..most).map(kept).collect();
        }
    }

    /// The first value at which the cumulative weight reaches the share, as if rows were repeated.
    pub(super) fn quantile(&self, share: f64) -> f64 {
        let Some(&(largest, total)) = self.0.last() else {
            return 0.0;
        };
        let position = self.0.partition_point(|pair| pair.1 < share * total);
        self.0.get(position).map_or(largest, |pair| pair.0)
    }

    /// A quantile that may be kept in a model. Where it is the value of a row or two, it is
    /// rounded about as coarsely as its neighbours are spaced, and at either end outwards.
    pub(super) fn rounded_quantile(&self, share: f64) -> f64 {
        let value = self.quantile(share);
        let Range { start: first, end } = self.positions(value);
        if end - first >= SHARED_BY || self.0.is_empty() {
            return value;
        }
        let below = value - self.0[first.saturating_sub(2)].0;
        let above = self.0[(end + 1).min(self.0.len() - 1)].0 - value;
        let [low, high] = self.bulk();
        let spacings = [below, above, COARSEST_ROUNDING * (high - low)].into_iter();
        let Some(spacing) = spacings.filter(|&spacing| spacing > 0.0).reduce(f64::min) else {
            return value;
        };
        let step = spacing.log2().ceil().exp2();
        let round = match (first, self.0.len() - end) {
            (0, _) => f64::floor,
            (_, 0) => f64::ceil,
            _ => f64::round,
        };
        step * round(value / step)
    }

    fn positions(&self, value: f64) -> Range<usize> {
        let first = self.0.partition_point(|pair| pair.0 < value);
        first..self.0.partition_point(|pair| pair.0 <= value)
    }

    /// Each distinct value with its number of rows, in rising order.
    pub(super) fn counts(&self) -> impl DoubleEndedIterator<Item = (f64, usize)> {
        self.0
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| (run[0].0, run.len()))
    }

    /// With these values as often as they are listed, in place of any rows that it has of them.
    pub(super) fn with(&self, values: &[f64]) -> Self {
        let listed = values.iter().map(|&value| (value, 1.0));
        Self::new(self.without(values).pairs().chain(listed).collect())
    }

    pub(super) fn has_distinct(&self, count: usize) -> bool {
        self.0.chunk_by(|a, b| a.0 == b.0).nth(count - 1).is_some()
    }

    pub(super) fn without(&self, values: &[f64]) -> Cow<'_, Self> {
        if values.is_empty() {
            return Cow::Borrowed(self);
        }
        let mut total = 0.0;
        let cumulate = |(value, weight): (f64, f64)| {
            total += weight;
            (value, total)
        };
        let others = self.pairs().filter(|pair| !values.contains(&pair.0));
        Cow::Owned(Self(others.map(cumulate).collect()))
    }

    /// The 10% and 90% points.
    pub(super) fn bulk(&self) -> [f64; 2] {
        [self.quantile(0.1 + INSIDE), self.quantile(0.9 - INSIDE)]
    }

    pub(super) fn fences(&self) -> [f64; 2] {
        let [low, high] = self.bulk();
        let mut range = high - low;
        // Where most cells hold about one value, the others alone show what is ordinary.
        let distance = |(value, weight): (f64, f64)| ((low - value).max(value - high), weight);
        let is_far = |pair: &(f64, f64)| pair.0 > FENCE * range;
        let has_far = self
            .0
            .first()
            .into_iter()
            .chain(self.0.last())
            .any(|&end| is_far(&distance(end)));
        let far = Self::new(if has_far {
            self.pairs().map(distance).filter(is_far).collect()
        } else {
            Vec::new()
        });
        if range == 0.0
            || (far.weight() > MANY_FAR * self.weight() && far.quantile(0.0) < far.quantile(1.0))
        {
            range = far.quantile(0.5);
        }
        if range > 0.0 {
            [low - FENCE * range, high + FENCE * range]
        } else {
            [f64::MIN, f64::MAX]
        }
    }
}

/// Each column's values in some of the rows.
pub fn samples(
    job: &Job,
    columns: &[Cells],
    rows: Rows,
    weights: Option<&[f64]>,
) -> Result<Vec<Sample>> {
    let sampled = sample_rows(
        rows,
        (rows.len() / ROWS_PER_SAMPLED).clamp(SAMPLE / 4, SAMPLE),
    );
    job.map(columns.len(), |column| {
        Ok(Sample::of(&columns[column], rows, &sampled, weights))
    })
}

/// All the rows, or one from each of `most` equal runs, at a place that no period can follow.
pub fn sample_rows(rows: Rows, most: usize) -> Vec<usize> {
    if rows.len() <= most {
        return rows.iter().collect();
    }
    let run = rows.len() as f64 / most as f64;
    let golden = (5f64.sqrt() - 1.0) / 2.0;
    (0..most)
        .map(|k| rows.get(((k as f64 + (k as f64 * golden).fract()) * run) as usize))
        .collect()
}

pub fn sample_list(rows: &[u32], most: usize) -> Vec<u32> {
    if rows.len() <= most {
        return rows.to_vec();
    }
    sample_rows(Rows::Listed(rows), most)
        .into_iter()
        .map(|row| row as u32)
        .collect()
}
