//! From the user's series to standardised rows, in unbroken runs.

use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::diagram::equation::Unit;
use super::diagram::layout::Layout;
use super::record::{Gaps, Record};
use super::training::tuned::integration::FIRST_MAX_STEP;
use crate::data::{Matrix, Rows, View1, View2};
use crate::encoding::{
    CODED, Cells, Codes, Encoder, Encoding, Kind, Note, Scale, Table, TrainingRows,
};
use crate::error::{Result, ensure};
use crate::features::{Features, Input, Style};
use crate::heads::{Heads, Observed};
use crate::kernel::loss::Criterion;
use crate::limits;
use crate::parallel::Job;

/// An interval that is a whole number of steps, but for this, needs no further step.
const ROUNDING: f64 = 1e-9;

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

/// The values that an output can take.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    Real,
    /// No band goes below zero. Nor does a forecast with no inputs.
    NonNegative,
    /// The model is of its logarithm. Any lower value counts as `floor`.
    Logged {
        floor: f64,
    },
}

impl Domain {
    #[inline]
    fn transform(self, y: f64) -> f64 {
        match self {
            Self::Logged { floor } if !y.is_nan() => y.max(floor).ln(),
            _ => y,
        }
    }
}

/// How the user's inputs, outputs and times are standardised, and turned back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scales {
    pub encoding: Encoding,
    pub inputs: Vec<Input>,
    pub outputs: Vec<Unit>,
    pub domains: Vec<Domain>,
    pub layout: Layout,
    pub gaps: Gaps,
    /// The usual time between samples, and the longest step of integration in that unit.
    pub time_unit: f64,
    pub max_step: f64,
}

impl Series<'_> {
    pub fn with_outputs<'s>(&'s self, y: View2<'s, f64>) -> Series<'s> {
        let columns = self.u.columns.iter().map(Cells::view).collect();
        let u = Table {
            rows: self.u.rows,
            columns,
            whole: self.u.whole,
        };
        Series {
            u,
            y,
            times: self.times,
            experiments: self.experiments,
        }
    }

    fn intervals(&self) -> impl Iterator<Item = (usize, f64)> {
        let rows = self
            .experiments
            .iter()
            .flat_map(|rows| rows.clone().skip(1));
        rows.filter_map(|row| self.times.map(|times| (row, times[row] - times[row - 1])))
    }
}

impl Scales {
    /// From the rows that are listed, with their outputs in these domains.
    pub fn learn(
        job: &Job,
        names: &[String],
        series: &Series,
        listed: &[usize],
        gaps: Gaps,
        domains: Vec<Domain>,
    ) -> Result<Self> {
        let is_present =
            |cells: &Cells, row| matches!(cells, Cells::Levels { .. }) || !cells.get(row).is_nan();
        let used: Vec<&Cells> = series
            .u
            .columns
            .iter()
            .filter(|cells| listed.iter().any(|&row| is_present(cells, row)))
            .collect();
        let is_whole =
            |&row: &usize| gaps == Gaps::None || used.iter().all(|cells| is_present(cells, row));
        let rows: Vec<u32> = listed
            .iter()
            .copied()
            .filter(is_whole)
            .map(|row| row as u32)
            .collect();
        let has_value = |y: View1<f64>| rows.iter().any(|&row| !y[row as usize].is_nan());
        ensure!(
            !rows.is_empty()
                && (gaps != Gaps::Any || series.y.columns().into_iter().all(has_value)),
            Data,
            "every sample has a missing cell"
        );
        // A plant's input rests at zero when it is off.
        let codes = if gaps == Gaps::None {
            Codes::Any
        } else {
            Codes::NotZero
        };
        let y = (gaps == Gaps::None).then(|| series.y.view());
        let training = TrainingRows {
            y,
            codes,
            ..TrainingRows::new(names, &series.u, Rows::of(&rows))
        };
        let encoding = Encoding::learn(job, &training, false)?;
        let transformed = Array2::from_shape_fn(series.y.dim(), |(row, k)| {
            domains[k].transform(series.y[(row, k)])
        });
        let observed = Observed {
            y: transformed.view(),
            offset: None,
            weights: None,
        };
        let heads = Heads::of_numbers(Criterion::LEAST_SQUARES, series.y.ncols()).scaled_to(
            job,
            &observed,
            Rows::of(&rows),
        )?;
        let unit = |y: Scale| match y.spread {
            0.0 => Unit::around(y.centre),
            scale => Unit {
                centre: y.centre,
                scale,
            },
        };
        let mut intervals: Vec<f64> = series.intervals().map(|(_, interval)| interval).collect();
        intervals.sort_by(f64::total_cmp);
        let inputs = encoding
            .features(if gaps == Gaps::None {
                Style::Fenced
            } else {
                Style::Plain
            })
            .inputs;
        let raw = if gaps == Gaps::Any { 0 } else { names.len() };
        Ok(Self {
            layout: Layout {
                inputs: inputs.len(),
                raw,
                outputs: series.y.ncols(),
            },
            outputs: heads
                .iter()
                .filter_map(|head| head.scale())
                .map(unit)
                .collect(),
            time_unit: intervals.get(intervals.len() / 2).copied().unwrap_or(1.0),
            max_step: FIRST_MAX_STEP,
            encoding,
            inputs,
            domains,
            gaps,
        })
    }

