//! `lockgate wallet`.

use anyhow::Result;
use lockgate_core::{
    Address, Chain,
    policy::{Mode, Quorum},
};
use lockgate_store::Actor;
use serde_json::json;

use super::AccountArg;
use crate::options::Options;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Link a wallet to an account, or change its policy without anyone's approval
    Link {
        #[command(flatten)]
        account: AccountArg,
        address: Address,
        /// manual (the default for a new wallet), client_auto, auto or denied
        #[arg(long)]
        mode: Option<Mode>,
        /// How many different people a held Action needs, and whatever widens the policy
        #[arg(long, value_name = "PEOPLE")]
        approvals: Option<Quorum>,
    },
    /// List an account's wallets
    List(AccountArg),
    /// Unlink a wallet and end its grants and its Actions
    Unlink {
        #[command(flatten)]
        account: AccountArg,
        address: Address,
    },
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let store = super::open_store(options).await?;
        match self {
            Self::Link { account, address, mode, approvals } => {
                let account = account.id(&store).await?;
                let now = store.clock().now();
                let mut wallet = store.link_wallet(&account, address, mode, now).await?;
                if let Some(approvals) = approvals {
                    wallet = store.set_approvals(&account, address, approvals, now).await?;
                }
                super::seal_audit(&store, options).await;
                options.print(&wallet, format!("{address} is linked as {}.", wallet.mode))
            }
            Self::List(account) => {
                let wallets = store.wallets(&account.id(&store).await?).await?;
                options.print_list(
                    &wallets,
                    ["ADDRESS", "FAMILY", "MODE", "CHAINS", "APPROVALS"],
                    |wallet| {
                        let chains = wallet.chains.as_ref().map_or_else(
                            || "all".to_owned(),
                            |chains| {
                                Vec::from_iter(
                                    chains.iter().map(|chain| Chain::from(*chain).name()),
                                )
                                .join(", ")
                            },
                        );
                        [
                            wallet.address.to_string(),
                            wallet.family.to_string(),
                            wallet.mode.to_string(),
                            chains,
                            wallet.approvals.to_string(),
                        ]
                    },
                )
            }
            Self::Unlink { account, address } => {
                let account = account.id(&store).await?;
                store
                    .unlink_wallet(Actor::operator(&account), address, store.clock().now())
                    .await?;
                super::seal_audit(&store, options).await;
                let unlinked = json!({ "address": address, "unlinked": true });
                options.print(&unlinked, format!("Unlinked {address}."))
            }
        }
    }
}
