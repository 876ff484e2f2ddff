//! A chain family and a signer whose faults a test sets. Every transaction that it has mined fits every leg.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use lockgate_core::{
    Address, Asset, Awaited, Chain, Code, Family, Hindrance, Result, Timestamp,
    action::{Actual, Baseline, Leg, LegCall, MeasuredBlock, Seen, Sighting, SignedOutput},
    build::{Plan, Staged},
    challenge::{Challenge, Proof},
    clearance::{Cleared, Signable, Signature, Signer},
    evidence::{
        ChainReport, Effects, Evidence, MeasuredStep, Measurement, TokenLabel, step_number,
    },
    family::*,
    price::{Feed, Quotes},
    submission::{Decoded, EvmCall, Place, Reception, Signed, Submission},
};
use parking_lot::Mutex;
use serde_json::{Value, from_value, json};
use tokio::sync::Barrier;

#[derive(Default)]
pub struct Faults {
    pub is_down: bool,
    pub reverts: bool,
    pub takes_more: bool,
    pub mines_nothing: bool,
    pub has_high_fees: bool,
    /// What was sent is not mined at its fee.
    pub wants_more: bool,
    /// It prepares a payment of another amount than the step's.
    pub miscounts: bool,
    /// The next simulation meets the test here twice: on entering, and to go on.
    pub stall: Option<Arc<Barrier>>,
    /// The same for the next signature.
    pub signer_stall: Option<Arc<Barrier>>,
    pub signer_failure: Option<&'static str>,
    pub pace: Pace,
    /// Nobody who observes this chain gets an answer.
    pub silent_chain: Option<u64>,
}

/// What every process sees.
#[derive(Default)]
pub struct Ledger {
    pub signatures: usize,
    /// Every transaction that was ever sent, by its id.
    pub sent: BTreeMap<String, Place>,
    /// Transactions from this place on wait for a block.
    pub unmined_from: Option<Place>,
}

#[derive(Default)]
pub struct StandIn {
    pub faults: Mutex<Faults>,
    pub ledger: Arc<Mutex<Ledger>>,
}

impl StandIn {
    fn require_up(&self) -> Result<()> {
        if self.faults.lock().is_down {
            Err(Code::ChainUnavailable.because("down"))
        } else {
            Ok(())
        }
    }
}

async fn meet(barrier: Option<Arc<Barrier>>) {
    if let Some(barrier) = barrier {
        barrier.wait().await;
        barrier.wait().await;
    }
}

impl ChainFamily for StandIn {
    fn family(&self) -> Family {
        Family::Evm
    }

    fn account_kind(
        &self,
        _: Chain,
        _: Option<lockgate_core::evidence::Carriage>,
    ) -> Result<Box<dyn AccountKind + '_>> {
        Ok(Box::new(Key(self)))
    }
}

#[async_trait]
impl Reader for StandIn {
    fn chains(&self) -> Vec<Chain> {
        vec![]
    }

    async fn ready(&self, _: Chain) -> Result<()> {
        self.require_up()
    }

    async fn label(&self, _: Chain, _: Asset) -> Result<TokenLabel> {
        Ok(TokenLabel::default())
    }

    async fn quotes(&self, _: Chain, _: Option<&ChainReport>, _: &[Feed]) -> Result<Quotes> {
        Err(Code::Internal.because("the stand-in has no feeds"))
    }

    async fn verify_challenge(&self, _: &Challenge, _: &str) -> Result<Proof> {
        Err(Code::Internal.because("the stand-in has no keys"))
    }
}

#[async_trait]
impl Simulator for StandIn {
    /// One payment on each of `body.chains`.
    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged> {
        let payment = |chain_id| {
            json!({
                "chain_id": chain_id, "from": context.wallet, "to": context.wallet, "data": "0x", "value": "100",
                "label": "pay", "kind": "call", "broadcaster": context.default_broadcaster, "expires_at": body["deadline"],
            })
        };
        let actions = body["chains"].as_array().unwrap().iter().map(payment).collect();
        Ok(Staged { actions: from_value(actions).unwrap(), notes: vec![] })
    }

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement, Hindrance> {
        let stall = self.faults.lock().stall.take();
        meet(stall).await;
        self.require_up()?;
        let faults = self.faults.lock();
        let measure = |index| {
            let step = step_number(index);
            let report = json!({
                "step": step, "chainId": 1, "success": !faults.reverts, "targets": [], "fees": [], "gasLimit": "21000",
            });
            let change = json!({
                "step": step, "chainId": 1, "account": job.plan.wallet, "asset": "native",
                "direction": "out", "amount": if faults.takes_more { "200" } else { "100" },
            });
            let effects =
                Effects { changes: vec![from_value(change).unwrap()], ..Effects::default() };
            MeasuredStep { effects, ..MeasuredStep::new(from_value(report).unwrap()) }
        };
        Ok(Measurement {
            chains: vec![],
            batches: vec![],
            steps: job.steps.clone().map(measure).collect(),
        })
    }
}

#[async_trait]
impl Requester for StandIn {
    async fn calls(&self, plan: &Plan, steps: Range<usize>, _: &Evidence) -> Result<Vec<LegCall>> {
        Ok(plan.actions[steps]
            .iter()
            .map(|call| from_value(json!({ "evm": call })).unwrap())
            .collect())
    }

