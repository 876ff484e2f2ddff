//! Fetches all that a batch runs on: one round trip when its programs and mints are known, and more otherwise.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use lockgate_core::Result;
use lockgate_rpc::{Call, Flights, Share};
use parking_lot::Mutex;
use serde_json::json;
use solana_account::Account;
use solana_address::Address as Key;

use super::{
    code,
    machine::{self, Local, Machine},
    runtime::Runtime,
    sysvars,
};
use crate::{
    accounts::{self, Accounts, Query},
    assemble::Draft,
    cluster::{EngineKind, InContext, Network, confirmed},
    evidence,
    snapshot::Snapshot,
};

/// Features activate at the start of an epoch, days apart.
const FEATURE_TRUST: Duration = Duration::from_secs(600);
const REMEMBERED_ACCOUNTS: usize = 50_000;
/// A read is made again after an upgrade, or for addresses that a lookup table gave.
const TRIES: usize = 4;

#[derive(Default)]
pub struct Caches {
    machine: Mutex<Option<(Instant, Arc<Machine>)>>,
    runtime: Mutex<Runtime>,
    refreshes: Flights<(), Arc<Machine>>,
    /// The accounts that evidence last needed beside each account, such as a token account's mint.
    companions: Mutex<HashMap<Key, Vec<Key>>>,
    /// `None` is a read that must be made again.
    reads: Flights<Wanted, Option<Arc<State>>>,
    highest_landing: AtomicU64,
}

/// All that a [`State`] depends on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Wanted {
    named: BTreeSet<Key>,
    sysvars: &'static [Key],
    blockhashes: Vec<String>,
}

pub struct State {
    pub slot: u64,
    /// All but the programs that `machine` has loaded.
    pub accounts: Accounts,
    /// The accounts that the transactions themselves name.
    pub named: BTreeSet<Key>,
    pub machine: Arc<Machine>,
    /// Preserved blockhashes that the node does not know.
    pub stale_blockhashes: Vec<String>,
    /// Set up once, for all who share this read.
    engine: OnceLock<Result<Local, String>>,
}

impl State {
    /// Those of the named accounts that exist.
    pub fn named_accounts(&self) -> impl Iterator<Item = (&Key, &Account)> {
        self.named.iter().filter_map(|key| Some((key, self.accounts.get(key)?.as_ref()?)))
    }
}

impl Caches {
    pub fn saw_landing(&self, slot: u64) {
        self.highest_landing.fetch_max(slot, Relaxed);
    }

    /// LiteSVM under the cluster's own features, with the programs loaded so far.
    pub async fn machine(&self, network: &Network) -> Result<Arc<Machine>> {
        let cached = self.machine.lock().clone();
        if let Some((_, machine)) =
            cached.as_ref().filter(|(read_at, _)| read_at.elapsed() < FEATURE_TRUST)
        {
            return Ok(machine.clone());
        }
        self.refreshes.read((), Share::UnderWay, self.refreshed(network)).await
    }

    async fn refreshed(&self, network: &Network) -> Result<Arc<Machine>> {
        network.keys_per_call.forget();
        let known = self.runtime.lock().clone();
        let runtime = known.refreshed(network).await?;
        let (features, cached) = (runtime.features(), self.machine.lock().clone());
        let machine = match cached {
            Some((_, machine)) if machine.features == features => machine,
            _ => Arc::new(Machine::new(features)),
        };
        *self.runtime.lock() = runtime;
        *self.machine.lock() = Some((Instant::now(), machine.clone()));
        Ok(machine)
    }

    pub fn cluster_may_be_newer(&self) -> bool {
        self.runtime.lock().may_be_newer
    }

    /// The error says what LiteSVM cannot load.
    pub(super) fn local_engine(&self, state: &State) -> Result<Local, String> {
        state.engine.get_or_init(|| self.set_up(state)).clone()
    }

    fn set_up(&self, state: &State) -> Result<Local, String> {
        let Some(grown) = state.machine.with_programs(state)?.map(Arc::new) else {
            return state.machine.local(state);
        };
        if let Some((_, shared)) =
            self.machine.lock().as_mut().filter(|(_, shared)| shared.features == grown.features)
        {
            *shared = if grown.is_full() {
                Arc::new(Machine::new(grown.features.clone()))
            } else {
                grown.clone()
            };
        }
        grown.local(state)
    }
}

