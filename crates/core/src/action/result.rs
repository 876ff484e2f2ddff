//! What a wallet reports. It is a claim until the chain, or the signature itself, settles it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::leg_id;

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

impl LegReport {
    pub(super) fn new(index: usize, status: ReportedStatus, reason: Option<String>) -> Self {
        let id = leg_id(index);
        Self { id, status, transaction_id: None, signed_transaction_base64: None, reason }
    }
}

impl ActionResult {
    /// Without the claims that something was not sent, or `None` if it makes no other.
    pub(super) fn without_declines(self) -> Option<Self> {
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
