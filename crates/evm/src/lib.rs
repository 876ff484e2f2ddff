//! The EVM chain family: staging, simulation, evidence and the checking of results. revm stays in here.

/// The compiled code of a contract in `contracts/`.
macro_rules! runtime_code {
    ($name:literal) => {{
        const HEX: &[u8] =
            include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/contracts/", $name, ".hex"));
        match alloy_primitives::hex::const_decode_to_array::<{ HEX.len() / 2 }>(HEX) {
            Ok(code) => code,
            Err(_) => panic!("a compiled contract is not hex"),
        }
    }};
}

mod abi;
mod bookkeeping;
mod config;
mod engine;
mod envelope;
mod evidence;
mod examine;
mod fork;
mod head;
mod insight;
mod limits;
mod message;
mod network;
mod price;
mod probe;
mod profile;
mod replace;
mod resolve;
mod send;
mod service;
mod simulate;
mod smart;
mod stage;
mod state;
mod tip;
mod tools;
mod trace;
mod trail;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use alloy_primitives::{B256, U64};
use async_trait::async_trait;
use lockgate_core::{
    Address, Asset, Chain, Code, Error, Family, Hindrance, Result, Timestamp, Whole,
    action::{LegCall, SignedOutput},
    build::{BuildAction, EvmTransaction, Payload, Plan, Staged},
    challenge::{Challenge, Proof},
    evidence::{Carriage, Carrier, ChainReport, Evidence, Measurement, TokenLabel},
    family::{
        AccountKind, ChainFamily, Reader, Requester, SimulationJob, Simulator, StageContext, Watch,
        Watcher,
    },
    price::{Feed, Quotes},
    submission::Signed,
    text,
};
use serde_json::{Value, json};

pub use config::{ChainConfig, SafeConfig};
pub use envelope::Envelope;
pub use examine::examine;
pub use message::hash as message_hash;
use network::Network;
pub use network::identified_node;
pub use smart::{assertions, delegate::named_in as delegate_named_in};
use smart::{operation::Operations, proposal::Proposals, transaction::BatchTransaction};
pub use stage::StageBody;
pub use tip::tip_for;

/// For `tests/fuzz`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{
        abi::{Calldata, Decoder, function, outputs, signatures},
        message::{Permit, TypedData, normalised},
        trace::NodeTrace,
    };
}

/// The configured EVM chains.
pub struct Evm {
    networks: BTreeMap<u64, Arc<Network>>,
}

/// The [`AccountKind`] of a wallet that is one key. `send` and `resolve` have its two halves.
struct PlainKey<'a>(&'a Network);

/// Asks a node which chain it serves.
pub async fn chain_id(url: &str) -> Result<u64> {
    let rpc = lockgate_rpc::Rpc::new("the EVM chain".into(), &[url.to_owned()], None)?;
    Ok(rpc.call::<U64>("eth_chainId", json!([])).await?.to())
}

impl Evm {
    /// Fails if a node that answers serves another chain. A chain that is down is checked when it returns.
    pub async fn connect(chains: Vec<ChainConfig>) -> Result<Self> {
        let mut networks = BTreeMap::new();
        for config in &chains {
            let network = Network::new(config)?;
            if let Some(twin) = networks.insert(network.id, Arc::new(network)) {
                return Err(Error::invalid(
                    "evm.id",
                    format!("chain {} is configured twice", twin.id),
                ));
            }
        }
        let reached = networks.values().map(|network| network.reach());
        for error in futures::future::join_all(reached).await.into_iter().filter_map(Result::err) {
            if !error.code.may_pass() {
                return Err(error);
            }
            tracing::warn!(%error, "starting while a chain is down");
        }
        Ok(Self { networks })
    }

    fn network(&self, chain: Chain) -> Result<&Arc<Network>> {
        let network = match chain {
            Chain::Evm(id) => self.networks.get(&id),
            Chain::Svm(_) => None,
        };
        network.ok_or_else(|| {
            Code::UnsupportedChain
                .because(format!("{chain} is not configured; {}", self.on_offer()))
        })
    }

    fn on_offer(&self) -> String {
        format!("this server has {:?}", self.networks.keys().collect::<Vec<_>>())
    }
}

impl ChainFamily for Evm {
    fn family(&self) -> Family {
        Family::Evm
    }

