//! Reading Actions, posting their results, and what an owner does about one.

use axum::{Json, extract::Path};
use lockgate_core::{
    Address, Caller, Whole,
    action::{Action, ActionState, Intervention},
    build::Build,
    json,
    period::Period,
    reference::Reference,
    review::Review,
};
use lockgate_pipeline::{Afresh, ResultRequest, Wait};
use lockgate_store::{ActionFilter, PageRequest};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body, Key, Params},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_actions))
        .routes(routes!(get_action))
        .routes(routes!(get_review))
        .routes(routes!(simulate_action))
        .routes(routes!(post_result))
        .routes(routes!(approve))
        .routes(routes!(cancel))
        .routes(routes!(speed_up))
        .routes(routes!(give_up))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    state: Option<ActionState>,
    wallet: Option<Address>,
    /// Those that have had this reference.
    #[param(value_type = Option<String>)]
    reference: Option<Reference>,
    /// Those that wait for the owner's approval, or the others.
    #[param(value_type = Option<bool>)]
    held: Option<Flag>,
    /// Those that have not ended, or the others.
    #[param(value_type = Option<bool>)]
    open: Option<Flag>,
    /// A part of a reference or of a payee's or proposer's name, or a whole address or id. It reads the newest 10,000 Actions that the other filters leave.
    search: Option<String>,
    /// Those committed from then on: a date in UTC, an RFC 3339 time or Unix seconds.
    from: Option<String>,
    /// The same, up to then. A date is included, to its end. A time is not.
    to: Option<String>,
    /// The `nextCursor` of the page before.
    cursor: Option<String>,
    #[param(value_type = Option<u64>, minimum = 1)]
    limit: Option<Whole>,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Flag {
    True,
    False,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct WaitQuery {
    /// Milliseconds to wait for the next revision. An Action that has ended is returned at once.
    #[param(value_type = Option<u64>)]
    wait: Option<Whole>,
    /// Wait only until the Action is past this revision, whatever its state.
    #[param(value_type = Option<u64>)]
    revision: Option<Whole>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ActionPage {
    actions: Vec<Action>,
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ResultResponse {
    action: Action,
}

/// Lists the Actions that the token can see, newest first.
#[utoipa::path(
    get, path = "/v1/actions", params(ListQuery), responses((status = OK, body = ActionPage))
)]
async fn list_actions(
    api: State,
    Bearer(caller): Bearer,
    Params(query): Params<ListQuery>,
) -> Answer<ActionPage> {
    let filter = ActionFilter {
        state: query.state,
        wallet: query.wallet,
        reference: query.reference.as_ref(),
        is_held: query.held.map(|held| held == Flag::True),
        is_open: query.open.map(|open| open == Flag::True),
        search: query.search.as_deref(),
        period: Period::read(query.from.as_deref(), query.to.as_deref())?,
    };
    let request = PageRequest::new(query.cursor, query.limit.map(|limit| limit.0))?;
    let page = api.pipeline.actions(&caller, filter, request).await?;
    let actions = page.items.into_iter().map(|action| api.with_link(action)).collect();
    Ok(Json(ActionPage { actions, next_cursor: page.next_cursor }))
}

/// Returns an Action, now or when it next changes.
#[utoipa::path(
    get, path = "/v1/actions/{id}", params(("id" = String, Path), WaitQuery),
    responses((status = OK, body = Action))
)]
async fn get_action(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Params(query): Params<WaitQuery>,
) -> Answer<Action> {
    let wait = Wait {
        millis: query.wait.map_or(0, |wait| wait.0),
        past_revision: query.revision.map(|revision| revision.0),
    };
    Ok(Json(api.with_link(api.pipeline.action(&caller, &id, wait).await?)))
}

#[derive(Serialize, ToSchema)]
struct ReviewResponse {
    /// As it is stored. Only reading the Action itself renews a Solana blockhash.
    action: Action,
    review: Review,
    /// As it was attested, so that a signer can check it.
    build: Build,
}

