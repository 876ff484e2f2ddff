//! Agent turns: started one at a time, worked on under a lease, and written only by its holder.

use futures::TryFutureExt;
use lockgate_core::{Caller, Code, Millis, Result, TurnClaim, limits};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, any::AnyRow};

use crate::{
    ActionPhase, Conversation, Conversations, EventBody, IdempotencyKey, Lock, TurnState, bigint,
    column, conversation_actions, conversations, dialect, document, events, in_time, keys, number,
    to_document, unavailable, word,
};

pub(crate) const OPEN: [TurnState; 2] = [TurnState::Processing, TurnState::AwaitingAction];

#[derive(Debug, Clone)]
pub struct StoredTurn<T> {
    /// It holds only for a turn that [`Conversations::lease_turns`] returned.
    pub claim: TurnClaim,
    /// The key of its conversation.
    pub conversation: String,
    /// From 0.
    pub position: u64,
    pub first_event: u64,
    pub state: TurnState,
    pub document: T,
}

pub struct NewTurn<'a, T> {
    pub caller: &'a Caller,
    pub key: &'a IdempotencyKey,
    /// It is stored with its turn 0.
    pub conversation: &'a Conversation,
    /// The turn before it must have ended.
    pub position: u64,
    pub document: &'a T,
    pub events: Vec<EventBody>,
}

/// What is written together with a turn's document.
#[derive(Debug, Default)]
pub struct TurnStep {
    pub events: Vec<EventBody>,
    /// The ids of Actions that a commit returned.
    pub committed: Vec<String>,
    /// What the model now knows.
    pub told: Vec<ActionPhase>,
    /// The state in which the turn ends.
    pub end: Option<TurnState>,
    /// How much of the document [`Conversations::turns_before`] does not count.
    pub weightless_bytes: usize,
}

fn read<T: DeserializeOwned>(row: &AnyRow) -> Result<StoredTurn<T>> {
    Ok(StoredTurn {
        claim: TurnClaim {
            account: word(row, "account")?,
            turn: column(row, "id")?,
            number: number(row, "claim")?,
        },
        conversation: column(row, "conversation")?,
        position: number(row, "position")?,
        first_event: number(row, "first_event")?,
        state: word(row, "state")?,
        document: document(row, "document")?,
    })
}

/// Locks the turn for this transaction, or refuses one who no longer holds it.
pub(crate) async fn hold(connection: &mut AnyConnection, claim: &TurnClaim) -> Result<()> {
    let lock = sqlx::query("UPDATE turns SET claim = claim WHERE id = $1 AND claim = $2");
    let locked = lock.bind(&claim.turn).bind(bigint(claim.number)).execute(connection).await;
    if locked.map_err(unavailable)?.rows_affected() == 0 {
        return Err(Code::PolicyDenied.because("the agent turn has ended or was taken over"));
    }
    Ok(())
}

/// Does nothing unless the turn is in one of the states `from`.
pub(crate) async fn change_state(
    connection: &mut AnyConnection,
    turn: &str,
    from: [TurnState; 2],
    state: TurnState,
    now: Millis,
) -> Result<()> {
    let changed = sqlx::query(
        "UPDATE turns SET state = $1, due_at = $2, claim = claim + 1
         WHERE id = $3 AND state IN ($4, $5)",
    )
    .bind(state.to_string())
    .bind((state == TurnState::Processing).then_some(bigint(now)))
    .bind(turn)
    .bind(from[0].to_string())
    .bind(from[1].to_string())
    .execute(&mut *connection)
    .await
    .map_err(unavailable)?;
    if changed.rows_affected() == 1 {
        if matches!(state, TurnState::Failed | TurnState::Interrupted) {
            conversation_actions::untell(connection, turn).await?;
        }
        events::append(connection, turn, EventBody::TurnStateChanged { state }, now).await?;
    }
    Ok(())
}

/// Does nothing to a turn that has ended.
async fn cut_short<T: DeserializeOwned>(
    connection: &mut AnyConnection,
    turn: &str,
    state: TurnState,
    last_words: impl FnOnce(&T) -> Vec<EventBody>,
    now: Millis,
) -> Result<()> {
    let lock =
        sqlx::query("UPDATE turns SET claim = claim WHERE id = $1 RETURNING state, document");
    let row = lock.bind(turn).fetch_optional(&mut *connection).await.map_err(unavailable)?;
    let Some(row) = row else { return Ok(()) };
    if word::<TurnState>(&row, "state")?.is_open() {
        let said = last_words(&document(&row, "document")?);
        for event in said {
            events::append(connection, turn, event, now).await?;
        }
    }
    change_state(connection, turn, OPEN, state, now).await
}

