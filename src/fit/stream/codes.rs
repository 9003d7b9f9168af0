//! Codes for "missing", such as −999, that a stream meets after its first batch.

use std::borrow::Cow;

use super::batch::Batch;
use super::edit;
use crate::data::Rows;
use crate::encoding::Kind;
use crate::error::Result;
use crate::features::{Form, Input};
use crate::model::Model;

/// A column's first code brings an indicator, which begins with no effect.
pub fn admit(batch: Batch, model: &mut Cow<Model>) -> Result<()> {
    for (column, cells) in batch.table.columns.iter().enumerate() {
        let Kind::Numeric(numeric) = &model.encoding.columns[column].kind else {
            continue;
        };
        let new = numeric.new_codes(cells, Rows::of(batch.rows));
        let had_none = numeric.codes.is_empty();
        if new.is_empty() {
            continue;
        }
        let model = model.to_mut();
        if let Kind::Numeric(numeric) = &mut model.encoding.columns[column].kind {
            numeric.codes.extend(new);
        }
        if had_none {
            for member in edit::all_members(model) {
                edit::insert_input(
                    member,
                    Input {
                        column,
                        form: Form::Coded { share: 0.0 },
                    },
                    &[],
                )?;
            }
            edit::forget_solver(model);
        }
    }
    Ok(())
}
