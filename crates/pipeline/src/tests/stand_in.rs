//! A chain family whose faults a test sets. Every transaction that it has mined fits every leg.

use std::ops::Range;

use async_trait::async_trait;
use lockgate_core::{
    Address, Chain, Code, Family, Result,
    action::{ActionRecord, Baseline, Inclusion, Request, Seen, Sighting, SignedOutput},
    build::{Plan, Staged},
    challenge::{Challenge, Proof},
    evidence::{Effects, Evidence, MeasuredStep, Measurement, step_number},
    family::{ChainFamily, Reception, SimulationJob, StageContext},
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
    /// The next simulation meets the test here twice: on entering, and to go on.
    pub stall: Option<std::sync::Arc<Barrier>>,
}

#[derive(Default)]
pub struct StandIn(pub Mutex<Faults>);

#[async_trait]
impl ChainFamily for StandIn {
    fn family(&self) -> Family {
        Family::Evm
    }

    fn chains(&self) -> Vec<Chain> {
        vec![]
    }

    async fn verify_challenge(&self, _: &Challenge, _: &str) -> Result<Proof> {
        Err(Code::Internal.because("the stand-in has no keys"))
    }

    /// One payment on each of `body.chains`.
    async fn stage(&self, body: &Value, context: StageContext) -> Result<Staged> {
        let payment = |chain_id| {
            json!({
                "chain_id": chain_id, "from": context.wallet, "to": context.wallet, "data": "0x",
                "value": "100", "label": "pay", "kind": "call", "broadcaster": "wallet",
            })
        };
        let actions = body["chains"].as_array().unwrap().iter().map(payment).collect();
        Ok(Staged { actions: from_value(actions).unwrap(), notes: vec![] })
    }

    async fn simulate(&self, job: SimulationJob<'_>) -> Result<Measurement> {
        let stall = self.0.lock().stall.take();
        if let Some(barrier) = stall {
            barrier.wait().await;
            barrier.wait().await;
        }
        self.ready().await?;
        let faults = self.0.lock();
        let measure = |index| {
            let step = step_number(index);
            let report = json!({
                "step": step, "chainId": 1, "success": !faults.reverts, "targets": [], "fees": [],
            });
            let change = json!({
                "step": step, "chainId": 1, "account": job.plan.wallet, "asset": "native",
                "direction": "out", "amount": if faults.takes_more { "200" } else { "100" },
            });
            let effects =
                Effects { changes: vec![from_value(change).unwrap()], ..Effects::default() };
            MeasuredStep { effects, ..MeasuredStep::new(from_value(report).unwrap()) }
        };
        Ok(Measurement { chains: vec![], steps: job.steps.clone().map(measure).collect() })
    }

    async fn request(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        evidence: &Evidence,
    ) -> Result<Request> {
        let simulation = evidence.simulation_of(&steps);
        let transactions = from_value(json!(plan.actions[steps])).unwrap();
        Ok(Request::ExecuteEvm { transactions, simulation })
    }

    async fn baseline(&self, _: Chain, _: Address) -> Result<Baseline> {
        Ok(Baseline { block: 1, ..Baseline::default() })
    }

    fn transaction_id(&self, reported: &str) -> Result<String, String> {
        Ok(reported.to_owned())
    }

    async fn observe(&self, record: &ActionRecord) -> Result<Vec<Sighting>> {
        self.ready().await?;
        let mined: Inclusion = from_value(json!({ "block": 2, "is_final": true })).unwrap();
        let seen = if self.0.lock().mines_nothing { Seen::Unseen } else { Seen::Included(mined) };
        let known = record.legs.iter().flat_map(|leg| leg.sightings.clone());
        Ok(known.map(|known| Sighting { seen: seen.clone(), ..known }).collect())
    }

    async fn measure(&self, record: &ActionRecord) -> Result<Option<Effects>> {
        Ok(Some(Effects::net(&record.expected)))
    }

    async fn verify_signatures(&self, _: &ActionRecord, _: &[SignedOutput]) -> Result<()> {
        Err(Code::ResultMismatch.because("the stand-in stages no messages"))
    }

    async fn unsigned(
        &self,
        _: &ActionRecord,
        _: SimulationJob<'_>,
        _: &Evidence,
    ) -> Result<Option<lockgate_core::signing::Unsigned>> {
        Ok(None)
    }

    async fn broadcast(&self, _: Chain, _: &lockgate_core::signing::Signed) -> Result<Reception> {
        Ok(Reception::Taken)
    }

    async fn ready(&self) -> Result<()> {
        if self.0.lock().is_down { Err(Code::ChainUnavailable.because("down")) } else { Ok(()) }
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
