//! A network on rows in memory, where it may also be boosted or read a projection.

use super::boost;
use super::procedure::{NetworkSteps, Procedure};
use crate::error::Result;
use crate::fit::context::{InMemory, Plan};
use crate::fit::projected::Projected;
use crate::fit::report::Trained;
use crate::fit::settings::Variant;
use crate::fit::spec::NetworkSpec;
use crate::random::Seed;

impl NetworkSteps for InMemory<'_> {
    fn fit_network(
        procedure: &Procedure<Self>,
        plan: Plan,
        seed: Seed,
        share: f64,
    ) -> Result<Trained> {
        match (procedure.spec.projected, procedure.choices.network.variant) {
            (Some(projected), _) => fit_projected(procedure, projected, plan, seed, share),
            (None, Variant::Boosted { most_stages, rate }) => {
                boost::fit(procedure, most_stages, rate, plan, seed, share)
            }
            (None, _) => procedure.fit_on_features(plan, seed, share),
        }
    }
}

/// The projection is fitted without the rows that are held out.
fn fit_projected(
    procedure: &Procedure<InMemory>,
    projected: Projected,
    plan: Plan,
    seed: Seed,
    share: f64,
) -> Result<Trained> {
    let Procedure { context, spec, .. } = *procedure;
    let fold = procedure
        .holds_out()
        .then(|| context.hold_out(plan, seed.child(0)))
        .flatten();
    let plan = fold.as_ref().map_or(plan, |fold| Plan {
        validation: &fold.held_out,
        ..Plan::on(&fold.train)
    });
    let scores = projected.fit(context, plan.train, spec.architecture.hidden.is_empty())?;
    let on_scores = Procedure {
        context: &scores.context(context),
        spec: &NetworkSpec {
            projected: None,
            ..spec.clone()
        },
        ..*procedure
    };
    let mut trained = InMemory::fit_network(&on_scores, plan, seed, share)?;
    let scoring = trained
        .cross_fit
        .0
        .iter_mut()
        .flat_map(|part| &mut part.members);
    for member in trained.members.iter_mut().chain(scoring) {
        *member = scores.unproject(member.clone())?;
    }
    trained.member_reports[0].components = Some(scores.rank());
    Ok(Trained {
        prior: None,
        memory: None,
        ..trained
    })
}
