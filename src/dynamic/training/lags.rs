//! Sets of lags worth trying. A stepwise linear regression finds dead times and seasons.

use std::ops::Range;

use faer::Mat;

use super::blocks;
use super::linear::{centre_columns, inner_rows, lagged, taps};
use super::settings::RequestedLags;
use super::tuned::lags::{
    DIFFERENCED_ORDERS, FINELY_SAMPLED, LEAST_SELECTION_GAIN, LONGEST_LAG, MAY_INTEGRATE,
    MEASUREMENTS_PER_INPUT, MEASUREMENTS_PER_PLAIN_INPUT, MOST_INPUTS, MOST_PLAIN_INPUTS,
    MOST_ROWS, MOST_SCREENED, MOST_SELECTED, NEGLIGIBLE_DEAD_TIME, ORDERS, PLAIN_ORDERS,
    ROWS_PER_INPUT, ROWS_PER_SELECTED_LAG, RUN_PER_LAG, SPACED, SPARSE, Spaced,
    TOO_SHORT_TO_SCREEN, UNDELAYED_ORDERS,
};
use crate::data::Rows;
use crate::dynamic::diagram::kinds::Lags;
use crate::dynamic::diagram::layout::Tap;
use crate::dynamic::record::Record;
use crate::dynamic::scales::Scales;
use crate::dynamic::statistics::mean_square;
use crate::encoding::sample_rows;
use crate::error::Result;
use crate::parallel::Job;

/// A target is fully explained when less than this share of its square is left.
const EXACT_FIT: f64 = 1e-10;
/// A column depends on those taken when less than this share of its square is left.
const DEPENDENT: f64 = 1e-9;
/// The lags that forward selection takes for any output, alone or squared.
fn screen(job: &Job, record: &Record, parts: &[Range<usize>], reach: usize) -> Result<Vec<Tap>> {
    let layout = record.layout;
    let rows = inner_rows(record, parts, reach, 0);
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let rows: Vec<usize> = sample_rows(Rows::First(rows.len()), MOST_ROWS)
        .iter()
        .map(|&at| rows[at])
        .collect();
    let from = [
        taps(layout.measured(), 1..reach + 1),
        taps(0..layout.inputs, 0..reach + 1),
    ]
    .concat();
    let x = lagged(
        record,
        &rows,
        &[&from[..], &taps(layout.measured(), 0..1)].concat(),
    )?;
    let count = 2 * from.len();
    let mut design = Mat::from_fn(
        rows.len(),
        count + layout.outputs,
        |row, column| match column.checked_sub(from.len()) {
            None => x[(row, column)].powi(2),
            Some(column) => x[(row, column)],
        },
    );
    centre_columns(&mut design);
    let gram = job.uninterruptible(design.nrows() * count * count, move || {
        design.transpose() * &design
    })?;
    let targets = count..count + layout.outputs;
    let chosen = targets.flat_map(|target| select_forward(&gram, count, target, rows.len()));
    Ok(chosen.map(|column| from[column % from.len()]).collect())
}

/// Forward selection among the first `count` columns to explain column `target`, from the Gram
/// matrix of this many centred rows.
fn select_forward(gram: &Mat<f64>, count: usize, target: usize, rows: usize) -> Vec<usize> {
    let threshold = (2.0 * ((rows * count) as f64).ln() / rows as f64).max(LEAST_SELECTION_GAIN);
    // A partial Cholesky factor, and what is left of each column's square and of its product with
    // the target.
    let mut factor = Vec::<Vec<f64>>::new();
    let mut squares: Vec<f64> = (0..=target).map(|i| gram[(i, i)]).collect();
    let mut products: Vec<f64> = (0..=target).map(|i| gram[(i, target)]).collect();
    let mut chosen = Vec::new();
    while chosen.len() < MOST_SELECTED.min(rows / ROWS_PER_SELECTED_LAG)
        && squares[target] > EXACT_FIT * gram[(target, target)]
    {
        let gain = |i: usize| {
            let is_independent = squares[i] > DEPENDENT * gram[(i, i)];
            if is_independent {
                products[i].powi(2) / squares[i]
            } else {
                0.0
            }
        };
        let best = (0..count).max_by(|&a, &b| gain(a).total_cmp(&gain(b)));
        let Some(best) = best.filter(|&best| gain(best) > threshold * squares[target]) else {
            break;
        };
        let left = |i: usize| {
            gram[(i, best)]
                - factor
                    .iter()
                    .map(|column| column[i] * column[best])
                    .sum::<f64>()
        };
        let column: Vec<f64> = (0..=target)
            .map(|i| left(i) / squares[best].sqrt())
            .collect();
        for i in 0..=target {
            squares[i] -= column[i] * column[i];
            products[i] -= column[i] * column[target];
        }
        factor.push(column);
        chosen.push(best);
    }
    chosen
}

