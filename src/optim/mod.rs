//! What is minimised, and the solvers that minimise it.

pub mod lasso;
pub mod objective;
pub mod solver;
