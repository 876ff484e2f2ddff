//! Writing refusals to the audit log.

use lockgate_core::{
    ActionId, Address, Caller, Code, Digest, Error, build::Build, policy::Needs,
    reference::References, text,
};
use lockgate_store::{AuditEntry, AuditEvent, StoredAction};

use crate::Pipeline;

const SUMMARY_CHARS: usize = 200;

/// What was refused, as far as it is known to be genuine.
#[derive(Default)]
pub(crate) struct Subject<'a> {
    build: Option<&'a Build>,
    wallet: Option<Address>,
    app: Option<String>,
    digest: Option<Digest>,
    action: Option<ActionId>,
    references: References,
}

impl<'a> From<&'a Build> for Subject<'a> {
    fn from(build @ Build { plan, digest, .. }: &'a Build) -> Self {
        let app = Some(plan.origin.app.clone());
        Self {
            build: Some(build),
            wallet: Some(plan.wallet),
            app,
            digest: Some(digest.clone()),
            action: None,
            references: plan.references.clone(),
        }
    }
}

impl From<&StoredAction> for Subject<'_> {
    fn from(StoredAction { record, app, .. }: &StoredAction) -> Self {
        Self {
            build: None,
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
    pub(crate) async fn audit_refusal(
        &self,
        caller: &Caller,
        subject: Subject<'_>,
        refusal: &Error,
    ) {
        if refusal.code.may_pass() {
            return;
        }
        let detail = |name| Some(refusal.details.as_ref()?[name].as_str()?.to_owned());
        let (rule, grant, message) = (detail("rule"), detail("grant"), refusal.message.clone());
        let Subject { build, wallet, app, digest, action, references } = subject;
        let simulated = build.and_then(|build| Some((&build.plan, build.evidence.as_ref()?)));
        let summary =
            simulated.map(|(_, evidence)| text::inert(&evidence.summary.title, SUMMARY_CHARS));
        let denied = simulated.filter(|_| refusal.code == Code::PolicyDenied);
        let needs = denied.map(|(plan, evidence)| Needs::of(plan, evidence).into());
        let event =
            AuditEvent::Refusal { code: refusal.code, rule, message, grant, summary, needs };
        let (at, actor, by) = (self.now(), caller.token.to_string(), Some(caller.who()));
        let entry = AuditEntry { at, actor, by, wallet, digest, action, references, event };
        // The store has logged its error.
        drop(self.store.log_refusal(&caller.account, app.as_deref(), &entry).await);
    }
}
