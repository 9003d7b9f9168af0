//! A radial basis network's output weights, kept up to date by recursive least squares.
//!
//! Classes enter as in iteratively reweighted least squares: each row gives a working response and
//! weight at the weights of the moment, which makes one Newton step on its log loss.

use faer::Mat;

use crate::data::{Data, Matrix, Rows};
use crate::error::{Error, Result, ensure};
use crate::fit::context::{FitContext, RowSource};
use crate::fit::report::{Report, Trained};
use crate::fit::spec::{NetworkShape, NetworkSpec, RunRows};
use crate::limits;
use crate::members::Member;
use crate::model::Model;
use crate::optim::objective::Setup;
use crate::optim::solver::Outcome;
use crate::optim::solver::direct::{Factored, design, merge, triangle};
use crate::parallel::Job;
use crate::random::Seed;
use crate::rbf::Recursion;
use crate::rbf::kmeans::{self, Lloyd, Points, squared_distance};
use crate::rbf::placement::nearest_other;

/// With forgetting, the centres are grouped into at most this many regions.
const REGIONS: usize = 24;
/// A stream's rows are taken this many at a time.
const STEP: usize = 256;
/// For progress: the share of a first fit that is its last solve.
const SOLVE_SHARE: f64 = 0.1;
/// A floor on a row's curvature, so that one surprise cannot throw the weights far.
const LEAST_CURVATURE: f64 = 0.02;

/// Working targets and weights for the rows of the data, of which only some are filled.
struct Working {
    targets: Vec<f64>,
    weights: Vec<f64>,
}

impl Working {
    fn new(context: &FitContext, rows: &[u32]) -> Result<Self> {
        let count = rows
            .iter()
            .max()
            .filter(|_| !context.heads.is_least_squares())
            .map_or(0, |&last| last as usize + 1);
        Ok(Self {
            targets: limits::zeros(count, context.heads.n_outputs())?,
            weights: vec![0.0; count],
        })
    }

    fn fill(&mut self, context: &FitContext, member: &Member, rows: &[u32]) -> Result<()> {
        let heads = context.heads;
        let members = std::slice::from_ref(member);
        let outputs = context.outputs(members, Rows::Listed(rows))?;
        let predictions = context.predict(members, rows)?;
        let by_row = outputs
            .chunks(heads.n_outputs())
            .zip(predictions.chunks(heads.n_predictions()));
        for (row, (outputs, predictions)) in Rows::Listed(rows).iter().zip(by_row) {
            // One curvature serves all the outputs: a bound on the largest.
            let slopes = heads
                .iter()
                .map(|head| head.largest_slope(&predictions[head.predictions.clone()]));
            let curvature = slopes.fold(LEAST_CURVATURE, f64::max);
            for head in heads.iter() {
                let target = context.data().y.get(row, head.response);
                for (output, position) in head.outputs.clone().zip(head.predictions_with_outputs())
                {
                    let residual = head.ideal_prediction(target, position)
                        - predictions[head.predictions.start + position];
                    self.targets[row * outputs.len() + output] =
                        outputs[output] + residual / curvature;
                }
            }
            // Halved, since a sum of squares has twice the curvature of its weights.
            self.weights[row] = 0.5 * curvature * context.data().weight(row);
        }
        Ok(())
    }

    fn setup<'a>(&'a self, context: &FitContext<'a>, spec: &'a NetworkSpec) -> Setup<'a> {
        let mut data = *context.data();
        if !context.heads.is_least_squares() {
            data.y = Matrix::new(&self.targets, context.heads.n_outputs());
            data.weights = Some(&self.weights);
        }
        spec.network_loss(context.heads).on(context.job, data)
    }
}

fn regions_of(
    context: &FitContext,
    spec: &NetworkSpec,
    sites: &[f64],
    rows: &[u32],
) -> Result<Vec<u32>> {
    if sites.is_empty() {
        return Ok(vec![0; rows.len()]);
    }
    let values = spec
        .features
        .matrix(context.job, &context.data().x, Rows::Listed(rows))?;
    kmeans::labels(
        context.job,
        Points {
            values: &values,
            dims: spec.features.len(),
            weights: None,
        },
        sites,
    )
}

/// The middles of the regions that forgetting keeps apart; none without forgetting.
pub fn sites(job: &Job, spec: &NetworkSpec, forgetting: f64, seed: Seed) -> Result<Vec<f64>> {
    let Some(basis) = spec
        .basis
        .as_ref()
        .filter(|basis| forgetting < 1.0 && basis.count > 0)
    else {
        return Ok(Vec::new());
    };
    limits::check(
        basis.n_outputs(),
        limits::FORGETTING_CENTRES,
        "basis functions with forgetting",
    )?;
    let points = Points {
        values: &basis.centres,
        dims: basis.dims,
        weights: None,
    };
    Ok(Lloyd {
        max_iter: 20,
        tol: 0.0,
    }
    .cluster(job, points, REGIONS, 1, seed)?
    .centres)
}

