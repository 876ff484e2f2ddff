//! `lockgate store`.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, ensure};
use lockgate_pipeline::clock;
use lockgate_store::{Copied, Precautions, Source, Store};
use serde::Serialize;

use crate::{config::Settings, key_file::KeyFile, keys, options::Options, wiring};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the database and the attestation keys to one file; servers may be running
    Backup { file: PathBuf },
    /// Fill an empty database from a backup, and stop whatever could then be paid twice
    Restore {
        #[arg(required_unless_present = "in_place")]
        file: Option<PathBuf>,
        /// Other tools have put the database back: only stop what could be paid twice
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
        match self {
            Self::Backup { file } => {
                let keys = serde_json::to_string(&keys::read(&store, &settings.data_dir).await?)?;
                let copied = store.back_up(&file, &keys).await?;
                let (what, file) = (described(copied), file.display());
                let text = format!(
                    "Wrote {what} to {file}. It holds the attestation keys: keep it private."
                );
                options.print(&copied, text)
            }
            Self::Restore { file, .. } => {
                let restored = restore(&store, &settings, file.as_deref()).await?;
                // Until this second has passed, a new Build could not be told from an earlier one.
                tokio::time::sleep(Duration::from_secs(1)).await;
                options.print(&restored, advice(&restored))
            }
            Self::Move { from } => {
                let from = from.unwrap_or_else(|| settings.data_dir.join("lockgate.db"));
                let copied = move_in(&store, &settings.data_dir, &from).await?;
                let (what, from) = (described(copied), from.display());
                options.print(&copied, format!("Moved {what}. No server will run on {from} again."))
            }
        }
    }
}

async fn restore(store: &Store, settings: &Settings, file: Option<&Path>) -> Result<Restored> {
    let Some(file) = file else {
        let precautions = store.mark_restored(clock::now()).await?;
        return Ok(Restored { copied: None, precautions });
    };
    store.require_empty().await?;
    let backup = Source::backup(file, &settings.data_dir).await?;
    let theirs = match backup.attestation_keys().await? {
        Some(stored) => Some(keys::parse(&stored)?),
        // A store that was moved has them beside it.
        None => KeyFile::read(&file.with_file_name(""))?,
    };
    // They may have leaked and been retired since, so none of them signs again. So may any that were left here.
    let trust = |ours: &mut KeyFile| {
        *ours = KeyFile::generate();
        theirs.iter().for_each(|theirs| ours.trust(theirs));
        Ok(())
    };
    keys::edit(store, &settings.data_dir, trust).await?;
    let (copied, precautions) = store.restore(&backup, clock::now()).await?;
    Ok(Restored { copied: Some(copied), precautions })
}

async fn move_in(store: &Store, data_dir: &Path, from: &Path) -> Result<Copied> {
    ensure!(store.is_shared(), "database: set it to the postgres:// URL to move to");
    store.require_empty().await?;
    let source = Source::sqlite(from).await?;
    let beside = KeyFile::read(&from.with_file_name(""))?;
    if let Some(theirs) = KeyFile::read(data_dir)?.or(beside.clone()) {
        // An empty store's own keys have signed nothing.
        let replace = |ours: &mut KeyFile| {
            ours.clone_from(&theirs);
            beside.iter().for_each(|beside| ours.trust(beside));
            Ok(())
        };
        keys::edit(store, data_dir, replace).await?;
    }
    Ok(store.move_in(&source).await?)
}

fn described(Copied { accounts, actions, rows }: Copied) -> String {
    format!("{rows} rows (accounts: {accounts}, Actions: {actions})")
}

fn advice(Restored { copied, precautions }: &Restored) -> String {
    let mut lines = Vec::from_iter(copied.map(|copied| format!("Restored {}.", described(copied))));
    for (ids, heading) in [
        (&precautions.stopped_actions, "These Actions were stopped, and may have been sent since:"),
        (&precautions.revoked_grants, "These grants were revoked, as their spending is unknown:"),
    ] {
        lines.extend((!ids.is_empty()).then(|| heading.to_owned()));
        lines.extend(ids.iter().map(|id| format!("  {id}")));
    }
    lines.push(
        "All that happened after the backup is forgotten. Before you start a server, repeat every later \
         revocation, lock and `key retire`, and compare each wallet's history on the chain with its Actions."
            .to_owned(),
    );
    lines.join("\n")
}
