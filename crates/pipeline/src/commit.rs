//! Commit: turn a reviewed Build into Actions, once.
//!
//! ```text
//! verify ─▶ answer a retry ─▶ references, status, expiry ─▶ simulate again, drift ─▶ policy ─▶ record the commit
//!                  ▲                      └────────────────────────┴───────────────────┴─────▶ record the refusal
//!                  └───────────────────────────── whichever was recorded ──────────────────────────────┘
//! ```

use std::sync::Arc;

use lockgate_core::{
    Caller, Code, Digest, Error, Family, Result, Scope, Timestamp,
    action::{Action, ActionRecord, Offer, Repeats, Request},
    build::{Broadcaster, Build, Plan},
    family::Pace,
    limits,
    policy::Authority,
    stages::{Authorised, Verified},
};
use lockgate_store::{Admission, IdempotencyKey, NewCommit, Recording};
use serde_json::{Value, json};

use crate::{Pipeline, check_key, refusals::Subject};

#[derive(Debug, Clone)]
pub struct CommitAnswer {
    pub digest: Digest,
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
        repeats: Repeats,
    ) -> Result<CommitAnswer> {
        caller.require(Scope::PipelineExecute)?;
        check_key(key)?;
        let (pipeline, caller, key) = (Arc::clone(self), caller.clone(), key.to_owned());
        self.detached(async move {
            let verified = pipeline.verify(&caller, family, build).await;
            let (subject, answer) = match &verified {
                Ok(verified) => (
                    verified.build().into(),
                    pipeline.commit_once(&caller, key, verified, repeats).await,
                ),
                Err(refusal) => (Subject::default(), Err(refusal.clone())),
            };
            if let Err(refusal) = &answer {
                count(family, refusal.code);
                pipeline.audit_refusal(&caller, subject, refusal).await;
            }
            answer
        })
        .await
    }

    async fn verify(&self, caller: &Caller, family: Family, build: Value) -> Result<Verified> {
        let claimed_expiry = build["expiresAt"].as_u64().map(Timestamp);
        let verified = Verified::new(&*self.current_keyring().await?, build, caller, family);
        if let (Err(Error { code: Code::BuildInvalid, .. }), Some(expires_at)) =
            (&verified, claimed_expiry)
        {
            // A restore also forgets the keys that were made after its backup.
            self.store.require_after_restore(expires_at).await?;
        }
        verified
    }

    async fn commit_once(
        &self,
        caller: &Caller,
        key: String,
        verified: &Verified,
        repeats: Repeats,
    ) -> Result<CommitAnswer> {
        let build = verified.build();
        let key = &IdempotencyKey {
            account: caller.account.clone(),
            route: format!("{}/commit", build.plan.chain_family),
            key,
            fingerprint: build.digest.to_string(),
        };
        let _place = self.commit_lines.wait(&build.digest).await;
        if let Some(answer) = self.recorded(caller, key, &build.digest).await? {
            return Ok(answer);
        }
        let attempt = Box::pin(self.check_and_record(caller, key, verified, repeats));
        let attempt = self.commit_lines.in_turn(&build.plan, attempt).await;
        // A client that hears "no" makes another Build. So no other request, on any replica, may commit this one later.
        if let Some(refusal) = attempt.as_ref().err().filter(|refusal| !refusal.code.may_pass()) {
            self.store.record_refusal(build, refusal).await?;
        }
        // Nor may it hear "no" about a Build that ran, so the store has the last word. If it cannot be asked, that
        // is the answer.
        if let Some(answer) = self.recorded(caller, key, &build.digest).await? {
            return Ok(answer);
        }
        self.store.check_unforgotten(&caller.account, &build.digest, build.plan.expires_at).await?;
        attempt.and(Err(Code::Internal.because("the recorded commit is missing")))
    }

    /// Losing the race to record is no error: the caller reads the winner's Actions.
    async fn check_and_record(
        &self,
        caller: &Caller,
        key: &IdempotencyKey,
        verified: &Verified,
        repeats: Repeats,
    ) -> Result<()> {
        let Build { plan, digest, .. } = verified.build();
        // Any other refusal, such as that the funds are gone, would not say that this is paid already.
        self.store.require_free_references(caller, &plan.references, Some(digest)).await?;
        let reviewed = verified.reviewed(self.now())?;
        self.rulebook.of(&plan.origin.app)?.check_commit(plan, &self.sources)?;
        let fresh = reviewed.recheck(self, self.now()).await?;
        // A grant can run out between the decision and its recording, and then another may apply.
        for _ in 0..=limits::GRANTS_PER_WALLET {
            let policy = self.store.policy(&caller.account, plan.wallet, self.now()).await?;
            let authorised = &fresh.authorise(&policy, caller, self.now())?;
            if *authorised.authority() != Authority::KeyHolder {
                self.require_signer(plan.wallet).await?;
            }
            self.check_route_token(plan, authorised.authority()).await?;
            let actions = self.new_actions(authorised).await?;
            let to_sign = actions.first().filter(|first| first.awaits_signer());
            let (to_sign, admission) = match to_sign {
                Some(first) => (Some(first.id().clone()), Some(self.admission(plan, first).await?)),
                None => (None, None),
            };
            // A slow node must not carry a Build past its expiry.
            verified.live_plan(self.now())?;

            let commit = NewCommit { authorised, caller, key, actions, repeats, admission };
            match self.store.record_commit(commit, self.clock().millis()).await? {
                Recording::PolicyChanged => continue,
                Recording::Preceded => return Ok(()),
                Recording::Recorded { is_behind: false } => {
                    to_sign.iter().for_each(|id| self.announce(id))
                }
                Recording::Recorded { is_behind: true } => {}
            }
            tracing::info!(digest = key.fingerprint, token_id = &*caller.token, "committed");
            count(plan.chain_family, "committed");
            return Ok(());
        }
        Err(Code::RateLimited.because("the wallet's policy keeps changing; retry the same request"))
    }

    /// For the store, which refuses an Action that its wallet's line would not get to in time.
    async fn admission(&self, plan: &Plan, record: &ActionRecord) -> Result<Admission> {
        let chain = self.account_kind(record)?.pace().await?;
        let signing = self.signers.usual_time(plan.wallet);
        let pace = Pace {
            first_leg: chain.first_leg.max(signing),
            further_leg: chain.further_leg + signing,
        };
        let deadline =
            plan.deadline(record.steps()).into_iter().fold(record.expires_at(), Ord::min);
        Ok(Admission { pace, deadline })
    }

    /// Only the first Action is released; each of the others waits for the one before it.
    async fn new_actions(&self, authorised: &Authorised) -> Result<Vec<ActionRecord>> {
        let plan = &authorised.build().plan;
        let mut records = vec![];
        for (steps, step) in plan.step_groups() {
            let calls = self.calls(plan, steps.clone(), authorised.fresh()).await?;
            let baseline = match steps.start {
                0 => {
                    let is_sent_by_us = step.broadcaster == Broadcaster::Hosted;
                    let batch = authorised.fresh().report.carriage_of(0);
                    let account =
                        self.family(plan.chain_family)?.account_kind(step.chain, batch)?;
                    Some(account.baseline(plan.wallet, is_sent_by_us).await?)
                }
                _ => None,
            };
            let offer = Offer { calls, baseline, seconds: self.lifetimes.action_seconds };
            records.push(ActionRecord::new(authorised, (steps, step), offer, self.now()));
        }
        Ok(records)
    }

    /// The Build's Actions if it has been committed, under this key or any other.
    async fn recorded(
        &self,
        caller: &Caller,
        key: &IdempotencyKey,
        digest: &Digest,
    ) -> Result<Option<CommitAnswer>> {
        let (mut first, stored) =
            tokio::try_join!(self.store.key_use(key), self.store.actions_of(caller, digest))?;
        if first.is_none() && !stored.is_empty() {
            first = Some(self.store.use_key(key, self.now()).await?);
        }
        if let Some(first) = first.map(Digest).filter(|first| first != digest) {
            return Err(self.key_conflict(caller, &first).await?);
        }
        let mut answer = CommitAnswer { digest: digest.clone(), actions: vec![], requests: vec![] };
        for stored in stored {
            let mut stored = self.up_to_date(caller, stored).await?;
            if self.is_offered(&stored).await? {
                stored = self.renewed(caller, stored).await?;
                answer.requests.extend(stored.record.open_request(self.now()));
            }
            answer.actions.push(stored.record.action());
        }
        Ok(Some(answer).filter(|answer| !answer.actions.is_empty()))
    }

    /// Names the key's first Build, unless the token may not know of it.
    async fn key_conflict(&self, caller: &Caller, first: &Digest) -> Result<Error> {
        let refuse = |build: &str| {
            Code::IdempotencyConflict
                .at("Idempotency-Key", format!("it already committed {build}. If that was this same payment, do not commit it again; another payment needs its own key"))
        };
        Ok(if self.store.actions_of(caller, first).await?.is_empty() {
            refuse("another Build")
        } else {
            refuse(&format!("the Build {first}"))
                .with_details(json!({ "field": "Idempotency-Key", "digest": first }))
        })
    }
}
