//! Columns, as they are stored.

use super::stored;
use crate::encoding;
use crate::file::convert::{Convert, same_enums, same_structs};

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

}

same_structs! {
    encoding::Encoding { columns };
    encoding::Column { name, kind };
    encoding::Numeric { centre, spread, fences, quantiles, weight, missing_share, codes, coded_share, tails };
    encoding::Tail { end, has_slip, is_populated, moves_response };
    encoding::Levels { kept, pooled, rare, has_missing, shares, trims };
    encoding::Rare { count, has_pool, fingerprints };
    encoding::Scale { centre, spread, weight };
}

same_enums! {
    encoding::Kind { Numeric(numeric), Levels(levels), Ignored(reason) };
    encoding::Reason { Constant, Empty, Identifier };
}
