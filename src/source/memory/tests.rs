//! Whole fits of what no estimator asks for yet: mixed heads, and a trained lookup table.

use ndarray::{Array1, Array2};
use rand::RngExt;
use serde_json::json;

use super::*;
use crate::encoding::{Cells, Table};
use crate::features::{Features, Form, Input, LookupTable};
use crate::file::{self, Saved};
use crate::fit::context::{FitContext, RowSource};
use crate::fit::pipeline::EncodedRows;
use crate::fit::settings::Settings;
use crate::fit::spec::{NetworkShape, NetworkSpec, RunRows};
use crate::fit::split::Order;
use crate::heads::measures::Measures;
use crate::heads::{HeadKind, LossName, LossSettings};
use crate::kernel::{Activation, Layer};
use crate::optim::solver::Stopping;
use crate::random::Seed;
use crate::simd::Precision;

const ROWS: usize = 600;
const LEVELS: usize = 6;
/// What each level adds to the number.
const EFFECTS: [f64; LEVELS] = [0.0, 2.0, -1.0, 0.5, -2.0, 1.0];
const NOISE: f64 = 0.1;

/// A number and a level, with three responses to them: a number, a class of three and a count.
struct Sample {
    x: Array1<f64>,
    codes: Array1<i32>,
    levels: Vec<String>,
    y: Array2<f64>,
}

impl Sample {
    fn new() -> Self {
        let mut rng = Seed(3).rng();
        let x = Array1::from_shape_fn(ROWS, |_| rng.random_range(-2.0..2.0f64));
        let codes = Array1::from_shape_fn(ROWS, |_| rng.random_range(0..LEVELS as i32));
        let y = Array2::from_shape_fn((ROWS, 3), |(row, response)| {
            let noise = rng.random_range(-NOISE..NOISE);
            match response {
                0 => 100.0 + x[row].powi(2) + EFFECTS[codes[row] as usize] + noise,
                1 => f64::from(x[row] + noise > -0.7) + f64::from(x[row] + noise > 0.7),
                _ => (2.0 + x[row] + noise).exp().round(),
            }
        });
        Self {
            x,
            codes,
            levels: (0..LEVELS).map(|level| format!("level {level}")).collect(),
            y,
        }
    }

    fn table(&self) -> Table<'_> {
        let levels = Cells::Levels {
            codes: self.codes.view(),
            names: &self.levels,
        };
        Table {
            rows: ROWS,
            columns: vec![Cells::F64(self.x.view()), levels],
            whole: None,
        }
    }

    /// `hidden` is null for the committee.
    fn with_request<R>(
        &self,
        hidden: serde_json::Value,
        task: impl FnOnce(&Job, &Request) -> R,
    ) -> R {
        let parameters = json!({
            "estimator": {"neural": {
                "hidden": hidden, "names_activations": false, "effort": "normal",
                "activation": "tanh", "skip": false, "alpha": "auto", "penalty": "l2",
                "ard": false, "dropout": 0.0, "early_stopping": "auto", "linear_start": false,
                "n_init": 1, "boost": 0, "boost_rate": 0.1, "warm_start": false,
                "precision": "float64",
            }},
            "loss": "squared_error", "quantile": 0.5, "partial": false, "follows_fit": false,
            "validates": true, "seed": 0, "changed": {},
        });
        let losses = [LossName::SquaredError, LossName::LogLoss, LossName::Poisson];
        let head = |loss| -> HeadKind { LossSettings::new(loss, None, 0.5).unwrap().head(3) };
        let request = Request {
            settings: &Settings::new(&serde_json::from_value(parameters).unwrap()).unwrap(),
            names: &["x", "level"].map(String::from),
            tables: &[self.table()],
            centres: None,
            response_names: &["number", "class", "count"].map(String::from),
            observed: Observed {
                y: self.y.view(),
                offset: None,
                weights: None,
            },
            sample_weights: None,
            heads: losses.into_iter().map(head).collect(),
            roles: None,
            fraction: None,
            folds: Vec::new(),
            groups: None,
            order: Order::Shuffled,
            previous: None,
        };
        task(&Job::new(Some(1), 0, None), &request)
    }
}

fn reopened(model: &Model) -> Model {
    match file::read(&file::write(Saved::Table(model), "").unwrap())
        .unwrap()
        .0
    {
        Saved::Table(model) => *model,
        Saved::Dynamic(_) => panic!("a model of a table came back as a dynamic one"),
    }
}

