//! The Solana side of `lockgate dev`: a wallet, and a cluster on which it has funds.

use std::{fmt, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use lockgate_client::secret_file::SecretFile;
use lockgate_core::{Address, Cluster, svm::Commitment};
use lockgate_rpc::{Call, Rpc};
use lockgate_sandbox::svm::Node;
use lockgate_svm::ClusterConfig;
use serde::{Serialize, Serializer};
use serde_json::json;
use solana_keypair::Keypair;
use solana_signer::Signer;
use tokio::time::{Instant, sleep};
use url::Url;

use super::node_url::url_for_scripts;

const SOL: u64 = 1_000_000_000;
const AIRDROP_PATIENCE: Duration = Duration::from_secs(30);
const AIRDROP_POLL: Duration = Duration::from_millis(200);

pub struct SvmSandbox {
    pub key: Keypair,
    pub rpc: Rpc,
    cluster: Cluster,
    pub url: Url,
    embedded: Option<Node>,
}

impl SvmSandbox {
    pub(super) async fn open(data_dir: &Path, node_url: Option<&str>) -> Result<Self> {
        let key = wallet_key(data_dir)?;
        if let Some(url) = node_url {
            return Self::connect(key, url, None).await.context("--svm-rpc");
        }
        let node = Node::start(&data_dir.join("svm-chain.jsonl")).await?;
        let url = node.url().to_owned();
        Self::connect(key, &url, Some(node)).await
    }

    async fn connect(key: Keypair, url: &str, embedded: Option<Node>) -> Result<Self> {
        let rpc = Rpc::new("the Solana cluster".to_owned(), &[url.to_owned()], None)?;
        let genesis: String = rpc.call("getGenesisHash", json!([])).await?;
        let public = ClusterConfig::PUBLIC.into_iter().find(|(_, hash)| *hash == genesis);
        let cluster = public.map_or(Cluster::Localnet, |(cluster, _)| cluster);
        let sandbox = Self { key, rpc, cluster, url: url.trim().parse()?, embedded };
        if sandbox.lamports().await? == 0 && !sandbox.airdrop().await? {
            tracing::warn!(
                "the wallet {} is empty and the node did not fund it; send it some SOL",
                sandbox.address()
            );
        }
        Ok(sandbox)
    }

    pub fn address(&self) -> Address {
        Address::Svm(self.key.pubkey().to_bytes())
    }

    pub async fn lamports(&self) -> Result<u64> {
        let params = json!([self.address(), { "commitment": "confirmed" }]);
        Ok(self.rpc.call::<lockgate_svm::InContext<u64>>("getBalance", params).await?.value)
    }

    /// Whether the funds arrived.
    async fn airdrop(&self) -> Result<bool> {
        // A public faucet gives little.
        let lamports = if self.cluster == Cluster::Localnet { 1_000 * SOL } else { SOL };
        let reply =
            self.rpc.attempt(Call::new("requestAirdrop", json!([self.address(), lamports]))).await;
        let is_sent = reply.is_some_and(|reply| reply.error().is_none());
        let deadline = Instant::now() + AIRDROP_PATIENCE;
        while self.lamports().await? == 0 {
            if !is_sent || Instant::now() > deadline {
                return Ok(false);
            }
            sleep(AIRDROP_POLL).await;
        }
        Ok(true)
    }

    pub(super) fn cluster_config(&self) -> ClusterConfig {
        let config = ClusterConfig::new(self.cluster, vec![self.url.to_string()]);
        ClusterConfig { commitment: Some(Commitment::Confirmed), ..config }
    }
}

fn wallet_key(data_dir: &Path) -> Result<Keypair> {
    let file = SecretFile::lock(data_dir, "dev-svm-key.json")?;
    if let Some(saved) = file.read::<String>()? {
        return Keypair::try_from_base58_string(&saved)
            .map_err(|_| anyhow!("dev-svm-key.json holds no valid key"));
    }
    let key = Keypair::new();
    file.write(&key.to_base58_string())?;
    Ok(key)
}

/// The `svm` object of the `--json` line, the secret key included.
impl Serialize for SvmSandbox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "cluster": self.cluster,
            "rpcUrl": url_for_scripts(&self.url),
            "address": self.address(),
            "secretKey": self.key.to_base58_string(),
        })
        .serialize(serializer)
    }
}

impl fmt::Display for SvmSandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.embedded.is_some() { ", embedded," } else { "" };
        let origin = self.url.origin().ascii_serialization();
        writeln!(f, "  Solana cluster  {}{kind} at {origin}", self.cluster)?;
        write!(f, "  Solana wallet   {}", self.address())
    }
}
