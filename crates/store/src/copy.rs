//! Copying every row of one store into an empty one, of either kind. Backup, restore and move all do this.

use futures::TryStreamExt;
use lockgate_core::{Error, Result};
use serde::Serialize;
use sqlx::{
    AnyConnection, Arguments, AssertSqlSafe, Column, Executor, Row, ValueRef,
    any::{AnyArguments, AnyRow},
};

use crate::{
    dialect::{self, postgres},
    number, unavailable,
};

/// Each comes after those that it refers to. `facts`, `probes`, `signers` and `access_version` belong to one store, and stay.
pub(crate) const TABLES: &[&str] = &[
    "accounts",
    "tokens",
    "token_uses",
    "wallets",
    "wallet_chains",
    "unlinked_quorums",
    "policy_changes",
    "challenges",
    "sign_in_links",
    "commits",
    "idempotency_keys",
    "actions",
    "payment_references",
    "recent_payments",
    "approvals",
    "approvers",
    "bookings",
    "unbooked",
    "booking_gaps",
    "contacts",
    "withdrawals",
    "transaction_claims",
    "prompts",
    "grants",
    "charges",
    "ledgers",
    "ledger_marks",
    "send_queue",
    "nonces",
    "workspaces",
    "conversations",
    "conversation_wallets",
    "turns",
    "events",
    "conversation_actions",
    "audit",
    "audit_links",
    "audit_heads",
    "outbox",
    "simulations",
    "issued_transactions",
];

/// A statement is sent once it has this many values, or this much text.
const VALUES: usize = 1000;
const BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Copied {
    pub accounts: u64,
    pub actions: u64,
    /// Of all tables.
    pub rows: u64,
}

/// Everything else belongs to an account.
pub(crate) async fn require_empty(connection: &mut AnyConnection) -> Result<()> {
    let account = connection.fetch_optional("SELECT id FROM accounts LIMIT 1").await;
    match account.map_err(unavailable)? {
        None => Ok(()),
        Some(_) => Err(Error::invalid("database", "it has accounts already; name an empty one")),
    }
}

/// A mistyped `data_dir` or `database` gives a new store, and work on that would seem to succeed.
pub(crate) async fn require_used(connection: &mut AnyConnection) -> Result<()> {
    match count(connection, "accounts").await? {
        0 => Err(Error::invalid("database", "it has no accounts; check `data_dir` and `database`")),
        _ => Ok(()),
    }
}

/// Both must be in a transaction.
pub(crate) async fn all(from: &mut AnyConnection, to: &mut AnyConnection) -> Result<Copied> {
    require_used(from).await?;
    require_empty(to).await?;
    let is_postgres = dialect::is_to_postgres(to);
    if is_postgres {
        to.execute(postgres::UNHURRIED).await.map_err(unavailable)?;
    }
    let mut copied = Copied { accounts: 0, actions: 0, rows: 0 };
    for &table in TABLES {
        // A token refers to the one that issued it.
        let order = if table == "tokens" { "ORDER BY depth" } else { "" };
        let select = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table} {order}")));
        let (mut rows, mut insert) = (select.fetch(&mut *from), Insert::default());
        while let Some(row) = rows.try_next().await.map_err(unavailable)? {
            insert.add(&row, is_postgres).map_err(unavailable)?;
            if insert.values.len() >= VALUES || insert.bytes >= BYTES {
                std::mem::take(&mut insert).send(to, table).await?;
            }
        }
        drop(rows);
        insert.send(to, table).await?;

        let rows = count(to, table).await?;
        if rows != count(from, table).await? {
            return Err(unavailable(format!("the copy of {table} lacks rows")));
        }
        copied.rows += rows;
    }
    if is_postgres {
        to.execute(postgres::AFTER_COPY).await.map_err(unavailable)?;
    }
    Ok(Copied {
        accounts: count(to, "accounts").await?,
        actions: count(to, "actions").await?,
        ..copied
    })
}

pub(crate) async fn count(connection: &mut AnyConnection, table: &str) -> Result<u64> {
    let select = AssertSqlSafe(format!("SELECT COUNT(*) AS counted FROM {table}"));
    number(&connection.fetch_one(select).await.map_err(unavailable)?, "counted")
}

#[derive(Default)]
struct Insert {
    columns: Vec<String>,
    rows: Vec<String>,
    values: AnyArguments,
    bytes: usize,
}

impl Insert {
    fn add(&mut self, row: &AnyRow, is_for_postgres: bool) -> Result<(), sqlx::error::BoxDynError> {
        if self.columns.is_empty() {
            let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
            self.columns = row.columns().iter().map(|column| quoted(column.name())).collect();
        }
        let mut places = vec![];
        for index in 0..row.len() {
            // Bound, a NULL would need its column's type.
            if row.try_get_raw(index)?.is_null() {
                places.push("NULL".to_owned());
                continue;
            }
            if let Ok(text) = row.try_get::<String, _>(index) {
                self.bytes += text.len();
                self.values.add(if is_for_postgres {
                    text.replace('\0', "\u{fffd}")
                } else {
                    text
                })?;
            } else {
                self.values.add(row.try_get::<i64, _>(index)?)?;
            }
            places.push(format!("${}", self.values.len()));
        }
        self.rows.push(format!("({})", places.join(",")));
        Ok(())
    }

    async fn send(self, to: &mut AnyConnection, table: &str) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let (columns, rows) = (self.columns.join(","), self.rows.join(","));
        let sql = AssertSqlSafe(format!("INSERT INTO {table} ({columns}) VALUES {rows}"));
        let insert = sqlx::query_with(sql, self.values).persistent(false);
        insert.execute(to).await.map(drop).map_err(unavailable)
    }
}
