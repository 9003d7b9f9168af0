//! A mean and a standard deviation, with the weight of the rows behind them.

use serde::{Deserialize, Serialize};

/// A stream's scale follows its rows until they have this much weight.
const SETTLED_WEIGHT: f64 = 100.0;

/// A centre and a spread to standardise by, and the weight of the rows that gave them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    pub centre: f64,
    /// Zero for a constant.
    pub spread: f64,
    pub weight: f64,
}

impl Scale {
    pub fn factor(self) -> f64 {
        if self.spread > 0.0 {
            1.0 / self.spread
        } else {
            0.0
        }
    }

    pub fn standardise(self, value: f64) -> f64 {
        (value - self.centre) * self.factor()
    }

    pub fn is_settled(self) -> bool {
        self.weight >= SETTLED_WEIGHT && self.spread > 0.0
    }

    /// Of both sets of rows together.
    pub fn pooled(self, other: Self) -> Self {
        if other.weight == 0.0 {
            return self;
        }
        let weight = self.weight + other.weight;
        let share = other.weight / weight;
        let gap = other.centre - self.centre;
        let within = (1.0 - share) * self.spread.powi(2) + share * other.spread.powi(2);
        let spread = (within + share * (1.0 - share) * gap * gap).sqrt();
        Self {
            centre: self.centre + share * gap,
            spread,
            weight,
        }
    }

    /// Takes in a later batch, for as long as too little has been seen to fix the scale.
    pub fn settled_by(self, batch: Self) -> Self {
        if self.is_settled() {
            self
        } else {
            self.pooled(batch)
        }
    }
}
