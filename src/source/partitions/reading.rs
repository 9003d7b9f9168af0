//! The three passes over one of the user's partitions: a sketch, sums for the scales, and packing.

use serde::{Deserialize, Serialize};

use super::cluster::{decode, encode};
use super::part::{BUCKETS, Bucket, DEALT, Sheets};
use crate::data::{Matrix, Rows};
use crate::encoding::{
    Cells, Codes, Column, Encoder, Encoding, Kind, Numbers, SAMPLE, Sample, Sums, Tally,
    TrainingRows, reject_infinite, sample_list,
};
use crate::error::{Error, Result};
use crate::fit::projected;
use crate::fit::report::Role;
use crate::fit::settings::Settings;
use crate::fit::split::repeats::Identity;
use crate::heads::{Heads, LogLinkSums};
use crate::limits;
use crate::parallel::Job;
use crate::random::Seed;
use crate::simd::{Precision, Real, with_precision};
use crate::source::request::Request;
use crate::source::suit::{keeps_constants, suit_encoding, suit_heads};

/// A class with fewer rows than this is never held out.
const FEW_OF_A_CLASS: usize = 5;
const ROWS_TO_JUDGE_REPEATS: usize = 4_096;
/// However many partitions there are, each sends this many values of a column.
const LEAST_SKETCHED: usize = 256;

#[derive(Serialize, Deserialize)]
enum Outline {
    /// With the weight of all the rows, in case this column is text in other partitions.
    Numbers(Sample, f64),
    Levels(Tally),
}

/// What the first pass finds in the training rows.
#[derive(Serialize, Deserialize)]
pub struct Sketch {
    /// Of the columns, and then of any numeric responses.
    outlines: Vec<Outline>,
    pub rows: usize,
    /// Of those, how many are in partitions whose columns are collinear.
    pub collinear_rows: usize,
}

/// What the second pass finds.
#[derive(Serialize, Deserialize)]
pub struct Moments {
    sums: Vec<Sums>,
    /// With no scales yet.
    heads: Heads,
    sizes: Vec<Option<LogLinkSums>>,
    pub class_rows: Vec<usize>,
    /// Fewer than in the sketch, if a class has a weight of zero.
    pub rows: usize,
}

/// What the third pass is told.
#[derive(Serialize, Deserialize)]
pub struct Packing {
    pub encoding: Encoding,
    pub heads: Heads,
    pub precision: Precision,
    /// The share of the training rows that may be held out.
    pub dealt: f64,
    pub class_rows: Vec<usize>,
}

impl Sketch {
    pub fn merge(&mut self, other: Self) {
        for (own, other) in self.outlines.iter_mut().zip(other.outlines) {
            match (&mut *own, other) {
                (Outline::Numbers(sample, weight), Outline::Numbers(more, heavier)) => {
                    sample.merge(&more);
                    *weight += heavier;
                }
                (Outline::Levels(tally), Outline::Levels(more)) => tally.merge(more),
                // A partition in which a column of text is all missing has no type for it.
                (Outline::Levels(tally), Outline::Numbers(_, weight)) => tally.missing += weight,
                (Outline::Numbers(_, weight), Outline::Levels(mut tally)) => {
                    tally.missing += *weight;
                    *own = Outline::Levels(tally);
                }
            }
        }
        self.rows += other.rows;
        self.collinear_rows += other.collinear_rows;
    }

    /// The query for the second pass, for a table of this many columns.
    pub fn empty_sums(&self, columns: usize) -> Vec<Sums> {
        let empty = |(index, outline): (usize, &Outline)| match outline {
            Outline::Numbers(sample, _) if index < columns => {
                Some(Sums::new(sample, Codes::Any.find(sample)))
            }
            Outline::Numbers(sample, _) => Some(Sums::new(sample, Vec::new())),
            Outline::Levels(_) => None,
        };
        self.outlines.iter().enumerate().filter_map(empty).collect()
    }