    /// Halves the step of integration, starting from at most the usual time between samples.
    pub fn halve_step(&mut self) {
        self.max_step = 0.5 * self.max_step.min(1.0);
    }

    /// The steps of integration that an interval needs.
    pub fn substeps(&self, interval: f64) -> usize {
        if interval <= self.max_step {
            1
        } else {
            (interval / self.max_step - ROUNDING).ceil() as usize
        }
    }

    #[inline]
    pub fn standardise(&self, output: usize, y: f64) -> f64 {
        self.outputs[output].standardise(self.domains[output].transform(y))
    }

    #[inline]
    pub fn to_user(&self, output: usize, standardised: f64) -> f64 {
        let value = self.outputs[output].to_user(standardised);
        match self.domains[output] {
            Domain::Logged { .. } => value.exp(),
            Domain::NonNegative if self.layout.inputs == 0 && value < 0.0 => 0.0,
            _ => value,
        }
    }

    /// A bound of the band around a standardised forecast.
    pub fn bound_to_user(&self, output: usize, bound: f64, forecast: f64) -> f64 {
        let is_floored =
            self.domains[output] == Domain::NonNegative && self.to_user(output, forecast) >= 0.0;
        self.to_user(output, bound)
            .max(if is_floored { 0.0 } else { f64::NEG_INFINITY })
    }

    /// Writes one sample's outputs, and their gates, into a row of a record.
    #[inline]
    pub fn write_outputs(&self, y: impl Iterator<Item = f64>, row: &mut [f64]) {
        for (k, y) in y.take(self.outputs.len()).enumerate() {
            row[self.layout.measured().start + k] = if y.is_nan() {
                0.0
            } else {
                self.standardise(k, y)
            };
            row[self.layout.gates().start + k] = f64::from(!y.is_nan());
        }
    }

    /// A row for each sample, cut into runs at the gaps. `y` may end before `u` does.
    pub fn record(&self, job: &Job, series: &Series) -> Result<(Record, Vec<Note>)> {
        let layout = self.layout;
        let rows = series.u.rows;
        let columns = series.u.columns.len();
        let mut values = limits::zeros(rows, layout.width())?;
        let encoder = Encoder::new(&self.encoding, &series.u)?;
        let mut encoded: Vec<f64> = limits::zeros(rows, columns)?;
        if layout.inputs > 0 {
            encoder.fill_matrix(job, &mut encoded)?;
            let inputs = Features::from(self.inputs.clone()).matrix(
                job,
                &Matrix::new(&encoded, columns),
                Rows::First(rows),
            )?;
            for (row, inputs) in values
                .chunks_mut(layout.width())
                .zip(inputs.chunks(layout.inputs))
            {
                row[..layout.inputs].copy_from_slice(inputs);
            }
        }
        for (index, row) in values.chunks_mut(layout.width()).enumerate() {
            let raw = row[layout.inputs..]
                .iter_mut()
                .zip(&series.u.columns)
                .take(layout.raw);
            raw.for_each(|(value, cells)| *value = cells.get(index));
            if index < series.y.nrows() {
                self.write_outputs(series.y.row(index).iter().copied(), row);
            }
            row[layout.interval()] = 1.0;
        }
        for (row, interval) in series.intervals() {
            values[row * layout.width() + layout.interval()] = interval / self.time_unit;
        }
        let mut record = Record::new(layout, values, series.experiments.to_vec());
        let is_numeric =
            |column: &usize| matches!(self.encoding.columns[*column].kind, Kind::Numeric(_));
        let numeric: Vec<usize> = (0..columns).filter(is_numeric).collect();
        // A network has an indicator for a code, but an equation would compute with it.
        let is_gap = |cell: f64| cell.is_nan() || (cell == CODED && layout.raw > 0);
        record.leave_out(|_, row| {
            self.gaps != Gaps::None
                && numeric
                    .iter()
                    .any(|column| is_gap(encoded[row * columns + column]))
        });
        let mut notes = encoder.review(Rows::First(rows))?;
        notes.retain(|note| self.gaps == Gaps::None || !numeric.contains(&note.column));
        Ok((record, notes))
    }
}
