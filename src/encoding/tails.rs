//! Whether a column's far values are a real tail or typing slips.
//!
//! A *slip* is one of a few values that lie beyond a fence and are *isolated*: further from the
//! next value than the column's own tail can explain. It is believed after all if its row's
//! response is unusual too.
//!
//! With d₁ ≥ d₂ ≥ … the distances from the median, the spacings k·ln(dₖ/dₖ₊₁) of a Pareto-like tail
//! are independent exponentials (Rényi), whose mean is Hill's estimate of the tail's weight. The
//! furthest k values are isolated if their spacing is many times the mean of those after it.

use ndarray::Axis;
use serde::{Deserialize, Serialize};

use super::sample::{FENCE, samples};
use super::{Cells, Sample};
use crate::data::{Rows, View1, View2};
use crate::error::Result;
use crate::parallel::Job;

/// A tail is long from this many 10%-to-90% ranges beyond that range: 6.4 sd from a normal mean.
const LONG: f64 = 2.0;
/// A response is unusual from this many: 3.8 sd.
const UNUSUAL: f64 = 1.0;
/// This many far rows are a population and not slips.
const POPULATION: usize = 5;
/// Values that Hill's estimate is made from.
const FURTHEST: usize = 25;
/// The estimate is drawn towards that of a lognormal with σ near one, as if by this many spacings.
const PRIOR_SPACING: f64 = 0.4;
const PRIOR_COUNT: f64 = 5.0;
/// An isolating spacing, in means. A true tail has one about once in 500 times.
const ISOLATING: f64 = 7.0;
/// Student's t at which the response is taken to change along a tail.
const SIGNIFICANT: f64 = 4.0;
/// A variance below this share of the mean square is rounding.
const ROUNDING: f64 = 1e-9;
/// A tail's end is rounded outwards to about one in this many of its distance.
const END_STEPS: f64 = 16.0;

/// One side of a column whose real values reach far out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    /// The furthest value that is not a slip, rounded outwards.
    pub end: f64,
    pub has_slip: bool,
    /// Whether enough rows are beyond the fence to be fitted apart.
    pub is_populated: bool,
    /// Whether the rows beyond the fence have a response that the fence's would not do for.
    pub moves_response: bool,
}

/// Landmarks of a column. In the pairs, side 0 is below and side 1 above.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bounds {
    pub median: f64,
    bulk: [f64; 2],
    pub fences: [f64; 2],
}

impl Bounds {
    pub fn of(sample: &Sample) -> Self {
        Self {
            median: sample.quantile(0.5),
            bulk: sample.bulk(),
            fences: sample.fences(),
        }
    }

    /// The distance from the median of the point this many ranges beyond the bulk.
    fn distance(&self, side: usize, ranges: f64) -> f64 {
        let range = (self.fences[side] - self.bulk[side]).abs() / FENCE;
        (self.bulk[side] - self.median).abs() + ranges * range
    }

    fn is_beyond(&self, value: f64, ranges: f64) -> bool {
        (value - self.median).abs() > self.distance(usize::from(value > self.median), ranges)
    }

    pub fn is_long(&self, ends: [f64; 2]) -> bool {
        ends.iter()
            .any(|&end| end.is_finite() && self.is_beyond(end, LONG))
    }
}

/// One response's values, with the bounds that tell which of them are unusual.
pub struct Response<'a> {
    values: View1<'a, f64>,
    bounds: Bounds,
}

pub fn responses<'a>(job: &Job, y: View2<'a, f64>, rows: Rows) -> Result<Vec<Response<'a>>> {
    let column = |index| y.index_axis_move(Axis(1), index);
    let cells: Vec<Cells> = (0..y.ncols())
        .map(|index| Cells::F64(column(index)))
        .collect();
    let response = |(index, sample)| Response {
        values: column(index),
        bounds: Bounds::of(sample),
    };
    Ok(samples(job, &cells, rows, None)?
        .iter()
        .enumerate()
        .map(response)
        .collect())
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct FarValue {
    value: f64,
    distance: f64,
    has_unusual_response: bool,
}

/// Sums for the correlation of a response y with u = ln(distance).
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Trend {
    u: f64,
    y: f64,
    uu: f64,
    uy: f64,
    yy: f64,
}

impl Trend {
    fn merge(&mut self, other: &Self) {
        self.u += other.u;
        self.y += other.y;
        self.uu += other.uu;
        self.uy += other.uy;
        self.yy += other.yy;
    }

    /// t² = (n − 2)·r²/(1 − r²)
    fn is_significant(&self, n: f64) -> bool {
        let of_u = self.uu - self.u * self.u / n;
        let of_y = self.yy - self.y * self.y / n;
        let r_squared = (self.uy - self.u * self.y / n).powi(2) / (of_u * of_y);
        let both_vary = of_u > ROUNDING * self.uu && of_y > ROUNDING * self.yy;
        both_vary && (n - 2.0) * r_squared > SIGNIFICANT.powi(2) * (1.0 - r_squared)
    }
}

