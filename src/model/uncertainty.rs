//! How far a prediction may be from the truth. `docs/intervals.md` gives the methods.

use serde::{Deserialize, Serialize};

use super::delta::Delta;
use super::{Member, Model, Predictor, Source};
use crate::data::{Matrix, Rows, Values, View2};
use crate::encoding::{Encoder, Note, Table};
use crate::error::{Error, Result, ensure};
use crate::kernel::loss::Link;
use crate::parallel::Job;
use crate::simd::slice;

/// Each unit of extrapolation score above one adds this many of the response's sds, in quadrature.
const EXTRAPOLATION_COST: f64 = 0.5;
/// See [`Scores::threshold`]. At a level of 0.95, a class needs two rows to be left out of any set.
const LEAST_TRUSTED_SHARE: f64 = 0.125;
/// Rows whose intermediate results are held at once.
const CHUNK: usize = 1 << 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Uncertainty {
    /// From rows that were held out.
    pub calibration: Option<Calibration>,
    pub delta: Option<Delta>,
    /// Whether training was cut short or cut down, so that its residuals understate the noise.
    pub needs_calibration: bool,
    /// Whether a level with no weight of its own gets the variance between the known ones too.
    pub widens_new_levels: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    /// Their average is the typical size of a residual, from the columns and then the predictions.
    /// None for classes.
    pub scale: Vec<Member>,
    /// For each response, |residual|/scale; for each class, one minus its own rows' probability.
    pub scores: Vec<Scores>,
    /// Turns the variance between a committee's folds into that of their mean.
    pub jackknife: f64,
    /// Each response's sd, on the fitting scale.
    pub spreads: Vec<f64>,
    /// The share of a new response's variance that is allowed for bias in the estimated mean.
    pub bias_share: f64,
    /// If the rows depend on each other, the number of independent ones that they are worth.
    pub independent: Option<f64>,
}

/// Sorted, each with the share of the weight up to and including it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    pub(crate) sorted: Vec<(f32, f32)>,
    /// Independent rows behind them.
    pub(crate) count: f64,
    pub(crate) rms: f64,
}

impl Scores {
    pub fn new(mut weighted: Vec<(f64, f64)>, count: f64) -> Self {
        weighted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (total, mut upto) = (weighted.iter().map(|each| each.1).sum::<f64>(), 0.0);
        let rms = (weighted.iter().map(|(score, weight)| weight * score * score).sum::<f64>()
            / total.max(f64::MIN_POSITIVE))
        .sqrt();
        let cumulate = |(score, weight): (f64, f64)| {
            upto += weight / total;
            ((score as f32).next_up(), upto as f32)
        };
        Self { sorted: weighted.into_iter().map(cumulate).collect(), count, rms }
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    /// The conformal quantile; `None` if there are too few rows for this level.
    pub fn quantile(&self, level: f64) -> Option<f64> {
        let share = level * (self.count + 1.0) / self.count;
        let position = self.sorted.partition_point(|each| f64::from(each.1) < share - 1e-7);
        let score = self.sorted.get(position).or(self.sorted.last())?.0;
        (share <= 1.0 + 1e-9).then(|| score.into())
    }

    /// The least probability that puts this class in a set. With too few rows for the level, the
    /// chance of a lower one than was seen, 1/(count + 1), is taken as spread evenly down to zero.
    /// That is trusted only so far.
    fn threshold(&self, level: f64) -> f64 {
        let lowest = self.sorted.last().map_or(0.0, |last| 1.0 - f64::from(last.0));
        let share = (self.count + 1.0) * (1.0 - level);
        let below = if share > LEAST_TRUSTED_SHARE { share * lowest } else { 0.0 };
        self.quantile(level).map_or(below, |score| 1.0 - score)
    }
}

/// A bound is the prediction ± a multiple of the standard deviation.
pub struct Spread {
    /// Rows × responses × (prediction, standard deviation), in the user's units.
    pub pairs: Vec<f64>,
    pub notes: Vec<Note>,
    pub multiples: Vec<Multiple>,
}

/// How to find one response's multiple.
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
        Self { observed: None, freedom, least: None, widening: None }
    }
}

