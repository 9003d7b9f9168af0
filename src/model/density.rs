//! Gaussians and ranges that summarise a sample of rows, each scaled so that its edge is at one.

use serde::{Deserialize, Serialize};

use crate::data::{Matrix, Rows};
use crate::encoding::{Encoding, Kind};
use crate::error::Result;
use crate::features::{Form, Input};
use crate::kernel::{Basis, Kernel, Shape, Workspace};
use crate::parallel::Job;
use crate::random::Seed;
use crate::rbf::kmeans::{Lloyd, Points};
use crate::rbf::placement::Scatter;
use crate::simd::{Isa, Line, TILE, lines};

/// The share of ordinary rows that each description may flag.
pub const FALSE_ALARMS: f64 = 1.0 / 150.0;
/// A local Gaussian needs at least this many rows.
const ROWS_PER_GAUSSIAN: usize = 20;
/// There are at most this many local Gaussians.
pub const MOST_GAUSSIANS: usize = 16;
/// Fewer rows than this are never summarised apart.
pub const LEAST_ROWS: usize = 5;
/// A value counts as outside from this fraction of its input's range beyond that range.
const RANGE_MARGIN: f64 = 0.25;
/// A distance's spread is the value that this share of the rows exceed.
const SPREAD_TAIL: f64 = 0.05;
/// Calibration measures this many distances for each row, at the three positions below.
const DISTANCES: usize = 3;
/// To the nearest local Gaussian.
const LOCAL: usize = 0;
/// To the overall Gaussian.
const OVERALL: usize = 1;
/// Past the range of the worst input.
const PAST_RANGE: usize = 2;
/// A full covariance needs this many rows for each input.
const ROWS_PER_DIMENSION: usize = 3;
/// Past the largest value, a quantile grows by this share for each factor of e in rarity.
const TAIL_GROWTH: f64 = 0.2;
/// The clusters only place the Gaussians, so a few iterations are enough.
const LLOYD_ITERATIONS: usize = 6;
/// The clustering stops sooner if its centres move less than this.
const LLOYD_TOL: f64 = 1e-3;
/// A local Gaussian needs this many rows for each input.
const CLUSTER_ROWS_PER_DIMENSION: usize = 4;
/// The local Gaussians have full covariances up to this many inputs.
const MOST_FULL_LOCAL: usize = 32;
/// The overall Gaussian has a full covariance up to this many inputs.
const MOST_FULL_OVERALL: usize = 200;
/// The variance floor of an input that is not a plain number.
const INDICATOR_FLOOR: f64 = 0.05;
/// The variance floor of a continuous input.
const CONTINUOUS_FLOOR: f64 = 1e-4;
/// What is added to that floor for an input with very few values.
const DISCRETE_FLOOR: f64 = 0.2;
/// The floor of an input that does not vary is scaled by this.
const CONSTANT_FACTOR: f64 = 1e-6;
/// A range's margin is at least this, so that it can divide.
const LEAST_MARGIN: f64 = 1e-9;
/// Gaps are not looked for in the outer one in this many of the quantiles, at each end.
const TAILS_IN_ALL: usize = 20;
/// A gap is longer than this share of the inner range.
const LEAST_GAP: f64 = 0.1;
/// It is longer by this many mean spacings of the rows too, which chance seldom gives.
const CHANCE_GAP: f64 = 8.0;

/// The three descriptions of the training region: local Gaussians, one overall, and ranges.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parts {
    pub local: Basis,
    pub overall: Basis,
    /// For each input: the middle of its range, half that range, and the margin.
    pub(crate) ranges: Vec<[f64; 3]>,
    /// Empty stretches inside an input's range: the input, then as in `ranges`.
    pub gaps: Vec<(usize, [f64; 3])>,
}

pub fn gaussians(centres: Vec<f64>, scatters: &[Scatter], floor: &[f64]) -> Basis {
    let dims = floor.len();
    let scales: Vec<f64> = scatters
        .iter()
        .flat_map(|scatter| scatter.whitener(floor).0)
        .collect();
    let shape = if scales.len() == scatters.len() * dims {
        Shape::Diagonal
    } else {
        Shape::Full
    };
    Basis {
        dims,
        count: scatters.len(),
        centres,
        shape,
        scales,
        kernel: Kernel::Gaussian,
        normalised: false,
        tail: false,
    }
}

