//! Loads a saved model and scores one row, with no Python.
//!
//! cargo run --example score -- model.ogive 1.5 "" owner
//!
//! The cells are in the order of the model's columns, and an empty one is missing.

use std::error::Error;

use ogive::encoding::{Cell, Kind};
use ogive::file::{self, Saved};
use ogive::model::Scorer;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (path, texts) = arguments
        .split_first()
        .ok_or("usage: score MODEL CELL...")?;
    let (Saved::Table(model), _) = file::read(&std::fs::read(path)?)? else {
        return Err("this example is for regressors and classifiers".into());
    };
    let mut cells = Vec::new();
    for (text, column) in texts.iter().zip(&model.encoding.columns) {
        cells.push(match column.kind {
            Kind::Numeric(_) if !text.is_empty() => Cell::Number(text.parse()?),
            _ if text.is_empty() => Cell::Number(f64::NAN),
            _ => Cell::Text(text),
        });
    }
    let mut scorer = Scorer::default();
    let answer = scorer
        .score(&model, &cells)
        .ok_or("a cell is absent, or new to the model")?;
    println!("{answer:?}");
    Ok(())
}
