//! A member's features, as they are stored.

use super::stored;
use crate::features;
use crate::file::convert::{Convert, same_enums, same_structs};

stored! {
    pub struct Features {
        pub inputs: Vec<Input>,
        pub tables: Vec<LookupTable>,
    }

    pub struct LookupTable {
        pub values: Vec<f64>,
        pub is_trained: bool,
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
        Lookup { table: usize },
    }
}

same_structs! {
    features::Features { inputs, tables };
    features::LookupTable { values, is_trained };
    features::Input { column, form };
}

same_enums! {
    features::Form {
        Value,
        Limited { slope, intercept, low, high },
        Soft { limit },
        Level { code, share, scale },
        Missing { share },
        Coded { share },
        Lookup { table }
    };
}
