//! One step of an Action: its call, what it should do, and what the wallet and the chain have said of it.

use serde::{Deserialize, Serialize};

use super::{
    Intervention, LegOutcome, LegReport, LegStatus, ReportedStatus, intervene::CANCELLED, leg_id,
};
use crate::{
    Amount,
    build::{EvmTransaction, MessageAction},
    evidence::Effects,
    submission::{Place, Signed},
    svm::SvmTransaction,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leg {
    pub call: LegCall,
    /// Its effects in its latest simulation.
    pub expected: Effects,
    /// The same as they were reviewed, where that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewed: Option<Effects>,
    pub expected_fee: Amount,
    /// The most that it may cost in fees when our signer signs it.
    pub fee_cap: Amount,
    /// The latest word on it of whoever sends it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<LegReport>,
    /// A wallet was asked to send it and never answered. This is noted only as the Action ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unanswered: bool,
    /// Every transaction id reported for it, with what the chain last showed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<Sighting>,
    /// The versions that we send, oldest first. They share one place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signed: Vec<Signed>,
    /// What the owner has asked our signer to do about it, until that is signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<Intervention>,
    /// The empty transactions that we signed for the same place, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cancellations: Vec<Signed>,
    /// The ids of earlier versions, whose place went to another Action of ours.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub displaced: Vec<String>,
}

/// A step as a wallet is shown it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LegCall {
    Evm(EvmTransaction),
    Svm(SvmTransaction),
    Message(MessageAction),
}

/// What the chain shows for one transaction id that was reported for one leg.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub leg: usize,
    pub reported_id: String,
    /// The transaction that took its place.
    pub replaced_by: Option<String>,
    /// `None` where that one may be the leg in another form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taker: Option<Taker>,
    /// If that one is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancellation: Option<Cancellation>,
    /// Remembered, since a node forgets a transaction that was replaced.
    pub place: Option<Place>,
    pub seen: Seen,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cancellation {
    pub block: u64,
    pub fee: Amount,
}

