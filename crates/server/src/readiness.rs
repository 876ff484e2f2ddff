//! Whether the store and each chain answer. Anyone may ask, so askers share their probes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::join_all;
use lockgate_core::{Chain, Code, Error, Result};
use lockgate_pipeline::Pipeline;
use serde_json::json;
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, timeout},
};
use tracing::Instrument;

pub const DEADLINE: Duration = Duration::from_secs(3);
/// A probe outlives the deadline, so that it can get past a node that hangs to its fallback.
const PROBE_TIME: Duration = Duration::from_secs(20);
/// How long a chain's answer stands, good or bad.
const CHAIN_TRUST: Duration = Duration::from_secs(1);
/// Probing the store writes to it.
const STORE_TRUST: Duration = Duration::from_millis(250);

pub struct Readiness {
    pipeline: Arc<Pipeline>,
    parts: Vec<Part>,
    is_draining: AtomicBool,
}

pub struct Part {
    pub name: String,
    /// `None` is the store.
    chain: Option<Chain>,
    latest: Mutex<Option<Probe>>,
}

/// Holds `None` until the probe has ended.
type Probe = watch::Receiver<Option<Verdict>>;

#[derive(Clone, Copy)]
struct Verdict {
    answers: bool,
    stands_until: Instant,
}

impl Readiness {
    pub fn new(pipeline: Arc<Pipeline>) -> Self {
        let part = |chain: Option<Chain>| Part {
            name: chain.map_or_else(|| "store".to_owned(), Chain::name),
            chain,
            latest: Mutex::default(),
        };
        let parts = [None].into_iter().chain(pipeline.chains().map(Some)).map(part).collect();
        Self { pipeline, parts, is_draining: AtomicBool::new(false) }
    }

    pub fn drain(&self) {
        self.is_draining.store(true, Relaxed);
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    /// Each part, or `only` the one of that name, and whether it answers in time.
    pub async fn parts(&self, only: Option<&str>) -> Vec<(&Part, bool)> {
        let asked = self.parts.iter().filter(|part| only.is_none_or(|name| name == part.name));
        join_all(asked.map(async |part| (part, part.answers(&self.pipeline).await))).await
    }

    /// The cause of a failure goes to the log alone: it may hold a node's own words.
    pub async fn check(&self, only: Option<&str>) -> Result<()> {
        let parts = self.parts(only).await;
        if parts.is_empty() {
            let cause = "give store, or a configured chain id or cluster";
            return Err(Error::invalid("only", cause));
        }
        let failing = Vec::from_iter(parts.iter().filter(|(_, answers)| !answers));
        let code = match failing.first() {
            None => return Ok(()),
            Some((Part { chain: None, .. }, _)) => Code::StoreUnavailable,
            Some(_) => Code::ChainUnavailable,
        };
        let names = Vec::from_iter(failing.iter().map(|(part, _)| part.name.as_str()));
        Err(code
            .because(format!("not ready: no answer from {}", names.join(", ")))
            .with_details(json!({ "failing": names })))
    }
}

impl Part {
    async fn answers(&self, pipeline: &Arc<Pipeline>) -> bool {
        let is_current = |probe: &Probe| match *probe.borrow() {
            Some(verdict) => Instant::now() < verdict.stands_until,
            // An error is a probe that has crashed.
            None => probe.has_changed().is_ok(),
        };
        let mut probe = {
            let mut latest = self.latest.lock().await;
            let current = latest.take().filter(is_current);
            latest.insert(current.unwrap_or_else(|| self.probe(Arc::clone(pipeline)))).clone()
        };
        let ended = timeout(DEADLINE, probe.wait_for(Option::is_some)).await;
        matches!(ended, Ok(Ok(verdict)) if verdict.is_some_and(|verdict| verdict.answers))
    }

    /// In a task of its own, or each asker who hung up would make way for another probe.
    fn probe(&self, pipeline: Arc<Pipeline>) -> Probe {
        let ((verdict, probe), chain) = (watch::channel(None), self.chain);
        let asking = async move {
            let ask = async {
                match chain {
                    Some(chain) => pipeline.family(chain.family())?.ready(chain).await,
                    None => pipeline.store_ready().await,
                }
            };
            let answer = timeout(PROBE_TIME, ask).await;
            if let Ok(Err(error)) = &answer {
                tracing::warn!(%error, "not ready");
            }
            let stands_until = Instant::now() + chain.map_or(STORE_TRUST, |_| CHAIN_TRUST);
            verdict.send_replace(Some(Verdict { answers: answer == Ok(Ok(())), stands_until }));
        };
        tokio::spawn(asking.in_current_span());
        probe
    }
}
