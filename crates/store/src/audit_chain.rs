//! Sealing the audit log: linking new entries into their account's chain, and signing its head.
//!
//! It follows the entries, and is no part of their transactions. So no commit waits for a hash or for a key.

use std::collections::{BTreeMap, btree_map::Entry};

use lockgate_core::{Result, Timestamp, attest::Keyring, audit::Head};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Lock, Store, audit, bigint, column, dialect,
    facts::Fact,
    number, optional_number,
    rows::text,
    unavailable,
    writes::{Statement, Writes},
};

const AT_ONCE: i64 = 256;
/// A change of the keys takes the global lock, and so waits for this one.
const SEALING: Lock = Lock::Chore("audit");
const LINK: Statement =
    Statement::Any("INSERT INTO audit_links (sequence, previous, hash) VALUES ?");

/// The sequences of the last entry, and of the last that has its link.
#[derive(Debug, Clone, Copy)]
pub struct AuditProgress {
    pub written: u64,
    pub linked: u64,
}

pub(crate) struct StoredHead {
    pub sequence: u64,
    pub signed: String,
}

/// An account's head as it was read, and as it is to be.
struct Change {
    before: Option<String>,
    head: Head,
}

async fn progress(connection: &mut AnyConnection) -> Result<AuditProgress> {
    let select = sqlx::query(
        "SELECT (SELECT MAX(sequence) FROM audit) AS written, (SELECT MAX(sequence) FROM audit_links) AS linked",
    );
    let row = select.fetch_one(connection).await.map_err(unavailable)?;
    let read = |name| optional_number(&row, name).map(Option::unwrap_or_default);
    Ok(AuditProgress { written: read("written")?, linked: read("linked")? })
}

impl Store {
    pub async fn audit_progress(&self) -> Result<AuditProgress> {
        progress(&mut *self.readers.acquire().await.map_err(unavailable)?).await
    }

    pub(crate) async fn audit_head(&self, account: &str) -> Result<Option<StoredHead>> {
        let select = sqlx::query("SELECT * FROM audit_heads WHERE account = $1").bind(account);
        let read = |row: AnyRow| {
            Ok(StoredHead { sequence: number(&row, "sequence")?, signed: column(&row, "signed")? })
        };
        select.fetch_optional(&self.readers).await.map_err(unavailable)?.map(read).transpose()
    }

    /// The next few after `linked`, with none to come between them.
    async fn unlinked_entries(&self, linked: u64) -> Result<Vec<AnyRow>> {
        let up_to = async |last: u64| {
            let select = sqlx::query(
                "SELECT * FROM linked_audit WHERE sequence > $1 AND sequence <= $2 ORDER BY sequence LIMIT $3",
            );
            let select = select.bind(bigint(linked)).bind(bigint(last)).bind(AT_ONCE);
            select.fetch_all(&self.readers).await.map_err(unavailable)
        };
        let entries = up_to(u64::MAX).await?;
        let last = entries.last().map_or(Ok(linked), |last| number(last, "sequence"))?;
        if last - linked == entries.len() as u64 {
            return Ok(entries);
        }
        // A missing number was rolled back, or is a writer's that began earlier and has yet to commit.
        dialect::outlast_writers(&self.readers).await?;
        up_to(last).await
    }

    /// Seals the next few entries, unless another process is first. `keys` gives the keyring as it is when asked.
    pub async fn seal_audit<Keys: AsRef<Keyring>>(
        &self,
        keys: impl Future<Output = Result<Keys>>,
        now: Timestamp,
    ) -> Result<()> {
        let _alone = self.sealing.lock().await;
        let linked = self.audit_progress().await?.linked;
        let (entries, mut heads) = (self.unlinked_entries(linked).await?, BTreeMap::new());
        for row in &entries {
            if let Entry::Vacant(place) = heads.entry(column::<String>(row, "account")?) {
                let head = self.audit_head(place.key()).await?;
                place.insert(head.map(|head| head.signed));
            }
        }
        // Only now, since a replica that has just joined may have signed one of those heads.
        let (key_list, keys) = (self.fact(Fact::AttestationKeys).await?, keys.await?);
        let mut changes = BTreeMap::new();
        for (account, before) in heads {
            let head = continued(&account, before.as_deref(), keys.as_ref(), now)?;
            changes.insert(account, Change { before, head });
        }
        let mut links = Writes::default();
        for row in &entries {
            let (logged, account) = (audit::read(row)?, column::<String>(row, "account")?);
            let Some(Change { head, .. }) = changes.get_mut(&account) else { continue };
            let previous = head.append(logged.sequence, logged.entry)?;
            links.add(LINK, [logged.sequence.into(), text(previous), text(&head.hash)]);
        }

        let mut transaction = self.begin(SEALING).await?;
        // A head by a key that is being retired would never verify.
        if progress(&mut transaction).await?.linked != linked
            || Fact::AttestationKeys.read(&mut transaction).await? != key_list
        {
            return Ok(());
        }
        for change in changes.into_values() {
            if !replace(&mut transaction, change, keys.as_ref(), now).await? {
                return Ok(());
            }
        }
        links.send(&mut transaction).await?;
        transaction.commit().await.map_err(unavailable)
    }

    /// Signs anew every head that one of these keys had a part in, so that the log verifies once they are retired.
    pub async fn vouch_for_keys(
        &self,
        kids: &[String],
        keyring: &Keyring,
        now: Timestamp,
    ) -> Result<()> {
        for account in self.accounts().await? {
            while let Some(StoredHead { signed, .. }) = self.audit_head(&account.id).await? {
                let Some(mut head) = Head::open(&signed, &account.id, keyring) else { break };
                if !head.retire(kids) {
                    break;
                }
                let mut transaction = self.begin(SEALING).await?;
                replace(&mut transaction, Change { before: Some(signed), head }, keyring, now)
                    .await?;
                transaction.commit().await.map_err(unavailable)?;
            }
        }
        Ok(())
    }
}

/// To go on from a head that does not verify would sign whatever was written in the log's place.
fn continued(
    account: &str,
    signed: Option<&str>,
    keyring: &Keyring,
    now: Timestamp,
) -> Result<Head> {
    if let Some(signed) = signed {
        match Head::open(signed, account, keyring) {
            Some(head) => return Ok(head),
            None => tracing::error!(
                account,
                "the audit log's signature is broken, so its chain begins again"
            ),
        }
    }
    Head::empty(account, now)
}

/// Returns `false` if the head is no longer as it was read.
async fn replace(
    connection: &mut AnyConnection,
    Change { before, head }: Change,
    keyring: &Keyring,
    now: Timestamp,
) -> Result<bool> {
    let upsert = sqlx::query(
        "INSERT INTO audit_heads (account, sequence, signed) VALUES ($1, $2, $3)
         ON CONFLICT (account) DO UPDATE SET sequence = $2, signed = $3 WHERE audit_heads.signed = $4",
    );
    let upsert = upsert.bind(head.account.clone()).bind(bigint(head.sequence));
    let done = upsert.bind(head.sign(keyring, now)?).bind(before).execute(connection).await;
    Ok(done.map_err(unavailable)?.rows_affected() == 1)
}
