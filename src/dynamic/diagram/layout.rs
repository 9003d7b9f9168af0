//! How a system's variables are numbered, and how a block refers to one.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The variables that are given at each sample, which come before all computed ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// Standardised values and indicators.
    pub inputs: usize,
    /// The input columns in the user's units, where an equation needs them.
    pub raw: usize,
    pub outputs: usize,
}

impl Layout {
    pub fn measured(&self) -> Range<usize> {
        self.inputs + self.raw..self.inputs + self.raw + self.outputs
    }

    /// One where the output was measured, and otherwise zero.
    pub fn gates(&self) -> Range<usize> {
        self.measured().end..self.measured().end + self.outputs
    }

    /// The time since the sample before.
    pub fn interval(&self) -> usize {
        self.gates().end
    }

    /// Numbers in a row of a record.
    pub fn width(&self) -> usize {
        self.interval() + 1
    }

    pub fn shocks(&self) -> Range<usize> {
        self.width()..self.width() + self.outputs
    }

    pub fn is_given(&self, variable: usize) -> bool {
        variable < self.shocks().end
    }
}

/// A variable's value `lag` samples ago.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tap {
    pub variable: usize,
    pub lag: usize,
}

impl Tap {
    pub fn now(variable: usize) -> Self {
        Self { variable, lag: 0 }
    }
}

/// coefficient·tap, times the present value of another variable if there is one. In a system that
/// is trained, that is a given variable.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Term {
    pub coefficient: f64,
    pub tap: Tap,
    pub times: Option<usize>,
}
