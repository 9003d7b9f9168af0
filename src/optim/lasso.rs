//! The order in which inputs enter the lasso as its penalty falls, by coordinate descent.
//!
//! The lasso minimises ½‖Y − XB‖² + λ·Σ‖row of B‖, so an input enters for all the outputs at once.

use faer::Mat;

use crate::error::Result;
use crate::parallel::Job;
use crate::simd::slice::{add_scaled, dot, scale};

/// The penalty falls by this factor at each step, and at most this many times.
const FALL: f64 = 0.85;
const MOST_FALLS: usize = 40;
/// At each penalty, sweeps end when no coefficient moves by over this share of it.
const TOLERANCE: f64 = 0.01;
const MOST_SWEEPS: usize = 30;
/// A column whose norm is under this share of the largest is constant but for rounding.
const ROUNDING: f64 = 1e-9;

struct Lasso {
    /// Each column has a norm of one, or is zero.
    x: Mat<f64>,
    residuals: Mat<f64>,
    /// The inputs that have entered, in that order, each with a coefficient for each output.
    entered: Vec<(usize, Vec<f64>)>,
}

fn norm(values: &[f64]) -> f64 {
    dot(values, values).sqrt()
}

impl Lasso {
    /// An input's product with each output's residuals.
    fn products(&self, input: usize) -> impl Iterator<Item = f64> {
        let outputs = 0..self.residuals.ncols();
        outputs.map(move |output| {
            dot(
                self.x.col_as_slice(input),
                self.residuals.col_as_slice(output),
            )
        })
    }

    /// The penalty below which an input that is out would enter.
    fn pull(&self, input: usize) -> f64 {
        self.products(input)
            .map(|product| product * product)
            .sum::<f64>()
            .sqrt()
    }

    /// Updates each input that has entered, and gives the largest change.
    fn sweep(&mut self, penalty: f64) -> f64 {
        let mut largest: f64 = 0.0;
        for position in 0..self.entered.len() {
            let input = self.entered[position].0;
            let mut new = Vec::from_iter(self.products(input));
            let old = &mut self.entered[position].1;
            add_scaled(&mut new, 1.0, old);
            let shrinkage = (1.0 - penalty / norm(&new)).max(0.0);
            scale(&mut new, shrinkage);
            for (output, (old, new)) in old.iter_mut().zip(new).enumerate() {
                let residuals = self.residuals.col_as_slice_mut(output);
                add_scaled(residuals, *old - new, self.x.col_as_slice(input));
                largest = largest.max((*old - new).abs());
                *old = new;
            }
        }
        largest
    }

    /// Lets in the inputs that pull harder than the penalty. The strongest goes first, and the
    /// others are judged again after it, so that its near copies stay out.
    fn admit(&mut self, waiting: &mut Vec<usize>, penalty: f64, most: usize) {
        let pulls = waiting.iter().map(|&input| (self.pull(input), input));
        let mut pulling = Vec::from_iter(pulls.filter(|&(pull, _)| pull > penalty));
        pulling.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, input) in pulling {
            if self.entered.len() < most && self.pull(input) > (1.0 + TOLERANCE) * penalty {
                self.entered
                    .push((input, vec![0.0; self.residuals.ncols()]));
                waiting.retain(|&other| other != input);
                self.settle(penalty);
            }
        }
    }

    fn settle(&mut self, penalty: f64) {
        for _ in 0..MOST_SWEEPS {
            if self.sweep(penalty) <= TOLERANCE * penalty {
                break;
            }
        }
    }
}

/// Every input: the first `most` as they enter, and then the rest by their pull on what those leave.
/// The columns of `x` and `y` must be centred.
pub fn entry_order(job: &Job, mut x: Mat<f64>, y: Mat<f64>, most: usize) -> Result<Vec<usize>> {
    let mut waiting = Vec::from_iter(0..x.ncols());
    let norms = Vec::from_iter(waiting.iter().map(|&input| norm(x.col_as_slice(input))));
    let least = ROUNDING * norms.iter().copied().fold(0.0, f64::max);
    for (input, &norm) in norms.iter().enumerate() {
        scale(
            x.col_as_slice_mut(input),
            if norm > least { 1.0 / norm } else { 0.0 },
        );
    }
    let mut lasso = Lasso {
        x,
        residuals: y,
        entered: Vec::new(),
    };
    let mut penalty = waiting
        .iter()
        .map(|&input| lasso.pull(input))
        .fold(0.0, f64::max);
    for _ in 0..MOST_FALLS {
        if lasso.entered.len() >= most {
            break;
        }
        penalty *= FALL;
        lasso.settle(penalty);
        lasso.admit(&mut waiting, penalty, most);
        job.check()?;
    }
    let mut rest = Vec::from_iter(waiting.iter().map(|&input| (lasso.pull(input), input)));
    rest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let entered = lasso.entered.iter().map(|&(input, _)| input);
    Ok(entered
        .chain(rest.into_iter().map(|(_, input)| input))
        .collect())
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random::Seed;

    fn noise(rows: usize, columns: usize) -> Mat<f64> {
        let mut rng = Seed(0).rng();
        Mat::from_fn(rows, columns, |_, _| rng.random_range(-1.0..1.0))
    }

    fn order(x: Mat<f64>, y: Mat<f64>) -> Vec<usize> {
        entry_order(&Job::new(Some(1), 0, None), x, y, 10).unwrap()
    }

    #[test]
    fn a_weak_input_is_found_behind_a_strong_one_and_its_copy() {
        let mut x = noise(60, 500);
        let y = Mat::from_fn(60, 1, |row, _| 10.0 * x[(row, 7)] + x[(row, 300)]);
        (0..60).for_each(|row| x[(row, 8)] = 5.0 * x[(row, 7)]);
        let mut found = order(x, y);
        assert!(
            [7, 8].contains(&found[0]) && found[1] == 300,
            "{:?}",
            &found[..5]
        );
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(0..500));
    }

    #[test]
    fn each_output_brings_its_own_input() {
        let x = noise(60, 500);
        let y = Mat::from_fn(60, 2, |row, output| {
            x[(row, [40, 3][output])] * [3.0, 1.0][output]
        });
        assert_eq!(order(x, y)[..2], [40, 3]);
    }

    #[test]
    fn constants_and_a_constant_response_leave_the_inputs_in_their_order() {
        assert_eq!(order(noise(9, 4), Mat::zeros(9, 1)), [0, 1, 2, 3]);
        assert_eq!(order(Mat::zeros(9, 4), noise(9, 1)), [0, 1, 2, 3]);
    }
}
