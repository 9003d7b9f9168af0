//! A system's squared error over many windows, as an objective for any solver.

use super::sensitivity::{GROUP, Sensitivities, SlotTable};
use super::tile::{Keep, Simulator};
use super::unrolled::Unrolled;
use super::windows::Window;
use crate::dynamic::diagram::layout::Tap;
use crate::error::Result;
use crate::limits;
use crate::optim::objective::{Objective, Quadratic};
use crate::parallel::TASK_WORK;
use crate::random::Rng;
use crate::simd::{TILE, slice};

/// Sensitivities of more numbers than this are unlikely to stay in the cache.
const CACHED_NUMBERS: usize = 60_000;
/// A gradient costs about this many forward passes.
const GRADIENT_PASSES: usize = 3;
/// A sum over windows is cut into at most this many blocks, whatever the threads.
const MOST_BLOCKS: usize = 32;
/// The relative change in the loss that rounding can cause.
const RESOLUTION: f64 = 1e-12;
/// The blocks' Gauss-Newton matrices hold about this many numbers in all, at most.
const MATRIX_NUMBERS: usize = 8_000_000;
/// At most this many blocks each have a Gauss-Newton matrix.
const MOST_MATRICES: usize = 16;
/// A matrix product is counted as this many times cheaper than its multiply-adds.
const PRODUCT_SPEEDUP: usize = 64;

/// The loss of one block of windows, and its gradient if that is wanted.
#[derive(Clone)]
struct BlockSum {
    loss: f64,
    gradient: Vec<f64>,
}

/// The objective, with each thread's buffers.
struct Simulation<'a> {
    setup: Unrolled<'a>,
    total_weight: f64,
    simulators: Vec<Simulator<'a>>,
}

