//! Replacing a transaction of ours that has not been mined: with itself at a higher fee, or with an empty one.

use alloy_consensus::SignableTransaction;
use alloy_primitives::{U64, U256};
use lockgate_core::{
    Address, Amount, Awaited, Code, Hindrance, Result, Timestamp,
    action::{Intervention, Leg},
    build::EvmTransaction,
    limits::IDS_PER_LEG,
    submission::{Signed, Submission},
};
use lockgate_rpc::Call;
use serde_json::{Value, json};

use crate::{
    Envelope,
    engine::Block,
    head::{Freshness, Head},
    limits,
    network::Network,
    send::{PATIENCE_SECONDS, comfortable, most_per_gas, next_nonce, priced},
};

const OVER_THE_CAP: &str = "it would be higher than the cap that was set at commit";
const OVER_THE_LIMIT: &str = "its fee would be more than a node accepts";
const NONCE_IS_TAKEN: &str =
    "the node counts a transaction under its nonce, and shows none of ours";

/// What the node has under a leg's nonce.
#[derive(PartialEq)]
enum Occupant {
    OursOrNone,
    /// Behind a gap the node's count shows nothing, and nothing can be mined.
    Unknown,
    Mined,
    /// The key's holder has put it there, and it is not ours to outbid.
    Another,
}

async fn occupant(
    network: &Network,
    head: &Head,
    (wallet, nonce): (Address, u64),
    leg: &Leg,
) -> Result<Occupant> {
    let pending = json!([wallet, "pending"]);
    let pending: u64 = network.rpc.call::<U64>("eth_getTransactionCount", pending).await?.to();
    if next_nonce(network, head, wallet).await? > nonce {
        return Ok(Occupant::Mined);
    }
    if pending <= nonce {
        return Ok(if pending < nonce { Occupant::Unknown } else { Occupant::OursOrNone });
    }
    for bid in leg.bids().rev() {
        let found: Value = network.rpc.call("eth_getTransactionByHash", json!([bid.id])).await?;
        if !found.is_null() {
            let is_mined = !found["blockNumber"].is_null();
            return Ok(if is_mined { Occupant::Mined } else { Occupant::OursOrNone });
        }
    }
    Ok(Occupant::Another)
}

/// Whether we raise a leg's fee unasked. Refuses where its cap rules that out.
pub async fn is_underpriced(
    network: &Network,
    wallet: Address,
    leg: &Leg,
    now: Timestamp,
) -> Result<bool> {
    let latest = leg.signed.last();
    let (Some(Signed { at, .. }), Some(sent), Some(transaction)) =
        (latest, latest.and_then(Envelope::of), leg.call.evm())
    else {
        return Ok(false);
    };
    let head = network.head(Freshness::Recent).await?;
    let is_priced_out = sent.max_fee < head.next.cost(1);
    if leg.signed.len() >= IDS_PER_LEG || !(is_priced_out || now >= *at + PATIENCE_SECONDS) {
        return Ok(false);
    }
    // Behind an earlier transaction it waits for that one, whatever its tip.
    if !is_priced_out && next_nonce(network, &head, wallet).await? != sent.nonce {
        return Ok(false);
    }
    if leg.missing_at_node().count() == leg.signed.len() {
        match occupant(network, &head, (wallet, sent.nonce), leg).await? {
            Occupant::OursOrNone => {}
            Occupant::Unknown | Occupant::Mined => return Ok(false),
            Occupant::Another => return Err(Code::PolicyDenied.because(NONCE_IS_TAKEN)),
        }
    }
    let head = network.priced_for([transaction].into_iter(), head).await?;
    let raised = outbid(&sent, &head.next, most_per_gas(leg.fee_cap, transaction));
    raised.map(|_| true).ok_or_else(|| Code::PolicyDenied.because(OVER_THE_CAP))
}

/// Fees for a transaction in the place of `sent`. They stay within the leg's cap, less the `extras` that rollups add,
/// unless the owner has asked.
pub async fn envelope(
    network: &Network,
    head: &Head,
    (leg, sent): (&Leg, Envelope),
    transaction: &EvmTransaction,
    extras: Amount,
) -> Result<Envelope, Hindrance> {
    let (most, refusal) = match leg.asked {
        None | Some(Intervention::GiveUp) => (leg.fee_cap.saturating_sub(extras), OVER_THE_CAP),
        Some(_) => match occupant(network, head, (transaction.from, sent.nonce), leg).await? {
            Occupant::Mined => return Err(Hindrance::Wait(Awaited::OwnTransactions)),
            Occupant::Another => return Err(Code::PolicyDenied.because(NONCE_IS_TAKEN).into()),
            Occupant::OursOrNone | Occupant::Unknown => (limits::FEE_WEI.into(), OVER_THE_LIMIT),
        },
    };
    let raised = outbid(&sent, &head.next, most_per_gas(most, transaction));
    Ok(raised.ok_or_else(|| Code::PolicyDenied.because(refusal))?)
}

/// An empty transaction from the wallet to itself, as wallets cancel.
pub async fn cancellation(network: &Network, leg: &Leg) -> Result<Submission, Hindrance> {
    let fault = || Code::Internal.because("a leg is no EVM transaction of ours");
    let sent = leg.bids().next_back().and_then(Envelope::of);
    let (call, sent) = leg.call.evm().zip(sent).ok_or_else(fault)?;
    let estimate = Call::new("eth_estimateGas", json!([{ "from": call.from, "to": call.from }]));
    let [estimate] = network.rpc.each([estimate]).await?;
    // A wallet with code may refuse the call. It still uses the nonce, and the leg's own gas is enough for that.
    let ample = estimate.read::<U256>().ok().map(|gas| Amount(gas.saturating_add(gas >> 1)));
    let gas = ample.into_iter().chain(call.gas).min();
    let empty =
        EvmTransaction { to: call.from, data: [].into(), value: Amount::ZERO, gas, ..call.clone() };
    let head =
        network.priced_for([&empty].into_iter(), network.head(Freshness::Now).await?).await?;
    let envelope = envelope(network, &head, (leg, sent), &empty, Amount::ZERO).await?;
    let bytes = envelope.around(&empty).ok_or_else(fault)?.encoded_for_signing();
    Ok(Submission { bytes, last_valid_block_height: None })
}

/// Fees of at most `most` under which a node would replace `sent`, and a block could take it.
pub fn outbid(sent: &Envelope, block: &Block, most: U256) -> Option<Envelope> {
    // geth takes a replacement only if both of its fees are a tenth higher.
    let raised = |fee: U256| fee + fee / U256::from(10) + U256::ONE;
    let max_fee = comfortable(block).max(raised(sent.max_fee)).min(most);
    let tip = raised(sent.tip.unwrap_or_default()).max(U256::from(block.tip));
    let would_help =
        max_fee >= raised(sent.max_fee) && max_fee >= U256::from(block.base_fee.unwrap_or(0));
    would_help.then(|| priced(block, sent.nonce, max_fee, tip))
}
