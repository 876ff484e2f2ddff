//! `lockgate sign-in`.

use anyhow::{Result, ensure};
use lockgate_core::limits;
use serde_json::json;

use super::AccountArg;
use crate::{options::Options, wiring};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    account: AccountArg,
}

pub async fn run(Args { options, account }: Args) -> Result<()> {
    let settings = options.settings()?;
    let listen = settings.listen;
    ensure!(
        settings.public_url.is_some() || (listen.port() != 0 && !listen.ip().is_unspecified()),
        "public_url: set it, since {listen} does not say where a browser reaches the server"
    );
    let store = wiring::open_store(&settings).await?;
    let now = store.clock().now();
    let secret = store.create_sign_in_link(&account.id(&store).await?, now).await?;
    let public_url = settings.public_url.unwrap_or_else(|| format!("http://{listen}"));
    let url = lockgate_server::sign_in_url(&public_url, &secret);
    if !options.json {
        // Standard output holds the link alone, for a shell to capture.
        let minutes = limits::SIGN_IN_LINK_SECONDS / 60;
        eprintln!("This link signs in as the owner, once, within {minutes} minutes:");
    }
    options.print(&json!({ "url": url, "expiresAt": now + limits::SIGN_IN_LINK_SECONDS }), &url)
}
