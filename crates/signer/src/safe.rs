//! A key that acts for a Safe: as its module, or as a proposer to its owners.

use std::sync::Arc;

use async_trait::async_trait;
use lockgate_core::{
    Address, Code, Result,
    clearance::{Cleared, Signature, Signer},
};

struct ForSafe {
    safe: Address,
    key: Arc<dyn Signer>,
}

/// It signs that Safe's batches and nothing else: no message, and no transaction for its own address.
pub fn for_safe(safe: Address, key: Arc<dyn Signer>) -> Arc<dyn Signer> {
    Arc::new(ForSafe { safe, key })
}

#[async_trait]
impl Signer for ForSafe {
    fn wallet(&self) -> Address {
        self.safe
    }

    async fn sign(&self, cleared: &Cleared<'_>) -> Result<Vec<Signature>> {
        if (cleared.wallet(), cleared.key()) != (self.safe, self.key.wallet()) {
            let cause = format!("{} is a Safe, and its key here signs only its batches", self.safe);
            return Err(Code::PolicyDenied.because(cause));
        }
        self.key.sign(cleared).await
    }
}
