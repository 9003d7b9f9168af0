//! Vector arithmetic written once, generic over float type and instruction set.

mod backend;
mod dispatch;
pub mod distance;
mod line;
mod math;
pub mod memory;
pub mod outer;
pub mod product;
mod real;
pub mod reserve;
pub mod slice;
pub mod transpose;
mod vector;

pub use backend::{Backend, Isa};
pub(crate) use dispatch::{kernel, on_backend, vectorised};
pub use line::{Line, TILE, flat, flat_mut, lines, vectors, write_rows};
pub(crate) use real::with_precision;
pub use real::{Precision, Real};
pub use vector::V;
