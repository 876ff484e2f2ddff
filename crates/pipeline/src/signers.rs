//! This process's signers, beside those of other replicas.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use lockgate_core::{Address, Code, Result, limits, signing::Signer};
use parking_lot::Mutex;

use crate::{Pipeline, clock};

/// How long other replicas get the first look at a wallet whose signer has failed here.
const SHUNNED: Duration = Duration::from_secs(60);
const ANNOUNCEMENTS: Duration = Duration::from_secs(limits::SIGNER_ABSENCE_SECONDS / 5);

pub(crate) struct Signers {
    own: BTreeMap<Address, Arc<dyn Signer>>,
    failed: Mutex<BTreeMap<Address, Instant>>,
}

impl Signers {
    pub fn new(signers: Vec<Arc<dyn Signer>>) -> Self {
        let own = signers.into_iter().map(|signer| (signer.wallet(), signer)).collect();
        Self { own, failed: Mutex::default() }
    }

    /// Without one the Action waits: another replica may have it, or this one after a restart.
    pub fn of(&self, wallet: Address) -> Result<&dyn Signer> {
        self.own.get(&wallet).map(Arc::as_ref).ok_or_else(|| {
            Code::SignerUnavailable.because(format!(
                "the signer for {wallet} is unavailable: a server has no [[signer]] table for it"
            ))
        })
    }

    pub fn note_failure(&self, wallet: Address) {
        self.failed.lock().insert(wallet, Instant::now());
    }

    pub fn shunned(&self) -> Vec<Address> {
        let mut failed = self.failed.lock();
        failed.retain(|_, at| at.elapsed() < SHUNNED);
        failed.keys().copied().collect()
    }
}

impl Pipeline {
    /// Having none anywhere is for the operator to mend, so it is no error to retry.
    pub(crate) async fn require_signer(&self, wallet: Address) -> Result<()> {
        if self.signers.of(wallet).is_ok()
            || self.store.has_signer_somewhere(wallet, clock::now()).await?
        {
            return Ok(());
        }
        Err(Code::PolicyDenied
            .at("wallet", format!("{wallet} is auto, but this server has no signer for it"))
            .with_details(serde_json::json!({ "field": "wallet", "rule": "signer" })))
    }

    /// Tells other replicas which wallets this one signs for, so that they take those wallets' commits.
    pub async fn announce_signers(&self) -> Result<()> {
        if self.store.is_shared() && !self.signers.own.is_empty() {
            let wallets = Vec::from_iter(self.signers.own.keys().copied());
            self.store.announce_signers(&wallets, clock::now()).await?;
        }
        Ok(())
    }

    pub(crate) async fn keep_announcing_signers(&self) {
        loop {
            tokio::time::sleep(ANNOUNCEMENTS).await;
            // The store has logged its error.
            drop(self.announce_signers().await);
        }
    }
}
