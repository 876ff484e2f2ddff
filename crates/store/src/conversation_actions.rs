//! The Actions of each conversation.
//!
//! An Action joins in the transaction that commits it, and each revision is logged in the transaction that
//! saves it. So neither a crash nor an interrupt can lose one, whichever process or route changes it.

use lockgate_core::{
    Millis, Result,
    action::{Action, ActionRecord},
};
use serde_json::json;
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    Conversations, EventBody, TurnState, column, document, events, number,
    rows::Cell,
    turns, unavailable,
    writes::{Changed, Statement, Writes},
};

/// How far an Action has come. Not every revision is worth a model's attention.
#[derive(Debug, Clone)]
pub struct ActionPhase {
    pub action: String,
    phase: String,
}

#[derive(Debug, Clone)]
pub struct Standing {
    /// An Action that the turn committed has not ended.
    pub is_waiting: bool,
    /// The conversation's Actions that have moved on since the model last heard of them, oldest first.
    pub news: Vec<ActionPhase>,
}

impl From<&Action> for ActionPhase {
    fn from(action: &Action) -> Self {
        let continuation = action.continuation.as_ref().map(|continuation| continuation.status);
        Self {
            action: action.id.to_string(),
            phase: json!([action.state, continuation]).to_string(),
        }
    }
}

/// Makes the turn wait for an Action, which is logged if the conversation did not have it.
pub(crate) async fn join(
    connection: &mut AnyConnection,
    turn: &str,
    id: &str,
    now: Millis,
) -> Result<()> {
    let select = sqlx::query("SELECT record FROM actions WHERE id = $1").bind(id);
    let row = select.fetch_one(&mut *connection).await.map_err(unavailable)?;
    let action = document::<ActionRecord>(&row, "record")?.action();
    let insert = sqlx::query(
        "INSERT INTO conversation_actions (action, conversation, turn, has_ended, phase, told_phase)
         VALUES ($1, (SELECT conversation FROM turns WHERE id = $2), $2, $3, $4, '')
         ON CONFLICT DO NOTHING",
    );
    let insert = insert.bind(id).bind(turn).bind(i64::from(action.has_ended()));
    let insert = insert.bind(ActionPhase::from(&action).phase);
    if insert.execute(&mut *connection).await.map_err(unavailable)?.rows_affected() == 1 {
        return events::append(connection, turn, EventBody::Action(Box::new(action)), now).await;
    }
    let update = sqlx::query(
        "UPDATE conversation_actions SET turn = $2
         WHERE action = $1 AND conversation = (SELECT conversation FROM turns WHERE id = $2)",
    );
    update.bind(id).bind(turn).execute(connection).await.map(drop).map_err(unavailable)
}

const NOTE_PHASE: Statement =
    Statement::Any("UPDATE conversation_actions SET has_ended = $1, phase = $2 WHERE action = $3");

pub(crate) fn note_phase(writes: &mut Writes, action: &Action) {
    let ActionPhase { action: id, phase } = action.into();
    writes
        .add(NOTE_PHASE, [u64::from(action.has_ended()).into(), Cell::Text(phase), Cell::Text(id)]);
}

/// If [`note_phase`] found the Action in a conversation, logs it there and resumes a turn that has nothing more to wait for.
pub(crate) async fn log_revision(
    connection: &mut AnyConnection,
    changed: &Changed,
    action: &Action,
    now: Millis,
) -> Result<()> {
    if changed.get(&NOTE_PHASE) != Some(&1) {
        return Ok(());
    }
    let select = sqlx::query_scalar("SELECT turn FROM conversation_actions WHERE action = $1");
    let turn = select.bind(action.id.as_str()).fetch_one(&mut *connection).await;
    let turn: String = turn.map_err(unavailable)?;
    // This takes the conversation's row. So of two wallets' Actions that end at once, the later sees the earlier.
    events::append(connection, &turn, EventBody::Action(Box::new(action.clone())), now).await?;
    if !is_waiting(connection, &turn).await? {
        let from = [TurnState::AwaitingAction; 2];
        turns::change_state(connection, &turn, from, TurnState::Processing, now).await?;
    }
    Ok(())
}

/// Whether an Action of the turn has yet to end.
pub(crate) async fn is_waiting(connection: &mut AnyConnection, turn: &str) -> Result<bool> {
    let count = sqlx::query(
        "SELECT COUNT(*) AS unended FROM conversation_actions
         WHERE conversation = (SELECT conversation FROM turns WHERE id = $1)
           AND turn = $1 AND has_ended = 0",
    );
    let row = count.bind(turn).fetch_one(connection).await.map_err(unavailable)?;
    Ok(number(&row, "unended")? > 0)
}

pub(crate) async fn told(connection: &mut AnyConnection, told: &ActionPhase) -> Result<()> {
    let update = sqlx::query("UPDATE conversation_actions SET told_phase = $1 WHERE action = $2");
    let update = update.bind(&told.phase).bind(&told.action);
    update.execute(connection).await.map(drop).map_err(unavailable)
}

/// A turn that did not complete may not fit in the next one's context, and a model that forgot a payment repeats it.
pub(crate) async fn untell(connection: &mut AnyConnection, turn: &str) -> Result<()> {
    let update = sqlx::query(
        "UPDATE conversation_actions SET told_phase = ''
         WHERE conversation = (SELECT conversation FROM turns WHERE id = $1) AND turn = $1",
    );
    update.bind(turn).execute(connection).await.map(drop).map_err(unavailable)
}

fn read_phase(row: &AnyRow) -> Result<ActionPhase> {
    Ok(ActionPhase { action: column(row, "action")?, phase: column(row, "phase")? })
}

impl Conversations {
    /// `conversation` is its key.
    pub async fn is_action_of(&self, conversation: &str, action: &str) -> Result<bool> {
        let select = sqlx::query(
            "SELECT turn FROM conversation_actions WHERE conversation = $1 AND action = $2",
        );
        let row = select.bind(conversation).bind(action).fetch_optional(&self.0.readers).await;
        Ok(row.map_err(unavailable)?.is_some())
    }

    pub async fn standing(&self, turn: &str) -> Result<Standing> {
        let mut connection = self.0.readers.acquire().await.map_err(unavailable)?;
        // In this order, an Action that ends between the two reads is not missed by both.
        let is_waiting = is_waiting(&mut connection, turn).await?;
        let select = sqlx::query(
            "SELECT action, phase FROM conversation_actions JOIN actions ON actions.id = action
             WHERE conversation = (SELECT conversation FROM turns WHERE turns.id = $1)
               AND phase <> told_phase
             ORDER BY actions.sequence",
        );
        let rows = select.bind(turn).fetch_all(&mut *connection).await.map_err(unavailable)?;
        Ok(Standing { is_waiting, news: rows.iter().map(read_phase).collect::<Result<_>>()? })
    }
}
