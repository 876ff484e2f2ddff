//! Findings: what a reviewer should know beyond the amounts. `docs/evidence.md` explains each.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Error};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub code: FindingCode,
    pub severity: Severity,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingCode {
    StepFailed,
    LogsTruncated,
    Untraced,
    UnknownFee,
    EventMismatch,
    SilentBalanceChange,
    TransferFee,
    UnmeasuredAsset,
    EnvironmentDependent,
    ControlChange,
    NoCodeAtTarget,
    RecipientIsToken,
    UnlimitedApproval,
    SpenderIsEoa,
    ForeignDomain,
    UnmeteredMessage,
    OpaqueHash,
    PermanentDelegate,
    TransferHook,
    HighFee,
    DurableNonce,
    StaleBlockhash,
    MissingSignature,
    ControlledFundsLeave,
    NeedsConfirmation,
    UnmeasuredRight,
    UnmeasuredPosition,
    UnspendableRecipient,
    WideTolerance,
    DelegateCall,
    LookalikeAddress,
    LookalikeAsset,
    ForeignAccount,
    RepeatedPayment,
    HighLoss,
    UnknownPrice,
}

impl Finding {
    /// For blindness that is new since the commit or the review. It may pass, and must not end a payment.
    pub fn as_outage(&self) -> Error {
        Code::ChainUnavailable
            .because(format!("the node now shows less than it did; try again. {}", self.message))
    }
}

impl std::fmt::Display for FindingCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl FindingCode {
    pub fn severity(self) -> Severity {
        match self {
            Self::LogsTruncated | Self::Untraced => Severity::Info,
            Self::StepFailed
            | Self::UnknownFee
            | Self::EventMismatch
            | Self::SilentBalanceChange
            | Self::TransferFee
            | Self::NoCodeAtTarget
            | Self::UnlimitedApproval
            | Self::PermanentDelegate
            | Self::TransferHook
            | Self::HighFee
            | Self::StaleBlockhash
            | Self::MissingSignature
            | Self::UnmeasuredPosition
            | Self::ForeignAccount
            | Self::RepeatedPayment
            | Self::UnknownPrice
            | Self::UnmeteredMessage => Severity::Warning,
            Self::UnmeasuredAsset
            | Self::EnvironmentDependent
            | Self::ControlChange
            | Self::RecipientIsToken
            | Self::SpenderIsEoa
            | Self::ForeignDomain
            | Self::DurableNonce
            | Self::ControlledFundsLeave
            | Self::NeedsConfirmation
            | Self::UnmeasuredRight
            | Self::UnspendableRecipient
            | Self::WideTolerance
            | Self::HighLoss
            | Self::DelegateCall
            | Self::LookalikeAddress
            | Self::LookalikeAsset
            | Self::OpaqueHash => Severity::Critical,
        }
    }

    /// It tells of what the node would not show, and not of the step.
    pub fn is_blindness(self) -> bool {
        matches!(self, Self::UnknownFee | Self::Untraced)
    }

    pub fn at(self, step: u32, message: impl Into<String>) -> Finding {
        Finding { code: self, severity: self.severity(), message: message.into(), step: Some(step) }
    }
}
