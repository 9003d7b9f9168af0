//! Models with memory, and networks inside known equations. `docs/dynamics.md` gives the methods.
//!
//! Each kind is a [`System`]: a block diagram with delay lines. Simulation, the gradient through
//! time and the Gauss-Newton matrix are written once, for any diagram.

mod diagrams;
mod equation;
mod forecast;
mod model;
mod objective;
mod record;
mod ring;
mod sensitivity;
mod stepper;
mod system;
mod tile;
pub mod training;
mod windows;

pub use diagrams::{Hybrid, Lags};
pub use equation::{Call, Equation, Unit};
pub use model::{DynamicMember, DynamicModel, Runner};
pub use objective::Unrolled;
pub use record::{Gaps, Record, Scales, Series};
pub use ring::Ring;
pub use stepper::{State, Stepper};
pub use system::{Block, Layout, System, Tap, Term};
pub use windows::{Stage, Windows};
