//! `lockgate demo`: a swap on EVM and a token transfer on Solana through the HTTP API of a `dev` server,
//! three Builds that go no further, a grant that allows one payment and refuses the next, and a hostile shop.
//! It checks each thing that it says, and fails where one is untrue.

/// Like `println!`, but a closed pipe is an error and not a panic.
macro_rules! say {
    ($($arguments:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($arguments)*)?
    }};
}

mod app;
mod enforcement;
mod grant;
mod market;
mod solana_wallet;
mod swap;
mod token;
mod transfer;
mod wallet;

use anyhow::{Context, Result};
use lockgate_client::{
    sign::{Holder, Key},
    state::StateDir,
};
use lockgate_core::{
    Address, Amount, Asset,
    build::Build,
    evidence::{BalanceChange, Evidence},
};

use self::app::App;
use crate::dev;

pub async fn run() -> Result<()> {
    let data_dir = tempfile::tempdir()?;
    let sandbox = dev::Sandbox::open(dev::Args::throwaway(data_dir.path())).await?;
    let (server, tokens) = sandbox.serve().await?;
    let told = tell(&sandbox, &server.url, tokens, &StateDir::at(data_dir.path())).await;
    told.and(server.shut_down().await)
}

async fn tell(
    sandbox: &dev::Sandbox,
    url: &str,
    tokens: dev::Tokens,
    state: &StateDir,
) -> Result<()> {
    let app = &App::new(url, &tokens.token)?;
    let owner = &App::new(url, &tokens.owner_token)?;
    let dev::Sandbox { evm, svm, .. } = sandbox;
    let mut evm_holder = Holder::new(Key::Evm(evm.key.clone()), vec![evm.url.to_string()], state)?;
    let svm_key = Key::Svm(svm.key.insecure_clone());
    let mut svm_holder = Holder::new(svm_key, vec![svm.url.to_string()], state)?;
    say!("Lockgate is running at {url}, on embedded chains with play money.");
    let market = swap::tell(app, evm, &mut evm_holder).await?;
    transfer::tell(app, svm, &mut svm_holder).await?;
    grant::tell(app, owner, evm, market.usd).await?;
    enforcement::tell(app, owner, evm, market.usd).await?;
    say!("\nA swap, a transfer and a payment ran as previewed. No bad Build was signed.");
    say!("Next: `lockgate dev` starts the same server for your own code.");
    Ok(())
}

fn evidence(build: &Build) -> Result<&Evidence> {
    build.evidence.as_ref().context("the Build has no evidence")
}

fn is_only(changes: &[BalanceChange], token: Address, amount: Amount) -> bool {
    matches!(changes, [change] if change.asset == Asset::Token(token) && change.amount == amount)
}
