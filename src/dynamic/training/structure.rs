//! The shapes that a model may take: their systems, sizes and starting weights.

use std::ops::Range;

use serde::Serialize;

use super::settings::{Family, Settings};
use super::tuned::blocks::LEAST_TO_SPLIT;
use super::tuned::structure::{
    LEAST_FOR_HYBRID, LEAST_NODES, LEAST_TRIAL_NODES, LEAST_WARMUP, LONGEST_WARMUP, MOST_WEIGHTS,
    NODES_DIVISOR, RUN_PER_WARMUP, SAMPLES_PER_STATE, SPARSE_NODES, STATES, USUAL_NODES,
    WARMUP_PER_STATE,
};
use super::{blocks, lags, linear};
use crate::dynamic::diagram::kinds::Lags;
use crate::dynamic::diagram::smoother::Smoother;
use crate::dynamic::diagram::system::{Role, System};
use crate::dynamic::record::Record;
use crate::dynamic::scales::Scales;
use crate::error::{Result, ensure};
use crate::kernel::{Architecture, Layer};
use crate::parallel::Job;
use crate::random::Seed;

/// What a member remembers of the past.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Lags(Lags),
    States {
        count: usize,
        warmup: usize,
        continuous: bool,
    },
    Hybrid {},
    /// One for each output.
    Smoothers(Vec<Smoother>),
}

/// A shape, and the system that it has with certain hidden layers.
#[derive(Clone)]
pub struct Structure {
    pub shape: Shape,
    pub system: System,
}

/// This share of the hidden nodes that suit this many samples, for a network with these inputs and
/// outputs.
fn hidden_nodes(network: &Architecture, samples: usize, share: f64) -> usize {
    let affordable = MOST_WEIGHTS / (network.n_inputs + network.n_outputs + 1);
    let [fewest, most] = USUAL_NODES;
    let nodes = ((samples as f64).sqrt() / NODES_DIVISOR)
        .clamp(fewest, most)
        .min(affordable as f64)
        .max(LEAST_NODES);
    ((share * nodes) as usize).max(nodes.min(LEAST_TRIAL_NODES) as usize)
}

impl Structure {
    /// The simplest first. Each fits in the longest part.
    pub fn candidates(
        job: &Job,
        settings: &Settings,
        scales: &Scales,
        record: &Record,
        parts: &[Range<usize>],
    ) -> Result<Vec<Self>> {
        let longest = blocks::longest(parts);
        let samples = record.measured_rows(parts);
        let with_states =
            |states: Option<usize>, warmup: Option<usize>, continuous: bool| -> Vec<Shape> {
                let counts = STATES
                    .iter()
                    .map(|count| count + scales.layout.outputs - 1)
                    .enumerate();
                let counts = counts
                    .filter(|&(index, count)| index == 0 || SAMPLES_PER_STATE * count <= samples)
                    .map(|(_, count)| count);
                let shape = |count: usize| {
                    let warmup = warmup.unwrap_or(
                        (LEAST_WARMUP + WARMUP_PER_STATE * count)
                            .min(LONGEST_WARMUP)
                            .min(longest / RUN_PER_WARMUP),
                    );
                    Shape::States {
                        count,
                        warmup,
                        continuous,
                    }
                };
                states.map_or_else(|| counts.map(shape).collect(), |count| vec![shape(count)])
            };
        let shapes: Vec<Shape> = match settings.family {
            Family::Narx(ref wanted) => {
                let with_lags = lags::candidates(job, scales, record, parts, wanted)?
                    .into_iter()
                    .map(Shape::Lags);
                // States remember what lags of a saturated output do not show.
                let tries_states = settings.is_open() && scales.layout.inputs > 0;
                with_lags
                    .chain(
                        with_states(None, None, false)
                            .into_iter()
                            .filter(|_| tries_states),
                    )
                    .collect()
            }
            Family::Recurrent {
                states,
                warmup,
                continuous,
            } => with_states(states, warmup, continuous),
            Family::Hybrid(_) => vec![Shape::Hybrid {}],
        };
        let sized = |shape: Shape| {
            let is_sparse = record.sparse_spacing.is_some() && matches!(shape, Shape::Lags(_));
            Self::new(
                settings,
                scales,
                shape,
                samples,
                if is_sparse { SPARSE_NODES } else { 1.0 },
            )
        };
        let mut found: Vec<Self> = shapes.into_iter().map(sized).collect::<Result<_>>()?;
        let lead = found
            .iter()
            .map(|each| each.system.lead())
            .min()
            .unwrap_or(0);
        ensure!(
            lead < longest,
            Data,
            "the longest unbroken run has {longest} samples, but this model needs a history of \
             {lead} and one more to predict. A missing input breaks a run, and a balance \
             starts where all outputs are measured"
        );
        found.retain(|each| each.system.lead() < longest);
        Ok(found)
    }

