//! Saved models open and score with no Python.

use ogive::encoding::Cell;
use ogive::file::{self, Saved};
use ogive::model::Scorer;

#[test]
fn a_saved_model_scores_a_row_and_is_written_back_as_it_was() {
    let bytes = include_bytes!("saved/NeuralRegressor-1.ogive");
    let (Saved::Table(model), notes) = file::read(bytes).unwrap() else {
        panic!("not a regressor")
    };
    let row = [
        Cell::Number(0.5),
        Cell::Number(1000.0),
        Cell::Number(f64::NAN),
        Cell::Text("größe"),
        Cell::Number(1.0),
    ];
    let mut scorer = Scorer::default();
    // What `predict` gives in Python.
    assert!((scorer.score(&model, &row).unwrap()[0] - 0.6032713327762214).abs() < 1e-9);
    assert!(scorer.score(&model, &row[..3]).is_none());
    assert_eq!(file::write(Saved::Table(&model), &notes).unwrap(), bytes);
}
