//! A feed-forward network's loss on a set of rows: forward, loss and backward fused tile by tile.

use std::ops::Range;

use super::gram::{Gram, to_multinomial};
use super::interface::{Objective, Quadratic};
use crate::data::{Data, Matrix, Rows, Tile};
use crate::error::{Result, ensure};
use crate::kernel::loss::{Criterion, Link, LossTerm, Scoring, Targets, evaluate};
use crate::kernel::{Architecture, Basis, Dropout, GradientSums, InputLayer, Pass};
use crate::parallel::{Job, blocks};
use crate::random::Rng;
use crate::simd::{Isa, Line, Precision, Real, TILE, flat, flat_mut, lines, slice, with_precision};

/// Rows after which sums in the working precision are moved to f64.
const FLUSH_ROWS: usize = 256 * TILE;
/// A table of more numbers than this is unlikely to stay in the cache.
const CACHED_NUMBERS: usize = 500_000;
/// Multiply-adds between checks for an interruption.
const CHECK_WORK: usize = 20_000_000;

/// A network and its loss, apart from any rows.
#[derive(Clone, Copy)]
pub struct NetworkLoss<'a> {
    pub input_layer: InputLayer<'a>,
    pub architecture: &'a Architecture,
    pub terms: &'a [LossTerm],
    pub precision: Precision,
    pub dropout: f64,
}

impl<'a> NetworkLoss<'a> {
    pub fn on(self, job: &'a Job<'a>, data: Data<'a>) -> Setup<'a> {
        let Self {
            input_layer,
            architecture,
            terms,
            precision,
            dropout,
        } = self;
        Setup {
            job,
            data,
            input_layer: Some(input_layer),
            architecture,
            scoring: Scoring::ByTerms(terms),
            precision,
            dropout,
        }
    }
}

/// See [`Objective::resolution`].
pub fn resolution(precision: Precision) -> f64 {
    if precision == Precision::Float32 {
        5e-7
    } else {
        2e-14
    }
}

/// A network and its loss, with the data that they are evaluated on.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub job: &'a Job<'a>,
    pub data: Data<'a>,
    /// `None` takes the columns of `data.x` as they are.
    pub input_layer: Option<InputLayer<'a>>,
    pub architecture: &'a Architecture,
    pub scoring: Scoring<'a>,
    pub precision: Precision,
    /// Applies to batches only.
    pub dropout: f64,
}

impl<'a> Setup<'a> {
    /// A network that reads the columns of `data.x` as they are.
    pub fn bare(
        job: &'a Job<'a>,
        data: Data<'a>,
        architecture: &'a Architecture,
        criterion: Criterion,
        precision: Precision,
    ) -> Self {
        Self {
            job,
            data,
            input_layer: None,
            architecture,
            scoring: Scoring::Uniform(criterion),
            precision,
            dropout: 0.0,
        }
    }

    /// See [`Objective::resolution`].
    pub fn resolution(&self) -> f64 {
        resolution(self.precision)
    }

    fn terms(&self) -> impl Iterator<Item = LossTerm> + use<'a> {
        self.scoring
            .terms(self.architecture.n_outputs, self.data.y.columns)
    }

    fn basis(&self) -> Option<&'a Basis> {
        self.input_layer?.basis
    }

    fn work(&self) -> usize {
        self.architecture.work() + self.basis().map_or(0, Basis::work)
    }
}

/// Any weights past the network's own are the parameters of its input layer, which are then trained.
pub fn feedforward<'a>(setup: Setup<'a>, rows: Rows<'a>) -> Box<dyn Objective + 'a> {
    with_precision!(setup.precision, T => Box::new(Feedforward::<T> {
        setup,
        rows,
        isa: Isa::current(),
        weights: vec![0.0; setup.architecture.n_weights()],
        workers: Vec::new(),
        block_rows: 0,
        partials: Vec::new(),
        batch: Vec::new(),
    }))
}

struct Feedforward<'a, T: Real> {
    setup: Setup<'a>,
    rows: Rows<'a>,
    isa: Isa,
    weights: Vec<T>,
    workers: Vec<Worker<'a, T>>,
    /// The size of block that the workers' sums are laid out for.
    block_rows: usize,
    /// Each block's loss and gradient.
    partials: Vec<Partial>,
    batch: Vec<u32>,
}

