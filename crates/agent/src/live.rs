//! The model's text as it comes. It is never stored, so only streams on the turn's own process get it.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use lockgate_core::Millis;
use lockgate_store::Sender;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

/// Each frame holds all the text so far. Waiting until that has grown by this share keeps their sum linear.
const GROWTH_DIVISOR: usize = 64;

/// A message that is still being written. The `message` event with the same key replaces it.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct LiveText {
    turn_id: String,
    /// A higher one replaces a lower.
    revision: u64,
    pub(crate) message: LiveMessage,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub(crate) struct LiveMessage {
    pub message_key: String,
    sender: Sender,
    content: String,
    is_streaming: bool,
}

pub type Channel = watch::Sender<Option<LiveText>>;

/// A channel for each conversation, for as long as anyone writes or reads there.
#[derive(Default)]
pub struct LiveTexts(Mutex<HashMap<String, Weak<Channel>>>);

impl LiveTexts {
    /// `conversation` is its key.
    pub fn channel(&self, conversation: &str) -> Arc<Channel> {
        let mut channels = self.0.lock();
        channels.get(conversation).and_then(Weak::upgrade).unwrap_or_else(|| {
            channels.retain(|_, channel| channel.strong_count() > 0);
            let channel = Arc::new(Channel::new(None));
            channels.insert(conversation.to_owned(), Arc::downgrade(&channel));
            channel
        })
    }

    pub fn writer(
        &self,
        conversation: &str,
        turn_id: String,
        message_key: String,
        now: Millis,
    ) -> Writer {
        let message = LiveMessage {
            message_key,
            sender: Sender::Agent,
            content: String::new(),
            is_streaming: true,
        };
        // From the clock, so that a process which takes the turn over starts above the one before.
        let shown = LiveText { turn_id, revision: now.0, message };
        Writer { channel: self.channel(conversation), shown }
    }
}

pub struct Writer {
    channel: Arc<Channel>,
    shown: LiveText,
}

impl Writer {
    pub fn show(&mut self, text: &str) {
        let shown = self.shown.message.content.len();
        let has_grown = text.len() > shown + shown / GROWTH_DIVISOR && !text.trim().is_empty();
        if has_grown || text.len() < shown {
            text.clone_into(&mut self.shown.message.content);
            self.shown.revision += 1;
            self.channel.send_replace(Some(self.shown.clone()));
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.channel.send_replace(None);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frames_of_a_long_reply_add_up_to_a_multiple_of_its_length() {
        let (texts, reply) = (LiveTexts::default(), "a".repeat(200_000));
        let mut writer = texts.writer("rent", String::new(), String::new(), Millis(0));
        let (mut reader, mut sent) = (texts.channel("rent").subscribe(), 0);
        for length in 0..=reply.len() {
            writer.show(&reply[..length]);
            if reader.has_changed().unwrap() {
                sent += reader.borrow_and_update().as_ref().unwrap().message.content.len();
            }
        }
        assert!((reply.len()..=(GROWTH_DIVISOR + 1) * reply.len()).contains(&sent), "{sent}");
    }
}
