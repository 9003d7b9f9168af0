//! The default model: several families of members, each fitted on every fold, and blended by their
//! held-out loss.
//!
//! A *family* is one way to build and train a member, such as small tanh networks. `families.rs` sizes
//! them, and `training.rs` runs them.

pub mod blend;
pub mod checkpoints;
pub mod families;
pub mod screening;
pub mod training;
