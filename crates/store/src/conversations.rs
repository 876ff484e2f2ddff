//! Conversations, and which tokens see them.

use std::collections::BTreeSet;

use lockgate_core::{Address, Caller, Code, Error, Millis, Result, Timestamp, limits};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Conversations, EventBody, Lock, Page, PageRequest, bigint, column, events, number,
    select::{Select, bad_cursor},
    time, unavailable,
};

#[derive(Debug, Clone, Default)]
pub struct Conversation {
    /// Unlike the id, it is never used again.
    pub key: String,
    pub id: String,
    pub app: String,
    pub title: String,
    pub archived: bool,
    pub last_event: u64,
    pub updated_at: Timestamp,
    recency: String,
    /// Empty until it is stored.
    account: String,
}

impl Conversation {
    /// It is stored with its first turn.
    pub fn new(id: String, app: String, title: String) -> Self {
        Self { key: lockgate_core::random_id("cnv"), id, app, title, ..Self::default() }
    }
}

pub fn no_such_conversation() -> Error {
    Code::NotFound.at("sessionId", "this token sees no conversation with that id")
}

fn read(row: &AnyRow) -> Result<Conversation> {
    Ok(Conversation {
        key: column(row, "key")?,
        id: column(row, "id")?,
        app: column(row, "app")?,
        title: column(row, "title")?,
        archived: number(row, "archived")? == 1,
        last_event: number(row, "last_event")?,
        updated_at: time(row, "updated_at")?,
        recency: column(row, "recency")?,
        account: column(row, "account")?,
    })
}

/// A conversation may concern any wallet that its first token saw, so a reader must see them all.
fn visible_to(caller: &Caller) -> Select {
    let sees_all = [
        "wallet_count = ",
        "(SELECT COUNT(*) FROM conversation_wallets
          WHERE conversation = conversations.key AND wallet IN (",
        "))",
    ];
    Select::new("conversations", &caller.account)
        .within("app", caller.apps.as_ref())
        .and_list(sees_all, caller.wallets.as_ref())
}

/// Whether its id was still free.
pub(crate) async fn insert(
    connection: &mut AnyConnection,
    caller: &Caller,
    conversation: &Conversation,
) -> Result<bool> {
    let count = sqlx::query("SELECT COUNT(*) AS kept FROM conversations WHERE account = $1");
    let row = count
        .bind(caller.account.as_str())
        .fetch_one(&mut *connection)
        .await
        .map_err(unavailable)?;
    if number(&row, "kept")? >= limits::CONVERSATIONS_PER_ACCOUNT {
        let most = limits::CONVERSATIONS_PER_ACCOUNT;
        let cause = format!("the account has {most} conversations; delete some");
        return Err(Code::TooLarge.at("sessionId", cause));
    }
    let inserted = sqlx::query(
        "INSERT INTO conversations
             (key, account, id, app, wallet_count, title, archived, last_event, updated_at, recency)
         VALUES ($1, $2, $3, $4, $5, $6, 0, 0, 0, '') ON CONFLICT DO NOTHING",
    )
    .bind(&conversation.key)
    .bind(caller.account.as_str())
    .bind(&conversation.id)
    .bind(&conversation.app)
    .bind(caller.wallets.as_ref().map(BTreeSet::len).map(|count| bigint(count as u64)))
    .bind(&conversation.title)
    .execute(&mut *connection)
    .await
    .map_err(unavailable)?;
    if inserted.rows_affected() == 0 {
        return Ok(false);
    }
    for wallet in Vec::from_iter(caller.wallets.iter().flatten().map(Address::to_string)) {
        let insert =
            sqlx::query("INSERT INTO conversation_wallets (conversation, wallet) VALUES ($1, $2)");
        let insert = insert.bind(&conversation.key).bind(wallet);
        insert.execute(&mut *connection).await.map_err(unavailable)?;
    }
    Ok(true)
}

impl Conversations {
    pub async fn conversation(&self, caller: &Caller, id: &str) -> Result<Option<Conversation>> {
        let select = visible_to(caller).and("id = ?", Some(id));
        Ok(select.fetch(&self.0.readers, "id", 1, read).await?.pop())
    }

    /// The conversation whose turn was started under this `Idempotency-Key`, and that turn's first sequence.
    pub async fn conversation_started_by(
        &self,
        caller: &Caller,
        request_key: &str,
    ) -> Result<(Conversation, u64)> {
        let select = sqlx::query(
            "SELECT conversation, first_event FROM turns WHERE account = $1 AND request_key = $2",
        );
        let row = select
            .bind(caller.account.as_str())
            .bind(request_key)
            .fetch_optional(&self.0.readers)
            .await;
        let row = row.map_err(unavailable)?.ok_or_else(no_such_conversation)?;
        let select =
            visible_to(caller).and("key = ?", Some(column::<String>(&row, "conversation")?));
        let conversation = select.fetch(&self.0.readers, "id", 1, read).await?.pop();
        Ok((conversation.ok_or_else(no_such_conversation)?, number(&row, "first_event")?))
    }

    /// The one with the latest event first.
    pub async fn conversations(
        &self,
        caller: &Caller,
        request: PageRequest,
    ) -> Result<Page<Conversation>> {
        let is_ours = |cursor: &String| cursor.get(16..20) == Some("cnv_");
        if !request.cursor.iter().all(is_ours) {
            return Err(bad_cursor());
        }
        let select = visible_to(caller).and("recency < ?", request.cursor.as_ref());
        let found = select.fetch(&self.0.readers, "recency DESC", request.limit + 1, read).await?;
        Ok(request.page(found, |conversation| conversation.recency.clone()))
    }

    /// What is `None` stays as it is.
    pub async fn edit_conversation(
        &self,
        conversation: &Conversation,
        title: Option<String>,
        archived: Option<bool>,
        now: Millis,
    ) -> Result<()> {
        let mut transaction = self.0.begin(Lock::Account(&conversation.account)).await?;
        let update = sqlx::query(
            "UPDATE conversations SET title = COALESCE($1, title), archived = COALESCE($2, archived)
             WHERE key = $3",
        );
        let update =
            update.bind(title.clone()).bind(archived.map(i64::from)).bind(&conversation.key);
        update.execute(&mut *transaction).await.map_err(unavailable)?;
        if let Some(title) = title.filter(|title| *title != conversation.title) {
            let select = sqlx::query_scalar(
                "SELECT id FROM turns WHERE conversation = $1 ORDER BY position DESC LIMIT 1",
            );
            let turn = select.bind(&conversation.key).fetch_optional(&mut *transaction).await;
            let turn: String = turn.map_err(unavailable)?.ok_or_else(no_such_conversation)?;
            events::append(&mut transaction, &turn, EventBody::TitleChanged { title }, now).await?;
        }
        transaction.commit().await.map_err(unavailable)
    }

    /// Its turns and events go with it. Its Actions stay.
    pub async fn delete_conversation(&self, conversation: &Conversation) -> Result<()> {
        let delete =
            sqlx::query("DELETE FROM conversations WHERE key = $1").bind(&conversation.key);
        self.0.write(Lock::Account(&conversation.account), delete).await.map(drop)
    }
}