/// Returns what a person should know about an Action, with the Build that it came from.
#[utoipa::path(
    get, path = "/v1/actions/{id}/review", params(("id" = String, Path)),
    responses((status = OK, body = ReviewResponse))
)]
async fn get_review(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<ReviewResponse> {
    let (action, review, build) = api.pipeline.review(&caller, &id).await?;
    Ok(Json(ReviewResponse { action: api.with_link(action), review, build }))
}

/// Simulates what is left of an Action that waits for a decision, and compares that with its review. It changes nothing.
#[utoipa::path(
    post, path = "/v1/actions/{id}/simulate", params(("id" = String, Path)),
    responses((status = OK, body = Afresh))
)]
async fn simulate_action(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<Afresh> {
    Ok(Json(api.pipeline.afresh(&caller, &id).await?))
}

/// Reports what the wallet did. The chain, or the signature itself, settles the report.
#[utoipa::path(
    post, path = "/v1/actions/{id}/result",
    params(("id" = String, Path), ("Idempotency-Key" = String, Header)),
    request_body = ResultRequest, responses((status = OK, body = ResultResponse))
)]
async fn post_result(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Key(key): Key,
    Body(body): Body,
) -> Answer<ResultResponse> {
    let action = api.pipeline.resolve(&caller, &id, &key, json::read(&body)?).await?;
    Ok(Json(ResultResponse { action: api.with_link(action) }))
}

/// The body of each of the owner's decisions about an Action.
#[derive(Deserialize, ToSchema)]
struct ApproveRequest {
    /// The Action's present revision.
    revision: Whole,
}

/// Approves an Action that a grant held, if a fresh simulation shows no drift. The last approval that its wallet
/// needs releases it. It uses no budget.
#[utoipa::path(
    post, path = "/v1/actions/{id}/approve", params(("id" = String, Path)),
    request_body = ApproveRequest, responses((status = OK, body = ResultResponse))
)]
async fn approve(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Body(body): Body,
) -> Answer<ResultResponse> {
    let ApproveRequest { revision } = json::read(&body)?;
    let action = api.pipeline.approve(&caller, &id, revision.0).await?;
    Ok(Json(ResultResponse { action: api.with_link(action) }))
}

async fn intervene(
    api: State,
    (caller, id, body): (Caller, String, serde_json::Value),
    asked: Intervention,
) -> Answer<ResultResponse> {
    let ApproveRequest { revision } = json::read(&body)?;
    let action = api.pipeline.intervene(&caller, &id, revision.0, asked).await?;
    Ok(Json(ResultResponse { action: api.with_link(action) }))
}

/// Stops an Action. A transaction that the server has sent on EVM races an empty one, and the chain decides.
#[utoipa::path(
    post, path = "/v1/actions/{id}/cancel", params(("id" = String, Path)),
    request_body = ApproveRequest, responses((status = OK, body = ResultResponse))
)]
async fn cancel(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Body(body): Body,
) -> Answer<ResultResponse> {
    intervene(api, (caller, id, body), Intervention::Cancel).await
}

/// Sends a hosted EVM transaction again with a higher fee, which may pass its cap.
#[utoipa::path(
    post, path = "/v1/actions/{id}/speed-up", params(("id" = String, Path)),
    request_body = ApproveRequest, responses((status = OK, body = ResultResponse))
)]
async fn speed_up(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Body(body): Body,
) -> Answer<ResultResponse> {
    intervene(api, (caller, id, body), Intervention::SpeedUp).await
}

/// Ends an Action whose reported transaction, user operation or proposal does not land, with its funds unknown. A late landing corrects it.
#[utoipa::path(
    post, path = "/v1/actions/{id}/give-up", params(("id" = String, Path)),
    request_body = ApproveRequest, responses((status = OK, body = ResultResponse))
)]
async fn give_up(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Body(body): Body,
) -> Answer<ResultResponse> {
    intervene(api, (caller, id, body), Intervention::GiveUp).await
}
