//! The model file: MessagePack, with a format version and a checksum. `docs/format.md` describes it.
//!
//! The body is made of the types in `schema`, which are converted to and from the working ones.

mod check;
mod convert;
mod schema;
mod version_1;

use convert::Convert;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_bytes::Bytes;

use crate::dynamic::DynamicModel;
use crate::error::{Error, Result, ensure};
use crate::limits;
use crate::model::Model;

pub const VERSION: u32 = 2;
/// An array of four, whose first entry is the text "ogive".
pub const MAGIC: &[u8] = b"\x94\xa5ogive";
/// Far deeper than any model is nested.
const DEPTH: usize = 32;

#[derive(Debug)]
pub enum Saved<Table = Box<Model>, Dynamic = Box<DynamicModel>> {
    Table(Table),
    Dynamic(Dynamic),
}

fn envelope(version: u32, body: &[u8]) -> Vec<u8> {
    let whole = ("ogive", version, Bytes::new(body), crc32fast::hash(body));
    rmp_serde::to_vec(&whole).expect("writing to memory does not fail")
}

pub fn write(model: Saved<&Model, &DynamicModel>, notes: &str) -> Result<Vec<u8>> {
    let model = match model {
        Saved::Table(model) => schema::Saved::Table(Box::new(model.convert())),
        Saved::Dynamic(model) => schema::Saved::Dynamic(Box::new(model.convert())),
    };
    let body = rmp_serde::to_vec_named(&schema::Body {
        model,
        notes: notes.into(),
    })
    .map_err(|error| Error::File(error.to_string()))?;
    limits::check(body.len(), u32::MAX as usize, "bytes in a model file")?;
    Ok(envelope(VERSION, &body))
}

fn altered(why: &str) -> Error {
    Error::File(format!("the model file has been altered or damaged: {why}"))
}

/// The format version, and the body, whose checksum matches.
pub fn open(bytes: &[u8]) -> Result<(u32, &[u8])> {
    let cut = || {
        Error::File(format!(
            "the model file is cut short: it ends after {} bytes",
            bytes.len()
        ))
    };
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
    let body = <&Bytes>::deserialize(&mut parser).map_err(explain)?;
    u32::deserialize(&mut parser).map_err(explain)?;
    if envelope(version, body) != bytes {
        return Err(altered("its checksum does not match"));
    }
    Ok((version, body))
}

fn parse<Body: DeserializeOwned>(body: &[u8]) -> Result<Body> {
    let mut parser = rmp_serde::Deserializer::from_read_ref(body);
    parser.set_max_depth(DEPTH);
    Body::deserialize(&mut parser).map_err(|error| altered(&error.to_string()))
}

/// The model of a file of any version so far, and its notes as they were written.
pub fn read(bytes: &[u8]) -> Result<(Saved, String)> {
    // The stored types, a migrated copy and the working types, each wider than the file.
    limits::room_for_bytes(bytes.len().saturating_mul(6))?;
    let schema::Body { model, notes } = match open(bytes)? {
        (1, body) => parse::<version_1::Body>(body)?.into(),
        (VERSION, body) => parse(body)?,
        _ => return Err(altered("there is no such format version")),
    };
    let model: Saved = match model {
        schema::Saved::Table(model) => Saved::Table(Box::new(model.convert())),
        schema::Saved::Dynamic(model) => Saved::Dynamic(Box::new(model.convert())),
    };
    let is_sound = match &model {
        Saved::Table(model) => check::table_model(model),
        Saved::Dynamic(model) => check::dynamic_model(model),
    };
    if is_sound {
        Ok((model, notes))
    } else {
        Err(altered("its parts do not fit together"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RELEASED: &[u8] = include_bytes!("../../tests/saved/0.1.0/least_squares.ogive");

    fn complaint(bytes: &[u8]) -> String {
        read(bytes).unwrap_err().to_string()
    }

    fn released_model() -> Model {
        match read(RELEASED).unwrap().0 {
            Saved::Table(model) => *model,
            Saved::Dynamic(_) => panic!("the file is of a table"),
        }
    }

    #[test]
    fn a_migrated_model_is_written_in_the_current_version_and_then_stays_the_same() {
        assert_eq!(open(RELEASED).unwrap().0, 1);
        let written = write(Saved::Table(&released_model()), "notes").unwrap();
        assert_eq!(open(&written).unwrap().0, VERSION);
        let (Saved::Table(model), notes) = read(&written).unwrap() else {
            panic!("not a table")
        };
        assert_eq!(write(Saved::Table(&model), &notes).unwrap(), written);
    }

    #[test]
    fn a_file_that_is_cut_anywhere_says_so() {
        for length in 0..RELEASED.len() {
            assert!(
                complaint(&RELEASED[..length]).contains("cut short"),
                "at {length}"
            );
        }
    }

    #[test]
    fn a_change_to_any_byte_is_refused() {
        for position in 0..RELEASED.len() {
            let mut bytes = RELEASED.to_vec();
            bytes[position] ^= 0x10;
            assert!(read(&bytes).is_err(), "at {position}");
        }
    }

    #[test]
    fn a_newer_version_asks_for_an_upgrade() {
        assert!(complaint(&envelope(VERSION + 1, b"anything")).contains("Upgrade ogive"));
    }

    #[test]
    fn parts_that_do_not_fit_are_refused_though_the_checksum_is_right() {
        let mut model = released_model();
        model.members[0].network_mut().unwrap().weights.pop();
        assert!(complaint(&write(Saved::Table(&model), "").unwrap()).contains("do not fit"));
    }
}
