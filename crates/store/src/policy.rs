//! A wallet's policy as it stands, and the charges that Actions make to its grants.

use lockgate_core::{
    Address, Result, Timestamp,
    action::ActionRecord,
    policy::{Authority, Charge, Grant, GrantTerms, Mode, Policy},
};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{Store, Wallet, bigint, column, document, to_document, unavailable, wallets, word};

const RESERVED: i64 = i64::MAX;

impl Store {
    /// For a first answer. Whatever is decided from it is decided again in the transaction that records it.
    pub async fn policy(&self, account: &str, wallet: Address, now: Timestamp) -> Result<Policy> {
        let mut policy = without_grants(self.wallet(account, wallet).await?);
        if policy.mode == Some(Mode::Auto) {
            let mut connection = self.readers.acquire().await.map_err(unavailable)?;
            policy.grants = grants(&mut connection, account, wallet, now).await?;
        }
        Ok(policy)
    }
}

fn without_grants(wallet: Option<Wallet>) -> Policy {
    wallet.map_or_else(Policy::default, |Wallet { mode, chains, .. }| Policy {
        chains,
        ..mode.into()
    })
}

/// The wallet's policy, which then cannot change until the transaction ends: every change takes the wallet's row.
pub(crate) async fn hold(
    connection: &mut AnyConnection,
    account: &str,
    wallet: Address,
    now: Timestamp,
) -> Result<Policy> {
    let mut policy = without_grants(wallets::hold(connection, account, wallet).await?);
    if policy.mode == Some(Mode::Auto) {
        policy.grants = grants(connection, account, wallet, now).await?;
    }
    Ok(policy)
}

/// The wallet's grants that are not revoked, oldest first.
pub(crate) async fn grants(
    connection: &mut AnyConnection,
    account: &str,
    wallet: Address,
    now: Timestamp,
) -> Result<Vec<Grant>> {
    let select = sqlx::query(
        "SELECT id, terms FROM grants WHERE account = $1 AND wallet = $2 AND revoked_at IS NULL ORDER BY sequence",
    );
    let mut grants = vec![];
    for row in select
        .bind(account)
        .bind(wallet.to_string())
        .fetch_all(&mut *connection)
        .await
        .map_err(unavailable)?
    {
        let (id, terms): (String, GrantTerms) = (column(&row, "id")?, document(&row, "terms")?);
        // A Build's earlier Actions count towards `perCommit` for as long as a later one is open.
        let select = sqlx::query(
            "SELECT * FROM charges WHERE grant_id = $1 AND settled_at >= $2
             UNION SELECT charges.* FROM charges JOIN actions ON actions.id = charges.action
             WHERE actions.digest IN (SELECT digest FROM charges WHERE grant_id = $1 AND settled_at = $3)",
        );
        let since = bigint(now - terms.longest_window());
        let rows = select
            .bind(&id)
            .bind(since)
            .bind(RESERVED)
            .fetch_all(&mut *connection)
            .await
            .map_err(unavailable)?;
        grants.push(Grant {
            id: id.into(),
            terms,
            charges: rows.iter().map(charge).collect::<Result<_>>()?,
        });
    }
    Ok(grants)
}

fn charge(row: &AnyRow) -> Result<Charge> {
    let settled_at: i64 = column(row, "settled_at")?;
    Ok(Charge {
        action: word(row, "action")?,
        digest: word(row, "digest")?,
        chain: document(row, "chain")?,
        cost: column::<String>(row, "asset")?.parse().map_err(unavailable)?,
        amount: word(row, "amount")?,
        settled_at: (settled_at != RESERVED).then_some(Timestamp(settled_at.cast_unsigned())),
    })
}

/// Makes the Action's charges what its record says.
pub(crate) async fn write_charges(
    connection: &mut AnyConnection,
    record: &ActionRecord,
    now: Timestamp,
) -> Result<()> {
    let Authority::Grant { id: grant } = record.authority() else { return Ok(()) };
    sqlx::query("DELETE FROM charges WHERE action = $1")
        .bind(record.id().as_str())
        .execute(&mut *connection)
        .await
        .map_err(unavailable)?;
    for ((chain, cost), amount) in record.spend().0 {
        sqlx::query("INSERT INTO charges (action, asset, grant_id, digest, chain, amount, settled_at) VALUES ($1, $2, $3, $4, $5, $6, $7)")
            .bind(record.id().as_str())
            .bind(cost.to_string())
            .bind(grant.as_str())
            .bind(record.digest().as_str())
            .bind(to_document(&chain)?)
            .bind(amount.to_string())
            .bind(if record.state().is_open() { RESERVED } else { bigint(now) })
            .execute(&mut *connection)
            .await
            .map_err(unavailable)?;
    }
    Ok(())
}
