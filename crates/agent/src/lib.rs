//! Agent turns: a model drives an App's tools, and can do nothing but propose.
//!
//! ```text
//!              ┌──────── its Actions have ended ────────┐
//!              ▼                                        │
//! start ─▶ processing ────── it committed ──────▶ awaiting_action
//!              │                                        │
//!              └─▶ complete, failed      interrupted ◀──┘ (from either)
//! ```
//!
//! All state is in the store, so any process can go on with any turn. Each entry point checks its caller.

mod conversations;
mod feed;
mod limits;
mod live;
mod model;
mod prompt;
mod run;
mod schedule;
mod start;
mod tool_result;
mod tools;
mod turn;

use std::sync::Arc;

use lockgate_apps::Apps;
use lockgate_store::Conversations;
use tokio::sync::{Notify, Semaphore, broadcast};

pub use conversations::{ConversationEdit, InterruptRequest};
pub use feed::{EventPage, Frame};
pub use live::LiveText;
pub use model::{Model, ModelConfig};
pub use start::TurnRequest;

/// For `tests/fuzz`.
#[doc(hidden)]
pub mod parsers {
    pub use crate::model::reply::PartialReply;
}

pub struct Agent {
    apps: Arc<Apps>,
    store: Conversations,
    model: Option<Model>,
    /// The keys of conversations to which this process added events. It only spares waiters a poll of the store.
    changes: broadcast::Sender<String>,
    /// Likewise for [`Self::work`].
    turn_is_due: Notify,
    waiters: Arc<Semaphore>,
    live: live::LiveTexts,
}

impl Agent {
    /// Run [`Self::work`] beside it, or no turn will move.
    pub fn new(apps: Arc<Apps>, store: Conversations, model: Option<Model>) -> Arc<Self> {
        Arc::new(Self {
            apps,
            store,
            model,
            changes: broadcast::Sender::new(1024),
            turn_is_due: Notify::new(),
            waiters: Arc::new(Semaphore::new(lockgate_core::limits::WAITERS)),
            live: live::LiveTexts::default(),
        })
    }

    fn clock(&self) -> &lockgate_core::Clock {
        self.apps.pipeline.clock()
    }

    fn announce(&self, conversation: &str) {
        // An error only says that nobody is waiting.
        drop(self.changes.send(conversation.to_owned()));
    }
}
