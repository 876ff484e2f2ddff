//! Whether an Action moved funds. `not_moved` tells a caller that it may pay again, so it is said only when it is known.

use super::{ActionRecord, Actual, Funds, Leg, LegStatus, Seen, Sighting, Taker, leg_id};
use crate::{drift, policy::Authority};

pub const RESTORED: &str = "the database was restored from a backup, and this may have been sent since; \
                                   look at the chain before you pay again";
const UNREPORTED: &str = "a wallet that had read the request may have sent it, or may still; \
                          look at its history before you pay again";
const HANDED_OUT: &str = "it is signed, and Lockgate does not see what is done with a signature";

pub(super) enum Fate {
    Moved,
    NotMoved,
    InDoubt(String),
}

impl ActionRecord {
    /// With what there is to say beside the cause of its state. One leg in doubt puts the whole in doubt.
    pub(super) fn funds(&self) -> (Funds, Option<String>) {
        if !self.handed_out().is_empty() {
            return (Funds::Unknown, Some(HANDED_OUT.to_owned()));
        }
        let mut moved = 0;
        for (index, leg) in self.legs.iter().enumerate() {
            match self.fate(index, leg) {
                Fate::Moved => moved += 1,
                Fate::NotMoved => {}
                Fate::InDoubt(doubt) => return (Funds::Unknown, Some(doubt)),
            }
        }
        match moved {
            0 => (Funds::NotMoved, None),
            _ if moved == self.legs.len() => (Funds::Moved, None),
            _ => (Funds::PartlyMoved, None),
        }
    }

    pub(super) fn fate(&self, index: usize, leg: &Leg) -> Fate {
        let id = leg_id(index);
        let is_mistaken = leg.sightings.iter().any(|one| matches!(one.seen, Seen::Mismatch(_)));
        match leg.status() {
            LegStatus::Succeeded => Fate::Moved,
            _ if self.halts.is_restored => Fate::InDoubt(RESTORED.to_owned()),
            _ if self.may_be_redone(leg) => Fate::InDoubt(format!(
                "the transaction that replaced {id} may have moved the same funds; \
                 look at it before you pay again"
            )),
            LegStatus::Failed if leg.inclusion().is_some_and(|mined| mined.has_reverted) => {
                Fate::NotMoved
            }
            LegStatus::Failed => self.fate_by_measurement(&id),
            LegStatus::Cancelled if !is_mistaken => Fate::NotMoved,
            LegStatus::Waiting | LegStatus::NotSent | LegStatus::Skipped => {
                self.fate_of_unsent(&id, leg)
            }
            LegStatus::Submitted if self.is_given_up() && self.is_sent_by_us() => {
                let until = match self.authority() {
                    Authority::SafeOwners => {
                        "; have the Safe's owners reject it before you pay again"
                    }
                    _ => " at any time, so to pay again may be to pay twice",
                };
                Fate::InDoubt(format!("{id} is signed and may still land{until}"))
            }
            LegStatus::Submitted if self.is_given_up() => Fate::InDoubt(format!(
                "{id} may still land; have the wallet replace it before you pay again"
            )),
            _ => Fate::InDoubt(format!(
                "something was sent for {id} that the chain does not show to be it; \
                 look at the wallet's history before you pay again"
            )),
        }
    }

    /// Only whoever was to send it knows that it did not.
    fn fate_of_unsent(&self, id: &str, leg: &Leg) -> Fate {
        let was_offered = self.is_for_key_holder() && self.baseline.is_some();
        let is_declined = leg.is_declined() && !self.halts.is_decline_in_doubt;
        if leg.is_unanswered && !self.is_withdrawn() {
            Fate::InDoubt(format!(
                "a wallet was asked for {id} and never answered, so it may have been sent; \
                 look at its history before you pay again"
            ))
        } else if leg.is_unanswered || (was_offered && !is_declined) {
            Fate::InDoubt(UNREPORTED.to_owned())
        } else {
            Fate::NotMoved
        }
    }

    /// Whoever has the key may have edited the leg and sent that in its place. What another leg did is counted there.
    fn may_be_redone(&self, leg: &Leg) -> bool {
        let is_a_leg = |id: &str| self.legs.iter().flat_map(Leg::claimed_ids).any(|own| own == id);
        let is_replaced_by_work = |one: &Sighting| {
            matches!(one.seen, Seen::Cancelled(_))
                && one.place.is_some()
                && one.taker != Some(Taker::Empty)
                && !one.replaced_by.as_deref().is_some_and(is_a_leg)
        };
        // Earlier releases signed a leg anew whoever had displaced it.
        !leg.displaced.is_empty() || leg.sightings.iter().any(is_replaced_by_work)
    }

    /// For a leg whose contract said that it failed, and was not undone.
    fn fate_by_measurement(&self, id: &str) -> Fate {
        let is_ours_alone = !self.blocks.iter().any(|block| block.is_shared);
        let actual = self.actual.as_ref().and_then(Actual::measured).filter(|_| is_ours_alone);
        let is_work_of = |counts: fn(&Leg) -> bool| {
            let (terms, expected) = (&self.terms, self.expected_of(counts));
            actual.is_some_and(|actual| {
                drift::compare(terms.wallet, &expected, actual, terms.tolerance_bps).is_empty()
            })
        };
        if is_work_of(Leg::has_succeeded) {
            Fate::NotMoved
        } else if is_work_of(|leg| leg.inclusion().is_some()) {
            Fate::Moved
        } else {
            Fate::InDoubt(format!(
                "the chain did not undo {id}, so funds may have moved; look at it before you pay again"
            ))
        }
    }
}
