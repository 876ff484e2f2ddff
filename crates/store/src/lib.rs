//! Durable accounts, tokens, wallets, commits and Actions.
//!
//! Several processes may share one database, so correctness rests on its locks, unique constraints
//! and compare-and-swap, never on a lock in this process. Queries use only what SQLite and PostgreSQL
//! share; the rest is in `dialect` and in the migrations.

mod accounts;
mod actions;
mod audit;
mod audit_chain;
mod backup;
mod batch;
mod bookings;
mod challenges;
mod changes;
mod clock;
mod commits;
mod connect;
mod contacts;
mod conversation_actions;
mod conversations;
mod copy;
mod dialect;
mod events;
mod facts;
mod grants;
mod handles;
mod health;
mod issued;
mod keys;
mod ledgers;
mod memo;
mod migrations;
mod modes;
mod notices;
mod outbox;
mod people;
mod policy;
mod policy_changes;
mod prompts;
mod queue;
mod references;
mod refusals;
mod repeats;
mod restored;
mod retention;
mod rows;
mod schedule;
mod search;
mod select;
mod sign_in;
mod signers;
#[cfg(test)]
mod tests;
mod tokens;
mod turns;
mod upgrade;
mod wallets;
mod withdrawals;
mod workspaces;
mod writes;

use std::{
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use lockgate_core::{Address, Caller, Code, Error, InUse, Result, Timestamp};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, Decode, Row, Type, any::AnyRow};

use batch::Batcher;
use dialect::Lock;
use memo::Memo;

pub use accounts::Account;
pub use actions::{ActionFilter, StoredAction};
pub use audit::{Actor, AuditEntry, AuditEvent, AuditFilter, LoggedEntry};
pub use audit_chain::AuditProgress;
pub use backup::Source;
pub use bookings::{BookingFilter, Gaps};
pub use challenges::no_such_challenge;
pub use commits::{NewCommit, Recording};
pub use conversation_actions::{ActionPhase, Standing};
pub use conversations::{Conversation, no_such_conversation};
pub use copy::Copied;
pub use dialect::{Diagnosis, postgres::server_of};
pub use events::{Event, EventBody, Sender, ToolEvent, TurnState};
pub use grants::no_such_grant;
pub use handles::{Conversations, Credentials, Outbox, Workspaces};
pub use keys::IdempotencyKey;
pub use modes::{PolicyRequest, UnlockRequest, Unlocked};
pub use outbox::{Backlog, Delivery, Subscription, Topic};
pub use policy_changes::{Changed, PendingChange};
pub use prompts::Prompt;
pub use queue::{Admission, PlaceInLine};
pub use restored::{LockedWallet, Precautions};
pub use retention::Pruned;
pub use schedule::Share;
pub use select::{Page, PageRequest};
pub use sign_in::LINK_PREFIX;
pub use tokens::{Access, IssuedToken, NewToken, Token};
pub use turns::{NewTurn, StoredTurn, TurnStep};
pub use wallets::{Wallet, not_linked};

#[derive(Clone)]
pub struct Store {
    readers: AnyPool,
    /// Only through [`Self::begin`], which takes the locks.
    writer: AnyPool,
    clock: clock::SharedClock,
    subscriptions: Arc<[Subscription]>,
    /// A wallet's commits always join the same one.
    commits: Arc<[Arc<Batcher<commits::Pending>>]>,
    refusals: Arc<Batcher<refusals::Refusal>>,
    due_times: Arc<Batcher<schedule::Due>>,
    policies: Arc<Batcher<policy::Asked>>,
    key_uses: Arc<Batcher<IdempotencyKey>>,
    build_actions: Arc<Batcher<actions::OfBuild>>,
    access_version: Arc<Batcher<memo::AccessVersion>>,
    /// By the hash of a token's secret.
    callers: Arc<Memo<String, Caller>>,
    uses: Arc<people::Uses>,
    /// By account and wallet.
    linked: Arc<Memo<(String, Address), Option<Wallet>>>,
    wallet_pages: Arc<Memo<wallets::Listing, Vec<Wallet>>>,
    shared_keys: Arc<Memo<(), Option<String>>>,
    /// It only spares work that another task of this process is doing.
    sealing: Arc<tokio::sync::Mutex<()>>,
    /// Changes of one wallet's Actions wait here, and not each with a connection that other wallets need.
    changing: Arc<InUse<Address, tokio::sync::Mutex<()>>>,
    /// How many failures there had been when a large write last succeeded.
    failures_outlived: Arc<AtomicU64>,
}

const NUL: &str = "holds a NUL character, which PostgreSQL cannot store; remove it";

/// The cause goes to the log only: callers have no business with our paths or schema.
fn unavailable(cause: impl std::fmt::Display + 'static) -> Error {
    if (&cause as &dyn std::any::Any).downcast_ref().is_some_and(dialect::postgres::is_about_nul) {
        return Error::invalid("request", NUL);
    }
    health::note_failure();
    tracing::error!(%cause, "the store failed");
    metrics::counter!("lockgate_store_errors_total").increment(1);
    Code::StoreUnavailable.because("the database is unavailable; retry the same request")
}

/// For work that other work waits behind: a database server that vanishes never answers.
async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(Duration::from_secs(30), work).await.map_err(unavailable)?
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

fn time(row: &AnyRow, name: &str) -> Result<Timestamp> {
    number(row, name).map(Timestamp)
}

fn optional_time(row: &AnyRow, name: &str) -> Result<Option<Timestamp>> {
    Ok(optional_number(row, name)?.map(Timestamp))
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

fn bigint(number: impl Into<u64>) -> i64 {
    i64::try_from(number.into()).unwrap_or(i64::MAX)
}
