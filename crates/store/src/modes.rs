//! A wallet's mode and its number of approvals, and the lock of all of an account's wallets.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Caller, Code, Error, Result, Timestamp, Whole,
    policy::{Mode, PolicyChange, Quorum},
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Changed, Lock, PendingChange, Store, Subscription, Wallet, audit, bigint,
    notices, people, policy_changes,
    rows::text,
    tokens, unavailable, wallets,
    withdrawals::{self, Whose},
    writes::{Statement, Writes},
};

const LOCKED: &str = "the wallet was locked, with the mode \"denied\"";
const LOCK_WITH_ALL: Statement = Statement::Any(
    "UPDATE wallets SET locked_from = mode, mode = 'denied', locked_with_all = 1
     WHERE (account, address) IN (VALUES ?)",
);

const COUNT_LOCK: Statement =
    Statement::Any("UPDATE wallets SET locks = locks + 1 WHERE (account, address) IN (VALUES ?)");
const UNLOCK: Statement = Statement::Any(
    "UPDATE wallets SET mode = locked_from, locked_from = NULL, locked_with_all = 0
     WHERE (account, address) IN (VALUES ?)",
);

/// What is left out stays as it is.
#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyRequest {
    #[schema(nullable = false)]
    pub mode: Option<Mode>,
    /// How many different people a held Action needs, and so does whatever widens this wallet's policy.
    #[schema(nullable = false)]
    pub approvals: Option<Quorum>,
    /// Refuse unless the wallet's `locks` is still this, so that a slow request cannot undo a newer lock.
    #[schema(nullable = false)]
    pub if_locks: Option<Whole>,
    /// Refuse unless the wallet still has this mode.
    #[schema(nullable = false)]
    pub if_mode: Option<Mode>,
}

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UnlockRequest {
    /// Left out, all that the lock of all wallets holds.
    pub wallets: Option<Vec<SeenLocked>>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SeenLocked {
    pub address: Address,
    /// It stays locked unless its `locks` is still this.
    pub if_locks: Whole,
}

impl From<Mode> for PolicyRequest {
    fn from(mode: Mode) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }
}

#[derive(Debug, Default, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = UnlockedWallets)]
pub struct Unlocked {
    pub unlocked: Vec<Address>,
    /// For the wallets that need more people, and stay locked until then.
    pub pending_changes: Vec<PendingChange>,
    /// Those that were locked anew since `ifLocks`, and those that need more people where the caller came by a sign-in link.
    pub still_locked: Vec<Address>,
}

