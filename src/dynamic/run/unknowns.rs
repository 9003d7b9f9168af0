//! Reading a hybrid model's unknowns from its network.

use super::runner::Runner;
use crate::dynamic::diagram::system::{Block, Role};
use crate::dynamic::scales::Series;
use crate::encoding::Note;
use crate::error::{Error, Result};
use crate::simd::Isa;

/// Rows between checks for an interruption.
const CHECK_ROWS: usize = 4096;

impl Runner<'_> {
    /// Rows × unknowns of a hybrid model, in the user's units. `series.y` has all the states.
    pub fn unknowns(&self, series: &Series) -> Result<(Vec<f64>, Vec<Note>)> {
        let system = &self.model.main_member().system;
        let (record, notes) = self.model.scales.record(self.job, series)?;
        let mut blocks = system
            .step
            .iter()
            .skip_while(|block| !block.runs(Role::Main));
        let (Some(Block::Network { from, to, .. }), Some(Block::Equation { call, .. })) =
            (blocks.next(), blocks.next())
        else {
            return Err(Error::Setting("the model has no equation".into()));
        };
        let arguments = call.varying(&system.layout);
        let scratch = &mut Vec::new();
        let mut values = Vec::new();
        let position = |variable: usize| {
            arguments
                .iter()
                .position(|(tap, _)| tap.variable == variable)
        };
        let units = &arguments[position(*to).unwrap_or(0)..];
        for (row, states) in series.y.outer_iter().enumerate() {
            let inputs = from.iter().map(|tap| match position(tap.variable) {
                Some(state) => {
                    let (_, unit) = arguments[state];
                    unit.standardise(states[state])
                }
                None => record.row(row)[tap.variable],
            });
            let outputs = self
                .model
                .main_row_network()
                .run(Isa::current(), inputs, scratch);
            values.extend(
                outputs
                    .iter()
                    .zip(units)
                    .map(|(&z, (_, unit))| unit.to_user(z)),
            );
            if row % CHECK_ROWS == 0 {
                self.job.check()?;
            }
        }
        Ok((values, notes))
    }
}
