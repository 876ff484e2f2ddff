//! `lockgate account`.

use anyhow::Result;

use crate::options::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create an account
    Create { name: String },
    /// List the accounts
    List,
    /// End an account's tokens and grants and unlink its wallets, for good
    Revoke {
        /// Its name or id
        account: String,
    },
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let store = super::open_store(options).await?;
        match self {
            Self::Create { name } => {
                let account = store.create_account(name.trim(), store.clock().now()).await?;
                options.print(&account, format!("Created {} ({}).", account.name, account.id))
            }
            Self::List => {
                options.print_list(&store.accounts().await?, ["NAME", "ID", "STATE"], |account| {
                    let state = if account.revoked_at.is_some() { "revoked" } else { "active" };
                    [account.name.clone(), account.id.clone(), state.to_owned()]
                })
            }
            Self::Revoke { account } => {
                let id = store.account(&account).await?.id;
                let account = store.revoke_account(&id, store.clock().now()).await?;
                super::seal_audit(&store, options).await;
                options.print(&account, format!("Revoked {}.", account.name))
            }
        }
    }
}