#[derive(Default)]
struct Partial {
    loss: f64,
    gradient: Vec<f64>,
}

struct Worker<'a, T: Real> {
    pass: Pass<'a, T>,
    sums: GradientSums<T>,
    /// The row weights, then the targets (which the offset borrows first).
    lines: Vec<Line<T>>,
    staging: Vec<T>,
}

impl<'a, T: Real> Worker<'a, T> {
    fn new(isa: Isa, architecture: &'a Architecture, block_rows: usize) -> Self {
        Self {
            pass: Pass::new(isa, architecture),
            sums: GradientSums::new(isa, architecture, block_rows),
            lines: lines(1 + architecture.n_outputs),
            staging: Vec::new(),
        }
    }

    /// After a forward pass: the tile's loss, leaving its derivative in the outputs' deltas.
    fn score(&mut self, setup: &Setup, tile: &Tile, mut curvature: Option<&mut [Line<T>]>) -> f64 {
        let isa = self.pass.isa;
        let data = &setup.data;
        let (outputs, deltas) = self.pass.outputs_and_deltas();
        let (weights, y) = self.lines.split_at_mut(1);
        if let Some(offset) = data.offset {
            offset.load(isa, tile, y, &mut self.staging);
            for (output, offset) in flat_mut(outputs).iter_mut().zip(flat(y)) {
                *output = T::of(output.widen() + offset.widen());
            }
        }
        data.y.load(isa, tile, y, &mut self.staging);
        match data.weights {
            Some(given) => Matrix::new(given, 1).load(isa, tile, weights, &mut self.staging),
            None => weights[0] = Line::ONES,
        }
        weights[0].0[tile.rows..].fill(T::ZERO);
        let mut loss = 0.0;
        for term in setup.terms() {
            let targets = Targets {
                y: &y[term.targets],
                weights: &weights[0],
                rows: tile.rows,
            };
            let curvature = curvature
                .as_mut()
                .map(|lines| &mut lines[term.outputs.clone()]);
            let deltas = &mut deltas[term.outputs.clone()];
            loss += evaluate(
                isa,
                term.criterion,
                &outputs[term.outputs],
                targets,
                deltas,
                curvature,
            );
        }
        loss
    }

    /// The loss of one block; its gradient is added to `gradient`.
    fn sweep(
        &mut self,
        setup: &Setup,
        weights: &[T],
        rows: Rows,
        block: Range<usize>,
        mut gradient: Option<&mut [f64]>,
        mut dropout: Option<Dropout>,
    ) -> Result<f64> {
        let check_every = CHECK_WORK.div_ceil(TILE * setup.work());
        let mut loss = 0.0;
        let tiles = block.len().div_ceil(TILE);
        for (tile, count) in rows.tiles(block).zip(1usize..) {
            self.pass.load(&setup.data.x, setup.input_layer, &tile);
            match gradient {
                Some(_) => self.pass.forward_with_slopes(weights, dropout.as_mut()),
                None => self.pass.forward(weights),
            }
            loss += self.score(setup, &tile, None);
            if let Some(gradient) = &mut gradient {
                self.pass.backward(weights);
                self.sums.add(&self.pass);
                if let Some(layer) = setup.input_layer.filter(|_| gradient.len() > weights.len()) {
                    self.pass.add_input_layer_gradient(
                        layer,
                        weights,
                        &mut gradient[weights.len()..],
                    );
                }
                if count == tiles || count.is_multiple_of(FLUSH_ROWS / TILE) {
                    self.sums.flush(gradient);
                }
            }
            if count.is_multiple_of(check_every) {
                setup.job.check()?;
            }
        }
        Ok(loss)
    }

