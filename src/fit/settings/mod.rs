//! What the user asked for. [`Parameters`] are as given, and checking them is the only way to
//! [`Settings`], in which nothing is idle or at odds. `None` and `Auto` leave a choice to the library.

mod check;
mod checked;
mod methods;
mod parameters;

pub use check::OF_ONE_NETWORK;
pub use checked::{Call, Settings};
pub use methods::{
    Alpha, Centres, CommitteeSettings, EarlyStopping, Effort, FitMethod, NetworkSettings,
    ProjectionSettings, Pruning, RadialSettings, Refinement, Shapes, Variant, Width,
};
pub use parameters::Parameters;
