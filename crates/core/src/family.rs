//! The roles through which the pipeline reaches a chain family. None of them calls back, or sees more of an Action
//! than its legs. An outage is always an error (`chain_unavailable`), never a value.

use std::{ops::Range, time::Duration};

use alloy_primitives::B256;
use async_trait::async_trait;
use serde_json::Value;

use crate::{
    ActionId, Address, Asset, Chain, Code, Error, Family, Hindrance, Result, Timestamp, Whole,
    action::{Baseline, Leg, LegCall, MeasuredBlock, Sighting, SignedOutput},
    build::{Broadcaster, Payload, Plan, Staged},
    challenge::{Challenge, Proof},
    evidence::{Carriage, ChainReport, Evidence, Measurement, TokenLabel},
    price::{Feed, Quotes},
    submission::{Decoded, Reception, Signed, Submission},
};

pub trait ChainFamily: Reader + Simulator + Requester {
    fn family(&self) -> Family;

    /// What sends such a batch. With none, it is a wallet that is one key, and sends one transaction for each step.
    fn account_kind(
        &self,
        chain: Chain,
        batch: Option<Carriage>,
    ) -> Result<Box<dyn AccountKind + '_>>;

    /// `None` where transactions are better asked about all together, as Solana's are.
    fn watcher(&self, _: Chain) -> Option<&dyn Watcher> {
        None
    }
}

/// What is known of a chain's progress. It only says when to [observe](Observer::observe), and decides nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct News {
    /// How often the head has been seen to change.
    pub heads: u64,
    /// How often a block in which a transaction was observed may have left the chain.
    pub reorganisations: u64,
    pub final_block: Option<u64>,
    pub block_time: Duration,
}

/// Watches one chain for all of its Actions.
#[async_trait]
pub trait Watcher: Send + Sync {
    /// Asks no node.
    fn last_news(&self) -> News;

    /// Reads the head, and what is final if that is wanted.
    async fn read_news(&self, is_finality_wanted: bool) -> Result<News>;
}

#[async_trait]
pub trait Reader: Send + Sync {
    /// The configured chains, in order.
    fn chains(&self) -> Vec<Chain>;

    /// Fails unless the chain's node answers.
    async fn ready(&self, chain: Chain) -> Result<()>;

    /// What an asset of this family calls itself on `chain` now.
    async fn label(&self, chain: Chain, asset: Asset) -> Result<TokenLabel>;

    /// What the feeds say in the state that a simulation ran on, or with `None` now.
    async fn quotes(
        &self,
        chain: Chain,
        at: Option<&ChainReport>,
        feeds: &[Feed],
    ) -> Result<Quotes>;

    /// Refuses with `invalid_request` unless `signature` is the wallet's signature of the challenge's message.
    async fn verify_challenge(&self, challenge: &Challenge, signature: &str) -> Result<Proof>;
}

/// What the pipeline has settled before a family reads a stage body.
#[derive(Debug, Clone, Copy)]
pub struct StageContext {
    pub wallet: Address,
    pub default_broadcaster: Broadcaster,
    pub now: Timestamp,
}

/// Each has simulators of its own, so that no flood of one holds up the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Preview,
    Commit,
    /// For an Action: its release, its approval or a signature.
    Action,
}

#[derive(Debug, Clone)]
pub struct SimulationJob<'a> {
    pub plan: &'a Plan,
    pub purpose: Purpose,
    pub steps: Range<usize>,
    /// Given when simulating again. The reviewed gas limits are then kept wherever they still suffice.
    pub reviewed: Option<&'a Evidence>,
    /// The wallet's legs on this chain that we sent before these steps. They run on top of those that have yet to
    /// land, or else wait for them.
    pub ahead: &'a [Leg],
    /// The block or slot at which their Action was released, if it has been.
    pub released_at: Option<u64>,
    /// What a batch must not take beyond the review, even where no step seems to touch it.
    pub guarded: Guarded<'a>,
    /// The caller asked for a Solana node's own simulation.
    pub on_node: bool,
    pub now: Timestamp,
}

/// Assets by their chains.
#[derive(Debug, Clone, Copy, Default)]
pub struct Guarded<'a> {
    /// By one of the wallet's grants.
    pub budgeted: &'a [(Chain, Asset)],
    /// By the operator.
    pub listed: &'a [(Chain, Asset)],
}

impl<'a> SimulationJob<'a> {
    /// A first simulation of every step.
    pub fn of(plan: &'a Plan, now: Timestamp) -> Self {
        let (steps, purpose) = (plan.all_steps(), Purpose::Preview);
        Self {
            plan,
            purpose,
            steps,
            reviewed: None,
            ahead: &[],
            released_at: None,
            guarded: Guarded::default(),
            on_node: false,
            now,
        }
    }
}

#[async_trait]
pub trait Simulator: Send + Sync {
    /// Validates a stage body, from which the pipeline has taken `app`, `skills`, `wallet` and `toleranceBps`.
    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged>;

