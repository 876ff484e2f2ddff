//! Idempotency keys, each bound for good to the first request that succeeded under it.

use lockgate_core::{AccountId, Error, Result, Timestamp};
use sqlx::AnyConnection;

use crate::{
    Lock, NUL, Store,
    batch::{Job, Link},
    column,
    rows::{self, Cell, text},
    unavailable,
    writes::{Statement, Writes},
};

#[derive(Debug, Clone)]
pub struct IdempotencyKey {
    pub account: AccountId,
    /// The operation, with whatever it acts on.
    pub route: String,
    pub key: String,
    /// Stands for the request.
    pub fingerprint: String,
}

impl IdempotencyKey {
    pub(crate) fn row(&self, now: Timestamp) -> [Cell; 5] {
        [
            text(&self.account),
            text(&self.route),
            text(&self.key),
            text(&self.fingerprint),
            now.into(),
        ]
    }
}

pub(crate) const INSERT: Statement = Statement::Each(
    "INSERT INTO idempotency_keys (account, route, key, fingerprint, created_at)
     VALUES ? ON CONFLICT DO NOTHING",
);

pub(crate) const USES: &str = "SELECT column1, fingerprint FROM (VALUES ?) AS asked
    CROSS JOIN idempotency_keys WHERE account = column2 AND route = column3 AND key = column4";

impl Job for IdempotencyKey {
    type Answer = Option<String>;

    async fn run_all(link: &mut Link, keys: &[Self]) -> Result<Vec<Self::Answer>> {
        let question = |(place, key): (u64, &Self)| {
            [place.into(), text(&key.account), text(&key.route), text(&key.key)]
        };
        let asked = (0..).zip(keys).map(question).collect();
        let found = rows::look_up(link.connection().await?, USES, asked).await?;
        found
            .iter()
            .map(|rows| rows.first().map(|row| column(row, "fingerprint")).transpose())
            .collect()
    }
}

impl Store {
    /// The fingerprint of the request that used this key, if one did.
    pub async fn key_use(&self, key: &IdempotencyKey) -> Result<Option<String>> {
        // PostgreSQL's own refusal would fail everyone who shares the batch.
        if self.is_shared() && key.key.contains('\0') {
            return Err(Error::invalid("Idempotency-Key", NUL));
        }
        self.key_uses.run(key.clone()).await
    }

    /// Uses the key up, unless another request has. Returns the fingerprint that it is bound to.
    pub async fn use_key(&self, key: &IdempotencyKey, now: Timestamp) -> Result<String> {
        let mut transaction = self.begin(Lock::Rows).await?;
        insert(&mut transaction, key, now).await?;
        transaction.commit().await.map_err(unavailable)?;
        self.key_use(key).await?.ok_or_else(|| unavailable("a recorded key is missing"))
    }
}

/// Whether the key was still unused.
pub(crate) async fn insert(
    connection: &mut AnyConnection,
    key: &IdempotencyKey,
    now: Timestamp,
) -> Result<bool> {
    let mut writes = Writes::default();
    writes.add(INSERT, key.row(now));
    Ok(writes.send(connection).await?.is_some())
}
