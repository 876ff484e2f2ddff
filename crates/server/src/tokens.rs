//! Issuing and revoking tokens.

use std::collections::BTreeSet;

use axum::{Json, extract::Path};
use lockgate_core::{Address, Scope, Timestamp, Whole, json};
use lockgate_store::{Access, IssuedToken};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(issue_token)).routes(routes!(revoke_token))
}

/// An unknown field is refused: a misspelt confinement would give a wider token than was meant.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TokenRequest {
    scopes: BTreeSet<Scope>,
    /// Left out, the caller's own.
    apps: Option<BTreeSet<String>>,
    /// Left out, the caller's own.
    wallets: Option<BTreeSet<Address>>,
    /// Unix seconds, no later than the caller's own expiry.
    expires_at: Whole,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct RevokedToken {
    id: String,
    revoked: bool,
    /// The ids of the Actions of which nothing more will be signed.
    ended_actions: Vec<String>,
}

/// Issues a token no wider than the caller's, which ends when the caller's does.
#[utoipa::path(
    post, path = "/v1/tokens", request_body = TokenRequest,
    responses((status = OK, body = IssuedToken))
)]
async fn issue_token(api: State, Bearer(caller): Bearer, Body(body): Body) -> Answer<IssuedToken> {
    let TokenRequest { scopes, apps, wallets, expires_at } = json::read(&body)?;
    let access = Access { scopes, apps, wallets };
    Ok(Json(
        api.credentials
            .issue_token(&caller, access, Timestamp(expires_at.0), api.pipeline.now())
            .await?,
    ))
}

/// Revokes a token and all that were issued from it, and ends their Actions that have something left to sign.
#[utoipa::path(
    delete, path = "/v1/tokens/{id}", params(("id" = String, Path)),
    responses((status = OK, body = RevokedToken))
)]
async fn revoke_token(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<RevokedToken> {
    let ended_actions = api.credentials.revoke_token_as(&caller, &id, api.pipeline.now()).await?;
    Ok(Json(RevokedToken { id, revoked: true, ended_actions }))
}
