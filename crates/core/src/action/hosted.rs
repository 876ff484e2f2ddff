//! Actions whose transactions we send: which leg is due, and what they cost a grant.

use super::{
    ActionRecord, ActionResult, Actual, Baseline, Leg, LegReport, LegStatus, ReportedStatus,
    Request, Seen, Sighting, leg_id,
};
use crate::{
    Asset, Result, Timestamp,
    build::EvmTransaction,
    evidence::{Effects, Evidence},
    family::Reception,
    policy::{Authority, Spend},
    signing::{Signed, Unsigned},
};

const REFUSED: &str = "the node refused the transaction";

impl Leg {
    pub(super) fn has_succeeded(&self) -> bool {
        self.inclusion().is_some_and(|inclusion| inclusion.failure.is_none())
    }

    /// A transaction that is none of its own has finally used its nonce, so none of its own can land.
    fn is_displaced(&self) -> bool {
        let is_own = |id: &String| self.signed.iter().any(|signed| signed.id == *id);
        self.signed.iter().any(|signed| signed.envelope.is_some())
            && self.sightings.iter().all(|sighting| {
                matches!(sighting.seen, Seen::Cancelled(_))
                    && !sighting.replaced_by.as_ref().is_some_and(is_own)
            })
    }

    /// No node has shown its latest transaction, and none of them has landed.
    fn is_untaken(&self) -> bool {
        let Some(latest) = self.signed.last() else { return false };
        let is_absent = |sighting: &Sighting| {
            sighting.reported_id == latest.id
                && matches!(sighting.seen, Seen::Unseen | Seen::Cancelled(_))
        };
        self.inclusion().is_none() && self.sightings.iter().any(is_absent)
    }

    /// What the node lacks, newest first. The older ones matter when it will not take the newest.
    pub fn missing_at_node(&self) -> impl Iterator<Item = &Signed> {
        self.signed.iter().rev().take_while(|signed| {
            let mut sightings = self.sightings.iter();
            sightings.any(|seen| seen.reported_id == signed.id && seen.seen == Seen::Unseen)
        })
    }
}

impl ActionRecord {
    pub fn evm_transactions(&self) -> &[EvmTransaction] {
        match &self.action.request {
            Request::ExecuteEvm { transactions, .. } => transactions,
            _ => &[],
        }
    }

    /// Whether our signer still has a leg of it to sign, now or after the one in flight.
    pub fn awaits_signer(&self) -> bool {
        matches!(self.authority, Authority::Grant { .. } | Authority::Owner)
            && self.action.state.is_open()
            && !self.action.queued
            && self.withdrawn.is_none()
            && self.legs.iter().any(|leg| leg.report.is_none())
            && !self.legs.iter().any(Leg::has_gone_wrong)
    }

    /// The leg to sign now: every one before it has been mined and has succeeded.
    pub fn leg_to_sign(&self) -> Option<usize> {
        let next = self.legs.iter().position(|leg| !leg.has_succeeded())?;
        (self.awaits_signer() && self.legs[next].report.is_none()).then_some(next)
    }

    /// The signed legs that have yet to land and may be sent.
    pub fn legs_to_send(&self) -> impl Iterator<Item = (usize, &Leg)> {
        let next = self.legs.iter().position(|leg| !leg.has_succeeded());
        self.legs.iter().enumerate().filter(move |(index, leg)| {
            // A nonce keeps the order itself, and one left unused would block the wallet.
            let is_due = |signed: &Signed| signed.envelope.is_some() || Some(*index) == next;
            leg.status() == LegStatus::Submitted && leg.signed.last().is_some_and(is_due)
        })
    }

    /// Takes in what the simulation before a signature showed, since that is what the budget must cover.
    pub(crate) fn about_to_sign(&self, leg: usize, unsigned: &Unsigned, fresh: &Evidence) -> Self {
        let mut next = self.clone();
        next.expect_from(leg, fresh);
        next.expected_fees[leg] = fresh.fee_of(self.steps.start + leg);
        match (&mut next.action.request, unsigned) {
            (Request::ExecuteEvm { transactions, .. }, Unsigned::Evm { transaction, .. }) => {
                transactions[leg] = transaction.clone();
                // The wallet's nonce may have gone back since the release. Our own transaction must not be
                // taken for an older one and given up while it can land.
                next.baseline = Some(Baseline { nonce: Some(0), ..Baseline::default() });
            }
            (Request::ExecuteSvm { transactions, .. }, Unsigned::Svm(transaction)) => {
                transactions[leg] = transaction.clone()
            }
            _ => {}
        }
        next
    }

    pub(crate) fn with_signed(mut self, index: usize, signed: Signed) -> Self {
        self.legs.resize_with(self.legs.len().max(index + 1), Leg::default);
        let nonce = signed.envelope.map(|envelope| envelope.nonce);
        self.legs[index]
            .sightings
            .push(Sighting { nonce, ..Sighting::unseen(index, signed.id.clone()) });
        self.write_report(index, ReportedStatus::Submitted, Some(signed.id.clone()), None);
        self.legs[index].signed.push(signed);
        self.action.signer_failure = None;
        self.action.send_failure = None;
        self
    }

    /// Notes what came of sending a leg's latest transaction. The first reason stays, since reasons quote numbers that
    /// change with each block and every change is a revision. Only an outage gives way, to a refusal.
    pub fn sent(&self, reception: &Result<Reception>) -> Self {
        let mut next = self.clone();
        let shown = &mut next.action.send_failure;
        match reception {
            Ok(Reception::Taken) => *shown = None,
            Ok(Reception::Refused(reason)) => {
                shown.take_if(|shown| !shown.starts_with(REFUSED));
                shown.get_or_insert_with(|| format!("{REFUSED}: {reason}"));
            }
            Err(outage) => {
                shown.get_or_insert_with(|| outage.message.replace("; try again", ""));
            }
        }
        next
    }