/// What is known of a transaction that took a leg's place and is not the leg.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Taker {
    /// From the wallet to itself, with no data: a cancellation.
    Empty,
    /// Ours, for another Action: a node that lagged let us give both the same place.
    OtherAction,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Seen {
    Unseen,
    /// It is not this leg.
    Mismatch(String),
    /// It waits to be mined.
    Pending,
    /// It was mined and may hold the leg, but the node cannot show that.
    Unverified(String),
    /// It can never land.
    Cancelled(String),
    Included(Inclusion),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inclusion {
    pub block: u64,
    /// While this block stands, so does the verdict. `None` where it must be made anew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block_hash: Option<String>,
    /// The transaction that holds it, where it is a user operation or a Safe's proposal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    /// Its place in the block, where the node tells.
    pub index: Option<u64>,
    pub is_final: bool,
    pub failure: Option<String>,
    /// The chain undid it. Any other failure is only a contract's word, and funds may have moved all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_reverted: bool,
    pub gas_used: Option<Amount>,
    pub fee: Option<Amount>,
    /// What the wallet changed, within what is allowed.
    pub note: Option<String>,
}

impl Sighting {
    pub fn unseen(leg: usize, reported_id: String) -> Self {
        Self {
            leg,
            reported_id,
            replaced_by: None,
            taker: None,
            cancellation: None,
            place: None,
            seen: Seen::Unseen,
        }
    }

    pub fn current_id(&self) -> &str {
        self.replaced_by.as_deref().unwrap_or(&self.reported_id)
    }

    /// What a block explorer finds it by.
    pub fn transaction_id(&self) -> &str {
        match &self.seen {
            Seen::Included(Inclusion { within: Some(id), .. }) => id,
            _ => self.current_id(),
        }
    }
}

impl Seen {
    /// Whatever may still land outweighs what cannot.
    fn weight(&self) -> u8 {
        match self {
            Self::Mismatch(_) => 0,
            Self::Cancelled(_) => 1,
            Self::Unseen => 2,
            Self::Included(Inclusion { failure: Some(_), .. }) => 3,
            Self::Pending => 4,
            Self::Unverified(_) => 5,
            Self::Included(_) => 6,
        }
    }
}

impl LegCall {
    pub fn evm(&self) -> Option<&EvmTransaction> {
        if let Self::Evm(transaction) = self { Some(transaction) } else { None }
    }

    pub fn svm(&self) -> Option<&SvmTransaction> {
        if let Self::Svm(transaction) = self { Some(transaction) } else { None }
    }
}

impl Leg {
    pub(super) fn new(call: LegCall, expected: Effects) -> Self {
        Self {
            call,
            expected,
            reviewed: None,
            expected_fee: Amount::ZERO,
            fee_cap: Amount::ZERO,
            report: None,
            is_unanswered: false,
            sightings: vec![],
            signed: vec![],
            asked: None,
            cancellations: vec![],
            displaced: vec![],
        }
    }

    pub(super) fn as_reviewed(&self) -> &Effects {
        self.reviewed.as_ref().unwrap_or(&self.expected)
    }

    /// The place that our versions of it share.
    pub fn place(&self) -> Option<Place> {
        self.signed.last()?.place
    }

    /// The sighting that says most about the leg.
    pub fn best(&self) -> Option<&Sighting> {
        self.sightings.iter().max_by_key(|sighting| sighting.seen.weight())
    }

    /// Our own versions, and the transactions that the chain showed to carry it. No other Action may claim them.
    pub fn claimed_ids(&self) -> impl Iterator<Item = &str> {
        let carries = |sighting: &&Sighting| {
            matches!(sighting.seen, Seen::Pending | Seen::Included(_) | Seen::Unverified(_))
        };
        let ours = self.bids().map(|signed| signed.id.as_str());
        self.sightings.iter().filter(carries).map(Sighting::current_id).chain(ours)
    }

    /// Our versions that the node lacks, newest first.
    pub fn missing_at_node(&self) -> impl Iterator<Item = &Signed> {
        self.signed.iter().rev().take_while(|signed| {
            let mut sightings = self.sightings.iter();
            sightings.any(|seen| seen.reported_id == signed.id && seen.seen == Seen::Unseen)
        })
    }

    /// It is mined and did not fail, though its block may not be final.
    pub fn has_succeeded(&self) -> bool {
        self.inclusion().is_some_and(|inclusion| inclusion.failure.is_none())
    }

    /// Another Action of ours has taken the place of all our versions for good. Any other transaction there is the
    /// key holder's, who may have meant it to cancel or to correct this leg.
    pub(super) fn is_displaced(&self) -> bool {
        self.place().is_some()
            && self.sightings.iter().all(|sighting| {
                matches!(sighting.seen, Seen::Cancelled(_))
                    && sighting.taker == Some(Taker::OtherAction)
            })
    }

    /// No node has shown our latest version or cancellation, and none of them has landed.
    pub(super) fn is_untaken(&self) -> bool {
        let Some(latest) = self.signed.last() else { return false };
        let is_absent = |sighting: &Sighting| {
            sighting.reported_id == latest.id
                && matches!(sighting.seen, Seen::Unseen | Seen::Cancelled(_))
        };
        let is_contested = !self.cancellations.is_empty() && self.is_replaceable();
        is_contested || self.inclusion().is_none() && self.sightings.iter().any(is_absent)
    }

    pub fn inclusion(&self) -> Option<&Inclusion> {
        match &self.best()?.seen {
            Seen::Included(inclusion) => Some(inclusion),
            _ => None,
        }
    }

    /// The empty transaction that took its place for good.
    fn cancellation(&self) -> Option<Cancellation> {
        self.best().filter(|best| matches!(best.seen, Seen::Cancelled(_)))?.cancellation
    }

    /// What it has cost in fees, once it or its cancellation is mined.
    pub fn fee_paid(&self) -> Option<Amount> {
        self.inclusion().map_or(self.cancellation().map(|empty| empty.fee), |mined| mined.fee)
    }

    pub fn status(&self) -> LegStatus {
        match self.best().map(|sighting| &sighting.seen) {
            None if self
                .report
                .as_ref()
                .is_some_and(|report| report.status == ReportedStatus::Skipped) =>
            {
                LegStatus::Skipped
            }
            None if self.report.is_some() => LegStatus::NotSent,
            None => LegStatus::Waiting,
            Some(Seen::Unseen | Seen::Pending) => LegStatus::Submitted,
            Some(Seen::Mismatch(_)) => LegStatus::Mismatch,
            Some(Seen::Unverified(_)) => LegStatus::Unverified,
            Some(Seen::Cancelled(_)) => LegStatus::Cancelled,
            Some(Seen::Included(Inclusion { is_final: false, .. })) => LegStatus::Mined,
            Some(Seen::Included(Inclusion { failure: Some(_), .. })) => LegStatus::Failed,
            Some(Seen::Included(_)) => LegStatus::Succeeded,
        }
    }

    /// A wallet also says `failed` when a node took the transaction and its answer was lost, so that is no decline.
    pub(super) fn is_declined(&self) -> bool {
        let status = self.report.as_ref().map(|report| report.status);
        matches!(status, Some(ReportedStatus::Rejected | ReportedStatus::Skipped))
    }

    pub fn is_in_flight(&self) -> bool {
        matches!(self.status(), LegStatus::Submitted | LegStatus::Mined | LegStatus::Unverified)
    }

    pub(super) fn has_gone_wrong(&self) -> bool {
        matches!(
            self.status(),
            LegStatus::Skipped | LegStatus::NotSent | LegStatus::Mismatch | LegStatus::Cancelled
        ) || self.inclusion().is_some_and(|inclusion| inclusion.failure.is_some())
    }

    pub(super) fn outcome(&self, index: usize, in_doubt: bool) -> LegOutcome {
        let reason = match self.best().map(|sighting| &sighting.seen) {
            _ if self.cancellation().is_some() && self.is_being_cancelled() => {
                Some(CANCELLED.to_owned())
            }
            Some(Seen::Mismatch(reason) | Seen::Unverified(reason) | Seen::Cancelled(reason)) => {
                Some(reason.clone())
            }
            Some(Seen::Included(inclusion)) => inclusion.failure.clone(),
            Some(Seen::Unseen | Seen::Pending) => None,
            None => self.report.as_ref().map(|report| match &report.reason {
                Some(reason) if in_doubt => {
                    format!("declined: {}", crate::text::inert(reason, 1000))
                }
                None if in_doubt => "it was reported as declined".to_owned(),
                Some(reason) => format!("not sent: {}", crate::text::inert(reason, 1000)),
                None => "the wallet did not send it".to_owned(),
            }),
        };
        let inclusion = self.inclusion();
        let attempts: Vec<_> = self
            .displaced
            .iter()
            .chain(self.sightings.iter().map(|sighting| &sighting.reported_id))
            .cloned()
            .collect();
        LegOutcome {
            in_doubt,
            id: leg_id(index),
            attempts: if attempts.len() > 1 || !self.displaced.is_empty() {
                attempts
            } else {
                vec![]
            },
            status: self.status(),
            transaction_id: self.best().map(|sighting| sighting.transaction_id().to_owned()),
            block: inclusion
                .map(|mined| mined.block)
                .or(self.cancellation().map(|empty| empty.block)),
            gas_used: inclusion.and_then(|inclusion| inclusion.gas_used),
            fee: self.fee_paid(),
            note: inclusion.and_then(|inclusion| match self.is_being_cancelled() {
                true => Some("it was mined before the owner's cancellation".to_owned()),
                false => inclusion.note.clone(),
            }),
            reason,
        }
    }
}
