//! The loops that empty the outbox, one for each receiver so that none waits for another.
//!
//! All of their state is in the store, so any process can take over from any other.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use lockgate_core::{Clock, Millis, Result};
use lockgate_pipeline::Pipeline;
use lockgate_store::{Delivery, Outbox};
use metrics::counter;
use tokio::time::{sleep, timeout};

use crate::{Receiver, limits};

const IDLE: Duration = Duration::from_millis(250);
/// After a round in which nothing arrived. A dead receiver then costs two writes a second, whatever its backlog.
const AFTER_FAILURE: Duration = Duration::from_secs(1);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(10);
/// What a lease allows for the store, beside the time for the receiver.
const LEASE_MARGIN: Duration = Duration::from_secs(10);
/// For the round that is under way at shutdown. What is cut short is sent again when its lease ends.
const GRACE: Duration = Duration::from_secs(5);

/// Runs until the pipeline stops. With no receivers it does nothing.
pub async fn deliver(pipeline: Arc<Pipeline>, outbox: Outbox, receivers: Vec<Receiver>) {
    if receivers.is_empty() {
        return;
    }
    let (outbox, clock) = (&outbox, pipeline.clock());
    let serve = |receiver| repeat(&pipeline, move || round(outbox, clock, receiver));
    tokio::join!(join_all(receivers.iter().map(serve)), repeat(&pipeline, || sweep(outbox, clock)));
}

/// `work` says how long to pause after it.
async fn repeat<F: Future<Output = Result<Duration>>>(pipeline: &Pipeline, work: impl Fn() -> F) {
    loop {
        let mut working = std::pin::pin!(work());
        let pause = tokio::select! {
            // The store has logged its error.
            pause = &mut working => pause.unwrap_or(AFTER_FAILURE),
            () = pipeline.stopped() => return drop(timeout(GRACE, working).await),
        };
        tokio::select! {
            biased;
            () = pipeline.stopped() => return,
            () = sleep(pause) => {}
        }
    }
}

async fn round(outbox: &Outbox, clock: &Clock, receiver: &Receiver) -> Result<Duration> {
    let now = clock.millis();
    let until = now + receiver.timeout + LEASE_MARGIN;
    let leased = outbox.lease_deliveries(&receiver.name, limits::AT_ONCE, now, until).await?;
    if leased.is_empty() {
        return Ok(IDLE);
    }
    let attempted =
        join_all(leased.into_iter().map(|delivery| attempt(clock, receiver, delivery))).await;
    outbox.settle_deliveries(&attempted).await?;
    let has_any_arrived = attempted.iter().any(|(_, retry_at)| retry_at.is_none());
    Ok(match (has_any_arrived, attempted.len() as u64) {
        (false, _) => AFTER_FAILURE,
        (true, limits::AT_ONCE) => Duration::ZERO,
        (true, _) => IDLE,
    })
}

/// Returns the time of the next attempt, if one is needed.
async fn attempt(
    clock: &Clock,
    receiver: &Receiver,
    delivery: Delivery,
) -> (Delivery, Option<Millis>) {
    let webhook = receiver.name.as_str();
    let Err(cause) = receiver.send(&delivery, clock.now()).await else {
        count(webhook, "delivered", 1);
        return (delivery, None);
    };
    count(webhook, "failed", 1);
    let Delivery { id, attempt, .. } = &delivery;
    tracing::warn!(webhook, event = id, attempt, cause, "a webhook's receiver failed; will retry");
    // Events that failed together should not all come back together.
    let pause = backoff(*attempt).mul_f64(rand::random_range(0.75..=1.0));
    (delivery, Some(clock.millis() + pause))
}

fn backoff(attempt: u64) -> Duration {
    let doublings = u32::try_from(attempt.saturating_sub(1)).unwrap_or(u32::MAX);
    limits::FIRST_RETRY.saturating_mul(2_u32.saturating_pow(doublings)).min(limits::SLOWEST_RETRY)
}

async fn sweep(outbox: &Outbox, clock: &Clock) -> Result<Duration> {
    let oldest = clock.millis() - limits::GIVE_UP_AFTER;
    for (webhook, events) in outbox.give_up_deliveries(oldest, limits::BACKLOG).await? {
        count(&webhook, "dropped", events);
        tracing::error!(webhook, events, "gave up on a webhook's events");
    }
    Ok(BETWEEN_SWEEPS)
}

fn count(webhook: &str, outcome: &'static str, events: u64) {
    let webhook = webhook.to_owned();
    counter!("lockgate_webhook_deliveries_total", "webhook" => webhook, "outcome" => outcome)
        .increment(events);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pause_doubles_from_two_seconds_to_an_hour() {
        let pauses = [1, 2, 3, 11, 12, 100, u64::MAX].map(|attempt| backoff(attempt).as_secs());
        assert_eq!(pauses, [2, 4, 8, 2048, 3600, 3600, 3600]);
    }
}
