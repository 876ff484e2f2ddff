//! `lockgate dev`: the real server with no configuration, one account and a wallet for each family.

mod account;
mod evm;
mod node_url;
mod svm;

use std::{
    fmt,
    io::Write,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

pub use self::{account::Tokens, evm::EvmSandbox, svm::SvmSandbox};
use crate::{
    config::Settings,
    model::ModelArgs,
    plugins::PluginArgs,
    signals::Signals,
    wiring::{self, Running},
};

/// It has no `Debug`, since URLs hold credentials.
#[derive(clap::Args)]
pub struct Args {
    /// A loopback address; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where the wallets, the tokens, the database and the embedded chains are kept
    #[arg(long, value_name = "DIR", default_value = ".lockgate-dev")]
    data_dir: PathBuf,
    /// Use this node, such as anvil, in place of the embedded EVM chain
    #[arg(long, value_name = "URL")]
    evm_rpc: Option<String>,
    /// Use this node, such as Surfpool, in place of the embedded Solana chain
    #[arg(long, value_name = "URL")]
    svm_rpc: Option<String>,
    /// Deploy the assertion contract, and upgrade the EVM wallet by EIP-7702
    #[arg(long)]
    smart: bool,
    /// A postgres:// or sqlite:PATH URL [default: a file in the data directory]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    #[command(flatten)]
    plugins: PluginArgs,
    #[command(flatten)]
    model: ModelArgs,
    /// Once ready, print one line of JSON with the tokens and the wallets' keys
    #[arg(long)]
    json: bool,
}

impl Args {
    /// Embedded chains and a free port.
    pub fn throwaway(data_dir: &Path) -> Self {
        let (listen, data_dir) = ((Ipv4Addr::LOCALHOST, 0).into(), data_dir.to_owned());
        Self {
            listen,
            data_dir,
            evm_rpc: None,
            svm_rpc: None,
            smart: false,
            database: None,
            plugins: PluginArgs::default(),
            model: ModelArgs::default(),
            json: false,
        }
    }
}

/// A chain and a wallet for each family. Embedded chains stop when it is dropped.
pub struct Sandbox {
    args: Args,
    pub evm: EvmSandbox,
    pub svm: SvmSandbox,
}

impl Sandbox {
    pub async fn open(args: Args) -> Result<Self> {
        ensure!(
            args.listen.ip().is_loopback(),
            "--listen: dev serves loopback only, such as 127.0.0.1:8080; use `lockgate serve` for {}",
            args.listen
        );
        wiring::create_data_dir(&args.data_dir)?;
        let evm = EvmSandbox::open(&args.data_dir, args.evm_rpc.as_deref()).await?;
        if args.smart {
            evm.make_smart().await.context("--smart")?;
        }
        let svm = SvmSandbox::open(&args.data_dir, args.svm_rpc.as_deref()).await?;
        Ok(Self { args, evm, svm })
    }

    pub async fn serve(&self) -> Result<(Running, Tokens)> {
        let settings = Settings {
            listen: self.args.listen,
            data_dir: self.args.data_dir.clone(),
            database: self.args.database.clone(),
            evm: vec![self.evm.chain_config()],
            svm: vec![self.svm.cluster_config()],
            plugin: self.args.plugins.tables()?,
            model: self.args.model.config(),
            rate_limit: lockgate_server::RateLimits::OFF,
            ..Settings::default()
        };
        let signers = vec![
            lockgate_signer::evm_key(&self.evm.key.to_bytes())?,
            lockgate_signer::solana_key(&self.svm.key.to_bytes())?,
        ];
        let server = wiring::start(settings, signers).await?;
        let wallets = [self.evm.key.address().into(), self.svm.address()];
        let tokens = account::open(&server.store, &self.args.data_dir, &wallets).await?;
        Ok((server, tokens))
    }
}

#[derive(Serialize)]
struct Ready<'a> {
    url: &'a str,
    #[serde(flatten)]
    tokens: Tokens,
    evm: &'a EvmSandbox,
    svm: &'a SvmSandbox,
    #[serde(skip)]
    data_dir: &'a Path,
    /// A script has the owner's token, and no use for this.
    #[serde(skip)]
    sign_in_url: String,
}

impl fmt::Display for Ready<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { url, tokens, evm, svm, data_dir, sign_in_url } = self;
        writeln!(f, "Lockgate is listening on {url}\n")?;
        writeln!(f, "  Review page     {sign_in_url}")?;
        writeln!(f, "  API             {url}/openapi.json")?;
        writeln!(f, "  Token           {}", tokens.token)?;
        writeln!(f, "{evm}\n{svm}\n")?;
        write!(f, "The wallets' keys and the owner's token are in {}.", data_dir.display())
    }
}

pub async fn run(args: Args) -> Result<()> {
    let sandbox = Sandbox::open(args).await?;
    let signals = Signals::listen()?;
    let (server, tokens) = sandbox.serve().await?;
    let Sandbox { args, evm, svm } = &sandbox;
    let sign_in_url = account::sign_in_url(&server.store, &server.url).await?;
    let ready = Ready { url: &server.url, tokens, evm, svm, data_dir: &args.data_dir, sign_in_url };
    let text = if args.json { serde_json::to_string(&ready)? } else { ready.to_string() };
    writeln!(std::io::stdout(), "{text}")?;
    signals.stop(server, Duration::ZERO).await
}
