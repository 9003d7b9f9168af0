//! Members and their parts, as they are stored.

use super::{Features, stored};
use crate::file::convert::{Convert, same_enums, same_structs};
use crate::{kernel, members, simd};

stored! {
    pub struct Member {
        pub weight: f64,
        pub fold: Option<usize>,
        pub features: Features,
        pub precision: Precision,
        pub kind: MemberKind,
    }

    #[derive(Clone, Copy)]
    pub enum Precision {
        Float32,
        Float64,
    }

    pub enum MemberKind {
        Network(Multilayer),
        Radial(Radial),
        Linear(Linear),
    }

    pub struct Multilayer {
        pub stages: Vec<Network>,
    }

    pub struct Radial {
        pub basis: Basis,
        pub network: Network,
    }

    pub struct Linear {
        pub network: Network,
    }

    pub struct Network {
        pub architecture: Architecture,
        pub weights: Vec<f64>,
    }

    pub struct Architecture {
        pub n_inputs: usize,
        /// For each layer, runs of nodes that share an activation.
        pub hidden: Vec<Vec<(Activation, usize)>>,
        pub n_outputs: usize,
        pub links: Vec<Links>,
    }

    pub enum Activation {
        Tanh,
        Logistic,
        Arctan,
        Linear,
        Gaussian,
        Relu,
    }

    pub struct Links {
        pub from: usize,
        pub to: usize,
        pub sources: usize,
        pub nodes: usize,
        pub has_bias: bool,
        pub start: usize,
    }

    pub struct Basis {
        pub dims: usize,
        pub count: usize,
        pub centres: Vec<f64>,
        pub shape: Shape,
        pub scales: Vec<f64>,
        pub kernel: Kernel,
        pub normalised: bool,
        pub tail: bool,
    }

    pub enum Shape {
        Spherical,
        Diagonal,
        Full,
    }

    pub enum Kernel {
        Gaussian,
        Compact,
    }
}

same_structs! {
    members::Member { weight, fold, features, precision, kind };
    members::Multilayer { stages };
    members::Radial { basis, network };
    members::Linear { network };
    members::Network { architecture, weights };
    kernel::Architecture { n_inputs, hidden, n_outputs, links };
    kernel::Links { from, to, sources, nodes, has_bias, start };
    kernel::Basis { dims, count, centres, shape, scales, kernel, normalised, tail };
}

same_enums! {
    members::MemberKind { Network(own), Radial(own), Linear(own) };
    simd::Precision { Float32, Float64 };
    kernel::Activation { Tanh, Logistic, Arctan, Linear, Gaussian, Relu };
    kernel::Shape { Spherical, Diagonal, Full };
    kernel::Kernel { Gaussian, Compact };
}

type StoredLayer = Vec<(Activation, usize)>;

impl Convert<StoredLayer> for kernel::Layer {
    fn convert(&self) -> StoredLayer {
        self.0.convert()
    }
}

impl Convert<kernel::Layer> for StoredLayer {
    fn convert(&self) -> kernel::Layer {
        kernel::Layer(self.convert())
    }
}
