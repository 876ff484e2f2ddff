//! The rest of a plugin's route, which runs at most once after its Build's last Action has completed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{ActionRecord, ActionState, Leg, Sighting};
use crate::{Timestamp, build::Build};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Continuation {
    pub status: ContinuationStatus,
    /// What the last tool returned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The route needs another signature: review and commit this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build: Option<Box<Build>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum ContinuationStatus {
    Completed,
    Failed,
    /// A tool may have run, in whole or in part. It is not run again.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RouteState {
    Waiting,
    /// Whoever runs it keeps moving this time ahead. Once it has passed, they have died.
    Running {
        alive_until: Timestamp,
    },
}

impl Continuation {
    pub fn without_result(status: ContinuationStatus, error: impl Into<String>) -> Self {
        Self { status, result: None, error: Some(error.into()), build: None }
    }
}

impl ActionRecord {
    /// Where the route stands, once its time has come.
    pub fn due_route(&self) -> Option<RouteState> {
        self.route.filter(|_| self.state == ActionState::Completed)
    }

    /// What each step of a completed Action gives a route: its transaction id, signature or signed bytes.
    pub fn artifacts(&self) -> Vec<String> {
        let landed = self.legs.iter().filter_map(Leg::best).map(Sighting::transaction_id);
        let signed = self.handed_out().iter().filter_map(|output| {
            output.signed_transaction_base64.as_deref().or(output.signature.as_deref())
        });
        landed.chain(signed).map(str::to_owned).collect()
    }
}
