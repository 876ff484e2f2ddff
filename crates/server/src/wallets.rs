//! Linking, listing and unlinking wallets, and setting their modes.

use axum::Json;
use lockgate_core::{
    Address, Chain, Cluster, Error, Whole, build::Build, challenge::Challenge, json, policy::Mode,
};
use lockgate_pipeline::UpgradeRequest;
use lockgate_store::Wallet;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::{
    Routes, State,
    envelope::Answer,
    extract::{AddressPath, Bearer, Body, PageQuery, Params},
};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_wallets, link_wallet))
        .routes(routes!(create_challenge))
        .routes(routes!(unlink_wallet))
        .routes(routes!(set_policy))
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

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PolicyRequest {
    mode: Mode,
}

/// Sets a wallet's mode, which holds from the next signature on.
#[utoipa::path(
    put, path = "/v1/wallets/{address}/policy", params(("address" = Address, Path)),
    request_body = PolicyRequest, responses((status = OK, body = Wallet))
)]
async fn set_policy(
    api: State,
    Bearer(caller): Bearer,
    AddressPath(address): AddressPath,
    Body(body): Body,
) -> Answer<Wallet> {
    let PolicyRequest { mode } = json::read(&body)?;
    Ok(Json(api.pipeline.set_mode(&caller, address, mode).await?))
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
