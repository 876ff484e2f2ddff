//! Fetches state at one block hash. Requests that miss the same value share one fetch.

use std::{collections::BTreeSet, sync::Arc};

use alloy_primitives::{B256, Bytes, U64, U256};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use lockgate_core::{Code, Result};
use lockgate_rpc::{Call, Reply, Rpc};
use parking_lot::RwLock;
use revm::state::{AccountInfo, Bytecode};
use serde::Deserialize;
use serde_json::json;

use super::{Key, Known, Snapshot, Value};
use crate::{network::Network, trace::AccountState};

pub(super) type Fetch = Shared<BoxFuture<'static, Result<()>>>;

pub(super) async fn fetch(
    network: &Network,
    snapshot: &Arc<Snapshot>,
    keys: BTreeSet<Key>,
) -> Result<()> {
    let mut awaited = Vec::<Fetch>::new();
    {
        let mut in_flight = snapshot.in_flight.lock();
        let mut ours = vec![];
        for key in keys {
            match in_flight.get(&key) {
                Some(fetch) if awaited.iter().any(|known| known.ptr_eq(fetch)) => {}
                Some(fetch) => awaited.push(fetch.clone()),
                None if snapshot.known.read().values.contains_key(&key) => {}
                None => ours.push(key),
            }
        }
        if !ours.is_empty() {
            // A task of its own, so that it ends and cleans up even if every request that waits for it has gone.
            let task = tokio::spawn(tracing::Instrument::in_current_span(store(
                network.rpc.clone(),
                snapshot.clone(),
                network.state.guesses.clone(),
                ours.clone(),
            )));
            let fetch = task
                .map(|ended| ended.map_err(|_| Code::Internal.because("a state fetch crashed"))?)
                .boxed()
                .shared();
            in_flight.extend(ours.into_iter().map(|key| (key, fetch.clone())));
            awaited.push(fetch);
        }
    }
    futures::future::try_join_all(awaited).await.map(drop)
}

async fn store(
    rpc: Arc<Rpc>,
    snapshot: Arc<Snapshot>,
    guesses: Arc<RwLock<Known>>,
    keys: Vec<Key>,
) -> Result<()> {
    let calls: Vec<_> = keys.iter().flat_map(|key| calls(*key, snapshot.hash)).collect();
    let stored = rpc.batch(&calls).await.and_then(|replies| {
        let (mut replies, mut stored) = (replies.as_slice(), Ok(()));
        // What was answered is kept, so that trying again asks only for the rest.
        for key in &keys {
            match read(*key, &mut replies, &guesses) {
                Ok(value) => {
                    guesses.write().insert_or_start_over(*key, value.clone());
                    snapshot.known.write().insert(*key, value);
                }
                Err(error) => stored = stored.and(Err(error)),
            }
        }
        stored
    });
    let mut in_flight = snapshot.in_flight.lock();
    keys.iter().for_each(|key| drop(in_flight.remove(key)));
    stored
}

fn calls(key: Key, hash: B256) -> Vec<Call> {
    let block = json!({ "blockHash": hash });
    match key {
        Key::Account(address) => ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"]
            .map(|method| Call::new(method, json!([address, block])))
            .into(),
        Key::Slot(address, slot) => {
            vec![Call::new("eth_getStorageAt", json!([address, B256::from(slot), block]))]
        }
        Key::BlockHash(number) => {
            vec![Call::new("eth_getBlockByNumber", json!([U64::from(number), false]))]
        }
    }
}

/// Takes the key's replies from the front of `replies`.
fn read(key: Key, replies: &mut &[Reply], guesses: &RwLock<Known>) -> Result<Value> {
    #[derive(Deserialize)]
    struct Block {
        hash: B256,
    }
    let count = if matches!(key, Key::Account(_)) { 3 } else { 1 };
    match (key, replies.split_off(..count)) {
        (Key::Account(_), Some([balance, nonce, code])) => {
            Ok(account(key, balance.read()?, nonce.read::<U64>()?.to(), code.read()?, guesses))
        }
        (Key::Slot(..), Some([word])) => Ok(Value::Word(word.read()?)),
        (Key::BlockHash(_), Some([block])) => Ok(Value::Word(block.read::<Block>()?.hash.into())),
        _ => Err(Code::Internal.because("a state fetch lacks a reply")),
    }
}

/// An account as a tracer shows it, which leaves out whatever is empty.
pub(super) fn traced_account(key: Key, state: AccountState, guesses: &RwLock<Known>) -> Value {
    let (balance, nonce) = (state.balance.unwrap_or_default(), state.nonce.unwrap_or_default());
    account(key, balance, nonce.to(), state.code.unwrap_or_default(), guesses)
}

/// Code that has not changed keeps its hash and its jump analysis.
fn account(key: Key, balance: U256, nonce: u64, code: Bytes, guesses: &RwLock<Known>) -> Value {
    let earlier = match guesses.read().values.get(&key) {
        Some(Value::Account(earlier)) => {
            earlier.code.clone().map(|bytecode| (earlier.code_hash, bytecode))
        }
        _ => None,
    };
    let (hash, bytecode) = earlier
        .filter(|(_, bytecode)| bytecode.original_byte_slice() == &code[..])
        .unwrap_or_else(|| {
            // Before EIP-3541 any code could begin like a delegation.
            let bytecode = Bytecode::new_raw_checked(code.clone())
                .unwrap_or_else(|_| Bytecode::new_legacy(code));
            (bytecode.hash_slow(), bytecode)
        });
    Value::Account(Box::new(AccountInfo::new(balance, nonce, hash, bytecode)))
}
