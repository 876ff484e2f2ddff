//! MCP over streamable HTTP. No session lives in a process, so any process can answer any request.

mod instructions;
mod tools;

use std::sync::Arc;

use axum::{
    body::Body as HttpBody,
    extract::Request,
    http::{HeaderMap, HeaderName, HeaderValue, Method, header},
    middleware::{Next, from_fn_with_state},
    response::Response,
};
use lockgate_core::{Code, Error, Scope, app::DEFAULT_APP, json, limits, random_id};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::{Map, Value};
use url::Url;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::{OwnShape, Refusal},
    extract::{Bearer, Body, Params},
    operations::Choices,
};

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

pub fn routes(public_url: &str, cors_origins: &[String]) -> Routes {
    let own = Url::parse(public_url).map(|url| url.origin().ascii_serialization());
    let origins: Arc<[String]> = own.into_iter().chain(cors_origins.to_vec()).collect();
    Routes::new()
        .routes(routes!(mcp))
        .route_layer(from_fn_with_state(origins, refuse_foreign_origin))
}

/// The protocol demands this of every method, against pages that rebind a name to the server's address.
async fn refuse_foreign_origin(
    origins: axum::extract::State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let is_ours = |origin: &HeaderValue| origins.iter().any(|allowed| origin == allowed);
    if request.headers().get_all(header::ORIGIN).iter().all(is_ours) {
        return Ok(next.run(request).await);
    }
    Err(Code::PolicyDenied.at("Origin", "is not among this server's cors_origins").into())
}

/// Serves an App's tools over MCP (streamable HTTP).
#[utoipa::path(
    post, path = "/v1/pipeline/mcp",
    params(
        ("app" = Option<String>, Query),
        ("session" = Option<String>, Query, description = "Keeps staged ids apart where the protocol has no sessions."),
        Choices,
    ),
    request_body = Object,
    responses(
        (status = OK, body = Object),
        (status = ACCEPTED),
        (status = "4XX", body = Object, description = "A JSON-RPC error, or a refusal in the usual envelope"),
    )
)]
async fn mcp(
    api: State,
    Bearer(caller): Bearer,
    Params(mut query): Params<Map<String, Value>>,
    mut headers: HeaderMap,
    Body(message): Body,
) -> Result<Response, Refusal> {
    caller.require(Scope::McpPipeline)?;
    let mut named =
        |field: &str| query.remove(field).and_then(|text| text.as_str().map(str::to_owned));
    let (app, session) = (named("app").unwrap_or_else(|| DEFAULT_APP.to_owned()), named("session"));
    let mut selection = json::read::<Choices>(&query.into())?.of(app);
    let echoed = headers.remove(SESSION_ID).and_then(|id| id.to_str().map(str::to_owned).ok());
    selection.session = session.or(echoed).map(|id| format!("mcp/{id}"));
    if selection.session.as_ref().is_some_and(|id| id.len() > limits::KEY_CHARS) {
        return Err(Error::invalid("session", "is too long").into());
    }
    let tools = tools::Tools::new(Arc::clone(&api.apps), caller, selection)?;

    // `Origin` has been checked, and a proxy may send any `Host`.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(tools.clone()), sessions, config);
    // The body has been read as strictly as any other, and every answer is JSON.
    let mut request = Request::new(HttpBody::from(message.to_string()));
    headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    headers.remove(header::CONTENT_LENGTH);
    headers.remove(header::AUTHORIZATION);
    (*request.method_mut(), *request.headers_mut()) = (Method::POST, headers);

    let mut response = service.handle(request).await.map(HttpBody::new);
    response.extensions_mut().insert(OwnShape);
    if message["method"] == "initialize"
        && let Ok(id) = HeaderValue::from_str(&random_id("mcp"))
    {
        response.headers_mut().insert(SESSION_ID, id);
    }
    Ok(response)
}
