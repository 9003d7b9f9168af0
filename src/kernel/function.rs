//! A network as a bare function of a matrix: predictions and their Jacobian.

use super::{Architecture, Pass};
use crate::data::{Matrix, Rows, Tile};
use crate::error::Result;
use crate::kernel::loss::Link;
use crate::parallel::Job;
use crate::simd::{Isa, Real, TILE, write_rows};

#[derive(Clone, Copy)]
pub struct Function<'a> {
    pub job: &'a Job<'a>,
    pub architecture: &'a Architecture,
    pub link: Link,
    pub weights: &'a [f64],
}

impl Function<'_> {
    /// Rows × outputs.
    pub fn predict<T: Real>(self, x: Matrix, rows: usize) -> Result<Vec<T>> {
        let width = self.architecture.n_outputs;
        self.by_tile(
            x,
            rows,
            width,
            |pass: &mut Pass<T>, weights, tile, result| {
                pass.forward(weights);
                let isa = pass.isa;
                let outputs = pass.outputs_and_deltas().0;
                self.link.invert(isa, outputs, tile.rows);
                write_rows(outputs, result, width);
            },
        )
    }

    /// Rows × outputs × weights: the derivatives of [`Self::predict`].
    pub fn jacobian<T: Real>(self, x: Matrix, rows: usize) -> Result<Vec<T>> {
        let n_outputs = self.architecture.n_outputs;
        let size = self.weights.len();
        self.by_tile(
            x,
            rows,
            n_outputs * size,
            |pass: &mut Pass<T>, weights, tile, result| {
                let mut columns = vec![T::ZERO; size * TILE];
                for output in 0..n_outputs {
                    pass.forward_with_slopes(weights, None);
                    let isa = pass.isa;
                    let (means, deltas) = pass.outputs_and_deltas();
                    self.link.invert(isa, means, tile.rows);
                    self.link.seed_slope(output, means, deltas);
                    pass.backward(weights);
                    pass.jacobian(&mut columns, TILE);
                    for (row, result) in result.chunks_exact_mut(n_outputs * size).enumerate() {
                        let result = result[output * size..].iter_mut();
                        result
                            .zip(columns.as_chunks::<TILE>().0.iter())
                            .for_each(|(to, line)| *to = line[row]);
                    }
                }
            },
        )
    }

    fn by_tile<T: Real>(
        self,
        x: Matrix,
        rows: usize,
        width: usize,
        task: impl Fn(&mut Pass<T>, &[T], &Tile, &mut [T]) + Sync,
    ) -> Result<Vec<T>> {
        let weights: Vec<T> = self.weights.iter().map(|&weight| T::of(weight)).collect();
        let isa = Isa::current();
        let work = self.architecture.work() + 8 * width;
        let make = || Pass::new(isa, self.architecture);
        self.job.map_tiles(
            Rows::First(rows),
            width,
            work,
            make,
            |pass, tile, result| {
                pass.load(&x, None, tile);
                task(pass, &weights, tile, result);
            },
        )
    }
}
