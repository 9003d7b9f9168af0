//! The weighted average of members, tile by tile, on the fitting scale.

use super::Member;
use crate::data::{Matrix, Rows, Tile};
use crate::encoding::{Encoder, Response};
use crate::error::{Result, ensure};
use crate::kernel::Pass;
use crate::kernel::loss::Link;
use crate::parallel::Job;
use crate::simd::{Isa, Line, Precision, Real, lines, vectorised, with_precision, write_rows};

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Encoded(Matrix<'a>),
    /// With its number of columns. Rows must be consecutive.
    Table(&'a Encoder<'a>, usize),
}

impl Source<'_> {
    pub fn columns(&self) -> usize {
        let (Self::Encoded(Matrix { columns, .. }) | Self::Table(_, columns)) = *self;
        columns
    }

    pub fn load<T: Real>(
        &self,
        isa: Isa,
        tile: &Tile,
        lines: &mut [Line<T>],
        staging: &mut Vec<T>,
    ) {
        match self {
            Self::Encoded(matrix) => matrix.load(isa, tile, lines, staging),
            Self::Table(encoder, _) => encoder.fill_lines(isa, tile, lines, staging),
        }
    }
}

/// One thread's tile of encoded columns, and the buffers to take it through any network.
pub(super) struct Scratch<'a, T: Real> {
    pub columns: Vec<Line<T>>,
    staging: Vec<T>,
    pub pass: Pass<'a, T>,
}

impl<'a, T: Real> Scratch<'a, T> {
    pub fn new(isa: Isa, source: Source, member: &'a Member) -> Self {
        let pass = Pass::new(isa, &member.networks[0].architecture);
        Self { columns: lines(source.columns()), staging: Vec::new(), pass }
    }

    pub fn load(&mut self, source: Source, tile: &Tile) {
        source.load(self.pass.isa, tile, &mut self.columns, &mut self.staging);
    }

    /// Readies the pass for one of a member's networks.
    pub fn enter(&mut self, member: &'a Member, network: usize, rows: usize) {
        self.pass.switch_to(&member.networks[network].architecture);
        self.pass.load_columns(&self.columns, member.input_layer(), rows);
    }

    pub fn forward(&mut self, member: &'a Member, network: usize, weights: &[T], rows: usize) {
        self.enter(member, network, rows);
        self.pass.forward(weights);
    }
}

#[derive(Clone, Copy)]
pub struct Predictor<'a> {
    pub members: &'a [Member],
    pub link: Link,
    /// Numbers in a row of the result.
    pub width: usize,
    pub precision: Precision,
    pub offset: Option<Matrix<'a>>,
}

impl<'a> Predictor<'a> {
    pub fn new(
        members: &'a [Member],
        response: &Response,
        precision: Precision,
        offset: Option<Matrix<'a>>,
    ) -> Self {
        Self {
            members,
            link: response.prediction_link(),
            width: response.width(),
            precision,
            offset,
        }
    }

    pub fn run(&self, job: &Job, source: Source, rows: Rows) -> Result<Vec<f64>> {
        with_precision!(self.precision, T => self.run_in::<T>(job, source, rows))
    }

    fn run_in<T: Real>(&self, job: &Job, source: Source, rows: Rows) -> Result<Vec<f64>> {
        let narrowed =
            |weights: &[f64]| weights.iter().map(|&weight| T::of(weight)).collect::<Vec<T>>();
        let weights: Vec<Vec<Vec<T>>> = self
            .members
            .iter()
            .map(|member| member.networks.iter().map(|n| narrowed(&n.weights)).collect())
            .collect();
        let (isa, width) = (Isa::current(), self.width);
        let first_output = width - self.members[0].networks[0].architecture.n_outputs;
        let work =
            self.members.iter().map(|member| member.work() + 30 * member.features.len()).sum();
        let make = || (Scratch::<T>::new(isa, source, &self.members[0]), lines::<f64>(3 * width));
        job.map_tiles(rows, width, work, make, |(scratch, buffers), tile, result: &mut [f64]| {
            let (offsets, rest) = buffers.split_at_mut(width);
            let (outputs, average) = rest.split_at_mut(width);
            scratch.load(source, tile);
            if let Some(offset) = self.offset {
                offset.load(isa, tile, &mut offsets[first_output..], &mut Vec::new());
            }
            bytemuck::fill_zeroes(average);
            for (member, weights) in self.members.iter().zip(&weights) {
                outputs.copy_from_slice(offsets);
                for (network, weights) in weights.iter().enumerate() {
                    scratch.forward(member, network, weights, tile.rows);
                    add_lines(&mut outputs[first_output..], 1.0, scratch.pass.outputs());
                }
                self.link.invert(isa, outputs, tile.rows);
                add_lines(average, member.weight, outputs);
            }
            write_rows(average, result, width);
        })
    }
}

pub(super) fn add_lines<T: Real>(sums: &mut [Line<f64>], factor: f64, lines: &[Line<T>]) {
    vectorised! {
        for (sum, line) in sums.iter_mut().zip(lines) {
            sum.0.iter_mut().zip(&line.0).for_each(|(sum, value)| *sum += factor * value.widen());
        }
    }
}

/// One layer's outputs in each of a member's networks, side by side.
pub fn layer_outputs(
    job: &Job,
    member: &Member,
    layer: usize,
    source: Source,
    rows: Rows,
) -> Result<Vec<f64>> {
    let architecture = &member.networks[0].architecture;
    let depth = architecture.hidden.len();
    ensure!(layer <= depth, Setting, "the network has {depth} hidden layers");
    let links = &architecture.links[layer];
    let (isa, width) = (Isa::current(), links.fan_in() * member.networks.len());
    let make = || Scratch::<f64>::new(isa, source, member);
    job.map_tiles(rows, width, member.work(), make, |scratch, tile, result| {
        scratch.load(source, tile);
        for (index, network) in member.networks.iter().enumerate() {
            scratch.forward(member, index, &network.weights, tile.rows);
            write_rows(
                &scratch.pass.sources(links)[..links.fan_in()],
                &mut result[index * links.fan_in()..],
                width,
            );
        }
    })
}
