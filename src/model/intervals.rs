//! Intervals for numbers and sets for classes, at a level.

use super::fitted::Model;
use super::uncertainty::Uncertainty;
use super::variance::{Batch, Interval, Method, Multiple, WAY_OUT};
use crate::data::{Matrix, Rows, View2};
use crate::encoding::{Encoder, Note, Table};
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::parallel::Job;

/// Rows whose intermediate results are held at once.
const CHUNK: usize = 1 << 16;

/// A bound is the prediction ± a multiple of the standard deviation.
pub struct Spread {
    /// Rows × responses with noise × (prediction, standard deviation), in the user's units.
    pub pairs: Vec<f64>,
    pub notes: Vec<Note>,
    pub multiples: Vec<Multiple>,
}

impl Model {
    /// The delta method where it can be trusted, and otherwise the held-out rows.
    fn interval_method(&self, job: &Job) -> Result<Method<'_>> {
        let Uncertainty {
            calibration,
            delta,
            needs_calibration,
            ..
        } = &self.uncertainty;
        match (calibration, delta.as_ref().filter(|_| !needs_calibration)) {
            (None, Some(delta)) => Ok(Method::Delta(delta)),
            (Some(_), Some(delta))
                if self.can_estimate_noise(delta, delta.factored(job)?.parameters) =>
            {
                Ok(Method::Delta(delta))
            }
            (Some(calibration), _) => Ok(Method::Conformal(calibration)),
            (None, None) => Err(Error::NoInterval(format!(
                "this model has no intervals: no rows were held out, and the delta method needs a \
                 whole `fit` of one network of at most {} weights by squared error or the Poisson \
                 loss. {WAY_OUT}",
                limits::DELTA_WEIGHTS
            ))),
        }
    }

    /// The spread of a new response about its prediction or, `of_mean`, of the true mean.
    pub fn spread(
        &self,
        job: &Job,
        table: &Table,
        offset: Option<View2<f64>>,
        level: f64,
        of_mean: bool,
    ) -> Result<Spread> {
        let heads = &self.heads.with_noise();
        ensure!(
            !heads.is_empty(),
            NoInterval,
            "classes have sets, not intervals"
        );
        let interval = Interval {
            method: self.interval_method(job)?,
            level,
            of_mean,
        };
        let width = heads.len();
        let columns = table.columns.len();
        let (mut predictions, notes) = self.predict_on_fitting_scale(job, table, offset)?;
        let means = self.heads.means(&predictions);
        let units = self.heads.means(&self.heads.units()).into_owned();
        let mut pairs: Vec<[f64; 2]> = limits::zeros(table.rows, width)?;
        let mut x = vec![0.0; table.rows.min(CHUNK) * columns];
        for start in (0..table.rows).step_by(CHUNK) {
            let range = start..table.rows.min(start + CHUNK);
            let part = table.slice(range.clone());
            let x = &mut x[..part.rows * columns];
            Encoder::new(&self.encoding, &part)?.fill_matrix(job, x)?;
            let own_offset = offset.map(|offset| offset.slice_move(ndarray::s![range, ..]));
            let link_offset = self.heads.link_offset(own_offset, part.rows);
            let batch = Batch {
                model: self,
                job,
                heads,
                x: Matrix::new(x, columns),
                means: &means[start * width..][..part.rows * width],
                rows: Rows::First(part.rows),
                offset: link_offset
                    .as_ref()
                    .map(|values| Matrix::new(values, self.heads.n_outputs())),
            };
            let mut variances = batch.variances(interval)?;
            if self.uncertainty.widens_new_levels {
                batch.widen_at_new_levels(&mut variances, interval)?;
            }
            let cells = pairs[start * width..].iter_mut().zip(variances);
            for (([_, sd], variance), unit) in cells.zip(units.iter().cycle()) {
                *sd = unit * variance.sqrt();
            }
        }
        self.heads
            .to_user(&mut predictions, offset, Rows::First(table.rows));
        for ([prediction, _], &mean) in pairs.iter_mut().zip(&*self.heads.means(&predictions)) {
            *prediction = mean;
        }
        let multiples = heads
            .iter()
            .map(|head| interval.multiple(job, head))
            .collect::<Result<_>>()?;
        Ok(Spread {
            pairs: pairs.into_flattened(),
            notes,
            multiples,
        })
    }

    /// Turns [`Spread::pairs`] into lower and upper bounds, within what each response can be.
    pub fn to_bounds(&self, pairs: &mut [f64], multiples: &[f64]) {
        let ranges = self.heads.with_noise().into_iter().map(|head| head.range());
        let by_head = Vec::from_iter(ranges.zip(multiples));
        for (pair, &([least, greatest], multiple)) in pairs
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(by_head.iter().cycle())
        {
            let [mean, sd] = *pair;
            *pair = [mean - multiple * sd, mean + multiple * sd]
                .map(|bound| bound.clamp(least, greatest));
        }
    }

    /// For each class, the least probability that puts it in a set of this level; `None` if no rows
    /// were held out.
    pub fn set_thresholds(&self, level: f64) -> Option<Vec<f64>> {
        let calibration = self.uncertainty.calibration.as_ref()?;
        let with_sets = self.heads.iter().filter(|head| !head.has_noise());
        let scores = with_sets.flat_map(|head| &calibration.scores[head.predictions.clone()]);
        Some(scores.map(|scores| scores.threshold(level)).collect())
    }
}
