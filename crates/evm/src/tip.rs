//! The tip without which a node or a sequencer would not take a transaction.

use std::sync::Arc;

use alloy_primitives::{Address, U128, U256};
use futures::future::try_join_all;
use lockgate_core::{Result, build::EvmTransaction};
use lockgate_rpc::{Call, Rpc};
use serde::Deserialize;
use serde_json::json;

use crate::{
    ChainConfig,
    head::Head,
    network::Network,
    profile::{FeeModel, Profile},
};

/// What geth's block builder asks by default.
const USUAL_LEAST_TIP: u64 = 1_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LineaEstimate {
    priority_fee_per_gas: U128,
}

/// After empty blocks a node may suggest no tip, and geth then pools nothing. Where gas is free it stays so.
pub fn never_zero(tip: U256, base_fee: u64) -> U256 {
    if tip.is_zero() { U256::from(base_fee.div_ceil(10).min(USUAL_LEAST_TIP)) } else { tip }
}

/// For a wallet outside the server, which knows a chain only by its id. `suggested` is the node's tip for anyone.
pub async fn tip_for(
    rpc: &Rpc,
    transaction: &EvmTransaction,
    suggested: U256,
    base_fee: U256,
) -> Result<U256> {
    let profile = Profile::new(&ChainConfig::new(transaction.chain_id, vec![]), false)?;
    let own = U256::from(own_tip(rpc, profile.fee_model, transaction).await?);
    Ok(never_zero(suggested.max(own), base_fee.saturating_to()))
}

impl Network {
    /// The head, with a tip that is enough for each of the transactions.
    pub async fn priced_for(
        &self,
        transactions: impl Iterator<Item = &EvmTransaction>,
        mut head: Arc<Head>,
    ) -> Result<Arc<Head>> {
        let fee_model = self.profile().fee_model;
        let tips = transactions.map(|transaction| own_tip(&self.rpc, fee_model, transaction));
        let highest = try_join_all(Vec::from_iter(tips)).await?.into_iter().max();
        if let Some(tip) = highest.filter(|tip| *tip > head.next.tip) {
            Arc::make_mut(&mut head).next.tip = tip;
        }
        Ok(head)
    }
}

/// Linea prices each transaction by its data. Zero elsewhere, and where the node will not say.
async fn own_tip(rpc: &Rpc, fee_model: FeeModel, transaction: &EvmTransaction) -> Result<u128> {
    if fee_model != FeeModel::Linea {
        return Ok(0);
    }
    let EvmTransaction { from, to, value, data, .. } = transaction;
    let whole = json!({ "from": from, "to": to, "value": value.0, "data": data });
    // A step that needs an earlier one fails alone. Its data over the least gas is the most that it can be asked.
    let data_alone = json!({ "from": from, "to": Address::ZERO, "data": data });
    for call in [whole, data_alone] {
        let [reply] = rpc.each([Call::new("linea_estimateGas", json!([call]))]).await?;
        if let Ok(estimate) = reply.read::<LineaEstimate>() {
            return Ok(estimate.priority_fee_per_gas.to());
        }
    }
    Ok(0)
}
