//! What radial basis networks rest on: k-means, the functions' shapes, and recursive least squares.

pub mod kmeans;
pub mod placement;
mod points;
mod recursion;
pub mod seeding;

pub use recursion::{Recursion, Region};
