//! Friedman's multivariate adaptive regression splines: a forward pass that adds pairs of hinges,
//! and a backward pass that prunes by generalised cross-validation.

mod search;

use faer::linalg::solvers::SolveLstsq;
use faer::{Mat, MatRef};
use search::{Binned, Candidate, Column, DEPENDENT, Parent, Search};
use serde::{Deserialize, Serialize};

use super::Sample;
use crate::error::Result;
use crate::limits;
use crate::parallel::Job;
use crate::simd::slice::{add_scaled, dot, scale};

/// The forward pass ends after this many steps with no better GCV.
const PATIENCE: usize = 6;
/// Gram-Schmidt is repeated if it leaves less than this share of a column's square.
const CANCELLED: f64 = 1e-3;
/// A mean squared error below this is rounding.
const ROUNDING: f64 = 1e-13;
/// GCV's denominator is at least this.
const LEAST_DENOMINATOR: f64 = 1e-12;
/// Gains within this share of each other are tied, and the earlier search wins.
const TIE: f64 = 1e-9;
/// The forward pass ends when no term gains this much for each row.
const LEAST_GAIN: f64 = 1e-12;
/// A step counts as better if GCV falls to this share of the best so far.
const IMPROVEMENT: f64 = 0.999;
/// The most inputs × terms × responses, which bounds the searches' memory.
const MOST_PRODUCTS: usize = 1_000_000;
/// Friedman's rules for the spans allow a false knot with a chance of one in this many.
const ONE_OVER_ALPHA: f64 = 20.0;
/// The parameters that a knot counts for in an additive model.
const ADDITIVE_KNOT_COST: f64 = 2.0;
/// The parameters that a knot counts for in a model with interactions.
const KNOT_COST: f64 = 3.0;
/// A higher degree must lower GCV by the share of this over the number of rows.
const INTERACTION_MARGIN: f64 = 20.0;

/// max(0, sign·(x − knot)), or with a sign of zero x − knot itself.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Factor {
    input: usize,
    knot: f64,
    sign: f64,
}

/// A fitted MARS model.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mars {
    /// Each is a product of factors. The first has none.
    terms: Vec<Vec<Factor>>,
    /// Terms × responses.
    coefficients: Vec<Vec<f64>>,
    pub gcv: f64,
}

fn values(term: &[Factor], x: MatRef<f64>, mut values: Vec<f64>) -> Vec<f64> {
    for &Factor { input, knot, sign } in term {
        for (value, x) in values.iter_mut().zip(x.col(input).iter()) {
            *value *= if sign == 0.0 {
                x - knot
            } else {
                (sign * (x - knot)).max(0.0)
            };
        }
    }
    values
}

/// The terms so far, as the QR of their columns.
struct Basis<'a> {
    sample: &'a Sample,
    roots: &'a [f64],
    terms: Vec<Vec<Factor>>,
    columns: Vec<Column>,
    triangle: Vec<Vec<f64>>,
    /// The residual sum of squares, and the parameters that each knot counts for.
    rss: f64,
    knot_cost: f64,
}

