//! Codes for "missing", such as −999: one repeated value, isolated far from the rest.

use super::Sample;

/// A code is held by at least this many rows; fewer are slips.
const LEAST_ROWS: usize = 3;
/// With fewer other values than this the column may be a design, such as doses of 1, 10 and 1,000.
const MANY_VALUES: usize = 10;
/// The gap between a code and the rest, in widths of the rest from its 1% point to its 99% point.
/// A value that is written as codes are needs less.
const GAP: f64 = 5.0;
const GAP_OF_NINES: f64 = 0.5;
const GAP_OF_NINES_AMONG_FEW: f64 = 3.0;
/// Relative, so that a code is still found after a trip through float32.
const TOLERANCE: f64 = 1e-6;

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
    codes.iter().any(|code| (value - code).abs() <= TOLERANCE * code.abs())
}

/// As in 99, −999, 9999.9 and −999.25.
fn is_nines(value: f64) -> bool {
    let digits = format!("{:.0}", value.abs().trunc());
    (value >= 99.0 || value <= -9.0) && digits.bytes().all(|digit| digit == b'9')
}

/// Whether a value lies far outside all of `rest`.
fn is_isolated(value: f64, rest: &Sample) -> bool {
    let lowest = rest.quantile(0.0);
    let gap = (lowest - value).max(value - rest.quantile(1.0));
    let width = rest.quantile(0.99) - rest.quantile(0.01);
    let has_many = rest.has_distinct(MANY_VALUES);
    let needed = match (is_nines(value), has_many) {
        (true, _) if value < 0.0 && lowest >= 0.0 => 0.0,
        (true, true) => GAP_OF_NINES,
        (true, false) => GAP_OF_NINES_AMONG_FEW,
        (false, true) => GAP,
        (false, false) => f64::INFINITY,
    };
    rest.has_distinct(2) && gap > needed * width && gap > 10.0 * TOLERANCE * value.abs()
}

impl Codes {
    /// Among the sample's lowest and highest values.
    pub fn find(self, sample: &Sample) -> Vec<f64> {
        let is_allowed = |value: f64| self == Self::Any || (self == Self::NotZero && value != 0.0);
        let mut ends = vec![sample.quantile(0.0), sample.quantile(1.0)];
        ends.retain(|&value| is_allowed(value) && sample.rows_at(value) >= LEAST_ROWS);
        // Each is judged without the other, which may be a code too, and then beside it if not.
        while !ends.is_empty() {
            let (rest, count) = (sample.without(&ends), ends.len());
            ends.retain(|&value| is_isolated(value, &rest));
            if ends.len() == count {
                break;
            }
        }
        ends
    }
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
    fn doses_caps_and_two_settings_are_not() {
        assert!(codes_in([], &[0.0, 1.0, 10.0, 1000.0]).is_empty());
        assert!(codes_in((0..999).map(f64::from), &[0.0, 999.0]).is_empty());
        assert!(codes_in([], &[0.0, 999.0]).is_empty());
        assert!(codes_in([], &[90.0, 95.0, 99.0]).is_empty());
    }
}
