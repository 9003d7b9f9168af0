//! Seeds that branch, so that each member has its own stream whichever thread runs it.

use rand::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

/// The generator behind every random choice.
pub type Rng = Xoshiro256PlusPlus;

/// The seed of one task, from which its subtasks derive their own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Seed(pub u64);

impl Seed {
    pub fn child(self, index: usize) -> Self {
        let scrambled = SplitMix64::seed_from_u64(self.0).next_u64();
        Self(SplitMix64::seed_from_u64(scrambled ^ index as u64).next_u64())
    }

    pub fn rng(self) -> Rng {
        Rng::seed_from_u64(self.0)
    }
}
