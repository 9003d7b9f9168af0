//! Fitting to rows that are held in partitions. `docs/dask.md` describes the method.
//!
//! Each partition is packed into a *part*, whose rows are sorted into *buckets*. The *driver* holds
//! no rows. It splits and trains on lists of buckets, and `remote.rs` turns each use of those into
//! *queries*, which the parts answer. A bounded *sample* of the rows is in one part of its own.

mod bucket_counts;
mod cluster;
mod driver;
pub mod kmeans;
mod kmeans_steps;
mod part;
mod query;
mod reading;
mod remote;
mod sequential_sgd;
mod task;

pub use cluster::{Cluster, Driver, Target, decode, encode};
pub use driver::{Collection, fit};
pub use part::{DEALT, Part, join};
pub use query::answer;
pub use reading::{Reading, Sketch};
