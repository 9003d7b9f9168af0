//! Cholesky factors of a Gauss-Newton matrix with a ridge added.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Mat, MatMut, Par};

use crate::error::{Error, Result};
use crate::parallel::Job;

/// The ridges that are tried in turn, as powers of ten times the largest diagonal entry.
const RIDGE_POWERS: [i32; 6] = [-13, -10, -8, -6, -4, 0];

/// L with L·Lᵀ = H + ridge·I.
pub struct Cholesky {
    factor: Mat<f64>,
    pub ridge: f64,
}

pub fn largest_diagonal(matrix: &Mat<f64>) -> f64 {
    matrix
        .diagonal()
        .column_vector()
        .iter()
        .fold(f64::MIN_POSITIVE, |largest, &d| largest.max(d))
}

impl Cholesky {
    /// Reads the lower triangle. `None` if the sum is not positive definite.
    pub fn new(job: &Job, hessian: &Mat<f64>, ridge: f64) -> Result<Option<Self>> {
        let mut factor = hessian.clone();
        let size = hessian.nrows();
        (0..size).for_each(|index| factor[(index, index)] += ridge);
        job.uninterruptible(size.pow(3) / 6, move || {
            let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(
                size,
                Par::Seq,
                Default::default(),
            ));
            let stack = MemStack::new(&mut scratch);
            let done = cholesky_in_place(
                factor.as_mut(),
                Default::default(),
                Par::Seq,
                stack,
                Default::default(),
            );
            done.ok().map(|_| Self { factor, ridge })
        })
    }

    /// With the smallest ridge that works, for a matrix that may be singular.
    pub fn steadied(job: &Job, hessian: &Mat<f64>) -> Result<Self> {
        for power in RIDGE_POWERS {
            if let Some(done) =
                Self::new(job, hessian, largest_diagonal(hessian) * 10f64.powi(power))?
            {
                return Ok(done);
            }
        }
        Err(Error::Data(
            "the loss has no finite curvature; look for extreme values in X and y".into(),
        ))
    }

    pub fn solve(&self, values: &mut [f64]) {
        let mut column = MatMut::from_column_major_slice_mut(values, self.factor.nrows(), 1);
        solve_lower_triangular_in_place(self.factor.as_ref(), column.as_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.factor.transpose(), column, Par::Seq);
    }

    /// L⁻¹, whose Gram matrix L⁻ᵀL⁻¹ is the inverse.
    pub fn into_inverse_factor(self, job: &Job) -> Result<Mat<f64>> {
        let size = self.factor.nrows();
        job.uninterruptible(size.pow(3) / 6, move || {
            let mut inverse = Mat::zeros(size, size);
            invert_lower_triangular(inverse.as_mut(), self.factor.as_ref(), Par::Seq);
            inverse
        })
    }
}
