//! What is minimised, and the solvers that minimise it.

pub mod objective;
pub mod solver;
