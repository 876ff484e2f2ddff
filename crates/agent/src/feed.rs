//! Reading the event log: a page, a long poll or a stream.

use std::{future::pending, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use lockgate_core::{Caller, Code, Error, Result, Scope, limits::WAIT_MILLIS};
use lockgate_store::{Conversation, Event, EventBody};
use serde::Serialize;
use tokio::{
    sync::{OwnedSemaphorePermit, watch},
    time::{Instant, sleep_until},
};
use utoipa::ToSchema;

use crate::{Agent, LiveText, limits, live::Channel};

/// How soon a waiter notices an event that another process, or the follower, has written.
const STORE_POLL: Duration = Duration::from_secs(1);
/// How often an idle stream sends an empty page, and so how soon it notices that its token or conversation is gone.
const STREAM_POLL: Duration = Duration::from_secs(5);

#[derive(Debug, Serialize, ToSchema)]
pub struct EventPage {
    session_id: String,
    /// The sequence of the last event here. Pass it back for those that follow.
    pub cursor: String,
    events: Vec<Event>,
    has_more: bool,
}

/// The data of one server-sent event: a `page`, or a `message` that is still being written.
#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = StreamFrame)]
pub enum Frame {
    Page(EventPage),
    Message(LiveText),
}

impl Agent {
    /// The events after `cursor`. If there are none, it waits for one for up to `wait_millis`.
    pub async fn events(
        &self,
        caller: &Caller,
        id: &str,
        cursor: u64,
        wait_millis: u64,
    ) -> Result<EventPage> {
        let conversation = self.readable(caller, id, cursor).await?;
        if wait_millis > WAIT_MILLIS {
            return Err(Error::invalid(
                "wait",
                format!("must be at most {WAIT_MILLIS} milliseconds"),
            ));
        }
        let _place = (wait_millis > 0).then(|| self.waiting_place()).transpose()?;
        self.awaited_page(&conversation, cursor, Duration::from_millis(wait_millis), pending())
            .await
    }

    /// Every event after `cursor`, and the model's text as it comes, until the token, the conversation or the server ends.
    pub async fn stream(
        self: Arc<Self>,
        caller: Caller,
        id: String,
        cursor: u64,
    ) -> Result<impl Stream<Item = Frame> + Send> {
        let conversation = self.readable(&caller, &id, cursor).await?;
        let (_place, pipeline) = (self.waiting_place()?, Arc::clone(&self.apps.pipeline));
        let _channel = self.live.channel(&conversation.key);
        let mut live = _channel.subscribe();
        live.mark_changed();
        let (wait, settled) = (Duration::ZERO, None);
        let reader = Reader {
            agent: self,
            caller,
            conversation,
            cursor,
            wait,
            live,
            settled,
            _channel,
            _place,
        };
        Ok(stream::unfold(reader, Reader::next).take_until(async move { pipeline.stopped().await }))
    }

    async fn readable(&self, caller: &Caller, id: &str, cursor: u64) -> Result<Conversation> {
        let conversation = self.visible(caller, Scope::AgentRead, id).await?;
        if cursor > conversation.last_event {
            let cause = format!("is past the last event, {}", conversation.last_event);
            return Err(Code::InvalidCursor.at("cursor", cause));
        }
        Ok(conversation)
    }

    fn waiting_place(&self) -> Result<OwnedSemaphorePermit> {
        let place = Arc::clone(&self.waiters).try_acquire_owned();
        place.map_err(|_| Code::RateLimited.because("too many requests are waiting; retry"))
    }

    /// The page is empty if `wait` passes, or `other_news` comes, before an event does.
    async fn awaited_page(
        &self,
        conversation: &Conversation,
        cursor: u64,
        wait: Duration,
        other_news: impl Future<Output = ()>,
    ) -> Result<EventPage> {
        tokio::pin!(other_news);
        let deadline = Instant::now() + wait;
        // Subscribing before the read leaves no gap for an event to fall into.
        let mut changes = self.changes.subscribe();
        loop {
            let page = self.page(conversation, cursor).await?;
            if !page.events.is_empty() || Instant::now() >= deadline {
                return Ok(page);
            }
            let changed =
                async { while changes.recv().await.is_ok_and(|key| key != conversation.key) {} };
            tokio::select! {
                () = changed => {}
                () = sleep_until(deadline.min(Instant::now() + STORE_POLL)) => {}
                () = &mut other_news => return Ok(page),
                () = self.apps.pipeline.stopped() => return Ok(page),
            }
        }
    }

    pub(crate) async fn page(&self, conversation: &Conversation, cursor: u64) -> Result<EventPage> {
        let mut events = self.store.events(conversation, cursor, limits::PAGE_EVENTS + 1).await?;
        let has_more = events.len() > limits::PAGE_EVENTS;
        events.truncate(limits::PAGE_EVENTS);
        events.iter_mut().for_each(|event| self.add_link(event));
        let cursor = events.last().map_or(cursor, |event| event.sequence).to_string();
        Ok(EventPage { session_id: conversation.id.clone(), cursor, events, has_more })
    }

    pub(crate) fn add_link(&self, event: &mut Event) {
        if let EventBody::Action(action) = &mut event.body {
            action.review_url = Some(action.review_link(&self.apps.public_url));
        }
    }
}

struct Reader {
    agent: Arc<Agent>,
    caller: Caller,
    conversation: Conversation,
    cursor: u64,
    /// For an event. The first page is sent at once.
    wait: Duration,
    live: watch::Receiver<Option<LiveText>>,
    /// The key of the last message that was sent whole. An interrupted turn writes on for a moment after its last.
    settled: Option<String>,
    _channel: Arc<Channel>,
    _place: OwnedSemaphorePermit,
}

impl Reader {
    /// Any error ends the stream. A client that connects again is told why, or goes on from its cursor.
    async fn next(mut self) -> Option<(Frame, Self)> {
        let Self { agent, caller, conversation, cursor, wait, live, settled, .. } = &mut self;
        let mut text = None;
        let more_text = async {
            while text.is_none() && live.changed().await.is_ok() {
                let is_open = |text: &LiveText| Some(&text.message.message_key) != settled.as_ref();
                text = live.borrow_and_update().clone().filter(is_open);
            }
        };
        let page = agent.awaited_page(conversation, *cursor, *wait, more_text).await.ok()?;
        let token = agent.store.live_token(&caller.token, agent.clock().now()).await.ok()?;
        token.filter(|token| token.secret_hash == caller.secret_hash)?;
        let present = agent.store.conversation(caller, &conversation.id).await.ok()??;
        if present.key != conversation.key {
            return None;
        }
        for event in &page.events {
            self.cursor = event.sequence;
            if let EventBody::Message { message_key: key @ Some(_), .. } = &event.body {
                self.settled.clone_from(key);
            }
        }
        self.wait = STREAM_POLL;
        Some((text.map_or(Frame::Page(page), Frame::Message), self))
    }
}
