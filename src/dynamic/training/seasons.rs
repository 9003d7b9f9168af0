//! The seasons of a series, and whether to model its logarithm.
//!
//! A season is found by folding: an analysis of variance of the prewhitened series by phase. A long,
//! smooth one has too many phases for that, and shows instead as a line in the periodogram.

use std::f64::consts::TAU;

use super::tuned::seasons::{
    CALENDAR_PERIODS, CLOSE_MATCH, COMMON_PERIODS, COMMON_SCORE, EXPECTED_LINE_POWER,
    EXPECTED_SCORE, LEAST_CYCLES, LINE_POWER, LOG_FLOOR, LOG_GAIN, LONGEST_PERIOD, MOST_SAMPLES,
    MOST_SEASONS, NEIGHBOURING_FREQUENCIES, OTHER_SCORE, ROUGH_MATCH, SHORTEST_LINE,
};
use crate::dynamic::scales::Domain;
use crate::dynamic::statistics::{correlation, differences, mean, median, quantile, variance};
use crate::error::Result;
use crate::parallel::Job;

/// At least this share of the variance counts as left within the phases.
const LEAST_RESIDUAL: f64 = 1e-9;
/// The values that an output can take, and whether its logarithm is the better scale.
pub fn domain(y: &[f64], is_series: bool) -> Domain {
    let least = quantile(y.iter().copied(), 0.0);
    if least > 0.0 && is_series {
        let logs: Vec<f64> = y.iter().map(|value| value.ln()).collect();
        let spread = |values: &[f64]| 0.5 * variance(&differences(values, 1)).ln();
        // The mean logarithm is the Jacobian of the transformation.
        let gain = spread(y) - spread(&logs) - mean(logs.iter().copied());
        if gain * y.len() as f64 > LOG_GAIN {
            return Domain::Logged {
                floor: LOG_FLOOR * least,
            };
        }
    }
    if least >= 0.0 {
        Domain::NonNegative
    } else {
        Domain::Real
    }
}

/// y(t) − ρ·y(t − 1) about its mean, with ρ the first autocorrelation.
fn prewhitened(y: &[f64]) -> Vec<f64> {
    let rho = correlation(y.windows(2).map(|pair| (pair[0], pair[1]))).max(0.0);
    let x: Vec<f64> = y.windows(2).map(|pair| pair[1] - rho * pair[0]).collect();
    let centre = mean(x.iter().copied());
    x.iter().map(|value| value - centre).collect()
}

struct Folded {
    means: Vec<f64>,
    /// The F ratio between the phases, as a normal score.
    score: f64,
}

fn fold(x: &[f64], period: usize) -> Folded {
    let mut sums = vec![0.0; period];
    let mut counts = vec![0.0; period];
    let mut total = 0.0;
    for cycle in x.chunks(period) {
        for (phase, value) in cycle
            .iter()
            .enumerate()
            .filter(|(_, value)| !value.is_nan())
        {
            sums[phase] += value;
            counts[phase] += 1.0;
            total += value * value;
        }
    }
    let means = Vec::from_iter(
        sums.iter()
            .zip(&counts)
            .map(|(sum, count): (_, &f64)| sum / count.max(1.0)),
    );
    let between: f64 = sums.iter().zip(&means).map(|(sum, mean)| sum * mean).sum();
    let phases = (period - 1) as f64;
    let freedom = counts.iter().sum::<f64>() - period as f64;
    // The floor keeps an exact pattern's multiples from outscoring it.
    let ratio = between / phases / ((total - between).max(LEAST_RESIDUAL * total) / freedom);
    // Paulson's approximation.
    let [a, b] = [phases, freedom].map(|degrees| 2.0 / (9.0 * degrees));
    let root = ratio.cbrt();
    Folded {
        means,
        score: ((1.0 - b) * root - (1.0 - a)) / (b * root * root + a).sqrt(),
    }
}

fn power(x: &[f64], frequency: f64) -> f64 {
    // Goertzel's recursion.
    let factor = 2.0 * (TAU * frequency).cos();
    let mut last = 0.0;
    let mut before = 0.0;
    for value in x {
        let next = if value.is_nan() { 0.0 } else { *value } + factor * last - before;
        before = last;
        last = next;
    }
    last * last + before * before - factor * last * before
}

/// The power at this period, over the median of that at the frequencies around it.
fn prominence(x: &[f64], period: usize) -> f64 {
    let frequency = 1.0 / period as f64;
    let step = 1.0 / x.len() as f64;
    let offsets = (2..2 + NEIGHBOURING_FREQUENCIES / 2).flat_map(|k| [k as f64, -(k as f64)]);
    let around = offsets
        .map(|k| frequency + k * step)
        .filter(|&each| each > 0.5 * step);
    power(x, frequency) / median(around.map(|each| power(x, each)))
}

