//! What the kinds of batch have in common once they are seen.

use alloy_primitives::Bytes;
use lockgate_core::{Address, action::Sighting, enforcement::ASSERTIONS, family::Watch};
use lockgate_rpc::Call;
use serde_json::json;

use crate::{
    abi::Decoder,
    network::Network,
    smart::assertions,
    trace::{self, Frame},
};

/// The first leg's sightings, as those of every leg.
pub fn for_every_leg(sightings: &[Sighting], watch: Watch<'_>) -> Vec<Sighting> {
    let of = |leg| sightings.iter().map(move |sighting| Sighting { leg, ..sighting.clone() });
    (0..watch.legs.len()).flat_map(of).collect()
}

/// By the wallet's last call that failed, where the node will trace it. An account may hide that call's reason.
pub async fn why_batch_reverted(network: &Network, transaction: &str, wallet: Address) -> String {
    let [tracer, _] = trace::tracers();
    let traced = network
        .rpc
        .optional([Call::new("debug_traceTransaction", json!([transaction, tracer]))])
        .await;
    let root = traced.ok().and_then(|[reply]| reply.read::<Frame>().ok()).unwrap_or_default();
    let is_failed_call = |frame: &&Frame| {
        frame.kind == "CALL"
            && frame.error.is_some()
            && Some(frame.from) == wallet.evm()
            && frame.to != wallet.evm()
    };
    let failed = root.flattened().into_iter().map(|(frame, _)| frame).rfind(is_failed_call);
    let cause = failed.and_then(|frame| {
        let output: &Bytes = frame.output.as_ref().filter(|output| !output.is_empty())?;
        match frame.to? {
            ASSERTIONS => assertions::refusal_in(output),
            target => {
                Some(format!("the call to {target} failed: {}", Decoder::new(&[]).revert(output)))
            }
        }
    });
    cause.map_or_else(
        || "the whole batch was undone".to_owned(),
        |cause| format!("the whole batch was undone, as {cause}"),
    )
}
