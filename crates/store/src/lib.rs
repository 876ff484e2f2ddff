//! Durable accounts, tokens, wallets, commits and Actions.
//!
//! Several processes may share one database, so correctness rests on unique constraints and
//! compare-and-swap, never on a lock in this process. Queries use only what SQLite and PostgreSQL
//! share; the dialect shows in `connect.rs` and in the migrations alone.

mod accounts;
mod actions;
mod audit;
mod batch;
mod challenges;
mod commits;
mod connect;
mod conversation_actions;
mod conversations;
mod events;
mod grants;
mod keys;
mod memo;
mod migrations;
mod policy;
mod prompts;
mod queue;
mod rows;
mod schedule;
mod select;
mod sign_in;
#[cfg(test)]
mod tests;
mod tokens;
mod turns;
mod wallets;
mod workspaces;

use std::sync::Arc;

use lockgate_core::{Address, Caller, Code, Error, Result, policy::Mode};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, Decode, Row, Type, any::AnyRow};

use batch::Batcher;
use memo::Memo;

pub use accounts::Account;
pub use actions::{ActionFilter, StoredAction};
pub use audit::{Actor, AuditEntry, AuditEvent, AuditFilter, LoggedEntry};
pub use challenges::no_such_challenge;
pub use commits::NewCommit;
pub use conversation_actions::{ActionPhase, Standing};
pub use conversations::{Conversation, no_such_conversation};
pub use events::{Event, EventBody, Sender, ToolEvent, TurnState};
pub use grants::no_such_grant;
pub use keys::IdempotencyKey;
pub use prompts::Prompt;
pub use select::{Page, PageRequest};
pub use sign_in::LINK_PREFIX;
pub use tokens::{Access, IssuedToken, Token};
pub use turns::{NewTurn, StoredTurn, TurnStep};
pub use wallets::{Wallet, not_linked};

/// Unix milliseconds.
pub type Millis = u64;

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    writer: AnyPool,
    commits: Arc<Batcher<commits::Pending>>,
    key_uses: Arc<Batcher<IdempotencyKey>>,
    build_actions: Arc<Batcher<actions::OfBuild>>,
    access_version: Arc<Batcher<memo::AccessVersion>>,
    /// By the hash of a token's secret.
    callers: Arc<Memo<String, Caller>>,
    /// By account and wallet.
    modes: Arc<Memo<(String, Address), Option<Mode>>>,
    wallet_pages: Arc<Memo<wallets::Listing, Vec<Wallet>>>,
}

/// The cause goes to the log only: callers have no business with our paths or schema.
fn unavailable(cause: impl std::fmt::Display) -> Error {
    tracing::error!(%cause, "the store failed");
    Code::StoreUnavailable.because("the database is unavailable; retry the same request")
}

fn column<'r, T: Decode<'r, Any> + Type<Any>>(row: &'r AnyRow, name: &str) -> Result<T> {
    row.try_get(name).map_err(unavailable)
}

fn number(row: &AnyRow, name: &str) -> Result<u64> {
    column(row, name).map(i64::cast_unsigned)
}

fn optional_number(row: &AnyRow, name: &str) -> Result<Option<u64>> {
    Ok(column::<Option<i64>>(row, name)?.map(i64::cast_unsigned))
}

fn document<T: DeserializeOwned>(row: &AnyRow, name: &str) -> Result<T> {
    serde_json::from_str(&column::<String>(row, name)?).map_err(unavailable)
}

/// A column that holds a value's wire spelling, such as an address or a mode.
fn word<T: DeserializeOwned>(row: &AnyRow, name: &str) -> Result<T> {
    serde_json::from_value(column::<String>(row, name)?.into()).map_err(unavailable)
}

fn to_document(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(unavailable)
}

fn bigint(number: u64) -> i64 {
    i64::try_from(number).unwrap_or(i64::MAX)
}
