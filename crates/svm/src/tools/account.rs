//! Reads of a cluster's slot and of one account.

use lockgate_core::{Address, Chain, Clock, Result, svm::Base64, tools::Figure};
use serde::Deserialize;
use serde_json::{Value, json};
use solana_address::Address as Key;
use utoipa::ToSchema;

use super::{Scope, holdings};
use crate::{
    accounts, address,
    evidence::{self, label, native_label, tokens},
    limits::SHOWN_DATA_BYTES,
    simulate::sysvars::CLOCK,
};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// By default the wallet.
    #[serde(alias = "address")]
    pubkey: Option<Address>,
}

/// It is how a caller learns what there is to choose from, so it needs neither a wallet nor a cluster.
pub async fn context(scope: &Scope<'_>) -> Result<Value> {
    let mut value = json!({
        "time": Clock::system().now(),
        "wallet": scope.context.wallet_if_any()?,
        "clusters": Vec::from_iter(scope.svm.networks.keys()),
        "cluster": null,
    });
    let is_named = scope.cluster != scope.context.chain.map(Chain::name);
    if is_named || scope.network().is_ok() {
        let network = scope.network()?;
        value["cluster"] = json!(network.cluster);
        value["slot"] = network.slot().await?.into();
    }
    Ok(value)
}

pub async fn info(scope: &Scope<'_>, asked: Account) -> Result<Value> {
    let key = scope.or_wallet("pubkey", asked.pubkey)?;
    let network = scope.network()?;
    let account = accounts::fetch(network, &[key]).await?.remove(&key).flatten();
    let lamports = account.as_ref().map_or(0, |account| account.lamports);
    let mut value = json!({
        "cluster": network.cluster,
        "pubkey": address(key),
        "exists": account.is_some(),
        "balance": Figure::new(lamports.into(), native_label()),
    });
    let Some(account) = account else { return Ok(value) };
    let shown = account.data.get(..SHOWN_DATA_BYTES).unwrap_or(&account.data);
    value["owner"] = json!(address(account.owner));
    value["executable"] = account.executable.into();
    value["data_bytes"] = account.data.len().into();
    value["data_base64"] = json!(Base64(shown.to_vec()));
    value["truncated"] = (shown.len() < account.data.len()).into();

    let mut wanted = evidence::companions(&key, &account);
    wanted.extend((!wanted.is_empty()).then_some(CLOCK));
    let mut others = accounts::fetch(network, &wanted).await?;
    others.insert(key, Some(account.clone()));
    if let Some(held) = tokens::holding(&account) {
        value["token_account"] = holdings::entry(key, account.owner, &held, &others);
    } else if let Some(mint) = tokens::mint(&account) {
        let holder = |authority: Option<Key>| authority.map(address);
        value["mint"] = json!({
            "supply": Figure::new(mint.base.supply.into(), label::among(&others, key)),
            "mint_authority": holder(mint.base.mint_authority.into()),
            "freeze_authority": holder(mint.base.freeze_authority.into()),
        });
    }
    Ok(value)
}
