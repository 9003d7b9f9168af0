//! A member's inputs together: a stage that may hold tables, and parameters that are trained.

use serde::{Deserialize, Serialize};

use super::forms::{Form, Input, apply_forms};
use crate::data::{Matrix, Rows};
use crate::encoding::{Encoding, Kind};
use crate::error::Result;
use crate::parallel::Job;
use crate::simd::{Isa, Line, Real, lines, write_rows};

/// Multiply-adds that one input is counted as.
const WORK_PER_INPUT: usize = 30;

/// A number for each level of a column. A row costs the same however many levels there are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LookupTable {
    /// By the level's code. A cell with no code gives zero.
    pub values: Vec<f64>,
    /// Whether the values are trained with the network's weights, as an embedding's are.
    pub is_trained: bool,
}

impl LookupTable {
    /// Where a code's value is; `None` for NaN, or for a level that came after the table.
    fn place(&self, code: f64) -> Option<usize> {
        (code < self.values.len() as f64).then_some(code as usize)
    }
}

/// What a member reads of each encoded row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Features {
    pub inputs: Vec<Input>,
    /// Those that the inputs of [`Form::Lookup`] name.
    pub tables: Vec<LookupTable>,
}

impl From<Vec<Input>> for Features {
    fn from(inputs: Vec<Input>) -> Self {
        Self {
            inputs,
            tables: Vec::new(),
        }
    }
}

impl Features {
    /// The first so many columns, as they are.
    pub fn plain(columns: usize) -> Self {
        Vec::from_iter((0..columns).map(|column| Input {
            column,
            form: Form::Value,
        }))
        .into()
    }

    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    pub fn is_empty(&self) -> bool {
        self.inputs.is_empty()
    }

    /// Multiply-adds for one row.
    pub fn work(&self) -> usize {
        WORK_PER_INPUT * self.len()
    }

    /// Writes a line for each input, from a tile's encoded columns.
    pub fn expand<T: Real>(
        &self,
        isa: Isa,
        columns: &[Line<T>],
        rows: usize,
        lines: &mut [Line<T>],
    ) {
        self.expand_some(isa, &self.inputs, columns, rows, lines);
    }

    /// The same for some inputs that read these tables.
    pub(super) fn expand_some<T: Real>(
        &self,
        isa: Isa,
        inputs: &[Input],
        columns: &[Line<T>],
        rows: usize,
        lines: &mut [Line<T>],
    ) {
        apply_forms(isa, inputs, columns, rows, lines);
        if self.tables.is_empty() {
            return;
        }
        for (input, line) in inputs.iter().zip(lines) {
            let Form::Lookup { table } = input.form else {
                continue;
            };
            let table = &self.tables[table];
            for cell in &mut line.0 {
                *cell = T::of(
                    table
                        .place(cell.widen())
                        .map_or(0.0, |place| table.values[place]),
                );
            }
        }
    }

    /// The inputs on these rows of an encoded matrix, row-major.
    pub fn matrix(&self, job: &Job, x: &Matrix, rows: Rows) -> Result<Vec<f64>> {
        let isa = Isa::current();
        let make = || (lines(x.columns), lines(self.len()), Vec::new());
        job.map_tiles(
            rows,
            self.len(),
            self.work(),
            make,
            |(columns, values, staging), tile, result| {
                x.load(isa, tile, columns, staging);
                self.expand(isa, columns, tile.rows, values);
                write_rows(values, result, self.len());
            },
        )
    }

    /// The values of the trained tables, one table after another.
    pub fn parameters(&self) -> Vec<f64> {
        let trained = self.tables.iter().filter(|table| table.is_trained);
        trained.flat_map(|table| &table.values).copied().collect()
    }

    pub fn set_parameters(&mut self, parameters: &[f64]) {
        let trained = self.tables.iter_mut().filter(|table| table.is_trained);
        let values = trained.flat_map(|table| &mut table.values);
        values
            .zip(parameters)
            .for_each(|(value, &parameter)| *value = parameter);
    }

    /// Adds a tile's derivatives in [`Self::parameters`], given its `slopes` in the inputs.
    pub fn add_gradient<T: Real>(
        &self,
        columns: &[Line<T>],
        slopes: &[Line<T>],
        rows: usize,
        gradient: &mut [f64],
    ) {
        for (input, slopes) in self.inputs.iter().zip(slopes) {
            let Form::Lookup { table: index } = input.form else {
                continue;
            };
            let table = &self.tables[index];
            if !table.is_trained {
                continue;
            }
            let earlier = self.tables[..index].iter().filter(|table| table.is_trained);
            let first: usize = earlier.map(|table| table.values.len()).sum();
            for (code, slope) in columns[input.column].0[..rows].iter().zip(&slopes.0) {
                if let Some(place) = table.place(code.widen()) {
                    gradient[first + place] += slope.widen();
                }
            }
        }
    }

