//! Levels that a stream meets after its first batch. Each gets an input once it has rows enough.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::batch::Batch;
use super::edit;
use crate::encoding::{Cells, Kind, Levels};
use crate::error::Result;
use crate::features::{Form, Input};
use crate::fit::split::repeats::Identity;
use crate::members::Member;
use crate::model::Model;

/// A level that has just been given a code.
#[derive(Clone, Copy)]
struct NewLevel {
    column: usize,
    code: u32,
    /// The code that it had until now, if it was in a pool.
    pool: Option<u32>,
}

pub fn admit(batch: Batch, model: &mut Cow<Model>) -> Result<()> {
    let table = batch.table;
    for (column, cells) in table.columns.iter().enumerate() {
        let Kind::Levels(levels) = &model.encoding.columns[column].kind else {
            continue;
        };
        for (name, rows) in unnamed_rows(levels, cells, batch.rows) {
            let identity = Identity::new(table, batch.observed.y, &rows);
            let hashes = identity.hashes(batch.job, &rows)?;
            let share = rows.len() as f64 / (model.resume.weight + batch.rows.len() as f64);
            let model = model.to_mut();
            let Kind::Levels(levels) = &mut model.encoding.columns[column].kind else {
                break;
            };
            let pool = levels.pool_code().map(|code| code as u32);
            if let Some(code) = levels.sight(name, &hashes, share) {
                insert(
                    model,
                    NewLevel {
                        column,
                        code: code as u32,
                        pool,
                    },
                )?;
            }
        }
    }
    Ok(())
}

/// The rows of each level that the model does not have by name.
fn unnamed_rows<'a>(
    levels: &Levels,
    cells: &Cells<'a>,
    rows: &[u32],
) -> BTreeMap<&'a str, Vec<u32>> {
    let mut by_name = BTreeMap::<&str, Vec<u32>>::new();
    if let Cells::Levels { codes, names } = cells {
        for &row in rows {
            let name = names.get(codes[row as usize] as usize);
            if let Some(name) = name.filter(|name| !levels.is_named(name)) {
                by_name.entry(name).or_default().push(row);
            }
        }
    }
    by_name
}

fn insert(model: &mut Model, level: NewLevel) -> Result<()> {
    for member in edit::all_members(model) {
        add_input(member, level)?;
    }
    model
        .support
        .features
        .insert_level(level.column, level.code, level.pool);
    edit::forget_solver(model);
    Ok(())
}

/// The new input's weights are such that no prediction changes yet.
fn add_input(member: &mut Member, level: NewLevel) -> Result<()> {
    // Each of the column's indicators is now off for this level. Here is how far that lowers it.
    let fall = |input: &Input| match (input.form, level.pool) {
        _ if input.column != level.column => 0.0,
        (Form::Level { code, scale, .. }, Some(pool)) => scale * f64::from(code == pool),
        (Form::Level { share, scale, .. }, None) => scale * share,
        _ => 0.0,
    };
    let falls: Vec<f64> = member.features.inputs.iter().map(fall).collect();
    member
        .features
        .insert_level(level.column, level.code, level.pool);
    let is_lookup =
        |input: &Input| input.column == level.column && matches!(input.form, Form::Lookup { .. });
    if member.features.inputs.iter().any(is_lookup) {
        return Ok(());
    }
    let form = Form::Level {
        code: level.code,
        share: 0.0,
        scale: 1.0,
    };
    edit::insert_input(
        member,
        Input {
            column: level.column,
            form,
        },
        &falls,
    )
}
