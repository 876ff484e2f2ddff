//! The wallets that some replica can sign for.

use lockgate_core::{Address, Result, Timestamp, limits};

use crate::{
    Lock, Store, bigint,
    rows::{self, Cell, text},
    unavailable, word,
};

impl Store {
    pub async fn announce_signers(&self, wallets: &[Address], now: Timestamp) -> Result<()> {
        let upsert = "INSERT INTO signers (wallet, seen_at) VALUES ?
                      ON CONFLICT (wallet) DO UPDATE SET seen_at = excluded.seen_at";
        let cells: Vec<[Cell; 2]> =
            wallets.iter().map(|wallet| [text(wallet), now.into()]).collect();
        let mut transaction = self.begin(Lock::Global).await?;
        rows::insert(&mut transaction, upsert, cells.iter().collect()).await?;
        transaction.commit().await.map_err(unavailable)
    }

    pub async fn announced_signers(&self, now: Timestamp) -> Result<Vec<Address>> {
        let select = sqlx::query("SELECT wallet FROM signers WHERE seen_at > $1");
        let since = bigint(now - limits::SIGNER_ABSENCE_SECONDS);
        let rows = select.bind(since).fetch_all(&self.readers).await.map_err(unavailable)?;
        rows.iter().map(|row| word(row, "wallet")).collect()
    }
}
