//! Adjustments that the settings ask of freshly learnt scales, wherever those came from.

use crate::encoding::{Encoding, Kind};
use crate::fit::settings::Settings;
use crate::heads::Heads;

/// Whether columns that do not vary are kept. Later batches may differ, and with no standardising a
/// constant is a coordinate like any other.
pub fn keeps_constants(settings: &Settings) -> bool {
    settings
        .radial()
        .map_or(settings.is_partial(), |radial| !radial.standardise)
}

pub fn suit_encoding(settings: &Settings, encoding: Encoding) -> Encoding {
    let mut encoding = encoding.ignoring(settings.identifiers());
    if settings.radial().is_some_and(|radial| !radial.standardise) {
        for column in &mut encoding.columns {
            if let Kind::Numeric(numeric) = &mut column.kind {
                numeric.spread = 1.0;
            }
        }
    }
    encoding
}

/// Ridge regression is the same on any scale of y, but a radial basis network's later rows need
/// one that is not zero.
pub fn suit_heads(settings: &Settings, heads: &Heads) -> Heads {
    heads.changed(|_, head| {
        if let Some(scale) = head
            .scale_mut()
            .filter(|scale| scale.spread == 0.0 && settings.radial().is_some())
        {
            scale.spread = 1.0;
        }
    })
}
