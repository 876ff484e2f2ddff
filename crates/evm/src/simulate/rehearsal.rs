//! A real simulation for a made-up wallet, which shows `doctor` that the engine works on this node.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256, keccak256};
use lockgate_core::{
    Code, Result,
    evidence::{Finding, FindingCode},
};
use lockgate_rpc::{Customer, Workers};

use super::{Batch, Funding, Planned, Ran};
use crate::{engine::Tx, head::Freshness, network::Network};

/// The precompile that returns its input. Every chain has it.
const IDENTITY: Address = Address::with_last_byte(4);

pub struct Rehearsal {
    pub engine: String,
    pub findings: Vec<Finding>,
}

/// A payment and two calls. Several steps that run code take the engine through all that a swap would.
pub async fn rehearse(network: Arc<Network>) -> Result<Rehearsal> {
    let head = network.head(Freshness::Now).await?;
    let [wallet, payee] =
        [0, 1].map(|n| Address::from_word(keccak256([&head.hash[..], &[n]].concat())));
    let payment = Tx { to: payee, value: U256::ONE, data: Bytes::new(), gas: head.gas_cap };
    let call = Tx { to: IDENTITY, value: U256::ZERO, data: [1].into(), gas: head.gas_cap };
    let plan = |(index, tx)| Planned::new(index, tx);
    let steps = [payment, call.clone(), call].into_iter().enumerate().map(plan).collect();
    let batch = Batch { funding: Funding::MadeUp, ..Batch::new(&network, &head, wallet, steps) };
    let Ran { chain, steps, .. } =
        Workers::default().run(Customer::operator(), move || batch.run()).await?;

    let wrong = |cause: &str| Err(Code::SimulationFailed.because(cause));
    if let Some(revert) = steps.iter().find_map(|step| step.report.revert.as_ref()) {
        return wrong(&revert.reason);
    }
    let changes = Vec::from_iter(steps.iter().flat_map(|step| &step.effects.changes));
    if changes.len() != 2 || changes.iter().any(|change| change.amount.0 != U256::ONE) {
        return wrong("a payment of 1 wei was measured as something else");
    }
    let findings = Vec::from_iter(steps.into_iter().flat_map(|step| step.findings));
    match findings.iter().find(|finding| finding.code == FindingCode::EnvironmentDependent) {
        Some(finding) => wrong(&finding.message),
        None => Ok(Rehearsal { engine: chain.engine, findings }),
    }
}
