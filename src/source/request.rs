//! The arguments of a fit to rows that are in memory.

use crate::encoding::Table;
use crate::fit::report::Role;
use crate::fit::settings::Settings;
use crate::fit::split::{Fold, Order};
use crate::heads::{Heads, Observed};
use crate::model::Model;

/// A table with all that goes beside it, and what is to be fitted.
pub struct Request<'a> {
    pub settings: &'a Settings,
    pub names: &'a [String],
    /// The rows, in order: the first table, then any that holds validation rows only.
    pub tables: &'a [Table<'a>],
    /// The user's centres for a radial basis network.
    pub centres: Option<Table<'a>>,
    pub response_names: &'a [String],
    /// Its weights are those to fit by, class weights included.
    pub observed: Observed<'a>,
    /// The weights to measure by.
    pub sample_weights: Option<&'a [f64]>,
    /// With no scales yet.
    pub heads: Heads,
    /// Each row's [`Role`] by its code; any other number is none.
    pub roles: Option<&'a [u8]>,
    /// Of the training rows, to set aside as validation rows.
    pub fraction: Option<f64>,
    pub folds: Vec<Fold>,
    /// Numbered from zero.
    pub groups: Option<&'a [u32]>,
    pub order: Order<'a>,
    /// A model to go on training.
    pub previous: Option<&'a Model>,
}

impl Request<'_> {
    /// Rows of weight zero have none.
    pub fn has_role(&self, row: u32, role: Role) -> bool {
        let row = row as usize;
        self.roles.map_or(Role::Train as u8, |roles| roles[row]) == role as u8
            && self
                .observed
                .weights
                .is_none_or(|weights| weights[row] > 0.0)
    }

    pub fn rows_with(&self, role: Role) -> Vec<u32> {
        (0..self.observed.y.nrows() as u32)
            .filter(|&row| self.has_role(row, role))
            .collect()
    }
}