    pub fn scales(
        &self,
        moments: &Moments,
        names: &[String],
        settings: &Settings,
    ) -> Result<(Encoding, Heads)> {
        let keeps_constants = keeps_constants(settings);
        let mut sums = moments.sums.iter();
        let mut finish = |sample: &Sample| {
            let numeric = sums.next().and_then(|sums| sums.finish(sample));
            numeric.ok_or_else(|| Error::Data("y minus the offset is too large".into()))
        };
        let mut columns = Vec::new();
        let mut responses = Vec::new();
        for (index, outline) in self.outlines.iter().enumerate() {
            let kind = match outline {
                Outline::Numbers(sample, _) if index >= names.len() => {
                    responses.push(finish(sample)?.scale());
                    continue;
                }
                Outline::Numbers(sample, _) if keeps_constants => Kind::Numeric(finish(sample)?),
                Outline::Numbers(sample, _) => Kind::of_numbers(finish(sample)?),
                Outline::Levels(tally) => Kind::of_levels(tally, keeps_constants),
            };
            columns.push(Column {
                name: names[index].clone(),
                kind,
            });
        }
        let heads = moments.heads.scaled_by(&responses, &moments.sizes);
        Ok((
            suit_encoding(settings, Encoding { columns }),
            suit_heads(settings, &heads),
        ))
    }
}

impl Moments {
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.sums
            .iter_mut()
            .zip(&other.sums)
            .for_each(|(own, other)| own.merge(other));
        self.sizes
            .iter_mut()
            .flatten()
            .zip(other.sizes.iter().flatten())
            .for_each(|(own, other)| own.merge(other));
        self.class_rows
            .iter_mut()
            .zip(other.class_rows)
            .for_each(|(own, other)| *own += other);
    }
}

/// One partition. Its request's groups are numbers below [`DEALT`], which are their buckets.
pub struct Reading<'a> {
    pub job: &'a Job<'a>,
    pub request: &'a Request<'a>,
    /// Its place among the partitions.
    pub index: usize,
}

