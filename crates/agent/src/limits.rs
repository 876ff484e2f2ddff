//! Bounds on turns and conversations. `docs/configuration.md` lists those that users meet.

use std::time::Duration;

pub const MESSAGE_CHARS: usize = 32 << 10;
pub const SESSION_ID_CHARS: usize = 160;
pub const TITLE_CHARS: usize = 200;
/// Past this a conversation takes no further turn. One that has started is never cut short by it.
pub const EVENTS: u64 = 10_000;
pub const PAGE_EVENTS: usize = 100;
/// Turns that one process works on at a time. Others wait in the store.
pub const TURNS_AT_ONCE: usize = 256;

/// The text and the tool calls of one answer of the model.
pub const REPLY_BYTES: usize = 256 << 10;
pub const REASONING_BYTES: usize = 1 << 20;
/// A turn keeps reasoning up to the context divided by the first, and once it is complete by the second.
pub const REASONING_SHARE: usize = 2;
pub const ENDED_REASONING_SHARE: usize = 16;
/// So many bytes of reasoning count as one, when earlier turns are read from the store.
pub const REASONING_WEIGHT: usize = 16;
/// One event of the endpoint's stream, or its error.
pub const CHUNK_BYTES: usize = 2 << 20;
/// All the waiting for one answer.
pub const RATE_LIMIT_WAIT: Duration = Duration::from_secs(60);
pub const CALLS_PER_REPLY: usize = 32;
pub const RESULT_BYTES: usize = 32 << 10;
/// What is kept of each field of a result that is too long.
pub const RESULT_FIELD_BYTES: usize = 8 << 10;
