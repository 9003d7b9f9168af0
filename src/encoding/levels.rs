//! The levels of a text or categorical column.
//!
//! A level is *kept*, with a name and a code of its own, or *rare*. A rare level might be a
//! person's name or address, so a model holds only a short fingerprint of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Cells;
use super::spelling::{spellings, trim};
use crate::data::{Rows, View1};

/// A level is kept if it has this many rows, and is among the commonest so many.
const LEAST_ROWS: f64 = 5.0;
const MOST_LEVELS: usize = 500;
/// In a column of at most this many levels, fewer rows will do; so will two that are a large share
/// of a small table.
const FEW_LEVELS: usize = 20;
const LEAST_ROWS_AMONG_FEW: f64 = 3.0;
const LEAST_SHARE_AMONG_FEW: f64 = 0.02;
/// In a longer table, one row with a large weight is more likely a person than a count.
const LONGEST_TABLE_OF_COUNTS: usize = 100;
/// Levels that are counted across partitions.
const MOST_TALLIED: usize = 20_000;
const FINGERPRINT_BITS: u32 = 20;

/// Codes run through `kept`, then the pool of rare levels if any, then missing cells if any.
// The defaults open the pickles of baselines, which have no model file.
/// How a categorical column is encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Levels {
    /// Sorted, as is `pooled`.
    pub kept: Vec<String>,
    /// The pool's levels, in a model from format 1, which named them.
    pub pooled: Vec<String>,
    #[serde(default)]
    pub rare: Rare,
    pub has_missing: bool,
    /// Each code's share of the training weight.
    pub shares: Vec<f64>,
    /// Whether white space around a cell is passed over.
    #[serde(default)]
    pub trims: bool,
}

/// What is kept of the levels that are too rare to be named.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rare {
    pub count: usize,
    /// Whether they have rows enough for a code, which then serves every level that is not kept.
    /// If not, such a level is an average of the kept ones.
    pub has_pool: bool,
    /// Sorted fingerprints, which tell a rare level from a new one. Each has a bit set for each
    /// different row that later batches of a stream have brought.
    pub fingerprints: Vec<(u32, u16)>,
}

impl Rare {
    fn find(&self, name: &str) -> Result<usize, usize> {
        let wanted = fingerprint(name);
        self.fingerprints
            .binary_search_by_key(&wanted, |entry| entry.0)
    }

    /// Notes a row of this level, known by its hash. Gives the least number of different rows that
    /// the level has had, so that going over one table again and again adds none.
    fn sight(&mut self, name: &str, row_hash: u64) -> f64 {
        let place = self.find(name).unwrap_or_else(|place| {
            self.fingerprints.insert(place, (fingerprint(name), 0));
            self.count += 1;
            place
        });
        let rows = &mut self.fingerprints[place].1;
        *rows |= 1 << (row_hash % u64::from(u16::BITS));
        rows.count_ones().into()
    }
}

fn fingerprint(name: &str) -> u32 {
    crc32fast::hash(name.as_bytes()) >> (u32::BITS - FINGERPRINT_BITS)
}

impl Cells<'_> {
    /// Whether this is text with many levels, none of which has enough of these rows to be kept.
    pub fn is_identifier(&self, rows: Rows) -> bool {
        let Self::Levels { codes, names } = self else {
            return false;
        };
        let mut counts = vec![0.0; names.len()];
        let all_rare = rows.iter().all(|row| {
            counts.get_mut(codes[row] as usize).is_none_or(|count| {
                *count += 1.0;
                *count < LEAST_ROWS
            })
        });
        all_rare && counts.iter().filter(|&&count| count > 0.0).count() > FEW_LEVELS
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Count {
    rows: usize,
    weight: f64,
}

impl Count {
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.weight += other.weight;
    }
}

/// The rows and weight of each level in some rows.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    seen: BTreeMap<String, Count>,
    /// Of levels that were too rare to keep count of.
    forgotten: Count,
    pub missing: f64,
    pub rows: usize,
    /// If so, the weights cannot be counts.
    has_fractions: bool,
}

impl Tally {
    pub fn new(codes: View1<i32>, names: &[String], rows: Rows, weights: Option<&[f64]>) -> Self {
        let mut tally = Self {
            rows: rows.len(),
            ..Self::default()
        };
        let mut counts = vec![Count::default(); names.len() + 1];
        for row in rows.iter() {
            let weight = weights.map_or(1.0, |weights| weights[row]);
            tally.has_fractions |= weights.is_some() && weight.fract() != 0.0;
            counts[(codes[row] as usize).min(names.len())].add(Count { rows: 1, weight });
        }
        tally.missing = counts[names.len()].weight;
        for (name, &count) in names
            .iter()
            .zip(&counts)
            .filter(|(_, count)| count.weight > 0.0)
        {
            tally.seen.entry(trim(name).into()).or_default().add(count);
        }
        tally
    }

    /// Takes in other rows, and forgets the rarest levels, so that an ID column stays small.
    pub fn merge(&mut self, other: Self) {
        for (name, count) in other.seen {
            self.seen.entry(name).or_default().add(count);
        }
        self.missing += other.missing;
        self.rows += other.rows;
        self.forgotten.add(other.forgotten);
        self.has_fractions |= other.has_fractions;
        if self.seen.len() > MOST_TALLIED {
            let mut ranked = Vec::from_iter(std::mem::take(&mut self.seen));
            ranked.sort_by(|a, b| b.1.weight.total_cmp(&a.1.weight));
            ranked
                .drain(MOST_TALLIED..)
                .for_each(|(_, count)| self.forgotten.add(count));
            self.seen = ranked.into_iter().collect();
        }
    }

