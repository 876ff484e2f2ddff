//! Goes on with a sealed route once its Build has completed.

use async_trait::async_trait;
use lockgate_core::{
    Caller, Code, Error, Result,
    action::{Continuation, ContinuationStatus},
    build::{Broadcaster, Build},
    policy::Mode,
};
use lockgate_pipeline::RouteRunner;

use crate::{
    Apps,
    draft::Draft,
    route::{Bound, Route},
    run::{PAUSES, Run, patiently},
    scene::{Scene, Sealed},
    withheld::Withheld,
};

#[async_trait]
impl RouteRunner for Apps {
    async fn resume(&self, caller: &Caller, completed: &Build) -> Continuation {
        let may_pass = |error: &Error| error.code.may_pass();
        match patiently(PAUSES, may_pass, || self.unseal(caller, completed)).await {
            Ok((scene, routes)) => {
                let mut continuation = scene.go_on(completed, routes).await;
                scene.withheld.scrub(&mut continuation);
                continuation
            }
            Err(error) => Continuation::without_result(ContinuationStatus::Failed, error.message),
        }
    }
}

impl Apps {
    async fn unseal<'a>(
        &'a self,
        caller: &'a Caller,
        completed: &Build,
    ) -> Result<(Scene<'a>, Vec<Route>)> {
        let plan = &completed.plan;
        let mode = self.pipeline.wallet(caller, plan.chain_family, Some(plan.wallet)).await?.mode;
        // A venue's signature does nothing until it is handed over, so a lock can still stop it.
        if mode == Mode::Denied
            && plan.steps().iter().any(|step| step.broadcaster == Broadcaster::Venue)
        {
            return Err(Code::PolicyDenied
                .because("the wallet is locked, so the signature went to no tool"));
        }
        let mut digests = Sealed::open(plan, &Withheld::default())?.completed;
        digests.push(completed.digest.clone());
        let withheld = Withheld::of(&self.pipeline, caller, &digests).await?;
        let Sealed { selection, mut routes, .. } = Sealed::open(plan, &withheld)?;
        for route in &mut routes {
            route.map_promises(|step| Bound::Artifact { digest: completed.digest.clone(), step });
        }
        let mut scene = self.scene(caller, &selection).await?;
        scene.withheld = withheld;
        Ok((scene, routes))
    }
}

impl Scene<'_> {
    /// Each operation of a Build has paid, so one route's failure does not stop the others.
    async fn go_on(&self, completed: &Build, routes: Vec<Route>) -> Continuation {
        let (mut result, mut build, mut errors, mut was_cut_short) = (None, None, vec![], false);
        for (index, route) in routes.iter().enumerate() {
            let mut run = Run::resuming(self, route.clone());
            let next = self.next_build(&mut run, completed, &routes[index + 1..]).await;
            result = run.last_value.or(result);
            was_cut_short |= run.was_cut_short;
            build = next.map_err(|error| errors.push(error.message)).ok().flatten();
            if build.is_some() {
                break;
            }
        }
        let status = match errors.is_empty() {
            _ if was_cut_short => ContinuationStatus::Unknown,
            true => ContinuationStatus::Completed,
            false => ContinuationStatus::Failed,
        };
        let error = (!errors.is_empty()).then(|| errors.join("; "));
        Continuation { status, result, error, build: build.map(Box::new) }
    }

    async fn next_build(
        &self,
        run: &mut Run<'_>,
        completed: &Build,
        later: &[Route],
    ) -> Result<Option<Build>> {
        let items = run.until_signature().await?;
        if items.is_empty() {
            return Ok(None);
        }
        let proposal = self.proposal(Draft {
            items,
            operations: completed.plan.origin.operations.clone(),
            has_explicit: false,
            // Even a finished route is sealed, so that commit looks at the token that started it.
            routes: [&run.route].into_iter().chain(later).cloned().collect(),
        })?;
        run.retrying(|| self.apps.pipeline.propose(self.caller, proposal.clone())).await.map(Some)
    }
}
