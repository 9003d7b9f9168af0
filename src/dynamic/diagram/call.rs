//! Calling the user's equation on the present sample, and finding its derivatives.

use super::equation::{Call, Equation, Unit};
use super::layout::{Layout, Tap};
use super::ring::{Ring, Signal};
use crate::error::{Error, Result};

/// The step of a central difference, in standardised units.
const STEP: f64 = 1e-6;
/// A step is at least this share of its argument, so that rounding does not swallow it.
const LEAST_RELATIVE_STEP: f64 = 1e-12;

/// Where a call is to write its derivatives. The layout tells which arguments vary.
pub struct WantedSlopes<'a, V> {
    pub layout: &'a Layout,
    pub slopes: &'a mut Vec<V>,
}

impl Call {
    /// Writes the results on the first `cases` lanes. Given `slopes`, it also fills them with the
    /// derivatives, as results × varying arguments.
    pub fn run<V: Signal>(
        &self,
        equation: Option<&dyn Equation>,
        ring: &mut Ring<V>,
        to: usize,
        cases: usize,
        slopes: Option<WantedSlopes<V>>,
    ) -> Result<()> {
        let equation =
            equation.ok_or_else(|| Error::Setting("the model needs its equation".into()))?;
        let values = |&(tap, unit): &(Tap, Unit)| {
            ring.at(tap).lanes()[..cases]
                .iter()
                .map(move |&z| unit.to_user(z))
        };
        let arguments: Vec<f64> = self.arguments.iter().flat_map(values).collect();
        let results = match slopes {
            None => equation.values(&arguments, cases)?,
            Some(WantedSlopes { layout, slopes }) => {
                let (results, found) = match equation.slopes(&arguments, cases) {
                    Some(found) => (equation.values(&arguments, cases)?, found?),
                    None => self.by_differences(equation, &arguments, layout.raw)?,
                };
                self.standardise_slopes(&found, cases, layout, slopes);
                results
            }
        };
        for (index, (values, unit)) in results.chunks(cases).zip(&self.results).enumerate() {
            let lanes = ring.at_mut(Tap::now(to + index)).lanes_mut();
            lanes.fill(0.0);
            lanes
                .iter_mut()
                .zip(values)
                .for_each(|(z, &value)| *z = unit.standardise(value));
        }
        Ok(())
    }

    /// Fills `slopes` from the derivatives in the user's units, which are results × arguments × cases.
    fn standardise_slopes<V: Signal>(
        &self,
        found: &[f64],
        cases: usize,
        layout: &Layout,
        slopes: &mut Vec<V>,
    ) {
        slopes.clear();
        let rows = found.chunks(self.arguments.len() * cases);
        for (row, result) in rows.zip(&self.results) {
            for (found, (_, unit)) in row.chunks(cases).zip(&self.arguments).skip(layout.raw) {
                let mut slope = V::zeroed();
                for (slope, found) in slope.lanes_mut().iter_mut().zip(found) {
                    // An infinite derivative, as of a square root at zero, counts as zero.
                    *slope = if found.is_finite() {
                        found * unit.scale / result.scale
                    } else {
                        0.0
                    };
                }
                slopes.push(slope);
            }
        }
    }

    /// The results and their derivatives from one call, in which the cases are followed by copies
    /// with each argument from `first` on moved up and then down.
    fn by_differences(
        &self,
        equation: &dyn Equation,
        arguments: &[f64],
        first: usize,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let count = self.arguments.len();
        let cases = arguments.len() / count;
        let copies = 1 + 2 * (count - first);
        let at = |row: usize, copy: usize, case: usize| (row * copies + copy) * cases + case;
        let up = |argument: usize| 1 + 2 * (argument - first);
        let mut moved: Vec<f64> = arguments
            .chunks(cases)
            .flat_map(|row| row.repeat(copies))
            .collect();
        for (argument, (_, unit)) in self.arguments.iter().enumerate().skip(first) {
            for case in 0..cases {
                let step = (STEP * unit.scale)
                    .max(LEAST_RELATIVE_STEP * arguments[argument * cases + case].abs());
                moved[at(argument, up(argument), case)] += step;
                moved[at(argument, up(argument) + 1, case)] -= step;
            }
        }
        let found = equation.values(&moved, copies * cases)?;
        let mut slopes = vec![0.0; self.results.len() * count * cases];
        for (index, slopes) in slopes.chunks_mut(cases).enumerate() {
            let result = index / count;
            let argument = index % count;
            for (case, slope) in slopes.iter_mut().enumerate().filter(|_| argument >= first) {
                // Where one side is outside the equation's domain, the other serves alone.
                let usable = |copy: usize| {
                    if found[at(result, copy, case)].is_finite() {
                        copy
                    } else {
                        0
                    }
                };
                let high = usable(up(argument));
                let low = usable(up(argument) + 1);
                *slope = (found[at(result, high, case)] - found[at(result, low, case)])
                    / (moved[at(argument, high, case)] - moved[at(argument, low, case)]);
            }
        }
        let results = found.chunks(copies * cases).flat_map(|row| &row[..cases]);
        Ok((results.copied().collect(), slopes))
    }
}
