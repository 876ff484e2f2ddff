//! Making, editing, listing and revoking grants.

use std::collections::BTreeMap;

use axum::{
    Json,
    extract::Path,
    response::{IntoResponse, Response},
};
use lockgate_core::{
    Address, Caller, ChainName, GrantId, Result, Timestamp, TokenId, Whole, json,
    policy::{self, Budget, GrantTerms, Limit, MessageRule, Otherwise, Target},
};
use lockgate_pipeline::{Advice, Draft};
use lockgate_store::Changed;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::{
    Api, Routes, State,
    changes::NotYetApproved,
    envelope::{Answer, Refusal},
    extract::{AddressPath, Bearer, Body, Key, Params},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_grant, list_grants))
        .routes(routes!(draft_grant))
        .routes(routes!(get_grant, edit_grant, revoke_grant))
}

/// A grant's terms, and what is left of its budgets.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Grant {
    id: GrantId,
    wallet: Address,
    /// Of its terms, for `ifVersion`.
    version: String,
    expires_at: Whole,
    chains: Vec<ChainName>,
    apps: Option<Vec<String>>,
    /// Their ids. Null covers every token's commits.
    tokens: Option<Vec<String>>,
    /// Of those that still work and have one, by id.
    #[schema(value_type = BTreeMap<String, String>)]
    token_names: BTreeMap<TokenId, String>,
    /// Null allows only plain payments and approvals.
    targets: Option<Vec<Target>>,
    recipients: Option<Vec<Address>>,
    spenders: Vec<Address>,
    budgets: Vec<StandingBudget>,
    messages: Vec<MessageRule>,
    max_tolerance_bps: u16,
    max_loss_bps: Option<Whole>,
    enforced: bool,
    otherwise: Otherwise,
    /// What it adds to the other grants is told only as it is drafted, made or edited.
    advice: Vec<Advice>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct StandingBudget {
    #[serde(flatten)]
    budget: Budget,
    /// `perWindow`, less what is reserved and what was spent within the window. Null without a window.
    left: Option<Limit>,
    /// When the oldest of what was spent leaves the window.
    #[serde(skip_serializing_if = "Option::is_none")]
    some_returns_at: Option<Timestamp>,
    /// When the newest does.
    #[serde(skip_serializing_if = "Option::is_none")]
    all_returns_by: Option<Timestamp>,
}

#[derive(Serialize, ToSchema)]
struct GrantList {
    grants: Vec<Grant>,
}

impl Api {
    async fn standing(
        &self,
        caller: &Caller,
        wallet: Address,
        grant: policy::Grant,
    ) -> Result<Grant> {
        let (advice, returns) = tokio::try_join!(
            self.pipeline.advice(caller, wallet, &grant),
            self.pipeline.budget_returns(&grant)
        )?;
        let policy::Grant { id, terms, charged } = grant;
        let token_names = self.pipeline.token_names(caller, &terms).await?;
        let standing = |(budget, returns): (Budget, Option<[Timestamp; 2]>)| StandingBudget {
            left: charged.left(&budget).map(|left| budget.written(left)),
            some_returns_at: returns.map(|[first, _]| first),
            all_returns_by: returns.map(|[_, last]| last),
            budget,
        };
        Ok(Grant {
            id,
            wallet,
            version: terms.version()?,
            max_tolerance_bps: terms.max_tolerance_bps(),
            max_loss_bps: terms.max_loss_bps,
            expires_at: terms.expires_at,
            chains: terms.chains,
            apps: terms.apps,
            tokens: terms.tokens,
            token_names,
            targets: terms.targets,
            recipients: terms.recipients,
            spenders: terms.spenders,
            budgets: terms.budgets.into_iter().zip(returns).map(standing).collect(),
            messages: terms.messages,
            enforced: terms.enforced,
            otherwise: terms.otherwise,
            advice,
        })
    }

