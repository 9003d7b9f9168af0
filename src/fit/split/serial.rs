//! Whether the order of the rows is one of time.
//!
//! A table that is sorted by a column, or a design in standard order, also has neighbours that are
//! alike. So the rows are cut into *stretches* wherever a slow setting changes, and within those
//! any sorted column, the *key*, is regressed out. What is left of a column *wanders* if it is
//! still correlated with the row before. Time shows as a response that wanders and, where there is
//! a key or a sweep through a factor's levels to explain that, an input that wanders too.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::series::Series;
use crate::encoding::Cells;

/// With fewer rows than this, no order is looked for.
const LEAST_ROWS: usize = 30;
/// At most about this many columns are tested.
const MOST_COLUMNS: usize = 48;
/// The rows that are looked at are in this many windows, evenly spread.
const WINDOWS: usize = 10;
/// A window has at most this many rows.
const WINDOW_ROWS: usize = 300;
/// A setting is slow if it lasts this many rows on average. Shorter stretches are passed over.
const LEAST_STRETCH: usize = 10;
/// A column with no more values than this is a factor.
const FACTOR_LEVELS: usize = 24;
/// A coarse sensor moves at least this many times each way.
const LEAST_MOVES: usize = 6;
/// It moves one way at least this share as often as the other.
const BALANCE: f64 = 0.65;
/// A column is just a function of the key if less than this share of its size is left.
const LEAST_LEFT: f64 = 0.04;
/// A column is sorted if it moves this many times as often one way as the other.
const SORTED_RATIO: usize = 20;
/// A coarse sensor has at least this many values.
const LEAST_READINGS: usize = 3;
/// An input wanders only if over one in this many of its residuals is more than a trace.
const PAIRS_PER_SIZEABLE: usize = 3;

/// The least lag-one correlation, and the least of its t, that count.
#[derive(Clone, Copy)]
struct Evidence {
    correlation: f64,
    t: f64,
}

/// What shows that an input wanders.
const OF_INPUT: Evidence = Evidence {
    correlation: 0.5,
    t: 3.5,
};
/// Rows from a few sources, one after another, are correlated too. Time is assumed only if the
/// correlation is this strong, or lasts.
const STRONG: Evidence = Evidence {
    correlation: 0.75,
    t: 3.3,
};
/// A correlation lasts if this share of it is left at `LONG_LAG`, as for a slow signal in noise.
const LASTING_SHARE: f64 = 0.75;
/// The lag at which a correlation must still hold.
const LONG_LAG: usize = 8;
/// A signal in noise changes in this share of the rows.
const NOISY_SHARE: f64 = 0.9;
/// What shows that a factor is swept through its levels.
const OF_SWEEP: Evidence = Evidence {
    correlation: 0.3,
    t: 2.0,
};
/// What shows that the response wanders, where no input does.
const OF_RESPONSE_ALONE: Evidence = Evidence {
    correlation: 0.3,
    t: 3.3,
};
/// What shows that the response wanders, where an input does too.
const OF_RESPONSE_WITH_INPUT: Evidence = Evidence {
    correlation: 0.1,
    t: 2.5,
};

/// Sums over neighbouring residuals a and b.
#[derive(Default)]
struct Autocorrelation {
    /// Σab, Σ(ab)² and Σ(a² + b²)/2.
    products: f64,
    squared_products: f64,
    squares: f64,
    /// Σab, with b `LONG_LAG` rows on.
    long_products: f64,
    /// Pairs, and those in which a is more than a trace.
    pairs: usize,
    sizeable: usize,
    /// Pairs that are equal.
    ties: usize,
}

impl Autocorrelation {
    fn of(residuals: &[f64]) -> Self {
        let mut sums = Self::default();
        sums.add(residuals);
        sums
    }

    fn add(&mut self, residuals: &[f64]) {
        for &[a, b] in residuals.array_windows() {
            self.products += a * b;
            self.squared_products += (a * b).powi(2);
            self.squares += 0.5 * (a * a + b * b);
            self.pairs += 1;
            self.ties += usize::from(a == b);
            self.sizeable += usize::from(a.abs() > LEAST_LEFT);
        }
        let later = residuals.iter().skip(LONG_LAG);
        self.long_products += residuals.iter().zip(later).map(|(a, b)| a * b).sum::<f64>();
    }

    fn changing_share(&self) -> f64 {
        1.0 - self.ties as f64 / self.pairs as f64
    }

    /// A value that is merely held tells nothing, so this is the correlation across the changes.
    fn is_strong(&self) -> bool {
        1.0 - (1.0 - self.products / self.squares) / self.changing_share() > STRONG.correlation
    }

