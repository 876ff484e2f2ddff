//! An EVM leg: its check against the Build, its nonce and its fees.

use std::ops::Range;

use alloy_consensus::{SignableTransaction, TxEnvelope};
use alloy_eips::Encodable2718;
use alloy_primitives::{U64, U256};
use lockgate_core::{
    Amount, Clock, Code, Quantity,
    build::{BuildAction, EvmTransaction, Plan},
    evidence::{Evidence, FeeKind},
    policy,
    svm::Base64,
};
use lockgate_evm::Envelope;
use lockgate_rpc::{Call, Rpc};
use serde::Deserialize;
use serde_json::json;

use super::{Key, journal::Signed, not_as_built};
use crate::failure::{Exit, Failure, Result};

/// Nodes refuse a transaction that could pay more than one coin.
const NODE_FEE_CAP: u64 = 10_u64.pow(18);
/// How nodes word a call that fails without reverting.
const HALTS: [&str; 4] = ["out of gas", "evm error", "invalid opcode", "invalid jump"];

/// Only the gas limit may differ.
pub fn require_as_built(
    plan: &Plan,
    steps: &Range<usize>,
    offered: &[EvmTransaction],
) -> Result<()> {
    if offered.len() != steps.len() {
        return Err(not_as_built("it has another number of transactions"));
    }
    for (step, offered) in steps.clone().zip(offered) {
        let is_same = matches!(plan.actions.get(step), Some(BuildAction::Evm(built))
            if *offered == EvmTransaction { gas: offered.gas, ..built.clone() });
        if !is_same {
            return Err(not_as_built(&format!("step {} differs", step + 1)));
        }
    }
    Ok(())
}

pub struct Leg<'a> {
    pub rpc: &'a Rpc,
    pub transaction: &'a EvmTransaction,
    pub evidence: &'a Evidence,
    pub step: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    base_fee_per_gas: Option<U256>,
}

#[derive(Deserialize)]
struct Sent {
    nonce: U64,
}

impl Leg<'_> {
    /// Signs only what the node would take now, since a reported leg can no longer be rejected.
    pub async fn sign(
        &self,
        key: &Key,
        max_fee: Option<&Quantity>,
        elsewhere: Option<&str>,
    ) -> Result<Signed> {
        // With less gas than was reviewed, a call can do something else.
        let reviewed_limit = self.evidence.step(self.step).and_then(|step| step.gas_limit);
        let transaction = EvmTransaction {
            gas: self.transaction.gas.max(reviewed_limit),
            ..self.transaction.clone()
        };
        let EvmTransaction { from, to, data, value, gas, expires_at, .. } = &transaction;
        if expires_at.is_some_and(|deadline| Clock::system().now() >= deadline) {
            return Err(Code::BuildExpired
                .because("the transaction's own deadline has passed")
                .into());
        }
        let gas = gas.unwrap_or_default().0;
        let call = json!({ "from": from, "to": to, "data": data, "value": value.0, "gas": gas });
        let calls = [
            Call::new("eth_getTransactionCount", json!([from, "pending"])),
            Call::new("eth_getBalance", json!([from, "pending"])),
            Call::new("eth_getBlockByNumber", json!(["latest", false])),
            Call::new("eth_gasPrice", json!([])),
            Call::new("eth_maxPriorityFeePerGas", json!([])),
            Call::new("eth_call", json!([call, "latest"])),
        ];
        let [nonce, balance, head, price, tip, trial] = self.rpc.each(calls).await?;
        if let Some(error) = trial.error().filter(|error| error.is_revert() || error.says(&HALTS)) {
            let cause = format!("step {} would fail now: {}", self.step + 1, error.message);
            return Err(Code::SimulationFailed.because(cause).into());
        }
        let nonce: u64 = nonce.read::<U64>()?.to();
        if let Some(before) = elsewhere {
            // Under the very next nonce, at most one of ours and the other signer's can land.
            let before: Sent = self.rpc.call("eth_getTransactionByHash", json!([before])).await?;
            if before.nonce.saturating_add(U64::ONE) != U64::from(nonce) {
                return Err(Failure::not_signed(
                    "another signer began this Action and has sent something since, which may be this transaction",
                ));
            }
        }

        let (base_fee, price) = (head.read::<Head>()?.base_fee_per_gas, price.read::<U256>()?);
        let tip = match base_fee {
            Some(base) => {
                let suggested = tip.read().unwrap_or(price.saturating_sub(base));
                Some(lockgate_evm::tip_for(self.rpc, &transaction, suggested, base).await?)
            }
            None => None,
        };
        // The next block's base fee is at most an eighth higher.
        let (least, comfortable) = match base_fee.zip(tip) {
            Some((base, tip)) => {
                (base.saturating_add(base >> 3), base.saturating_add(base).saturating_add(tip))
            }
            None => (price, price),
        };
        let per_gas = |wei: U256| wei.checked_div(gas).unwrap_or_default();
        let cap = self.fee_cap(max_fee)?;
        // Asked once: a release build of Rust 1.95 would divide `cap` twice. See scripts/check-closures.
        let capped = per_gas(cap);
        if capped < least {
            let (cost, cap) =
                (Amount(least.saturating_mul(gas)).in_units(18), Amount(cap).in_units(18));
            let message = format!(
                "gas could now cost {cost}, over the cap of {cap}; wait, or raise --max-fee"
            );
            return Err(Exit::Unavailable.because("fee_too_high", message));
        }
        let affordable =
            per_gas(balance.read::<U256>()?.saturating_sub(value.0.saturating_add(self.extras())));
        if affordable < least {
            return Err(Failure::not_signed(
                "the wallet no longer has enough for the value and the gas",
            ));
        }
        trial.read::<serde_json::Value>()?;

        let max_fee = comfortable.min(capped).min(affordable);
        let unsigned = Envelope { nonce, max_fee, tip: tip.map(|tip| tip.min(max_fee)) }
            .around(&transaction)
            .ok_or_else(|| not_as_built("a number is out of range"))?;
        let signature = key.sign_hash(unsigned.signature_hash())?;
        let signed = TxEnvelope::new_unhashed(unsigned, signature);
        Ok(Signed { id: signed.tx_hash().to_string(), bytes: Base64(signed.encoded_2718()) })
    }

    /// What a rollup charges on top of gas.
    fn extras(&self) -> U256 {
        let fees = self.evidence.step(self.step).into_iter().flat_map(|step| &step.fees);
        fees.filter(|fee| fee.kind != FeeKind::Network).map(|fee| fee.amount).sum::<Amount>().0
    }

    /// It rests on the attested estimate, so neither the request nor the node can raise it.
    fn fee_cap(&self, chosen: Option<&Quantity>) -> Result<U256> {
        if let Some(coins) = chosen {
            let wei = coins
                .in_base_units(18)
                .map_err(|cause| Failure::input(format!("--max-fee {cause}")))?;
            return Ok(wei.0);
        }
        let cap = policy::fee_cap(self.transaction.from, self.evidence, self.step).0;
        Ok(cap.saturating_sub(self.extras()).min(U256::from(NODE_FEE_CAP)))
    }
}
