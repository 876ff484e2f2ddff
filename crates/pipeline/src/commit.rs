//! Commit: turn a reviewed Build into Actions, once.
//!
//! ```text
//! verify ─▶ answer a repeat ─▶ status, expiry ─▶ simulate again ─▶ drift ─▶ policy ─▶ record
//!                  ▲                                                                    │
//!                  └──────────────── whatever came of it, a refusal too ────────────────┘
//! ```

use std::sync::Arc;

use lockgate_core::{
    Caller, Code, Error, Family, Result, Scope,
    action::{Action, ActionRecord, Request},
    family::SimulationJob,
    limits,
    policy::Authority,
    stages::{Authorised, Verified},
};
use lockgate_store::{IdempotencyKey, Millis, NewCommit};
use serde_json::{Value, json};

use crate::{Pipeline, check_key, clock, refusals::Subject};

#[derive(Debug, Clone)]
pub struct Committed {
    pub digest: String,
    /// As they stand now.
    pub actions: Vec<Action>,
    /// What the caller can do now.
    pub requests: Vec<Request>,
}

/// A repeat that finds its Actions is not counted.
fn count(family: Family, outcome: impl ToString) {
    metrics::counter!("lockgate_commits_total", "family" => family.to_string(), "outcome" => outcome.to_string())
        .increment(1);
}

impl Pipeline {
    pub async fn commit(
        self: &Arc<Self>,
        caller: &Caller,
        family: Family,
        key: &str,
        build: Value,
    ) -> Result<Committed> {
        let began = clock::arrival();
        caller.require(Scope::PipelineExecute)?;
        check_key(key)?;
        let verified = match self.verify_for_commit(caller, family, build).await? {
            Ok(verified) => verified,
            Err(refusal) => {
                count(family, refusal.code);
                self.audit_refusal(caller, Subject::default(), &refusal).await;
                return Err(refusal);
            }
        };
        let key = IdempotencyKey {
            account: caller.account.clone(),
            route: format!("{family}/commit"),
            key: key.to_owned(),
            fingerprint: verified.build().digest.clone(),
        };
        let (pipeline, caller) = (Arc::clone(self), caller.clone());
        self.detached(async move {
            let subject = Subject::from(verified.build());
            let committed = pipeline.commit_once(&caller, &key, verified, began).await;
            if let Err(refusal) = &committed {
                count(family, refusal.code);
                pipeline.audit_refusal(&caller, subject, refusal).await;
            }
            committed
        })
        .await
    }

    /// The inner error is a refusal of the Build.
    async fn verify_for_commit(
        &self,
        caller: &Caller,
        family: Family,
        build: Value,
    ) -> Result<Result<Verified>> {
        let claimed_expiry = build["expiresAt"].as_u64();
        let verified = Verified::new(&*self.current_keyring().await?, build, caller, family);
        if let (Err(Error { code: Code::BuildInvalid, .. }), Some(expires_at)) =
            (&verified, claimed_expiry)
        {
            // A restore also forgets the keys that were made after its backup.
            return Ok(self.store.require_after_restore(expires_at).await.and(verified));
        }
        Ok(verified)
    }

    async fn commit_once(
        &self,
        caller: &Caller,
        key: &IdempotencyKey,
        verified: Verified,
        began: Millis,
    ) -> Result<Committed> {
        let _turn = self.commit_turns.wait(&key.fingerprint).await;
        if let Some(committed) = self.recorded(caller, key).await? {
            return Ok(committed);
        }
        let expires_at = verified.build().plan.expires_at;
        let attempt = self.check_and_record(caller, key, verified, began).await;
        if attempt.as_ref().is_err_and(|refusal| !refusal.code.may_pass()) {
            // An earlier request for this Build may still be under way, here or on another replica.
            self.store.record_refusal(&key.fingerprint, clock::millis()).await?;
        }
        // A client that hears "no" about a Build that ran would pay again, so the store has the
        // last word. If it cannot be asked, that is the answer.
        match self.recorded(caller, key).await? {
            Some(committed) => Ok(committed),
            None => {
                self.store.check_unforgotten(&caller.account, &key.fingerprint, expires_at).await?;
                attempt.and(Err(Code::Internal.because("the recorded commit is missing")))
            }
        }
    }

