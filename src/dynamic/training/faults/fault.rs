//! The kinds of fault, and where they were found.

use std::ops::Range;

use serde::Serialize;

/// What a sensor or a historian did to some samples.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    Spike,
    Dropout,
    Frozen,
    Held,
}

/// The column that has a fault.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Input(usize),
    Output(usize),
}

/// All the rows of one column that have one kind of fault.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub fault: Fault,
    pub place: Place,
    pub rows: Vec<usize>,
}

/// Consecutive rows of one signal that have one fault.
#[derive(Clone)]
pub struct Stretch {
    pub fault: Fault,
    pub rows: Range<usize>,
}
