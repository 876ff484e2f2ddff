//! A transaction as the cluster recorded it.

use lockgate_core::{
    Address, Amount, Result,
    svm::{Base64, SvmAccount, SvmInstruction, SvmTransaction},
};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::{Value, json};

use super::matching;
use crate::{cluster::Network, key, wire};

pub struct Landed {
    pub slot: u64,
    pub accounts: Vec<SvmAccount>,
    pub instructions: Vec<SvmInstruction>,
    pub meta: Meta,
}

#[derive(Deserialize)]
struct Recorded {
    slot: u64,
    /// The bytes and the name of their encoding.
    transaction: (Base64, String),
    meta: Meta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    pub err: Option<Value>,
    pub fee: u64,
    pub compute_units_consumed: Option<u64>,
    pub log_messages: Option<Vec<String>>,
    pub pre_balances: Vec<u64>,
    pub post_balances: Vec<u64>,
    pub pre_token_balances: Option<Vec<TokenBalance>>,
    pub post_token_balances: Option<Vec<TokenBalance>>,
    loaded_addresses: Option<LoadedAddresses>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenBalance {
    pub account_index: usize,
    pub mint: Address,
    pub owner: Option<Address>,
    pub ui_token_amount: TokenAmount,
}

#[derive(Deserialize)]
pub struct TokenAmount {
    pub amount: Amount,
    pub decimals: u8,
}

#[derive(Default, Deserialize)]
struct LoadedAddresses {
    writable: Vec<Address>,
    readonly: Vec<Address>,
}

impl Landed {
    /// `None` for each that is not confirmed.
    pub async fn fetch(network: &Network, signatures: &[String]) -> Result<Vec<Option<Self>>> {
        let options = json!({ "encoding": "base64", "commitment": "confirmed", "maxSupportedTransactionVersion": 1 });
        let calls: Vec<_> = signatures
            .iter()
            .map(|signature| Call::new("getTransaction", json!([signature, options])))
            .collect();
        let undecodable = || network.rpc.unavailable("it gave a transaction that does not decode");
        let read = |reply: &lockgate_rpc::Reply| {
            let recorded = reply.read::<Option<Recorded>>()?;
            recorded.map(|recorded| Self::new(recorded).ok_or_else(undecodable)).transpose()
        };
        network.rpc.batch(&calls).await?.iter().map(read).collect()
    }

    fn new(mut recorded: Recorded) -> Option<Self> {
        let transaction = wire::decode(&recorded.transaction.0.0).ok()?;
        let LoadedAddresses { writable, readonly } =
            recorded.meta.loaded_addresses.take().unwrap_or_default();
        let [writable, readonly] =
            [writable, readonly].map(|addresses| addresses.into_iter().map(key).collect());
        let accounts = wire::accounts(&transaction.message, &wire::Loaded { writable, readonly });
        let instructions = wire::instructions(&transaction.message, &accounts)?;
        Some(Self { slot: recorded.slot, accounts, instructions, meta: recorded.meta })
    }

    /// The lamports that it left in one of its accounts.
    pub fn left_with(&self, account: Address) -> Option<u64> {
        let place = self.accounts.iter().position(|named| named.pubkey == account)?;
        self.meta.post_balances.get(place).copied()
    }

    /// Whether this may be the wallet's sending of that request. Wallets change blockhashes, payers and compute
    /// budgets and add tips, so anything that makes its calls in order counts, another Build's equal transaction too.
    pub fn may_be(&self, requested: &SvmTransaction) -> bool {
        let mut made = self.instructions.iter();
        let mut calls = requested.calls().filter(|call| !matching::is_addition(call));
        calls.all(|call| made.any(|made| made.is_same_call(call)))
    }
}
