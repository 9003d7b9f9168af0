//! The scale on which responses are fitted, and the way back to the user's units.

use ndarray::{CowArray, Ix1};
use serde::{Deserialize, Serialize};

use super::table::is_too_large;
use super::{Cells, Codes, Numbers, Scale, reject_cells};
use crate::data::{Rows, View2};
use crate::error::{Error, Result};
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::parallel::Job;

/// The responses as given: rows × responses, or one column of class numbers.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    pub y: View2<'a, f64>,
    /// Rows × outputs, on the link's scale.
    pub offset: Option<View2<'a, f64>>,
    pub weights: Option<&'a [f64]>,
}

/// Weighted sums of one, |y| and exp(offset − top), for the log link.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Size {
    weight: f64,
    absolute: f64,
    top: f64,
    exposure: f64,
}

impl Size {
    pub fn merge(&mut self, other: &Self) {
        let top = self.top.max(other.top);
        let exposure = |size: &Self| size.exposure * (size.top - top).exp();
        (self.exposure, self.top) = (exposure(self) + exposure(other), top);
        (self.weight, self.absolute) = (self.weight + other.weight, self.absolute + other.absolute);
    }
}

impl Observed<'_> {
    /// One response, less any offset that is in its units.
    pub fn net(&self, output: usize, link: Link) -> CowArray<'_, f64, Ix1> {
        match self.offset.as_ref().filter(|_| link == Link::Identity) {
            Some(offset) => (&self.y.column(output) - &offset.column(output)).into(),
            None => self.y.column(output).into(),
        }
    }

    /// One for each response under the log link, and none under any other.
    pub fn sizes(&self, link: Link, rows: Rows) -> Vec<Size> {
        let weight = |row: usize| self.weights.map_or(1.0, |weights| weights[row]);
        let sum =
            |value: &dyn Fn(usize) -> f64| rows.iter().map(|row| weight(row) * value(row)).sum();
        let size = |output: usize| {
            let offset = |row: usize| self.offset.map_or(0.0, |offset| offset[(row, output)]);
            let top = rows.iter().map(offset).fold(f64::MIN, f64::max);
            Size {
                weight: sum(&|_| 1.0),
                absolute: sum(&|row| self.y[(row, output)].abs()),
                top,
                exposure: sum(&|row| (offset(row) - top).exp()),
            }
        };
        (0..self.y.ncols()).filter(|_| link == Link::Log).map(size).collect()
    }

    /// `names` has an entry for each column of `y`.
    pub fn check(&self, names: &[String], criterion: Criterion, rows: Rows) -> Result<()> {
        for (name, y) in names.iter().zip(self.y.columns()) {
            let reject = |is_bad: &dyn Fn(f64) -> bool, advice| {
                reject_cells(name, rows.iter(), |row| y[row], is_bad, advice)
            };
            let advice = "Drop those rows, or give them a sample_weight of 0";
            reject(
                &|y| y.is_nan() || is_too_large(y),
                ("missing (NaN), infinite or beyond ±1e140", advice),
            )?;
            if criterion.loss == Loss::Poisson {
                reject(&|y| y < 0.0, ("negative", "The Poisson loss is for counts and rates"))?;
            } else if criterion.link == Link::Logit && criterion.loss != Loss::Log {
                reject(
                    &|y| !(0.0..=1.0).contains(&y),
                    ("outside 0 to 1", "The logit link is for proportions"),
                )?;
            }
        }
        self.offset.map_or(Ok(()), |offset| check_offset(offset, rows))
    }
}

pub fn check_offset(offset: View2<f64>, rows: Rows) -> Result<()> {
    let advice =
        ("missing (NaN) or infinite", "An exposure of zero has no logarithm: drop such rows");
    let is_bad = |value: f64| value.is_nan() || is_too_large(value);
    offset.columns().into_iter().try_for_each(|column| {
        reject_cells("offset", rows.iter(), |row| column[row], is_bad, advice)
    })
}

/// prediction = centre + spread·link⁻¹(output + offset − offset_centre). Under the identity link
/// the offset is in y's units, and is taken off y beforehand and added back afterwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Response {
    pub criterion: Criterion,
    pub n_outputs: usize,
    /// One for each response; none for classes.
    pub scales: Vec<Scale>,
    pub offset_centres: Vec<f64>,
}

impl Response {
    pub fn of_classes(n_classes: usize) -> Self {
        let n_outputs = if n_classes == 2 { 1 } else { n_classes };
        let criterion = Criterion::log_loss(n_outputs);
        Self { criterion, n_outputs, scales: Vec::new(), offset_centres: vec![0.0; n_outputs] }
    }

