//! Bounds on what a plugin can take. `docs/configuration.md` lists those that users meet.

use std::time::Duration;

use anyhow::{Result, ensure};

/// Of a tool's value or error, and of the manifest, as JSON.
pub const REPLY_BYTES: usize = 4 << 20;
pub const ERROR_CHARS: usize = 2048;
pub const LOAD_TIME: Duration = Duration::from_secs(30);
/// Calls of one plugin that wait for a worker.
pub const WAITING_CALLS: usize = 256;
pub const OPEN_FILES: u64 = 256;
/// Connections and lookups that the server is making for one plugin.
pub const DIALS_AT_ONCE: usize = 128;
/// From the end of one call to the start of the next.
pub const IDLE_PROCESSOR_TIME: Duration = Duration::from_secs(1);
pub const LOG_LINE_BYTES: usize = 2048;
pub const LOG_LINES_A_MINUTE: u32 = 100;
/// A shorter one occurs by chance, and redacting it would garble honest values.
pub const SHORTEST_SECRET: usize = 6;

/// Those that the operator sets for each plugin.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub timeout_seconds: u32,
    /// For one call, over all threads.
    pub cpu_seconds: u32,
    /// Of one worker, its own two included.
    pub threads: u32,
    /// The address space of one worker.
    pub memory_mb: u32,
    /// Calls at once.
    pub workers: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout_seconds: 30, cpu_seconds: 30, threads: 128, memory_mb: 1024, workers: 8 }
    }
}

impl Limits {
    pub(crate) fn check(self) -> Result<()> {
        for (key, value, least, most) in [
            ("timeout_seconds", self.timeout_seconds, 1, 300),
            ("cpu_seconds", self.cpu_seconds, 1, 3600),
            ("threads", self.threads, 4, 1024),
            ("memory_mb", self.memory_mb, 256, 65_536),
            ("workers", self.workers, 1, 64),
        ] {
            ensure!((least..=most).contains(&value), "{key}: must be from {least} to {most}");
        }
        Ok(())
    }

    pub(crate) fn call_time(self) -> Duration {
        Duration::from_secs(self.timeout_seconds.into())
    }

    pub(crate) fn processor_time(self) -> Duration {
        Duration::from_secs(self.cpu_seconds.into())
    }

    /// Long enough to outlast a call that hangs.
    pub(crate) fn waiting_time(self) -> Duration {
        2 * self.call_time()
    }
}
