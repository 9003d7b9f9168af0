//! Changes to a model that keep its answers, and let it take in something new.

use crate::error::Result;
use crate::features::Input;
use crate::kernel::Architecture;
use crate::members::{Member, Network};
use crate::model::Model;

/// The members that answer, and both copies of any challenger.
pub fn all_members(model: &mut Model) -> impl Iterator<Item = &mut Member> {
    let challengers = model.resume.challenger.iter_mut();
    model
        .members
        .iter_mut()
        .chain(challengers.flat_map(|own| [&mut own.member, &mut own.average]))
}

/// The solver's state belongs to weights whose meaning or number has changed.
pub fn forget_solver(model: &mut Model) {
    model.resume.prior = None;
    model.resume.memory = None;
}

/// After its column's other inputs. Its weights are this `mixture` of the earlier inputs'. A member
/// that is not made of networks keeps the inputs that it has.
pub fn insert_input(member: &mut Member, input: Input, mixture: &[f64]) -> Result<()> {
    if member.network().is_err() {
        return Ok(());
    }
    let place = member
        .features
        .inputs
        .partition_point(|other| other.column <= input.column);
    for network in member.function_mut().networks_mut() {
        *network = with_source(network, place, mixture)?;
    }
    member.features.inputs.insert(place, input);
    Ok(())
}

fn with_source(network: &Network, place: usize, mixture: &[f64]) -> Result<Network> {
    let old = &network.architecture;
    let mut weights = network.weights.clone();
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
    let architecture = Architecture::new(
        old.n_inputs + 1,
        old.hidden.clone(),
        old.n_outputs,
        has_skip,
    )?;
    Ok(Network {
        architecture,
        weights,
    })
}
