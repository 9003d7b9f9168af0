//! Principal components and partial least squares, with row weights.

use faer::{Col, ColRef, Mat, MatRef, Scale, Side};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::parallel::Job;

/// A score whose variance is below this fraction of the total is rounding, and is set to zero.
const ROUNDING: f64 = 1e-14;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Pca,
    Pls,
}

/// scores = (x − means)·map, each with a weighted variance of one.
pub struct Projection {
    pub means: Vec<f64>,
    pub map: Mat<f64>,
    /// Each component's share of the variance of x.
    pub shares: Vec<f64>,
}

/// Centres the columns and multiplies the rows by √(their share of the weight). Gives the means.
pub fn centre(matrix: &mut Mat<f64>, weights: &[f64]) -> Vec<f64> {
    let total: f64 = weights.iter().sum();
    let centred = matrix.col_iter_mut().map(|column| {
        let mean = column
            .as_ref()
            .iter()
            .zip(weights)
            .map(|(value, weight)| value * weight)
            .sum::<f64>()
            / total;
        column
            .iter_mut()
            .zip(weights)
            .for_each(|(value, weight)| *value = (*value - mean) * (weight / total).sqrt());
        mean
    });
    centred.collect()
}

/// The right singular vectors, the largest first, from the Gram matrix of the shorter side. They
/// are not of unit length if that is the rows.
pub fn right_vectors(x: MatRef<f64>) -> Result<Mat<f64>> {
    let is_tall = x.nrows() >= x.ncols();
    let gram = if is_tall {
        x.transpose() * x
    } else {
        x * x.transpose()
    };
    let failed = |_| Error::Data("the projection failed; look for extreme values in X".into());
    let vectors = gram
        .self_adjoint_eigen(Side::Lower)
        .map_err(failed)?
        .U()
        .reverse_cols()
        .to_owned();
    Ok(if is_tall {
        vectors
    } else {
        x.transpose() * vectors
    })
}

/// Takes PLS components out of a centred matrix, one at a time.
#[derive(Clone)]
pub struct Deflation {
    x: Mat<f64>,
    /// For each component so far: its direction in the original columns, and its loadings.
    taken: Vec<(Col<f64>, Col<f64>)>,
    total: f64,
}

impl Deflation {
    pub fn new(x: Mat<f64>) -> Self {
        Self {
            total: x.squared_norm_l2(),
            x,
            taken: Vec::new(),
        }
    }

    /// The direction, in the original columns, whose score has unit length and covaries most with
    /// `y`; and that score. `None` when nothing is left.
    pub fn take(&mut self, y: MatRef<f64>) -> Result<Option<(Col<f64>, Col<f64>)>> {
        let covariances = y.transpose() * &self.x;
        if covariances.squared_norm_l2() <= ROUNDING.powi(2) * self.total {
            return Ok(None);
        }
        let weights = right_vectors(covariances.as_ref())?.col(0).to_owned();
        let score = &self.x * &weights;
        if score.squared_norm_l2() <= ROUNDING * self.total * weights.squared_norm_l2() {
            return Ok(None);
        }
        let weights = weights * Scale(score.norm_l2().recip());
        let score = &score * Scale(score.norm_l2().recip());
        let loadings = self.x.transpose() * &score;
        let direction = self
            .taken
            .iter()
            .fold(weights.clone(), |sum, (direction, loadings)| {
                sum - direction * Scale(loadings.transpose() * &weights)
            });
        self.x -= &score * loadings.transpose();
        self.taken.push((direction.clone(), loadings));
        Ok(Some((direction, score)))
    }
}

impl Projection {
    /// `y` matters to PLS only. Components past the rank of `x` are zero.
    pub fn fit(
        job: &Job,
        method: Method,
        count: usize,
        mut x: Mat<f64>,
        mut y: Mat<f64>,
        weights: &[f64],
    ) -> Result<Self> {
        let means = centre(&mut x, weights);
        let _ = centre(&mut y, weights);
        let total = x.squared_norm_l2();
        let work = x.nrows() * x.ncols() * (10 * x.nrows().min(x.ncols()) + 50 * count);
        job.uninterruptible(work, move || {
            let mut map = Mat::zeros(x.ncols(), count);
            let mut shares = vec![0.0; count];
            let mut keep = |index: usize, direction: ColRef<f64>, score: Col<f64>| {
                let variance = score.squared_norm_l2();
                if variance > ROUNDING * total * direction.squared_norm_l2() {
                    map.col_mut(index)
                        .copy_from(direction * Scale(variance.sqrt().recip()));
                    shares[index] = (x.transpose() * score).squared_norm_l2() / (variance * total);
                }
            };
            if total > 0.0 && method == Method::Pca {
                for (index, direction) in right_vectors(x.as_ref())?
                    .col_iter()
                    .take(count)
                    .enumerate()
                {
                    keep(index, direction, &x * direction);
                }
            } else if total > 0.0 {
                let mut deflation = Deflation::new(x.clone());
                for index in 0..count {
                    let Some((direction, score)) = deflation.take(y.as_ref())? else {
                        break;
                    };
                    keep(index, direction.as_ref(), score);
                }
            }
            Ok(Self { means, map, shares })
        })?
    }

    /// Gives each score an sd of (its share over the largest) to this power, so that a penalty on
    /// what reads the scores prefers the leading ones.
    pub fn taper(&mut self, power: f64) {
        let largest = self
            .shares
            .iter()
            .fold(f64::MIN_POSITIVE, |largest, &share| largest.max(share));
        for (mut direction, share) in self.map.col_iter_mut().zip(&self.shares) {
            direction *= Scale((share / largest).powf(power));
        }
    }

    pub fn scores(&self, x: MatRef<f64>) -> Mat<f64> {
        Mat::from_fn(x.nrows(), x.ncols(), |row, column| {
            x[(row, column)] - self.means[column]
        }) * &self.map
    }
}
