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

use crate::{options::Options, wiring};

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
