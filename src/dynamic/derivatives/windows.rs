//! The stretches of a record that are simulated side by side.

use std::ops::Range;

use crate::dynamic::diagram::system::System;
use crate::dynamic::record::Record;
use crate::dynamic::training::tuned::stages::{FORCED_ROWS, LEAST_WINDOWS, MOST_OVERLAP};
use crate::simd::TILE;

/// Rows from `start` set the state, and those from `scored` to `end` count in the loss.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub start: usize,
    pub scored: usize,
    pub end: usize,
}

/// How a record is cut into windows, at one stage of training.
#[derive(Clone, Copy, Debug)]
pub struct Stage {
    /// One is prediction one step ahead.
    pub horizon: usize,
    /// Past this many simulated rows, the windows leave spaces between them.
    pub most_rows: usize,
    /// Where in those spaces they fall, from zero to one.
    pub phase: f64,
    /// Rows that are predicted one step ahead in one window, after its lead.
    pub forced_rows: usize,
}

impl Stage {
    /// With no row left out.
    pub fn whole(horizon: usize) -> Self {
        Self {
            horizon,
            most_rows: usize::MAX,
            phase: 0.0,
            forced_rows: FORCED_ROWS,
        }
    }
}

/// The windows of one stage, and each row's weight in their loss.
pub struct Windows {
    pub list: Vec<Window>,
    /// Whether the gates stay open throughout.
    pub forced: bool,
    /// For each row of the record, its weight over the number of windows that score it.
    pub shares: Vec<f64>,
    /// Of the scored samples, where one with only some outputs counts in part.
    pub total_weight: f64,
}

/// The rows that each window scores, when `total` rows are to be covered.
fn scored_length(system: &System, total: usize, stage: Stage) -> usize {
    let length = match (stage.horizon == 1, system.history) {
        (true, 0) => 1,
        (true, _) if system.has_equation() => total.div_ceil(TILE).min(stage.forced_rows),
        (true, _) => stage.forced_rows.max(2 * system.warmup),
        (false, _) => stage.horizon,
    };
    length.clamp(1, total.max(1))
}

/// Cuts the parts into windows. See [`Windows::new`].
fn cut(
    system: &System,
    record: &Record,
    parts: &[Range<usize>],
    look_back: bool,
    stage: Stage,
) -> Vec<Window> {
    let lead = system.lead();
    let forced = stage.horizon == 1;
    let total: usize = parts.iter().map(Range::len).sum();
    let length = scored_length(system, total, stage);
    let overlap = if forced {
        1
    } else {
        (LEAST_WINDOWS * length / total.max(1)).clamp(1, MOST_OVERLAP)
    };
    let stride = length
        .div_ceil(overlap)
        .max(total.saturating_mul(length) / stage.most_rows);
    let mut list = Vec::new();
    for part in parts {
        let run = record.run_of(part);
        let floor = if look_back || system.is_anchored {
            run.start
        } else {
            part.start
        };
        let mut scored = part.start.max(floor + lead);
        if system.is_anchored {
            list.extend((scored < part.end).then_some(Window {
                start: floor,
                scored,
                end: part.end,
            }));
            continue;
        }
        let slack = stride
            .min(part.end.saturating_sub(scored))
            .saturating_sub(length);
        scored += (stage.phase * slack as f64) as usize;
        while scored < part.end {
            let end = if record.is_interpolated {
                let can_start =
                    |&row: &usize| forced || lead == 0 || record.can_start_at(row, floor);
                let Some(first) = (scored..part.end).find(can_start) else {
                    break;
                };
                scored = first;
                // The window reaches to where the next one can start, unless that is far off.
                let least = part.end.min(scored + length);
                let end = (least..part.end.min(least + length))
                    .find(can_start)
                    .unwrap_or(least);
                list.push(Window {
                    start: scored - lead,
                    scored,
                    end,
                });
                end
            } else {
                // A window starts from measured outputs, and reaches at least the next ones.
                let is_known = |&row: &usize| system.history == 0 || record.is_measured(row);
                let end = (scored + length - 1..part.end)
                    .find(is_known)
                    .map_or(part.end, |row| row + 1);
                let start = (floor..=scored - lead).rev().find(is_known);
                list.extend(start.map(|start| Window { start, scored, end }));
                end
            };
            scored = if end == part.end {
                end
            } else if overlap == 1 {
                end.max(scored + stride)
            } else {
                scored + stride
            };
        }
    }
    list
}

impl Windows {
    /// Windows that score `parts`, each a stretch of a run, and read nothing outside them unless
    /// they may `look_back`.
    pub fn new(
        system: &System,
        record: &Record,
        parts: &[Range<usize>],
        look_back: bool,
        stage: Stage,
    ) -> Self {
        let lead = system.lead();
        let forced = stage.horizon == 1;
        let list = cut(system, record, parts, look_back, stage);
        let mut shares = vec![0f64; record.rows()];
        list.iter()
            .flat_map(|window| window.scored..window.end)
            .for_each(|row| shares[row] += 1.0);
        let mut total_weight = 0.0;
        for (row, share) in shares
            .iter_mut()
            .enumerate()
            .filter(|(_, count)| **count > 0.0)
        {
            // A one-step prediction from interpolated outputs is not scored.
            let is_fair = !(forced && record.is_interpolated)
                || lead == 0
                || record.follows_measurements(row);
            let weight = if is_fair { record.weight(row) } else { 0.0 };
            *share = weight / *share;
            total_weight += weight * record.row(row)[record.layout.gates()].iter().sum::<f64>();
        }
        Self {
            list,
            forced,
            shares,
            total_weight: total_weight / record.layout.outputs as f64,
        }
    }

    pub fn longest(&self) -> usize {
        self.list
            .iter()
            .map(|window| window.end - window.start)
            .max()
            .unwrap_or(0)
    }
}
