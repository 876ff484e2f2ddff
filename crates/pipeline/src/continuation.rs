//! Runs the rest of a plugin's route, at most once, after its Build has completed.
//!
//! The claim is saved before any tool starts. If its holder dies, nobody can tell whether a tool ran, so the
//! continuation is `unknown`.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lockgate_core::{
    Caller, Code, Digest, Result, Scope,
    action::{Continuation, ContinuationStatus, Execution, RouteState, Transition},
    build::{Build, Plan},
    policy::Authority,
};
use lockgate_store::StoredAction;
use tokio::time::sleep;

use crate::Pipeline;

const HEARTBEAT: Duration = Duration::from_secs(2);
const ALIVE_SECONDS: u64 = 10;
const SAVE_TRIES: usize = 30;

#[async_trait]
pub trait RouteRunner: Send + Sync {
    /// `caller` is the token that started the route, as it is now.
    async fn resume(&self, caller: &Caller, completed: &Build) -> Continuation;
}

impl Pipeline {
    /// What a step, from 0, of a completed Build gives its route. It may be a signature that no caller may see.
    pub async fn artifact(&self, caller: &Caller, digest: &Digest, step: usize) -> Result<String> {
        let actions = self.store.actions_of(caller, digest).await?;
        let record =
            actions.iter().map(|stored| &stored.record).find(|one| one.steps().contains(&step));
        record
            .and_then(|record| record.artifacts().into_iter().nth(step - record.steps().start))
            .ok_or_else(|| {
                Code::OperationFailed.because("a step that the route awaits gave nothing")
            })
    }

    /// What our signer signed for a Build's venue.
    pub async fn withheld(&self, caller: &Caller, digest: &Digest) -> Result<Vec<String>> {
        let records =
            self.store.actions_of(caller, digest).await?.into_iter().map(|stored| stored.record);
        Ok(records
            .filter(|record| matches!(record.execution(), Execution::Venue { .. }))
            .flat_map(|record| record.artifacts())
            .collect())
    }

    /// A route acts as the token that started it, whoever commits its Builds.
    pub(crate) async fn check_route_token(&self, plan: &Plan, authority: &Authority) -> Result<()> {
        if let Some(starter) = self.route_token(plan).await?
            && authority.is_delegated()
            && !starter.scopes.contains(&Scope::CustodyDelegate)
        {
            let cause = "the token that started its route lacks the scope custody:delegate";
            return Err(Code::InsufficientScope.at("build", cause));
        }
        Ok(())
    }

    /// A token's scopes and confinement never change, so only its end need be looked for.
    async fn route_token(&self, plan: &Plan) -> Result<Option<Caller>> {
        let Some(route) = &plan.route else { return Ok(None) };
        let ended = || {
            Code::PolicyDenied.at("build", "the token that started its route is revoked or expired")
        };
        self.store.live_token(&route.token, self.now()).await?.ok_or_else(ended).map(Some)
    }

    pub(crate) async fn attend_route(
        self: &Arc<Self>,
        stored: &StoredAction,
        state: RouteState,
        runner: Arc<dyn RouteRunner>,
    ) -> Result<()> {
        let record = &stored.record;
        let end = |status, cause: String| {
            record.transition().end_route(Continuation::without_result(status, cause))
        };
        if let RouteState::Running { alive_until } = state {
            if self.now() < alive_until {
                return self.store.rest(stored, self.clock().millis()).await;
            }
            let cause =
                "the server stopped while the route ran, so its tool may or may not have run";
            let unknown = end(ContinuationStatus::Unknown, cause.to_owned());
            return self.save(stored, unknown, None).await.map(drop);
        }
        if record.is_stopped_by_owner() {
            let cause = "the owner stopped its Action, so the rest did not run".to_owned();
            return self.save(stored, end(ContinuationStatus::Failed, cause), None).await.map(drop);
        }
        // Routes run apart from the follower, so that a slow plugin holds up no transaction.
        let Ok(turn) = Arc::clone(&self.route_turns).try_acquire_owned() else {
            return self.store.retry_later(stored, self.clock().millis()).await;
        };
        let build: Build = self.store.stored_build(record.digest()).await?;
        let caller = match self.route_token(&build.plan).await {
            Ok(Some(caller)) => caller,
            Err(error) if error.code.may_pass() => return Err(error),
            _ => {
                let cause = "the token that started the route is revoked or expired".to_owned();
                return self
                    .save(stored, end(ContinuationStatus::Failed, cause), None)
                    .await
                    .map(drop);
            }
        };
        if self.save(stored, self.still_running(record.transition()), None).await?.is_some() {
            let (pipeline, id) = (Arc::clone(self), record.id().clone());
            tokio::spawn(async move {
                pipeline.run_route(&caller, &id, runner.resume(&caller, &build)).await;
                drop(turn);
            });
        }
        Ok(())
    }

    async fn run_route(&self, caller: &Caller, id: &str, run: impl Future<Output = Continuation>) {
        let save = async |change: &(dyn Fn(Transition) -> Transition + Sync)| {
            let stored = self.current(caller, id).await.ok()?;
            self.save(&stored, change(stored.record.transition()), None).await.ok()?
        };
        let heartbeat = async {
            loop {
                sleep(HEARTBEAT).await;
                save(&|next| self.still_running(next)).await;
            }
        };
        let continuation = tokio::select! {
            continuation = run => continuation,
            never = heartbeat => never,
        };
        // This replaces an `unknown` that was written while we only seemed dead.
        for _ in 0..SAVE_TRIES {
            if save(&|next| next.end_route(continuation.clone())).await.is_some() {
                return;
            }
            sleep(HEARTBEAT / 4).await;
        }
        tracing::error!(action = id, "a route's result could not be saved");
    }

    fn still_running<'a>(&self, next: Transition<'a>) -> Transition<'a> {
        next.run_route(self.now() + ALIVE_SECONDS)
    }
}
