//! The files of earlier releases open and answer as they did, with no Python.

use std::path::PathBuf;

use ndarray::{Array2, ArrayView1};
use ogive::dynamic::{Runner, Series};
use ogive::encoding::{Cell, Cells, Table};
use ogive::file::{self, Saved};
use ogive::model::Scorer;
use ogive::parallel::Job;
use serde_json::Value;

fn released(name: &str) -> Vec<u8> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/saved/0.1.0");
    std::fs::read(folder.join(name)).unwrap()
}

fn written(model: &Saved, notes: &str) -> Vec<u8> {
    let model = match model {
        Saved::Table(model) => Saved::Table(&**model),
        Saved::Dynamic(model) => Saved::Dynamic(&**model),
    };
    file::write(model, notes).unwrap()
}

/// Flattened, with NaN for null.
fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(values) => values.iter().flat_map(numbers).collect(),
        Value::Bool(flag) => vec![f64::from(*flag)],
        other => vec![other.as_f64().unwrap_or(f64::NAN)],
    }
}

enum Column {
    Numbers(Vec<f64>),
    Text { codes: Vec<i32>, names: Vec<String> },
}

/// Of a table in pandas' `split` form.
fn columns(table: &Value) -> Vec<Column> {
    let rows = table["data"].as_array().unwrap();
    let column = |index: usize| {
        let cells = rows.iter().map(|row| &row[index]);
        if !cells.clone().any(Value::is_string) {
            return Column::Numbers(cells.flat_map(numbers).collect());
        }
        let code = |(cell, row): (&Value, i32)| if cell.is_null() { -1 } else { row };
        Column::Text {
            codes: cells.clone().zip(0..).map(code).collect(),
            names: cells
                .map(|cell| cell.as_str().unwrap_or_default().into())
                .collect(),
        }
    };
    (0..table["columns"].as_array().unwrap().len())
        .map(column)
        .collect()
}

fn answer(model: &Saved, method: &str, arguments: &Value) -> Option<Vec<f64>> {
    let given = arguments
        .as_array()
        .unwrap()
        .iter()
        .find(|each| each.is_object())
        .unwrap();
    let columns = columns(given);
    let cells = columns.iter().map(|column| match column {
        Column::Numbers(values) => Cells::F64(ArrayView1::from(values)),
        Column::Text { codes, names } => Cells::Levels {
            codes: ArrayView1::from(codes),
            names,
        },
    });
    let rows = given["data"].as_array().unwrap().len();
    let table = Table {
        rows,
        columns: cells.collect(),
        whole: None,
    };
    let job = &Job::new(Some(1), 0, None);
    match (model, method) {
        (Saved::Table(model), "predict" | "predict_proba") => {
            Some(model.predict(job, &table, None).unwrap().0)
        }
        (Saved::Table(model), "extrapolation") => {
            Some(model.extrapolation(job, &table, false).unwrap())
        }
        (Saved::Dynamic(model), "simulate") => {
            let y0 = numbers(&arguments[1]);
            let y0 = Array2::from_shape_vec((y0.len(), 1), y0).unwrap();
            let whole = 0..rows;
            let experiments = std::slice::from_ref(&whole);
            let series = Series {
                u: table,
                y: y0.view(),
                times: None,
                experiments,
            };
            Some(
                Runner {
                    job,
                    model,
                    equation: None,
                }
                .simulate(&series)
                .unwrap()
                .for_user(&model.scales),
            )
        }
        // Intervals, sets and forecasts are finished in Python.
        _ => None,
    }
}

#[test]
fn every_released_file_answers_as_recorded_and_again_once_rewritten() {
    let recorded: Value = serde_json::from_slice(&released("answers.json")).unwrap();
    for (name, calls) in recorded.as_object().unwrap() {
        let (model, notes) = file::read(&released(&format!("{name}.ogive"))).unwrap();
        let bytes = written(&model, &notes);
        let (again, _) = file::read(&bytes).unwrap();
        assert_eq!(written(&again, &notes), bytes, "{name}");

        let mut checked = 0;
        for (method, call) in calls.as_object().unwrap() {
            let Some(found) = answer(&model, method, &call["arguments"]) else {
                continue;
            };
            let expected = numbers(&call["answer"]);
            assert_eq!(found.len(), expected.len(), "{name}.{method}");
            for (found, expected) in found.iter().zip(expected) {
                assert!(
                    (found - expected).abs() < 1e-4,
                    "{name}.{method}: {found}, {expected}"
                );
            }
            assert_eq!(answer(&again, method, &call["arguments"]), Some(found));
            checked += 1;
        }
        assert!(checked > 0, "{name}");
    }
    assert!(matches!(
        file::read(&released("hybrid.ogive")),
        Ok((Saved::Dynamic(_), _))
    ));
}

#[test]
fn a_saved_model_scores_one_row() {
    let bytes = include_bytes!("saved/NeuralRegressor-1.ogive");
    let (Saved::Table(model), _) = file::read(bytes).unwrap() else {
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
}
