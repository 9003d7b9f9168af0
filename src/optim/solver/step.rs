//! What the driver asks of every solver.

use super::memory::Memory;
use crate::error::Result;
use crate::optim::objective::Problem;

/// A method of minimising, which the driver advances one iteration at a time.
pub trait Solver: Send {
    /// One iteration. Gives the objective's value, or `None` if no step lowers it.
    fn step(&mut self, problem: &mut Problem, weights: &mut Vec<f64>) -> Result<Option<f64>>;

    /// Drops whatever was learnt about the objective, which has changed.
    fn restart(&mut self) {}

    /// A better estimate than the current weights, if the solver keeps one.
    fn average(&self) -> Option<&[f64]> {
        None
    }

    /// What a later call needs in order to go on as if there had been no break.
    fn into_memory(self: Box<Self>) -> Option<Memory> {
        None
    }
}
