//! The steps of k-means that one part takes.

use serde::{Deserialize, Serialize};

use super::cluster::encode;
use super::part::{Part, Sheet};
use crate::data::Values;
use crate::error::Result;
use crate::parallel::Job;
use crate::random::Seed;
use crate::rbf::kmeans::{Cloud, Labelled, Points};
use crate::rbf::seeding::plus_plus;
use crate::simd::Real;

/// Centres travel as f64, which holds either precision exactly.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Seed(usize, Seed),
    /// Gives the tally, and a checksum of the labels.
    Assign(Vec<f64>),
    Furthest(Vec<f64>, usize),
}

pub fn widen<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.widen()).collect()
}

pub fn narrow<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

impl Step {
    pub fn answer(self, job: &Job, part: &Part) -> Result<Vec<u8>> {
        let dims = part.x().columns;
        let weights = part.numbers(Sheet::Weights);
        match part.x().values {
            Values::F32(values) => self.answer_on(
                job,
                Points {
                    values,
                    dims,
                    weights,
                },
            ),
            Values::F64(values) => self.answer_on(
                job,
                Points {
                    values,
                    dims,
                    weights,
                },
            ),
        }
    }

    fn answer_on<T: Real>(self, job: &Job, points: Points<T>) -> Result<Vec<u8>> {
        let mut cloud = Labelled::new(job, points);
        Ok(match self {
            Self::Seed(count, seed) => encode(&widen(&plus_plus(job, points, count, seed)?)),
            Self::Assign(centres) => {
                let tally = cloud.assign(&narrow(&centres))?;
                encode(&(
                    tally,
                    vec![crc32fast::hash(bytemuck::cast_slice(&cloud.labels))],
                ))
            }
            Self::Furthest(centres, count) => {
                cloud.assign(&narrow(&centres))?;
                let rows = cloud.furthest(&narrow(&centres), count)?;
                encode(&Vec::from_iter(
                    rows.iter().map(|(cost, row)| (cost, widen(row))),
                ))
            }
        })
    }
}
