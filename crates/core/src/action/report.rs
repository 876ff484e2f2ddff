//! Taking a wallet's report down, and refusing one that does not fit its Action or the chain.

use super::{
    ActionRecord, ActionResult, ActionState, Event, Execution, Leg, LegReport, ReportedStatus,
    Seen, Sighting, SignedOutput, Transition, intervene::CANCELLED, leg_id,
};
use crate::{Code, Error, Result, Timestamp, limits, submission::Signed, text};

/// A report that fits its Action and has yet to be checked.
#[derive(Debug, Clone)]
pub struct Reported<'a> {
    next: Transition<'a>,
    /// The legs that gained a transaction id, with that id.
    new_ids: Vec<(usize, String)>,
    unverified: Vec<SignedOutput>,
}

fn mismatch(field: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
    Code::ResultMismatch.at(field, cause)
}

impl ActionRecord {
    /// The report as it was meant if its legs were counted within what is still on offer, as a client does
    /// that got only the remaining legs from a repeated commit. `None` if that would change nothing.
    pub fn renumbered(&self, result: &ActionResult) -> Option<ActionResult> {
        let ActionResult::Submitted { legs } = result else { return None };
        let waiting = self.followed_legs().iter().enumerate();
        let waiting = Vec::from_iter(waiting.filter(|(_, leg)| leg.report.is_none()));
        let renumber = |report: &LegReport| {
            let (_, (index, _)) = waiting.iter().enumerate().find(|(position, _)| {
                leg_id(*position) == report.id && report.transaction_id.is_some()
            })?;
            Some(LegReport { id: leg_id(*index), ..report.clone() })
        };
        let renumbered = legs.iter().map(renumber).collect::<Option<Vec<_>>>()?;
        (renumbered != *legs).then_some(ActionResult::Submitted { legs: renumbered })
    }

    /// Takes a report down, if it fits. The caller has checked the revision.
    pub fn report(
        &self,
        result: ActionResult,
        canonical_id: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Reported<'_>> {
        let mut reported =
            Reported { next: self.transition(), new_ids: vec![], unverified: vec![] };
        let refuse = |field, cause: &str| Err(mismatch(field, cause));
        if matches!(result, ActionResult::Rejected { .. }) && self.is_signed() {
            let cause = "this Action has been signed, so only the chain can end it";
            return refuse("result.status", cause);
        }
        // A decline would say for certain that nothing was sent, and hide why the Action ended.
        // After a cancel it is just what the owner waits to hear.
        let is_distrusted = self.withdrawal().is_some_and(|cause| cause != CANCELLED);
        let result = if is_distrusted { result.without_declines() } else { Some(result) };
        let Some(result) = result else { return Ok(reported) };
        match (result, &self.execution) {
            (ActionResult::Rejected { reason }, _) => {
                limits::check_text("result.reason", &reason)?;
                let next = &mut reported.next.to;
                next.halts.rejected = Some(reason);
                // Should one leg turn up on chain after all, the others stay rejected.
                for (index, leg) in next.legs.iter_mut().enumerate() {
                    leg.report = Some(LegReport::new(index, ReportedStatus::Rejected, None));
                }
            }
            _ if !self.is_for_key_holder() || (self.is_sent_by_us() && self.is_signed()) => {
                let cause = "this server signs or sends for this Action, so it awaits no result";
                return refuse("result", cause);
            }
            _ if self.baseline.is_none() => {
                let cause =
                    "this Action has not been released: the one before it has not completed";
                return refuse("result", cause);
            }
            _ if self.state == ActionState::Completed => {
                return refuse("result", "this Action has already completed");
            }
            (ActionResult::Signed { .. }, _) if let Some(cause) = &self.halts.withdrawn => {
                return refuse("result", &format!("this Action has ended: {cause}"));
            }
            (ActionResult::Signed { outputs }, Execution::WalletSigns { .. }) => {
                reported.unverified = in_payload_order(outputs, self.legs.len())?;
            }
            (ActionResult::Submitted { legs }, Execution::WalletSends { .. }) => {
                reported.take_legs(legs, canonical_id)?;
                let halts = &mut reported.next.to.halts;
                halts.rejected = None;
                // Its caller may have paid the rest in another way, and a revocation since has passed it over.
                if matches!(self.state, ActionState::Failed | ActionState::Rejected) {
                    halts
                        .withdrawn
                        .get_or_insert_with(|| "it had ended when this was reported".into());
                }
            }
            (ActionResult::Signed { .. }, _) => {
                let cause = "this Action asks to execute, so its result is \"submitted\"";
                return refuse("result.status", cause);
            }
            (ActionResult::Submitted { .. }, _) => {
                let cause = "this Action asks for signatures, so its result is \"signed\"";
                return refuse("result.status", cause);
            }
        }
        Ok(reported)
    }
}

fn in_payload_order(outputs: Vec<SignedOutput>, payloads: usize) -> Result<Vec<SignedOutput>> {
    let find =
        |number| outputs.iter().find(|output| output.id == format!("payload_{number}")).cloned();
    let ordered =
        (1..=payloads).map(find).collect::<Option<Vec<_>>>().filter(|_| outputs.len() == payloads);
    ordered.ok_or_else(|| {
        mismatch(
            "result.outputs",
            format!("give one output for each of payload_1 to payload_{payloads}"),
        )
    })
}

