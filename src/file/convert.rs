//! Between the file's types and the working ones, in both directions.
//!
//! Most pairs are alike for now, and are listed by their fields. Where a working type moves away
//! from its stored one, write its two conversions by hand, and the file stays as it is.

use std::ops::Range;

use rand::SeedableRng;

use super::schema;
use crate::dynamic::{
    Accuracy, Blend, Block, Call, Domain, DynamicMember, DynamicModel, Envelope, Gaps, Layout,
    Relation, Scales, State, System, Tap, Term, Unit,
};
use crate::encoding::{
    Column, Encoding, Kind, Levels, Numeric, Rare, Reason, Response, Scale, Tail,
};
use crate::features::{Form, Input};
use crate::kernel::loss::{Criterion, Link, Loss};
use crate::kernel::{Activation, Architecture, Basis, Kernel, Layer, Links, Shape};
use crate::model::{
    Calibration, Challenger, Delta, Drift, Member, Model, Network, Parts, Resume, Scores, Support,
    Uncertainty, Variable,
};
use crate::optim::objective::{Penalty, Prior};
use crate::optim::solver::{Memory, Moments};
use crate::random::{Rng, Seed};
use crate::rbf::placement::Scatter;
use crate::rbf::{Recursion, Region};
use crate::simd::Precision;

type Ring = crate::dynamic::Ring<f64>;

pub trait Convert<To> {
    fn convert(&self) -> To;
}

impl<From: Convert<To>, To> Convert<Vec<To>> for Vec<From> {
    fn convert(&self) -> Vec<To> {
        self.iter().map(From::convert).collect()
    }
}

impl<From: Convert<To>, To, const N: usize> Convert<[To; N]> for [From; N] {
    fn convert(&self) -> [To; N] {
        self.each_ref().map(From::convert)
    }
}

impl<From: Convert<To>, To> Convert<Option<To>> for Option<From> {
    fn convert(&self) -> Option<To> {
        self.as_ref().map(From::convert)
    }
}

impl<A: Convert<ToA>, B: Convert<ToB>, ToA, ToB> Convert<(ToA, ToB)> for (A, B) {
    fn convert(&self) -> (ToA, ToB) {
        (self.0.convert(), self.1.convert())
    }
}

/// Types that are stored as they are.
macro_rules! plain {
    ($($name:ty),*) => {$(
        impl Convert<$name> for $name {
            fn convert(&self) -> $name {
                self.to_owned()
            }
        }
    )*};
}

/// Structs with the same fields. Those after `with` are caches, which start empty.
macro_rules! structs {
    ($($name:ident { $($field:ident),* } $(with $cache:ident)?;)*) => {$(
        impl Convert<schema::$name> for $name {
            fn convert(&self) -> schema::$name {
                schema::$name { $($field: self.$field.convert()),* }
            }
        }

        impl Convert<$name> for schema::$name {
            fn convert(&self) -> $name {
                $name { $($field: self.$field.convert(),)* $($cache: Default::default())? }
            }
        }
    )*};
}

/// Enums with the same choices.
macro_rules! enums {
    ($($name:ident $choices:tt;)*) => {$(
        enums!(@from $name, to schema::$name, $choices);
        enums!(@from schema::$name, to $name, $choices);
    )*};
    (@from $from:ty, to $to:ty, { $($choice:ident $(($value:ident))? $({ $($field:ident),* })?),* }) => {
        impl Convert<$to> for $from {
            fn convert(&self) -> $to {
                type To = $to;
                match self {
                    $(Self::$choice $(($value))? $({ $($field),* })? => {
                        To::$choice $(($value.convert()))? $({ $($field: $field.convert()),* })?
                    })*
                }
            }
        }
    };
}

plain!(bool, u16, u32, u64, usize, i32, f32, f64, String, Range<usize>);

