//! Finds out which rows depend on each other, and makes the splitter that respects that.

use std::collections::{BTreeMap, HashSet};

use ndarray::Axis;
use serde::Serialize;

use super::near_copies::Distance;
use super::repeats::Identity;
use super::timeline::Timeline;
use super::units::Units;
use super::{Splitter, near_copies, serial};
use crate::data::{View1, View2};
use crate::encoding::{Cells, Table, sample_list};
use crate::error::Result;
use crate::parallel::Job;

/// Near copies are kept together only if that leaves this many units.
const LEAST_UNITS: usize = 8;
/// It must also leave this many units for each class.
const LEAST_UNITS_PER_CLASS: usize = 3;
/// A set of copies is a common state, and is split up, if it is this many times the usual size.
const STATE_FACTOR: usize = 8;
/// A common state also has more than one in this many of the rows.
const STATES_IN_ALL: usize = 25;
/// Responses are alike within sets if at most this share of their variance is there.
const UNEXPLAINED: f64 = 0.3;
/// Copies are worth telling of when they are this share of the rows.
const NOTABLE_SHARE: f64 = 0.1;
/// Whether a column labels the rows is judged on this many.
const SAMPLE: usize = 2_000;

/// What the user has said of the rows' order.
#[derive(Clone, Copy)]
pub enum Order<'a> {
    Unknown,
    /// The rows are independent, whatever they look like.
    Shuffled,
    /// They are in time order.
    Rows,
    /// Each row's time.
    Clock(&'a [f64]),
}

/// The training rows, and what is known of them.
#[derive(Clone, Copy)]
pub struct Survey<'a, 'data> {
    pub table: &'a Table<'data>,
    pub y: View2<'data, f64>,
    pub n_classes: Option<usize>,
    pub rows: &'a [u32],
    /// Numbered from zero.
    pub groups: Option<&'a [u32]>,
    pub order: Order<'a>,
}

/// What was found, for the summary.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Dependence {
    /// The number of the user's groups.
    pub groups: Option<usize>,
    /// The number of sets that copies and near copies fall into, if many rows are such.
    pub sets_of_copies: Option<usize>,
    /// For rows in time: those left out on either side of a held-out block.
    pub gap: Option<u32>,
    /// Whether the time order was found from the data.
    pub is_inferred: bool,
    /// Whether only later rows may score a model, as when time is among its inputs.
    pub is_forward: bool,
    /// What a row is worth, of an independent one, given its copies.
    #[serde(skip)]
    pub independent_share: f64,
}

/// The factor by which clustering raises the variance of a mean, from each row's cluster and
/// residual. It is 1 + (m − 1)·ρ for clusters of m rows whose residuals have the correlation ρ, and is
/// estimated as Σ(cluster's sum)²/Σresidual².
pub fn design_effect(residuals: impl Iterator<Item = (u32, f64)>) -> f64 {
    let mut sums = BTreeMap::<u32, f64>::new();
    let mut squares = f64::MIN_POSITIVE;
    for (cluster, residual) in residuals {
        *sums.entry(cluster).or_default() += residual;
        squares += residual * residual;
    }
    (sums.values().map(|sum| sum * sum).sum::<f64>() / squares).max(1.0)
}

/// Whether it numbers the rows or stamps their time, which does not make two rows differ.
fn is_label(cells: &Cells, sample: &[u32]) -> bool {
    let values = || sample.iter().map(|&row| cells.get(row as usize));
    let mut seen = HashSet::new();
    values().is_sorted_by(|a, b| a < b)
        || values().all(|value| value.fract() == 0.0 && seen.insert(value.to_bits()))
}

