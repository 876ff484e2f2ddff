//! The Solana chain family: staging, simulation, evidence and the checking of results. LiteSVM stays in here.

mod accounts;
mod assemble;
mod blockhash;
mod budget;
mod cluster;
mod evidence;
mod examine;
pub mod holder;
mod idl;
mod limits;
mod message;
mod price;
mod priority;
mod progress;
mod request;
mod resolve;
mod send;
mod sendings;
mod simulate;
mod snapshot;
mod stage;
mod tools;
mod wire;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use lockgate_core::{
    Address, Asset, Chain, Cluster, Code, Error, Family, Hindrance, Result, Timestamp,
    action::{LegCall, SignedOutput},
    build::{Plan, Staged},
    challenge::{Challenge, Proof},
    evidence::{Carriage, ChainReport, Evidence, Measurement, TokenLabel},
    family::{
        AccountKind, ChainFamily, Reader, Requester, SimulationJob, Simulator, StageContext, Watch,
    },
    price::{Feed, Quotes},
    submission::Signed,
    svm::Commitment,
    text,
};
use lockgate_rpc::Share;
use serde_json::Value;
use solana_address::Address as Key;
use solana_signature::Signature;

pub use blockhash::Register;
use cluster::Network;
pub use cluster::{ClusterConfig, InContext};
pub use examine::examine;
pub use stage::StageBody;
pub use tools::associated_account;

/// For `tests/fuzz`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{
        accounts::NodeAccount,
        budget::{base_fee, limit as compute_limit},
        evidence::{companions, control::holds_funds_of, label},
        idl::{Encode, Idl},
        wire::{Loaded, accounts, decode, instructions, table},
    };
}

/// The configured Solana clusters.
pub struct Svm {
    networks: BTreeMap<Cluster, Arc<Network>>,
    /// From each cluster's `idl_dir`.
    idls: BTreeMap<Cluster, idl::Library>,
    issued: blockhash::Issued,
    /// Which read of the accounts a new Build may share.
    share: Share,
}

/// The [`AccountKind`] of a wallet that is one key. `send` and `resolve` have its two halves.
struct PlainKey<'a> {
    network: &'a Network,
    issued: &'a blockhash::Issued,
}

impl Svm {
    /// Fails if a node that answers has another cluster's genesis hash. One that is down is checked when it returns.
    pub async fn connect(clusters: Vec<ClusterConfig>) -> Result<Self> {
        let folders =
            clusters.iter().filter_map(|config| Some((config.cluster, config.idl_dir.as_ref()?)));
        let idls = folders
            .map(|(cluster, folder)| Ok((cluster, idl::Library::open(folder)?)))
            .collect::<Result<_>>()?;
        let mut networks = BTreeMap::new();
        for network in
            futures::future::try_join_all(clusters.into_iter().map(Network::connect)).await?
        {
            if let Some(twin) = networks.insert(network.cluster, network) {
                return Err(Error::invalid(
                    "svm.cluster",
                    format!("{} is configured twice", twin.cluster),
                ));
            }
        }
        Ok(Self { networks, idls, issued: Default::default(), share: Share::UnderWay })
    }

    /// For one of several processes. They keep equal payments apart in `register`, and a Build takes no read that
    /// began before it, since another process may have seen a later transaction land.
    pub fn among_replicas(self, register: Box<dyn Register>) -> Self {
        Self { issued: blockhash::Issued::shared(register), share: Share::BegunLater, ..self }
    }

    fn network(&self, chain: Chain) -> Result<&Arc<Network>> {
        let network = match chain {
            Chain::Svm(cluster) => self.networks.get(&cluster),
            Chain::Evm(_) => None,
        };
        network.ok_or_else(|| {
            Code::UnsupportedChain
                .at("cluster", format!("{chain} is not configured; {}", self.on_offer()))
        })
    }

    /// A Build is on one cluster.
    fn network_of(&self, plan: &Plan) -> Result<&Arc<Network>> {
        self.network(
            plan.steps()
                .first()
                .ok_or_else(|| Code::Internal.because("a Build has no steps"))?
                .chain,
        )
    }

