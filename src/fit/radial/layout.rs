//! Where the centres go, and how wide they are.

use super::fitter::Fitter;
use crate::data::{Matrix, Rows};
use crate::encoding::{Encoder, Encoding, Table, sample_list};
use crate::error::{Result, ensure};
use crate::fit::settings::{Centres, RadialSettings, Width};
use crate::fit::tuned::radial::{LEAST_CLUSTERED_ROWS, ROWS_PER_CENTRE};
use crate::kernel::Basis;
use crate::limits;
use crate::parallel::Job;
use crate::rbf::kmeans::{self, Lloyd, Points};
use crate::rbf::placement;

const LLOYD: Lloyd = Lloyd {
    max_iter: 20,
    tol: 1e-3,
};

/// Centres with their shapes, before the widths are chosen.
pub struct Layout {
    basis: Basis,
    half_nearest: Vec<f64>,
}

impl Layout {
    pub fn basis(&self, width: Width, step: i32) -> Basis {
        let mut basis = self.basis.clone();
        let size = self.basis.shape.size(self.basis.dims);
        for (scales, half_nearest) in basis.scales.chunks_mut(size.max(1)).zip(&self.half_nearest) {
            let width = match width {
                Width::Fixed(width) => width,
                Width::HalfNearest => *half_nearest,
                Width::Auto => half_nearest * 2f64.powf(f64::from(step) / 2.0),
            };
            scales.iter_mut().for_each(|scale| *scale /= width);
        }
        basis
    }
}

impl Fitter<'_> {
    /// `given` are the user's centres, encoded.
    pub fn layout(&self, rows: &[u32], count: usize, given: Option<&[f64]>) -> Result<Layout> {
        let context = self.context;
        let radial = self.radial;
        let dims = self.features.len();
        let mut centres = Vec::new();
        let mut scales = Vec::new();
        let mut unblurred = None;
        if dims > 0 {
            let sample = self.ordinary(&sample_list(
                rows,
                (ROWS_PER_CENTRE * count).max(LEAST_CLUSTERED_ROWS),
            ));
            let values =
                self.features
                    .matrix(context.job, &context.data().x, Rows::Listed(&sample))?;
            let weights: Vec<f64> = sample
                .iter()
                .map(|&row| context.data().weight(row as usize))
                .collect();
            let points = Points {
                values: &values,
                dims,
                weights: Some(&weights),
            };
            let labels = if let Some(given) = given {
                let given = Matrix::new(given, context.data().x.columns);
                for centre in self
                    .features
                    .matrix(context.job, &given, Rows::First(count))?
                    .chunks(dims)
                {
                    if !centres.chunks(dims).any(|other| other == centre) {
                        centres.extend_from_slice(centre);
                    }
                }
                kmeans::labels(context.job, points, &centres)?
            } else {
                let clustering =
                    LLOYD.cluster(context.job, points, count, 1, self.seed.child(1))?;
                centres = clustering.centres;
                // Asking for a centre at nearly every row is asking for interpolation.
                if radial.centres == Centres::Auto || 2 * count <= rows.len() {
                    unblurred = Some(centres.clone());
                    placement::blur_lone_rows(
                        context.job,
                        points,
                        &clustering.labels,
                        &mut centres,
                    )?;
                }
                clustering.labels
            };
            scales = placement::unit_shapes(points, &labels, &centres, radial.shape);
        }
        // Blurring draws centres together. Widths that are free to do so follow the clusters.
        let spaced = unblurred
            .as_ref()
            .filter(|_| radial.width == Width::Auto)
            .unwrap_or(&centres);
        let half_nearest = placement::half_nearest(spaced, dims.max(1));
        let count = centres.len() / dims.max(1);
        let RadialSettings {
            shape,
            kernel,
            normalised,
            tail,
            ..
        } = *radial;
        Ok(Layout {
            basis: Basis {
                dims,
                count,
                centres,
                shape,
                scales,
                kernel,
                normalised: normalised && count > 0,
                tail,
            },
            half_nearest,
        })
    }
}

pub fn encode_centres(job: &Job, encoding: &Encoding, table: &Table) -> Result<Vec<f64>> {
    let encoder = Encoder::new(encoding, table)?;
    let mut values = limits::zeros(table.rows, table.columns.len())?;
    encoder.fill_matrix(job, &mut values)?;
    ensure!(
        encoder.review(Rows::First(table.rows))?.is_empty(),
        Data,
        "the centres have missing cells or levels that X lacks"
    );
    Ok(values)
}