pub fn widen(basis: &mut Basis, factor: f64) {
    basis.scales.iter_mut().for_each(|scale| *scale /= factor);
}

/// Full covariances only where they are cheap and there are rows enough.
pub fn shape_for(dims: usize, most_dims: usize, rows: usize) -> Shape {
    if dims <= most_dims && rows >= ROWS_PER_DIMENSION * dims {
        Shape::Full
    } else {
        Shape::Diagonal
    }
}

/// Each row's distance to the nearest Gaussian, and which that is.
pub fn nearest(
    basis: &Basis,
    isa: Isa,
    space: &mut Workspace,
    rows: usize,
) -> [(f64, usize); TILE] {
    basis.measure(isa, space, rows);
    let mut least = Line([f64::INFINITY; TILE]);
    let mut which = Line([0.0; TILE]);
    crate::simd::distance::keep_nearest(isa, &space.distances, 0, rows, &mut least, &mut which);
    std::array::from_fn(|lane| (least.0[lane].sqrt(), which.0[lane] as usize))
}

/// The value that this share of fresh ones should stay below, going past the largest if they are
/// few.
fn upper_quantile(mut values: Vec<f64>, tail: f64) -> f64 {
    let beyond = tail * (values.len() + 1) as f64;
    let rank = values.len() - (beyond as usize).clamp(1, values.len());
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
        * (1.0 - TAIL_GROWTH * beyond.min(1.0).ln())
}

impl Parts {
    pub fn place(
        job: &Job,
        points: Points<f64>,
        floor: &[f64],
        ranges: Vec<[f64; 3]>,
        seed: Seed,
    ) -> Result<Self> {
        let dims = points.dims;
        let rows = points.count();
        let mixture = |count: usize, shape: Shape| -> Result<Basis> {
            let lloyd = Lloyd {
                max_iter: if count == 1 { 1 } else { LLOYD_ITERATIONS },
                tol: LLOYD_TOL,
            };
            let mut clustering = lloyd.cluster(job, points, count, 1, seed)?;
            // A stray row or two must not become a region, nor be kept.
            let mut sizes = vec![0; count];
            clustering
                .labels
                .iter()
                .for_each(|&label| sizes[label as usize] += 1);
            let is_kept = |index: usize| count == 1 || sizes[index] >= LEAST_ROWS;
            let mut scatters =
                Scatter::of_clusters(points, &clustering.labels, &clustering.centres, shape);
            Scatter::pool(&mut scatters, dims as f64);
            let scatters: Vec<Scatter> = scatters
                .into_iter()
                .enumerate()
                .filter_map(|(index, scatter)| is_kept(index).then_some(scatter))
                .collect();
            clustering.centres = clustering
                .centres
                .chunks(dims)
                .enumerate()
                .filter(|&(index, _)| is_kept(index))
                .flat_map(|(_, centre)| centre)
                .copied()
                .collect();
            Ok(gaussians(clustering.centres, &scatters, floor))
        };
        let count = (rows / ROWS_PER_GAUSSIAN.max(CLUSTER_ROWS_PER_DIMENSION * dims))
            .clamp(1, MOST_GAUSSIANS);
        Ok(Self {
            local: mixture(count, shape_for(dims, MOST_FULL_LOCAL, rows))?,
            overall: mixture(1, shape_for(dims, MOST_FULL_OVERALL, rows))?,
            ranges,
            gaps: Vec::new(),
        })
    }

    pub fn is_sound(&self, dims: usize) -> bool {
        [&self.local, &self.overall]
            .iter()
            .all(|basis| basis.is_sound(dims))
            && self.overall.count == 1
            && self.ranges.len() == dims
            && self.gaps.iter().all(|gap| gap.0 < dims)
    }

    /// How far past its range, or into a gap, each row's worst input is, and which that is.
    pub fn past_range(&self, x: &[Line<f64>]) -> [(f64, usize); TILE] {
        let mut worst = [(0.0, 0); TILE];
        let outer = self
            .ranges
            .iter()
            .enumerate()
            .map(|(input, range)| (input, range, 1.0));
        for (input, [middle, half, margin], side) in
            outer.chain(self.gaps.iter().map(|gap| (gap.0, &gap.1, -1.0)))
        {
            for (worst, value) in worst.iter_mut().zip(&x[input].0) {
                let past = side * ((value - middle).abs() - half);
                if past > worst.0 * margin {
                    *worst = (past / margin, input);
                }
            }
        }
        worst
    }

