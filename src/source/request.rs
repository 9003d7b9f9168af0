//! The arguments of a fit to rows that are in memory.

use crate::encoding::{Observed, Table};
use crate::fit::settings::Settings;
use crate::fit::split::{Fold, Order};
use crate::model::Model;

#[derive(Clone)]
pub struct Request<'a> {
    pub settings: Settings,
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
    pub n_classes: Option<usize>,
    /// 0, 1 and 2 for training, validation and test; anything else for none.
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
