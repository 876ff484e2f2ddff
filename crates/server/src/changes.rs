//! Changes of a wallet's policy that wait for more people.

use axum::{
    Json,
    extract::Path,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use lockgate_core::{Address, Caller, GrantId, Whole};
use lockgate_store::{Changed, PageRequest, PendingChange};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Params},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_changes))
        .routes(routes!(approve_change))
        .routes(routes!(decline_change))
}

/// What was asked for would widen the wallet's policy, and is not in force until more people approve it.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotYetApproved {
    pub pending_changes: Vec<PendingChange>,
}

impl IntoResponse for NotYetApproved {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self)).into_response()
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    wallet: Option<Address>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<Whole>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ChangePage {
    pending_changes: Vec<PendingChange>,
    next_cursor: Option<String>,
}

/// Lists the changes that wait for approval.
#[utoipa::path(
    get, path = "/v1/policy-changes", params(ListQuery), responses((status = OK, body = ChangePage))
)]
async fn list_changes(
    api: State,
    Bearer(caller): Bearer,
    Params(query): Params<ListQuery>,
) -> Answer<ChangePage> {
    let request = PageRequest::new(query.cursor, query.limit.map(|limit| limit.0))?;
    let page = api.pipeline.pending_changes(&caller, query.wallet, request).await?;
    Ok(Json(ChangePage { pending_changes: page.items, next_cursor: page.next_cursor }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct DecidedChange {
    state: ChangeState,
    /// As it stands if it still waits, and otherwise as it stood.
    pending_change: PendingChange,
    /// The one that it made or edited.
    #[schema(value_type = Option<String>)]
    grant: Option<GrantId>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum ChangeState {
    Pending,
    Made,
    Declined,
}

async fn decide(api: State, caller: Caller, id: String, approves: bool) -> Answer<DecidedChange> {
    let (state, pending_change, grant) =
        match api.pipeline.decide_change(&caller, &id, approves).await? {
            (_, Changed::Pending(pending)) => (ChangeState::Pending, *pending, None),
            (before, Changed::Made(grant)) if approves => (ChangeState::Made, before, grant),
            (before, Changed::Made(_)) => (ChangeState::Declined, before, None),
        };
    Ok(Json(DecidedChange { state, pending_change, grant }))
}

/// Adds the caller's approval. With the last that it needs, the change is made.
#[utoipa::path(
    post, path = "/v1/policy-changes/{id}/approve", params(("id" = String, Path)),
    responses((status = OK, body = DecidedChange))
)]
async fn approve_change(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<DecidedChange> {
    decide(api, caller, id, true).await
}

/// Ends a change that waits. One person is enough for that.
#[utoipa::path(
    delete, path = "/v1/policy-changes/{id}", params(("id" = String, Path)),
    responses((status = OK, body = DecidedChange))
)]
async fn decline_change(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<DecidedChange> {
    decide(api, caller, id, false).await
}
