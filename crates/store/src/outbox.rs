//! The events that webhooks have yet to get.
//!
//! An event is written in the transaction that saves its cause, so no crash can lose one. A row names its
//! webhook, whose URL and secrets the store never sees.

use std::collections::BTreeMap;

use lockgate_core::{
    Address, Millis, Result,
    action::{Action, ActionState},
    challenge::rfc3339,
    random_id,
    reference::References,
};
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Lock, Outbox, Store, bigint, column, notices, number,
    rows::{Cell, text},
    to_document, unavailable,
    writes::{Statement, Writes},
};

/// The changes that one webhook hears of.
#[derive(Debug, Clone, Default)]
pub struct Subscription {
    pub webhook: String,
    pub topics: Vec<Topic>,
    /// Their names or ids. None stands for all.
    pub accounts: Vec<String>,
    /// Of Actions. None stands for all.
    pub states: Vec<ActionState>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Action,
    Refusal,
    Wallet,
    Grant,
}

/// How many events may wait for one webhook.
#[derive(Debug, Clone, Copy)]
pub struct Backlog {
    pub refusals: u64,
    pub others: u64,
}

/// What the `webhook` column holds for a webhook's refusals. Any token can cause those, so they wait apart, where they
/// can neither push out another event nor go before it.
fn refusals_of(webhook: &str) -> String {
    format!("{webhook}/refusals")
}

/// An event that is leased for one attempt.
#[derive(Debug, Clone)]
pub struct Delivery {
    pub id: String,
    pub body: String,
    /// From 1.
    pub attempt: u64,
    queue: String,
    position: u64,
}

#[derive(Serialize)]
pub(crate) struct Payload<Data> {
    pub r#type: String,
    pub timestamp: String,
    pub data: Data,
}

/// An event may arrive days late, so it holds nothing to sign.
#[derive(Serialize)]
struct Summary<'a> {
    id: &'a str,
    revision: u64,
    state: ActionState,
    account: &'a str,
    wallet: Address,
    digest: &'a str,
    #[serde(flatten)]
    references: &'a References,
    queued: bool,
    held: bool,
    continuing: bool,
}

