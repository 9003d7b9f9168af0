//! Recursive least squares in square-root form, with forgetting that acts only where the data is.
//!
//! The state is the triangle R of the QR of all rows [1, inputs, targets] so far, which each new
//! row updates by Givens rotations. With forgetting, the space is cut into regions that each keep
//! their own triangle, and a row ages only its own region's. The weights are always the exact ridge
//! solution on the rows so weighted, and the penalty never fades, so nothing can wind up.

use faer::Mat;

use crate::error::Result;
use crate::optim::solver::direct::{Factored, merge};
use crate::parallel::Job;
use crate::simd::vectorised;

/// An entry below this is taken for zero, since its square would soon be denormal.
const NEGLIGIBLE: f64 = 1e-140;
/// A penalty below this share of the rows' weight may leave the triangle singular.
const NEGLIGIBLE_PENALTY: f64 = 1e-20;
/// Directions smaller than this share of the largest are then ignored.
const RANK_TOLERANCE: f64 = 1e-13;

/// The QR triangle of the rows that fell in one region of the inputs.
#[derive(Clone, Debug)]
pub struct Region {
    /// Row-major and square.
    pub(crate) triangle: Vec<f64>,
    /// The number of the row that last came here.
    pub(crate) visited: u64,
}

/// The state of recursive least squares, from which the weights can be solved at any time.
#[derive(Clone, Debug)]
pub struct Recursion {
    pub(crate) n_inputs: usize,
    pub(crate) n_outputs: usize,
    pub(crate) alpha: f64,
    /// A row belongs to the region of the nearest of these. Without forgetting there are none, and
    /// one triangle holds all the rows and the penalty.
    pub sites: Vec<f64>,
    pub(crate) regions: Vec<Region>,
    pub(crate) rows_seen: u64,
}

impl Recursion {
    /// From the triangles of the rows so far, one for each site or just one.
    pub fn new(
        job: &Job,
        triangles: Vec<Mat<f64>>,
        sites: Vec<f64>,
        n_outputs: usize,
        alpha: f64,
    ) -> Result<Self> {
        let width = triangles[0].ncols();
        let mut recursion = Self {
            n_inputs: width - 1 - n_outputs,
            n_outputs,
            alpha,
            sites,
            regions: Vec::new(),
            rows_seen: 0,
        };
        for triangle in triangles {
            let triangle = if recursion.sites.is_empty() {
                merge(job, &triangle, recursion.penalty().as_ref())?
            } else {
                triangle
            };
            let entry = |at: usize| {
                if at / width < triangle.nrows() {
                    triangle[(at / width, at % width)]
                } else {
                    0.0
                }
            };
            recursion.regions.push(Region {
                triangle: (0..width * width).map(entry).collect(),
                visited: 0,
            });
        }
        Ok(recursion)
    }

    fn width(&self) -> usize {
        1 + self.n_inputs + self.n_outputs
    }

    /// Whether its sizes agree, for this output layer and sites of `dims` inputs.
    pub fn is_sound(&self, outputs: &crate::kernel::Architecture, dims: usize) -> bool {
        (self.n_inputs, self.n_outputs) == (outputs.n_inputs, outputs.n_outputs)
            && self.sites.len().is_multiple_of(dims.max(1))
            && self.regions.len() == (self.sites.len() / dims.max(1)).max(1)
            && self.regions.iter().all(|region| {
                region.triangle.len() == self.width().pow(2) && region.visited <= self.rows_seen
            })
    }

    pub fn alpha(&self) -> f64 {
        self.alpha
    }

    /// Rows that add alpha·Σ w² to the sum of squares.
    fn penalty(&self) -> Mat<f64> {
        Mat::from_fn(self.n_inputs, self.width(), |row, column| {
            if column == row + 1 {
                self.alpha.sqrt()
            } else {
                0.0
            }
        })
    }

    /// Takes in √weight·[1, inputs, targets], which is used up.
    pub fn push(&mut self, region: usize, row: &mut [f64], forgetting: f64) {
        self.rows_seen += 1;
        // A region ages by the rows since its last visit, but not for a long absence.
        let longest = 2 * self.regions.len() as u64;
        let region = &mut self.regions[region];
        let age =
            (self.rows_seen - std::mem::replace(&mut region.visited, self.rows_seen)).min(longest);
        let kept = forgetting.powf(0.5 * age as f64);
        let width = row.len();
        vectorised! {
            for (pivot, stored) in region.triangle.chunks_exact_mut(width).enumerate() {
                let old = kept * stored[pivot];
                let new = row[pivot];
                let length = (old * old + new * new).sqrt();
                let (cos, sin) =
                    if length > NEGLIGIBLE { (old / length, new / length) } else { (1.0, 0.0) };
                for (stored, entry) in stored[pivot..].iter_mut().zip(&mut row[pivot..]) {
                    // What has faded to nothing must not go on into denormals, which are slow.
                    let old = if stored.abs() > NEGLIGIBLE { kept * *stored } else { 0.0 };
                    (*stored, *entry) = (cos * old + sin * *entry, cos * *entry - sin * old);
                }
            }
        }
    }

    /// Flat weights: inputs × outputs, then the intercepts.
    pub fn solve(&self, job: &Job) -> Result<Vec<f64>> {
        let width = self.width();
        let sources = 1 + self.n_inputs;
        let of_region = |region: usize, row: usize, column: usize| {
            self.regions[region].triangle[row * width + column]
        };
        let triangle = if self.sites.is_empty() {
            Mat::from_fn(width, width, |row, column| of_region(0, row, column))
        } else {
            let stack = Mat::from_fn(self.regions.len() * width, width, |row, column| {
                of_region(row / width, row % width, column)
            });
            merge(job, &self.penalty(), stack.as_ref())?
        };
        // With next to no penalty the triangle may be singular, which only an SVD survives.
        if self.alpha <= NEGLIGIBLE_PENALTY * triangle[(0, 0)].powi(2) {
            return Ok(
                Factored::of_triangle(job, &triangle, self.n_outputs, RANK_TOLERANCE)?.solve(0.0),
            );
        }
        let mut solution = triangle
            .submatrix(0, sources, sources, self.n_outputs)
            .to_owned();
        triangle
            .submatrix(0, 0, sources, sources)
            .solve_upper_triangular_in_place(&mut solution);
        Ok((1..sources)
            .chain([0])
            .flat_map(|source| solution.row(source).iter().copied())
            .collect())
    }
}
