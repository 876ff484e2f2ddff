//! Actions that our signer signs for a venue. They have no legs: we never learn whether a signature is used.

use super::{ActionRecord, Request, SignedOutput};
use crate::{
    Asset,
    evidence::Evidence,
    policy::{Authority, Spend},
};

impl ActionRecord {
    pub fn awaits_signer_for_venue(&self) -> bool {
        matches!(self.authority, Authority::Grant { .. } | Authority::Owner)
            && self.action.state.is_open()
            && !self.action.queued
            && !self.is_hosted
    }

    /// Takes in what the simulation before the signatures showed, since that is what the budget must cover.
    pub(crate) fn about_to_sign_for_venue(&self, request: Request, fresh: &Evidence) -> Self {
        let mut next = match request {
            Request::ExecuteSvm { transactions, .. } => self.with_svm_transactions(transactions),
            _ => self.clone(),
        };
        next.expect_from(0, fresh);
        next.expected_fees = self.steps.clone().map(|index| fresh.fee_of(index)).collect();
        next
    }

    /// All or nothing: budget comes back only if the Action ended unsigned.
    pub(super) fn spend_for_venue(&self) -> Spend {
        if !self.action.state.is_open() && self.withheld.is_empty() {
            return Spend::default();
        }
        let mut spend = Spend::peak(self.action.wallet, &self.expected);
        spend.add(self.chain, Asset::Native, self.fee_caps.iter().copied().sum());
        spend
    }
}

impl SignedOutput {
    /// The signed bytes, or else the signature.
    pub(super) fn artifact(&self) -> Option<&str> {
        self.signed_transaction_base64.as_deref().or(self.signature.as_deref())
    }
}
