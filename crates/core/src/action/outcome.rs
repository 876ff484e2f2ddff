//! An Action's outcome: what the chain showed, set beside what was reviewed.

use std::collections::BTreeSet;

use super::{
    ActionRecord, ActionState, Actual, Leg, LegOutcome, LegStatus, Outcome, Verdict, WalletChanges,
    funds::Fate,
};
use crate::{
    drift,
    evidence::{Effects, Right},
    limits,
};

impl ActionRecord {
    /// Call it once the state is settled.
    pub(super) fn tell_outcome(&mut self) {
        let mut outcome = Outcome::default();
        let has_news =
            self.legs.iter().any(|leg| leg.report.is_some()) || self.state == ActionState::Failed;
        if has_news && self.halts.abandoned.is_none() {
            let legs = self.followed_legs().iter().enumerate();
            outcome.legs = legs.map(|(index, leg)| self.outcome_of(index, leg)).collect();
            // Legs that landed as one transaction cost its fee once.
            let mut counted = BTreeSet::new();
            for leg in outcome.legs.iter_mut().filter(|leg| leg.fee.is_some()) {
                if leg.transaction_id.clone().is_some_and(|id| !counted.insert(id)) {
                    (leg.gas_used, leg.fee) = (None, None);
                }
            }
            self.add_comparison(&mut outcome);
        }
        let (cause, (funds, doubt)) = (self.cause(), self.funds());
        outcome.reason = match (cause, doubt) {
            (Some(cause), Some(doubt)) if cause.contains(&doubt) => Some(cause),
            (Some(cause), Some(doubt)) if !self.state.is_open() => {
                Some(format!("{cause}; {doubt}"))
            }
            (cause, _) if self.state.is_open() => cause,
            (cause, doubt) => cause.or(doubt).or_else(|| Some("every leg succeeded".to_owned())),
        };
        if self.terms.changes_delegate
            && self.legs.iter().any(Leg::is_being_cancelled)
            && self.state == ActionState::Failed
        {
            let warning = "anyone can still apply its authorization, until the wallet sends another transaction";
            let said = outcome.reason.iter().map(String::as_str).chain([warning]);
            outcome.reason = Some(Vec::from_iter(said).join("; "));
        }
        outcome.funds = Some(funds).filter(|_| !self.state.is_open());
        self.outcome = Some(outcome).filter(|outcome| *outcome != Outcome::default());
    }

    pub(super) fn outcome_of(&self, index: usize, leg: &Leg) -> LegOutcome {
        leg.outcome(
            index,
            !self.state.is_open() && matches!(self.fate(index, leg), Fate::InDoubt(_)),
        )
    }

    fn add_comparison(&self, outcome: &mut Outcome) {
        let is_unverified = outcome.legs.iter().any(|leg| leg.status == LegStatus::Unverified);
        outcome.verdict = is_unverified.then_some(Verdict::Unverified);
        let Some(actual) = self.actual.as_ref().map(Actual::measured) else { return };
        let reviewed = Effects::net(self.legs.iter().map(Leg::as_reviewed));
        outcome.simulated = Some(self.wallet_changes(&reviewed));

        let succeeded =
            outcome.legs.iter().filter(|leg| leg.status == LegStatus::Succeeded).count();
        let is_whole = succeeded == self.legs.len();
        let is_cut_short = !is_whole && !self.state.is_open();
        if let Some(actual) = actual {
            let mined = self.legs.iter().filter(|leg| leg.inclusion().is_some());
            let mined = Effects::net(mined.map(Leg::as_reviewed));
            // A wide tolerance lets a bad trade through, and does not make it what was shown.
            let tolerance = self.terms.tolerance_bps.min(limits::WIDE_TOLERANCE_BPS);
            let differences = drift::compare(self.wallet(), &mined, actual, tolerance);
            outcome.differences.extend(differences.into_iter().map(|one| one.message));
            outcome.actual = Some(self.wallet_changes(actual));
        }
        if is_cut_short && succeeded > 0 {
            let count = self.legs.len();
            outcome.differences.push(format!("only {succeeded} of {count} transactions succeeded"));
        }
        if is_cut_short {
            self.add_what_stands(actual, outcome);
        }
        outcome.verdict = match actual {
            None => Some(Verdict::Unverified),
            Some(_) if is_cut_short || !outcome.differences.is_empty() => Some(Verdict::Differs),
            Some(_) => is_whole.then_some(Verdict::AsSimulated),
        };
    }

    /// The net effects of some legs, by their latest simulation.
    pub(super) fn expected_of(&self, counts: fn(&Leg) -> bool) -> Effects {
        Effects::net(self.legs.iter().filter(|leg| counts(leg)).map(|leg| &leg.expected))
    }

    /// Where the chain's record shows no rights, as Solana's does not, the simulation of the legs that succeeded stands in.
    fn add_what_stands(&self, actual: Option<&Effects>, outcome: &mut Outcome) {
        let (wallet, simulated) = (self.wallet(), self.expected_of(Leg::has_succeeded));
        outcome
            .paid
            .extend(actual.into_iter().flat_map(|actual| actual.recipients(wallet)).cloned());
        let rights = actual.filter(|actual| !actual.rights.is_empty()).unwrap_or(&simulated);
        outcome.standing_rights.extend(rights.rights.iter().filter(|one| one.is_given()).cloned());
        let standing = outcome.standing_rights.iter();
        let standing =
            standing.map(|right| format!("{} may still take {}", right.spender, right.shown()));
        outcome.differences.extend(standing);
    }

    fn wallet_changes(&self, effects: &Effects) -> WalletChanges {
        let own = effects.changes.iter().filter(|change| change.account == self.wallet());
        let changed = effects.rights.iter().filter(|right| right.before != right.after);
        WalletChanges {
            balance_changes: own.cloned().collect(),
            approvals: changed.map(Right::approval).collect(),
            debts: effects.debts.clone(),
            positions: effects.positions.clone(),
            unmeasured_rights: effects.unmeasured_rights.clone(),
        }
    }
}
