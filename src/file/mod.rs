//! The model file: MessagePack, with a format version and a checksum. `docs/format.md` describes it.
//!
//! The body is the serde form of the fitted types, with fields by name. Changing one changes the
//! format: raise [`VERSION`], migrate the older form, and keep `tests/saved/` opening.

mod check;

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;

use crate::dynamic::DynamicModel;
use crate::error::{Error, Result, ensure};
use crate::model::Model;

pub const VERSION: u32 = 1;
/// An array of four, whose first entry is the text "ogive".
pub const MAGIC: &[u8] = b"\x94\xa5ogive";
/// Far deeper than any model is nested.
const DEPTH: usize = 32;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Saved<Table = Box<Model>, Dynamic = Box<DynamicModel>> {
    Table(Table),
    Dynamic(Dynamic),
}

#[derive(Serialize, Deserialize)]
struct Body<Model, Notes> {
    model: Model,
    /// JSON that the Python interface keeps: names, labels, measures and parameters.
    notes: Notes,
}

fn envelope(body: &[u8]) -> Vec<u8> {
    let whole = ("ogive", VERSION, Bytes::new(body), crc32fast::hash(body));
    rmp_serde::to_vec(&whole).expect("writing to memory does not fail")
}

pub fn write(model: Saved<&Model, &DynamicModel>, notes: &str) -> Result<Vec<u8>> {
    let body = rmp_serde::to_vec_named(&Body { model, notes })
        .map_err(|error| Error::File(error.to_string()))?;
    crate::limits::check(body.len(), u32::MAX as usize, "bytes in a model file")?;
    Ok(envelope(&body))
}

/// The model, and its notes.
pub fn read(bytes: &[u8]) -> Result<(Saved, String)> {
    let cut =
        || Error::File(format!("the model file is cut short: it ends after {} bytes", bytes.len()));
    let altered =
        |why: &str| Error::File(format!("the model file has been altered or damaged: {why}"));
    let Some(rest) = bytes.strip_prefix(MAGIC) else {
        return Err(if MAGIC.starts_with(bytes) {
            cut()
        } else {
            Error::File("this is not an ogive model file".into())
        });
    };
    let explain = |error: rmp_serde::decode::Error| match error {
        rmp_serde::decode::Error::InvalidMarkerRead(_)
        | rmp_serde::decode::Error::InvalidDataRead(_) => cut(),
        _ => altered("its header cannot be read"),
    };
    let mut parser = rmp_serde::Deserializer::from_read_ref(rest);
    let version = u32::deserialize(&mut parser).map_err(explain)?;
    ensure!(
        version <= VERSION,
        File,
        "the model file is of format version {version}, which is newer than the {VERSION} that \
         ogive {} reads. Upgrade ogive",
        env!("CARGO_PKG_VERSION")
    );
    let (body, _) = <&Bytes>::deserialize(&mut parser)
        .and_then(|body| Ok((body, u32::deserialize(&mut parser)?)))
        .map_err(explain)?;
    if envelope(body) != bytes {
        return Err(altered("its checksum does not match"));
    }
    let mut parser = rmp_serde::Deserializer::from_read_ref(&body[..]);
    parser.set_max_depth(DEPTH);
    let Body { model, notes } =
        Body::deserialize(&mut parser).map_err(|error| altered(&error.to_string()))?;
    let model: Saved = model;
    let is_sound = match &model {
        Saved::Table(model) => check::table_model(model),
        Saved::Dynamic(model) => check::dynamic_model(model),
    };
    if is_sound { Ok((model, notes)) } else { Err(altered("its parts do not fit together")) }
}