    /// One block's loss, gradient and JᵀJ.
    fn curve(
        &mut self,
        setup: &Setup,
        weights: &[T],
        rows: Rows,
        block: Range<usize>,
    ) -> Result<Quadratic> {
        let size = weights.len();
        let n_outputs = setup.architecture.n_outputs;
        let mut total = Quadratic::zero(size);
        setup.job.check()?;
        let mut gram = Gram::<T>::new(size);
        setup.job.check()?;
        let mut curvature = lines(n_outputs);
        let terms = Vec::from_iter(setup.terms());
        // A linear softmax model needs one row of the Jacobian for each case, and others one for each output.
        let is_multinomial = setup.architecture.hidden.is_empty()
            && matches!(&terms[..], [only] if only.criterion.link == Link::Softmax);
        let mut seeds = Vec::new();
        for term in &terms {
            match is_multinomial {
                true => seeds.push((term, None)),
                false => seeds.extend((0..term.outputs.len()).map(|output| (term, Some(output)))),
            }
        }
        for tile in rows.tiles(block) {
            self.pass.load(&setup.data.x, setup.input_layer, &tile);
            self.pass.forward_with_slopes(weights, None);
            total.loss += self.score(setup, &tile, Some(&mut curvature));
            self.pass.backward(weights);
            self.sums.add(&self.pass);
            for &(term, output) in &seeds {
                // With no hidden layer, the backward pass has used nothing up.
                if !setup.architecture.hidden.is_empty() {
                    self.pass.forward_with_slopes(weights, None);
                }
                let deltas = self.pass.outputs_and_deltas().1;
                if terms.len() > 1 {
                    bytemuck::fill_zeroes(deltas);
                }
                let own = term.outputs.clone();
                term.criterion.seed_curvature(
                    output,
                    &curvature[own.clone()],
                    &self.lines[0],
                    &mut deltas[own],
                );
                self.pass.backward(weights);
                if gram.append(&self.pass) {
                    gram.flush(&mut total.hessian);
                    self.sums.flush(&mut total.gradient);
                    setup.job.check()?;
                }
            }
        }
        gram.flush(&mut total.hessian);
        self.sums.flush(&mut total.gradient);
        if is_multinomial {
            to_multinomial(&mut total.hessian, n_outputs);
        }
        Ok(total)
    }
}

impl<T: Real> Feedforward<'_, T> {
    /// Takes the weights, and cuts `count` rows into blocks that hold `numbers` sums each.
    fn prepare(
        &mut self,
        weights: &[f64],
        count: usize,
        work_per_row: usize,
        numbers: usize,
    ) -> impl ExactSizeIterator<Item = Range<usize>> + Send + use<T> {
        slice::convert(weights, &mut self.weights);
        // A block is long enough to outweigh adding its sums, and all sums fit in about 256 MB.
        let most = (count / (4 * TILE)).min((32_000_000 / numbers).clamp(2, 64));
        let blocks = blocks(count, work_per_row, most);
        // The layout of the sums affects rounding, so it depends on the block's size alone.
        let block_rows = count.div_ceil(blocks.len()).next_power_of_two();
        if std::mem::replace(&mut self.block_rows, block_rows) != block_rows {
            for worker in &mut self.workers {
                worker.sums = GradientSums::new(self.isa, self.setup.architecture, block_rows);
            }
        }
        blocks
    }

    fn sum_blocks(
        &mut self,
        weights: &[f64],
        rows: Rows,
        mut gradient: Option<&mut [f64]>,
        noise: Option<&mut Rng>,
    ) -> Result<f64> {
        let setup = self.setup;
        let isa = self.isa;
        let size = weights.len();
        let architecture = setup.architecture;
        let parameters = &weights[self.weights.len()..];
        let mut setup = setup;
        let (mut moved_basis, mut moved_features);
        if let Some(layer) = setup
            .input_layer
            .as_mut()
            .filter(|_| !parameters.is_empty())
        {
            if let Some(basis) = layer.basis {
                moved_basis = basis.clone();
                moved_basis.set_parameters(parameters);
                layer.basis = Some(&moved_basis);
            } else {
                moved_features = layer.features.clone();
                moved_features.set_parameters(parameters);
                layer.features = &moved_features;
            }
        }
        let blocks = self.prepare(weights, rows.len(), 3 * setup.work(), size);
        let weights = &self.weights;
        let block_rows = self.block_rows;
        let make = || Worker::new(isa, architecture, block_rows);
        gradient.iter_mut().for_each(|gradient| gradient.fill(0.0));
        if blocks.len() == 1 || noise.is_some() {
            if self.workers.is_empty() {
                self.workers.push(make());
            }
            let dropout = noise.map(|rng| Dropout {
                rate: setup.dropout,
                rng,
            });
            return self.workers[0].sweep(&setup, weights, rows, 0..rows.len(), gradient, dropout);
        }

        let wants_gradient = gradient.is_some();
        self.partials.resize_with(blocks.len(), Default::default);
        let tasks = blocks.zip(&mut self.partials);
        setup.job.for_each_with(
            tasks,
            &mut self.workers,
            make,
            |worker, _, (block, partial)| {
                setup.job.check()?;
                partial.gradient.clear();
                partial
                    .gradient
                    .resize(if wants_gradient { size } else { 0 }, 0.0);
                let gradient = wants_gradient.then_some(&mut partial.gradient[..]);
                partial.loss = worker.sweep(&setup, weights, rows, block, gradient, None)?;
                Ok(())
            },
        )?;
        if let Some(gradient) = gradient {
            self.partials
                .iter()
                .for_each(|partial| slice::add_scaled(gradient, 1.0, &partial.gradient));
        }
        Ok(self.partials.iter().map(|partial| partial.loss).sum())
    }
}