impl Model {
    /// Only a linear model's residuals still tell of the noise when most freedom is used up.
    fn has_freedom(&self, delta: &Delta, parameters: f64) -> bool {
        let is_linear = self.members[0].networks[0].architecture.hidden.is_empty();
        delta.observations - parameters > if is_linear { 0.5 } else { 0.5 * delta.observations }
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
        let (width, columns) = (self.response.n_outputs, table.columns.len());
        let Uncertainty { calibration, delta, needs_calibration, widens_new_levels } =
            &self.uncertainty;
        let is_sound = |delta: &Delta| {
            delta.factored(job).map(|factored| self.has_freedom(delta, factored.parameters))
        };
        let by_calibration = match calibration {
            Some(_) if !needs_calibration && delta.as_ref().map_or(Ok(false), is_sound)? => None,
            calibration => calibration.as_ref(),
        };
        let way_out = "Fit with early stopping or `validation=`, or use the default model";
        ensure!(
            by_calibration.is_some() || (delta.is_some() && !needs_calibration),
            NoInterval,
            "this model has no intervals: no rows were held out, and the delta method needs a \
             whole `fit` of one network of at most {} weights by squared error or the Poisson \
             loss. {way_out}",
            crate::limits::DELTA_WEIGHTS
        );

        let (predictions, notes) = self.predict_standardised(job, table, offset)?;
        let mut result = Spread {
            pairs: crate::limits::zeros(table.rows, 2 * width)?,
            notes,
            multiples: Vec::new(),
        };
        let mut x = vec![0.0; table.rows.min(CHUNK) * columns];
        for start in (0..table.rows).step_by(CHUNK) {
            let range = start..table.rows.min(start + CHUNK);
            let (part, rows) = (table.slice(range.clone()), Rows::First(range.len()));
            let x = &mut x[..part.rows * columns];
            Encoder::new(&self.encoding, &part)?.fill_matrix(job, x)?;
            let link_offset = self.response.link_offset(
                offset.map(|offset| offset.slice_move(ndarray::s![range, ..])),
                part.rows,
            );
            let batch = Batch {
                model: self,
                job,
                x: Matrix::new(x, columns),
                predictions: &predictions[start * width..][..part.rows * width],
                rows,
                offset: link_offset.as_ref().map(|values| Matrix::new(values, width)),
            };
            let variances_of = |batch: &Batch| match (by_calibration, delta) {
                (Some(calibration), _) => batch.calibrated(calibration, level, of_mean),
                (None, Some(delta)) => batch.by_delta(delta, of_mean, way_out),
                (None, None) => unreachable!("refused above"),
            };
            let mut variances;
            (variances, result.multiples) = variances_of(&batch)?;
            if *widens_new_levels {
                batch.widen_at_new_levels(&mut variances, &|batch| Ok(variances_of(batch)?.0))?;
            }
            let pairs = result.pairs[2 * start * width..].as_chunks_mut::<2>().0.iter_mut();
            for ((pair, variance), scale) in
                pairs.zip(variances).zip(self.response.scales.iter().cycle())
            {
                pair[1] = scale.spread * variance.sqrt();
            }
        }
        let mut predictions = predictions;
        self.response.decode(&mut predictions, offset, Rows::First(table.rows));
        result
            .pairs
            .as_chunks_mut::<2>()
            .0
            .iter_mut()
            .zip(predictions)
            .for_each(|(pair, mean)| pair[0] = mean);
        Ok(result)
    }

    /// For each class, the least probability that puts it in a set of this level; `None` if no rows
    /// were held out.
    pub fn set_thresholds(&self, level: f64) -> Option<Vec<f64>> {
        let calibration = self.uncertainty.calibration.as_ref()?;
        Some(calibration.scores.iter().map(|scores| scores.threshold(level)).collect())
    }
}

/// Encoded rows with the predictions for them as further columns: what a scale model reads.
pub fn with_predictions(x: &Matrix, rows: Rows, predictions: &[f64]) -> Vec<f64> {
    let width = predictions.len() / rows.len();
    let mut joined = vec![0.0; rows.len() * (x.columns + width)];
    for ((joined, row), predicted) in
        joined.chunks_exact_mut(x.columns + width).zip(rows.iter()).zip(predictions.chunks(width))
    {
        let (own, rest) = joined.split_at_mut(x.columns);
        match x.values {
            Values::F32(values) => slice::convert(&values[row * x.columns..], own),
            Values::F64(values) => own.copy_from_slice(&values[row * x.columns..][..x.columns]),
        }
        rest.copy_from_slice(predicted);
    }
    joined
}

#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub model: &'a Model,
    pub job: &'a Job<'a>,
    pub x: Matrix<'a>,
    /// On the fitting scale.
    pub predictions: &'a [f64],
    pub rows: Rows<'a>,
    pub offset: Option<Matrix<'a>>,
}

type Variances = (Vec<f64>, Vec<Multiple>);

