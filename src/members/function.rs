//! What a kind of member must do: predict, differentiate and lower itself.

use serde::{Deserialize, Serialize};

use super::buffers::{RowSpace, TileSpace};
use crate::features::Features;
use crate::kernel::{Architecture, Basis};
use crate::simd::{Line, Precision};

/// A shape and its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Network {
    pub architecture: Architecture,
    pub weights: Vec<f64>,
}

impl Network {
    /// Whether one that was read from a file has these sizes, and weights to match.
    pub fn is_sound(&self, n_inputs: usize, n_outputs: usize) -> bool {
        let own = &self.architecture;
        own.is_sound()
            && own.n_inputs == n_inputs
            && own.n_outputs == n_outputs
            && own.n_weights() == self.weights.len()
    }
}

/// One step from a member's inputs to its outputs, which any export can print.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Operation<'a> {
    BasisFunctions { basis: &'a Basis },
    SumOfNetworks { networks: Vec<Network> },
}

/// A member made ready for many tiles.
pub trait OnTiles<'a>: Sync {
    /// Adds its outputs for the present tile to a line for each.
    fn add_outputs(&self, space: &mut TileSpace<'a>, outputs: &mut [Line<f64>]);
}

/// A member laid out for one row at a time. It gives the bits that the row gets in a tile.
pub trait OnRows: Send + Sync {
    /// Adds its outputs for the present row to the first lane of a line for each.
    fn add_outputs(&self, space: &mut RowSpace, outputs: &mut [Line<f64>]);
}

/// Takes a line for each of a member's inputs, with the derivatives in that input.
pub type TakeSlopes<'t> = &'t mut dyn FnMut(&[Line<f64>]);

/// A function from a member's features to outputs on the link's scale.
pub trait Function: Sync {
    /// Its kind's name, as `members_` shows it.
    fn family(&self) -> &'static str;

    /// Multiply-adds for one row.
    fn work(&self) -> usize;

    fn on_tiles<'a>(
        &'a self,
        features: &'a Features,
        precision: Precision,
    ) -> Box<dyn OnTiles<'a> + 'a>;

    fn on_rows(&self, features: &Features, precision: Precision) -> Box<dyn OnRows>;

    /// The derivatives of Σ seed·output on the present tile, in f64. They may come in several
    /// parts, which add up.
    fn input_slopes<'a>(
        &'a self,
        features: &Features,
        space: &mut TileSpace<'a>,
        seeds: &[Line<f64>],
        take: TakeSlopes,
    );

    fn lower(&self) -> Vec<Operation<'_>>;

    /// Whether one that was read from a file can be used with these sizes, in this precision.
    fn is_sound(&self, n_inputs: usize, n_outputs: usize, precision: Precision) -> bool;

    /// The networks whose sum it ends in, if it does. Only those go on learning from a stream.
    fn networks(&self) -> &[Network] {
        &[]
    }

    fn networks_mut(&mut self) -> &mut [Network] {
        &mut []
    }

    /// What those networks read, if not the features themselves.
    fn basis(&self) -> Option<&Basis> {
        None
    }
}
