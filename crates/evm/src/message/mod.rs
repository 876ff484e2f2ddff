//! Messages as Builds. One parse gives the hash that is signed, the payload that the wallet gets, the display
//! and the effects, so they cannot disagree.

mod effects;
mod limits;
mod node;
mod permit;
mod personal;
mod safe;
mod schema;
mod signature;
#[cfg(test)]
mod tests;
mod typed_data;

use alloy_primitives::B256;
use lockgate_core::{
    Code, Error, Result,
    build::{BuildAction, Payload},
    evidence::{DecodedCall, Measurement, step_number},
    family::SimulationJob,
};

pub use permit::Permit;
pub use signature::{verify, verify_challenge};
pub use typed_data::TypedData;

use crate::{
    Evm, evm_address,
    head::Freshness,
    limits::{PROBE_ROUNDS, too_costly},
    network::Network,
    probe::{self, Readings},
};
use personal::Personal;

enum Message {
    Personal(Personal),
    Typed(Box<TypedData>),
}

impl Message {
    fn read(field: &str, payload: &Payload) -> Result<Self> {
        if let Payload::EvmPersonal { message } = payload {
            Personal::read(&format!("{field}.message"), message).map(Self::Personal)
        } else if let Payload::EvmTypedData { typed_data } = payload {
            Ok(Self::Typed(TypedData::read(&format!("{field}.typed_data"), typed_data)?.into()))
        } else {
            Err(Error::invalid(format!("{field}.kind"), "must be evm_personal or evm_typed_data"))
        }
    }

    fn hash(&self) -> B256 {
        match self {
            Self::Personal(personal) => personal.hash(),
            Self::Typed(typed) => typed.hash(),
        }
    }

    fn call(&self) -> DecodedCall {
        match self {
            Self::Personal(personal) => personal.call(),
            Self::Typed(typed) => typed.call(),
        }
    }
}

/// The payload at `field` as a Build holds it.
pub fn normalised(field: &str, payload: Payload) -> Result<Payload> {
    Ok(match Message::read(field, &payload)? {
        Message::Personal(_) => payload,
        Message::Typed(typed) => Payload::EvmTypedData { typed_data: typed.json() },
    })
}

pub fn hash(payload: &Payload) -> Result<B256> {
    Ok(Message::read("payload", payload)?.hash())
}

/// Decodes steps that are all messages. Nothing is executed: the chain only tells what their addresses are.
pub async fn simulate(evm: &Evm, job: SimulationJob<'_>) -> Result<Measurement> {
    let wallet = evm_address(job.plan.wallet)?;
    let mut messages = vec![];
    for index in job.steps {
        let Some(BuildAction::Message(action)) = job.plan.actions.get(index) else {
            return Err(Code::Internal.because("a Build mixes messages and transactions"));
        };
        let message = Message::read("payload", &action.payload)?;
        messages.push((action.chain, step_number(index), message));
    }
    // The sort is stable, so each chain's messages keep their order.
    messages.sort_by_key(|(chain, ..)| *chain);

    let mut measurement = Measurement::default();
    for on_chain in messages.chunk_by(|one, next| one.0 == next.0) {
        let chain = on_chain[0].0;
        let network = evm.network(chain)?;
        let head = network.head(Freshness::Now).await?;
        let read = |state: &Readings| -> Vec<_> {
            (on_chain.iter())
                .map(|(_, step, message)| effects::read(message, wallet, chain, *step, state))
                .collect()
        };
        measurement.steps.extend(read_state(network, head.hash, read).await?);
        measurement.chains.push(head.report(chain, "decoder"));
    }
    measurement.steps.sort_by_key(|step| step.report.step);
    effects::accumulate(&mut measurement.steps);
    Ok(measurement)
}

/// Runs `read` until the state at `block` has answered all that it asks. The prober returns a revert as a value,
/// so every error from the node is an outage.
pub async fn read_state<T>(
    network: &Network,
    block: B256,
    read: impl Fn(&Readings) -> T,
) -> Result<T> {
    let mut state = Readings::default();
    for _ in 0..PROBE_ROUNDS {
        let result = read(&state);
        let queries = state.take_wanted()?;
        if queries.is_empty() {
            return Ok(result);
        }
        let replies =
            network.rpc.batch(&probe::node_calls(&queries, block, Default::default())).await?;
        let outputs = replies.iter().map(|reply| reply.read().map(Some));
        let answers = probe::answers(&queries, outputs.collect::<Result<Vec<_>>>()?)?;
        state.learn(queries, answers);
    }
    Err(too_costly("its contracts keep raising new questions"))
}
