//! `lockgate key`.

use anyhow::Result;
use lockgate_core::attest::{Jwks, KeyUse, ListedKey};
use serde::Serialize;

use crate::{attestation::Keys, options::Options, wiring};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a key, which signs from now on; earlier keys still verify
    Rotate,
    /// List the keys
    List,
    /// Print the public keys, as /.well-known/jwks.json gives them
    Export,
    /// Remove an earlier key; Builds that it signed become invalid
    Retire {
        #[arg(allow_hyphen_values = true)]
        kid: String,
    },
}

#[derive(Serialize)]
struct Listed {
    kid: String,
    signing: bool,
    /// It came back with a restore, and answers only for Builds that were committed before.
    #[serde(skip)]
    restored: bool,
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let settings = options.settings()?;
        let keys = Keys::of(&wiring::open_store(&settings).await?, &settings).await?;
        match &self {
            Self::Rotate => {
                // A new store gets its first key, and one whose keys are lost goes on without them.
                drop(keys.listed().await);
                keys.rotate().await?;
            }
            Self::List => {
                if let Err(error) = keys.trusted().await {
                    tracing::warn!("{error:#}");
                }
            }
            Self::Export => {
                let jwks = Jwks::of(&keys.trusted().await?);
                return options.print(&jwks, serde_json::to_string_pretty(&jwks)?);
            }
            Self::Retire { kid } => keys.retire(kid.trim()).await?,
        }
        let shown = |ListedKey { x, r#use }| Listed {
            kid: x.id().to_owned(),
            signing: r#use == KeyUse::Signs,
            restored: r#use == KeyUse::Restored,
        };
        options.print_list(
            &Vec::from_iter(keys.listed().await?.into_iter().map(shown)),
            ["KID", "USE"],
            |key| {
                let r#use = match key {
                    Listed { signing: true, .. } => "signs",
                    Listed { restored: true, .. } => {
                        "verifies what was committed before the restore"
                    }
                    _ => "verifies",
                };
                [key.kid.clone(), r#use.to_owned()]
            },
        )
    }
}
