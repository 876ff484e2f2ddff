//! Resolve: take a wallet's report, and let the chain or the signature settle it.

use std::sync::Arc;

use lockgate_core::{
    Caller, Code, Result, Scope, Whole,
    action::{Action, ActionRecord, ActionResult, Seen, Sighting},
    attest,
};
use lockgate_store::IdempotencyKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{Pipeline, check_key, clock};

/// Each lost race means that someone else made progress, so a few tries are plenty.
const TRIES: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ResultRequest {
    /// The Action's present revision.
    pub revision: Whole,
    pub result: ActionResult,
}

pub(crate) fn check_revision(action: &Action, given: u64) -> Result<()> {
    let revision = action.revision;
    if given != revision {
        let cause = format!("the Action is at revision {revision}; read it again");
        return Err(Code::RevisionConflict
            .at("revision", cause)
            .with_details(json!({ "field": "revision", "revision": revision })));
    }
    Ok(())
}

impl Pipeline {
    pub async fn resolve(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        key: &str,
        request: ResultRequest,
    ) -> Result<Action> {
        caller.require(Scope::ActionsResolve)?;
        check_key(key)?;
        let key = IdempotencyKey {
            account: caller.account.clone(),
            route: format!("actions/{id}/result"),
            key: key.to_owned(),
            fingerprint: attest::digest(&request)?,
        };
        let (pipeline, caller, id) = (Arc::clone(self), caller.clone(), id.to_owned());
        self.detached(async move { pipeline.resolve_once(&caller, &id, &key, &request).await })
            .await
    }

    async fn resolve_once(
        &self,
        caller: &Caller,
        id: &str,
        key: &IdempotencyKey,
        request: &ResultRequest,
    ) -> Result<Action> {
        for _ in 0..TRIES {
            // The Action is read before the key. A twin of this request is then seen either by its
            // key or by our failing to save, and never as a wrong revision.
            let stored = self.current(caller, id).await?;
            match self.store.key_use(key).await? {
                Some(first) if first == key.fingerprint => {
                    return Ok(self.current(caller, id).await?.record.action);
                }
                Some(_) => {
                    let cause = "it was used for another result of this Action; use a new key";
                    return Err(Code::IdempotencyConflict.at("Idempotency-Key", cause));
                }
                None => {}
            }
            check_revision(&stored.record.action, request.revision.0)?;
            let mut next = match (
                self.checked(&stored.record, request.result.clone()).await,
                stored.record.renumbered(&request.result),
            ) {
                // Refusing a leg that was sent would put it on offer again, so the other numbering gets its chance.
                (Err(refusal), Some(renumbered)) if refusal.code == Code::ResultMismatch => {
                    let next = self.checked(&stored.record, renumbered).await.ok();
                    next.filter(|next| next.claimed_ids().len() > stored.record.claimed_ids().len())
                        .ok_or(refusal)?
                }
                (checked, _) => checked?,
            };
            // The audit log must name who rejected it, not who committed it.
            if matches!(request.result, ActionResult::Rejected { .. }) {
                next.token.clone_from(&caller.token);
            }
            if let Some(saved) = self.save(&stored, next, Some(key)).await? {
                return Ok(saved.record.action);
            }
        }
        Err(Code::RateLimited.because("the Action keeps changing; retry the same request"))
    }

    async fn checked(&self, record: &ActionRecord, result: ActionResult) -> Result<ActionRecord> {
        let family = self.family(record.chain.family())?;
        let mut reported = record.reported(result, family)?;
        if let Some(outputs) = reported.outputs() {
            family.verify_signatures(reported.record(), outputs).await?;
            let transactions = family.sendable(reported.record(), outputs, clock::now()).await?;
            reported = reported.to_send(transactions)?;
        }
        let legs = &reported.record().legs;
        let mut sightings: Vec<_> = legs.iter().flat_map(|leg| leg.sightings.clone()).collect();
        if !sightings.is_empty() {
            match family.observe(reported.record()).await {
                Ok(seen) => sightings = seen,
                // Only the chain can reopen an Action that has ended.
                Err(error) if !record.action.state.is_open() => return Err(error),
                // A forgotten leg would be offered again, so the report is kept for the follower.
                Err(error) => tracing::warn!(%error, "a result is kept unchecked for now"),
            }
        }
        let sightings = self.unless_claimed(record, sightings).await?;
        Ok(self.measured_if_ending(reported.accept(sightings, clock::now())?).await)
    }

    /// A transaction that settled another Action cannot settle this one, however well it fits.
    pub(crate) async fn unless_claimed(
        &self,
        record: &ActionRecord,
        mut sightings: Vec<Sighting>,
    ) -> Result<Vec<Sighting>> {
        for sighting in &mut sightings {
            if !matches!(sighting.seen, Seen::Mismatch(_) | Seen::Cancelled(_))
                && self.store.is_claimed_elsewhere(record, sighting.current_id()).await?
            {
                sighting.seen = Seen::Mismatch("it belongs to another Action".to_owned());
            }
        }
        Ok(sightings)
    }

    /// Measures an Action that has nothing else to wait for.
    pub(crate) async fn measured_if_ending(&self, record: ActionRecord) -> ActionRecord {
        match record.awaits_measurement() && record.leg_to_sign().is_none() {
            true => self.measured(record).await,
            false => record,
        }
    }

    /// Adds what the mined legs really did. If the node fails, the Action stays open for another try.
    pub(crate) async fn measured(&self, mut record: ActionRecord) -> ActionRecord {
        let measuring = async {
            let family = self.family(record.chain.family())?;
            record.blocks = family.measure_blocks(&record).await?;
            match record.awaits_measurement() {
                true => family.measure(&record).await.map(Some),
                false => Ok(None),
            }
        };
        match measuring.await {
            Ok(Some(actual)) => return record.measured(actual, clock::now()),
            Ok(None) => {}
            Err(error) => {
                tracing::warn!(%error, record.action.id, "an outcome cannot be measured yet")
            }
        }
        record
    }
}
