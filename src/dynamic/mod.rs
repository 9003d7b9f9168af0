//! Models with memory, and networks inside known equations. `docs/dynamics.md` gives the methods.
//!
//! Each kind is a [`System`]: a block diagram with delay lines. Simulation, the gradient through
//! time and the Gauss-Newton matrix are written once, for any diagram.

pub mod bias;
mod blend;
mod diagrams;
pub mod envelope;
mod equation;
mod forecast;
mod model;
mod objective;
mod online;
mod record;
mod ring;
mod rolling;
mod scales;
mod sensitivity;
mod smoother;
mod start;
mod statistics;
mod stepper;
mod system;
mod tile;
pub mod training;
mod windows;

pub use blend::Blend;
pub use diagrams::{Hybrid, Lags};
pub use envelope::{Envelope, Relation};
pub use equation::{Call, Equation, Unit};
pub use model::{DynamicMember, DynamicModel, Gates, Runner, Trace};
pub use objective::Unrolled;
pub use online::{ABSURD_OUTPUT, Online};
pub use record::Record;
pub use ring::Ring;
pub use rolling::Accuracy;
pub use scales::{Domain, Gaps, Scales, Series};
pub use stepper::{BLOW_UP, Buffers, State, Stepper};
pub use system::{Block, Layout, System, Tap, Term};
pub use windows::{Stage, Windows};
