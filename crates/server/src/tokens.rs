//! Issuing, listing, naming and revoking tokens.

use std::collections::BTreeSet;

use axum::{Json, extract::Path};
use lockgate_core::{Address, Scope, Timestamp, Whole, json, names::Name};
use lockgate_store::{Access, IssuedToken, Token};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Body, PageQuery, Params},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(issue_token, list_tokens))
        .routes(routes!(name_token, revoke_token))
}

/// An unknown field is refused: a misspelt confinement would give a wider token than was meant.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TokenRequest {
    name: Option<Name>,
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
    let TokenRequest { name, scopes, apps, wallets, expires_at } = json::read(&body)?;
    let access = Access { scopes, apps, wallets };
    Ok(Json(
        api.credentials
            .issue_token(&caller, (name, access), Timestamp(expires_at.0), api.pipeline.now())
            .await?,
    ))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TokenPage {
    tokens: Vec<Token>,
    next_cursor: Option<String>,
}

/// Lists the caller's token and those issued from it. An owner that is not confined sees all of the account's.
#[utoipa::path(get, path = "/v1/tokens", params(PageQuery), responses((status = OK, body = TokenPage)))]
async fn list_tokens(
    api: State,
    Bearer(caller): Bearer,
    Params(query): Params<PageQuery>,
) -> Answer<TokenPage> {
    let page = api.credentials.tokens(&caller, query.request()?, api.pipeline.now()).await?;
    Ok(Json(TokenPage { tokens: page.items, next_cursor: page.next_cursor }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NameRequest {
    name: Name,
}

/// Names a token. What it did before keeps the name that it had then.
#[utoipa::path(
    patch, path = "/v1/tokens/{id}", params(("id" = String, Path)), request_body = NameRequest,
    responses((status = OK, body = Token))
)]
async fn name_token(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Body(body): Body,
) -> Answer<Token> {
    let NameRequest { name } = json::read(&body)?;
    Ok(Json(api.credentials.name_token(&caller, &id, &name, api.pipeline.now()).await?))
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
