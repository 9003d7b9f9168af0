//! A system unrolled in time over windows of a record.

use super::windows::Windows;
use crate::dynamic::diagram::equation::Equation;
use crate::dynamic::diagram::system::System;
use crate::dynamic::record::Record;
use crate::parallel::Job;

/// A system, and the windows of a record on which its loss is measured.
#[derive(Clone, Copy)]
pub struct Unrolled<'a> {
    pub job: &'a Job<'a>,
    pub system: &'a System,
    pub record: &'a Record,
    pub windows: &'a Windows,
    pub equation: Option<&'a dyn Equation>,
}
