//! What the chain showed, set beside what was reviewed.

use super::{ActionRecord, Actual, Leg, LegOutcome, LegStatus, Outcome, Verdict, WalletChanges};
use crate::{
    drift,
    evidence::{Effects, Right},
    limits,
};

impl ActionRecord {
    /// Call it once the Action's state is settled.
    pub(super) fn outcome(&self, legs: Vec<LegOutcome>, reason: Option<String>) -> Outcome {
        let is_unverified = legs.iter().any(|leg| leg.status == LegStatus::Unverified);
        let verdict = is_unverified.then_some(Verdict::Unverified);
        let mut outcome = Outcome { legs, reason, verdict, ..Outcome::default() };
        let Some(measurement) = &self.actual else { return outcome };
        let reviewed = self.reviewed.as_ref().unwrap_or(&self.expected);
        outcome.simulated = Some(self.wallet_changes(&Effects::net(reviewed)));

        let succeeded =
            outcome.legs.iter().filter(|leg| leg.status == LegStatus::Succeeded).count();
        let is_whole = succeeded == self.legs.len();
        let is_cut_short = !is_whole && !self.action.state.is_open();
        let actual = match measurement {
            Actual::Measured(actual) => Some(actual),
            Actual::Unverifiable => None,
        };
        if let Some(actual) = actual {
            let mined = self.net_of(reviewed, |leg| leg.inclusion().is_some());
            // A wide tolerance lets a bad trade through, and does not make it what was shown.
            let tolerance = self.tolerance_bps.min(limits::WIDE_TOLERANCE_BPS);
            let differences = drift::compare(self.action.wallet, &mined, actual, tolerance);
            outcome.differences.extend(differences.into_iter().map(|one| one.message));
            outcome.actual = Some(self.wallet_changes(actual));
        }
        if is_cut_short && succeeded > 0 {
            let count = self.legs.len();
            outcome.differences.push(format!("only {succeeded} of {count} transactions succeeded"));
        }
        if is_cut_short {
            self.add_what_stands(actual, &mut outcome);
        }
        outcome.verdict = match actual {
            None => Some(Verdict::Unverified),
            Some(_) if is_cut_short || !outcome.differences.is_empty() => Some(Verdict::Differs),
            Some(_) => is_whole.then_some(Verdict::AsSimulated),
        };
        outcome
    }

    fn net_of(&self, steps: &[Effects], counts: impl Fn(&Leg) -> bool) -> Effects {
        let steps = steps.iter().zip(&self.legs).filter(|(_, leg)| counts(leg));
        Effects::net(Vec::from_iter(steps.map(|(effects, _)| effects)))
    }

    /// Where the chain's record shows no rights, as Solana's does not, the simulation of the legs that succeeded stands in.
    fn add_what_stands(&self, actual: Option<&Effects>, outcome: &mut Outcome) {
        let (wallet, simulated) =
            (self.action.wallet, self.net_of(&self.expected, Leg::has_succeeded));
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
        let own = effects.changes.iter().filter(|change| change.account == self.action.wallet);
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