impl Basis<'_> {
    /// Gives the term's values, unless the others already span them.
    fn add(&mut self, term: Vec<Factor>) -> Option<Vec<f64>> {
        let whole = values(&term, self.sample.x.as_ref(), self.roots.to_vec());
        let mut left = whole.clone();
        let mut along = vec![0.0; self.columns.len()];
        // Gram-Schmidt, a second time if the first has cancelled much.
        for _ in 0..2 {
            for (column, along) in self.columns.iter().zip(&mut along) {
                let part = dot(&column.values, &left);
                add_scaled(&mut left, -part, &column.values);
                *along += part;
            }
            if dot(&left, &left) > CANCELLED * dot(&whole, &whole) {
                break;
            }
        }
        let square = Some(dot(&left, &left))
            .filter(|&square| square > 0.1 * DEPENDENT * dot(&whole, &whole))?;
        scale(&mut left, square.sqrt().recip());
        along.push(square.sqrt());
        let explained: Vec<f64> = (0..self.sample.y.ncols())
            .map(|k| dot(&left, self.sample.y.col_as_slice(k)))
            .collect();
        self.rss = (self.rss - dot(&explained, &explained)).max(0.0);
        self.columns.push(Column {
            values: left,
            explained,
        });
        self.triangle.push(along);
        self.terms.push(term);
        Some(whole)
    }

    fn gcv(&self, rss: f64, terms: usize) -> f64 {
        let rows = self.roots.len() as f64;
        let inputs = self.sample.x.ncols() as f64;
        // Where inputs are as many as rows, choosing one costs ln(inputs), as in risk inflation.
        let choice = inputs.max(1.0).ln() * (inputs / rows).min(1.0);
        let parameters = terms as f64 + (0.5 * self.knot_cost + choice) * (terms - 1) as f64;
        // The floor keeps rounding from deciding among exact fits.
        if terms == 1 || parameters < rows {
            (rss / rows + ROUNDING) / (1.0 - parameters / rows).powi(2).max(LEAST_DENOMINATOR)
        } else {
            f64::INFINITY
        }
    }

    fn forward(
        &mut self,
        job: &Job,
        binned: &[Binned],
        degree: usize,
        most_terms: usize,
    ) -> Result<()> {
        let sample = self.sample;
        let inputs = self.sample.x.ncols();
        // Friedman's rule for the rows beyond the outer knots; a product's support is less sure.
        let margin = (3.0 + (ONE_OVER_ALPHA * inputs as f64).log2()) as usize;
        let mut parents = Vec::<Parent>::new();
        let mut searches = Vec::<Search>::new();
        let mut new = Vec::new();
        new.extend(self.add(Vec::new()).map(|values| (0, values)));
        let mut least_gcv = self.gcv(self.rss, 1);
        let mut best_step = 0;
        for step in 1.. {
            for (term, values) in new
                .drain(..)
                .filter(|(term, _)| self.terms[*term].len() < degree)
            {
                let (rows, values) = (0..).zip(values).filter(|&(_, value)| value != 0.0).unzip();
                let parent = Parent { term, rows, values };
                let factors = &self.terms[term];
                let free: Vec<usize> = (0..inputs)
                    .filter(|&input| factors.iter().all(|factor| factor.input != input))
                    .collect();
                let margin = if factors.is_empty() {
                    margin
                } else {
                    2 * margin
                }
                .min(sample.rows() / 5);
                searches.extend(job.map(free.len(), |at| {
                    Ok(Search::new(
                        parents.len(),
                        &parent,
                        free[at],
                        sample,
                        &binned[free[at]],
                        margin,
                    ))
                })?);
                parents.push(parent);
            }
            if self.terms.len() + 2 > most_terms || step > best_step + PATIENCE {
                break;
            }
            job.for_each_with(
                searches.iter_mut(),
                &mut Vec::new(),
                || (),
                |_, _, search| {
                    search.catch_up(
                        &parents[search.parent],
                        sample.x.col_as_slice(search.input),
                        &binned[search.input],
                        &self.columns,
                    );
                    job.check()
                },
            )?;
            let knot_penalty =
                self.knot_cost * self.rss / sample.rows() as f64 + ROUNDING * sample.rows() as f64;
            let found = searches
                .iter()
                .map(|search| search.best(knot_penalty))
                .reduce(|a, b| if b.gain > a.gain * (1.0 + TIE) { b } else { a });
            let Some(Candidate {
                parent,
                input,
                knot,
                ..
            }) = found.filter(|found| found.gain > LEAST_GAIN * sample.rows() as f64)
            else {
                break;
            };

            let parent = self.terms[parents[parent].term].clone();
            let lowest = sample
                .x
                .col_as_slice(input)
                .iter()
                .fold(f64::MAX, |lowest, &x| lowest.min(x));
            let signs: &[f64] = if knot.is_some() { &[1.0, -1.0] } else { &[0.0] };
            let knot = knot.map_or(lowest, |knot| binned[input].knots[knot]);
            for &sign in signs {
                let added = self.add([&parent[..], &[Factor { input, knot, sign }]].concat());
                new.extend(added.map(|values| (self.terms.len() - 1, values)));
            }
            let gcv = self.gcv(self.rss, self.terms.len());
            if gcv < IMPROVEMENT * least_gcv {
                least_gcv = gcv;
                best_step = step;
            }
        }
        Ok(())
    }

    /// Drops the term that matters least, again and again, and keeps the set with the least GCV.
    fn backward(self) -> Mars {
        let count = self.terms.len();
        let triangle = Mat::from_fn(count, count, |row, column| {
            self.triangle[column].get(row).copied().unwrap_or(0.0)
        });
        let explained = Mat::from_fn(count, self.sample.y.ncols(), |row, k| {
            self.columns[row].explained[k]
        });
        let mut inverse = Mat::identity(count, count);
        triangle.solve_upper_triangular_in_place(&mut inverse);
        // Row j of R⁻¹ is the direction that only term j brings; dropping j projects it out.
        let mut kept: Vec<usize> = (0..count).collect();
        let mut rss = self.rss;
        let mut gcv = self.gcv(rss, count);
        let mut best = kept.clone();
        while kept.len() > 1 {
            let cost = |term: usize| {
                (inverse.row(term) * &explained).squared_norm_l2()
                    / inverse.row(term).squared_norm_l2()
            };
            let (cost, position) = (1..kept.len())
                .map(|at| (cost(kept[at]), at))
                .fold((f64::INFINITY, 1), |a, b| if b.0 < a.0 { b } else { a });
            let gone = inverse.row(kept.remove(position)).to_owned();
            inverse -= (&inverse * gone.transpose())
                * (&gone * faer::Scale(gone.squared_norm_l2().recip()));
            rss += cost;
            if self.gcv(rss, kept.len()) <= gcv {
                gcv = self.gcv(rss, kept.len());
                best.clone_from(&kept);
            }
        }
        let kept = best;
        let solved = Mat::from_fn(count, kept.len(), |row, at| triangle[(row, kept[at])])
            .qr()
            .solve_lstsq(&explained);
        let coefficients = solved
            .row_iter()
            .map(|row| row.iter().copied().collect())
            .collect();
        Mars {
            terms: kept.iter().map(|&term| self.terms[term].clone()).collect(),
            coefficients,
            gcv,
        }
    }
}

