//! Block diagrams with delay lines: what they are, how they are built, and how a block is run.

pub mod builder;
pub mod call;
pub mod equation;
pub mod kinds;
pub mod layout;
pub mod ring;
pub mod smoother;
pub mod system;
