//! Stage, simulate, commit and resolve, written once for every chain family.
//!
//! Each entry point checks its caller's scope and confinement itself, so that no way in can skip them.

mod actions;
mod advice;
mod afresh;
mod attend;
mod commit;
mod commit_lines;
mod continuation;
mod follow;
mod forecast;
mod grants;
mod intervene;
mod link;
mod names;
mod owner;
mod places;
mod prices;
mod prompts;
mod refusals;
mod release;
mod resolve;
mod seal;
mod send;
mod signers;
mod simulate;
mod spending;
mod stage;
#[cfg(test)]
mod tests;
mod upgrade;
mod watch;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use lockgate_core::{
    ActionId, Chain, Clock, Code, Error, Family, Result, Timestamp,
    action::ActionRecord,
    app::Rulebook,
    attest::Keyring,
    clearance::Signer,
    family::{AccountKind, ChainFamily},
    limits,
    names::ListedAsset,
    price::PriceList,
};
use lockgate_store::Store;
use tokio::sync::{Semaphore, broadcast, watch::Sender};
use tokio_util::task::TaskTracker;

pub use actions::{READ_SCOPES, Wait};
pub use advice::{Advice, AdviceKind};
pub use afresh::Afresh;
pub use commit::CommitAnswer;
pub use continuation::RouteRunner;
pub use forecast::{Allowance, Forecast};
pub use grants::Draft;
pub use prompts::{PromptRequest, PromptState, WalletBatch};
pub use resolve::ResultRequest;
pub use seal::seal_audit;
pub use spending::SpendingQuery;
pub use stage::{Proposal, StageOptions};
pub use upgrade::UpgradeRequest;

/// The attestation keys as they are now: they can be rotated under a running server.
#[async_trait::async_trait]
pub trait KeySource: Send + Sync {
    async fn current(&self) -> Result<Arc<Keyring>>;
}

#[derive(Debug, Clone, Copy)]
pub struct Lifetimes {
    /// At most [`limits::BUILD_SECONDS`].
    pub build_seconds: u64,
    pub action_seconds: u64,
}

pub struct Pipeline {
    store: Store,
    keys: Box<dyn KeySource>,
    families: BTreeMap<Family, Arc<dyn ChainFamily>>,
    signers: signers::Signers,
    rulebook: Rulebook,
    assets: Vec<ListedAsset>,
    sources: PriceList,
    lifetimes: Lifetimes,
    commit_lines: commit_lines::CommitLines,
    watchlist: watch::Watchlist,
    route_turns: Arc<Semaphore>,
    /// The ids of Actions that this process changed. It only spares waiters a poll of the store.
    changes: broadcast::Sender<ActionId>,
    stopping: Sender<bool>,
    detached: TaskTracker,
}

impl Pipeline {
    /// Run [`Self::follow`] beside it, or submitted and queued Actions will not move.
    pub fn new(
        store: Store,
        keys: Box<dyn KeySource>,
        families: Vec<Arc<dyn ChainFamily>>,
        signers: Vec<Arc<dyn Signer>>,
        rulebook: Rulebook,
        (assets, sources): (Vec<ListedAsset>, PriceList),
        lifetimes: Lifetimes,
    ) -> Arc<Self> {
        Arc::new(Self {
            store,
            keys,
            families: families.into_iter().map(|family| (family.family(), family)).collect(),
            signers: signers::Signers::new(signers),
            rulebook,
            assets,
            sources,
            lifetimes,
            commit_lines: Default::default(),
            watchlist: Default::default(),
            route_turns: Arc::new(Semaphore::new(limits::ROUTES_AT_ONCE as usize)),
            changes: broadcast::Sender::new(1024),
            stopping: Sender::new(false),
            detached: TaskTracker::new(),
        })
    }

    /// The store's, so that replicas agree.
    pub fn clock(&self) -> &Clock {
        self.store.clock()
    }

    pub fn now(&self) -> Timestamp {
        self.clock().now()
    }

    pub async fn current_keyring(&self) -> Result<Arc<Keyring>> {
        self.keys.current().await
    }

    pub fn family(&self, family: Family) -> Result<&dyn ChainFamily> {
        self.families.get(&family).map(Arc::as_ref).ok_or_else(|| family.not_configured())
    }

    fn account_kind(&self, record: &ActionRecord) -> Result<Box<dyn AccountKind + '_>> {
        self.family(record.chain().family())?.account_kind(record.chain(), record.batch())
    }

    pub fn chains(&self) -> impl Iterator<Item = Chain> {
        self.families.values().flat_map(|family| family.chains())
    }

    pub async fn store_ready(&self) -> Result<()> {
        self.store.ready().await
    }

    /// For how long the follower has left work undone.
    pub async fn follower_lag(&self) -> Result<Duration> {
        let due = self.store.earliest_due().await?.into_iter().map(|(_, due)| due).min();
        Ok(due.map_or(Duration::ZERO, |due| self.clock().millis().since(due)))
    }

    /// Ends the follower and answers every long poll.
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    pub async fn stopped(&self) {
        // The sender is ours, so it outlives the wait.
        drop(self.stopping.subscribe().wait_for(|stopping| *stopping).await);
    }

    /// Waits for the commits and results that are under way, whose callers may have hung up.
    pub async fn settled(&self) {
        self.detached.close();
        self.detached.wait().await;
        // The store has logged its error.
        drop(self.store.save_token_uses().await);
    }

    /// Runs `work` to its end even if the caller hangs up.
    async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let task = self.detached.spawn(tracing::Instrument::in_current_span(work));
        task.await
            .map_err(|_| Code::Internal.because("the server failed; retry the same request"))?
    }

    fn announce(&self, action_id: &ActionId) {
        // An error only says that nobody is waiting.
        drop(self.changes.send(action_id.clone()));
    }
}

pub fn check_key(key: &str) -> Result<()> {
    if (1..=limits::KEY_CHARS).contains(&key.chars().count()) {
        return Ok(());
    }
    let cause = format!("this header is required, with 1 to {} characters", limits::KEY_CHARS);
    Err(Error::invalid("Idempotency-Key", cause))
}
