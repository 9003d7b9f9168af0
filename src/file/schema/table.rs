//! A model of a table, as it is stored.

use std::ops::Range;

use rand::SeedableRng;

use super::{Basis, Encoding, Features, HeadKind, Member, Scale, stored};
use crate::file::convert::{Convert, same_enums, same_structs};
use crate::optim::{objective, solver};
use crate::random::{Rng, Seed};
use crate::rbf::placement;
use crate::{heads, model, rbf};

stored! {
    pub struct Model {
        pub encoding: Encoding,
        pub heads: Vec<HeadKind>,
        pub members: Vec<Member>,
        pub support: Support,
        pub uncertainty: Uncertainty,
        pub resume: Resume,
    }

    pub struct Support {
        pub features: Features,
        pub floor: Vec<f64>,
        pub first: Option<Parts>,
        pub closed: Vec<usize>,
        pub later: Vec<Basis>,
        pub outside: (Vec<f64>, Scatter),
        pub recent: usize,
    }

    pub struct Parts {
        pub local: Basis,
        pub overall: Basis,
        pub ranges: Vec<[f64; 3]>,
        pub gaps: Vec<(usize, [f64; 3])>,
    }

    pub struct Scatter {
        pub dims: usize,
        pub sums: Vec<f64>,
        pub weight: f64,
    }

    pub struct Uncertainty {
        pub calibration: Option<Calibration>,
        pub delta: Option<Delta>,
        pub needs_calibration: bool,
        pub widens_new_levels: bool,
    }

    pub struct Calibration {
        pub scale: Vec<Member>,
        pub scores: Vec<Scores>,
        pub jackknife: f64,
        pub spreads: Vec<f64>,
        pub bias_share: f64,
        pub independent: Option<f64>,
    }

    #[derive(Clone)]
    pub struct Scores {
        pub sorted: Vec<(f32, f32)>,
        pub count: f64,
        pub rms: f64,
    }

    pub struct Delta {
        pub gram: Vec<f64>,
        pub alpha: Vec<f64>,
        pub rss: Vec<f64>,
        pub total_weight: f64,
        pub observations: f64,
        pub includes_bias: bool,
    }

    pub struct Resume {
        pub seed: u64,
        pub streaming: bool,
        pub weight: f64,
        pub prior: Option<Prior>,
        pub memory: Option<Memory>,
        pub recursion: Option<Recursion>,
        pub challenger: Option<Challenger>,
        pub drifts: Vec<Drift>,
    }

    pub struct Challenger {
        pub member: Member,
        pub average: Member,
        pub lead: f64,
        pub squares: f64,
        pub weight: f64,
    }

    pub struct Drift {
        pub variable: Variable,
        pub rows: usize,
        pub far: usize,
        pub scale: Scale,
    }

    pub enum Variable {
        Column(usize),
        Response(usize),
    }

    pub struct Prior {
        pub penalty: Penalty,
        pub alpha: Vec<f64>,
        pub masked: Vec<usize>,
        pub links: Vec<Range<usize>>,
        pub active: bool,
    }

    pub enum Penalty {
        L2,
        L1,
        Elimination,
    }

    pub struct Memory {
        pub rng: Xoshiro,
        pub change: Vec<f64>,
        pub moments: Moments,
        pub halvings: i32,
        pub lowest: f64,
        pub epochs_since_lowest: usize,
    }

    /// The state of a xoshiro256++ generator.
    pub struct Xoshiro {
        pub s: [u64; 4],
    }

    pub struct Moments {
        pub first: Vec<f32>,
        pub second: Vec<f32>,
        pub steps: u64,
    }

    pub struct Recursion {
        pub n_inputs: usize,
        pub n_outputs: usize,
        pub alpha: f64,
        pub sites: Vec<f64>,
        pub regions: Vec<Region>,
        pub rows_seen: u64,
    }

    pub struct Region {
        pub triangle: Vec<f64>,
        pub visited: u64,
    }
}

same_structs! {
    model::Model { encoding, heads, members, support, uncertainty, resume } with on_rows;
    model::Support { features, floor, first, closed, later, outside, recent };
    model::Parts { local, overall, ranges, gaps };
    placement::Scatter { dims, sums, weight };
    model::Uncertainty { calibration, delta, needs_calibration, widens_new_levels };
    model::Calibration { scale, scores, jackknife, spreads, bias_share, independent };
    heads::Scores { sorted, count, rms };
    model::Delta { gram, alpha, rss, total_weight, observations, includes_bias } with factored;
    model::Resume { seed, streaming, weight, prior, memory, recursion, challenger, drifts };
    model::Challenger { member, average, lead, squares, weight };
    model::Drift { variable, rows, far, scale };
    objective::Prior { penalty, alpha, masked, links, active };
    solver::Memory { rng, change, moments, halvings, lowest, epochs_since_lowest };
    solver::Moments { first, second, steps };
    rbf::Recursion { n_inputs, n_outputs, alpha, sites, regions, rows_seen };
    rbf::Region { triangle, visited };
}

same_enums! {
    model::Variable { Column(column), Response(response) };
    objective::Penalty { L2, L1, Elimination };
}

impl Convert<u64> for Seed {
    fn convert(&self) -> u64 {
        self.0
    }
}

impl Convert<Seed> for u64 {
    fn convert(&self) -> Seed {
        Seed(*self)
    }
}

impl Convert<Xoshiro> for Rng {
    fn convert(&self) -> Xoshiro {
        let words: [[u8; 8]; 4] = bytemuck::cast(self.state());
        Xoshiro {
            s: words.map(u64::from_le_bytes),
        }
    }
}

impl Convert<Rng> for Xoshiro {
    fn convert(&self) -> Rng {
        Rng::from_seed(bytemuck::cast(self.s.map(u64::to_le_bytes)))
    }
}