/// The sets of lags to try, smallest first. Lags that the user gave are kept in each.
pub fn candidates(
    job: &Job,
    scales: &Scales,
    record: &Record,
    parts: &[Range<usize>],
    wanted: &RequestedLags,
) -> Result<Vec<Lags>> {
    let layout = record.layout;
    let longest = blocks::longest(parts);
    let completed = |y: Vec<usize>, u: &dyn Fn(usize) -> Vec<usize>| {
        let given = |input: usize| wanted.u[scales.inputs[input].column].clone();
        let u = (0..layout.inputs)
            .map(|input| given(input).unwrap_or_else(|| u(input)))
            .collect();
        Lags {
            y: wanted.y.clone().unwrap_or(y),
            u,
            e: wanted.e.clone(),
            differences: None,
        }
    };
    let reach = LONGEST_LAG
        .min(longest / RUN_PER_LAG)
        .min(MOST_SCREENED / (layout.inputs + layout.outputs))
        .max(1);
    let is_open = wanted.y.is_none() || wanted.u.iter().any(Option::is_none);
    let chosen = if is_open && longest > TOO_SHORT_TO_SCREEN {
        screen(job, record, parts, reach)?
    } else {
        Vec::new()
    };
    let lags_of = |variables: Range<usize>| {
        let own = |&lag: &usize| {
            chosen
                .iter()
                .any(|tap| tap.lag == lag && variables.contains(&tap.variable))
        };
        (0..=reach).filter(own).collect::<Vec<usize>>()
    };
    // A short dead time needs no shift: the first lags just get small weights.
    let dead_time = |input: usize| {
        lags_of(input..input + 1)
            .first()
            .filter(|&&lag| lag > NEGLIGIBLE_DEAD_TIME)
            .map_or(0, |lag| lag - 1)
    };
    let mut found = Vec::new();
    for order in ORDERS.into_iter().filter(|&order| order <= reach) {
        let delayed = |input| {
            (dead_time(input)
                ..=reach.min(dead_time(input) + order + usize::from(dead_time(input) > 0)))
                .collect()
        };
        found.push(completed((1..=order).collect(), &delayed));
        if UNDELAYED_ORDERS.contains(&order) {
            found.push(completed((1..=order).collect(), &|_| (0..=order).collect()));
        }
    }
    let rows = inner_rows(record, parts, 1, 0);
    let change = |variable: usize| {
        mean_square(
            rows.iter()
                .map(|&row| record.row(row)[variable] - record.row(row - 1)[variable]),
        )
    };
    let changes: Vec<f64> = layout.measured().map(change).collect();
    let reached = |lags: &[usize]| {
        lags.iter()
            .copied()
            .filter(|&lag| lag <= reach)
            .collect::<Vec<_>>()
    };

    if changes[0] < FINELY_SAMPLED {
        found.extend(SPACED.map(|Spaced { y, u }| completed(reached(y), &|_| reached(u))));
    }
    if wanted.y.is_none()
        && changes
            .iter()
            .all(|&change| 0.0 < change && change < MAY_INTEGRATE)
    {
        let differences = Some(Vec::from_iter(changes.iter().map(|change| change.sqrt())));
        for order in DIFFERENCED_ORDERS
            .into_iter()
            .filter(|&order| order < reach)
        {
            let lags = completed((1..=order).collect(), &|_| (0..=order).collect());
            found.push(Lags {
                differences: differences.clone(),
                ..lags
            });
        }
    }
    found.extend(
        (chosen
            .iter()
            .any(|tap| layout.inputs == 0 || tap.variable < layout.inputs))
        .then(|| {
            completed(lags_of(layout.measured()), &|input| {
                lags_of(input..input + 1)
            })
        }),
    );
    if record.sparse_spacing.is_some() {
        found = Vec::from(SPARSE.map(|u| completed(vec![1], &|_| reached(u))));
        found.push(completed(vec![1], &|input| vec![dead_time(input) + 1]));
    }
    let size = |lags: &Lags| lags.taps(0..layout.outputs, 0..layout.outputs).len();
    found.sort_by_key(size);
    let most = MOST_INPUTS
        .min(record.rows() / ROWS_PER_INPUT)
        .min(record.measured_rows(parts) / MEASUREMENTS_PER_INPUT)
        .max(size(&found[0]));
    let mut distinct = Vec::new();
    for lags in found.into_iter().filter(|lags| size(lags) <= most) {
        if !distinct.contains(&lags) {
            distinct.push(lags);
        }
    }
    Ok(distinct)
}

/// Every lag up to each of several orders, as far as the samples allow.
pub fn plain(record: &Record, parts: &[Range<usize>]) -> Vec<Lags> {
    let layout = record.layout;
    let longest = blocks::longest(parts);
    let most = MOST_PLAIN_INPUTS.min(record.measured_rows(parts) / MEASUREMENTS_PER_PLAIN_INPUT);
    let fits = |&order: &usize| {
        RUN_PER_LAG * order <= longest && (order + 1) * (layout.inputs + layout.outputs) <= most
    };
    let lags = |order: usize| Lags {
        y: (1..=order).collect(),
        u: vec![(0..=order).collect(); layout.inputs],
        e: Vec::new(),
        differences: None,
    };
    // A series may be a random walk, which least squares on its levels would pull to a mean.
    let walk = Lags {
        differences: Some(vec![1.0; layout.outputs]),
        ..lags(1)
    };
    let walk = (layout.inputs == 0 && fits(&2)).then_some(walk);
    PLAIN_ORDERS
        .into_iter()
        .filter(fits)
        .map(lags)
        .chain(walk)
        .collect()
}