    /// Whether every input suits its column. `extra` numeric columns follow the encoding's.
    pub fn is_sound(&self, encoding: &Encoding, extra: usize) -> bool {
        self.inputs.iter().all(|input| {
            let kind = encoding
                .columns
                .get(input.column)
                .map(|column| &column.kind);
            match (kind, input.form) {
                (Some(Kind::Levels(levels)), Form::Level { code, .. }) => {
                    (code as usize) < levels.shares.len()
                }
                (Some(Kind::Levels(levels)), Form::Lookup { table }) => self
                    .tables
                    .get(table)
                    .is_some_and(|table| table.values.len() == levels.shares.len()),
                (Some(Kind::Levels(_) | Kind::Ignored(_)), _) => false,
                (_, Form::Level { .. } | Form::Lookup { .. }) => false,
                _ => input.column < encoding.columns.len() + extra,
            }
        })
    }

    /// Follows a column's codes when a new level takes this one, and those from it on move up. In a
    /// table the level starts with the value of the `pool` that it was in, or with zero.
    pub fn insert_level(&mut self, column: usize, new_code: u32, pool: Option<u32>) {
        for input in self
            .inputs
            .iter_mut()
            .filter(|input| input.column == column)
        {
            match &mut input.form {
                Form::Level { code, .. } => *code += u32::from(*code >= new_code),
                Form::Lookup { table } => {
                    let values = &mut self.tables[*table].values;
                    values.insert(
                        new_code as usize,
                        pool.map_or(0.0, |pool| values[pool as usize]),
                    );
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoding::CODED;
    use crate::features::RowFeatures;

    /// Column 0 is a number, and column 1 a level's code.
    fn every_form() -> Features {
        let of_number = [
            Form::Value,
            Form::Limited {
                slope: 2.0,
                intercept: 0.5,
                low: -1.0,
                high: 1.0,
            },
            Form::Soft { limit: 2.0 },
            Form::Missing { share: 0.25 },
            Form::Coded { share: 0.125 },
        ];
        let of_level = [
            Form::Lookup { table: 0 },
            Form::Level {
                code: 1,
                share: 0.5,
                scale: 2.0,
            },
        ];
        let numbers = of_number.map(|form| Input { column: 0, form });
        let levels = of_level.map(|form| Input { column: 1, form });
        let table = LookupTable {
            values: vec![10.0, 20.0, 30.0],
            is_trained: false,
        };
        Features {
            inputs: [&numbers[..], &levels].concat(),
            tables: vec![table],
        }
    }

    fn matrix(features: &Features, x: &[f64]) -> Vec<f64> {
        let job = Job::new(Some(1), 0, None);
        features
            .matrix(&job, &Matrix::new(x, 2), Rows::First(x.len() / 2))
            .unwrap()
    }

    #[test]
    fn each_form_gives_its_formula_and_zero_where_there_is_no_value() {
        let found = matrix(&every_form(), &[1.5, 2.0, f64::NAN, f64::NAN, CODED, 1.0]);
        let expected = [
            [1.5, 1.0, 1.2, -0.25, -0.125, 30.0, -1.0],
            [0.0, 0.0, 0.0, 0.75, -0.125, 0.0, 0.0],
            [0.0, 0.0, 0.0, -0.25, 0.875, 20.0, 1.0],
        ];
        assert_eq!(found, expected.concat());
    }

    #[test]
    fn one_row_gets_the_bits_that_it_gets_in_a_tile() {
        let features = every_form();
        let on_rows = RowFeatures::<f64>::new(&features);
        for row in [[-0.3, 0.0], [7.0, 2.0], [f64::NAN, f64::NAN], [CODED, 1.0]] {
            assert_eq!(
                on_rows.apply(&row, &mut Vec::new()),
                matrix(&features, &row)
            );
        }
    }

    #[test]
    fn a_new_level_starts_as_its_pool_and_the_others_keep_their_values() {
        let mut features = every_form();
        features.insert_level(1, 1, Some(2));
        assert_eq!(features.tables[0].values, [10.0, 30.0, 20.0, 30.0]);
        assert_eq!(
            matrix(&features, &[0.0, 2.0]),
            matrix(&every_form(), &[0.0, 1.0])
        );
    }
}
