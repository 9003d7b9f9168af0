//! From encoded rows to a fitted model.

pub mod assess;
pub mod calibrate;
pub mod committee;
pub mod context;
pub mod crossfit;
pub mod distill;
pub mod huber;
pub mod mask;
pub mod projected;
pub mod radial;
pub mod report;
pub mod settings;
pub mod single;
pub mod spec;
pub mod split;
pub mod stream;

pub use settings::Effort;