    /// Scales each distance by its own spread, then all by the quantile of their largest.
    pub fn calibrate(&mut self, job: &Job, points: Points<f64>) -> Result<()> {
        let isa = Isa::current();
        let matrix = Matrix::new(points.values, points.dims);
        let make = || Workspace {
            x: lines(points.dims),
            ..Workspace::default()
        };
        let distances: Vec<f64> = job.map_tiles(
            Rows::First(points.count()),
            DISTANCES,
            self.local.work(),
            make,
            |space, tile, result| {
                matrix.load(isa, tile, &mut space.x, &mut Vec::new());
                let parts = [
                    nearest(&self.local, isa, space, tile.rows),
                    nearest(&self.overall, isa, space, tile.rows),
                    self.past_range(&space.x),
                ];
                result
                    .iter_mut()
                    .enumerate()
                    .for_each(|(at, value)| *value = parts[at % DISTANCES][at / DISTANCES].0);
            },
        )?;
        let quantile = |part: usize, tail: f64| {
            upper_quantile(
                distances
                    .iter()
                    .skip(part)
                    .step_by(DISTANCES)
                    .copied()
                    .collect(),
                tail,
            )
            .max(1.0)
        };
        let local_spread = quantile(LOCAL, SPREAD_TAIL);
        let overall_spread = quantile(OVERALL, SPREAD_TAIL);
        let largest = distances
            .chunks(DISTANCES)
            .map(|row| (row[LOCAL] / local_spread).max(row[OVERALL] / overall_spread))
            .collect();
        let edge = upper_quantile(largest, FALSE_ALARMS).max(1.0);
        widen(&mut self.local, local_spread * edge);
        widen(&mut self.overall, overall_spread * edge);
        let margin = quantile(PAST_RANGE, FALSE_ALARMS);
        self.ranges
            .iter_mut()
            .chain(self.gaps.iter_mut().map(|gap| &mut gap.1))
            .for_each(|range| range[2] *= margin);
        Ok(())
    }
}

/// An input's variance floor, and its [middle, half range, margin].
pub fn extent(encoding: &Encoding, input: &Input, rows: usize) -> (f64, [f64; 3]) {
    let (Kind::Numeric(numeric), Form::Value) = (&encoding.columns[input.column].kind, input.form)
    else {
        return (INDICATOR_FLOOR, [0.0, 1.0, 1.0]);
    };
    let quantiles = &numeric.quantiles;
    let [low, high] =
        [quantiles[0], quantiles[quantiles.len() - 1]].map(|value| numeric.standardise(value));
    let distinct = quantiles.chunk_by(f64::eq).count() as f64 / quantiles.len().min(rows) as f64;
    let floor = (CONTINUOUS_FLOOR + DISCRETE_FLOOR * (1.0 - distinct).powi(2))
        * (numeric.spread * numeric.factor()).max(CONSTANT_FACTOR);
    (
        floor,
        [
            0.5 * (low + high),
            0.5 * (high - low),
            (RANGE_MARGIN * (high - low)).max(LEAST_MARGIN),
        ],
    )
}

/// Stretches between neighbouring quantiles that are too long to be chance, away from the tails.
pub fn gaps(encoding: &Encoding, input: &Input, rows: usize) -> Vec<[f64; 3]> {
    let (Kind::Numeric(numeric), Form::Value) = (&encoding.columns[input.column].kind, input.form)
    else {
        return Vec::new();
    };
    let tail = numeric.quantiles.len() / TAILS_IN_ALL;
    let inner: Vec<f64> = numeric.quantiles[tail..numeric.quantiles.len() - tail]
        .iter()
        .map(|&value| numeric.standardise(value))
        .collect();
    let least = (LEAST_GAP + CHANCE_GAP / rows as f64) * (inner[inner.len() - 1] - inner[0]);
    let gap = |pair: &[f64]| {
        [
            0.5 * (pair[0] + pair[1]),
            0.5 * (pair[1] - pair[0]),
            RANGE_MARGIN * (pair[1] - pair[0]),
        ]
    };
    inner
        .windows(2)
        .filter(|pair| pair[1] - pair[0] > least)
        .map(gap)
        .collect()
}
