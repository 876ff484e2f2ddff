//! The wallets linked to an account.

use std::collections::BTreeSet;

use lockgate_core::{
    AccountId, Address, Caller, ChainName, Code, Error, Family, Result, Timestamp, Whole, limits,
    policy::{Mode, Quorum},
};
use serde::Serialize;
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Lock, Page, PageRequest, Store, Subscription, accounts, audit, bigint,
    column, grants, modes, notices, number, policy_changes,
    select::{Select, bad_cursor},
    time, to_document, unavailable,
    withdrawals::{self, Whose},
    word,
    writes::Writes,
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wallet {
    pub address: Address,
    pub family: Family,
    pub mode: Mode,
    /// How many different people a held Action needs, and so does whatever widens this wallet's policy.
    pub approvals: Quorum,
    /// While it is locked, the mode that it had.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub locked_from: Option<Mode>,
    /// Only the lock of all wallets keeps it locked, so unlocking all restores it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub locked_with_all: bool,
    /// How often it was told to lock, even while it was locked.
    pub locks: u64,
    pub linked_at: Timestamp,
    /// Set for a contract wallet that was linked by a signature: the link holds only on these chains.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chains: Option<Vec<ChainName>>,
}

/// All that a page of wallets depends on.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Listing {
    account: AccountId,
    confinement: Option<BTreeSet<Address>>,
    family: Option<Family>,
    after: Option<Address>,
    limit: usize,
}

pub(crate) fn read(row: &AnyRow) -> Result<Wallet> {
    let chains: Option<String> = column(row, "chains")?;
    let locked_from: Option<String> = column(row, "locked_from")?;
    Ok(Wallet {
        approvals: quorum(row)?,
        locks: number(row, "locks")?,
        locked_with_all: number(row, "locked_with_all")? == 1,
        locked_from: locked_from.map(|mode| mode.parse()).transpose().map_err(unavailable)?,
        address: word(row, "address")?,
        family: word(row, "family")?,
        mode: word(row, "mode")?,
        linked_at: time(row, "linked_at")?,
        chains: chains.map(|list| serde_json::from_str(&list)).transpose().map_err(unavailable)?,
    })
}

fn quorum(row: &AnyRow) -> Result<Quorum> {
    Whole(number(row, "approvals")?).try_into().map_err(unavailable)
}

impl Store {
    /// The operator links a wallet or changes its policy, and needs nobody's approval. Without a mode, a new wallet is
    /// `manual` and a linked one stays as it is.
    pub async fn link_wallet(
        &self,
        account: &str,
        address: Address,
        mode: Option<Mode>,
        now: Timestamp,
    ) -> Result<Wallet> {
        let mut transaction = self.begin(Lock::Wallet(account, address)).await?;
        accounts::hold_live(&mut transaction, account).await?;
        let (actor, subscriptions) = (Actor::operator(account), &self.subscriptions);
        let wallet = match (hold(&mut transaction, account, address).await?, mode) {
            (Some(wallet), None) => wallet,
            (Some(wallet), Some(mode)) => {
                modes::change_mode(&mut transaction, subscriptions, actor, wallet, mode, now)
                    .await?
            }
            (None, mode) => {
                let link = (address, mode.unwrap_or(Mode::Manual), None);
                insert(&mut transaction, subscriptions, actor, link, now).await?
            }
        };
        self.commit_withdrawing(transaction, Some(actor.account), now).await.map(|()| wallet)
    }

    /// The operator's way out, where too few people are left to approve.
    pub async fn set_approvals(
        &self,
        account: &str,
        address: Address,
        approvals: Quorum,
        now: Timestamp,
    ) -> Result<Wallet> {
        let mut transaction = self.begin(Lock::Wallet(account, address)).await?;
        let (actor, wallet) =
            (Actor::operator(account), hold_linked(&mut transaction, account, address).await?);
        let wallet = modes::change_approvals(
            &mut transaction,
            &self.subscriptions,
            actor,
            wallet,
            approvals,
            now,
        )
        .await?;
        transaction.commit().await.map_err(unavailable).map(|()| wallet)
    }

