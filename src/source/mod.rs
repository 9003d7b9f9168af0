//! Where the rows of a fit are: in memory, or in partitions. Each supplies the steps of the one
//! pipeline that read rows.

pub mod memory;
pub mod partitions;
pub mod request;
mod suit;
