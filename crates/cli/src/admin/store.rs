//! `lockgate store`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use lockgate_core::{Code, policy::Mode};
use lockgate_store::{Copied, LockedWallet, Precautions, Source, Store};
use serde::Serialize;

use crate::{
    attestation::{self, KeyList, Keys},
    config::Settings,
    options::Options,
    wiring,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the database to one file; servers may be running
    Backup { file: PathBuf },
    /// Fill an empty database from a backup, end every token, grant and open Action, and lock every wallet
    Restore {
        #[arg(required_unless_present = "in_place")]
        file: Option<PathBuf>,
        /// Other tools have put the database back: only take the precautions
        #[arg(long, conflicts_with = "file")]
        in_place: bool,
    },
    /// Move a SQLite store into the empty PostgreSQL database that the configuration names
    Move {
        /// The SQLite file [default: lockgate.db in data_dir]
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
    },
}

#[derive(Serialize)]
struct Restored {
    #[serde(flatten)]
    copied: Option<Copied>,
    #[serde(flatten)]
    precautions: Precautions,
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let settings = options.settings()?;
        if let Self::Backup { .. } = self {
            ensure!(
                !Store::needs_migration(&settings.data_dir, settings.database.as_deref()).await?,
                "database: an earlier release wrote it, and could read neither it nor the backup \
                 afterwards; back it up with that release, or start this one to migrate it"
            );
        }
        let store = wiring::open_store(&settings).await?;
        let keys = Keys::of(&store, &settings).await?;
        match self {
            Self::Backup { file } => {
                let public_keys = async {
                    let listed = keys.trusted().await.map(KeyList::public);
                    let text = listed.and_then(|list| Ok(serde_json::to_string(&list)?));
                    text.map_err(|error| Code::Internal.because(format!("{error:#}")))
                };
                let copied = store.back_up(&file, public_keys).await?;
                let text = format!("Wrote {} to {}.", described(copied), file.display());
                options.print(&copied, text)
            }
            Self::Restore { file, .. } => {
                let restored = restore(&store, &keys, &settings, file.as_deref()).await?;
                super::seal_audit(&store, options).await;
                // Until this second has passed, a new Build could not be told from an earlier one.
                tokio::time::sleep(Duration::from_secs(1)).await;
                options.print(&restored, advice(&restored, &options.config))
            }
            Self::Move { from } => {
                let from = from.unwrap_or_else(|| settings.data_dir.join("lockgate.db"));
                let copied = move_in(&store, &keys, &settings.data_dir, &from).await?;
                let (what, from) = (described(copied), from.display());
                options.print(&copied, format!("Moved {what}. No server will run on {from} again."))
            }
        }
    }
}

async fn restore(
    store: &Store,
    keys: &Keys,
    settings: &Settings,
    file: Option<&Path>,
) -> Result<Restored> {
    let Some(file) = file else {
        store.require_used().await?;
        keys.start_over(keys.trusted().await?).await?;
        let precautions = store.mark_restored(store.clock().now()).await?;
        return Ok(Restored { copied: None, precautions });
    };
    store.require_empty().await?;
    let backup = Source::backup(file, &settings.data_dir).await?;
    let theirs = match backup.attestation_keys().await? {
        Some(stored) => Some(KeyList::parse(&stored)?),
        // A store that was moved has them beside it.
        None => attestation::read_file(&file.with_file_name(""))?,
    };
    keys.start_over(theirs.map(|theirs| theirs.listed).unwrap_or_default()).await?;
    let (copied, precautions) = store.restore(&backup, store.clock().now()).await?;
    Ok(Restored { copied: Some(copied), precautions })
}

async fn move_in(store: &Store, keys: &Keys, data_dir: &Path, from: &Path) -> Result<Copied> {
    ensure!(store.is_shared(), "database: set it to the postgres:// URL to move to");
    store.require_empty().await?;
    let source = Source::sqlite(from).await?;
    let beside = attestation::read_file(&from.with_file_name(""))?;
    if let Some(theirs) = attestation::read_file(data_dir)?.or(beside.clone()) {
        // An empty store's own keys have signed nothing.
        keys.adopt(&theirs, &beside.map(|beside| beside.listed).unwrap_or_default()).await?;
    }
    Ok(store.move_in(&source).await?)
}

fn described(Copied { accounts, actions, rows }: Copied) -> String {
    format!("{rows} rows (accounts: {accounts}, Actions: {actions})")
}

fn advice(Restored { copied, precautions }: &Restored, config: &Path) -> String {
    let mut lines = Vec::from_iter(copied.map(|copied| format!("Restored {}.", described(copied))));
    for (ids, heading) in [
        (&precautions.stopped_actions, "These Actions were stopped, and may have been sent since:"),
        (&precautions.revoked_grants, "These grants were revoked, as their spending is unknown:"),
    ] {
        lines.extend((!ids.is_empty()).then(|| heading.to_owned()));
        lines.extend(ids.iter().map(|id| format!("  {id}")));
    }
    lines.push(format!(
        "Every token was revoked ({}), and every wallet is locked. All that happened after the backup is forgotten.\n\
         To go on:\n\
         1. Make new tokens with `lockgate token create`, for the accounts that should still have them.\n\
         2. Compare each wallet's history on the chain with its Actions, before an app pays anything again.\n\
         3. Unlock the wallets that you had not locked or unlinked since, each with the approvals that it last needed,\n   and make their grants again.",
        precautions.revoked_tokens
    ));
    let unlockable = precautions.locked_wallets.iter().filter(|wallet| wallet.mode != Mode::Denied);
    lines.extend(unlockable.map(|LockedWallet { account, address, mode, approvals }| {
        format!(
            "   lockgate wallet link --config {} --account {account} {address} --mode {mode} --approvals {approvals}",
            config.display()
        )
    }));
    lines.join("\n")
}