    fn is_lasting(&self) -> bool {
        self.long_products > LASTING_SHARE * self.products && self.changing_share() > NOISY_SHARE
    }

    /// t = Σab/√Σ(ab)², which a few large neighbours cannot raise.
    fn shows(&self, least: Evidence) -> bool {
        self.products > least.correlation * self.squares
            && self.products > least.t * self.squared_products.sqrt()
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn centred(series: &Series, rows: &[u32]) -> Vec<f64> {
    let mut values: Vec<f64> = rows.iter().map(|&row| series.get(row)).collect();
    let centre = mean(&values);
    values.iter_mut().for_each(|value| *value -= centre);
    values
}

fn differs(series: &Series, [a, b]: [u32; 2]) -> bool {
    series.raw(a).to_bits() != series.raw(b).to_bits()
}

/// Whether it changes within these stretches, and nearly always in one direction.
fn is_sorted(series: &Series, stretches: &[&[u32]]) -> bool {
    let mut rises = 0;
    let mut falls = 0;
    for &[a, b] in stretches.iter().flat_map(|rows| rows.array_windows()) {
        rises += usize::from(series.raw(b) > series.raw(a));
        falls += usize::from(series.raw(b) < series.raw(a));
    }
    rises.max(falls) > SORTED_RATIO * rises.min(falls)
}

/// Whether equal values are all together, as in a table that is sorted by them.
fn is_gathered(series: &Series, rows: &[u32]) -> bool {
    let mut runs: Vec<u64> = rows.iter().map(|&row| series.raw(row).to_bits()).collect();
    runs.dedup();
    let count = runs.len();
    runs.sort_unstable();
    runs.dedup();
    runs.len() == count && 2 * count <= rows.len()
}

/// Whether a column of few values moves as a coarse sensor does: slowly, and down as often as up. A
/// factor of a design climbs through its levels and then starts again.
fn is_coarse_sensor(series: &Series, rows: &[u32]) -> bool {
    if series.is_levels() || !(LEAST_READINGS..=FACTOR_LEVELS).contains(&series.distinct) {
        return false;
    }
    let moves = |is_move: fn(&f64, &f64) -> bool| {
        rows.array_windows()
            .filter(|&&[a, b]| is_move(&series.raw(a), &series.raw(b)))
            .count()
    };
    let rises = moves(f64::lt);
    let falls = moves(f64::gt);
    // It flickers at the edge between two readings, or else moves by small steps.
    let flickers = rows
        .chunk_by(|&a, &b| !differs(series, [a, b]))
        .filter(|run| run.len() == 1);
    let sums = Autocorrelation::of(&centred(series, rows));
    rises.min(falls) >= LEAST_MOVES
        && rises.min(falls) as f64 > BALANCE * rises.max(falls) as f64
        && sums.shows(STRONG)
        && (LEAST_STRETCH * flickers.count() > rises + falls || sums.is_strong())
}

/// The rows of each class that is in one unbroken run, as when tables are stacked.
fn stacked_rows(y: &Series, rows: &[u32]) -> HashSet<u32> {
    let mut runs = HashMap::<u64, Vec<&[u32]>>::new();
    if y.distinct <= FACTOR_LEVELS {
        for run in rows.chunk_by(|&a, &b| !differs(y, [a, b])) {
            runs.entry(y.raw(run[0]).to_bits()).or_default().push(run);
        }
    }
    let whole = runs
        .into_values()
        .filter(|runs| runs.len() == 1 && runs[0].len() > 1);
    whole.flat_map(|runs| runs[0]).copied().collect()
}

struct Layout<'a> {
    stretches: Vec<&'a [u32]>,
    is_cut: bool,
    key: Option<&'a Series<'a>>,
    /// All the rows that are looked at.
    rows: &'a [u32],
}

impl<'a> Layout<'a> {
    /// `orders` are the columns that the rows may be in the order of.
    fn new(orders: &[&'a Series<'a>], rows: &'a [u32], windows: &[Range<usize>]) -> Self {
        let changes_rarely = |series: &Series| {
            let changes = rows
                .array_windows()
                .filter(|&&pair| differs(series, pair))
                .count();
            LEAST_STRETCH * changes <= rows.len()
        };
        let is_slow = |series: &&Series| {
            changes_rarely(series)
                && (series.distinct <= FACTOR_LEVELS || is_sorted(series, &[rows]))
                && Autocorrelation::of(&centred(series, rows)).shows(OF_INPUT)
        };
        let slow: Vec<&Series> = orders.iter().copied().filter(is_slow).collect();
        let is_same = |&a: &u32, &b: &u32| !slow.iter().any(|series| differs(series, [a, b]));
        let stretches: Vec<&[u32]> = windows
            .iter()
            .flat_map(|window| rows[window.clone()].chunk_by(is_same))
            .filter(|stretch| stretch.len() >= LEAST_STRETCH)
            .collect();
        let is_key = |series: &&Series| {
            is_sorted(series, &stretches)
                || (series.is_levels() && !changes_rarely(series) && is_gathered(series, rows))
        };
        Self {
            key: orders.iter().copied().find(is_key),
            is_cut: !slow.is_empty(),
            stretches,
            rows,
        }
    }