/// The strongest period by folding, if it is significant. A multiple of one season may catch part
/// of another, so a divisor that is significant too comes first.
fn strongest_fold(
    job: &Job,
    x: &[f64],
    expected: &[usize],
    found: &[usize],
) -> Result<Option<usize>> {
    let is_unknown = expected.is_empty() && found.is_empty();
    let mut margins = Vec::new();
    for period in
        (2..=LONGEST_PERIOD.min(x.len().div_ceil(2))).filter(|period| !found.contains(period))
    {
        let needed = match period {
            _ if expected.contains(&period) => EXPECTED_SCORE,
            _ if is_unknown && COMMON_PERIODS.contains(&period) => COMMON_SCORE,
            _ => OTHER_SCORE,
        };
        margins.push((period, fold(x, period).score - needed));
        job.check()?;
    }
    margins.retain(|&(_, margin)| margin > 0.0);
    let strongest = |divides: Option<usize>| {
        let is_wanted = |period: usize| {
            divides.is_none_or(|whole| period < whole && whole.is_multiple_of(period))
        };
        margins
            .iter()
            .filter(|&&(period, _)| is_wanted(period))
            .max_by(|(_, a), (_, b)| a.total_cmp(b))
            .map(|&(period, _)| period)
    };
    let is_trusted = |period: &usize| *period < SHORTEST_LINE || expected.contains(period);
    let best = strongest(None);
    Ok(best.filter(is_trusted).or_else(|| strongest(best)).or(best))
}

/// The longest period that is a line, since the others may be its harmonics.
fn longest_line(
    job: &Job,
    x: &[f64],
    expected: &[usize],
    found: &[usize],
) -> Result<Option<usize>> {
    let is_new = |period: &usize| {
        !found
            .iter()
            .any(|&old| is_near(old, *period, x.len(), ROUGH_MATCH))
    };
    let is_line = |period: &usize| {
        (SHORTEST_LINE..=x.len() / 2).contains(period)
            && prominence(x, *period) > EXPECTED_LINE_POWER
    };
    if let Some(period) = expected.iter().copied().filter(is_new).find(is_line) {
        return Ok(Some(period));
    }
    let periods = Vec::from_iter(
        SHORTEST_LINE - 1..=LONGEST_PERIOD.min((x.len() as f64 / LEAST_CYCLES) as usize),
    );
    let powers = job.map(periods.len(), |at| Ok(power(x, 1.0 / periods[at] as f64)))?;
    let peaks = (1..periods.len().saturating_sub(1))
        .rev()
        .filter(|&at| powers[at] > powers[at - 1].max(powers[at + 1]));
    for period in peaks.map(|at| periods[at]).filter(is_new) {
        if prominence(x, period) > LINE_POWER {
            return Ok(Some(period));
        }
        job.check()?;
    }
    Ok(None)
}

/// Whether over these samples two periods drift apart by at most this share of a cycle.
fn is_near(a: usize, b: usize, samples: usize, share: f64) -> bool {
    (a.abs_diff(b) * samples) as f64 <= share * (a * b) as f64
}

/// In the order in which they were found. `expected` has those that the index suggests.
pub fn periods(job: &Job, y: &[f64], expected: &[usize]) -> Result<Vec<usize>> {
    let mut y = y[y.len().saturating_sub(MOST_SAMPLES)..].to_vec();
    let mut found: Vec<usize> = Vec::new();
    while found.len() < MOST_SEASONS {
        let x = prewhitened(&y);
        let folded = strongest_fold(job, &x, expected, &found)?;
        let is_sure = |period: &usize| {
            *period < SHORTEST_LINE || expected.contains(period) || COMMON_PERIODS.contains(period)
        };
        let period = match folded.filter(is_sure) {
            None => longest_line(job, &x, expected, &found)?.or(folded),
            sure => sure,
        };
        let Some(period) = period else { break };
        // A few cycles tell a long period only roughly, and then the calendar knows better.
        let near = |known: &[usize], share| {
            known
                .iter()
                .copied()
                .find(|&each| is_near(each, period, y.len(), share))
        };
        let period = near(expected, ROUGH_MATCH)
            .or(near(&CALENDAR_PERIODS, CLOSE_MATCH))
            .unwrap_or(period);
        if found
            .iter()
            .any(|&old| is_near(old, period, y.len(), ROUGH_MATCH))
        {
            break;
        }
        found.push(period);
        remove_pattern(&mut y, period);
    }
    Ok(found)
}

/// The pattern is found in the differences, so that a trend does not enter it.
fn remove_pattern(y: &mut [f64], period: usize) {
    let steps = fold(&differences(y, 1), period).means;
    let drift = mean(steps.iter().copied());
    let mut pattern = 0.0;
    for (value, step) in y.iter_mut().zip(steps.iter().cycle()) {
        pattern += step - drift;
        *value -= pattern;
    }
}