/// What some rows show of one side of a column. Those of other rows can be merged in.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct TailSums {
    /// Furthest first.
    furthest: Vec<FarValue>,
    /// Of the rows beyond the fence: their count, those with an unusual response, and each
    /// response's trend.
    rows: usize,
    unusual: usize,
    trends: Vec<Trend>,
}

impl TailSums {
    /// For both sides. `cells` gives row numbers and values.
    pub fn gather(
        bounds: &Bounds,
        cells: impl Iterator<Item = (usize, f64)>,
        responses: &[Response],
    ) -> [Self; 2] {
        let mut sides: [Self; 2] = Default::default();
        let fences = [0, 1].map(|side| bounds.distance(side, FENCE));
        let mut nearest_kept = [0, 1].map(|side| bounds.distance(side, 0.0));
        for (row, value) in cells {
            let side = usize::from(value > bounds.median);
            let distance = (value - bounds.median).abs();
            if distance.is_nan() || distance <= nearest_kept[side].min(fences[side]) {
                continue;
            }
            let has_unusual_response = responses
                .iter()
                .any(|y| y.bounds.is_beyond(y.values[row], UNUSUAL));
            let own = &mut sides[side];
            if distance > fences[side] {
                own.rows += 1;
                own.unusual += usize::from(has_unusual_response);
                own.trends.resize(responses.len(), Trend::default());
                for (trend, Response { values, bounds }) in own.trends.iter_mut().zip(responses) {
                    let u = (distance / fences[side]).ln();
                    let y = values[row].clamp(bounds.fences[0], bounds.fences[1]) - bounds.median;
                    trend.merge(&Trend {
                        u,
                        y,
                        uu: u * u,
                        uy: u * y,
                        yy: y * y,
                    });
                }
            }
            own.keep(FarValue {
                value,
                distance,
                has_unusual_response,
            });
            if let Some(last) = own.furthest.get(FURTHEST - 1) {
                nearest_kept[side] = last.distance;
            }
        }
        sides
    }

    fn keep(&mut self, value: FarValue) {
        let place = self
            .furthest
            .partition_point(|kept| kept.distance >= value.distance);
        self.furthest.insert(place, value);
        self.furthest.truncate(FURTHEST);
    }

    pub fn merge(&mut self, other: &Self) {
        other.furthest.iter().for_each(|&value| self.keep(value));
        self.rows += other.rows;
        self.unusual += other.unusual;
        self.trends
            .resize(self.trends.len().max(other.trends.len()), Trend::default());
        self.trends
            .iter_mut()
            .zip(&other.trends)
            .for_each(|(own, other)| own.merge(other));
    }

    fn count_isolated(&self, bounds: &Bounds, side: usize) -> usize {
        let mut distances: Vec<f64> = self.furthest.iter().map(|far| far.distance).collect();
        if distances.len() < FURTHEST {
            // Where there is nothing but far values, as among zeros, the next is a typical step.
            let edge = bounds.distance(side, 0.0);
            distances.push(if edge > 0.0 {
                edge
            } else {
                bounds.distance(side, 1.0)
            });
        }
        let spacing = |(k, pair): (u32, &[f64])| f64::from(k) * (pair[0] / pair[1]).ln().max(0.0);
        let spacings: Vec<f64> = (1..).zip(distances.windows(2)).map(spacing).collect();
        let is_isolated = |&count: &usize| {
            let later = &spacings[count..];
            let mean = (later.iter().sum::<f64>() + PRIOR_COUNT * PRIOR_SPACING)
                / (later.len() as f64 + PRIOR_COUNT);
            spacings[count - 1] > ISOLATING * mean
        };
        (1..=self.rows.min(POPULATION - 1).min(spacings.len()))
            .rfind(is_isolated)
            .unwrap_or(0)
    }

    pub fn furthest(&self) -> impl Iterator<Item = f64> {
        self.furthest.iter().map(|far| far.value)
    }

    pub fn isolated(&self, bounds: &Bounds, side: usize) -> impl Iterator<Item = f64> + use<'_> {
        self.furthest[..self.count_isolated(bounds, side)]
            .iter()
            .map(|far| far.value)
    }

    /// `None` unless the values that are believed make a long tail.
    pub fn finish(&self, bounds: &Bounds, side: usize) -> Option<Tail> {
        let isolated = &self.furthest[..self.count_isolated(bounds, side)];
        let slips = isolated
            .iter()
            .take_while(|far| !far.has_unusual_response)
            .count();
        let last = self
            .furthest
            .get(slips)
            .filter(|far| bounds.is_beyond(far.value, LONG))?;
        let rows = self.rows - slips;
        let has_trend = || {
            self.trends
                .iter()
                .any(|trend| trend.is_significant(self.rows as f64))
        };
        // To a sixteenth, so that the model holds no row's value.
        let step = (last.distance / END_STEPS).log2().floor().exp2();
        let outwards = if side == 0 {
            (last.value / step).ceil() - 1.0
        } else {
            (last.value / step).floor() + 1.0
        };
        Some(Tail {
            end: step * outwards,
            has_slip: slips > 0,
            is_populated: rows >= POPULATION,
            moves_response: rows > 0
                && (2 * self.unusual >= rows || (rows >= POPULATION && has_trend())),
        })
    }
}