    fn account_kind(
        &self,
        chain: Chain,
        batch: Option<Carriage>,
    ) -> Result<Box<dyn AccountKind + '_>> {
        let network = self.network(chain)?;
        let Some(carriage) = batch else { return Ok(Box::new(PlainKey(network))) };
        Ok(match carriage.kind {
            Carrier::PlainKey | Carrier::Eip5792 => Box::new(PlainKey(network)),
            Carrier::Eip7702 | Carrier::SafeModule => {
                Box::new(BatchTransaction { network, carriage })
            }
            Carrier::Erc4337 => Box::new(Operations { network, carriage }),
            Carrier::Safe => Box::new(Proposals { network, carriage }),
        })
    }

    fn watcher(&self, chain: Chain) -> Option<&dyn Watcher> {
        Some(&**self.network(chain).ok()?)
    }
}

#[async_trait]
impl Reader for Evm {
    fn chains(&self) -> Vec<Chain> {
        self.networks.keys().copied().map(Chain::Evm).collect()
    }

    async fn label(&self, chain: Chain, asset: Asset) -> Result<TokenLabel> {
        let network = self.network(chain)?;
        let Asset::Token(token) = asset else { return Ok(network.profile().native_label()) };
        let (token, head) = (evm_address(token)?, network.head(head::Freshness::Now).await?);
        message::read_state(network, head.hash, |state| evidence::label::read(state, token)).await
    }

    async fn quotes(
        &self,
        chain: Chain,
        at: Option<&ChainReport>,
        feeds: &[Feed],
    ) -> Result<Quotes> {
        price::quotes(self.network(chain)?, at, feeds).await
    }

    async fn verify_challenge(&self, challenge: &Challenge, signature: &str) -> Result<Proof> {
        message::verify_challenge(self.network(challenge.chain)?, challenge, signature).await
    }

    async fn ready(&self, chain: Chain) -> Result<()> {
        self.network(chain)?.head(head::Freshness::Recent).await.map(drop)
    }
}

#[async_trait]
impl Simulator for Evm {
    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged> {
        stage::stage(self, body, context)
    }

    fn stage_delegation(
        &self,
        context: StageContext,
        chain_id: Option<Whole>,
        asked: Option<Address>,
    ) -> Result<(Staged, Address)> {
        let chain_id = stage::chain_id(self, "chainId", chain_id)?;
        let asked = asked.map(|asked| {
            asked.evm().ok_or_else(|| Error::invalid("delegate", "must be an EVM address"))
        });
        let delegate =
            smart::delegate::chosen(self.network(Chain::Evm(chain_id))?, asked.transpose()?)?;
        let description =
            if delegate.is_zero() { "Undo the wallet's upgrade" } else { "Upgrade the wallet" };
        let step = json!({ "to": context.wallet, "chain_id": chain_id, "kind": "delegation", "description": description });
        Ok((stage::stage(self, &json!({ "actions": [step] }), context)?, delegate.into()))
    }

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement, Hindrance> {
        match job.plan.actions.get(job.steps.start) {
            Some(BuildAction::Message(_)) => Ok(message::simulate(self, job).await?),
            _ => simulate::simulate(self, job).await,
        }
    }
}

#[async_trait]
impl Requester for Evm {
    async fn calls(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        fresh: &Evidence,
    ) -> Result<Vec<LegCall>> {
        let with_limit = |index| {
            let Some(BuildAction::Evm(staged)) = plan.actions.get(index) else { return None };
            let gas = fresh.step(index)?.gas_limit;
            Some(LegCall::Evm(EvmTransaction { gas, ..staged.clone() }))
        };
        let calls = steps.map(with_limit).collect::<Option<_>>();
        calls.ok_or_else(|| Code::Internal.because("a step was not simulated"))
    }

    async fn require_enforcement(&self, chain: Chain) -> Result<()> {
        let network = self.network(chain)?;
        smart::assertions::require(network, &*network.head(head::Freshness::Now).await?).await
    }

    fn message_hash(&self, payload: &Payload) -> Result<Option<B256>> {
        message::hash(payload).map(Some)
    }

    fn transaction_id(&self, reported: &str) -> Result<String, String> {
        let hash = reported.trim().to_lowercase().parse::<B256>();
        hash.map(|hash| hash.to_string()).map_err(|_| {
            format!(
                "{} is not a transaction hash: expected 0x and 64 hex digits",
                text::quoted(reported)
            )
        })
    }

    async fn verify_signatures(
        &self,
        watch: Watch<'_>,
        outputs: &[SignedOutput],
        _: Timestamp,
    ) -> Result<Vec<Signed>> {
        message::verify(self.network(watch.chain)?, watch, outputs).await.map(|()| vec![])
    }
}

fn evm_address(address: Address) -> Result<alloy_primitives::Address> {
    address
        .evm()
        .ok_or_else(|| Error::invalid("wallet", format!("{address} is not an EVM address")))
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