    /// The one step of a Build that changes the code which the wallet delegates to, with the code that is `asked` for or
    /// else the operator's first.
    fn stage_delegation(
        &self,
        _: StageContext,
        _chain_id: Option<Whole>,
        _asked: Option<Address>,
    ) -> Result<(Staged, Address)> {
        Err(Error::invalid("address", "only an EVM wallet can be upgraded"))
    }

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement, Hindrance>;
}

/// What a family needs to know of a released Action.
#[derive(Debug, Clone, Copy)]
pub struct Watch<'a> {
    pub action: &'a ActionId,
    pub chain: Chain,
    pub wallet: Address,
    pub created_at: Timestamp,
    pub baseline: &'a Baseline,
    pub legs: &'a [Leg],
    /// Which of the Build's steps the first leg is.
    pub first_step: usize,
    pub tolerance_bps: u16,
    /// The caller asked for more than the server's own commitment.
    pub needs_finalized: bool,
    pub is_sent_by_us: bool,
}

/// Writes what a wallet is asked to do, and checks its answers.
#[async_trait]
pub trait Requester: Send + Sync {
    /// One call for each of these steps, none of which is a message.
    async fn calls(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        fresh: &Evidence,
    ) -> Result<Vec<LegCall>>;

    /// The legs' calls anew, if some have gone stale and may safely be offered again.
    async fn renewed(&self, _: Watch<'_>) -> Result<Option<Vec<LegCall>>> {
        Ok(None)
    }

    /// For how many more blocks a call can land, where calls run out.
    async fn blocks_left(&self, _: Chain, _: &LegCall) -> Result<Option<u64>> {
        Ok(None)
    }

    /// Refuses unless the chain would now hold a key holder's batch to its bounds.
    async fn require_enforcement(&self, chain: Chain) -> Result<()> {
        Err(Code::UnsupportedChain.because(format!("{chain} enforces no wallet's own batch")))
    }

    /// The hash that a message's signature is over, where keys sign hashes.
    fn message_hash(&self, _: &Payload) -> Result<Option<B256>> {
        Ok(None)
    }

    /// The canonical spelling of a transaction id, or why it is none.
    fn transaction_id(&self, reported: &str) -> Result<String, String>;

    /// Refuses with `result_mismatch` unless each output is the wallet's signature of its leg. Returns the
    /// transactions, where we are to send them.
    async fn verify_signatures(
        &self,
        watch: Watch<'_>,
        outputs: &[SignedOutput],
        now: Timestamp,
    ) -> Result<Vec<Signed>>;
}

/// One way for a wallet to get calls onto one chain.
pub trait AccountKind: Sender + Observer {}

impl<T: Sender + Observer> AccountKind for T {}

/// One step that has just been simulated, and is to be signed. Of a batch, it is the first.
#[derive(Debug, Clone, Copy)]
pub struct Order<'a> {
    pub plan: &'a Plan,
    pub step: usize,
    pub fresh: &'a Evidence,
    /// If it was signed before, the new submission replaces that one.
    pub leg: &'a Leg,
    /// See [`SimulationJob::ahead`].
    pub ahead: &'a [Leg],
    pub now: Timestamp,
}

/// For how long an Action keeps those behind it from the signer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pace {
    pub first_leg: Duration,
    pub further_leg: Duration,
}

#[async_trait]
pub trait Sender: Send + Sync {
    /// As far as the chain sets it.
    async fn pace(&self) -> Result<Pace>;

    /// Makes the step's submission, with a fee within the leg's cap unless the owner has asked for more.
    async fn prepare(&self, order: Order<'_>) -> Result<Submission, Hindrance>;

    /// Makes a submission that does nothing, and outbids a signed leg for its place.
    async fn prepare_cancellation(&self, _: &Leg) -> Result<Submission, Hindrance> {
        Err(Code::ResultMismatch.because("a transaction of this chain cannot be replaced").into())
    }

    /// Reads unsigned bytes back. It fails on any that hold more than [`Decoded`] can tell.
    async fn decode(&self, bytes: &[u8]) -> Result<Decoded>;

    /// Whether a signed leg is not being mined, and a higher fee would help. Refuses where its cap rules that out.
    async fn is_underpriced(&self, wallet: Address, leg: &Leg, now: Timestamp) -> Result<bool>;

    /// Hands the bytes to a node. Its answer decides nothing: only [`Observer::observe`] does.
    async fn broadcast(&self, signed: &Signed) -> Result<Reception>;
}

#[async_trait]
pub trait Observer: Send + Sync {
    /// Where the chain stands now, so that nothing older can pass for the answer to a request.
    async fn baseline(&self, wallet: Address, is_sent_by_us: bool) -> Result<Baseline>;

    /// What the chain shows for each transaction id of each leg.
    async fn observe(&self, watch: Watch<'_>) -> Result<Vec<Sighting>>;

    /// What the mined legs really did, with what is `known` of that already. Until the Action `is_ending`, whatever
    /// can be measured later may be left out.
    async fn measure(
        &self,
        watch: Watch<'_>,
        known: &[MeasuredBlock],
        is_ending: bool,
    ) -> Result<Vec<MeasuredBlock>>;
}