impl Batch<'_> {
    pub fn predict(&self, members: &[Member]) -> Result<Vec<f64>> {
        Predictor::new(members, &self.model.response, self.model.precision, self.offset).run(
            self.job,
            Source::Encoded(self.x),
            self.rows,
        )
    }

    fn leverages(&self, delta: &Delta) -> Result<Vec<f64>> {
        delta.leverages(
            self.job,
            &self.model.members[0],
            self.model.response.criterion.link,
            (Source::Encoded(self.x), self.rows),
            self.offset,
        )
    }

    fn by_delta(&self, delta: &Delta, of_mean: bool, way_out: &str) -> Result<Variances> {
        let (parameters, n) = (delta.factored(self.job)?.parameters, delta.observations);
        ensure!(
            self.model.has_freedom(delta, parameters),
            NoInterval,
            "this model has no honest intervals: it spends {parameters:.0} effective parameters \
             on {n:.0} rows, so its training residuals understate the noise. {way_out}"
        );
        let (mut variances, width) = (self.leverages(delta)?, delta.rss.len());
        let per_weight = if of_mean { 0.0 } else { n / delta.total_weight };
        for (output, rss) in delta.rss.iter().enumerate() {
            let pairs = variances.iter_mut().zip(self.predictions).skip(output).step_by(width);
            let dispersion = rss / (n - parameters);
            for (variance, &mean) in pairs {
                *variance = dispersion
                    * (*variance
                        + per_weight * self.model.response.noise_shape(output, mean).powi(2));
            }
        }
        Ok((variances, delta.rss.iter().map(|_| Multiple::student(n - parameters)).collect()))
    }

    fn calibrated(
        &self,
        calibration: &Calibration,
        level: f64,
        of_mean: bool,
    ) -> Result<Variances> {
        let (model, width) = (self.model, calibration.scores.len());
        let predictions = self.predictions;
        let joined = with_predictions(&self.x, self.rows, predictions);
        let scale = Predictor {
            members: &calibration.scale,
            link: Link::Log,
            width,
            precision: model.precision,
            offset: None,
        };
        let mut variances = scale.run(
            self.job,
            Source::Encoded(Matrix::new(&joined, self.x.columns + width)),
            self.rows,
        )?;
        for (at, (variance, &mean)) in variances.iter_mut().zip(predictions).enumerate() {
            *variance = (*variance
                * calibration.scores[at % width].rms
                * model.response.noise_shape(at % width, mean))
            .powi(2);
        }
        if of_mean {
            self.narrow_to_mean(calibration, predictions, &mut variances)?;
        }
        let outside = model.support.scores(self.job, Source::Encoded(self.x), self.rows)?;
        for (variances, score) in variances.chunks_mut(width).zip(outside) {
            let cost = EXTRAPOLATION_COST * (score - 1.0).clamp(0.0, 1e100);
            variances
                .iter_mut()
                .zip(&calibration.spreads)
                .for_each(|(variance, spread)| *variance += (cost * spread).powi(2));
        }
        let multiple = |scores: &Scores| {
            let in_sds = |score: f64| score / scores.rms.max(1e-30);
            let largest = scores.sorted.last().map(|last| in_sds(last.0.into()));
            let freedom = (calibration.independent.unwrap_or(scores.count) - 1.0).max(1.0);
            if of_mean {
                return Multiple::student(freedom);
            }
            let (observed, widening) =
                (scores.quantile(level).map(in_sds), calibration.independent.map(|_| freedom));
            Multiple { observed, freedom, least: largest, widening }
        };
        Ok((variances, calibration.scores.iter().map(multiple).collect()))
    }

    /// Turns the variances of new responses into those of the estimated mean.
    fn narrow_to_mean(
        &self,
        calibration: &Calibration,
        predictions: &[f64],
        variances: &mut [f64],
    ) -> Result<()> {
        let (members, count) = (&self.model.members, calibration.scores[0].count);
        if let Some(delta) = &self.model.uncertainty.delta {
            let per_weight = delta.observations / delta.total_weight;
            for (at, (variance, leverage)) in
                variances.iter_mut().zip(self.leverages(delta)?).enumerate()
            {
                let noise = per_weight
                    * self
                        .model
                        .response
                        .noise_shape(at % delta.rss.len(), predictions[at])
                        .powi(2);
                *variance *= (leverage / (noise + leverage) + calibration.bias_share).min(1.0);
            }
            return Ok(());
        }
        let folds =
            members.iter().filter_map(|member| member.fold).max().map_or(0, |last| last + 1);
        if folds < 2 {
            let reason = "this model has prediction intervals only: those for the mean need a \
                          committee, or one small network fitted by squared error";
            return Err(Error::NoInterval(reason.into()));
        }
        let mut between = vec![0.0; predictions.len()];
        for fold in 0..folds {
            let own: Vec<Member> =
                members.iter().filter(|member| member.fold == Some(fold)).cloned().collect();
            for ((sum, part), mean) in between.iter_mut().zip(self.predict(&own)?).zip(predictions)
            {
                *sum += (part * folds as f64 - mean).powi(2) / (folds - 1) as f64;
            }
        }
        for (variance, between) in variances.iter_mut().zip(between) {
            let share = 1.0 / count + calibration.bias_share;
            *variance = (calibration.jackknife * between + share * *variance).min(*variance);
        }
        Ok(())
    }
}
