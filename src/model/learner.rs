//! The member from which a fitted model goes on learning.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::fitted::Model;
use crate::error::Result;
use crate::features::Style;
use crate::kernel::Architecture;
use crate::members::{Member, Network};

impl Model {
    /// The leading member. If it was screened, it gets the other columns too, with weights of zero.
    pub fn learner(&self) -> Result<Cow<'_, Member>> {
        let leader = self.leading_member();
        // Only a committee's members have folds, and only those are ever screened.
        if leader.fold.is_none() {
            return Ok(Cow::Borrowed(leader));
        }
        let read = BTreeSet::from_iter(leader.features.inputs.iter().map(|input| input.column));
        let mut inputs = self.encoding.features(Style::Fenced).inputs;
        inputs.retain(|input| !read.contains(&input.column));
        if inputs.is_empty() {
            return Ok(Cow::Borrowed(leader));
        }
        inputs.extend(&leader.features.inputs);
        inputs.sort_by_key(|input| input.column);
        let places =
            Vec::from_iter((0..inputs.len()).filter(|&at| read.contains(&inputs[at].column)));
        let mut learner = leader.clone();
        for network in learner.function_mut().networks_mut() {
            *network = among_inputs(network, &places, inputs.len())?;
        }
        learner.features.inputs = inputs;
        Ok(Cow::Owned(learner))
    }
}

/// The same function, of `count` inputs among which its own are at `places`.
fn among_inputs(network: &Network, places: &[usize], count: usize) -> Result<Network> {
    let narrow = &network.architecture;
    let has_skip = narrow.skip_links().is_some();
    let architecture = Architecture::new(count, narrow.hidden.clone(), narrow.n_outputs, has_skip)?;
    let mut weights = vec![0.0; architecture.n_weights()];
    for (old, new) in narrow.links.iter().zip(&architecture.links) {
        weights[new.biases()].copy_from_slice(&network.weights[old.biases()]);
        let own = Vec::from_iter(0..old.sources - usize::from(old.has_bias));
        let places = if old.from == 0 { places } else { &own };
        for (source, &place) in places.iter().enumerate() {
            weights[new.outgoing(place)].copy_from_slice(&network.weights[old.outgoing(source)]);
        }
    }
    Ok(Network {
        architecture,
        weights,
    })
}
