//! A system's loss over many windows of a record, with its gradient and Gauss-Newton matrix.

pub mod objective;
pub mod sensitivity;
pub mod tile;
pub mod unrolled;
pub mod windows;
