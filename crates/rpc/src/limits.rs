//! How much is asked of a node, and how long it is waited for.

use std::time::Duration;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// What the stricter paid plans take. A node that refuses this many gets fewer.
pub const BATCH_CALLS: usize = 100;
/// A lowered batch size doubles this often, since the refusal may have been one backend's or an old plan's.
pub const BATCH_RECOVERY: Duration = ms(60_000);
pub const PARALLEL_REQUESTS: usize = 8;
pub const REPLY_BYTES: usize = 64 << 20;
pub const REASON_CHARS: usize = 300;

pub const CONNECTING: Duration = ms(2_000);
pub const REQUEST: Duration = ms(6_000);
pub const OPTIONAL_REQUEST: Duration = ms(15_000);
/// For a set of calls, however steadily they are being answered.
pub const OVERALL: Duration = ms(120_000);
pub const OPTIONAL_OVERALL: Duration = ms(30_000);
pub const IDENTITY_CHECK: Duration = ms(5_000);

/// The waits between passes over nodes that fail. A retry can fail twice over, since the chain id is asked first.
pub const FAULT_PAUSES: [Duration; 4] = [ms(50), ms(100), ms(200), ms(450)];
/// A backend that lags needs time for a block to reach it.
pub const LAG_PAUSES: [Duration; 4] = [ms(150), ms(600), ms(1_200), ms(2_000)];
/// No further pass begins once nothing has been answered for this long.
pub const SILENCE: Duration = ms(12_000);

/// How long a node may refuse every call over its rate. The longest windows last 10 s.
pub const RATE_PATIENCE: Duration = ms(15_000);
/// How long it may refuse one caller's calls while it answers others'.
pub const RATE_PATIENCE_ALONE: Duration = ms(30_000);
pub const LONGEST_RETRY_AFTER: Duration = ms(60_000);
/// Pacing ends this long after the last refusal.
pub const PACING: Duration = ms(30_000);

/// The least and the most for which a node is taken at its word that it lacks a method.
pub const LACK_FIRST_REMEMBERED: Duration = ms(2_000);
pub const LACK_REMEMBERED: Duration = ms(300_000);
/// After this long down, a node no longer counts as one that might offer what the others lack.
pub const WRITTEN_OFF: Duration = ms(60_000);
