//! Models with memory, and networks inside known equations. `docs/dynamics.md` gives the methods.
//!
//! Each kind is a [`System`]: a block diagram with delay lines. Simulation, the gradient through
//! time and the Gauss-Newton matrix are written once, for any diagram.
//!
//! The layers, lowest first: `diagram`; `record` and `scales`, which standardise a series;
//! `derivatives`; `model`, with its `blend`, `envelope` and `accuracy`; `run`; `training`.
//!
//! Words used throughout:
//!
//! - A *run* of a record is a stretch of rows with no gap, and a *part* is a stretch of a run.
//! - A *free run* is a simulation: the model is fed its own predictions, not the measured outputs.
//! - A *gate* is one where a measured output corrects the state, and zero in a free run.
//! - The *lead* is the measured samples that set the state before a free run.
//! - A *plant* has inputs. A *series*, where the two are told apart, has none.

mod accuracy;
mod blend;
mod derivatives;
mod diagram;
pub mod envelope;
mod model;
mod record;
mod run;
mod scales;
mod statistics;
pub mod training;

pub use accuracy::Accuracy;
pub use blend::Blend;
pub use derivatives::unrolled::Unrolled;
pub use derivatives::windows::{Stage, Windows};
pub use diagram::equation::{Call, Equation, Unit};
pub use diagram::layout::{Layout, Tap, Term};
pub use diagram::ring::Ring;
pub use diagram::system::{Block, System};
pub use envelope::{Envelope, Relation};
pub use model::{BLOW_UP, DynamicMember, DynamicModel, State};
pub use record::{Gaps, Record};
pub use run::bias;
pub use run::online::{ABSURD_OUTPUT, Online};
pub use run::runner::{Gates, Runner};
pub use run::stepper::{Buffers, Stepper};
pub use run::trace::Trace;
pub use scales::{Domain, Scales, Series};