/// The state of the slot `floor` or a later one.
pub async fn load(
    network: &Network,
    drafts: &[&Draft],
    floor: u64,
    mut share: Share,
) -> Result<Arc<State>> {
    let preserved = |draft: &&Draft| match draft {
        Draft::Complete(transaction) => transaction.recent_blockhash.clone(),
        _ => None,
    };
    let mut wanted = Wanted {
        named: drafts.iter().flat_map(|draft| draft.keys()).collect(),
        sysvars: sysvars::within_reach_of(drafts),
        blockhashes: drafts.iter().filter_map(preserved).collect(),
    };
    let caches = &network.caches;
    let (mut machine, landed) =
        (caches.machine(network).await?, caches.highest_landing.load(Relaxed));
    for _ in 0..TRIES {
        let mut is_ours = false;
        let read = async {
            is_ours = true;
            let Some(mut state) = read_named(network, &wanted, floor, &mut machine).await? else {
                return Ok(None);
            };
            read_companions(network, &mut state).await?;
            Ok(Some(Arc::new(state)))
        };
        let state = caches.reads.read(wanted.clone(), share, read).await?;
        // A read that was under way may be older than a transaction that we have seen land.
        let is_fresh = |state: &Arc<State>| {
            state.slot >= floor && (is_ours || share == Share::BegunLater || state.slot > landed)
        };
        let Some(state) = state.filter(is_fresh) else {
            share = Share::BegunLater;
            continue;
        };
        // A complete transaction may load addresses that none of its instructions use.
        let complete = drafts.iter().filter(|draft| matches!(draft, Draft::Complete(_)));
        let assembled = complete.filter_map(|draft| {
            draft.assemble(crate::assemble::Compute::Sizing, &state.accounts).ok()
        });
        let accounts = assembled.flat_map(|assembled| assembled.accounts);
        wanted.named.extend(accounts.map(|account| crate::key(account.pubkey)));
        if wanted.named.len() == state.named.len() {
            return Ok(state);
        }
    }
    Err(network.rpc.unavailable("the programs or lookup tables changed with every read"))
}

/// `None` means: read again, as a loaded program has changed.
async fn read_named(
    network: &Network,
    Wanted { named, sysvars, blockhashes }: &Wanted,
    floor: u64,
    machine: &mut Arc<Machine>,
) -> Result<Option<State>> {
    let (loaded, others): (Vec<Key>, Vec<Key>) =
        named.iter().partition(|key| machine.has_program(key));
    let watched: Vec<_> =
        loaded.iter().filter_map(|program| machine.watched_account(program)).collect();
    let pinned = Vec::from_iter(others.iter().chain(*sysvars).copied().collect::<BTreeSet<_>>());
    let likely: BTreeSet<_> = {
        let companions = network.caches.companions.lock();
        others
            .iter()
            .filter_map(|key| companions.get(key))
            .flatten()
            .copied()
            .filter(|key| !named.contains(key))
            .collect()
    };
    let likely = Vec::from_iter(likely);
    let checks: Vec<_> = blockhashes
        .iter()
        .map(|blockhash| Call::new("isBlockhashValid", json!([blockhash, confirmed()])))
        .collect();

    let queries = [
        Query::whole(&pinned),
        Query::whole(&likely),
        Query::part(&watched, 0, machine::WATCHED_BYTES),
    ];
    let ([pinned, likely, watched], replies) =
        accounts::read(network, floor, queries, &checks).await?;
    if let Some(rest) = machine.without_outdated(&loaded, &accounts::undated(watched)) {
        *machine = Arc::new(rest);
        return Ok(None);
    }
    let mut snapshot = Snapshot::default();
    snapshot.note(pinned);
    let slot = snapshot.settle(network).await?;
    let mut accounts = accounts::undated(likely);
    accounts.extend(snapshot.into_accounts());
    let is_stale = |(blockhash, reply): (String, lockgate_rpc::Reply)| {
        reply.read::<InContext<bool>>().is_ok_and(|valid| !valid.value).then_some(blockhash)
    };
    let stale_blockhashes = blockhashes.iter().cloned().zip(replies).filter_map(is_stale).collect();
    Ok(Some(State {
        slot,
        accounts,
        named: named.clone(),
        machine: machine.clone(),
        stale_blockhashes,
        engine: OnceLock::new(),
    }))
}

/// Reads the code of new programs, and the accounts that evidence needs beside the named ones.
async fn read_companions(network: &Network, state: &mut State) -> Result<()> {
    let (mut missing, mut holders) = (BTreeSet::new(), BTreeSet::new());
    for (key, account) in state.named_accounts() {
        let companions = evidence::companions(key, account);
        missing.extend(companions.iter().copied());
        if network.engine == EngineKind::Litesvm {
            holders.extend(machine::program_data_of(account));
        }
        if !companions.is_empty() {
            let mut remembered = network.caches.companions.lock();
            if remembered.len() >= REMEMBERED_ACCOUNTS {
                remembered.clear();
            }
            remembered.insert(*key, companions);
        }
    }
    let [missing, holders] = [missing, holders].map(|keys| {
        keys.into_iter().filter(|key| !state.accounts.contains_key(key)).collect::<Vec<_>>()
    });
    let queries = [Query::whole(&missing), code::first_pieces(&holders)];
    let ([missing, begun], _) = accounts::read(network, state.slot, queries, &[]).await?;
    state.accounts.extend(accounts::undated(missing));
    state.accounts.extend(code::completed(network, begun).await?);
    Ok(())
}