    /// With the user's hidden layers, or with one that has this share of the nodes that suit so
    /// many samples.
    pub fn new(
        settings: &Settings,
        scales: &Scales,
        shape: Shape,
        samples: usize,
        share: f64,
    ) -> Result<Self> {
        let build = |hidden: Vec<Layer>| match (&shape, &settings.family) {
            (Shape::Lags(lags), _) => System::narx(scales.layout, lags, hidden),
            (
                &Shape::States {
                    count,
                    warmup,
                    continuous,
                },
                _,
            ) => System::recurrent(scales.layout, count, warmup, hidden, continuous),
            (Shape::Hybrid {}, Family::Hybrid(hybrid)) => System::hybrid(scales, hybrid, hidden),
            (Shape::Hybrid {}, _) => unreachable!("only a hybrid model has this shape"),
            (Shape::Smoothers(_), _) => unreachable!("a smoother has no layers"),
        };
        let is_hybrid = matches!(shape, Shape::Hybrid {});
        let least_samples = if is_hybrid {
            LEAST_FOR_HYBRID
        } else {
            LEAST_TO_SPLIT
        };
        let hidden = match &settings.hidden {
            Some(hidden) => hidden.clone(),
            None => {
                let linear = build(Vec::new())?;
                let network = linear.network(Role::Main);
                let has_layer = network.n_inputs > 0 && samples >= least_samples;
                let nodes = hidden_nodes(network, samples, share);
                Vec::from_iter(has_layer.then(|| Layer::of(settings.activation, nodes)))
            }
        };
        Ok(Self {
            system: build(hidden)?,
            shape,
        })
    }

    pub fn is_differenced(&self) -> bool {
        matches!(&self.shape, Shape::Lags(lags) if lags.differences.is_some())
    }

    /// The fewest measured samples that a free run can start from.
    pub fn least_history(&self) -> usize {
        if matches!(self.shape, Shape::Lags(_)) {
            self.system.history
        } else {
            self.system.lead()
        }
    }

    /// The same with no hidden layer, unless it has none or is a hybrid.
    pub fn linear(&self, settings: &Settings, scales: &Scales) -> Result<Option<Self>> {
        let settings = Settings {
            hidden: Some(Vec::new()),
            ..settings.clone()
        };
        let has_skip = self.system.network(Role::Main).skip_links().is_some();
        has_skip
            .then(|| Self::new(&settings, scales, self.shape.clone(), 0, 1.0))
            .transpose()
    }

    /// Hidden nodes that have no effect yet. A hybrid then gives the user's guesses.
    pub fn blank(&self, seed: Seed) -> Vec<f64> {
        let network = self.system.network(Role::Main);
        let mut weights = network.random_weights(&mut seed.rng());
        weights.truncate(network.output_links().start);
        weights.resize(self.system.n_weights(), 0.0);
        weights
    }

    /// With no hidden layer, weights from a direct fit.
    pub fn direct(
        &self,
        job: &Job,
        record: &Record,
        parts: &[Range<usize>],
        seed: Seed,
    ) -> Result<Vec<f64>> {
        let mut weights = self.blank(seed);
        match &self.shape {
            Shape::Lags(lags) => linear::arx(job, &self.system, lags, record, parts, &mut weights)?,
            Shape::States { .. } => {
                linear::subspace(job, &self.system, record, parts, &mut weights)?
            }
            Shape::Hybrid {} | Shape::Smoothers(_) => {}
        }
        Ok(weights)
    }

    /// Weights that behave as those of [`Self::linear`] do.
    pub fn widen(&self, linear: &[f64], seed: Seed) -> Vec<f64> {
        let network = self.system.network(Role::Main);
        let mut weights = self.blank(seed);
        let (slopes, rest) = linear.split_at(network.n_inputs * network.n_outputs);
        let (biases, others) = rest.split_at(network.n_outputs);
        weights.truncate(network.output_links().biases().start);
        [&weights, biases, slopes, others].concat()
    }
}
