//! The routes that need no token.

use axum::{Json, http::header, response::IntoResponse};
use lockgate_core::attest::Jwks;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{Routes, State, envelope::Answer};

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

/// Whether the database and every chain's node answer.
#[utoipa::path(get, path = "/ready", security(()), responses((status = OK, body = Health)))]
async fn ready(api: State) -> Answer<Health> {
    api.pipeline.ready().await?;
    Ok(health().await)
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
