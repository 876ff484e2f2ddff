//! What owners do: set a wallet's policy, decide on each other's changes, and read the audit log.

use lockgate_core::{Address, Caller, Code, Error, GrantId, Person, Result, Scope, policy::Mode};
use lockgate_store::{
    AuditFilter, Changed, LoggedEntry, Page, PageRequest, PendingChange, PolicyRequest,
    UnlockRequest, Unlocked, Wallet, not_linked,
};

use crate::{Pipeline, READ_SCOPES};

impl Pipeline {
    pub async fn wallets(&self, caller: &Caller, request: PageRequest) -> Result<Page<Wallet>> {
        caller.require_any(&READ_SCOPES)?;
        self.store.visible_wallets(caller, None, request).await
    }

    /// With the people who may approve for it.
    pub async fn wallet_policy(
        &self,
        caller: &Caller,
        wallet: Address,
    ) -> Result<(Wallet, Vec<Person>)> {
        caller.require_any(&READ_SCOPES)?;
        require_visible(caller, wallet)?;
        let linked =
            self.store.wallet(&caller.account, wallet).await?.ok_or_else(|| not_linked(wallet))?;
        Ok((linked, self.store.approvers(&caller.account, wallet, self.now()).await?))
    }

    /// The wallet as it then is, and what of the change waits for more people.
    pub async fn set_policy(
        &self,
        caller: &Caller,
        wallet: Address,
        asked: PolicyRequest,
    ) -> Result<(Wallet, Vec<PendingChange>)> {
        caller.require_owner()?;
        require_visible(caller, wallet)?;
        if (asked.mode, asked.approvals) == (None, None) {
            return Err(Error::invalid("mode", "give mode, approvals or both"));
        }
        // By itself, so that no refusal of the rest undoes it.
        if asked.mode == Some(Mode::Denied) && asked.approvals.is_some() {
            self.store
                .set_policy(caller, wallet, PolicyRequest { approvals: None, ..asked }, self.now())
                .await?;
            let rest = PolicyRequest { approvals: asked.approvals, ..PolicyRequest::default() };
            return self.store.set_policy(caller, wallet, rest, self.now()).await;
        }
        self.store.set_policy(caller, wallet, asked, self.now()).await
    }

    pub async fn lock_all(&self, caller: &Caller) -> Result<Vec<Address>> {
        caller.require_owner()?;
        self.store.lock_all(caller, self.now()).await
    }

    pub async fn unlock_all(&self, caller: &Caller, asked: UnlockRequest) -> Result<Unlocked> {
        caller.require_owner()?;
        self.store.unlock_all(caller, asked, self.now()).await
    }

    pub async fn unlink(&self, caller: &Caller, wallet: Address) -> Result<()> {
        caller.require_owner()?;
        require_visible(caller, wallet)?;
        self.store.unlink_wallet(caller.into(), wallet, self.now()).await
    }

    pub async fn pending_changes(
        &self,
        caller: &Caller,
        wallet: Option<Address>,
        request: PageRequest,
    ) -> Result<Page<PendingChange>> {
        require_approver_of_policy(caller)?;
        self.store.pending_changes(caller, wallet, request, self.now()).await
    }

    /// Returns the change as it was, and what came of it.
    pub async fn decide_change(
        &self,
        caller: &Caller,
        id: &str,
        approves: bool,
    ) -> Result<(PendingChange, Changed<Option<GrantId>>)> {
        require_approver_of_policy(caller)?;
        self.store.decide_change(caller, id, approves, self.now()).await
    }

    /// The caller's own confinement takes the place of the filter's.
    pub async fn audit_log(
        &self,
        caller: &Caller,
        filter: AuditFilter<'_>,
        request: PageRequest,
    ) -> Result<Page<LoggedEntry>> {
        caller.require(Scope::WalletAdmin)?;
        let filter =
            AuditFilter { wallets: caller.wallets.as_ref(), apps: caller.apps.as_ref(), ..filter };
        self.seal_audit().await?;
        self.store.audit_log(&caller.account, filter, request).await
    }
}

pub(crate) fn require_visible(caller: &Caller, wallet: Address) -> Result<()> {
    caller.sees_wallet(wallet).then_some(()).ok_or_else(|| not_linked(wallet))
}

fn require_approver_of_policy(caller: &Caller) -> Result<()> {
    caller.require_any(&Scope::APPROVING)?;
    let cause = "a wallet's policy holds for every App; use a token that is not confined to Apps";
    caller.apps.as_ref().map_or(Ok(()), |_| Err(Code::InsufficientScope.because(cause)))
}
