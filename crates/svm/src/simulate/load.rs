//! Fetches all that a batch runs on: one round trip when its programs and mints are known, and two otherwise.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use agave_feature_set::{FEATURE_NAMES, FeatureSet};
use litesvm::LiteSVM;
use lockgate_core::Result;
use lockgate_rpc::{Call, Flights, Share};
use parking_lot::Mutex;
use serde_json::json;
use solana_address::Address as Key;

use super::{
    machine::{self, Local, Machine},
    sysvars,
};
use crate::{
    accounts::{self, Accounts},
    assemble::Draft,
    cluster::{InContext, Network, confirmed},
    evidence,
};

/// Features activate at the start of an epoch, days apart.
const FEATURE_TRUST: Duration = Duration::from_secs(600);
const REMEMBERED_ACCOUNTS: usize = 50_000;
/// Reads that span calls are made again until they are of one slot.
const TRIES: usize = 4;

#[derive(Default)]
pub struct Caches {
    machine: Mutex<Option<(Instant, Arc<Machine>)>>,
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
        let features = features(network).await?;
        let machine = match cached {
            Some((_, machine)) if machine.features == features => machine,
            _ => Arc::new(Machine::new(features)),
        };
        *self.machine.lock() = Some((Instant::now(), machine.clone()));
        Ok(machine)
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

async fn features(network: &Network) -> Result<FeatureSet> {
    let mut features = FeatureSet::default();
    for (id, account) in
        accounts::fetch(network, &FEATURE_NAMES.keys().copied().collect::<Vec<_>>()).await?
    {
        if let Some([1, slot @ ..]) =
            account.and_then(|account| account.data.first_chunk::<9>().copied())
        {
            features.activate(&id, u64::from_le_bytes(slot));
        }
    }
    // A stand-in for a validator may keep no feature accounts.
    Ok(if features.active().is_empty() { LiteSVM::mainnet_feature_set() } else { features })
}

pub async fn load(network: &Network, drafts: &[&Draft], mut share: Share) -> Result<Arc<State>> {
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
            let Some(mut state) = read_named(network, &wanted, &mut machine).await? else {
                return Ok(None);
            };
            read_companions(network, &mut state).await?;
            Ok(Some(Arc::new(state)))
        };
        let state = caches.reads.read(wanted.clone(), share, read).await?;
        // A read that was under way may be older than a transaction that we have seen land.
        let is_fresh =
            |state: &Arc<State>| is_ours || share == Share::BegunLater || state.slot > landed;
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
    Err(network.rpc.unavailable("it would not give all the accounts at one slot"))
}

/// `None` means: read again. The reads were of different slots, or a loaded program has changed.
async fn read_named(
    network: &Network,
    Wanted { named, sysvars, blockhashes }: &Wanted,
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
    let checks = blockhashes
        .iter()
        .map(|blockhash| Call::new("isBlockhashValid", json!([blockhash, confirmed()])))
        .collect();

    let calls = [
        accounts::calls(&pinned, None),
        accounts::calls(&likely, None),
        accounts::calls(&watched, Some(machine::WATCHED_BYTES)),
        checks,
    ];
    let mut replies = network.rpc.batch(&calls.concat()).await?.into_iter();
    let (mut accounts, slots) = accounts::read(network, &pinned, &mut replies)?;
    accounts.extend(accounts::read(network, &likely, &mut replies)?.0);
    if !machine.is_current(&loaded, &accounts::read(network, &watched, &mut replies)?.0) {
        *machine = Arc::new(Machine::new(machine.features.clone()));
        return Ok(None);
    }
    let is_stale = |(blockhash, reply): (String, lockgate_rpc::Reply)| {
        reply.read::<InContext<bool>>().is_ok_and(|valid| !valid.value).then_some(blockhash)
    };
    let stale_blockhashes = blockhashes.iter().cloned().zip(replies).filter_map(is_stale).collect();
    let slot = slots.iter().copied().max().filter(|slot| slots.iter().all(|other| other == slot));
    Ok(slot.map(|slot| State {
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
    let mut missing = BTreeSet::new();
    for (key, account) in
        state.named.iter().filter_map(|key| Some((key, state.accounts.get(key)?.as_ref()?)))
    {
        let companions = evidence::companions(key, account);
        missing.extend(
            companions
                .iter()
                .copied()
                .chain(machine::program_data_of(account))
                .filter(|key| !state.accounts.contains_key(key)),
        );
        if !companions.is_empty() {
            let mut remembered = network.caches.companions.lock();
            if remembered.len() >= REMEMBERED_ACCOUNTS {
                remembered.clear();
            }
            remembered.insert(*key, companions);
        }
    }
    state.accounts.extend(accounts::fetch(network, &Vec::from_iter(missing)).await?);
    Ok(())
}
