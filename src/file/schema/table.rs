//! A model of a table, as it is stored.

use std::ops::Range;

use super::{Basis, Encoding, Input, Member, Response, Scale, stored};

stored! {
    pub struct Model {
        pub encoding: Encoding,
        pub response: Response,
        pub members: Vec<Member>,
        pub precision: Precision,
        pub support: Support,
        pub uncertainty: Uncertainty,
        pub resume: Resume,
    }

    pub enum Precision {
        Float32,
        Float64,
    }

    pub struct Support {
        pub inputs: Vec<Input>,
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
