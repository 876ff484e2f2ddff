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

fn hash(account: &str, payment: &Payment, is_named: bool) -> String {
    format!("{:.32x}", Sha256::digest(format!("{account} {is_named} {}", payment.key)))
}

/// Under which the record's payments are kept.
fn hashes(account: &str, record: &ActionRecord) -> BTreeSet<String> {
    record.payments().iter().map(|payment| hash(account, payment, payment.is_named)).collect()
}

/// Of those that it would repeat. Two payments that each have a reference are meant to be two.
fn alike(account: &str, payment: &Payment) -> impl Iterator<Item = String> + use<> {
    let named = (!payment.is_named).then(|| hash(account, payment, true));
    named.into_iter().chain([hash(account, payment, false)])
}

/// One that can be refused says most.
fn gravest(repeats: impl IntoIterator<Item = Repeat>) -> Option<Repeat> {
    repeats.into_iter().min_by_key(|repeat| repeat.has_reference)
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
        let all = records.iter().flat_map(|(account, record)| {
            record.payments().into_iter().flat_map(|payment| alike(account, &payment))
        });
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
            let mut found = vec![];
            for payment in record.payments() {
                for hash in alike(account, &payment) {
                    // A twin of this very commit is no repeat: it will be answered with these Actions.
                    let other = self.0.get(&hash).filter(|(_, digest)| digest != record.digest());
                    found.extend(other.map(|(action, _)| payment.repeating(action.clone(), false)));
                    let within = own.get(&hash).cloned();
                    found.extend(within.map(|action| payment.repeating(action, true)));
                }
                own.insert(hash(account, &payment, payment.is_named), record.id().clone());
            }
            gravest(found)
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
    /// What these payments would repeat, if they were committed now.
    pub async fn repeat_among(
        &self,
        account: &str,
        payments: &[Payment],
        now: Timestamp,
    ) -> Result<Option<Repeat>> {
        let asked =
            payments.iter().flat_map(|one| alike(account, one).map(move |hash| (hash, one)));
        let asked = Vec::from_iter(asked);
        let mut connection = self.readers.acquire().await.map_err(unavailable)?;
        let hashes = asked.iter().map(|(hash, _)| hash.clone()).collect();
        let Recent(recent) = Recent::look_up(&mut connection, hashes, now).await?;
        let repeat = |(hash, payment): (String, &Payment)| {
            Some(payment.repeating(recent.get(&hash)?.0.clone(), false))
        };
        Ok(gravest(asked.into_iter().filter_map(repeat)))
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
