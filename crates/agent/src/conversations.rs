//! What a caller can do to a conversation, besides starting a turn and reading events.

use lockgate_core::{Caller, Code, Error, Result, Scope, text};
use lockgate_pipeline::{ResultRequest, check_key};
use lockgate_store::{
    Conversation, Event, IdempotencyKey, Page, PageRequest, no_such_conversation,
};
use serde::Deserialize;
use utoipa::ToSchema;

use crate::{
    Agent, EventPage, limits,
    turn::{Turn, WHAT_STANDS},
};

#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ConversationEdit {
    title: Option<String>,
    archived: Option<bool>,
}

#[derive(Debug, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct InterruptRequest {
    turn_id: String,
}

impl Agent {
    pub(crate) async fn visible(
        &self,
        caller: &Caller,
        scope: Scope,
        id: &str,
    ) -> Result<Conversation> {
        caller.require(scope)?;
        self.store.conversation(caller, id).await?.ok_or_else(no_such_conversation)
    }

    pub async fn conversation(&self, caller: &Caller, id: &str) -> Result<Conversation> {
        self.visible(caller, Scope::AgentRead, id).await
    }

    pub async fn conversations(
        &self,
        caller: &Caller,
        request: PageRequest,
    ) -> Result<Page<Conversation>> {
        caller.require(Scope::AgentRead)?;
        self.store.conversations(caller, request).await
    }

    pub async fn edit(
        &self,
        caller: &Caller,
        id: &str,
        edit: ConversationEdit,
    ) -> Result<Conversation> {
        let conversation = self.visible(caller, Scope::AgentWrite, id).await?;
        let title = edit.title.as_deref().map(checked_title).transpose()?;
        if title.is_some() && conversation.last_event >= limits::EVENTS {
            let cause =
                format!("the conversation has {} events, and a title is one more", limits::EVENTS);
            return Err(Code::TooLarge.at("title", cause));
        }
        self.store
            .edit_conversation(&conversation, title, edit.archived, self.clock().millis())
            .await?;
        self.announce(&conversation.key);
        self.visible(caller, Scope::AgentWrite, id).await
    }

    /// A turn that is running ends. The conversation's Actions stay as they are.
    pub async fn delete(&self, caller: &Caller, id: &str) -> Result<()> {
        let conversation = self.visible(caller, Scope::AgentWrite, id).await?;
        self.store.delete_conversation(&conversation).await
    }

    /// Returns the events from the start of the turn.
    pub async fn interrupt(
        &self,
        caller: &Caller,
        id: &str,
        key: &str,
        request: InterruptRequest,
    ) -> Result<EventPage> {
        let conversation = self.visible(caller, Scope::AgentWrite, id).await?;
        check_key(key)?;
        let turn = self.store.turn::<Turn>(&conversation, Some(&request.turn_id)).await?;
        let turn =
            turn.ok_or_else(|| Code::NotFound.at("turnId", "this conversation has no such turn"))?;
        let key = IdempotencyKey {
            account: caller.account.clone(),
            route: format!("agent/{}/interrupt", conversation.key),
            key: key.to_owned(),
            fingerprint: request.turn_id,
        };
        if self.store.use_key(&key, self.clock().now()).await? != key.fingerprint {
            let cause = "it interrupted another turn; use a new key";
            return Err(Code::IdempotencyConflict.at("Idempotency-Key", cause));
        }
        let id = &turn.claim.turn;
        let last_words = |turn: &Turn| {
            vec![turn.says(id, format!("(This turn was interrupted. {WHAT_STANDS})"))]
        };
        self.store.interrupt_turn(&turn.claim, last_words, self.clock().millis()).await?;
        self.announce(&conversation.key);
        self.page(&conversation, turn.first_event - 1).await
    }

    /// The plain result route, for one of this conversation's Actions, answered with its event. The store resumes the turn.
    pub async fn resolve(
        &self,
        caller: &Caller,
        id: &str,
        action: &str,
        key: &str,
        request: ResultRequest,
    ) -> Result<Event> {
        let conversation = self.visible(caller, Scope::ActionsResolve, id).await?;
        self.require_action(&conversation.key, "actionId", action).await?;
        let action = self.apps.pipeline.resolve(caller, action, key, request).await?;
        self.turn_is_due.notify_one();
        self.announce(&conversation.key);
        let mut event = self.store.event_of(&conversation, action).await?;
        self.add_link(&mut event);
        Ok(event)
    }

    pub(crate) async fn require_action(
        &self,
        conversation: &str,
        field: &str,
        action: &str,
    ) -> Result<()> {
        if self.store.is_action_of(conversation, action).await? {
            return Ok(());
        }
        Err(Code::NotFound.at(field, "this conversation has no Action with that id"))
    }
}

fn checked_title(title: &str) -> Result<String> {
    if (1..=limits::TITLE_CHARS).contains(&title.trim().chars().count()) {
        return Ok(text::inert(title.trim(), limits::TITLE_CHARS));
    }
    Err(Error::invalid("title", format!("must have 1 to {} characters", limits::TITLE_CHARS)))
}
