//! The ways to turn encoded columns into a network's inputs.

use super::forms::{Form, Input};
use super::stage::Features;
use crate::encoding::{Encoding, Kind, Levels, Numeric, QUANTILE_STEPS, Tail};

/// A tail's input rises by this much from the fence to the furthest training value.
const TAIL_RISE: f64 = 4.0;
/// For a network it stops rising at this multiple of that.
const TAIL_OVERRUN: f64 = 2.0;
/// In sd: no fence is further out than this, and knots closer together than that are one knot.
const FURTHEST_FENCE: f64 = 1e6;
const NARROWEST_RAMP: f64 = 1e-4;

/// Which inputs each kind of column gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// Values as they are, and an indicator for every level.
    Plain,
    /// Values kept within their fences, and an input for each tail that moves the response.
    Fenced,
    /// For a line that goes on through every real tail, and stops only at a slip.
    Straight,
    /// Values bent smoothly towards ±`limit` sd, and each also as this many ramps between
    /// quantiles. `phase` moves the inner knots by that fraction of a ramp.
    Soft {
        limit: f64,
        ramps: usize,
        phase: f64,
    },
}

impl Encoding {
    /// In the order of the columns.
    pub fn features(&self, style: Style) -> Features {
        let forms = |kind: &Kind| match kind {
            Kind::Numeric(numeric) => numeric_forms(numeric, style),
            Kind::Levels(levels) => level_forms(levels, style),
            Kind::Ignored(_) => Vec::new(),
        };
        let columns = self.columns.iter().enumerate();
        columns
            .flat_map(|(column, each)| {
                forms(&each.kind)
                    .into_iter()
                    .map(move |form| Input { column, form })
            })
            .collect::<Vec<Input>>()
            .into()
    }

    pub fn input_name(&self, input: &Input) -> String {
        let column = &self.columns[input.column];
        match (&column.kind, input.form) {
            (Kind::Levels(levels), Form::Level { code, .. }) => {
                format!("{}={}", column.name, levels.label(code as usize))
            }
            (_, Form::Missing { .. }) => format!("{}=(missing)", column.name),
            (Kind::Numeric(numeric), Form::Coded { .. }) => {
                let codes: Vec<String> = numeric.codes.iter().map(f64::to_string).collect();
                format!("{}={}", column.name, codes.join(" or "))
            }
            (_, form) if form.is_tail() => format!("{} (tail)", column.name),
            _ => column.name.clone(),
        }
    }

    /// (a, b) with input = a·x + b, where x is the user's value or a 0/1 indicator: exactly for a
    /// plain input, and within its limits for a limited one.
    pub fn input_line(&self, input: &Input) -> (f64, f64) {
        match (&self.columns[input.column].kind, input.form) {
            (_, Form::Level { share, scale, .. }) => (scale, -scale * share),
            (_, Form::Missing { share } | Form::Coded { share }) => (1.0, -share),
            (
                Kind::Numeric(numeric),
                Form::Limited {
                    slope, intercept, ..
                },
            ) => (
                slope * numeric.factor(),
                slope * numeric.standardise(0.0) + intercept,
            ),
            (Kind::Numeric(numeric), _) => (numeric.factor(), numeric.standardise(0.0)),
            _ => (0.0, 0.0),
        }
    }
}

/// The distance beyond a fence, and zero within it. All three are standardised.
fn tail_form(fence: f64, end: f64, overrun: f64) -> Form {
    let slope = (TAIL_RISE / (end - fence).abs().max(1.0)).copysign(fence);
    Form::Limited {
        slope,
        intercept: -slope * fence,
        low: 0.0,
        high: TAIL_RISE * overrun,
    }
}

fn numeric_forms(numeric: &Numeric, style: Style) -> Vec<Form> {
    let mut limits = numeric.fences.map(|fence| {
        numeric
            .standardise(fence)
            .clamp(-FURTHEST_FENCE, FURTHEST_FENCE)
    });
    let mut tail_forms = Vec::new();
    for (limit, tail) in limits.iter_mut().zip(numeric.tails) {
        let Some(Tail {
            end,
            has_slip,
            is_populated,
            moves_response,
        }) = tail
        else {
            continue;
        };
        let end = numeric.standardise(end);
        match style {
            Style::Plain => {}
            // Enough far rows can show a slope of their own. Without them, the line goes on.
            Style::Straight if is_populated => {
                tail_forms.push(tail_form(
                    *limit,
                    end,
                    if has_slip { 1.0 } else { Form::OPEN },
                ));
            }
            Style::Straight if has_slip => *limit = end.abs().max(limit.abs()).copysign(end),
            Style::Straight => *limit = Form::OPEN.copysign(end),
            _ if moves_response => tail_forms.push(tail_form(*limit, end, TAIL_OVERRUN)),
            _ => {}
        }
    }
    let [low, high] = limits;
    let mut forms = vec![match style {
        Style::Plain => Form::Value,
        Style::Fenced | Style::Straight => Form::Limited {
            slope: 1.0,
            intercept: 0.0,
            low,
            high,
        },
        Style::Soft { limit, .. } => Form::Soft { limit },
    }];
    forms.append(&mut tail_forms);
    if let Style::Soft {
        ramps: ramps @ 2..,
        phase,
        ..
    } = style
    {
        let quantiles: Vec<f64> = numeric
            .quantiles
            .iter()
            .map(|&value| numeric.standardise(value))
            .collect();
        let inner = (1..ramps).map(|knot| {
            ((knot as f64 + phase) * QUANTILE_STEPS as f64 / ramps as f64).round() as usize
        });
        let mut knots: Vec<f64> = [0]
            .into_iter()
            .chain(inner)
            .chain([QUANTILE_STEPS])
            .map(|step| quantiles[step])
            .collect();
        knots.dedup_by(|next, kept| *next - *kept < NARROWEST_RAMP);
        for pair in knots.windows(2).filter(|_| knots.len() > 2) {
            // Each ramp rises by one, and is shifted to average about zero.
            let slope = 1.0 / (pair[1] - pair[0]);
            let rises = quantiles
                .iter()
                .map(|z| ((z - pair[0]) * slope).clamp(0.0, 1.0));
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
        forms.push(Form::Missing {
            share: numeric.missing_share,
        });
    }
    if !numeric.codes.is_empty() {
        forms.push(Form::Coded {
            share: numeric.coded_share,
        });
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
