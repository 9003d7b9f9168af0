//! Codes for "missing", such as −999: one repeated value, isolated far from the rest.
//!
//! A *sentinel* is a value that is written as such codes are: 99, −999, 9999.9, or 97 and 98 beside 99.

use super::{Cells, Sample};
use crate::data::View2;

/// In an encoded row, a cell that held a code for "missing". Every other value is finite or NaN.
pub const CODED: f64 = f64::INFINITY;
/// A code is held by at least this many rows; fewer are slips. See also [`is_unmistakable`].
const LEAST_ROWS: usize = 3;
/// This many rows may lie beyond a code without hiding it.
const MOST_STRAYS: usize = 4;
/// With fewer other values than this the column may be a design, such as doses of 1, 10 and 1,000.
const MANY_VALUES: usize = 10;
/// The gap between a code and the rest, in widths of the rest from its 1% point to its 99% point.
/// A sentinel needs less.
const GAP: f64 = 5.0;
/// The gap that a sentinel needs, in the same widths.
const GAP_OF_SENTINEL: f64 = 0.5;
/// The gap that a sentinel needs where the rest has few values.
const GAP_OF_SENTINEL_AMONG_FEW: f64 = 3.0;
/// Relative, so that a code is still found after a trip through float32.
const TOLERANCE: f64 = 1e-6;
/// A value is on the line of the others if its rows' shift in y is within this factor of the
/// line's.
const LINE_FACTOR: f64 = 3.0;
/// That shift must also be over this many of the others' sd.
const LEAST_SHIFT: f64 = 2.0;
/// A sentinel is just below one of these.
const POWERS_OF_TEN: [f64; 8] = [1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9];
/// The fractions that codes end in, as do −999.25 and 9999.9.
const SENTINEL_FRACTIONS: [f64; 4] = [0.0, 0.25, 0.9, 0.99];
/// A fraction may be off by this much, as after a trip through float32.
const FRACTION_TOLERANCE: f64 = 1e-3;
/// A negative sentinel up to this is unmistakable.
const HIGHEST_NEGATIVE_CODE: f64 = -97.0;
/// A positive sentinel from this on is unmistakable. A smaller one may be an age or a percentage.
const LOWEST_POSITIVE_CODE: f64 = 999.0;
/// Where the other cells hold one value, only a sentinel below this is a code.
const CODE_BESIDE_CONSTANT: f64 = -900.0;
/// A code is this many tolerances from the rest, so that no ordinary value matches it.
const LEAST_GAP_IN_TOLERANCES: f64 = 10.0;

/// Which values may be taken for codes.
#[derive(Clone, Copy, PartialEq)]
pub enum Codes {
    None,
    /// Where zero means "none" or "off".
    NotZero,
    Any,
}

#[inline]
pub fn is_code(codes: &[f64], value: f64) -> bool {
    codes
        .iter()
        .any(|code| (value - code).abs() <= TOLERANCE * code.abs())
}

fn is_sentinel(value: f64) -> bool {
    let whole = value.abs().trunc();
    value == -9.0
        || POWERS_OF_TEN.iter().any(|power| {
            whole == power - 1.0 || value.abs() == power - 2.0 || value.abs() == power - 3.0
        })
}

/// A sentinel that is a code even in one row.
pub fn is_unmistakable(value: f64) -> bool {
    let is_round = || {
        SENTINEL_FRACTIONS
            .iter()
            .any(|end| (value.abs().fract() - end).abs() < FRACTION_TOLERANCE)
    };
    (value <= HIGHEST_NEGATIVE_CODE || value >= LOWEST_POSITIVE_CODE)
        && is_sentinel(value)
        && is_round()
}

/// Whether a value lies far outside all of `rest`.
fn is_isolated(value: f64, rest: &Sample) -> bool {
    if !rest.has_distinct(2) {
        return value < CODE_BESIDE_CONSTANT
            && is_unmistakable(value)
            && rest.quantile(0.0) > 0.5 * value;
    }
    let lowest = rest.quantile(0.0);
    let gap = (lowest - value).max(value - rest.quantile(1.0));
    let width = rest.quantile(0.99) - rest.quantile(0.01);
    let needed = match (is_sentinel(value), rest.has_distinct(MANY_VALUES)) {
        (true, _) if value < 0.0 && lowest >= 0.0 => 0.0,
        (true, true) => GAP_OF_SENTINEL,
        (true, false) => GAP_OF_SENTINEL_AMONG_FEW,
        (false, true) => GAP,
        (false, false) => f64::INFINITY,
    };
    gap > needed * width && gap > LEAST_GAP_IN_TOLERANCES * TOLERANCE * value.abs()
}

/// The values at one end of a sample, from the outermost to the innermost that may be a code.
#[derive(Default)]
struct End {
    values: Vec<f64>,
    /// Those of them that may be codes. The others are strays.
    codes: Vec<f64>,
}

impl End {
    /// `counts` are the distinct values with their rows, from the end inwards. Only sentinels may
    /// be several: other far values that repeat are settings.
    fn new(counts: impl Iterator<Item = (f64, usize)>) -> Self {
        let mut end = Self::default();
        let mut strays = 0;
        for (value, rows) in counts {
            let is_repeated = rows >= LEAST_ROWS;
            end.values.push(value);
            if is_sentinel(value)
                && (is_repeated || is_unmistakable(value) || !end.codes.is_empty())
            {
                end.codes.push(value);
            } else if is_repeated {
                end.codes.extend(end.codes.is_empty().then_some(value));
                break;
            } else {
                strays += rows;
                if strays > MOST_STRAYS {
                    break;
                }
            }
        }
        end.trim();
        end
    }

