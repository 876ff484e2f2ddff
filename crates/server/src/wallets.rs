//! Linking, listing and unlinking wallets, and setting their modes.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use lockgate_core::{
    Address, Chain, Cluster, Error, Person, Whole, build::Build, challenge::Challenge, json,
};
use lockgate_pipeline::UpgradeRequest;
use lockgate_store::{PolicyRequest, UnlockRequest, Unlocked, Wallet};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    changes::NotYetApproved,
    envelope::{Answer, Refusal},
    extract::{AddressPath, Arguments, Bearer, Body, PageQuery, Params},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_wallets, link_wallet))
        .routes(routes!(create_challenge))
        .routes(routes!(unlink_wallet))
        .routes(routes!(get_policy, set_policy))
        .routes(routes!(lock_wallets))
        .routes(routes!(unlock_wallets))
        .routes(routes!(upgrade_wallet))
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct WalletPage {
    wallets: Vec<Wallet>,
    next_cursor: Option<String>,
}

/// Lists the linked wallets that the token can see.
#[utoipa::path(
    get, path = "/v1/wallets", params(PageQuery), responses((status = OK, body = WalletPage))
)]
async fn list_wallets(
    api: State,
    Bearer(caller): Bearer,
    Params(query): Params<PageQuery>,
) -> Answer<WalletPage> {
    let page = api.pipeline.wallets(&caller, query.request()?).await?;
    Ok(Json(WalletPage { wallets: page.items, next_cursor: page.next_cursor }))
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChallengeRequest {
    address: Address,
    /// Where a contract wallet is deployed. Left out, the server's lowest chain id.
    #[serde(alias = "chain_id")]
    chain_id: Option<Whole>,
    cluster: Option<Cluster>,
}

/// Returns a message for the wallet to sign: EIP-4361, or Sign In With Solana.
#[utoipa::path(
    post, path = "/v1/wallets/challenges", request_body = ChallengeRequest,
    responses((status = OK, body = Challenge))
)]
async fn create_challenge(
    api: State,
    Bearer(caller): Bearer,
    Body(body): Body,
) -> Answer<Challenge> {
    let ChallengeRequest { address, chain_id, cluster } = json::read(&body)?;
    if chain_id.is_some() && cluster.is_some() {
        return Err(Error::invalid("cluster", "give chainId or cluster, not both").into());
    }
    let chain = chain_id.map(|id| Chain::Evm(id.0)).or(cluster.map(Chain::Svm));
    Ok(Json(api.pipeline.challenge(&caller, &api.apps.public_url, address, chain).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct LinkRequest {
    /// The challenge's id.
    challenge: String,
    /// Hex on EVM; base58 or base64 on Solana.
    signature: String,
}

/// Links the wallet that signed a challenge. A new wallet is `manual`, and a linked one keeps its mode.
#[utoipa::path(
    post, path = "/v1/wallets", request_body = LinkRequest, responses((status = OK, body = Wallet))
)]
async fn link_wallet(api: State, Bearer(caller): Bearer, Body(body): Body) -> Answer<Wallet> {
    let LinkRequest { challenge, signature } = json::read(&body)?;
    Ok(Json(api.pipeline.link(&caller, challenge.trim(), &signature).await?))
}

#[derive(Serialize, ToSchema)]
struct Unlinked {
    address: Address,
    unlinked: bool,
}

/// Unlinks a wallet and revokes its grants.
#[utoipa::path(
    delete, path = "/v1/wallets/{address}", params(("address" = Address, Path)),
    responses((status = OK, body = Unlinked))
)]
async fn unlink_wallet(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(address): AddressPath,
) -> Answer<Unlinked> {
    api.pipeline.unlink(&caller, address).await?;
    Ok(Json(Unlinked { address, unlinked: true }))
}

#[derive(Serialize, ToSchema)]
struct WalletPolicy {
    #[serde(flatten)]
    wallet: Wallet,
    /// The people whose tokens may approve for it.
    approvers: Vec<Person>,
}

/// Returns a wallet's mode, how many approvals it needs, and who can give them.
#[utoipa::path(
    get, path = "/v1/wallets/{address}/policy", params(("address" = Address, Path)),
    responses((status = OK, body = WalletPolicy))
)]
async fn get_policy(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(address): AddressPath,
) -> Answer<WalletPolicy> {
    let (wallet, approvers) = api.pipeline.wallet_policy(&caller, address).await?;
    Ok(Json(WalletPolicy { wallet, approvers }))
}

/// Sets a wallet's mode or its number of approvals. What tightens holds at once, even where the rest has to wait.
#[utoipa::path(
    put, path = "/v1/wallets/{address}/policy", params(("address" = Address, Path)),
    request_body = PolicyRequest,
    responses((status = OK, body = Wallet), (status = ACCEPTED, body = NotYetApproved))
)]
async fn set_policy(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(address): AddressPath,
    Body(body): Body,
) -> Result<Response, Refusal> {
    let (wallet, pending_changes) =
        api.pipeline.set_policy(&caller, address, json::read(&body)?).await?;
    Ok(match pending_changes.is_empty() {
        true => Json(wallet).into_response(),
        false => NotYetApproved { pending_changes }.into_response(),
    })
}

#[derive(Serialize, ToSchema)]
struct LockedWallets {
    /// Those that were not locked before.
    locked: Vec<Address>,
}

/// Locks every wallet that the token can see, and ends their Actions that have something left to sign.
#[utoipa::path(post, path = "/v1/wallets/lock", responses((status = OK, body = LockedWallets)))]
async fn lock_wallets(api: State, Bearer(caller): Bearer) -> Answer<LockedWallets> {
    Ok(Json(LockedWallets { locked: api.pipeline.lock_all(&caller).await? }))
}

/// Gives each wallet the mode that it had before all were locked. One that was locked by itself stays locked.
#[utoipa::path(post, path = "/v1/wallets/unlock", request_body = UnlockRequest, responses((status = OK, body = Unlocked)))]
async fn unlock_wallets(
    api: State,
    Bearer(caller): Bearer,
    Arguments(body): Arguments,
) -> Answer<Unlocked> {
    Ok(Json(
        api.pipeline
            .unlock_all(&caller, json::read::<Option<_>>(&body)?.unwrap_or_default())
            .await?,
    ))
}

/// Makes the Build that upgrades a hosted wallet by EIP-7702, or undoes that. Only an owner can commit it.
#[utoipa::path(
    post, path = "/v1/wallets/{address}/upgrade", params(("address" = Address, Path)),
    request_body = UpgradeRequest, responses((status = OK, body = Build))
)]
async fn upgrade_wallet(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(address): AddressPath,
    Body(body): Body,
) -> Answer<Build> {
    Ok(Json(api.pipeline.upgrade(&caller, address, json::read(&body)?).await?))
}
