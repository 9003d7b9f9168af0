//! Where the centres go, and how wide they are.

use super::Fitter;
use crate::data::{Matrix, Rows};
use crate::encoding::{Column, Encoder, Kind, Table, sample_list};
use crate::error::{Result, ensure};
use crate::fit::context::FitContext;
use crate::fit::settings::{Radial, Width};
use crate::kernel::Basis;
use crate::limits;
use crate::rbf::kmeans::{self, Lloyd, Points};
use crate::rbf::placement;

const ROWS_PER_CENTRE: usize = 100;
const LLOYD: Lloyd = Lloyd { max_iter: 20, tol: 1e-3 };

/// Centres with their shapes, before the widths are chosen.
pub struct Layout {
    basis: Basis,
    half_nearest: Vec<f64>,
}

impl Layout {
    pub fn basis(&self, width: Width, step: i32) -> Basis {
        let (mut basis, size) = (self.basis.clone(), self.basis.shape.size(self.basis.dims));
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
    /// Without rows that have a value beyond its modelled range, if any others are left. A typing
    /// slip must neither take a centre nor decide the width.
    pub fn ordinary(&self, rows: &[u32]) -> Vec<u32> {
        let range = |(index, column): (usize, &Column)| match &column.kind {
            Kind::Numeric(numeric) if self.radial.standardise => {
                Some((index, numeric.modelled_range().map(|end| numeric.standardise(end))))
            }
            _ => None,
        };
        let ranges: Vec<_> =
            self.context.encoding.columns.iter().enumerate().filter_map(range).collect();
        let has_slip = |row: u32| {
            ranges.iter().any(|&(column, [low, high])| {
                let z = self.context.data.x.get(row as usize, column);
                z.is_finite() && (z < low || z > high)
            })
        };
        let kept: Vec<u32> = rows.iter().copied().filter(|&row| !has_slip(row)).collect();
        if kept.is_empty() { rows.to_vec() } else { kept }
    }

    pub fn layout(&self, rows: &[u32], count: usize, given: Option<Matrix>) -> Result<Layout> {
        let (context, radial, dims) = (self.context, self.radial, self.features.len());
        let (mut centres, mut scales) = (Vec::new(), Vec::new());
        let mut unblurred = None;
        if dims > 0 {
            let sample = self.ordinary(&sample_list(rows, (ROWS_PER_CENTRE * count).max(5_000)));
            let values =
                self.features.matrix(context.job, &context.data.x, Rows::Listed(&sample))?;
            let weights: Vec<f64> =
                sample.iter().map(|&row| context.data.weight(row as usize)).collect();
            let points = Points { values: &values, dims, weights: Some(&weights) };
            let labels = if let Some(given) = given {
                for centre in
                    self.features.matrix(context.job, &given, Rows::First(count))?.chunks(dims)
                {
                    if !centres.chunks(dims).any(|other| other == centre) {
                        centres.extend_from_slice(centre);
                    }
                }
                kmeans::labels(context.job, points, &centres)?
            } else {
                let clustering =
                    LLOYD.cluster(context.job, points, count, 1, self.settings.seed.child(1))?;
                centres = clustering.centres;
                // Asking for a centre at nearly every row is asking for interpolation.
                if radial.count.is_none() || 2 * count <= rows.len() {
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
        let spaced = unblurred.as_ref().filter(|_| radial.width == Width::Auto).unwrap_or(&centres);
        let half_nearest = placement::half_nearest(spaced, dims.max(1));
        let count = centres.len() / dims.max(1);
        let Radial { shape, kernel, normalised, tail, .. } = *radial;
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

pub fn encode_centres(context: &FitContext, table: &Table) -> Result<Vec<f64>> {
    let (encoder, mut values) =
        (Encoder::new(context.encoding, table)?, limits::zeros(table.rows, table.columns.len())?);
    encoder.fill_matrix(context.job, &mut values)?;
    ensure!(
        encoder.review(Rows::First(table.rows))?.is_empty(),
        Data,
        "the centres have missing cells or levels that X lacks"
    );
    Ok(values)
}
