//! Splits of rows: at random and stratified by class, or in blocks of time. Groups and copies of
//! rows stay together in both.
//!
//! A *unit* is a set of rows that must stay on one side of every split: a group, or a set of copies.

mod dependence;
#[cfg(test)]
mod fixtures;
mod near_copies;
pub mod repeats;
mod serial;
mod series;
mod splitter;
mod timeline;
mod units;

pub use dependence::{Dependence, Order, Survey, design_effect};
pub use splitter::{Fold, Splitter};
