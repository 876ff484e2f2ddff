//! What is left to do for an Action's legs.

use super::{ActionRecord, Execution, Leg, LegStatus, SignedOutput};

impl ActionRecord {
    /// The legs that are followed on chain. Those that are only signed are not.
    pub fn followed_legs(&self) -> &[Leg] {
        match &self.execution {
            Execution::WalletSends { .. } | Execution::Hosted { .. } => &self.legs,
            Execution::WalletSigns { is_hosted: true, outputs, .. } if !outputs.is_empty() => {
                &self.legs
            }
            _ => &[],
        }
    }

    /// What was signed and is not ours to send.
    pub(super) fn handed_out(&self) -> &[SignedOutput] {
        match &self.execution {
            Execution::WalletSigns { is_hosted: false, outputs, .. } => outputs,
            Execution::Venue { withheld, .. } => withheld,
            _ => &[],
        }
    }

    pub(super) fn is_signed(&self) -> bool {
        !self.handed_out().is_empty() || self.legs.iter().any(|leg| !leg.sightings.is_empty())
    }

    /// Whether anyone could yet sign a part of it. A leg that has gone wrong may come right with a reorganisation.
    pub fn has_something_to_sign(&self) -> bool {
        self.state.is_open()
            && !self.is_withdrawn()
            && self.legs.iter().any(|leg| leg.report.is_none())
    }

    /// Whether our signer still has a leg of it to sign, now or after the one in flight.
    pub fn awaits_signer(&self) -> bool {
        self.authority().lets_signer_sign()
            && self.has_something_to_sign()
            && !self.is_queued()
            && !self.legs.iter().any(Leg::has_gone_wrong)
    }

    /// How many of its legs our signer may yet be asked for, once it is released.
    pub fn unsigned_legs(&self) -> usize {
        let is_ours = self.has_something_to_sign() && !self.is_for_key_holder();
        self.submitted_legs().iter().filter(|leg| is_ours && leg.report.is_none()).count()
    }

    /// The leg to sign now: every one before it has been mined and has succeeded.
    pub fn leg_to_sign(&self) -> Option<usize> {
        let (index, next) = self.legs.iter().enumerate().find(|(_, leg)| !leg.has_succeeded())?;
        (self.awaits_signer() && next.report.is_none()).then_some(index)
    }

    /// The signed legs that have yet to land and may be sent.
    pub fn legs_to_send(&self) -> impl Iterator<Item = (usize, &Leg)> {
        let next = self.legs.iter().position(|leg| !leg.has_succeeded());
        self.legs.iter().enumerate().filter(move |(index, leg)| {
            // A place keeps the order itself, and one left empty would block the wallet.
            let is_due = leg.place().is_some() || Some(*index) == next;
            let is_due = is_due && !self.is_given_up();
            leg.status() == LegStatus::Submitted && !leg.signed.is_empty() && is_due
        })
    }

    /// Whether any reported transaction still has to be followed on chain.
    pub fn is_in_flight(&self) -> bool {
        self.legs.iter().any(Leg::is_in_flight)
    }

    /// Whether the mined legs are final and must be measured before the Action can end.
    pub fn awaits_measurement(&self) -> bool {
        self.actual.is_none()
            && !self.is_in_flight()
            && self.legs.iter().any(|leg| leg.inclusion().is_some())
    }
}
