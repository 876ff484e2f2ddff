//! The evidence of an owner's change of the code that a wallet delegates to. It makes no call, so nothing is run.

use alloy_primitives::{Address, Bytes, U256};
use lockgate_core::{
    Amount, Asset, Code, Result,
    evidence::{
        Batch, Carriage, Carrier, ChainReport, ControlChange, Effects, FeeKind, MeasuredStep,
        Measurement, StepReport,
    },
    family::SimulationJob,
};
use lockgate_rpc::Call;
use serde_json::json;

use super::report::fee;
use crate::{
    fork::Hardfork,
    head::Head,
    network::Network,
    smart::{assertions, choice, delegate},
};

/// A transaction and one authorization. The limit also covers the new code's answer to an empty call.
const GAS: u64 = 46_000;
const GAS_LIMIT: u64 = 100_000;
/// Amsterdam charges for the bytes of state too.
const AMSTERDAM_GAS_LIMIT: u64 = 400_000;

pub async fn measure(
    network: &Network,
    head: &Head,
    job: &SimulationJob<'_>,
    (wallet, to): (Address, Address),
) -> Result<Measurement> {
    let balance = Call::new("eth_getBalance", json!([wallet, { "blockHash": head.hash }]));
    let [code, balance] = network.rpc.each([assertions::code_of(wallet, head), balance]).await?;
    let from = delegate::named_in(wallet, &code.read::<Bytes>()?)?;
    let refuse =
        |cause: String| Err(Code::SimulationFailed.at("address", format!("{wallet} {cause}")));
    match to {
        Address::ZERO if from == to => return refuse("is not upgraded".into()),
        _ if from == to => return refuse(format!("delegates to {to} already")),
        Address::ZERO => {}
        _ => {
            delegate::chosen(network, Some(to))?;
            assertions::require(network, head).await?;
            delegate::interface_with(network, head, wallet, to).await?;
        }
    }

    let limit = if head.hardfork < Hardfork::Amsterdam { GAS_LIMIT } else { AMSTERDAM_GAS_LIMIT };
    let own = Carriage { kind: Carrier::Eip7702, key: wallet.into(), payer: Some(wallet.into()) };
    let carriage = match job.reviewed.and_then(|reviewed| reviewed.report.batch_of(0)) {
        Some(reviewed) => Some(reviewed.carriage),
        None if balance.read::<U256>()? >= head.next.cost(limit) => Some(own),
        // A wallet that has code already would validate the operation though its bundler left the authorization out.
        None => choice::sponsored(network, wallet).filter(|_| from.is_zero()),
    };
    let Some(carriage) = carriage else {
        let needed =
            network.profile().native_label().show(Amount(head.next.cost(limit)), Asset::Native);
        return refuse(format!("needs {needed} for the fee"));
    };

    let chain = network.chain();
    let named = |delegate: Address| {
        if delegate.is_zero() { "none".to_owned() } else { delegate.to_string() }
    };
    let control = ControlChange {
        account: wallet.into(),
        what: "delegate".into(),
        before: named(from),
        after: named(to),
        chain,
        step: 1,
    };
    let fees = carriage.payer.map(|_| fee(network, wallet, FeeKind::Network, head.next.cost(GAS)));
    let report = StepReport {
        targets: vec![wallet.into()],
        gas_used: Some(GAS.into()),
        gas_limit: Some(limit.into()),
        fees: fees.into_iter().collect(),
        ..StepReport::new(1, chain)
    };
    let effects = Effects { controls: vec![control], ..Effects::default() };
    Ok(Measurement {
        chains: vec![ChainReport {
            gas_price: Some(Amount(head.next.cost(1))),
            ..head.report(chain, "decoder")
        }],
        steps: vec![MeasuredStep { effects, ..MeasuredStep::new(report) }],
        batches: vec![Batch::new(carriage, chain, &(0..1), vec![])],
    })
}