impl Store {
    /// Each part that tightens holds at once, even where the other has to wait.
    pub async fn set_policy(
        &self,
        caller: &Caller,
        address: Address,
        PolicyRequest { mode, approvals, if_locks, if_mode }: PolicyRequest,
        now: Timestamp,
    ) -> Result<(Wallet, Vec<PendingChange>)> {
        let mut transaction = self.begin(Lock::Wallet(&caller.account, address)).await?;
        let (mut changer, mut pending) =
            (self.changer(&mut transaction, (caller, address), now), vec![]);
        let policy = changer.policy().await?;
        let Wallet { locks, mode: current, .. } =
            wallets::hold_linked(changer.connection, &caller.account, address).await?;
        if if_locks.is_some_and(|seen| seen.0 != locks) {
            return Err(Code::RevisionConflict.at("ifLocks", "the wallet has been locked since"));
        }
        if if_mode.is_some_and(|seen| seen != current) {
            let cause = format!("the wallet's mode is {current} by now");
            return Err(Code::RevisionConflict.at("ifMode", cause));
        }
        if let Some(more) = approvals.filter(|asked| *asked > policy.approvals) {
            // One who is confined to Apps could never approve a change of policy.
            let able =
                people::approving_tokens(changer.connection, &caller.account, address, now).await?;
            let able = able.iter().filter(|token| token.access.apps.is_none()).count();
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

    /// Locks every wallet that the caller sees. Returns those that were not locked.
    pub async fn lock_all(&self, caller: &Caller, now: Timestamp) -> Result<Vec<Address>> {
        let (actor, mut transaction) =
            (Actor::from(caller), self.begin(Lock::Account(&caller.account)).await?);
        let mut open = seen_by(&mut transaction, caller, "1 = 1").await?;
        let mut counts = Writes::default();
        open.iter()
            .for_each(|wallet| counts.add(COUNT_LOCK, [text(actor.account), text(wallet.address)]));
        counts.send(&mut transaction).await?;
        open.retain(|wallet| wallet.mode != Mode::Denied);
        let locked =
            self.change_modes(&mut transaction, actor, (LOCK_WITH_ALL, &open), now).await?;
        withdrawals::mark(&mut transaction, actor, Whose::LockedWallets, LOCKED).await?;
        let is_seen = |pending: &PendingChange| caller.sees_wallet(pending.wallet);
        policy_changes::outdate(&mut transaction, actor, None, is_seen, now).await?;
        self.commit_withdrawing(transaction, Some(actor.account), now).await.map(|()| locked)
    }

    /// Gives each wallet that only [that lock](Self::lock_all) holds its earlier mode, or asks its other people for that.
    pub async fn unlock_all(
        &self,
        caller: &Caller,
        asked: UnlockRequest,
        now: Timestamp,
    ) -> Result<Unlocked> {
        let (actor, mut transaction) =
            (Actor::from(caller), self.begin(Lock::Account(&caller.account)).await?);
        tokens::live(&mut transaction, [&caller.token].into()).await?.require(&caller.token)?;
        let (mut locked, mut still_locked) =
            (seen_by(&mut transaction, caller, "mode = 'denied'").await?, vec![]);
        let seen = asked.wallets.map(|all| {
            BTreeMap::from_iter(all.into_iter().map(|one| (one.address, one.if_locks.0)))
        });
        locked.retain(|wallet| match seen.as_ref().map(|seen| seen.get(&wallet.address)) {
            None => wallet.locked_with_all,
            Some(None) => false,
            Some(Some(locks)) if *locks == wallet.locks && wallet.locked_with_all => true,
            Some(Some(_)) => {
                still_locked.push(wallet.address);
                false
            }
        });
        let (own, shared): (Vec<_>, Vec<_>) =
            locked.into_iter().partition(|wallet| wallet.approvals.is_one());
        let unlocked = self.change_modes(&mut transaction, actor, (UNLOCK, &own), now).await?;
        let mut answer = Unlocked { unlocked, still_locked, pending_changes: vec![] };
        for Wallet { address, locked_from, .. } in shared {
            let Some(mode) = locked_from.filter(|_| caller.lineage.person.is_some()) else {
                answer.still_locked.push(address);
                continue;
            };
            let mut changer = self.changer(&mut transaction, (caller, address), now);
            let policy = changer.policy().await?;
            match changer.ask(&policy, PolicyChange::Mode { mode }, None).await? {
                Changed::Made(_) => answer.unlocked.push(address),
                Changed::Pending(change) => answer.pending_changes.push(*change),
            }
        }
        transaction.commit().await.map_err(unavailable).map(|()| answer)
    }

    /// Locks those of the wallets that are open, or unlocks those that are locked, a few hundred in each statement.
    async fn change_modes(
        &self,
        connection: &mut AnyConnection,
        actor: Actor<'_>,
        (statement, wallets): (Statement, &[Wallet]),
        now: Timestamp,
    ) -> Result<Vec<Address>> {
        let mut writes = Writes::default();
        for &Wallet { address, mode: from, locked_from, .. } in wallets {
            writes.add(statement, [text(actor.account), text(address)]);
            let event = AuditEvent::ModeChanged { from, mode: locked_from.unwrap_or(Mode::Denied) };
            let entry = actor.entry(Some(address), event, now);
            writes.add(audit::APPEND, entry.row(actor.account, None)?);
            notices::append(connection, &mut writes, &self.subscriptions, actor.account, &entry)
                .await?;
        }
        writes.send(connection).await?;
        Ok(wallets.iter().map(|wallet| wallet.address).collect())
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
        "UPDATE wallets SET mode = $1, locked_from = $2, locked_with_all = 0, locks = locks + $5
         WHERE account = $3 AND address = $4",
    );
    let update = update.bind(mode.to_string()).bind(locked_from.map(|mode| mode.to_string()));
    update
        .bind(actor.account)
        .bind(address.to_string())
        .bind(i64::from(locks))
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
    if mode != from {
        let event = AuditEvent::ModeChanged { from, mode };
        wallets::changed(connection, subscriptions, actor, address, event, now).await?;
    }
    Ok(Wallet {
        mode,
        locked_from,
        locked_with_all: false,
        locks: wallet.locks + u64::from(locks),
        ..wallet
    })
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
        // Under a lower number a change could have enough approvals, and yet not be in force.
        let is_outdated = |pending: &PendingChange| {
            approvals < from || matches!(pending.change, PolicyChange::Approvals { .. })
        };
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
