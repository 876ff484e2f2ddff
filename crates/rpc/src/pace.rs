//! Keeps to a node's rate once the node has limited it. Until then nothing waits.
//!
//! No plan tells its rate or its window, so both are measured: what the node answered before it refused, over the
//! time until it is asked again. Callers then go in the order in which they came, a few calls at a time.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::{
    fault::{Fault, Reason},
    limits::{LONGEST_RETRY_AFTER, PACING, RATE_PATIENCE},
};

const SECOND: Duration = Duration::from_secs(1);
/// After the first refusal in a row, the second and so on. The last is out of step with windows of whole seconds.
const PAUSES_MS: [u64; 4] = [250, 500, 800, 1_300];
/// A caller waits this long even for a node that has refused everything lately, since it may be back.
const GRACE: Duration = Duration::from_secs(2);
/// Of the measured rate. The rest is left for sends and traces, which do not queue behind reads.
const SHARE: f64 = 0.8;
/// Calls a second. Under a lower limit the pauses do the pacing.
const SLOWEST: f64 = 5.0;
/// What each answered call adds to the rate, so that too low a measure mends itself.
const GROWTH: f64 = 0.1;
const HISTORY_STEP: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Pace {
    meter: parking_lot::Mutex<Meter>,
    /// Held by the caller who is next. It is granted in the order of asking.
    line: tokio::sync::Mutex<()>,
}

/// Tells a request that left before the latest refusal, whose fate is no news, from one that left after it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

#[derive(Default)]
pub(crate) struct Meter {
    /// When calls were answered, and how many.
    history: VecDeque<(Instant, usize)>,
    ticket: Ticket,
    limit: Option<Limit>,
}

struct Limit {
    calls_per_second: f64,
    next_request: Instant,
    paused_until: Instant,
    streak: Option<Streak>,
}

/// Refusals with no answer between them.
struct Streak {
    since: Instant,
    refusals: usize,
    reason: Reason,
}

pub(crate) enum Admission {
    Now(Ticket),
    At(Instant),
    Hopeless(Reason),
}

impl Pace {
    /// Waits until a request of so many calls may leave. It fails if the node will not be asked soon.
    pub(crate) async fn admit(&self, calls: usize) -> Result<Ticket, Fault> {
        let came = Instant::now();
        if let Some(ticket) = self.meter().free_ticket(came) {
            return Ok(ticket);
        }
        let _next = self.line.lock().await;
        loop {
            let admission = self.meter().admit(calls, came, Instant::now());
            match admission {
                Admission::Now(ticket) => return Ok(ticket),
                Admission::At(time) => tokio::time::sleep_until(time.into()).await,
                Admission::Hopeless(reason) => return Err(Fault::Throttled(reason)),
            }
        }
    }

    pub(crate) fn meter(&self) -> parking_lot::MutexGuard<'_, Meter> {
        self.meter.lock()
    }
}

impl Meter {
    fn limit(&mut self, now: Instant) -> Option<&mut Limit> {
        self.limit.take_if(|limit| now > limit.paused_until + PACING);
        self.limit.as_mut()
    }

    fn free_ticket(&mut self, now: Instant) -> Option<Ticket> {
        self.limit(now).is_none().then_some(self.ticket)
    }

    /// The most calls for one request while we are paced: a quarter of a second's worth, and one after two refusals.
    pub(crate) fn request_size(&mut self, now: Instant) -> Option<usize> {
        let limit = self.limit(now)?;
        let is_probing = limit.streak.as_ref().is_some_and(|streak| streak.refusals > 1);
        Some(if is_probing { 1 } else { (limit.calls_per_second / 4.0).ceil() as usize })
    }

    pub(crate) fn paused_until(&mut self, now: Instant) -> Option<Instant> {
        self.limit(now).map(|limit| limit.paused_until).filter(|until| *until > now)
    }

    pub(crate) fn admit(&mut self, calls: usize, came: Instant, now: Instant) -> Admission {
        let ticket = self.ticket;
        let Some(limit) = self.limit(now) else { return Admission::Now(ticket) };
        let time = limit.next_request.max(limit.paused_until);
        if time <= now {
            limit.next_request = now + SECOND.mul_f64(calls as f64 / limit.calls_per_second);
            return Admission::Now(ticket);
        }
        match &limit.streak {
            Some(streak) if time > (streak.since + RATE_PATIENCE).max(came + GRACE) => {
                Admission::Hopeless(streak.reason.clone())
            }
            _ => Admission::At(time),
        }
    }

    pub(crate) fn answered(&mut self, ticket: Ticket, calls: usize, now: Instant) {
        match self.history.back_mut() {
            Some((at, count)) if now < *at + HISTORY_STEP => *count += calls,
            _ => self.history.push_back((now, calls)),
        }
        while self.history.front().is_some_and(|(at, _)| now > *at + RATE_PATIENCE) {
            self.history.pop_front();
        }
        let Some(limit) = &mut self.limit else { return };
        if ticket == self.ticket {
            limit.streak = None;
            limit.calls_per_second += GROWTH * calls as f64;
        } else {
            let measured = measured(&self.history, limit.paused_until);
            limit.calls_per_second = limit.calls_per_second.max(measured);
        }
    }

    /// Notes that a request of so many calls was refused. Returns whether the node is still worth waiting for.
    pub(crate) fn refused(
        &mut self,
        ticket: Ticket,
        calls: usize,
        (reason, retry_after): (&Reason, Option<Duration>),
        now: Instant,
    ) -> bool {
        let asked_for = now + retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        if let Some(limit) = self.limit.as_mut().filter(|_| ticket != self.ticket) {
            limit.paused_until = limit.paused_until.max(asked_for);
            return true;
        }
        self.ticket.0 += 1;
        // A streak ends too if nobody asked for a while.
        let ongoing = self.limit.take().filter(|limit| now < limit.paused_until + GRACE * 2);
        let (since, refusals) = ongoing
            .and_then(|limit| limit.streak)
            .map_or((now, 0), |streak| (streak.since, streak.refusals));
        let pause = Duration::from_millis(PAUSES_MS[refusals.min(PAUSES_MS.len() - 1)]);
        let paused_until = asked_for.max(now + pause);
        self.limit = Some(Limit {
            // A batch that is larger than the window is refused whole, and leaves nothing to measure.
            calls_per_second: measured(&self.history, paused_until).max(calls as f64 / 2.0),
            next_request: paused_until,
            paused_until,
            streak: Some(Streak { since, refusals: refusals + 1, reason: reason.clone() }),
        });
        now < since + RATE_PATIENCE
    }

    pub(crate) fn ticket(&self) -> Ticket {
        self.ticket
    }
}

/// The highest rate that the node has kept up from some moment until `end`.
fn measured(history: &VecDeque<(Instant, usize)>, end: Instant) -> f64 {
    let rates = history.iter().rev().scan(0, |calls, (at, count)| {
        *calls += count;
        Some(*calls as f64 / end.duration_since(*at).max(SECOND).as_secs_f64())
    });
    (rates.fold(0.0, f64::max) * SHARE).max(SLOWEST)
}