impl Mars {
    /// The best by GCV of these limits on the factors in a term.
    pub fn fit(
        job: &Job,
        mut sample: Sample,
        degrees: &[usize],
        most_terms: usize,
    ) -> Result<Self> {
        let rows = sample.rows();
        let inputs = sample.x.ncols();
        limits::check(
            inputs * most_terms * sample.y.ncols(),
            MOST_PRODUCTS,
            "inputs × terms × responses in MARS",
        )?;
        let roots: Vec<f64> = sample.weights.iter().map(|weight| weight.sqrt()).collect();
        sample.y.col_iter_mut().for_each(|column| {
            column
                .iter_mut()
                .zip(&roots)
                .for_each(|(y, root)| *y *= root)
        });
        // Friedman's rule for the rows between knots, so that a run of noise is unlikely to make one.
        let span = ((ONE_OVER_ALPHA * (inputs * rows) as f64).log2() / 2.5).max(1.0) as usize;
        let binned = job.map(inputs, |input| {
            Ok(Binned::new(sample.x.col_as_slice(input), span))
        })?;
        let mut best: Option<Self> = None;
        for &degree in degrees {
            let rss = sample.y.squared_norm_l2();
            let knot_cost = if degree == 1 {
                ADDITIVE_KNOT_COST
            } else {
                KNOT_COST
            };
            let mut basis = Basis {
                sample: &sample,
                roots: &roots,
                terms: Vec::new(),
                columns: Vec::new(),
                triangle: Vec::new(),
                rss,
                knot_cost,
            };
            basis.forward(job, &binned, degree, most_terms)?;
            let found = basis.backward();
            // Interactions are chosen among many more candidates, so they must clearly do better.
            if best
                .as_ref()
                .is_none_or(|best| found.gcv * (1.0 + INTERACTION_MARGIN / rows as f64) < best.gcv)
            {
                best = Some(found);
            }
        }
        best.ok_or_else(|| crate::Error::Setting("MARS needs a degree".into()))
    }

    pub fn predict(&self, x: MatRef<f64>) -> Mat<f64> {
        let mut predictions = Mat::zeros(x.nrows(), self.coefficients[0].len());
        for (term, coefficients) in self.terms.iter().zip(&self.coefficients) {
            let values = values(term, x, vec![1.0; x.nrows()]);
            coefficients.iter().enumerate().for_each(|(k, &factor)| {
                add_scaled(predictions.col_as_slice_mut(k), factor, &values)
            });
        }
        predictions
    }
}
