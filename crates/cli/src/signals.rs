//! The signals that stop a server.

use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::wiring::Running;

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    /// Call it before announcing the server, or an early signal kills it.
    pub fn listen() -> Result<Self> {
        // Past a limit on file sizes a write then fails, as on a full disk, and does not end the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let interrupt = signal(SignalKind::interrupt())?;
        Ok(Self { interrupt, terminate: signal(SignalKind::terminate())? })
    }

    /// Waits for a signal and stops `server`. SIGINT comes from a person, who has no balancer to `drain` for.
    pub async fn stop(mut self, server: Running, drain: Duration) -> Result<()> {
        let drain =
            if self.next().await == SignalKind::terminate() { drain } else { Duration::ZERO };
        let stopped = async {
            server.drain(drain).await;
            server.shut_down().await
        };
        tokio::select! {
            stopped = stopped => stopped,
            _ = self.next() => {
                tracing::warn!("stopping at once, on a second signal");
                // Returning would wait for the threads that simulate.
                std::process::exit(1)
            }
        }
    }

    async fn next(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        }
    }
}