    fn on_offer(&self) -> String {
        format!(
            "this server has {}",
            self.networks.keys().map(Cluster::to_string).collect::<Vec<_>>().join(", ")
        )
    }
}

impl ChainFamily for Svm {
    fn family(&self) -> Family {
        Family::Svm
    }

    fn account_kind(&self, chain: Chain, _: Option<Carriage>) -> Result<Box<dyn AccountKind + '_>> {
        Ok(Box::new(PlainKey { network: self.network(chain)?, issued: &self.issued }))
    }
}

#[async_trait]
impl Reader for Svm {
    fn chains(&self) -> Vec<Chain> {
        self.networks.keys().copied().map(Chain::Svm).collect()
    }

    async fn label(&self, chain: Chain, asset: Asset) -> Result<TokenLabel> {
        let network = self.network(chain)?;
        let Asset::Token(mint) = asset else { return Ok(evidence::native_label()) };
        let keys = evidence::label::sources(key(mint));
        Ok(evidence::label::among(&accounts::fetch(network, &keys).await?, key(mint)))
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
        resolve::verify_challenge(challenge, signature).map(|()| Proof::Key)
    }

    async fn ready(&self, chain: Chain) -> Result<()> {
        self.network(chain)?.slot().await.map(drop)
    }
}

#[async_trait]
impl Simulator for Svm {
    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged> {
        stage::stage(self, body, context).await
    }

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement, Hindrance> {
        let network = self.network_of(job.plan)?;
        if job.plan.steps().iter().all(|step| step.is_message) {
            return Ok(message::measure(network, job.plan, job.steps).await?);
        }
        send::wait_for_those_in_flight(&job)?;
        let share = if job.reviewed.is_some() { Share::BegunLater } else { self.share };
        Ok(simulate::simulate(network, share, job).await?)
    }
}

#[async_trait]
impl Requester for Svm {
    async fn calls(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        fresh: &Evidence,
    ) -> Result<Vec<LegCall>> {
        let transactions =
            request::transactions(self.network_of(plan)?, &self.issued, plan, steps, fresh);
        Ok(transactions.await?.into_iter().map(LegCall::Svm).collect())
    }

    async fn renewed(&self, watch: Watch<'_>) -> Result<Option<Vec<LegCall>>> {
        request::renewed(self.network(watch.chain)?, &self.issued, watch).await
    }

    async fn blocks_left(&self, chain: Chain, call: &LegCall) -> Result<Option<u64>> {
        let Some(last) = call.svm().and_then(|sent| sent.last_valid_block_height) else {
            return Ok(None);
        };
        let head = progress::Head::read(self.network(chain)?, Commitment::Confirmed).await?;
        Ok(Some(last.saturating_sub(head.height)))
    }

    fn transaction_id(&self, reported: &str) -> Result<String, String> {
        let signature = reported.trim().parse::<Signature>();
        signature.map(|signature| signature.to_string()).map_err(|_| {
            format!("{} is not a signature: expected 64 bytes in base58", text::quoted(reported))
        })
    }

    async fn verify_signatures(
        &self,
        watch: Watch<'_>,
        outputs: &[SignedOutput],
        now: Timestamp,
    ) -> Result<Vec<Signed>> {
        let network = self.network(watch.chain)?;
        let mut sendable = vec![];
        for (leg, output) in watch.legs.iter().zip(outputs) {
            let signed = resolve::verify_signature(network, watch, leg, output).await?;
            if let Some((signed, requested)) =
                signed.zip(leg.call.svm()).filter(|_| watch.is_sent_by_us)
            {
                sendable.push(send::sendable(network, requested, &signed, now).await?);
            }
        }
        Ok(sendable)
    }
}

/// Staging lets in no address of the other family.
fn key(address: Address) -> Key {
    match address {
        Address::Svm(bytes) => Key::new_from_array(bytes),
        Address::Evm(_) => Key::default(),
    }
}

fn address(key: Key) -> Address {
    Address::Svm(key.to_bytes())
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
