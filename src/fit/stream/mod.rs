//! A feed-forward model that goes on learning from batches.
//!
//! A model that `partial_fit` began is one network, and each batch is an epoch of its solver. One
//! that `fit` began is too finely tuned for such steps, and is updated in `challenger.rs`. Before
//! either, the model is made ready for codes, values and levels that are new to it.

mod batch;
mod challenger;
mod codes;
mod drift;
mod edit;
mod levels;

use std::borrow::Cow;

pub use batch::Batch;
pub use challenger::update;

use crate::error::Result;
use crate::model::{Challenger, Model};
use crate::simd::Precision;

/// The model, able to learn from this batch, and in any precision that is asked for. It is copied
/// only if it has to change.
pub fn prepare<'m>(
    batch: Batch,
    model: &'m Model,
    precision: Option<Precision>,
) -> Result<Cow<'m, Model>> {
    let original = model;
    let mut model = Cow::Borrowed(original);
    if original.resume.challenger.is_none()
        && let Cow::Owned(widened) = original.learner()?
    {
        model.to_mut().resume.challenger = Some(Challenger::of(&widened));
    }
    if let Some(precision) = precision.filter(|&asked| asked != model.leading_member().precision) {
        edit::all_members(model.to_mut()).for_each(|member| member.precision = precision);
    }
    codes::admit(batch, &mut model)?;
    drift::follow(batch, &mut model)?;
    levels::admit(batch, &mut model)?;
    Ok(model)
}
