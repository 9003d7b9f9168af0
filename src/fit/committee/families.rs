//! The kinds of member that a committee tries, sized to the data and the effort.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::features::{Style, projection};
use crate::fit::context::FitContext;
use crate::fit::mask;
use crate::fit::projected::Projected;
use crate::fit::settings::{Effort, Settings};
use crate::fit::spec::NetworkSpec;
use crate::kernel::loss::Link;
use crate::kernel::{Activation, Architecture, Layer};
use crate::optim::solver::{Adam, Descent, Method, Rule, Schedule, Selection, Stopping};
use crate::simd::Precision;

/// From this many rows on there are fewer folds, larger batches and wider networks.
const MANY_ROWS: usize = 20_000;
/// Ramps are thinned to keep a network's inputs below this.
const MOST_INPUTS: usize = 1_200;
/// Columns get over twenty ramps each only up to this many in all.
const FINE_INPUTS: usize = 320;
/// Validation checks in the training of a wide network.
const ROUNDS: usize = 50;
/// A member has between so many stops, as far as their weights come to no more than that.
const STOPS: [usize; 2] = [6, 14];
const CHECKPOINT_WEIGHTS: usize = 500_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Linear,
    /// Small networks by Levenberg-Marquardt with evidence: far ahead on smooth, quiet data.
    Tanh,
    /// Wide networks by AdamW: for many inputs that all matter.
    Relu,
    /// The same with each number also as fine ramps, and light selection: for irregular effects.
    Ramps,
    /// Coarser ramps and heavy selection: for a few inputs or thresholds among many idle ones.
    Sparse,
    /// Small tanh networks on the scores of many collinear columns, as in spectra.
    Pca,
    Pls,
}

impl Family {
    pub const ALL: [Self; 7] =
        [Self::Linear, Self::Tanh, Self::Relu, Self::Ramps, Self::Sparse, Self::Pca, Self::Pls];

    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Tanh => "tanh",
            Self::Relu => "relu",
            Self::Ramps => "ramps",
            Self::Sparse => "sparse",
            Self::Pca => "pca",
            Self::Pls => "pls",
        }
    }
}

/// One family's member for one fold.
#[derive(Clone, Serialize, Deserialize)]
pub struct Candidate {
    pub spec: NetworkSpec,
    /// It trains on a sample of its fold if that has more rows.
    pub most_rows: usize,
    /// Rough multiply-adds.
    pub work: f64,
    /// The iterations at which it may be stopped, rising from zero to the last.
    pub stops: Vec<usize>,
}

impl Candidate {
    fn new(spec: NetworkSpec, most_rows: usize, work: f64) -> Self {
        let count = (CHECKPOINT_WEIGHTS / spec.architecture.n_weights()).clamp(STOPS[0], STOPS[1]);
        // The loss changes fastest at first, so the stops are closest there.
        let stop = |index: usize| (spec.stopping.max_iter * index * index).div_ceil(count * count);
        let mut stops: Vec<usize> = (0..=count).map(stop).collect();
        stops.dedup();
        Self { spec, most_rows, work, stops }
    }
}

pub struct Builder<'a> {
    pub context: &'a FitContext<'a>,
    pub settings: &'a Settings,
    pub effort: Effort,
    pub rows: usize,
    pub is_collinear: bool,
}

