//! Writing refusals to the audit log.

use lockgate_core::{
    ActionId, Address, Caller, Digest, Error, build::Build, reference::References,
};
use lockgate_store::{AuditEntry, AuditEvent, StoredAction};

use crate::Pipeline;

/// What was refused, as far as it is known to be genuine.
#[derive(Default)]
pub(crate) struct Subject {
    wallet: Option<Address>,
    app: Option<String>,
    digest: Option<Digest>,
    action: Option<ActionId>,
    references: References,
}

impl From<&Build> for Subject {
    fn from(Build { plan, digest, .. }: &Build) -> Self {
        let app = Some(plan.origin.app.clone());
        Self {
            wallet: Some(plan.wallet),
            app,
            digest: Some(digest.clone()),
            action: None,
            references: plan.references.clone(),
        }
    }
}

impl From<&StoredAction> for Subject {
    fn from(StoredAction { record, app, .. }: &StoredAction) -> Self {
        Self {
            wallet: Some(record.wallet()),
            app: Some(app.clone()),
            digest: Some(record.digest().clone()),
            action: Some(record.id().clone()),
            references: record.references().clone(),
        }
    }
}

impl Pipeline {
    /// An outage is no refusal, and failing to write one down must not hide it from the caller.
    pub(crate) async fn audit_refusal(&self, caller: &Caller, subject: Subject, refusal: &Error) {
        if refusal.code.may_pass() {
            return;
        }
        let rule = refusal.details.as_ref().and_then(|details| details["rule"].as_str());
        let (rule, message) = (rule.map(str::to_owned), refusal.message.clone());
        let event = AuditEvent::Refusal { code: refusal.code, rule, message };
        let (Subject { wallet, app, digest, action, references }, actor) =
            (subject, caller.token.to_string());
        let entry = AuditEntry { at: self.now(), actor, wallet, digest, action, references, event };
        // The store has logged its error.
        drop(self.store.log_refusal(&caller.account, app.as_deref(), &entry).await);
    }
}
