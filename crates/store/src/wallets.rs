//! The wallets linked to an account.

use std::collections::BTreeSet;

use lockgate_core::{
    Address, Caller, Code, Error, Family, Result, Timestamp, limits, policy::Mode,
};
use serde::Serialize;
use sqlx::{AnyConnection, any::AnyRow};
use utoipa::ToSchema;

use crate::{
    Actor, AuditEvent, Page, PageRequest, Store, accounts, bigint, grants, number,
    select::{Select, bad_cursor},
    unavailable, word,
};

#[derive(Debug, Clone, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wallet {
    pub address: Address,
    pub family: Family,
    pub mode: Mode,
    pub linked_at: Timestamp,
}

/// All that a page of wallets depends on.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Listing {
    account: String,
    confinement: Option<BTreeSet<Address>>,
    family: Option<Family>,
    after: Option<Address>,
    limit: usize,
}

fn read(row: &AnyRow) -> Result<Wallet> {
    Ok(Wallet {
        address: word(row, "address")?,
        family: word(row, "family")?,
        mode: word(row, "mode")?,
        linked_at: number(row, "linked_at")?,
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
        let mut transaction = self.begin().await?;
        accounts::hold_live(&mut transaction, account).await?;
        let wallet = link(&mut transaction, Actor::operator(account), address, mode, now).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(wallet)
    }

    pub async fn set_mode(
        &self,
        actor: Actor<'_>,
        address: Address,
        mode: Mode,
        now: Timestamp,
    ) -> Result<Wallet> {
        let mut transaction = self.begin().await?;
        hold_linked(&mut transaction, actor.account, address).await?;
        let wallet = link(&mut transaction, actor, address, Some(mode), now).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(wallet)
    }

    pub async fn unlink_wallet(
        &self,
        actor: Actor<'_>,
        address: Address,
        now: Timestamp,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        unlink(&mut transaction, actor, address, now).await?;
        transaction.commit().await.map_err(unavailable)
    }

    /// `None` if the wallet is not linked.
    pub async fn wallet_mode(&self, account: &str, address: Address) -> Result<Option<Mode>> {
        let stored = async {
            let select = Select::new("wallets", account).and("address = ?", Some(address));
            Ok(select
                .fetch(&self.readers, "address", 1, read)
                .await?
                .pop()
                .map(|wallet| wallet.mode))
        };
        self.modes.get((account.to_owned(), address), stored).await
    }

    /// Every wallet of the account, for the operator.
    pub async fn wallets(&self, account: &str) -> Result<Vec<Wallet>> {
        let select = sqlx::query("SELECT * FROM wallets WHERE account = $1 ORDER BY address");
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
            Select::new("wallets", &caller.account)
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

/// The wallet's mode, which then cannot change until the transaction ends.
pub(crate) async fn hold_mode(
    connection: &mut AnyConnection,
    account: &str,
    address: Address,
) -> Result<Option<Mode>> {
    let hold = sqlx::query(
        "UPDATE wallets SET mode = mode WHERE account = $1 AND address = $2 RETURNING mode",
    );
    let row = hold.bind(account).bind(address.to_string()).fetch_optional(connection).await;
    row.map_err(unavailable)?.map(|row| word(&row, "mode")).transpose()
}

pub fn not_linked(address: Address) -> Error {
    Code::NotFound.at("address", format!("{address} is not linked"))
}

pub(crate) async fn hold_linked(
    connection: &mut AnyConnection,
    account: &str,
    address: Address,
) -> Result<Mode> {
    hold_mode(connection, account, address).await?.ok_or_else(|| not_linked(address))
}

pub(crate) async fn link(
    connection: &mut AnyConnection,
    actor: Actor<'_>,
    address: Address,
    mode: Option<Mode>,
    now: Timestamp,
) -> Result<Wallet> {
    let before = hold_mode(connection, actor.account, address).await?;
    let mode = mode.or(before).unwrap_or(Mode::Manual);
    let event = match before {
        Some(from) => (from != mode).then_some(AuditEvent::ModeChanged { from, mode }),
        None => {
            check_room(connection, actor.account).await?;
            Some(AuditEvent::WalletLinked { mode })
        }
    };
    let row = sqlx::query(
        "INSERT INTO wallets (account, address, family, mode, linked_at) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (account, address) DO UPDATE SET mode = $4
         RETURNING *",
    )
    .bind(actor.account)
    .bind(address.to_string())
    .bind(address.family().to_string())
    .bind(mode.to_string())
    .bind(bigint(now))
    .fetch_one(&mut *connection)
    .await
    .map_err(unavailable)?;
    if let Some(event) = event {
        changed(connection, actor, address, event, now).await?;
    }
    read(&row)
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

/// Its grants end too, so that linking it again brings no authority back.
pub(crate) async fn unlink(
    connection: &mut AnyConnection,
    actor: Actor<'_>,
    address: Address,
    now: Timestamp,
) -> Result<()> {
    hold_linked(connection, actor.account, address).await?;
    grants::revoke(connection, actor, address, None, now).await?;
    let delete = sqlx::query("DELETE FROM wallets WHERE account = $1 AND address = $2");
    let delete = delete.bind(actor.account).bind(address.to_string());
    delete.execute(&mut *connection).await.map_err(unavailable)?;
    changed(connection, actor, address, AuditEvent::WalletUnlinked, now).await
}

/// Logs a change of a wallet's policy, and makes the Actions that wait for its signer due.
pub(crate) async fn changed(
    connection: &mut AnyConnection,
    actor: Actor<'_>,
    address: Address,
    event: AuditEvent,
    now: Timestamp,
) -> Result<()> {
    // The version rises so that a follower that saw the old policy cannot put them back to rest.
    let wake = sqlx::query(
        "UPDATE actions SET due_at = $1, version = version + 1
         WHERE account = $2 AND wallet = $3 AND state IN ('pending', 'submitted')
           AND id IN (SELECT action FROM send_queue WHERE awaits_signer = 1)",
    );
    let wake = wake.bind(bigint(now * 1000)).bind(actor.account).bind(address.to_string());
    wake.execute(&mut *connection).await.map_err(unavailable)?;
    actor.log(connection, Some(address), event, now).await
}
