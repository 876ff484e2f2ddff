//! Commits the reviewed transactions one after another, and follows them to their end.

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use lockgate_core::{
    Address, Code, Family,
    action::{Action, ActionResult, ActionState, LegStatus},
};
use serde_json::json;

use super::{
    Payer,
    batch::{Batch, Built},
    payout::{Payout, Standing},
};
use crate::{
    api::action_path,
    committed::Committed,
    failure::{Exit, Failure, Result},
    follow::{POLL_MILLIS, Patience},
    output::Progress,
    prompt, show,
    sign::{Holder, Turn},
};

/// An earlier run's open Action, which this key is to sign or send.
pub struct Resumed {
    pub committed: Committed,
    pub batch: Batch,
}

pub struct Sender<'a> {
    pub payer: &'a Payer<'a>,
    pub payouts: &'a mut [Payout],
    pub holder: Option<Holder>,
    pub patience: &'a Patience,
    /// How many transactions may be on their way to a block.
    pub window: usize,
    pub progress: Progress,
}

/// In a block, or over. Finality can take many minutes, and the next payment need not wait for it.
fn has_landed(action: &Action) -> bool {
    let legs = action.outcome.as_ref().map_or(&[][..], |outcome| &outcome.legs);
    let is_on_its_way = |status| matches!(status, LegStatus::Waiting | LegStatus::Submitted);
    !action.state.is_open()
        || !(legs.is_empty() || legs.iter().any(|leg| is_on_its_way(leg.status)))
}

fn has_ended(action: &Action) -> bool {
    !action.state.is_open()
}

