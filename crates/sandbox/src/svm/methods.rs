//! The JSON-RPC methods. Every commitment reads the same state, since a block is final at once.

use serde_json::{Value, json};
use solana_clock::DEFAULT_SLOTS_PER_EPOCH;

use super::{
    accounts,
    blocks::{BLOCKHASH_LIFE, Block},
    chain::Chain,
    encoding::Text,
    transactions,
};
use crate::jsonrpc::{Answer, Call, RpcError, answer};

/// The release of the validator's runtime that LiteSVM is made of.
const RUNTIME_VERSION: &str = "4.2.2";

pub fn dispatch(chain: &mut Chain, call: &Call, now: u64) -> Answer {
    let _turn = chain
        .catch_up(now)
        .map_err(|cause| RpcError::refused(format!("cannot read the chain's journal: {cause}")))?;
    match call.method.as_str() {
        "getVersion" => answer(json!({ "solana-core": RUNTIME_VERSION })),
        "getGenesisHash" => answer(chain.genesis.blockhash(0).to_string()),
        "getSlot" => answer(chain.head.slot()),
        "getBlockHeight" => answer(chain.head.height),
        "getEpochInfo" => answer(epoch_info(chain.head)),
        "getFirstAvailableBlock" => answer(chain.genesis.block().slot()),
        "getSlotLeader" => answer(chain.leader().to_string()),
        "getBlock" => transactions::of_block(chain, call),
        // Every transaction lands at once, so there is nobody to outbid.
        "getRecentPrioritizationFees" => answer(json!([])),
        "getMinimumBalanceForRentExemption" => {
            answer(chain.vm.minimum_balance_for_rent_exemption(call.param(0)?))
        }
        "requestAirdrop" => transactions::airdrop(chain, call, now),
        "sendTransaction" => transactions::send(chain, call, now),
        "getTransaction" => transactions::find(chain, call),
        "getSignaturesForAddress" => transactions::of_address(chain, call),
        _ => answer(
            json!({ "context": { "slot": chain.head.slot() }, "value": value_at_head(chain, call)? }),
        ),
    }
}

/// The methods whose result says which slot it is of.
fn value_at_head(chain: &Chain, call: &Call) -> Answer {
    match call.method.as_str() {
        "getLatestBlockhash" => answer(latest_blockhash(chain)),
        "isBlockhashValid" => answer(chain.is_recent(&call.param::<Text<_>>(0)?.0)),
        "getBalance" => answer(chain.vm.get_balance(&call.param::<Text<_>>(0)?.0).unwrap_or(0)),
        "getAccountInfo" => accounts::one(&chain.vm, call),
        "getMultipleAccounts" => accounts::several(&chain.vm, call),
        "getTokenAccountBalance" => accounts::token_balance(&chain.vm, call),
        "getTokenAccountsByOwner" => accounts::tokens_of_owner(&chain.vm, call),
        "getFeeForMessage" => transactions::fee(chain, call),
        "simulateTransaction" => transactions::simulate(chain, call),
        "getSignatureStatuses" => transactions::statuses(chain, call),
        method => Err(RpcError::unknown_method(method)),
    }
}

fn epoch_info(head: Block) -> Value {
    json!({
        "absoluteSlot": head.slot(),
        "blockHeight": head.height,
        "epoch": head.slot() / DEFAULT_SLOTS_PER_EPOCH,
        "slotIndex": head.slot() % DEFAULT_SLOTS_PER_EPOCH,
        "slotsInEpoch": DEFAULT_SLOTS_PER_EPOCH,
    })
}

pub fn latest_blockhash(chain: &Chain) -> Value {
    json!({
        "blockhash": chain.blockhash().to_string(),
        "lastValidBlockHeight": chain.head.height + BLOCKHASH_LIFE,
    })
}
