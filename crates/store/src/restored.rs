//! A restored store has forgotten what happened after its backup. So whatever it had yet to do may be done already.

use lockgate_core::{
    Address, Code, Result, Timestamp, limits,
    policy::{Mode, Quorum},
};
use serde::Serialize;
use sqlx::{AnyConnection, Executor};

use crate::{
    Actor, Lock, Store, Subscription, TurnState, actions, bigint, changes, column, copy,
    facts::Fact, grants, modes, tokens, turns, unavailable, wallets, word,
};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Precautions {
    /// The ids of the Actions that were open. Nothing more of them is signed or offered to a wallet.
    pub stopped_actions: Vec<String>,
    /// What they have spent is no longer known.
    pub revoked_grants: Vec<String>,
    pub interrupted_turns: usize,
    /// Any of them may have been revoked since.
    pub revoked_tokens: u64,
    /// Any of them may have been locked or unlinked since.
    pub locked_wallets: Vec<LockedWallet>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LockedWallet {
    /// Its id, since a name may need quoting in a shell.
    pub account: String,
    pub address: Address,
    /// As the backup has it.
    pub mode: Mode,
    /// The same. It may have been raised since.
    pub approvals: Quorum,
}

impl Store {
    /// For a database that other tools have put back to an earlier time. No server may be running.
    pub async fn mark_restored(&self, now: Timestamp) -> Result<Precautions> {
        let mut transaction = self.begin(Lock::Global).await?;
        copy::require_used(&mut transaction).await?;
        let precautions = take_precautions(&mut transaction, &self.subscriptions, now).await?;
        self.commit_withdrawing(transaction, None, now).await.map(|()| precautions)
    }

    /// Refuses a Build with this expiry if it may have run before a restore.
    pub async fn require_after_restore(&self, expires_at: Timestamp) -> Result<()> {
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        require_later(time(&mut connection).await?, expires_at)
    }
}

pub(crate) async fn time(connection: &mut AnyConnection) -> Result<Option<Timestamp>> {
    let time = Fact::RestoredAt.read(connection).await?;
    time.map(|time| time.parse().map(Timestamp)).transpose().map_err(unavailable)
}

/// Not `build_expired`, which tells a client that the Build never ran.
/// A Build says only when it expires, so one with a short life is taken for an earlier one.
pub(crate) fn require_later(restored_at: Option<Timestamp>, expires_at: Timestamp) -> Result<()> {
    match restored_at.map(|time| time + limits::BUILD_SECONDS) {
        Some(end) if expires_at <= end => Err(Code::IdempotencyConflict.at(
            "build",
            format!(
                "the database was restored from a backup, and a Build that expires by {end} may \
                 have run before that; look at the chain before you pay again"
            ),
        )),
        _ => Ok(()),
    }
}

pub(crate) async fn take_precautions(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    now: Timestamp,
) -> Result<Precautions> {
    Fact::RestoredAt.write(connection, &now.to_string()).await?;
    // What was staged could be committed again, and a link or a challenge used again.
    let forget = "DELETE FROM workspaces; DELETE FROM sign_in_links; DELETE FROM challenges";
    connection.execute(forget).await.map_err(unavailable)?;
    Ok(Precautions {
        interrupted_turns: interrupt_turns(connection, now).await?,
        stopped_actions: stop_actions(connection, subscriptions, now).await?,
        revoked_grants: revoke_grants(connection, subscriptions, now).await?,
        revoked_tokens: revoke_tokens(connection, now).await?,
        locked_wallets: lock_wallets(connection, subscriptions, now).await?,
    })
}

async fn revoke_tokens(connection: &mut AnyConnection, now: Timestamp) -> Result<u64> {
    let count = copy::count(connection, "tokens").await?;
    let select = sqlx::query_as::<_, (String, String)>(
        "SELECT account, id FROM tokens WHERE issuer IS NULL ORDER BY created_at, id",
    );
    for (account, id) in select.fetch_all(&mut *connection).await.map_err(unavailable)? {
        tokens::delete(connection, Actor::operator(&account), &id, now).await?;
    }
    Ok(count)
}

async fn lock_wallets(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    now: Timestamp,
) -> Result<Vec<LockedWallet>> {
    let select = sqlx::query("SELECT * FROM linked_wallets ORDER BY account, address");
    let mut locked = vec![];
    for row in select.fetch_all(&mut *connection).await.map_err(unavailable)? {
        let (account, wallet): (String, _) = (column(&row, "account")?, wallets::read(&row)?);
        let (address, mode, approvals) = (wallet.address, wallet.mode, wallet.approvals);
        modes::change_mode(
            connection,
            subscriptions,
            Actor::operator(&account),
            wallet,
            Mode::Denied,
            now,
        )
        .await?;
        locked.push(LockedWallet { account, address, mode, approvals });
    }
    Ok(locked)
}

async fn interrupt_turns(connection: &mut AnyConnection, now: Timestamp) -> Result<usize> {
    let select = sqlx::query_scalar::<_, String>("SELECT id FROM turns WHERE state IN ($1, $2)");
    let select = select.bind(turns::OPEN[0].to_string()).bind(turns::OPEN[1].to_string());
    let open = select.fetch_all(&mut *connection).await.map_err(unavailable)?;
    for turn in &open {
        turns::change_state(connection, turn, turns::OPEN, TurnState::Interrupted, now.millis())
            .await?;
    }
    Ok(open.len())
}

async fn stop_actions(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    now: Timestamp,
) -> Result<Vec<String>> {
    let select = sqlx::query_scalar::<_, String>(
        "SELECT id FROM actions WHERE state IN ('pending', 'submitted') OR due_at IS NOT NULL
         ORDER BY sequence",
    );
    let ids = select.fetch_all(&mut *connection).await.map_err(unavailable)?;
    for id in &ids {
        // Read only now, since the end of one Action changes the next.
        let stored = actions::hold(connection, &id.into()).await?;
        let next = stored.record.transition().restore(now);
        changes::overwrite(connection, subscriptions, &stored, next, now.millis()).await?;
    }
    Ok(ids)
}

async fn revoke_grants(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    now: Timestamp,
) -> Result<Vec<String>> {
    let select = sqlx::query(
        "SELECT id, account, wallet FROM grants WHERE revoked_at IS NULL AND expires_at > $1
         ORDER BY sequence",
    );
    let mut ids = vec![];
    for row in select.bind(bigint(now)).fetch_all(&mut *connection).await.map_err(unavailable)? {
        let (id, account): (String, String) = (column(&row, "id")?, column(&row, "account")?);
        let operator = Actor::operator(&account);
        grants::revoke(connection, subscriptions, operator, word(&row, "wallet")?, Some(&id), now)
            .await?;
        ids.push(id);
    }
    Ok(ids)
}
