//! The delta method with weight decay, after De Veaux, Schumi, Schweinsberg and Ungar.
//!
//! With G = JᵀJ and A = G + diag(alpha), the weights' covariance is s²·A⁻¹·G·A⁻¹, where
//! s² = RSS/(n − p) and p = tr(2H − H²) for H = A⁻¹·G. With no decay that is least squares' own.

use std::sync::OnceLock;

use faer::{Mat, Side};
use serde::{Deserialize, Serialize};

use crate::data::{Matrix, Rows};
use crate::error::{Error, Result};
use crate::heads::Heads;
use crate::members::{Member, Network, Source, TileSpace, add_lines};
use crate::parallel::Job;
use crate::simd::product::{Scalars, Shape, Update, product};
use crate::simd::{Line, TILE, flat, flat_mut, lines, vectorised};

/// Eigenvalues below this fraction of the largest are rounding, and count as zero.
const ROUNDING: f64 = 1e-14;

/// What the delta method needs of one network's fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Delta {
    /// G's lower triangle, column by column. If it is empty, every weight counts as a parameter
    /// and every row gets the average leverage.
    pub gram: Vec<f64>,
    /// Infinite for a weight that is held at zero.
    pub alpha: Vec<f64>,
    /// Each response's residual sum of squares.
    pub rss: Vec<f64>,
    pub total_weight: f64,
    pub observations: f64,
    /// Use the posterior covariance A⁻¹, which also allows for the bias that the decay brings.
    pub includes_bias: bool,
    /// Factored on first use, so that a fit does not pay for it.
    #[serde(skip)]
    pub factored: OnceLock<Factored>,
}

/// The weights' covariance, less the noise's variance as a factor.
#[derive(Clone, Debug)]
pub struct Factored {
    /// A⁻¹·G·A⁻¹, row-major.
    covariance: Vec<f64>,
    /// p, for each response.
    pub parameters: f64,
}

fn factor(
    gram: Mat<f64>,
    alpha: &[f64],
    n_outputs: usize,
    includes_bias: bool,
) -> Option<Factored> {
    let size = alpha.len();
    // Scaled to a unit diagonal, so that "too small to count" means the same for every weight.
    let scales: Vec<f64> = (0..size)
        .map(|i| (gram[(i, i)] + alpha[i] + 1e-200).sqrt().recip())
        .collect();
    let gram = Mat::from_fn(size, size, |i, j| scales[i] * gram[(i, j)] * scales[j]);
    let eigen = Mat::from_fn(size, size, |i, j| {
        if i == j && gram[(i, i)] > 0.0 {
            1.0
        } else {
            gram[(i, j)]
        }
    })
    .self_adjoint_eigen(Side::Lower)
    .ok()?;
    let vectors = eigen.U();
    let values = eigen.S().column_vector();
    let inverse_of = |value: f64| {
        if value > ROUNDING * values[size - 1] {
            value.recip()
        } else {
            0.0
        }
    };
    let inverse = Mat::from_fn(size, size, |i, j| vectors[(i, j)] * inverse_of(values[j]))
        * vectors.transpose();
    let hat = &inverse * gram;
    let trace: f64 = (0..size)
        .map(|i| 2.0 * hat[(i, i)] - hat.row(i) * hat.col(i))
        .sum();
    let covariance = if includes_bias {
        inverse
    } else {
        hat * inverse
    };
    Some(Factored {
        covariance: (0..size * size)
            .map(|at| (at / size, at % size))
            .map(|(i, j)| scales[i] * covariance[(i, j)] * scales[j])
            .collect(),
        parameters: trace / n_outputs as f64,
    })
}

impl Delta {
    pub fn factored(&self, job: &Job) -> Result<&Factored> {
        if let Some(done) = self.factored.get() {
            return Ok(done);
        }
        if self.gram.is_empty() {
            let parameters = self.alpha.len() as f64 / self.rss.len() as f64;
            return Ok(self.factored.get_or_init(|| Factored {
                covariance: Vec::new(),
                parameters,
            }));
        }
        let size = self.alpha.len();
        let alpha = self.alpha.clone();
        let n_outputs = self.rss.len();
        let gram = Mat::from_fn(size, size, |i, j| {
            self.gram[i.min(j) * (2 * size - i.min(j) - 1) / 2 + i.max(j)]
        });
        let includes_bias = self.includes_bias;
        let done = job.uninterruptible(10 * size.pow(3), move || {
            factor(gram, &alpha, n_outputs, includes_bias)
        })?;
        let done = done.ok_or_else(|| {
            Error::NoInterval("the weights' covariance could not be computed".into())
        })?;
        Ok(self.factored.get_or_init(|| done))
    }

    /// Rows × responses: gᵀ·A⁻¹·G·A⁻¹·g, with g the prediction's derivative in the weights.
    pub fn leverages(
        &self,
        job: &Job,
        member: &Member,
        heads: &Heads,
        source: Source,
        rows: Rows,
        offset: Option<Matrix>,
    ) -> Result<Vec<f64>> {
        if self.gram.is_empty() {
            let average = self.factored(job)?.parameters / self.total_weight;
            return Ok(vec![average; rows.len() * self.rss.len()]);
        }
        let covariance = &self.factored(job)?.covariance;
        let Network {
            architecture,
            weights,
        } = member.network()?;
        let size = weights.len();
        let width = self.rss.len();
        let make = || Buffers {
            space: TileSpace::new(source),
            offsets: lines(width),
            slopes: lines(size),
            spreads: lines(size),
        };
        job.map_tiles(
            rows,
            width,
            width * size * (size + 40),
            make,
            |buffers, tile, result| {
                let Buffers {
                    space,
                    offsets,
                    slopes,
                    spreads,
                } = buffers;
                let isa = space.isa;
                space.move_to(tile);
                offset.inspect(|offset| offset.load(isa, tile, offsets, &mut Vec::new()));
                let pass = space.pass::<f64>(member.input_layer(), architecture);
                for output in 0..width {
                    pass.forward_with_slopes(weights, None);
                    let (means, deltas) = pass.outputs_and_deltas();
                    add_lines(means, 1.0, offsets);
                    heads.invert_links(isa, means, tile.rows);
                    heads.prediction_slopes(output, means, deltas);
                    pass.backward(weights);
                    pass.jacobian(flat_mut(slopes), TILE);
                    let matrix = Scalars {
                        values: covariance,
                        row_step: size,
                        depth_step: 1,
                    };
                    let shape = Shape {
                        rows: size,
                        depth: size,
                        width: tile.rows,
                        stride: TILE,
                    };
                    product(
                        isa,
                        matrix,
                        flat(slopes),
                        flat_mut(spreads),
                        shape,
                        Update::Set,
                    );
                    let mut sums = [0.0; TILE];
                    vectorised! {
                        for (slope, spread) in slopes.iter().zip(&*spreads) {
                            (0..TILE).for_each(|row| sums[row] += slope.0[row] * spread.0[row]);
                        }
                    }
                    let own = result[output..].iter_mut().step_by(width);
                    own.zip(sums)
                        .for_each(|(leverage, sum)| *leverage = sum.max(0.0));
                }
            },
        )
    }
}

/// One thread's buffers.
struct Buffers<'a> {
    space: TileSpace<'a>,
    offsets: Vec<Line<f64>>,
    /// For each weight: g, and the covariance times g.
    slopes: Vec<Line<f64>>,
    spreads: Vec<Line<f64>>,
}
