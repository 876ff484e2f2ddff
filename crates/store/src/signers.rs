//! The wallets that some replica can sign for.

use lockgate_core::{Address, Result, Timestamp, limits};

use crate::{
    Lock, Store, bigint,
    rows::text,
    unavailable, word,
    writes::{Statement, Writes},
};

const ANNOUNCE: Statement = Statement::Any(
    "INSERT INTO signers (wallet, seen_at) VALUES ? ON CONFLICT (wallet) DO UPDATE SET seen_at = excluded.seen_at",
);

impl Store {
    pub async fn announce_signers(&self, wallets: &[Address], now: Timestamp) -> Result<()> {
        let mut writes = Writes::default();
        wallets.iter().for_each(|wallet| writes.add(ANNOUNCE, [text(wallet), now.into()]));
        let mut transaction = self.begin(Lock::Chore("signers")).await?;
        writes.send(&mut transaction).await?;
        transaction.commit().await.map_err(unavailable)
    }

    pub async fn announced_signers(&self, now: Timestamp) -> Result<Vec<Address>> {
        let select = sqlx::query("SELECT wallet FROM signers WHERE seen_at > $1");
        let since = bigint(now - limits::SIGNER_ABSENCE_SECONDS);
        let rows = select.bind(since).fetch_all(&self.readers).await.map_err(unavailable)?;
        rows.iter().map(|row| word(row, "wallet")).collect()
    }
}
