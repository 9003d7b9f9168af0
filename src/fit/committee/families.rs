//! The kinds of member that a committee tries, sized to the data and the effort.

use serde::{Deserialize, Serialize};

use super::screening::Screening;
use crate::error::Result;
use crate::features::{Features, Style, projection};
use crate::fit::context::{FitContext, RowSource};
use crate::fit::mask;
use crate::fit::projected::Projected;
use crate::fit::settings::{CommitteeSettings, Effort};
use crate::fit::spec::{NetworkShape, NetworkSpec};
use crate::fit::tuned::committee::{FEW_ROWS, Folds, MANY_ROWS};
use crate::fit::tuned::wide::{ByTask, Pulls};
use crate::fit::tuned::{ByEffort, committee, linear, screened, smooth, wide};
use crate::heads::Task;
use crate::kernel::{Activation, Layer};
use crate::optim::solver::{Adam, Descent, Method, Rule, Schedule, Selection, Stopping};
use crate::simd::Precision;

/// Multiples of this are spread evenly between whole numbers.
const GOLDEN_FRACTION: f64 = 0.618;
const SMOOTH_STYLE: Style = Style::Soft {
    limit: smooth::INPUT_LIMIT,
    ramps: 0,
    phase: 0.0,
};

/// A way to build and train a member. A family's position sets its seed, so new ones go last.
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
    /// For a wide table: a linear model, and a small tanh network, of the few columns that matter.
    Lasso,
    Screened,
}

impl Family {
    pub const ALL: &[Self] = &[
        Self::Linear,
        Self::Tanh,
        Self::Relu,
        Self::Ramps,
        Self::Sparse,
        Self::Pca,
        Self::Pls,
        Self::Lasso,
        Self::Screened,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Tanh => "tanh",
            Self::Relu => "relu",
            Self::Ramps => "ramps",
            Self::Sparse => "sparse",
            Self::Pca => "pca",
            Self::Pls => "pls",
            Self::Lasso => "lasso",
            Self::Screened => "screened",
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
    /// If there is one, the spec is for all the columns, and is narrowed on the fold.
    pub screening: Option<Screening>,
}

impl Candidate {
    fn new(spec: NetworkSpec, most_rows: usize, work: f64) -> Self {
        let count = committee::CHECKPOINTS
            .limit(committee::CHECKPOINT_WEIGHTS / spec.architecture.n_weights());
        // The loss changes fastest at first, so the stops are closest there.
        let stop = |index: usize| (spec.stopping.max_iter * index * index).div_ceil(count * count);
        let mut stops: Vec<usize> = (0..=count).map(stop).collect();
        stops.dedup();
        Self {
            spec,
            most_rows,
            work,
            stops,
            screening: None,
        }
    }
}

/// All that the families are sized by.
pub struct Families<'a, S> {
    pub context: &'a FitContext<'a, S>,
    pub committee: &'a CommitteeSettings,
    pub mask: Option<&'a [Vec<usize>]>,
    pub rows: usize,
    pub is_collinear: bool,
}

