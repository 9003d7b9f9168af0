//! A feed-forward model that goes on learning from batches.
//!
//! A model that `partial_fit` began is one network, and each batch is an epoch of its solver. One
//! that `fit` began is too finely tuned for such steps: `challenger` updates it. Before either, the
//! model is made ready for codes (`codes`), values (`drift`) and levels (`levels`) that are new to it.

mod challenger;
mod codes;
mod drift;
mod levels;

use std::borrow::Cow;

pub use challenger::update;

use crate::encoding::Observed;
use crate::error::Result;
use crate::features::Input;
use crate::kernel::Architecture;
use crate::model::{Member, Model, Network};
use crate::parallel::Job;
use crate::source::request::Request;

/// One call's rows.
#[derive(Clone, Copy)]
pub struct Batch<'a, 'data> {
    pub job: &'a Job<'a>,
    pub request: &'a Request<'data>,
    pub observed: &'a Observed<'a>,
    pub rows: &'a [u32],
}

/// The model, able to learn from this batch. It is copied only if it has to change.
pub fn prepare<'m>(batch: Batch, model: &'m Model) -> Result<Cow<'m, Model>> {
    let mut model = Cow::Borrowed(model);
    codes::admit(batch, &mut model)?;
    drift::follow(batch, &mut model)?;
    levels::admit(batch, &mut model)?;
    Ok(model)
}

impl Model {
    /// The members that answer, and both copies of any challenger.
    fn all_members(&mut self) -> impl Iterator<Item = &mut Member> {
        let challengers = self.resume.challenger.iter_mut();
        self.members
            .iter_mut()
            .chain(challengers.flat_map(|own| [&mut own.member, &mut own.average]))
    }

    /// The solver's state belongs to weights whose meaning or number has changed.
    fn forget_solver(&mut self) {
        (self.resume.prior, self.resume.memory) = (None, None);
        self.prepared = Default::default();
    }
}

impl Member {
    /// After its column's other inputs. Its weights are this `mixture` of the earlier inputs'.
    fn insert_input(&mut self, input: Input, mixture: &[f64]) -> Result<()> {
        let place = self.features.inputs.partition_point(|other| other.column <= input.column);
        for network in &mut self.networks {
            *network = with_source(network, place, mixture)?;
        }
        self.features.inputs.insert(place, input);
        Ok(())
    }
}

fn with_source(network: &Network, place: usize, mixture: &[f64]) -> Result<Network> {
    let (old, mut weights) = (&network.architecture, network.weights.clone());
    // From the last links, so that the earlier ones stay where they are.
    for links in old.links.iter().rev().filter(|links| links.from == 0) {
        let mixed = |node: usize| -> f64 {
            let term =
                |(source, part): (usize, &f64)| part * network.weights[links.at(source, node)];
            mixture.iter().enumerate().map(term).sum()
        };
        let start = links.at(place, 0);
        weights.splice(start..start, (0..links.nodes).map(mixed));
    }
    let has_skip = old.skip_links().is_some();
    let architecture =
        Architecture::new(old.n_inputs + 1, old.hidden.clone(), old.n_outputs, has_skip)?;
    Ok(Network { architecture, weights })
}
