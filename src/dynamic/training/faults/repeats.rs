//! Repeats of one value: a sensor that has frozen, or a lab result that is held until the next.

use std::ops::Range;

use super::fault::{Fault, Stretch};
use super::signal::Signal;
use crate::dynamic::statistics::{mean, mean_square, median, quantile};
use crate::dynamic::training::tuned::faults::LONGEST_DEAD_TIME;
use crate::dynamic::training::tuned::repeats::{
    COARSE, EXPLAINED, FALSE_ALARMS, LARGE_CHANGES, LARGE_STEP, LEAST_RESULTS, MOST_SINGLES,
    OVER_ONE_STEP, REGULAR, SHORTEST_FREEZE, THAW, VISITS,
};
use crate::error::Result;
use crate::parallel::Job;

fn share<T>(items: &[T], test: impl Fn(&T) -> bool) -> f64 {
    mean(items.iter().map(|item| f64::from(test(item))))
}

fn after_first(rows: &Range<usize>) -> Range<usize> {
    rows.start + 1..rows.end
}

fn step_sizes(signal: &Signal) -> Vec<f64> {
    signal
        .changes
        .iter()
        .map(|change| change.abs())
        .filter(|&size| size > 0.0)
        .collect()
}

/// Every repeat, if the signal is of held laboratory results. With no inputs, those cannot be told
/// from true steps.
pub fn held(job: &Job, signal: &Signal, inputs: &[Vec<f64>]) -> Result<Vec<Stretch>> {
    let plateaus = signal.plateaus();
    if inputs.is_empty()
        || plateaus.len() < LEAST_RESULTS
        || share(&plateaus, |rows| rows.len() == 1) > MOST_SINGLES
    {
        return Ok(Vec::new());
    }
    let usual = median(plateaus.iter().map(|rows| rows.len() as f64)) as usize;
    // Equal results in a row make one plateau, so the time between results may be a divisor.
    let is_period = |period: usize| {
        share(&plateaus[1..plateaus.len() - 1], |rows| {
            rows.len().is_multiple_of(period)
        }) >= REGULAR
    };
    let period = (2..=usual).rev().find(|&period| is_period(period));
    let sizes = step_sizes(signal);
    let least = quantile(sizes.iter().copied(), 0.0);
    let is_fine = share(&sizes, |&size| size > OVER_ONE_STEP * least) >= LARGE_CHANGES;
    if period.is_none() && !is_fine {
        return Ok(Vec::new());
    }
    // Steps in time with the lab would explain its results too, at a lag of a whole period.
    let fitted = signal.regression(
        job,
        inputs,
        period.map_or(LONGEST_DEAD_TIME, |period| period - 2),
    )?;
    let left = mean_square(
        signal
            .changes
            .iter()
            .zip(&fitted)
            .map(|(change, fitted)| change - fitted),
    );
    if left < (1.0 - EXPLAINED) * mean_square(signal.changes.iter().copied()) {
        return Ok(Vec::new());
    }
    let results = |rows: &Range<usize>| {
        let step = period
            .filter(|&period| rows.len().is_multiple_of(period))
            .unwrap_or(rows.len());
        rows.clone().step_by(step).map(move |start| Stretch {
            fault: Fault::Held,
            rows: start + 1..start + step,
        })
    };
    Ok(plateaus.iter().flat_map(results).collect())
}

/// The plateaus that are too long to be chance, and that the plant does not explain.
pub fn frozen(signal: &Signal, inputs: &[Vec<f64>]) -> Vec<Stretch> {
    let (long, short): (Vec<_>, Vec<_>) = signal
        .plateaus()
        .into_iter()
        .partition(|rows| rows.len() >= SHORTEST_FREEZE);
    let in_short: usize = short.iter().map(Range::len).sum();
    // The share of samples that repeat the one before, where nothing is frozen.
    let repeats = (in_short - short.len() + 1) as f64 / (in_short + 1) as f64;
    let is_coarse = repeats > COARSE || 2 * in_short < signal.present();
    let [lowest, highest] = [0.0, 1.0].map(|share| quantile(signal.values.iter().copied(), share));
    let large_step = quantile(step_sizes(signal), LARGE_STEP);
    let mut dwellings: Vec<f64> = long.iter().map(|rows| signal.values[rows.start]).collect();
    dwellings.sort_unstable_by(f64::total_cmp);

    let is_frozen = |rows: &&Range<usize>| {
        let value = signal.values[rows.start];
        let visits = dwellings.partition_point(|&each| each <= value)
            - dwellings.partition_point(|&each| each < value);
        let is_natural = value == lowest || value == highest || visits >= VISITS;
        // A plant with no noise comes to rest when its inputs do.
        let early = rows.start..rows.start + rows.len() / 2;
        let has_moved = |input: &Vec<f64>| {
            input[early.clone()]
                .iter()
                .any(|&each| each != input[early.start])
        };
        let is_driven = inputs.is_empty() || inputs.iter().any(has_moved);
        let is_unlikely = if is_coarse {
            let exit = signal
                .changes
                .get(rows.end)
                .map_or(0.0, |change| change.abs());
            !inputs.is_empty() && exit > THAW * large_step && !signal.is_explained(rows.end)
        } else {
            repeats.powf((rows.len() - 1) as f64) * (signal.values.len() as f64) < FALSE_ALARMS
        };
        !is_natural && is_driven && is_unlikely
    };
    long.iter()
        .filter(is_frozen)
        .map(|rows| Stretch {
            fault: Fault::Frozen,
            rows: after_first(rows),
        })
        .collect()
}
