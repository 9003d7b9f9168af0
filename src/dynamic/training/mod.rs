//! From series to a fitted dynamic model. `pipeline.rs` has the steps in order, and `tuned.rs` the
//! constants that steer them.

mod assess;
mod baseline;
mod blocks;
mod budget;
mod cleaning;
mod committee;
mod divergence;
mod ensemble;
mod faults;
mod lags;
mod linear;
mod members;
mod networks;
mod pipeline;
mod plan;
mod report;
mod request;
mod seasons;
mod selection;
mod series;
mod settings;
mod single;
mod stability;
mod stages;
mod structure;
pub(crate) mod tuned;

pub use assess::measure;
pub use pipeline::fit;
pub use report::Summary;
pub use request::Request;
pub use settings::Settings;