    pub async fn unlink_wallet(
        &self,
        actor: Actor<'_>,
        address: Address,
        now: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.begin(Lock::Wallet(actor.account, address)).await?;
        unlink(&mut transaction, &self.subscriptions, actor, address, now).await?;
        self.commit_withdrawing(transaction, Some(actor.account), now).await
    }

    /// `None` if the wallet is not linked.
    pub async fn wallet(&self, account: &str, address: Address) -> Result<Option<Wallet>> {
        let stored = async {
            let select = Select::new("linked_wallets", account).and("address = ?", Some(address));
            Ok(select.fetch(&self.readers, "address", 1, read).await?.pop())
        };
        self.linked.get((account.to_owned(), address), stored).await
    }

    pub async fn wallet_mode(&self, account: &str, address: Address) -> Result<Option<Mode>> {
        Ok(self.wallet(account, address).await?.map(|wallet| wallet.mode))
    }

    /// Every wallet of the account, for the operator.
    pub async fn wallets(&self, account: &str) -> Result<Vec<Wallet>> {
        let select =
            sqlx::query("SELECT * FROM linked_wallets WHERE account = $1 ORDER BY address");
        let rows = select.bind(account).fetch_all(&self.readers).await;
        rows.map_err(unavailable)?.iter().map(read).collect()
    }

    pub async fn visible_wallets(
        &self,
        caller: &Caller,
        family: Option<Family>,
        request: PageRequest,
    ) -> Result<Page<Wallet>> {
        let after = request.cursor.as_deref().map(str::parse::<Address>).transpose();
        let (after, limit) = (after.map_err(|_| bad_cursor())?, request.limit + 1);
        let stored = async {
            Select::new("linked_wallets", &caller.account)
                .within("address", caller.wallets.as_ref())
                .and("family = ?", family)
                .and("address > ?", after)
                .fetch(&self.readers, "address", limit, read)
                .await
        };
        let (account, confinement) = (caller.account.clone(), caller.wallets.clone());
        let listing = Listing { account, confinement, family, after, limit };
        let wallets = self.wallet_pages.get(listing, stored).await?;
        Ok(request.page(wallets, |wallet| wallet.address.to_string()))
    }
}

/// Under its lock, the wallet then cannot change until the transaction ends.
pub(crate) async fn hold(
    connection: &mut AnyConnection,
    account: &str,
    address: Address,
) -> Result<Option<Wallet>> {
    let hold = sqlx::query("SELECT * FROM linked_wallets WHERE account = $1 AND address = $2");
    let row = hold.bind(account).bind(address.to_string()).fetch_optional(connection).await;
    row.map_err(unavailable)?.as_ref().map(read).transpose()
}

pub fn not_linked(address: Address) -> Error {
    Code::NotFound.at("address", format!("{address} is not linked"))
}

pub(crate) async fn hold_linked(
    connection: &mut AnyConnection,
    account: &str,
    address: Address,
) -> Result<Wallet> {
    hold(connection, account, address).await?.ok_or_else(|| not_linked(address))
}

/// Links a wallet whose signature was accepted on `chain` alone, or with `None` on every chain. A link only widens.
pub(crate) async fn link_proved(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    address: Address,
    chain: Option<ChainName>,
    now: Timestamp,
) -> Result<Wallet> {
    let Some(mut wallet) = hold(connection, actor.account, address).await? else {
        let link = (address, Mode::Manual, chain.map(|chain| vec![chain]));
        return insert(connection, subscriptions, actor, link, now).await;
    };
    match (&mut wallet.chains, chain) {
        (Some(chains), Some(chain)) if !chains.contains(&chain) => chains.push(chain),
        (chains @ Some(_), None) => *chains = None,
        _ => return Ok(wallet),
    }
    record_link(connection, subscriptions, actor, wallet, now).await
}