async fn check_room(connection: &mut AnyConnection, account: &str) -> Result<()> {
    let count =
        sqlx::query("SELECT COUNT(*) AS busy FROM turns WHERE due_at IS NOT NULL AND account = $1");
    let row = count.bind(account).fetch_one(connection).await.map_err(unavailable)?;
    if number(&row, "busy")? >= limits::TURNS_PER_ACCOUNT {
        let most = limits::TURNS_PER_ACCOUNT;
        return Err(Code::RateLimited.because(format!("{most} turns of this account are running")));
    }
    Ok(())
}

impl Conversations {
    /// Returns `false`, having written nothing, if the key, the conversation's id or the position was taken first.
    pub async fn start_turn<T: Serialize + Sync>(
        &self,
        turn: NewTurn<'_, T>,
        now: Millis,
    ) -> Result<bool> {
        let NewTurn { caller, key, conversation, position, .. } = turn;
        let (id, document) = (lockgate_core::random_id("turn"), to_document(turn.document)?);
        let mut transaction = self.0.begin(Lock::Account(&caller.account)).await?;
        if !keys::insert(&mut transaction, key, now.timestamp()).await?
            || (position == 0
                && !conversations::insert(&mut transaction, caller, conversation).await?)
        {
            return Ok(false);
        }
        check_room(&mut transaction, &caller.account).await?;
        let inserted = sqlx::query(
            "INSERT INTO turns (id, account, conversation, position, request_key, first_event, state,
                                claim, due_at, bytes, document)
             SELECT $1, account, key, $2, $3, last_event + 1, 'processing', 0, $4, $5, $6
             FROM conversations WHERE key = $7 ON CONFLICT DO NOTHING",
        )
        .bind(&id)
        .bind(bigint(position))
        .bind(&key.key)
        .bind(bigint(now))
        .bind(bigint(document.len() as u64))
        .bind(document)
        .bind(&conversation.key)
        .execute(&mut *transaction)
        .await
        .map_err(unavailable)?;
        if inserted.rows_affected() == 0 {
            return Ok(false);
        }
        for event in turn.events {
            events::append(&mut transaction, &id, event, now).await?;
        }
        transaction.commit().await.map_err(unavailable)?;
        Ok(true)
    }

    /// The turn with this id, or else the latest.
    pub async fn turn<T: DeserializeOwned>(
        &self,
        conversation: &Conversation,
        id: Option<&str>,
    ) -> Result<Option<StoredTurn<T>>> {
        let select = sqlx::query(
            "SELECT * FROM turns WHERE conversation = $1 AND id = COALESCE($2, id)
             ORDER BY position DESC LIMIT 1",
        );
        let select = select.bind(&conversation.key).bind(id.map(str::to_owned));
        select
            .fetch_optional(&self.0.readers)
            .await
            .map_err(unavailable)?
            .as_ref()
            .map(read)
            .transpose()
    }

    /// The turns right before this one whose documents fit in `bytes` together, oldest first.
    pub async fn turns_before<T: DeserializeOwned + Sync>(
        &self,
        turn: &StoredTurn<T>,
        bytes: usize,
    ) -> Result<Vec<StoredTurn<T>>> {
        let select = sqlx::query(
            "SELECT * FROM turns WHERE conversation = $1 AND position IN (
                 SELECT position FROM (
                     SELECT position, SUM(bytes) OVER (ORDER BY position DESC) AS total
                     FROM turns WHERE conversation = $1 AND position < $2
                 ) AS latest WHERE total <= $3
             ) ORDER BY position",
        );
        let select = select.bind(&turn.conversation).bind(bigint(turn.position));
        let rows = select.bind(bigint(bytes as u64)).fetch_all(&self.0.readers).await;
        rows.map_err(unavailable)?.iter().map(read).collect()
    }

    /// Takes turns that are due, by moving their due time to `until`. If we die, they fall due again.
    pub async fn lease_turns<T: DeserializeOwned>(
        &self,
        most: usize,
        now: Millis,
        until: Millis,
    ) -> Result<Vec<StoredTurn<T>>> {
        // An idle server must not take the write lock.
        let probe =
            sqlx::query("SELECT id FROM turns WHERE due_at <= $1 LIMIT 1").bind(bigint(now));
        if in_time(probe.fetch_optional(&self.0.readers).map_err(unavailable)).await?.is_none() {
            return Ok(vec![]);
        }
        let lease = sqlx::query(sqlx::AssertSqlSafe(format!(
            "WITH taken AS MATERIALIZED (SELECT id FROM turns WHERE due_at <= $2 ORDER BY due_at LIMIT $3 {})
             UPDATE turns SET due_at = $1, claim = claim + 1 WHERE id IN (SELECT id FROM taken) RETURNING *",
            dialect::unless_being_written(&self.0.writer)
        )));
        let lease = lease.bind(bigint(until)).bind(bigint(now)).bind(bigint(most as u64));
        let rows = self.0.write_returning(Lock::Rows, lease).await?;
        // One turn that cannot be read is logged, and must not hold up the others.
        Ok(rows.iter().flat_map(read).collect())
    }

    /// Moves the end of a lease. Returns whether it was still held.
    pub async fn lease_turn_until(&self, claim: &TurnClaim, until: Millis) -> Result<bool> {
        let update = sqlx::query("UPDATE turns SET due_at = $1 WHERE id = $2 AND claim = $3");
        let update = update.bind(bigint(until)).bind(&claim.turn).bind(bigint(claim.number));
        Ok(self.0.write(Lock::Rows, update).await? == 1)
    }

    pub async fn save_turn<T: Serialize + Sync>(
        &self,
        claim: &TurnClaim,
        document: &T,
        step: TurnStep,
        now: Millis,
    ) -> Result<()> {
        let (turn, document) = (&claim.turn, to_document(document)?);
        let mut transaction = self.0.begin(Lock::Account(&claim.account)).await?;
        hold(&mut transaction, claim).await?;
        let update = sqlx::query("UPDATE turns SET bytes = $1, document = $2 WHERE id = $3");
        let bytes = document.len().saturating_sub(step.weightless_bytes);
        let update = update.bind(bigint(bytes as u64)).bind(document).bind(turn);
        update.execute(&mut *transaction).await.map_err(unavailable)?;
        for action in &step.committed {
            conversation_actions::join(&mut transaction, turn, action, now).await?;
        }
        for told in &step.told {
            conversation_actions::told(&mut transaction, told).await?;
        }
        for event in step.events {
            events::append(&mut transaction, turn, event, now).await?;
        }
        if let Some(state) = step.end {
            change_state(&mut transaction, turn, OPEN, state, now).await?;
        }
        transaction.commit().await.map_err(unavailable)
    }

    /// Fails the turn as it was last saved, after the events that `last_words` makes of that.
    pub async fn fail_turn<T: DeserializeOwned>(
        &self,
        claim: &TurnClaim,
        last_words: impl FnOnce(&T) -> Vec<EventBody>,
        now: Millis,
    ) -> Result<()> {
        let mut transaction = self.0.begin(Lock::Account(&claim.account)).await?;
        hold(&mut transaction, claim).await?;
        cut_short(&mut transaction, &claim.turn, TurnState::Failed, last_words, now).await?;
        transaction.commit().await.map_err(unavailable)
    }

    /// Gives the turn up until its Actions have ended. Returns `false`, keeping it, if they just have.
    pub async fn park_turn(&self, claim: &TurnClaim, now: Millis) -> Result<bool> {
        let mut transaction = self.0.begin(Lock::Account(&claim.account)).await?;
        hold(&mut transaction, claim).await?;
        if !conversation_actions::is_waiting(&mut transaction, &claim.turn).await? {
            return Ok(false);
        }
        change_state(&mut transaction, &claim.turn, OPEN, TurnState::AwaitingAction, now).await?;
        transaction.commit().await.map_err(unavailable)?;
        Ok(true)
    }

    /// Once this returns, the turn can commit nothing, whoever holds it. One that has ended stays as it is.
    pub async fn interrupt_turn<T: DeserializeOwned>(
        &self,
        claim: &TurnClaim,
        last_words: impl FnOnce(&T) -> Vec<EventBody>,
        now: Millis,
    ) -> Result<()> {
        let mut transaction = self.0.begin(Lock::Account(&claim.account)).await?;
        cut_short(&mut transaction, &claim.turn, TurnState::Interrupted, last_words, now).await?;
        transaction.commit().await.map_err(unavailable)
    }
}
