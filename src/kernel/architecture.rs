//! A network's shape, and where each of its weights is in one flat list.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::activation::Activation;
use crate::error::{Result, ensure};
use crate::limits;
use crate::random::Rng;

/// Runs of nodes that share an activation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer(pub Vec<(Activation, usize)>);

impl Layer {
    pub fn of(activation: Activation, nodes: usize) -> Self {
        Self(vec![(activation, nodes)])
    }

    pub fn nodes(&self) -> usize {
        self.0.iter().fold(0, |sum, run| sum.saturating_add(run.1))
    }

    pub fn activations(&self) -> impl Iterator<Item = Activation> {
        self.0
            .iter()
            .flat_map(|&(activation, nodes)| std::iter::repeat_n(activation, nodes))
    }
}

/// The links from one layer to another: a row-major matrix of sources × nodes in the flat weights.
///
/// Layer 0 is the inputs. The last source is the constant one, except in skip links.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Links {
    pub from: usize,
    pub to: usize,
    pub sources: usize,
    pub nodes: usize,
    pub has_bias: bool,
    pub start: usize,
}

impl Links {
    pub fn weights(&self) -> Range<usize> {
        self.start..self.start + self.sources * self.nodes
    }

    pub fn at(&self, source: usize, node: usize) -> usize {
        self.start + source * self.nodes + node
    }

    /// Sources other than the constant.
    pub fn fan_in(&self) -> usize {
        self.sources - usize::from(self.has_bias)
    }

    pub fn outgoing(&self, source: usize) -> Range<usize> {
        self.at(source, 0)..self.at(source + 1, 0)
    }

    pub fn biases(&self) -> Range<usize> {
        self.at(self.fan_in(), 0)..self.weights().end
    }
}

/// The layers of a feed-forward network, and the links between them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Architecture {
    pub n_inputs: usize,
    pub hidden: Vec<Layer>,
    pub n_outputs: usize,
    /// From the inputs onwards, then the skip links if there are any.
    pub links: Vec<Links>,
}

impl Architecture {
    pub fn new(n_inputs: usize, hidden: Vec<Layer>, n_outputs: usize, skip: bool) -> Result<Self> {
        let widths: Vec<usize> = [n_inputs]
            .into_iter()
            .chain(hidden.iter().map(Layer::nodes))
            .chain([n_outputs])
            .collect();
        ensure!(
            !widths[1..].contains(&0),
            Setting,
            "every layer needs at least one node"
        );
        let nodes = widths[1..]
            .iter()
            .fold(0usize, |sum, &width| sum.saturating_add(width));
        limits::check(nodes, limits::NODES, "nodes")?;
        limits::check(n_inputs, limits::WEIGHTS, "inputs")?;

        let last = widths.len() - 1;
        let layered = (0..last).map(|from| (from, from + 1, true));
        let mut start = 0;
        let links = layered.chain((skip && last > 1).then_some((0, last, false)));
        let links = links.map(|(from, to, has_bias)| {
            let sources = widths[from] + usize::from(has_bias);
            let links = Links {
                from,
                to,
                sources,
                nodes: widths[to],
                has_bias,
                start,
            };
            start = links.weights().end;
            links
        });
        let architecture = Self {
            n_inputs,
            hidden,
            n_outputs,
            links: links.collect(),
        };
        limits::check(architecture.n_weights(), limits::WEIGHTS, "weights")?;
        limits::room_for_weights(architecture.n_weights())?;
        Ok(architecture)
    }

    /// Whether the links of one that was read from a file are those that its layers imply.
    pub fn is_sound(&self) -> bool {
        let has_skip = self.skip_links().is_some();
        let built = Self::new(self.n_inputs, self.hidden.clone(), self.n_outputs, has_skip);
        built.is_ok_and(|built| built.links == self.links)
    }

    pub fn n_weights(&self) -> usize {
        self.links.last().map_or(0, |links| links.weights().end)
    }

    /// The links into the outputs from the layer before them.
    pub fn output_links(&self) -> &Links {
        &self.links[self.hidden.len()]
    }

    pub fn skip_links(&self) -> Option<&Links> {
        self.links.get(self.hidden.len() + 1)
    }

    /// Multiply-adds in a forward pass on one row, with an activation counted as twenty.
    pub fn work(&self) -> usize {
        self.n_weights() + 20 * self.links.iter().map(|links| links.nodes).sum::<usize>()
    }

    /// Uniform weights that give each hidden node's net input its activation's gain as its spread,
    /// and the outputs a small one.
    pub fn random_weights(&self, rng: &mut Rng) -> Vec<f64> {
        let mut weights = vec![0.0; self.n_weights()];
        for links in &self.links {
            let gains: Vec<f64> = match self.hidden.get(links.to - 1) {
                Some(layer) => layer.activations().map(Activation::gain).collect(),
                None => vec![0.25; links.nodes],
            };
            for source in 0..links.sources {
                let is_bias = source == links.fan_in();
                let reach = if is_bias {
                    0.5
                } else {
                    (3.0 / links.fan_in() as f64).sqrt()
                };
                for (weight, gain) in weights[links.outgoing(source)].iter_mut().zip(&gains) {
                    *weight = gain * reach * rng.random_range(-1.0..1.0);
                }
            }
        }
        weights
    }
}
