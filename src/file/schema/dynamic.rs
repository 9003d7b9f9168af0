//! A dynamic model, as it is stored.

use super::{Architecture, Encoding, Input, stored};
use crate::dynamic;
use crate::file::convert::{Convert, same_enums, same_structs};

stored! {
    pub struct DynamicModel {
        pub scales: Scales,
        pub members: Vec<DynamicMember>,
        pub blend: Blend,
        pub envelope: Envelope,
        pub accuracy: Accuracy,
        pub least_history: usize,
        pub end: Option<State>,
    }

    pub struct Blend {
        pub linear_weights: Vec<f64>,
        pub network_shares: Vec<f64>,
    }

    pub struct Envelope {
        pub inputs: Vec<Option<Unit>>,
        pub relations: Vec<Relation>,
        pub outputs: Vec<Option<Unit>>,
    }

    pub struct Relation {
        pub loadings: Vec<f64>,
        pub limits: Unit,
    }

    pub struct Accuracy {
        pub mean_squares: Vec<Vec<f64>>,
        pub samples: usize,
    }

    pub enum Domain {
        Real,
        NonNegative,
        Logged { floor: f64 },
    }

    pub struct Scales {
        pub encoding: Encoding,
        pub inputs: Vec<Input>,
        pub outputs: Vec<Unit>,
        pub domains: Vec<Domain>,
        pub layout: Layout,
        pub gaps: Gaps,
        pub time_unit: f64,
        pub max_step: f64,
    }

    pub struct Unit {
        pub centre: f64,
        pub scale: f64,
    }

    pub struct Layout {
        pub inputs: usize,
        pub raw: usize,
        pub outputs: usize,
    }

    pub enum Gaps {
        Any,
        Inputs,
        None,
    }

    pub struct DynamicMember {
        pub system: System,
        pub weights: Vec<f64>,
        pub residuals: Vec<f64>,
    }

    pub struct System {
        pub layout: Layout,
        pub n_variables: usize,
        pub networks: Vec<Architecture>,
        pub prime: Vec<Block>,
        pub history: usize,
        pub step: Vec<Block>,
        pub warmup: usize,
        pub predicted: usize,
        pub is_anchored: bool,
    }

    pub enum Block {
        Network { network: usize, from: Vec<Tap>, to: usize },
        Sum { terms: Vec<Term>, to: usize },
        Equation { call: Call, to: usize },
        Mean { total: usize, count: usize, to: usize },
    }

    pub struct Tap {
        pub variable: usize,
        pub lag: usize,
    }

    pub struct Term {
        pub coefficient: f64,
        pub tap: Tap,
        pub times: Option<usize>,
    }

    pub struct Call {
        pub arguments: Vec<(Tap, Unit)>,
        pub results: Vec<Unit>,
    }

    pub struct State {
        pub rings: Vec<Ring>,
    }

    pub struct Ring {
        pub values: Vec<f64>,
        pub width: usize,
        pub mask: usize,
        pub time: usize,
    }
}

same_structs! {
    dynamic::DynamicModel { scales, members, blend, envelope, accuracy, least_history, end } with prepared;
    dynamic::Blend { linear_weights, network_shares };
    dynamic::Envelope { inputs, relations, outputs };
    dynamic::Relation { loadings, limits };
    dynamic::Accuracy { mean_squares, samples };
    dynamic::Scales { encoding, inputs, outputs, domains, layout, gaps, time_unit, max_step };
    dynamic::Unit { centre, scale };
    dynamic::Layout { inputs, raw, outputs };
    dynamic::DynamicMember { system, weights, residuals };
    dynamic::System { layout, n_variables, networks, prime, history, step, warmup, predicted, is_anchored };
    dynamic::Tap { variable, lag };
    dynamic::Term { coefficient, tap, times };
    dynamic::Call { arguments, results };
    dynamic::State { rings };
    ring::Ring { values, width, mask, time };
}

same_enums! {
    dynamic::Domain { Real, NonNegative, Logged { floor } };
    dynamic::Gaps { Any, Inputs, None };
    dynamic::Block {
        Network { network, from, to },
        Sum { terms, to },
        Equation { call, to },
        Mean { total, count, to }
    };
}

/// The working ring is generic, and only this kind is stored.
mod ring {
    pub type Ring = crate::dynamic::Ring<f64>;
}
