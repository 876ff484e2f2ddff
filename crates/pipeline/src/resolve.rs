//! Resolve: take a wallet's report, and let the chain or the signature settle it.

use std::{collections::BTreeSet, sync::Arc};

use lockgate_core::{
    Caller, Code, Result, Scope, Whole,
    action::{Action, ActionRecord, ActionResult, DecisionKind, Leg, Seen, Sighting, Transition},
    attest,
};
use lockgate_store::IdempotencyKey;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use crate::{Pipeline, check_key};

/// Each lost race means that someone else made progress, so a few tries are plenty.
pub(crate) const TRIES: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ResultRequest {
    /// The Action's present revision.
    pub revision: Whole,
    pub result: ActionResult,
}

pub(crate) fn check_revision(record: &ActionRecord, given: u64) -> Result<()> {
    let revision = record.revision();
    if given != revision {
        let cause = format!("the Action is at revision {revision}; read it again");
        return Err(Code::RevisionConflict
            .at("revision", cause)
            .with_details(json!({ "field": "revision", "revision": revision })));
    }
    Ok(())
}

fn claims(record: &ActionRecord) -> usize {
    BTreeSet::from_iter(record.legs().iter().flat_map(Leg::claimed_ids)).len()
}

impl Pipeline {
    pub async fn resolve(
        self: &Arc<Self>,
        caller: &Caller,
        id: &str,
        key: &str,
        request: ResultRequest,
    ) -> Result<Action> {
        // Whoever may say yes to a held Action may say no to it.
        let may_reject = matches!(request.result, ActionResult::Rejected { .. })
            && caller.has(Scope::WalletApprove);
        if !may_reject {
            caller.require(Scope::ActionsResolve)?;
        }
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
                    return Ok(self.current(caller, id).await?.record.action());
                }
                Some(_) => {
                    let cause = "it was used for another result of this Action; use a new key";
                    return Err(Code::IdempotencyConflict.at("Idempotency-Key", cause));
                }
                None => {}
            }
            check_revision(&stored.record, request.revision.0)?;
            let is_held = stored.record.held().is_some();
            if !is_held {
                caller.require(Scope::ActionsResolve)?;
            }
            let result = stored.record.heard_from(&caller.token, request.result.clone())?;
            let next = match (
                self.checked(&stored.record, result.clone()).await,
                stored.record.renumbered(&result),
            ) {
                // Refusing a leg that was sent would put it on offer again, so the other numbering gets its chance.
                (Err(refusal), Some(renumbered)) if refusal.code == Code::ResultMismatch => {
                    let next = self.checked(&stored.record, renumbered).await.ok();
                    next.filter(|next| claims(next) > claims(&stored.record)).ok_or(refusal)?
                }
                (checked, _) => checked?,
            };
            let mut next = next.reported_by(&caller.token);
            if is_held && !next.state().is_open() {
                next = next.decided(DecisionKind::Rejected, caller.who(), self.now());
            }
            if let Some(saved) = self.save(&stored, next, Some(key)).await? {
                return Ok(saved.record.action());
            }
        }
        Err(Code::RateLimited.because("the Action keeps changing; retry the same request"))
    }

    async fn checked<'a>(
        &self,
        record: &'a ActionRecord,
        result: ActionResult,
    ) -> Result<Transition<'a>> {
        let family = self.family(record.chain().family())?;
        let mut reported = record.report(result, |id| family.transaction_id(id))?;
        if let Some(watch) = record.watch().filter(|_| !reported.unverified().is_empty()) {
            let verified = family.verify_signatures(watch, reported.unverified(), self.now());
            let transactions = verified.await?;
            reported = reported.verified(transactions)?;
        }
        let legs = reported.record().legs();
        let mut sightings: Vec<_> = legs.iter().flat_map(|leg| leg.sightings.clone()).collect();
        if let Some(watch) = reported.record().watch().filter(|_| !sightings.is_empty()) {
            match self.account_kind(record)?.observe(watch).await {
                Ok(seen) => sightings = seen,
                // Only the chain can reopen an Action that has ended.
                Err(error) if !record.state().is_open() => return Err(error),
                // A forgotten leg would be offered again, so the report is kept for the follower.
                Err(error) => tracing::warn!(%error, "a result is kept unchecked for now"),
            }
        }
        let sightings = self.unless_claimed(record, sightings).await?;
        Ok(self.measure_if_ending(reported.accept(sightings, self.now())?).await)
    }

    /// A transaction that settled another Action cannot settle this one, however well it fits.
    pub(crate) async fn unless_claimed(
        &self,
        record: &ActionRecord,
        mut sightings: Vec<Sighting>,
    ) -> Result<Vec<Sighting>> {
        for sighting in &mut sightings {
            if !matches!(sighting.seen, Seen::Mismatch(_) | Seen::Cancelled(_))
                && self.store.other_claimant(record, sighting.current_id()).await?.is_some()
            {
                sighting.seen = Seen::Mismatch("it belongs to another Action".to_owned());
            }
        }
        Ok(sightings)
    }

    /// Measures an Action that has nothing else to wait for.
    pub(crate) async fn measure_if_ending<'a>(&self, next: Transition<'a>) -> Transition<'a> {
        match next.awaits_measurement() && next.leg_to_sign().is_none() {
            true => self.measure(next).await,
            false => next,
        }
    }

    /// Adds what the mined legs really did. If the node fails, the Action stays open for another try.
    pub(crate) async fn measure<'a>(&self, next: Transition<'a>) -> Transition<'a> {
        let Some(watch) = next.watch() else { return next };
        let measuring = async {
            let account = self.account_kind(&next)?;
            account.measure(watch, next.blocks(), next.awaits_measurement()).await
        };
        match measuring.await {
            Ok(blocks) => next.measure(blocks, self.now()),
            Err(error) => {
                tracing::warn!(%error, action = next.id().as_str(), "an outcome cannot be measured yet");
                next
            }
        }
    }
}
