//! Polls signatures. All Actions share one call, so following many costs a node's plan no more than following one.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use lockgate_core::{Result, svm::Commitment};
use lockgate_rpc::Call;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep_until};

use crate::cluster::{InContext, Network};

/// `getSignatureStatuses` takes no more.
const SIGNATURES_PER_CALL: usize = 256;
/// After a call, only a new signature is asked about sooner than this.
const PAUSE: Duration = Duration::from_millis(500);
/// Longer than the follower leaves between two looks.
const NEW_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub slot: u64,
    confirmation_status: Option<Commitment>,
}

impl Status {
    pub fn reached(self) -> Commitment {
        self.confirmation_status.unwrap_or(Commitment::Confirmed)
    }
}

/// By signature. `None` for one that the node does not know.
type Answers = BTreeMap<String, Option<Status>>;

#[derive(Default)]
pub struct Statuses {
    wanted: parking_lot::Mutex<BTreeSet<String>>,
    /// When each signature was last wanted.
    recent: parking_lot::Mutex<BTreeMap<String, Instant>>,
    /// Held while polling.
    last: tokio::sync::Mutex<Option<Poll>>,
}

struct Poll {
    began: Instant,
    ended: Instant,
    answers: Result<Answers>,
}

pub fn ask(ids: &[String]) -> Call {
    Call::new("getSignatureStatuses", json!([ids, { "searchTransactionHistory": true }]))
}

impl Statuses {
    /// An answer for each id, from a call that began after this was asked.
    pub async fn of(&self, network: &Network, ids: &[String]) -> Result<Answers> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let asked = Instant::now();
        self.wanted.lock().extend(ids.iter().cloned());
        let has_new = self.note(ids, asked);
        let mut last = self.last.lock().await;
        match &*last {
            // Behind a node that is down, each would otherwise wait for a failure of its own.
            Some(Poll { ended, answers: Err(error), .. }) if *ended >= asked => {
                return Err(error.clone());
            }
            Some(Poll { began, answers: Ok(answers), .. }) => match pick(answers, ids) {
                Some(picked) if *began >= asked => return Ok(picked),
                _ if has_new => {}
                _ => sleep_until(*began + PAUSE).await,
            },
            _ => {}
        }
        let began = Instant::now();
        self.recent.lock().retain(|_, wanted| began < *wanted + NEW_AFTER);
        let mut all = std::mem::take(&mut *self.wanted.lock());
        all.extend(ids.iter().cloned());
        let answers = poll(network, Vec::from_iter(all)).await;
        let answers = &last.insert(Poll { began, ended: Instant::now(), answers }).answers;
        pick(answers.as_ref().map_err(Clone::clone)?, ids)
            .ok_or_else(|| network.rpc.unavailable("it left out statuses"))
    }

    /// Whether any of these is new.
    fn note(&self, ids: &[String], now: Instant) -> bool {
        let mut recent = self.recent.lock();
        ids.iter().filter(|id| recent.insert(id.to_string(), now).is_none()).count() > 0
    }
}

fn pick(answers: &Answers, ids: &[String]) -> Option<Answers> {
    ids.iter().map(|id| Some((id.clone(), *answers.get(id)?))).collect()
}

async fn poll(network: &Network, ids: Vec<String>) -> Result<Answers> {
    let calls: Vec<_> = ids.chunks(SIGNATURES_PER_CALL).map(ask).collect();
    let replies = network.rpc.batch(&calls).await?;
    let mut answers = BTreeMap::new();
    for (ids, reply) in ids.chunks(SIGNATURES_PER_CALL).zip(replies) {
        let InContext::<Vec<Option<Status>>> { value, .. } = reply.read()?;
        if value.len() != ids.len() {
            return Err(network.rpc.unavailable("it left out statuses"));
        }
        answers.extend(ids.iter().cloned().zip(value));
    }
    Ok(answers)
}
