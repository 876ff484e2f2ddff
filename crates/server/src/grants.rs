//! Making, listing and revoking grants.

use axum::{Json, extract::Path};
use lockgate_core::{
    Address, Amount, ChainName, GrantId, Whole, json,
    policy::{self, Budget, GrantTerms, MessageRule, Otherwise, Target},
};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{AddressPath, Bearer, Body, Key},
};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(create_grant, list_grants)).routes(routes!(revoke_grant))
}

/// A grant's terms, and what is left of its budgets.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Grant {
    id: GrantId,
    wallet: Address,
    expires_at: Whole,
    chains: Vec<ChainName>,
    apps: Option<Vec<String>>,
    /// Null allows only plain payments and approvals.
    targets: Option<Vec<Target>>,
    recipients: Option<Vec<Address>>,
    spenders: Vec<Address>,
    budgets: Vec<StandingBudget>,
    messages: Vec<MessageRule>,
    max_tolerance_bps: u16,
    enforced: bool,
    otherwise: Otherwise,
}

#[derive(Serialize, ToSchema)]
struct StandingBudget {
    #[serde(flatten)]
    budget: Budget,
    /// `perWindow`, less what is reserved and what was spent within the window. Null without a window.
    left: Option<Amount>,
}

#[derive(Serialize, ToSchema)]
struct GrantList {
    grants: Vec<Grant>,
}

impl Grant {
    fn new(wallet: Address, policy::Grant { id, terms, charged }: policy::Grant) -> Self {
        let standing = |budget: Budget| StandingBudget { left: charged.left(&budget), budget };
        Self {
            id,
            wallet,
            max_tolerance_bps: terms.max_tolerance_bps(),
            expires_at: terms.expires_at,
            chains: terms.chains,
            apps: terms.apps,
            targets: terms.targets,
            recipients: terms.recipients,
            spenders: terms.spenders,
            budgets: terms.budgets.into_iter().map(standing).collect(),
            messages: terms.messages,
            enforced: terms.enforced,
            otherwise: terms.otherwise,
        }
    }
}

/// Lets the signer sign, within these terms, while the wallet is `auto`.
#[utoipa::path(
    post, path = "/v1/wallets/{address}/grants",
    params(("address" = Address, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = GrantTerms, responses((status = OK, body = Grant))
)]
async fn create_grant(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(wallet): AddressPath,
    Key(key): Key,
    Body(body): Body,
) -> Answer<Grant> {
    let key = Some(key.as_str()).filter(|key| !key.is_empty());
    let grant = api.pipeline.grant(&caller, wallet, json::read(&body)?, key).await?;
    Ok(Json(Grant::new(wallet, grant)))
}

/// Lists a wallet's live grants, oldest first.
#[utoipa::path(
    get, path = "/v1/wallets/{address}/grants", params(("address" = Address, Path)),
    responses((status = OK, body = GrantList))
)]
async fn list_grants(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(wallet): AddressPath,
) -> Answer<GrantList> {
    let grants = api.pipeline.grants(&caller, wallet).await?;
    let standing = |grant| Grant::new(wallet, grant);
    Ok(Json(GrantList { grants: grants.into_iter().map(standing).collect() }))
}

#[derive(Serialize, ToSchema)]
struct Revoked {
    id: String,
    revoked: bool,
}

/// Revokes a grant. Nothing more is signed under it.
#[utoipa::path(
    delete, path = "/v1/grants/{id}", params(("id" = String, Path)),
    responses((status = OK, body = Revoked))
)]
async fn revoke_grant(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
) -> Answer<Revoked> {
    api.pipeline.revoke_grant(&caller, &id).await?;
    Ok(Json(Revoked { id, revoked: true }))
}