impl<'a> Reported<'a> {
    fn take_legs(
        &mut self,
        reports: Vec<LegReport>,
        canonical_id: impl Fn(&str) -> Result<String, String>,
    ) -> Result<()> {
        if reports.is_empty() {
            return Err(Error::invalid("result.legs", "is empty; report at least one leg"));
        }
        let (record, events) = (&mut self.next.to, &mut self.next.events);
        let count = record.legs.len();
        let mut unreported = Vec::from_iter(record.legs.iter_mut().enumerate());
        for (position, mut report) in reports.into_iter().enumerate() {
            let field = |name| format!("result.legs[{position}].{name}");
            let Some(at) = unreported.iter().position(|(index, _)| leg_id(*index) == report.id)
            else {
                let id = text::quoted(&report.id);
                return Err(mismatch(
                    field("id"),
                    format!("{id} is repeated or is not one of leg_1 to leg_{count}"),
                ));
            };
            let (index, leg) = unreported.swap_remove(at);
            for (name, text) in [
                ("reason", &report.reason),
                ("signedTransactionBase64", &report.signed_transaction_base64),
            ] {
                limits::check_text(field(name), text.as_deref().unwrap_or_default())?;
            }
            let id = report.transaction_id.as_deref().map(&canonical_id).transpose();
            report.transaction_id =
                id.map_err(|cause| Error::invalid(field("transactionId"), cause))?;

            match &report.transaction_id {
                None if report.status == ReportedStatus::Submitted => {
                    return Err(Error::invalid(
                        field("transactionId"),
                        "is required for a submitted leg",
                    ));
                }
                None if !leg.sightings.is_empty() => {
                    return Err(mismatch(
                        field("status"),
                        "this leg has been sent, so only the chain can end it",
                    ));
                }
                Some(id)
                    if !leg
                        .sightings
                        .iter()
                        .any(|known| known.reported_id == *id || known.current_id() == id) =>
                {
                    if leg.best().is_some_and(|best| matches!(best.seen, Seen::Included(_))) {
                        return Err(mismatch(
                            field("transactionId"),
                            "this leg was already mined as another transaction",
                        ));
                    }
                    if leg.sightings.len() == limits::IDS_PER_LEG {
                        return Err(Code::TooLarge.at(
                            field("transactionId"),
                            format!("a leg takes at most {} ids", limits::IDS_PER_LEG),
                        ));
                    }
                    leg.sightings.push(Sighting::unseen(index, id.clone()));
                    self.new_ids.push((index, id.clone()));
                    record.actual = None;
                    // One transaction of a wallet's batch is reported for several legs.
                    let mut known = self.next.from.legs.iter().flat_map(|leg| &leg.sightings);
                    let event = Event::Signed(Some(id.clone()));
                    if !events.contains(&event) && !known.any(|known| known.reported_id == *id) {
                        events.push(event);
                    }
                }
                _ => {}
            }
            leg.report = Some(report);
        }
        Ok(())
    }

    /// The record as it would be, for the chain family to look at.
    pub fn record(&self) -> &ActionRecord {
        &self.next
    }

    /// The signatures that the chain family must verify, if the report has any. Until then they count for nothing.
    pub fn unverified(&self) -> &[SignedOutput] {
        &self.unverified
    }

    /// Takes the signatures as verified, with their `transactions` where we are to send them.
    pub fn verified(mut self, transactions: Vec<Signed>) -> Result<Self> {
        if !self.next.from.state.is_open() && !transactions.is_empty() {
            let cause = "this Action has ended, so this server will not send it. Do not send it yourself, and pay \
                         again only if its outcome.funds is not_moved";
            return Err(mismatch("result", cause));
        }
        let next = &mut self.next.to;
        next.halts.rejected = None;
        if let Execution::WalletSigns { outputs, .. } = &mut next.execution {
            *outputs = std::mem::take(&mut self.unverified);
        }
        self.next.events.extend(transactions.is_empty().then_some(Event::Signed(None)));
        for (index, signed) in transactions.into_iter().enumerate() {
            self.next = self.next.add_version(index, signed);
        }
        Ok(self)
    }

    /// Refuses the report if the chain contradicts it.
    ///
    /// When the node is down, pass no sightings: the report is then kept, since a forgotten leg would be offered again.
    pub fn accept(self, sightings: Vec<Sighting>, now: Timestamp) -> Result<Transition<'a>> {
        let was_over = !self.next.from.state.is_open();
        let next = self.next.observe(sightings, now);
        let verdict = |(index, id): &(usize, String)| {
            (leg_id(*index), next.legs.get(*index).and_then(|leg| objection(leg, id, was_over)))
        };
        let verdicts = Vec::from_iter(self.new_ids.iter().map(verdict));
        if let Some((leg, Some(cause))) = verdicts.iter().find(|(_, objection)| objection.is_some())
        {
            let fitting: Vec<_> = verdicts
                .iter()
                .filter(|(_, objection)| objection.is_none())
                .map(|(leg, _)| leg.as_str())
                .collect();
            let advice = if fitting.is_empty() {
                String::new()
            } else {
                format!(". Do not send {} again: report that alone", fitting.join(", "))
            };
            return Err(mismatch(format!("result.legs: {leg}"), format!("{cause}{advice}")));
        }
        Ok(next)
    }
}

/// Why the chain contradicts a new transaction id for a leg.
fn objection(leg: &Leg, id: &str, was_over: bool) -> Option<String> {
    let new = leg.sightings.iter().find(|sighting| sighting.reported_id == id)?;
    let is_rival = |other: &Sighting| {
        matches!(other.seen, Seen::Pending | Seen::Included(_))
            && other.place.zip(new.place).is_some_and(|(one, other)| one != other)
    };
    match &new.seen {
        Seen::Mismatch(cause) => Some(format!("{id} is not this leg: {cause}")),
        Seen::Unseen if was_over => Some(format!(
            "this Action has ended and the node has not seen {id}; report it once it has"
        )),
        _ if leg.sightings.iter().any(is_rival) => {
            Some(format!("{id} has another nonce than the transaction already sent for this leg"))
        }
        _ => None,
    }
}
