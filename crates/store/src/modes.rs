//! A wallet's mode and its number of approvals, and the lock of all of an account's wallets.

use lockgate_core::{
    Address, Caller, Error, Result, Timestamp,
    policy::{Mode, PolicyChange, Quorum},
};
use sqlx::AnyConnection;

use crate::{
    Actor, AuditEvent, Changed, Lock, PendingChange, Store, Subscription, Wallet, audit, bigint,
    notices, people, policy_changes,
    rows::text,
    unavailable, wallets,
    withdrawals::{self, Whose},
    writes::{Statement, Writes},
};

const LOCKED: &str = "the wallet was locked, with the mode \"denied\"";
const LOCK_WITH_ALL: Statement = Statement::Any(
    "UPDATE wallets SET locked_from = mode, mode = 'denied', locked_with_all = 1
     WHERE (account, address) IN (VALUES ?)",
);

impl Store {
    /// Each part that tightens holds at once, even where the other has to wait.
    pub async fn set_policy(
        &self,
        caller: &Caller,
        address: Address,
        (mode, approvals): (Option<Mode>, Option<Quorum>),
        now: Timestamp,
    ) -> Result<(Wallet, Vec<PendingChange>)> {
        let mut transaction = self.begin(Lock::Wallet(&caller.account, address)).await?;
        let (mut changer, mut pending) =
            (self.changer(&mut transaction, (caller, address), now), vec![]);
        let policy = changer.policy().await?;
        if let Some(more) = approvals.filter(|asked| *asked > policy.approvals) {
            let able =
                people::approvers(changer.connection, &caller.account, address, now).await?.len();
            if able < more.people() {
                let cause = format!(
                    "only {able} could approve for this wallet; the operator makes a token for each person with `lockgate token create --name NAME --scope wallet:approve`"
                );
                return Err(Error::invalid("approvals", cause));
            }
        }
        let changes = mode.map(|mode| PolicyChange::Mode { mode }).into_iter();
        for change in
            changes.chain(approvals.map(|approvals| PolicyChange::Approvals { approvals }))
        {
            if let Changed::Pending(change) = changer.ask(&policy, change, None).await? {
                pending.push(*change);
            }
        }
        let wallet = wallets::hold_linked(&mut transaction, &caller.account, address).await?;
        self.commit_withdrawing(transaction, Some(&caller.account), now)
            .await
            .map(|()| (wallet, pending))
    }

    /// Locks every wallet that the caller sees, in a few statements however many there are. Returns those that were not locked.
    pub async fn lock_all(&self, caller: &Caller, now: Timestamp) -> Result<Vec<Address>> {
        let (actor, mut writes, mut locked) = (Actor::from(caller), Writes::default(), vec![]);
        let mut transaction = self.begin(Lock::Account(actor.account)).await?;
        for Wallet { address, mode: from, .. } in
            seen_by(&mut transaction, caller, "mode <> 'denied'").await?
        {
            writes.add(LOCK_WITH_ALL, [text(actor.account), text(address)]);
            let entry = actor.entry(
                Some(address),
                AuditEvent::ModeChanged { from, mode: Mode::Denied },
                now,
            );
            writes.add(audit::APPEND, entry.row(actor.account, None)?);
            notices::append(
                &mut transaction,
                &mut writes,
                &self.subscriptions,
                actor.account,
                &entry,
            )
            .await?;
            locked.push(address);
        }
        writes.send(&mut transaction).await?;
        withdrawals::mark(&mut transaction, actor, Whose::LockedWallets, LOCKED).await?;
        let is_seen = |pending: &PendingChange| caller.sees_wallet(pending.wallet);
        policy_changes::outdate(&mut transaction, actor, None, is_seen, now).await?;
        self.commit_withdrawing(transaction, Some(actor.account), now).await.map(|()| locked)
    }