#[test]
fn one_model_fits_a_number_a_class_and_a_count() {
    let sample = Sample::new();
    for hidden in [json!(null), json!([[["tanh", 8]]])] {
        sample.with_request(hidden, |job, request| {
            let (model, summary) = fit(job, request).unwrap();
            assert_eq!(model.heads.n_outputs(), 5);
            for (role, measures) in &summary.findings.measures {
                let [
                    Measures::Continuous(number),
                    Measures::Categorical(class),
                    Measures::Continuous(count),
                ] = &measures[..]
                else {
                    panic!("the measures are not those of the heads: {measures:?}");
                };
                assert!(number.r2 > 0.95, "{role:?}: {number:?}");
                assert!(class.misclassification < 0.08, "{role:?}: {class:?}");
                assert!(count.r2 > 0.95, "{role:?}: {count:?}");
            }
            let predictions = model.predict(job, &sample.table(), None).unwrap().0;
            for row in predictions.chunks(5) {
                assert!((row[1..4].iter().sum::<f64>() - 1.0).abs() < 1e-12);
                assert!(row[0] > 90.0 && row[4] > 0.0);
            }
            assert_eq!(
                reopened(&model)
                    .predict(job, &sample.table(), None)
                    .unwrap()
                    .0,
                predictions
            );
        });
    }
}

/// Runs `task` with a network that reads x and a table of the level, which starts near zero.
fn with_embedding(task: impl FnOnce(&FitContext, &NetworkSpec, &[u32])) {
    Sample::new().with_request(json!(null), |job, request| {
        let roles = &Roles::new(job, request).unwrap();
        let mut rows = TableRows {
            job,
            request,
            previous: None,
            observed: &request.observed,
            roles,
        };
        let scales = rows.learn_scales().unwrap();
        let storage = Storage {
            precision: Precision::Float64,
            for_batches: false,
        };
        let rows = rows.encode(&scales, storage).unwrap();
        let context = rows.context(&scales);
        let values = (0..LEVELS).map(|level| 0.01 * level as f64).collect();
        let features = Features {
            inputs: vec![
                Input {
                    column: 0,
                    form: Form::Value,
                },
                Input {
                    column: 1,
                    form: Form::Lookup { table: 0 },
                },
            ],
            tables: vec![LookupTable {
                values,
                is_trained: true,
            }],
        };
        let hidden = vec![Layer(vec![(Activation::Tanh, 6), (Activation::Linear, 1)])];
        let shape = NetworkShape::new(features, hidden, &scales.heads).unwrap();
        let stopping = Stopping {
            max_iter: 400,
            tol: 0.0,
            patience: usize::MAX,
        };
        let spec = NetworkSpec {
            stopping,
            ..NetworkSpec::plain(&context, shape)
        };
        task(&context, &spec, rows.plan().train);
    });
}

#[test]
fn the_gradient_of_mixed_heads_and_a_table_matches_finite_differences() {
    with_embedding(|context, spec, rows| {
        let weights = spec.random_start(context, Seed(1)).weights;
        assert_eq!(weights.len(), spec.architecture.n_weights() + LEVELS);
        let mut objective =
            context
                .source
                .objective(context.job, spec.network_loss(context.heads), rows);
        let mut gradient = vec![0.0; weights.len()];
        objective.evaluate(&weights, Some(&mut gradient)).unwrap();
        let step = 1e-5;
        for (index, slope) in gradient.iter().enumerate() {
            let mut moved_by = |change: f64| {
                let mut moved = weights.clone();
                moved[index] += change;
                objective.evaluate(&moved, None).unwrap()
            };
            let expected = (moved_by(step) - moved_by(-step)) / (2.0 * step);
            assert!(expected.abs() > 1e-4, "weight {index} has no effect");
            assert!(
                (slope - expected).abs() < 1e-5 * (1.0 + expected.abs()),
                "{index}: {slope}, {expected}"
            );
        }
    });
}

#[test]
fn a_trained_table_learns_the_effects_of_the_levels() {
    with_embedding(|context, spec, rows| {
        let start = spec.random_start(context, Seed(1));
        let member = spec.member(
            spec.train(context, RunRows::all(rows), start)
                .unwrap()
                .weights,
        );
        let learnt = &member.features.tables[0].values;
        // They are known only up to a change of scale.
        let sign = (learnt[1] - learnt[0]).signum();
        let mut levels = Vec::from_iter(0..LEVELS);
        levels.sort_by(|&a, &b| (sign * learnt[a]).total_cmp(&(sign * learnt[b])));
        assert!(
            levels.is_sorted_by_key(|&level| EFFECTS[level]),
            "{learnt:?}"
        );
    });
}
