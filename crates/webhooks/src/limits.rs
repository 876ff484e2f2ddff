//! Bounds on deliveries. `docs/configuration.md` lists those that users meet.

use std::{ops::RangeInclusive, time::Duration};

use lockgate_store::Backlog;

/// Each costs a row for every change of an Action.
pub const WEBHOOKS: usize = 16;
/// The one in use, and the one that is replacing it.
pub const SECRETS: usize = 2;
pub const SECRET_BYTES: RangeInclusive<usize> = 24..=64;
pub const DEFAULT_TIMEOUT_SECONDS: u64 = 15;
pub const MAX_TIMEOUT_SECONDS: u64 = 60;
/// Requests from one process to one receiver.
pub const AT_ONCE: u64 = 32;
pub const FIRST_RETRY: Duration = Duration::from_secs(2);
pub const SLOWEST_RETRY: Duration = Duration::from_secs(60 * 60);
pub const GIVE_UP_AFTER: Duration = Duration::from_secs(3 * 24 * 60 * 60);
pub const BACKLOG: Backlog = Backlog { refusals: 1000, others: 100_000 };
