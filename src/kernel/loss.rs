//! Output links and losses, with their first and (Gauss-Newton) second derivatives.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::simd::{Backend, Isa, Line, Real, TILE, V, flat, flat_mut, kernel, vectorised, vectors};

/// Named as in a generalised linear model: the prediction is the inverse link of the output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Link {
    Identity,
    Log,
    Logit,
    Softmax,
}

/// What a prediction costs, given its target.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// With r = prediction − y: r² up to |r| = `threshold` and straight beyond, times `over` where
    /// r > 0 and `under` elsewhere. Squared, Huber, absolute, quantile and expectile are all this.
    Residual {
        threshold: f64,
        over: f64,
        under: f64,
    },
    /// The deviance, 2·(y·ln(y/μ) − y + μ).
    Poisson,
    /// −ln of the probability of the true class.
    Log,
}

impl Loss {
    const UNLIMITED: f64 = 1e30;
    /// Where |r| is rounded off, in standardised units, so that it has a gradient everywhere.
    const CORNER: f64 = 1e-3;
    pub const SQUARED: Self = Self::Residual {
        threshold: Self::UNLIMITED,
        over: 1.0,
        under: 1.0,
    };

    pub fn huber(threshold: f64) -> Self {
        Self::Residual {
            threshold: threshold.max(Self::CORNER),
            over: 1.0,
            under: 1.0,
        }
    }

    /// Twice the pinball loss, so that the median's is |r|.
    pub fn quantile(q: f64) -> Self {
        let over = (1.0 - q) / Self::CORNER;
        let under = q / Self::CORNER;
        Self::Residual {
            threshold: Self::CORNER,
            over,
            under,
        }
    }

    pub fn expectile(q: f64) -> Self {
        Self::Residual {
            threshold: Self::UNLIMITED,
            over: 2.0 * (1.0 - q),
            under: 2.0 * q,
        }
    }

    /// Whether the Gauss-Newton matrix is a fair picture of the loss.
    pub fn is_smooth(self) -> bool {
        !matches!(self, Self::Residual { threshold, .. } if threshold <= Self::CORNER)
    }
}

/// Some of a network's outputs, the columns of targets that they are compared with, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LossTerm {
    pub criterion: Criterion,
    pub outputs: Range<usize>,
    pub targets: Range<usize>,
}

/// How all of a network's outputs are scored.
#[derive(Clone, Copy)]
pub enum Scoring<'a> {
    Uniform(Criterion),
    /// By a sum of terms, which between them have each output once.
    ByTerms(&'a [LossTerm]),
}

impl<'a> Scoring<'a> {
    pub fn terms(self, n_outputs: usize, n_targets: usize) -> impl Iterator<Item = LossTerm> + 'a {
        let (whole, listed) = match self {
            Self::Uniform(criterion) => (
                Some(LossTerm {
                    criterion,
                    outputs: 0..n_outputs,
                    targets: 0..n_targets,
                }),
                &[][..],
            ),
            Self::ByTerms(terms) => (None, terms),
        };
        whole.into_iter().chain(listed.iter().cloned())
    }
}

/// A loss, and the link through which outputs reach it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub loss: Loss,
    pub link: Link,
}

impl Criterion {
    pub const LEAST_SQUARES: Self = Self {
        loss: Loss::SQUARED,
        link: Link::Identity,
    };

    pub fn log_loss(n_outputs: usize) -> Self {
        Self {
            loss: Loss::Log,
            link: if n_outputs == 1 {
                Link::Logit
            } else {
                Link::Softmax
            },
        }
    }

