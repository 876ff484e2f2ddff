//! Letting an Action go that was queued or held. Time has passed since the commit, so its checks are made again.

use std::ops::Range;

use lockgate_core::{
    Caller, Code, Result, Scope,
    action::{Action, ActionRecord, ActionState, DecisionKind, LegCall, Offer, Transition},
    build::Plan,
    evidence::Evidence,
    policy::{Mode, Policy, Rule},
    stages::{Committed, Fresh},
};
use lockgate_store::StoredAction;

use crate::{Pipeline, resolve::check_revision};

impl Pipeline {
    /// Releases or abandons a queued Action, once the one before it has ended.
    pub(crate) async fn dequeue<'a>(&self, queued: &'a StoredAction) -> Result<Transition<'a>> {
        let next = queued.record.transition();
        let before = self.store.action_before(queued).await?;
        let is_late = self.now() >= before.changed_at.timestamp() + self.lifetimes.action_seconds;
        let cause = match before.record.state() {
            state if state.is_open() => return Ok(next),
            ActionState::Completed if let Some(cause) = before.record.withdrawal() => {
                cause.to_owned()
            }
            ActionState::Completed if is_late => "it could not be checked in time".to_owned(),
            ActionState::Completed => match self.release(queued, &before.record).await {
                Err(error) if !error.code.may_pass() => error.message,
                released => return released,
            },
            state => format!("the Action before it ended as {state}"),
        };
        Ok(next.abandon(format!("skipped: {cause}"), self.now()))
    }

    async fn release<'a>(
        &self,
        queued: &'a StoredAction,
        before: &ActionRecord,
    ) -> Result<Transition<'a>> {
        let record = &queued.record;
        let committed = self.committed(record).await?;
        let fresh = committed.recheck(record.steps(), &[], self, self.now()).await?;
        if self.policy_of(queued).await?.is_for_signer(fresh.plan())?
            != record.authority().is_delegated()
        {
            return Err(
                Code::PolicyDenied.because("the wallet's mode has changed since the commit")
            );
        }
        Ok(Transition::release(&fresh, before, self.offer(&fresh).await?, self.now()))
    }

    /// One person's approval of an Action that a grant held. It is of the whole Build, as that was attested.
    pub async fn approve(&self, caller: &Caller, id: &str, revision: u64) -> Result<Action> {
        caller.require_any(&Scope::APPROVING)?;
        let stored = self.current(caller, id).await?;
        check_revision(&stored.record, revision)?;
        let approved = self.check_and_approve(caller, &stored).await;
        if let Err(refusal) = &approved {
            self.audit_refusal(caller, (&stored).into(), refusal).await;
        }
        approved
    }

    async fn check_and_approve(&self, caller: &Caller, stored: &StoredAction) -> Result<Action> {
        if stored.record.held().is_none() {
            return Err(Code::ResultMismatch.at("id", "this Action is not held for the owner"));
        }
        let committed = self.committed(&stored.record).await?;
        let policy = self.require_signable(stored, committed.plan()).await?;
        let able = self.store.standing_approvers(stored, self.now()).await?;
        let is_last = policy.admit_approval(&stored.record, caller, &able)?;
        let steps = committed.plan().all_steps();
        let fresh = committed.recheck(steps, &[], self, self.now()).await?;
        fresh.revalued().map_or(Ok(()), Err)?;
        let next = match is_last {
            true => Transition::approve(&fresh, self.offer(&fresh).await?, self.now()),
            false => stored.record.transition(),
        };
        let next = next.lapsing(&able).decided(DecisionKind::Approved, caller.who(), self.now());
        let saved = self.save(stored, next, None).await?;
        saved.map(|saved| saved.record.action()).ok_or_else(|| {
            Code::RevisionConflict.at("revision", "the Action has just changed; read it again")
        })
    }

    /// Returns the wallet's policy, unless that or the lack of a signer keeps a held Action from being signed.
    pub(crate) async fn require_signable(
        &self,
        stored: &StoredAction,
        plan: &Plan,
    ) -> Result<Policy> {
        let policy = self.policy_of(stored).await?;
        if matches!(policy.mode, Some(Mode::Manual | Mode::ClientAuto)) {
            return Err(Rule::Mode.denies(plan.wallet, "is no longer auto"));
        }
        policy.is_for_signer(plan)?;
        self.require_signer(plan.wallet).await.map(|()| policy)
    }

    async fn offer(&self, fresh: &Fresh<Committed<'_>>) -> Result<Offer> {
        let record = fresh.record();
        let calls = self.calls(fresh.plan(), record.steps(), fresh.evidence()).await?;
        let account = self.account_kind(record)?;
        let baseline = account.baseline(record.wallet(), record.is_sent_by_us()).await?;
        Ok(Offer { calls, baseline: Some(baseline), seconds: self.lifetimes.action_seconds })
    }

    /// Of one of the plan's step groups, whose steps are all messages or all transactions.
    pub(crate) async fn calls(
        &self,
        plan: &Plan,
        steps: Range<usize>,
        fresh: &Evidence,
    ) -> Result<Vec<LegCall>> {
        match plan.messages(steps.clone()) {
            Some(messages) => Ok(messages.into_iter().cloned().map(LegCall::Message).collect()),
            None => self.family(plan.chain_family)?.calls(plan, steps, fresh).await,
        }
    }
}
