//! The payments that each wallet has open or has just made. A commit reads and adds to them under the wallet's lock.

use std::collections::{BTreeMap, BTreeSet};

use lockgate_core::{
    ActionId, Digest, Result, Timestamp,
    action::{ActionRecord, Payment, Repeat},
};
use sha2::{Digest as _, Sha256};
use sqlx::AnyConnection;

use crate::{
    Lock, Store, bigint, column,
    rows::{self, text},
    unavailable, word,
    writes::{Statement, Writes},
};

const PUT: Statement = Statement::Any(
    "INSERT INTO recent_payments (payment, action, recent_until) VALUES ?
     ON CONFLICT (action, payment) DO UPDATE SET recent_until = excluded.recent_until",
);

pub(crate) const LATEST: &str = "SELECT column1, id, digest FROM (VALUES ?) AS asked CROSS JOIN actions
    WHERE id = (SELECT action FROM recent_payments WHERE payment = column2 AND recent_until > column3
                ORDER BY recent_until DESC LIMIT 1)";

fn hash(account: &str, payment: &Payment) -> String {
    format!("{:.32x}", Sha256::digest(format!("{account} {}", payment.key)))
}

fn hashes(account: &str, record: &ActionRecord) -> BTreeSet<String> {
    record.payments().iter().map(|payment| hash(account, payment)).collect()
}

/// An Action, and its Build, for each of some payments that is recent, with what this transaction has added.
pub(crate) struct Recent(BTreeMap<String, (ActionId, Digest)>);

impl Recent {
    /// Of the payments that these would make.
    pub async fn read(
        connection: &mut AnyConnection,
        records: &[(&str, &ActionRecord)],
        now: Timestamp,
    ) -> Result<Self> {
        let all = records.iter().flat_map(|(account, record)| hashes(account, record));
        Self::look_up(connection, all.collect(), now).await
    }

    async fn look_up(
        connection: &mut AnyConnection,
        all: BTreeSet<String>,
        now: Timestamp,
    ) -> Result<Self> {
        let asked = (0_u64..).zip(&all).map(|(place, hash)| [place.into(), text(hash), now.into()]);
        let (found, mut recent) =
            (rows::look_up(connection, LATEST, asked.collect()).await?, vec![]);
        for (hash, rows) in all.into_iter().zip(found) {
            if let Some(row) = rows.first() {
                recent.push((hash, (word(row, "id")?, column::<String>(row, "digest")?.into())));
            }
        }
        Ok(Self(recent.into_iter().collect()))
    }

    /// What each of a Build's Actions would repeat.
    pub fn repeats<'a>(
        &self,
        account: &str,
        records: impl Iterator<Item = &'a ActionRecord>,
    ) -> Vec<Option<Repeat>> {
        let mut own = BTreeMap::new();
        let repeat_of = |record: &'a ActionRecord| {
            let mut first = None;
            for payment in record.payments() {
                let hash = hash(account, &payment);
                // A twin of this very commit is no repeat: it will be answered with these Actions.
                let other = self.0.get(&hash).filter(|(_, digest)| digest != record.digest());
                let other = other.map(|(action, _)| payment.repeating(action.clone(), false));
                let within = own.insert(hash, record.id());
                let within = within.map(|action| payment.repeating(action.clone(), true));
                first = first.or(other.or(within).filter(|_| !payment.is_named));
            }
            first
        };
        records.map(repeat_of).collect()
    }

    pub fn add(
        &mut self,
        writes: &mut Writes,
        account: &str,
        record: &ActionRecord,
        now: Timestamp,
    ) {
        put(writes, account, record, now);
        let made_by = (record.id().clone(), record.digest().clone());
        self.0.extend(hashes(account, record).into_iter().map(|hash| (hash, made_by.clone())));
    }
}

/// Notes that the record has `now` begun or ended.
pub(crate) fn put(writes: &mut Writes, account: &str, record: &ActionRecord, now: Timestamp) {
    for hash in hashes(account, record) {
        writes.add(PUT, [text(hash), text(record.id()), record.is_recent_until(now).into()]);
    }
}

impl Store {
    /// What the first of these would repeat that has no reference and equals a recent payment.
    pub async fn first_repeat(
        &self,
        account: &str,
        payments: &[Payment<'_>],
        now: Timestamp,
    ) -> Result<Option<Repeat>> {
        let unnamed = payments.iter().filter(|payment| !payment.is_named);
        let mut unnamed = unnamed.map(|payment| (hash(account, payment), payment));
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let hashes = unnamed.clone().map(|(hash, _)| hash).collect();
        let Recent(recent) = Recent::look_up(&mut connection, hashes, now).await?;
        Ok(unnamed.find_map(|(hash, payment)| {
            Some(payment.repeating(recent.get(&hash)?.0.clone(), false))
        }))
    }

    pub async fn sweep_recent_payments(&self, now: Timestamp) -> Result<()> {
        let any = sqlx::query("SELECT action FROM recent_payments WHERE recent_until < $1 LIMIT 1");
        let any = any.bind(bigint(now)).fetch_optional(&self.readers);
        if any.await.map_err(unavailable)?.is_some() {
            // It waits for no row, since whoever writes one may hold others that it has yet to reach.
            let sweep = sqlx::query(sqlx::AssertSqlSafe(format!(
                "DELETE FROM recent_payments WHERE (action, payment) IN (
                     SELECT action, payment FROM recent_payments WHERE recent_until < $1 {})",
                crate::dialect::unless_being_written(&self.writer)
            )));
            self.write(Lock::Chore("recent payments"), sweep.bind(bigint(now))).await?;
        }
        Ok(())
    }
}
