//! What a trained model is worth: its measures by role, and what its intervals will need.

pub mod calibrate;
pub mod delta;
pub mod noise;
pub mod relevance;
pub mod roles;
