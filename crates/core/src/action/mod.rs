//! Actions: a committed Build's requests, and what became of them.

#![cfg_attr(not(test), deny(clippy::indexing_slicing))]

mod bookings;
mod charge;
mod continuation;
mod decision;
mod funds;
mod intervene;
mod leg;
mod outcome;
mod progress;
mod projection;
mod record;
mod repeat;
mod report;
mod request;
mod result;
mod settle;
#[cfg(test)]
mod tests;
mod transition;
#[allow(clippy::indexing_slicing, reason = "JSON that is indexed past its end reads as null")]
mod upgrade;
mod waiting;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use continuation::{Continuation, ContinuationStatus, RouteState};
pub use decision::{Decision, DecisionKind};
pub use funds::RESTORED;
pub use intervene::Intervention;
pub use leg::{Cancellation, Inclusion, Leg, LegCall, Seen, Sighting, Taker};
pub use record::{ActionRecord, Actual, Baseline, Execution, FORMAT, MeasuredBlock, Offer};
pub use repeat::{Payment, Repeat, Repeats};
pub use report::Reported;
pub use request::{ExecutionKind, Request, SignRequest};
pub use result::{ActionResult, LegReport, ReportedStatus, SignedOutput};
pub use transition::{Change, Event, Transition};
pub use upgrade::upgraded;
pub use waiting::{WaitKind, WaitsFor};

use crate::{
    ActionId, Address, Amount, Digest, Timestamp, Who,
    evidence::{Approval, BalanceChange, Debt, Position, Right, UnmeasuredRight},
    policy::Quorum,
    reference::References,
};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Action {
    pub id: ActionId,
    /// Rises with every change, apart from small steps in `waitsFor`.
    pub revision: u64,
    pub state: ActionState,
    pub request: Request,
    /// What the wallet has reported so far. It is a claim: `outcome` is what the chain showed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<ActionResult>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    /// Of the Build.
    pub digest: Digest,
    pub wallet: Address,
    /// Of the Build.
    #[serde(flatten)]
    pub references: References,
    /// The token that committed it. An earlier release did not record that.
    #[serde(rename = "proposedBy", default, skip_serializing_if = "Option::is_none")]
    pub proposed_by: Option<Who>,
    /// Who has approved, rejected or cancelled it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decision>,
    /// It equals a payment that was open or had just ended when it was committed, and one of the two has no reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeat>,
    /// Set by the server on the way out, and not stored.
    #[serde(rename = "reviewUrl", default, skip_serializing_if = "Option::is_none")]
    pub review_url: Option<String>,
    /// It waits for an earlier Action of its Build, and must not be sent yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub queued: bool,
    /// A grant holds it for the owner's approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held: Option<Held>,
    /// Every Action has it until it has ended.
    #[serde(rename = "waitsFor", default, skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<WaitsFor>,
    /// Why the server's signer has failed or may not raise a fee, since it last signed for this Action.
    #[serde(rename = "signerFailure", default, skip_serializing_if = "Option::is_none")]
    pub signer_failure: Option<String>,
    /// Why no node has taken a transaction that the server sends. It goes once a node has the transaction, or another
    /// version of it is signed.
    #[serde(rename = "sendFailure", default, skip_serializing_if = "Option::is_none")]
    pub send_failure: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// It has completed, and its `continuation` is on the way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continuing: bool,
    /// What came of the rest of the plugin's route. Only a Build's last Action has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continuation: Option<Continuation>,
}

impl Action {
    pub fn review_link(&self, public_url: &str) -> String {
        review_link(public_url, &self.id)
    }

    /// Whether nothing more is expected of it.
    pub fn has_ended(&self) -> bool {
        !self.state.is_open() && !self.continuing
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Held {
    /// The field of the grant that the Build does not fit.
    pub rule: String,
    /// One line for each rule that is broken.
    pub reason: String,
    /// How many different people must approve it.
    #[serde(default)]
    pub approvals: Quorum,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ActionState {
    Pending,
    Submitted,
    Completed,
    Rejected,
    Expired,
    Failed,
}

impl ActionState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Submitted)
    }
}

impl std::fmt::Display for ActionState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// What the chain showed, beside what was simulated.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Outcome {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub legs: Vec<LegOutcome>,
    /// Every ended Action has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub funds: Option<Funds>,
    /// Why it ended as it did, and what is in doubt. Every ended Action has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<String>,
    /// The wallet's net changes on chain, without network fees.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actual: Option<WalletChanges>,
    /// The same for all of the Action's steps, as they were reviewed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulated: Option<WalletChanges>,
    /// When it ended with only some legs done: what others received from those.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paid: Vec<BalanceChange>,
    /// Then also the approvals that those legs gave and did not use up.
    #[serde(rename = "standingRights", default, skip_serializing_if = "Vec::is_empty")]
    pub standing_rights: Vec<Right>,
}

/// Whether an Action's steps took effect. Fees are left aside.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Funds {
    /// None did, and none can. Only then is it safe to pay again.
    NotMoved,
    Moved,
    /// Some did, and the others cannot.
    PartlyMoved,
    /// Lockgate cannot tell. Look at the chain before you pay again.
    Unknown,
}

impl std::fmt::Display for Funds {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Every leg succeeded, within the Build's tolerance and within 5% of what was reviewed.
    AsSimulated,
    Differs,
    /// The node cannot show what happened.
    Unverified,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WalletChanges {
    pub balance_changes: Vec<BalanceChange>,
    pub approvals: Vec<Approval>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub debts: Vec<Debt>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub positions: Vec<Position>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmeasured_rights: Vec<UnmeasuredRight>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LegOutcome {
    pub id: String,
    pub status: LegStatus,
    /// After a speed-up or a cancellation, the replacement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transaction_id: Option<String>,
    /// Every id that the leg has had, when there were several.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attempts: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gas_used: Option<Amount>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fee: Option<Amount>,
    /// The Action has ended, and this leg may have moved funds all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
    /// What the wallet changed, within what is allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum LegStatus {
    /// The wallet has not reported it.
    Waiting,
    /// The wallet says that it did not send it.
    NotSent,
    /// Not sent, because a leg before it did not succeed.
    Skipped,
    Submitted,
    /// In a block that is not final yet.
    Mined,
    /// In a wallet's batch that the node cannot look into.
    Unverified,
    Succeeded,
    Failed,
    /// It can no longer land.
    Cancelled,
    /// The reported transaction is not this leg.
    Mismatch,
}

pub fn review_link(public_url: &str, id: &str) -> String {
    format!("{public_url}/review/{id}")
}

/// `leg_1` for index 0.
pub fn leg_id(index: usize) -> String {
    format!("leg_{}", index + 1)
}
