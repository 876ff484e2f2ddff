//! `lockgate contracts`: the assertion contract, which anyone may deploy and which has the same address whoever does.

use alloy_primitives::{Address, B256, Bytes, U256};
use anyhow::{Context, Result, bail, ensure};
use lockgate_client::sign::{Key, KeyArgs};
use lockgate_core::{Family, enforcement::ASSERTIONS};
use lockgate_evm::assertions::{self, DEPLOYER};
use lockgate_rpc::Rpc;
use serde_json::json;

use crate::{options::Options, transact::Sender};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put the assertion contract on a chain. Any key with a little of its coin will do
    Deploy {
        /// The chain's id, where the configuration has several
        #[arg(long, value_name = "ID")]
        chain: Option<u64>,
        #[command(flatten)]
        keys: KeyArgs,
    },
}

impl Command {
    pub async fn run(self, options: &Options) -> Result<()> {
        let (Self::Deploy { chain, keys }, mut settings) = (self, options.settings()?);
        settings.expand_rpc_urls()?;
        let ids = Vec::from_iter(settings.evm.iter().map(|config| config.id));
        let chain_id = chain.or(ids.first().copied().filter(|_| ids.len() == 1));
        let config = settings.evm.iter().find(|config| Some(config.id) == chain_id);
        let config = config
            .with_context(|| format!("--chain: give one of the configured chains, {ids:?}"))?;
        let (chain_id, rpc) =
            (config.id, &lockgate_evm::identified_node(config.id, &config.rpc).await?);

        let mut hash = None;
        if code_of(rpc, ASSERTIONS).await?.is_empty() {
            let Key::Evm(key) = &keys.required(Family::Evm)? else { bail!("give an EVM key") };
            hash = deploy(&Sender { rpc, chain_id, key }, &assertions::creation_code()).await?;
        }
        assertions::require_code(chain_id, &code_of(rpc, ASSERTIONS).await?)?;
        let text = match hash {
            Some(hash) => format!(
                "Deployed the assertion contract {ASSERTIONS} on chain {chain_id}, in {hash}."
            ),
            None => format!("Chain {chain_id} has the assertion contract {ASSERTIONS} already."),
        };
        options.print(&json!({ "chainId": chain_id, "address": ASSERTIONS.to_string(), "transactionId": hash }), text)
    }
}

pub async fn code_of(rpc: &Rpc, account: Address) -> Result<Bytes> {
    Ok(rpc.call("eth_getCode", json!([account, "latest"])).await?)
}

pub fn address_of(creation_code: &[u8]) -> Address {
    DEPLOYER.create2_from_code(B256::ZERO, creation_code)
}

/// Puts a contract at [its address](address_of), and gives the transaction's hash unless it was there.
pub async fn deploy(sender: &Sender<'_>, creation_code: &[u8]) -> Result<Option<B256>> {
    if !code_of(sender.rpc, address_of(creation_code)).await?.is_empty() {
        return Ok(None);
    }
    ensure!(
        !code_of(sender.rpc, DEPLOYER).await?.is_empty(),
        "chain {} lacks the deterministic deployer {DEPLOYER}, without which a contract cannot have its usual address",
        sender.chain_id
    );
    let salted = [&B256::ZERO[..], creation_code].concat();
    Ok(Some(sender.send(DEPLOYER.into(), U256::ZERO, salted.into()).await?.transaction_hash))
}
