//! From encoded columns to the numbers that a member reads.

mod forms;
pub mod projection;
mod styles;

pub use forms::{Form, Input, RowInputs, expand, input_matrix};
pub use styles::Style;
