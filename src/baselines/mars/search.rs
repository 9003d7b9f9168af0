//! The best knot for one parent term and one input.
//!
//! With B the parent, the new pair spans l = B·x and c = B·(x − knot)₊. For every knot this keeps
//! the products of l and c with each other and with the residuals, after the model's orthonormal
//! columns are taken out. Each new column costs one pass over the parent's rows, which sums it
//! into the bins between knots; running sums over those then update all knots at once.

use crate::baselines::Sample;

/// An input has at most this many knots to choose from.
const MOST_KNOTS: usize = 127;
/// What is left of a column, below this fraction of its square, is rounding.
pub const DEPENDENT: f64 = 1e-9;
/// The knots are placed from at most this many rows.
const KNOT_SAMPLE: usize = 20_000;
/// A bin for each value of a byte, so that indexing needs no bounds check.
const BINS: usize = 256;

/// One input's knots, and for each row the number of knots below its value.
pub struct Binned {
    pub knots: Vec<f64>,
    bins: Vec<u8>,
}

impl Binned {
    /// Knots are at least `span` rows apart.
    pub fn new(values: &[f64], span: usize) -> Self {
        let mut sorted: Vec<f64> = values
            .iter()
            .copied()
            .step_by(values.len().div_ceil(KNOT_SAMPLE))
            .collect();
        sorted.sort_unstable_by(f64::total_cmp);
        let step = span.max(sorted.len().div_ceil(MOST_KNOTS));
        let mut knots: Vec<f64> = sorted
            .iter()
            .copied()
            .skip(step / 2)
            .step_by(step)
            .collect();
        knots.dedup();
        knots.retain(|&knot| sorted[0] < knot && knot < sorted[sorted.len() - 1]);
        Self {
            bins: values
                .iter()
                .map(|&value| knots.partition_point(|&knot| knot < value) as u8)
                .collect(),
            knots,
        }
    }
}

/// A term's values times √weight, where they are not zero.
pub struct Parent {
    /// Its position among the terms.
    pub term: usize,
    pub rows: Vec<u32>,
    pub values: Vec<f64>,
}

/// The best addition that one search has found.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub parent: usize,
    pub input: usize,
    /// `None` for the line alone.
    pub knot: Option<usize>,
    /// The fall in the sum of squares.
    pub gain: f64,
}

#[derive(Clone, Copy, Default)]
struct Knot {
    /// c·c at first, and then c·c and c·l as they are left.
    whole: f64,
    square: f64,
    with_line: f64,
}

/// The running products from which the best knot of one parent and one input is found.
pub struct Search {
    pub parent: usize,
    pub input: usize,
    /// l·l at first, and as it is left.
    line_whole: f64,
    line_square: f64,
    knots: Vec<Knot>,
    /// For each response, the residuals' product with l and then with each c.
    products: Vec<Vec<f64>>,
    /// How many of the model's columns have been taken out.
    seen: usize,
}

/// One orthonormal column of the model so far.
pub struct Column {
    pub values: Vec<f64>,
    /// Its product with each response.
    pub explained: Vec<f64>,
}

/// For each of two vectors v: v·l, and then each v·c.
fn products(
    parent: &Parent,
    x: &[f64],
    binned: &Binned,
    first: &[f64],
    second: &[f64],
) -> [Vec<f64>; 2] {
    let mut sums = [[0.0; 4]; BINS];
    for (&row, value) in parent.rows.iter().zip(&parent.values) {
        let row = row as usize;
        let a = value * first[row];
        let b = value * second[row];
        let sum = &mut sums[binned.bins[row] as usize];
        *sum = [
            sum[0] + a,
            sum[1] + b,
            sum[2] + a * x[row],
            sum[3] + b * x[row],
        ];
    }
    [0, 1].map(|which| {
        let mut found = vec![0.0; binned.knots.len() + 1];
        let mut plain = 0.0;
        let mut moment = 0.0;
        for bin in (0..found.len()).rev() {
            plain += sums[bin][which];
            moment += sums[bin][2 + which];
            found[bin] = if bin == 0 {
                moment
            } else {
                moment - binned.knots[bin - 1] * plain
            };
        }
        found
    })
}