    /// If not, the stretches are too short to show how long a correlation lasts.
    fn is_whole(&self) -> bool {
        self.key.is_none() && !self.is_cut
    }

    fn autocorrelation(&self, series: &Series) -> Autocorrelation {
        if self.is_whole() {
            return Autocorrelation::of(&centred(series, self.rows));
        }
        let mut sums = Autocorrelation::default();
        for stretch in &self.stretches {
            let mut residuals = centred(series, stretch);
            if let Some(key) = self.key {
                let key = centred(key, stretch);
                let dot = |other: &[f64]| key.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
                let slope = dot(&residuals) / dot(&key).max(f64::MIN_POSITIVE);
                residuals
                    .iter_mut()
                    .zip(&key)
                    .for_each(|(residual, key)| *residual -= slope * key);
            }
            sums.add(&residuals);
        }
        sums
    }
}

/// If the rows are in time order, the number of series that take turns in them: mostly one.
pub fn time_order(inputs: &[Cells], responses: &[Cells], rows: &[u32]) -> Option<usize> {
    if is_one_series(inputs, responses, rows) {
        return Some(1);
    }
    let (column, turns) = inputs
        .iter()
        .find_map(|cells| Some((cells, turns(cells, rows)?)))?;
    let level = |row: u32| column.get(row as usize);
    let own: Vec<u32> = rows
        .iter()
        .copied()
        .filter(|&row| level(row) == level(rows[0]))
        .collect();
    is_one_series(inputs, responses, &own).then_some(turns)
}

/// The length of the cycle that a column of levels runs through, as the units of a panel do.
fn turns(cells: &Cells, rows: &[u32]) -> Option<usize> {
    let Cells::Levels { codes, .. } = cells else {
        return None;
    };
    let levels: Vec<i32> = rows
        .iter()
        .take(WINDOWS * WINDOW_ROWS)
        .map(|&row| codes[row as usize])
        .collect();
    let turns = 1 + levels[1..].iter().position(|&level| level == levels[0])?;
    let misses = levels
        .iter()
        .zip(&levels[turns..])
        .filter(|(a, b)| a != b)
        .count();
    (turns > 1 && LEAST_STRETCH * misses < levels.len() - turns).then_some(turns)
}

/// `rows` are in the table's order.
fn is_one_series(inputs: &[Cells], responses: &[Cells], rows: &[u32]) -> bool {
    if rows.len() < LEAST_ROWS {
        return false;
    }
    let count = WINDOWS.min(rows.len() / (2 * LEAST_STRETCH));
    let length = (rows.len() / count).min(WINDOW_ROWS);
    let starts = (0..count).map(|window| window * rows.len() / count);
    let seen: Vec<u32> = starts
        .flat_map(|start| &rows[start..start + length])
        .copied()
        .collect();
    let windows: Vec<_> = (0..count)
        .map(|window| window * length..(window + 1) * length)
        .collect();

    let y: Vec<Cells> = responses.iter().map(Cells::view).collect();
    let y = Series::of_columns(&y, &seen, MOST_COLUMNS);
    let any_shows =
        |layout: &Layout, least: Evidence| y.iter().any(|y| layout.autocorrelation(y).shows(least));
    // Most tables end here, before any input has been read.
    if !any_shows(&Layout::new(&[], &seen, &windows), OF_RESPONSE_WITH_INPUT) {
        return false;
    }
    let stacked = stacked_rows(&y[0], rows);
    let rest: Vec<u32> = rows
        .iter()
        .copied()
        .filter(|row| !stacked.contains(row))
        .collect();
    if !stacked.is_empty() && rest.iter().any(|&row| differs(&y[0], [row, rest[0]])) {
        return is_one_series(inputs, responses, &rest);
    }
    // If the rows are sorted by the response, only the inputs can show that they are in time.
    let is_order =
        |y: &&Series| !stacked.is_empty() || is_sorted(y, &[&seen]) || is_gathered(y, &seen);
    let order = y.iter().find(is_order);

    let all: Vec<Cells> = inputs.iter().map(Cells::view).collect();
    let all = Series::of_columns(&all, &seen, usize::MAX);
    let (sensors, others): (Vec<&Series>, Vec<&Series>) = all
        .iter()
        .partition(|series| is_coarse_sensor(series, &seen));
    let layout = Layout::new(
        &Vec::from_iter(order.into_iter().chain(others.clone())),
        &seen,
        &windows,
    );
    let wanders = |series: &&Series| layout.autocorrelation(series).shows(OF_INPUT);
    let mut has_wanderer = sensors.iter().any(wanders);
    let mut has_sweep = false;
    let mut has_runs = false;
    for series in others
        .iter()
        .step_by(others.len().div_ceil(MOST_COLUMNS).max(1))
    {
        let sums = layout.autocorrelation(series);
        if series.distinct <= FACTOR_LEVELS || series.is_levels() {
            has_sweep |= sums.shows(OF_SWEEP);
        } else if sums.shows(OF_INPUT) && PAIRS_PER_SIZEABLE * sums.sizeable > sums.pairs {
            has_runs = true;
            has_wanderer |=
                sums.is_strong() || (order.is_none() && (sums.is_lasting() || !layout.is_whole()));
        }
    }
    if has_wanderer || order.is_some() {
        return has_wanderer && (order.is_some() || any_shows(&layout, OF_RESPONSE_WITH_INPUT));
    }
    let least = if has_runs { STRONG } else { OF_RESPONSE_ALONE };
    layout.key.is_none() && !has_sweep && any_shows(&layout, least)
}

/// Whether a column only rises or only falls along these rows, as a clock does.
pub fn has_clock(inputs: &[Cells], rows: &[u32]) -> bool {
    let is_clock = |cells: &Cells| {
        let cells = cells.view();
        Series::new(&cells, rows).is_some_and(|series| {
            !series.is_levels() && series.distinct > FACTOR_LEVELS && is_sorted(&series, &[rows])
        })
    };
    inputs.iter().any(is_clock)
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;
    use crate::fit::split::fixtures::{all_rows, cells, noise, wandering};

    fn order_of(inputs: &[Array1<f64>], y: Array1<f64>) -> Option<usize> {
        let rows = all_rows(y.len() as u32);
        time_order(&cells(inputs), &cells(&[y]), &rows)
    }

    #[test]
    fn a_response_that_wanders_shows_time_order() {
        assert_eq!(order_of(&[noise(600, 1)], wandering(600, 0)), Some(1));
        assert_eq!(order_of(&[wandering(600, 1)], wandering(600, 0)), Some(1));
    }

    #[test]
    fn independent_rows_and_short_tables_show_none() {
        assert_eq!(order_of(&[noise(600, 1)], noise(600, 0)), None);
        assert_eq!(order_of(&[wandering(600, 1)], noise(600, 0)), None);
        assert_eq!(
            order_of(&[noise(LEAST_ROWS - 1, 1)], wandering(LEAST_ROWS - 1, 0)),
            None
        );
    }

    #[test]
    fn a_table_that_is_sorted_by_an_input_is_not_in_time() {
        let key = Array1::linspace(-3.0, 3.0, 600);
        let y = &key + noise(600, 0);
        assert_eq!(order_of(&[key, noise(600, 1)], y), None);
    }

    #[test]
    fn the_units_of_a_panel_take_turns() {
        let series = [0, 1, 2].map(|seed| wandering(300, seed));
        let y = [Array1::from_shape_fn(900, |row| {
            series[row % 3][row / 3] + 10.0 * (row % 3) as f64
        })];
        let codes = Array1::from_shape_fn(900, |row| (row % 3) as i32);
        let names = ["a", "b", "c"].map(String::from);
        let unit = Cells::Levels {
            codes: codes.view(),
            names: &names,
        };
        assert_eq!(time_order(&[unit], &cells(&y), &all_rows(900)), Some(3));
    }

    #[test]
    fn a_clock_only_rises_or_only_falls() {
        let is_clock = |column| has_clock(&cells(&[column]), &all_rows(200));
        assert!(is_clock(Array1::linspace(0.0, 1.0, 200)));
        assert!(is_clock(Array1::linspace(1.0, 0.0, 200)));
        assert!(!is_clock(wandering(200, 0)));
    }
}