    /// Gives each wallet that only [that lock](Self::lock_all) holds its earlier mode, or asks its other people for that.
    pub async fn unlock_all(
        &self,
        caller: &Caller,
        now: Timestamp,
    ) -> Result<(Vec<Address>, Vec<PendingChange>)> {
        let mut transaction = self.begin(Lock::Account(&caller.account)).await?;
        let (mut unlocked, mut pending) = (vec![], vec![]);
        for wallet in seen_by(&mut transaction, caller, "locked_with_all = 1").await? {
            let Some(mode) = wallet.locked_from else { continue };
            let mut changer = self.changer(&mut transaction, (caller, wallet.address), now);
            let policy = changer.policy().await?;
            match changer.ask(&policy, PolicyChange::Mode { mode }, None).await? {
                Changed::Made(_) => unlocked.push(wallet.address),
                Changed::Pending(change) => pending.push(*change),
            }
        }
        transaction.commit().await.map_err(unavailable).map(|()| (unlocked, pending))
    }
}

async fn seen_by(
    connection: &mut AnyConnection,
    caller: &Caller,
    condition: &'static str,
) -> Result<Vec<Wallet>> {
    let select =
        format!("SELECT * FROM linked_wallets WHERE account = $1 AND {condition} ORDER BY address");
    let select = sqlx::query(sqlx::AssertSqlSafe(select)).bind(caller.account.as_str());
    let rows = select.fetch_all(connection).await.map_err(unavailable)?;
    let mut all = rows.iter().map(wallets::read).collect::<Result<Vec<_>>>()?;
    all.retain(|wallet| caller.sees_wallet(wallet.address));
    Ok(all)
}

/// A lock [ends the wallet's Actions](withdrawals) and the changes that wait, so that unlocking it brings none back.
pub(crate) async fn change_mode(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    wallet: Wallet,
    mode: Mode,
    now: Timestamp,
) -> Result<Wallet> {
    let (address, from, locks) = (wallet.address, wallet.mode, mode == Mode::Denied);
    if !locks && mode == from {
        return Ok(wallet);
    }
    if locks {
        withdrawals::mark(connection, actor, Whose::Wallet(address), LOCKED).await?;
    }
    let is_outdated =
        |pending: &PendingChange| locks || matches!(pending.change, PolicyChange::Mode { .. });
    policy_changes::outdate(connection, actor, Some(address), is_outdated, now).await?;
    let locked_from = if mode == from { wallet.locked_from } else { locks.then_some(from) };
    let update = sqlx::query(
        "UPDATE wallets SET mode = $1, locked_from = $2, locked_with_all = 0 WHERE account = $3 AND address = $4",
    );
    let update = update.bind(mode.to_string()).bind(locked_from.map(|mode| mode.to_string()));
    update
        .bind(actor.account)
        .bind(address.to_string())
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
    if mode != from {
        let event = AuditEvent::ModeChanged { from, mode };
        wallets::changed(connection, subscriptions, actor, address, event, now).await?;
    }
    Ok(Wallet { mode, locked_from, ..wallet })
}

pub(crate) async fn change_approvals(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    wallet: Wallet,
    approvals: Quorum,
    now: Timestamp,
) -> Result<Wallet> {
    let (address, from) = (wallet.address, wallet.approvals);
    if approvals != from {
        let is_outdated =
            |pending: &PendingChange| matches!(pending.change, PolicyChange::Approvals { .. });
        policy_changes::outdate(connection, actor, Some(address), is_outdated, now).await?;
        let update =
            sqlx::query("UPDATE wallets SET approvals = $1 WHERE account = $2 AND address = $3");
        let update = update.bind(bigint(approvals.people() as u64)).bind(actor.account);
        update.bind(address.to_string()).execute(&mut *connection).await.map_err(unavailable)?;
        let event = AuditEvent::ApprovalsChanged { from, approvals };
        wallets::changed(connection, subscriptions, actor, address, event, now).await?;
    }
    Ok(Wallet { approvals, ..wallet })
}
