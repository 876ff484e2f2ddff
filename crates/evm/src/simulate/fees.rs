//! What rollups charge beyond gas, read from the chain's own oracles.

use alloy_consensus::{SignableTransaction, TxEip1559};
use alloy_primitives::{Address, Bytes, U256, address};
use alloy_sol_types::SolCall;
use lockgate_core::{Result, evidence::FeeKind};
use lockgate_rpc::Call;
use serde_json::json;

use super::Simulation;
use crate::{
    abi::interfaces::{GasPriceOracle, NodeInterface},
    engine::{Script, Tracing, Tx},
    probe::{Moment, Query, Readings},
    profile::{FeeModel, GAS_PRICE_ORACLE},
};

const NODE_INTERFACE: Address = address!("0x00000000000000000000000000000000000000C8");

/// One transaction's fees beyond gas. `None` is a fee that could not be read, which is not zero.
#[derive(Debug, Clone, Default)]
pub struct Extras(pub Vec<(FeeKind, Option<U256>)>);

impl Extras {
    pub fn known(&self) -> U256 {
        self.0.iter().filter_map(|(_, fee)| *fee).fold(U256::ZERO, U256::saturating_add)
    }
}

/// The OP stack's L1 data fee and operator fee, for transactions that are charged for so much gas.
pub fn extras(
    simulation: &Simulation,
    txs: &[Tx],
    gas: impl Iterator<Item = u64>,
) -> Result<Vec<Extras>> {
    let (network, block) = (&simulation.batch.network, &simulation.batch.head.next);
    if network.profile().fee_model != FeeModel::OpStack {
        return Ok(vec![Extras::default(); txs.len()]);
    }
    let ask = |(tx, gas): (&Tx, u64)| {
        let unsigned = TxEip1559 {
            chain_id: network.id,
            // The wallet picks the nonce. This one takes as many bytes as any likely one.
            nonce: 1_000,
            gas_limit: tx.gas,
            max_fee_per_gas: block.gas_price(),
            max_priority_fee_per_gas: block.tip,
            to: tx.to.into(),
            value: tx.value,
            input: tx.data.clone(),
            ..TxEip1559::default()
        };
        // The oracle compresses the bytes in Solidity, at a few hundred gas each.
        let data =
            GasPriceOracle::getL1FeeCall { transaction: unsigned.encoded_for_signing().into() }
                .abi_encode()
                .into();
        let l1_fee = Query::Call {
            to: GAS_PRICE_ORACLE,
            data,
            gas: (200_000 + 700 * tx.data.len() as u32).min(6_000_000),
        };
        [
            l1_fee,
            Query::glance(
                GAS_PRICE_ORACLE,
                &GasPriceOracle::getOperatorFeeCall { gas: U256::from(gas) },
            ),
        ]
    };
    let per_tx: Vec<_> = txs.iter().zip(gas).map(ask).collect();
    let has_operator_fee = Query::glance(GAS_PRICE_ORACLE, &GasPriceOracle::isIsthmusCall {});
    let queries = [per_tx.concat(), vec![has_operator_fee.clone()]].concat();
    let script = Script { block: block.clone(), txs: vec![], topped_up: false };
    let answers =
        simulation.engine.run(&script, std::slice::from_ref(&queries), Tracing::IfCheap)?.answers;
    let mut oracle = Readings::default();
    oracle.learn(queries, answers.concat());
    let read = |[l1_fee, operator_fee]: &[Query; 2]| {
        let operator_fee = oracle.word(operator_fee);
        let is_charged =
            operator_fee.map_or_else(|| oracle.is_true(&has_operator_fee), |fee| !fee.is_zero());
        Extras(
            [(FeeKind::L1Data, oracle.word(l1_fee))]
                .into_iter()
                .chain(is_charged.then_some((FeeKind::Operator, operator_fee)))
                .collect(),
        )
    };
    Ok(per_tx.iter().map(read).collect())
}

/// The gas that Arbitrum adds to each transaction for its L1 data, unless the engine has counted it. `None` where the
/// node will not say.
pub fn l1_gas(simulation: &Simulation, txs: &[Tx]) -> Result<Vec<Option<u64>>> {
    let network = &simulation.batch.network;
    if network.profile().fee_model != FeeModel::Arbitrum || simulation.counts_l1_gas() {
        return Ok(vec![Some(0); txs.len()]);
    }
    let ask = |tx: &Tx| {
        let (to, data) = (tx.to, tx.data.clone());
        let estimate = NodeInterface::gasEstimateL1ComponentCall { to, creation: false, data };
        let call = json!({ "to": NODE_INTERFACE, "data": Bytes::from(estimate.abi_encode()) });
        Call::new("eth_call", json!([call, { "blockHash": simulation.batch.head.hash }]))
    };
    let replies = lockgate_rpc::wait(network.rpc.batch(&txs.iter().map(ask).collect::<Vec<_>>()))?;
    let gas = |output: Bytes| {
        NodeInterface::gasEstimateL1ComponentCall::abi_decode_returns(&output)
            .ok()
            .map(|estimate| estimate.gas)
    };
    Ok(replies.iter().map(|reply| reply.read().ok().and_then(gas)).collect())
}