    fn trim(&mut self) {
        let innermost = self
            .values
            .iter()
            .position(|value| Some(value) == self.codes.last());
        self.values
            .truncate(innermost.map_or(0, |position| position + 1));
    }
}

impl Codes {
    /// Among the sample's lowest and highest values.
    pub fn find(self, sample: &Sample) -> Vec<f64> {
        if self == Self::None {
            return Vec::new();
        }
        let mut ends = [End::new(sample.counts()), End::new(sample.counts().rev())];
        // Each end is judged without the other, which may be a code too, and then beside it if not.
        while ends.iter().any(|end| !end.codes.is_empty()) {
            let rest = sample.without(&[&ends[0].values[..], &ends[1].values].concat());
            let is_refused = |code: &mut f64| {
                !is_isolated(*code, &rest) || (self == Self::NotZero && *code == 0.0)
            };
            let refused = ends.each_mut().map(|end| end.codes.pop_if(is_refused));
            if refused == [None, None] {
                break;
            }
            ends.iter_mut().for_each(End::trim);
        }
        let mut codes: Vec<f64> = ends.into_iter().flat_map(|end| end.codes).collect();
        codes.sort_by(f64::total_cmp);
        codes.dedup();
        codes
    }
}

/// Whether a code is a real value after all, as the speed of a stopped pump is: it is no sentinel,
/// and its rows have about the response that the line through the other rows gives there.
pub fn is_on_the_line(code: f64, cells: &Cells, y: View2<f64>, rows: &[usize]) -> bool {
    let present = rows
        .iter()
        .copied()
        .filter(|&row| cells.get(row).is_finite());
    let (own, others): (Vec<usize>, Vec<usize>) = present.partition(|&row| cells.get(row) == code);
    let mean = |rows: &[usize], value: &dyn Fn(usize) -> f64| {
        rows.iter().map(|&row| value(row)).sum::<f64>() / rows.len() as f64
    };
    let x_mean = mean(&others, &|row| cells.get(row));
    let x_variance = mean(&others, &|row| (cells.get(row) - x_mean).powi(2));
    let follows_line = |y: crate::data::View1<f64>| {
        let y_mean = mean(&others, &|row| y[row]);
        let y_variance = mean(&others, &|row| (y[row] - y_mean).powi(2));
        let slope = mean(&others, &|row| {
            (cells.get(row) - x_mean) * (y[row] - y_mean)
        }) / x_variance;
        let shift = mean(&own, &|row| y[row]) - y_mean;
        (1.0 / LINE_FACTOR..LINE_FACTOR).contains(&(shift / (slope * (code - x_mean))))
            && shift.abs() > LEAST_SHIFT * y_variance.sqrt()
    };
    !is_sentinel(code) && y.columns().into_iter().any(follows_line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn codes_in(values: impl IntoIterator<Item = f64>, repeated: &[f64]) -> Vec<f64> {
        let repeats = repeated.iter().flat_map(|&value| [value; 20]);
        let pairs = values.into_iter().chain(repeats).map(|value| (value, 1.0));
        Codes::Any.find(&Sample::new(pairs.collect()))
    }

    #[test]
    fn a_repeated_value_far_from_the_rest_is_a_code() {
        let wave = || (0..200).map(|row| f64::from(row).sin());
        assert_eq!(codes_in(wave(), &[-999.0, 9999.0]), [-999.0, 9999.0]);
        assert_eq!(codes_in(wave(), &[-50.0]), [-50.0]);
        assert_eq!(codes_in([], &[0.0, 1.0, -999.0]), [-999.0]);
        assert_eq!(codes_in([], &[1.0, 2.0, 3.0, 4.0, 5.0, 99.0]), [99.0]);
    }

    #[test]
    fn a_code_is_not_hidden_by_another_or_by_a_stray() {
        let wave = || (0..200).map(|row| f64::from(row).sin());
        assert_eq!(codes_in(wave(), &[-999.0, -9999.0]), [-9999.0, -999.0]);
        assert_eq!(
            codes_in(wave().chain([-998.0, -5e4]), &[-999.0]),
            [-999.0, -998.0]
        );
        assert_eq!(
            codes_in([], &[1.0, 2.0, 3.0, 97.0, 98.0, 99.0]),
            [97.0, 98.0, 99.0]
        );
        assert_eq!(codes_in((0..=100).map(f64::from), &[98.0, 999.0]), [999.0]);
    }

    #[test]
    fn doses_caps_and_two_settings_are_not() {
        assert!(codes_in([], &[0.0, 1.0, 10.0, 1000.0]).is_empty());
        assert!(codes_in((0..999).map(f64::from), &[0.0, 999.0]).is_empty());
        assert!(codes_in([], &[0.0, 999.0]).is_empty());
        assert!(codes_in((0..50).map(f64::from), &[2000.0, 3000.0]).is_empty());
        assert!(codes_in([], &[90.0, 95.0, 99.0]).is_empty());
    }
}
