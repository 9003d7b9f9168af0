//! Neural networks as a statistician's tool. `docs/architecture.md` is the map.

pub mod baselines;
pub mod data;
pub mod dynamic;
pub mod encoding;
mod error;
pub mod features;
pub mod file;
pub mod fit;
pub mod heads;
pub mod kernel;
pub mod limits;
pub mod members;
pub mod model;
pub mod optim;
pub mod parallel;
pub mod peak;
#[cfg(feature = "python")]
mod python;
pub mod random;
pub mod rbf;
pub mod simd;
pub mod source;

pub use error::{Error, Result};
