//! Stage, simulate, build and commit.

use axum::Json;
use lockgate_core::{
    Digest, Family,
    action::{Action, Repeats, Request},
    build::Build,
    json,
};
use lockgate_pipeline::CommitAnswer;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body, FamilyPath, Key},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(stage))
        .routes(routes!(simulate))
        .routes(routes!(build))
        .routes(routes!(commit))
}

#[derive(Deserialize, ToSchema)]
pub struct BuildRequest {
    // It stays JSON until its attestation has been checked.
    #[schema(value_type = Build)]
    build: Value,
    /// What commit does if a payment has no reference, and equals one that is open or has just been made.
    repeats: Option<Repeats>,
}

#[derive(Serialize, ToSchema)]
pub struct CommitResponse {
    /// Always `committed`.
    status: &'static str,
    digest: Digest,
    #[serde(flatten)]
    actions: CommittedActions,
    /// What the caller can do now, in the Actions' order.
    requests: Vec<Request>,
}

/// The Build's Actions as they stand: `result` on EVM, `results` on SVM.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum CommittedActions {
    Result { actions: Vec<Action> },
    Results(Vec<Action>),
}

/// Validates actions and returns a staged Build.
#[utoipa::path(
    post, path = "/v1/pipeline/{family}/stage", params(("family" = Family, Path)),
    request_body = ref("#/components/schemas/StageRequest"), responses((status = OK, body = Build))
)]
async fn stage(
    api: State,
    Bearer(caller): Bearer,
    FamilyPath(family): FamilyPath,
    Body(body): Body,
) -> Answer<Build> {
    Ok(Json(api.pipeline.stage(&caller, family, body).await?))
}

/// Simulates a Build and returns it with its evidence. A failed simulation is still a 200.
#[utoipa::path(
    post, path = "/v1/pipeline/{family}/simulate", params(("family" = Family, Path)),
    request_body = BuildRequest, responses((status = OK, body = Build))
)]
async fn simulate(
    api: State,
    Bearer(caller): Bearer,
    FamilyPath(family): FamilyPath,
    Body(body): Body,
) -> Answer<Build> {
    let request: BuildRequest = json::read(&body)?;
    Ok(Json(api.pipeline.simulate(&caller, family, request.build).await?))
}

/// Makes a simulated Build in one call, from catalog operations or from the body that `stage` takes.
#[utoipa::path(
    post, path = "/v1/pipeline/{family}/build", params(("family" = Family, Path)),
    request_body = ref("#/components/schemas/OperationsOrStageRequest"), responses((status = OK, body = Build))
)]
async fn build(
    api: State,
    Bearer(caller): Bearer,
    FamilyPath(family): FamilyPath,
    Body(body): Body,
) -> Answer<Build> {
    Ok(Json(api.apps.build(&caller, family, body).await?))
}

/// Commits a simulated Build, at most once, and returns its Actions.
#[utoipa::path(
    post, path = "/v1/pipeline/{family}/commit",
    params(("family" = Family, Path), ("Idempotency-Key" = String, Header)),
    request_body = BuildRequest, responses((status = OK, body = CommitResponse))
)]
async fn commit(
    api: State,
    Bearer(caller): Bearer,
    FamilyPath(family): FamilyPath,
    Key(key): Key,
    Body(body): Body,
) -> Answer<CommitResponse> {
    let BuildRequest { build, repeats } = json::read(&body)?;
    let CommitAnswer { digest, actions, requests } =
        api.pipeline.commit(&caller, family, &key, build, repeats.unwrap_or_default()).await?;
    let actions = actions.into_iter().map(|action| api.with_link(action)).collect();
    let actions = match family {
        Family::Evm => CommittedActions::Result { actions },
        Family::Svm => CommittedActions::Results(actions),
    };
    Ok(Json(CommitResponse { status: "committed", digest, actions, requests }))
}