    fn transaction_id(&self, reported: &str) -> Result<String, String> {
        Ok(reported.to_owned())
    }

    async fn verify_signatures(
        &self,
        _: Watch<'_>,
        _: &[SignedOutput],
        _: Timestamp,
    ) -> Result<Vec<Signed>> {
        Err(Code::ResultMismatch.because("the stand-in stages no messages"))
    }
}

struct Key<'a>(&'a StandIn);

#[async_trait]
impl Sender for Key<'_> {
    async fn pace(&self) -> Result<Pace> {
        Ok(self.0.faults.lock().pace)
    }

    async fn prepare(&self, Order { leg, .. }: Order<'_>) -> Result<Submission, Hindrance> {
        let faults = self.0.faults.lock();
        if faults.has_high_fees {
            return Err(Hindrance::Wait(Awaited::LowerFees));
        }
        let next = self.0.ledger.lock().sent.values().max().map_or(0, |last| last.0 + 1);
        let (call, place) = (leg.call.evm().unwrap(), leg.place().unwrap_or(Place(next)));
        let value = if faults.miscounts { 101.into() } else { call.value };
        let bytes = serde_json::to_vec(&(call.chain_id, place, call.to, value)).unwrap();
        Ok(Submission { bytes, last_valid_block_height: None })
    }

    async fn decode(&self, bytes: &[u8]) -> Result<Decoded> {
        let (chain_id, place, to, value) = serde_json::from_slice(bytes).unwrap();
        let call = EvmCall { to, value, data: Default::default() };
        Ok(Decoded::Evm { chain_id, place, call, gas: 21_000.into(), most_fee: 0.into() })
    }

    async fn is_underpriced(&self, _: Address, leg: &Leg, _: Timestamp) -> Result<bool> {
        Ok(self.0.faults.lock().wants_more && leg.signed.len() == 1)
    }

    async fn broadcast(&self, signed: &Signed) -> Result<Reception> {
        self.0.require_up()?;
        self.0.ledger.lock().sent.insert(signed.id.clone(), signed.place.unwrap());
        Ok(Reception::Taken)
    }
}

#[async_trait]
impl Observer for Key<'_> {
    async fn baseline(&self, _: Address, _: bool) -> Result<Baseline> {
        Ok(Baseline { block: 1, ..Baseline::default() })
    }

    async fn observe(&self, watch: Watch<'_>) -> Result<Vec<Sighting>> {
        self.0.require_up()?;
        let silent_chain = self.0.faults.lock().silent_chain;
        if silent_chain.map(Chain::Evm) == Some(watch.chain) {
            std::future::pending::<()>().await;
        }
        let (faults, ledger) = (self.0.faults.lock(), self.0.ledger.lock());
        let look = |known: Sighting| {
            let is_at_node = !watch.is_sent_by_us || ledger.sent.contains_key(&known.reported_id);
            let is_in_a_block = ledger.unmined_from.is_none_or(|from| known.place < Some(from));
            let seen =
                match is_at_node && is_in_a_block && !faults.mines_nothing && !faults.wants_more {
                    true => {
                        Seen::Included(from_value(json!({ "block": 2, "is_final": true })).unwrap())
                    }
                    false => Seen::Unseen,
                };
            Sighting { seen, ..known }
        };
        Ok(watch.legs.iter().flat_map(|leg| leg.sightings.clone()).map(look).collect())
    }

    async fn measure(
        &self,
        watch: Watch<'_>,
        _: &[MeasuredBlock],
        _: bool,
    ) -> Result<Vec<MeasuredBlock>> {
        let mined = watch.legs.iter().filter(|leg| leg.has_succeeded());
        let actual = Actual::Measured(Effects::net(mined.map(|leg| &leg.expected)));
        Ok(vec![MeasuredBlock {
            hash: String::new(),
            transactions: vec![],
            actual,
            is_shared: false,
        }])
    }
}

/// As with an HSM, no two of its signatures are alike.
#[async_trait]
impl Signer for StandIn {
    fn wallet(&self) -> Address {
        super::WALLET.parse().unwrap()
    }

    async fn sign(&self, cleared: &Cleared<'_>) -> Result<Vec<Signature>> {
        let stall = self.faults.lock().signer_stall.take();
        meet(stall).await;
        if let Some(cause) = self.faults.lock().signer_failure {
            return Err(Code::SignerUnavailable.because(cause));
        }
        let [Signable::Transaction(submission)] = cleared.signables() else { unreachable!() };
        self.ledger.lock().signatures += 1;
        let (id, bytes) = (lockgate_core::random_id("tx"), submission.bytes.clone());
        Ok(vec![Signature::Transaction { id, bytes }])
    }
}

pub struct NoRoutes;

#[async_trait]
impl crate::RouteRunner for NoRoutes {
    async fn resume(
        &self,
        _: &lockgate_core::Caller,
        _: &lockgate_core::build::Build,
    ) -> lockgate_core::action::Continuation {
        unreachable!("no Build here seals a route")
    }
}