impl<'a> Unrolled<'a> {
    pub fn objective(self) -> Box<dyn Objective + 'a> {
        let total_weight = self.windows.total_weight;
        Box::new(Simulation {
            setup: self,
            total_weight,
            simulators: Vec::new(),
        })
    }

    /// The mean loss, which is infinite if a run blows up.
    pub fn loss(self, weights: &[f64]) -> Result<f64> {
        let mut objective = self.objective();
        Ok(objective.evaluate(weights, None)? / objective.total_weight())
    }

    /// Writes each scored row's standardised predictions into a matrix of rows × outputs.
    pub fn trace(self, weights: &[f64], predictions: &mut [f64]) -> Result<()> {
        let mut simulator = Simulator::new(self);
        let width = self.system.layout.outputs;
        for windows in self.windows.list.chunks(TILE) {
            simulator.forward(weights, windows, Keep::Nothing, |simulator, block| {
                for (lane, window) in windows.iter().enumerate().filter(|_| block.is_none()) {
                    let row = window.start + simulator.ring.time;
                    for k in (0..width).filter(|_| (window.scored..window.end).contains(&row)) {
                        predictions[row * width + k] =
                            simulator.ring.at(Tap::now(self.system.predicted + k)).0[lane];
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// At most `most` blocks of whole tiles of `lanes` windows, each worth a task.
    fn blocks<'w>(
        &self,
        windows: &'w [Window],
        lanes: usize,
        work: usize,
        most: usize,
    ) -> std::slice::Chunks<'w, Window> {
        let rows: usize = windows.iter().map(|window| window.end - window.start).sum();
        let count = (rows.saturating_mul(work) / TASK_WORK).clamp(1, most);
        windows.chunks(
            windows
                .len()
                .div_ceil(count)
                .next_multiple_of(lanes)
                .max(lanes),
        )
    }
}

impl Simulation<'_> {
    fn sum(
        &mut self,
        weights: &[f64],
        windows: &[Window],
        gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        let setup = self.setup;
        let size = gradient.as_ref().map_or(0, |gradient| gradient.len());
        let keep = if gradient.is_some() {
            Keep::Tape
        } else {
            Keep::Nothing
        };
        if keep == Keep::Tape {
            let lines = setup.windows.longest()
                * (2 * setup.system.n_variables + setup.system.taped_lines());
            limits::check(
                lines,
                limits::TAPED_VALUES,
                "values in one run of backpropagation through time (lower the horizon)",
            )?;
        }
        let blocks = setup.blocks(
            windows,
            TILE,
            GRADIENT_PASSES * setup.system.work(),
            MOST_BLOCKS,
        );
        let mut parts = vec![
            BlockSum {
                loss: 0.0,
                gradient: vec![0.0; size]
            };
            blocks.len()
        ];
        let task = |simulator: &mut Simulator, _, (block, part): (&[Window], &mut BlockSum)| {
            for windows in block.chunks(TILE) {
                part.loss += simulator.forward(weights, windows, keep, |_, _| Ok(()))?;
                if keep == Keep::Tape {
                    simulator.backward(weights, &mut part.gradient);
                }
            }
            Ok(())
        };
        setup.job.for_each_with(
            blocks.zip(&mut parts),
            &mut self.simulators,
            || Simulator::new(setup),
            task,
        )?;
        if let Some(gradient) = gradient {
            gradient.fill(0.0);
            parts
                .iter()
                .for_each(|part| slice::add_scaled(gradient, 1.0, &part.gradient));
        }
        let loss: f64 = parts.iter().map(|part| part.loss).sum();
        if !loss.is_finite() {
            // Their buffers now hold NaN, which a product with zero would not clear.
            self.simulators.clear();
        }
        Ok(if loss.is_nan() { f64::INFINITY } else { loss })
    }
}

impl Objective for Simulation<'_> {
    fn n_rows(&self) -> usize {
        self.setup.windows.list.len()
    }

    fn total_weight(&self) -> f64 {
        self.total_weight
    }

    fn resolution(&self) -> f64 {
        RESOLUTION
    }

    fn evaluate(&mut self, weights: &[f64], gradient: Option<&mut [f64]>) -> Result<f64> {
        self.sum(weights, &self.setup.windows.list, gradient)
    }

    fn evaluate_batch(
        &mut self,
        weights: &[f64],
        positions: &[u32],
        gradient: &mut [f64],
        _: &mut Rng,
    ) -> Result<f64> {
        let list = &self.setup.windows.list;
        let batch: Vec<Window> = positions
            .iter()
            .map(|&position| list[position as usize])
            .collect();
        self.sum(weights, &batch, Some(gradient))
    }

    fn quadratic(&mut self, weights: &[f64]) -> Result<Quadratic> {
        let setup = self.setup;
        let size = weights.len();
        let numbers = SlotTable::new(setup.system).count * size * TILE;
        limits::check(
            numbers / TILE,
            limits::TAPED_VALUES,
            "derivatives to carry through time (try solver='lbfgs')",
        )?;
        let lanes = match setup.equation {
            Some(_) => TILE,
            None => {
                1 << (TILE * CACHED_NUMBERS / numbers.max(1))
                    .clamp(GROUP, TILE)
                    .ilog2()
            }
        };
        let most = (MATRIX_NUMBERS / (size * size)).clamp(2, MOST_MATRICES);
        let blocks: Vec<_> = setup
            .blocks(
                &setup.windows.list,
                lanes,
                size * size / PRODUCT_SPEEDUP,
                most,
            )
            .collect();
        let parts = setup.job.map(blocks.len(), |index| {
            let mut simulator = Simulator::new(setup);
            let mut sensitivities =
                Sensitivities::new(setup.system, lanes.min(blocks[index].len()));
            for windows in blocks[index].chunks(lanes) {
                simulator.forward(weights, windows, Keep::Slopes, |simulator, block| {
                    match block {
                        Some(block) => sensitivities.follow(simulator, block, weights),
                        None if sensitivities.score(simulator) => setup.job.check()?,
                        None => {}
                    }
                    Ok(())
                })?;
            }
            Ok(sensitivities.finish())
        })?;
        Ok(Quadratic::of_products(&parts, size))
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::dynamic::diagram::kinds::{Hybrid, Lags, Latent};
    use crate::dynamic::{
        Domain, Equation, Gaps, Layout, Record, Scales, Stage, System, Unit, Windows,
    };
    use crate::encoding::Encoding;
    use crate::features::{Form, Input};
    use crate::kernel::{Activation, Layer};
    use crate::parallel::Job;
    use crate::random::Seed;

    /// Result k is sin(Σ (j + k + 1)·argumentⱼ/4).
    struct Waves(usize);

    impl Equation for Waves {
        fn values(&self, arguments: &[f64], cases: usize) -> Result<Vec<f64>> {
            let value = |at: usize| {
                let rows = arguments.chunks(cases).zip(at / cases + 1..);
                rows.map(|(row, factor)| factor as f64 * row[at % cases] / 4.0)
                    .sum::<f64>()
                    .sin()
            };
            Ok((0..self.0 * cases).map(value).collect())
        }

        fn slopes(&self, _: &[f64], _: usize) -> Option<Result<Vec<f64>>> {
            None
        }
    }

    fn systems() -> Vec<(System, Waves)> {
        let layout = Layout {
            inputs: 2,
            raw: 1,
            outputs: 2,
        };
        let hidden = || vec![Layer::of(Activation::Tanh, 3)];
        let lags = Lags {
            y: vec![1, 3],
            u: vec![vec![0, 1], vec![2]],
            e: vec![1, 2],
            differences: None,
        };
        let differenced = Lags {
            differences: Some(vec![0.5, 0.8]),
            ..lags.clone()
        };
        let scales = Scales {
            encoding: Encoding {
                columns: Vec::new(),
            },
            inputs: vec![
                Input {
                    column: 0,
                    form: Form::Value
                };
                2
            ],
            outputs: vec![Unit::around(0.5), Unit::around(-2.0)],
            domains: vec![Domain::Real; 2],
            layout,
            gaps: Gaps::Inputs,
            time_unit: 0.1,
            max_step: 1.5,
        };
        let fixed = Hybrid {
            balance: false,
            unknowns: vec![0.3, 0.0],
            constants: vec![0.7],
            latent: Vec::new(),
            columns: vec![0],
            states: Vec::new(),
        };
        let balance = Hybrid {
            balance: true,
            states: vec![1],
            ..fixed.clone()
        };
        let latent = Hybrid {
            latent: vec![Latent {
                first_value: 0.7,
                constant: Some(0),
            }],
            states: vec![0, 2],
            ..balance.clone()
        };
        let systems = [
            (System::narx(layout, &lags, hidden()), 0),
            (System::narx(layout, &differenced, hidden()), 0),
            (
                System::narx(
                    layout,
                    &Lags {
                        e: Vec::new(),
                        ..lags.clone()
                    },
                    Vec::new(),
                ),
                0,
            ),
            (System::recurrent(layout, 3, 2, hidden(), false), 0),
            (System::recurrent(layout, 2, 2, hidden(), true), 0),
            (System::hybrid(&scales, &fixed, hidden()), 2),
            (System::hybrid(&scales, &balance, hidden()), 2),
            (System::hybrid(&scales, &latent, hidden()), 3),
        ];
        systems
            .map(|(system, results)| (system.unwrap(), Waves(results)))
            .into()
    }

    #[test]
    fn the_gradient_and_the_jacobian_match_finite_differences() {
        let job = Job::new(Some(1), 0, None);
        let mut rng = Seed(0).rng();
        for (case, (system, equation)) in systems().iter().enumerate() {
            let layout = system.layout;
            let size = system.n_weights();
            let mut values: Vec<f64> = (0..400 * layout.width())
                .map(|_| rng.random_range(-1.0..1.0))
                .collect();
            for (index, row) in values.chunks_mut(layout.width()).enumerate() {
                row[layout.gates()].copy_from_slice(&[1.0, f64::from(index % 11 != 5)]);
                row[layout.interval()] = rng.random_range(0.2..0.6);
            }
            let record = Record::new(layout, values, vec![0..19, 20..50, 50..400]);
            let weights: Vec<f64> = (0..size).map(|_| rng.random_range(-0.3..0.3)).collect();
            for horizon in [1, 5] {
                let parts = if system.is_anchored {
                    &record.runs[..2]
                } else {
                    &record.runs
                };
                let stage = Stage::whole(horizon);
                let windows = Windows::new(system, &record, parts, false, stage);
                let setup = Unrolled {
                    job: &job,
                    system,
                    record: &record,
                    windows: &windows,
                    equation: Some(equation),
                };
                let mut objective = setup.objective();
                let mut gradient = vec![0.0; size];
                let loss = objective.evaluate(&weights, Some(&mut gradient)).unwrap();
                let quadratic = objective.quadratic(&weights).unwrap();
                let near = |found: f64, expected: f64, what: &str| {
                    let is_near = (found - expected).abs() < 1e-5 * (1.0 + expected.abs());
                    assert!(
                        is_near,
                        "case {case}, horizon {horizon}, {what}: {found} against {expected}"
                    );
                };
                near(quadratic.loss, loss, "loss");
                let mut jacobian = Vec::new();
                for index in 0..size {
                    let [(up, high), (down, low)] = [1e-6, -1e-6].map(|step| {
                        let mut moved = weights.clone();
                        let mut predictions = vec![0.0; 800];
                        moved[index] += step;
                        setup.trace(&moved, &mut predictions).unwrap();
                        (objective.evaluate(&moved, None).unwrap(), predictions)
                    });
                    near(gradient[index], (up - down) / 2e-6, "gradient");
                    near(quadratic.gradient[index], gradient[index], "Jᵀr");
                    let slope = |at: usize| {
                        record.row(at / 2)[layout.gates()][at % 2] * (high[at] - low[at]) / 2e-6
                    };
                    jacobian.push((0..800).map(slope).collect::<Vec<f64>>());
                    for (other, column) in jacobian.iter().enumerate() {
                        near(
                            quadratic.hessian[(index, other)],
                            2.0 * slice::dot(column, &jacobian[index]),
                            "JᵀJ",
                        );
                    }
                }
            }
        }
    }
}
