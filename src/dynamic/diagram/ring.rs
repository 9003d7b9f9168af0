//! The variables' recent values: on one path, or on a tile of paths along the lanes.

use serde::{Deserialize, Serialize};

use super::layout::{Tap, Term};
use super::system::System;
use crate::simd::{Line, vectorised};

/// A variable's value on one path, or on a tile of paths.
pub trait Signal: bytemuck::Pod {
    #[inline(always)]
    fn lanes(&self) -> &[f64] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    #[inline(always)]
    fn lanes_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(std::slice::from_mut(self))
    }
}

impl Signal for f64 {}
impl Signal for Line<f64> {}

/// A circular buffer that holds the delay lines of all a system's variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ring<V> {
    /// A power of two of rows, each with a value for every variable.
    pub values: Vec<V>,
    pub width: usize,
    pub mask: usize,
    /// The number of the present sample.
    pub time: usize,
}

impl<V: Signal> Ring<V> {
    /// Remembers at least `samples` before the present one.
    pub fn new(system: &System, samples: usize) -> Self {
        let depth = (samples.max(1) + 1).next_power_of_two();
        let width = system.n_variables;
        Self {
            values: vec![V::zeroed(); depth * width],
            width,
            mask: depth - 1,
            time: 0,
        }
    }

    #[inline(always)]
    fn position(&self, tap: Tap) -> usize {
        (self.time.wrapping_sub(tap.lag) & self.mask) * self.width + tap.variable
    }

    #[inline(always)]
    pub fn at(&self, tap: Tap) -> &V {
        &self.values[self.position(tap)]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, tap: Tap) -> &mut V {
        let position = self.position(tap);
        &mut self.values[position]
    }

    #[inline(always)]
    pub fn present(&mut self) -> &mut [V] {
        let start = self.position(Tap::now(0));
        &mut self.values[start..start + self.width]
    }

    /// The derivative of a sum in this term's tap.
    #[inline(always)]
    pub fn slope(&self, term: &Term) -> V {
        let mut slope = term
            .times
            .map_or(V::zeroed(), |times| *self.at(Tap::now(times)));
        for slope in slope.lanes_mut() {
            *slope = if term.times.is_some() {
                *slope * term.coefficient
            } else {
                term.coefficient
            };
        }
        slope
    }

    #[inline(always)]
    pub fn sum(&mut self, terms: &[Term], to: usize) {
        let mut total = V::zeroed();
        for term in terms {
            add_product(&mut total, &self.slope(term), self.at(term.tap));
        }
        *self.at_mut(Tap::now(to)) = total;
    }

    #[inline(always)]
    pub fn mean(&mut self, total: usize, count: usize, to: usize) {
        let mut mean = *self.at(Tap::now(total));
        for (mean, count) in mean
            .lanes_mut()
            .iter_mut()
            .zip(self.at(Tap::now(count)).lanes())
        {
            *mean /= count.max(1.0);
        }
        *self.at_mut(Tap::now(to)) = mean;
    }
}

impl Ring<Line<f64>> {
    pub fn sum_lines(&mut self, terms: &[Term], to: usize) {
        vectorised! { self.sum(terms, to) }
    }
}

/// total ← total + a·b, lane by lane.
#[inline(always)]
pub fn add_product<V: Signal>(total: &mut V, a: &V, b: &V) {
    for ((total, a), b) in total.lanes_mut().iter_mut().zip(a.lanes()).zip(b.lanes()) {
        *total += a * b;
    }
}