    /// The loss of one output z against y, its derivative, and its curvature.
    #[inline(always)]
    fn terms<T: Real, S: Backend>(self, z: V<T, S>, y: V<T, S>) -> [V<T, S>; 3] {
        let zero = z.constant(0.0);
        let one = z.constant(1.0);
        let (mean, slope) = self.link.mean_and_slope(z);
        match self.loss {
            Loss::Residual {
                threshold,
                over,
                under,
            } => {
                let residual = mean - y;
                let limited = residual.clamp(-threshold, threshold);
                let cost = zero.if_less(residual, z.constant(over), z.constant(under));
                // Past the threshold the curvature is that of iteratively reweighted least squares.
                let reweighting =
                    z.constant(threshold) / residual.abs().at_least(z.constant(threshold));
                let twice = (cost + cost) * slope;
                [
                    cost * limited * (residual + residual - limited),
                    twice * limited,
                    twice * slope * reweighting,
                ]
            }
            Loss::Poisson => {
                let tiny = z.constant(1e-18);
                let mean = mean.at_least(tiny);
                let deviance = y.mul_add((y.at_least(tiny) / mean).ln(), mean - y) * 2.0;
                let ratio = slope / mean * 2.0;
                [deviance, (mean - y) * ratio, slope * ratio]
            }
            // Without a link, z is already the probability of the true class.
            Loss::Log if self.link == Link::Identity => {
                let p = z.at_least(z.constant(1e-15));
                [zero - p.ln(), zero - one / p, one / (p * p)]
            }
            Loss::Log => {
                // ln(1 + eᶻ) − y·z, arranged so that no large terms cancel.
                let rest = (one + (zero - z.abs()).exp()).ln();
                [
                    z * z.if_less(zero, zero - y, one - y) + rest,
                    mean - y,
                    slope,
                ]
            }
        }
    }

    /// The loss of each prediction against its target. For classes, give the probability of the
    /// true class.
    pub fn of_predictions(self, predictions: &[f64], targets: &[f64]) -> Vec<f64> {
        let in_lines = |values: &[f64]| {
            let mut lines = vec![Line::<f64>::ONES; values.len().div_ceil(TILE)];
            flat_mut(&mut lines)[..values.len()].copy_from_slice(values);
            lines
        };
        let criterion = Self {
            link: Link::Identity,
            ..self
        };
        let mut losses = in_lines(predictions);
        to_losses(Isa::current(), criterion, &in_lines(targets), &mut losses);
        flat(&losses)[..predictions.len()].to_vec()
    }

    /// Sets `deltas` to row `output` of a square root of the loss's curvature in the outputs, so
    /// that a backward pass gives a row of J with JᵀJ the Gauss-Newton matrix.
    ///
    /// For a softmax, `None` gives √weight·p, from which a linear model's curvature follows.
    pub fn seed_curvature<T: Real>(
        self,
        output: Option<usize>,
        curvature: &[Line<T>],
        weights: &Line<T>,
        deltas: &mut [Line<T>],
    ) {
        let bends = output.map_or(Line::ONES, |output| curvature[output]);
        let mut roots = [0.0; TILE];
        // diag(p) − ppᵀ = Σₖ pₖ(eₖ − p)(eₖ − p)ᵀ
        let shared = f64::from(self.link == Link::Softmax);
        vectorised! {
            for (row, root) in roots.iter_mut().enumerate() {
                *root = (weights.0[row].widen() * bends.0[row].widen()).sqrt();
            }
            for (k, (delta, p)) in deltas.iter_mut().zip(curvature).enumerate() {
                let own = f64::from(Some(k) == output);
                for (row, root) in roots.iter().enumerate() {
                    delta.0[row] = T::of(root * (own - shared * p.0[row].widen()));
                }
            }
        }
    }
}

impl Link {
    #[inline(always)]
    fn mean_and_slope<T: Real, S: Backend>(self, z: V<T, S>) -> (V<T, S>, V<T, S>) {
        match self {
            Self::Identity | Self::Softmax => (z, z.constant(1.0)),
            Self::Log => {
                let mean = z.exp();
                (mean, mean)
            }
            Self::Logit => {
                let mean = z.logistic();
                (mean, mean * (z.constant(1.0) - mean))
            }
        }
    }

    /// Sets `deltas` to the derivatives of prediction `output` in each output.
    pub fn seed_slope<T: Real>(self, output: usize, means: &[Line<T>], deltas: &mut [Line<T>]) {
        for (k, delta) in deltas.iter_mut().enumerate() {
            let own = f64::from(k == output);
            if self == Self::Identity {
                *delta = Line([T::of(own); TILE]);
                continue;
            }
            for row in 0..TILE {
                let mean = means[output].0[row].widen();
                let other = means[k].0[row].widen();
                delta.0[row] = T::of(match self {
                    Self::Identity => own,
                    Self::Log => own * mean,
                    Self::Logit => own * mean * (1.0 - mean),
                    Self::Softmax => mean * (own - other),
                });
            }
        }
    }

