//! What a batch will probably read, above all from a trace of it. That only feeds guesses: each value is still fetched.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use alloy_primitives::{Address, Bytes, U64, U256};
use futures::FutureExt;
use lockgate_rpc::{Call, Flights, Share};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{Key, Value, fetch};
use crate::{
    engine::Tx, evidence::named_accounts, network::Network, profile::OSAKA_GAS_CAP,
    trace::AccountState,
};

const RUNNER: &[u8] = &runtime_code!("Runner");

/// The wallet, and each call's target and selector. Batches that share these mostly touch the same state.
type Shape = (Address, Vec<(Address, Bytes)>);

/// Traces that may be asked for ahead of the queue of simulations.
const AHEAD: usize = 32;
/// Solidity lays a contract's plain variables out from slot 0.
const LOW_SLOTS: u8 = 16;
/// Keys that one fetch may take on a hunch.
const NEIGHBOURS: usize = 64;

pub struct Hints {
    traces: Flights<Shape, ()>,
    ahead: Semaphore,
    node_lacks_tracer: AtomicBool,
}

impl Default for Hints {
    fn default() -> Self {
        let (traces, node_lacks_tracer) = Default::default();
        Self { traces, ahead: Semaphore::new(AHEAD), node_lacks_tracer }
    }
}

/// Traces a batch that calls a contract which we have never seen, and says whether it did. A guess need not be of
/// the head's block, so this can go on while the head is read.
pub async fn learn_ahead(network: &Network, wallet: Address, batch: &[Tx]) -> bool {
    let is_strange = |tx: &Tx| !tx.data.is_empty() && !has_guess(network, Key::Account(tx.to));
    let place = batch.iter().any(is_strange).then(|| network.state.hints.ahead.try_acquire().ok());
    let Some(Some(_place)) = place else { return false };
    learn(network, wallet, batch).await;
    true
}

fn has_guess(network: &Network, key: Key) -> bool {
    network.state.guesses.read().values.contains_key(&key)
}

/// Without a tracer, each read that depends on another costs a round trip. These are the likely next ones: the other
/// variables of a contract that is new to us, and the accounts that a call to such a contract names.
pub(super) fn neighbours(network: &Network, batch: &[Tx], misses: &BTreeSet<Key>) -> Vec<Key> {
    if !network.state.hints.node_lacks_tracer.load(Relaxed) {
        return vec![];
    }
    let mut likely = BTreeSet::new();
    for key in misses.iter().filter(|key| !has_guess(network, **key)) {
        match *key {
            Key::Slot(contract, slot) if slot < U256::from(LOW_SLOTS) => {
                likely.extend((0..LOW_SLOTS).map(|slot| Key::Slot(contract, U256::from(slot))));
            }
            Key::Account(address) => {
                let calls = batch.iter().filter(|tx| tx.to == address);
                likely.extend(calls.flat_map(|tx| named_accounts(&tx.data)).map(Key::Account));
            }
            _ => {}
        }
    }
    likely.into_iter().filter(|key| !has_guess(network, *key)).take(NEIGHBOURS).collect()
}

pub(super) async fn learn(network: &Network, wallet: Address, batch: &[Tx]) {
    let hints = &network.state.hints;
    if batch.is_empty() || hints.node_lacks_tracer.load(Relaxed) {
        return;
    }
    let calls = batch.iter().map(|tx| (tx.to, tx.data.slice(..tx.data.len().min(4)))).collect();
    let trace = trace(network, wallet, batch).map(Ok);
    drop(hints.traces.read((wallet, calls), Share::UnderWay, trace).await);
}

async fn trace(network: &Network, wallet: Address, batch: &[Tx]) {
    let cache = &network.state;
    let packed = |tx: &Tx| {
        [&tx.to[..], &tx.value.to_be_bytes::<32>(), &(tx.data.len() as u32).to_be_bytes(), &tx.data]
            .concat()
    };
    let data: Bytes = batch.iter().flat_map(packed).collect();
    let gas = U64::from(network.profile().gas_cap.unwrap_or(OSAKA_GAS_CAP));
    let call = json!({ "from": wallet, "to": wallet, "data": data, "gas": gas });
    let options = json!({ "tracer": "prestateTracer", "stateOverrides": { wallet.to_string(): { "code": Bytes::from_static(RUNNER) } } });
    let Some(reply) =
        network.rpc.attempt(Call::new("debug_traceCall", json!([call, "latest", options]))).await
    else {
        return;
    };
    let is_lacking = reply.error().is_some_and(|error| error.is_unsupported());
    cache.hints.node_lacks_tracer.store(is_lacking, Relaxed);

    for (address, state) in reply.read::<BTreeMap<Address, AccountState>>().unwrap_or_default() {
        for (&slot, &word) in &state.storage {
            let key = Key::Slot(address, slot.into());
            cache.guesses.write().insert_or_start_over(key, Value::Word(word.into()));
        }
        // The wallet's code in the trace is the runner's.
        if address != wallet {
            let key = Key::Account(address);
            let account = fetch::traced_account(key, state, &cache.guesses);
            cache.guesses.write().insert_or_start_over(key, account);
        }
    }
}