async fn insert(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    (address, mode, chains): (Address, Mode, Option<Vec<ChainName>>),
    now: Timestamp,
) -> Result<Wallet> {
    check_room(connection, actor.account).await?;
    let take = sqlx::query(
        "DELETE FROM unlinked_quorums WHERE account = $1 AND address = $2 RETURNING approvals",
    );
    let kept = take.bind(actor.account).bind(address.to_string()).fetch_optional(&mut *connection);
    let approvals = kept.await.map_err(unavailable)?.as_ref().map_or(Ok(Quorum::ONE), quorum)?;
    let family = address.family();
    sqlx::query("INSERT INTO wallets (account, address, family, mode, linked_at, approvals) VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(actor.account)
        .bind(address.to_string())
        .bind(family.to_string())
        .bind(mode.to_string())
        .bind(bigint(now))
        .bind(bigint(approvals.people() as u64))
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
    let wallet = Wallet {
        address,
        family,
        mode,
        approvals,
        locked_from: None,
        locked_with_all: false,
        locks: 0,
        linked_at: now,
        chains,
    };
    record_link(connection, subscriptions, actor, wallet, now).await
}

/// Stores and logs where the link holds.
async fn record_link(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    wallet: Wallet,
    now: Timestamp,
) -> Result<Wallet> {
    let write = match &wallet.chains {
        Some(chains) => sqlx::query(
            "INSERT INTO wallet_chains (chains, account, address) VALUES ($1, $2, $3)
             ON CONFLICT (account, address) DO UPDATE SET chains = $1",
        )
        .bind(to_document(chains)?),
        None => sqlx::query("DELETE FROM wallet_chains WHERE account = $1 AND address = $2"),
    };
    let write = write.bind(actor.account).bind(wallet.address.to_string());
    write.execute(&mut *connection).await.map_err(unavailable)?;
    let event = AuditEvent::WalletLinked { mode: wallet.mode, chains: wallet.chains.clone() };
    changed(connection, subscriptions, actor, wallet.address, event, now).await.map(|()| wallet)
}

async fn check_room(connection: &mut AnyConnection, account: &str) -> Result<()> {
    let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM wallets WHERE account = $1");
    let linked = count.bind(account).fetch_one(connection).await.map_err(unavailable)?;
    if linked >= bigint(limits::WALLETS_PER_ACCOUNT) {
        let cause = format!("the account has {} wallets; unlink some", limits::WALLETS_PER_ACCOUNT);
        return Err(Code::TooLarge.because(cause));
    }
    Ok(())
}

/// Its grants and Actions end too, so that linking it again brings no authority back.
pub(crate) async fn unlink(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    address: Address,
    now: Timestamp,
) -> Result<()> {
    hold_linked(connection, actor.account, address).await?;
    grants::revoke(connection, subscriptions, actor, address, None, now).await?;
    let cause = "the wallet is not linked any more";
    withdrawals::mark(connection, actor, Whose::Wallet(address), cause).await?;
    policy_changes::outdate(connection, actor, Some(address), |_| true, now).await?;
    for statement in [
        "INSERT INTO unlinked_quorums SELECT account, address, approvals FROM wallets
         WHERE account = $1 AND address = $2 AND approvals > 1",
        "DELETE FROM wallets WHERE account = $1 AND address = $2",
    ] {
        let write = sqlx::query(statement).bind(actor.account).bind(address.to_string());
        write.execute(&mut *connection).await.map_err(unavailable)?;
    }
    changed(connection, subscriptions, actor, address, AuditEvent::WalletUnlinked, now).await
}

/// Logs a change of a wallet's policy, tells the webhooks, and makes the Actions that wait for its signer due.
pub(crate) async fn changed(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    address: Address,
    event: AuditEvent,
    now: Timestamp,
) -> Result<()> {
    // The version rises so that a follower that saw the old policy cannot put them back to rest.
    let wake = sqlx::query(
        "UPDATE actions SET due_at = $1, leased_until = 0, version = version + 1
         WHERE account = $2 AND wallet = $3 AND state IN ('pending', 'submitted')
           AND id IN (SELECT action FROM send_queue WHERE awaits_signer = 1)",
    );
    let wake = wake.bind(bigint(now.millis())).bind(actor.account).bind(address.to_string());
    wake.execute(&mut *connection).await.map_err(unavailable)?;
    let (entry, mut writes) = (actor.entry(Some(address), event, now), Writes::default());
    writes.add(audit::APPEND, entry.row(actor.account, None)?);
    notices::append(connection, &mut writes, subscriptions, actor.account, &entry).await?;
    writes.send(connection).await.map(drop)
}
