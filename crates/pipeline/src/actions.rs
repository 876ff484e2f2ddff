//! Reading Actions as they stand now, and waiting for them to change.

use std::time::Duration;

use lockgate_core::{
    Caller, Code, Error, Result, Scope,
    action::{Action, Transition},
    build::Build,
    limits,
    policy::Mode,
    review::Review,
};
use lockgate_store::{ActionFilter, IdempotencyKey, Page, PageRequest, StoredAction};
use tokio::time::{Instant, sleep_until};

use crate::Pipeline;

/// Any one of these lets a token read its Actions and wallets.
pub const READ_SCOPES: [Scope; 5] = [
    Scope::PipelineExecute,
    Scope::AgentRead,
    Scope::ActionsResolve,
    Scope::WalletAdmin,
    Scope::WalletApprove,
];

/// How soon a waiter notices a change made by another process.
const STORE_POLL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default)]
pub struct Wait {
    pub millis: u64,
    /// The revision that the caller has. Left out, it is the present one, unless the Action has ended.
    pub past_revision: Option<u64>,
}

impl Pipeline {
    pub async fn action(&self, caller: &Caller, id: &str, wait: Wait) -> Result<Action> {
        caller.require_any(&READ_SCOPES)?;
        if wait.millis > limits::WAIT_MILLIS {
            let cause = format!("must be at most {} milliseconds", limits::WAIT_MILLIS);
            return Err(Error::invalid("wait", cause));
        }
        if wait.millis > 0 && self.changes.receiver_count() > limits::WAITERS {
            return Err(Code::RateLimited.at("wait", "too many requests are waiting; retry"));
        }
        let deadline = Instant::now() + Duration::from_millis(wait.millis);
        // Subscribing before the read leaves no gap for a change to fall into.
        let mut changes = self.changes.subscribe();
        let mut action = self.sendable(caller, self.current(caller, id).await?).await?;
        let known = wait.past_revision.or((!action.has_ended()).then_some(action.revision));
        while known.is_some_and(|known| action.revision <= known) && Instant::now() < deadline {
            // Having missed announcements is a reason to look too.
            let changed = async { while changes.recv().await.is_ok_and(|other| *other != *id) {} };
            tokio::select! {
                () = changed => {}
                () = sleep_until(deadline.min(Instant::now() + STORE_POLL)) => {}
                () = self.stopped() => break,
            }
            action = self.sendable(caller, self.current(caller, id).await?).await?;
        }
        Ok(action)
    }

    pub async fn actions(
        &self,
        caller: &Caller,
        filter: ActionFilter<'_>,
        request: PageRequest,
    ) -> Result<Page<Action>> {
        caller.require_any(&READ_SCOPES)?;
        let page = self.store.actions(caller, filter, request).await?;
        let mut items = vec![];
        for stored in page.items {
            items.push(self.up_to_date(caller, stored).await?.record.action());
        }
        items.retain(|action| filter.state.is_none_or(|state| state == action.state));
        items.retain(|action| {
            filter.is_open.is_none_or(|is_open| is_open == action.state.is_open())
        });
        items
            .retain(|action| filter.is_held.is_none_or(|is_held| is_held == action.held.is_some()));
        Ok(Page { items, next_cursor: page.next_cursor })
    }

    /// An Action with the Build that it came from and its review. No node is asked.
    pub async fn review(&self, caller: &Caller, id: &str) -> Result<(Action, Review, Build)> {
        caller.require_any(&READ_SCOPES)?;
        let StoredAction { record, position, .. } = self.current(caller, id).await?;
        let (action, build) = (record.action(), self.store.stored_build(record.digest()).await?);
        let position = usize::try_from(position).unwrap_or(usize::MAX);
        let review =
            Review::of_action(&build, &action, position)?.named(&self.names(caller).await?);
        Ok((action, review, build))
    }

