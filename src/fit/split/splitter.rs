//! Hold-outs and folds, once it is known which rows depend on each other.

use std::collections::{HashMap, HashSet};

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::timeline::Timeline;
use crate::data::View1;
use crate::random::Seed;

/// The part of a unit that is never held out.
const ALWAYS_TRAIN: u32 = u32::MAX;
/// A lone block in time ends at this share of the rows, so that the latest are trained on.
const END_OF_HOLD_OUT: f64 = 0.85;
/// Dependent rows are scarce if they fall into fewer clusters than this.
const AMPLE_CLUSTERS: usize = 400;
/// The latest block is held out only if at least this many folds are wanted, or all of them.
const LEAST_FOLDS_FOR_LATEST: usize = 3;
/// A class stays in a fold's training rows, whole, if under one in this many of its rows would.
const LEAST_OF_CLASS: usize = 4;
/// The blocks of the forward folds, of which the first is never held out.
const FORWARD_CUTS: [f64; 5] = [0.0, 0.4, 0.6, 0.8, 1.0];
/// Ties within a class go to the part that is furthest below its share of all rows.
const TIE_BREAK: f64 = 1e-3;

/// The numbers of the rows to train on, and of those to score on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fold<Unit = u32> {
    pub train: Vec<Unit>,
    pub held_out: Vec<Unit>,
}

/// Makes hold-outs and folds that respect classes, groups, copies and time.
#[derive(Default)]
pub struct Splitter<'a> {
    /// For each row, the number (below the count of rows) of the unit that it must stay with.
    pub(super) units: Option<Vec<u32>>,
    pub(super) timeline: Option<Timeline>,
    pub(super) classes: Option<View1<'a, f64>>,
    /// A row that is never held out.
    pub(super) pinned: Option<u32>,
    /// Whether many rows tell of others. Units that are only buckets, or a few duplicates, do not.
    pub is_dependent: bool,
}

/// Rows that must stay together, while they are dealt to the parts.
#[derive(Clone, Copy)]
struct Unit {
    size: u32,
    /// The rarest class in it.
    stratum: u16,
    part: u32,
}

/// How many rows a class has.
#[derive(Clone, Copy, Default)]
struct ClassCount {
    rows: usize,
    /// The unit that holds them, if they are all in one.
    only_unit: Option<usize>,
}

impl<'a> Splitter<'a> {
    /// `buckets` has a number below the count of rows for each row.
    pub fn of_buckets(buckets: Option<Vec<u32>>, classes: Option<View1<'a, f64>>) -> Self {
        Self {
            units: buckets,
            classes,
            ..Self::default()
        }
    }

    pub fn pinning(row: u32) -> Self {
        Self {
            pinned: Some(row),
            ..Self::default()
        }
    }

    fn unit(&self, row: u32) -> u32 {
        self.units.as_ref().map_or(row, |units| units[row as usize])
    }

    /// Rows of different clusters are about independent.
    pub fn cluster(&self, row: u32) -> u32 {
        match &self.timeline {
            Some(timeline) if timeline.span > 0 => timeline.position(row) / (2 * timeline.span),
            _ => self.unit(row),
        }
    }

    pub fn has_units(&self) -> bool {
        self.units.is_some()
    }

    /// Whether these rows are worth so few independent ones that every fold is needed.
    pub fn is_scarce(&self, rows: &[u32]) -> bool {
        let mut clusters = HashSet::new();
        self.is_dependent
            && rows.iter().all(|&row| {
                clusters.insert(self.cluster(row));
                clusters.len() < AMPLE_CLUSTERS
            })
    }

    pub fn depends_on_the_past(&self) -> bool {
        self.timeline
            .as_ref()
            .is_some_and(|timeline| timeline.span > 0)
    }

    /// Whether the dependence outlasts the gaps, so that blocks must be long.
    pub fn needs_long_blocks(&self) -> bool {
        self.timeline
            .as_ref()
            .is_some_and(|timeline| timeline.span > timeline.gap)
    }

