//! Columns and responses, as they are stored.

use super::stored;

stored! {
    pub struct Encoding {
        pub columns: Vec<Column>,
    }

    pub struct Column {
        pub name: String,
        pub kind: Kind,
    }

    pub enum Kind {
        Numeric(Numeric),
        Levels(Levels),
        Ignored(Reason),
    }

    pub enum Reason {
        Constant,
        Empty,
        Identifier,
    }

    pub struct Numeric {
        pub centre: f64,
        pub spread: f64,
        pub fences: [f64; 2],
        pub quantiles: Vec<f64>,
        pub weight: f64,
        pub missing_share: f64,
        pub codes: Vec<f64>,
        pub coded_share: f64,
        pub tails: [Option<Tail>; 2],
    }

    pub struct Tail {
        pub end: f64,
        pub has_slip: bool,
        pub is_populated: bool,
        pub moves_response: bool,
    }

    pub struct Levels {
        pub kept: Vec<String>,
        pub pooled: Vec<String>,
        pub rare: Rare,
        pub has_missing: bool,
        pub shares: Vec<f64>,
        pub trims: bool,
    }

    pub struct Rare {
        pub count: usize,
        pub has_pool: bool,
        pub fingerprints: Vec<(u32, u16)>,
    }

    pub struct Scale {
        pub centre: f64,
        pub spread: f64,
        pub weight: f64,
    }

    pub struct Response {
        pub criterion: Criterion,
        pub n_outputs: usize,
        pub scales: Vec<Scale>,
        pub offset_centres: Vec<f64>,
    }

    pub struct Criterion {
        pub loss: Loss,
        pub link: Link,
    }

    pub enum Loss {
        Residual { threshold: f64, over: f64, under: f64 },
        Poisson,
        Log,
    }

    pub enum Link {
        Identity,
        Log,
        Logit,
        Softmax,
    }
}
