//! Chain state for revm: cached by block hash, shared by all requests, and fetched in batches.
//!
//! A simulation first runs on guesses (an earlier block's values, a trace of the batch, or zero) and notes each
//! value that it guessed. Those are fetched together and it runs again. Only a run with no guess counts.

mod fetch;
mod hint;
mod view;

use std::{collections::VecDeque, sync::Arc, time::Instant};

use alloy_primitives::{Address, B256, U256, map::HashMap};
use lockgate_core::Result;
use parking_lot::{Mutex, RwLock};
use revm::state::AccountInfo;

pub use hint::learn_ahead;
pub use view::View;

use crate::{
    engine::Tx,
    head::Head,
    limits::{self, too_costly},
    network::Network,
    trace::Overrides,
};

/// Enough for requests that began just before the head moved.
const BLOCKS: usize = 3;
/// For each block, and for the guesses.
const KNOWN_BYTES: usize = 32 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key {
    Account(Address),
    Slot(Address, U256),
    BlockHash(u64),
}

#[derive(Debug, Clone)]
enum Value {
    Account(Box<AccountInfo>),
    Word(U256),
}

#[derive(Default)]
struct Known {
    values: HashMap<Key, Value>,
    bytes: usize,
}

/// The values of one block that have been fetched.
struct Snapshot {
    hash: B256,
    known: RwLock<Known>,
    in_flight: Mutex<HashMap<Key, fetch::Fetch>>,
}

#[derive(Default)]
pub struct StateCache {
    snapshots: Mutex<VecDeque<Arc<Snapshot>>>,
    /// The last value seen for each key, at any block. It also keeps analysed code from block to block.
    guesses: Arc<RwLock<Known>>,
    hints: hint::Hints,
}

impl Known {
    fn insert(&mut self, key: Key, value: Value) {
        let weight = |value: &Value| match value {
            Value::Account(account) => 256 + account.code.as_ref().map_or(0, |code| code.len()),
            Value::Word(_) => 160,
        };
        self.bytes += weight(&value);
        self.bytes -= self.values.insert(key, value).as_ref().map_or(0, weight);
    }

    /// For guesses, whose loss costs only round trips.
    fn insert_or_start_over(&mut self, key: Key, value: Value) {
        if self.bytes > KNOWN_BYTES {
            *self = Self::default();
        }
        self.insert(key, value);
    }
}

impl StateCache {
    /// A snapshot that has grown too large is left to those who hold it, and a new one begins.
    fn snapshot(&self, hash: B256) -> Arc<Snapshot> {
        let mut snapshots = self.snapshots.lock();
        snapshots.retain(|snapshot| snapshot.known.read().bytes <= KNOWN_BYTES);
        if let Some(snapshot) = snapshots.iter().find(|snapshot| snapshot.hash == hash) {
            return snapshot.clone();
        }
        let snapshot =
            Arc::new(Snapshot { hash, known: RwLock::default(), in_flight: Mutex::default() });
        snapshots.push_front(snapshot.clone());
        snapshots.truncate(BLOCKS);
        snapshot
    }
}

/// A state that is known whole. Whatever it lacks is empty.
pub struct FixedState {
    snapshot: Snapshot,
    no_guesses: RwLock<Known>,
}

impl FixedState {
    pub fn new(accounts: Overrides) -> Self {
        let (mut known, no_guesses) = (Known::default(), RwLock::default());
        for (address, state) in accounts {
            for (&slot, &value) in &state.storage {
                known.insert(Key::Slot(address, slot.into()), Value::Word(value.into()));
            }
            let key = Key::Account(address);
            known.insert(key, fetch::traced_account(key, state, &no_guesses));
        }
        let (known, in_flight) = (RwLock::new(known), Mutex::default());
        Self { snapshot: Snapshot { hash: B256::ZERO, known, in_flight }, no_guesses }
    }

    pub fn view(&self, wallet: Address) -> View<'_> {
        View::new(&self.snapshot, &self.no_guesses, wallet)
    }
}

/// Runs `work`, which is given its deadline, until it has read nothing but the head's real state.
/// It blocks, so call it on a worker.
pub fn on_real_state<T>(
    network: &Network,
    head: &Head,
    (wallet, batch): (Address, &[Tx]),
    is_traced: bool,
    work: impl Fn(&View, Instant) -> Result<T>,
) -> Result<T> {
    let began = Instant::now();
    // A slow node is no reason to call a batch too costly, so the time to compute stands still while we wait.
    let mut deadline = began + limits::DEADLINE;
    let snapshot = network.state.snapshot(head.hash);
    let mut fetched = 0;
    for round in 0..limits::FETCH_ROUNDS {
        let view = View::new(&snapshot, &network.state.guesses, wallet);
        let outcome = work(&view, deadline);
        let (mut misses, was_blind) = view.into_misses();
        if misses.is_empty() {
            return outcome;
        }
        fetched += misses.len();
        if fetched > limits::FETCHES {
            return Err(too_costly(format!(
                "it reads more than {} accounts and slots",
                limits::FETCHES
            )));
        }
        misses.extend(hint::neighbours(network, batch, &misses));
        let hint = async {
            // A plain payment reads too little to be worth a trace.
            if round == 0 && was_blind && !is_traced && !batch.iter().all(|tx| tx.is_plain(wallet))
            {
                hint::learn(network, wallet, batch).await;
            }
        };
        let both = async { tokio::join!(fetch::fetch(network, &snapshot, misses), hint).0 };
        let asked = Instant::now();
        lockgate_rpc::wait(tokio::time::timeout_at((began + limits::NODE_WAIT).into(), both))
            .map_err(|_| network.rpc.unavailable("it did not deliver the state in time"))??;
        deadline += asked.elapsed();
    }
    Err(too_costly(format!(
        "its reads depend on each other more than {} times over",
        limits::FETCH_ROUNDS
    )))
}
