//! A conversation's event log. An event is written in the transaction of the change that it tells of.

use futures::TryStreamExt;
use lockgate_core::{Code, Millis, Result, Timestamp, action::Action, random_id};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::AnyConnection;
use utoipa::ToSchema;

use crate::{
    Conversation, Conversations, bigint, column, document, number, to_document, unavailable,
};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Event {
    pub event_id: String,
    /// From 1 in each conversation, without gaps.
    pub sequence: u64,
    pub turn_id: String,
    pub occurred_at: Timestamp,
    #[serde(flatten)]
    pub body: EventBody,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventBody {
    Message {
        sender: Sender,
        content: String,
        /// It replaces the text that was streamed under this key.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message_key: Option<String>,
    },
    TurnStateChanged {
        state: TurnState,
    },
    ToolUpdate(ToolEvent),
    ToolComplete(ToolEvent),
    TitleChanged {
        title: String,
    },
    Error {
        message: String,
    },
    Action(Box<Action>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Sender {
    User,
    Agent,
    /// Only in conversations from earlier releases.
    Notice,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TurnState {
    Processing,
    AwaitingAction,
    Complete,
    Interrupted,
    Failed,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ToolEvent {
    /// The same for a call's `tool_update` and its `tool_complete`.
    pub id: String,
    /// The model's name for the call.
    pub call_id: String,
    pub tool_name: String,
    pub result: Value,
}

impl TurnState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Processing | Self::AwaitingAction)
    }
}

impl std::fmt::Display for TurnState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// The counter is raised in the event's own transaction, so sequences neither repeat nor skip.
pub(crate) async fn append(
    connection: &mut AnyConnection,
    turn: &str,
    body: EventBody,
    now: Millis,
) -> Result<()> {
    let count = sqlx::query(
        "UPDATE conversations SET last_event = last_event + 1, updated_at = $1, recency = $2 || key
         WHERE key = (SELECT conversation FROM turns WHERE id = $3) RETURNING key, last_event",
    );
    let count = count.bind(bigint(now.timestamp())).bind(format!("{:016}", now.0)).bind(turn);
    let row = count.fetch_one(&mut *connection).await.map_err(unavailable)?;
    let (conversation, sequence) = (column::<String>(&row, "key")?, number(&row, "last_event")?);
    let (event_id, turn_id) = (random_id("evt"), turn.to_owned());
    let event = Event { event_id, sequence, turn_id, occurred_at: now.timestamp(), body };
    let insert =
        sqlx::query("INSERT INTO events (conversation, sequence, document) VALUES ($1, $2, $3)");
    let insert = insert.bind(conversation).bind(bigint(sequence)).bind(to_document(&event)?);
    insert.execute(connection).await.map(drop).map_err(unavailable)
}

impl Conversations {
    /// The event that logged this revision of an Action, holding the Action as it is given.
    pub async fn event_of(&self, conversation: &Conversation, action: Action) -> Result<Event> {
        let select = sqlx::query(
            "SELECT document FROM events WHERE conversation = $1 AND document LIKE $2
             ORDER BY sequence DESC",
        );
        let select = select.bind(&conversation.key).bind(format!("%{}%", action.id));
        let mut rows = select.fetch(&self.0.readers);
        while let Some(row) = rows.try_next().await.map_err(unavailable)? {
            let event: Event = document(&row, "document")?;
            if let EventBody::Action(logged) = &event.body
                && logged.id == action.id
                && logged.revision <= action.revision
            {
                return Ok(Event { body: EventBody::Action(Box::new(action)), ..event });
            }
        }
        Err(Code::NotFound.at("sessionId", "the conversation has been deleted; the result stands"))
    }

    pub async fn events(
        &self,
        conversation: &Conversation,
        after: u64,
        most: usize,
    ) -> Result<Vec<Event>> {
        let select = sqlx::query(
            "SELECT document FROM events WHERE conversation = $1 AND sequence > $2
             ORDER BY sequence LIMIT $3",
        );
        let select = select.bind(&conversation.key).bind(bigint(after)).bind(bigint(most as u64));
        let rows = select.fetch_all(&self.0.readers).await.map_err(unavailable)?;
        rows.iter().map(|row| document(row, "document")).collect()
    }
}
