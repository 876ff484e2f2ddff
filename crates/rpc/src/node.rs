//! One node: whether it is the right one and up, and one paced request to it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Call, Flights, Identity, Share,
    fault::Fault,
    habits::Habits,
    http::Http,
    limits,
    pace::{Pace, Ticket},
    reply::Answer,
    response::{Heard, Shortfall},
};

/// Each is paced apart, so that none waits in line behind another.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Traffic {
    Read,
    Send,
    /// What goes wrong with it says nothing about the node.
    Optional,
}

pub(crate) struct Node {
    pub chain: String,
    /// Its place in the configuration, which is all that a log says of it.
    pub place: usize,
    pub habits: Mutex<Habits>,
    http: Http,
    identity: Option<Identity>,
    identity_checks: Flights<(), Result<(), Fault>>,
    health: Mutex<Health>,
    paces: [Pace; 3],
}

#[derive(Clone, Copy)]
enum Health {
    /// It has yet to name its chain.
    Unknown {
        failed: Option<Instant>,
    },
    Up,
    /// It must name its chain again, since what comes back at a URL may be another node.
    Down {
        since: Instant,
        failed: Instant,
    },
}

impl Node {
    pub(crate) fn new(
        (chain, place): (&str, usize),
        http: Http,
        identity: Option<Identity>,
    ) -> Self {
        Self {
            chain: chain.to_owned(),
            place,
            habits: Mutex::default(),
            http,
            identity,
            identity_checks: Flights::default(),
            health: Mutex::new(Health::Unknown { failed: None }),
            paces: Default::default(),
        }
    }

    pub(crate) fn pace(&self, traffic: Traffic) -> &Pace {
        &self.paces[traffic as usize]
    }

    pub(crate) fn has_identity(&self) -> bool {
        self.identity.is_some()
    }

    /// It has never answered, or not for a long time.
    pub(crate) fn is_written_off(&self) -> bool {
        match *self.health.lock() {
            Health::Unknown { failed } => failed.is_some(),
            Health::Up => false,
            Health::Down { since, .. } => since.elapsed() > limits::WRITTEN_OFF,
        }
    }

    pub(crate) fn has_failed_lately(&self) -> bool {
        match *self.health.lock() {
            Health::Unknown { failed: Some(failed) } | Health::Down { failed, .. } => {
                failed.elapsed() < limits::WRITTEN_OFF
            }
            _ => false,
        }
    }

    pub(crate) fn note_failure(&self, fault: &Fault) {
        if fault.is_about_rate() {
            return;
        }
        let (mut health, failed) = (self.health.lock(), Instant::now());
        *health = match *health {
            Health::Unknown { .. } => Health::Unknown { failed: Some(failed) },
            Health::Up => Health::Down { since: failed, failed },
            Health::Down { since, .. } => Health::Down { since, failed },
        };
    }

    /// Fails unless the node has named the right chain since it was last down.
    pub(crate) async fn identify(&self, traffic: Traffic) -> Result<(), Fault> {
        if matches!(*self.health.lock(), Health::Up) {
            return Ok(());
        }
        self.identify_anew(traffic).await
    }

    pub(crate) async fn identify_anew(&self, traffic: Traffic) -> Result<(), Fault> {
        let Some(identity) = &self.identity else { return Ok(()) };
        let check = async {
            let checked = self.ask_identity(identity, traffic).await;
            match &checked {
                Ok(()) => *self.health.lock() = Health::Up,
                Err(fault) => self.note_failure(fault),
            }
            Ok(checked)
        };
        self.identity_checks.read((), Share::UnderWay, check).await.unwrap_or(Err(Fault::HungUp))
    }

    async fn ask_identity(&self, identity: &Identity, traffic: Traffic) -> Result<(), Fault> {
        let call = [Call::new(identity.method, Value::Array(vec![]))];
        let mut heard = self.request(&call, &[0], traffic, limits::REQUEST).await;
        let answer: String = match (heard.answers.pop(), heard.shortfall) {
            (Some((_, Ok(raw))), _) => {
                serde_json::from_str(raw.get()).map_err(|_| Fault::Malformed)?
            }
            (Some((_, Err(error))), _) => return Err(Fault::Refusing(error.reason())),
            (None, Some(Shortfall::Fault(fault))) => return Err(fault),
            (None, _) => return Err(Fault::Malformed),
        };
        let [found, expected] =
            [&answer, &identity.expected].map(|answer| (identity.describe)(answer));
        if found == expected {
            return Ok(());
        }
        let found = self.http.secrets.cleared(&found);
        Err(Fault::WrongChain(format!("the node serves {found}, not {expected}")))
    }

    /// One HTTP request, when the node's rate allows it.
    pub(crate) async fn request(
        &self,
        calls: &[Call],
        ids: &[usize],
        traffic: Traffic,
        timeout: Duration,
    ) -> Heard {
        let heard = match self.pace(traffic).admit(ids.len()).await {
            Ok(ticket) => {
                let mut heard = self.http.ask(calls, ids, timeout).await;
                self.meter(&mut heard, ids.len(), traffic, ticket);
                heard
            }
            Err(fault) => fault.into(),
        };
        self.count(&heard, ids.len());
        heard
    }

    fn meter(&self, heard: &mut Heard, sent: usize, traffic: Traffic, ticket: Ticket) {
        let (mut meter, now) = (self.pace(traffic).meter(), Instant::now());
        if !heard.answers.is_empty() {
            meter.answered(ticket, heard.answers.len(), now);
        }
        let Some(Shortfall::Fault(fault)) = &mut heard.shortfall else { return };
        let Fault::RateLimited { reason, retry_after } = fault.clone() else { return };
        if meter.request_size(now).is_none() {
            tracing::warn!(chain = self.chain, node = self.place, %fault, "slowing down for a node");
        }
        // What was answered has been measured.
        let unmeasured = if heard.answers.is_empty() { sent } else { 0 };
        if !meter.refused(ticket, unmeasured, (&reason, retry_after), now) {
            *fault = Fault::Throttled(reason.clone());
        }
        drop(meter);
        // Sends and traces may have limits of their own, but a wait that is asked of reads is asked of all.
        if traffic == Traffic::Read && retry_after.is_some() {
            for other in [Traffic::Send, Traffic::Optional] {
                let mut meter = self.pace(other).meter();
                let ticket = meter.ticket();
                meter.refused(ticket, 0, (&reason, retry_after), now);
            }
        }
    }

    fn count(&self, heard: &Heard, sent: usize) {
        // The last word of `chain 8453` or `cluster devnet`.
        let chain = self.chain.rsplit(' ').next().unwrap_or_default();
        metrics::counter!("lockgate_rpc_calls_total", "chain" => chain.to_owned(), "node" => self.place.to_string())
            .increment(sent as u64);
        let is_error = |(_, answer): &&(usize, Answer)| {
            answer.as_ref().is_err_and(|error| !error.is_revert() && !error.is_unsupported())
        };
        let (cause, failed) = match &heard.shortfall {
            Some(Shortfall::Fault(fault)) => (fault.name(), sent - heard.answers.len()),
            _ => ("error_reply", heard.answers.iter().filter(is_error).count()),
        };
        if failed > 0 {
            metrics::counter!("lockgate_rpc_errors_total", "chain" => chain.to_owned(), "node" => self.place.to_string(), "cause" => cause)
                .increment(failed as u64);
        }
    }
}
