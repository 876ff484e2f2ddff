//! What an open Action waits for.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ActionRecord, Execution, Intervention, Leg, LegStatus, Seen, leg_id};
use crate::{Awaited, policy::Authority};

const WAY_OUT: &str = "; the owner can speed it up or cancel it";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct WaitsFor {
    pub kind: WaitKind,
    /// It follows "waits for".
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    EarlierAction,
    Approval,
    Wallet,
    /// The wallet's earlier Actions and transactions go first.
    Turn,
    StuckNonce,
    LowerFees,
    Signer,
    Node,
    Block,
    SafeOwners,
    Cancellation,
    Finality,
    Route,
}

impl ActionRecord {
    pub(super) fn waits_for(&self) -> Option<WaitsFor> {
        let mut legs = self.legs.iter().enumerate();
        let unmined = legs.find(|(_, leg)| leg.is_in_flight() && leg.status() != LegStatus::Mined);
        let (kind, message) = match (unmined, self.authority()) {
            _ if self.due_route().is_some() => (WaitKind::Route, "the rest of its route".into()),
            _ if !self.state.is_open() => return None,
            _ if self.is_queued() => (WaitKind::EarlierAction, "the Action before it".into()),
            (_, Authority::Held { approvals, .. }) if !approvals.is_one() => {
                let given = self.approvers().count();
                (WaitKind::Approval, format!("the approval of {approvals} people ({given} so far)"))
            }
            (_, Authority::Held { .. }) => (WaitKind::Approval, "the owner's approval".into()),
            _ if let Some(awaited) = self.awaited => awaited.told(),
            (Some((index, leg)), _) => self.of_unmined(&leg_id(index), leg),
            (None, Authority::KeyHolder) if self.has_something_to_sign() => {
                (WaitKind::Wallet, "the wallet to sign".into())
            }
            _ if self.awaits_signer() => {
                self.of_signer().unwrap_or_else(|| Awaited::OwnTransactions.told())
            }
            _ if self.is_in_flight() => (WaitKind::Finality, "its block to be final".into()),
            _ => (WaitKind::Node, "the node to show what it did".into()),
        };
        Some(WaitsFor { kind, message })
    }

    /// It shows a cause for our signer's not getting on with it.
    pub fn is_hindered(&self) -> bool {
        self.awaited.is_some() || self.signer_failure().is_some()
    }

    pub fn signer_failure(&self) -> Option<&str> {
        match &self.execution {
            Execution::Hosted { signer_failure, .. } | Execution::Venue { signer_failure, .. } => {
                signer_failure.as_deref()
            }
            _ => None,
        }
    }

    fn of_signer(&self) -> Option<(WaitKind, String)> {
        Some((WaitKind::Signer, format!("the server's signer: {}", self.signer_failure()?)))
    }

    fn of_unmined(&self, id: &str, leg: &Leg) -> (WaitKind, String) {
        let send_failure = match &self.execution {
            Execution::Hosted { send_failure, .. }
            | Execution::WalletSigns { send_failure, .. } => send_failure.as_deref(),
            _ => None,
        };
        let seen = leg.best().map(|sighting| &sighting.seen);
        let is_replaced = leg.sightings.iter().any(|sighting| sighting.replaced_by.is_some());
        match (seen, leg.asked) {
            (Some(Seen::Unverified(_)), _) => {
                (WaitKind::Node, format!("a node that can trace {id}; the owner can give up on it"))
            }
            _ if is_replaced => {
                (WaitKind::Finality, format!("the transaction that replaced {id} to be final"))
            }
            (_, Some(asked)) => self.of_signer().unwrap_or_else(|| {
                let act = match asked {
                    Intervention::Cancel => format!("cancel {id}"),
                    _ => format!("speed up {id}, once no earlier transaction is stuck"),
                };
                (WaitKind::Signer, format!("the server's signer to {act}"))
            }),
            _ if let Some(failure) = send_failure => {
                let can_ask =
                    matches!(self.execution, Execution::Hosted { .. }) && leg.is_replaceable();
                let way_out = if can_ask && !leg.is_being_cancelled() { WAY_OUT } else { "" };
                (WaitKind::Node, format!("a node to take {id} ({failure}){way_out}"))
            }
            _ if *self.authority() == Authority::SafeOwners => {
                let nonce = leg.place().map_or(0, |place| place.0);
                let or = if leg.is_being_cancelled() {
                    ", or the rejection that was proposed for it"
                } else {
                    ""
                };
                (
                    WaitKind::SafeOwners,
                    format!("the Safe's owners to execute its transaction {nonce}{or}"),
                )
            }
            _ if leg.is_being_cancelled() => (
                WaitKind::Cancellation,
                format!(
                    "a block with either {id} or its cancellation, after any earlier transaction of the wallet"
                ),
            ),
            _ if let Some(failure) = self.signer_failure() => {
                (WaitKind::Block, format!("a block with {id} ({failure}){WAY_OUT}"))
            }
            (Some(Seen::Unseen), _) if !self.is_sent_by_us() => (
                WaitKind::Block,
                format!(
                    "a block with {id}, which the node has not seen yet (if it never does, the owner can give up)"
                ),
            ),
            _ => (WaitKind::Block, format!("a block with {id}")),
        }
    }
}

impl Awaited {
    fn told(self) -> (WaitKind, String) {
        let (kind, what) = match self {
            Self::OwnTransactions => {
                let what = "its turn at the server's signer, after the wallet's earlier Actions";
                return (WaitKind::Turn, what.to_owned());
            }
            Self::StuckNonce(_) => (
                WaitKind::StuckNonce,
                "the owner to speed up or cancel an earlier Action, or for that to land",
            ),
            Self::Node | Self::Outage => (WaitKind::Node, "the node"),
            Self::Service => (WaitKind::Node, "the bundler, the paymaster or the Safe service"),
            Self::LowerFees => (WaitKind::LowerFees, "lower fees"),
        };
        (kind, format!("{what}: {self}"))
    }
}
