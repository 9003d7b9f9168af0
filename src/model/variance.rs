//! The variance of a new response about its prediction, or of the estimated mean, for some rows.

use serde::Serialize;

use super::delta::Delta;
use super::fitted::Model;
use super::predictor::Predictor;
use super::uncertainty::{Calibration, with_means};
use crate::data::{Matrix, Rows};
use crate::encoding::{Kind, Levels, sample_rows};
use crate::error::{Result, ensure};
use crate::heads::Head;
use crate::members::{Member, Source};
use crate::parallel::Job;

/// Each unit of extrapolation score above one adds this many of the response's sds, in quadrature.
const EXTRAPOLATION_COST: f64 = 0.5;
/// For a new level, predictions are made at up to this many known ones, and variances at that many.
const MOST_LEVELS: usize = 32;
const LEVELS_FOR_VARIANCE: usize = 3;
pub const WAY_OUT: &str = "Fit with early stopping or `validation=`, or use the default model";

/// How to find the multiple of one response's sd that gives its bounds.
#[derive(Serialize)]
pub struct Multiple {
    /// From held-out rows, where there are enough for the level.
    pub observed: Option<f64>,
    /// Otherwise Student's t with these degrees of freedom, and at least `least`.
    pub freedom: f64,
    pub least: Option<f64>,
    /// For dependent rows, `observed` is to be raised by t/z on these degrees of freedom.
    pub widening: Option<f64>,
}

impl Multiple {
    fn student(freedom: f64) -> Self {
        Self {
            observed: None,
            freedom,
            least: None,
            widening: None,
        }
    }
}

/// The method that a model's intervals come from.
#[derive(Clone, Copy)]
pub enum Method<'a> {
    Conformal(&'a Calibration),
    Delta(&'a Delta),
}

/// Which variances are wanted, and how.
#[derive(Clone, Copy)]
pub struct Interval<'a> {
    pub method: Method<'a>,
    pub level: f64,
    /// Whether it is for the true mean, and not for a new response.
    pub of_mean: bool,
}

/// Encoded rows, with the predictions of the heads that have noise.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub model: &'a Model,
    pub job: &'a Job<'a>,
    pub heads: &'a [&'a Head],
    pub x: Matrix<'a>,
    /// Rows × those heads, on the fitting scale.
    pub means: &'a [f64],
    pub rows: Rows<'a>,
    pub offset: Option<Matrix<'a>>,
}

impl Model {
    /// Whether enough residual degrees of freedom are left: any with no hidden layer, and otherwise
    /// half the rows.
    pub(super) fn can_estimate_noise(&self, delta: &Delta, parameters: f64) -> bool {
        let is_linear = self.leading_member().hidden().is_empty();
        delta.observations - parameters
            > if is_linear {
                0.5
            } else {
                0.5 * delta.observations
            }
    }
}

impl Interval<'_> {
    pub fn multiple(&self, job: &Job, head: &Head) -> Result<Multiple> {
        let calibration = match self.method {
            Method::Conformal(calibration) => calibration,
            Method::Delta(delta) => {
                return Ok(Multiple::student(
                    delta.observations - delta.factored(job)?.parameters,
                ));
            }
        };
        let scores = &calibration.scores[head.predictions.start];
        let freedom = (calibration.independent.unwrap_or(scores.count) - 1.0).max(1.0);
        if self.of_mean {
            return Ok(Multiple::student(freedom));
        }
        let in_sds = |score: f64| score / scores.rms.max(1e-30);
        Ok(Multiple {
            observed: scores.quantile(self.level).map(in_sds),
            freedom,
            least: scores
                .sorted
                .last()
                .map(|&(largest, _)| in_sds(largest.into())),
            widening: calibration.independent.map(|_| freedom),
        })
    }
}

