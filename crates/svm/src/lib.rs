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
    Address, Asset, Chain, Cluster, Code, Error, Family, Result, Timestamp,
    action::{ActionRecord, Baseline, Request, Sighting, SignedOutput},
    build::{Plan, Staged},
    challenge::{Challenge, Proof},
    evidence::{Effects, Evidence, Measurement, TokenLabel},
    family::{ChainFamily, Reception, SimulationJob, StageContext},
    signing::{Signed, Unsigned},
    text,
};
use lockgate_rpc::{Share, Workers};
use serde_json::Value;
use solana_address::Address as Key;
use solana_signature::Signature;

pub use blockhash::Register;
pub use cluster::ClusterConfig;
use cluster::Network;
pub use examine::examine;
pub use stage::StageBody;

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
    workers: Workers,
    /// For what has been reviewed, so that a flood of new Builds holds up no payment.
    rechecks: Workers,
    /// Which read of the accounts a new Build may share.
    share: Share,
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
        let (workers, rechecks) = Default::default();
        Ok(Self {
            networks,
            idls,
            issued: Default::default(),
            workers,
            rechecks,
            share: Share::UnderWay,
        })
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

#[async_trait]
impl ChainFamily for Svm {
    fn family(&self) -> Family {
        Family::Svm
    }

    fn chains(&self) -> Vec<Chain> {
        self.networks.keys().copied().map(Chain::Svm).collect()
    }

    async fn label(&self, chain: Chain, asset: Asset) -> Result<TokenLabel> {
        let network = self.network(chain)?;
        let Asset::Token(mint) = asset else { return Ok(evidence::native_label()) };
        let keys = evidence::label::sources(key(mint));
        Ok(evidence::label::among(&accounts::fetch(network, &keys).await?, key(mint)))
    }

    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged> {
        stage::stage(self, body, context).await
    }

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement> {
        let network = self.network_of(job.plan)?;
        if job.plan.steps().iter().all(|step| step.is_message) {
            return message::measure(network, job.plan, job.steps).await;
        }
        send::wait_for_those_in_flight(&job)?;
        let (workers, share) = match job.reviewed {
            Some(_) => (&self.rechecks, Share::BegunLater),
            None => (&self.workers, self.share),
        };
        simulate::simulate(network, workers, share, job).await
    }

    async fn request(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        evidence: &Evidence,
    ) -> Result<Request> {
        match Request::for_messages(plan, steps.clone()) {
            Some(request) => Ok(request),
            None => {
                request::request(self.network_of(plan)?, &self.issued, plan, steps, evidence).await
            }
        }
    }

    async fn renewed(&self, record: &ActionRecord) -> Result<Option<ActionRecord>> {
        request::renewed(self.network(record.chain)?, &self.issued, record).await
    }

    async fn baseline(&self, chain: Chain, wallet: Address) -> Result<Baseline> {
        resolve::baseline(self.network(chain)?, wallet).await
    }

    fn transaction_id(&self, reported: &str) -> Result<String, String> {
        let signature = reported.trim().parse::<Signature>();
        signature.map(|signature| signature.to_string()).map_err(|_| {
            format!("{} is not a signature: expected 64 bytes in base58", text::quoted(reported))
        })
    }

    async fn observe(&self, record: &ActionRecord) -> Result<Vec<Sighting>> {
        resolve::observe(self.network(record.chain)?, record).await
    }

    async fn measure(&self, record: &ActionRecord) -> Result<Option<Effects>> {
        resolve::measure(self.network(record.chain)?, record).await
    }

    async fn verify_challenge(&self, challenge: &Challenge, signature: &str) -> Result<Proof> {
        resolve::verify_challenge(challenge, signature).map(|()| Proof::Key)
    }

    async fn verify_signatures(
        &self,
        record: &ActionRecord,
        outputs: &[SignedOutput],
    ) -> Result<()> {
        resolve::verify_signatures(self.network(record.chain)?, record, outputs).await
    }

    async fn unsigned(
        &self,
        record: &ActionRecord,
        job: SimulationJob<'_>,
        fresh: &Evidence,
    ) -> Result<Option<Unsigned>> {
        send::unsigned(self.network(record.chain)?, &self.issued, job, fresh).await
    }

    async fn sendable(
        &self,
        record: &ActionRecord,
        outputs: &[SignedOutput],
        now: Timestamp,
    ) -> Result<Vec<Signed>> {
        send::sendable(self.network(record.chain)?, record, outputs, now).await
    }

    async fn broadcast(&self, chain: Chain, signed: &Signed) -> Result<Reception> {
        send::broadcast(self.network(chain)?, signed).await
    }

    async fn chain_ready(&self, chain: Chain) -> Result<()> {
        self.network(chain)?.slot().await.map(drop)
    }

    async fn ready(&self) -> Result<()> {
        futures::future::try_join_all(self.networks.values().map(|network| network.slot()))
            .await
            .map(drop)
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
