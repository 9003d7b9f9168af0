//! The rows to be clustered, and their distances to centres, a tile at a time.

use bytemuck::Zeroable;

use crate::data::{Matrix, Tile};
use crate::simd::distance::{keep_nearest, squared_distances};
use crate::simd::{Isa, Line, Real, TILE, lines};

/// Centres whose distances are held at once.
const CENTRES_AT_ONCE: usize = 32;

/// A row-major matrix of finite numbers.
#[derive(Clone, Copy)]
pub struct Points<'a, T> {
    pub values: &'a [T],
    pub dims: usize,
    pub weights: Option<&'a [f64]>,
}

impl<'a, T: Real> Points<'a, T> {
    pub fn count(&self) -> usize {
        self.values.len() / self.dims
    }

    pub fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.dims..][..self.dims]
    }

    pub fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }
}

/// One thread's buffers for the distances from a tile of rows to some centres.
pub(super) struct TileDistances<T: Real> {
    isa: Isa,
    x: Vec<Line<T>>,
    distances: Vec<Line<T>>,
}

impl<T: Real> TileDistances<T> {
    pub fn new(isa: Isa, dims: usize) -> Self {
        Self {
            isa,
            x: lines(dims),
            distances: lines(CENTRES_AT_ONCE),
        }
    }

    pub fn load(&mut self, points: Points<T>, tile: &Tile) {
        Matrix::new(points.values, points.dims).load(self.isa, tile, &mut self.x, &mut Vec::new());
    }

    /// To at most `CENTRES_AT_ONCE` centres.
    pub fn distances(&mut self, centres: &[T], rows: usize) -> &[Line<T>] {
        let distances = &mut self.distances[..centres.len() / self.x.len()];
        squared_distances(self.isa, centres, &self.x, rows, distances);
        distances
    }

    /// Each row's squared distance to its nearest centre, and that centre's number.
    pub fn nearest(&mut self, centres: &[T], rows: usize) -> (Line<T>, Line<T>) {
        let isa = self.isa;
        let mut least = Line([T::of(f64::INFINITY); TILE]);
        let mut nearest = Line::zeroed();
        for (index, some) in centres.chunks(CENTRES_AT_ONCE * self.x.len()).enumerate() {
            keep_nearest(
                isa,
                self.distances(some, rows),
                index * CENTRES_AT_ONCE,
                rows,
                &mut least,
                &mut nearest,
            );
        }
        (least, nearest)
    }
}
