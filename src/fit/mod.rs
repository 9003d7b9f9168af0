//! From rows to a fitted model, wherever the rows are.
//!
//! `pipeline.rs` has the steps of every fit. The settings choose one of three methods, each in a
//! folder of its own: `committee/`, `single/` and `radial/`.

pub mod assess;
pub mod committee;
pub mod context;
pub mod crossfit;
pub mod design;
pub mod distill;
pub mod huber;
pub mod mask;
pub mod pipeline;
pub mod projected;
pub mod radial;
pub mod report;
pub mod settings;
pub mod single;
pub mod spec;
pub mod split;
pub mod stream;
pub mod tuned;

pub use settings::Effort;
