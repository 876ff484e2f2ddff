//! Signing for a venue: what our signer signs goes to the plugin's awaiting tool, and we send nothing.
//!
//! ```text
//! simulate again ─▶ drift, policy, budget ─▶ sign ─▶ store, as `completed` ─▶ the route reads the store
//!                                                      │
//!                the policy is asked again here; a "no" discards the signatures unseen
//! ```

use lockgate_core::{Result, signing::ClearedForVenue};
use lockgate_store::StoredAction;

use crate::{Pipeline, clock, send::Progress};

impl Pipeline {
    /// Outputs that were not stored reach nobody, so after a crash or a lost race only one set exists.
    pub(crate) async fn signed_for_venue(&self, stored: &StoredAction) -> Result<Progress> {
        let record = &stored.record;
        // A revocation ends it even while the node is down.
        self.policy_of(stored).await?.confirm(record, clock::now())?;
        let build = self.store.committed_build(&record.action.digest).await?;
        let family = self.family(record.chain.family())?;
        let fresh = self.rechecked(&build, record.steps.clone()).await?;
        let request = family.request(&build.plan, record.steps.clone(), &fresh).await?;
        let (policy, now) = (self.policy_of(stored).await?, clock::now());
        let cleared = ClearedForVenue::new(&build, record, &fresh, request, family, &policy, now)?;
        let outputs =
            self.signers.ask(cleared.wallet(), |signer| signer.sign_for_venue(&cleared)).await?;
        let saved = self.save(stored, cleared.signed(outputs, clock::now())?, None).await?;
        Ok(saved.map_or(Progress::Unchanged, |_| Progress::Saved))
    }
}
