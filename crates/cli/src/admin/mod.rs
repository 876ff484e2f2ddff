//! The operator's commands. They work on the store, with or without a running server.

pub mod account;
pub mod audit;
pub mod key;
pub mod sign_in;
pub mod store;
pub mod token;
pub mod wallet;

use anyhow::Result;
use lockgate_store::Store;

use crate::{attestation::Keys, options::Options, wiring};

#[derive(clap::Args)]
pub struct Args<Command: clap::Subcommand> {
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(clap::Args)]
pub struct AccountArg {
    /// The account's name or id
    #[arg(long)]
    account: String,
}

impl AccountArg {
    async fn id(&self, store: &Store) -> Result<String> {
        Ok(store.account(&self.account).await?.id)
    }
}

async fn open_store(options: &Options) -> Result<Store> {
    wiring::open_store(&options.settings()?).await
}

/// Signs the entries that a command has written, in case no server is running. The command has succeeded either way.
async fn seal_audit(store: &Store, options: &Options) {
    let sealed = async {
        let keys = Keys::of(store, &options.settings()?).await?;
        if !keys.would_join().await? {
            lockgate_pipeline::seal_audit(store, &keys).await?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = sealed.await {
        tracing::warn!(
            "a server will sign the audit log's new entries, since this command cannot: {error:#}"
        );
    }
}