    pub(crate) async fn current(&self, caller: &Caller, id: &str) -> Result<StoredAction> {
        self.up_to_date(caller, self.visible(caller, id).await?).await
    }

    async fn visible(&self, caller: &Caller, id: &str) -> Result<StoredAction> {
        let stored = self.store.action(caller, id).await?;
        stored.ok_or_else(|| Code::NotFound.at("id", "this token sees no Action with that id"))
    }

    /// Expires the Action if its time has come, however far behind the follower is. One that is held learns how many
    /// people its wallet asks for now, and whose approval has lapsed.
    pub(crate) async fn up_to_date(
        &self,
        caller: &Caller,
        stored: StoredAction,
    ) -> Result<StoredAction> {
        let (record, now) = (&stored.record, self.now());
        let next = if record.state().is_open() && now >= record.expires_at() {
            record.transition().observe(vec![], now)
        } else if record.held().is_some()
            && let Some(wallet) = self.store.wallet(&stored.account, record.wallet()).await?
        {
            let able = self.store.standing_approvers(&stored, now).await?;
            record.transition().needing(wallet.approvals).lapsing(&able)
        } else {
            return Ok(stored);
        };
        if !next.changes_anything() {
            return Ok(stored);
        }
        self.save_or_reread(caller, &stored, next).await
    }

    /// Whether the caller has something to do, and the wallet's policy still allows it.
    pub(crate) async fn is_offered(&self, stored: &StoredAction) -> Result<bool> {
        if !stored.record.is_on_offer(self.now()) {
            return Ok(false);
        }
        let mode = self.store.wallet_mode(&stored.account, stored.record.wallet()).await?;
        Ok(matches!(mode, Some(Mode::Manual | Mode::ClientAuto)))
    }

    async fn sendable(&self, caller: &Caller, stored: StoredAction) -> Result<Action> {
        let stored = if self.is_offered(&stored).await? {
            self.renewed(caller, stored).await?
        } else {
            stored
        };
        Ok(stored.record.action())
    }

    /// Renews a request that has gone stale. While the node is down it stays as it is.
    pub(crate) async fn renewed(
        &self,
        caller: &Caller,
        stored: StoredAction,
    ) -> Result<StoredAction> {
        let Some(watch) = stored.record.watch() else { return Ok(stored) };
        let renewal = async { self.family(watch.chain.family())?.renewed(watch).await };
        let Ok(Some(calls)) = renewal.await else { return Ok(stored) };
        self.save_or_reread(caller, &stored, stored.record.transition().renew(calls)).await
    }

    async fn save_or_reread(
        &self,
        caller: &Caller,
        stored: &StoredAction,
        next: Transition<'_>,
    ) -> Result<StoredAction> {
        match self.save(stored, next, None).await? {
            Some(saved) => Ok(saved),
            None => self.visible(caller, stored.record.id()).await,
        }
    }

    /// `None` means that someone else changed something first.
    pub(crate) async fn save(
        &self,
        stored: &StoredAction,
        next: Transition<'_>,
        key: Option<&IdempotencyKey>,
    ) -> Result<Option<StoredAction>> {
        let saved =
            Box::pin(self.store.replace_action(stored, next, key, self.clock().millis())).await?;
        Ok(saved.inspect(|saved| self.publish(stored, saved)))
    }

    /// Tells the log, the metrics and this process's waiters of a change.
    pub(crate) fn publish(
        &self,
        before: &StoredAction,
        StoredAction { record, .. }: &StoredAction,
    ) {
        let state = record.state();
        tracing::info!(action.id = record.id().as_str(), action.revision = record.revision(), action.state = %state, "Action saved");
        if state != before.record.state() {
            metrics::counter!("lockgate_actions_total", "chain" => record.chain().name(), "state" => state.to_string())
                .increment(1);
        }
        if !record.is_in_flight() {
            self.watchlist.forget(record);
        }
        self.announce(record.id());
    }
}