    /// For a table made of just these rows, in this order: it keeps their clusters together.
    pub fn among(&self, rows: &[u32]) -> Splitter<'static> {
        let mut firsts = HashMap::new();
        let first = |(&row, position)| *firsts.entry(self.cluster(row)).or_insert(position);
        Splitter::of_buckets(Some(rows.iter().zip(0..).map(first).collect()), None)
    }

    /// `None` if there are too few rows or groups.
    pub fn hold_out(&self, rows: &[u32], fraction: f64, seed: Seed) -> Option<Fold> {
        let end = END_OF_HOLD_OUT.max(0.5 + 0.5 * fraction);
        let block = self
            .in_time(rows, &[0.0, end - fraction, end, 1.0], [1])
            .pop();
        block.or_else(|| {
            fold(
                rows,
                &self.assign(rows, &[1.0 - fraction, fraction], seed),
                1,
            )
        })
    }

    /// Rows that are already held out, in two parts.
    pub fn halves(&self, rows: &[u32], seed: Seed) -> Option<[Vec<u32>; 2]> {
        let Fold { train, held_out } = match &self.timeline {
            Some(timeline) => {
                let early = timeline.blocks(rows, &[0.0, 0.5]).remove(0);
                let is_early = |&row: &u32| u32::from(early.contains(&timeline.position(row)));
                fold(rows, &Vec::from_iter(rows.iter().map(is_early)), 0)
            }
            None => None,
        }
        .or_else(|| fold(rows, &self.assign(rows, &[0.5, 0.5], seed), 1))?;
        Some([train, held_out])
    }

    /// `wanted` of `count` folds, less any that would be empty.
    pub fn folds(&self, rows: &[u32], count: usize, wanted: usize, seed: Seed) -> Vec<Fold> {
        let count = count.min(rows.len().max(2));
        let cuts = Vec::from_iter((0..=count).map(|block| block as f64 / count as f64));
        // If only some blocks are wanted, they are spread out. The latest is most like the future,
        // but is held out only if most folds then still train on it.
        let last = if wanted < count.min(LEAST_FOLDS_FOR_LATEST) {
            count - 1
        } else {
            count
        };
        let spread = |index: usize| (index + 1) * last / wanted.min(count) - 1;
        let blocks = self.in_time(rows, &cuts, (0..wanted.min(count)).map(spread));
        if !blocks.is_empty() {
            return blocks;
        }
        let parts = self.assign(rows, &vec![1.0 / count as f64; count], seed);
        (0..count as u32)
            .filter_map(|part| fold(rows, &parts, part))
            .take(wanted)
            .collect()
    }

    /// Folds that each train only on what came before their held-out block: a few, or one for
    /// this last fraction of the rows.
    pub fn forward_folds(&self, rows: &[u32], fraction: Option<f64>) -> Vec<Fold> {
        let Some(timeline) = &self.timeline else {
            return Vec::new();
        };
        let cuts = fraction.map_or(FORWARD_CUTS.to_vec(), |last| vec![0.0, 1.0 - last, 1.0]);
        let mut folds = self.in_time(rows, &cuts, 1..cuts.len() - 1);
        for Fold { train, held_out } in &mut folds {
            train.retain(|&row| timeline.position(row) < timeline.position(held_out[0]));
        }
        folds.retain(|fold| !fold.train.is_empty());
        folds
    }

    /// A fold for each of the `wanted` blocks between these cuts, if the rows are in time. Units are
    /// dealt to the blocks in the order of their mean times; a row is held out only with its own unit.
    fn in_time(
        &self,
        rows: &[u32],
        cuts: &[f64],
        wanted: impl IntoIterator<Item = usize>,
    ) -> Vec<Fold> {
        let Some(timeline) = &self.timeline else {
            return Vec::new();
        };
        let blocks = timeline.blocks(rows, cuts);
        let homes = self.home_blocks(timeline, rows, cuts);
        let class = |row: u32| {
            self.classes
                .map_or(0, |classes| classes[row as usize] as usize)
        };
        let n_classes = rows.iter().map(|&row| class(row) + 1).max().unwrap_or(1);
        let fold = |index: usize| {
            let block = &blocks[index];
            let barred = timeline.widened(&blocks[index]);
            let is_home = |row: u32| homes.get(&self.unit(row)).map(|&home| home == index);
            let may_train =
                |row: u32| !barred.contains(&timeline.position(row)) && is_home(row) != Some(true);
            // A class of one episode, such as a fault, can be learnt or be scored but not both.
            let mut sizes = vec![0; n_classes];
            let mut trainable = vec![0; n_classes];
            for &row in rows {
                sizes[class(row)] += 1;
                trainable[class(row)] += usize::from(may_train(row));
            }
            let is_episode =
                |class: usize| n_classes > 1 && LEAST_OF_CLASS * trainable[class] < sizes[class];
            let mut fold = Fold {
                train: Vec::new(),
                held_out: Vec::new(),
            };
            for &row in rows {
                if may_train(row) || is_episode(class(row)) {
                    fold.train.push(row);
                } else if block.contains(&timeline.position(row)) && is_home(row) != Some(false) {
                    fold.held_out.push(row);
                }
            }
            (!fold.train.is_empty() && !fold.held_out.is_empty()).then_some(fold)
        };
        wanted.into_iter().filter_map(fold).collect()
    }

    /// The block of each unit that has more than one of these rows.
    fn home_blocks(&self, timeline: &Timeline, rows: &[u32], cuts: &[f64]) -> HashMap<u32, usize> {
        if self.units.is_none() {
            return HashMap::new();
        }
        let mut by_unit = rows.to_vec();
        by_unit.sort_unstable_by_key(|&row| self.unit(row));
        let mut units: Vec<&[u32]> = by_unit
            .chunk_by(|&a, &b| self.unit(a) == self.unit(b))
            .collect();
        units.sort_by_cached_key(|rows| {
            rows.iter()
                .map(|&row| u64::from(timeline.position(row)))
                .sum::<u64>()
                / rows.len() as u64
        });
        let mut homes = HashMap::new();
        let mut earlier = 0;
        for unit in units {
            let middle = (earlier as f64 + 0.5 * unit.len() as f64) / rows.len() as f64;
            if unit.len() > 1 {
                homes.insert(
                    self.unit(unit[0]),
                    cuts.partition_point(|&cut| cut <= middle) - 1,
                );
            }
            earlier += unit.len();
        }
        homes
    }

    /// Deals the units, largest first, to whichever part is furthest below its share of their
    /// stratum.
    fn assign(&self, rows: &[u32], shares: &[f64], seed: Seed) -> Vec<u32> {
        let class = |row: u32| {
            self.classes
                .map_or(0, |classes| classes[row as usize] as usize)
        };
        let unit_at = |position: usize| {
            self.units
                .as_ref()
                .map_or(position, |units| units[rows[position] as usize] as usize)
        };
        let n_classes = rows.iter().map(|&row| class(row) + 1).max().unwrap_or(1);
        let mut classes = vec![ClassCount::default(); n_classes];
        for (position, &row) in rows.iter().enumerate() {
            let own = &mut classes[class(row)];
            own.only_unit = Some(unit_at(position))
                .filter(|&unit| own.rows == 0 || own.only_unit == Some(unit));
            own.rows += 1;
        }
        let n_units = self.units.as_ref().map_or(rows.len(), Vec::len);
        let mut units = vec![
            Unit {
                size: 0,
                stratum: 0,
                part: 0
            };
            n_units
        ];
        for (position, &row) in rows.iter().enumerate() {
            let unit = &mut units[unit_at(position)];
            if unit.size == 0 || classes[class(row)].rows < classes[unit.stratum as usize].rows {
                unit.stratum = class(row) as u16;
            }
            unit.size += 1;
            if self.pinned == Some(row) {
                unit.part = ALWAYS_TRAIN;
            }
        }
        // A class of one unit could not be learnt if that unit were held out.
        for only in classes.iter().filter_map(|class| class.only_unit) {
            units[only].part = ALWAYS_TRAIN;
        }

        let is_dealt = |&unit: &u32| {
            units[unit as usize].size > 0 && units[unit as usize].part != ALWAYS_TRAIN
        };
        let mut order: Vec<u32> = (0..n_units as u32).filter(is_dealt).collect();
        order.shuffle(&mut seed.rng());
        if self.units.is_some() {
            // By rough size, so that units of similar size stay in random order.
            order.sort_by_key(|&unit| units[unit as usize].size.leading_zeros());
        }
        let mut owed = vec![vec![0.0; shares.len()]; n_classes];
        let mut owed_overall = vec![0.0; shares.len()];
        let mut has_begun = vec![shares[0] >= shares[1]; n_classes];
        for unit in order {
            let unit = &mut units[unit as usize];
            let size = f64::from(unit.size);
            let owed = &mut owed[unit.stratum as usize];
            let mut best = 0;
            let mut most = f64::MIN;
            for (part, share) in shares.iter().enumerate() {
                owed[part] += share * size;
                owed_overall[part] += share * size;
                let claim = owed[part] + TIE_BREAK * owed_overall[part];
                if claim > most {
                    best = part;
                    most = claim;
                }
            }
            // However large the hold-out, each class starts in the training part.
            if !std::mem::replace(&mut has_begun[unit.stratum as usize], true) {
                best = 0;
            }
            owed[best] -= size;
            owed_overall[best] -= size;
            unit.part = best as u32;
        }
        (0..rows.len())
            .map(|position| units[unit_at(position)].part)
            .collect()
    }
}

