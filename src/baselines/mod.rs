//! The rival methods that Python has no well-kept library for. Each works on a matrix of inputs.

mod growth;
pub mod mars;
pub mod nonlinear_pls;
pub mod pursuit;
mod sample;

pub use sample::Sample;