    fn write_report(
        &mut self,
        index: usize,
        status: ReportedStatus,
        transaction_id: Option<String>,
        reason: Option<String>,
    ) {
        self.legs[index].report = Some(LegReport {
            id: leg_id(index),
            status,
            transaction_id,
            signed_transaction_base64: None,
            reason,
        });
        if self.authority != Authority::KeyHolder {
            self.write_result();
        }
    }

    fn write_result(&mut self) {
        let legs: Vec<_> = self.legs.iter().filter_map(|leg| leg.report.clone()).collect();
        self.action.result = (!legs.is_empty()).then_some(ActionResult::Submitted { legs });
    }

    /// No further leg will be signed. Those in flight are still followed.
    pub fn stopped(&self, reason: String, now: Timestamp) -> Self {
        if !self.is_hosted {
            return self.abandoned(format!("not signed: {reason}"));
        }
        let mut next = self.clone();
        if let Some(index) = self.legs.iter().position(|leg| leg.report.is_none()) {
            next.write_report(index, ReportedStatus::Failed, None, Some(reason));
        }
        next.observed(vec![], now)
    }

    /// What follows from the chain for the legs that we send.
    pub(super) fn carry_on(&mut self) {
        self.carry_on_after_failure();
        // On an Action that has ended, it stays to say why the transaction never landed.
        if !self.legs.iter().any(Leg::is_untaken) {
            self.action.send_failure = None;
        }
    }

    fn carry_on_after_failure(&mut self) {
        let is_ours = matches!(self.authority, Authority::Grant { .. } | Authority::Owner);
        let Some(wrong) = self.legs.iter().position(Leg::has_gone_wrong).filter(|_| is_ours) else {
            return;
        };
        let (leg, later) = (&self.legs[wrong], wrong + 1..self.legs.len());
        let goes_on = self.withdrawn.is_none()
            && self.legs[later.clone()].iter().all(|leg| leg.report.is_none());
        if leg.is_displaced() && goes_on {
            let displaced = leg
                .displaced
                .iter()
                .cloned()
                .chain(leg.signed.iter().map(|signed| signed.id.clone()))
                .collect();
            self.legs[wrong] = Leg { displaced, ..Leg::default() };
            self.write_result();
        } else if !leg.is_in_flight() {
            for index in
                later.filter(|index| self.legs[*index].report.is_none()).collect::<Vec<_>>()
            {
                self.write_report(
                    index,
                    ReportedStatus::Skipped,
                    None,
                    Some(format!("skipped, as {} did not succeed", leg_id(wrong))),
                );
            }
        }
    }

    /// The owner lets a held Action go, with a request made from a fresh simulation. It uses no budget.
    pub fn approved(
        &self,
        request: Request,
        fresh: &Evidence,
        baseline: Baseline,
        now: Timestamp,
    ) -> Self {
        Self { authority: Authority::Owner, ..self.clone() }.released(request, fresh, baseline, now)
    }

    /// What it reserves of its grant while it is open, and what it has spent once it has ended.
    pub fn spend(&self) -> Spend {
        if self.legs.is_empty() {
            return self.spend_for_venue();
        }
        let (wallet, is_open) = (self.action.wallet, self.action.state.is_open());
        // Budget comes back only for a leg that can no longer land.
        let counts =
            |leg: &Leg| is_open || (!leg.signed.is_empty() && leg.status() != LegStatus::Cancelled);
        let counted: Vec<_> = self
            .legs
            .iter()
            .zip(self.expected.iter().zip(&self.fee_caps))
            .filter(|(leg, _)| counts(leg))
            .collect();
        let is_measured = !is_open && counted.iter().all(|(leg, _)| leg.inclusion().is_some());
        let actual = match &self.actual {
            Some(Actual::Measured(actual)) if is_measured => Some(actual),
            _ => None,
        };
        let is_shared = self.blocks.iter().any(|block| block.is_shared);
        // A contract's word that it failed returns nothing: only a revert does, or a measurement of that alone.
        let did_nothing = |leg: &Leg| {
            leg.status() == LegStatus::Failed
                && (leg.inclusion().is_some_and(|mined| mined.has_reverted)
                    || actual.is_some() && !is_shared)
        };
        let has_effects = |leg: &Leg| is_open || !did_nothing(leg);
        let effects =
            || counted.iter().filter(|(leg, _)| has_effects(leg)).map(|(_, (effects, _))| *effects);
        let mut spend = Spend::peak(wallet, effects());

        if let Some(actual) = actual {
            // The real net outflow takes the simulated one's place. What one leg paid and another received stays
            // charged, and so does an allowance that stood for a while.
            let simulated = Spend::outflow(wallet, [&Effects::net(effects())]);
            let mut settled = Spend::outflow(wallet, [actual]);
            for (&(chain, cost), peak) in &spend.0 {
                settled.add(chain, cost, peak.saturating_sub(simulated.of(chain, cost)));
            }
            settled.raise_to(&Spend::peak(wallet, [actual]));
            if is_shared {
                settled.raise_to(&spend);
            }
            spend = settled;
        }
        for (leg, (_, cap)) in counted {
            // A cap of nothing means that a venue paid.
            let paid = leg
                .inclusion()
                .and_then(|inclusion| inclusion.fee)
                .filter(|_| !is_open && !cap.is_zero());
            spend.add(self.chain, Asset::Native, paid.unwrap_or(*cap));
        }
        spend
    }
}