    /// The Build's Actions if it has been committed, under this key or any other.
    async fn recorded(&self, caller: &Caller, key: &IdempotencyKey) -> Result<Option<Committed>> {
        let digest = &key.fingerprint;
        let mut first = self.store.key_use(key).await?;
        let stored = self.store.actions_of(caller, digest).await?;
        if first.is_none() && !stored.is_empty() {
            first = Some(self.store.use_key(key, clock::now()).await?);
        }
        if let Some(first) = first.filter(|first| first != digest) {
            return Err(self.key_conflict(caller, &first).await?);
        }
        let mut committed = Committed { digest: digest.clone(), actions: vec![], requests: vec![] };
        for stored in stored {
            let stored = self.up_to_date(caller, stored).await?;
            let is_offered = self.is_offered(&stored).await?;
            let record =
                if is_offered { self.renewed(caller, stored).await? } else { stored }.record;
            committed.requests.extend(record.open_request(clock::now()).filter(|_| is_offered));
            committed.actions.push(record.action);
        }
        Ok(Some(committed).filter(|committed| !committed.actions.is_empty()))
    }

    /// Names the key's first Build, unless the token may not know of it.
    async fn key_conflict(&self, caller: &Caller, first: &str) -> Result<Error> {
        let refuse = |build: &str| {
            Code::IdempotencyConflict
                .at("Idempotency-Key", format!("it already committed {build}; use a new key"))
        };
        Ok(if self.store.actions_of(caller, first).await?.is_empty() {
            refuse("another Build")
        } else {
            refuse(&format!("the Build {first}"))
                .with_details(json!({ "field": "Idempotency-Key", "digest": first }))
        })
    }

    /// Losing the race to record is no error: the caller reads the winner's Actions.
    async fn check_and_record(
        &self,
        caller: &Caller,
        key: &IdempotencyKey,
        verified: Verified,
        began: Millis,
    ) -> Result<()> {
        let reviewed = verified.clone().reviewed(clock::now())?;
        let plan = reviewed.plan();
        self.rulebook.of(&plan.origin.app)?.check_commit(plan)?;
        let job = SimulationJob {
            on_node: false,
            plan,
            steps: plan.all_steps(),
            reviewed: Some(reviewed.evidence()),
            in_flight: &[],
        };
        let fresh = self.evidence(job).await?;
        let rechecked = reviewed.recheck(fresh)?;
        // A grant can run out between the decision and its recording, and then another may apply.
        for _ in 0..=limits::GRANTS_PER_WALLET {
            let wallet = rechecked.plan().wallet;
            let policy = self.store.policy(&caller.account, wallet, clock::now()).await?;
            let authorised = rechecked.clone().authorise(&policy, caller, clock::now())?;
            if *authorised.authority() != Authority::KeyHolder {
                self.require_signer(wallet).await?;
            }
            self.check_route_token(rechecked.plan(), authorised.authority()).await?;
            let actions = self.new_actions(&authorised).await?;
            // A slow node must not carry a Build past its expiry.
            verified.live_plan(clock::now())?;

            let commit = NewCommit { authorised: &authorised, caller, key, actions: &actions };
            if self.store.record_commit_begun(commit, began, clock::millis()).await? {
                tracing::info!(digest = key.fingerprint, token_id = caller.token, "committed");
                count(rechecked.plan().chain_family, "committed");
                actions
                    .iter()
                    .filter(|record| record.is_hosted || record.awaits_signer_for_venue())
                    .for_each(|record| self.announce(&record.action.id));
                return Ok(());
            }
            if self.recorded(caller, key).await?.is_some() {
                return Ok(());
            }
        }
        Err(Code::RateLimited.because("the wallet's policy keeps changing; retry the same request"))
    }

    /// Only the first Action is released; each of the others waits for the one before it.
    async fn new_actions(&self, authorised: &Authorised) -> Result<Vec<ActionRecord>> {
        let plan = &authorised.build().plan;
        let family = self.family(plan.chain_family)?;
        let mut records = vec![];
        for (steps, step) in plan.step_groups() {
            let request = family.request(plan, steps.clone(), authorised.fresh()).await?;
            let baseline = match steps.start {
                0 => Some(family.baseline(step.chain, plan.wallet).await?),
                _ => None,
            };
            let now = clock::now();
            let mut record = ActionRecord::new(authorised, (steps, step), request, baseline, now);
            record.action.expires_at = now
                + if record.action.held.is_some() {
                    limits::HELD_SECONDS
                } else {
                    self.lifetimes.action_seconds
                };
            records.push(record);
        }
        Ok(records)
    }
}
