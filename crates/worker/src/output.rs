//! What a plugin prints, and what it is refused, on its way into the server's log.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::{
    limits::{LOG_LINE_BYTES, LOG_LINES_A_MINUTE},
    redact::Redactor,
};

/// Shared by a plugin's workers, so that crashing earns it no more lines.
pub struct Output {
    plugin: String,
    pub redactor: Redactor,
    /// When the minute began, and the lines since.
    minute: Mutex<(Instant, u32)>,
}

impl Output {
    pub fn new(plugin: &str, redactor: Redactor) -> Arc<Self> {
        let plugin = redactor.message(plugin);
        Arc::new(Self { plugin, redactor, minute: Mutex::new((Instant::now(), 0)) })
    }

    /// Reads `printed` to its end, so that a plugin never waits on a full pipe.
    pub async fn log(self: Arc<Self>, printed: impl AsyncRead + Unpin) {
        let mut printed = BufReader::new(printed);
        let (mut piece, mut within_long_line) = (Vec::new(), false);
        while let Ok(1..) =
            (&mut printed).take(LOG_LINE_BYTES as u64).read_until(b'\n', &mut piece).await
        {
            let is_cut = piece.len() == LOG_LINE_BYTES && !piece.ends_with(b"\n");
            if !within_long_line && !piece.trim_ascii().is_empty() && self.admits_a_line() {
                // The cut may fall within a secret, whose halves would not be recognised.
                let line = if is_cut { &b"(a line too long to log)"[..] } else { &piece };
                let line = self.redactor.message(&String::from_utf8_lossy(line));
                tracing::info!("plugin {} printed: {line}", self.plugin);
            }
            within_long_line = is_cut;
            piece.clear();
            tokio::task::coop::consume_budget().await;
        }
    }

    /// `what` follows the plugin's name, and may hold its text.
    pub fn warn(&self, what: &str) {
        if self.admits_a_line() {
            tracing::warn!("plugin {} {}", self.plugin, self.redactor.message(what));
        }
    }

    fn admits_a_line(&self) -> bool {
        let (began, lines) = &mut *self.minute.lock();
        if began.elapsed() >= Duration::from_secs(60) {
            (*began, *lines) = (Instant::now(), 0);
        }
        *lines = lines.saturating_add(1);
        if *lines == LOG_LINES_A_MINUTE + 1 {
            tracing::warn!(
                "plugin {} prints too much; the rest of this minute is left out",
                self.plugin
            );
        }
        *lines <= LOG_LINES_A_MINUTE
    }
}
