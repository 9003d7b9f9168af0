//! From the user's series to standardised rows, in unbroken runs.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::equation::Unit;
use super::system::Layout;
use crate::data::{Matrix, Rows, View2};
use crate::encoding::{
    Cells, Codes, Encoder, Encoding, Kind, Note, Observed, Response, Scale, Style, Table,
    TrainingRows,
};
use crate::error::{Result, ensure};
use crate::limits;
use crate::loss::Criterion;
use crate::network::{CODED, Input, input_matrix};
use crate::parallel::Job;

/// A lone value this many sds out is a slip, and is left out of training as a gap is.
const SLIP: f64 = 50.0;
/// In training, an interval of more than this many usual ones is a gap.
const LONGEST_INTERVAL: f64 = 50.0;

/// The experiments, one after another.
#[derive(Clone)]
pub struct Series<'a> {
    /// It has no columns for a plain time series.
    pub u: Table<'a>,
    /// NaN where an output was not measured.
    pub y: View2<'a, f64>,
    pub times: Option<&'a [f64]>,
    pub experiments: &'a [Range<usize>],
}

/// Which missing cells break a series.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gaps {
    Any,
    /// An equation can be integrated past a sample whose outputs are missing.
    Inputs,
    /// A static model has no series to break.
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scales {
    pub encoding: Encoding,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Unit>,
    pub layout: Layout,
    pub gaps: Gaps,
    /// The usual time between samples, and the longest step of integration in that unit.
    pub time_unit: f64,
    pub max_step: f64,
}

#[derive(Clone)]
pub struct Record {
    pub layout: Layout,
    /// Row-major, with zero for an output that was not measured.
    pub values: Vec<f64>,
    pub runs: Vec<Range<usize>>,
}

impl Series<'_> {
    fn intervals(&self) -> impl Iterator<Item = (usize, f64)> {
        let rows = self.experiments.iter().flat_map(|rows| rows.clone().skip(1));
        rows.filter_map(|row| self.times.map(|times| (row, times[row] - times[row - 1])))
    }
}

impl Scales {
    /// From the rows before `end`.
    pub fn learn(
        job: &Job,
        names: &[String],
        series: &Series,
        end: usize,
        gaps: Gaps,
    ) -> Result<Self> {
        let is_present =
            |cells: &Cells, row| matches!(cells, Cells::Levels { .. }) || !cells.get(row).is_nan();
        let used: Vec<&Cells> = series
            .u
            .columns
            .iter()
            .filter(|cells| (0..end).any(|row| is_present(cells, row)))
            .collect();
        let is_whole = |&row: &usize| {
            (gaps == Gaps::None || used.iter().all(|cells| is_present(cells, row)))
                && (gaps != Gaps::Any || series.y.row(row).iter().all(|y| !y.is_nan()))
        };
        let rows: Vec<u32> = (0..end).filter(is_whole).map(|row| row as u32).collect();
        ensure!(!rows.is_empty(), Data, "every sample has a missing cell");
        // A plant's input rests at zero when it is off.
        let codes = if gaps == Gaps::None { Codes::Any } else { Codes::NotZero };
        let y = (gaps == Gaps::None).then(|| series.y.view());
        let training =
            TrainingRows { y, codes, ..TrainingRows::new(names, &series.u, Rows::of(&rows)) };
        let encoding = Encoding::learn(job, &training, false)?;
        let observed = Observed { y: series.y, offset: None, weights: None };
        let response =
            Response::of_numbers(job, Criterion::LEAST_SQUARES, &observed, Rows::of(&rows))?;
        let unit = |y: &Scale| match y.spread {
            0.0 => Unit::around(y.centre),
            scale => Unit { centre: y.centre, scale },
        };
        let mut intervals: Vec<f64> = series.intervals().map(|each| each.1).collect();
        intervals.sort_by(f64::total_cmp);
        let inputs = encoding.inputs(if gaps == Gaps::None { Style::Fenced } else { Style::Plain });
        let raw = if gaps == Gaps::Any { 0 } else { names.len() };
        Ok(Self {
            layout: Layout { inputs: inputs.len(), raw, outputs: series.y.ncols() },
            outputs: response.scales.iter().map(unit).collect(),
            time_unit: intervals.get(intervals.len() / 2).copied().unwrap_or(1.0),
            max_step: 1.5,
            encoding,
            inputs,
            gaps,
        })
    }

    pub fn substeps(&self, interval: f64) -> usize {
        if interval <= self.max_step {
            1
        } else {
            (interval / self.max_step - 1e-9).ceil() as usize
        }
    }

    /// Writes one sample's outputs, and their gates, into a row of a record.
    #[inline]
    pub fn write_outputs(&self, y: impl Iterator<Item = f64>, row: &mut [f64]) {
        for (k, (y, unit)) in y.zip(&self.outputs).enumerate() {
            row[self.layout.measured().start + k] =
                if y.is_nan() { 0.0 } else { unit.standardise(y) };
            row[self.layout.gates().start + k] = f64::from(!y.is_nan());
        }
    }