    async fn among_others(
        &self,
        caller: &Caller,
        wallet: Address,
        grant: policy::Grant,
    ) -> Result<Grant> {
        let overlaps = self.pipeline.overlaps(caller, wallet, &grant).await?;
        let mut grant = self.standing(caller, wallet, grant).await?;
        grant.advice.extend(overlaps);
        Ok(grant)
    }

    async fn changed(
        &self,
        caller: &Caller,
        wallet: Address,
        changed: Changed<policy::Grant>,
    ) -> Result<Response, Refusal> {
        Ok(match changed {
            Changed::Made(grant) => {
                Json(self.among_others(caller, wallet, grant).await?).into_response()
            }
            Changed::Pending(change) => {
                NotYetApproved { pending_changes: vec![*change] }.into_response()
            }
        })
    }
}

/// Lets the signer sign, within these terms, while the wallet is `auto`.
#[utoipa::path(
    post, path = "/v1/wallets/{address}/grants",
    params(("address" = Address, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = GrantTerms,
    responses((status = OK, body = Grant), (status = ACCEPTED, body = NotYetApproved))
)]
async fn create_grant(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(wallet): AddressPath,
    Key(key): Key,
    Body(body): Body,
) -> Result<Response, Refusal> {
    let key = Some(key.as_str()).filter(|key| !key.is_empty());
    let made = api.pipeline.grant(&caller, wallet, json::read(&body)?, key).await?;
    api.changed(&caller, wallet, made).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DraftQuery {
    /// The id of a grant, of which the body is an edit.
    edits: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct GrantDraft {
    /// Its id is empty if it would be new.
    grant: Grant,
    /// The fields in which it would allow more than the policy does. With any, it takes the wallet's `approvals`.
    widens: Vec<&'static str>,
}

/// Returns a grant as it would be, with advice. Nothing is changed.
#[utoipa::path(
    post, path = "/v1/wallets/{address}/grant-drafts", params(("address" = Address, Path), DraftQuery),
    request_body = Object, responses((status = OK, body = GrantDraft))
)]
async fn draft_grant(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(wallet): AddressPath,
    Params(DraftQuery { edits }): Params<DraftQuery>,
    Body(body): Body,
) -> Answer<GrantDraft> {
    let Draft { grant, widens } =
        api.pipeline.draft_grant(&caller, wallet, edits.as_deref(), &body).await?;
    Ok(Json(GrantDraft { grant: api.among_others(&caller, wallet, grant).await?, widens }))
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
    let mut grants = vec![];
    for grant in api.pipeline.grants(&caller, wallet).await? {
        grants.push(api.standing(&caller, wallet, grant).await?);
    }
    Ok(Json(GrantList { grants }))
}

/// Returns a live grant.
#[utoipa::path(
    get, path = "/v1/grants/{id}", params(("id" = String, Path)), responses((status = OK, body = Grant))
)]
async fn get_grant(api: State, Bearer(caller): Bearer, Path(id): Path<String>) -> Answer<Grant> {
    let (wallet, grant) = api.pipeline.grant_by_id(&caller, &id).await?;
    Ok(Json(api.standing(&caller, wallet, grant).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct EditQuery {
    /// Refuse unless the grant still has this `version`.
    if_version: Option<String>,
}

/// Replaces the fields of a grant's terms that the body has. Null is as if the field were left out of a new grant.
/// What the grant has spent stays charged.
#[utoipa::path(
    patch, path = "/v1/grants/{id}", params(("id" = String, Path), EditQuery), request_body = Object,
    responses((status = OK, body = Grant), (status = ACCEPTED, body = NotYetApproved))
)]
async fn edit_grant(
    api: State,
    Bearer(caller): Bearer,
    Path(id): Path<String>,
    Params(EditQuery { if_version }): Params<EditQuery>,
    Body(body): Body,
) -> Result<Response, Refusal> {
    let (wallet, edited) =
        api.pipeline.edit_grant(&caller, (&id, if_version.as_deref()), &body).await?;
    api.changed(&caller, wallet, edited).await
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
