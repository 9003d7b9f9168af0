//! The functions that a model averages.
//!
//! A *member* takes its own features of a row to outputs on the link's scale. [`Function`] is all
//! that a kind of member must do, and `member.rs` lists the kinds.

mod buffers;
mod function;
mod linear;
mod member;
mod network;
mod radial;
mod stages;

pub use buffers::{RowSpace, Source, TileSpace, add_lines};
pub use function::{Function, Network, OnRows, OnTiles, Operation};
pub use linear::Linear;
pub use member::{LoweredMember, Member, MemberKind};
pub use network::Multilayer;
pub use radial::Radial;