fn fold(rows: &[u32], parts: &[u32], part: u32) -> Option<Fold> {
    let held = parts.iter().filter(|&&own| own == part).count();
    let mut fold = Fold {
        train: Vec::with_capacity(rows.len() - held),
        held_out: Vec::with_capacity(held),
    };
    for (&row, &own) in rows.iter().zip(parts) {
        if own == part {
            &mut fold.held_out
        } else {
            &mut fold.train
        }
        .push(row);
    }
    (0 < held && held < rows.len()).then_some(fold)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::split::fixtures::{all_rows, cells};
    use crate::fit::split::units::Units;

    #[test]
    fn folds_are_stratified_and_a_lone_member_stays_in_training() {
        let classes = ndarray::Array1::from_shape_fn(201, |row| {
            f64::from(row >= 190) + f64::from(row == 200)
        });
        let rows: Vec<u32> = (0..201).collect();
        let folds = Splitter::of_buckets(None, Some(classes.view())).folds(&rows, 5, 5, Seed(1));
        assert_eq!(folds.len(), 5);
        for fold in folds {
            assert_eq!(fold.held_out.len(), 40);
            assert_eq!(fold.held_out.iter().filter(|&&row| row >= 190).count(), 2);
            assert!(fold.train.contains(&200));
        }
    }

    #[test]
    fn blocks_in_time_have_gaps_and_keep_groups_whole() {
        let rows: Vec<u32> = (0..1000).collect();
        let y = ndarray::Array1::from_shape_fn(1000, |row| (row as f64 / 20.0).sin());
        let timeline = Timeline::new(
            1000,
            &Vec::from_iter(rows.chunks(1)),
            &[crate::encoding::Cells::F64(y.view())],
        );
        let gap = timeline.gap;
        assert!((20..=40).contains(&gap));
        let units = Some(rows.iter().map(|row| row % 7).collect());
        let splitter = Splitter {
            timeline: Some(timeline),
            units,
            ..Splitter::default()
        };
        let folds = splitter.folds(&rows, 5, 5, Seed(0));
        assert_eq!(folds.len(), 5);
        for Fold { train, held_out } in folds {
            let is_apart = |a: &u32, b: &u32| a.abs_diff(*b) > gap && a % 7 != b % 7;
            assert!(
                held_out
                    .iter()
                    .all(|a| train.iter().all(|b| is_apart(a, b)))
            );
        }
    }

    #[test]
    fn groups_and_copies_stay_together() {
        let (rows, groups): (Vec<u32>, Vec<u32>) = (0..100).map(|row| (row, row / 5)).unzip();
        let mut units = Units::new(100);
        units.join_groups(&groups);
        units.join(99, 0);
        let splitter = Splitter::of_buckets(units.labels(), None);
        for fold in splitter.folds(&rows, 4, 4, Seed(2)) {
            let held = |row: u32| fold.held_out.contains(&row);
            assert!(rows.iter().all(|&row| held(row) == held(row / 5 * 5)));
            assert_eq!(held(0), held(99));
        }
    }

    /// For 1,000 rows in time order, whose response is a slow wave. Also gives the gap.
    fn in_time() -> (Splitter<'static>, u32) {
        let y = [ndarray::Array1::from_shape_fn(1000, |row| {
            (row as f64 / 20.0).sin()
        })];
        let timeline = Timeline::new(1000, &Vec::from_iter(all_rows(1000).chunks(1)), &cells(&y));
        let gap = timeline.gap;
        assert!(gap > 0);
        (
            Splitter {
                timeline: Some(timeline),
                ..Splitter::default()
            },
            gap,
        )
    }

    fn sorted(parts: &[&[u32]]) -> Vec<u32> {
        let mut rows = parts.concat();
        rows.sort_unstable();
        rows
    }

    #[test]
    fn a_hold_out_takes_its_fraction_and_follows_the_seed() {
        let rows = Vec::from_iter((0..200).step_by(2));
        let hold_out = |seed| {
            Splitter::default()
                .hold_out(&rows, 0.2, Seed(seed))
                .unwrap()
        };
        let fold = hold_out(0);
        assert_eq!(fold.held_out.len(), 20);
        assert_eq!(sorted(&[&fold.train, &fold.held_out]), rows);
        assert_eq!(fold.held_out, hold_out(0).held_out);
        assert_ne!(fold.held_out, hold_out(1).held_out);
    }

    #[test]
    fn one_row_or_one_group_cannot_be_split() {
        assert!(Splitter::default().hold_out(&[7], 0.5, Seed(0)).is_none());
        let one_group = Splitter::of_buckets(Some(vec![0; 50]), None);
        assert!(one_group.hold_out(&all_rows(50), 0.2, Seed(0)).is_none());
        assert!(one_group.halves(&all_rows(50), Seed(0)).is_none());
        assert!(one_group.folds(&all_rows(50), 5, 5, Seed(0)).is_empty());
    }

    #[test]
    fn a_large_hold_out_leaves_every_class_in_training() {
        let classes = ndarray::Array1::from_shape_fn(20, |row| (row / 2) as f64);
        let splitter = Splitter::of_buckets(None, Some(classes.view()));
        let fold = splitter.hold_out(&all_rows(20), 0.9, Seed(0)).unwrap();
        assert_eq!(
            HashSet::<u32>::from_iter(fold.train.iter().map(|row| row / 2)).len(),
            10
        );
    }

    #[test]
    fn a_pinned_row_is_never_held_out() {
        let folds = Splitter::pinning(3).folds(&all_rows(21), 4, 4, Seed(0));
        assert_eq!(folds.len(), 4);
        assert!(
            folds
                .iter()
                .all(|fold| fold.train.contains(&3) && fold.held_out.len() == 5)
        );
    }

    #[test]
    fn a_hold_out_in_time_is_one_block_before_the_latest_rows() {
        let (splitter, gap) = in_time();
        let fold = splitter.hold_out(&all_rows(1000), 0.2, Seed(0)).unwrap();
        assert_eq!(fold.held_out, Vec::from_iter(650..850));
        assert_eq!(
            fold.train,
            Vec::from_iter((0..650 - gap).chain(850 + gap..1000))
        );
    }

    #[test]
    fn halves_are_equal_and_keep_groups_whole() {
        let rows = all_rows(100);
        let splitter = Splitter::of_buckets(Some(rows.iter().map(|row| row / 5).collect()), None);
        let [first, second] = splitter.halves(&rows, Seed(0)).unwrap();
        assert_eq!(first.len(), 50);
        assert_eq!(sorted(&[&first, &second]), rows);
        assert!(first.iter().all(|a| second.iter().all(|b| a / 5 != b / 5)));
    }

    #[test]
    fn halves_in_time_are_the_earlier_and_the_later_rows() {
        let (splitter, _) = in_time();
        let [early, late] = splitter.halves(&Vec::from_iter(600..800), Seed(0)).unwrap();
        assert_eq!(early, Vec::from_iter(600..700));
        assert_eq!(late, Vec::from_iter(700..800));
    }

    #[test]
    fn forward_folds_train_only_on_the_past() {
        let (splitter, gap) = in_time();
        let rows = all_rows(1000);
        let folds = splitter.forward_folds(&rows, None);
        assert_eq!(folds.len(), 3);
        for (fold, start) in folds.iter().zip([400, 600, 800]) {
            assert_eq!(fold.held_out, Vec::from_iter(start..start + 200));
            assert_eq!(fold.train, all_rows(start - gap));
        }

        let last = splitter.forward_folds(&rows, Some(0.1));
        assert_eq!(last.len(), 1);
        assert_eq!(last[0].held_out, Vec::from_iter(900..1000));
        assert!(Splitter::default().forward_folds(&rows, None).is_empty());
    }
}
