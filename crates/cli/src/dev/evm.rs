//! The EVM side of `lockgate dev`: a wallet, and a chain on which it has funds.

use std::{fmt, path::Path};

use alloy_primitives::{Address, B256, Bytes, U64, U256, hex};
use alloy_signer_local::PrivateKeySigner;
use anyhow::{Context, Result};
use lockgate_client::secret_file::SecretFile;
use lockgate_evm::{ChainConfig, assertions};
use lockgate_rpc::{Call, Rpc};
use lockgate_sandbox::evm::{FUNDS, Node};
use serde::{Serialize, Serializer};
use serde_json::json;
use url::Url;

use super::node_url::url_for_scripts;
use crate::{contracts, transact::Sender};

/// The creation code of what the wallet delegates to.
const ACCOUNT: &[u8] = &{
    const HEX: &[u8] = include_bytes!("../../contracts/DevAccount.hex");
    match hex::const_decode_to_array::<{ HEX.len() / 2 }>(HEX) {
        Ok(code) => code,
        Err(_) => panic!("a compiled contract is not hex"),
    }
};

pub struct EvmSandbox {
    pub key: PrivateKeySigner,
    pub chain_id: u64,
    pub rpc: Rpc,
    pub url: Url,
    embedded: Option<Node>,
}

impl EvmSandbox {
    pub(super) async fn open(data_dir: &Path, node_url: Option<&str>) -> Result<Self> {
        let key = wallet_key(data_dir)?;
        if let Some(url) = node_url {
            return Self::connect(key, url, None).await.context("--evm-rpc");
        }
        let node = Node::start(&[key.address()], Some(&data_dir.join("evm-chain.jsonl"))).await?;
        let url = node.url().to_owned();
        Self::connect(key, &url, Some(node)).await
    }

    async fn connect(key: PrivateKeySigner, url: &str, embedded: Option<Node>) -> Result<Self> {
        let rpc = Rpc::new("the EVM chain".to_owned(), &[url.to_owned()], None)?;
        let chain_id = rpc.call::<U64>("eth_chainId", json!([])).await?.to();
        fund_if_empty(&rpc, key.address()).await?;
        Ok(Self { key, chain_id, rpc, url: url.trim().parse()?, embedded })
    }

    pub(super) fn chain_config(&self) -> ChainConfig {
        let config = ChainConfig::new(self.chain_id, vec![self.url.to_string()]);
        let delegates = vec![contracts::address_of(ACCOUNT).into()];
        ChainConfig { confirmations: Some(1), delegates, ..config }
    }

    pub fn sender(&self) -> Sender<'_> {
        Sender { rpc: &self.rpc, chain_id: self.chain_id, key: &self.key }
    }

    pub async fn deploy_for_smart_accounts(&self) -> Result<()> {
        contracts::deploy(&self.sender(), &assertions::creation_code()).await?;
        contracts::deploy(&self.sender(), ACCOUNT).await.map(drop)
    }

    /// Does whatever an earlier start has not.
    pub(super) async fn make_smart(&self) -> Result<()> {
        self.deploy_for_smart_accounts().await?;
        let account = contracts::address_of(ACCOUNT);
        if !contracts::code_of(&self.rpc, self.key.address()).await?.ends_with(&account[..]) {
            self.sender().delegate_to(account).await?;
        }
        Ok(())
    }

    pub fn mine_before_the_next(&self, transaction: Bytes) -> Result<()> {
        self.embedded
            .as_ref()
            .context("the chain is not embedded")?
            .mine_before_the_next(transaction);
        Ok(())
    }
}

fn wallet_key(data_dir: &Path) -> Result<PrivateKeySigner> {
    let file = SecretFile::lock(data_dir, "dev-evm-key.json")?;
    if let Some(saved) = file.read::<B256>()? {
        return PrivateKeySigner::from_bytes(&saved).context("dev-evm-key.json holds no valid key");
    }
    let key = PrivateKeySigner::random();
    file.write(&key.to_bytes())?;
    Ok(key)
}

/// This mines no block: the node's owner may be counting them.
async fn fund_if_empty(rpc: &Rpc, wallet: Address) -> Result<()> {
    if rpc.call::<U256>("eth_getBalance", json!([wallet, "latest"])).await?.is_zero() {
        let reply = rpc.attempt(Call::new("anvil_setBalance", json!([wallet, FUNDS]))).await;
        if reply.is_none_or(|reply| reply.error().is_some()) {
            tracing::warn!(
                "the wallet {wallet} is empty and the node cannot fund it; send it some ether"
            );
        }
    }
    Ok(())
}

/// The `evm` object of the `--json` line, the private key included.
impl Serialize for EvmSandbox {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "chainId": self.chain_id,
            "rpcUrl": url_for_scripts(&self.url),
            "address": self.key.address().to_string(),
            "privateKey": self.key.to_bytes(),
        })
        .serialize(serializer)
    }
}

impl fmt::Display for EvmSandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.embedded.is_some() { ", embedded," } else { "" };
        let origin = self.url.origin().ascii_serialization();
        writeln!(f, "  EVM chain       {}{kind} at {origin}", self.chain_id)?;
        write!(f, "  EVM wallet      {}", self.key.address())
    }
}
