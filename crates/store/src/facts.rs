//! What is true of the store as a whole.

use lockgate_core::Result;
use sqlx::AnyConnection;

use crate::{Lock, Store, unavailable};

#[derive(Clone, Copy)]
pub(crate) enum Fact {
    /// The list of them, in PostgreSQL and in a backup. The text is the caller's.
    AttestationKeys,
    /// No server may run on it: [`BACKUP`] or [`MOVED`].
    Closed,
    /// Unix seconds, of the latest restore.
    RestoredAt,
}

pub(crate) const BACKUP: &str = "backup";
pub(crate) const MOVED: &str = "moved";

const SELECT: &str = "SELECT value FROM facts WHERE name = $1";

impl Fact {
    fn name(self) -> &'static str {
        match self {
            Self::AttestationKeys => "attestation_keys",
            Self::Closed => "closed",
            Self::RestoredAt => "restored_at",
        }
    }

    pub async fn read(self, connection: &mut AnyConnection) -> Result<Option<String>> {
        let select = sqlx::query_scalar(SELECT).bind(self.name());
        select.fetch_optional(connection).await.map_err(unavailable)
    }

    pub async fn write(self, connection: &mut AnyConnection, value: &str) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO facts (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2",
        );
        let upsert = upsert.bind(self.name()).bind(value);
        upsert.execute(connection).await.map(drop).map_err(unavailable)
    }
}

impl Store {
    pub(crate) async fn fact(&self, fact: Fact) -> Result<Option<String>> {
        fact.read(&mut *self.readers.acquire().await.map_err(unavailable)?).await
    }

    /// The attestation keys of a [shared](Self::is_shared) store, as any replica last left them.
    pub async fn shared_keys(&self) -> Result<Option<String>> {
        self.shared_keys.get((), self.fact(Fact::AttestationKeys)).await
    }

    /// Returns `false`, having written nothing, if they are no longer `before`.
    pub async fn replace_shared_keys(&self, before: Option<&str>, after: &str) -> Result<bool> {
        let mut transaction = self.begin(Lock::Global).await?;
        if Fact::AttestationKeys.read(&mut transaction).await?.as_deref() != before {
            return Ok(false);
        }
        Fact::AttestationKeys.write(&mut transaction, after).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(true)
    }
}