structs! {
    Encoding { columns };
    Column { name, kind };
    Numeric { centre, spread, fences, quantiles, weight, missing_share, codes, coded_share, tails };
    Tail { end, has_slip, is_populated, moves_response };
    Levels { kept, pooled, rare, has_missing, shares, trims };
    Rare { count, has_pool, fingerprints };
    Scale { centre, spread, weight };
    Response { criterion, n_outputs, scales, offset_centres };
    Criterion { loss, link };

    Member { weight, fold, inputs, basis, networks };
    Input { column, form };
    Network { architecture, weights };
    Architecture { n_inputs, hidden, n_outputs, links };
    Links { from, to, sources, nodes, has_bias, start };
    Basis { dims, count, centres, shape, scales, kernel, normalised, tail };

    Model { encoding, response, members, precision, support, uncertainty, resume } with prepared;
    Support { inputs, floor, first, closed, later, outside, recent };
    Parts { local, overall, ranges, gaps };
    Scatter { dims, sums, weight };
    Uncertainty { calibration, delta, needs_calibration, widens_new_levels };
    Calibration { scale, scores, jackknife, spreads, bias_share, independent };
    Scores { sorted, count, rms };
    Delta { gram, alpha, rss, total_weight, observations, includes_bias } with factored;
    Resume { seed, streaming, weight, prior, memory, recursion, challenger, drifts };
    Challenger { member, average, lead, squares, weight };
    Drift { variable, rows, far, scale };
    Prior { penalty, alpha, masked, links, active };
    Memory { rng, change, moments, halvings, lowest, epochs_since_lowest };
    Moments { first, second, steps };
    Recursion { n_inputs, n_outputs, alpha, sites, regions, rows_seen };
    Region { triangle, visited };

    DynamicModel { scales, members, blend, envelope, accuracy, least_history, end } with prepared;
    Blend { linear_weights, network_shares };
    Envelope { inputs, relations, outputs };
    Relation { loadings, limits };
    Accuracy { mean_squares, samples };
    Scales { encoding, inputs, outputs, domains, layout, gaps, time_unit, max_step };
    Unit { centre, scale };
    Layout { inputs, raw, outputs };
    DynamicMember { system, weights, residuals };
    System { layout, n_variables, networks, prime, history, step, warmup, predicted, is_anchored };
    Tap { variable, lag };
    Term { coefficient, tap, times };
    Call { arguments, results };
    State { rings };
    Ring { values, width, mask, time };
}

enums! {
    Kind { Numeric(numeric), Levels(levels), Ignored(reason) };
    Reason { Constant, Empty, Identifier };
    Loss { Residual { threshold, over, under }, Poisson, Log };
    Link { Identity, Log, Logit, Softmax };
    Form {
        Value,
        Limited { slope, intercept, low, high },
        Soft { limit },
        Level { code, share, scale },
        Missing { share },
        Coded { share }
    };
    Activation { Tanh, Logistic, Arctan, Linear, Gaussian, Relu };
    Shape { Spherical, Diagonal, Full };
    Kernel { Gaussian, Compact };
    Precision { Float32, Float64 };
    Penalty { L2, L1, Elimination };
    Variable { Column(column), Response(response) };
    Gaps { Any, Inputs, None };
    Domain { Real, NonNegative, Logged { floor } };
    Block {
        Network { network, from, to },
        Sum { terms, to },
        Equation { call, to },
        Mean { total, count, to }
    };
}

type StoredLayer = Vec<(schema::Activation, usize)>;

impl Convert<StoredLayer> for Layer {
    fn convert(&self) -> StoredLayer {
        self.0.convert()
    }
}

impl Convert<Layer> for StoredLayer {
    fn convert(&self) -> Layer {
        Layer(self.convert())
    }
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

impl Convert<schema::Xoshiro> for Rng {
    fn convert(&self) -> schema::Xoshiro {
        let words: [[u8; 8]; 4] = bytemuck::cast(self.state());
        schema::Xoshiro { s: words.map(u64::from_le_bytes) }
    }
}

impl Convert<Rng> for schema::Xoshiro {
    fn convert(&self) -> Rng {
        Rng::from_seed(bytemuck::cast(self.s.map(u64::to_le_bytes)))
    }
}