fn body(account: &str, action: &Action, now: Millis) -> Result<String> {
    let data = Summary {
        id: &action.id,
        revision: action.revision,
        state: action.state,
        account,
        wallet: action.wallet,
        digest: &action.digest,
        references: &action.references,
        queued: action.queued,
        held: action.held.is_some(),
        continuing: action.continuing,
    };
    let (r#type, timestamp) = (format!("action.{}", action.state), rfc3339(now.timestamp()));
    to_document(&Payload { r#type, timestamp, data })
}

const INSERT: Statement =
    Statement::Any("INSERT INTO outbox (webhook, id, body, created_at, due_at, attempts) VALUES ?");
const DELIVERING: Lock = Lock::Chore("outbox");

/// Adds an event for each webhook that hears of this revision.
pub(crate) async fn append(
    connection: &mut AnyConnection,
    writes: &mut Writes,
    subscriptions: &[Subscription],
    (account, action): (&str, &Action),
    now: Millis,
) -> Result<()> {
    let hearing = subscriptions.iter();
    let hearing = hearing.filter(|one| one.states.is_empty() || one.states.contains(&action.state));
    let event = (Topic::Action, account, || body(account, action, now));
    enqueue(connection, writes, hearing.collect(), event, now).await
}

/// Adds an event for each of these that hears of its topic and its account.
pub(crate) async fn enqueue(
    connection: &mut AnyConnection,
    writes: &mut Writes,
    subscriptions: Vec<&Subscription>,
    (topic, account, body): (Topic, &str, impl Fn() -> Result<String>),
    now: Millis,
) -> Result<()> {
    for Subscription { webhook, topics, accounts, .. } in subscriptions {
        if topics.contains(&topic)
            && (accounts.is_empty() || is_among(connection, account, accounts).await?)
        {
            let queue =
                if topic == Topic::Refusal { refusals_of(webhook) } else { webhook.clone() };
            let (id, body) = (Cell::Text(random_id("msg")), Cell::Text(body()?));
            writes.add(INSERT, [text(queue), id, body, now.into(), now.into(), 0_u64.into()]);
        }
    }
    Ok(())
}

async fn is_among(connection: &mut AnyConnection, id: &str, accounts: &[String]) -> Result<bool> {
    let select = sqlx::query_scalar("SELECT name FROM accounts WHERE id = $1").bind(id);
    let name: String = select.fetch_one(connection).await.map_err(unavailable)?;
    Ok(accounts.iter().any(|named| *named == id || *named == name))
}

fn read(row: &AnyRow) -> Result<Delivery> {
    Ok(Delivery {
        id: column(row, "id")?,
        body: column(row, "body")?,
        attempt: number(row, "attempts")?,
        queue: column(row, "webhook")?,
        position: number(row, "position")?,
    })
}

impl Store {
    /// What this handle or a clone of it saves becomes events for these webhooks.
    pub fn with_subscriptions(self, subscriptions: Vec<Subscription>) -> Self {
        Self { subscriptions: subscriptions.into(), ..self }
    }
}

impl Outbox {
    /// Takes the webhook's events that have been due longest, refusals last. If we die, they fall due again at `until`.
    pub async fn lease_deliveries(
        &self,
        webhook: &str,
        most: u64,
        now: Millis,
        until: Millis,
    ) -> Result<Vec<Delivery>> {
        let mut leased = self.lease_from(webhook, most, now, until).await?;
        let hears_refusals =
            |one: &Subscription| one.webhook == webhook && one.topics.contains(&Topic::Refusal);
        let room = most - leased.len() as u64;
        notices::add_summaries(&self.store, &self.public_url, &mut leased).await?;
        if room > 0 && self.store.subscriptions.iter().any(hears_refusals) {
            leased.extend(self.lease_from(&refusals_of(webhook), room, now, until).await?);
        }
        Ok(leased)
    }

    async fn lease_from(
        &self,
        queue: &str,
        most: u64,
        now: Millis,
        until: Millis,
    ) -> Result<Vec<Delivery>> {
        // Looking first keeps an idle webhook from the write lock.
        let due = sqlx::query("SELECT id FROM outbox WHERE webhook = $1 AND due_at <= $2 LIMIT 1");
        let due = due.bind(queue).bind(bigint(now)).fetch_optional(&self.store.readers).await;
        if due.map_err(unavailable)?.is_none() {
            return Ok(vec![]);
        }
        let lease = sqlx::query(
            "UPDATE outbox SET due_at = $4, attempts = attempts + 1
             WHERE webhook = $1 AND position IN (
                 SELECT position FROM outbox WHERE webhook = $1 AND due_at <= $2 ORDER BY due_at LIMIT $3)
             RETURNING *",
        );
        let lease = lease.bind(queue).bind(bigint(now)).bind(bigint(most)).bind(bigint(until));
        self.store.write_returning(DELIVERING, lease).await?.iter().map(read).collect()
    }

    /// Ends the leases. Each delivery comes with the time of its next attempt, or with none if it arrived.
    pub async fn settle_deliveries(&self, attempted: &[(Delivery, Option<Millis>)]) -> Result<()> {
        let mut transaction = self.store.begin(DELIVERING).await?;
        for (delivery, retry_at) in attempted {
            // A position is used again once its event has gone, and a lease may have passed to someone else.
            let query = |sql| {
                sqlx::query::<sqlx::Any>(sql)
                    .bind(&delivery.queue)
                    .bind(bigint(delivery.position))
                    .bind(&delivery.id)
            };
            let settle = match retry_at {
                None => {
                    query("DELETE FROM outbox WHERE webhook = $1 AND position = $2 AND id = $3")
                }
                Some(retry_at) => query(
                    "UPDATE outbox SET due_at = $5
                     WHERE webhook = $1 AND position = $2 AND id = $3 AND attempts = $4",
                )
                .bind(bigint(delivery.attempt))
                .bind(bigint(*retry_at)),
            };
            settle.execute(&mut *transaction).await.map_err(unavailable)?;
        }
        transaction.commit().await.map_err(unavailable)
    }

    /// Drops the events that were made before `oldest`, even of a webhook that is gone, and those of this handle's
    /// webhooks behind which `backlog` newer ones wait. Returns how many each webhook lost.
    pub async fn give_up_deliveries(
        &self,
        oldest: Millis,
        backlog: Backlog,
    ) -> Result<BTreeMap<String, u64>> {
        let mut transaction = self.store.begin(DELIVERING).await?;
        let expire =
            sqlx::query_scalar("DELETE FROM outbox WHERE created_at < $1 RETURNING webhook");
        let expired = expire.bind(bigint(oldest)).fetch_all(&mut *transaction).await;
        let mut lost = BTreeMap::<String, u64>::new();
        for webhook in expired.map_err(unavailable)? {
            *lost.entry(webhook).or_default() += 1;
        }
        let queues =
            self.store.subscriptions.iter().flat_map(|Subscription { webhook, .. }| {
                [(webhook.clone(), backlog.others), (refusals_of(webhook), backlog.refusals)]
            });
        for (queue, backlog) in Vec::from_iter(queues) {
            let trim = sqlx::query(
                "DELETE FROM outbox WHERE webhook = $1 AND position <= (
                     SELECT position FROM outbox WHERE webhook = $1 ORDER BY position DESC LIMIT 1 OFFSET $2)",
            );
            let trimmed = trim.bind(&queue).bind(bigint(backlog)).execute(&mut *transaction).await;
            *lost.entry(queue).or_default() += trimmed.map_err(unavailable)?.rows_affected();
        }
        transaction.commit().await.map_err(unavailable)?;
        lost.retain(|_, count| *count > 0);
        Ok(lost)
    }
}