impl<'data> Survey<'_, 'data> {
    pub fn splitter(&self, job: &Job) -> Result<(Splitter<'data>, Dependence)> {
        let mut units = self.copies(job)?;
        let sets = units.representatives(self.rows).len();
        let distinct_share = sets as f64 / self.rows.len() as f64;
        let responses: Vec<Cells> = self.y.axis_iter(Axis(1)).map(Cells::F64).collect();
        let mut independent_share = 1.0;
        if sets < self.rows.len() {
            let shares = responses
                .iter()
                .map(|y| self.independent_share(y, &mut units));
            independent_share = shares.fold(1.0, f64::min).max(distinct_share);
        }
        if let Some(groups) = self.groups {
            units.join_groups(groups);
        }
        let turns = matches!(self.order, Order::Unknown)
            .then(|| {
                serial::time_order(
                    &self.table.columns,
                    &responses,
                    &units.representatives(self.rows),
                )
            })
            .flatten();
        let is_inferred = turns.is_some();
        let clock = if let Order::Clock(times) = self.order {
            Some(times)
        } else {
            None
        };
        let is_timed = is_inferred || clock.is_some() || matches!(self.order, Order::Rows);
        let in_order = is_timed.then(|| {
            let mut rows = self.rows.to_vec();
            if let Some(times) = clock {
                rows.sort_by(|&a, &b| times[a as usize].total_cmp(&times[b as usize]));
            }
            rows
        });
        let timeline = in_order.as_ref().map(|rows| {
            // Series that take turns share a time.
            let moments: Vec<&[u32]> = match clock {
                Some(times) => rows
                    .chunk_by(|&a, &b| times[a as usize] == times[b as usize])
                    .collect(),
                None => rows.chunks(turns.unwrap_or(1)).collect(),
            };
            Timeline::new(self.y.nrows(), &moments, &responses)
        });
        let count_groups = |groups: &[u32]| {
            HashSet::<u32>::from_iter(self.rows.iter().map(|&row| groups[row as usize])).len()
        };
        let dependence = Dependence {
            groups: self.groups.map(count_groups),
            sets_of_copies: (distinct_share <= 1.0 - NOTABLE_SHARE).then_some(sets),
            gap: timeline.as_ref().map(|timeline| timeline.gap),
            is_inferred,
            is_forward: in_order.is_some_and(|rows| {
                serial::has_clock(&self.table.columns, &sample_list(&rows, SAMPLE))
            }),
            independent_share,
        };
        let splitter = Splitter {
            is_dependent: is_timed || self.groups.is_some() || dependence.sets_of_copies.is_some(),
            units: units.labels(),
            timeline,
            classes: self.n_classes.map(|_| self.y.index_axis_move(Axis(1), 0)),
            pinned: None,
        };
        Ok((splitter, dependence))
    }

    /// Rows that are equal in X, or nearly so, unless X repeats by nature. Then those equal in y
    /// too, unless that is natural as well.
    fn copies(&self, job: &Job) -> Result<Units> {
        let whole = Identity::new(self.table, self.y, self.rows);
        if !matches!(self.order, Order::Shuffled) {
            let sample = sample_list(self.rows, SAMPLE);
            let inputs = whole.inputs(|cells| !is_label(cells, &sample));
            let equal = inputs.equal_rows(job, self.rows)?;
            let distinct = self.joined(&equal).representatives(self.rows);
            let is_natural = !equal.is_empty()
                && (inputs.repeats_by_nature(&distinct, distinct.len())
                    || inputs.is_named_by_a_column(&distinct));
            if !is_natural
                && let Some(units) = self.near_copies(job, inputs.columns(), &equal, &distinct)?
            {
                return Ok(units);
            }
        }
        Ok(self.sets(&whole.copies(job, self.rows)?))
    }

    /// `equal` pairs the rows of equal X, of which `distinct` has one each. `None` if too few sets
    /// would be left.
    fn near_copies(
        &self,
        job: &Job,
        columns: &[Cells],
        equal: &[[u32; 2]],
        distinct: &[u32],
    ) -> Result<Option<Units>> {
        let find = |distance| near_copies::pairs(job, columns, distinct, distance);
        // Rows that differ in one column are copies only if that column does little to y.
        let loose = find(Distance::Trimmed)?;
        if !loose.is_empty() {
            let mut units = self.sets(&[equal, &loose].concat());
            if self.leaves_enough(&mut units) && self.have_alike_responses(&mut units) {
                return Ok(Some(units));
            }
        }
        let pairs = [equal, &find(Distance::Whole)?].concat();
        let mut units = self.sets(&pairs);
        Ok((pairs.is_empty() || self.leaves_enough(&mut units)).then_some(units))
    }

    fn joined(&self, pairs: &[[u32; 2]]) -> Units {
        let mut units = Units::new(self.y.nrows());
        pairs.iter().for_each(|&[a, b]| units.join(a, b));
        units
    }

    /// A set far larger than the others is a common state, such as "off", that new rows will be in
    /// too. Held out whole, it would never be learnt, so its rows are left on their own.
    fn sets(&self, pairs: &[[u32; 2]]) -> Units {
        let mut units = self.joined(pairs);
        if !pairs.is_empty() {
            let usual = self.rows.len() / units.representatives(self.rows).len();
            let most = (STATE_FACTOR * usual).max(self.rows.len() / STATES_IN_ALL);
            units.dissolve_above(most, self.rows);
        }
        units
    }

    /// Whether the sets account for most of the variance of some response.
    fn have_alike_responses(&self, units: &mut Units) -> bool {
        let sets = units.representatives(self.rows);
        let freedom = (self.rows.len() - sets.len()) as f64;
        let is_alike = |y: View1<f64>| {
            let mean =
                self.rows.iter().map(|&row| y[row as usize]).sum::<f64>() / self.rows.len() as f64;
            let squares = |centre: &mut dyn FnMut(u32) -> f64| -> f64 {
                self.rows
                    .iter()
                    .map(|&row| (y[row as usize] - centre(row)).powi(2))
                    .sum()
            };
            // A row's distance from another of its set has twice the variance within sets.
            let within = squares(&mut |row| y[units.of(row) as usize]) / (2.0 * freedom);
            within < UNEXPLAINED * squares(&mut |_| mean) / self.rows.len() as f64
        };
        self.y.axis_iter(Axis(1)).any(is_alike)
    }

    /// Copies count for less only as far as their responses are alike too.
    fn independent_share(&self, y: &Cells, units: &mut Units) -> f64 {
        let value = |row: u32| y.get(row as usize);
        let mean = self.rows.iter().map(|&row| value(row)).sum::<f64>() / self.rows.len() as f64;
        1.0 / design_effect(
            self.rows
                .iter()
                .map(|&row| (units.of(row), value(row) - mean)),
        )
    }

    fn leaves_enough(&self, units: &mut Units) -> bool {
        let least = LEAST_UNITS.max(LEAST_UNITS_PER_CLASS * self.n_classes.unwrap_or(0));
        units.representatives(self.rows).len() >= least
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;
    use crate::fit::split::fixtures::{all_rows, cells, job, noise, replicated, wandering};
    use crate::random::Seed;

    fn survey<'a>(
        columns: &'a [Array1<f64>],
        y: &'a Array1<f64>,
        order: Order,
    ) -> (Splitter<'a>, Dependence) {
        let table = Table {
            rows: y.len(),
            columns: cells(columns),
            whole: None,
        };
        let survey = Survey {
            table: &table,
            y: y.view().insert_axis(Axis(1)),
            n_classes: None,
            rows: &all_rows(y.len() as u32),
            groups: None,
            order,
        };
        survey.splitter(&job()).unwrap()
    }

    #[test]
    fn copies_stay_together_and_count_for_less() {
        let columns = Vec::from_iter((0..4).map(|seed| replicated(100, 3, 0.0, seed)));
        let y = replicated(100, 3, 0.0, 9);
        let (splitter, found) = survey(&columns, &y, Order::Shuffled);
        assert_eq!(found.sets_of_copies, Some(100));
        assert!((found.independent_share - 1.0 / 3.0).abs() < 1e-9);
        let fold = splitter.hold_out(&all_rows(300), 0.2, Seed(0)).unwrap();
        assert_eq!(fold.held_out.len(), 60);
        assert!(
            fold.held_out
                .iter()
                .all(|a| fold.train.iter().all(|b| a / 3 != b / 3))
        );
    }

    #[test]
    fn time_order_is_inferred_unless_the_rows_are_said_to_be_shuffled() {
        let columns = Vec::from_iter((1..5).map(|seed| noise(600, seed)));
        let y = wandering(600, 0);
        let (splitter, found) = survey(&columns, &y, Order::Unknown);
        assert!(found.is_inferred && !found.is_forward && splitter.depends_on_the_past());
        assert!(found.gap.is_some_and(|gap| gap > 0));

        let (splitter, found) = survey(&columns, &y, Order::Shuffled);
        assert!(!found.is_inferred && found.gap.is_none() && !splitter.is_dependent);
    }

    #[test]
    fn a_clock_orders_the_rows() {
        let columns = Vec::from_iter((1..5).map(|seed| noise(200, seed)));
        let y = noise(200, 0);
        let backwards = Vec::from_iter((0..200).map(|row| -f64::from(row)));
        let (splitter, found) = survey(&columns, &y, Order::Clock(&backwards));
        assert!(!found.is_inferred);
        let folds = splitter.forward_folds(&all_rows(200), Some(0.1));
        assert_eq!(folds[0].held_out, all_rows(20));
    }

    #[test]
    fn the_design_effect_is_the_cluster_size_for_equal_residuals() {
        let residuals = || (0..40u32).map(|row| if row / 4 % 2 == 0 { 1.0 } else { -1.0 });
        assert_eq!(
            design_effect((0..).map(|row| row / 4).zip(residuals())),
            4.0
        );
        assert_eq!(design_effect((0..).zip(residuals())), 1.0);
    }
}
