//! Partial connectivity: a network that is a sum of functions of groups of columns.

use crate::error::{Result, ensure};
use crate::features::Input;
use crate::kernel::Architecture;

/// The given groups that have inputs, and one more for any columns that they leave out.
pub fn complete(groups: &[Vec<usize>], inputs: &[Input]) -> Vec<Vec<usize>> {
    let is_named = |column: &usize| groups.iter().any(|group| group.contains(column));
    let rest = inputs
        .iter()
        .map(|input| input.column)
        .filter(|column| !is_named(column))
        .collect();
    let is_used = |group: &Vec<usize>| inputs.iter().any(|input| group.contains(&input.column));
    groups
        .iter()
        .cloned()
        .chain([rest])
        .filter(is_used)
        .collect()
}

/// Deals each hidden layer's nodes to the groups in turn, and lists the links that cross groups.
pub fn masked_weights(
    architecture: &Architecture,
    inputs: &[Input],
    groups: Option<&[Vec<usize>]>,
) -> Result<Vec<usize>> {
    let groups = groups.map_or_else(Vec::new, |groups| complete(groups, inputs));
    let count = groups.len();
    let mut masked = Vec::new();
    for links in architecture.links[..architecture.hidden.len()]
        .iter()
        .filter(|_| count > 1)
    {
        let nodes = links.nodes;
        ensure!(
            nodes >= count,
            Setting,
            "mask makes {count} groups of columns, so a hidden layer needs at least {count} \
             nodes, not {nodes}"
        );
        let belongs = |source: usize, group: usize| match links.from {
            0 => groups[group].contains(&inputs[source].column),
            _ => source % count == group,
        };
        for source in 0..links.fan_in() {
            masked.extend(
                (0..nodes)
                    .filter(|node| !belongs(source, node % count))
                    .map(|node| links.at(source, node)),
            );
        }
    }
    Ok(masked)
}
