//! Every instruction set agrees with the portable code. This needs no Python, so it also runs
//! under an emulator of another processor.

use ogive::data::{Data, Matrix, Rows};
use ogive::kernel::loss::Criterion;
use ogive::kernel::{Activation, Architecture, Layer};
use ogive::optim::objective::{Setup, feedforward};
use ogive::parallel::Job;
use ogive::random::Seed;
use ogive::simd::{Isa, Precision};

#[test]
fn loss_and_gradient_agree() {
    use Activation::*;
    let (rows, columns, job) = (203, 37, Job::new(Some(1), 0, None));
    let x: Vec<f64> = (0..rows * columns)
        .map(|at| 2.0 * (at as f64).sin())
        .collect();
    let y: Vec<f64> = (0..rows).map(|row| (row % 3) as f64).collect();
    let data = Data {
        x: Matrix::new(&x, columns),
        y: Matrix::new(&y, 1),
        weights: None,
        offset: None,
    };
    let mixed = Layer(
        [Tanh, Logistic, Arctan, Linear, Gaussian, Relu]
            .map(|kind| (kind, 7))
            .to_vec(),
    );
    let architecture =
        Architecture::new(columns, vec![mixed, Layer::of(Tanh, 3)], 3, true).unwrap();
    let weights = architecture.random_weights(&mut Seed(0).rng());

    let evaluate = |name: &str, precision| {
        Isa::select(name).unwrap();
        let setup = Setup::bare(&job, data, &architecture, Criterion::log_loss(3), precision);
        let mut values = weights.clone();
        let loss = feedforward(setup, Rows::First(rows)).evaluate(&weights, Some(&mut values));
        values.push(loss.unwrap());
        values
    };
    let expected = evaluate("portable", Precision::Float64);
    for &(name, _) in Isa::available() {
        println!("checking {name}");
        for (precision, tolerance) in [(Precision::Float64, 1e-11), (Precision::Float32, 1e-3)] {
            for (value, expected) in evaluate(name, precision).iter().zip(&expected) {
                assert!(
                    (value - expected).abs() < tolerance,
                    "{name}: {value} against {expected}"
                );
            }
        }
    }
}