impl Batch<'_> {
    /// Laid out as the means are.
    pub fn variances(&self, interval: Interval) -> Result<Vec<f64>> {
        match interval.method {
            Method::Conformal(calibration) => self.calibrated(calibration, interval.of_mean),
            Method::Delta(delta) => self.by_delta(delta, interval.of_mean),
        }
    }

    fn means_by(&self, members: &[Member]) -> Result<Vec<f64>> {
        let heads = &self.model.heads;
        let predictor = Predictor {
            members,
            heads,
            offset: self.offset,
        };
        let predictions = predictor.predictions(self.job, Source::Encoded(self.x), self.rows)?;
        Ok(heads.means(&predictions).into_owned())
    }

    /// That of one of the means.
    fn noise_shape(&self, at: usize) -> f64 {
        self.heads[at % self.heads.len()].noise_shape(self.means[at])
    }

    fn leverages(&self, delta: &Delta) -> Result<Vec<f64>> {
        let member = self.model.leading_member();
        delta.leverages(
            self.job,
            member,
            &self.model.heads,
            Source::Encoded(self.x),
            self.rows,
            self.offset,
        )
    }

    fn by_delta(&self, delta: &Delta, of_mean: bool) -> Result<Vec<f64>> {
        let parameters = delta.factored(self.job)?.parameters;
        let n = delta.observations;
        ensure!(
            self.model.can_estimate_noise(delta, parameters),
            NoInterval,
            "this model has no honest intervals: it spends {parameters:.0} effective parameters \
             on {n:.0} rows, so its training residuals understate the noise. {WAY_OUT}"
        );
        let mut variances = self.leverages(delta)?;
        let per_weight = if of_mean { 0.0 } else { n / delta.total_weight };
        let dispersions = Vec::from_iter(delta.rss.iter().map(|rss| rss / (n - parameters)));
        let cells = variances.iter_mut().zip(self.means);
        for ((variance, &mean), (head, dispersion)) in
            cells.zip(self.heads.iter().zip(&dispersions).cycle())
        {
            *variance = dispersion * (*variance + per_weight * head.noise_shape(mean).powi(2));
        }
        Ok(variances)
    }

    fn calibrated(&self, calibration: &Calibration, of_mean: bool) -> Result<Vec<f64>> {
        let width = self.heads.len();
        let joined = with_means(&self.x, self.rows, self.means);
        let source = Source::Encoded(Matrix::new(&joined, self.x.columns + width));
        let sizes = Predictor {
            members: &calibration.scale,
            heads: &Calibration::scale_heads(width),
            offset: None,
        };
        let mut variances = sizes.predictions(self.job, source, self.rows)?;
        for ((variance, &mean), head) in variances
            .iter_mut()
            .zip(self.means)
            .zip(self.heads.iter().cycle())
        {
            let rms = calibration.scores[head.predictions.start].rms;
            *variance = (*variance * rms * head.noise_shape(mean)).powi(2);
        }
        if of_mean {
            self.narrow_to_mean(calibration, &mut variances)?;
        }
        let outside = self
            .model
            .support
            .scores(self.job, Source::Encoded(self.x), self.rows)?;
        for (variances, score) in variances.chunks_mut(width).zip(outside) {
            let cost = EXTRAPOLATION_COST * (score - 1.0).clamp(0.0, 1e100);
            for (variance, spread) in variances.iter_mut().zip(&calibration.spreads) {
                *variance += (cost * spread).powi(2);
            }
        }
        Ok(variances)
    }

    /// Turns the variances of new responses into those of the estimated mean.
    fn narrow_to_mean(&self, calibration: &Calibration, variances: &mut [f64]) -> Result<()> {
        if let Some(delta) = &self.model.uncertainty.delta {
            let per_weight = delta.observations / delta.total_weight;
            for (at, (variance, leverage)) in
                variances.iter_mut().zip(self.leverages(delta)?).enumerate()
            {
                let noise = per_weight * self.noise_shape(at).powi(2);
                *variance *= (leverage / (noise + leverage) + calibration.bias_share).min(1.0);
            }
            return Ok(());
        }
        let members = &self.model.members;
        let folds = members
            .iter()
            .filter_map(|member| member.fold)
            .max()
            .map_or(0, |last| last + 1);
        ensure!(
            folds > 1,
            NoInterval,
            "this model has prediction intervals only: those for the mean need a committee, or \
             one small network fitted by squared error"
        );
        let mut between = vec![0.0; self.means.len()];
        for fold in 0..folds {
            let own = Vec::from_iter(
                members
                    .iter()
                    .filter(|member| member.fold == Some(fold))
                    .cloned(),
            );
            for ((sum, part), mean) in between.iter_mut().zip(self.means_by(&own)?).zip(self.means)
            {
                *sum += (part * folds as f64 - mean).powi(2) / (folds - 1) as f64;
            }
        }
        let count = calibration.scores[self.heads[0].predictions.start].count;
        let share = 1.0 / count + calibration.bias_share;
        for (variance, between) in variances.iter_mut().zip(between) {
            *variance = (calibration.jackknife * between + share * *variance).min(*variance);
        }
        Ok(())
    }
}

