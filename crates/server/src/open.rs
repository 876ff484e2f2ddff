//! The routes that need no token.

use axum::{
    Json,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use lockgate_core::{Code, attest::Jwks};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::{Answer, Refusal},
    extract::Params,
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(health))
        .routes(routes!(ready))
        .routes(routes!(openapi))
        .routes(routes!(jwks))
}

#[derive(Serialize, ToSchema)]
struct Health {
    /// Always `ok`: anything else is an error.
    status: &'static str,
}

/// Whether the process is running.
#[utoipa::path(get, path = "/health", security(()), responses((status = OK, body = Health)))]
async fn health() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Other parameters are passed over: a balancer may add its own.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ReadyQuery {
    /// Ask only `store`, or only the chain with this id or cluster.
    only: Option<String>,
}

/// Whether the database and every chain's node answer, and the server is not stopping.
#[utoipa::path(
    get, path = "/ready", params(ReadyQuery), security(()), responses((status = OK, body = Health))
)]
async fn ready(api: State, Params(query): Params<ReadyQuery>) -> Result<Response, Refusal> {
    if api.readiness.is_draining() {
        let stopping = Code::Internal.because("not ready: the server is stopping");
        let stopping = Refusal::from(stopping.with_details(json!({ "failing": ["server"] })));
        return Ok((StatusCode::SERVICE_UNAVAILABLE, stopping).into_response());
    }
    api.readiness.check(query.only.as_deref()).await?;
    Ok(health().await.into_response())
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", security(()), responses((status = OK, body = Object)))]
async fn openapi(api: State) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], api.openapi.clone())
}

/// The keys that verify a Build's attestation.
#[utoipa::path(
    get, path = "/.well-known/jwks.json", security(()), responses((status = OK, body = Jwks))
)]
async fn jwks(api: State) -> Answer<Jwks> {
    Ok(Json(api.pipeline.current_keyring().await?.jwks()))
}
