//! What events say beyond an Action's state: refusals and changes of policy, and each Action's summary.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use lockgate_core::{Result, action::review_link, challenge::rfc3339, policy::Mode, text};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::AnyConnection;

use crate::{
    AuditEntry, AuditEvent, Delivery, Store, Subscription, Topic, column, document,
    outbox::{self, Payload},
    rows::{self, ROWS_A_STATEMENT},
    to_document, unavailable,
    writes::Writes,
};

const TEXT_CHARS: usize = 500;

/// Adds an event for each webhook that hears of what the entry tells.
pub(crate) async fn append(
    connection: &mut AnyConnection,
    writes: &mut Writes,
    subscriptions: &[Subscription],
    account: &str,
    entry: &AuditEntry,
) -> Result<()> {
    let (topic, name, mut data) = match &entry.event {
        AuditEvent::Refusal { code, rule, message, .. } => {
            let data = json!({
                "code": code, "rule": rule, "message": text::inert(message, TEXT_CHARS),
                "digest": entry.digest, "action": entry.action, "reference": entry.references.reference,
            });
            (Topic::Refusal, "request.refused", data)
        }
        AuditEvent::ModeChanged { from, mode } => {
            let name = if *mode == Mode::Denied { "wallet.locked" } else { "wallet.mode_changed" };
            (Topic::Wallet, name, json!({ "from": from, "mode": mode }))
        }
        AuditEvent::WalletLinked { mode, .. } => {
            (Topic::Wallet, "wallet.linked", json!({ "mode": mode }))
        }
        AuditEvent::WalletUnlinked => (Topic::Wallet, "wallet.unlinked", json!({})),
        AuditEvent::GrantCreated { grant, terms } => (
            Topic::Grant,
            "grant.created",
            json!({ "grant": grant, "expiresAt": terms.expires_at }),
        ),
        AuditEvent::GrantEdited { grant, terms } => {
            (Topic::Grant, "grant.edited", json!({ "grant": grant, "expiresAt": terms.expires_at }))
        }
        AuditEvent::ApprovalsChanged { from, approvals } => (
            Topic::Wallet,
            "wallet.approvals_changed",
            json!({ "from": from, "approvals": approvals }),
        ),
        AuditEvent::ChangeRequested { change, .. } => {
            (Topic::Wallet, "wallet.change_requested", json!({ "change": change }))
        }
        AuditEvent::GrantRevoked { grant } => {
            (Topic::Grant, "grant.revoked", json!({ "grant": grant }))
        }
        _ => return Ok(()),
    };
    data["account"] = json!(account);
    data["wallet"] = json!(entry.wallet);
    data["actor"] = json!(entry.actor);
    let payload = Payload { r#type: name.to_owned(), timestamp: rfc3339(entry.at), data };
    let event = (topic, account, || to_document(&payload));
    outbox::enqueue(connection, writes, subscriptions.iter().collect(), event, entry.at.millis())
        .await
}

/// Gives each Action's event its summary and its link. Doing so only now spares every change a read of its Build, and
/// a command that writes an event need not know where the server is.
pub(crate) async fn add_summaries(
    store: &Store,
    public_url: &str,
    deliveries: &mut [Delivery],
) -> Result<()> {
    let of_actions = deliveries.iter_mut().filter_map(|delivery| {
        let event: Value = serde_json::from_str(&delivery.body).ok()?;
        let digest = event["data"]["digest"].as_str()?.to_owned();
        Some((delivery, digest, event))
    });
    let of_actions = Vec::from_iter(of_actions);
    let titles =
        titles(store, of_actions.iter().map(|(_, digest, _)| digest.clone()).collect()).await?;
    for (delivery, digest, mut event) in of_actions {
        let data = &mut event["data"];
        data["summary"] = json!(titles.get(&digest));
        data["reviewUrl"] = review_link(public_url, data["id"].as_str().unwrap_or_default()).into();
        delivery.body = event.to_string();
    }
    Ok(())
}

/// By digest. A Build that retention has removed has none.
async fn titles(store: &Store, digests: BTreeSet<String>) -> Result<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct Build {
        summary: Summary,
    }
    #[derive(Deserialize)]
    struct Summary {
        title: String,
    }
    let asked = Vec::from_iter(digests.iter().map(|digest| [rows::text(digest)]));
    let mut titles = BTreeMap::new();
    for asked in asked.chunks(ROWS_A_STATEMENT) {
        let select = "SELECT digest, build FROM commits WHERE digest IN (VALUES ?) AND build <> ''";
        let mut found = rows::statement(select, asked).fetch(&store.readers);
        while let Some(row) = found.try_next().await.map_err(unavailable)? {
            // The store has logged a damaged one, and its event must still go out.
            if let Ok(Build { summary }) = document(&row, "build") {
                titles.insert(column(&row, "digest")?, text::inert(&summary.title, TEXT_CHARS));
            }
        }
    }
    Ok(titles)
}