impl Search {
    /// A knot needs `margin` of the parent's rows on each side. `y` is times √weight.
    pub fn new(
        index: usize,
        parent: &Parent,
        input: usize,
        sample: &Sample,
        binned: &Binned,
        margin: usize,
    ) -> Self {
        let x = sample.x.col_as_slice(input);
        let mut sums = [[0.0; 4]; BINS];
        for (&row, value) in parent.rows.iter().zip(&parent.values) {
            let x = x[row as usize];
            let square = value * value;
            let sum = &mut sums[binned.bins[row as usize] as usize];
            *sum = [
                sum[0] + 1.0,
                sum[1] + square,
                sum[2] + square * x,
                sum[3] + square * x * x,
            ];
        }
        let mut knots = vec![Knot::default(); binned.knots.len()];
        let mut above = [0.0; 4];
        for (index, &knot) in binned.knots.iter().enumerate().rev() {
            above = std::array::from_fn(|part| above[part] + sums[index + 1][part]);
            let with_line = above[3] - knot * above[2];
            let has_room =
                (margin..=parent.rows.len().saturating_sub(margin)).contains(&(above[0] as usize));
            let square = with_line - knot * (above[2] - knot * above[1]);
            knots[index] = Knot {
                whole: if has_room { square } else { f64::INFINITY },
                square,
                with_line,
            };
        }
        let of_response = |k| {
            let y = sample.y.col_as_slice(k);
            let [found, _] = products(parent, x, binned, y, y);
            found
        };
        let line_whole = above[3] + sums[0][3];
        Self {
            parent: index,
            input,
            line_whole,
            line_square: line_whole,
            knots,
            products: (0..sample.y.ncols()).map(of_response).collect(),
            seen: 0,
        }
    }

    /// Takes out the columns that are new since the last call.
    pub fn catch_up(&mut self, parent: &Parent, x: &[f64], binned: &Binned, columns: &[Column]) {
        for pair in columns[self.seen..].chunks(2) {
            let found = products(
                parent,
                x,
                binned,
                &pair[0].values,
                &pair[pair.len() - 1].values,
            );
            for (column, found) in pair.iter().zip(found) {
                self.line_square -= found[0] * found[0];
                for (knot, along) in self.knots.iter_mut().zip(&found[1..]) {
                    knot.square -= along * along;
                    knot.with_line -= along * found[0];
                }
                for (products, explained) in self.products.iter_mut().zip(&column.explained) {
                    products
                        .iter_mut()
                        .zip(&found)
                        .for_each(|(product, along)| *product -= explained * along);
                }
            }
        }
        self.seen = columns.len();
    }

    /// The addition that lowers the sum of squares most. A knot must gain `knot_penalty` more than
    /// the line alone.
    pub fn best(&self, knot_penalty: f64) -> Candidate {
        let share = if self.line_square > DEPENDENT * self.line_whole {
            self.line_square.recip()
        } else {
            0.0
        };
        let of_line: f64 = self
            .products
            .iter()
            .map(|products| share * products[0].powi(2))
            .sum();
        let mut best = Candidate {
            parent: self.parent,
            input: self.input,
            knot: None,
            gain: of_line,
        };
        for (index, knot) in self.knots.iter().enumerate() {
            let left = knot.square - share * knot.with_line.powi(2);
            if left > DEPENDENT * knot.whole {
                let along = self.products.iter().map(|products| {
                    (products[index + 1] - share * knot.with_line * products[0]).powi(2)
                });
                let gain = of_line + along.sum::<f64>() / left - knot_penalty;
                if gain > best.gain {
                    best = Candidate {
                        knot: Some(index),
                        gain,
                        ..best
                    };
                }
            }
        }
        best
    }
}
