//! Exact derivatives of the predictions in the inputs.

use super::predictor::{Scratch, add_lines};
use super::{Member, Predictor, Source};
use crate::data::{Rows, Tile};
use crate::error::Result;
use crate::features::Input;
use crate::kernel::loss::Link;
use crate::parallel::Job;
use crate::simd::{Isa, Line, lines, vectorised, write_rows};

/// Where one input's derivative is added, and its factors given the encoded column's values.
pub type Route<'a> = &'a (dyn Fn(usize, &Input, &Line<f64>) -> (usize, Line<f64>) + Sync);

struct Buffers<'a> {
    scratch: Scratch<'a, f64>,
    offsets: Vec<Line<f64>>,
    means: Vec<Line<f64>>,
    seeds: Vec<Line<f64>>,
    sums: Vec<Line<f64>>,
}

impl<'a> Predictor<'a> {
    /// Rows × predictions × `targets`, on the fitting scale. `route(position, input, values)` says
    /// which target each of a member's inputs counts towards.
    pub fn gradient(
        &self,
        job: &Job,
        source: Source,
        rows: Rows,
        targets: usize,
        route: Route,
    ) -> Result<Vec<f64>> {
        let (isa, width) = (Isa::current(), self.width);
        let make = || Buffers {
            scratch: Scratch::new(isa, source, &self.members[0]),
            offsets: lines(width),
            means: lines(width),
            seeds: lines(width),
            sums: lines(width * targets),
        };
        let work = 3 * width * self.members.iter().map(Member::work).sum::<usize>();
        job.map_tiles(rows, width * targets, work, make, |buffers, tile, result| {
            buffers.scratch.load(source, tile);
            if let Some(offset) = self.offset {
                offset.load(
                    isa,
                    tile,
                    &mut buffers.offsets[width - offset.columns..],
                    &mut Vec::new(),
                );
            }
            bytemuck::fill_zeroes(&mut buffers.sums);
            self.members.iter().for_each(|member| self.add_member(buffers, member, tile, route));
            write_rows(&buffers.sums, result, width * targets);
        })
    }

    fn add_member(&self, buffers: &mut Buffers<'a>, member: &'a Member, tile: &Tile, route: Route) {
        let Buffers { scratch, offsets, means, seeds, sums } = buffers;
        let (first_output, targets) =
            (self.width - member.networks[0].architecture.n_outputs, sums.len() / self.width);
        means.copy_from_slice(offsets);
        // Only a link's slope depends on the outputs.
        for (index, network) in
            member.networks.iter().enumerate().filter(|_| self.link != Link::Identity)
        {
            scratch.forward(member, index, &network.weights, tile.rows);
            add_lines(&mut means[first_output..], 1.0, scratch.pass.outputs());
        }
        self.link.invert(scratch.pass.isa, means, tile.rows);
        for (output, sums) in sums.chunks_mut(targets).enumerate() {
            self.link.seed_slope(output, means, seeds);
            for (index, network) in member.networks.iter().enumerate() {
                scratch.enter(member, index, tile.rows);
                scratch.pass.forward_with_slopes(&network.weights, None);
                scratch.pass.outputs_and_deltas().1.copy_from_slice(&seeds[first_output..]);
                scratch.pass.backward(&network.weights);
                let slopes = scratch.pass.input_gradient(member.basis.as_ref(), &network.weights);
                for (position, (input, slopes)) in
                    member.features.inputs.iter().zip(slopes).enumerate()
                {
                    let (target, factors) = route(position, input, &scratch.columns[input.column]);
                    let terms = sums[target].0.iter_mut().zip(&factors.0).zip(&slopes.0);
                    vectorised! { terms.for_each(|((sum, factor), slope)| *sum += member.weight * factor * slope) }
                }
            }
        }
    }
}
