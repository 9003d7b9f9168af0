//! The fused kernels: a network's shape, its passes through a tile or one row, and its loss.

mod activation;
mod architecture;
mod basis;
pub mod function;
pub mod loss;
mod pass;
mod row;
mod sums;

pub use activation::Activation;
pub use architecture::{Architecture, Layer, Links};
pub use basis::{Basis, Kernel, Shape, Workspace};
pub use pass::{Dropout, InputLayer, Pass};
pub use row::RowNetwork;
pub use sums::GradientSums;
