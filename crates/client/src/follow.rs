//! Seeing Actions through to their end, signing on the way where there is a key.

use std::time::{Duration, Instant};

use lockgate_core::action::{Action, ActionState, ContinuationStatus, Verdict};
use serde_json::json;

use crate::{
    Client,
    committed::Committed,
    failure::{Exit, Failure, Result},
    output::{Output, Progress},
    show::{self, Sheet, Tone},
    sign::{Holder, Turn},
    span::Span,
};

pub const POLL_MILLIS: u64 = 2000;

#[derive(clap::Args)]
pub struct Patience {
    /// How long to wait for each Action
    #[arg(long, value_name = "TIME", default_value = "20m")]
    pub timeout: Span,
    /// Stop once this command has nothing more to sign or send
    #[arg(long)]
    pub no_wait: bool,
}

impl Patience {
    pub async fn follow(
        &self,
        Client { api, output }: &Client,
        committed: &mut Committed,
        mut holder: Option<&mut Holder>,
    ) -> Result<()> {
        let (started, mut progress) = (Instant::now(), Progress::new(*output));
        while !committed.action.has_ended() {
            let turn = match &mut holder {
                Some(holder) => holder.advance(api, committed, &mut progress).await?,
                None => Turn::Done,
            };
            if committed.action.has_ended() || (self.no_wait && turn == Turn::Done) {
                break;
            }
            if started.elapsed() >= Duration::from_secs(self.timeout.0) {
                return Err(self.run_out(&committed.action));
            }
            if turn != Turn::Again {
                progress.wait(&show::awaited(&committed.action));
                committed.refresh(api, POLL_MILLIS).await?;
            }
        }
        Ok(())
    }

    pub fn run_out(&self, Action { id, state, .. }: &Action) -> Failure {
        Exit::StillOpen
            .because("still_open", format!("{id} is still {state} after {}", self.timeout))
    }
}

/// Prints where the Actions stand, and fails if one ended other than as simulated.
pub fn conclude(output: Output, all: &[Committed], is_resumed: bool) -> Result<()> {
    report(output, all, is_resumed)?;
    all.iter().map(|committed| &committed.action).try_for_each(require_as_simulated)
}

/// `is_resumed` says that they are those of an earlier, unfinished run.
pub fn report(output: Output, all: &[Committed], is_resumed: bool) -> Result<()> {
    let mut sheet = Sheet::default();
    for committed in all {
        sheet.gap();
        show::outcome(&mut sheet, &committed.action, &committed.review()?);
    }
    let actions: Vec<_> = all.iter().map(|committed| &committed.action).collect();
    let mut result = json!({ "actions": actions });
    if is_resumed {
        result["resumed"] = true.into();
        sheet.row("Note", Tone::Warn, "This was an earlier run's Build; no new one was made.");
    }
    output.print(&result, &sheet)
}

fn require_as_simulated(action: &Action) -> Result<()> {
    let Action { id, state, outcome, continuation, .. } = action;
    if !state.is_open() && *state != ActionState::Completed {
        return Err(Exit::NotCompleted.because("not_completed", format!("{id} ended as {state}")));
    }
    if continuation.as_ref().is_some_and(|rest| rest.status != ContinuationStatus::Completed) {
        let message = format!("{id} completed, but the rest of its route did not");
        return Err(Exit::NotCompleted.because("route_failed", message));
    }
    if outcome.as_ref().is_some_and(|outcome| outcome.verdict == Some(Verdict::Differs)) {
        return Err(Exit::Differs.because("differs", format!("{id} did not go as simulated")));
    }
    Ok(())
}
