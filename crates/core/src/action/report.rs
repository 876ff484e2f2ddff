//! A wallet's report. It is a claim until the chain, or the signature itself, settles it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ActionRecord, ActionState, Request, Seen, Sighting, leg_id};
use crate::{
    Code, Error, Result, Timestamp, family::ChainFamily, limits, policy::Authority,
    signing::Signed, text,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum ActionResult {
    Submitted {
        legs: Vec<LegReport>,
    },
    Signed {
        outputs: Vec<SignedOutput>,
    },
    Rejected {
        #[serde(default, deserialize_with = "crate::json::or_default")]
        reason: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LegReport {
    /// `leg_1` for the first transaction of the Action's request.
    pub id: String,
    pub status: ReportedStatus,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transaction_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_transaction_base64: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReportedStatus {
    Submitted,
    Rejected,
    Failed,
    Skipped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SignedOutput {
    /// `payload_1` for the first payload.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_transaction_base64: Option<String>,
}

/// A report that fits its Action and has yet to be checked.
#[derive(Debug, Clone)]
pub struct Reported {
    record: ActionRecord,
    /// The legs that gained a transaction id, with that id.
    new_ids: Vec<(usize, String)>,
    was_over: bool,
}

fn mismatch(field: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
    Code::ResultMismatch.at(field, cause)
}

impl ActionResult {
    /// Without the claims that something was not sent, or `None` if it makes no other.
    fn without_declines(self) -> Option<Self> {
        match self {
            Self::Submitted { mut legs } if !legs.is_empty() => {
                legs.retain(|leg| {
                    leg.status == ReportedStatus::Submitted || leg.transaction_id.is_some()
                });
                (!legs.is_empty()).then_some(Self::Submitted { legs })
            }
            Self::Rejected { .. } => None,
            other => Some(other),
        }
    }
}

impl ActionRecord {
    /// The report as it was meant if its legs were counted within what is still on offer, as a client does
    /// that got only the remaining legs from a repeated commit. `None` if that would change nothing.
    pub fn renumbered(&self, result: &ActionResult) -> Option<ActionResult> {
        let ActionResult::Submitted { legs } = result else { return None };
        let waiting: Vec<_> =
            (0..self.legs.len()).filter(|index| self.legs[*index].report.is_none()).collect();
        let renumber = |report: &LegReport| {
            let position = (0..waiting.len()).find(|position| {
                leg_id(*position) == report.id && report.transaction_id.is_some()
            })?;
            Some(LegReport { id: leg_id(waiting[position]), ..report.clone() })
        };
        let renumbered = legs.iter().map(renumber).collect::<Option<Vec<_>>>()?;
        (renumbered != *legs).then_some(ActionResult::Submitted { legs: renumbered })
    }

    /// Takes a report down, if it fits. The caller has checked the revision.
    pub fn reported(&self, result: ActionResult, family: &dyn ChainFamily) -> Result<Reported> {
        self.reported_with(result, |id| family.transaction_id(id))
    }

    pub(super) fn reported_with(
        &self,
        result: ActionResult,
        canonical_id: impl Fn(&str) -> Result<String, String>,
    ) -> Result<Reported> {
        let mut reported = Reported {
            record: self.clone(),
            new_ids: vec![],
            was_over: !self.action.state.is_open(),
        };
        if matches!(result, ActionResult::Rejected { .. }) && self.is_signed() {
            return Err(mismatch(
                "result.status",
                "this Action has been signed, so only the chain can end it",
            ));
        }
        // A decline would say for certain that nothing was sent, and hide why the Action ended.
        let result =
            if self.withdrawn.is_some() { result.without_declines() } else { Some(result) };
        let Some(result) = result else { return Ok(reported) };
        let result = match (result, &self.action.request) {
            (ActionResult::Rejected { reason }, _) => {
                limits::check_text("result.reason", &reason)?;
                // Should one leg turn up on chain after all, the others stay rejected.
                for (index, leg) in reported.record.legs.iter_mut().enumerate() {
                    let (id, status) = (leg_id(index), ReportedStatus::Rejected);
                    leg.report = Some(LegReport {
                        id,
                        status,
                        transaction_id: None,
                        signed_transaction_base64: None,
                        reason: None,
                    });
                }
                ActionResult::Rejected { reason }
            }
            _ if self.authority != Authority::KeyHolder || (self.is_hosted && self.is_signed()) => {
                return Err(mismatch(
                    "result",
                    "this server signs or sends for this Action, so it awaits no result",
                ));
            }
            _ if self.baseline.is_none() => {
                return Err(mismatch(
                    "result",
                    "this Action has not been released: the one before it has not completed",
                ));
            }
            _ if self.action.state == ActionState::Completed => {
                return Err(mismatch("result", "this Action has already completed"));
            }
            (ActionResult::Signed { .. }, _) if let Some(cause) = &self.withdrawn => {
                return Err(mismatch("result", format!("this Action has ended: {cause}")));
            }
            (ActionResult::Signed { outputs }, Request::Sign(request)) => {
                ActionResult::Signed { outputs: in_payload_order(outputs, request.payloads.len())? }
            }
            (ActionResult::Signed { .. }, _) => {
                return Err(mismatch(
                    "result.status",
                    "this Action asks to execute, so its result is \"submitted\"",
                ));
            }
            (ActionResult::Submitted { .. }, Request::Sign(_)) => {
                return Err(mismatch(
                    "result.status",
                    "this Action asks for signatures, so its result is \"signed\"",
                ));
            }
            (ActionResult::Submitted { legs }, _) => {
                reported.take_legs(legs, canonical_id)?;
                // Its caller may have paid the rest in another way, and a revocation since has passed it over.
                if matches!(self.action.state, ActionState::Failed | ActionState::Rejected) {
                    reported
                        .record
                        .withdrawn
                        .get_or_insert_with(|| "it had ended when this was reported".into());
                }
                ActionResult::Submitted {
                    legs: reported
                        .record
                        .legs
                        .iter()
                        .filter_map(|leg| leg.report.clone())
                        .collect(),
                }
            }
        };
        reported.record.action.result = Some(result);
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

impl Reported {
    fn take_legs(
        &mut self,
        reports: Vec<LegReport>,
        canonical_id: impl Fn(&str) -> Result<String, String>,
    ) -> Result<()> {
        if reports.is_empty() {
            return Err(Error::invalid("result.legs", "is empty; report at least one leg"));
        }
        let mut unreported: Vec<_> = (0..self.record.legs.len()).collect();
        for (position, mut report) in reports.into_iter().enumerate() {
            let field = |name| format!("result.legs[{position}].{name}");
            let Some(at) = unreported.iter().position(|index| leg_id(*index) == report.id) else {
                let (id, count) = (text::quoted(&report.id), self.record.legs.len());
                return Err(mismatch(
                    field("id"),
                    format!("{id} is repeated or is not one of leg_1 to leg_{count}"),
                ));
            };
            let index = unreported.swap_remove(at);
            for (name, text) in [
                ("reason", &report.reason),
                ("signedTransactionBase64", &report.signed_transaction_base64),
            ] {
                limits::check_text(field(name), text.as_deref().unwrap_or_default())?;
            }
            let id = report.transaction_id.as_deref().map(&canonical_id).transpose();
            report.transaction_id =
                id.map_err(|cause| Error::invalid(field("transactionId"), cause))?;

            let leg = &mut self.record.legs[index];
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
                    self.record.actual = None;
                }
                _ => {}
            }
            leg.report = Some(report);
        }
        Ok(())
    }

    /// The record as it would be, for the chain family to look at.
    pub fn record(&self) -> &ActionRecord {
        &self.record
    }

    /// The signatures that the chain family must verify before [`Self::accept`], if the report has any.
    pub fn outputs(&self) -> Option<&[SignedOutput]> {
        match &self.record.action.result {
            Some(ActionResult::Signed { outputs }) => Some(outputs),
            _ => None,
        }
    }

    /// Takes on the sending of transactions that the key holder signed.
    pub fn to_send(mut self, transactions: Vec<Signed>) -> Result<Self> {
        if self.was_over && !transactions.is_empty() {
            return Err(mismatch(
                "result",
                "this Action has ended, so this server will not send it; make a new Build",
            ));
        }
        for (index, signed) in transactions.into_iter().enumerate() {
            self.record = self.record.with_signed(index, signed);
        }
        Ok(self)
    }

    /// Refuses the report if the chain contradicts it.
    ///
    /// When the node is down, pass no sightings: the report is then kept, since a forgotten leg would be offered again.
    pub fn accept(self, sightings: Vec<Sighting>, now: Timestamp) -> Result<ActionRecord> {
        let record = self.record.observed(sightings, now);
        let verdicts: Vec<_> = self
            .new_ids
            .iter()
            .map(|(index, id)| (leg_id(*index), objection(&record.legs[*index], id, self.was_over)))
            .collect();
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
        Ok(record)
    }
}

/// Why the chain contradicts a new transaction id for a leg.
fn objection(leg: &super::Leg, id: &str, was_over: bool) -> Option<String> {
    let new = leg.sightings.iter().find(|sighting| sighting.reported_id == id)?;
    let is_rival = |other: &Sighting| {
        matches!(other.seen, Seen::Pending | Seen::Included(_))
            && other.nonce.zip(new.nonce).is_some_and(|(one, other)| one != other)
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
