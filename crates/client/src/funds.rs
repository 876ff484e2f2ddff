//! What the chain says of an asset, and how much of it a wallet has.

use lockgate_core::{Address, Amount, Asset, Chain, evidence::TokenLabel};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{api::Api, failure::Result};

#[derive(Clone, Default, Deserialize)]
pub struct Funds {
    #[serde(rename = "amount")]
    pub balance: Amount,
    #[serde(flatten)]
    pub label: TokenLabel,
}

/// The label has no decimals if the address is no token.
pub async fn read(api: &Api, wallet: Address, chain: Chain, asset: Asset) -> Result<Funds> {
    let mut funds = figure(api, wallet, chain, asset).await?;
    if let (Chain::Svm(cluster), Asset::Token(mint), Some(_)) = (chain, asset, funds.label.decimals)
    {
        #[derive(Deserialize)]
        struct Holdings {
            holdings: Vec<Holding>,
        }
        #[derive(Deserialize)]
        struct Holding {
            account: Address,
            program_id: Address,
            balance: Funds,
        }
        let asked = json!({ "cluster": cluster, "owner": wallet, "mint": mint });
        let Holdings { holdings } = api.read_tool("svm_get_token_holdings", &asked).await?;
        // A transfer draws on that account alone.
        let is_source = |one: &Holding| {
            one.account == lockgate_svm::associated_account(wallet, mint, one.program_id)
        };
        funds.balance =
            holdings.into_iter().find(is_source).map_or(Amount::ZERO, |one| one.balance.balance);
    }
    Ok(funds)
}

/// For a Solana token, the amount is its supply.
async fn figure(api: &Api, wallet: Address, chain: Chain, asset: Asset) -> Result<Funds> {
    let (tool, arguments, figure) = match (chain, asset) {
        (Chain::Evm(id), Asset::Native) => {
            ("evm_get_balance", json!({ "chain_id": id, "address": wallet }), "/balance")
        }
        (Chain::Evm(id), Asset::Token(token)) => (
            "evm_get_token_balance",
            json!({ "chain_id": id, "token_address": token, "holder_address": wallet }),
            "/balance",
        ),
        (Chain::Svm(cluster), Asset::Native) => {
            ("svm_get_account_info", json!({ "cluster": cluster, "pubkey": wallet }), "/balance")
        }
        (Chain::Svm(cluster), Asset::Token(mint)) => {
            ("svm_get_account_info", json!({ "cluster": cluster, "pubkey": mint }), "/mint/supply")
        }
    };
    let answer: Value = api.read_tool(tool, &arguments).await?;
    answer.pointer(figure).map_or(Ok(Funds::default()), |figure| api.read(figure.clone()))
}
