//! Where the training rows lie, so that a model can say when it is extrapolating.
//!
//! A row's score is the largest of three distances: to the nearest of several local Gaussians
//! (which finds holes), to one overall Gaussian (broken correlations), and past any one input's
//! range or into a gap in it. It is scaled on rows that took no part in placing them, so that about
//! one fresh row in 150 scores above one. Only means, covariances and ranges are kept, each of many
//! rows.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::density::{
    FALSE_ALARMS, LEAST_ROWS, MOST_GAUSSIANS, Parts, extent, gaps, gaussians, nearest, shape_for,
    widen,
};
use crate::data::{Data, Rows, Tile};
use crate::encoding::{Encoding, Kind, sample_list};
use crate::error::Result;
use crate::features::{Features, Form, Style};
use crate::kernel::{Basis, Workspace};
use crate::members::Source;
use crate::parallel::Job;
use crate::random::{Rng, Seed};
use crate::rbf::kmeans::Points;
use crate::rbf::placement::Scatter;
use crate::simd::{Isa, Line, TILE, lines};

const SAMPLE: usize = 1_500;
/// The score of a level, or of a missing cell, that training never had.
const UNKNOWN: f64 = 2.0;

/// The region that the training rows filled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Support {
    pub(crate) features: Features,
    /// Added to each input's variance, so that a discrete one is never taken for a constant.
    pub(crate) floor: Vec<f64>,
    /// `None` if there are no inputs. Each is scaled so that its edge is at one.
    pub(crate) first: Option<Parts>,
    /// Columns in which an unseen level or a missing cell would be a surprise.
    pub(crate) closed: Vec<usize>,
    /// Regions that a stream has moved into since.
    pub(crate) later: Vec<Basis>,
    /// The mean and scatter of a stream's recent rows that were outside, and a count of all recent
    /// rows.
    pub(crate) outside: (Vec<f64>, Scatter),
    pub(crate) recent: usize,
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
}

impl Support {
    pub fn learn(
        job: &Job,
        encoding: &Encoding,
        data: &Data,
        rows: &[u32],
        seed: Seed,
    ) -> Result<Self> {
        let features = encoding.features(Style::Plain);
        let (floor, ranges): (Vec<f64>, Vec<[f64; 3]>) = features
            .inputs
            .iter()
            .map(|input| extent(encoding, input, rows.len()))
            .unzip();
        let dims = features.len();
        let outside = (
            vec![0.0; dims],
            Scatter::new(shape_for(dims, 32, usize::MAX), dims),
        );
        let closed = (0..encoding.columns.len())
            .filter(|&column| is_closed(&encoding.columns[column].kind, rows.len()))
            .collect();
        let mut support = Self {
            features,
            floor,
            closed,
            first: None,
            later: Vec::new(),
            outside,
            recent: 0,
        };
        if dims == 0 {
            return Ok(support);
        }
        let mut sample = sample_list(rows, SAMPLE.min(rows.len()));
        sample.shuffle(&mut seed.rng());
        let mut values = support
            .features
            .matrix(job, &data.x, Rows::Listed(&sample))?;
        // Half place the Gaussians, and the rest set their edges; a few rows must do both.
        let (placing, calibrating) = if sample.len() < 4 * LEAST_ROWS {
            (sample.len(), 0)
        } else {
            (sample.len() / 2, sample.len() / 2)
        };
        let unlimited = values[calibrating * dims..].to_vec();
        for (value, [middle, half, _]) in values.iter_mut().zip(ranges.iter().cycle()) {
            *value = value.max(middle - half).min(middle + half);
        }
        let mut parts = Parts::place(
            job,
            Points {
                values: &values[..placing * dims],
                dims,
                weights: None,
            },
            &support.floor,
            ranges,
            seed,
        )?;
        for (position, input) in support.features.inputs.iter().enumerate() {
            parts.gaps.extend(
                gaps(encoding, input, rows.len())
                    .into_iter()
                    .map(|gap| (position, gap)),
            );
        }
        parts.calibrate(
            job,
            Points {
                values: &unlimited,
                dims,
                weights: None,
            },
        )?;
        support.first = Some(parts);
        Ok(support)
    }

