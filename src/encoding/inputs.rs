//! The ways to turn encoded columns into a network's inputs.

use super::numeric::QUANTILE_STEPS;
use super::{Encoding, Kind, Levels, Numeric};
use crate::network::{Form, Input};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Values as they are, and an indicator for every level.
    Plain,
    /// Values kept within their fences.
    Fenced,
    /// Values bent smoothly towards ±`limit` sd, and each also as this many ramps between
    /// quantiles. `phase` moves the inner knots by that fraction of a ramp.
    Soft { limit: f64, ramps: usize, phase: f64 },
}

impl Encoding {
    /// In the order of the columns.
    pub fn inputs(&self, style: Style) -> Vec<Input> {
        let forms = |kind: &Kind| match kind {
            Kind::Numeric(numeric) => numeric_forms(numeric, style),
            Kind::Levels(levels) => level_forms(levels, style),
            Kind::Ignored(_) => Vec::new(),
        };
        let columns = self.columns.iter().enumerate();
        columns
            .flat_map(|(column, each)| {
                forms(&each.kind).into_iter().map(move |form| Input { column, form })
            })
            .collect()
    }

    pub fn input_name(&self, input: &Input) -> String {
        let column = &self.columns[input.column];
        match (&column.kind, input.form) {
            (Kind::Levels(levels), Form::Level { code, .. }) => {
                format!("{}={}", column.name, levels.label(code as usize))
            }
            (_, Form::Missing { .. }) => format!("{}=(missing)", column.name),
            _ => column.name.clone(),
        }
    }

    /// (a, b) with input = a·x + b, where x is the user's value or a 0/1 indicator: exactly for a
    /// plain input, and within its fences for a fenced one.
    pub fn input_line(&self, input: &Input) -> (f64, f64) {
        match (&self.columns[input.column].kind, input.form) {
            (_, Form::Level { share, scale, .. }) => (scale, -scale * share),
            (_, Form::Missing { share }) => (1.0, -share),
            (Kind::Numeric(numeric), _) => (numeric.factor(), numeric.standardise(0.0)),
            _ => (0.0, 0.0),
        }
    }
}

fn numeric_forms(numeric: &Numeric, style: Style) -> Vec<Form> {
    let [low, high] = numeric.fences.map(|fence| numeric.standardise(fence).clamp(-1e6, 1e6));
    let mut forms = vec![match style {
        Style::Plain => Form::Value,
        Style::Fenced => Form::Limited { slope: 1.0, intercept: 0.0, low, high },
        Style::Soft { limit, .. } => Form::Soft { limit },
    }];
    if let Style::Soft { ramps: ramps @ 2.., phase, .. } = style {
        let quantiles: Vec<f64> =
            numeric.quantiles.iter().map(|&value| numeric.standardise(value)).collect();
        let inner = (1..ramps).map(|knot| {
            ((knot as f64 + phase) * QUANTILE_STEPS as f64 / ramps as f64).round() as usize
        });
        let mut knots: Vec<f64> = [0]
            .into_iter()
            .chain(inner)
            .chain([QUANTILE_STEPS])
            .map(|step| quantiles[step])
            .collect();
        knots.dedup_by(|next, kept| *next - *kept < 1e-4);
        for pair in knots.windows(2).filter(|_| knots.len() > 2) {
            // Each ramp rises by one, and is shifted to average about zero.
            let slope = 1.0 / (pair[1] - pair[0]);
            let rises = quantiles.iter().map(|z| ((z - pair[0]) * slope).clamp(0.0, 1.0));
            let low = -rises.sum::<f64>() / quantiles.len() as f64;
            forms.push(Form::Limited {
                slope,
                intercept: low - slope * pair[0],
                low,
                high: low + 1.0,
            });
        }
    }
    if numeric.missing_share > 0.0 {
        forms.push(Form::Missing { share: numeric.missing_share });
    }
    forms
}

fn level_forms(levels: &Levels, style: Style) -> Vec<Form> {
    // Of two indicators one says it all, and at √2 it is penalised as the pair would be.
    let (first, scale) = match levels.shares.len() {
        2 if style != Style::Plain => (1, std::f64::consts::SQRT_2),
        _ => (0, 1.0),
    };
    (0..)
        .zip(&levels.shares)
        .skip(first)
        .map(|(code, &share)| Form::Level { code, share, scale })
        .collect()
}
