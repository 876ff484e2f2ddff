//! A plain payment, simulated as a Build and its commit would, to show that a node is fit for both.

use std::sync::Arc;

use lockgate_core::{Code, Result, svm::Assembly};
use lockgate_rpc::{Customer, Share, Workers};
use serde_json::json;
use solana_address::Address as Key;

use super::{Engine, Node, Planned, load};
use crate::{
    address,
    assemble::Draft,
    cluster::{EngineKind, Network, confirmed},
    key, wire,
};

const PAYEE: Key = Key::new_from_array([1; 32]);
/// Enough for the payee to exist.
const PAYMENT: u64 = 1_000_000;
const FUNDS: u64 = 10 * PAYMENT;

/// Returns the name of the engine. Nothing is signed, so the payer is the slot's leader, who has SOL on any cluster.
pub async fn plain_payment(network: Arc<Network>) -> Result<String> {
    let payer = key(network.rpc.call("getSlotLeader", json!([confirmed()])).await?);
    let step = Planned {
        index: 0,
        draft: payment(&network, payer),
        reviewed_limit: None,
        salt: 0,
        floors: None,
    };
    let state = load::load(&network, &[&step.draft], 0, Share::BegunLater).await?;
    let simulate = move || {
        let failure = |engine: &mut dyn Engine| -> Result<_> {
            Ok(step.run(engine, &state.accounts, super::Taken::State)?.1.error)
        };
        let refuse = |cause: String| Code::SimulationFailed.because(cause);
        if network.engine == EngineKind::Litesvm {
            let mut local = network.caches.local_engine(&state).map_err(refuse)?;
            local.fund(payer, FUNDS).map_err(refuse)?;
            failure(&mut local)?.map(refuse).map_or(Ok(()), Err)?;
        }
        // A local stand-in's leader may have nothing, and then the node's saying so is all that it can show.
        let leader = state.accounts.get(&payer).and_then(Option::as_ref);
        let has_funds = leader.is_some_and(|leader| leader.lamports >= FUNDS);
        let mut node = Node { network: &network, floor: state.slot, committed_at: None };
        failure(&mut node)?.filter(|_| has_funds).map(refuse).map_or(Ok(()), Err)?;
        Ok(if network.engine == EngineKind::Litesvm { "litesvm" } else { "rpc" }.to_owned())
    };
    Workers::default().run(Customer::operator(), simulate).await
}

fn payment(network: &Network, payer: Key) -> Draft {
    let transfer = wire::transfer(payer, PAYEE, PAYMENT);
    let assembly = Assembly::plain();
    let (payer, cluster) = (address(payer), network.cluster);
    Draft::Instructions { payer, cluster, instructions: vec![transfer], assembly, floors: vec![] }
}