impl Sender<'_> {
    /// Fails where going on makes no sense. Each payout then still says where it stands.
    pub async fn send(&mut self, resumed: Vec<Resumed>, batches: &[Batch]) -> Result<()> {
        // What is signed already has the wallet's next nonce, so it goes first.
        for Resumed { committed, batch } in resumed {
            self.sign(committed, &batch.members).await?;
        }
        let (mut flying, mut passed_over) = (VecDeque::<&Batch>::new(), BTreeSet::new());
        for (done, batch) in batches.iter().enumerate() {
            self.progress.count("Sending", done, batches.len());
            let payees = self.payees(batch);
            // On Solana the first payment to a payee may open the account that the next one needs.
            let must_wait = |sender: &Self, flying: &VecDeque<&Batch>| {
                flying.len() >= sender.window
                    || (batch.chain.family() == Family::Svm
                        && flying.iter().any(|other| !sender.payees(other).is_disjoint(&payees)))
            };
            while must_wait(self, &flying)
                && let Some(oldest) = flying.pop_front()
            {
                self.wait(&oldest.members, has_landed).await?;
            }
            // A payee's numbers must have no gap, or a later run would not find those behind it.
            if !passed_over.is_disjoint(&payees) {
                let cause = "it waits for an earlier row to the same payee, or is packed with one that does";
                self.set(&batch.members, &Standing::Refused(cause.to_owned()));
                passed_over.extend(payees);
            } else if self.commit(batch).await? {
                flying.push_back(batch);
            } else {
                passed_over.extend(payees);
            }
        }
        if self.patience.no_wait {
            return Ok(());
        }
        for place in 0..self.payouts.len() {
            if let Some(action) = self.payouts[place].action().filter(|action| !has_ended(action)) {
                let shares = |other: &usize| {
                    self.payouts[*other].action().is_some_and(|one| one.id == action.id)
                };
                let members = Vec::from_iter((0..self.payouts.len()).filter(shares));
                self.progress.count("Confirming", place, self.payouts.len());
                self.wait(&members, has_ended).await?;
            }
        }
        Ok(())
    }

    fn payees(&self, batch: &Batch) -> BTreeSet<Address> {
        batch.members.iter().map(|member| self.payouts[*member].row.payment.to).collect()
    }

    fn set(&mut self, members: &[usize], standing: &Standing) {
        members.iter().for_each(|member| self.payouts[*member].standing = standing.clone());
    }

    /// An earlier run's Action counts as this run's once this run has waited for it.
    fn note(&mut self, members: &[usize], action: &Action) {
        self.set(members, &Standing::Committed(Box::new(action.clone())));
    }

    /// Returns whether the rows now have an Action. A refusal that is theirs alone does not stop the list.
    async fn commit(&mut self, reviewed: &Batch) -> Result<bool> {
        let (payer, members) = (self.payer, &reviewed.members);
        let checked = payer.build(self.payouts, members).await;
        let checked =
            checked.and_then(|built| reviewed.require_covers(&built.batch).map(|()| built));
        let Built { sent, build, .. } = match checked {
            Ok(built) => built,
            Err(failure) if failure.api_code() == Some(Code::DuplicateReference) => {
                return Err(self.in_doubt(members, failure));
            }
            Err(failure) => {
                self.set(members, &Standing::Refused(failure.message.clone()));
                let is_theirs = matches!(failure.exit, Exit::Input | Exit::NotPassed)
                    || failure.code == "not_as_reviewed";
                return if is_theirs { Ok(false) } else { Err(failure) };
            }
        };
        let action = match payer.api.commit(build.plan.chain_family, &build.digest, &sent).await {
            Ok(actions) => actions.into_iter().next(),
            Err(failure) if is_final_refusal(&failure) => {
                self.set(members, &Standing::Refused(failure.message));
                return Ok(false);
            }
            Err(failure) => return Err(self.in_doubt(members, failure)),
        };
        let missing = || Failure::from(Code::Internal.because("the commit's answer has no Action"));
        let action = action.ok_or_else(|| self.in_doubt(members, missing()))?;
        self.note(members, &action);
        self.sign(Committed::new(build, action, 0)?, members).await?;
        Ok(true)
    }

    fn in_doubt(&mut self, members: &[usize], failure: Failure) -> Failure {
        let cause = format!(
            "{}. The next run finds out whether it was paid",
            failure.message.trim_end_matches('.')
        );
        if failure.api_code() == Some(Code::DuplicateReference) {
            // Another run is paying this list, and may have paid any of the rest.
            for payout in self.payouts.iter_mut().filter(|payout| payout.is_due()) {
                payout.standing = Standing::InDoubt("another run may have paid it".to_owned());
            }
        }
        self.set(members, &Standing::InDoubt(cause));
        failure
    }

    /// With a key, signs and sends the Action and sees it land.
    async fn sign(&mut self, mut committed: Committed, members: &[usize]) -> Result<()> {
        let Some(holder) = &mut self.holder else { return Ok(()) };
        let (api, started) = (&self.payer.api, Instant::now());
        let landed: Result<()> = async {
            while !has_landed(&committed.action) {
                let turn = holder.advance(api, &mut committed, &mut self.progress).await?;
                if turn != Turn::Again && !has_landed(&committed.action) {
                    require_time_left(self.patience, started, &committed.action)?;
                    committed.refresh(api, POLL_MILLIS).await?;
                }
            }
            Ok(())
        }
        .await;
        let action = &mut committed.action;
        // Left open, it would expire with its funds unknown, and its references could never be used again.
        if let Err(failure) = &landed
            && action.state == ActionState::Pending
            && action.result.is_none()
            && prompt::Standing::read(api, action)
                .await
                .is_ok_and(|one| one.require_no_wallet_asked().is_ok())
            && let Ok(rejected) =
                api.answer(action, ActionResult::Rejected { reason: failure.code.clone() }).await
        {
            *action = rejected;
        }
        self.note(members, action);
        landed
    }

    /// Follows the members' Action until `is_done`, or until it waits for the owner.
    async fn wait(&mut self, members: &[usize], is_done: fn(&Action) -> bool) -> Result<()> {
        let started = Instant::now();
        while let Some(action) = self.payouts[members[0]].action()
            && !is_done(action)
            && action.held.is_none()
        {
            require_time_left(self.patience, started, action)?;
            if started.elapsed() > Duration::from_millis(POLL_MILLIS) {
                let line = self.payouts[members[0]].row.line;
                self.progress.wait(&format!("Line {line}: {}", show::awaited(action)));
            }
            let query = json!({ "wait": POLL_MILLIS, "revision": action.revision });
            let action = self.payer.api.get(&action_path(&action.id)?, &query).await?;
            self.note(members, &action);
        }
        Ok(())
    }
}

/// The server gives these only once it has found that the Build was not committed, and never will be.
fn is_final_refusal(failure: &Failure) -> bool {
    matches!(failure.exit, Exit::NotPassed | Exit::Expired)
        || matches!(failure.api_code(), Some(Code::PolicyDenied | Code::SimulationDrift))
}

fn require_time_left(patience: &Patience, started: Instant, action: &Action) -> Result<()> {
    match started.elapsed() < Duration::from_secs(patience.timeout.0) {
        true => Ok(()),
        false => Err(patience.run_out(action)),
    }
}
