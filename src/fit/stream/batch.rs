//! The rows of one call of `partial_fit`, before they are encoded.

use crate::encoding::Table;
use crate::heads::Observed;
use crate::parallel::Job;

/// A table, its responses, and those of its rows that are to be learnt from.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub job: &'a Job<'a>,
    pub table: &'a Table<'a>,
    pub observed: &'a Observed<'a>,
    pub rows: &'a [u32],
}
