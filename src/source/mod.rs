//! Where the rows of a fit are: in memory, or in partitions.

pub mod memory;
pub mod partitions;
pub mod request;