impl<T: Real> Objective for Feedforward<'_, T> {
    fn n_rows(&self) -> usize {
        self.rows.len()
    }

    fn total_weight(&self) -> f64 {
        self.setup.data.total_weight(self.rows)
    }

    fn resolution(&self) -> f64 {
        self.setup.resolution()
    }

    fn is_convex(&self) -> bool {
        self.setup.architecture.hidden.is_empty()
    }

    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        self.sum_blocks(weights, self.rows, gradient, None)
    }

    fn evaluate_batch(
        &mut self,
        weights: &[f64],
        positions: &[u32],
        gradient: &mut [f64],
        rng: &mut Rng,
    ) -> Result<f64> {
        let mut batch = std::mem::take(&mut self.batch);
        batch.clear();
        batch.extend(
            positions
                .iter()
                .map(|&position| self.rows.get(position as usize) as u32),
        );
        // Shuffled rows of a large table are far apart; asking for them all at once hides the wait.
        if self.rows.len() * self.setup.data.x.columns > CACHED_NUMBERS {
            let Data { x, y, .. } = self.setup.data;
            batch.iter().take(4 * TILE).for_each(|&row| {
                [x, y]
                    .iter()
                    .for_each(|matrix| matrix.prefetch(row as usize))
            });
        }
        let noise = (self.setup.dropout > 0.0).then_some(rng);
        let loss = self.sum_blocks(weights, Rows::Listed(&batch), Some(gradient), noise);
        self.batch = batch;
        loss
    }

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        let setup = self.setup;
        let isa = self.isa;
        let rows = self.rows;
        let size = weights.len();
        ensure!(
            size == self.weights.len(),
            Setting,
            "Levenberg-Marquardt cannot train a basis or a lookup table"
        );
        // Blocks are made long, since each clears and adds a whole matrix.
        let blocks = self.prepare(weights, rows.len(), size * size / 128, 2 * size * size);
        let weights = &self.weights;
        let block_rows = self.block_rows;
        let mut parts = vec![None; blocks.len()];
        setup.job.for_each_with(
            blocks.zip(&mut parts),
            &mut self.workers,
            || Worker::new(isa, setup.architecture, block_rows),
            |worker, _, (block, part)| {
                *part = Some(worker.curve(&setup, weights, rows, block)?);
                Ok(())
            },
        )?;
        let mut parts = parts.into_iter().flatten();
        let first = parts.next().unwrap_or_else(|| Quadratic::zero(size));
        parts.try_fold(first, |mut total, part| {
            total.loss += part.loss;
            slice::add_scaled(&mut total.gradient, 1.0, &part.gradient);
            total.hessian += &part.hessian;
            setup.job.check().map(|()| total)
        })
    }
}