impl Reading<'_> {
    /// The rows of each role that have some weight, less the training rows that `fraction` takes.
    fn roles(&self) -> Result<[Vec<u32>; 3]> {
        let Request {
            observed,
            heads,
            fraction,
            ..
        } = self.request;
        let [mut train, mut validation, test] = Role::ALL.map(|role| self.request.rows_with(role));
        if let Some(fraction) = fraction {
            let mut draws = self.draws(&train, true)?.into_iter();
            // The classes are not yet counted over all partitions, so each judges for itself.
            let class = |row: u32| {
                heads
                    .n_strata()
                    .map_or(0, |_| observed.y[(row as usize, 0)] as usize)
            };
            let mut counts = vec![0; heads.n_strata().unwrap_or(1)];
            train.iter().for_each(|&row| counts[class(row)] += 1);
            let is_held_out = |&row: &u32| {
                let is_drawn = draws
                    .next()
                    .is_some_and(|draw| f64::from(draw as u16) < fraction * 65_536.0);
                is_drawn && counts[class(row)] >= FEW_OF_A_CLASS
            };
            (validation, train) = train.iter().copied().partition(is_held_out);
        }
        Ok([train, validation, test])
    }

    /// A random number for each row. `by_content` gives equal rows the same one in any partition,
    /// unless rows repeat by nature.
    fn draws(&self, rows: &[u32], by_content: bool) -> Result<Vec<u64>> {
        let seed = self.request.settings.seed();
        let no_y = self.request.observed.y.slice_move(ndarray::s![.., ..0]);
        if by_content {
            let identity = Identity::new(&self.request.tables[0], no_y, rows);
            let sample = sample_list(rows, ROWS_TO_JUDGE_REPEATS);
            let mut distinct: Vec<_> = identity
                .hashes(self.job, &sample)?
                .into_iter()
                .zip(sample)
                .collect();
            distinct.sort_unstable();
            distinct.dedup_by_key(|row| row.0);
            let distinct: Vec<u32> = distinct.into_iter().map(|row| row.1).collect();
            if !identity.repeats_by_nature(&distinct, rows.len()) {
                let hashes = identity.hashes(self.job, rows)?.into_iter();
                return Ok(hashes.map(|hash| Seed(hash ^ seed.0).child(0).0).collect());
            }
        }
        let seed = seed.child(self.index);
        Ok(rows.iter().map(|&row| seed.child(row as usize).0).collect())
    }

    /// Runs `task` on the numeric columns and then the responses, after checking the latter.
    fn with_numbers<R>(
        &self,
        roles: &[Vec<u32>; 3],
        task: impl FnOnce(Numbers) -> Result<R>,
    ) -> Result<R> {
        let Request {
            observed,
            heads,
            response_names,
            tables,
            ..
        } = self.request;
        roles
            .iter()
            .try_for_each(|rows| heads.check(response_names, observed, Rows::Listed(rows)))?;
        let nets = Vec::from_iter(
            heads
                .iter()
                .filter_map(|head| head.unscaled_values(observed)),
        );
        let nets: Vec<Cells> = nets.iter().map(|net| Cells::F64(net.view())).collect();
        let numeric = tables[0]
            .columns
            .iter()
            .filter(|cells| !matches!(cells, Cells::Levels { .. }));
        let columns: Vec<Cells> = numeric
            .map(Cells::view)
            .chain(nets.iter().map(Cells::view))
            .collect();
        task(Numbers {
            job: self.job,
            columns: &columns,
            rows: Rows::of(&roles[0]),
            weights: observed.weights,
        })
    }

    /// Empty if there is no training row. There are `partitions` in all.
    pub fn sketch(&self, partitions: usize) -> Result<Vec<u8>> {
        let request = self.request;
        let roles = self.roles()?;
        let table = &request.tables[0];
        let weights = request.observed.weights;
        let rows = Rows::of(&roles[0]);
        let samples = self.with_numbers(&roles, |numbers| numbers.samples())?;
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let total = weights.map_or(rows.len() as f64, |weights| {
            rows.iter().map(|row| weights[row]).sum()
        });
        let mut numbers = samples.into_iter().map(|mut sample| {
            sample.thin((2 * SAMPLE / partitions).max(LEAST_SKETCHED));
            Outline::Numbers(sample, total)
        });
        let mut outlines = Vec::new();
        for cells in &table.columns {
            outlines.extend(match cells {
                Cells::Levels { codes, names } => {
                    let mut tally = Tally::default();
                    tally.merge(Tally::new(*codes, names, rows, weights));
                    Some(Outline::Levels(tally))
                }
                _ => numbers.next(),
            });
        }
        outlines.extend(numbers);
        let collinear_rows = if self.is_collinear(&roles[0])? {
            rows.len()
        } else {
            0
        };
        Ok(encode(&Sketch {
            outlines,
            rows: rows.len(),
            collinear_rows,
        }))
    }

    fn is_collinear(&self, train: &[u32]) -> Result<bool> {
        let Request {
            settings,
            names,
            tables,
            ..
        } = self.request;
        let rows = sample_list(train, projected::JUDGED_ROWS);
        // Any fault in the cells is for the next pass to report, from all the rows.
        match Encoding::learn(
            self.job,
            &TrainingRows::new(names, &tables[0], Rows::Listed(&rows)),
            false,
        ) {
            Ok(encoding) => {
                projected::is_collinear(self.job, settings, &encoding, &tables[0], &rows)
            }
            Err(Error::Data(_)) => Ok(false),
            Err(other) => Err(other),
        }
    }

    pub fn moments(&self, query: &[u8]) -> Result<Vec<u8>> {
        let Request {
            observed,
            heads,
            names,
            tables,
            ..
        } = self.request;
        let roles = self.roles()?;
        let rows = Rows::of(&roles[0]);
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let sums = self.with_numbers(&roles, |numbers| {
            numbers.add_up(decode(query)?, Some(observed.y.view()))
        })?;
        if !sums.iter().all(Sums::is_finite) {
            names
                .iter()
                .zip(&tables[0].columns)
                .try_for_each(|(name, cells)| reject_infinite(name, cells, rows.iter()))?;
        }
        let mut class_rows = vec![0; heads.n_strata().unwrap_or(0)];
        rows.iter()
            .filter(|_| heads.n_strata().is_some())
            .for_each(|row| class_rows[observed.y[(row, 0)] as usize] += 1);
        Ok(encode(&Moments {
            sums,
            heads: heads.clone(),
            sizes: heads.sizes(observed, rows),
            class_rows,
            rows: rows.len(),
        }))
    }

    pub fn pack(&self, query: &[u8]) -> Result<Vec<u64>> {
        let packing: Packing = decode(query)?;
        with_precision!(packing.precision, T => self.pack_as::<T>(&packing))
    }

    fn pack_as<T: Real>(&self, packing: &Packing) -> Result<Vec<u64>> {
        let Request {
            observed,
            tables,
            sample_weights,
            ..
        } = self.request;
        let heads = &packing.heads;
        let rows = tables[0].rows;
        let width = tables[0].columns.len();
        let [train, validation, test] = self.roles()?;
        let encoder = Encoder::new(&packing.encoding, &tables[0])?;
        let mut x = limits::zeros::<T>(rows, width)?;
        encoder.fill_matrix(self.job, &mut x)?;
        encoder.review(Rows::Listed(&[&validation[..], &test].concat()))?;
        if self.request.settings.treats_slips_as_missing() {
            packing.encoding.blank_slips(&mut x, Rows::Listed(&train));
        }
        let mut buckets = self.deal(&train, packing)?;
        buckets[Bucket::VALIDATION.index()] = validation;
        buckets[Bucket::TEST.index()] = test;
        let targets = heads.targets(observed);
        let link_offset = heads.link_offset(observed.offset, rows);
        // With no scale, the targets are y itself.
        let y = heads
            .iter()
            .any(|head| head.scale().is_some())
            .then(|| observed.y.as_standard_layout());
        let offset = observed
            .offset
            .as_ref()
            .map(|offset| offset.as_standard_layout());
        let [y, offset] =
            [&y, &offset].map(|given| given.as_ref().and_then(|given| given.as_slice()));
        let others = [
            Some(&targets[..]),
            observed.weights,
            link_offset.as_deref(),
            y,
            offset,
            *sample_weights,
        ];
        Sheets::new(rows, Matrix::new(&x, width), others).pack(&buckets)
    }

    fn deal(&self, train: &[u32], packing: &Packing) -> Result<Vec<Vec<u32>>> {
        let Request {
            settings,
            observed,
            groups,
            ..
        } = self.request;
        let mut buckets = vec![Vec::new(); BUCKETS];
        if let Some(groups) = groups {
            train
                .iter()
                .for_each(|&row| buckets[groups[row as usize] as usize].push(row));
            return Ok(buckets);
        }
        let is_rare = |row: u32| {
            let rows = packing
                .class_rows
                .get(observed.y[(row as usize, 0)] as usize);
            rows.is_some_and(|&rows| rows < FEW_OF_A_CLASS)
        };
        // The lowest 16 bits of a draw have been spent on `fraction`.
        for (&row, draw) in train
            .iter()
            .zip(self.draws(train, settings.may_steer(true) || settings.is_scored(true))?)
        {
            let is_dealt =
                ((draw >> 32) as f64) < packing.dealt * (1u64 << 32) as f64 && !is_rare(row);
            let bucket = if is_dealt {
                usize::from((draw >> 16) as u16) % DEALT
            } else {
                Bucket::PINNED.index()
            };
            buckets[bucket].push(row);
        }
        Ok(buckets)
    }
}
