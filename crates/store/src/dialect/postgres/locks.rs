//! [`Lock`]s as advisory locks. All transactions take theirs first and in one order, so none waits for another in a circle.

use std::{collections::BTreeMap, fmt::Write, time::Duration};

use sha2::{Digest, Sha256};
use sqlx::{AnyPool, AssertSqlSafe};

use crate::Lock;

/// "Lockgate" in ASCII. Every writer holds it, shared unless its lock is [`Lock::Global`].
const STORE: i64 = 5_507_730_182_244_496_485;

/// In the order of taking.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Chore = 1,
    Account,
    Wallet,
    References,
}

/// Two names with one number only wait for each other.
fn number(name: &str) -> i32 {
    let hash = Sha256::digest(name);
    i32::from_be_bytes([hash[0] >> 1, hash[1], hash[2], hash[3]])
}

/// One round trip. It holds nothing but numbers of ours.
pub fn begin(locks: &[Lock]) -> AssertSqlSafe<String> {
    let (mut is_global, mut are_exclusive) = (false, BTreeMap::<_, bool>::new());
    let mut take = |kind, name: &str, is_exclusive| {
        *are_exclusive.entry((kind, number(name))).or_default() |= is_exclusive;
    };
    for lock in locks {
        match *lock {
            Lock::Rows => {}
            Lock::Wallet(account, wallet) => {
                take(Kind::Account, account, false);
                take(Kind::Wallet, &wallet.to_string(), true);
            }
            Lock::Account(account) => take(Kind::Account, account, true),
            Lock::References(account) => take(Kind::References, account, true),
            Lock::Chore(name) => take(Kind::Chore, name, true),
            Lock::Global => is_global = true,
        }
    }
    // At any stricter level, the transaction would see the store as it was before it got its locks. A standby
    // refuses `READ WRITE`.
    let mut sql = "BEGIN ISOLATION LEVEL READ COMMITTED READ WRITE".to_owned();
    let keys = are_exclusive
        .into_iter()
        .map(|((kind, number), is_exclusive)| (format!("{}, {number}", kind as i32), is_exclusive));
    for (key, is_exclusive) in [(STORE.to_string(), is_global)].into_iter().chain(keys) {
        let manner = if is_exclusive { "" } else { "_shared" };
        // Writing to a string cannot fail.
        let _ = write!(sql, "; SELECT pg_advisory_xact_lock{manner}({key})");
    }
    AssertSqlSafe(sql)
}

const HOLDERS: &str = "SELECT virtualtransaction FROM pg_locks
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND (classid::bigint << 32) + objid::bigint = $1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";

/// It takes no lock, so it holds nobody up.
pub async fn outlast_holders(readers: &AnyPool) -> sqlx::Result<()> {
    let holders = || sqlx::query_scalar::<_, String>(HOLDERS).bind(STORE).fetch_all(readers);
    let (mut awaited, mut pause) = (holders().await?, Duration::from_millis(5));
    while !awaited.is_empty() {
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
        let still = holders().await?;
        awaited.retain(|holder| still.contains(holder));
    }
    Ok(())
}
