//! Where the training rows lie, so that a model can say when it is extrapolating.
//!
//! A row's score is the largest of three distances: to the nearest of several local Gaussians
//! (which finds holes), to one overall Gaussian (broken correlations), and past any one input's
//! range or into a gap in it. It is scaled on rows that took no part in placing them, so that about one fresh row in
//! 150 scores above one. Only means, covariances and ranges are kept, each of many rows.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::Source;
use crate::data::{Data, Matrix, Rows, Tile};
use crate::encoding::{Encoding, Kind, Style, sample_list};
use crate::error::Result;
use crate::network::{Form, Input, expand, input_matrix};
use crate::parallel::Job;
use crate::random::Seed;
use crate::rbf::kmeans::{Lloyd, Points};
use crate::rbf::placement::Scatter;
use crate::rbf::{Basis, Kernel, Shape, Workspace};
use crate::simd::{Isa, Line, TILE, lines};

const SAMPLE: usize = 1_500;
const FALSE_ALARMS: f64 = 1.0 / 150.0;
const ROWS_PER_GAUSSIAN: usize = 20;
const MOST_GAUSSIANS: usize = 16;
/// Fewer rows than this are never summarised apart.
const LEAST_ROWS: usize = 5;
/// A value counts as outside from this fraction of its input's range beyond that range.
const RANGE_MARGIN: f64 = 0.25;
/// The score of a level, or of a missing cell, that training never had.
const UNKNOWN: f64 = 2.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Support {
    inputs: Vec<Input>,
    /// Added to each input's variance, so that a discrete one is never taken for a constant.
    floor: Vec<f64>,
    /// `None` until there have been enough rows. Each is scaled so that its edge is at one.
    first: Option<Parts>,
    /// Regions that a stream has moved into since.
    later: Vec<Basis>,
    /// The mean and scatter of a stream's recent rows that were outside, and a count of all recent rows.
    outside: (Vec<f64>, Scatter),
    recent: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Parts {
    local: Basis,
    overall: Basis,
    /// For each input: the middle of its range, half that range, and the margin.
    ranges: Vec<[f64; 3]>,
    /// Empty stretches inside an input's range: the input, then as in `ranges`.
    gaps: Vec<(usize, [f64; 3])>,
}

fn gaussians(centres: Vec<f64>, scatters: &[Scatter], floor: &[f64]) -> Basis {
    let dims = floor.len();
    let scales: Vec<f64> = scatters.iter().flat_map(|scatter| scatter.whitener(floor).0).collect();
    let shape = if scales.len() == scatters.len() * dims { Shape::Diagonal } else { Shape::Full };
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

fn widen(basis: &mut Basis, factor: f64) {
    basis.scales.iter_mut().for_each(|scale| *scale /= factor);
}

/// Full covariances only where they are cheap and there are rows enough.
fn shape_for(dims: usize, most_dims: usize, rows: usize) -> Shape {
    if dims <= most_dims && rows >= 3 * dims { Shape::Full } else { Shape::Diagonal }
}

/// Each row's distance to the nearest Gaussian, and which that is.
fn nearest(basis: &Basis, isa: Isa, space: &mut Workspace, rows: usize) -> [(f64, usize); TILE] {
    basis.measure(isa, space, rows);
    let (mut least, mut which) = (Line([f64::INFINITY; TILE]), Line([0.0; TILE]));
    crate::simd::distance::keep_nearest(isa, &space.distances, 0, rows, &mut least, &mut which);
    std::array::from_fn(|lane| (least.0[lane].sqrt(), which.0[lane] as usize))
}

/// The value that this share of fresh ones should stay below, going past the largest if they are few.
fn upper_quantile(mut values: Vec<f64>, tail: f64) -> f64 {
    let beyond = tail * (values.len() + 1) as f64;
    let rank = values.len() - (beyond as usize).clamp(1, values.len());
    *values.select_nth_unstable_by(rank, f64::total_cmp).1 * (1.0 - 0.2 * beyond.min(1.0).ln())
}

impl Parts {
    fn place(
        job: &Job,
        points: Points<f64>,
        floor: &[f64],
        ranges: Vec<[f64; 3]>,
        seed: Seed,
    ) -> Result<Self> {
        let (dims, rows) = (points.dims, points.count());
        let mixture = |count: usize, shape: Shape| -> Result<Basis> {
            let lloyd = Lloyd { max_iter: if count == 1 { 1 } else { 6 }, tol: 1e-3 };
            let mut clustering = lloyd.cluster(job, points, count, 1, seed)?;
            // A stray row or two must not become a region, nor be kept.
            let mut sizes = vec![0; count];
            clustering.labels.iter().for_each(|&label| sizes[label as usize] += 1);
            let is_kept = |index: usize| count == 1 || sizes[index] >= LEAST_ROWS;
            let mut scatters =
                Scatter::of_clusters(points, &clustering.labels, &clustering.centres, shape);
            Scatter::pool(&mut scatters, dims as f64);
            let scatters: Vec<Scatter> = scatters
                .into_iter()
                .enumerate()
                .filter(|each| is_kept(each.0))
                .map(|each| each.1)
                .collect();
            clustering.centres = clustering
                .centres
                .chunks(dims)
                .enumerate()
                .filter(|each| is_kept(each.0))
                .flat_map(|each| each.1)
                .copied()
                .collect();
            Ok(gaussians(clustering.centres, &scatters, floor))
        };
        let count = (rows / ROWS_PER_GAUSSIAN.max(4 * dims)).clamp(1, MOST_GAUSSIANS);
        Ok(Self {
            local: mixture(count, shape_for(dims, 32, rows))?,
            overall: mixture(1, shape_for(dims, 200, rows))?,
            ranges,
            gaps: Vec::new(),
        })
    }

    /// How far past its range, or into a gap, each row's worst input is, and which that is.
    fn past_range(&self, x: &[Line<f64>]) -> [(f64, usize); TILE] {
        let mut worst = [(0.0, 0); TILE];
        let outer = self.ranges.iter().enumerate().map(|(input, range)| (input, range, 1.0));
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
    fn calibrate(&mut self, job: &Job, points: Points<f64>) -> Result<()> {
        let (isa, matrix) = (Isa::current(), Matrix::new(points.values, points.dims));
        let make = || Workspace { x: lines(points.dims), ..Workspace::default() };
        let distances: Vec<f64> = job.map_tiles(
            Rows::First(points.count()),
            3,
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
                    .for_each(|(at, value)| *value = parts[at % 3][at / 3].0);
            },
        )?;
        let quantile = |part: usize, tail: f64| {
            upper_quantile(distances.iter().skip(part).step_by(3).copied().collect(), tail).max(1.0)
        };
        let spreads = [quantile(0, 0.05), quantile(1, 0.05)];
        let largest =
            distances.chunks(3).map(|row| (row[0] / spreads[0]).max(row[1] / spreads[1])).collect();
        let edge = upper_quantile(largest, FALSE_ALARMS).max(1.0);
        widen(&mut self.local, spreads[0] * edge);
        widen(&mut self.overall, spreads[1] * edge);
        let margin = quantile(2, FALSE_ALARMS);
        self.ranges
            .iter_mut()
            .chain(self.gaps.iter_mut().map(|gap| &mut gap.1))
            .for_each(|range| range[2] *= margin);
        Ok(())
    }
}

/// One thread's buffers.
struct Scratch {
    columns: Vec<Line<f64>>,
    space: Workspace,
}

/// What a row's score is the distance from.
#[derive(Clone, Copy)]
enum Cause<'a> {
    Gaussian(&'a Basis, usize),
    Column(usize),
    NoData,
}

impl Support {
    pub fn learn(
        job: &Job,
        encoding: &Encoding,
        data: &Data,
        rows: &[u32],
        seed: Seed,
    ) -> Result<Self> {
        let inputs = encoding.inputs(Style::Plain);
        let (floor, ranges): (Vec<f64>, Vec<[f64; 3]>) =
            inputs.iter().map(|input| extent(encoding, input, rows.len())).unzip();
        let dims = inputs.len();
        let outside = (vec![0.0; dims], Scatter::new(shape_for(dims, 32, usize::MAX), dims));
        let mut support =
            Self { inputs, floor, first: None, later: Vec::new(), outside, recent: 0 };
        if rows.len() < LEAST_ROWS || dims == 0 {
            return Ok(support);
        }
        let mut sample = sample_list(rows, SAMPLE.min(rows.len()));
        sample.shuffle(&mut seed.rng());
        let mut values = input_matrix(job, &data.x, &support.inputs, Rows::Listed(&sample))?;
        // Half place the Gaussians, and the rest set their edges; a few rows must do both.
        let (placing, calibrating) = if sample.len() < 4 * LEAST_ROWS {
            (sample.len(), 0)
        } else {
            (sample.len() / 2, sample.len() / 2)
        };
        let unlimited = values[calibrating * dims..].to_vec();
        for (value, [middle, half, _]) in values.iter_mut().zip(ranges.iter().cycle()) {
            *value = value.clamp(middle - half, middle + half);
        }
        let mut parts = Parts::place(
            job,
            Points { values: &values[..placing * dims], dims, weights: None },
            &support.floor,
            ranges,
            seed,
        )?;
        for (position, input) in support.inputs.iter().enumerate() {
            parts
                .gaps
                .extend(gaps(encoding, input, rows.len()).into_iter().map(|gap| (position, gap)));
        }
        parts.calibrate(job, Points { values: &unlimited, dims, weights: None })?;
        support.first = Some(parts);
        Ok(support)
    }

    /// Takes in a stream's batch. When most of its recent rows are outside, they become a new region.
    pub fn absorb(
        &mut self,
        job: &Job,
        encoding: &Encoding,
        data: &Data,
        rows: &[u32],
    ) -> Result<()> {
        let dims = self.inputs.len();
        for batch in rows.chunks(4 * TILE).filter(|_| dims > 0) {
            let scores =
                self.scores(job, encoding, Source::Encoded(data.x), Rows::Listed(batch))?;
            let values = input_matrix(job, &data.x, &self.inputs, Rows::Listed(batch))?;
            let (mean, scatter) = &mut self.outside;
            for (_, row) in scores.iter().zip(values.chunks(dims)).filter(|each| *each.0 > 1.0) {
                // Welford's update.
                let offset: Vec<f64> = row.iter().zip(&*mean).map(|(x, mean)| x - mean).collect();
                scatter.weight += 1.0;
                scatter.add(&offset, 1.0 - 1.0 / scatter.weight);
                mean.iter_mut()
                    .zip(&offset)
                    .for_each(|(mean, offset)| *mean += offset / scatter.weight);
            }
            self.recent += batch.len();
            let (enough, is_frequent) = (
                scatter.weight >= (50 + 8 * dims.min(32)) as f64,
                scatter.weight > 0.2 * self.recent as f64,
            );
            if enough && is_frequent {
                let mut region =
                    gaussians(mean.clone(), std::slice::from_ref(scatter), &self.floor);
                // About the 99.5% point of χ with that many degrees of freedom, and a margin.
                widen(&mut region, 1.1 * ((dims as f64).sqrt() + 1.8));
                self.later.drain(..self.later.len().saturating_sub(4 * MOST_GAUSSIANS));
                self.later.push(region);
            }
            if enough || !is_frequent {
                (scatter.weight, self.recent) = (0.0, 0);
                scatter.sums.fill(0.0);
            }
        }
        Ok(())
    }

    fn by_tile(
        &self,
        job: &Job,
        encoding: &Encoding,
        (source, rows): (Source, Rows),
        width: usize,
        write: impl Fn(&mut Workspace, &[(f64, Cause)], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let isa = Isa::current();
        let make = || Scratch {
            columns: lines(source.columns()),
            space: Workspace { x: lines(self.inputs.len()), ..Workspace::default() },
        };
        let work =
            self.first.iter().map(|parts| parts.local.work() + parts.overall.work()).sum::<usize>()
                + 50 * width;
        job.map_tiles(rows, width, work, make, |scratch, tile, result| {
            source.load(isa, tile, &mut scratch.columns, &mut Vec::new());
            expand(isa, &self.inputs, &scratch.columns, tile.rows, &mut scratch.space.x);
            let judged = self.judge(isa, encoding, scratch, tile);
            write(&mut scratch.space, &judged[..tile.rows], result);
        })
    }

    fn judge(
        &self,
        isa: Isa,
        encoding: &Encoding,
        scratch: &mut Scratch,
        tile: &Tile,
    ) -> [(f64, Cause<'_>); TILE] {
        let start =
            if self.first.is_some() || self.inputs.is_empty() { 0.0 } else { f64::INFINITY };
        let mut judged = [(start, Cause::NoData); TILE];
        let first =
            self.first.iter().flat_map(|parts| [(&parts.local, true), (&parts.overall, true)]);
        if let Some(parts) = &self.first {
            judged = parts
                .past_range(&scratch.space.x)
                .map(|(score, input)| (score, Cause::Column(self.inputs[input].column)));
        }
        for (basis, raises) in first.chain(self.later.iter().map(|basis| (basis, false))) {
            for (judged, (score, which)) in
                judged.iter_mut().zip(nearest(basis, isa, &mut scratch.space, tile.rows))
            {
                if (score > judged.0) == raises {
                    *judged = (score, Cause::Gaussian(basis, which));
                }
            }
        }
        for (index, (column, line)) in encoding.columns.iter().zip(&scratch.columns).enumerate() {
            if matches!(&column.kind, Kind::Levels(_))
                || matches!(&column.kind, Kind::Numeric(numeric) if numeric.missing_share == 0.0)
            {
                let unknown = judged
                    .iter_mut()
                    .zip(&line.0)
                    .filter(|(judged, value)| value.is_nan() && judged.0 < UNKNOWN);
                unknown.for_each(|(judged, _)| *judged = (UNKNOWN, Cause::Column(index)));
            }
        }
        judged
    }

    /// Above one for a row outside what training has seen.
    pub fn scores(
        &self,
        job: &Job,
        encoding: &Encoding,
        source: Source,
        rows: Rows,
    ) -> Result<Vec<f64>> {
        self.by_tile(job, encoding, (source, rows), 1, |_, judged, result| {
            result.iter_mut().zip(judged).for_each(|(score, judged)| *score = judged.0);
        })
    }

    /// Rows × columns: each row's score, shared among the columns by their parts in the distance.
    pub fn blame(
        &self,
        job: &Job,
        encoding: &Encoding,
        source: Source,
        rows: Rows,
    ) -> Result<Vec<f64>> {
        let width = encoding.columns.len();
        self.by_tile(job, encoding, (source, rows), width, |space, judged, result| {
            for (lane, (shares, &(score, cause))) in
                result.chunks_mut(width).zip(judged).enumerate()
            {
                match cause {
                    Cause::NoData => shares.fill(1.0),
                    Cause::Column(column) => shares[column] = 1.0,
                    Cause::Gaussian(basis, centre) => {
                        // q = Σᵢ offsetᵢ·(SᵀS·offset)ᵢ
                        let offset =
                            |input: usize| space.x[input].0[lane] - basis.centre(centre)[input];
                        for row in 0..basis.dims {
                            let terms = || {
                                basis
                                    .scale_row(centre, row)
                                    .map(|(input, at)| (input, basis.scales[at] * offset(input)))
                            };
                            let whitened: f64 = terms().map(|term| term.1).sum();
                            terms().for_each(|(input, term)| {
                                shares[self.inputs[input].column] += term * whitened
                            });
                        }
                    }
                }
                let total: f64 = shares.iter().map(|share| share.max(0.0)).sum();
                shares.iter_mut().for_each(|share| {
                    *share = score * share.max(0.0) / total.max(f64::MIN_POSITIVE)
                });
            }
        })
    }
}

/// An input's variance floor, and its [middle, half range, margin].
fn extent(encoding: &Encoding, input: &Input, rows: usize) -> (f64, [f64; 3]) {
    let (Kind::Numeric(numeric), Form::Value) = (&encoding.columns[input.column].kind, input.form)
    else {
        return (0.05, [0.0, 1.0, 1.0]);
    };
    let quantiles = &numeric.quantiles;
    let [low, high] =
        [quantiles[0], quantiles[quantiles.len() - 1]].map(|value| numeric.standardise(value));
    let distinct = quantiles.chunk_by(f64::eq).count() as f64 / quantiles.len().min(rows) as f64;
    let floor =
        (1e-4 + 0.2 * (1.0 - distinct).powi(2)) * (numeric.spread * numeric.factor()).max(1e-6);
    (floor, [0.5 * (low + high), 0.5 * (high - low), (RANGE_MARGIN * (high - low)).max(1e-9)])
}

/// Stretches between neighbouring quantiles that are too long to be chance, away from the tails.
fn gaps(encoding: &Encoding, input: &Input, rows: usize) -> Vec<[f64; 3]> {
    let (Kind::Numeric(numeric), Form::Value) = (&encoding.columns[input.column].kind, input.form)
    else {
        return Vec::new();
    };
    let tail = numeric.quantiles.len() / 20;
    let inner: Vec<f64> = numeric.quantiles[tail..numeric.quantiles.len() - tail]
        .iter()
        .map(|&value| numeric.standardise(value))
        .collect();
    let least = (0.1 + 8.0 / rows as f64) * (inner[inner.len() - 1] - inner[0]);
    let gap = |pair: &[f64]| {
        [0.5 * (pair[0] + pair[1]), 0.5 * (pair[1] - pair[0]), RANGE_MARGIN * (pair[1] - pair[0])]
    };
    inner.windows(2).filter(|pair| pair[1] - pair[0] > least).map(gap).collect()
}
