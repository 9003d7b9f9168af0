//! Heads, as they are stored. Their ranges of outputs follow from their order.

use super::{Scale, stored};
use crate::file::convert::{Convert, same_enums, same_structs};
use crate::heads;
use crate::kernel::loss;

stored! {
    pub enum HeadKind {
        Numeric(NumericHead),
        Classes(Classes),
    }

    pub struct NumericHead {
        pub criterion: Criterion,
        pub scale: Scale,
        pub offset_centre: f64,
    }

    pub struct Classes {
        pub count: usize,
    }

    #[derive(Clone, Copy)]
    pub struct Criterion {
        pub loss: Loss,
        pub link: Link,
    }

    #[derive(Clone, Copy)]
    pub enum Loss {
        Residual { threshold: f64, over: f64, under: f64 },
        Poisson,
        Log,
    }

    #[derive(Clone, Copy)]
    pub enum Link {
        Identity,
        Log,
        Logit,
        Softmax,
    }
}

same_structs! {
    renamed::NumericHead { criterion, scale, offset_centre };
    heads::Classes { count };
    loss::Criterion { loss, link };
}

same_enums! {
    heads::HeadKind { Numeric(head), Classes(head) };
    loss::Loss { Residual { threshold, over, under }, Poisson, Log };
    loss::Link { Identity, Log, Logit, Softmax };
}

/// In the schema, `Numeric` is a kind of column.
mod renamed {
    pub use crate::heads::Numeric as NumericHead;
}

impl Convert<Vec<HeadKind>> for heads::Heads {
    fn convert(&self) -> Vec<HeadKind> {
        self.iter().map(|head| head.kind.convert()).collect()
    }
}

impl Convert<heads::Heads> for Vec<HeadKind> {
    fn convert(&self) -> heads::Heads {
        self.iter()
            .map(Convert::<heads::HeadKind>::convert)
            .collect()
    }
}
