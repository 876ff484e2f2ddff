//! The one trait through which the pipeline reaches a chain family.

use std::ops::Range;

use alloy_primitives::B256;
use async_trait::async_trait;
use serde_json::Value;

use crate::{
    Address, Asset, Chain, Family, Result, Timestamp,
    action::{ActionRecord, Baseline, MeasuredBlock, Request, Sighting, SignedOutput},
    build::{Broadcaster, Payload, Plan, Staged},
    challenge::{Challenge, Proof},
    evidence::{Effects, Evidence, Measurement, TokenLabel},
    signing::{Envelope, Signed, Unsigned},
};

/// What the pipeline has settled before a family reads a stage body.
#[derive(Debug, Clone, Copy)]
pub struct StageContext {
    pub wallet: Address,
    pub default_broadcaster: Broadcaster,
    pub now: Timestamp,
}

#[derive(Debug, Clone)]
pub struct SimulationJob<'a> {
    pub plan: &'a Plan,
    pub steps: Range<usize>,
    /// Given when simulating again before signing. The head is then read afresh, and the reviewed gas limits are
    /// kept wherever they still suffice.
    pub reviewed: Option<&'a Evidence>,
    /// The wallet's hosted transactions that are not final. The steps run on top of those that have yet to land,
    /// and the answer is `rate_limited` where they must wait for them instead.
    pub in_flight: &'a [ActionRecord],
    /// The caller asked for a Solana node's own simulation.
    pub on_node: bool,
}

/// What came of handing a transaction to the nodes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reception {
    /// A node took it, or has it already.
    Taken,
    /// No node took it. This is the reason in a node's words: bounded, inert and cleared of credentials.
    Refused(String),
}

/// An outage is always an error (`chain_unavailable`), never a value.
#[async_trait]
pub trait ChainFamily: Send + Sync {
    fn family(&self) -> Family;

    /// The configured chains, in order.
    fn chains(&self) -> Vec<Chain>;

    /// What an asset of this family calls itself on `chain` now.
    async fn label(&self, _chain: Chain, _asset: Asset) -> Result<TokenLabel> {
        Ok(TokenLabel::default())
    }

    /// Validates a stage body, from which the pipeline has taken `app`, `skills`, `wallet` and `toleranceBps`.
    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged>;

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement>;

    /// The request that puts one of [`Plan::step_groups`] before the wallet.
    async fn request(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        evidence: &Evidence,
    ) -> Result<Request>;

    /// The record with a request that can be sent again, where requests go stale. `None` is no change.
    async fn renewed(&self, _record: &ActionRecord) -> Result<Option<ActionRecord>> {
        Ok(None)
    }

    /// Where the chain stands now, so that nothing older can pass for the answer to a request.
    async fn baseline(&self, chain: Chain, wallet: Address) -> Result<Baseline>;

    /// The canonical spelling of a transaction id, or why it is none.
    fn transaction_id(&self, reported: &str) -> Result<String, String>;

    /// What the chain shows for each transaction id of each of the record's legs.
    async fn observe(&self, record: &ActionRecord) -> Result<Vec<Sighting>>;

    /// The record's `blocks`, up to date, in a family whose nodes soon forget what a transaction did.
    async fn measure_blocks(&self, _record: &ActionRecord) -> Result<Vec<MeasuredBlock>> {
        Ok(vec![])
    }

    /// What the record's mined legs really did, or `None` if the node cannot show it.
    async fn measure(&self, record: &ActionRecord) -> Result<Option<Effects>>;

    /// Refuses with `result_mismatch` unless each output, in payload order, is the wallet's signature of its payload.
    async fn verify_signatures(
        &self,
        record: &ActionRecord,
        outputs: &[SignedOutput],
    ) -> Result<()>;

    /// Refuses with `invalid_request` unless `signature` is the wallet's signature of the challenge's message.
    async fn verify_challenge(&self, challenge: &Challenge, signature: &str) -> Result<Proof>;

    /// The record's next leg, ready to sign, or `None` while it must wait. `job` is the simulation that gave `fresh`.
    async fn unsigned(
        &self,
        record: &ActionRecord,
        job: SimulationJob<'_>,
        fresh: &Evidence,
    ) -> Result<Option<Unsigned>>;

    /// The hash that a message's signature is over, where keys sign hashes.
    fn message_hash(&self, _payload: &Payload) -> Result<Option<B256>> {
        Ok(None)
    }

    /// A higher fee, within the leg's cap, for a leg that is not being mined.
    async fn bump(
        &self,
        _record: &ActionRecord,
        _leg: usize,
        _now: Timestamp,
    ) -> Result<Option<Envelope>> {
        Ok(None)
    }

    /// The transactions in verified outputs, where the key holder signs and we send.
    async fn sendable(
        &self,
        _record: &ActionRecord,
        _outputs: &[SignedOutput],
        _now: Timestamp,
    ) -> Result<Vec<Signed>> {
        Ok(vec![])
    }

    /// Hands the bytes to a node. Its answer decides nothing: only [`Self::observe`] does.
    async fn broadcast(&self, chain: Chain, signed: &Signed) -> Result<Reception>;

    /// Whether every chain's node answers.
    async fn ready(&self) -> Result<()>;

    /// Whether this chain's node answers.
    async fn chain_ready(&self, _chain: Chain) -> Result<()> {
        self.ready().await
    }
}