    /// The rows that a level stands for: its weight, where weights count repeats.
    fn cases(&self, count: Count) -> f64 {
        // Among many levels, a row or two with a large weight is more likely a person than a count.
        let is_one_person = match self.seen.len() {
            ..=FEW_LEVELS => count.rows == 1 && self.rows > LONGEST_TABLE_OF_COUNTS,
            _ => (count.rows as f64) < LEAST_ROWS_AMONG_FEW,
        };
        if self.has_fractions || is_one_person {
            count.rows as f64
        } else {
            count.weight
        }
    }

    /// The cases that a level needs in order to be kept.
    fn least_cases(&self) -> f64 {
        if self.seen.len() > FEW_LEVELS {
            return LEAST_ROWS;
        }
        let cases: f64 = self.seen.values().map(|&count| self.cases(count)).sum();
        (LEAST_SHARE_AMONG_FEW * cases.max(self.rows as f64)).clamp(2.0, LEAST_ROWS_AMONG_FEW)
    }
}

impl Levels {
    pub fn new(tally: &Tally) -> Self {
        let mut ranked: Vec<(&String, Count)> = tally
            .seen
            .iter()
            .map(|(name, &count)| (name, count))
            .collect();
        ranked.sort_by(|a, b| tally.cases(b.1).total_cmp(&tally.cases(a.1)));
        let least = tally.least_cases();
        let count = ranked.partition_point(|level| tally.cases(level.1) >= least);
        let (kept, rare) = ranked.split_at_mut(count.min(MOST_LEVELS));
        kept.sort_unstable_by_key(|level| level.0);

        let mut pool = tally.forgotten;
        rare.iter().for_each(|level| pool.add(level.1));
        let has_pool = pool.rows as f64 >= LEAST_ROWS;
        let mut fingerprints: Vec<_> = rare.iter().map(|level| (fingerprint(level.0), 0)).collect();
        fingerprints.sort_unstable();
        fingerprints.dedup();

        let mut weights: Vec<f64> = kept.iter().map(|level| level.1.weight).collect();
        weights.extend(has_pool.then_some(pool.weight));
        weights.extend((tally.missing > 0.0).then_some(tally.missing));
        let total: f64 = weights.iter().sum();
        Self {
            kept: kept.iter().map(|level| level.0.clone()).collect(),
            pooled: Vec::new(),
            rare: Rare {
                count: rare.len(),
                has_pool,
                fingerprints,
            },
            has_missing: tally.missing > 0.0,
            shares: weights.iter().map(|weight| weight / total).collect(),
            trims: true,
        }
    }

    fn as_matched<'n>(&self, name: &'n str) -> &'n str {
        if self.trims { trim(name) } else { name }
    }

    /// Of a level that the model has by name, in any spelling.
    fn named_code(&self, name: &str) -> Option<usize> {
        let exactly = |name: &str| {
            let find = |levels: &[String]| {
                levels
                    .binary_search_by(|level| level.as_str().cmp(name))
                    .ok()
            };
            find(&self.kept).or_else(|| find(&self.pooled).map(|_| self.kept.len()))
        };
        exactly(name).or_else(|| spellings(name).iter().find_map(|other| exactly(other)))
    }

    /// A cell as it stands in an encoded row; `None` for a level that training never had.
    pub fn encode_known(&self, name: &str) -> Option<f64> {
        let name = self.as_matched(name);
        let is_rare = |name: &str| self.rare.find(name).is_ok();
        self.named_code(name).map(|code| code as f64).or_else(|| {
            let is_known = is_rare(name) || spellings(name).iter().any(|other| is_rare(other));
            is_known.then(|| self.encode_unnamed())
        })
    }

    /// A rare or new level as it stands in an encoded row.
    pub fn encode_unnamed(&self) -> f64 {
        if self.rare.has_pool {
            self.kept.len() as f64
        } else {
            f64::NAN
        }
    }

    pub fn pool_code(&self) -> Option<usize> {
        (self.rare.has_pool || !self.pooled.is_empty()).then_some(self.kept.len())
    }

    pub fn missing_code(&self) -> Option<usize> {
        self.has_missing.then(|| self.shares.len() - 1)
    }

    pub fn label(&self, code: usize) -> &str {
        match self.kept.get(code) {
            Some(name) => name,
            None if Some(code) == self.missing_code() => "(missing)",
            None => "(rare)",
        }
    }

    /// Takes in the rows of a stream's batch that have a level which is not kept, each known by its
    /// hash. Gives the level's code if it now has rows enough; the codes from there on move up.
    pub fn sight(&mut self, name: &str, row_hashes: &[u64], share: f64) -> Option<usize> {
        let name = self.as_matched(name);
        let is_full = self.kept.len() >= MOST_LEVELS || self.rare.count >= MOST_TALLIED;
        if is_full || self.named_code(name).is_some() {
            return None;
        }
        let different_rows = row_hashes
            .iter()
            .map(|&hash| self.rare.sight(name, hash))
            .last()?;
        let has_few = self.kept.len() + self.rare.count <= FEW_LEVELS;
        let least = if has_few {
            LEAST_ROWS_AMONG_FEW
        } else {
            LEAST_ROWS
        };
        if different_rows.max(row_hashes.len() as f64) < least {
            return None;
        }
        self.rare.fingerprints.remove(self.rare.find(name).ok()?);
        self.rare.count = self.rare.count.saturating_sub(1);
        let code = self.kept.partition_point(|level| level.as_str() < name);
        self.kept.insert(code, name.into());
        self.shares.insert(code, share);
        let total: f64 = self.shares.iter().sum();
        self.shares.iter_mut().for_each(|share| *share /= total);
        Some(code)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.named_code(self.as_matched(name)).is_some()
    }
}
