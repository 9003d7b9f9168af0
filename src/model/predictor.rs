//! The weighted average of members, tile by tile, on the fitting scale.

use crate::data::{Matrix, Rows};
use crate::error::Result;
use crate::heads::Heads;
use crate::members::{Member, Source, TileSpace, add_lines};
use crate::parallel::Job;
use crate::simd::{Line, lines, write_rows};

/// Some members, and the heads through which they are averaged.
#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub members: &'a [Member],
    pub heads: &'a Heads,
    /// Rows × outputs, added to each member's before the links.
    pub offset: Option<Matrix<'a>>,
}

/// One thread's buffers.
struct Buffers<'a> {
    space: TileSpace<'a>,
    offsets: Vec<Line<f64>>,
    /// One member's outputs, and then its predictions.
    own: Vec<Line<f64>>,
    average: Vec<Line<f64>>,
}

impl Predictor<'_> {
    /// Rows × predictions.
    pub fn predictions(&self, job: &Job, source: Source, rows: Rows) -> Result<Vec<f64>> {
        self.average(job, source, rows, true)
    }

    /// Rows × outputs: the average with no link.
    pub fn outputs(&self, job: &Job, source: Source, rows: Rows) -> Result<Vec<f64>> {
        self.average(job, source, rows, false)
    }

    fn average(
        &self,
        job: &Job,
        source: Source,
        rows: Rows,
        inverts_links: bool,
    ) -> Result<Vec<f64>> {
        let n_outputs = self.heads.n_outputs();
        let width = if inverts_links {
            self.heads.n_predictions()
        } else {
            n_outputs
        };
        let functions = Vec::from_iter(self.members.iter().map(Member::on_tiles));
        let work = self
            .members
            .iter()
            .map(|member| member.work() + member.features.work())
            .sum();
        let make = || Buffers {
            space: TileSpace::new(source),
            offsets: lines(n_outputs),
            own: lines(width),
            average: lines(width),
        };
        job.map_tiles(
            rows,
            width,
            work,
            make,
            |buffers, tile, result: &mut [f64]| {
                let Buffers {
                    space,
                    offsets,
                    own,
                    average,
                } = buffers;
                space.move_to(tile);
                if let Some(offset) = self.offset {
                    offset.load(space.isa, tile, offsets, &mut Vec::new());
                }
                bytemuck::fill_zeroes(average);
                for (member, function) in self.members.iter().zip(&functions) {
                    own[..n_outputs].copy_from_slice(offsets);
                    function.add_outputs(space, &mut own[..n_outputs]);
                    if inverts_links {
                        self.heads.invert_links(space.isa, own, tile.rows);
                    }
                    add_lines(average, member.weight, own);
                }
                write_rows(average, result, width);
            },
        )
    }
}
