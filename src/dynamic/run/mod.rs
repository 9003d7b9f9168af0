//! Running a fitted model: a sample at a time, over a series, or along simulated paths.

pub mod bias;
pub mod forecast;
pub mod online;
mod predict;
pub mod rolling;
pub mod runner;
pub mod start;
pub mod stepper;
pub mod trace;
mod unknowns;