/// A level that the model has no weight for is taken as one more draw from the known ones. By the
/// law of total variance, its variance is the mean of theirs plus the variance of their predictions.
impl Batch<'_> {
    /// Raises the row-major `variances` of rows with a new or rare level.
    pub fn widen_at_new_levels(&self, variances: &mut [f64], interval: Interval) -> Result<()> {
        let width = self.heads.len();
        let own = variances.to_vec();
        for (column, each) in self.model.encoding.columns.iter().enumerate() {
            let Kind::Levels(levels) = &each.kind else {
                continue;
            };
            let pool = levels.pool_code().map(|code| code as f64);
            let is_new = |&row: &usize| {
                let code = self.x.get(row, column);
                code.is_nan() || Some(code) == pool
            };
            let rows: Vec<usize> = self.rows.iter().filter(is_new).collect();
            if rows.is_empty() || levels.kept.len() < 2 {
                continue;
            }
            let totals = self.over_levels(column, levels, &rows, interval)?;
            let places = rows.iter().flat_map(|row| row * width..(row + 1) * width);
            places
                .zip(totals)
                .for_each(|(at, total)| variances[at] += (total - own[at]).max(0.0));
        }
        Ok(())
    }

    /// The total variance of some rows, as one column runs through its known levels.
    fn over_levels(
        &self,
        column: usize,
        levels: &Levels,
        rows: &[usize],
        interval: Interval,
    ) -> Result<Vec<f64>> {
        let gather = |matrix: &Matrix| -> Vec<f64> {
            let cells = |&row: &usize| (0..matrix.columns).map(move |column| (row, column));
            rows.iter()
                .flat_map(cells)
                .map(|(row, column)| matrix.get(row, column))
                .collect()
        };
        let mut x = gather(&self.x);
        let offset = self.offset.as_ref().map(gather);
        let columns = self.x.columns;
        let width = self.heads.len();
        let codes = sample_rows(Rows::First(levels.kept.len()), MOST_LEVELS);
        let [mut sums, mut squares, mut totals] = [(); 3].map(|()| vec![0.0; rows.len() * width]);
        for (index, &code) in codes.iter().enumerate() {
            x[column..]
                .iter_mut()
                .step_by(columns)
                .for_each(|cell| *cell = code as f64);
            let batch = Batch {
                x: Matrix::new(&x, columns),
                rows: Rows::First(rows.len()),
                offset: offset
                    .as_ref()
                    .map(|values| Matrix::new(values, self.model.heads.n_outputs())),
                ..*self
            };
            let means = &batch.means_by(&self.model.members)?;
            for (at, mean) in means.iter().enumerate() {
                sums[at] += mean;
                squares[at] += mean * mean;
            }
            if index < LEVELS_FOR_VARIANCE {
                let share = 1.0 / codes.len().min(LEVELS_FOR_VARIANCE) as f64;
                let own = Batch { means, ..batch }.variances(interval)?;
                totals
                    .iter_mut()
                    .zip(own)
                    .for_each(|(total, variance)| *total += share * variance);
            }
        }
        // A variance from few levels is uncertain. This factor stands in for Student's t.
        let count = codes.len() as f64;
        let allowance = ((count + 1.0) / (count - 1.0)).powi(2);
        for ((total, sum), square) in totals.iter_mut().zip(sums).zip(squares) {
            *total += allowance * (square - sum * sum / count).max(0.0) / (count - 1.0);
        }
        Ok(totals)
    }
}
