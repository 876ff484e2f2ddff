//! What an owner does: set a wallet's policy, and read the audit log.

use lockgate_core::{
    Address, Caller, Code, Result, Scope,
    policy::{Grant, GrantTerms, Mode},
};
use lockgate_store::{
    AuditFilter, LoggedEntry, Page, PageRequest, Wallet, no_such_grant, not_linked,
};

use crate::{Pipeline, READ_SCOPES, check_key};

impl Pipeline {
    pub async fn wallets(&self, caller: &Caller, request: PageRequest) -> Result<Page<Wallet>> {
        caller.require_any(&READ_SCOPES)?;
        self.store.visible_wallets(caller, None, request).await
    }

    pub async fn set_mode(&self, caller: &Caller, wallet: Address, mode: Mode) -> Result<Wallet> {
        caller.require_owner()?;
        require_visible(caller, wallet)?;
        self.store.set_mode(caller.into(), wallet, mode, self.now()).await
    }

    pub async fn unlink(&self, caller: &Caller, wallet: Address) -> Result<()> {
        caller.require_owner()?;
        require_visible(caller, wallet)?;
        self.store.unlink_wallet(caller.into(), wallet, self.now()).await
    }

    /// Terms that name no Apps get the token's own.
    pub async fn grant(
        &self,
        caller: &Caller,
        wallet: Address,
        mut terms: GrantTerms,
        key: Option<&str>,
    ) -> Result<Grant> {
        caller.require(Scope::WalletAdmin)?;
        require_visible(caller, wallet)?;
        key.map(check_key).transpose()?;
        terms.apps = terms.apps.or_else(|| caller.apps.clone().map(Vec::from_iter));
        if names_other_apps(caller, &terms) {
            return Err(Code::InsufficientScope.at("apps", "your token is confined to other Apps"));
        }
        self.store.create_grant(caller.into(), wallet, terms, key, self.now()).await
    }

    pub async fn grants(&self, caller: &Caller, wallet: Address) -> Result<Vec<Grant>> {
        caller.require_any(&READ_SCOPES)?;
        require_visible(caller, wallet)?;
        let mut grants = self.store.grants(&caller.account, wallet, self.now()).await?;
        grants.retain(|grant| !names_other_apps(caller, &grant.terms));
        Ok(grants)
    }

    pub async fn revoke_grant(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Scope::WalletAdmin)?;
        let check = |wallet, terms: &GrantTerms| {
            if !caller.sees_wallet(wallet) || names_other_apps(caller, terms) {
                return Err(no_such_grant());
            }
            if terms.apps.is_none() { caller.require_owner() } else { Ok(()) }
        };
        self.store.revoke_grant(caller.into(), id, check, self.now()).await
    }

    pub async fn audit_log(
        &self,
        caller: &Caller,
        wallet: Option<Address>,
        request: PageRequest,
    ) -> Result<Page<LoggedEntry>> {
        caller.require(Scope::WalletAdmin)?;
        let filter =
            AuditFilter { wallet, wallets: caller.wallets.as_ref(), apps: caller.apps.as_ref() };
        self.seal_audit().await?;
        self.store.audit_log(&caller.account, filter, request).await
    }
}

fn require_visible(caller: &Caller, wallet: Address) -> Result<()> {
    caller.sees_wallet(wallet).then_some(()).ok_or_else(|| not_linked(wallet))
}

fn names_other_apps(caller: &Caller, terms: &GrantTerms) -> bool {
    terms.apps.iter().flatten().any(|app| !caller.sees_app(app))
}