/// The triangle of each region's rows; for classes, of their working responses at `logistic`.
pub fn triangles(
    context: &FitContext,
    spec: &NetworkSpec,
    rows: &[u32],
    logistic: Option<&[f64]>,
    sites: &[f64],
) -> Result<Vec<Mat<f64>>> {
    let mut working = Working::new(context, rows)?;
    if let Some(weights) = logistic {
        working.fill(context, &spec.member(weights.to_vec()), rows)?;
    }
    let mut members = vec![Vec::new(); (sites.len() / spec.features.len().max(1)).max(1)];
    regions_of(context, spec, sites, rows)?
        .iter()
        .zip(rows)
        .for_each(|(&region, &row)| members[region as usize].push(row));
    let setup = working.setup(context, spec);
    context.job.map(members.len(), |region| {
        triangle(&setup, Rows::of(&members[region]))
    })
}

/// The state after these rows. For regression this is also the fit; for classes that is `logistic`.
pub fn begin<S: RowSource>(
    context: &FitContext<S>,
    spec: &NetworkSpec,
    rows: &[S::Unit],
    logistic: Option<Outcome>,
    sites: Vec<f64>,
    triangles: Vec<Mat<f64>>,
) -> Result<(Outcome, Recursion)> {
    let job = context.job;
    let n_outputs = context.heads.n_outputs();

    let mut posterior = logistic
        .as_ref()
        .and_then(|outcome| outcome.posterior.clone());
    if logistic.is_none() && spec.evidence {
        let whole = triangles[1..]
            .iter()
            .try_fold(triangles[0].clone(), |whole: Mat<f64>, part| {
                merge(job, &whole, part.as_ref())
            })?;
        posterior = Some(
            Factored::of_triangle(job, &whole, n_outputs, 1e-13)?.least_gcv(context.information),
        );
    }
    let alpha = posterior
        .as_ref()
        .map_or(spec.alpha, |posterior| posterior.alpha);
    let recursion = Recursion::new(job, triangles, sites, n_outputs, alpha)?;
    let rows = RunRows {
        share: SOLVE_SHARE,
        ..RunRows::all(rows)
    };
    let outcome = logistic.map_or_else(
        || spec.solved(context, rows, recursion.solve(job)?, alpha, posterior),
        Ok,
    )?;
    Ok((outcome, recursion))
}

/// Takes in a batch, row by row and in order.
pub fn update(
    context: &FitContext,
    previous: &Model,
    rows: &[u32],
    forgetting: f64,
) -> Result<Trained> {
    let mut recursion = previous
        .resume
        .recursion
        .clone()
        .ok_or_else(|| Error::Setting("the model is not a radial basis network".into()))?;
    let mut member = previous.leading_member().clone();
    let can_forget = !recursion.sites.is_empty() || member.features.is_empty();
    ensure!(
        forgetting == 1.0 || can_forget,
        Setting,
        "forgetting must be below 1 already in the first fit, which then keeps each region's \
         rows apart"
    );
    let spec = NetworkSpec {
        basis: member.function().basis().cloned(),
        method: None,
        alpha: recursion.alpha(),
        ..NetworkSpec::plain(
            context,
            NetworkShape {
                features: member.features.clone(),
                architecture: member.network()?.architecture.clone(),
            },
        )
    };
    let mut working = Working::new(context, rows)?;
    for batch in rows.chunks(STEP) {
        if !context.heads.is_least_squares() {
            member.network_mut()?.weights = recursion.solve(context.job)?;
            working.fill(context, &member, batch)?;
        }
        let design = design(
            &working.setup(context, &spec),
            Rows::Listed(batch),
            0..batch.len(),
        );
        for (row, region) in
            design
                .row_iter()
                .zip(regions_of(context, &spec, &recursion.sites, batch)?)
        {
            recursion.push(
                region as usize,
                &mut row.iter().copied().collect::<Vec<f64>>(),
                forgetting,
            );
            context.job.check()?;
        }
        context.job.advance(batch.len() as f64 / rows.len() as f64);
    }
    let outcome = spec.solved(
        context,
        RunRows::all(rows),
        recursion.solve(context.job)?,
        spec.alpha,
        None,
    )?;
    let report = Report::new(&spec, &outcome);
    Ok(Trained {
        recursion: Some(recursion),
        ..Trained::of_one(spec.member(outcome.weights), report, None)
    })
}

/// The rows that a member can learn from. Centres do not move, so a radial basis network cannot
/// learn where the nearest is further off than that centre's own nearest neighbour.
pub fn within_reach(job: &Job, data: &Data, member: &Member, rows: &[u32]) -> Result<Vec<u32>> {
    let Some(basis) = member.function().basis().filter(|basis| basis.count > 0) else {
        return Ok(rows.to_vec());
    };
    let values = member.features.matrix(job, &data.x, Rows::Listed(rows))?;
    let points = Points {
        values: &values,
        dims: basis.dims,
        weights: None,
    };
    let mut reaches = vec![None; basis.count];
    let mut is_near = |position: usize, label: u32| {
        let centre = basis.centre(label as usize);
        let reach =
            *reaches[label as usize].get_or_insert_with(|| nearest_other(centre, &basis.centres));
        squared_distance(points.row(position), centre).sqrt() <= reach
    };
    let labelled = kmeans::labels(job, points, &basis.centres)?
        .into_iter()
        .enumerate();
    Ok(labelled
        .filter(|&(position, label)| is_near(position, label))
        .map(|(position, _)| rows[position])
        .collect())
}