impl<S: RowSource> Families<'_, S> {
    fn at_effort<T>(&self, values: ByEffort<T>) -> T {
        match self.committee.effort {
            Effort::Fast => values.fast,
            Effort::Normal => values.normal,
            Effort::Thorough => values.thorough,
        }
    }

    fn by_task(&self) -> ByTask {
        match self.context.heads.task() {
            Task::Regression => wide::REGRESSION,
            Task::Classification => wide::CLASSIFICATION,
        }
    }

    fn n_inputs(&self, style: Style) -> usize {
        self.context.encoding.features(style).len()
    }

    pub fn folds(&self) -> Folds {
        let cuts = committee::CUTS_OF_MANY_ROWS;
        match self.rows {
            ..FEW_ROWS => self.at_effort(committee::FOLDS_OF_FEW_ROWS),
            FEW_ROWS..MANY_ROWS => self.at_effort(committee::FOLDS),
            rows => Folds {
                cut: if S::IS_SAMPLED {
                    cuts.least
                } else {
                    cuts.limit(rows / MANY_ROWS)
                },
                fitted: self.at_effort(committee::FITTED_OF_MANY_ROWS),
            },
        }
    }

    /// `None` if the family does not suit this data, whatever the fold.
    pub fn candidate(&self, family: Family, fold: usize) -> Result<Option<Candidate>> {
        let plain = self.n_inputs(Style::Fenced);
        // Each fold has its knots in other places, so that their average is smoother than any one.
        let phase = wide::KNOT_SHIFT * (0.5 + GOLDEN_FRACTION * fold as f64).fract()
            - 0.5 * wide::KNOT_SHIFT;
        let style = |ramps| Style::Soft {
            limit: wide::INPUT_LIMIT,
            ramps,
            phase,
        };
        let added_by = |ramps: usize| self.n_inputs(style(ramps)) - plain;
        let with_ramps = |most: usize| {
            let affordable = most * wide::MOST_INPUTS.saturating_sub(plain) / added_by(most).max(1);
            Some(most.min(affordable))
                .filter(|&count| count >= wide::LEAST_RAMPS)
                .map(style)
        };
        match family {
            Family::Linear => self.linear().map(Some),
            _ if plain == 0 => Ok(None),
            Family::Tanh => self.smooth(),
            Family::Lasso | Family::Screened if !self.is_wide(plain) => Ok(None),
            Family::Lasso => self.lasso().map(Some),
            Family::Screened => self.screened(),
            Family::Pca | Family::Pls if !self.is_collinear => Ok(None),
            Family::Pca => {
                self.projected(projection::Method::Pca, plain.min(smooth::PCA_COMPONENTS))
            }
            Family::Pls => {
                self.projected(projection::Method::Pls, plain.min(smooth::PLS_COMPONENTS))
            }
            Family::Relu => {
                let is_large = self.rows >= MANY_ROWS || plain >= wide::INPUTS_FOR_WIDER;
                self.wide(
                    style(0),
                    if is_large {
                        wide::WIDER_NODES
                    } else {
                        wide::PLAIN_NODES
                    },
                    None,
                )
                .map(Some)
            }
            Family::Ramps => {
                // Finer ramps pay for a few numeric columns, on rows enough to place them.
                let ramps = self.by_task().fine_ramps;
                let numeric_columns = added_by(ramps.least) / ramps.least;
                let count = (wide::FINE_INPUTS / numeric_columns.max(1))
                    .min(self.rows / wide::ROWS_PER_RAMP);
                let candidate =
                    |style| self.wide(style, wide::RAMPS_NODES, Some(wide::LIGHT_PULLS));
                with_ramps(ramps.limit(count)).map(candidate).transpose()
            }
            Family::Sparse => {
                let style = with_ramps(wide::COARSE_RAMPS).unwrap_or(style(0));
                self.wide(style, wide::SPARSE_NODES, Some(wide::HEAVY_PULLS))
                    .map(Some)
            }
        }
    }

    fn is_wide(&self, inputs: usize) -> bool {
        inputs >= screened::LEAST_INPUTS && self.rows <= screened::MOST_ROWS_PER_INPUT * inputs
    }

    fn lasso(&self) -> Result<Candidate> {
        let all = self.linear()?;
        let is_fed =
            |&count: &usize| count <= 1 || count * screened::ROWS_PER_INPUT_ON_PATH <= self.rows;
        Ok(Candidate {
            most_rows: linear::MEMBER_ROWS.least,
            work: (self.rows * all.spec.features.len() * screened::MOST_ON_PATH) as f64,
            stops: screened::COLUMNS.into_iter().filter(is_fed).collect(),
            screening: Some(Screening::Path),
            ..all
        })
    }

    fn screened(&self) -> Result<Option<Candidate>> {
        if self.mask.is_some() {
            return Ok(None);
        }
        let count = screened::INPUTS.limit(self.rows / screened::ROWS_PER_INPUT);
        let all = self.network(
            SMOOTH_STYLE,
            Activation::Tanh,
            smooth::SMALLER,
            smooth::NODES_PER_GROUP,
        )?;
        let mut by_column = all.features.inputs.chunk_by(|a, b| a.column == b.column);
        let has_small_column = by_column.any(|inputs| inputs.len() <= count);
        let narrow = self.by_evidence(all.reading(Features::plain(count))?);
        let Some(narrow) = narrow.filter(|_| has_small_column) else {
            return Ok(None);
        };
        Ok(Some(Candidate {
            spec: narrow.spec.reading(all.features)?,
            screening: Some(Screening::Inputs(count)),
            ..narrow
        }))
    }

    fn linear(&self) -> Result<Candidate> {
        // Through any other link, a line that went on would explode or saturate.
        let style = if self.context.heads.is_identity() {
            Style::Straight
        } else {
            Style::Fenced
        };
        let features = self.context.encoding.features(style);
        let most_rows =
            linear::MEMBER_ROWS.limit(linear::MEMBER_WORK / (features.len() + 1).pow(2));
        let rows = self.rows.min(most_rows);
        let spec = NetworkSpec::linear(self.context, features, rows)?;
        let work =
            linear::USUAL_ITERATIONS * spec.curvature_work(rows).min(linear::MOST_CURVATURE_WORK);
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
        let features = self.context.encoding.features(style);
        let least = self.mask.map_or(0, |groups| {
            per_group * mask::complete(groups, &features.inputs).len()
        });
        let hidden = widths
            .map(|width| Layer::of(activation, width.max(least)))
            .to_vec();
        let shape = NetworkShape::new(features, hidden, self.context.heads)?;
        let masked = mask::masked_weights(&shape.architecture, &shape.features.inputs, self.mask)?;
        Ok(NetworkSpec {
            masked,
            ..NetworkSpec::plain(self.context, shape)
        })
    }

    fn smooth(&self) -> Result<Option<Candidate>> {
        let network = |widths| {
            self.network(
                SMOOTH_STYLE,
                Activation::Tanh,
                widths,
                smooth::NODES_PER_GROUP,
            )
        };
        let larger = network(smooth::LARGER)?;
        let suits = self.rows >= smooth::ROWS_FOR_LARGER
            && larger.architecture.n_weights() <= smooth::MOST_WEIGHTS_OF_LARGER;
        Ok(self.by_evidence(if suits {
            larger
        } else {
            network(smooth::SMALLER)?
        }))
    }

    fn projected(&self, method: projection::Method, count: usize) -> Result<Option<Candidate>> {
        let projected = Projected {
            method,
            count: count.min(self.rows / smooth::ROWS_PER_COMPONENT),
        };
        let nodes = if self.rows < smooth::FEW_ROWS {
            smooth::PROJECTED_NODES_OF_FEW_ROWS
        } else {
            smooth::PROJECTED_NODES
        };
        let shape = NetworkShape::new(
            projected.features(),
            vec![Layer::of(Activation::Tanh, nodes)],
            self.context.heads,
        )?;
        Ok(self.by_evidence(NetworkSpec {
            projected: Some(projected),
            ..NetworkSpec::plain(self.context, shape)
        }))
    }

    /// Levenberg-Marquardt with a prior for each input, if that is affordable.
    fn by_evidence(&self, spec: NetworkSpec) -> Option<Candidate> {
        let size = spec.architecture.n_weights();
        let budget = self.at_effort(committee::BUDGET);
        let most_rows = (smooth::CURVATURE_WORK * budget) as usize
            / (size * size * spec.architecture.n_outputs);
        let is_affordable =
            size <= smooth::MOST_WEIGHTS && most_rows >= self.rows.min(smooth::LEAST_ROWS);
        if !is_affordable || !self.context.heads.is_smooth() {
            return None;
        }
        let max_iter = (smooth::ITERATIONS * budget.sqrt()) as usize;
        let stopping = Stopping {
            max_iter,
            tol: smooth::TOLERANCE,
            patience: max_iter / smooth::ITERATIONS_PER_PATIENCE,
        };
        let work =
            smooth::USUAL_SHARE * max_iter as f64 * spec.curvature_work(self.rows.min(most_rows));
        let spec = NetworkSpec {
            method: Some(Method::LM),
            evidence: true,
            ard: true,
            stopping,
            ..spec
        };
        Some(Candidate::new(spec, most_rows, work))
    }

    /// The rows that a wide network sees in all, counting repeats.
    fn cases(&self) -> f64 {
        let rows = self.rows as f64;
        let scale = match rows < wide::ROWS_FOR_ALL_CASES {
            true => (rows / wide::ROWS_FOR_ALL_CASES)
                .sqrt()
                .max(wide::LEAST_SHARE_OF_CASES),
            false => (rows / wide::ROWS_FOR_MORE_CASES)
                .max(1.0)
                .powf(wide::GROWTH_OF_CASES),
        };
        (self.by_task().cases * scale * self.at_effort(committee::BUDGET)).max(rows)
    }

    fn wide(&self, style: Style, width: usize, pulls: Option<Pulls>) -> Result<Candidate> {
        let spec = self.network(style, Activation::Relu, [width; 2], wide::NODES_PER_GROUP)?;
        let by_task = self.by_task();
        let batch_size = if self.rows < MANY_ROWS {
            wide::BATCH
        } else {
            wide::BATCH_OF_MANY_ROWS
        };
        let steps = (self.cases() / (wide::ROUNDS * batch_size) as f64).ceil() as usize;
        let gradient_noise =
            (wide::ROWS_OF_PULLS * batch_size as f64 / wide::BATCH as f64 / self.rows as f64)
                .sqrt();
        let selection = pulls.map(|pulls| Selection {
            inputs: spec.features.len(),
            nodes: spec.architecture.hidden[0].nodes(),
            by_input: pulls.by_input * gradient_noise,
            by_link: pulls.by_link * gradient_noise,
        });
        let descent = Descent {
            rule: Rule::Adam(Adam {
                weight_decay: wide::WEIGHT_DECAY,
                beta2: wide::BETA2,
                ..Adam::DEFAULT
            }),
            learning_rate: Some(by_task.learning_rate),
            batch_size: Some(batch_size),
            schedule: Schedule::Cosine {
                rounds: wide::ROUNDS,
                steps,
            },
            span: Some(wide::AVERAGED_STEPS),
            selection,
        };
        let is_unguarded = pulls.is_none() && self.rows < MANY_ROWS;
        let patience = if self.rows < FEW_ROWS {
            by_task.patience_of_few_rows
        } else {
            wide::PATIENCE
        };
        let work = 2.0 * self.cases() * spec.architecture.work() as f64;
        let spec = NetworkSpec {
            method: Some(Method::Descent(descent)),
            alpha: 0.0,
            dropout: if is_unguarded {
                by_task.unguarded_dropout
            } else {
                by_task.dropout
            },
            stopping: Stopping {
                max_iter: wide::ROUNDS,
                tol: 0.0,
                patience,
            },
            slack: wide::SLACK,
            precision: self.committee.precision.unwrap_or(Precision::Float32),
            ..spec
        };
        let most_inputs = self.rows.max(screened::LEAST_WIDE_INPUTS);
        if self.mask.is_some() || self.n_inputs(Style::Fenced) < 2 * most_inputs {
            return Ok(Candidate::new(spec, usize::MAX, work));
        }
        let narrow = spec.reading(Features::plain(most_inputs))?;
        let work = 2.0 * self.cases() * narrow.architecture.work() as f64;
        Ok(Candidate {
            spec,
            screening: Some(Screening::Inputs(most_inputs)),
            ..Candidate::new(narrow, usize::MAX, work)
        })
    }
}