    /// Turns outputs into predictions, in place.
    pub fn invert<T: Real>(self, isa: Isa, outputs: &mut [Line<T>], rows: usize) {
        if self != Self::Identity {
            invert(isa, self, outputs, rows);
        }
    }
}

kernel! {
    fn to_losses<T, S>(simd, criterion: Criterion, targets: &[Line<T>], outputs: &mut [Line<T>]) {
        for (output, target) in outputs.iter_mut().zip(targets) {
            for vector in 0..vectors::<T, S>(TILE) {
                let [loss, ..] = criterion.terms(output.get(simd, vector), target.get(simd, vector));
                output.set(vector, loss);
            }
        }
    }
}

kernel! {
    fn invert<T, S>(simd, link: Link, outputs: &mut [Line<T>], rows: usize) {
        for vector in 0..vectors::<T, S>(rows) {
            if link == Link::Softmax {
                softmax(simd, outputs, vector);
                continue;
            }
            for output in outputs.iter_mut() {
                output.set(vector, link.mean_and_slope(output.get(simd, vector)).0);
            }
        }
    }
}

/// Turns one vector of logits into probabilities. Returns the largest logit, and the log of the
/// sum of the exponentials after it is taken off.
#[inline(always)]
fn softmax<T: Real, S: Backend>(simd: S, lines: &mut [Line<T>], vector: usize) -> [V<T, S>; 2] {
    let mut largest = lines[0].get(simd, vector);
    for line in &lines[1..] {
        largest = largest.at_least(line.get(simd, vector));
    }
    let mut total = largest.constant(0.0);
    for line in lines.iter_mut() {
        let odds = (line.get(simd, vector) - largest).exp();
        line.set(vector, odds);
        total = total + odds;
    }
    let share = total.constant(1.0) / total;
    for line in lines.iter_mut() {
        line.set(vector, line.get(simd, vector) * share);
    }
    [largest, total.ln()]
}

/// What a tile's outputs are compared with.
#[derive(Clone, Copy)]
pub struct Targets<'a, T: Real> {
    /// A line for each output or, for softmax, one line of class numbers.
    pub y: &'a [Line<T>],
    /// Zero past the last row.
    pub weights: &'a Line<T>,
    pub rows: usize,
}

impl<T: Real> Targets<'_, T> {
    #[inline(always)]
    fn of_class<S: Backend>(&self, simd: S, class: usize, vector: usize) -> V<T, S> {
        if let [codes] = self.y {
            let code = codes.get(simd, vector);
            code.if_equal(
                code.constant(class as f64),
                code.constant(1.0),
                code.constant(0.0),
            )
        } else {
            self.y[class].get(simd, vector)
        }
    }
}

kernel! {
    /// Returns Σ weight·loss, and writes its derivative in each output to `deltas`. `curvature`
    /// receives what [`Criterion::seed_curvature`] needs.
    pub fn evaluate<T, S>(
        simd,
        criterion: Criterion,
        outputs: &[Line<T>],
        targets: Targets<T>,
        deltas: &mut [Line<T>],
        curvature: Option<&mut [Line<T>]>,
    ) -> f64 {
        let mut total = V::<T, S>::of(simd, 0.0);
        let mut curvature = curvature;
        if criterion.link == Link::Softmax {
            deltas.copy_from_slice(outputs);
        }
        for vector in 0..vectors::<T, S>(targets.rows) {
            let weight = targets.weights.get(simd, vector);
            let normaliser = match criterion.link {
                Link::Softmax => Some(softmax(simd, deltas, vector)),
                _ => None,
            };
            for (k, (output, delta)) in outputs.iter().zip(deltas.iter_mut()).enumerate() {
                let z = output.get(simd, vector);
                let [loss, slope, bend] = if let Some([largest, log_total]) = normaliser {
                    let y = targets.of_class(simd, k, vector);
                    let p = delta.get(simd, vector);
                    [y * (largest - z + log_total), p - y, p]
                } else {
                    criterion.terms(z, targets.y[k].get(simd, vector))
                };
                total = weight.mul_add(loss, total);
                delta.set(vector, weight * slope);
                if let Some(curvature) = &mut curvature {
                    curvature[k].set(vector, bend);
                }
            }
        }
        total.sum().widen()
    }
}