    pub fn of_numbers(
        job: &Job,
        criterion: Criterion,
        observed: &Observed,
        rows: Rows,
    ) -> Result<Self> {
        let scale = |output: usize| {
            let net = observed.net(output, criterion.link);
            let columns = [Cells::F64(net.view())];
            let numbers = Numbers { job, columns: &columns, rows, weights: observed.weights };
            let summary = numbers.summarise(Codes::None, None)?.remove(0);
            summary
                .map(|numeric| numeric.scale())
                .ok_or_else(|| Error::Data("y minus the offset is too large".into()))
        };
        let scales = (0..observed.y.ncols()).map(scale).collect::<Result<_>>()?;
        Ok(Self::of_summaries(criterion, scales, &observed.sizes(criterion.link, rows)))
    }

    /// From the summaries of [`Observed::net`], and [`Observed::sizes`].
    pub fn of_summaries(criterion: Criterion, mut scales: Vec<Scale>, sizes: &[Size]) -> Self {
        let mut offset_centres = vec![0.0; scales.len()];
        for (output, scale) in scales.iter_mut().enumerate() {
            match criterion.link {
                Link::Identity => {}
                Link::Log => {
                    let Size { weight, absolute, top, exposure } = sizes[output];
                    (scale.centre, scale.spread) = (0.0, absolute / weight);
                    // ln(mean exposure), so that the output starts from about zero.
                    offset_centres[output] = top + (exposure / weight).ln();
                }
                Link::Logit | Link::Softmax => (scale.centre, scale.spread) = (0.0, 1.0),
            }
        }
        Self { criterion, n_outputs: scales.len(), scales, offset_centres }
    }

    /// Lets a later batch of a stream settle the scales. See [`Scale::settled_by`].
    pub fn absorb(&mut self, batch: &Self) {
        for (scale, batch) in self.scales.iter_mut().zip(&batch.scales) {
            match self.criterion.link {
                Link::Identity => *scale = scale.settled_by(*batch),
                _ if scale.spread == 0.0 => scale.spread = batch.spread,
                _ => {}
            }
        }
    }

    /// How the noise's sd grows with a prediction on the fitting scale, as far as the loss implies.
    pub fn noise_shape(&self, output: usize, mean: f64) -> f64 {
        // A twentieth of a count keeps it above zero.
        if self.criterion.loss == Loss::Poisson {
            (mean + 0.05 / self.scales[output].spread.max(1e-30)).sqrt()
        } else {
            1.0
        }
    }

    pub fn is_classes(&self) -> bool {
        self.criterion.loss == Loss::Log
    }

    /// Two classes are a softmax of (0, output), so that neither probability rounds to zero.
    pub fn prediction_link(&self) -> Link {
        if self.is_classes() { Link::Softmax } else { self.criterion.link }
    }

    /// Numbers in a row of predictions: two classes have one output but two probabilities.
    pub fn width(&self) -> usize {
        if self.is_classes() { self.n_outputs.max(2) } else { self.n_outputs }
    }

    fn added<'a>(&self, offset: Option<View2<'a, f64>>) -> Option<View2<'a, f64>> {
        offset.filter(|_| self.criterion.link == Link::Identity)
    }

    /// Row-major targets on the fitting scale.
    pub fn targets(&self, observed: &Observed) -> Vec<f64> {
        let added = self.added(observed.offset);
        let target = |((row, output), &y): ((usize, usize), &f64)| match self.scales.get(output) {
            Some(scale) => scale
                .standardise(y - added.map_or(0.0, |offset| offset[(row, output)]))
                .clamp(-1e12, 1e12),
            None => y,
        };
        match (observed.y.as_slice(), &self.scales[..], added) {
            (Some(y), [_], None) => y.iter().map(|y| target(((0, 0), y))).collect(),
            (Some(classes), [], _) => classes.to_vec(),
            _ => observed.y.indexed_iter().map(target).collect(),
        }
    }

    /// The row-major offset that goes inside the link, if any does.
    pub fn link_offset(&self, offset: Option<View2<f64>>, rows: usize) -> Option<Vec<f64>> {
        let centred = self.offset_centres.iter().any(|&centre| centre != 0.0);
        (self.criterion.link != Link::Identity && (offset.is_some() || centred)).then(|| {
            let value = |at: usize| {
                let (row, output) = (at / self.n_outputs, at % self.n_outputs);
                offset.map_or(0.0, |offset| offset[(row, output)]) - self.offset_centres[output]
            };
            (0..rows * self.n_outputs).map(value).collect()
        })
    }

    /// Takes row-major predictions for `rows` from the fitting scale to the user's.
    pub fn decode(&self, predictions: &mut [f64], offset: Option<View2<f64>>, rows: Rows) {
        let added = self.added(offset);
        if let ([scale], None) = (&self.scales[..], added) {
            let (centre, spread) = (scale.centre, scale.spread);
            return predictions.iter_mut().for_each(|value| *value = centre + spread * *value);
        }
        for (output, scale) in self.scales.iter().enumerate() {
            for (position, values) in predictions.chunks_exact_mut(self.n_outputs).enumerate() {
                let added = added.map_or(0.0, |offset| offset[(rows.get(position), output)]);
                values[output] = scale.centre + scale.spread * values[output] + added;
            }
        }
    }
}