impl Builder<'_> {
    /// (folds to cut, folds to fit). Small data gains most from training on a larger share.
    pub fn folds(&self) -> (usize, usize) {
        match (self.effort, self.rows) {
            (Effort::Fast, ..MANY_ROWS) => (5, 3),
            (Effort::Normal, 800..MANY_ROWS) => (5, 5),
            (Effort::Thorough, ..800) => (15, 15),
            (_, ..MANY_ROWS) => (10, 10),
            (effort, rows) => {
                // Partitions' folds are cut from their sample.
                let most = if self.context.elsewhere.is_some() { 10 } else { 250 };
                ((rows / MANY_ROWS).clamp(10, most), if effort == Effort::Thorough { 4 } else { 2 })
            }
        }
    }

    fn budget(&self) -> f64 {
        match self.effort {
            Effort::Fast => 0.35,
            Effort::Normal => 1.0,
            Effort::Thorough => 2.0,
        }
    }

    /// `None` if the family does not suit this data, whatever the fold.
    pub fn candidate(&self, family: Family, fold: usize) -> Result<Option<Candidate>> {
        let plain = self.context.encoding.features(Style::Fenced).len();
        // Each fold has its knots in other places, so that their average is smoother than any one.
        let phase = 0.9 * (0.5 + 0.618 * fold as f64).fract() - 0.45;
        let style = |ramps| Style::Soft { limit: 5.0, ramps, phase };
        let ramps = |most: usize| {
            let added = self.context.encoding.features(style(most)).len() - plain;
            Some(most.min(most * MOST_INPUTS.saturating_sub(plain) / added.max(1)))
                .filter(|&count| count >= 3)
                .map(style)
        };
        let wide = if self.rows < MANY_ROWS && plain < 100 { 64 } else { 128 };
        match family {
            Family::Linear => self.linear().map(Some),
            _ if plain == 0 => Ok(None),
            Family::Tanh => self.smooth(),
            Family::Pca | Family::Pls if !self.is_collinear => Ok(None),
            Family::Pca => self.projected(projection::Method::Pca, plain.min(20)),
            Family::Pls => self.projected(projection::Method::Pls, plain.min(16)),
            Family::Relu => self.wide(style(0), wide, None).map(Some),
            Family::Ramps => {
                // Finer ramps pay for a few numeric columns, on rows enough to place them.
                let numeric = (self.context.encoding.features(style(20)).len() - plain) / 20;
                let count = (FINE_INPUTS / numeric.max(1)).min(self.rows / 25).clamp(20, 64);
                ramps(if self.context.response.is_classes() { 20 } else { count })
                    .map(|style| self.wide(style, 64, Some((0.03, 0.08))))
                    .transpose()
            }
            Family::Sparse => {
                self.wide(ramps(12).unwrap_or(style(0)), 48, Some((0.12, 0.12))).map(Some)
            }
        }
    }

    fn linear(&self) -> Result<Candidate> {
        // Through any other link, a line that went on would explode or saturate.
        let is_straight = self.context.response.criterion.link == Link::Identity;
        let features = self.context.encoding.features(if is_straight {
            Style::Straight
        } else {
            Style::Fenced
        });
        let most_rows = (2_000_000_000 / (features.len() + 1).pow(2)).clamp(10_000, 200_000);
        let spec = NetworkSpec::linear(self.context, features, self.rows.min(most_rows))?;
        let work = 5.0 * spec.curvature_work(self.rows.min(most_rows)).min(3e9);
        Ok(Candidate::new(spec, most_rows, work))
    }

    /// With at least `per_group` nodes in each layer for each group of the mask.
    fn network(
        &self,
        style: Style,
        activation: Activation,
        widths: [usize; 2],
        per_group: usize,
    ) -> Result<NetworkSpec> {
        let (features, groups) =
            (self.context.encoding.features(style), self.settings.mask.as_deref());
        let least =
            groups.map_or(0, |groups| per_group * mask::complete(groups, &features.inputs).len());
        let hidden = widths.map(|width| Layer::of(activation, width.max(least))).to_vec();
        let architecture =
            Architecture::new(features.len(), hidden, self.context.response.n_outputs, false)?;
        let masked = mask::masked_weights(&architecture, &features.inputs, groups)?;
        Ok(NetworkSpec { masked, ..NetworkSpec::plain(self.context, features, architecture) })
    }

    fn smooth(&self) -> Result<Option<Candidate>> {
        let style = Style::Soft { limit: 10.0, ramps: 0, phase: 0.0 };
        let mut spec = self.network(style, Activation::Tanh, [16, 8], 3)?;
        if self.rows < 3_000 || spec.architecture.n_weights() > 400 {
            spec = self.network(style, Activation::Tanh, [10, 6], 3)?;
        }
        Ok(self.by_evidence(spec))
    }

    fn projected(&self, method: projection::Method, count: usize) -> Result<Option<Candidate>> {
        let projected = Projected { method, count: count.min(self.rows / 5) };
        let hidden = vec![Layer::of(Activation::Tanh, if self.rows < 500 { 5 } else { 10 })];
        let architecture =
            Architecture::new(projected.count, hidden, self.context.response.n_outputs, false)?;
        Ok(self.by_evidence(NetworkSpec {
            projected: Some(projected),
            ..NetworkSpec::plain(self.context, projected.features(), architecture)
        }))
    }

    /// Levenberg-Marquardt with a prior for each input, if that is affordable.
    fn by_evidence(&self, mut spec: NetworkSpec) -> Option<Candidate> {
        let (size, n_outputs) = (spec.architecture.n_weights(), spec.architecture.n_outputs);
        let most_rows = (7e8 * self.budget()) as usize / (size * size * n_outputs);
        if size > 550
            || most_rows < self.rows.min(1_000)
            || !self.context.response.criterion.loss.is_smooth()
        {
            return None;
        }
        let max_iter = (160.0 * self.budget().sqrt()) as usize;
        (spec.method, spec.evidence, spec.ard) = (Some(Method::LM), true, true);
        spec.stopping = Stopping { max_iter, tol: 1e-3, patience: max_iter / 5 };
        let work = 0.3 * max_iter as f64 * spec.curvature_work(self.rows.min(most_rows));
        Some(Candidate::new(spec, most_rows, work))
    }

    /// `pulls` are those of [`Selection`] at 2,000 rows; they fall as the noise in a gradient does.
    fn wide(&self, style: Style, width: usize, pulls: Option<(f64, f64)>) -> Result<Candidate> {
        let mut spec = self.network(style, Activation::Relu, [width; 2], 8)?;
        let batch_size = if self.rows < MANY_ROWS { 64 } else { 256 };
        let scale = match self.rows as f64 {
            rows @ ..1_500.0 => (rows / 1_500.0).sqrt().max(0.25),
            rows => (rows / 5_000.0).max(1.0).powf(0.7),
        };
        // Log loss rewards the caution of dropout, which in turn bears longer and fewer steps.
        let is_classes = self.context.response.is_classes();
        let (cases, rate) = if is_classes { (135_000.0, 0.007) } else { (192_000.0, 0.004) };
        spec.dropout = if is_classes {
            0.15
        } else if pulls.is_none() && self.rows < MANY_ROWS {
            0.1
        } else {
            0.0
        };
        let cases = (cases * scale * self.budget()).max(self.rows as f64);
        let steps = (cases / (ROUNDS * batch_size) as f64).ceil() as usize;
        let (links, noise) = (
            spec.architecture.links[0],
            (2_000.0 * batch_size as f64 / 64.0 / self.rows as f64).sqrt(),
        );
        let selection = pulls.map(|(by_input, by_link)| Selection {
            inputs: links.fan_in(),
            nodes: links.nodes,
            by_input: by_input * noise,
            by_link: by_link * noise,
        });
        spec.method = Some(Method::Descent(Descent {
            rule: Rule::Adam(Adam { weight_decay: 0.1, beta2: 0.99, ..Adam::DEFAULT }),
            learning_rate: Some(rate),
            batch_size: Some(batch_size),
            schedule: Schedule::Cosine { rounds: ROUNDS, steps },
            span: Some(100.0),
            selection,
        }));
        (spec.alpha, spec.precision) = (0.0, self.settings.precision.unwrap_or(Precision::Float32));
        let patience = if is_classes || self.rows >= 800 { 12 } else { 20 };
        spec.stopping = Stopping { max_iter: ROUNDS, tol: 0.0, patience };
        // An average of members gains from training a little past each one's own best.
        spec.slack = 0.02;
        let work = 2.0 * cases * spec.architecture.work() as f64;
        Ok(Candidate::new(spec, usize::MAX, work))
    }
}
