//! `lockgate key`.

use anyhow::Result;
use serde::Serialize;

use crate::{keys, options::Options, wiring};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add a key, which signs from now on; earlier keys still verify
    Rotate,
    /// List the keys
    List,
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
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let settings = options.settings()?;
        let store = wiring::open_store(&settings).await?;
        let file = keys::edit(&store, &settings.data_dir, |file| {
            match &self {
                Self::Rotate => file.rotate(),
                Self::List => {}
                Self::Retire { kid } => file.retire(kid)?,
            }
            Ok(())
        })
        .await?;
        let keys = file.keyring().jwks().keys.into_iter().enumerate();
        let keys: Vec<_> =
            keys.map(|(index, key)| Listed { kid: key.kid, signing: index == 0 }).collect();
        options.print_list(&keys, ["KID", "USE"], |key| {
            [key.kid.clone(), if key.signing { "signs" } else { "verifies" }.to_owned()]
        })
    }
}
