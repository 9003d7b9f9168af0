//! Members and their parts, as they are stored.

use super::stored;

stored! {
    pub struct Member {
        pub weight: f64,
        pub fold: Option<usize>,
        pub inputs: Vec<Input>,
        pub basis: Option<Basis>,
        pub networks: Vec<Network>,
    }

    pub struct Input {
        pub column: usize,
        pub form: Form,
    }

    pub enum Form {
        Value,
        Limited { slope: f64, intercept: f64, low: f64, high: f64 },
        Soft { limit: f64 },
        Level { code: u32, share: f64, scale: f64 },
        Missing { share: f64 },
        Coded { share: f64 },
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