    /// Takes in a stream's batch. When most of its recent rows are outside, they become a new
    /// region.
    pub fn absorb(&mut self, job: &Job, data: &Data, rows: &[u32]) -> Result<()> {
        let dims = self.features.len();
        for batch in rows.chunks(4 * TILE).filter(|_| dims > 0) {
            let scores = self.scores(job, Source::Encoded(data.x), Rows::Listed(batch))?;
            let values = self.features.matrix(job, &data.x, Rows::Listed(batch))?;
            let (mean, scatter) = &mut self.outside;
            for (_, row) in scores
                .iter()
                .zip(values.chunks(dims))
                .filter(|each| *each.0 > 1.0)
            {
                // Welford's update.
                let offset: Vec<f64> = row.iter().zip(&*mean).map(|(x, mean)| x - mean).collect();
                scatter.weight += 1.0;
                scatter.add(&offset, 1.0 - 1.0 / scatter.weight);
                mean.iter_mut()
                    .zip(&offset)
                    .for_each(|(mean, offset)| *mean += offset / scatter.weight);
            }
            self.recent += batch.len();
            let enough = scatter.weight >= (50 + 8 * dims.min(32)) as f64;
            let is_frequent = scatter.weight > 0.2 * self.recent as f64;
            if enough && is_frequent {
                let mut region =
                    gaussians(mean.clone(), std::slice::from_ref(scatter), &self.floor);
                // About the 99.5% point of χ with that many degrees of freedom, and a margin.
                widen(&mut region, 1.2 * ((dims as f64).sqrt() + 1.8));
                self.later
                    .drain(..self.later.len().saturating_sub(4 * MOST_GAUSSIANS));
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
        source: Source,
        rows: Rows,
        width: usize,
        write: impl Fn(&mut Workspace, &[(f64, Cause)], &mut [f64]) + Sync,
    ) -> Result<Vec<f64>> {
        let isa = Isa::current();
        let make = || Scratch {
            columns: lines(source.columns()),
            space: Workspace {
                x: lines(self.features.len()),
                ..Workspace::default()
            },
        };
        let work = self
            .first
            .iter()
            .map(|parts| parts.local.work() + parts.overall.work())
            .sum::<usize>()
            + 50 * width;
        job.map_tiles(rows, width, work, make, |scratch, tile, result| {
            source.load(isa, tile, &mut scratch.columns, &mut Vec::new());
            self.features
                .expand(isa, &scratch.columns, tile.rows, &mut scratch.space.x);
            let judged = self.judge(isa, scratch, tile);
            write(&mut scratch.space, &judged[..tile.rows], result);
        })
    }

    fn judge(&self, isa: Isa, scratch: &mut Scratch, tile: &Tile) -> [(f64, Cause<'_>); TILE] {
        let mut judged = [(0.0, Cause::Column(0)); TILE];
        let first = self
            .first
            .iter()
            .flat_map(|parts| [(&parts.local, true), (&parts.overall, true)]);
        if let Some(parts) = &self.first {
            judged = parts
                .past_range(&scratch.space.x)
                .map(|(score, input)| (score, Cause::Column(self.features.inputs[input].column)));
        }
        for (basis, raises) in first.chain(self.later.iter().map(|basis| (basis, false))) {
            for (judged, (score, which)) in
                judged
                    .iter_mut()
                    .zip(nearest(basis, isa, &mut scratch.space, tile.rows))
            {
                if (score > judged.0) == raises {
                    *judged = (score, Cause::Gaussian(basis, which));
                }
            }
        }
        for &column in &self.closed {
            let cells = judged.iter_mut().zip(&scratch.columns[column].0);
            cells
                .filter(|(judged, value)| value.is_nan() && judged.0 < UNKNOWN)
                .for_each(|(judged, _)| *judged = (UNKNOWN, Cause::Column(column)));
        }
        judged
    }

    /// Whether its sizes agree, for a table of these columns.
    pub fn is_sound(&self, encoding: &Encoding) -> bool {
        let dims = self.features.len();
        let (mean, scatter) = &self.outside;
        self.features.is_sound(encoding, 0)
            && self
                .closed
                .iter()
                .all(|&column| column < encoding.columns.len())
            && [self.floor.len(), mean.len(), scatter.dims] == [dims; 3]
            && [dims, dims * dims].contains(&scatter.sums.len())
            && self.first.as_ref().is_none_or(|parts| parts.is_sound(dims))
            && self.later.iter().all(|basis| basis.is_sound(dims))
    }

    /// Rows × columns of numbers that are uniform between 0 and 1 in each column, and correlated
    /// as the training rows were: a Gaussian copula.
    pub fn correlated_shares(&self, rows: usize, columns: usize, rng: &mut Rng) -> Vec<f64> {
        let dims = self.features.len();
        let mut draws = vec![vec![0.0; rows]; columns];
        let mut point = vec![0.0; dims];
        for (row, overall) in self
            .first
            .iter()
            .flat_map(|parts| (0..rows).map(move |row| (row, &parts.overall)))
        {
            // S·point is standard normal, and S is lower triangular.
            for input in 0..dims {
                let normal = (-2.0 * (1.0 - rng.random::<f64>()).ln()).sqrt()
                    * (std::f64::consts::TAU * rng.random::<f64>()).cos();
                let entries = || {
                    overall
                        .scale_row(0, input)
                        .map(|(other, at)| (other, overall.scales[at]))
                };
                let known: f64 = entries()
                    .filter(|entry| entry.0 < input)
                    .map(|(other, scale)| scale * point[other])
                    .sum();
                point[input] = (normal - known)
                    / entries()
                        .find(|entry| entry.0 == input)
                        .map_or(1.0, |entry| entry.1);
                if matches!(self.features.inputs[input].form, Form::Value) {
                    draws[self.features.inputs[input].column][row] = point[input];
                }
            }
        }
        let mut shares = vec![0.0; rows * columns];
        for (column, draws) in draws.iter().enumerate() {
            let mut order: Vec<usize> = (0..rows).collect();
            order.sort_by(|&a, &b| draws[a].total_cmp(&draws[b]));
            order.iter().enumerate().for_each(|(rank, row)| {
                shares[row * columns + column] = (rank as f64 + 0.5) / rows as f64
            });
        }
        shares
    }

    /// Above one for a row outside what training has seen.
    pub fn scores(&self, job: &Job, source: Source, rows: Rows) -> Result<Vec<f64>> {
        self.by_tile(job, source, rows, 1, |_, judged, result| {
            result
                .iter_mut()
                .zip(judged)
                .for_each(|(score, judged)| *score = judged.0);
        })
    }

    /// Rows × columns: each row's score, shared among the columns by their parts in the distance.
    pub fn blame(&self, job: &Job, source: Source, rows: Rows) -> Result<Vec<f64>> {
        let width = source.columns();
        self.by_tile(job, source, rows, width, |space, judged, result| {
            for (lane, (shares, &(score, cause))) in
                result.chunks_mut(width).zip(judged).enumerate()
            {
                match cause {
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
                                shares[self.features.inputs[input].column] += term * whitened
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

/// Levels seen only once show how often a fresh row will bring a new one (Good and Turing).
fn is_closed(kind: &Kind, rows: usize) -> bool {
    match kind {
        Kind::Numeric(numeric) => numeric.missing_share == 0.0,
        Kind::Levels(levels) => {
            let once = levels
                .shares
                .iter()
                .filter(|&&share| share * (rows as f64) < 1.5)
                .count();
            (once + levels.rare.count) as f64 <= 0.5 * FALSE_ALARMS * rows as f64
        }
        Kind::Ignored(_) => false,
    }
}
