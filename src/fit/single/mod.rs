//! One feed-forward network.
//!
//! `choices.rs` settles what the user left open, `selection.rs` chooses among shapes and sees that
//! the fit is measured, and `procedure.rs` trains one shape.

mod boost;
pub mod choices;
mod cross_validation;
mod in_memory;
mod linear_start;
pub mod procedure;
mod prune;
pub mod selection;
