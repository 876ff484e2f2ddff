//! Takes due turns from the store, and holds each under a lease for as long as it works on it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use lockgate_core::{Code, TurnClaim};
use lockgate_store::{EventBody, StoredTurn};
use tokio::{
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::Instrument;

use crate::{
    Agent, limits, run,
    turn::{Turn, WHAT_STANDS},
};

const LEASE: Duration = Duration::from_secs(10);
/// Also how soon the work on an interrupted turn stops. It can write nothing in the meantime.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// How soon a turn that the store made due is noticed.
const IDLE: Duration = Duration::from_millis(250);
/// How long tool calls get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(20);

impl Agent {
    /// Runs until the pipeline stops.
    pub async fn work(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        loop {
            let (room, now) = (limits::TURNS_AT_ONCE - tasks.len(), self.clock().millis());
            if room > 0 {
                // The store has logged its error.
                for turn in
                    self.store.lease_turns::<Turn>(room, now, now + LEASE).await.unwrap_or_default()
                {
                    let span = tracing::info_span!("turn", id = turn.claim.turn);
                    tasks.spawn(Arc::clone(&self).attend(turn).instrument(span));
                }
            }
            tokio::select! {
                biased;
                () = self.apps.pipeline.stopped() => break,
                Some(_) = tasks.join_next() => {}
                () = self.turn_is_due.notified() => {}
                () = sleep(IDLE) => {}
            }
        }
        drop(timeout(GRACE, tasks.join_all()).await);
    }

    async fn attend(self: Arc<Self>, turn: StoredTurn<Turn>) {
        let (claim, conversation) = (turn.claim.clone(), turn.conversation.clone());
        self.announce(&conversation);
        let work = AssertUnwindSafe(run::advance(&self, turn)).catch_unwind();
        let failure = tokio::select! {
            ended = work => match ended {
                Ok(Ok(())) => None,
                Ok(Err(error)) if error.code == Code::StoreUnavailable => None,
                Ok(Err(error)) => Some(error.message),
                Err(_) => Some("the server failed".to_owned()),
            },
            () = self.keep_lease(&claim) => None,
        };
        // A turn that is still `processing` after this is taken up again when its lease runs out.
        if let Some(cause) = failure {
            let last_words = |turn: &Turn| {
                let said = format!("(This turn failed: {cause}. {WHAT_STANDS})");
                vec![turn.says(&claim.turn, said), EventBody::Error { message: cause.clone() }]
            };
            if self.store.fail_turn(&claim, last_words, self.clock().millis()).await.is_ok() {
                tracing::warn!(cause, "the turn failed");
            }
        }
        self.announce(&conversation);
    }

    /// Returns once the turn is no longer ours.
    async fn keep_lease(&self, claim: &TurnClaim) {
        loop {
            sleep(HEARTBEAT).await;
            if self.store.lease_turn_until(claim, self.clock().millis() + LEASE).await == Ok(false)
            {
                return;
            }
        }
    }
}
