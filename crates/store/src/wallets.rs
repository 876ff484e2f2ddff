//! The wallets linked to an account.

use std::collections::BTreeSet;

use lockgate_core::{
    AccountId, Address, Caller, ChainName, Code, Error, Family, Result, Timestamp, limits,
    policy::Mode,
};
use serde::Serialize;
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Lock, Page, PageRequest, Store, Subscription, accounts, audit, bigint,
    column, grants, notices,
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
    Ok(Wallet {
        address: word(row, "address")?,
        family: word(row, "family")?,
        mode: word(row, "mode")?,
        linked_at: time(row, "linked_at")?,
        chains: chains.map(|list| serde_json::from_str(&list)).transpose().map_err(unavailable)?,
    })
}

impl Store {
    /// The operator links a wallet, or changes its mode. Without a mode, a new wallet is `manual` and
    /// a linked one stays as it is.
    pub async fn link_wallet(
        &self,
        account: &str,
        address: Address,
        mode: Option<Mode>,
        now: Timestamp,
    ) -> Result<Wallet> {
        let mut transaction = self.begin(Lock::Wallet(account, address)).await?;
        accounts::hold_live(&mut transaction, account).await?;
        let actor = Actor::operator(account);
        let wallet = match hold(&mut transaction, account, address).await? {
            Some(wallet) => {
                let mode = mode.unwrap_or(wallet.mode);
                change_mode(&mut transaction, &self.subscriptions, actor, wallet, mode, now).await?
            }
            None => {
                let (mode, family) = (mode.unwrap_or(Mode::Manual), address.family());
                let wallet = Wallet { address, family, mode, linked_at: now, chains: None };
                insert(&mut transaction, &self.subscriptions, actor, wallet).await?
            }
        };
        self.commit_withdrawing(transaction, Some(actor.account), now).await.map(|()| wallet)
    }

    pub async fn set_mode(
        &self,
        actor: Actor<'_>,
        address: Address,
        mode: Mode,
        now: Timestamp,
    ) -> Result<Wallet> {
        let mut transaction = self.begin(Lock::Wallet(actor.account, address)).await?;
        let wallet = hold_linked(&mut transaction, actor.account, address).await?;
        let wallet =
            change_mode(&mut transaction, &self.subscriptions, actor, wallet, mode, now).await?;
        self.commit_withdrawing(transaction, Some(actor.account), now).await.map(|()| wallet)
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
        let (family, chains) = (address.family(), chain.map(|chain| vec![chain]));
        let wallet = Wallet { address, family, mode: Mode::Manual, linked_at: now, chains };
        return insert(connection, subscriptions, actor, wallet).await;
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
    wallet: Wallet,
) -> Result<Wallet> {
    check_room(connection, actor.account).await?;
    sqlx::query("INSERT INTO wallets (account, address, family, mode, linked_at) VALUES ($1, $2, $3, $4, $5)")
        .bind(actor.account)
        .bind(wallet.address.to_string())
        .bind(wallet.family.to_string())
        .bind(wallet.mode.to_string())
        .bind(bigint(wallet.linked_at))
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
    let now = wallet.linked_at;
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

/// A lock [ends the wallet's Actions](withdrawals), so that unlocking it brings none back.
pub(crate) async fn change_mode(
    connection: &mut AnyConnection,
    subscriptions: &[Subscription],
    actor: Actor<'_>,
    wallet: Wallet,
    mode: Mode,
    now: Timestamp,
) -> Result<Wallet> {
    let (address, from) = (wallet.address, wallet.mode);
    if mode == Mode::Denied {
        let cause = "the wallet was locked, with the mode \"denied\"";
        withdrawals::mark(connection, actor, Whose::Wallet(address), cause).await?;
    }
    if mode != from {
        let update =
            sqlx::query("UPDATE wallets SET mode = $1 WHERE account = $2 AND address = $3");
        let update = update.bind(mode.to_string()).bind(actor.account).bind(address.to_string());
        update.execute(&mut *connection).await.map_err(unavailable)?;
        changed(
            connection,
            subscriptions,
            actor,
            address,
            AuditEvent::ModeChanged { from, mode },
            now,
        )
        .await?;
    }
    Ok(Wallet { mode, ..wallet })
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
    let delete = sqlx::query("DELETE FROM wallets WHERE account = $1 AND address = $2");
    let delete = delete.bind(actor.account).bind(address.to_string());
    delete.execute(&mut *connection).await.map_err(unavailable)?;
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
