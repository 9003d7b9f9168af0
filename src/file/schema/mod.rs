//! What the current version of the file holds, as types of its own. They are for nothing else.
//!
//! A name here is a name in the file, so any change makes a new version: raise `VERSION`, keep the
//! types as they were in a module for the old version, and migrate from those. The working types
//! are free to change, since only the conversions beside these types read them.

mod dynamic;
mod encoding;
mod features;
mod heads;
mod members;
mod table;

pub use dynamic::*;
pub use encoding::*;
pub use features::*;
pub use heads::*;
pub use members::*;
pub use table::*;

/// Declares types that are written with their fields and choices by name.
macro_rules! stored {
    ($($item:item)*) => {
        $(
            #[derive(serde::Serialize, serde::Deserialize)]
            #[serde(rename_all = "snake_case")]
            $item
        )*
    };
}
pub(super) use stored;

stored! {
    pub struct Body {
        pub model: Saved,
        /// JSON that the Python interface keeps: names, labels, measures and parameters.
        pub notes: String,
    }

    pub enum Saved {
        Table(Box<Model>),
        Dynamic(Box<DynamicModel>),
    }
}
