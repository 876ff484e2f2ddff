//! `GET /v1/spending`. Expected values are the chain's own balances and receipts.

mod evm;
mod export;
mod solana;

use crate::harness::*;

#[track_caller]
fn spending(api: &Api, query: &str) -> Value {
    api.get(&format!("/v1/spending?{query}")).ok()
}

fn lines_of<'a>(spending: &'a Value, action: &Value) -> Vec<&'a Value> {
    spending["lines"].items().iter().filter(|line| line["action"] == action["id"]).collect()
}

/// The balance that the totals say `before` has become.
#[track_caller]
fn balance_after(spending: &Value, asset: impl ToString, before: U256) -> U256 {
    let mut totals = spending["totals"].items().iter();
    let Some(total) = totals.find(|total| total["asset"] == asset.to_string()) else {
        panic!("no total: {spending:#}")
    };
    let [received, sent, fees] =
        ["received", "sent", "fees"].map(|side| total[side]["amount"].amount());
    before + received - sent - fees
}

fn fee_on_receipt(node: &EvmPeer, hash: &Value) -> U256 {
    let receipt = node.receipt(hash.text().parse().unwrap());
    receipt["gasUsed"].amount() * receipt["effectiveGasPrice"].amount()
}

/// A new token that calls itself `symbol`, of which the wallet gets plenty.
pub fn labelled_token(node: &EvmPeer, holder: Address, symbol: &str) -> Address {
    let label = alloy_primitives::Bytes::from(symbol.as_bytes().to_vec());
    let token = node.deploy(compiled("LabelledToken"), &abi_encode!("(bytes,uint8)", label, 6));
    node.transact(&call!(token, "mint(address,uint256)", holder, ether(1)));
    token
}
