//! A layer of radial basis functions on one tile: φ(q), with q = ‖S·(x − centre)‖².

use serde::{Deserialize, Serialize};

use crate::kernel::loss::Link;
use crate::simd::distance::squared_distances;
use crate::simd::product::{self, Scalars, Update, product};
use crate::simd::slice::{add_scaled, dot};
use crate::simd::{Isa, Line, TILE, flat, flat_mut, lines, vectorised};

/// The compact function's radius, squared, in widths: it then has a Gaussian's curvature at its
/// centre.
const COMPACT_REACH: f64 = 20.0;

/// What S is: a number, a diagonal, or a row-major matrix.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Spherical,
    Diagonal,
    Full,
}

impl Shape {
    pub fn size(self, dims: usize) -> usize {
        match self {
            Self::Spherical => 1,
            Self::Diagonal => dims,
            Self::Full => dims * dims,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kernel {
    /// exp(−q/2)
    Gaussian,
    /// Wendland's (1 − r)⁴·(4r + 1) for r = √(q/20) below one, and zero beyond.
    Compact,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Basis {
    pub dims: usize,
    pub count: usize,
    /// Row-major.
    pub centres: Vec<f64>,
    pub shape: Shape,
    /// Each centre's S.
    pub scales: Vec<f64>,
    pub kernel: Kernel,
    /// Divide the functions by their sum.
    pub normalised: bool,
    /// Pass the inputs on after the functions.
    pub tail: bool,
}

type Lines = [Line<f64>];

#[derive(Default)]
pub struct Workspace {
    /// The inputs, which the caller fills.
    pub x: Vec<Line<f64>>,
    /// q for each centre.
    pub distances: Vec<Line<f64>>,
    /// For one centre: x − centre, and S times that.
    pub offsets: Vec<Line<f64>>,
    pub whitened: Vec<Line<f64>>,
}

impl Basis {
    pub fn n_outputs(&self) -> usize {
        self.count + if self.tail { self.dims } else { 0 }
    }

    /// Whether its sizes agree, for this many inputs.
    pub fn is_sound(&self, dims: usize) -> bool {
        self.dims == dims
            && self.count <= crate::limits::CENTRES
            && self.centres.len() == self.count * dims
            && self.scales.len() == self.count * self.shape.size(dims)
    }

    pub fn work(&self) -> usize {
        self.centres.len() + self.scales.len() + 20 * self.count
    }

    pub fn centre(&self, index: usize) -> &[f64] {
        &self.centres[index * self.dims..][..self.dims]
    }

    /// The entries in one row of one centre's S that can be other than zero: (input, position in
    /// `scales`).
    pub fn scale_row(
        &self,
        centre: usize,
        row: usize,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        match self.shape {
            Shape::Full => (0..self.dims).zip((centre * self.dims + row) * self.dims..),
            Shape::Diagonal => (row..row + 1).zip(centre * self.dims + row..),
            Shape::Spherical => (row..row + 1).zip(centre..),
        }
    }

    /// Fills `offsets` and `whitened` for one centre.
    pub fn whiten(&self, isa: Isa, centre: usize, space: &mut Workspace, rows: usize) {
        let dims = self.dims;
        let size = self.shape.size(self.dims);
        let scales = &self.scales[centre * size..][..size];
        space.offsets.resize(dims, Line::ONES);
        space.whitened.resize(dims, Line::ONES);
        let Workspace {
            x,
            offsets,
            whitened,
            ..
        } = space;
        vectorised! {
            for (input, &origin) in self.centre(centre).iter().enumerate() {
                offsets[input].0 = x[input].0.map(|x| x - origin);
                if self.shape != Shape::Full {
                    let scale = scales[input.min(size - 1)];
                    whitened[input].0 = offsets[input].0.map(|offset| scale * offset);
                }
            }
        }
        if self.shape == Shape::Full {
            let shape = product::Shape {
                rows: dims,
                depth: dims,
                width: rows,
                stride: TILE,
            };
            product(
                isa,
                Scalars {
                    values: scales,
                    row_step: dims,
                    depth_step: 1,
                },
                flat(offsets),
                flat_mut(whitened),
                shape,
                Update::Set,
            );
        }
    }

    /// Fills `distances`.
    pub fn measure(&self, isa: Isa, space: &mut Workspace, rows: usize) {
        space.distances.resize(self.count, Line::ONES);
        if self.shape == Shape::Spherical {
            squared_distances(
                isa,
                &self.centres,
                &space.x[..self.dims],
                rows,
                &mut space.distances,
            );
            let pairs = space.distances.iter_mut().zip(&self.scales);
            vectorised! {
                for (line, scale) in pairs {
                    line.0[..rows].iter_mut().for_each(|q| *q *= scale * scale);
                }
            }
            return;
        }
        let origin = vec![0.0; self.dims];
        for centre in 0..self.count {
            self.whiten(isa, centre, space, rows);
            squared_distances(
                isa,
                &origin,
                &space.whitened,
                rows,
                &mut space.distances[centre..=centre],
            );
        }
    }

    /// Writes the functions, and then any tail.
    pub fn apply(&self, isa: Isa, space: &mut Workspace, rows: usize, outputs: &mut Lines) {
        self.measure(isa, space, rows);
        let (functions, tail) = outputs[..self.n_outputs()].split_at_mut(self.count);
        tail.copy_from_slice(&space.x[..tail.len()]);
        let pairs = flat_mut(functions).iter_mut().zip(flat(&space.distances));
        match self.kernel {
            Kernel::Gaussian => {
                vectorised! { pairs.for_each(|(exponent, q)| *exponent = -0.5 * q) }
                // Softmax normalises even where every function has underflowed.
                (if self.normalised {
                    Link::Softmax
                } else {
                    Link::Log
                })
                .invert(isa, functions, rows);
            }
            Kernel::Compact => {
                vectorised! {
                    for (value, q) in pairs {
                        let r = (q / COMPACT_REACH).sqrt().min(1.0);
                        *value = (1.0 - r) * (1.0 - r) * (1.0 - r) * (1.0 - r) * (4.0 * r + 1.0);
                    }
                }
                for row in (0..TILE).filter(|_| self.normalised) {
                    let total = functions
                        .iter()
                        .map(|line| line.0[row])
                        .sum::<f64>()
                        .max(1e-200);
                    functions.iter_mut().for_each(|line| line.0[row] /= total);
                }
            }
        }
    }

    /// The centres, then the scales: what refinement moves.
    pub fn parameters(&self) -> Vec<f64> {
        [&self.centres[..], &self.scales].concat()
    }

    pub fn set_parameters(&mut self, parameters: &[f64]) {
        let (centres, scales) = parameters.split_at(self.centres.len());
        self.centres.copy_from_slice(centres);
        self.scales.copy_from_slice(scales);
    }

    /// After [`Self::apply`], turns `slopes` from a loss's derivatives in the functions to those in
    /// each q.
    pub fn to_distance_slopes(
        &self,
        space: &Workspace,
        functions: &Lines,
        rows: usize,
        slopes: &mut Lines,
    ) {
        for row in 0..rows {
            let terms = slopes
                .iter()
                .zip(functions)
                .take(self.count)
                .map(|(slope, value)| slope.0[row] * value.0[row]);
            let shared = if self.normalised { terms.sum() } else { 0.0 };
            for (centre, slope) in slopes.iter_mut().enumerate().take(self.count) {
                // (d ln φ/dq) times the function, which is already zero where r ≥ 1.
                let log_slope = match self.kernel {
                    Kernel::Gaussian => -0.5,
                    Kernel::Compact => {
                        let r = (space.distances[centre].0[row] / COMPACT_REACH).sqrt();
                        if r < 1.0 {
                            -0.5 / ((1.0 - r) * (4.0 * r + 1.0))
                        } else {
                            0.0
                        }
                    }
                };
                slope.0[row] = (slope.0[row] - shared) * functions[centre].0[row] * log_slope;
            }
        }
    }

    /// Given the derivatives in each q, visits each entry of each S with (centre, input, position
    /// in `scales`), the derivative in that row of z = S·(x − centre), and x − centre for that
    /// input.
    fn back_through_scales(
        &self,
        isa: Isa,
        space: &mut Workspace,
        rows: usize,
        slopes: &Lines,
        mut visit: impl FnMut([usize; 3], &[f64], &[f64]),
    ) {
        for (centre, slope) in slopes.iter().enumerate().take(self.count) {
            self.whiten(isa, centre, space, rows);
            for (row, whitened) in space.whitened.iter().enumerate() {
                let pull: [f64; TILE] =
                    std::array::from_fn(|lane| 2.0 * slope.0[lane] * whitened.0[lane]);
                for (input, at) in self.scale_row(centre, row) {
                    visit(
                        [centre, input, at],
                        &pull[..rows],
                        &space.offsets[input].0[..rows],
                    );
                }
            }
        }
    }

    /// Adds to `gradient` the derivatives in [`Self::parameters`], given those in each q.
    pub fn add_gradient(
        &self,
        isa: Isa,
        space: &mut Workspace,
        rows: usize,
        slopes: &Lines,
        gradient: &mut [f64],
    ) {
        let (of_centres, of_scales) = gradient.split_at_mut(self.centres.len());
        self.back_through_scales(
            isa,
            space,
            rows,
            slopes,
            |[centre, input, at], pull, offsets| {
                of_scales[at] += dot(pull, offsets);
                of_centres[centre * self.dims + input] -=
                    self.scales[at] * dot(pull, &Line::ONES.0[..rows]);
            },
        );
    }

    /// The derivatives in the inputs, given those in each q and then those in the tail.
    pub fn input_gradient(
        &self,
        isa: Isa,
        space: &mut Workspace,
        rows: usize,
        slopes: &Lines,
    ) -> Vec<Line<f64>> {
        let mut gradient = if self.tail {
            slopes[self.count..].to_vec()
        } else {
            lines(self.dims)
        };
        self.back_through_scales(isa, space, rows, slopes, |[_, input, at], pull, _| {
            add_scaled(&mut gradient[input].0, self.scales[at], pull)
        });
        gradient
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::{Data, Matrix, Rows};
    use crate::features::Features;
    use crate::kernel::loss::Criterion;
    use crate::kernel::{Architecture, InputLayer};
    use crate::optim::objective::{Setup, feedforward};
    use crate::parallel::Job;
    use crate::random::Seed;
    use crate::simd::Precision;

    #[test]
    fn the_gradient_in_centres_and_scales_matches_finite_differences() {
        let job = Job::new(Some(1), 0, None);
        let mut rng = Seed(0).rng();
        let mut draw = |count: usize| {
            (0..count)
                .map(|_| rng.random_range(-1.5..1.5))
                .collect::<Vec<f64>>()
        };
        let rows = 70;
        let dims = 3;
        let count = 5;
        let x = draw(rows * dims);
        let y = (0..rows).map(|row| (row % 3) as f64).collect::<Vec<_>>();
        let weights: Vec<f64> = draw(rows).iter().map(|weight| weight.abs()).collect();
        let data = Data {
            x: Matrix::new(&x, dims),
            y: Matrix::new(&y, 1),
            weights: Some(&weights),
            offset: None,
        };
        let features = Features::plain(dims);
        for case in 0..48 {
            let shape = [Shape::Spherical, Shape::Diagonal, Shape::Full][case / 16];
            let kernel = if case & 1 == 0 {
                Kernel::Gaussian
            } else {
                Kernel::Compact
            };
            let centres = draw(count * dims);
            let scales = draw(count * shape.size(dims));
            let basis = Basis {
                dims,
                count,
                centres,
                shape,
                scales,
                kernel,
                normalised: case & 2 != 0,
                tail: case & 4 != 0,
            };
            let (criterion, n_outputs) = if case & 8 == 0 {
                (Criterion::LEAST_SQUARES, 1)
            } else {
                (Criterion::log_loss(3), 3)
            };
            let architecture =
                Architecture::new(basis.n_outputs(), Vec::new(), n_outputs, false).unwrap();
            let input_layer = Some(InputLayer {
                features: &features,
                basis: Some(&basis),
            });
            let setup = Setup {
                input_layer,
                ..Setup::bare(&job, data, &architecture, criterion, Precision::Float64)
            };
            let mut objective = feedforward(setup, Rows::First(rows));
            let point = [draw(architecture.n_weights()), basis.parameters()].concat();
            let mut gradient = point.clone();
            objective.evaluate(&point, Some(&mut gradient)).unwrap();
            for (index, slope) in gradient.iter().enumerate() {
                let mut at = |step: f64| {
                    let mut moved = point.clone();
                    moved[index] += step;
                    objective.evaluate(&moved, None).unwrap()
                };
                let expected = (at(1e-6) - at(-1e-6)) / 2e-6;
                assert!(
                    (slope - expected).abs() < 1e-5,
                    "case {case}, weight {index}: {slope} against {expected}"
                );
            }
        }
    }
}