    /// A row for each sample, cut into runs at the gaps. `y` may end before `u` does.
    pub fn record(&self, job: &Job, series: &Series) -> Result<(Record, Vec<Note>)> {
        let (layout, rows, columns) = (self.layout, series.u.rows, series.u.columns.len());
        let (mut values, encoder) =
            (limits::zeros(rows, layout.width())?, Encoder::new(&self.encoding, &series.u)?);
        let mut encoded: Vec<f64> = limits::zeros(rows, columns)?;
        if layout.inputs > 0 {
            encoder.fill_matrix(job, &mut encoded)?;
            let inputs = input_matrix(
                job,
                &Matrix::new(&encoded, columns),
                &self.inputs,
                Rows::First(rows),
            )?;
            for (row, inputs) in values.chunks_mut(layout.width()).zip(inputs.chunks(layout.inputs))
            {
                row[..layout.inputs].copy_from_slice(inputs);
            }
        }
        for (index, row) in values.chunks_mut(layout.width()).enumerate() {
            let raw = row[layout.inputs..].iter_mut().zip(&series.u.columns).take(layout.raw);
            raw.for_each(|(value, cells)| *value = cells.get(index));
            if index < series.y.nrows() {
                self.write_outputs(series.y.row(index).iter().copied(), row);
            }
            row[layout.interval()] = 1.0;
        }
        for (row, interval) in series.intervals() {
            values[row * layout.width() + layout.interval()] = interval / self.time_unit;
        }
        let mut record = Record { layout, values, runs: series.experiments.to_vec() };
        let is_numeric =
            |column: &usize| matches!(self.encoding.columns[*column].kind, Kind::Numeric(_));
        let numeric: Vec<usize> = (0..columns).filter(is_numeric).collect();
        // A network has an indicator for a code, but an equation would compute with it.
        let is_gap = |cell: f64| cell.is_nan() || (cell == CODED && layout.raw > 0);
        record.leave_out(|_, row| {
            self.gaps != Gaps::None
                && numeric.iter().any(|column| is_gap(encoded[row * columns + column]))
        });
        let mut notes = encoder.review(Rows::First(rows))?;
        notes.retain(|note| self.gaps == Gaps::None || !numeric.contains(&note.column));
        Ok((record, notes))
    }
}

impl Record {
    #[inline]
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.layout.width()..][..self.layout.width()]
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.layout.width()
    }

    /// The run that holds this part.
    pub fn run_of(&self, part: &Range<usize>) -> &Range<usize> {
        &self.runs[self.runs.partition_point(|run| run.end <= part.start)]
    }

    pub fn is_measured(&self, row: usize) -> bool {
        !self.row(row)[self.layout.gates()].contains(&0.0)
    }

    /// How many rows of these parts have any output.
    pub fn measured_rows(&self, parts: &[Range<usize>]) -> usize {
        parts
            .iter()
            .flat_map(Range::clone)
            .filter(|&row| self.row(row)[self.layout.gates()].contains(&1.0))
            .count()
    }

    fn leave_out(&mut self, is_gap: impl Fn(&Self, usize) -> bool) {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for whole in &self.runs {
            let mut start = whole.start;
            for end in whole.clone().filter(|&row| is_gap(self, row)).chain([whole.end]) {
                runs.extend((start < end).then_some(start..end));
                start = end + 1;
            }
        }
        self.runs = runs;
    }

    /// Cuts the runs where outputs are missing or, if they may be, starts each at a measured row.
    pub fn cut_at_missing_outputs(&mut self, gaps: Gaps) {
        match gaps {
            Gaps::Any => self.leave_out(|record, row| !record.is_measured(row)),
            Gaps::Inputs => {
                let trimmed = |run: &Range<usize>| {
                    Some(run.clone().find(|&row| self.is_measured(row))?..run.end)
                };
                self.runs = self.runs.iter().filter_map(trimmed).collect();
            }
            Gaps::None => {}
        }
    }

    /// Cuts the runs at long intervals and at slips, and gives the rows of the slips.
    pub fn cut_for_training(&mut self) -> Vec<usize> {
        let size = |row: usize| {
            let (row, layout) = (self.row(row), self.layout);
            let values = row[..layout.inputs].iter().chain(&row[layout.measured()]);
            values.fold(0.0, |largest: f64, value| largest.max(value.abs()))
        };
        let is_slip = |&row: &usize| {
            let neighbours =
                [row.wrapping_sub(1), row + 1].into_iter().filter(|&row| row < self.rows());
            size(row) > SLIP && neighbours.into_iter().all(|other| size(other) < 0.1 * size(row))
        };
        let slips: Vec<usize> = (0..self.rows()).filter(is_slip).collect();
        self.leave_out(|_, row| slips.binary_search(&row).is_ok());
        let mut runs = Vec::new();
        for run in &self.runs {
            let is_far = |&row: &usize| self.row(row)[self.layout.interval()] > LONGEST_INTERVAL;
            let edges: Vec<usize> = [run.start]
                .into_iter()
                .chain(run.clone().skip(1).filter(is_far))
                .chain([run.end])
                .collect();
            runs.extend(edges.windows(2).map(|pair| pair[0]..pair[1]));
        }
        self.runs = runs;
        slips
    }

    /// With unmeasured rows put in, so that no interval is longer than a step of integration.
    /// Also gives where each row has gone.
    pub fn refined(&self, scales: &Scales) -> Result<(Self, Vec<usize>)> {
        let (layout, mut steps) = (self.layout, vec![1; self.rows()]);
        for row in self.runs.iter().flat_map(|run| run.clone().skip(1)) {
            steps[row] = scales.substeps(self.row(row)[layout.interval()]);
        }
        let total = steps.iter().fold(0usize, |sum, &count| sum.saturating_add(count));
        limits::check(total, limits::SAMPLES, "samples and steps of integration")?;
        let (mut values, mut places) = (Vec::with_capacity(total * layout.width()), Vec::new());
        for (row, &count) in steps.iter().enumerate() {
            for step in 1..=count {
                let start = values.len();
                values.extend(self.row(if step < count { row - 1 } else { row }));
                values[start + layout.interval()] = self.row(row)[layout.interval()] / count as f64;
                if step < count {
                    values[start..][layout.gates()].fill(0.0);
                }
            }
            places.push(values.len() / layout.width() - 1);
        }
        let runs = self.runs.iter().map(|run| places[run.start]..places[run.end - 1] + 1).collect();
        Ok((Self { layout, values, runs }, places))
    }
}
