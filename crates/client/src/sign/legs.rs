//! Transactions that the wallet sends itself: one at a time, each after the one before has succeeded.

use lockgate_core::{
    Code,
    action::{ActionResult, LegOutcome, LegReport, LegStatus, ReportedStatus, Request, leg_id},
    build::Broadcaster,
};

use super::{
    Holder, Turn, answer, evm,
    journal::{Journal, Signed},
    node::{Fate, Node},
    not_as_built, svm,
};
use crate::{
    api::Api,
    committed::Committed,
    failure::{Failure, Result},
    output::Progress,
    prompt,
    show::{Sheet, Tone},
};

impl Holder {
    pub(super) async fn next_leg(
        &self,
        api: &Api,
        committed: &mut Committed,
        mut journal: Journal,
        progress: &mut Progress,
    ) -> Result<Turn> {
        let node = self.nodes.get(committed.step.chain);
        let node = (node.filter(|_| committed.step.broadcaster == Broadcaster::Wallet))
            .ok_or_else(|| Failure::not_signed("the server sends this Action, not the wallet"))?;
        let legs = committed.action.outcome.clone().unwrap_or_default().legs;
        let has_succeeded = |leg: &&LegOutcome| {
            matches!(leg.status, LegStatus::Mined | LegStatus::Succeeded) && leg.reason.is_none()
        };
        let leg = legs.iter().take_while(has_succeeded).count();
        let step = committed.steps.start + leg;
        if step >= committed.steps.end {
            return Ok(Turn::Done);
        }
        let once_sent = if step + 1 == committed.steps.end { Turn::Done } else { Turn::Later };
        let reported = legs.get(leg).map(|leg| (leg.status, leg.transaction_id.as_deref()));
        let signed = match reported {
            Some((LegStatus::Submitted, Some(id))) => match journal.find(step, id) {
                Some(ours) if node.fate(id).await? == Fate::Unknown => {
                    match journal.sent(step) {
                        Some(_) => self.require_mode(api).await?,
                        None => self.require_wanted(api, &committed.action).await?,
                    }
                    ours
                }
                _ => return Ok(once_sent),
            },
            None | Some((LegStatus::Waiting, _)) => {
                if legs.iter().skip(leg).any(|later| later.status != LegStatus::Waiting) {
                    return Err(Failure::not_signed(
                        "a later transaction has been reported already",
                    ));
                }
                let before = leg.checked_sub(1).and_then(|leg| legs[leg].transaction_id.as_deref());
                if let Some(id) = before
                    && node.fate(id).await? != Fate::Succeeded
                {
                    return Ok(Turn::Later);
                }
                self.require_wanted(api, &committed.action).await?;
                let elsewhere = before.filter(|id| journal.find(step - 1, id).is_none());
                let signed = match journal.sent(step) {
                    Some(sent) => Some(sent),
                    None => match self.signed_leg(node, committed, leg, elsewhere).await {
                        // Another signer may have reported and sent this leg since the Action was read.
                        Err(_) if prompt::has_moved_on(api, &committed.action).await? => {
                            return Ok(Turn::Again);
                        }
                        signed => signed?,
                    },
                };
                let Some(signed) = signed else { return Ok(Turn::Later) };
                journal.add(step, &signed)?;
                // Claimed only now, so that a leg that this signer refuses stays open to other wallets.
                if !prompt::claim(api, &committed.action, leg).await?
                    || !answer(api, committed, report(leg, &signed)).await?
                {
                    return Ok(Turn::Again);
                }
                signed
            }
            Some(_) => return Ok(Turn::Done),
        };
        let is_first = journal.sent(step).is_none();
        if !journal.mark_sent(step, &signed.id)? {
            return Err(Failure::not_signed("another transaction has been sent for this step"));
        }
        node.send(&signed).await?;
        if is_first {
            let mut sheet = Sheet::default();
            sheet.whole("Sent", Tone::Plain, &signed.id);
            progress.tell(&sheet);
        }
        Ok(once_sent)
    }

    /// `None` if it is too early. `elsewhere` is the leg before, if another signer sent that.
    async fn signed_leg(
        &self,
        node: &Node,
        committed: &Committed,
        leg: usize,
        elsewhere: Option<&str>,
    ) -> Result<Option<Signed>> {
        let (build, step) = (&committed.build, committed.steps.start + leg);
        let evidence = (build.evidence.as_ref())
            .ok_or_else(|| Code::BuildNotSimulated.because("the Build has no evidence"))?;
        match (node, &committed.action.request) {
            (Node::Evm(rpc), Request::ExecuteEvm { transactions, .. }) => {
                evm::require_as_built(&build.plan, &committed.steps, transactions)?;
                let leg = evm::Leg { rpc, transaction: &transactions[leg], evidence, step };
                leg.sign(&self.key, self.max_fee.as_ref(), elsewhere).await.map(Some)
            }
            (Node::Svm(node), Request::ExecuteSvm { transactions, .. }) => {
                let offered = transactions.iter().map(|one| &one.unsigned_transaction_base64);
                let mut checked = svm::checked(Some(node), committed, offered.collect()).await?;
                let last_height = transactions[leg].last_valid_block_height;
                svm::sign_to_send(node, &self.key, committed, checked.swap_remove(leg), last_height)
                    .await
            }
            _ => Err(not_as_built("it is for another chain family")),
        }
    }
}

fn report(leg: usize, signed: &Signed) -> ActionResult {
    let report = LegReport {
        id: leg_id(leg),
        status: ReportedStatus::Submitted,
        transaction_id: Some(signed.id.clone()),
        signed_transaction_base64: None,
        reason: None,
    };
    ActionResult::Submitted { legs: vec![report] }
}
