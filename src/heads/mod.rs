//! Responses of each kind, and how a network's outputs stand for them.
//!
//! A model has a *head* for each response. Three counts are kept apart:
//!
//! - *responses*, the columns of y, of which a head has one;
//! - *outputs*, the numbers that a member gives, on the link's scale;
//! - *predictions*, the numbers that the user gets.
//!
//! A number has one output and one prediction. Two classes have one output, the logit, and two
//! predictions, their probabilities. The *fitting scale* is that of the standardised responses.
//!
//! [`Response`] is all that a kind of head must say, and `kinds.rs` lists the kinds.

mod classes;
mod conformal;
mod kinds;
mod list;
mod lowering;
pub mod measures;
mod numeric;
mod observed;
mod response;
mod scored;

pub use classes::Classes;
pub use conformal::{HeldOutRows, Scores};
pub use kinds::{HeadKind, LossName, LossSettings};
pub use list::{Head, Heads};
pub use lowering::{LoweredHeads, Step};
pub use numeric::Numeric;
pub use observed::{LogLinkSums, Observed, check_offset};
pub use response::{LinkScale, Response, TargetColumn, Task};
pub use scored::{SD_PER_MEDIAN, Scored, ScoredResponse};
