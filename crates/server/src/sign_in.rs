//! Signing in to the review page, and what a token may do.

use axum::Json;
use lockgate_core::{ChainName, Lineage, Timestamp, TokenId};
use lockgate_store::{Access, IssuedToken, LINK_PREFIX};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{Bearer, Secret},
    rate_limit::Lane,
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(sign_in)).routes(routes!(describe_caller))
}

/// The secret is in the fragment, which a browser sends to no server and so to no log.
pub fn sign_in_url(public_url: &str, secret: &str) -> String {
    format!("{public_url}/review/#sign-in={secret}")
}

/// Trades the bearer, which is a sign-in link's secret or a token that may approve, for the page's own token.
#[utoipa::path(post, path = "/v1/sign-in", responses((status = OK, body = IssuedToken)))]
async fn sign_in(api: State, Secret(secret): Secret) -> Answer<IssuedToken> {
    let (store, now) = (&api.credentials, api.pipeline.now());
    Ok(Json(if secret.starts_with(LINK_PREFIX) {
        store.sign_in_by_link(&secret, now).await?
    } else {
        store.sign_in_as(&api.admit(&secret, Lane::Decide).await?, now).await?
    }))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Me {
    /// The token's.
    id: TokenId,
    #[serde(flatten)]
    lineage: Lineage,
    account_name: String,
    #[serde(flatten)]
    access: Access,
    expires_at: Option<Timestamp>,
    /// The server's chains.
    chains: Vec<ChainName>,
}

/// What the token may do, and on which chains.
#[utoipa::path(get, path = "/v1/me", responses((status = OK, body = Me)))]
async fn describe_caller(api: State, Bearer(caller): Bearer) -> Answer<Me> {
    let chains = api.pipeline.chains().map(ChainName::from).collect();
    Ok(Json(Me {
        account_name: api.credentials.account_name(&caller).await?,
        id: caller.token,
        lineage: caller.lineage,
        access: Access { scopes: caller.scopes, apps: caller.apps, wallets: caller.wallets },
        expires_at: caller.expires_at,
        chains,
    }))
}
