//! Agent turns: starting and interrupting one, reading its events, and posting its Actions' results.

use axum::{
    Json,
    extract::Path,
    http::{HeaderMap, HeaderName},
    response::{IntoResponse, Sse, sse},
    routing::get,
};
use futures::StreamExt;
use lockgate_agent::{EventPage, Frame, InterruptRequest, TurnRequest};
use lockgate_core::{Code, Error, Whole, json};
use lockgate_pipeline::ResultRequest;
use lockgate_store::Event;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema, openapi::Ref};
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::{Answer, Refusal},
    extract::{Bearer, Body, Key, Params},
};

const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_turn))
        .routes(routes!(get_events))
        .routes(routes!(stream_events))
        .routes(routes!(interrupt_turn))
        .routes(routes!(post_turn_result))
        .route("/api/account", get(no_profile))
}

/// Aomi's client asks for a profile before a turn. It goes on without one after a 400, and gives up after a 404.
async fn no_profile() -> Refusal {
    Error::invalid("path", "Lockgate keeps no account profile; see /v1/me and /v1/wallets").into()
}

/// Left out, it is before the first event.
fn cursor_in(field: &str, given: Option<String>) -> Result<u64, Error> {
    let unknown = |_| Code::InvalidCursor.at(field, "must be the cursor of an earlier page");
    let given: Option<Whole> = json::read(&given.into()).map_err(unknown)?;
    Ok(given.map_or(0, |given| given.0))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct EventsQuery {
    /// The `cursor` of the page before. Left out, events start at the first.
    cursor: Option<String>,
    /// Milliseconds to wait if no event follows it yet.
    #[param(value_type = Option<u64>)]
    wait: Option<Whole>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct StreamQuery {
    /// A page's `cursor`, or an event's `sequence`. `Last-Event-ID` overrides it.
    cursor: Option<String>,
}

/// Starts a turn, and returns its first events without waiting for the model.
#[utoipa::path(
    post, path = "/v1/agent/chat", params(("Idempotency-Key" = String, Header)),
    request_body = TurnRequest, responses((status = OK, body = EventPage))
)]
async fn start_turn(
    api: State,
    Bearer(caller): Bearer,
    Key(key): Key,
    Body(body): Body,
) -> Answer<EventPage> {
    Ok(Json(api.agent.start(&caller, &key, json::read(&body)?).await?))
}

/// Returns a conversation's events after a cursor, now or when there are any.
#[utoipa::path(
    get, path = "/v1/agent/chat/{sessionId}", params(("sessionId" = String, Path), EventsQuery),
    responses((status = OK, body = EventPage))
)]
async fn get_events(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Params(query): Params<EventsQuery>,
) -> Answer<EventPage> {
    let (cursor, wait) = (cursor_in("cursor", query.cursor)?, query.wait.map_or(0, |wait| wait.0));
    Ok(Json(api.agent.events(&caller, &id, cursor, wait).await?))
}

/// Sends the same pages as server-sent events named `page`, and the model's text as it comes as `message`.
#[utoipa::path(
    get, path = "/v1/agent/chat/{sessionId}/stream",
    params(("sessionId" = String, Path), ("Last-Event-ID" = Option<String>, Header), StreamQuery),
    responses((status = OK, body = Frame, content_type = "text/event-stream"))
)]
async fn stream_events(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Params(query): Params<StreamQuery>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    let cursor = match headers.get(LAST_EVENT_ID).filter(|id| !id.is_empty()) {
        Some(id) => {
            cursor_in("Last-Event-ID", Some(String::from_utf8_lossy(id.as_bytes()).into()))?
        }
        None => cursor_in("cursor", query.cursor)?,
    };
    let frames = api.agent.clone().stream(caller, id, cursor).await?;
    let frames = frames.map(|frame| match &frame {
        Frame::Page(page) => sse::Event::default().event("page").id(&page.cursor).json_data(page),
        Frame::Message(text) => sse::Event::default().event("message").json_data(text),
    });
    // nginx would otherwise hold frames back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], Sse::new(frames)))
}

/// Ends a turn. Actions that it has committed stay as they are.
#[utoipa::path(
    post, path = "/v1/agent/chat/{sessionId}/interrupt",
    params(("sessionId" = String, Path), ("Idempotency-Key" = String, Header)),
    request_body = InterruptRequest, responses((status = OK, body = EventPage))
)]
async fn interrupt_turn(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Key(key): Key,
    Body(body): Body,
) -> Answer<EventPage> {
    Ok(Json(api.agent.interrupt(&caller, &id, &key, json::read(&body)?).await?))
}

#[derive(Serialize, ToSchema)]
struct TurnResultResponse {
    /// The Action, as the event of its present revision.
    #[schema(schema_with = action_event)]
    action: Event,
}

/// The form of an event that flattening names so.
fn action_event() -> Ref {
    Ref::from_schema_name("EventAction")
}

/// Reports what the wallet did with an Action of this conversation. Its turn resumes once the Action has ended.
#[utoipa::path(
    post, path = "/v1/agent/chat/{sessionId}/actions/{actionId}/result",
    params(("sessionId" = String, Path), ("actionId" = String, Path), ("Idempotency-Key" = String, Header)),
    request_body = ResultRequest, responses((status = OK, body = TurnResultResponse))
)]
async fn post_turn_result(
    api: State,
    Bearer(caller): Bearer,
    Path((id, action)): Path<(String, String)>,
    Key(key): Key,
    Body(body): Body,
) -> Answer<TurnResultResponse> {
    let action = api.agent.resolve(&caller, &id, &action, &key, json::read(&body)?).await?;
    Ok(Json(TurnResultResponse { action }))
}
