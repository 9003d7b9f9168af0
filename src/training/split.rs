//! Random splits that are stratified by class and keep groups and copies of rows together.

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use crate::data::View1;
use crate::random::Seed;

const ALWAYS_TRAIN: u32 = u32::MAX;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fold {
    pub train: Vec<u32>,
    pub held_out: Vec<u32>,
}

#[derive(Default)]
pub struct Splitter<'a> {
    /// For each row, the number (below the count of rows) of the unit that it must stay with.
    units: Option<Vec<u32>>,
    classes: Option<View1<'a, f64>>,
    /// A row that is never held out.
    pinned: Option<u32>,
}

#[derive(Clone, Copy)]
struct Unit {
    size: u32,
    /// The rarest class in it.
    stratum: u16,
    part: u32,
}

impl<'a> Splitter<'a> {
    /// `groups` are numbered from zero; `copies` are pairs of rows.
    pub fn new(
        rows: usize,
        groups: Option<&[u32]>,
        copies: &[(u32, u32)],
        classes: Option<View1<'a, f64>>,
    ) -> Self {
        if groups.is_none() && copies.is_empty() {
            return Self { classes, ..Self::default() };
        }
        let group = |row: u32| groups.map_or(row, |groups| groups[row as usize]);
        let mut parent: Vec<u32> = (0..rows as u32).collect();
        let root = |parent: &mut [u32], mut node: u32| {
            while parent[node as usize] != node {
                parent[node as usize] = parent[parent[node as usize] as usize];
                node = parent[node as usize];
            }
            node
        };
        for &(a, b) in copies {
            let (a, b) = (root(&mut parent, group(a)), root(&mut parent, group(b)));
            parent[a.max(b) as usize] = a.min(b);
        }
        Self {
            units: Some((0..rows as u32).map(|row| root(&mut parent, group(row))).collect()),
            classes,
            pinned: None,
        }
    }

    pub fn pinning(row: u32) -> Self {
        Self { pinned: Some(row), ..Self::default() }
    }

    /// For a table made of just these rows, in this order, with no regard to classes.
    pub fn among(&self, rows: &[u32]) -> Splitter<'static> {
        let mut firsts = std::collections::HashMap::new();
        let unit = |row: u32| self.units.as_ref().map_or(row, |units| units[row as usize]);
        let units = rows
            .iter()
            .zip(0..)
            .map(|(&row, position)| *firsts.entry(unit(row)).or_insert(position));
        Splitter { units: Some(units.collect()), ..Splitter::default() }
    }

    /// `None` if there are too few rows or groups.
    pub fn hold_out(&self, rows: &[u32], fraction: f64, seed: Seed) -> Option<Fold> {
        fold(rows, &self.assign(rows, &[1.0 - fraction, fraction], seed), 1)
    }

    /// The first `wanted` of `count` folds, less any that would be empty.
    pub fn folds(&self, rows: &[u32], count: usize, wanted: usize, seed: Seed) -> Vec<Fold> {
        let count = count.min(rows.len().max(2));
        let parts = self.assign(rows, &vec![1.0 / count as f64; count], seed);
        (0..count as u32).filter_map(|part| fold(rows, &parts, part)).take(wanted).collect()
    }

    /// Deals the units, largest first, to whichever part is furthest below its share of their
    /// stratum.
    fn assign(&self, rows: &[u32], shares: &[f64], seed: Seed) -> Vec<u32> {
        let class = |row: u32| self.classes.map_or(0, |classes| classes[row as usize] as usize);
        let unit_at = |position: usize| {
            self.units.as_ref().map_or(position, |units| units[rows[position] as usize] as usize)
        };
        let n_classes = rows.iter().map(|&row| class(row) + 1).max().unwrap_or(1);
        // Each class's rows, and its one unit if it has no more.
        let mut census = vec![(0usize, None::<usize>); n_classes];
        for (position, &row) in rows.iter().enumerate() {
            let (count, only) = &mut census[class(row)];
            *only = Some(unit_at(position)).filter(|&unit| *count == 0 || *only == Some(unit));
            *count += 1;
        }
        let n_units = self.units.as_ref().map_or(rows.len(), Vec::len);
        let mut units = vec![Unit { size: 0, stratum: 0, part: 0 }; n_units];
        for (position, &row) in rows.iter().enumerate() {
            let unit = &mut units[unit_at(position)];
            if unit.size == 0 || census[class(row)].0 < census[unit.stratum as usize].0 {
                unit.stratum = class(row) as u16;
            }
            unit.size += 1;
            if self.pinned == Some(row) {
                unit.part = ALWAYS_TRAIN;
            }
        }
        census.iter().filter_map(|class| class.1).for_each(|only| units[only].part = ALWAYS_TRAIN);

        let is_dealt = |&unit: &u32| {
            units[unit as usize].size > 0 && units[unit as usize].part != ALWAYS_TRAIN
        };
        let mut order: Vec<u32> = (0..n_units as u32).filter(is_dealt).collect();
        order.shuffle(&mut seed.rng());
        if self.units.is_some() {
            // By rough size, so that units of similar size stay in random order.
            order.sort_by_key(|&unit| units[unit as usize].size.leading_zeros());
        }
        let (mut owed, mut owed_overall) =
            (vec![vec![0.0; shares.len()]; n_classes], vec![0.0; shares.len()]);
        let mut has_begun = vec![shares[0] >= shares[1]; n_classes];
        for unit in order {
            let unit = &mut units[unit as usize];
            let (size, owed) = (f64::from(unit.size), &mut owed[unit.stratum as usize]);
            let (mut best, mut most) = (0, f64::MIN);
            for (part, share) in shares.iter().enumerate() {
                owed[part] += share * size;
                owed_overall[part] += share * size;
                let claim = owed[part] + 1e-3 * owed_overall[part];
                if claim > most {
                    (best, most) = (part, claim);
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
        (0..rows.len()).map(|position| units[unit_at(position)].part).collect()
    }
}

fn fold(rows: &[u32], parts: &[u32], part: u32) -> Option<Fold> {
    let held = parts.iter().filter(|&&own| own == part).count();
    let mut fold =
        Fold { train: Vec::with_capacity(rows.len() - held), held_out: Vec::with_capacity(held) };
    for (&row, &own) in rows.iter().zip(parts) {
        if own == part { &mut fold.held_out } else { &mut fold.train }.push(row);
    }
    (0 < held && held < rows.len()).then_some(fold)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_are_stratified_and_a_lone_member_stays_in_training() {
        let classes = ndarray::Array1::from_shape_fn(201, |row| {
            f64::from(row >= 190) + f64::from(row == 200)
        });
        let rows: Vec<u32> = (0..201).collect();
        let folds = Splitter::new(201, None, &[], Some(classes.view())).folds(&rows, 5, 5, Seed(1));
        assert_eq!(folds.len(), 5);
        for fold in folds {
            assert_eq!(fold.held_out.len(), 40);
            assert_eq!(fold.held_out.iter().filter(|&&row| row >= 190).count(), 2);
            assert!(fold.train.contains(&200));
        }
    }

    #[test]
    fn groups_and_copies_stay_together() {
        let (rows, groups): (Vec<u32>, Vec<u32>) = (0..100).map(|row| (row, row / 5)).unzip();
        let splitter = Splitter::new(100, Some(&groups), &[(99, 0)], None);
        for fold in splitter.folds(&rows, 4, 4, Seed(2)) {
            let held = |row: u32| fold.held_out.contains(&row);
            assert!(rows.iter().all(|&row| held(row) == held(row / 5 * 5)));
            assert_eq!(held(0), held(99));
        }
    }
}
