//! From encoded columns to the numbers that a member reads.
//!
//! An *input* is one such number: a [`Form`] applied to one column. A member's inputs, with any
//! lookup tables that they read, are its [`Features`]. A [`Style`] is a way to choose them.

mod forms;
pub mod projection;
mod row;
mod stage;
mod styles;

pub use forms::{Form, Input};
pub use row::RowFeatures;
pub use stage::{Features, LookupTable};
pub use styles::Style;
