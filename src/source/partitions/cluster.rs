//! What a fit needs of whoever holds the partitions. Queries and answers cross as bytes.

use faer::Mat;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::parallel::Job;

/// Answers that are fetched at once hold about this many numbers.
const NUMBERS_AT_ONCE: usize = 2_000_000;

/// Who is to answer a query.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The partitions as the user gave them.
    Tables,
    Parts,
    Part(usize),
    Sample,
}

/// Whoever holds the partitions, and runs work where they are.
pub trait Cluster: Sync {
    /// Hands the answers to `take` in the partitions' order, fetching `at_once` at a time.
    fn ask(
        &self,
        job: &Job,
        target: Target,
        query: &[u8],
        at_once: usize,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()>;

    /// Makes a part of each table, and says how many.
    fn pack(&self, query: &[u8]) -> Result<usize>;

    /// Gathers this share of each bucket's rows in one part.
    fn draw_sample(&self, shares: &[f64]) -> Result<()>;

    /// Deals the rows anew, so that `kept` of the parts each draw on many. Says how many there are.
    fn mix(&self, kept: f64) -> Result<usize>;
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("writing to memory does not fail")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| {
        Error::Setting(format!(
            "the workers and the client must run one version of ogive ({error})"
        ))
    })
}

/// A matrix as its columns.
pub type Columns = Vec<Vec<f64>>;

pub fn to_columns(matrix: &Mat<f64>) -> Columns {
    (0..matrix.ncols())
        .map(|column| matrix.col_as_slice(column).to_vec())
        .collect()
}

pub fn from_columns(columns: &Columns) -> Mat<f64> {
    Mat::from_fn(columns[0].len(), columns.len(), |row, column| {
        columns[column][row]
    })
}

pub fn unrepeatable() -> Error {
    Error::Data("the partitions' rows differ from one reading to the next; persist them".into())
}

/// The side of a fit that asks.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub job: &'a Job<'a>,
    pub cluster: &'a dyn Cluster,
}

impl Driver<'_> {
    /// Merges answers of about `numbers` numbers each, in order. A part with no rows gives none.
    pub fn fold<A: DeserializeOwned>(
        self,
        target: Target,
        query: &impl Serialize,
        numbers: usize,
        mut merge: impl FnMut(&mut A, A) -> Result<()>,
    ) -> Result<Option<A>> {
        let mut total = None;
        let at_once = (NUMBERS_AT_ONCE / numbers.max(1)).max(1);
        self.cluster
            .ask(self.job, target, &encode(query), at_once, &mut |answer| {
                match (&mut total, answer.is_empty()) {
                    (_, true) => {}
                    (Some(total), _) => merge(total, decode(answer)?)?,
                    (None, _) => total = Some(decode(answer)?),
                }
                self.job.check()
            })?;
        Ok(total)
    }

    /// The same, where some part is known to have rows.
    pub fn all<A: DeserializeOwned>(
        self,
        target: Target,
        query: &impl Serialize,
        numbers: usize,
        merge: impl FnMut(&mut A, A) -> Result<()>,
    ) -> Result<A> {
        self.fold(target, query, numbers, merge)?
            .ok_or_else(unrepeatable)
    }

    pub fn sample<A: DeserializeOwned>(self, query: &impl Serialize) -> Result<A> {
        self.all(Target::Sample, query, 1, |_, _| Ok(()))
    }
}
